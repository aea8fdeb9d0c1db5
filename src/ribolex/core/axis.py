"""Both strands of every chromosome, laid along one line of integers, each running 5′ to 3′.

A point of that line is a *place*. Working with places makes every interval operation one array
operation for the whole genome, and "upstream" always means "smaller". A chromosome owns one
section of the line: its plus strand runs right from the section's centre, and its minus strand is
the mirror image of that.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ribolex.core.arrays import Bools, Ints, Texts, owners, texts
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.loci import Loci

MAX_POSITION = 1 << 34
"""The length of the longest chromosome that fits."""

_SECTION = 4 * MAX_POSITION
_MARGIN = MAX_POSITION // 2
"""Room before position 0, so that what runs off a chromosome's start stays on its own strand."""

_ROMAN = "I II III IV V VI VII VIII IX X XI XII XIII XIV XV XVI".split()  # noqa: SIM905
_REFSEQ_RUNS = {
    "NC_000001": [*range(1, 23), "X", "Y"],  # Human.
    "NC_000067": [*range(1, 20), "X", "Y"],  # Mouse.
    "NC_007112": [*range(1, 26)],  # Zebrafish.
    "NC_001133": _ROMAN,  # Budding yeast.
    "NC_003279": [*_ROMAN[:5], "X"],  # Worm.
}
"""Chromosomes whose accessions follow on from this one. RefSeq's GFF3 names those of others."""
_REFSEQ = {
    f"NC_{int(first[3:]) + step:06}": str(name)
    for first, names in _REFSEQ_RUNS.items()
    for step, name in enumerate(names)
}
_MITOCHONDRION = re.compile(
    r"(?i)m|mt(dna)?|mito(chondri(on|al|a)(_genome)?)?"
    r"|NC_(012920|005089|001665|002333|001224|001328|024511)(\.\d+)?"
)
_GENCODE_TRANSCRIPT = re.compile(r"(ENS[A-Z]*T\d[^|]*)\|.*")
_SCAFFOLD = re.compile(r"(?i)(?:chr[^_]+_)?((?:GL|KI|JH)\d{6})(?:[v.]\d)?(?:_random|_alt|_fix)?")


def chromosome_key(name: str) -> str:
    """What the spellings of one chromosome share.

    >>> {chromosome_key(name) for name in ("1", "chr1", "NC_000001.11")}
    {'1'}
    """
    if found := _GENCODE_TRANSCRIPT.fullmatch(name) or _SCAFFOLD.fullmatch(name):
        return found[1].upper()
    key = name[3:] if name[:3].lower() == "chr" and name[3:] else name
    key = re.sub(r"^(\d+)\.0$", r"\1", key)  # As pandas writes a column with an empty cell.
    return "MT" if _MITOCHONDRION.fullmatch(key) else _REFSEQ.get(key.partition(".")[0], key)


@dataclass(frozen=True)
class Axis:
    """Numbers the chromosomes, and remembers how to spell them."""

    names: tuple[str, ...] = ()
    aliases: tuple[tuple[str, str], ...] = ()
    """Accessions, each with the chromosome that an annotation says it is."""

    @cached_property
    def _aliases(self) -> dict[str, str]:
        return {chromosome_key(alias): chromosome_key(name) for alias, name in self.aliases}

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {self._key(name): number for number, name in enumerate(self.names)}

    def _key(self, name: str) -> str:
        key = chromosome_key(name)
        return self._aliases.get(key, key)

    def including(self, names: Iterable[str]) -> Self:
        """This axis with further chromosomes. The first spelling in `names` replaces any other."""
        spelled = {self._key(name): name for name in reversed(dict.fromkeys(names))}
        known = [
            spelled.pop(key, name) for key, name in zip(self._numbers, self.names, strict=True)
        ]
        return replace(self, names=(*known, *(spelled[key] for key in sorted(spelled))))

    def spelled_like(self, examples: Collection[str]) -> Self:
        """This axis with the examples' spelling, and their use of `chr` for other chromosomes."""
        spelled = {self._key(name): name for name in examples}
        styles = {name.removesuffix(key) for key, name in spelled.items() if name.endswith(key)}
        prefix = styles.pop() if len(styles) == 1 else None

        def spell(name: str, key: str) -> str:
            if prefix is None or not re.fullmatch(r"\d+[LR]?|[IVXYZW]+|MT", key):
                return name
            return prefix + ("M" if prefix and key == "MT" else key)

        pairs = zip(self.names, self._numbers, strict=True)
        return replace(self, names=tuple(spelled.get(k) or spell(name, k) for name, k in pairs))

    def number(self, name: str) -> int:
        """The chromosome's number, in any spelling; -1 if it is not on the axis."""
        return self._numbers.get(self._key(name), -1)

    def numbers(self, names: Texts) -> Ints:
        known = {name: self.number(name) for name in set(names)}
        return np.fromiter(map(known.__getitem__, names), np.int64, len(names))

    def chains(self, loci: Loci) -> Chains:
        """The places of loci. Those without a strand are put on the plus strand."""
        owner, minus = owners(loci.offsets), loci.strands < 0
        blocks = lay(self.numbers(loci.chroms)[owner], minus[owner], loci.starts, loci.ends)
        return Chains(blocks[_reversing(loci.offsets, minus)], loci.offsets)

    def loci(self, chains: Chains) -> Loci:
        firsts = chains.hulls.starts
        minus = on_minus(firsts)
        blocks = positions(chains.blocks)[_reversing(chains.offsets, minus)]
        strands = np.where(minus, -1, 1).astype(np.int8)
        return Loci(
            texts(self.names)[chromosome_of(firsts)], strands, *blocks.sides, chains.offsets
        )


def lay(chromosomes: Ints, minus: Bools | bool, starts: Ints, ends: Ints) -> Intervals:
    """The places of BED intervals."""
    centres = chromosomes * _SECTION + _SECTION // 2
    return Intervals(
        np.where(minus, centres - _MARGIN - ends, centres + _MARGIN + starts),
        np.where(minus, centres - _MARGIN - starts, centres + _MARGIN + ends),
    )


def positions(places: Intervals) -> Intervals:
    """The BED coordinates of places: the inverse of `lay`."""
    starts, ends = places.shift(-chromosome_of(places.starts) * _SECTION - _SECTION // 2).sides
    minus = on_minus(places.starts)
    return Intervals(np.where(minus, -ends, starts), np.where(minus, -starts, ends)).shift(-_MARGIN)


def chromosome_of(places: Ints) -> Ints:
    return places // _SECTION


def on_minus(places: Ints) -> Bools:
    return places % _SECTION < _SECTION // 2


def both_strands(places: Intervals) -> Intervals:
    """The set of these places and of those opposite them."""
    opposite = lay(chromosome_of(places.starts), ~on_minus(places.starts), *positions(places).sides)
    return places | opposite


def sense_and_opposite(genes: Intervals, places: Ints) -> tuple[int, int]:
    """How many of the places lie in the set `genes`, and how many only opposite it."""
    sense = int((genes.find(places) >= 0).sum())
    return sense, int((both_strands(genes).find(places) >= 0).sum()) - sense


def _reversing(offsets: Ints, chosen: Bools) -> Ints:
    """An order of blocks that reverses the chosen chains."""
    owner = owners(offsets)
    order = np.arange(len(owner))
    return np.where(chosen[owner], (offsets[:-1] + offsets[1:] - 1)[owner] - order, order)
