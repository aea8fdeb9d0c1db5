"""Finding the sites of position weight matrices, with exact p-values.

One pass serves any number of motifs. A table lists, for every word of a few letters, the motifs
that could still reach their threshold with that word in their most telling columns. Only those
are scored in full.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ribolex.core.arrays import Bools, Codes, Floats, Ints, offsets_of, owners
from ribolex.core.jit import kernel
from ribolex.core.kmers import letters_around
from ribolex.core.motif import Pwm
from ribolex.core.sequences import Sequences
from ribolex.core.threads import chunks, thread_map
from ribolex.motif_engine.compare import require_one_alphabet

STEPS_PER_BIT = 100
"""Log-odds are rounded to whole steps, and p-values are exact for the rounded matrix."""

_BACKGROUND_SHARE = 0.01
"""How much of the background is mixed into each column, so that no letter is impossible."""
_NEVER = -(1 << 23)
_WORD_BITS = 15
_CHUNK = 1 << 18


class Hits(NamedTuple):
    """Sites, by record, then start, then motif."""

    records: Ints
    starts: Ints
    motifs: Ints
    bits: Floats
    p: Floats


def log_odds(matrix: Floats, background: Floats) -> Ints:
    """The position × letter scores that are scanned with, in steps."""
    odds = (1 - _BACKGROUND_SHARE) * matrix / background + _BACKGROUND_SHARE
    return np.asarray(np.rint(np.log2(odds) * STEPS_PER_BIT), np.int32)


def tail_chances(scores: Ints, background: Floats) -> Floats:
    """Entry d is the chance that background letters score within d steps of the best word."""
    mass = np.ones(1)
    for shortfalls in scores.max(axis=1, keepdims=True) - scores:
        grown = np.zeros(len(mass) + shortfalls.max())
        for shortfall, share in zip(shortfalls.tolist(), background.tolist(), strict=True):
            grown[shortfall : shortfall + len(mass)] += share * mass
        mass = grown
    return np.minimum(np.cumsum(mass), 1)


def score_words(sequences: Sequences, matrices: Ints) -> tuple[Ints, Ints, Floats]:
    """Each known word's record, start and steps, under position × letter × motif scores."""
    width, size, count = matrices.shape
    records = owners(sequences.offsets)
    starts = np.arange(len(records)) - sequences.offsets[records]
    letters = letters_around(sequences, records, starts, np.arange(width))
    known = (letters < size).all(axis=1)
    one_hot = np.eye(size, dtype=np.float32)[letters[known]].reshape(-1, width * size)
    return records[known], starts[known], one_hot @ matrices.reshape(-1, count).astype(np.float32)


class MotifScanner:
    """Finds every site whose p-value under independent `background` letters is at most `max_p`.

    A site holds no unknown letter.
    """

    def __init__(self, motifs: Sequence[Pwm], background: Floats, max_p: float) -> None:
        require_one_alphabet(motifs)
        self.motifs = motifs
        self.widths = np.array([motif.width for motif in motifs], np.int64)
        matrices = [log_odds(motif.matrix, background) for motif in motifs]
        tails = (tail_chances(matrix, background) for matrix in matrices)
        # The tolerance keeps a p-value that equals the limit but for rounding.
        passing = [tail[tail <= max_p * (1 + 1e-9)] for tail in tails]
        slack = np.array([len(tail) - 1 for tail in passing], np.int64)
        self._best = np.array([matrix.max(axis=1).sum() for matrix in matrices], np.int64)
        self.thresholds = self._best - slack
        """The least score of a site, in steps."""
        self._tails, self._tail_starts = np.concatenate(passing), offsets_of(slack + 1)

        size = len(background)
        self._letter_bits = (size - 1).bit_length()
        self._rows = offsets_of(self.widths)
        self._scores = np.full((self._rows[-1], (1 << self._letter_bits) + 1), _NEVER, np.int32)
        self._scores[:, :size] = np.concatenate(matrices)
        filters = [
            _viable_words(matrix, spare, self._letter_bits)
            for matrix, spare in zip(matrices, slack.tolist(), strict=True)
        ]
        self._leads = np.array([lead for lead, _ in filters], np.int64)
        words = np.concatenate([viable for _, viable in filters])
        owner = np.repeat(np.arange(len(motifs)), [len(viable) for _, viable in filters])
        self._listed = owner[np.argsort(words, kind="stable")]
        self._lists = offsets_of(np.bincount(words, minlength=1 << _WORD_BITS))
        self._any = np.diff(self._lists) > 0

    def scan(self, sequences: Sequences) -> Hits:
        found = thread_map(
            lambda chunk: self._scan_chunk(sequences, chunk), chunks(len(sequences.codes), _CHUNK)
        )
        records, flat, motifs, scores = np.concatenate([np.zeros((0, 4), np.int64), *found]).T
        order = np.argsort(flat * len(self.motifs) + motifs, kind="stable")
        records, flat, motifs, scores = records[order], flat[order], motifs[order], scores[order]
        p = self._tails[self._tail_starts[motifs] + self._best[motifs] - scores]
        return Hits(records, flat - sequences.offsets[records], motifs, scores / STEPS_PER_BIT, p)

    def _scan_chunk(self, sequences: Sequences, chunk: slice) -> Ints:
        places, words = np.empty((2, chunk.stop - chunk.start), np.int64)
        count = _filter(sequences.codes, chunk.start, self._letter_bits, self._any, places, words)
        firsts, lasts = self._lists[words[:count]], self._lists[words[:count] + 1]
        found = np.empty(((lasts - firsts).sum(), 4), np.int64)
        record = int(np.searchsorted(sequences.offsets, chunk.start, side="right")) - 1
        count = _verify(
            *(sequences.codes, sequences.offsets, record, places[:count], firsts, lasts),
            *(self._listed, self._leads, self._rows, self._scores, self.thresholds, found),
        )
        return found[:count].copy()


