"""The few fields that counting needs, as arrays, for one batch of reads after another."""

import struct
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
lazy from isal import igzip

from ribolex.core.arrays import Codes, Ints, offsets_of, spans, sum_pieces
from ribolex.core.umis import encode_umis
from ribolex.io.alignments import Read, UmiPlace, umi_texts

_READS_AT_ONCE, _BYTES_AT_ONCE, _LONGEST_RECORD = 1 << 14, 1 << 22, 1 << 26
_HEAD = np.dtype("i4, i4, i4, u1, u1, u2, u2, u2, i4, i4, i4, i4").newbyteorder("<")
"""The fixed part of a BAM record (the SAM specification, section 4.2)."""
_ON_GENOME = np.isin(list("MIDNSHP=X......."), list("MDN=X"))


class Batch(NamedTuple):
    flags: Ints
    qualities: Ints
    chromosomes: Ints
    starts: Ints
    ends: Ints
    fragments: Ints
    """The length of a pair, from end to end; 0 for a single read."""
    umis: Ints
    reads: Sequence[Read] = ()


def read_batches(
    file: Any, stream: IO[bytes], umi: UmiPlace | None, whole: bool
) -> Iterator[Batch]:
    """`file` is pysam's, on `stream`. Only with `whole` are the batches sure to have `reads`."""
    if file.is_bam and file.compression == "BGZF" and not whole and (not umi or umi.in_name):
        names = file.references
        file.close()  # Or its threads would go on reading.
        stream.seek(0)
        yield from _from_bytes(igzip.open(stream), names, umi)
        return
    for reads in batched(file, _READS_AT_ONCE, strict=False):
        fields = [
            (r.flag, r.mapq, r.reference_id, r.reference_start, r.reference_end or 0, r.tlen)
            for r in reads
        ]
        umis: Ints = np.zeros(len(reads), np.int64)
        if umi:
            texts = np.array(
                [x[umi.letters] for x in umi_texts(reads, umi.where)], f"S{umi.length}"
            )
            umis = encode_umis(texts.view(np.uint8).reshape(len(reads), -1))
        yield Batch._make([*np.array(fields).T, umis, reads])


def _from_bytes(bam: IO[bytes], names: Sequence[str], umi: UmiPlace | None) -> Iterator[Batch]:
    """Three times as fast as through pysam, which makes an object of each read."""
    size_at, rest = struct.Struct("<I").unpack_from, b""
    bam.read(size_at(bam.read(8), 4)[0] + 4 + sum(len(name.encode()) + 9 for name in names))
    while (block := bam.read(_BYTES_AT_ONCE)) and len(rest) < _LONGEST_RECORD:
        block, at, offsets = rest + block, 0, []
        last = len(block) - 4
        while at <= last and (end := at + size_at(block, at)[0]) <= last:
            offsets.append(at)
            at = end + 4
        rest = block[at:]
        if offsets:
            yield _fields(np.frombuffer(block, np.uint8), np.array(offsets), umi)
    if rest:
        raise EOFError


def _fields(block: Codes, offsets: Ints, umi: UmiPlace | None) -> Batch:
    def cut(starts: Ints, size: int) -> Codes:
        return np.asarray(sliding_window_view(block, size)[starts])

    heads = cut(offsets, _HEAD.itemsize).view(_HEAD)[:, 0]
    chromosomes, starts, name_sizes, qualities, steps, flags, fragments = (
        heads[f"f{field}"].astype(np.int64) for field in (1, 2, 3, 4, 6, 7, 11)
    )
    names = offsets + _HEAD.itemsize
    cigars, bounds = names + name_sizes, offsets_of(steps)
    turns = spans(np.zeros_like(steps), steps)
    operations = cut(np.repeat(cigars, steps) + 4 * turns, 4).view("<u4")[:, 0].astype(np.int64)
    ends = starts + sum_pieces((operations >> 4) * _ON_GENOME[operations & 15], bounds)
    umis: Ints = np.zeros_like(flags)
    if umi:
        firsts = names if umi.where == "start" else cigars - 1 + umi.letters.start
        umis = encode_umis(cut(firsts.clip(0, len(block) - umi.length), umi.length))
    return Batch(flags, qualities, chromosomes, starts, ends, fragments, umis)
