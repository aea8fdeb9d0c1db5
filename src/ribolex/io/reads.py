"""cDNAs by nucleotide from aligned reads, in any order and in bounded memory.

One pass sorts each read's crosslink and UMI into temporary files, by position. Each of those is
then small enough to be collapsed in memory.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import pairwise
from tempfile import TemporaryFile, gettempdir
from typing import IO

import numpy as np

from ribolex.core.arrays import Bools, Ints
from ribolex.core.cdna_counts import Counts
from ribolex.core.errors import InputError
from ribolex.core.progress import log, task
from ribolex.core.threads import checkpoint
from ribolex.core.umis import UmiCounts
from ribolex.io import alignments
from ribolex.io.alignments import PROTOCOLS, ReadOptions, UmiPlace
from ribolex.io.output import blaming
from ribolex.io.read_batches import Batch, read_batches
from ribolex.io.source import Source

_BYTES_A_BIN, _MOST_BINS = 1 << 24, 200
_POSITION_BITS, _SHAPE_BITS = 31, 10
"""A key holds a read's chromosome, strand and crosslink, and then what else its copies share."""
_JUDGED_READS = 200_000


@dataclass(eq=False)
class ReadAccount:
    """How one file was read, and what became of each of its reads."""

    source: str
    protocol: str
    paired: bool
    umi: UmiPlace | None
    lengths: dict[str, int]
    """Of the chromosomes that the reads were aligned to."""
    skipped: Counter[str] = field(default_factory=Counter)
    used: int = 0
    copies: int = 0
    """Reads that repeat another's cDNA; in PAR-CLIP, conversions."""
    collapsed: bool | None = None

    @property
    def total(self) -> int:
        return self.used + self.skipped.total()

    def __str__(self) -> str:
        read = "the read" if not self.paired else "mate 2" if self.protocol == "eclip" else "mate 1"
        site = "a T read as C in" if self.protocol == "parclip" else "the nucleotide before"
        if self.umi is None:
            umi = "No UMI is used, so every read counts as a cDNA."
        elif self.collapsed:
            umi = f"By the {self.umi.length}-nt UMI {self.umi}, {self.copies:,} are PCR copies."
        elif self.collapsed is None:
            umi = ""
        else:
            umi = f"The {self.umi.length}-nt UMI {self.umi} shows that PCR copies are gone already."
        skipped = "".join(f"; {n:,} {reason}" for reason, n in self.skipped.most_common() if n)
        return (
            f"{self.source}: read as {PROTOCOLS[self.protocol]}, so the crosslink is {site} "
            f"{read}. Of {self.total:,} reads, {self.used:,} are used{skipped}. {umi}"
        )


