import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

from ribolex.core.metrics import Ranking
from ribolex.core.statistics import false_discovery_rates, grouped_z, log10_tail, mid_ranks


def test_areas_agree_with_scikit_learn_under_ties_and_weights(rng):
    labels, weights = rng.random(500) < 0.3, rng.poisson(1, 500).astype(float)
    scores = np.round(rng.normal(labels), 1)
    assert Ranking(labels, scores).areas(weights) == pytest.approx(
        (
            roc_auc_score(labels, scores, sample_weight=weights),
            average_precision_score(labels, scores, sample_weight=weights),
        )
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
