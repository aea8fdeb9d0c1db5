"""`predict` and `evaluate`: a model's scores for sequences, and its accuracy on new data."""

from typing import Any

import polars as pl

from ribolex.api.commands import Evaluate, Predict
from ribolex.api.inputs import name_of, open_model, trained_model
from ribolex.api.running import command, running
from ribolex.core.alphabet import RNA
from ribolex.core.errors import InputError
from ribolex.core.progress import log, task
from ribolex.core.sequences import Sequences
from ribolex.inference.predictor import TrainedModel
from ribolex.io.output import optional_output
from ribolex.io.sequences import join_within, load_sequences, sequence_batches
from ribolex.io.tsv import write_tsv
from ribolex.options.base import MAX_LETTERS
lazy from ribolex.api.running import has_peaks, make_study
lazy from ribolex.inference.crossfit import measure
lazy from ribolex.inference.crosslink_signal import against_counts
lazy from ribolex.models.atlas.atlas import Atlas
lazy from ribolex.models.atlas.network import WINDOW
lazy from ribolex.results.outputs import format_json
lazy from ribolex.results.study import StudyTables
lazy from ribolex.study.folds import group

__all__ = ["evaluate", "predict"]

MOST_SCORES = 250_000_000
"""With an atlas, whose table holds a score for each window and experiment."""


@command(Predict)
def predict(request: Predict) -> pl.DataFrame:
    """Score sequences, and find the strongest site of each.

    Returns:
        A row for each sequence, in order: `name`, `score` (a log-odds) and `best_position`. The
        last two are null where a sequence is too short to score. With an atlas: `name`, and for
        each experiment the log-odds that the sequence's middle is its site.

    Example:
        >>> ribolex.predict(model, ["AGGCUAGCUUGCAUGUAGCUAGGAC", "NN"])["score"].is_null().to_list()
        [False, True]
    """
    with running(request), optional_output(request.output, request.inputs) as stream:
        model = open_model(request.model, atlas=request.atlas)
        if isinstance(model, TrainedModel):
            table = _by_model(model, request)
        else:
            table = _by_atlas(model, request)
        if unscored := table[:, 1].null_count():
            log.warning(
                f"{unscored:,} of {len(table):,} sequences have under {model.min_length} known "
                "positions, and get NA."
            )
        if stream:
            write_tsv(table, stream)
    return table


def _by_model(model: TrainedModel, request: Predict) -> pl.DataFrame:
    records = load_sequences(request.sequences, model.alphabet, request.columns)
    with task("Scoring"):
        scores, positions = model.score(records), model.best_positions(records)
    return _names(records).with_columns(
        score=pl.Series(scores, nan_to_null=True),
        best_position=pl.Series(positions).replace(-1, None),
    )


def _by_atlas(atlas: Atlas, request: Predict) -> pl.DataFrame:
    records = join_within(
        sequence_batches(request.sequences, RNA, request.columns),
        name_of(request.sequences),
        count=MOST_SCORES // len(atlas.names),
        nucleotides=MAX_LETTERS,
        advice="Score a part at a time, or find sites in any amount with `ribolex scan`.",
    )
    if longer := int((records.lengths > WINDOW).sum()):
        log.warning(
            f"{longer:,} of {len(records):,} sequences are longer than {WINDOW} nt, and only their "
            "middle is scored. `ribolex annotate` searches whole RNAs."
        )
    scores = dict(zip(atlas.names, atlas.score(records), strict=True))
    return _names(records).hstack(pl.DataFrame(scores, nan_to_null=True))


def _names(records: Sequences) -> pl.DataFrame:
    return pl.DataFrame({"name": records.names.tolist()}, {"name": pl.String})


@command(Evaluate)
def evaluate(request: Evaluate) -> dict[str, Any]:
    """Measure a model on new data. Peaks are cut as the model's own windows were.

    Returns:
        `auroc` and `aupr` with their 95% intervals, and what became of the input.

    Example:
        >>> ribolex.evaluate(model, bound, control=unbound)["auroc"] > 0.9
        True
    """
    with running(request) as rng, optional_output(request.output, request.inputs) as stream:
        model = trained_model(request.model, atlas=request.atlas)
        request, recipe = request.with_defaults(alphabet=model.alphabet.name), model.recipe
        if has_peaks(request):
            # A model in format 1 does not say, but had this anchor unless it was told otherwise.
            anchor = (
                recipe.anchor
                if recipe.control and not request.study.counts.crosslinks
                else "summit"
            )
            request = request.with_defaults(window=recipe.window, anchor=anchor, space=recipe.space)
        study = group(make_study(request, rng=rng, scorable=model.min_length))
        with task("Scoring"):
            scores = model.score(study.sequences)
            accuracy = measure(study, scores, rng=rng)
        if accuracy is None:
            raise InputError("The model can score no bound sequence, or no control.")
        tables = StudyTables(study, against_counts(study, (), scores, rng=rng))
        summary = accuracy.summary() | tables.input_summary
        if stream:
            stream.write(format_json(summary).encode())
    return summary
