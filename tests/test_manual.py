"""The manual's examples run, on simulated files under the names that they use."""

import gzip
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from planted import plant, random_strings, write_fasta

import ribolex
from ribolex.core.alphabet import PROTEIN
from ribolex.core.study import Doubt
from ribolex.genome.simulate import simulate
from ribolex.inference.verdict import Reservation, Verdict
from ribolex.motif_engine.flags import Flag

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
NEEDS_MORE = re.compile(r"curl |pip install|\.ci/run|SLURM|benchmarks/|--tune")
"""Examples that need a download, a cluster, real data or a long time."""


def examples(page):
    blocks = re.findall(r"^```(bash|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    return [(language, code) for language, code in blocks if not NEEDS_MORE.search(code)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("manual"), np.random.default_rng(0)
    peaks, genome, genes = (path.read_text() for path in simulate(folder / "made", rng=rng))
    rows = peaks.splitlines(keepends=True)
    first, second = "".join(rows[::8]), "".join(rows[1::8])
    base = genome.split()[1][49]
    exons = [row.split("\t") for row in genes.splitlines() if "\texon\t" in row]
    events = (
        f"{e[0]}\t{int(e[3]) - 1}\t{e[4]}\t{e[6]}\t{rng.integers(-1, 2) / 5}\n" for e in exons
    )
    cells = [row.split("\t") for row in rows]
    counts = [
        f"{each[0]}\t{int(each[1]) + shift}\t{int(each[1]) + shift + 1}\t.\t{{}}\t{each[5]}\n"
        for shift, some in ((5, cells[::8]), (-150, cells), (200, cells))
        for each in some
    ]
    sites = len(cells[::8])
    reads = [
        f"r{copy}\t{16 * (e[5] == '-')}\t{e[0]}\t{int(e[1]) + shift}\t255\t20M\t*\t0\t0\t*\t*\n"
        for shift, some, copies in ((5, cells[::8], 40), (-150, cells, 1), (200, cells, 1))
        for e in some
        for copy in range(copies)
    ]
    header = "".join(
        f"@SQ\tSN:{record.split()[0]}\tLN:{len(''.join(record.splitlines()[1:]))}\n"
        for record in genome.split(">")[1:]
    )
    texts = {
        **dict.fromkeys(("clip.bam", "rep1.bam", "rep2.bam"), header + "".join(reads)),
        "input.bam": header + "".join(read for read in reads if read.startswith("r0\t")),
        "clip.bed": "".join(row.format(40 if i < sites else 1) for i, row in enumerate(counts)),
        "input.bed": "".join(row.format(1) for row in counts),
        **dict.fromkeys(("peaks.bed", "rep1.bed", "rep2.bed", "treated.bed"), first),
        "untreated.bed": second,
        **dict.fromkeys(("hg38.fa", "mm39.fa"), genome),
        "genes.gtf": genes,
        "SE.MATS.JC.txt": "chr\tstart\tend\tstrand\tIncLevelDifference\n" + "".join(events),
        "enhancers.txt": "GAAGAA\nUGCAUG\n",
        "experiments.tsv": "name\tpositives\nfox\tpeaks.bed\n",
        "proteins.tsv": "name\tpositives\nfox\ttreated.bed\nother\tuntreated.bed\n",
        "calls.vcf": "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
        f"chr1\t50\t.\t{base}\t{'A' if base != 'A' else 'C'}\t.\t.\t.\n",
    }
    texts["samples.tsv"] = "sample,condition,crosslinks\n"
    for number, condition in enumerate(["wild type"] * 2 + ["mutant"] * 2):
        texts["samples.tsv"] += f"s{number},{condition},s{number}.bed\n"
        texts[f"s{number}.bed"] = "".join(
            f"{each[0]}\t{int(each[1]) + at}\t{int(each[1]) + at + 1}\t.\t{cdnas}\t{each[5]}\n"
            for each in cells[::8]
            for at, cdnas in zip((-300, 0, 2, 4, 6, 8, 300), rng.integers(1, 9, 7), strict=True)
        )
    for name, text in texts.items():
        (folder / name).write_text(text)
        (folder / f"{name}.gz").write_bytes(gzip.compress(text.encode()))
    for name in ("bound", "transcripts"):
        write_fasta(folder / f"{name}.fa", plant(rng, random_strings(rng, 80), "UGCAUGU")[0])
    write_fasta(folder / "unbound.fa", random_strings(rng, 80))
    write_fasta(folder / "pool.fa", random_strings(rng, 20, 2000))
    write_fasta(folder / "zippers.fa", random_strings(rng, 40, 21, PROTEIN.letters))
    reference = {"genome": folder / "hg38.fa", "annotation": folder / "genes.gtf"}
    exons = ribolex.dataset(coding_exons=True, **reference).files["positive.fa"]
    (folder / "exons.fa").write_text("".join(exons.splitlines(keepends=True)[:160]))
    ribolex.discover(folder / "bound.fa", model="scaffolds", folds=2, output=folder / "out")
    shutil.copy(folder / "out" / "motifs.meme", folder / "library.meme")
    for name in ("qki", "pum2"):
        shutil.copy(folder / "out" / "model.safetensors", folder / f"{name}.safetensors")
    return folder


@pytest.mark.parametrize(
    "page", list(filter(examples, PAGES)), ids=lambda page: str(page.relative_to(ROOT))
)
def test_examples_run(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), os.pathsep)
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
        else:
            done = subprocess.run(["bash", "-euc", code], capture_output=True, text=True)
            assert done.returncode == 0, code + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_generated_pages_are_current():
    for page, text in runpy.run_path(str(ROOT / "scripts/make_docs.py"))["pages"]().items():
        assert page.read_text("utf-8") == text, "Run python scripts/make_docs.py"


def test_every_verdict_doubt_and_flag_is_explained():
    page = (ROOT / "docs/report.md").read_text("utf-8")
    keys = [key for kind in (Verdict, Doubt, Reservation, Flag) for key in kind]
    assert [key for key in keys if f"`{key}`" not in page] == []
