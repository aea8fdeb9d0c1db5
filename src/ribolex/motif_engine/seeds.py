"""The words from which motifs are grown."""

from typing import NamedTuple

import numpy as np

from ribolex.core.arrays import Bools, Codes, Floats, Ints
from ribolex.core.jit import kernel
from ribolex.motif_engine.sample import Sample, enrichment_z
from ribolex.options.motifs import NARROWEST, MotifSettings

_WORD_BITS = 15
"""Seeds have up to 7 nucleotides or 3 residues, so that their counts stay in the cache."""


class Seed(NamedTuple):
    word: Codes
    z: float


def best_seeds(sample: Sample, settings: MotifSettings) -> list[Seed]:
    """The most enriched word of each length, best first."""
    bits = (sample.alphabet.size - 1).bit_length()
    longest = min(_WORD_BITS // bits, settings.max_width)
    seeds = []
    for length in range(max(min(settings.min_width, longest), NARROWEST), longest + 1):
        counts = count_words(sample, length, bits)
        seen = np.flatnonzero(counts[1])
        if seen.size:
            z = enrichment_z(counts[0, seen], counts[1, seen], sample.totals)
            word = seen[z.argmax()] >> bits * np.arange(length)[::-1] & (1 << bits) - 1
            seeds.append(Seed(word.astype(np.uint8), float(z.max())))
    return sorted(seeds, key=lambda seed: -seed.z)


def count_words(sample: Sample, length: int, bits: int) -> Floats:
    """The weight of the controls, and of the positives, that hold each word."""
    counts = np.zeros((2, 1 << bits * length))
    last = np.full(counts.shape[1], -1, np.int32)
    records = (sample.codes, sample.offsets, sample.labels, sample.weights)
    _count_words(*records, sample.alphabet.size, length, bits, last, counts)
    return counts


@kernel
def _count_words(
    codes: Codes,
    offsets: Ints,
    labels: Bools,
    weights: Floats,
    size: int,
    length: int,
    bits: int,
    last: Ints,
    counts: Floats,
) -> None:
    mask = len(last) - 1
    for record in range(len(labels)):
        row, weight = counts[1 if labels[record] else 0], weights[record]
        letters = codes[offsets[record] : offsets[record + 1]]
        word = known = 0
        for position in range(len(letters)):
            known = known + 1 if letters[position] < size else 0
            word = (word << bits | letters[position] & (1 << bits) - 1) & mask
            if known >= length:
                row[word] += weight * (last[word] != record)
                last[word] = record
