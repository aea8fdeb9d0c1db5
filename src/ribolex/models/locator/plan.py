"""How a fit adapts to the size of its study. Few records call for a plainer model."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ribolex.core.study import Study
from ribolex.models.locator import layout
from ribolex.options.models import LocatorSettings

_FEW_RECORDS = 200
"""With no more than this in the smaller class, every guard against overfitting is at its most."""


@dataclass(frozen=True)
class Plan:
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

    @classmethod
    def of(cls, study: Study, settings: LocatorSettings) -> Self:
        longest = np.quantile(study.sequences.lengths, 0.95, method="higher")
        width = int(np.clip(longest, layout.LEAST_WIDTH, layout.MOST_WIDTH))
        size = int(min(study.labels.sum(), (~study.labels).sum()))
        scarcity = math.sqrt(_FEW_RECORDS / max(size, _FEW_RECORDS))
        return cls(
            width=width,
            channels=settings.locator_channels,
            steps=settings.locator_steps or max(round(8 * math.sqrt(size)), 60),
            pairs=int(min(np.clip(math.sqrt(size), 32, 64), max(12_800 // width, 16))),
            masked_share=0.28 * scarcity,
            word_pace=2.5 * math.sqrt(scarcity / width),
            scanner_weight=scarcity**2,
        )
