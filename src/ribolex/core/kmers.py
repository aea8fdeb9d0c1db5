"""Words as integers, with the first letter most significant. A k-mer is RNA, in base 4."""

import numpy as np
from numpy.typing import DTypeLike

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Codes, Ints
from ribolex.core.jit import kernel
from ribolex.core.sequences import Sequences


def kmer_codes(sequences: Sequences, k: int) -> Ints:
    """The k-mer that starts at each letter, as int32 (so k ≤ 15) laid out like `sequences.codes`.

    A k-mer that holds an unknown letter or runs past its record's end is `4**k`.
    """
    out = np.full(len(sequences.codes), 4**k, np.int32)
    _fill_kmers(sequences.codes, sequences.offsets, k, out)
    return out


@kernel
def _fill_kmers(codes: Codes, offsets: Ints, k: int, out: Ints) -> None:
    mask = (1 << 2 * k) - 1
    for record in range(len(offsets) - 1):
        word = known = 0
        for position in range(offsets[record], offsets[record + 1]):
            known = known + 1 if codes[position] < 4 else 0
            word = (word << 2 | codes[position] & 3) & mask
            if known >= k:
                out[position - k + 1] = word


def kmer_letters(words: Ints | int, k: int) -> Codes:
    """The letter codes of each word, along a new last axis."""
    return np.asarray(np.asarray(words)[..., None] >> np.arange(2 * k - 2, -1, -2) & 3, np.uint8)


def kmer_text(word: int, k: int) -> str:
    return RNA.decode(kmer_letters(word, k))


def number_words(letters: Ints, length: int, *, base: int, dtype: DTypeLike) -> Ints:
    """Each run of `length` letters along the last axis as a number, first letter most significant.

    That axis comes out `length - 1` shorter. `dtype` must hold `base**length - 1`.
    """
    count = letters.shape[-1] - length + 1
    words: Ints = letters[..., :count].astype(dtype)
    for shift in range(1, length):
        words *= base
        words += letters[..., shift : shift + count]
    return words


def letters_around(sequences: Sequences, records: Ints, starts: Ints, shifts: Ints) -> Codes:
    """Site × shift: the letter at each start plus each shift, unknown beyond the record's ends."""
    places = starts[:, None] + shifts
    inside = (places >= 0) & (places < sequences.lengths[records, None])
    letters = sequences.codes.take(places + sequences.offsets[records, None], mode="clip")
    letters[~inside] = sequences.alphabet.size
    return letters
