"""The genome and its annotation, each read when first needed."""

from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from ribolex.core.alphabet import INVALID, RNA
from ribolex.core.arrays import Bools, Codes, Ints, Texts, texts
from ribolex.core.axis import Axis, chromosome_key, lay
from ribolex.core.errors import InputError, UsageError
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.progress import log, task
from ribolex.core.threads import checkpoint, thread_count
from ribolex.genome.chance import Compartments
from ribolex.genome.cutting import Cutter
from ribolex.genome.landmarks import Landmarks, find_landmarks
from ribolex.genome.paths import Paths
from ribolex.genome.regions import RegionMap, map_regions
from ribolex.genome.transcripts import CODON, Transcripts, assemble
from ribolex.io.annotation import read_annotation
from ribolex.io.genome import PackedPiece, Piece, read_genome
from ribolex.io.text import Source
from ribolex.options.study import ReferenceSettings

_PIECES_AHEAD = 32
_STOP_CODONS = np.array([RNA.encode(codon) for codon in ("UAA", "UAG", "UGA")])
_DECISIVE_LEAD = 10


@dataclass(frozen=True, eq=False)
class Annotation:
    """Transcripts, and the maps that are drawn from them on first use."""

    source: Source
    transcripts: Transcripts

    @cached_property
    def regions(self) -> RegionMap:
        return map_regions(self.transcripts)

    @cached_property
    def landmarks(self) -> Landmarks:
        return find_landmarks(self.transcripts)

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


class Reference:
    """A genome and perhaps its genes. Chromosomes match in any spelling, as `chr1` and `1`."""

    def __init__(self, settings: ReferenceSettings, *, keep: bool) -> None:
        self.space, self._keep = settings.space, keep
        self.sources = {
            name: Source.of(path)
            for name, path in (("genome", settings.genome), ("annotation", settings.annotation))
            if path is not None
        }
        self.lengths: dict[str, int] = {}
        """The length of each chromosome that has been read, by the genome's name for it."""

    @property
    def genome(self) -> Source:
        if "genome" not in self.sources:
            raise UsageError("This needs the genome's sequence. Pass --genome FASTA.")
        return self.sources["genome"]

    @cached_property
    def annotation(self) -> Annotation | None:
        if (source := self.sources.get("annotation")) is None:
            return None
        with task("Reading the annotation"):
            models = read_annotation(source)
            transcripts = assemble([models])
        if not len(transcripts.exons):
            raise InputError(f"{source}: no transcript has both a strand and an exon.")
        if transcripts.unstranded:
            log.warning(f"{source}: skipped {transcripts.unstranded:,} transcripts without strand.")
        if not (models.parts["part"] == "stop").any() and transcripts.coding.lengths.any():
            lead = self._stop_codons_outside(transcripts)
            if lead > 0 or (lead == 0 and models.is_gtf):
                transcripts = transcripts.with_stop_codons(0)
        return Annotation(source, transcripts)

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

    def lengths_on(self, axis: Axis) -> Ints:
        """`lengths` by number on the axis; -1 for a chromosome that the genome lacks."""
        lengths = np.full(len(axis.names) + 1, -1)
        lengths[axis.numbers(texts(self.lengths))] = list(self.lengths.values())
        return lengths[:-1]

    @contextmanager
    def reading(self) -> Iterator[Iterator[Piece]]:
        """One pass over the genome. A second thread, where allowed, starts on it at once."""
        with closing(self._pieces()) as pieces, ThreadPoolExecutor(1) as pool:
            ahead = 0 if self._keep or thread_count() == 1 else _PIECES_AHEAD
            pending = deque(pool.submit(next, pieces, None) for _ in range(ahead))

            def arriving() -> Iterator[Piece]:
                while piece := pending.popleft().result():
                    pending.append(pool.submit(next, pieces, None))
                    yield piece

            try:
                yield self._measuring(arriving() if ahead else pieces)
            finally:
                pool.shutdown(cancel_futures=True)

    def cut(self, pieces: Iterable[Piece], axis: Axis, chains: Chains) -> Codes:
        """The letters of the chains, end to end. What the genome lacks is unknown."""
        cutter = Cutter(axis, chains.blocks)
        with task("Reading the genome"):
            for piece in pieces:
                cutter.take_from(piece)
        return self._valid(cutter.codes)

    def chromosomes(self, wanted: Iterable[str]) -> Iterator[tuple[str, Codes]]:
        """The wanted chromosomes that the genome has, in its order and the caller's spelling."""
        spellings = defaultdict(list)
        for name in dict.fromkeys(wanted):
            spellings[chromosome_key(name)].append(name)
        with self.reading() as pieces:
            for key, own in groupby(pieces, lambda piece: chromosome_key(piece.name)):
                if key in spellings:
                    letters = bytearray()
                    for piece in own:
                        letters += self._valid(piece.codes()).data
                    yield from ((name, np.frombuffer(letters, np.uint8)) for name in spellings[key])

    def _valid(self, codes: Codes) -> Codes:
        if codes.max(initial=0) == INVALID:
            raise InputError(f"{self.genome}: some letters are not nucleotides. Is this a genome?")
        return codes

    @cached_property
    def _kept(self) -> list[Piece]:
        return [PackedPiece.of(piece) for piece in read_genome(self.genome)]

    def _pieces(self) -> Generator[Piece, None, None]:
        return (piece for piece in self._kept) if self._keep else read_genome(self.genome)

    def _measuring(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        names: dict[str, str] = {}
        for piece in pieces:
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

    def _stop_codons_outside(self, transcripts: Transcripts) -> int:
        """By how many the CDS rows followed by a stop codon outnumber those that end in one.

        GTF should leave it out and GFF3 take it in, but converters keep whichever they were given.
        The first few genes of the genome settle it.
        """
        coding = transcripts.coding[transcripts.coding.lengths > 0]
        ends = np.unique(transcripts.exons.blocks.at(coding.ends - 1)) + 1
        cutter, lead = Cutter(transcripts.axis, Intervals(ends - CODON, ends + CODON)), 0
        if "genome" in self.sources:
            with closing(self._pieces()) as pieces:
                for piece in pieces:
                    if cutter.take_from(piece):
                        codons = cutter.codes.reshape(-1, 2, 1, CODON)
                        inside, outside = (codons == _STOP_CODONS).all(axis=3).sum(axis=(0, 2))
                        if abs(lead := int(outside - inside)) >= _DECISIVE_LEAD:
                            break
        return lead


def open_reference(settings: ReferenceSettings, *, keep: bool = False) -> Reference:
    """Nothing is read yet. With `keep`, the genome stays in memory for the next study."""
    return Reference(settings, keep=keep)


def some_names(names: Iterable[str]) -> str:
    """The first few names, for a message about two files that do not match."""
    distinct = list(dict.fromkeys(names))
    return ", ".join(name[:40] for name in distinct[:4]) + (", …" if distinct[4:] else "")
