"""The fitted model, against planted words."""

import numpy as np
import pytest
import torch
from planted import plant, planted_study, random_strings, study_of

from ribolex.core.alphabet import RNA
from ribolex.core.errors import InputError, UsageError
from ribolex.core.metrics import auroc
from ribolex.core.sequences import Sequences
from ribolex.core.threads import limit_threads, thread_map
from ribolex.models.contexts import model as model_module
from ribolex.models.contexts.model import Contexts
from ribolex.options.models import ARCHITECTURES, ContextsSettings

WORD = "UGCAUG"


def fit(study, seed=0, **options):
    rng = np.random.default_rng(seed)
    return Contexts.fit(study, ContextsSettings.of(**options), rng=rng, device="cpu")


def accuracy(model, study):
    return auroc(study.labels, model.score(study.sequences))


@pytest.fixture(scope="module")
def model():
    return fit(planted_study(np.random.default_rng(1), share=1))


@pytest.fixture(scope="module", params=ARCHITECTURES)
def each_model(request):
    study = planted_study(np.random.default_rng(1), share=1)
    options = {"relabel_rounds": 1, "context_epochs": 2, "epoch_contexts": 4, "context_batch": 128}
    return fit(study, architecture=request.param, target_stride=2, flank_size=4, **options)


def test_it_separates_new_sequences_and_points_at_the_word(model, rng):
    positives, starts = plant(rng, random_strings(rng, 200), WORD)
    assert accuracy(model, study_of(positives, random_strings(rng, 200))) > 0.9
    best = model.score_positions(Sequences.from_strings(positives)).reshape(200, -1).argmax(axis=1)
    assert np.mean(np.abs(best - (np.array(starts) + 2.5)) <= 2) > 0.9


def test_every_architecture_learns_and_survives_its_file(each_model, rng):
    study = planted_study(rng, count=150, share=1)
    assert accuracy(each_model, study) > 0.65
    again = Contexts.from_arrays(each_model.to_arrays(), RNA)
    some = study.sequences.take(np.arange(10))
    assert (again.score(some) == each_model.score(some)).all()
    assert (again.score_positions(some) == each_model.score_positions(some)).all()


def test_position_scores_depend_only_on_the_letters_within_reach(each_model, rng):
    (string,), reach = random_strings(rng, 1, 300), each_model.reach
    alone = each_model.score_positions(Sequences.from_strings([string]))
    for shift in (1, 2, 1901):
        strings = ["ACG", random_strings(rng, 1, shift)[0] + string + "GG", ""]
        moved = each_model.score_positions(Sequences.from_strings(strings))[3 + shift : -2]
        assert (moved[reach:-reach] == alone[reach:-reach]).all()


def test_a_records_score_does_not_depend_on_the_others(each_model, rng):
    strings = [random_strings(rng, 1, length, "ACGUACGUN")[0] for length in (5, 101, 3000, 64)]
    together = each_model.score(Sequences.from_strings(strings))
    assert [each_model.score(Sequences.from_strings([s]))[0] for s in strings] == list(together)


def test_an_uncentred_score_ignores_where_the_word_lies(model, rng):
    string = WORD + random_strings(rng, 1, 95)[0]
    turned = Sequences.from_strings([string[-i:] + string[:-i] for i in range(0, 95, 7)])
    assert np.ptp(model.score(turned, centred=False)) < 1e-6
    assert np.ptp(model.score(turned)) > 0.1


def test_a_megabase_record_and_unknown_letters_get_finite_scores(model, rng):
    codes = rng.integers(4, size=1_000_000).astype(np.uint8)
    codes[500_000:600_000] = RNA.size
    sequences = Sequences.pack(codes, np.array([0, 500_100, 500_110, len(codes)]))
    assert np.isfinite(model.score(sequences)).all()
    assert np.isfinite(model.score_positions(sequences)).sum() == len(codes)


def test_a_gap_in_the_target_finds_a_bipartite_word(rng):
    def study(count):
        strings = random_strings(rng, count, 30)
        positives = [s[:10] + "UGC" + s[13:21] + "AUG" + s[24:] for s in strings]
        decoys = [
            s[:10] + "UGC" + s[13:24] + "AUG" + s[27:] for s in random_strings(rng, count, 30)
        ]
        return study_of(positives, decoys)

    training, test = study(500), study(200)
    options = {"target_size": 6, "flank_span": 0, "relabel_rounds": 1, "bag_score": "standard"}
    assert accuracy(fit(training, target_gap=8, **options), test) > 0.9
    assert accuracy(fit(training, **options), test) < 0.75


def test_a_hundred_controls_a_positive_and_mixed_lengths(rng):
    def strings(count):
        return [
            s[: rng.integers(40, 121)] for s in random_strings(rng, count, 120, "ACGU" * 20 + "N")
        ]

    model = fit(study_of(plant(rng, strings(60), WORD)[0], strings(6000)))
    assert accuracy(model, study_of(plant(rng, strings(200), WORD)[0], strings(200))) > 0.8
    assert model.history.kept.training.local_witness_rate > 0.3


def test_a_study_too_small_for_validation_keeps_the_last_round(rng):
    model = fit(study_of(random_strings(rng, 1), random_strings(rng, 2)), context_epochs=1)
    assert model.history.kept is model.history.stages[-1]


def test_fits_side_by_side_are_the_same_and_leave_pytorchs_generator_alone(rng):
    study, state = planted_study(rng, count=50), torch.get_rng_state()
    options = {"architecture": "cnn-gru", "relabel_rounds": 1, "context_epochs": 1}
    with limit_threads(2):
        models = thread_map(lambda seed: fit(study, seed, epoch_contexts=1, **options), [0, 0, 1])
    first, same, other = (model.score(study.sequences) for model in models)
    assert (first == same).all()
    assert (first != other).any()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("architecture", np.array([-1])),
        ("target_size", np.array([30])),
        ("flank_span", np.array([np.inf])),
        ("hidden_units", np.array([63])),
        ("bag_score", np.array([0, 1])),
        ("effects", np.full(1025, np.nan, np.float32)),
    ],
)
def test_arrays_that_are_no_model_are_refused(model, name, value):
    with pytest.raises((KeyError, ValueError)):
        Contexts.from_arrays(model.to_arrays() | {name: value}, RNA)


def test_refusals_name_the_option(rng, monkeypatch):
    study = planted_study(rng, count=20, length=20)
    with pytest.raises(InputError, match="--target-gap"):
        fit(study, target_gap=30)
    with pytest.raises(UsageError, match="--target-size"):
        ContextsSettings.of(target_size=1, target_gap=2)
    monkeypatch.setattr(model_module, "MOST_LISTED", 100)
    with pytest.raises(UsageError, match="--list-contexts"):
        fit(study, list_contexts="all")