def count_reads(
    source: Source, options: ReadOptions, accounts: list[ReadAccount]
) -> Iterator[tuple[str, bool, Ints, Ints]]:
    """Parts of the counts: a chromosome, whether on its minus strand, positions and their cDNAs.

    At the end, the file's account is added to `accounts`.
    """
    with source.open_raw() as raw:
        size = raw.seek(0, 2)
    with ExitStack() as stack:
        with blaming(gettempdir()):
            count = min(size // _BYTES_A_BIN + 1, _MOST_BINS)
            bins = [stack.enter_context(TemporaryFile()) for _ in range(count)]
        account = _sort_into(bins, source, options, size)
        if account.used <= (doubtful := account.skipped[_low_quality(options)]) / 10:
            advice = " Pass a lower --min-mapq to `ribolex count`." * (doubtful > 0)
            raise InputError(f"{str(account).strip()} That is too few to count.{advice}")
        if umi := account.umi:
            account.collapsed = options.umi != "auto" or _has_copies(bins, umi.length)
        names = list(account.lengths)
        for each in bins:
            checkpoint()
            places, cdnas = _count(each, account)
            strands, positions = np.divmod(places, 1 << _POSITION_BITS)
            edges = np.flatnonzero(np.diff(strands, prepend=-1, append=-1))
            for first, last in pairwise(edges):
                number, minus = divmod(int(strands[first]), 2)
                yield names[number], bool(minus), positions[first:last], cdnas[first:last]
    log.info("%s", account)
    if account.umi is None and options.umi == "auto":
        log.warning(
            f"{source}: no UMI was found, so any PCR copies count as cDNAs. If the reads have one, "
            "pass its place to `ribolex count` as --umi."
        )
    accounts.append(account)


def _sort_into(
    bins: Sequence[IO[bytes]], source: Source, options: ReadOptions, size: int
) -> ReadAccount:
    with (
        alignments.open_reads(source, options) as reopen,
        task(f"Reading {source.path.name}", 100) as advance,
    ):
        if not (sample := alignments.sample_reads(reopen()[0])):
            raise InputError(f"{source}: no read is aligned. Align the reads to the genome first.")
        (file, stream), shown = reopen(), 0
        account = ReadAccount(
            str(source),
            alignments.find_protocol(source, sample, options.protocol),
            any(read.flag & alignments.PAIRED for read in sample),
            alignments.find_umi(source, sample, options.umi),
            dict(zip(file.references, file.lengths, strict=True)),
        )
        lengths = np.array(file.lengths)
        for batch in read_batches(file, stream, account.umi, account.protocol == "parclip"):
            checkpoint()
            rows = _crosslinks(batch, account, options, lengths)
            chosen = ((rows[:, 0] >> _SHAPE_BITS) % len(bins)).astype(np.uint8)
            edges = np.cumsum(np.bincount(chosen, minlength=len(bins)))
            parts = np.split(rows[np.argsort(chosen, kind="stable")], edges[:-1])
            with blaming(gettempdir()):
                for each, part in zip(bins, parts, strict=True):
                    each.write(part.tobytes())
            while shown < min(100 * stream.tell() // size, 100):
                advance()
                shown += 1
    return account


def _low_quality(options: ReadOptions) -> str:
    return f"have a mapping quality under {options.min_mapq}"


def _crosslinks(batch: Batch, account: ReadAccount, options: ReadOptions, lengths: Ints) -> Ints:
    """Crosslink × its key and its UMI."""
    flags, qualities, chromosomes, starts, ends, fragments, umis, reads = batch
    minus, kept = flags & alignments.REVERSE > 0, np.ones(len(flags), bool)
    positions = np.where(minus, ends, starts - 1)

    def skip(unwanted: Bools, reason: str) -> None:
        account.skipped[reason] += int((kept & unwanted).sum())
        kept[unwanted] = False

    skip((flags & alignments.UNMAPPED > 0) | (ends <= starts) | (chromosomes < 0), "are unmapped")
    skip(flags & alignments.NOT_PRIMARY > 0, "are secondary or supplementary")
    other_mate = (flags & alignments.MATE_2 > 0) != (account.protocol == "eclip")
    skip((flags & alignments.PAIRED > 0) & other_mate, "are the other mate")
    skip(flags & alignments.FAILED > 0, "failed the sequencer's checks")
    skip(qualities < options.min_mapq, _low_quality(options))
    skip(umis < 0, "lack the UMI")
    if account.protocol == "parclip":
        found = [
            (index, position)
            for index in np.flatnonzero(kept).tolist()
            for position, change in alignments.mismatches(reads[index])
            if change == "TC"
        ]
        chosen, sites = np.array(found, np.int64).reshape(-1, 2).T
        skip(np.bincount(chosen, minlength=len(reads)) == 0, "have no T read as C")
        shapes = sites - positions[chosen]
    else:
        skip((positions < 0) | (positions >= lengths[chromosomes]), "start at a chromosome's end")
        chosen = np.flatnonzero(kept)
        sites = positions[chosen]
        shapes = np.abs(fragments[chosen])  # Copies of a pair have both their ends in common.
    account.used += int(kept.sum())
    places = (2 * chromosomes + minus)[chosen] << _POSITION_BITS | sites
    return np.column_stack([places << _SHAPE_BITS | shapes % (1 << _SHAPE_BITS), umis[chosen]])


def _load(file: IO[bytes], umi_length: int) -> tuple[Ints, UmiCounts]:
    """The distinct keys, and the UMIs of each."""
    file.seek(0)
    keys, umis = np.frombuffer(file.read(), np.int64).reshape(-1, 2).T
    keys, groups = np.unique(keys, return_inverse=True)
    return keys, UmiCounts.of(groups, umis, umi_length)


def _has_copies(bins: Sequence[IO[bytes]], umi_length: int) -> bool:
    """Whether reads share their UMIs more than by chance. If not, to collapse would lose cDNAs."""
    totals = np.zeros(3)
    for each in bins:
        counts = _load(each, umi_length)[1]
        totals += np.array([*counts.twins(), counts.reads.sum()])
        if totals[2] >= _JUDGED_READS:
            break
    twins, by_chance, reads = totals
    return bool(twins > 2 * by_chance + reads / 1000)


def _count(file: IO[bytes], account: ReadAccount) -> tuple[Ints, Ints]:
    """The places of one bin, ascending, and their cDNAs."""
    keys, counts = _load(file, account.umi.length if account.umi else 0)
    cdnas = counts.originals() if account.collapsed else counts.reads
    account.copies += int(counts.reads.sum() - cdnas.sum())
    summed = Counts.added([Counts(keys[counts.groups] >> _SHAPE_BITS, cdnas.astype(np.int64))])
    return summed.places, summed.cdnas
