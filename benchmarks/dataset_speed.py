"""`dataset` beside a bedtools pipeline, and reading a GTF beside pyranges and gtfparse.

python benchmarks/dataset_speed.py [--repeats N]
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from pathlib import Path

from dataset_scale import simulate
from harness import RIBOLEX, Cost, call, data_folder, print_machine, print_table, run

from ribolex.genome.transcripts import assemble
from ribolex.io.gtf import read_annotation
from ribolex.io.source import Source

PIPELINE = Path(__file__).with_name("bedtools_dataset.sh")


def dataset_rows(data: Path, scratch: Path, repeats: int) -> Iterator[list[object]]:
    """Whole processes, each starting from the files as downloaded and writing to a new folder."""
    packed, genes = data / "grch37/genome.fa.gz", data / "grch37/genes.gtf.gz"
    peaks, plain = data / "grch37/peaks/RBFOX2_HepG2.bed", scratch / "genome.fa"
    with Source(packed).open() as stream, plain.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    folders = (scratch / str(number) for number in count())

    def ours(peaks: Path, genome: Path, genes: Path) -> Cost:
        files = ("--genome", genome, "--annotation", genes, "-o", next(folders))
        return run(*RIBOLEX, "dataset", peaks, *files)

    def theirs(*files: Path) -> Cost:
        return run("bash", PIPELINE, *files, next(folders))

    (larger := scratch / "larger").mkdir()
    with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts from its parent's.
        pool.submit(simulate, larger, 10).result()
    studies = {
        "133 Mb, gzip": (peaks, packed, genes),
        "133 Mb, uncompressed": (peaks, plain, genes),
        "300 Mb, simulated": [larger / name for name in ("few.bed", "genome.fa", "genes.gtf")],
    }
    for name, files in studies.items():
        own, peer = (min(job(*files) for _ in range(repeats)) for job in (ours, theirs))
        ratios = peer.wall / own.wall, peer.cpu / own.cpu
        yield [name, own.wall, peer.wall, *ratios, own.megabytes]


def annotation_rows(data: Path, repeats: int) -> Iterator[list[object]]:
    """In one process, after the imports. ribolex also joins the rows into transcripts."""
    import gtfparse
    import pyranges

    path = str(data / "grch38/gencode.v45.chr17.gtf.gz")
    own = call(lambda: assemble([read_annotation(path)]), repeats)
    for name, read in (("pyranges", pyranges.read_gtf), ("gtfparse", gtfparse.read_gtf)):
        peer = call(lambda read=read: read(path), repeats)
        yield [name, own.wall, peer.wall, peer.wall / own.wall, peer.cpu / own.cpu]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats, data = parser.parse_args().repeats, data_folder()
    print_machine()
    ratios = ("Times as fast", "in CPU time")
    with tempfile.TemporaryDirectory() as scratch:
        columns = ("Genome", "ribolex (s)", "bedtools (s)", *ratios, "ribolex (MB)")
        print_table(columns, dataset_rows(data, Path(scratch), repeats))
    columns = ("GENCODE v45, chr17", "ribolex (s)", "Peer (s)", *ratios)
    print_table(columns, annotation_rows(data, repeats))


if __name__ == "__main__":
    main()
