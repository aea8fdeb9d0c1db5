"""Supplemental Note 3: a random search, and the best of the trials that overfit least."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

from numpy.random import Generator

from ribolex.core.progress import track
from ribolex.models.contexts.networks import Design

EMBEDDINGS = (8, 16, 32, 64, 128)
UNITS = (16, 32, 64, 128, 256, 512, 1024, 2048)
BATCHES = (32, 64, 128, 256, 512, 1024, 2048)
EPOCHS = range(2, 11)
GAP_STEP = 0.005


@dataclass(frozen=True)
class Trial:
    """A design, and its bag AUPR on training and validation groups."""

    design: Design
    training: float
    validation: float

    @property
    def gap(self) -> float:
        return abs(self.training - self.validation)


def search(
    architecture: str, count: int, attempt: Callable[[Design], Trial], *, rng: Generator
) -> list[Trial]:
    """Attempt `count` different combinations from the paper's ranges."""
    embeddings = EMBEDDINGS[:1] if architecture == "nn-bow" else EMBEDDINGS  # It has none.
    grid = list(product(embeddings, UNITS, BATCHES, EPOCHS))
    designs = [Design(architecture, *grid[i]) for i in rng.permutation(len(grid))[:count]]
    return [attempt(design) for design in track(designs, f"Tuning {architecture}")]


def choose(trials: Sequence[Trial]) -> Trial:
    """The best on validation of those under the least multiple of `GAP_STEP` that admits any."""
    return min(trials, key=lambda trial: (math.floor(trial.gap / GAP_STEP), -trial.validation))
