"""Positives beside their controls."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

import numpy as np

from ribolex.core.arrays import Bools, Floats, Ints
from ribolex.core.sequences import Ledger, Records, Sequences


class Doubt(StrEnum):
    """What in the making of a study bears on its answer."""

    NO_ANNOTATION = "no_annotation"
    """The controls could not be matched on region type, so may be intron where peaks are exon."""
    OUTSIDE_GENES = "outside_genes"
    """The same holds for the many peaks that lie in no annotated gene."""
    ANTISENSE = "antisense"
    """Many peaks lie opposite a gene."""
    ONE_STRAND = "one_strand"
    """Every peak has the same strand, and there are no genes to check it against."""
    UNMATCHED_PLACE = "unmatched_place"
    """The peaks pile up at a landmark, and too few such landmarks are unbound to give controls."""


@dataclass(frozen=True)
class Control:
    """What the controls are, which bounds what a study may claim."""

    method: str
    description: str
    """Completes "the positives differ from …", as "shuffled sequence" does."""
    made_up: bool
    """Whether any real sequence would differ from them, bound or not."""


class Detail:
    """What one step in the making of a study leaves for later ones. A study has one of a kind.

    Each kind is a dataclass beside the step that makes it, and is read with `Study.detail`.
    """


@dataclass(frozen=True, eq=False)
class Spares(Detail):
    """Further controls, made as its own were, for the motif search alone."""

    sequences: Sequences


@dataclass(frozen=True, eq=False)
class Study:
    """Labelled sequences. Each array has one value a record."""

    sequences: Sequences
    labels: Bools
    """True for a positive."""
    pairs: Ints
    """A number that a sequence shares with its shuffled or neutralized twin alone."""
    groups: Ints
    """A number shared by records that are not independent: twins and, once `splits.group` has
    run, overlapping windows, near-copies and the records of one gene. No split parts a group."""
    listed: Bools
    """False for records that only balance a contrast: they are fitted and tested, never shown."""
    control: Control
    positive_ledger: Ledger
    control_ledger: Ledger
    anchors: dict[str, Floats] = field(default_factory=dict)
    """For peaks: where each kind of anchor lies in each record; NaN where it has none."""
    details: tuple[Detail, ...] = ()
    """How the positives and controls were made, as a dataclass from each step that had a part."""
    doubts: tuple[Doubt, ...] = ()
    strata: Ints | None = None
    """Where the classes differ in their mix of region types: records compare only within these."""
    weights: Floats | None = None
    """With `strata`, how much each record must count for both classes to have one mix."""
    families: Ints | None = None
    """Once `splits.group` has run, a number shared by near-copies and their twins. A family lies
    within one group, unless it is a repeat that would chain unrelated loci together."""

    @classmethod
    def of(
        cls, positives: Records, controls: Records, control: Control, *, twins: bool = False
    ) -> Self:
        """Positives, then controls; with `twins`, control `i` was made from positive `i`."""
        sequences = Sequences.concatenate([positives.sequences, controls.sequences])
        order = np.arange(len(sequences))
        pairs = order % max(len(positives), 1) if twins else order
        return cls(
            sequences=sequences,
            labels=order < len(positives),
            pairs=pairs,
            groups=pairs,
            listed=np.ones(len(sequences), bool),
            control=control,
            positive_ledger=positives.ledger,
            control_ledger=controls.ledger,
        )

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def bound(self) -> Bools:
        """Which records are the positives, as users know them."""
        return self.labels & self.listed

    @property
    def unbound(self) -> Bools:
        """Which records are the controls, as users know them."""
        return ~self.labels & self.listed

    @property
    def positives(self) -> Sequences:
        return self.sequences.take(self.bound)

    @property
    def controls(self) -> Sequences:
        return self.sequences.take(self.unbound)

    @property
    def importance(self) -> Floats:
        """`weights`, or 1 for each record."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def detail[Kind: Detail](self, kind: type[Kind]) -> Kind | None:
        return next((each for each in self.details if isinstance(each, kind)), None)

    def with_details(self, *details: Detail) -> Self:
        return replace(self, details=(*self.details, *details))

    def take(self, indices: Ints | Bools) -> Self:
        """Some of the records, as for one side of a split."""
        return replace(
            self,
            sequences=self.sequences.take(indices),
            labels=self.labels[indices],
            pairs=self.pairs[indices],
            groups=self.groups[indices],
            listed=self.listed[indices],
            anchors={name: places[indices] for name, places in self.anchors.items()},
            strata=None if self.strata is None else self.strata[indices],
            weights=None if self.weights is None else self.weights[indices],
            families=None if self.families is None else self.families[indices],
        )
