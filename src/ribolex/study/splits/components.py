"""Partitions of the records, each given as one number a record."""

import numpy as np

from ribolex.core.arrays import Bools, Ints


def components(count: int, first: Ints, second: Ints) -> Ints:
    """Single linkage of `first[i]` with `second[i]`, numbered in order of first appearance."""
    roots = np.arange(count)
    while (apart := first != second).any():
        first, second = first[apart], second[apart]
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(roots, higher := roots[roots]):
            roots = higher
        first, second = roots[first], roots[second]
    return np.asarray(np.cumsum(roots == np.arange(count))[roots] - 1)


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
