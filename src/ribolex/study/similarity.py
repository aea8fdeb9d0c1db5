"""Finding identical sequences, near-copies and shifted windows of one locus, in linear time."""

import math
from itertools import pairwise

import numpy as np

from ribolex.core.arrays import Bools, Codes, Ints, components, label_codes, leaders
from ribolex.core.jit import kernel
from ribolex.core.sequences import Sequences
from ribolex.core.threads import chunks, thread_map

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


IDENTITY = 0.9
COVERAGE = 0.8
"""A near-copy aligns with this identity over this share of the shorter sequence."""

_OVERLAP_BITS = 40
"""An overlap of this much information (20 nt, 10 residues) is no accident in 300,000 records."""
_DEPTH = 64
"""How many further places of a word are tried."""
_CELLS_PER_LETTER = 300
"""The alignment work that a record may spend, which keeps repeats from costing quadratic time."""
_LINKS = 8
"""Near-copies noted for each record. Single linkage needs few."""
_LINKED = 2**31 - 1
"""Stands for the diagonal last tried, once a pair is known to be near-copies."""
_BAND = 32
"""The largest net indel on each side of a seed."""
_LAG = 16
"""A diagonal that falls this many letters behind the best one is given up."""
_LEAST_CHUNK, _MOST_CHUNKS = 1024, 64


def similar_clusters(sequences: Sequences, unplaced: Bools) -> Ints:
    """Single-linkage clusters of identical sequences, near-copies and overlapping windows.

    Overlaps are sought in the sequence only where one of two records is `unplaced`.
    """
    same = leaders(_identical(sequences))
    distinct = np.flatnonzero(same == np.arange(len(same)))
    first, second = distinct[_links(sequences.take(distinct), unplaced[distinct])]
    return components(len(same), np.append(first, np.arange(len(same))), np.append(second, same))


def _identical(sequences: Sequences) -> Ints:
    letters = sequences.codes.tobytes()
    return label_codes(letters[start:end] for start, end in pairwise(sequences.offsets.tolist()))


