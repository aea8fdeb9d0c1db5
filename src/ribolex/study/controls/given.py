"""The user's own controls, kept from differing from the positives in length alone."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Ints
from ribolex.core.progress import log
from ribolex.core.records import Records
from ribolex.core.sections import Findings, Section
from ribolex.core.sequences import Sequences
from ribolex.core.study import Control, Study
from ribolex.study.controls.twins import SUMMARY_KEY

CONTROL = Control("given", "the given controls", made_up=False)

_TELLING_Z = 2.3
"""Just below the z-score that a claim of signal needs."""


def given_study(positives: Records, controls: Records, *, rng: Generator) -> Study:
    """Use every record. Where lengths could tell the classes apart, crop them to match."""
    sides = (positives.sequences, controls.sequences)
    notes, cropped = [], [0, 0]
    # Dropping these from one side would leave the other richer in whatever recurs, such as repeats.
    if shared := _count_shared(*sides):
        notes.append(
            f"{shared:,} of {len(controls):,} controls have the same sequence as a positive. "
            "Both copies are kept, and count neither for nor against a signal."
        )
    if _length_z(sides[0].lengths, sides[1].lengths) > _TELLING_Z:
        matched = [_crop(own, other.lengths, rng) for own, other in (sides, sides[::-1])]
        cropped = [int((a.lengths < b.lengths).sum()) for a, b in zip(matched, sides, strict=True)]
        notes.append(
            f"The positives have {_describe_lengths(sides[0])}, and the controls "
            f"{_describe_lengths(sides[1])}. So that length cannot pass for a signal, "
            f"{cropped[0]:,} positives and {cropped[1]:,} controls were cropped about their "
            f"centres. Both sets now have {_describe_lengths(matched[0])}."
        )
        positives, controls = (
            Records(matched[0], positives.ledger),
            Records(matched[1], controls.ledger),
        )
    for note in notes:
        log.warning(note)
    details = {"shared": shared, "cropped_positives": cropped[0], "cropped_controls": cropped[1]}
    findings = Findings([Section("Your controls", notes)] if notes else [], {SUMMARY_KEY: details})
    return replace(Study.of(positives, controls, CONTROL), findings=findings)


def _count_shared(positives: Sequences, controls: Sequences) -> int:
    bound = set(positives.strings())
    return sum(letters in bound for letters in controls.strings())


def _length_z(first: Ints, second: Ints) -> float:
    """The largest z-score of any rule that tells two sets apart by a threshold on length."""
    thresholds = np.unique(np.concatenate([first, second]))[:-1]
    a, b = (np.searchsorted(np.sort(side), thresholds, "right") for side in (first, second))
    pooled = (a + b) / (len(first) + len(second))
    spread = np.sqrt(pooled * (1 - pooled) * (1 / len(first) + 1 / len(second)))
    return float((np.abs(a / len(first) - b / len(second)) / spread).max(initial=0))


def _crop(sequences: Sequences, other_lengths: Ints, rng: Generator) -> Sequences:
    """Crop each record to the other set's length at the same quantile, if that is shorter."""
    count, lengths = len(sequences), sequences.lengths
    ranks = np.argsort(np.lexsort((rng.random(count), lengths)))
    matching = np.sort(other_lengths)[(2 * ranks + 1) * len(other_lengths) // (2 * count)]
    kept = np.minimum(lengths, matching)
    starts = lengths // 2 - kept // 2
    return sequences.cut(np.arange(count), starts, starts + kept)


def _describe_lengths(sequences: Sequences) -> str:
    shortest, median, longest = np.percentile(sequences.lengths, [0, 50, 100]).astype(int).tolist()
    if shortest == longest:
        return f"{longest:,} letters"
    return f"{shortest:,} to {longest:,} letters (median {median:,})"
