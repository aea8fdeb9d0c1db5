"""The network's sizes, and how a fit adapts to its study. This needs no PyTorch."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ribolex.core.study import Study
from ribolex.models.layers import FILTER_WIDTH, POOL
from ribolex.options.models import LocatorSettings

DILATIONS = (1, 2, 4)
HEADS = 4
WORD = 7
"""Letters in the words of the bag-of-words term."""
CENTRAL_PAIRS = 11
"""Dinucleotides around the frame's middle that each have weights of their own."""
PAIR_CODES = 4**2 + 1
PRIOR_PACE = 15.0
"""Adam moves every weight at one pace, so a factor on a term sets how fast it learns."""

LEAST_WIDTH = 16
MOST_WIDTH = 2048

_FEW_RECORDS = 200
"""With no more than this in the smaller class, every guard against overfitting is at its most."""


@dataclass(frozen=True)
class Plan:
    """Few records call for a plainer model."""

    width: int
    """Letters in a frame: all but the longest records fit in it."""
    channels: int
    steps: int
    pairs: int
    """Positives in a batch; it has as many controls."""
    masked_share: float
    """The share of letters that a step hides from the trunk."""
    word_pace: float
    """How fast the bag of words learns, and so how much it does in the trunk's place."""
    scanner_weight: float
    """The scanner's say in a record's score. It finds a rare motif that the trunk would miss."""
    atlas_share: float
    """The most of a record's score that comes from the atlas in the network's place."""
    context_share: float
    """How much of its fitted context the scanner keeps. From few records it is mostly noise."""
    label_pull: float
    """The log-odds by which the scanner's targets lean from the network's to the true class."""

    @classmethod
    def of(cls, study: Study, settings: LocatorSettings) -> Self:
        longest = np.quantile(study.sequences.lengths, 0.95, method="higher")
        width = int(np.clip(longest, LEAST_WIDTH, MOST_WIDTH))
        size = int(min(study.labels.sum(), (~study.labels).sum()))
        scarcity = math.sqrt(_FEW_RECORDS / max(size, _FEW_RECORDS))
        steps = np.clip(size / 4, 8 * math.sqrt(size), 11 * math.sqrt(size))
        return cls(
            width=width,
            channels=settings.locator_channels,
            steps=settings.locator_steps or max(round(steps), 60),
            pairs=int(min(np.clip(math.sqrt(size), 32, 64), max(12_800 // width, 16))),
            masked_share=0.28 * scarcity,
            word_pace=2.25 / math.sqrt(width),
            scanner_weight=2 * scarcity**2,
            atlas_share=min(1.1 * scarcity, 0.7),
            context_share=min(1.5 * (1 - scarcity), 1),
            label_pull=max(2 - 4 * scarcity, 0),
        )


def cell_count(width: int) -> int:
    """How many cells hold a frame. It can lie on them in `POOL` phases."""
    return -(-(width + POOL - 1) // POOL)


def weight_shapes(width: int, channels: int) -> dict[str, tuple[int, ...]]:
    """Every array of a network, by name."""
    shapes: dict[str, tuple[int, ...]] = {
        "filters": (channels, 4, 1, FILTER_WIDTH),
        "thresholds": (channels,),
        "heads": (2 * HEADS + 1, channels),
        "prior": (HEADS, cell_count(width)),
        "words": (4**WORD + 1,),
        "pairs": (CENTRAL_PAIRS * PAIR_CODES,),
        "word_pace": (1,),
        "intercepts": (2,),
    }
    for layer in range(len(DILATIONS) + 1):
        shapes |= {f"{name}{layer}": (channels,) for name in ("gain", "shift", "mean", "variance")}
        if layer:
            shapes[f"block{layer}"] = (channels, channels, 1, 3)
    return shapes
