"""`predict`: a score and a best position for each sequence."""

import polars as pl

from ribolex.api.commands import Predict
from ribolex.api.inputs import trained_model
from ribolex.api.running import command, running
from ribolex.core.progress import log, task
from ribolex.io.output import optional_output
from ribolex.io.tsv import format_tsv
from ribolex.study.reading import load_sequences

__all__ = ["predict"]


@command(Predict)
def predict(request: Predict) -> pl.DataFrame:
    """Score sequences, and find the strongest site of each.

    Returns:
        A row for each sequence, in order: `name`, `score` (a log-odds) and `best_position`. The
        last two are null where a sequence is too short to score.

    Example:
        >>> ribolex.predict(model, ["AGGCUAGCUUGCAUGUAGCUAGGAC", "NN"])["score"].is_null().to_list()
        [False, True]
    """
    with running(request), optional_output(request.output, request.inputs) as stream:
        predictor = trained_model(request.model, device=request.device)
        records = load_sequences(request.sequences, predictor.alphabet, request.columns)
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