def _links(sequences: Sequences, unplaced: Bools) -> Ints:
    """Pairs of similar records, as two rows."""
    count, size = len(sequences), sequences.alphabet.size
    following = chain_words(sequences, _seed(len(sequences.codes), size))
    index = (sequences.codes, sequences.offsets, record_of_letters(sequences), following, size)
    least_overlap = math.ceil(_OVERLAP_BITS / math.log2(size))
    errors = int(sequences.lengths.max(initial=0) * (1 - IDENTITY)) + 2
    partners = np.full((count, _LINKS + 1), -1, np.int32)

    def search(chunk: slice) -> None:
        tried = np.full((count, 2), -1, np.int32)
        reach, fronts = np.zeros((2, errors + 1), np.int64), np.zeros((2, 2 * _BAND + 3), np.int64)
        _find_near_copies(*index, chunk.start, chunk.stop, tried, reach, fronts, partners)
        if unplaced.any():
            _find_overlaps(*index, chunk.start, chunk.stop, least_overlap, partners)

    thread_map(search, chunks(count, max(count // _MOST_CHUNKS, _LEAST_CHUNK)))
    partners[~unplaced & ~unplaced[partners[:, -1]], -1] = -1
    records, slots = np.nonzero(partners >= 0)
    return np.stack([records, partners[records, slots]])


def _seed(letters: int, size: int) -> str:
    """The shortest word that seldom recurs by chance in this many letters.

    Its middle letter is free, so evenly spaced substitutions cannot hide a copy.
    """
    weight = math.ceil(math.log(4 * max(letters, 1000), size))
    return "1" * (weight - weight // 2) + "0" + "1" * (weight // 2)


@kernel
def _find_near_copies(
    codes: Codes,
    offsets: Ints,
    owner: Ints,
    following: Ints,
    size: int,
    first: int,
    last: int,
    tried: Ints,
    reach: Ints,
    fronts: Ints,
    partners: Ints,
) -> None:
    """Align each record with those that share a word, and note up to `_LINKS` near-copies."""
    for record in range(first, last):
        start, end = offsets[record], offsets[record + 1]
        found, credit = 0, 20 * _CELLS_PER_LETTER
        for here in range(start, end):
            credit += _CELLS_PER_LETTER
            there = here
            for _ in range(_DEPTH):
                there = following[there]
                if there < 0 or credit < 0 or found == _LINKS:
                    break
                other = owner[there]
                other_start, other_end = offsets[other], offsets[other + 1]
                diagonal = there - other_start - here + start
                credit -= 4
                if other == record or (
                    tried[other, 0] == record and tried[other, 1] in (diagonal, _LINKED)
                ):
                    continue
                tried[other, 0], tried[other, 1] = record, diagonal
                shorter = min(end - start, other_end - other_start)
                room = min(here - start, there - other_start) + min(end - here, other_end - there)
                if room < COVERAGE * IDENTITY * shorter:
                    continue
                most = int(shorter * (1 - IDENTITY) + 1e-6)
                right, right_cells = _extend(
                    codes, size, here, end, there, other_end, most, reach[0], fronts
                )
                left, left_cells = _extend(
                    codes, size, here - 1, start - 1, there - 1, other_start - 1, most, reach[1],
                    fronts,
                )  # fmt: skip
                credit -= right_cells + left_cells
                if _is_near_copy(reach, right, left, shorter):
                    partners[record, found], tried[other, 1] = other, _LINKED
                    found += 1


@kernel
def _extend(
    codes: Codes,
    size: int,
    here: int,
    end: int,
    there: int,
    other_end: int,
    most: int,
    reach: Ints,
    fronts: Ints,
) -> tuple[int, int]:
    """Set `reach[e]` to the longest alignment from two places toward two ends with `e` edits.

    This is the furthest-reaching method of Ukkonen and Myers, less the diagonals that fall far
    behind. It gives up once the edits come too thick. Returns the last `e`, and the work done.
    """
    step = 1 if end > here else -1
    room, other_room = (end - here) * step, (other_end - there) * step
    centre, dead = _BAND + 1, -4 * _LAG
    low = high = centre
    best = cells = edits = 0
    while True:
        now, before = edits & 1, 1 - (edits & 1)
        alive_low, alive_high, at_end = high, low, False
        for band in range(low, high + 1):
            shift, i = band - centre, 0
            if edits:
                i = max(fronts[before, band], fronts[before, band + 1]) + 1
                i = max(i, fronts[before, band - 1])
            limit = min(room, other_room - shift)
            if i < best - _LAG or i > limit or i + shift < 0:
                fronts[now, band] = dead
                continue
            entered = i
            while i < limit and size > codes[here + i * step] == codes[there + (i + shift) * step]:
                i += 1
            fronts[now, band] = i
            cells += 2 + (i - entered) // 4
            best = max(best, i + max(shift, 0))
            alive_low, alive_high = min(alive_low, band), max(alive_high, band)
            at_end |= i == limit
        reach[edits] = best
        if at_end or edits == most or edits > 4 + best // 5 or alive_low > alive_high:
            return edits, cells
        fronts[now, alive_low - 1] = fronts[now, alive_high + 1] = dead
        low, high = max(alive_low - 1, 1), min(alive_high + 1, 2 * _BAND + 1)
        fronts[now, low - 1] = fronts[now, high + 1] = dead
        edits += 1


@kernel
def _is_near_copy(reach: Ints, right: int, left: int, shorter: int) -> bool:
    """Whether some number of edits on each side gives a long and close enough alignment."""
    for right_edits in range(right, -1, -1):
        for left_edits in range(left, -1, -1):
            length = reach[0, right_edits] + reach[1, left_edits]
            if length < COVERAGE * shorter - 1e-6:
                break
            if right_edits + left_edits <= (1 - IDENTITY) * length + 1e-6:
                return True
    return False


@kernel
def _find_overlaps(
    codes: Codes,
    offsets: Ints,
    owner: Ints,
    following: Ints,
    size: int,
    first: int,
    last: int,
    least: int,
    partners: Ints,
) -> None:
    """Note the record that each one starts in and matches exactly, up to the end of either.

    The overlap must be well longer than every match from the same start that broke off. Those
    show a repeat, whose copies can agree that far without being one locus.
    """
    for record in range(first, last):
        start, end = offsets[record], offsets[record + 1]
        there, partner, longest, broken = start, -1, 0, 0
        for _ in range(4 * _DEPTH if end > start else 0):
            there = following[there]
            if there < 0:
                break
            other = owner[there]
            room, length = min(end - start, offsets[other + 1] - there), 0
            while length < room and size > codes[start + length] == codes[there + length]:
                length += 1
            if length < room or other == record:
                broken = max(broken, length)
            elif length > longest:
                partner, longest = other, length
        if longest >= max(least, 2 * broken - least // 2):
            partners[record, _LINKS] = partner
