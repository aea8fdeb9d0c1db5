"""Many sequences in one packed array, and the account of every record read to get them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise, repeat
from typing import NamedTuple, Self

import numpy as np

from ribolex.core.alphabet import INVALID, RNA, Alphabet
from ribolex.core.arrays import (
    Bools,
    Codes,
    Floats,
    Ints,
    Texts,
    gather,
    offsets_of,
    sum_pieces,
    texts,
)
from ribolex.core.errors import InputError
from ribolex.core.loci import Loci

_COLUMNS = ("names", "genes", "regions", "phases", "lines", "origins")


@dataclass(frozen=True, eq=False, repr=False)
class Sequences:
    """Many sequences with their `names` and `loci`. `strings()` spells them out, 5′ to 3′.

    Layout:
        Record `i` is `codes[offsets[i]:offsets[i + 1]]`, and every other array has one value a
        record. Start from `pack` or `from_strings`, which mark everything as unknown, and set what
        is known with `dataclasses.replace`.
    """

    codes: Codes
    offsets: Ints
    alphabet: Alphabet
    names: Texts
    loci: Loci
    genes: Texts
    """Gene names; "" where unknown."""
    regions: Ints
    """`Region` values; -1 where unknown."""
    phases: Ints
    """Bases before the first whole codon; -1 where unknown."""
    lines: Ints
    """The line of the input that gave the record; 0 where none did."""
    origins: Ints
    """Letters of the named record that were cut away before this one's first letter."""

    @classmethod
    def pack(
        cls,
        codes: Codes,
        offsets: Ints,
        alphabet: Alphabet = RNA,
        names: Iterable[str] | None = None,
    ) -> Self:
        count = len(offsets) - 1
        return cls(
            codes=np.ascontiguousarray(codes, np.uint8),
            offsets=np.ascontiguousarray(offsets, np.int64),
            alphabet=alphabet,
            names=texts((f"seq{i + 1}" for i in range(count)) if names is None else names),
            loci=Loci.unknown(count),
            genes=np.full(count, "", object),
            regions=np.full(count, -1, np.int8),
            phases=np.full(count, -1, np.int8),
            lines=np.zeros(count, np.int64),
            origins=np.zeros(count, np.int64),
        )

    @classmethod
    def from_strings(
        cls, strings: Iterable[str], alphabet: Alphabet = RNA, names: Iterable[str] | None = None
    ) -> Self:
        strings = list(strings)
        codes = alphabet.encode("".join(strings))
        sequences = cls.pack(codes, offsets_of([len(s) for s in strings]), alphabet, names)
        if (fault := sequences.first_invalid()) is not None:
            record, position = fault
            cause = describe_invalid(strings[record][position], alphabet)
            raise InputError(f"sequence {sequences.names[record]}: {cause}")
        return sequences

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(
            codes=np.concatenate([part.codes for part in parts]),
            offsets=offsets_of(np.concatenate([part.lengths for part in parts])),
            alphabet=parts[0].alphabet,
            loci=Loci.concatenate([part.loci for part in parts]),
            **{name: np.concatenate([getattr(p, name) for p in parts]) for name in _COLUMNS},
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, record: int) -> Codes:
        return self.codes[self.offsets[:-1][record] : self.offsets[1:][record]]

    def __repr__(self) -> str:
        return f"<Sequences: {len(self):,}, with {len(self.codes):,} {self.alphabet.units}>"

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def known_lengths(self) -> Ints:
        """Letters in each record, less the unknown ones."""
        unknown = np.flatnonzero(self.codes == self.alphabet.size)
        return self.lengths - np.diff(np.searchsorted(unknown, self.offsets))

    def gc_content(self) -> Floats:
        """The share of G and C among each record's known letters."""
        strong = sum_pieces((self.codes == 1) | (self.codes == 2), self.offsets)
        return strong / np.maximum(self.known_lengths, 1)

    def first_invalid(self) -> tuple[int, int] | None:
        """The record and position of the first byte that was no letter of the alphabet."""
        if self.codes.max(initial=0) != INVALID:
            return None
        flat = int(self.codes.argmax())
        record = int(np.searchsorted(self.offsets, flat, side="right")) - 1
        return record, flat - int(self.offsets[record])

    def strings(self, *, for_file: bool = False) -> list[str]:
        text = self.alphabet.decode(self.codes, for_file=for_file)
        return [text[start:end] for start, end in pairwise(self.offsets.tolist())]

    def take(self, indices: Ints | Bools) -> Self:
        """The chosen records, whole."""
        return self._gather(indices, 0, self.lengths[indices], self.loci.take(indices))

    def cut(self, records: Ints, starts: Ints, ends: Ints) -> Self:
        """Letters `starts[i]:ends[i]` of `records[i]`, with their own loci and frames.

        The bounds must lie within the record.
        """
        pieces = self._gather(records, starts, ends - starts, self.loci.cut(records, starts, ends))
        phases = np.where(pieces.phases < 0, -1, (pieces.phases - starts) % 3).astype(np.int8)
        return replace(pieces, phases=phases, origins=pieces.origins + starts)

    def _gather(self, records: Ints | Bools, starts: Ints | int, lengths: Ints, loci: Loci) -> Self:
        codes = gather(self.codes, self.offsets[:-1][records] + starts, lengths)
        columns = {name: getattr(self, name)[records] for name in _COLUMNS}
        return type(self)(codes, offsets_of(lengths), self.alphabet, loci=loci, **columns)


def describe_invalid(letter: str, alphabet: Alphabet) -> str:
    """Why `letter` cannot stand in a sequence, and what to do."""
    if letter == ">":
        return "'>' stands inside a sequence. Put each header on a line of its own."
    if alphabet.name == "rna" and letter.upper() in "EFIJLOPQZ*":
        return f"{letter!r} is not a nucleotide. For proteins, pass --alphabet protein --model hmm."
    return f"{letter!r} is not a letter of the {alphabet.name} alphabet."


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

    def adding(self, skipped: Iterable[Skip] = (), *, merged: int = 0) -> Self:
        return replace(self, merged=self.merged + merged, skipped=[*self.skipped, *skipped])

    def skipping(self, names: Iterable[str], lines: Ints, reasons: Iterable[str] | str) -> Self:
        """With these further records skipped, for one reason or each for its own."""
        reasons = repeat(reasons) if isinstance(reasons, str) else reasons
        return self.adding(map(Skip, names, lines.tolist(), reasons))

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
        names, lines = self.sequences.names[unusable], self.sequences.lines[unusable]
        ledger = self.ledger.skipping(names, lines, reason)
        return type(self)(self.sequences.take(~unusable), ledger)

    def skip_unusable(self, unusable: Bools, reason: str, advice: str = "") -> Self:
        """`skip`, but stop where that would lose most records: the cause is then not theirs."""
        lost = int(unusable.sum())
        if 2 * lost > len(self):
            raise InputError(
                f"{self.ledger.source}: {lost:,} of {len(self):,} sequences cannot be used: "
                f"{reason}. {advice}".rstrip()
            )
        return self.skip(unusable, reason)
