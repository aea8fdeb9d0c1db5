"""Libraries are checked against the genes and each other, and no fault of theirs makes a site."""

import numpy as np
import polars as pl
import pytest

import ribolex
from ribolex.core.errors import InputError

GENES, SPACING = 120, 5000


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The options for a genome whose genes line up with nothing, and a maker of libraries."""
    folder, rng = tmp_path_factory.mktemp("libraries"), np.random.default_rng(1)
    starts = SPACING * np.arange(GENES) + rng.integers(1000, 1500, GENES)
    lengths, strands = rng.integers(1600, 3000, GENES), rng.choice(["+", "-"], GENES)
    genes = list(zip(starts, lengths, strands, strict=True))
    letters = rng.choice(list("ACGT"), SPACING * (GENES + 1))
    (folder / "genome.fa").write_text(">chr1\n" + "".join(letters) + "\n")
    (folder / "genes.gtf").write_text(
        "".join(
            f"chr1\t.\texon\t{at + 1}\t{at + n}\t.\t{strand}\t.\t"
            f'gene_id "{at}"; transcript_id "{at}";\n'
            for at, n, strand in genes
        )
    )

    def library(name, draw, change=()):
        frames = []
        for start, length, strand in genes:
            counts = draw(np.where(letters[start : start + length] == "T", 3.0, 1 / 3))
            at = start + np.flatnonzero(counts)
            cells = {"start": at, "end": at + 1, "name": ".", "n": counts[counts > 0]}
            frames.append(pl.DataFrame({"chrom": "chr1", **cells, "strand": strand}))
        rows = pl.concat(frames, how="vertical_relaxed").with_columns(change)
        rows.write_csv(folder / name, separator="\t", include_header=False)
        return folder / name

    files = {"genome": folder / "genome.fa", "annotation": folder / "genes.gtf"}
    return files | {"control_method": "shuffle", "threads": 1}, library


def bound(rng):
    def draw(bias):
        rates = np.full(len(bias), 0.05)
        for at, height in ((500, 2), (1000, 5), (1500, 15)):
            rates[at : at + 10] = height
        return rng.poisson(rates * bias)

    return draw


def test_the_table_has_each_librarys_depth_and_agreement(lab, rng):
    options, library = lab
    files = [library(f"rep{n}.bed", bound(rng)) for n in (1, 2)]
    background = library("input.bed", lambda bias: rng.poisson(0.1 * bias))
    result = ribolex.dataset(crosslinks=files, input_crosslinks=background, **options)
    sites, table, held = result.crosslink_sites, result.libraries, []
    assert len(sites) > 2 * GENES
    for path, row in zip([*files, background], table.iter_rows(named=True), strict=True):
        rows = pl.read_csv(path, separator="\t", has_header=False)
        dense = np.bincount(rows[:, 1], rows[:, 4], SPACING * GENES)
        held.append(np.array([dense[a:b].sum() for a, b in sites["start", "end"].rows()]))
        assert (row["library"], row["cdnas"], row["shift"]) == (path.stem, dense.sum(), 0)
        assert row["share_in_sites"] == pytest.approx(held[-1].sum() / dense.sum())
    agreement = pytest.approx(np.corrcoef(np.log1p(held))[0, 1])
    assert table["agreement"].to_list() == [agreement, agreement, None]


@pytest.mark.parametrize("annotated", [True, False])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.col("strand").replace({"+": "-", "-": "+"}), "strands swapped"),
        ((pl.col("start", "end") * 1.37).cast(int) % (GENES * SPACING), "another assembly"),
    ],
)
def test_a_library_that_does_not_fit_is_named(lab, rng, annotated, change, message):
    options, library = lab
    files = [library(f"{name}.bed", bound(rng)) for name in ("a", "b")]
    odd = pl.read_csv(library("odd.bed", bound(rng), change), separator="\t", has_header=False)
    odd = odd.with_columns(pl.Series(odd.columns[2], odd[:, 1] + 1))
    odd.write_csv(path := files[0].with_name("odd.bed"), separator="\t", include_header=False)
    options = options if annotated else options | {"annotation": None}
    with pytest.raises(InputError, match=rf"^\S*odd.bed: .*{message}"):
        ribolex.dataset(crosslinks=[path, *files], **options)


def test_a_shifted_library_is_named_and_the_run_goes_on(lab, rng, caplog):
    options, library = lab
    step = pl.when(pl.col("strand") == "+").then(3).otherwise(-3)
    files = [library(f"{name}.bed", bound(rng)) for name in ("a", "b")]
    shifted = library("late.bed", bound(rng), pl.col("start", "end") + step)
    result = ribolex.dataset(crosslinks=[shifted, *files], **options)
    assert result.libraries["shift"].to_list() == [3, 0, 0]
    assert "late.bed: its crosslinks are shifted 3 nt downstream" in caplog.text


def test_reads_of_another_assembly_are_refused(lab, tmp_path):
    read = "r\t0\tchr1\t2000\t255\t20M\t*\t0\t0\t*\t*\n"
    (tmp_path / "a.sam").write_text(f"@SQ\tSN:chr1\tLN:{SPACING * GENES}\n{read}")
    with pytest.raises(InputError, match=r"a\.sam: .*another assembly"):
        ribolex.dataset(crosslinks=tmp_path / "a.sam", **lab[0])


@pytest.mark.parametrize(
    ("draw", "verdict"),
    [
        (lambda rng, n: rng.poisson(2, n), "none"),
        (lambda rng, n: (rng.random(n) < 0.05) * rng.zipf(1.8, n).clip(max=500), "none"),
        (lambda rng, n: rng.poisson(0.0003, n), "untestable"),
    ],
    ids=["edges of even genes", "PCR copies", "too thin"],
)
def test_a_library_without_binding_has_no_sites(lab, rng, draw, verdict):
    options, library = lab
    result = ribolex.motifs(crosslinks=library("a.bed", lambda x: draw(rng, len(x))), **options)
    assert len(result.crosslink_sites) <= 2 and result.summary["verdict"] == verdict
    assert "<svg" in result.figures["libraries"].svg
