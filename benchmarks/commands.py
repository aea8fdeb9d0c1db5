"""Every command, model and control, as a process and through the API, on small and large input.

python benchmarks/commands.py [--size small|large] [--only TEXT] [--peers]

The baseline of a command is the start-up that it cannot avoid: Python, and the libraries that it
loads. `--peers` goes on to run each `*_speed.py`, which set the same jobs beside other programs.
"""

import argparse
import contextlib
import gzip
import io
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import RIBOLEX, call, data_folder, print_machine, print_table, run

MODELS = ("locator", "contexts", "scaffolds", "hmm")
FLOORS = {
    "NumPy": "import numpy",
    "NumPy, Polars and Numba": "import numpy, polars, numba",
    "those and PyTorch": "import numpy, polars, numba, torch",
}


def jobs(data: Path, scratch: Path, size: str) -> dict[str, list[object]]:
    """Each job's words. Later jobs use the models that earlier ones train."""
    large = size == "large"
    sequences = data / ("clip/15_IGF2BP" if large else "eclip/GTF2F1_K562")
    part = "train" if large else "test"
    bound, unbound = (sequences / f"{part}.{side}.fa.gz" for side in ("bound", "unbound"))
    given = [bound, "--control", unbound]
    human = ["--genome", data / "grch37/genome.fa.gz", "--annotation", data / "grch37/genes.gtf.gz"]
    yeast = ["--genome", data / "pombe/genome.fa.gz", "--annotation", data / "pombe/genes.gff3.gz"]
    reference = human if large else yeast
    peaks = data / "grch37/peaks" / ("PABPN1_HepG2.bed" if large else "PCBP1_HepG2.bed")
    exons, model = scratch / "exons.fa", scratch / "train locator"
    lines = gzip.decompress((data / "exons/internal_coding.fa.gz").read_bytes()).splitlines(True)
    exons.write_bytes(b"".join(lines if large else lines[:2000]))
    assay = "ke2018_wt1_saturation" if large else "mapsy"
    library = data / "motifs" / ("attract.transfac" if large else "catrapid.meme")
    counts = data / "crosslinks"
    crosslinks = [
        counts / "PTBP1_HepG2.chr19.clip.bed.gz",
        "--genome",
        counts / "chr19_partial.fa.gz",
    ]
    crosslinks += ["--input-crosslinks", counts / "PTBP1_HepG2.chr19.input.bed.gz"]
    if large:
        crosslinks = [counts / "TIA1_K562.chr20.clip.bed.gz", *human]
    knockdown = data / "splicing" / ("HNRNPL_HepG2" if large else "RBFOX2_HepG2")
    return {
        "dataset peaks": ["dataset", peaks, *human],
        "dataset exons": ["dataset", "--coding-exons", *reference],
        **{
            f"dataset {method}": ["dataset", exons, "--control-method", method]
            for method in ("shuffle", "segment", "neutral", "dicodon")
        },
        "dataset gc": ["dataset", *given, "--control-method", "gc"],
        "motifs peaks": ["motifs", peaks, *human],
        "motifs sequences": ["motifs", *given],
        "motifs crosslinks": ["motifs", "--crosslinks", *crosslinks],
        "discover peaks": ["discover", peaks, *human],
        "discover sequences": ["discover", *given],
        **{f"train {kind}": ["train", *given, "--model", kind] for kind in MODELS},
        **{f"predict {kind}": ["predict", scratch / f"train {kind}", unbound] for kind in MODELS},
        **{f"scan {kind}": ["scan", scratch / f"train {kind}", unbound] for kind in MODELS},
        "scan genes": ["scan", model, *reference],
        "scan motifs": ["scan", data / "motifs/ray2013.meme", bound],
        "evaluate": ["evaluate", model, *given],
        "variants": ["variants", data / f"exons/assays/{assay}.tsv.gz", "--models", model],
        "compare": ["compare", data / "motifs/ray2013.meme", library],
        "atlas list": ["atlas", "list"],
        "predict atlas": ["predict", "atlas", unbound],
        "annotate": ["annotate", *human, "--genes", *(("PLCB1", "BCL2L1") if large else ("PCNA",))],
        "rnamap": [
            "rnamap",
            f"{knockdown}.SE.MATS.JC.txt.gz",
            "--peaks",
            f"{knockdown}.peaks.bed.gz",
        ],
    }


def command_rows(size: str, only: str) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        every = jobs(data_folder(), scratch, size)
        needed = {word for name, words in every.items() if only in name for word in words}
        chosen = {
            name: [*map(str, words), "-q", "-o", str(scratch / name)]
            for name, words in every.items()
            if only in name or scratch / name in needed
        }
        # A child's peak memory starts from its parent's, so the processes all come first.
        processes = {name: run(*RIBOLEX, *words) for name, words in chosen.items()}
        from ribolex.cli.main import main

        for name, words in chosen.items():
            with contextlib.redirect_stderr(io.StringIO()):
                inside = call(lambda words=words: main(words), 1 if processes[name].wall > 3 else 2)
            yield [name, *processes[name], inside.wall]


def start_rows() -> Iterator[list[object]]:
    for name, code in FLOORS.items():
        yield [f"importing {name}", min(run(sys.executable, "-c", code) for _ in range(5)).wall]
    yield ["`--help`", min(run(*RIBOLEX, "--help") for _ in range(5)).wall]
    with tempfile.TemporaryDirectory() as scratch:
        fresh = (
            "env",
            f"NUMBA_CACHE_DIR={scratch}/cache",
            *RIBOLEX,
            "demo",
            "-o",
            f"{scratch}/demo",
        )
        for name in ("first `demo`, which compiles", "second `demo`", "third `demo`"):
            yield [name, run(*fresh).wall]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--size", choices=("small", "large"))
    parser.add_argument("--only", default="", help="run only the jobs whose name holds this")
    parser.add_argument("--peers", action="store_true")
    options = parser.parse_args()
    if options.size:
        columns = (f"Job ({options.size})", "Seconds", "CPU seconds", "Peak MB", "API seconds")
        print_table(columns, command_rows(options.size, options.only))
        return
    print_machine()
    print_table(("Start-up", "Seconds"), start_rows())
    scripts = [[__file__, "--size", size, "--only", options.only] for size in ("small", "large")]
    if options.peers:
        scripts += [[script] for script in sorted(Path(__file__).parent.glob("*_speed.py"))]
    for words in scripts:
        subprocess.run([sys.executable, *words], check=True)


if __name__ == "__main__":
    main()
