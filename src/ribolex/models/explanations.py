"""What fitted contexts and HMM models have to show, as plain data that loads neither's code."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from ribolex.core.alphabet import Alphabet
from ribolex.core.arrays import Bools, Floats
from ribolex.core.sequences import Sequences
from ribolex.models.protocol import Explanation
from ribolex.motif_engine.motif_statistics import EnrichedMotif
from ribolex.options.models import ContextsSettings

BASELINE, INHERITED, ROUND_ZERO, RELABELED = PAPER_STAGES = (
    "Baseline",
    "Contexts",
    "Baseline on contexts",
    "Contexts, relabeled",
)
"""The stages of the contexts model that its paper compares."""


class ContextsFold(NamedTuple):
    """One fold's held-out sequences, and how its relabeling ended."""

    chromosomes: list[str]
    sequences: int
    kept_round: int | None
    ending: str


@dataclass(frozen=True, eq=False)
class Stages:
    """Every stage of relabeling, measured on held-out sequences."""

    table: pl.DataFrame
    """A row for each fold and stage."""
    local_rates: dict[str, Floats]
    """At each of the paper's stages, the share of positive contexts in each bound sequence."""
    folds: Sequence[ContextsFold]

    @property
    def means(self) -> pl.DataFrame:
        """A row for each stage, with its means over the folds."""
        return (
            self.table.group_by("stage", maintain_order=True)
            .agg(pl.exclude("fold", "round").mean())
            .sort(pl.col("stage") == RELABELED, maintain_order=True)
        )


@dataclass(frozen=True, eq=False)
class ContextsExplanation(Explanation):
    """Each sequence's contexts, as labelled by the fold that never saw it."""

    settings: ContextsSettings
    context_length: int
    target_width: int
    stages: Stages | None
    """None where no held-out sequence may be counted."""
    tuning: pl.DataFrame
    """A row for each trial of the random search, if there was one."""
    contexts: pl.DataFrame
    positive_contexts: Sequences
    negative_contexts: Sequences
    regions: pl.DataFrame
    """Runs of positive contexts, as the columns of BED12, the best score and the count."""
    positives: int
    positives_with_region: int
    motifs: Sequence[EnrichedMotif] | None
    """Of the positive contexts against the negative ones; None where none were sought."""
    background: Floats
    """The composition of the negative contexts."""


class HmmSize(NamedTuple):
    """One size's results on the sequences that were set aside to choose among sizes."""

    states: int
    auroc: float
    gain: float


class HmmCycle(NamedTuple):
    """A repeat: a ring of states, and the shares of held-out sequences that go round it."""

    states: list[int]
    word: str
    positives: float
    controls: float
    turns: float
    """The mean number of turns in a positive that makes any."""
    transitions: float
    """Its share of the transitions between motif states."""


class HmmBranch(NamedTuple):
    """An alternative form of the motif, and the held-out positives that take it."""

    states: list[int]
    word: str
    share: float
    examples: list[str]


@dataclass(frozen=True, eq=False)
class HmmExplanation(Explanation):
    """An HMM with its states numbered as users see them: the background is last, or unused."""

    alphabet: Alphabet
    size: int
    """States besides the background."""
    initial: Floats
    transitions: Floats
    emissions: Floats
    background: Floats
    """The background's composition."""
    in_motif: Bools
    occupancy: Floats
    """The share of the positives' letters in each state."""
    entries: Floats
    """How often a path comes to each state from outside the motif."""
    cycles: Sequence[HmmCycle]
    branches: Sequence[HmmBranch]
    taken: pl.DataFrame
    """The branch that each positive takes."""
    sizes: Sequence[HmmSize]
