"""The sequences of genes: whole, for scanning, or their internal coding exons with their frames."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Codes, Ints, offsets_of, texts
from ribolex.core.axis import both_strands, chromosome_of, lay
from ribolex.core.errors import InputError
from ribolex.core.genetic_code import has_stop
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.loci import Region
from ribolex.core.progress import log
from ribolex.core.sequences import Ledger, Records, Sequences
from ribolex.genome.peak_selection import Selection
from ribolex.genome.peak_windows import first_faults
from ribolex.genome.reference import MOSTLY_UNKNOWN, Reference, name_both
from ribolex.genome.transcripts import Transcripts
from ribolex.genome.windows import Windows
from ribolex.options.study import ControlSettings


def coding_exons(reference: Reference, settings: ControlSettings) -> Records:
    """Each exon that is wholly coding and neither first nor last, once, in the file's order."""
    with reference.opening():
        annotation = reference.require_annotation("--coding-exons")
        axis = annotation.transcripts.axis
        exons, lines = _internal_coding(annotation.transcripts)
        lengths = exons.chains.blocks.lengths
        faults = {
            "shorter than --min-exon-length": lengths < settings.min_exon_length,
            "longer than --max-exon-length": lengths > settings.max_exon_length,
            "no reading frame": exons.phases < 0,
        }
        wanted = first_faults(faults) == ""
        if not wanted.any():
            raise InputError(
                f"{annotation.source}: none of its {len(exons):,} internal coding exons has a "
                f"frame and {settings.min_exon_length} to {settings.max_exon_length} nt."
            )
        codes = reference.letters(axis, exons.chains[wanted].blocks)
    reasons = first_faults(faults | reference.misfits(axis, exons.chains))
    lost = reasons != ""
    if lost.all():
        both = name_both(annotation=axis.names, genome=reference.lengths)
        raise InputError(f"{annotation.source}: no exon lies within {reference.genome}. {both}")
    names = axis.loci(exons.chains[lost]).describe()
    ledger = Ledger(annotation.source).skipping(names, lines[lost], reasons[lost])
    codes = codes[np.repeat(~lost[wanted], lengths[wanted])]
    sequences = replace(exons[~lost].sequences(codes, axis, annotation), lines=lines[~lost])
    records = Records(sequences, ledger)
    advice = "Are genome and annotation of one assembly, and is --genetic-code right?"
    unknown = 2 * sequences.known_lengths < sequences.lengths
    records = records.skip_unusable(unknown, MOSTLY_UNKNOWN, advice)
    stops = has_stop(records.sequences, settings.genetic_code)
    return records.skip_unusable(stops, "a stop codon in frame", advice)


def _internal_coding(transcripts: Transcripts) -> tuple[Windows, Ints]:
    """The distinct exons, each in the frame of its first transcript, and their lines."""
    exons, owners = transcripts.exons.blocks, transcripts.exons.owners
    starts, ends = exons.passed[:-1], exons.passed[1:]
    whole, coding = transcripts.exons.ranks[owners], transcripts.sense_codons[owners]
    internal = (whole.starts < starts) & (ends < whole.ends)
    chosen = np.flatnonzero(internal & (coding.starts <= starts) & (ends <= coding.ends))
    _, firsts = np.unique(np.array(exons[chosen].sides), axis=1, return_index=True)
    chosen = chosen[firsts]
    chosen = chosen[np.argsort(transcripts.exon_lines[chosen], kind="stable")]
    windows = Windows(
        Chains.single(exons[chosen]),
        places=exons.starts[chosen],
        regions=np.full(len(chosen), Region.CDS, np.int8),
        genes=transcripts.genes[owners[chosen]],
        phases=transcripts.phases_at(owners[chosen], starts[chosen]),
    )
    return windows, transcripts.exon_lines[chosen]


BATCH_LETTERS = 1 << 22

_SAMPLED_PIECE = 1000
_NEARBY = 10_000
"""Without an annotation, sequence this near a peak is taken to be of its gene."""


def gene_sequences(reference: Reference, *, spelling: Sequence[str] = ()) -> Iterator[Sequences]:
    """Batches of genes, in order along each chromosome. No batch spans two chromosomes.

    A gene is its whole pre-mRNA, or in spliced space its transcript with the longest coding
    sequence. Genes that the genome lacks are left out, with a warning. Chromosomes are spelled like
    those in `spelling`.
    """
    annotation = reference.require_annotation("Scanning a genome")
    transcripts, axis = annotation.transcripts, annotation.transcripts.axis.spelled_like(spelling)
    chains = transcripts.gene_rnas(spliced=reference.space == "spliced")
    loci, numbers = axis.loci(chains), chromosome_of(chains.hulls.starts)
    starts, ends = loci.extents
    order = np.lexsort((starts, numbers))
    bounds = offsets_of(np.bincount(numbers[order], minlength=len(axis.names)))
    chroms = texts(axis.names)[np.unique(numbers[order])]
    lengths, found = loci.lengths, 0
    for name, chromosome in reference.chromosomes(chroms):
        number = axis.number(name)
        genes = order[bounds[number] : bounds[number + 1]]
        genes = genes[ends[genes] <= len(chromosome)]
        found += len(genes)
        batches = offsets_of(lengths[genes])[:-1] // BATCH_LETTERS
        for batch in np.unique(batches):
            chosen = genes[batches == batch]
            codes = chromosome.letters(axis, chains[chosen].blocks)
            names = transcripts.gene_names[chosen]
            sequences = Sequences.pack(codes, offsets_of(lengths[chosen]), RNA, names)
            yield replace(sequences, loci=loci.take(chosen), genes=names)
    if not found:
        both = name_both(annotation=chroms, genome=reference.lengths)
        raise InputError(f"{annotation.source}: no gene lies within {reference.genome}. {both}")
    if found < len(order):
        lost = f"{len(order) - found:,} of {len(order):,} genes"
        log.warning(f"{annotation.source}: skipped {lost}, which lie outside {reference.genome}.")


def unbound_letters(selection: Selection, count: int) -> Codes:
    """About `count` letters of the genes, evenly spaced, and clear of peaks and their windows.

    In spliced space they are of exons. No seed bears on them, so neither does it on thresholds.
    """
    reference, axis = selection.reference, selection.axis
    if reference.annotation is None:
        genes = selection.windows.chains.blocks.widen(_NEARBY, _NEARBY)
    else:
        transcripts = reference.annotation.transcripts
        genes = transcripts.exons.blocks if reference.space == "spliced" else transcripts.gene_spans
    ends = np.maximum(reference.lengths_on(axis), 0)
    genome = both_strands(lay(np.arange(len(ends)), False, np.zeros_like(ends), ends))
    bound = selection.avoided | selection.windows.chains.blocks
    pool = bound.complement().clip(genome.clip(genes.union()).blocks).blocks
    if (total := int(pool.passed[-1])) > count:
        starts = np.arange(0, total - _SAMPLED_PIECE, total * _SAMPLED_PIECE // count)
        pool = pool.between(Intervals(starts, starts + _SAMPLED_PIECE)).blocks
    return reference.letters(axis, pool)
