"""Choosing an atlas's experiments by name, and scoring with them."""

import difflib

import numpy as np
import polars as pl

from ribolex.core.arrays import Floats, Ints
from ribolex.core.errors import UsageError
from ribolex.core.progress import track
from ribolex.core.sequences import Sequences
from ribolex.core.threads import chunks
from ribolex.inference.predictor import Recipe, TrainedModel
from ribolex.inference.sites import PEAK_RADIUS, Calibration, Sites, peaks_above
from ribolex.models.atlas.atlas import CONTROL, RATES, Atlas
from ribolex.models.atlas.scanner import KIND, MIN_LENGTH, ExperimentModel, middle_windows
from ribolex.models.atlas.sites import WINDOW

_BATCH = 1 << 12
_RATES = np.append(1000 / (PEAK_RADIUS + 1), RATES)
"""The rate of a peak that exceeds none of an experiment's thresholds, one of them, and so on."""


def choose(atlas: Atlas, wanted: str) -> Atlas:
    """The experiment of this name, or else those of this protein, in either case."""
    for labels in (atlas.names, atlas.proteins):
        if columns := [i for i, each in enumerate(labels) if each.casefold() == wanted.casefold()]:
            return atlas.select(np.array(columns))
    close = difflib.get_close_matches(wanted.upper(), {*atlas.names, *atlas.proteins}, 3)
    hint = f" Did you mean {' or '.join(close)}?" if close else ""
    raise UsageError(
        f"The atlas has no protein or experiment {wanted!r}.{hint} `ribolex atlas list` shows all."
    )


def sites_of_all(
    atlas: Atlas, sequences: Sequences, scores: Floats, thresholds: Floats, max_rate: float
) -> tuple[Sites, Ints]:
    """The sites that each `experiment_model` would find in its column of scores, and whose they
    are. `thresholds` is experiment × rate, for scores of this kind."""
    floors = np.pad(thresholds, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    flat, columns = peaks_above(sequences, scores, floors[:, np.sum(max_rate < _RATES)])
    heights = scores[flat, columns]
    rates = _RATES[(thresholds[columns] < heights[:, None]).sum(axis=1)]
    records = np.searchsorted(sequences.offsets, flat, side="right") - 1
    peaks = flat - sequences.offsets[records]
    spans = ExperimentModel(atlas.members, atlas.word_effects).site_spans(sequences, records, peaks)
    return Sites(records, *spans, peaks, heights, rates), columns


def _calibration(thresholds: Floats) -> Calibration:
    """From one experiment's row. Rates too low for its background to measure are left out."""
    measured = np.isfinite(thresholds)
    return Calibration(thresholds[measured], _RATES[np.append(True, measured)])


def experiment_model(atlas: Atlas, column: int) -> TrainedModel:
    own, experiment = atlas.select(np.array([column])), atlas.experiments[column]
    recipe = Recipe(
        name=experiment.name,
        window=WINDOW,
        anchor=atlas.anchor,
        control=CONTROL,
        auroc=experiment.auroc,
        aupr=experiment.aupr,
        signal=experiment.signal,
    )
    model = ExperimentModel(own.members, own.word_effects)
    return TrainedModel(KIND, [model], _calibration(own.thresholds[0]), atlas.background, recipe)


def score_windows(atlas: Atlas, sequences: Sequences) -> pl.DataFrame:
    """A column for each experiment: the log-odds that each record's middle is its site."""
    scores: Floats = np.empty((len(atlas.names), len(sequences)), np.float32)
    for chunk in track(chunks(len(sequences), _BATCH), "Scoring"):
        batch = sequences.take(np.arange(chunk.start, chunk.stop))
        scores[:, chunk] = atlas.members.centred(middle_windows(batch)).T
    scores[:, sequences.known_lengths < MIN_LENGTH] = np.nan
    return pl.DataFrame(dict(zip(atlas.names, scores, strict=True)), nan_to_null=True)
