"""What whole commands cost: on real inputs, on ten times the input, and on a human genome."""

import contextlib
import gzip
import io
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple
from unittest.mock import patch

import inputs
from claims import changes
from harness import (
    RIBOLEX,
    Cost,
    call,
    data_folder,
    experiments,
    flags,
    human,
    main,
    print_machine,
    print_table,
    run,
    scratch,
    sides,
)
from xopen import xopen
lazy from distributed import LocalCluster

import ribolex
from ribolex.cli.main import main as command_line
from ribolex.inference.analysis import with_structure
from ribolex.inference.targets import find_places

MODELS = ("locator", "contexts", "scaffolds", "hmm")
FLOORS = {
    "NumPy": "import numpy",
    "NumPy, Polars and Numba": "import numpy, polars, numba",
    "those and PyTorch": "import numpy, polars, numba, torch",
}
PIPELINE = Path(__file__).resolve().with_name("bedtools_dataset.sh")
MOST_GROWTH = 11
INSPECT = """
import sys, ribolex
from ribolex.core.threads import limit_threads
with limit_threads(1):
    ribolex.inspect(sys.argv[1], open(sys.argv[2]).read().split()[1]).table()
"""


def start() -> None:
    """Start-up, beside the libraries that it cannot avoid."""

    def rows() -> Iterator[list[object]]:
        for name, code in FLOORS.items():
            yield [f"importing {name}", run(sys.executable, "-c", code, repeats=5).wall]
        yield ["`--help`", run(*RIBOLEX, "--help", repeats=5).wall]
        for name in ("first `demo`, which compiles", "second `demo`", "third `demo`"):
            yield [name, run("env", "NUMBA_CACHE_DIR=kernels", *RIBOLEX, "demo", "-o", "demo").wall]

    print_machine()
    with scratch():
        print_table(("Start-up", "Seconds"), rows())


def jobs(*, large: bool) -> dict[str, list[object]]:
    """Each job's words. Later jobs use the models that earlier ones train."""
    data = data_folder()
    bound, unbound = (
        sides("clip/15_IGF2BP", "train") if large else sides("eclip/GTF2F1_K562", "test")
    )
    given = [bound, "--control", unbound]
    grch37 = flags(human())
    yeast = ["--genome", data / "pombe/genome.fa.gz", "--annotation", data / "pombe/genes.gff3.gz"]
    reference = grch37 if large else yeast
    peaks = data / "grch37/peaks" / ("PABPN1_HepG2.bed" if large else "PCBP1_HepG2.bed")
    exons, model = Path("exons.fa"), Path("train locator")
    lines = gzip.decompress((data / "exons/internal_coding.fa.gz").read_bytes()).splitlines(True)
    exons.write_bytes(b"".join(lines if large else lines[:2000]))
    calls = inputs.real_variants(50_000 if large else 500)
    assay = "ke2018_wt1_saturation" if large else "mapsy"
    library = data / "motifs" / ("attract.transfac" if large else "catrapid.meme")
    counts = data / "crosslinks"
    crosslinks: list[object] = [
        counts / "PTBP1_HepG2.chr19.clip.bed.gz",
        "--genome",
        counts / "chr19_partial.fa.gz",
    ]
    crosslinks += ["--input-crosslinks", counts / "PTBP1_HepG2.chr19.input.bed.gz"]
    if large:
        crosslinks = [counts / "TIA1_K562.chr20.clip.bed.gz", *grch37]
    knockdown = data / "splicing" / ("HNRNPL_HepG2" if large else "RBFOX2_HepG2")
    return {
        "dataset peaks": ["dataset", peaks, *grch37],
        "dataset exons": ["dataset", "--coding-exons", *reference],
        **{
            f"dataset {method}": ["dataset", exons, "--control-method", method]
            for method in ("shuffle", "segment", "neutral", "dicodon")
        },
        "dataset gc": ["dataset", *given, "--control-method", "gc"],
        "motifs peaks": ["motifs", peaks, *grch37],
        "motifs sequences": ["motifs", *given],
        "motifs crosslinks": ["motifs", "--crosslinks", *crosslinks],
        "discover peaks": ["discover", peaks, *grch37],
        "discover sequences": ["discover", *given],
        **{f"train {kind}": ["train", *given, "--model", kind] for kind in MODELS},
        **{f"predict {kind}": ["predict", Path(f"train {kind}"), unbound] for kind in MODELS},
        **{f"scan {kind}": ["scan", Path(f"train {kind}"), unbound] for kind in MODELS},
        "scan genes": ["scan", model, *reference],
        "scan motifs": ["scan", data / "motifs/ray2013.meme", bound],
        "evaluate": ["evaluate", model, *given],
        "variants": ["variants", data / f"exons/assays/{assay}.tsv.gz", "--models", model],
        "variants in genes": ["variants", calls, *grch37, "--models", model],
        "compare": ["compare", data / "motifs/ray2013.meme", library],
        "atlas list": ["atlas", "list"],
        "predict atlas": ["predict", "atlas", unbound],
        "annotate": [
            "annotate",
            *grch37,
            "--genes",
            *(("PLCB1", "BCL2L1") if large else ("PCNA",)),
        ],
        "rnamap": [
            "rnamap",
            f"{knockdown}.SE.MATS.JC.txt.gz",
            "--peaks",
            f"{knockdown}.peaks.bed.gz",
        ],
    }


