"""The sequences of all genes, for scanning."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ribolex.core.alphabet import RNA, reverse_complement
from ribolex.core.arrays import Codes, Texts, offsets_of
from ribolex.core.axis import chromosome_of
from ribolex.core.errors import InputError
from ribolex.core.intervals import Chains
from ribolex.core.loci import Loci
from ribolex.core.progress import log
from ribolex.core.sequences import Sequences
from ribolex.genome.reference import Reference, some_names

BATCH_LETTERS = 1 << 22


def gene_sequences(reference: Reference) -> Iterator[Sequences]:
    """Batches of genes, in order along each chromosome. No batch spans two chromosomes.

    A gene is its whole pre-mRNA, or in spliced space its transcript with the longest coding
    sequence. Genes that the genome lacks are left out, with a warning.
    """
    annotation = reference.require_annotation("Scanning a genome")
    transcripts, axis = annotation.transcripts, annotation.transcripts.axis
    chains = Chains.single(transcripts.gene_spans)
    if reference.space == "spliced":
        chains = transcripts.exons[np.unique(transcripts.genes, return_index=True)[1]]
    loci, numbers = axis.loci(chains), chromosome_of(chains.hulls.starts)
    starts, ends = loci.extents
    order = np.lexsort((starts, numbers))
    bounds = offsets_of(np.bincount(numbers, minlength=len(axis.names)))
    lengths, found = loci.lengths, 0
    for name, codes in reference.chromosomes(axis.names):
        number = axis.number(name)
        genes = order[bounds[number] : bounds[number + 1]]
        genes = genes[ends[genes] <= len(codes)]
        found += len(genes)
        batches = offsets_of(lengths[genes])[:-1] // BATCH_LETTERS
        for batch in np.unique(batches):
            chosen = genes[batches == batch]
            yield _cut(codes, loci.take(chosen), transcripts.gene_names[chosen])
    if not found:
        raise InputError(
            f"{annotation.source}: no gene lies within {reference.genome}. The annotation has "
            f"{some_names(axis.names)}; the genome has {some_names(reference.lengths)}."
        )
    if found < len(loci):
        lost = f"{len(loci) - found:,} of {len(loci):,} genes"
        log.warning(f"{annotation.source}: skipped {lost}, which lie outside {reference.genome}.")


def _cut(chromosome: Codes, loci: Loci, names: Texts) -> Sequences:
    blocks = [chromosome[start:end] for start, end in zip(loci.starts, loci.ends, strict=True)]
    codes, offsets = np.concatenate(blocks), offsets_of(loci.lengths)
    for gene in np.flatnonzero(loci.strands < 0):
        own = slice(offsets[gene], offsets[gene + 1])
        codes[own] = reverse_complement(codes[own])
    return replace(Sequences.pack(codes, offsets, RNA, names), loci=loci, genes=names)
