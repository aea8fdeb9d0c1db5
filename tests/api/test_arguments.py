"""Python's objects as arguments: they work, or raise an error that names them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from word_model import random_dna

import ribolex
from ribolex import InputError, RibolexError
from ribolex.api.commands import Annotate
from ribolex.io.source import Source

PEAKS = {"Chromosome": ["chr1"] * 2, "Start": [200, 700], "End": [240, 740], "Strand": ["+", "-"]}
GENOME = Source("genome", f">chr1\n{random_dna(np.random.default_rng(0), 2000)}\n".encode())


class PyRanges:
    """As version 0, which is no frame, and iterates over the frames of its chromosomes."""

    def as_df(self):
        return pd.DataFrame(PEAKS)

    def __iter__(self):
        return iter(self.as_df().groupby("Chromosome"))


@pytest.mark.parametrize("given", [PyRanges(), pl.LazyFrame(PEAKS)], ids=["PyRanges", "lazy"])
def test_what_holds_a_frame_is_read_as_that_frame(given):
    ours, plain = (ribolex.dataset(each, genome=GENOME) for each in (given, pl.DataFrame(PEAKS)))
    assert ours.files["positive.fa"] == plain.files["positive.fa"]


@pytest.mark.parametrize(
    "kind", [list, set, iter, np.array, pd.Series, pl.Series, pd.Index, dict.fromkeys, ",".join]
)
def test_genes_may_be_any_collection(kind):
    genes = ["QKI", "chr1:1,000-2,000", "chr2:100-200:+"]
    assert Annotate.parse(genes=kind(genes), genome=GENOME).genes == tuple(genes)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: ribolex.variants(("chr1", 3, "C", "T"), ["UGCAUG"], genome=GENOME), "variants"),
        (lambda: ribolex.variants([("chr1", 3, "C", ["T"])], ["UGCAUG"]), "variants"),
        (lambda: ribolex.variants([("chr1", 3, "C", None)], ["UGCAUG"]), "variants"),
        (lambda: ribolex.dataset(["ACGU"], output=["out"]), "output"),
        (lambda: ribolex.load(None), "folder"),
        (lambda: ribolex.variants(Source("a", b"1\t5\t9\tpeak\t1\t+"), ["UGCA"]), "VCF's columns"),
        (lambda: ribolex.variants(GENOME, ["UGCA"]), "FASTA, where variants"),
        (lambda: ribolex.rnamap(GENOME, peaks=pl.DataFrame(PEAKS)), "FASTA, where splicing"),
        (lambda: ribolex.variants(3, ["UGCAUG"]), "variants"),
        (lambda: ribolex.rnamap([("chr1", 1, 9, "+", 0.3)], peaks=pl.DataFrame(PEAKS)), "events"),
        (lambda: ribolex.batch([{"name": "a"}], output="runs"), "manifest"),
        (lambda: ribolex.dataset(pl.DataFrame(PEAKS), genome={"chr1": "ACGT"}), "genome"),
        (lambda: ribolex.dataset(["ACGUUGCAUGCA"]).tables["region"], "region.*skipped.tsv"),
    ],
)
def test_a_wrong_shape_is_named(call, name):
    with pytest.raises(RibolexError, match=name):
        call()


def test_a_missing_file_is_met_before_the_work(monkeypatch):
    monkeypatch.setattr("ribolex.api.discover.make_study", None)
    with pytest.raises(InputError, match="absent: there is no such file"):
        ribolex.discover(["ACGUUGCAUGCA"], genome="absent", atlas="none")


def test_tables_become_pandas_frames():
    table = ribolex.dataset(["ACGUUGCAUGCA"] * 3 + ["N" * 12]).tables["skipped.tsv"]
    assert table.to_pandas()["name"].tolist() == ["seq4"]


@pytest.mark.parametrize("rna", ["ACG", "ACGU"])
def test_a_few_nucleotides_cannot_pair(rna):
    assert ribolex.inspect(["ACG"], rna).paired.tolist() == [0] * len(rna)
