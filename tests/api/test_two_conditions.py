"""Two sets of real peaks."""

import polars as pl
import pytest

import ribolex


@pytest.fixture
def compare(data):
    folder = data / "grch37"

    def peaks(name):
        protein, _, replicate = name.partition(" ")
        path = folder / "encode_hepg2" / f"{protein}_HepG2.bed.gz"
        table = pl.read_csv(path, separator="\t", has_header=False)
        return table.filter(pl.nth(3).str.contains(replicate)) if replicate else path

    def compare(first, second):
        files = {"genome": folder / "genome.fa.gz", "annotation": folder / "genes.gtf.gz"}
        return ribolex.motifs(peaks(first), control=peaks(second), threads=1, **files)

    return compare


def test_replicates_have_no_loci_or_motif_of_their_own(compare):
    result = compare("RBFOX2 rep01", "RBFOX2 rep02")
    assert result.summary["conditions"]["positive"]["own"] > 100
    assert result.only_positive.is_empty() and result.only_control.is_empty()
    assert not result.summary["signal"]


def test_two_proteins_have_their_own_words_and_loci_and_one_count_of_shared_ones(compare):
    result = compare("RBFOX2", "QKI")
    first, second = result.summary["answer"].split(";")
    assert "GCAUG" in first and "CUAA" in second
    assert len(result.only_positive) > 100 and len(result.only_control) > 100
    shared = len(result.shared)
    assert [side["shared"] for side in result.summary["conditions"].values()] == [shared] * 2
    assert f"share {shared} loci" in result.files["report.html"]


@pytest.mark.parametrize("names", [("QKI", "TRA2A"), ("TRA2A", "QKI")])
def test_both_sides_are_worded_whichever_is_first(compare, names):
    clauses = dict(zip(names, compare(*names).summary["answer"].split(";"), strict=True))
    assert "CUAA" in clauses["QKI"] and "GAAG" in clauses["TRA2A"]
