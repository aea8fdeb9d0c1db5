"""An index of shared words: the seeds of every search for similar sequences."""

import numpy as np

from ribolex.core.arrays import Codes, Ints
from ribolex.core.jit import kernel
from ribolex.core.sequences import Sequences
from ribolex.core.threads import thread_map

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15).astype(np.int64)
_OFFSET_BITS = 7
_BATCH = 1 << 22
_MOST_BATCHES = 16


def chain_words(sequences: Sequences, seed: str) -> Ints:
    """For each letter, the next place where the word that starts there starts again, or -1.

    `seed` marks the letters that must match, as in "1110111". Places are indices into
    `sequences.codes`. A word's places are chained in order of their offset in the record, so that
    in a repeat the nearest links are those that align most of both records. Words are told apart
    by a hash, so a link is only a candidate.
    """
    total, size = len(sequences.codes), sequences.alphabet.size
    letter_bits, place_bits = (size - 1).bit_length(), total.bit_length()
    mask = int("".join(mark * letter_bits for mark in seed), 2)
    batches = min(1 << (total // _BATCH).bit_length(), _MOST_BATCHES)
    following: Ints = np.full(total, -1, np.int32 if total < 2**31 else np.int64)

    def chain(batch: int) -> None:
        # Only the part that gets written takes up memory.
        keys = np.empty(total + 1, np.int64)
        word = (size, letter_bits, len(seed), mask)
        count = _fill_keys(
            sequences.codes, sequences.offsets, word, place_bits, batch, batches, keys
        )
        keys = keys[:count]
        keys.sort()
        same = np.flatnonzero((keys[1:] ^ keys[:-1]) >> (place_bits + _OFFSET_BITS) == 0)
        place_mask = (1 << place_bits) - 1
        following[keys[same] & place_mask] = keys[same + 1] & place_mask

    thread_map(chain, range(batches))
    return following


@kernel
def _fill_keys(
    codes: Codes,
    offsets: Ints,
    shape: tuple[int, int, int, int],
    place_bits: int,
    batch: int,
    batches: int,
    keys: Ints,
) -> int:
    """Write hash, offset and place as one key, for each word whose hash falls in `batch`."""
    size, letter_bits, span, mask = shape
    hash_shift, count = place_bits + _OFFSET_BITS, 0
    for record in range(len(offsets) - 1):
        word = known = 0
        for position in range(offsets[record], offsets[record + 1]):
            known = known + 1 if codes[position] < size else 0
            word = word << letter_bits | codes[position] & (1 << letter_bits) - 1
            if known >= span:
                hashed, place = (word & mask) * _SCRAMBLE, position - span + 1
                offset = min(place - offsets[record], (1 << _OFFSET_BITS) - 1)
                keys[count] = hashed << 4 >> hash_shift << hash_shift | offset << place_bits | place
                count += (hashed >> 60 & batches - 1) == batch
    return count


def record_of_letters(sequences: Sequences) -> Ints:
    """For each letter, the record that holds it."""
    return np.repeat(np.arange(len(sequences), dtype=np.int32), sequences.lengths)
