"""Random numbers inside kernels, where NumPy's generators take seconds to compile.

Each record has a counter of its own, seeded from the caller's generator, so that results do not
depend on how records are shared among threads.
"""

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Ints
from ribolex.core.jit import kernel


def counters(count: int, rng: Generator) -> Ints:
    """Starting points so far apart that their streams do not meet."""
    return rng.integers(2**62, size=count)


@kernel
def random_bits(counter: int) -> int:
    """63 random bits for each value of the counter (SplitMix64)."""
    bits = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(1)))


@kernel
def random_below(counter: int, bound: int) -> int:
    """A whole number in `range(bound)`, for a bound of up to 2**24."""
    return (random_bits(counter) >> 24) * bound >> 39
