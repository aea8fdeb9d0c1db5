"""`count`: the cDNAs at each crosslink, from aligned reads."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from ribolex.api.commands import Count
from ribolex.api.running import command, running
from ribolex.core.axis import chromosome_of, on_minus, positions
from ribolex.core.cdna_counts import Counts
from ribolex.core.errors import InputError, UsageError
from ribolex.core.intervals import Intervals
from ribolex.core.progress import log
from ribolex.core.threads import chunks
from ribolex.io.alignments import ReadOptions, holds_reads
from ribolex.io.crosslinks import Library, read_crosslinks
from ribolex.io.output import optional_output
from ribolex.io.source import Source, as_source
from ribolex.io.tsv import format_bed
from ribolex.options.study import ReferenceSettings
lazy from ribolex.genome.libraries import check_genes
lazy from ribolex.genome.reference import open_reference

__all__ = ["count"]

_ROWS_AT_ONCE = 1 << 20


@command(Count)
def count(request: Count) -> pl.DataFrame | None:
    """Count the cDNAs at each crosslink, with PCR copies collapsed by their UMIs.

    Returns:
        BED6, as `chrom`, `start`, `end`, `name`, `cdnas` and `strand`. With `output`, the rows are
        written as they are made, and nothing is returned.

    Example:
        >>> from pathlib import Path
        >>> read = "read_{}\\t0\\tchr1\\t101\\t255\\t30M\\t*\\t0\\t0\\t*\\t*\\n"
        >>> reads = "".join(map(read.format, ["ACGTA", "ACGTA", "ACGTC", "GGTCA"]))
        >>> _ = Path("clip.sam").write_text("@SQ\\tSN:chr1\\tLN:1000\\n" + reads)
        >>> ribolex.count("clip.sam").rows()
        [('chr1', 99, 100, '.', 2, '+')]
    """
    given: list[Any] = [*request.reads] if isinstance(request.reads, Sequence) else [request.reads]
    if not given or not all(isinstance(each, str | Source) for each in given):
        raise UsageError("count needs reads: the path of a BAM, CRAM or SAM file, or several.")
    sources = [as_source(each, "reads") for each in given]
    with running(request), optional_output(request.output, [*request.inputs, *sources]) as stream:
        for source in sources:
            if not holds_reads(source):
                raise InputError(f"{source}: this is not BAM, CRAM, or SAM with its header.")
        genes = None
        if request.annotation:
            genes = open_reference(ReferenceSettings.of(annotation=request.annotation)).annotation
        genome = Source.of(request.genome) if request.genome else None
        options = ReadOptions(request.protocol, request.umi, request.min_mapq, genome)
        library = read_crosslinks(sources, genes.transcripts.axis if genes else None, options)
        if genes:
            log.info("%s", check_genes(library, genes))
        log.info(f"Counted {library.counts.total:,} cDNAs at {len(library.counts):,} nucleotides.")
        if stream is None:
            return pl.concat(_bed(library))
        for rows in _bed(library):
            stream.write(format_bed(rows).encode())
    return None


def _bed(library: Library) -> Iterator[pl.DataFrame]:
    """Sorted by position, one chromosome after another."""
    for chrom, counts in _chromosomes(library):
        starts = positions(Intervals(counts.places, counts.places + 1)).starts
        order = np.argsort(starts, kind="stable")
        for rows in (order[chunk] for chunk in chunks(len(order), _ROWS_AT_ONCE)):
            yield pl.select(
                chrom=pl.lit(chrom),
                start=starts[rows],
                end=starts[rows] + 1,
                name=pl.lit("."),
                cdnas=counts.cdnas[rows],
                strand=pl.Series(["+", "-"]).gather(
                    on_minus(counts.places[rows]).astype(np.uint32)
                ),
            )


def _chromosomes(library: Library) -> Iterator[tuple[str, Counts]]:
    counts = library.counts
    while len(counts):
        number = chromosome_of(counts.places[0])
        size = bisect_right(counts.places, number, key=chromosome_of)
        yield library.axis.names[number], counts[:size]
        counts = counts[size:]
