"""The transcripts, regions and landmarks of an annotation, worked out once and then cached."""

from collections.abc import Callable, Sequence
from itertools import chain, islice

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Array, Codes, texts
from ribolex.core.axis import Axis
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.progress import task
from ribolex.genome.landmarks import Landmark, Landmarks, Marks, Ruler, find_landmarks
from ribolex.genome.regions import RegionMap, map_regions
from ribolex.genome.transcripts import CODON, Transcripts, assemble
from ribolex.io.cache import Entry
from ribolex.io.gtf import read_annotation
from ribolex.io.source import Source

type Cut = Callable[[Axis, Intervals], Codes]
"""Gives the genome's letters at places, end to end."""

_STOP_CODONS = np.array([RNA.encode(codon) for codon in ("UAA", "UAG", "UGA")])
_CODONS_SAMPLED = 2_000


def load_transcripts(
    sources: Sequence[Source], cut: Cut | None, entry: Entry | None
) -> Transcripts:
    """`cut` reads the genome, which settles where coding sequences end."""
    if entry and (transcripts := _load(entry)):
        return transcripts
    with task("Reading the annotation"):
        transcripts = _read(sources, cut)
    if entry:
        _save(entry, transcripts)
    return transcripts


def load_regions(transcripts: Transcripts, entry: Entry | None) -> RegionMap:
    if entry and (found := entry.load()):
        starts, ends, regions, genes = found[1]
        return RegionMap(Intervals(starts, ends), regions, genes)
    mapped = map_regions(transcripts)
    if entry:
        entry.save({}, [*mapped.stretches.sides, mapped.regions, mapped.genes])
    return mapped


def load_landmarks(transcripts: Transcripts, entry: Entry | None) -> Landmarks:
    if entry and (found := entry.load()):
        notes, arrays = found[0], iter(found[1])
        marks = {Landmark(name): Marks(*islice(arrays, 3)) for name in notes["marks"]}
        rulers = {}
        for name, offsets in notes["rulers"].items():
            starts, ends, firsts, steps, genes = islice(arrays, 5)
            stretches = Intervals(starts, ends)
            rulers[Landmark(name)] = Ruler(stretches, firsts, steps, genes, range(*offsets))
        return Landmarks(marks, rulers)
    marks, rulers = landmarks = find_landmarks(transcripts)
    if entry:
        rows: list[tuple[Array, ...]] = [(m.places, m.genes, m.principal) for m in marks.values()]
        rows += [(*r.stretches.sides, r.firsts, r.steps, r.genes) for r in rulers.values()]
        offsets = {
            name: (ruler.offsets.start, ruler.offsets.stop) for name, ruler in rulers.items()
        }
        entry.save({"marks": list(marks), "rulers": offsets}, list(chain(*rows)))
    return landmarks


def _read(sources: Sequence[Source], cut: Cut | None) -> Transcripts:
    files = [read_annotation(source) for source in sources]
    transcripts = assemble(files)
    for number, models in enumerate(files):
        coding = transcripts.coding[
            (transcripts.files == number) & (transcripts.coding.lengths > 0)
        ]
        if len(coding) and not (models.parts["part"] == "stop").any():
            lead = _stop_codons_outside(transcripts, coding, cut) if cut else 0
            if lead > 0 or (lead == 0 and models.is_gtf):
                transcripts = transcripts.with_stop_codons(number)
    return transcripts


def _stop_codons_outside(transcripts: Transcripts, coding: Intervals, cut: Cut) -> int:
    """By how many the CDS rows followed by a stop codon outnumber those that end in one.

    GTF should leave it out and GFF3 take it in, but converters keep whichever they were given.
    """
    ends = np.unique(transcripts.exons.blocks.at(coding.ends - 1)) + 1
    ends = ends[:: len(ends) // _CODONS_SAMPLED + 1]
    codons = cut(transcripts.axis, Intervals(ends - CODON, ends + CODON)).reshape(-1, 2, 1, CODON)
    inside, outside = (codons == _STOP_CODONS).all(axis=3).sum(axis=(0, 2))
    return int(outside - inside)


def _save(entry: Entry, transcripts: Transcripts) -> None:
    exons, axis = transcripts.exons, transcripts.axis
    notes = {
        "axis": (axis.names, axis.aliases),
        "genes": (transcripts.gene_ids.tolist(), transcripts.gene_names.tolist()),
        "unstranded": transcripts.unstranded,
    }
    places = (*exons.blocks.sides, exons.offsets, *transcripts.coding.sides)
    others = (transcripts.exon_lines, transcripts.phases, transcripts.kinds, transcripts.files)
    entry.save(notes, [*places, *others, transcripts.genes])


def _load(entry: Entry) -> Transcripts | None:
    if (found := entry.load()) is None:
        return None
    notes, (starts, ends, offsets, firsts, lasts, lines, phases, kinds, files, genes) = found
    (names, aliases), (gene_ids, gene_names) = notes["axis"], notes["genes"]
    return Transcripts(
        axis=Axis(tuple(names), tuple(map(tuple, aliases))),
        exons=Chains(Intervals(starts, ends), offsets),
        exon_lines=lines,
        coding=Intervals(firsts, lasts),
        phases=phases,
        kinds=kinds,
        files=files,
        genes=genes,
        gene_ids=texts(gene_ids),
        gene_names=texts(gene_names),
        unstranded=notes["unstranded"],
    )
