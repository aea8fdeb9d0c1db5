import json
from dataclasses import replace

import numpy as np
import pytest
from plain_scaffolds import LEFT, RIGHT, equation_3, planted_gap, spacing_study
from planted import plant, planted_study, random_strings, study_of

from ribolex.core.alphabet import RNA
from ribolex.core.metrics import auroc
from ribolex.core.sequences import Sequences
from ribolex.core.threads import limit_threads
from ribolex.io.motifs import read_motifs
from ribolex.models.protocol import Fold
from ribolex.models.scaffolds import search
from ribolex.models.scaffolds.model import Scaffolds
from ribolex.models.scaffolds.scaffold import (
    Place,
    PlacedMatrix,
    Scaffold,
    WeightedScaffolds,
    preferring,
)
from ribolex.options.models import ScaffoldsSettings
from ribolex.report.models import model_section
from ribolex.results.models import ModelTables


def fit(study, seed=0, **options):
    settings = ScaffoldsSettings(**options)
    return Scaffolds.fit(study, settings, rng=np.random.default_rng(seed), device="cpu")


def accuracy(model, study):
    return auroc(study.labels, model.score(study.sequences))


def explanation_of(model, study):
    folds = [Fold(model, study, model.score(study.sequences))]
    return Scaffolds.explain(folds, signal=True, rng=np.random.default_rng(0))


def files_of(model, study):
    tables = ModelTables(explanation_of(model, study))
    return {"scaffolds.json": tables.scaffold_json, "scaffolds.meme": tables.scaffold_meme}