def commands(*, size: Literal["small", "large", "both"] = "both", only: str = "") -> None:
    """Every command, model and control on real data, as a process and through the API.

    Args:
        size: Of the inputs.
        only: Run only the jobs whose name holds this.
    """

    def rows(every: dict[str, list[object]]) -> Iterator[list[object]]:
        needed = {word for name, words in every.items() if only in name for word in words}
        for name in (name for name in every if only in name or Path(name) in needed):
            words = [*map(str, every[name]), "-q", "-o", name]
            process = run(*RIBOLEX, *words)
            with contextlib.redirect_stderr(io.StringIO()):
                inside = call(partial(command_line, words), 1 if process.wall > 3 else 2)
            yield [name, *process, inside.wall]

    print_machine()
    for each in ("small", "large") if size == "both" else (size,):
        with scratch():
            columns = (f"Job ({each})", "Seconds", "CPU seconds", "Peak MB", "API seconds")
            print_table(columns, rows(jobs(large=each == "large")))


class Job(NamedTuple):
    command: str
    size: int
    unit: str
    make: Callable[[int], str]
    """Writes inputs of a size, and gives the rest of the command."""
    repeats: int = 2
    """Of the smaller run, whose first may compile kernels that no job before it has used."""


GROWING = (
    Job("annotate", 10, "RNAs of 2 kb", lambda n: inputs.rnas(n, 2000)),
    Job("annotate", 100, "RNAs of 50 nt", lambda n: inputs.rnas(n, 50)),
    Job("annotate", 50_000, "nt in one RNA", lambda n: inputs.rnas(1, n)),
    Job("annotate", 2, "genes of 54 kb", inputs.named_genes),
    Job("annotate", 200, "experiments", lambda n: f"{inputs.rnas(5, 2000)} {inputs.atlas(n)}"),
    Job("predict atlas", 5000, "windows", lambda n: inputs.rnas(n, 101)),
    Job("scan atlas", 100_000, "nt in one RNA", lambda n: inputs.rnas(1, n)),
    Job("scan atlas", 2000, "RNAs of 30 nt", lambda n: inputs.rnas(n, 30)),
    Job("scan atlas:QKI", 100, "RNAs of 2 kb", lambda n: inputs.rnas(n, 2000)),
    Job("variants", 6000, "variants, with the atlas", inputs.variants),
    Job("inspect atlas", 1000, "nt", lambda n: inputs.rnas(1, n)),
    Job("rnamap", 50_000, "events, with peaks", inputs.events_and_peaks),
    Job("rnamap", 30_000, "events, with crosslinks", inputs.events_and_crosslinks),
    Job("rnamap --motifs motifs.txt", 10_000, "events", inputs.events_and_genome),
    Job("rnamap --model atlas:RBFOX2", 200, "events", inputs.events_and_genome),
    Job("motifs", 1_000_000, "crosslinks", inputs.crosslinks),
    Job("discover", 1_000_000, "crosslinks", inputs.crosslinks),
    Job("motifs", 400, "genes, in two conditions", inputs.conditions),
    Job("discover", 60, "genes, in two conditions", inputs.conditions),
    Job("discover", 30_000, "sequences", inputs.planted_sides),
    Job("dataset peaks.bed", 3500, "genes, with 29 peaks each", inputs.genes),
    Job("atlas build", 2000, "sites", lambda n: inputs.sites(n, 4), repeats=1),
    Job("atlas build", 10, "experiments", lambda n: inputs.sites(100 * n, n), repeats=1),
    Job("atlas list", 200, "experiments", inputs.atlas),
    Job("cache", 20_000, "entries", inputs.cache_entries),
)


def measure(job: Job, size: int, repeats: int) -> Cost:
    with scratch():
        name, *words = f"{job.command} {job.make(size)}".split()
        program = (*RIBOLEX, name, *words, "--threads", 1, "-o", "out")
        if name == "inspect":  # It is in Python only.
            program = (sys.executable, "-c", INSPECT, *words)
        cache = "cache" if name == "cache" else "off"
        return run("env", f"RIBOLEX_CACHE={cache}", *program, repeats=repeats)


