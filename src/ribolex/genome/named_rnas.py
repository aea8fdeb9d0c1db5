"""The RNAs that a user names: genes, transcripts and regions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple
lazy import difflib

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Ints, Texts, mostly, offsets_of, texts
from ribolex.core.axis import chromosome_of, lay
from ribolex.core.errors import InputError
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.loci import Loci
from ribolex.core.sequences import Ledger, Records, Sequences
from ribolex.genome.peak_windows import first_faults
from ribolex.genome.reference import Reference, name_both
from ribolex.io.peaks import Peaks
from ribolex.io.table import LOCUS

_NO_STRAND = "no strand"
_INTRONS_TRIED, _FEWEST_INTRONS = 500, 20


class Rnas(NamedTuple):
    names: Texts
    loci: Loci
    """A region's strand is 0 where neither the user nor the genes settle it."""
    lines: Ints


def find_rnas(reference: Reference, wanted: Sequence[str]) -> Rnas:
    """Genes by symbol or identifier, transcripts by identifier, and regions, in the order given.

    A region counts from 1, as in a browser, and may end in a strand: `chr1:101-900:-`. In spliced
    space a gene or a transcript is its exons. A name gives every gene that bears it.
    """
    wanted = list(dict.fromkeys(wanted))
    regions = {name: found for name in wanted if (found := re.match(LOCUS, name))}
    names = [name for name in wanted if name not in regions]
    found_as = _named(reference, names) if names else {}
    for name, region in regions.items():
        start, end = (int("0" + each.replace(",", "")) for each in region.group(2, 3))
        if not 0 < start <= end < 1 << 32:
            raise InputError(f"{name}: a region runs from 1 or more to an end that is no lower.")
        strand = {"+": 1, "-": -1}.get(region[4], 0)
        locus = Loci.single(texts([region[1]]), *np.array([[start - 1], [end], [strand]]))
        found_as[name] = [name], _stranded(reference, locus)
    labels = texts(label for name in wanted for label in found_as[name][0])
    loci = Loci.concatenate([found_as[name][1] for name in wanted])
    return Rnas(labels, loci, np.zeros(len(loci), np.int64))


def regions_as_rnas(reference: Reference, regions: Peaks) -> Rnas:
    """The rows of a BED file or a table. One without a name is called by its place."""
    loci = _stranded(reference, regions.loci)
    return Rnas(
        np.where(regions.names == "", texts(loci.describe()), regions.names), loci, regions.lines
    )


def read_rnas(reference: Reference, rnas: Rnas, source: str) -> Records:
    """Their sequences. Those that the genome lacks are skipped, unless they are most."""
    axis = reference.axis_of(rnas.loci.chroms)
    chains = axis.chains(rnas.loci)
    unstranded = rnas.loci.strands == 0
    reasons = first_faults(reference.misfits(axis, chains) | {_NO_STRAND: unstranded})
    lost = reasons != ""
    ledger = Ledger(source).skipping(rnas.names[lost], rnas.lines[lost], reasons[lost])
    if mostly(lost):
        reason, both = (
            ledger.reasons()[0][0],
            name_both(RNAs=rnas.loci.chroms, genome=reference.lengths),
        )
        advice = f"{both} Are they of one assembly?"
        if reason == _NO_STRAND:
            advice = "Give it, as in chr1:101-900:+ or BED's column 6, or pass --annotation."
        raise InputError(
            f"{source}: {lost.sum():,} of {len(lost):,} RNAs cannot be read ({reason}). {advice}"
        )
    _check_assembly(reference, chromosome_of(chains[~lost].hulls.starts))
    loci, codes = rnas.loci.take(~lost), reference.letters(axis, chains[~lost].blocks)
    sequences = Sequences.pack(codes, offsets_of(loci.lengths), RNA, rnas.names[~lost])
    return Records(replace(sequences, loci=loci, lines=rnas.lines[~lost]), ledger)


def _named(reference: Reference, wanted: Iterable[str]) -> dict[str, tuple[list[str], Loci]]:
    """The labels and loci of each name. An exact match wins over another case or version, and a
    gene over a transcript."""
    annotation = reference.require_annotation("Finding a gene or transcript by name")
    transcripts, spliced = annotation.transcripts, reference.space == "spliced"
    own = transcripts.exons if spliced else Chains.single(transcripts.exons.hulls)
    loci = transcripts.axis.loci(Chains.concatenate([transcripts.gene_rnas(spliced=spliced), own]))
    labels = np.append(transcripts.gene_names, transcripts.ids)
    ids = np.append(transcripts.gene_ids, transcripts.ids)
    exact, loose = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
    for row, (label, identifier) in enumerate(zip(labels, ids, strict=True)):
        for key in {label, identifier}:
            exact[key].append(row)
        for key in {label.upper(), _unversioned(identifier)}:
            loose[key].append(row)
    found = {}
    for name in wanted:
        stable = _unversioned(name) if re.match(r"(?i)ENS|[NX][MR]_", name) else name.upper()
        if not (rows := exact.get(name) or loose.get(name.upper()) or loose.get(stable)):
            close = difflib.get_close_matches(name.upper(), loose, 3)
            hint = f" Did you mean {' or '.join(close)}?" if close else ""
            raise InputError(f"{annotation.source}: there is no gene {name!r}.{hint}")
        rows = [row for row in rows if row < len(transcripts.gene_ids)] or rows
        found[name] = labels[rows].tolist(), loci.take(np.array(rows))
    return found


def _unversioned(identifier: str) -> str:
    return re.sub(r"\.\d+$", "", identifier).upper()


def _stranded(reference: Reference, loci: Loci) -> Loci:
    """A locus without a strand takes that of the genes in it, if they agree."""
    if loci.strands.all() or reference.annotation is None:
        return loci
    transcripts = reference.annotation.transcripts
    numbers = transcripts.axis.numbers(loci.chroms)
    plus, minus = (
        transcripts.transcribed.touches(lay(numbers, side, *loci.extents)) for side in (False, True)
    )
    return replace(loci, strands=np.where(loci.strands, loci.strands, plus.astype(np.int8) - minus))


def _check_assembly(reference: Reference, chromosomes: Ints) -> None:
    """In their own genome, nearly all introns start with GU and end with AG."""
    if (annotation := reference.annotation) is None:
        return
    introns = annotation.transcripts.exons.gaps.blocks
    introns = introns[np.unique(introns.starts, return_index=True)[1]]
    introns = introns[np.isin(chromosome_of(introns.starts), chromosomes)]
    ends = np.column_stack([introns.starts, introns.ends - 2])
    ends = ends[:: len(ends) // _INTRONS_TRIED + 1].ravel()
    letters = reference.letters(annotation.transcripts.axis, Intervals(ends, ends + 2)).reshape(
        -1, 4
    )
    fits = (letters == RNA.encode("GUAG")).all(axis=1)[(letters < RNA.size).all(axis=1)]
    if len(fits) >= _FEWEST_INTRONS and not mostly(fits):
        raise InputError(
            f"{annotation.source}: only {fits.sum():,} of {len(fits):,} introns tried start with "
            f"GT and end with AG in {reference.genome}. Are the two of one assembly?"
        )
