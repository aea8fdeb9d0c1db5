"""`predict`, `variants` and `discover` as whole processes, beside an earlier release.

python benchmarks/applying_speed.py RELEASE [COUNT]

RELEASE is a checkout of the release to compare with. Each version applies its own default model of
RBFOX2 to COUNT sequences and COUNT random substitutions in genes (default 50,000).
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import RIBOLEX, Cost, data_folder, print_machine, print_table, run

from ribolex.genome.gene_sequences import gene_sequences
from ribolex.genome.reference import open_reference
from ribolex.options.study import ReferenceSettings

WINDOW = 101


def write_inputs(where: ReferenceSettings, count: int, fasta: Path, vcf: Path) -> None:
    """Both come from the genes of the plus strand."""
    rng, batches = np.random.default_rng(0), list(gene_sequences(open_reference(where)))
    records, rows = [], ["##fileformat=VCFv4.2\n"]
    for batch in batches:
        genes = np.flatnonzero((batch.loci.strands > 0) & (batch.lengths > WINDOW))
        shares = batch.lengths[genes] / batch.lengths[genes].sum()
        chosen = rng.choice(genes, 2 * count // len(batches) + 1, p=shares) if len(genes) else genes
        starts = rng.integers(batch.lengths[chosen] - WINDOW)
        windows = batch.cut(chosen, starts, starts + WINDOW)
        places = zip(windows.loci.chroms, windows.loci.starts, strict=True)
        for dna, (chrom, start) in zip(windows.strings(for_file=True), places, strict=True):
            if "N" not in dna and len(records) < count:
                records.append(f">{len(records)}\n{dna}\n")
                alt = rng.choice(list("ACGT".replace(dna[0], "")))
                rows.append(f"{chrom}\t{start + 1}\t.\t{dna[0]}\t{alt}\n")
    fasta.write_text("".join(records))
    vcf.write_text("".join(rows))


def rows(release: Path, count: int, scratch: Path) -> Iterator[list[object]]:
    def ours(*words: object) -> Cost:
        return run("env", f"RIBOLEX_CACHE={scratch / 'cache'}", *RIBOLEX, *words)

    def earlier(*words: object) -> Cost:
        return run("env", f"PYTHONPATH={release / 'src'}", *RIBOLEX, *words)

    def compare(job: str, own: Cost, peer: str, other: Cost) -> list[object]:
        return [job, own.wall, peer, other.wall, other.wall / own.wall, other.cpu / own.cpu]

    data = data_folder() / "grch37"
    genome, genes = data / "genome.fa.gz", data / "genes.gtf.gz"
    where = ("--genome", genome, "--annotation", genes)
    fasta, vcf, new, old, table = (scratch / n for n in ("a.fa", "a.vcf", "new", "old", "a.tsv"))
    write_inputs(ReferenceSettings.of(genome=genome, annotation=genes), count, fasta, vcf)
    discover = ("discover", data / "peaks" / "RBFOX2_HepG2.bed", *where)
    # Each first run compiles the kernels.
    own = min(ours(*discover, "-o", new) for _ in range(2))
    yield compare("discover", own, "release", min(earlier(*discover, "-o", old) for _ in range(2)))
    plain = ours(*discover, "--atlas", "none", "-o", scratch / "plain")
    yield compare("discover", own, "--atlas none", plain)
    own = min(ours("predict", new, fasta, "-o", table) for _ in range(2))
    yield compare("predict", own, "release", earlier("predict", old, fasta, "-o", table))
    variants = ("variants", vcf, *where, "-o", table, "--models")
    own = min(ours(*variants, new) for _ in range(2))
    yield compare("variants", own, "release", earlier(*variants, old))


def main(release: str, count: str = "50000") -> None:
    print_machine()
    with tempfile.TemporaryDirectory() as scratch:
        columns = ["Job", "Seconds", "Beside", "Seconds", "Times as fast", "By CPU time"]
        print_table(columns, rows(Path(release), int(count), Path(scratch)))


if __name__ == "__main__":
    main(*sys.argv[1:])