def growth(*, only: str = "", scale: float = 1) -> None:
    """Each command on a simulated input and on ten times that, on one thread. It needs no data.

    It fails if ten times the input takes over 11 times the CPU time.

    Args:
        only: Run only the jobs whose `command, unit` holds this.
        scale: Multiply each size by this.
    """
    too_slow = []

    def row(job: Job) -> list[object]:
        size = round(scale * job.size)
        label = f"`{job.command}`, {size:,} {job.unit}"
        small, large = measure(job, size, job.repeats), measure(job, 10 * size, 1)
        if large.cpu > MOST_GROWTH * small.cpu:
            too_slow.append(label)
        return [label, *small, *large, large.wall / small.wall, large.cpu / small.cpu]

    print_machine()
    columns = ("Job", "Seconds", "CPU", "MB", "Ten times: seconds", "CPU", "MB", "Ratio", "By CPU")
    print_table(columns, (row(job) for job in GROWING if only in f"{job.command}, {job.unit}"))
    if too_slow:
        sys.exit(f"Over {MOST_GROWTH} times: {'; '.join(too_slow)}.")


def genome(*, shrink: int = 1) -> None:
    """First and second runs on a simulated human-sized genome, and bedtools. It needs 8 GB of disk.

    Args:
        shrink: Divide the genome's size by this.
    """
    ours = partial(run, "env", "RIBOLEX_CACHE=cache", *RIBOLEX)

    def rows() -> Iterator[list[object]]:
        for kind, ending in (("plain", ""), ("gzipped", ".gz")):
            where = flags({"genome": f"genome.fa{ending}", "annotation": f"genes.gtf{ending}"})
            run("cat", *where[1::2])  # So that nobody waits for the disk.
            yield [f"first `dataset`, {kind}", *ours("dataset", "few.bed", *where, "-o", "data")]
            os.sync()  # Else the second run would share the machine with the writing of the cache.
            again = ours("dataset", "few.bed", *where, "-o", "data", repeats=2)
            yield [f"second `dataset`, {kind}", *again]
        yield [
            "`discover`, once the genome is cached",
            *ours("discover", "few.bed", *where, "-o", "study"),
        ]
        # bedtools makes its index here, and reads the variant's reference allele.
        Path("one.bed").write_text("chr10\t2999\t3000\n")
        run("bedtools", "getfasta", "-fi", "genome.fa", "-bed", "one.bed", "-fo", "one.fa")
        ref = Path("one.fa").read_text().split()[1]
        Path("one.vcf").write_text(f"chr10\t3000\t.\t{ref}\t{'C' if ref == 'A' else 'A'}\n")
        yield [
            "one variant again",
            *ours("variants", "one.vcf", "--models", "study", *where, repeats=2),
        ]
        files = (Path(name).resolve() for name in ("few.bed", "genome.fa", "genes.gtf"))
        yield [
            "the job of `dataset` in bedtools, with an index",
            *run("bash", PIPELINE, *files, "bedtools"),
        ]

    print_machine()
    with scratch():
        inputs.human_sized(shrink)
        for name in ("genome.fa", "genes.gtf"):
            with Path(name).open("rb") as plain, xopen(f"{name}.gz", "wb", 2, 0) as packed:
                shutil.copyfileobj(plain, packed, 1 << 22)
        print_table(("Job", "Seconds", "CPU seconds", "MB"), rows())


def atlas(*, count: int = 50_000) -> None:
    """`predict atlas` on one thread, beside a locator for each experiment with one start-up."""
    bound, unbound = sides("clip/24_QKI", "test")

    def predict(model: str, windows: int, repeats: int = 1) -> Cost:
        return run(
            *RIBOLEX, "predict", model, inputs.rnas(windows, 101), "--threads", 1, repeats=repeats
        )

    with scratch():
        run(*RIBOLEX, "train", bound, "--control", unbound, "-o", "model")
        least, one, every = predict("model", 1, 2), predict("model", count), predict("atlas", count)
    ratio = (least.wall + len(ribolex.atlas_list()) * (one.wall - least.wall)) / every.wall
    print_machine()
    columns = ("Windows", "One locator, s", "Atlas, s", "Atlas, MB", "Times as fast as locators")
    print_table(columns, [(count, one.wall, every.wall, every.megabytes, ratio)])


