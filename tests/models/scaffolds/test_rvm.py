import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression

from ribolex.models.scaffolds.rvm import _LABEL_NOISE, RelevanceMachine, _Evidence, _likeness


def choose(values, labels, *, cost=6.0, most=50):
    machine, count = RelevanceMachine(labels, np.ones(len(labels))), len(values)
    chosen = machine.select(values, np.full(count, cost), most=most)
    return machine, chosen


@pytest.fixture
def problem(rng):
    """Forty functions, of which the first three decide the labels."""
    values = rng.normal(size=(40, 2000)).astype(np.float32)
    return values, rng.logistic(size=2000) < np.array([1.5, -1, 0.5]) @ values[:3]


def test_only_the_relevant_functions_survive(problem):
    machine, chosen = choose(*problem)
    assert chosen.tolist() == [0, 1, 2]
    np.testing.assert_allclose(machine.weights[1:], [1.5, -1, 0.5], atol=0.2)


def test_a_full_model_keeps_the_strongest(problem):
    assert choose(*problem, most=2)[1].tolist() == [0, 1]


def test_weights_are_the_mode_under_each_weights_own_prior(problem):
    machine, _ = choose(*problem)
    labels, scales = problem[1], np.sqrt(machine.variances)
    peer = LogisticRegression(fit_intercept=False, tol=1e-8).fit(
        np.tile(machine.values.T * scales, (2, 1)),
        np.append(labels, ~labels),
        sample_weight=np.repeat([1 - _LABEL_NOISE, _LABEL_NOISE], len(labels)),
    )
    np.testing.assert_allclose(machine.weights, peer.coef_[0] * scales, atol=0.01)


def test_a_better_twin_replaces_its_rival_and_never_joins_it(problem, rng):
    values, labels = problem
    blurred = values[:1] + 0.4 * rng.normal(size=(1, 2000)).astype(np.float32)
    machine, _ = choose(blurred, labels)
    before = machine.evidence
    assert machine.select(values[:1], np.full(2, 6.0), most=50).tolist() == [1]
    assert machine.evidence > before


def test_a_favoured_candidate_replaces_a_slightly_better_twin_for_good(problem, rng):
    values, labels = problem
    blurred = values[:1] + 0.2 * rng.normal(size=(1, 2000)).astype(np.float32)
    for favour, expected in ((0, [0]), (100, [1])):
        machine, _ = choose(values[:1], labels)
        assert machine.select(blurred, np.full(2, 6.0), most=50, favour=favour).tolist() == expected


def test_a_perfect_classifier_is_not_pruned(rng):
    labels = np.arange(100) < 50
    machine, _ = choose(np.where(labels, 1, -1).astype(np.float32)[None], labels, cost=20)
    for _ in range(5):
        noise = rng.normal(size=(3, 100)).astype(np.float32)
        assert machine.select(noise, np.full(4, 20.0), most=50).tolist() == [0]


def test_variances_maximise_the_marginal_likelihood(rng):
    values = np.vstack([np.ones(60), rng.normal(size=(6, 60))])
    targets = values[1:4].T @ [2, -1, 0.8] + rng.normal(size=60)
    gram, zeros = values @ values.T, np.zeros(7)
    pool = _Evidence(
        gram.copy(), values @ targets, zeros.copy(), zeros + 1e-9, zeros, zeros + 1, _likeness(gram)
    )
    pool._set(0, 1.0)
    while pool.improve(most=6):
        pass

    def likelihood(variances):
        return multivariate_normal(cov=np.eye(60) + values.T * variances @ values).logpdf(targets)

    assert pool.variances[1:4].all()
    for index in np.flatnonzero(pool.variances)[1:]:
        for factor in (0, 0.5, 2):
            changed = np.where(np.arange(7) == index, factor, 1) * pool.variances
            assert likelihood(changed) < likelihood(pool.variances)