@pytest.fixture(scope="module")
def mixed():
    """A model of lone, spaced and pinned scaffolds, with arbitrary weights."""
    rng = np.random.default_rng(1)
    lone = [PlacedMatrix(rng.dirichlet(np.ones(4), width)) for width in (2, 5, 5, 8)]
    scaffolds = [
        *(Scaffold((part,)) for part in lone),
        Scaffold.of(
            [lone[1], replace(lone[0], offset=13.5, spread=2), replace(lone[2], offset=-7)]
        ),
        Scaffold((lone[0],), Place.END),
    ]
    return Scaffolds(
        WeightedScaffolds(scaffolds, rng.normal(size=6), *rng.uniform(1, 2, (2, 6)), 0.3),
        101,
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_strongest_scaffold_is_the_planted_pair(seed):
    rng = np.random.default_rng(seed)
    model, unseen = fit(spacing_study(rng, 500), seed), spacing_study(rng, 500)
    strongest = json.loads(files_of(model, unseen)["scaffolds.json"])["scaffolds"][0]
    assert strongest["weight"] > 0
    assert 5 <= planted_gap(strongest["motifs"]) <= 12
    assert accuracy(model, unseen) >= 0.95
    assert model.score(Sequences.from_strings(["ACGUACGUACGU"]))[0] < 0

    text = Sequences.from_strings(["C" * 60 + LEFT + "C" * 8 + RIGHT + "C" * 60])
    peak = model.score_positions(text).argmax(keepdims=True)
    (start,), (end,) = model.site_spans(text, np.zeros(1, int), peak)
    assert 45 <= start <= 60 and 80 <= end <= 95


def test_the_json_and_equation_3_give_the_models_scores(mixed, rng):
    texts = [*random_strings(rng, 4, 50), "ACGUACGUACGU", "ACGUNNACGGUACGUUUAGC"]
    study = study_of(texts[:3], texts[3:])
    written = json.loads(files_of(mixed, study)["scaffolds.json"])
    expected = np.full(len(texts), written["bias"])
    for entry in written["scaffolds"]:
        if entry["place"] == "anywhere":
            scaffold = Scaffold(tuple(PlacedMatrix(**motif) for motif in entry["motifs"]))
            values = np.array([equation_3(scaffold, text) for text in texts])
            expected += np.nan_to_num(
                entry["weight"] * (values - entry["mean"]) / entry["deviation"]
            )
    np.testing.assert_allclose(mixed.score(study.sequences, centred=False), expected, atol=1e-4)


def test_the_meme_file_holds_the_matrices(mixed, rng, tmp_path):
    (path := tmp_path / "a.meme").write_text(
        files_of(mixed, planted_study(rng, count=5))["scaffolds.meme"]
    )
    parts = [part for each in mixed.weighted.scaffolds[:5] for part in each.parts]
    for motif, part in zip(read_motifs(path), parts, strict=True):
        np.testing.assert_allclose(motif.matrix, part.matrix, atol=1e-5)


def test_position_scores_shift_exactly_and_depend_only_on_the_reach(mixed, rng):
    text, long = random_strings(rng, 1, 300)[0], random_strings(rng, 1, 140_000)[0]
    alone, reach = mixed.score_positions(Sequences.from_strings([text])), mixed.reach
    for before in ("A", "GNU", long[:1001], long):
        sequences = Sequences.from_strings(["ACG", "", before + text + "UU"])
        shifted = mixed.score_positions(sequences)[3 + len(before) : -2]
        assert np.array_equal(shifted[reach:-reach], alone[reach:-reach])


def test_a_records_results_ignore_the_other_records(mixed, rng):
    texts = [*random_strings(rng, 1500, 101), "N" * 20, "ACGUACGUA", "ACGUNACGUACGUACGUNNNA"]
    together = Sequences.from_strings(texts)
    scores, positions = mixed.score(together), mixed.score_positions(together)
    assert np.isfinite(scores).all() and np.isfinite(positions).all()
    for record in (0, 1297, 1298, 1500, 1501, 1502):
        alone = together.take(np.array([record]))
        assert mixed.score(alone)[0] == scores[record]
        own = positions[together.offsets[record] : together.offsets[record + 1]]
        assert np.array_equal(mixed.score_positions(alone), own)


def test_no_signal_gives_no_scaffold_even_with_repeated_loci(rng):
    study = study_of(*(random_strings(rng, 150) * 5 for _ in range(2)))
    study = replace(study, groups=np.arange(1500) % 150 + 150 * study.labels)
    model = fit(study)
    assert not model.weighted.scaffolds
    assert json.loads(files_of(model, study)["scaffolds.json"])["scaffolds"] == []
    again = Scaffolds.from_arrays(model.to_arrays(), RNA)
    assert not again.score_positions(study.sequences).any()


def test_a_rare_class_is_learned_and_scored_at_even_odds(rng):
    positives, _ = plant(rng, random_strings(rng, 40), "UGCAUG")
    model, unseen = fit(study_of(positives, random_strings(rng, 4000))), planted_study(rng, share=1)
    assert ((model.score(unseen.sequences) > 0) == unseen.labels).mean() > 0.9


def test_a_large_study_is_searched_on_a_sample_with_all_of_the_rarer_class(rng, monkeypatch):
    monkeypatch.setattr(search, "_SEARCH_RECORDS", 400)
    sample = search._sample(study_of(random_strings(rng, 50), random_strings(rng, 3000)), rng)
    assert sample.labels.sum() == 50 and 340 < len(sample) < 460


def test_a_signal_at_an_end_counts_only_in_centred_records(rng):
    def study():
        return study_of(
            [text + "AG" for text in random_strings(rng, 300, 99)], random_strings(rng, 300)
        )

    model, unseen = fit(study()), study()
    assert model.weighted.scaffolds[0].description.endswith("AG|")
    assert accuracy(model, unseen) > 0.9
    assert auroc(unseen.labels, model.score(unseen.sequences, centred=False)) < 0.6


def test_options_bound_the_model(rng):
    model = fit(spacing_study(rng, 300), max_scaffolds=1)
    assert [len(each.parts) for each in model.weighted.scaffolds] == [2]
    model = fit(planted_study(rng, "ACUAACGGAUUGCAUG"), scaffold_matrices=1)
    assert {len(each.parts) for each in model.weighted.scaffolds} == {1}


@pytest.mark.parametrize(
    ("positives", "controls"),
    [
        (["ACGU" * 9] * 9, ["ACGU" * 9] * 9),
        (["ACNGU" * 3], ["N" * 10]),
        (["A" * 10] * 30, ["C" * 999] * 30),
    ],
)
def test_degenerate_studies_give_finite_scores(positives, controls, rng):
    model = fit(study_of(positives, controls))
    assert np.isfinite(model.score(planted_study(rng, count=5).sequences)).all()


def test_a_seed_gives_one_model_with_any_threads_and_after_saving(rng):
    study = spacing_study(rng, 200)
    with limit_threads(1):
        first = fit(study)
    with limit_threads(3):
        second = Scaffolds.from_arrays(fit(study).to_arrays(), RNA)
    assert files_of(first, study) == files_of(second, study)
    assert np.array_equal(first.score(study.sequences), second.score(study.sequences))


@pytest.mark.parametrize(
    "name", ["widths", "sizes", "offsets", "spreads", "columns", "places", "deviations"]
)
def test_damaged_arrays_are_refused(mixed, name):
    arrays = mixed.to_arrays()
    for damaged in (arrays[name][1:], arrays[name] * -1000):
        with pytest.raises(ValueError):
            Scaffolds.from_arrays({**arrays, name: damaged}, RNA)


def test_a_common_motif_with_a_negative_weight_is_not_called_rarer(rng):
    study = planted_study(rng, "UGCAUG", count=200, share=1)
    words = [preferring(RNA.encode(word), 0.9) for word in ("UGCAUG", "GCAUG")]
    scaffolds = [Scaffold((PlacedMatrix(word),)) for word in words]
    weighted = WeightedScaffolds(scaffolds, np.array([2, -1.0]), *np.ones((2, 2)), 0)
    _, _, lowering, _ = model_section(explanation_of(Scaffolds(weighted, 101), study)).items
    (row,) = lowering.items[0].rows
    values = np.array([equation_3(scaffolds[1], text) for text in study.sequences.strings()])
    expected = values[study.labels].mean() / values[~study.labels].mean()
    assert lowering.title == "Scaffolds that lower the score"
    assert row[1:3] == (-1, pytest.approx(expected, rel=1e-3))
    assert expected > 2
