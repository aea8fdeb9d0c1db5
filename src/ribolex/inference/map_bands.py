"""How far a class of events can stray from unchanged ones by chance, anywhere on a map."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Array, Floats, Ints
from ribolex.core.jit import kernel
from ribolex.core.metrics import ALPHA
from ribolex.core.threads import chunks
from ribolex.inference.event_classes import CHANGED, ClassedEvents, EventClass

_DRAWS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class Bands:
    """Arrays are changed class × step, and NaN where no event of the class reaches."""

    expected: Floats
    spread: Floats
    z: Floats
    """The class's distance from `expected`, in units of `spread`."""
    limit: float
    """The distance that a share `ALPHA` of shuffled maps exceed in any class at any step."""

    @property
    def low(self) -> Floats:
        return self.expected - self.limit * self.spread

    @property
    def high(self) -> Floats:
        return self.expected + self.limit * self.spread

    @property
    def sides(self) -> Ints:
        """1 above the band, -1 below it, and 0 within."""
        # A shuffle can draw the very same events, and then differs by rounding alone.
        limit = self.limit * (1 + 1e-3)
        return (self.z > limit).astype(np.int64) - (self.z < -limit)


def chance_bands(
    values: Floats, observed: Floats, classed: ClassedEvents, permutations: int, *, rng: Generator
) -> Bands:
    """Shuffle each changed class with the unchanged events of its own strata.

    `values` is event × step, with NaN for none, and `observed` has the classes' means.
    """
    terms = _terms(values)
    sums = np.stack([_shuffled_sums(terms, classed, kind, permutations, rng) for kind in CHANGED])
    totals, counts = np.split(sums, 2, axis=2)
    with np.errstate(invalid="ignore", divide="ignore"):
        expected = totals.sum(axis=1) / counts.sum(axis=1)
        departures = np.nan_to_num(totals / counts - expected[:, None])
        variance = (departures**2).mean(axis=1)
        # Where one event decides a step, its own variance alone would make that step set the limit.
        spread = np.sqrt((variance + variance.mean(axis=1, keepdims=True)) / 2).clip(1e-4)
    furthest = np.sort(np.abs(departures / spread[:, None]).max(axis=(0, 2)))
    limit = max(float(furthest[-int(ALPHA * (permutations + 1))]), 1.0)
    return Bands(expected, spread, (observed[: len(CHANGED)] - expected) / spread, limit)


def _terms(values: Floats) -> Array:
    """Each event's values, with 0 for none, and then 1 for each that it has.

    Shuffling waits on memory, so values that are all 0 or 1 take a byte each.
    """
    known = ~np.isnan(values)
    is_binary = ((values == 0) | (values == 1) | ~known).all()
    terms = np.zeros((len(values), 2, values.shape[1]), np.uint8 if is_binary else np.float32)
    np.copyto(terms[:, 0], values, casting="unsafe", where=known)
    terms[:, 1] = known
    return terms.reshape(len(values), -1)


def _shuffled_sums(
    terms: Array, classed: ClassedEvents, kind: EventClass, permutations: int, rng: Generator
) -> Floats:
    """Permutation × column: the sums over as many events from each stratum as the class has."""
    sums, members = np.zeros((permutations, terms.shape[1])), classed.classes == kind
    pooled = members | (classed.classes == EventClass.UNCHANGED)
    for stratum in np.unique(classed.strata[members]):
        alike = classed.strata == stratum
        pool, count = np.flatnonzero(pooled & alike), int((members & alike).sum())
        for chunk in chunks(permutations, _DRAWS_AT_ONCE // count + 1):
            _add_draws(terms, pool, rng.random((chunk.stop - chunk.start, count)), sums[chunk])
    return sums


@kernel
def _add_draws(terms: Array, pool: Ints, uniform: Floats, sums: Floats) -> None:
    """Add to each row of `sums` the terms of a draw without replacement (Fisher and Yates)."""
    for permutation in range(len(uniform)):
        total = sums[permutation]
        for drawn in range(uniform.shape[1]):
            other = drawn + int(uniform[permutation, drawn] * (len(pool) - drawn))
            pool[drawn], pool[other] = pool[other], pool[drawn]
            row = terms[pool[drawn]]
            for column in range(len(row)):
                total[column] += row[column]
