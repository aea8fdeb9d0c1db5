"""Studies of crosslink counts: a simulation with the assay's biases, and real eCLIP."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import bigwigs
import numpy as np
import polars as pl
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import spearmanr

import ribolex
from ribolex.core.errors import InputError, UsageError

MOTIF, CROSSLINKED = "GCATAC", 3
GENES, GENE, EXON, SITES_A_GENE = 80, 5000, 1000, 4
HALF = 50
NAMING = ("summary.json", "libraries.tsv")
"""The files that name the inputs."""


@dataclass
class Simulation:
    """Genes alternate between the strands of one chromosome. Arrays run along each RNA."""

    folder: Path
    letters: np.ndarray
    clip: np.ndarray
    background: np.ndarray
    sites: np.ndarray
    """Gene × site: where the motif starts."""

    def on_genome(self, genes, positions):
        minus = genes % 2 == 1
        return genes * GENE + np.where(minus, GENE - 1 - positions, positions), minus

    def on_rna(self, starts):
        genes, positions = np.divmod(starts, GENE)
        return genes, np.where(genes % 2, GENE - 1 - positions, positions)

    def frame(self, counts):
        starts, minus = self.on_genome(*np.nonzero(counts))
        cells = {"start": starts, "end": starts + 1, "name": ".", "count": counts[counts > 0]}
        strands = np.where(minus, "-", "+")
        return pl.DataFrame({"chrom": "chr1", **cells, "strand": strands}).sort("start")

    def write(self, name, frame):
        frame.write_csv(self.folder / name, separator="\t", include_header=False)
        return self.folder / name

    def options(self, **more):
        files = {"genome": "genome.fa", "annotation": "genes.gtf", "crosslinks": "clip.bed"}
        files["input_crosslinks"] = "input.bed"
        return {key: self.folder / name for key, name in files.items()} | {"threads": 1} | more

    def centres(self, sequences):
        return self.on_rna(sequences.loci.starts + HALF)


def simulate(folder, rng, adapter=""):
    """Both libraries crosslink 12 times as well at U, and pile up on G-rich patches."""
    letters = rng.choice(list("ACGT"), (GENES, GENE))
    slots = np.array([rng.permutation(np.arange(150, GENE - 150, 200)) for _ in range(GENES)])
    sites, patches = slots[:, :SITES_A_GENE], slots[:, SITES_A_GENE : 2 * SITES_A_GENE]
    genes = np.arange(GENES)[:, None, None]
    rich = rng.choice(list("ACGT"), (*patches.shape, 30), p=[0.15, 0.1, 0.6, 0.15])
    letters[genes, patches[..., None] + np.arange(30)] = rich
    letters[genes, sites[..., None] + np.arange(len(MOTIF))] = list(MOTIF)
    ends = sites[:, :1] + CROSSLINKED + rng.integers(15, 19, (GENES, 1))
    letters[genes[:55], ends[:55, :, None] + np.arange(len(adapter))] = list(adapter)
    bias = np.where(letters == "T", 12, 1) / 3.75
    g_share = sliding_window_view(np.pad(letters == "G", ((0, 0), (10, 10))), 21, 1).mean(axis=2)
    rates = 0.03 * rng.lognormal(0, 0.7, (GENES, 1)) * bias * np.exp(9 * (g_share - 0.25))
    binding, near = np.zeros(letters.shape), np.arange(-8, 9)
    strengths = 35 * rng.lognormal(0, 0.4, sites.shape)[..., None]
    shape = np.exp(-np.abs(near) / 3) / 6
    binding[genes, sites[..., None] + CROSSLINKED + near] = strengths * shape
    clip, background = rng.poisson(rates + binding * bias), rng.poisson(rates)
    made = Simulation(folder, letters, clip, background, sites)

    rnas = ["".join(row) for row in letters]
    flip = str.maketrans("ACGT", "TGCA")
    genome = "".join(rna[::-1].translate(flip) if i % 2 else rna for i, rna in enumerate(rnas))
    (folder / "genome.fa").write_text(f">chr1\n{genome}\n")
    (folder / "genes.gtf").write_text(
        "".join(
            f"chr1\t.\texon\t{start + 1}\t{start + EXON}\t.\t{'+-'[i % 2]}\t.\t"
            f'gene_id "G{i}"; transcript_id "T{i}";\n'
            for i in range(GENES)
            for start in (i * GENE, (i + 1) * GENE - EXON)
        )
    )
    made.write("clip.bed", made.frame(clip))
    made.write("input.bed", made.frame(background))
    marks = np.zeros_like(clip)
    marks[genes[..., 0], sites + rng.integers(-5, 10, sites.shape)] = 1
    peaks = made.frame(marks).with_columns(pl.col("start") - 15, pl.col("end") + 15)
    made.write("peaks.bed", peaks)
    return made


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("crosslinks"), np.random.default_rng(0))


def assert_only_the_motif(result):
    first, *others = (motif["consensus"] for motif in result.summary["motifs"])
    assert "GCAUAC" in first and not result.summary["motifs"][0]["flags"]
    assert result.summary["verdict"] == "binds"
    assert not [word for word in others if max(map(word.count, "GU")) >= 0.6 * len(word)]


@pytest.mark.parametrize("with_input", [True, False])
def test_with_peaks_the_motif_is_found_and_neither_bias(made, with_input):
    options = made.options(no_report=True) | ({} if with_input else {"input_crosslinks": None})
    assert_only_the_motif(ribolex.motifs(made.folder / "peaks.bed", **options))


def test_a_word_where_the_shortest_reads_end_is_flagged(tmp_path, rng):
    made = simulate(tmp_path, rng, adapter="ACGGATC")
    flags = {
        motif["consensus"]: motif["flags"]
        for motif in ribolex.motifs(**made.options(no_report=True)).summary["motifs"]
    }
    assert [each for word, each in flags.items() if "CGGAU" in word] == [["read_end"]]


def test_without_peaks_sites_are_picked_and_set_against_the_counts(made, tmp_path):
    result = ribolex.discover(**made.options(output=tmp_path, folds=2))
    assert_only_the_motif(result)
    picked = pl.read_csv(tmp_path / "crosslink_sites.bed", separator="\t", has_header=False)
    genes, summits = made.on_rna((picked[:, 1] + picked[:, 9]).to_numpy())
    true = np.abs(made.sites[genes] - summits[:, None]).min(axis=1) <= 15
    assert true.mean() >= 0.95 and true.sum() >= 0.8 * made.sites.size
    assert len(result.crosslink_sites) == len(picked) and "tables_read" not in result.summary
    assert picked[:, 5].to_list() == ["+-"[gene % 2] for gene in genes]

    summary, motif = result.summary["crosslinks"], result.summary["motifs"][0]
    crosslinked = motif["consensus"].index("GCAUAC") + CROSSLINKED
    assert summary["motif_offsets"][motif["name"]] == -crosslinked
    cdnas = result.figures["motif_1_cdnas"].table
    assert cdnas["offset"][cdnas["CLIP"].arg_max()] == crosslinked
    assert cdnas["CLIP"].max() > 3 * cdnas["input"].max()
    assert "input crosslinks" in result.figures["motif_1_crosslink"].table.columns

    scores = result.scores.filter(label=1)
    genes, centres = made.centres(result.study.positives)
    counts = made.clip[genes[:, None], centres[:, None] + np.arange(-HALF, HALF + 1)].sum(axis=1)
    counted = scores["counted"].to_numpy() == 1
    plain = spearmanr(scores["score"].to_numpy()[counted], counts[counted]).statistic
    assert summary["spearman"] == pytest.approx(plain, abs=1e-3)
    judged = ribolex.evaluate(result.model, **made.options())
    assert judged["auroc"] > 0.9 and "spearman" in judged["crosslinks"]


def test_windows_sit_on_the_strongest_crosslink_and_controls_on_the_input(made):
    study = ribolex.dataset(made.folder / "peaks.bed", **made.options()).study
    peaks = pl.read_csv(made.folder / "peaks.bed", separator="\t", has_header=False)
    spans = made.on_rna(peaks[:, 1].to_numpy()[:, None] + np.arange(31))
    assert (made.clip[made.centres(study.positives)] == made.clip[spans].max(axis=1)).all()

    genes, centres = made.centres(study.controls)
    assert (made.background[genes, centres] > 0).all()
    assert np.abs(made.sites[genes] - centres[:, None]).min() > HALF
    assert sorted(study.controls.regions) == sorted(study.positives.regions)
    assert (made.letters[genes, centres] == "T").mean() > 0.95

    options = made.options(input_crosslinks=None)
    weak = ribolex.dataset(made.folder / "peaks.bed", **options).study.controls
    counts = made.clip[made.centres(weak)]
    assert counts.min() >= 1 and counts.max() <= np.quantile(made.clip[made.clip > 0], 0.7)


def test_another_control_method_keeps_the_windows(made):
    studies = [
        ribolex.dataset(made.folder / "peaks.bed", **made.options(control_method=method)).study
        for method in ("crosslinks", "genomic", "shuffle")
    ]
    assert [each.control.method for each in studies] == ["crosslinks", "genomic", "shuffle"]
    assert len({tuple(each.positives.names) for each in studies}) == 1


def test_bed_bedgraph_and_bigwig_give_the_same_files(made):
    def strands(name, counts, suffix):
        for sign, word, factor in (("+", "plus", 1.0), ("-", "minus", -1.0)):
            rows = made.frame(counts).filter(strand=sign)
            rows = rows.select("chrom", "start", "end", pl.col("count") * factor)
            path = made.write(f"{name}.{word}.{suffix}", rows)
            if suffix == "bw":
                bigwigs.write(path, {"chr1": GENES * GENE}, rows.iter_rows())
            yield path

    def files(**options):
        found = ribolex.dataset(**made.options(**options)).files
        return {name: content for name, content in found.items() if name not in NAMING}

    expected = files()
    assert expected["crosslink_sites.bed"] and expected["control.fa"]
    for suffix in ("bedgraph", "bw"):
        clip = list(strands("clip", made.clip, suffix))
        background = list(strands("input", made.background, suffix))
        assert files(crosslinks=clip, input_crosslinks=background) == expected
    assert files(crosslinks=made.frame(made.clip)) == expected


def test_an_input_split_in_two_gives_no_site_and_no_signal(made, rng, tmp_path):
    half = rng.binomial(made.background, 0.5)
    made.write("a.bed", made.frame(half))
    made.write("b.bed", made.frame(made.background - half))
    options = made.options(crosslinks=made.folder / "a.bed", input_crosslinks=made.folder / "b.bed")
    result = ribolex.motifs(**options)
    assert result.summary["signal"] is False and result.motif_table.is_empty()
    assert result.files["crosslink_sites.bed"] == ""
    with pytest.raises(InputError, match="No site stands above the input"):
        ribolex.train(**options)

    manifest = made.folder / "manifest.tsv"
    manifest.write_text("name\tcrosslinks\tinput_crosslinks\nnull\ta.bed\tb.bed\n")
    ribolex.batch(manifest, genome=options["genome"], output=tmp_path, threads=1)
    assert json.loads((tmp_path / "null/summary.json").read_text())["verdict"] == "none"


def test_a_handful_of_crosslinks_gives_no_sites(made):
    few = made.frame(made.clip).filter(pl.col("count") == 1).group_by("strand").head(2)
    few = few.select("chrom", "start", "end", "name", "count", "strand")
    for background in (None, few):
        result = ribolex.dataset(**made.options(crosslinks=few, input_crosslinks=background))
        assert result.summary["crosslinks"]["sites"] == 0 and not len(result.study)
    with pytest.raises(InputError, match="can serve as controls"):
        ribolex.dataset(made.folder / "peaks.bed", **made.options(input_crosslinks=few))


def test_inputs_that_do_not_fit_are_refused(made):
    clip = made.frame(made.clip)
    swapped = clip.with_columns(pl.col("strand").replace({"+": "-", "-": "+"}))
    peaks, alone = made.folder / "peaks.bed", {"annotation": None, "input_crosslinks": None}
    for error, message, positives, options in [
        (InputError, "strands swapped", None, {"crosslinks": swapped}),
        (InputError, "strands swapped", None, {"input_crosslinks": swapped}),
        (InputError, "hold no crosslink", peaks, alone | {"crosslinks": swapped}),
        (InputError, "different chromosomes", None, {"crosslinks": clip.with_columns(chrom=2)}),
        (UsageError, "own counts", peaks, {"crosslinks": None}),
        (UsageError, "not with sequences", made.folder / "genome.fa", {}),
        (UsageError, "two conditions", peaks, {"control": peaks}),
        (UsageError, "--genome", None, {"genome": None}),
    ]:
        with pytest.raises(error, match=message):
            ribolex.dataset(positives, **made.options(**options))


def test_prpf8_from_its_reads(data):
    result = ribolex.motifs(
        crosslinks=sorted((data / "bam/prpf8_chr20").glob("control_?.bam")),
        genome=data / "grch37/genome.fa.gz",
        annotation=data / "grch37/genes.gtf.gz",
        no_report=True,
    )
    location = result.summary["location"]
    assert location["landmark"] == "5ss" and abs(location["offset"] + 14) <= 2
    assert result.libraries["reads", "cdnas"].rows() == [
        (41614, 13206),
        (48571, 3180),
        (40379, 2800),
    ]


@pytest.mark.parametrize(
    ("protein", "word", "with_peaks"),
    [
        ("PTBP1", "UCU[UCY]", True),
        ("PTBP1", "UCU[UCYB]", False),
        ("U2AF2", "UU[UC][UCY]{2}", False),
    ],
)
def test_motifs_against_a_real_input(data, protein, word, with_peaks):
    stem = f"{data}/crosslinks/{protein}_HepG2.chr19"
    result = ribolex.motifs(
        f"{stem}.peaks.bed.gz" if with_peaks else None,
        crosslinks=f"{stem}.clip.bed.gz",
        input_crosslinks=f"{stem}.input.bed.gz",
        genome=data / "crosslinks/chr19_partial.fa.gz",
        no_report=True,
    )
    assert re.search(word, result.motifs[0].consensus)


@pytest.mark.parametrize("with_peaks", [True, False])
def test_tia1(data, with_peaks):
    result = ribolex.motifs(
        data / "crosslinks/TIA1_K562.chr20.peaks.bed.gz" if with_peaks else None,
        crosslinks=data / "crosslinks/TIA1_K562.chr20.clip.bed.gz",
        genome=data / "grch37/genome.fa.gz",
        annotation=data / "grch37/genes.gtf.gz",
        no_report=True,
    )
    assert "UUUU" in result.motifs[0].consensus
