"""Algorithms 2 and 3, and the random search."""

import numpy as np
import pytest
import torch
from planted import planted_study
from sklearn.metrics import average_precision_score

from ribolex.core.errors import InputError
from ribolex.models.contexts import fitting
from ribolex.models.contexts.decomposition import Syntax, decompose
from ribolex.models.contexts.fitting import (
    LabelledBags,
    Relabeler,
    StageEvaluator,
    TuningTrial,
    choose,
)
from ribolex.models.contexts.scorer import Design
from ribolex.options.models import ContextsSettings


def sides(share=0.8):
    study = planted_study(np.random.default_rng(1), count=250, share=share)
    labelled = LabelledBags(decompose(study.sequences, Syntax.of(ContextsSettings())), study.labels)
    aside = np.arange(len(study)) % 5 == 0
    return labelled.take(~aside), labelled.take(aside)


def learn(training, validation, **options):
    settings = ContextsSettings.of(**{"context_epochs": 2, **options})
    rng = np.random.default_rng(0)
    return Relabeler(training, validation, settings, rng=rng, device=torch.device("cpu")).run()


@pytest.fixture
def fits(monkeypatch):
    """The starting weights and the labels of each fit to contexts."""
    seen, fit_contexts = [], fitting.fit_contexts

    def spy(network, training, labels, **options):
        seen.append((network.table.detach().clone(), labels.copy()))
        fit_contexts(network, training, labels, **options)

    monkeypatch.setattr(fitting, "fit_contexts", spy)
    return seen


def test_each_round_learns_the_last_ones_labels_and_unbound_contexts_never_change(fits):
    training, validation = sides()
    history = learn(training, validation, relabel_threshold=0.4)
    bound = np.repeat(training.bound, 97)
    inherited, *rounds = (labels for _, labels in fits)
    assert (inherited == bound).all()
    assert [stage.round for stage in history.stages] == [None, 0, 1, 2, 3]
    for teacher, labels in zip(history.stages[1:-1], rounds, strict=True):
        high = 1 / (1 + np.exp(-teacher.network.context_logits(training.bags))) >= 0.4
        assert high[~bound].any(), "some unbound contexts must be tempting"
        assert not labels[~bound].any()
        assert (labels[bound] == high[bound]).all()
    assert (rounds[1] & ~rounds[0]).any(), "a demoted context may return"
    assert history.stages[2].changed == pytest.approx((rounds[1] != rounds[0])[bound].mean())


@pytest.mark.parametrize("relabel", ["new-fit", "re-fit"])
def test_only_a_refit_starts_from_the_last_network(fits, relabel):
    history = learn(*sides(), relabel=relabel, relabel_rounds=2)
    before = [history.stages[each].network.weights["table"] for each in (0, 2)]
    continued = [
        np.array_equal(start, last) for (start, _), last in zip(fits[1:], before, strict=True)
    ]
    assert continued == [relabel == "re-fit"] * 2


def test_witness_rates_fall_and_the_best_round_on_validation_is_kept():
    history = learn(*sides())
    inherited, _, *rounds = history.stages
    assert rounds[-1].validation.local_witness_rate < inherited.validation.local_witness_rate < 1
    areas = [stage.validation.bag_aupr["collective"] for stage in rounds]
    assert history.kept is rounds[np.argmax(areas)]
    assert learn(*sides(), keep_round="last").kept.round == 3


def test_relabeling_stops_once_few_labels_change():
    history = learn(*sides(), relabel_stop="convergence", converged_share=0.07, relabel_rounds=12)
    *earlier, last = (stage.changed for stage in history.stages[2:])
    assert history.ending == "convergence"
    assert last < 0.07 <= min(earlier)


def test_relabeling_stops_at_the_first_overfitting():
    options = {"relabel_stop": "overfitting", "overfitting_gap": 0.25}
    noise = learn(*sides(share=0), **options)
    assert (noise.ending, noise.stages[-1].round) == ("overfitting", 1)
    assert learn(*sides(share=1), **options).ending == "rounds"


def test_without_a_round_the_fit_to_inherited_labels_is_kept():
    assert learn(*sides(), relabel_rounds=0).kept.round is None
    emptied = learn(*sides(share=0), relabel_threshold=0.99)
    assert (emptied.ending, emptied.kept.round) == ("no positive context", None)


def test_measures_follow_the_papers_definitions(rng):
    training, validation = sides()
    _, zero, first, *_ = learn(training, validation, relabel_rounds=1).stages
    judge = StageEvaluator(validation, 0.5, rng=rng)
    judge.measure(zero.network, relabel=True)
    found = judge.measure(first.network)
    before, scores = (
        1 / (1 + np.exp(-stage.network.context_logits(validation.bags).astype(float)))
        for stage in (zero, first)
    )
    bound, bags = validation.bound, scores.reshape(-1, 97)
    agreement = average_precision_score((before >= 0.5) & np.repeat(bound, 97), scores)
    assert found.instance_aupr == pytest.approx(agreement)
    assert found.bag_aupr == pytest.approx(
        {
            "collective": average_precision_score(bound, bags.mean(axis=1)),
            "standard": average_precision_score(bound, bags.max(axis=1)),
        }
    )
    assert found.global_witness_rate == pytest.approx((bags >= 0.5).mean())
    assert found.local_witness_rate == pytest.approx((bags[bound] >= 0.5).mean())


def test_the_choice_is_the_best_under_the_first_threshold_that_admits_any(rng):
    design = Design("nn-embed", 8, 16, 32, 2)
    for _ in range(50):
        scores = rng.uniform(0.7, 0.9, 8)
        trials = [TuningTrial(design, score + rng.uniform(-0.01, 0.06), score) for score in scores]
        threshold = 0.005
        while not (admitted := [trial for trial in trials if trial.gap < threshold]):
            threshold += 0.005
        assert choose(trials) is max(admitted, key=lambda trial: trial.validation)


def test_tuning_fits_the_designs_that_it_chose(monkeypatch):
    for name, values in {"UNITS": (16, 32), "BATCHES": (256, 512), "EPOCHS": (2,)}.items():
        monkeypatch.setattr(fitting, name, values)
    training, validation = sides()
    history = learn(training, validation, tune=3, relabel_rounds=1)
    assert len({trial.design for trial in history.trials["contexts"]}) == 3
    assert history.kept.network.design == choose(history.trials["contexts"]).design
    assert history.baseline.design == choose(history.trials["baseline"]).design
    with pytest.raises(InputError, match="--tune needs validation"):
        learn(training, validation.take(validation.bound), tune=3)
