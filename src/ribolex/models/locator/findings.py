"""The locator's part of the report. All of it comes from held-out records."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats, owners
from ribolex.core.sections import Figure, Findings, Section
from ribolex.models.locator.frames import Pieces
from ribolex.models.protocol import Fold
from ribolex.plots.charts import line_chart
from ribolex.plots.logos import stacks
from ribolex.plots.svg import GRID, element, picture

if TYPE_CHECKING:
    from ribolex.models.locator.model import Locator

_EXAMPLES = 3
_SHOWN_LETTERS = 101
_PROFILED_RECORDS = 2_000
"""The most records of each fold and class that go into the profile."""
_LETTER_WIDTH, _HEIGHT = 8.5, 70


def describe(folds: "Sequence[Fold[Locator]]", *, rng: Generator) -> Findings:
    examples = [_example(fold) for fold in folds if fold.heldout.labels.any()][:_EXAMPLES]
    if not examples:
        return Findings()
    items: list[str | Figure] = [
        "Below are the best-scoring positives of different folds, each read by a network that "
        "never saw it. Tall letters raise the score, and letters under the line lower it.",
        *examples,
        _profile(folds, rng),
    ]
    return Findings([Section("What the model looks at", items)])


def _example(fold: "Fold[Locator]") -> Figure:
    """The letters of the fold's best positive, each as tall as its share of the score."""
    best = np.where(fold.heldout.labels, fold.scores, -np.inf).argmax(axis=0, keepdims=True)
    record, width = fold.heldout.sequences.take(best), fold.model.width
    piece = Pieces.middles(record, width)
    credits = fold.model.network.attribute(record.codes, piece)[0]
    heights = np.eye(RNA.size + 1)[piece.frames(record.codes, width)[0], :-1] * credits[:, None]
    count = min(int(piece.lengths[0]), _SHOWN_LETTERS)
    start = int(np.convolve(np.abs(heights).sum(axis=1), np.ones(count), "valid").argmax())
    heights = heights[start : start + count]
    heights *= _HEIGHT / max(np.ptp(heights), 1e-9)
    baseline, right = float(heights.max()) + 2, count * _LETTER_WIDTH
    line = element("line", x1=0, y1=baseline, x2=right, y2=baseline, stroke=GRID)
    letters = stacks(heights, RNA, 0, baseline, _LETTER_WIDTH)
    name = str(record.names[0])
    return Figure(picture(right, _HEIGHT + 4, line, letters, label=name), name, wide=True)


def _profile(folds: "Sequence[Fold[Locator]]", rng: Generator) -> Figure:
    half = max(fold.model.width for fold in folds) // 2
    series = {
        name: (np.arange(-half, half + 1), _mean_scores(folds, label, half, rng))
        for name, label in (("positives", True), ("controls", False))
    }
    return line_chart(
        series,
        x_label="Distance from the record's middle (nt)",
        y_label="Mean site score",
        caption="Where the evidence lies in held-out records. Site scores know nothing of "
        "position, so a peak here is in the data. Near the ends they fall for lack of letters.",
    )


def _mean_scores(
    folds: "Sequence[Fold[Locator]]", label: bool, half: int, rng: Generator
) -> Floats:
    """One class's mean score at each distance from a record's middle; NaN where none reaches."""
    totals = np.zeros((2, 2 * half + 1))
    for fold in folds:
        chosen = rng.permutation(np.flatnonzero(fold.heldout.labels == label))[:_PROFILED_RECORDS]
        records = fold.heldout.sequences.take(chosen)
        middles = records.offsets[:-1] + records.lengths // 2
        places = np.arange(len(records.codes)) - middles[owners(records.offsets)] + half
        shown = (places >= 0) & (places <= 2 * half)
        scores = fold.model.score_positions(records)[shown]
        totals += [np.bincount(places[shown], weights, 2 * half + 1) for weights in (scores, None)]
    return np.asarray(totals[0] / np.where(totals[1] > 0, totals[1], np.nan))