def shares(*proteins: str) -> None:
    """What the profiles with their figures, and RNA structure, add to `discover`."""
    spent: dict[Callable, float] = {}

    def timed(step: Callable) -> Callable:
        def wrapper(*arguments, **keywords):
            begun, outcome = time.perf_counter(), step(*arguments, **keywords)
            spent[step] = time.perf_counter() - begun
            return outcome

        return wrapper

    def row(protein: str, peaks: Path) -> list[object]:
        whole = run(*RIBOLEX, "discover", peaks, *flags(human()), "-o", "out").wall
        for _ in range(2):  # The first run loads the kernels and the fonts.
            figures = ribolex.discover(peaks, **human()).figures
            profiles = [figures[name] for name in figures.keys() & {"landmarks", "metagene"}]
            drawing = call(partial(list, (figure.svg for figure in profiles))).wall
        parts = spent[find_places] + drawing, spent[with_structure]
        return [protein, whole, *(f"{own / (whole - own):.1%}" for own in parts)]

    print_machine()
    with (
        scratch(),
        patch("ribolex.inference.analysis.find_places", timed(find_places)),
        patch("ribolex.api.discover.with_structure", timed(with_structure)),
    ):
        chosen = experiments(proteins or ("RBFOX2", "U2AF2"))
        columns = ("Protein", "`discover`, s", "Profiles and tables add", "Structure adds")
        print_table(columns, map(row, chosen, chosen.values()))


def batch(*, count: int = 14) -> None:
    """`batch` over peak files, beside separate commands and on a Dask cluster."""
    files, reference = (
        sorted((data_folder() / "grch37/peaks").glob("*.bed"))[:count],
        flags(human()),
    )

    def contents(folder: str) -> dict[Path, bytes]:
        return {path.relative_to(folder): path.read_bytes() for path in Path(folder).glob("*/*.*")}

    with scratch():
        Path("rows.tsv").write_text(
            "name\tpositives\n" + "".join(f"{f.stem}\t{f}\n" for f in files)
        )
        run(*RIBOLEX, "demo", "-o", "demo")  # Compiles the kernels.
        apart = (
            run(*RIBOLEX, "discover", f, *reference, "-o", f"separate/{f.stem}") for f in files
        )
        together = (*RIBOLEX, "batch", "rows.tsv", *reference, "-o")
        seconds = {
            "separate": sum(cost.wall for cost in apart),
            "local": run(*together, "local").wall,
        }
        with LocalCluster(
            host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address=None
        ) as cluster:
            seconds["Dask"] = run(*together, "Dask", "--scheduler", cluster.scheduler_address).wall
        print_machine()
        print_table(
            (f"{len(files)} experiments", "Seconds", "Times as fast", "The same files"),
            (
                [way, wall, seconds["separate"] / wall, str(contents(way) == contents("local"))]
                for way, wall in seconds.items()
            ),
        )


def diff(*, copies: int = 18) -> None:
    """`diff` on one thread beside `view`, and PyDESeq2 if PYDESEQ2 names a Python that has it.

    Args:
        copies: How many chromosomes like chr20 the large libraries have; 0 for none.
    """
    reference, one = flags(human()), ("--threads", 1)

    def rows() -> Iterator[list[object]]:
        sheet = changes.truth().write(1000, loss=True)
        yield ["`diff`", *run(*RIBOLEX, "diff", sheet, *reference, *one, "-o", "out", repeats=3)]
        if os.environ.get("PYDESEQ2"):
            yield ["PyDESeq2's test alone, on its sites", *changes.pydeseq2()[1]]
        drawn = ("view", "RBM39", "--samples", sheet, *reference, *one, "-o", "gene.svg")
        yield ["`view` of one gene", *run(*RIBOLEX, *drawn, repeats=3)]
        if not copies:
            return
        Path("large").mkdir()
        genes = gzip.decompress(human()["annotation"].read_bytes()).decode().splitlines(True)
        for copy in range(copies):
            changes.truth().write(copy, loss=True)
            texts = {f"{x}.bed": Path(f"{x}.bed").read_text() for x in changes.SAMPLES}
            own = "".join(line for line in genes if re.match(r"(chr)?20\t", line))
            texts["genes.gtf"] = own.replace('_id "', f'_id "{copy}_')
            for name, text in texts.items():
                with Path("large", name).open("a") as file:
                    file.write(re.sub(r"(?m)^(chr)?20", f"chr{copy + 1}", text))
        large = ("diff", shutil.copy(sheet, "large"), "--annotation", "large/genes.gtf", *one)
        cost = run(*RIBOLEX, *large, "-o", "out")
        result = ribolex.load("out")
        size = f"{result.libraries['cdnas'].mean():,.0f} cDNAs and {len(result.sites):,} sites"
        yield [f"`diff` without a genome, of {size}", *cost]

    print_machine()
    with scratch():
        print_table(("Three against three", "Seconds", "CPU seconds", "Peak MB"), rows())


if __name__ == "__main__":
    main(__doc__, start, commands, growth, genome, atlas, shares, batch, diff)