def _viable_words(scores: Ints, slack: int, letter_bits: int) -> tuple[int, Ints]:
    """The filter of one motif: its column under a word's last letter, and the words that pass.

    A motif that is narrower than the word leaves the word's first letters free.
    """
    shortfalls = scores.max(axis=1, keepdims=True) - scores
    span = min(_WORD_BITS // letter_bits, len(scores))
    first = int(np.convolve(shortfalls.sum(axis=1), np.ones(span), "valid").argmax())
    words, lost = np.zeros((2, 1), np.int64)
    for row in shortfalls[first : first + span]:
        prefixes, letters = np.nonzero(lost[:, None] + row <= slack)
        words, lost = words[prefixes] << letter_bits | letters, lost[prefixes] + row[letters]
    free = np.arange(0, 1 << _WORD_BITS, 1 << span * letter_bits)
    return first + span - 1, (free[:, None] | words).ravel().astype(np.uint16)


@kernel
def _filter(
    codes: Codes, start: int, letter_bits: int, viable: Bools, places: Ints, words: Ints
) -> int:
    """List the positions from `start` on at which a viable word ends, without branching."""
    letter_mask, word, count = (1 << letter_bits) - 1, 0, 0
    for position in range(max(start - _WORD_BITS, 0), start):
        word = word << letter_bits | codes[position] & letter_mask
    letters = codes[start:]
    for position in range(len(places)):
        word = word << letter_bits | letters[position] & letter_mask
        last = word & (1 << _WORD_BITS) - 1
        places[np.uint64(count)], words[np.uint64(count)] = start + position, last
        count += viable[last]
    return count


@kernel
def _verify(
    codes: Codes,
    offsets: Ints,
    record: int,
    places: Ints,
    firsts: Ints,
    lasts: Ints,
    listed: Ints,
    leads: Ints,
    rows: Ints,
    scores: Ints,
    thresholds: Ints,
    found: Ints,
) -> int:
    """Score the motifs listed at each place. A row of `found` is record, start, motif, score."""
    count = 0
    for i in range(len(places)):
        while offsets[record + 1] <= places[i]:
            record += 1
        for entry in range(firsts[i], lasts[i]):
            motif = listed[entry]
            start, width = places[i] - leads[motif], rows[motif + 1] - rows[motif]
            if start < offsets[record] or start + width > offsets[record + 1]:
                continue
            score = 0
            for column in range(width):
                score += scores[np.uint64(rows[motif] + column), codes[np.uint64(start + column)]]
            found[count, 0], found[count, 1] = record, start
            found[count, 2], found[count, 3] = motif, score
            count += score >= thresholds[motif]
    return count
