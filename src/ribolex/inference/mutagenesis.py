"""One sequence, letter by letter: where a model sees a site, and which letters it rests on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ribolex.core.arrays import Floats
from ribolex.core.errors import InputError
from ribolex.core.progress import track
from ribolex.core.sections import Figure
from ribolex.core.sequences import Sequences
from ribolex.inference.changes import flank_of
from ribolex.inference.predictor import TrainedModel
from ribolex.plots.charts import line_chart
from ribolex.plots.mutations import mutation_map

MAX_MUTATED = 10_000
"""The longest sequence that is mutated: each position costs a window for every letter."""

_MOST_SHOWN = 1000


def mutagenesis(predictor: TrainedModel, sequence: Sequences) -> Floats:
    """Position × letter: how the score changes with that letter there, as `variants` gives it.

    The sequence's own letter gets 0, and an unknown position NaN.
    """
    length, size, flank = len(sequence.codes), sequence.alphabet.size, flank_of(predictor)
    if length > MAX_MUTATED:
        raise InputError(f"Mutagenesis takes at most {MAX_MUTATED:,} letters, not {length:,}.")
    known = np.flatnonzero(sequence.codes < size)
    starts, ends = np.maximum(known - flank, 0), np.minimum(known + flank + 1, length)
    windows = sequence.cut(np.zeros_like(known), starts, ends)
    deltas = np.full((length, size), np.nan)
    for step in track(range(size), "Mutating"):
        letters = (sequence.codes[known] + step) % size
        windows.codes[windows.offsets[:-1] + known - starts] = letters
        deltas[known, letters] = predictor.score(windows, centred=False)
    deltas[known] -= deltas[known, sequence.codes[known]][:, None]
    return deltas


@dataclass(frozen=True, eq=False, repr=False)
class Inspection:
    """A model's view of one sequence. Each part is worked out when first asked for.

    It shows its figures in a notebook.
    """

    predictor: TrainedModel
    sequence: Sequences

    def __repr__(self) -> str:
        return f"<Inspection: {len(self.sequence.codes):,} letters, {self.predictor.kind}>"

    @cached_property
    def scores(self) -> Floats:
        """One score a letter, peaking in the middle of a site: what `scan --track` writes."""
        return self.predictor.score_positions(self.sequence)

    @cached_property
    def sites(self) -> pl.DataFrame:
        """`start`, `end`, `score` and `control_rate` of the sites that `scan` reports."""
        sites = self.predictor.sites(self.sequence, scores=self.scores)
        columns = (sites.starts, sites.ends, sites.scores, sites.control_rates)
        return pl.DataFrame(columns, ["start", "end", "score", "control_rate"], orient="col")

    @cached_property
    def deltas(self) -> Floats:
        """Position × letter: see `mutagenesis`."""
        return mutagenesis(self.predictor, self.sequence)

    def table(self) -> pl.DataFrame:
        """`position` (from 0), `letter`, `score`, and for each letter the change that it makes."""
        return pl.DataFrame(
            {
                "position": np.arange(len(self.scores)),
                "letter": list(self.sequence.strings()[0]),
                "score": self.scores,
                **dict(zip(self.sequence.alphabet.letters, self.deltas.T, strict=True)),
            }
        )

    def plot_scores(self) -> Figure:
        # The best of each stretch is drawn, so that thinning a long sequence loses no peak.
        stretches = np.array_split(np.arange(len(self.scores)), min(len(self.scores), 400))
        best = np.array([each[self.scores[each].argmax()] for each in stretches])
        series = {"score": (best, self.scores[best])}
        caption = "The model's score along the sequence."
        return line_chart(series, x_label="position", y_label="score", caption=caption, width=900)

    def plot_mutagenesis(self) -> Figure:
        return mutation_map(self.sequence.codes, self.deltas, self.sequence.alphabet)

    def _repr_html_(self) -> str:
        figures = [self.plot_scores()]
        figures += [self.plot_mutagenesis()] if len(self.scores) <= _MOST_SHOWN else []
        return "".join(
            f'<figure style="background:white;color:black">{figure.svg}'
            f"<figcaption>{figure.caption}</figcaption></figure>"
            for figure in figures
        )
