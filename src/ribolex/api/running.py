"""What every workflow does first."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from ribolex.core.threads import limit_threads, thread_count
from ribolex.io.text import sharing_sources
from ribolex.options.base import RunSettings


@contextmanager
def running(settings: RunSettings) -> Iterator[Generator]:
    """Apply the limit on threads, and yield the run's random generator.

    BLAS keeps to one thread: ribolex spreads its own work, and sums then round the same way
    however many cores there are.
    """
    with (
        limit_threads(settings.threads),
        threadpool_limits(1, "blas"),
        _restoring_torch_threads(),
        sharing_sources(),
    ):
        yield np.random.default_rng(settings.seed)


@contextmanager
def _restoring_torch_threads() -> Iterator[None]:
    """The networks keep PyTorch to one thread too, which must not slow the caller's own."""
    before = sys.modules["torch"].get_num_threads() if "torch" in sys.modules else thread_count()
    try:
        yield
    finally:
        if "torch" in sys.modules:
            sys.modules["torch"].set_num_threads(before)
