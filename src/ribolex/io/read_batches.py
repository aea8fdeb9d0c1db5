"""The few fields that counting needs, as arrays, for one batch of reads after another."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import batched
from typing import IO, Any, NamedTuple

import numpy as np
lazy from xopen import xopen

from ribolex.core.arrays import Array, Ints
from ribolex.core.umis import encode_umis
from ribolex.io.alignments import Read, UmiPlace, umi_texts

_READS_AT_ONCE, _BYTES_AT_ONCE, _LONGEST_RECORD = 1 << 14, 1 << 21, 1 << 26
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
        yield from _from_bytes(xopen(stream, "rb", threads=0), names, umi)
        return
    for reads in batched(file, _READS_AT_ONCE, strict=False):
        fields = [
            (r.flag, r.mapq, r.reference_id, r.reference_start, r.reference_end or 0, r.tlen)
            for r in reads
        ]
        umis: Ints = np.zeros(len(reads), np.int64)
        if umi:
            texts = [text[umi.letters] for text in umi_texts(reads, umi.where)]
            umis = _encoded(np.array(texts, f"S{umi.length}"))
        yield Batch._make([*np.array(fields).T, umis, reads])


def _from_bytes(bam: IO[bytes], names: Sequence[str], umi: UmiPlace | None) -> Iterator[Batch]:
    """Three times as fast as through pysam, which makes an object of each read."""
    size_at, rest = struct.Struct("<I").unpack_from, b""
    bam.read(size_at(bam.read(8), 4)[0] + 4 + sum(len(name.encode()) + 9 for name in names))
    while (block := bam.read(_BYTES_AT_ONCE)) and len(rest) < _LONGEST_RECORD:
        block, at, offsets = rest + block, 0, []
        with suppress(struct.error):  # The loop ends as it runs off the block.
            while True:
                offsets.append(at)
                at += size_at(block, at)[0] + 4
        if at > len(block):
            offsets.pop()
        rest = block[offsets.pop() :]
        if offsets:
            yield _fields(block, np.fromiter(offsets, np.int64, len(offsets)), umi)
    if rest:
        raise EOFError


def _fields(block: bytes, offsets: Ints, umi: UmiPlace | None) -> Batch:
    def cut(starts: Ints, kind: str) -> Array:
        """The value of this type that begins at each of these bytes."""
        return np.ndarray(len(block) - np.dtype(kind).itemsize + 1, kind, block, 0, (1,))[starts]

    heads = cut(offsets, f"V{_HEAD.itemsize}").view(_HEAD)
    chromosomes, starts, name_sizes, qualities, steps, flags, fragments = (
        heads[f"f{field}"].astype(np.int64) for field in (1, 2, 3, 4, 6, 7, 11)
    )
    names = offsets + _HEAD.itemsize
    cigars, ends, left = names + name_sizes, starts.copy(), np.arange(len(offsets))
    for step in range(steps.max()):
        operations = cut(cigars[left := left[steps[left] > step]] + 4 * step, "<u4")
        ends[left] += (operations >> 4) * _ON_GENOME[operations & 15]
    umis: Ints = np.zeros_like(flags)
    if umi:
        firsts = names if umi.where == "start" else cigars - 1 + umi.letters.start
        umis = _encoded(cut(firsts.clip(0, len(block) - umi.length), f"V{umi.length}"))
    return Batch(flags, qualities, chromosomes, starts, ends, fragments, umis)


def _encoded(umis: Array) -> Ints:
    return encode_umis(umis.view(np.uint8).reshape(len(umis), -1))
