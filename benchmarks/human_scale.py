"""First and second runs on a human-sized genome, beside an earlier release and bedtools.

python benchmarks/human_scale.py FOLDER RELEASE [--shrink N] [--make-only]

FOLDER keeps the simulated inputs (6 GB), which are made if it lacks them. RELEASE is a checkout of
the release to compare with.
"""

import argparse
import os
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from dataset_scale import simulate
from harness import RIBOLEX, Cost, print_machine, print_table, run
from xopen import xopen

PIPELINE = Path(__file__).with_name("bedtools_dataset.sh")


def make_inputs(folder: Path, shrink: int) -> None:
    """The genome three ways: plain, gzipped, and under another name with a `.fai`."""
    folder.mkdir(parents=True, exist_ok=True)
    simulate(folder, shrink)
    for name in ("genome.fa", "genes.gtf"):
        with (
            (folder / name).open("rb") as plain,
            xopen(folder / f"{name}.gz", "wb", 2, 0) as packed,
        ):
            shutil.copyfileobj(plain, packed, 1 << 22)
    (folder / "indexed.fa").symlink_to("genome.fa")
    (folder / "one.bed").write_text("chr10\t2999\t3000\n")
    files = ("-fi", folder / "indexed.fa", "-bed", folder / "one.bed", "-fo", folder / "one.fa")
    run("bedtools", "getfasta", *files)
    ref = (folder / "one.fa").read_text().split()[1]
    (folder / "one.vcf").write_text(f"chr10\t3000\t.\t{ref}\t{'C' if ref == 'A' else 'A'}\n")


def rows(folder: Path, release: Path, scratch: Path) -> Iterator[list[object]]:
    def ours(*words: object) -> Cost:
        return run("env", f"RIBOLEX_CACHE={scratch / 'cache'}", *RIBOLEX, *words)

    def earlier(*words: object) -> Cost:
        return run("env", f"PYTHONPATH={release / 'src'}", *RIBOLEX, *words)

    def compare(job: str, own: Cost, peer: str, other: Cost) -> list[object]:
        return [job, own.wall, own.megabytes, peer, other.wall, other.wall / own.wall]

    for kind, ending in (("plain", ""), ("gzipped", ".gz")):
        genome, genes = folder / f"genome.fa{ending}", folder / f"genes.gtf{ending}"
        where = ("--genome", genome, "--annotation", genes)
        dataset = ("dataset", folder / "few.bed", *where, "-o")
        for path in (genome, genes):  # So that nobody waits for the disk.
            run("cat", path)
        before = earlier(*dataset, scratch / f"before_{kind}")
        yield compare(f"first dataset, {kind}", ours(*dataset, scratch / "data"), "release", before)
        os.sync()  # Else the second run would share the machine with the writing of the cache.
        second = min(ours(*dataset, scratch / "data") for _ in range(2))
        yield compare(f"second dataset, {kind}", second, "release", before)
        if not ending:
            files = (folder / "few.bed", folder / "indexed.fa", genes, scratch / "bedtools")
            yield compare(
                "second dataset, plain", second, "bedtools", run("bash", PIPELINE, *files)
            )
    study = ours("discover", folder / "few.bed", *where, "-o", scratch / "study")
    yield ["discover, gzipped and cached", study.wall, study.megabytes, "", "", ""]
    sample = scratch / "sample.fa"
    sample.write_text("".join((scratch / "data/positive.fa").read_text().splitlines(True)[:400]))
    costs = []
    for version, repeats in ((ours, 2), (earlier, 1)):
        version("train", sample, "-o", model := scratch / "model.safetensors")
        variants = ("variants", folder / "one.vcf", "--models", model, *where)
        costs.append(min(version(*variants) for _ in range(repeats)))
    yield compare("one variant again, gzipped", costs[0], "release", costs[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("release", type=Path)
    parser.add_argument("--shrink", type=int, default=1, help="divide the genome's size by this")
    parser.add_argument("--make-only", action="store_true")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    if not (folder / "one.vcf").exists():
        with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts from its parent's.
            pool.submit(make_inputs, folder, arguments.shrink).result()
    if not arguments.make_only:
        print_machine()
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            columns = ("Job", "Seconds", "MB", "Peer", "Peer (s)", "Times as fast")
            print_table(columns, rows(folder, arguments.release.resolve(), Path(scratch)))


if __name__ == "__main__":
    main()
