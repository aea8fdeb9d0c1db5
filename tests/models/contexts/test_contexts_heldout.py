"""The model's files, against the genome and the word that was planted in it."""

import io
from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from Bio import SeqIO
from Bio.Seq import reverse_complement
from planted import plant, planted_study, random_strings, study_of
from sklearn.metrics import average_precision_score

from ribolex.core.arrays import texts
from ribolex.core.loci import Loci
from ribolex.inference.crossfit import cross_fit, measure
from ribolex.models.contexts import fitting
from ribolex.models.contexts.model import Contexts
from ribolex.options.models import ContextsSettings
from ribolex.report.files import result_files
from ribolex.report.models import model_part
from ribolex.study.folds import make_split

WORD, LENGTH, CHROMOSOMES = "UGCAUG", 150, 8


def explained(study, folds=2, **options):
    rng = np.random.default_rng(0)
    settings = ContextsSettings.of(**{"context_epochs": 2, "relabel_rounds": 2, **options})

    def fitter(training, rng):
        return Contexts.fit(training, settings, rng=rng, device="cpu")

    fit = cross_fit(study, make_split(study, folds, rng=rng), "contexts", fitter, rng=rng)
    accuracy = measure(study, fit.scores, split=fit.split, rng=rng)
    signal = bool(accuracy and accuracy.signal)
    return fit.folds(), model_part(Contexts.explain(fit.folds(), signal=signal, rng=rng))


def table_of(part, name):
    return part.tables[name]


def fasta_of(part, name):
    records = SeqIO.parse(io.StringIO(part.files[name].decode()), "fasta")
    return {record.id: str(record.seq.transcribe()) for record in records}


@pytest.fixture(scope="module")
def genomic():
    """Windows on both strands of a genome, and the genome."""
    rng = np.random.default_rng(2)
    positives, _ = plant(rng, random_strings(rng, 500, LENGTH), WORD)
    study = study_of(positives, random_strings(rng, 500, LENGTH))
    order = np.arange(len(study))
    chroms = texts(f"chr{i % CHROMOSOMES + 1}" for i in order)
    starts, strands = order // CHROMOSOMES * LENGTH, rng.choice([-1, 1], len(study))
    genome = defaultdict(str)
    for chrom, strand, letters in zip(
        chroms, strands, study.sequences.strings(for_file=True), strict=True
    ):
        genome[chrom] += letters if strand > 0 else reverse_complement(letters)
    loci = Loci.single(chroms, starts, starts + LENGTH, strands)
    names = texts(f"window{i}" for i in order)
    return replace(study, sequences=replace(study.sequences, loci=loci, names=names)), genome


@pytest.fixture(scope="module")
def result(genomic):
    return explained(genomic[0], folds=None, context_epochs=4)


def fetch(genome, chrom, start, end, strand):
    letters = genome[chrom][start:end]
    return (letters if strand == "+" else reverse_complement(letters)).replace("T", "U")


def test_listed_contexts_lie_where_the_table_says_and_never_overlap(genomic, result):
    study, genome = genomic
    strings = dict(zip(study.sequences.names, study.sequences.strings(), strict=True))
    fasta = [fasta_of(result[1], f"{kind}_contexts.fa") for kind in ("negative", "positive")]
    table = table_of(result[1], "contexts.tsv").fill_null("")
    assert set(table["name"]) == set(strings)
    assert len(table) == len(fasta[0]) + len(fasta[1])
    for row in table.iter_rows(named=True):
        whole = strings[row["name"]][max(row["start"] - 25, 0) : row["end"] + 25]
        assert row["left"] + row["target"] + row["right"] == whole
        assert fasta[row["label"]][f"{row['name']}_{row['start']}"] == whole
        place = (row[key] for key in ("chrom", "chrom_start", "chrom_end", "strand"))
        assert fetch(genome, *place) == row["target"]
        assert not row["label"] or (row["class"] == "positive" and row["score"] >= 0.5)
    assert table.select(pl.col("start").diff().over("name").min()).item() >= 55


def test_regions_hold_the_planted_word_and_leave_the_rest_out(genomic, result):
    rows = [
        line.split("\t") for line in result_files(result[1], None, ())["regions.bed"].splitlines()
    ]
    letters = [fetch(genomic[1], row[0], int(row[1]), int(row[2]), row[5]) for row in rows]
    holders = {row[3] for row, each in zip(rows, letters, strict=True) if WORD in each}
    covered = sum(map(len, letters)) / (500 * LENGTH)
    assert len(holders) / 500 > 0.9 > 0.7 > covered


def test_each_chromosome_group_is_reported_with_its_own_heldout_aupr(result):
    folds, part = result
    kept = table_of(part, "stages.tsv").filter(stage="Contexts, relabeled")
    expected = [average_precision_score(fold.heldout.labels, fold.scores) for fold in folds]
    assert len(folds) == 5
    assert kept["collective_aupr"].to_list() == pytest.approx(expected, abs=1e-3)
    assert part.summary["contexts"]["kept_rounds"] == kept["round"].to_list()


def test_the_planted_word_is_the_first_motif_of_the_positive_contexts(result):
    assert "GCAUG" in result[1].summary["contexts"]["motifs"][0]
    assert "MOTIF" in result[1].files["context_motifs.meme"]


def test_noise_gives_no_motif_though_the_model_prefers_some_words(rng):
    _, part = explained(planted_study(rng, share=0))
    assert part.summary["contexts"]["regions"] > 0
    assert "MOTIF" not in part.files["context_motifs.meme"]


def test_regions_are_the_joined_positive_contexts_of_the_full_table(rng):
    study = planted_study(rng, count=40, length=200)
    options = {"target_gap": 3, "target_stride": 2, "flank_span": 1, "list_contexts": "all"}
    _, part = explained(study, **options)
    table = table_of(part, "contexts.tsv")
    assert len(table) == 80 * 97
    assert table["target"].str.contains("^[ACGU]{3}[acgu]{3}[ACGU]{2}$").all()
    assert len(fasta_of(part, "positive_contexts.fa")) == table["label"].sum()
    expected = []
    for name, start, end in table.filter(label=1).select("name", "start", "end").iter_rows():
        if expected and expected[-1][0] == name and start <= expected[-1][2]:
            start = expected.pop()[1]
        expected.append((name, start, end))
    rows = (line.split("\t") for line in result_files(part, None, ())["regions.bed"].splitlines())
    assert [(row[0], int(row[1]), int(row[2])) for row in rows] == sorted(expected)


def test_a_fit_that_labels_nothing_positive_still_writes_every_file(rng):
    same = random_strings(rng, 1, 30) * 20
    _, part = explained(study_of(same, same), relabel_threshold=0.99)
    assert len(table_of(part, "contexts.tsv")) == 40
    assert result_files(part, None, ())["regions.bed"] == ""
    assert part.files["positive_contexts.fa"] == b""


def test_every_trial_of_a_search_is_listed(rng, monkeypatch):
    for name, values in {"UNITS": (16, 32), "BATCHES": (1024,), "EPOCHS": (2,)}.items():
        monkeypatch.setattr(fitting, name, values)
    _, part = explained(planted_study(rng, count=60), tune=2, relabel_rounds=0)
    counts = table_of(part, "tuning.tsv").group_by("fold", "model").agg(pl.col("chosen").sort())
    assert counts["chosen"].to_list() == [[0, 1]] * 4
