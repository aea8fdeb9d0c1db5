"""Sequences with an account of every record that was read to get them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from ribolex.core.arrays import Bools
from ribolex.core.errors import InputError
from ribolex.core.sequences import Sequences


class Skip(NamedTuple):
    """A record that was not used. `reason` is a short fixed phrase, so that it can be counted."""

    name: str
    line: int
    reason: str


class Column(NamedTuple):
    """A column of a table, and what it was read as."""

    role: str
    number: int
    """Counted from 1."""
    heading: str

    def __str__(self) -> str:
        return repr(self.heading) if self.heading else f"column {self.number}"


@dataclass(frozen=True)
class Reading:
    """How one table was understood."""

    source: str
    format: str
    columns: tuple[Column, ...]
    base: int | None = None
    """Whether its positions count from 0 or from 1; None where it has none."""
    base_assumed: bool = False
    """Whether nothing in the file shows `base`."""
    strength: Column | None = None
    """The column that ranks peaks."""
    lower_is_stronger: bool = False


@dataclass(frozen=True)
class Ledger:
    """What became of the records of `source` that are not in use."""

    source: str = ""
    merged: int = 0
    skipped: Sequence[Skip] = ()
    readings: Sequence[Reading] = ()
    """One for each file that is a table."""

    def adding(self, skipped: Sequence[Skip] = (), *, merged: int = 0) -> Self:
        return replace(self, merged=self.merged + merged, skipped=[*self.skipped, *skipped])

    def reasons(self) -> list[tuple[str, int]]:
        """How many were skipped for each reason, the commonest first."""
        return Counter(skip.reason for skip in self.skipped).most_common()


@dataclass(frozen=True, eq=False)
class Records:
    """The records in use, and the ledger of the rest."""

    sequences: Sequences
    ledger: Ledger = field(default_factory=Ledger)

    def __len__(self) -> int:
        return len(self.sequences)

    def skip(self, unusable: Bools, reason: str) -> Self:
        """Move the marked records to the ledger."""
        if not unusable.any():
            return self
        names, lines = self.sequences.names[unusable], self.sequences.lines[unusable].tolist()
        skipped = [Skip(name, line, reason) for name, line in zip(names, lines, strict=True)]
        return type(self)(self.sequences.take(~unusable), self.ledger.adding(skipped))

    def skip_unusable(self, unusable: Bools, reason: str, advice: str = "") -> Self:
        """`skip`, but stop where that would lose most records: the cause is then not theirs."""
        lost = int(unusable.sum())
        if 2 * lost > len(self):
            raise InputError(
                f"{self.ledger.source}: {lost:,} of {len(self):,} sequences cannot be used: "
                f"{reason}. {advice}".rstrip()
            )
        return self.skip(unusable, reason)
