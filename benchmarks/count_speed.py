"""`count` beside UMI-tools and htseq-clip, and its memory on fifty million reads.

`umi_tools` and `htseq-clip` must be on the PATH.
"""

from pathlib import Path

import numpy as np
import polars as pl
import pysam
from harness import RIBOLEX, data_folder, main, print_machine, print_table, run, scratch

COPIES, MANY, AT_ONCE = 8, 50_000_000, 1_000_000
CHROMOSOME, UMI = 60_000_000, 10
RECORD = np.dtype(
    [
        *[(name, "<i4") for name in ("size", "chromosome", "start")],
        *[("name_size", "u1"), ("mapq", "u1"), ("bin", "<u2"), ("operations", "<u2")],
        *[("flag", "<u2"), ("letters", "<i4"), ("mate", "<i4", 2), ("fragment", "<i4")],
        *[("prefix", "S2"), ("umi", "u1", UMI), ("nul", "u1"), ("cigar", "<u4")],
    ]
)
"""A BAM record with no sequence."""


def chromosomes(count: int) -> dict[str, object]:
    names = [f"chr{number + 1}" for number in range(count)]
    return {"reference_names": names, "reference_lengths": [2 * CHROMOSOME] * count}


def real_reads(path: Path) -> None:
    """PRPF8's six libraries, eight times over, each copy on a chromosome of its own."""
    files = sorted((data_folder() / "bam/prpf8_chr20").glob("*.bam")) * COPIES
    with pysam.AlignmentFile(path, "wb", **chromosomes(len(files))) as joined:
        for number, file in enumerate(files):
            with pysam.AlignmentFile(file) as reads:
                for read in reads:
                    fields = read.to_string().split("\t")
                    fields[2] = f"chr{number + 1}"
                    joined.write(pysam.AlignedSegment.fromstring("\t".join(fields), joined.header))
    pysam.index(str(path))


def scattered_reads(path: Path) -> None:
    """The hardest case for memory: unsorted, and four in five reads on a new nucleotide."""
    rng, empty = np.random.default_rng(0), path.with_suffix(".header")
    pysam.AlignmentFile(empty, "wb", **chromosomes(20)).close()
    records = np.zeros(AT_ONCE, RECORD)
    fixed = {"size": RECORD.itemsize - 4, "name_size": UMI + 3, "mapq": 255, "operations": 1}
    for name, value in (fixed | {"mate": -1, "prefix": b"r_", "cigar": 30 << 4}).items():
        records[name] = value
    with pysam.BGZFile(str(empty)) as header, pysam.BGZFile(str(path), "wb0") as out:
        out.write(header.read())
        for _ in range(MANY // AT_ONCE):
            records["chromosome"] = rng.integers(20, size=AT_ONCE)
            records["start"] = rng.integers(1, CHROMOSOME, AT_ONCE)
            records["flag"] = 16 * rng.integers(2, size=AT_ONCE)
            records["umi"] = np.frombuffer(b"ACGT", np.uint8)[rng.integers(4, size=(AT_ONCE, UMI))]
            records[::5] = records[1::5]
            out.write(records.tobytes())


def cdnas(path: Path) -> int:
    return (
        pl.scan_csv(path, separator="\t", has_header=False).select(pl.nth(4).sum()).collect().item()
    )


@scratch()
def peers() -> None:
    """Two million real reads, of which six in seven are PCR copies."""
    print_machine()
    reads, kept, theirs, ours = map(Path, ("a.bam", "b.bam", "theirs.bed", "ours.bed"))
    real_reads(reads)
    dedup = run("umi_tools", "dedup", "--umi-separator=:", "-I", reads, "-S", kept)
    pysam.index(str(kept))
    where = ("--mate", 1, "--site", "s", "--offset", -1, "--cores", 1)
    extract = run("htseq-clip", "extract", "-i", kept, *where, "-o", theirs)
    wall, cpu = dedup.wall + extract.wall, dedup.cpu + extract.cpu
    found, memory = len(theirs.read_text().splitlines()), max(dedup.megabytes, extract.megabytes)
    rows = [["UMI-tools, then htseq-clip", wall, cpu, memory, found, "", ""]]
    for threads in (1, 2):
        cost = run(*RIBOLEX, "count", reads, "--threads", threads, "-o", ours, repeats=3)
        ratios = f"{wall / cost.wall:.1f}×", f"{cpu / cost.cpu:.1f}×"
        rows.append([f"`count --threads {threads}`", *cost, cdnas(ours), *ratios])
    print_table(("2.1 million reads", "Seconds", "CPU", "MB", "cDNAs", "Speed", "by CPU"), rows)


@scratch()
def memory() -> None:
    """Fifty million reads, in 3 GB of the temporary folder."""
    scattered_reads(Path("many.bam"))
    cost = run(*RIBOLEX, "count", Path("many.bam"), "-o", Path("many.bed"))
    row = [MANY, *cost, cdnas(Path("many.bed"))]
    print_table(("Reads", "Seconds", "CPU", "MB", "cDNAs"), [row])


if __name__ == "__main__":
    main(__doc__, peers, memory)
