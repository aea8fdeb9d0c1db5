"""Two conditions whose mix of region types differs, which their weights even out."""

from dataclasses import replace

import numpy as np
import pytest
from planted import random_strings, study_of

from ribolex.core.sequences import Sequences
from ribolex.models import model_class
from ribolex.options.models import ContextsSettings, HmmSettings, ScaffoldsSettings

SETTINGS = {
    "contexts": ContextsSettings.of(relabel_rounds=0, context_epochs=1),
    "scaffolds": ScaffoldsSettings(scaffold_rounds=3),
    "hmm": HmmSettings.of(states=4, hmm_starts=2),
}


@pytest.mark.parametrize("kind", SETTINGS)
def test_weights_keep_a_model_from_learning_the_mix(kind, rng):
    def sequences(au_rich, plain):
        return random_strings(rng, au_rich, 30, "AAAUUUCG") + random_strings(rng, plain, 30)

    def preference(study):
        model = model_class(kind).fit(study, SETTINGS[kind], rng=rng, device="cpu")
        scores = model.score(Sequences.from_strings(sequences(200, 200)))
        return scores[:200].mean() - scores[200:].mean()

    study = study_of(sequences(800, 200), sequences(200, 800))
    weights = np.repeat([0.25, 1, 1, 0.25], [800, 200, 200, 800])
    assert abs(preference(replace(study, weights=weights))) < preference(study) / 3
