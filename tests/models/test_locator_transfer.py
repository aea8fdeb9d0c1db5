"""The locator gains from what an atlas knows, and not from what it remembers."""

from dataclasses import dataclass

import numpy as np
import pytest
from planted import planted_study, random_strings, study_of

from ribolex.core.metrics import auroc
from ribolex.models.atlas.network import Members, Outputs, Sketch
from ribolex.models.locator.frames import FrameSample, word_codes
from ribolex.models.locator.model import Locator, Transfer
from ribolex.options.models import LocatorSettings

KNOWN = int("321032", 4)  # UGCAUG


@dataclass
class Member:
    """Its outputs are: whether a window holds the word, whether it was trained on it, a quirk of
    its own, and noise."""

    quirk: float
    remembered: set

    def outputs(self, windows):
        knows = (word_codes(windows, 6) == KNOWN).any(axis=1)
        recalls = [window.tobytes() in self.remembered for window in windows]
        values = np.column_stack(
            [knows, recalls, np.full(len(windows), self.quirk), windows[:, :9] % 2]
        )
        return Outputs(values, values)


def atlas_of(windows, groups, rng):
    """As if trained on these windows, and on some others in each group."""
    windows = np.vstack([windows, rng.integers(4, size=(300, 101)).astype(np.uint8)])
    groups = np.append(groups, np.arange(300) % 3).astype(int)
    members = [Member(i, {each.tobytes() for each in windows[groups != i]}) for i in range(3)]
    return Members(members, Sketch.of(windows, groups))


def test_a_small_study_gains_from_a_motif_that_the_atlas_knows(rng):
    atlas = atlas_of(np.zeros((0, 101), np.uint8), [], rng)
    study, fresh = (planted_study(rng, count=count, share=0.6) for count in (15, 500))

    def accuracy(atlas):
        model = Locator.fit(study, LocatorSettings(), rng=rng, device="cpu", atlas=atlas)
        return auroc(fresh.labels, model.score(fresh.sequences))

    assert accuracy(atlas) > accuracy(None) + 0.03


@pytest.mark.parametrize("groups", [[1], [0, 2], [0, 1, 2]])
def test_sites_that_the_atlas_trained_on_are_not_told_from_new_sequence(rng, groups):
    """Sites of one chromosome all need one member, which must not mark them out."""
    study = study_of(random_strings(rng, 1200), random_strings(rng, 1200))
    atlas = atlas_of(study.positives.codes.reshape(-1, 101), rng.choice(groups, 1200), rng)
    training, heldout = study.take(np.arange(0, 2400, 2)), study.take(np.arange(1, 2400, 2))
    transfer, trust, _ = Transfer.fit(atlas, FrameSample.of(training, 101, rng))
    assert auroc(heldout.labels, transfer.score(heldout.sequences, centred=True)) < 0.55
    assert trust < 0.8
