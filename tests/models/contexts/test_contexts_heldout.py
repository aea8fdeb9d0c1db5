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
from ribolex.results.models import ModelTables
from ribolex.results.outputs import StudyOutputs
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
    return fit.folds(), ModelTables(Contexts.explain(fit.folds(), signal=signal, rng=rng))


def fasta_of(text):
    records = SeqIO.parse(io.StringIO(text), "fasta")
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
    fasta = [fasta_of(result[1].negative_contexts), fasta_of(result[1].positive_contexts)]
    table = result[1].model_contexts.fill_null("")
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
        line.split("\t") for line in StudyOutputs.regions.format(result[1].regions).splitlines()
    ]
    letters = [fetch(genomic[1], row[0], int(row[1]), int(row[2]), row[5]) for row in rows]
    holders = {row[3] for row, each in zip(rows, letters, strict=True) if WORD in each}
    covered = sum(map(len, letters)) / (500 * LENGTH)
    assert len(holders) / 500 > 0.9 > 0.7 > covered


def test_each_chromosome_group_is_reported_with_its_own_heldout_aupr(result):
    folds, part = result
    kept = part.stages.filter(stage="Contexts, relabeled")
    expected = [average_precision_score(fold.heldout.labels, fold.scores) for fold in folds]
    assert len(folds) == 5
    assert kept["collective_aupr"].to_list() == pytest.approx(expected, abs=1e-3)
    assert part.model_summary["contexts"]["kept_rounds"] == kept["round"].to_list()


def test_the_planted_word_is_the_first_motif_of_the_positive_contexts(result):
    assert "GCAUG" in result[1].model_summary["contexts"]["motifs"][0]
    assert "MOTIF" in result[1].context_meme


def test_noise_gives_no_motif_though_the_model_prefers_some_words(rng):
    _, part = explained(planted_study(rng, share=0))
    assert part.model_summary["contexts"]["regions"] > 0
    assert "MOTIF" not in part.context_meme


def test_regions_are_the_joined_positive_contexts_of_the_full_table(rng):
    study = planted_study(rng, count=40, length=200)
    options = {"target_gap": 3, "target_stride": 2, "flank_span": 1, "list_contexts": "all"}
    _, part = explained(study, **options)
    table = part.model_contexts
    assert len(table) == 80 * 97
    assert table["target"].str.contains("^[ACGU]{3}[acgu]{3}[ACGU]{2}$").all()
    assert len(fasta_of(part.positive_contexts)) == table["label"].sum()
    expected = []
    for name, start, end in table.filter(label=1).select("name", "start", "end").iter_rows():
        if expected and expected[-1][0] == name and start <= expected[-1][2]:
            start = expected.pop()[1]
        expected.append((name, start, end))
    rows = (line.split("\t") for line in StudyOutputs.regions.format(part.regions).splitlines())
    assert [(row[0], int(row[1]), int(row[2])) for row in rows] == sorted(expected)


def test_a_fit_that_labels_nothing_positive_still_writes_every_file(rng):
    same = random_strings(rng, 1, 30) * 20
    _, part = explained(study_of(same, same), relabel_threshold=0.99)
    assert len(part.model_contexts) == 40
    assert StudyOutputs.regions.format(part.regions) == ""
    assert part.positive_contexts == ""


def test_every_trial_of_a_search_is_listed(rng, monkeypatch):
    for name, values in {"UNITS": (16, 32), "BATCHES": (1024,), "EPOCHS": (2,)}.items():
        monkeypatch.setattr(fitting, name, values)
    _, part = explained(planted_study(rng, count=60), tune=2, relabel_rounds=0)
    counts = part.tuning.group_by("fold", "model").agg(pl.col("chosen").sort())
    assert counts["chosen"].to_list() == [[0, 1]] * 4
