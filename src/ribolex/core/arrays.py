"""Array types, ragged arrays (flat values with offsets), and partitions (a number a record)."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
lazy import polars as pl
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

type Array = NDArray[Any]
type Bools = NDArray[np.bool_]
type Codes = NDArray[np.uint8]
type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Texts = NDArray[np.object_]


class Columns:
    """The base of a dataclass in which every field has one value a record."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        fields = ([getattr(part, name) for part in parts] for name in cls.__dataclass_fields__)
        joined = (
            np.concatenate(each) if isinstance(each[0], np.ndarray) else each[0].concatenate(each)
            for each in fields
        )
        return cls(*joined)

    def __getitem__(self, chosen: Ints | Bools | slice) -> Self:
        return type(self)(*(getattr(self, name)[chosen] for name in self.__dataclass_fields__))


def mostly(holds: Bools | pl.Series) -> bool:
    return bool(2 * holds.sum() > len(holds))


def texts(values: Iterable[str]) -> Texts:
    """An array of Python strings, which unlike a fixed-width array never truncates."""
    return np.fromiter(values, dtype=object)


def offsets_of(lengths: ArrayLike) -> Ints:
    """Where each of consecutive pieces starts, and where the last one ends."""
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)])


def spans(starts: Ints, lengths: Ints) -> Ints:
    """The concatenation of `range(start, start + length)` for each pair."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def gather(codes: Codes, starts: Ints, lengths: Ints) -> Codes:
    """`codes[spans(starts, lengths)]`, without an index for every letter."""
    if lengths.size and 0 < lengths.min() == lengths.max():
        return np.asarray(sliding_window_view(codes, int(lengths[0]))[starts].ravel())
    letters, bounds = codes.data, zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
    return np.frombuffer(bytearray().join([letters[a:b] for a, b in bounds]), np.uint8)


def owners(offsets: Ints) -> Ints:
    """For each flat value, the index of the piece that holds it."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def sum_pieces(values: Array, offsets: Ints) -> Array:
    """The sum of each piece, in 64 bits; an empty piece sums to zero."""
    sums = np.zeros(len(offsets) - 1, np.result_type(values.dtype, np.int64))
    filled = np.diff(offsets) > 0
    sums[filled] = np.add.reduceat(values, offsets[:-1][filled], dtype=sums.dtype)
    return sums


def label_codes(labels: Iterable[object]) -> Ints:
    """Number the distinct labels from 0, in order of first appearance."""
    seen: dict[object, int] = {}
    return np.fromiter((seen.setdefault(label, len(seen)) for label in labels), dtype=np.int64)


def components(count: int, first: Ints, second: Ints) -> Ints:
    """Single linkage of `first[i]` with `second[i]`, numbered in order of first appearance."""
    links = coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)


def leaders(partition: Ints) -> Ints:
    """For each record, the first record of its part."""
    _, first, inverse = np.unique(partition, return_index=True, return_inverse=True)
    return first[inverse]


def join(*partitions: Ints) -> Ints:
    """The finest partition that keeps together whatever any of these does."""
    count = len(partitions[0])
    records = np.tile(np.arange(count), len(partitions))
    return components(count, records, np.concatenate([leaders(each) for each in partitions]))


def alone_unless(known: Bools, partition: Ints) -> Ints:
    """The partition, with each record outside `known` in a part of its own."""
    return np.where(known, partition, -1 - np.arange(len(partition)))


def straddles(partition: Ints, other: Ints) -> Bools:
    """Which records lie in a part that has records in more than one part of `other`."""
    first = leaders(partition)
    return np.bincount(first, other != other[first])[first] > 0
