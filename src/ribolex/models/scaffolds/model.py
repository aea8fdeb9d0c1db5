"""The Convolved Eponine Windowed Sequence model, behind the protocol of all models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import Alphabet
from ribolex.core.arrays import Array, Floats, Ints
from ribolex.core.kmers import letters_around
from ribolex.core.metrics import Ranking
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.core.threads import chunks, thread_map
from ribolex.models.protocol import SITE_WIDTH, Fold, Model
from ribolex.models.scaffolds.basis import Basis, Block, part_tables
from ribolex.models.scaffolds.scaffold import (
    MAX_WIDTH,
    Scaffold,
    ScaffoldsExplanation,
    WeightedScaffolds,
)
from ribolex.models.scaffolds.search import train
from ribolex.options.models import ScaffoldsSettings

_RECORDS_AT_ONCE = 8192


class _Term(NamedTuple):
    """A share of the log-odds: φ of `shape` under `tables`, less `centre`."""

    shape: Scaffold
    tables: list[Floats]
    centre: float

    def of(self, basis: Basis) -> Floats:
        return np.asarray(np.nan_to_num(basis.means(self.shape, self.tables) - self.centre))


@dataclass(frozen=True, eq=False)
class Scaffolds(Model):
    """A weighted sum of scaffolds' basis functions."""

    folds = 5
    ensemble = False
    min_length = MAX_WIDTH

    weighted: WeightedScaffolds
    typical_length: float
    """Of the training records. φ is a mean, so one site adds its term over this to the log-odds."""

    @property
    def reach(self) -> int:
        return max([SITE_WIDTH, *(scaffold.span for scaffold in self.weighted.scaffolds)]) // 2

    @classmethod
    def fit(cls, study: Study, settings: ScaffoldsSettings, *, rng: Generator, device: str) -> Self:
        return cls(train(study, settings, rng=rng), float(np.median(study.sequences.lengths)))

    @cached_property
    def _terms(self) -> list[_Term]:
        """Lone matrices of one width add up to one table, so hundreds cost as much as eight."""
        weighted = self.weighted
        terms: dict[object, _Term] = {}
        for scaffold, coefficient, mean in zip(
            weighted.scaffolds, weighted.coefficients.tolist(), weighted.means.tolist(), strict=True
        ):
            key = (scaffold.span, scaffold.place) if scaffold.is_word else scaffold
            first, *rest = part_tables(scaffold)
            first, centre = first * coefficient, mean * coefficient
            if key in terms:
                first, centre = first + terms[key].tables[0], centre + terms[key].centre
            terms[key] = _Term(scaffold, [first, *rest], centre)
        return list(terms.values())

    @property
    def _free_terms(self) -> list[_Term]:
        return [term for term in self._terms if not term.shape.place]

    def score(self, sequences: Sequences, *, centred: bool = True) -> Floats:
        terms = self._terms if centred else self._free_terms

        def score_some(rows: slice) -> Floats:
            basis = Basis(sequences.codes, sequences.offsets[rows.start : rows.stop + 1])
            return sum((term.of(basis) for term in terms), np.full(basis.count, self.weighted.bias))

        scores = thread_map(score_some, chunks(len(sequences), _RECORDS_AT_ONCE))
        return np.concatenate([np.zeros(0), *scores])

    def score_positions(self, sequences: Sequences) -> Floats:
        scores, terms = np.zeros(len(sequences.codes), np.float32), self._free_terms

        def fill(block: Block) -> None:
            for shape, tables, centre in terms:
                middles = scores[block.letters][shape.span // 2 :]
                shares = (block.terms(shape, tables) - centre) * block.fits(shape)
                middles += shares[: len(middles)]

        thread_map(fill, Basis(sequences.codes, sequences.offsets).blocks)
        scores /= self.typical_length
        return scores

    def site_spans(self, sequences: Sequences, records: Ints, peaks: Ints) -> tuple[Ints, Ints]:
        """The span of the scaffold that adds most at each peak, or the usual site if wider."""
        widths = np.full(len(peaks), SITE_WIDTH)
        if any(term.shape.span > SITE_WIDTH for term in self._free_terms):
            for rows in chunks(len(peaks), _RECORDS_AT_ONCE):
                spans = self._leading_spans(sequences, records[rows], peaks[rows])
                widths[rows] = np.maximum(spans, SITE_WIDTH)
        starts = peaks - widths // 2
        return np.maximum(starts, 0), np.minimum(starts + widths, sequences.lengths[records])

    def _leading_spans(self, sequences: Sequences, records: Ints, peaks: Ints) -> Ints:
        windows = letters_around(sequences, records, peaks, np.arange(-self.reach, self.reach + 1))
        spans, best = np.zeros(len(peaks), np.int64), np.zeros(len(peaks))
        for term in self._free_terms:
            span = term.shape.span
            own = windows[:, self.reach - span // 2 :][:, :span]
            shares = term.of(Basis(own.ravel(), np.arange(len(peaks) + 1) * span))
            spans[shares > best] = span
            best = np.maximum(best, shares)
        return spans

    def to_arrays(self) -> dict[str, Array]:
        return {**self.weighted.to_arrays(), "typical_length": np.array([self.typical_length])}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], alphabet: Alphabet) -> Self:
        typical_length = float(arrays["typical_length"].item())
        if not typical_length >= 1:
            raise ValueError("the typical length is not a length")
        return cls(WeightedScaffolds.from_arrays(arrays), typical_length)

    @classmethod
    def explain(
        cls, folds: Sequence[Fold[Self]], *, signal: bool, rng: Generator
    ) -> ScaffoldsExplanation:
        tested, weighted = [fold.tested() for fold in folds], folds[0].model.weighted
        labels = np.concatenate([fold.heldout.labels for fold in tested])
        scores = np.concatenate([fold.scores for fold in tested])
        gc = np.concatenate([pair_gc(fold.heldout) for fold in tested])
        middle = float(np.median(gc)) if len(gc) else np.nan
        subsets = {"all": np.ones(len(gc), bool), "high GC": gc > middle, "low GC": gc <= middle}
        rankings = {
            name: Ranking(labels[chosen], scores[chosen])
            for name, chosen in subsets.items()
            if labels[chosen].any() and not labels[chosen].all()
        }
        enrichments = _enrichments(weighted.scaffolds, tested[0].listed().heldout)
        return ScaffoldsExplanation(weighted, enrichments, middle, rankings)


def pair_gc(study: Study) -> Floats:
    """The GC content of each record with its twin, so that twins fall on one side of any cut."""
    totals = np.bincount(study.pairs, study.sequences.gc_content())
    return np.asarray(totals[study.pairs] / np.bincount(study.pairs)[study.pairs])


def _enrichments(scaffolds: Sequence[Scaffold], study: Study) -> Floats:
    """The mean of each φ in the positives over its mean in the controls, where it fits."""
    sums, counts = np.zeros((2, len(scaffolds), 2))
    for rows in chunks(len(study), _RECORDS_AT_ONCE):
        offsets = study.sequences.offsets[rows.start : rows.stop + 1]
        values = Basis(study.sequences.codes, offsets).values(scaffolds)
        classes = np.column_stack([study.labels[rows], ~study.labels[rows]]).astype(np.float32)
        sums += np.nan_to_num(values) @ classes
        counts += ~np.isnan(values) @ classes
    positives, controls = (sums / np.where(counts > 0, counts, np.nan)).T
    return np.asarray(positives / controls)
