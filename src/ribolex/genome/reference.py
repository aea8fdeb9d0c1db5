"""The genome and its annotation, each read when first needed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby

import numpy as np

from ribolex.core.alphabet import COMPLEMENT, INVALID, RNA
from ribolex.core.arrays import Bools, Codes, Ints, Texts, gather, texts
from ribolex.core.axis import Axis, chromosome_key, chromosome_of, lay, on_minus, positions
from ribolex.core.errors import InputError, UsageError
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.progress import log, task
from ribolex.core.threads import checkpoint
from ribolex.genome.landmarks import Landmarks, find_landmarks
from ribolex.genome.regions import Compartments, RegionMap, map_regions
from ribolex.genome.transcripts import Paths, Transcripts, read_transcripts
from ribolex.io.cache import Entry, cached
from ribolex.io.genome import Genome
from ribolex.io.genome_formats import Piece
from ribolex.io.source import Source, as_source, is_readable
from ribolex.options.study import ReferenceSettings

NO_CHROMOSOME = "on a chromosome that the genome lacks"
PAST_END = "past the end of its chromosome"
MOSTLY_UNKNOWN = "mostly N"

_COST_BY_ITSELF = 600
"""How many letters of a whole chromosome are read in the time of one stretch picked out of it."""
_COMPLEMENT = COMPLEMENT.tobytes().ljust(256, bytes([INVALID]))


@dataclass(frozen=True, eq=False)
class Annotation:
    """Transcripts, and the maps that are drawn from them on first use."""

    source: str
    transcripts: Transcripts
    entry: Entry | None = None
    """Where its transcripts are cached."""

    @cached_property
    def regions(self) -> RegionMap:
        return self._cached(map_regions)

    @cached_property
    def landmarks(self) -> Landmarks:
        return self._cached(find_landmarks)

    def _cached[Map](self, draw: Callable[[Transcripts], Map]) -> Map:
        entry = self.entry and self.entry.beside(draw.__name__)
        return cached(entry, partial(draw, self.transcripts))

    @cached_property
    def compartments(self) -> Compartments:
        return Compartments.of(self.regions)

    @cached_property
    def mature(self) -> Paths:
        return Paths(self.transcripts.exons)

    @cached_property
    def coding(self) -> Paths:
        return Paths(self.transcripts.exons.blocks.between(self.transcripts.sense_codons))

    def strands_at(self, chroms: Texts, positions: Ints) -> tuple[Bools, Bools]:
        """Whether a gene on the plus strand holds each position, and whether one on the minus."""
        numbers, transcribed = self.transcripts.axis.numbers(chroms), self.transcripts.transcribed
        plus, minus = (lay(numbers, side, positions, positions + 1) for side in (False, True))
        return transcribed.touches(plus), transcribed.touches(minus)

    @property
    def summary(self) -> dict[str, int]:
        return {
            "genes": len(self.transcripts.gene_names),
            "transcripts": len(self.transcripts.exons),
            "skipped_without_strand": self.transcripts.unstranded,
        }


class Chromosome:
    """One chromosome. Stretches are read one by one until reading all of it is cheaper."""

    def __init__(self, source: Source, pieces: list[Piece]) -> None:
        self._source, self._pieces, self._spent = source, pieces, 0

    def __len__(self) -> int:
        return self._pieces[-1].end if self._pieces else 0

    @cached_property
    def codes(self) -> Codes:
        letters = np.empty(len(self), np.uint8)
        for piece in self._pieces:
            whole = Intervals(np.array([piece.start]), np.array([piece.end]))
            letters[piece.start : piece.end] = piece.codes(whole)
        return _valid(letters, self._source)

    def gather(self, starts: Ints, lengths: Ints) -> Codes:
        """Stretches of the plus strand, end to end. They must lie within the chromosome."""
        self._spent += _COST_BY_ITSELF * len(starts) + int(lengths.sum())
        if self._spent >= len(self):
            return gather(self.codes, starts, lengths)
        blocks = lay(np.zeros(len(starts), np.int64), False, starts, starts + lengths)
        return self.letters(Axis((self._pieces[0].name,)), blocks)

    def letters(self, axis: Axis, blocks: Intervals) -> Codes:
        """As `Reference.letters`, for blocks on this chromosome."""
        return _valid(_cut(self._pieces, axis, blocks), self._source)


class Reference:
    """A genome and perhaps its genes. Chromosomes match in any spelling, as `chr1` and `1`."""

    def __init__(self, settings: ReferenceSettings, *, keep: bool) -> None:
        genome, annotation = settings.genome, settings.annotation
        listed = annotation if isinstance(annotation, tuple) else [annotation]
        self._annotations = [as_source(each, "annotation") for each in listed if is_readable(each)]
        self._genome = None if genome is None else Genome(Source.of(genome), keep=keep)
        self.space = settings.space
        self.lengths: dict[str, int] = {}
        """The length of each chromosome, by the genome's name for it, once anything was read."""

    @property
    def genome(self) -> Source:
        return self._require_genome().source

    @property
    def has_genome(self) -> bool:
        return self._genome is not None

    @cached_property
    def annotation(self) -> Annotation | None:
        if not self._annotations:
            return None
        name, genome = ", ".join(map(str, self._annotations)), self._genome and self.genome
        entry = Entry.of(
            "transcripts", [each.file for each in (*self._annotations, genome) if each]
        )
        read = partial(read_transcripts, self._annotations, self.letters if genome else None)
        transcripts = cached(entry, read)
        if not len(transcripts.exons):
            raise InputError(f"{name}: no transcript has both a strand and an exon.")
        if transcripts.unstranded:
            log.warning(f"{name}: skipped {transcripts.unstranded:,} transcripts without strand.")
        return Annotation(name, transcripts, entry)

    def require_annotation(self, purpose: str) -> Annotation:
        if self.annotation is None:
            raise UsageError(f"{purpose} needs the genes. Pass --annotation GTF.")
        return self.annotation

    def gene_strands(self, chroms: Texts, positions: Ints) -> Ints:
        """The strand of the genes that hold each position; 0 without any, or if they disagree."""
        if self.annotation is None:
            return np.zeros(len(chroms), np.int8)
        plus, minus = self.annotation.strands_at(chroms, positions)
        return plus.astype(np.int8) - minus

    def axis_of(self, names: Iterable[str]) -> Axis:
        """The annotation's axis, which knows RefSeq's accessions, with these chromosomes."""
        return (self.annotation.transcripts.axis if self.annotation else Axis()).including(names)

    def lengths_on(self, axis: Axis) -> Ints:
        """`lengths` by number on the axis; -1 for a chromosome that the genome lacks."""
        if not self.lengths:
            self.letters(axis, Intervals(*np.zeros((2, 0), np.int64)))
        lengths = np.full(len(axis.names) + 1, -1)
        lengths[axis.numbers(texts(self.lengths))] = list(self.lengths.values())
        return lengths[:-1]

    def runs_off(self, axis: Axis, chains: Chains) -> Bools:
        """Whether each chain leaves its chromosome, or lies on one that the genome lacks."""
        hulls, lengths = chains.hulls, self.lengths_on(axis)
        starts, ends = positions(hulls).sides
        return np.asarray((starts < 0) | (ends > lengths[chromosome_of(hulls.starts)]))

    def misfits(self, axis: Axis, chains: Chains) -> dict[str, Bools]:
        """Which chains the genome cannot hold, by the reason that a ledger gives."""
        lacking = self.lengths_on(axis)[chromosome_of(chains.hulls.starts)] < 0
        return {NO_CHROMOSOME: lacking, PAST_END: self.runs_off(axis, chains)}

    def opening(self) -> AbstractContextManager[None]:
        """Let a second thread index a new genome while the peaks and the annotation are read."""
        return self._require_genome().opening()

    def letters(self, axis: Axis, blocks: Intervals) -> Codes:
        """The letters of the blocks, end to end and each 5′ to 3′. What is lacking is unknown."""
        with task("Reading the genome"):
            return _valid(_cut(self._pieces(len(blocks)), axis, blocks), self.genome)

    def chromosomes(self, wanted: Iterable[str]) -> Iterator[tuple[str, Chromosome]]:
        """The wanted chromosomes that the genome has, in its order and the caller's spelling."""
        axis, spellings = self.axis_of(names := dict.fromkeys(wanted)), defaultdict(list)
        for name in names:
            spellings[axis.number(name)].append(name)
        for number, own in groupby(self._pieces(), lambda piece: axis.number(piece.name)):
            if number in spellings:
                chromosome = Chromosome(self.genome, list(own))
                yield from ((name, chromosome) for name in spellings[number])

    def _require_genome(self) -> Genome:
        if self._genome is None:
            raise UsageError("This needs the genome's sequence. Pass --genome FASTA.")
        return self._genome

    def _pieces(self, stretches: int = 1) -> Iterator[Piece]:
        names: dict[str, str] = {}
        for piece in self._require_genome().pieces(stretches):
            checkpoint()
            if piece.start == 0:
                if (key := chromosome_key(piece.name)) in names:
                    cause = f"{names[key]} and {piece.name} name one chromosome. Rename one."
                    raise InputError(f"{self.genome}: {cause}")
                names[key] = piece.name
            self.lengths[piece.name] = max(piece.end, self.lengths.get(piece.name, 0))
            yield piece
        if not names:
            raise InputError(f"{self.genome}: the file holds no sequence.")


