"""`predict`: a score and a best position for each sequence."""

from typing import Any

import polars as pl

from ribolex.api.commands import COMMANDS
from ribolex.api.inputs import ModelInput, SequenceInput, load_model, load_sequences
from ribolex.api.running import running
from ribolex.core.progress import log, task
from ribolex.io.output import Destination, optional_output
from ribolex.io.tsv import format_tsv
from ribolex.options.base import RunSettings


def predict(
    model: ModelInput,
    sequences: SequenceInput,
    *,
    output: Destination | None = None,
    **options: Any,
) -> pl.DataFrame:
    """One row a record, in order: `name`, `score` and `best_position`; null where unscorable."""
    settings = COMMANDS["predict"].parse(options)[RunSettings]
    writing = optional_output(output, [model, sequences])
    with running(settings), writing as stream:
        predictor = load_model(model, device=settings.device)
        records = load_sequences(sequences, predictor.alphabet)
        with task("Scoring"):
            scores, positions = predictor.score(records), predictor.best_positions(records)
        table = pl.DataFrame(
            {
                "name": pl.Series(records.names.tolist(), dtype=pl.String),
                "score": pl.Series(scores, nan_to_null=True),
                "best_position": pl.Series(positions).replace(-1, None),
            }
        )
        if unscored := table["score"].null_count():
            message = "%s of %s records have under %s known letters, and get NA."
            log.warning(message, f"{unscored:,}", f"{len(table):,}", predictor.min_length)
        if stream:
            stream.write(format_tsv(table).encode())
    return table
