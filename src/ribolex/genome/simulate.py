"""A small made-up CLIP experiment: a genome, its genes, and peaks with a known motif."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA, reverse_complement
from ribolex.core.arrays import Codes, Ints, offsets_of, spans

MOTIF = "UGCAUG"
"""Planted in most peaks, with G-rich flanks."""

_GENES_PER_CHROMOSOME = (26, 24, 22, 20, 20, 18, 16, 14)
_PEAKS_PER_GENE = 6
_WITH_MOTIF = 0.8
_FLANK, _FLANK_LETTERS = 12, (0.17, 0.17, 0.48, 0.18)
_SPACING = 160
_SENSE_CODONS = np.array(
    [codon for codon in np.ndindex(4, 4, 4) if RNA.decode(np.array(codon, np.uint8)) not in
     ("UAA", "UAG", "UGA")], np.uint8,
)  # fmt: skip


class _Gene(NamedTuple):
    """Positions count from the pre-mRNA's 5′ end."""

    codes: Codes
    exons: list[tuple[int, int]]
    coding: Ints
    """Every position of the coding sequence, with the stop codon."""
    sites: Ints


def simulate(folder: Path, *, rng: Generator) -> tuple[Path, Path, Path]:
    """Write peaks (narrowPeak), a genome and its annotation (GTF), and return their paths."""
    peaks, genome, annotation, count = [], [], [], 0
    for number, genes in enumerate(_GENES_PER_CHROMOSOME, 1):
        chrom, parts = f"chr{number}", [_background(1000, 0.4, rng)]
        for _ in range(genes):
            gene, minus, count = _gene(rng), bool(rng.random() < 0.5), count + 1
            place = _Place(chrom, sum(map(len, parts)), len(gene.codes), minus)
            annotation += _gtf_rows(gene, place, f"GENE{count}")
            peaks += [_peak_row(site, place, rng) for site in gene.sites.tolist()]
            parts.append(reverse_complement(gene.codes) if minus else gene.codes)
            parts.append(_background(int(rng.integers(300, 1500)), 0.4, rng))
        letters = RNA.decode(np.concatenate(parts), for_file=True)
        genome += [f">{chrom}", *(letters[i : i + 60] for i in range(0, len(letters), 60))]
    folder.mkdir(parents=True, exist_ok=True)
    paths = folder / "peaks.narrowPeak", folder / "genome.fa", folder / "genes.gtf"
    for path, rows in zip(paths, (peaks, genome, annotation), strict=True):
        path.write_text("\n".join(rows) + "\n")
    return paths


def _background(length: int, gc: float, rng: Generator) -> Codes:
    shares = np.array([1 - gc, gc, gc, 1 - gc]) / 2
    return rng.choice(4, length, p=shares).astype(np.uint8)


def _gene(rng: Generator) -> _Gene:
    """A spliced, protein-coding gene with sites early in its introns and 3′UTR."""
    count = int(rng.integers(4, 8))
    lengths = np.empty(2 * count - 1, np.int64)
    lengths[::2], lengths[1::2] = rng.integers(100, 220, count), rng.integers(600, 1800, count - 1)
    utr5, utr3 = int(rng.integers(40, 90)), int(rng.integers(600, 1200))
    lengths[-1] += utr3
    edges = offsets_of(lengths)
    codes = _background(int(edges[-1]), rng.uniform(0.38, 0.55), rng)
    for start, end in zip(edges[1:-1:2], edges[2::2], strict=True):
        codes[start : start + 6], codes[end - 10 : end] = (
            RNA.encode("GUAAGU"),
            RNA.encode("UUUCUUUCAG"),
        )
    coding = spans(edges[:-1:2], lengths[::2])[utr5:-utr3]
    coding = coding[: len(coding) // 3 * 3]
    codes[coding] = rng.choice(_SENSE_CODONS, len(coding) // 3).ravel()
    codes[coding[:3]], codes[coding[-3:]] = RNA.encode("AUG"), RNA.encode("UAA")

    firsts = np.append(edges[1:-1:2], coding[-1]) + 40 + rng.integers(_SPACING, size=count)
    slots = firsts[:, None] + _SPACING * np.arange(3)
    wanted = min(rng.poisson(_PEAKS_PER_GENE), slots.size)
    sites = np.sort(rng.choice(slots.ravel(), wanted, replace=False))
    for site in sites[rng.random(wanted) < _WITH_MOTIF]:
        start, end = site - len(MOTIF) // 2, site + len(MOTIF) // 2
        codes[start - _FLANK : end + _FLANK] = rng.choice(
            4, 2 * _FLANK + len(MOTIF), p=_FLANK_LETTERS
        )
        codes[start:end] = RNA.encode(MOTIF)
    return _Gene(
        codes, list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True)), coding, sites
    )


class _Place(NamedTuple):
    """Where a gene lies."""

    chrom: str
    start: int
    length: int
    minus: bool

    @property
    def sign(self) -> str:
        return "-" if self.minus else "+"

    def on_genome(self, start: int, end: int) -> tuple[int, int]:
        if self.minus:
            start, end = self.length - end, self.length - start
        return self.start + start, self.start + end


def _gtf_rows(gene: _Gene, place: _Place, name: str) -> list[str]:
    """As GENCODE writes them: the stop codon has its own row, outside the CDS."""
    first, stop = int(gene.coding[0]), int(gene.coding[-3])
    features = [("transcript", 0, len(gene.codes), ".")]
    for start, end in gene.exons:
        phase = -int(np.searchsorted(gene.coding, start)) % 3
        features += [
            ("exon", start, end, "."),
            ("CDS", max(start, first), min(end, stop), str(phase)),
        ]
    features.append(("stop_codon", stop, stop + 3, "0"))
    tags = f'gene_id "{name}"; transcript_id "{name}.1"; gene_type "protein_coding";'
    rows = []
    for feature, start, end, frame in features:
        low, high = place.on_genome(start, end)
        cells = (place.chrom, "ribolex", feature, low + 1, high, ".", place.sign, frame, tags)
        rows.append("\t".join(map(str, cells)))
    return rows


def _peak_row(site: int, place: _Place, rng: Generator) -> str:
    """A peak whose summit falls a few nucleotides from the site, as crosslinks do."""
    summit = site + int(np.clip(rng.normal(0, 7), -20, 20))
    start, end = place.on_genome(
        summit - int(rng.integers(8, 20)), summit + int(rng.integers(20, 35))
    )
    offset = place.on_genome(summit, summit + 1)[0] - start
    log2fc, log10p = 3 + rng.exponential(1), 3 + rng.exponential(8)
    figures = f"{log2fc:.2f}\t{log10p:.2f}\t-1\t{offset}"
    return f"{place.chrom}\t{start}\t{end}\t.\t1000\t{place.sign}\t{figures}"