def _cut(pieces: Iterable[Piece], axis: Axis, blocks: Intervals) -> Codes:
    """The letters of the blocks, taken from each piece as it comes by."""
    codes = np.full(blocks.passed[-1], RNA.size, np.uint8)
    forward = lay(chromosome_of(blocks.starts), False, *positions(blocks).sides)
    order = np.argsort(forward.starts)
    firsts, longest = forward.starts[order], int(blocks.lengths.max(initial=1))
    out = codes.data
    for piece in pieces:
        if (number := axis.number(piece.name)) < 0:
            continue
        own = lay(np.array([number]), False, np.array([piece.start]), np.array([piece.end]))
        near = order[slice(*firsts.searchsorted([own.starts[0] - longest, own.ends[0]]))]
        if not len(near) or not (inside := own.clip(forward[near])).blocks:
            continue
        parts, rows = inside.blocks, near[inside.owners]
        letters = piece.codes(parts.shift(piece.start - own.starts)).tobytes()
        both = letters + letters[::-1].translate(_COMPLEMENT)
        whole, minus = forward[rows], on_minus(blocks.starts[rows])
        sources = np.where(minus, len(both) - parts.passed[1:], parts.passed[:-1])
        before = np.where(minus, whole.ends - parts.ends, parts.starts - whole.starts)
        copies = np.array([blocks.passed[rows] + before, sources, parts.lengths])
        for target, source, length in zip(*copies.tolist(), strict=True):
            out[target : target + length] = both[source : source + length]
    return codes


def _valid(codes: Codes, genome: Source) -> Codes:
    if codes.max(initial=0) == INVALID:
        raise InputError(f"{genome}: some letters are not nucleotides. Is this a genome?")
    return codes


def open_reference(settings: ReferenceSettings, *, keep: bool = False) -> Reference:
    """Nothing is read yet. With `keep`, a genome without index or cache stays in memory."""
    return Reference(settings, keep=keep)


def name_both(**sides: Iterable[str]) -> str:
    """The chromosomes of two files that do not match.

    >>> name_both(peaks=["chr1", "chr2"], genome=["X"])
    'The peaks have chr1, chr2; the genome has X.'
    """
    verbs = {side: "have" if side.endswith("s") else "has" for side in sides}
    return "The " + "; the ".join(f"{s} {verbs[s]} {some_names(sides[s])}" for s in sides) + "."


def some_names(names: Iterable[str]) -> str:
    """The first few names, for a message about two files that do not match."""
    distinct = list(dict.fromkeys(names))
    return ", ".join(name[:40] for name in distinct[:4]) + (", …" if distinct[4:] else "")
