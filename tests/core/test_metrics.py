import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from ribolex.core.metrics import Ranking


def test_areas_agree_with_scikit_learn_under_ties_and_weights(rng):
    labels, weights = rng.random(500) < 0.3, rng.poisson(1, 500).astype(float)
    scores = np.round(rng.normal(labels), 1)
    assert Ranking(labels, scores).areas(weights) == pytest.approx(
        (
            roc_auc_score(labels, scores, sample_weight=weights),
            average_precision_score(labels, scores, sample_weight=weights),
        )
    )
