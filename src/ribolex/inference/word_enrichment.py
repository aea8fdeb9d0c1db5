"""Every 5-mer's enrichment in the positives, and where in their windows it lies."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ribolex.core.arrays import Bools, Floats, Ints
from ribolex.core.jit import vector_kernel
from ribolex.core.kmers import kmer_codes, kmer_text
from ribolex.core.sequences import Sequences

K = 5
WORDS = 4**K
REACH = 50
"""The furthest that a word is placed from the middle of its sequence."""

_SMOOTHING = 4
"""A word counts toward offsets less than this far away, and the less the further they are."""
_PRIOR = 5.0
"""Occurrences added to both sides of a ratio, so that a rare word's luck makes no large one."""


@dataclass(frozen=True, eq=False)
class WordEnrichment:
    """All of a study's sequences are counted, so these figures describe it and test nothing."""

    table: pl.DataFrame
    """A row for each word, by falling `z`. `positives` and `controls` are occurrences in 1,000
    nucleotides. `offset` is where the word's middle is most clearly enriched, by
    `offset_enrichment`."""
    offsets: Ints
    by_offset: Floats
    """Row of `table` × offset: the enrichment there."""


def count_words(
    sequences: Sequences, labels: Bools, groups: Ints, weights: Floats | None = None
) -> WordEnrichment:
    """Compare the sequences that `labels` marks with the others. Only `groups` are independent."""
    words, sides = kmer_codes(sequences, K), labels.astype(np.int64)
    weights = np.ones(len(labels)) if weights is None else weights
    # Scaled to each side's effective number, weighted counts vary about as plain ones do.
    weights = weights * np.bincount(sides, weights)[sides] / np.bincount(sides, weights**2)[sides]
    reach = min(REACH, max(int(np.median(sequences.lengths[labels]) - K) // 2, 0))
    placed = np.zeros((2, WORDS + 1, 2 * reach + 2))
    _place_words(words, sequences.offsets, sides, weights, reach, placed)
    counts, placed = placed[:, :WORDS].sum(axis=2), placed[:, :WORDS, :-1]
    totals = counts.sum(axis=1, keepdims=True).clip(1)
    controls, positives = counts / totals

    prior = _PRIOR / totals[1]
    enrichment = (positives + prior) / (controls + prior)
    seen, expected = _counts_by_offset(placed, controls + prior)
    best = ((seen + _PRIOR) / (expected + _PRIOR)).argmax(axis=1)
    # One occurrence is added at the word's own enrichment, so that nothing is drawn towards 1.
    by_offset = (seen + 1) / (expected + 1 / enrichment[:, None])
    table = pl.DataFrame(
        {
            "word": [kmer_text(word, K) for word in range(WORDS)],
            "positives": 1000 * positives,
            "controls": 1000 * controls,
            "enrichment": enrichment,
            "z": _z_scores(words, sequences, labels, groups, weights, counts),
            "offset": best - reach,
            "offset_enrichment": by_offset[np.arange(WORDS), best],
        }
    )
    order = np.argsort(-table["z"].to_numpy(), kind="stable")
    return WordEnrichment(table[order], np.arange(-reach, reach + 1), by_offset[order])


def _counts_by_offset(placed: Floats, mean_rates: Floats) -> tuple[Floats, Floats]:
    """The positives', and those at the controls' rate there, or at their mean if that is higher.

    Controls that are matched on a landmark have their own words at fixed offsets.
    """
    positions = np.arange(placed.shape[2])
    controls, positives = placed @ (1 - np.abs(positions - positions[:, None]) / _SMOOTHING).clip(0)
    rates = np.maximum(controls / controls.sum(axis=0).clip(1), mean_rates[:, None])
    return positives, rates * positives.sum(axis=0)


def _z_scores(
    words: Ints, sequences: Sequences, labels: Bools, groups: Ints, weights: Floats, counts: Floats
) -> Floats:
    """The score test of equal rates, with a variance that is summed over groups.

    It is no less than the Poisson variance, which a word that one class lacks would hide.
    """
    total = np.maximum(counts.sum(), 1)
    share, rates = counts[1].sum() / total, np.append(counts.sum(axis=0) / total, 0)
    order, variances = np.argsort(groups, kind="stable"), np.zeros(WORDS + 1)
    _sum_squares(
        words, sequences.offsets, order, groups, weights * (labels - share), rates, variances
    )
    poisson = counts.sum(axis=0) * share * (1 - share)
    spread = np.sqrt(np.maximum(variances[:WORDS], poisson).clip(1e-9))
    return np.asarray((counts[1] - share * counts.sum(axis=0)) / spread)


@vector_kernel
def _place_words(
    words: Ints, offsets: Ints, sides: Ints, weights: Floats, reach: int, placed: Floats
) -> None:
    """Count into side × word × offset. The last offset takes all that lie further out."""
    for record in range(len(sides)):
        start, end = offsets[record], offsets[record + 1]
        first = start + (end - start) // 2 - K // 2 - reach
        for position in range(start, end):
            column = position - first if 0 <= position - first <= 2 * reach else 2 * reach + 1
            placed[sides[record], words[position], column] += weights[record]


@vector_kernel
def _sum_squares(
    words: Ints,
    offsets: Ints,
    order: Ints,
    groups: Ints,
    signs: Floats,
    rates: Floats,
    variances: Floats,
) -> None:
    """Add up each group's squared surplus of each word, where its records count with `signs`."""
    surplus, length = np.zeros(WORDS + 1), 0.0
    for rank in range(len(order)):
        record = order[rank]
        for position in range(offsets[record], offsets[record + 1]):
            surplus[words[position]] += signs[record]
            length += signs[record] * (words[position] < WORDS)
        if rank + 1 == len(order) or groups[order[rank + 1]] != groups[record]:
            for word in range(WORDS):
                variances[word] += (surplus[word] - rates[word] * length) ** 2
                surplus[word] = 0.0
            length = 0.0
