import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge

from ribolex.core.statistics import (
    binomial_z,
    false_discovery_rates,
    fit_logistic,
    fit_ridge,
    grouped_z,
    is_significant,
    log10_tail,
    mid_ranks,
)


def test_repeating_each_record_in_its_group_adds_no_evidence(rng):
    labels, groups = rng.random(200) < 0.5, np.arange(200)
    values = rng.random(200) + 0.2 * labels
    repeated = (np.repeat(each, 5) for each in (values, labels, groups))
    assert grouped_z(*repeated) == pytest.approx(grouped_z(values, labels, groups))


def test_grouped_z_is_standard_normal_under_the_null(rng):
    groups = np.repeat(np.arange(150), rng.integers(1, 8, 150))
    zs = [
        grouped_z(rng.random(150)[groups], (rng.random(150) < 0.3)[groups], groups)
        for _ in range(600)
    ]
    assert stats.kstest(zs, "norm").pvalue > 0.01


@pytest.mark.parametrize("z", [-3, 0, 2.5, 29, 31, 200])
def test_tail_agrees_with_scipy(z):
    assert log10_tail(z) == pytest.approx(stats.norm.logsf(z) / np.log(10), abs=1e-9)


def test_a_small_class_without_a_rare_word_is_little_evidence():
    labels, holds = np.arange(1060) < 1000, (np.arange(1060) < 50).astype(float)
    exact = stats.fisher_exact([[50, 950], [0, 60]], "greater").pvalue
    assert 10 ** log10_tail(grouped_z(holds, labels, np.arange(1060))) > exact / 2


def test_q_values_and_ranks_are_scipys(rng):
    p = (rng.random((3, 200)) ** 4).round(3)
    assert false_discovery_rates(p) == pytest.approx(stats.false_discovery_control(p, axis=1))
    assert false_discovery_rates(p[0, :0]).size == 0
    assert 200 * mid_ranks(p[0]) + 0.5 == pytest.approx(stats.rankdata(p[0]))


@pytest.mark.parametrize("start", [None, np.array([30.0, 30, -30])], ids=["zero", "far"])
def test_logistic_fits_agree_with_scikit_learn_from_any_start(rng, start):
    features, weights = rng.normal(size=(300, 3)), rng.uniform(0.2, 3, 300)
    labels = rng.logistic(size=300) < features @ [2, -1, 0]
    peer = LogisticRegression(alpha=4, fit_intercept=False, tol=1e-10)
    peer.fit(features, labels, sample_weight=weights)
    fit = fit_logistic(features, labels, weights, 4, start=start)
    assert fit.slopes == pytest.approx(peer.coef_[0], abs=1e-6)
    assert fit.logits == pytest.approx(peer.decision_function(features), abs=1e-5)


def test_a_logistic_fit_to_counts_gives_their_log_odds_ratio():
    features, successes, trials = np.array([[1, 0], [1, 1]]), [10, 45], np.array([100.0, 60])
    fit = fit_logistic(features, successes / trials, trials, 0)
    assert fit.slopes == pytest.approx(np.log([1 / 9, 27]))


def test_ridge_fits_agree_with_scikit_learn(rng):
    features, weights = rng.normal(3, size=(100, 4)), rng.uniform(0.2, 3, 100)
    targets = rng.normal(features @ [1, -2, 0, 3] + 5)
    expected = Ridge(7).fit(features, targets, sample_weight=weights).coef_
    assert fit_ridge(features, targets, weights, 7) == pytest.approx(expected)


def test_binomial_z_is_the_signed_root_of_the_g_statistic():
    g = stats.power_divergence([10, 90], [25, 75], lambda_="log-likelihood").statistic
    assert binomial_z(np.array([10.0]), 100, 0.25) == pytest.approx([-np.sqrt(g)])


def test_significance_allows_for_the_number_of_tests():
    z = stats.norm.isf(0.01 / 50)
    assert is_significant(z + 0.01, 50)
    assert not is_significant(z - 0.01, 50)
