"""`diff` on simulated libraries whose changes are known, and on real replicates."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats

import ribolex
from ribolex.cli.main import main

GENES, GENE, SPACING, SITES, WORD = 60, 4000, 5000, 8, "TGCATG"
QUICK = {"no_report": True, "threads": 1}
CENTRES = np.arange(GENES)[:, None] * SPACING + 1300 + 400 * np.arange(SITES)
MINUS = np.arange(GENES) % 2 == 1
MARKED = np.random.default_rng(1).random(CENTRES.shape) < 0.15
"""The sites that hold the word."""
STRENGTHS = np.random.default_rng(2).lognormal(3.6, 0.5, CENTRES.shape)
CONDITIONS = ["wt"] * 3 + ["mutant"] * 3


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    letters = np.random.default_rng(0).choice([*"ACGT"], GENES * SPACING + 1000)
    for gene, site in np.argwhere(MARKED):
        letters[CENTRES[gene, site] - 3 :][:6] = [*("CATGCA" if MINUS[gene] else WORD)]
    (folder / "genome.fa").write_text(f">chr1\n{''.join(letters)}\n")
    exons = (
        f"chr1\tx\texon\t{g * SPACING + first}\t{g * SPACING + first + 99}\t.\t{'+-'[g % 2]}\t.\t"
        f'gene_id "G{g}"; transcript_id "T{g}";\n'
        for g in range(GENES)
        for first in (701, 601 + GENE)
    )
    (folder / "genes.gtf").write_text("".join(exons))
    return {"genome": folder / "genome.fa", "annotation": folder / "genes.gtf"}


@pytest.fixture
def library(tmp_path, rng):
    def write(name, binding=1.0, expression=1.0):
        """Sites with a CV of 0.2 over an even background. The factors are by site and by gene."""
        means = np.zeros(GENES * SPACING + 1000)
        levels = np.broadcast_to(expression, GENES)[:, None]
        means[np.arange(GENES)[:, None] * SPACING + 700 + np.arange(GENE)] = 0.04 * levels
        heights = STRENGTHS * binding * levels * rng.gamma(25, 1 / 25, CENTRES.shape)
        means[CENTRES[..., None] + np.arange(-4, 5)] += heights[..., None] / 9
        at = np.flatnonzero(cdnas := rng.poisson(means))
        rows = (f"chr1\t{x}\t{x + 1}\t.\t{cdnas[x]}\t{'+-'[x // SPACING % 2]}\n" for x in at)
        (tmp_path / f"{name}.bed").write_text("".join(rows))
        return f"{name}.bed"

    return write


@pytest.fixture
def sheet(tmp_path, library):
    def write(conditions=CONDITIONS, binding=1.0, expression=1.0, **columns):
        names = [f"{each}{number}" for number, each in enumerate(conditions, 1)]
        if "crosslinks" not in columns:
            changed = (binding, expression)
            files = [library(name, *changed * name.startswith("mutant")) for name in names]
            columns["crosslinks"] = files
        table = pl.DataFrame({"sample": names, "condition": conditions, **columns})
        table.write_csv(tmp_path / "samples.tsv", separator="\t")
        return tmp_path / "samples.tsv"

    return write


def peaks():
    strands = np.where(np.repeat(MINUS, SITES), "-", "+")
    sides = {"start": CENTRES.ravel() - 10, "end": CENTRES.ravel() + 10}
    return pl.DataFrame({"chrom": "chr1", **sides, "strand": strands})


def by_site(result, column, missing=None):
    """The column of the row that holds each true site, as gene × site."""
    rows = result.sites.sort("start")
    found = np.searchsorted(rows["end"].to_numpy(), CENTRES).clip(max=len(rows) - 1)
    held = (rows["start"].to_numpy()[found] <= CENTRES) & (rows["end"].to_numpy()[found] > CENTRES)
    return np.where(held, rows[column].to_numpy()[found], missing)


FALLING = np.where(np.arange(GENES) % 5 == 0, 1 / 3, 1)
LOSS = np.where(MARKED, 0.2, 1)


def test_a_loss_at_one_word_is_found_explained_and_opened_again(sheet, reference, tmp_path):
    out, samples = tmp_path / "out", sheet(binding=LOSS, expression=FALLING)
    result = ribolex.diff(samples, **reference, output=out, threads=1)
    down = by_site(result, "change") == "down"
    assert down[MARKED].mean() > 0.9
    assert result.sites.filter(pl.col("q") <= 0.05).height <= 1.1 * down[MARKED].sum()
    assert np.median(by_site(result, "log2fc")[MARKED & down]) == pytest.approx(-2.3, abs=0.3)
    assert result.summary["replicate_cv"] == pytest.approx(0.2, abs=0.05)
    answer, lost = result.summary["answer"], result.sites.filter(change="down").height
    assert answer.startswith(f"In mutant, {lost} of {len(result.sites)} sites lose binding; they ")
    assert "rich in UGCAUG" in answer
    assert "mostly in introns" in answer
    assert "UGCAUG" in result.down_meme
    assert "MOTIF" not in result.up_meme
    assert result.genes["down"].sum() == lost
    assert {"ma_plot", "libraries", "site_1", "down_logo"} <= result.figures.keys()
    assert sum(each["role"] == "crosslinks" for each in result.summary["inputs"]) == 6

    assert "(n = 3)" in result.summary["methods"]

    again = ribolex.load(out)
    assert isinstance(again, ribolex.DiffResult)
    assert again.summary == result.summary
    assert again.figures.keys() == result.figures.keys()
    for name, table in result.tables.items():
        assert again.tables[name].schema == table.schema, name
    assert again.sites["q"].to_numpy() == pytest.approx(result.sites["q"].to_numpy(), rel=1e-3)


def test_counts_are_the_files_and_the_reference_sets_the_sign(sheet, tmp_path):
    samples = sheet(binding=LOSS)
    one, other = (
        ribolex.diff(samples, peaks=peaks(), reference=x, **QUICK) for x in (None, "mutant")
    )
    starts, cdnas = np.loadtxt(tmp_path / "wt2.bed", int, usecols=(1, 4)).T
    inside = (starts >= CENTRES[..., None] - 10) & (starts < CENTRES[..., None] + 10)
    assert (by_site(one, "wt2") == inside @ cdnas).all()
    assert by_site(one, "log2fc", 0) == pytest.approx(-by_site(other, "log2fc", 0), abs=1e-6)
    assert (one.summary["against"], other.summary["answer"][:5]) == ("surroundings", "In wt")
    assert one.summary["sites"]["down"] == other.summary["sites"]["up"] > 0
    assert set(one.files) == {"sites.tsv", "libraries.tsv", "skipped.tsv", "summary.json"}


def test_neither_expression_nor_a_cleaner_library_is_a_change(sheet, reference):
    samples = sheet(binding=2.0, expression=0.5 * FALLING)
    result = ribolex.diff(samples, annotation=reference["annotation"], **QUICK)
    assert result.summary["answer"] == "No site clearly changes between wt and mutant."
    assert result.summary["typical_log2fc"] == pytest.approx(1, abs=0.15)
    assert any("more binding in mutant" in each for each in result.summary["caveats"])
    assert stats.kstest(by_site(result, "p", 0.5).ravel(), "uniform").statistic < 0.1


def test_a_loss_at_a_third_of_the_sites_does_not_lift_the_rest(sheet, reference, rng):
    lost = rng.random(CENTRES.shape) < 1 / 3
    samples = sheet(binding=np.where(lost, 0.2, 1))
    result = ribolex.diff(samples, annotation=reference["annotation"], **QUICK)
    assert (by_site(result, "change") == "down")[lost].mean() > 0.9
    assert result.summary["sites"]["up"] <= 0.05 * result.summary["sites"]["down"]
    assert np.median(by_site(result, "raw_log2fc", 0)[~lost]) == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize(
    "inputs", [[0, 1, 2, 3, 4, 5], [0, 0, 0, 3, 3, 3], [0, None, None, 3, 3, 3]]
)
def test_an_input_tells_a_genes_loss_from_its_expression(sheet, library, reference, inputs):
    unbound = np.arange(GENES) % 5 == 1
    files = {n: library(f"input{n}", 0, 3 * (FALLING if n > 2 else 1)) for n in {*inputs} - {None}}
    binding = np.where(unbound, 0.15, 1)[:, None]
    samples = sheet(binding=binding, expression=FALLING, input=[files.get(n) for n in inputs])
    result = ribolex.diff(samples, peaks=peaks(), annotation=reference["annotation"], **QUICK)
    changes = by_site(result, "change")
    assert result.summary["against"] == "input"
    assert (changes[unbound] == "down").mean() > 0.8
    assert (changes[~unbound] != "unchanged").mean() < 0.03
    assert len(result.libraries) == 6 + len(files)


def test_one_input_for_both_conditions_is_not_used(sheet, library):
    summary = ribolex.diff(sheet(input=[library("input", 0)] * 6), peaks=peaks(), **QUICK).summary
    assert summary["against"] == "surroundings"
    assert summary["caveats"][0].startswith("The inputs were not used")


def test_batches_are_allowed_for(sheet, library, rng):
    effects = rng.lognormal(0, 0.9, (3, *CENTRES.shape))
    files = [library(n, effects[n % 3] * (LOSS if n > 2 else 1)) for n in range(6)]
    found = []
    for columns in ({}, {"batch": [*"abcabc"]}):
        result = ribolex.diff(sheet(crosslinks=files, **columns), peaks=peaks(), **QUICK)
        found.append((by_site(result, "change") == "down")[MARKED].mean())
    assert found[0] < 0.3
    assert found[1] > 0.8


def test_without_replicates_there_are_fold_changes_and_no_claim(sheet, reference):
    result = ribolex.diff(sheet(["wt", "mutant"], binding=LOSS), **reference, threads=1)
    assert result.summary["answer"].startswith("Without replicates")
    assert not result.summary["signal"]
    assert set(result.sites["change"]) == {"untestable"}
    assert result.sites["q"].null_count() == len(result.sites)
    changes = by_site(result, "log2fc", 0)
    assert np.median(changes[MARKED]) < -1
    assert np.median(changes[~MARKED]) == pytest.approx(0, abs=0.2)
    assert "nan" not in result.files["report.html"].partition("<main")[2].partition("<svg")[0]


def test_the_raw_change_is_the_negative_binomials(sheet, library):
    """Against an input so deep that it is all but exact, and alike in every library."""
    samples = sheet(binding=LOSS, input=[library(f"input{n}", 0, 100) for n in range(6)])
    result = ribolex.diff(samples, peaks=peaks(), **QUICK)
    size = result.summary["replicate_cv"] ** -2

    def mean(counts):
        cost = lambda log: -stats.nbinom.logpmf(counts, size, size / (size + 2**log)).sum()  # noqa: E731
        return optimize.minimize_scalar(cost, bounds=(-5, 12)).x

    rows = result.sites[::40]
    expected = [mean(row[-3:]) - mean(row[-6:-3]) for row in rows.rows()]
    assert rows["raw_log2fc"].to_numpy() == pytest.approx(expected, abs=0.15)
    assert (rows["log2fc"].abs() <= rows["raw_log2fc"].abs()).all()


def test_sample_names_cannot_take_a_columns_place_or_run_as_a_formula(sheet):
    result = ribolex.diff(sheet(["wt", "mutant"], sample=["gene", "+dox"]), peaks=peaks(), **QUICK)
    assert result.sites.columns[-2:] == ["cdnas_gene", "+dox"]
    assert result.files["sites.tsv"].partition("\n")[0].endswith("\t'+dox")


def test_sites_of_one_nucleotide_are_tested(sheet, tmp_path):
    samples = sheet(binding=LOSS)
    for path in tmp_path.glob("*.bed"):
        rows = pl.read_csv(path, separator="\t", has_header=False)
        starts = rows[:, 1].to_numpy()
        centres = CENTRES.ravel()[np.searchsorted(CENTRES.ravel(), starts - 4).clip(max=479)]
        starts = np.where(np.abs(starts - centres) <= 4, centres, starts)
        rows = rows.replace_column(1, pl.Series("start", starts))
        rows = rows.replace_column(2, pl.Series("end", starts + 1))
        rows.write_csv(path, separator="\t", include_header=False)
    assert (by_site(ribolex.diff(samples, **QUICK), "change") == "down")[MARKED].mean() > 0.8


@pytest.mark.parametrize(
    ("columns", "words", "message"),
    [
        ({"condition": ["wt"] * 4}, [], "two conditions, and this sheet has only wt"),
        ({"condition": [*"aabc"]}, [], "this sheet has 3: a, b, c"),
        ({"batch": [*"xxyy"]}, [], "no batch holds both conditions"),
        ({"sample": [*"abca"]}, [], "line 2 has the sample 'a' already"),
        ({"input": ["absent.bed"] * 4}, [], "there is no file"),
        ({}, ["--reference", "WT"], "has wt and mutant"),
    ],
)
def test_a_faulty_sheet_stops_before_any_library_is_read(
    sheet, tmp_path, capsys, columns, words, message
):
    for name in "abcd":
        (tmp_path / name).write_text("no crosslinks\n")
    samples = sheet(CONDITIONS[1:-1], crosslinks=[*"abcd"], **columns)
    assert main(["diff", str(samples), *words, "-o", str(tmp_path / "out")]) > 0
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_peaks_of_another_assembly_are_refused(sheet):
    moved = peaks().with_columns(pl.col("start", "end") + 10**6)
    with pytest.raises(ribolex.InputError, match="480 of 480 peaks hold no crosslink"):
        ribolex.diff(sheet(), peaks=moved, **QUICK)


def test_it_loads_no_pytorch(sheet, reference):
    words = [str(x) for x in (sheet(binding=LOSS), reference["genome"])]
    code = "import sys, ribolex; ribolex.diff(sys.argv[1], genome=sys.argv[2], no_report=True)"
    subprocess.run(
        [sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules", *words], check=True
    )


@pytest.mark.parametrize("conditions", ["aabb", "abab", "abba"])
def test_replicates_of_u2af2_do_not_differ(data, sheet, conditions):
    files = [str(data / f"differential/chr22_rep{n}.bed.gz") for n in (1, 2, 3, 4)]
    sites = ribolex.diff(sheet([*conditions], crosslinks=files), **QUICK).summary["sites"]
    assert sites["unchanged"] > 2000
    assert sites["up"] + sites["down"] <= 2


@pytest.mark.parametrize("annotated", [False, True])
def test_u2af2_gains_the_alu_of_cd55_without_hnrnp_c(data, sheet, annotated):
    folder, names = data / "differential", ["control_1", "control_2", "kd1_1", "kd1_2", "kd2_1"]
    files = [str(folder / f"cd55_u2af65_{name}.bed.gz") for name in names]
    samples = sheet(["control"] * 2 + ["knockdown"] * 3, crosslinks=files)
    genes = {"annotation": folder / "cd55.gtf.gz"} if annotated else {}
    alu = (pl.col("end") > 207_513_698) & (pl.col("start") < 207_514_011)
    assert ribolex.diff(samples, **genes, **QUICK).sites.filter(alu)["change"][0] == "up"
    given = ribolex.diff(samples, peaks=folder / "cd55_alu.bed", **genes, **QUICK).sites
    assert given.filter(alu)["change"].to_list() == ["up"]


def test_six_bams_of_prpf8_run_from_one_sheet(data, sheet):
    names = [f"{condition}_{n}" for condition in ("control", "eif4a3") for n in (1, 2, 4)]
    files = [str(data / f"bam/prpf8_chr20/{name}.bam") for name in names]
    samples = sheet([x[:-2] for x in names], crosslinks=files, batch=[x[-1] for x in names])
    result = ribolex.diff(samples, annotation=data / "grch37/genes.gtf.gz", **QUICK)
    by_umi_tools = [13_206, 3180, 2800, 10_615, 3823, 3964]
    assert result.libraries["cdnas"].to_list() == pytest.approx(by_umi_tools, rel=0.01)
    assert result.summary["sites"]["unchanged"] > 100
