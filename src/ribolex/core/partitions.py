"""Partitions of the records, each given as one number a record."""

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from ribolex.core.arrays import Bools, Ints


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
