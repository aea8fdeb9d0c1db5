"""What the scanner learns from: frames with the network's scores, and regressions on them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ribolex.core.arrays import Bools, Codes, Floats, Ints, offsets_of
from ribolex.core.sequences import Sequences
from ribolex.models.locator.frames import Sample, word_codes
from ribolex.models.locator.plan import WORD
from ribolex.models.locator.scanner import Scanner


def subwords(length: int, place: int | None = None) -> Ints:
    """For every word, its middle subword, or the one that ends `place` letters before its end."""
    place = (WORD - length) // 2 if place is None else place
    return np.asarray(np.arange(4**WORD) // 4**place % 4**length)


@dataclass(frozen=True, eq=False)
class Lesson:
    records: Sequences
    words: Ints
    """Frame × place, as `word_codes` gives them."""
    labels: Bools
    logits: Floats
    targets: Floats
    """The logits, leaning to the true class."""
    weights: Floats
    control_words: Ints
    """How often the controls hold each word."""

    @classmethod
    def of(cls, frames: Codes, logits: Floats, sample: Sample, label_pull: float) -> Self:
        words, labels = word_codes(frames, WORD), sample.labels
        return cls(
            records=Sequences.pack(frames.ravel(), offsets_of([frames.shape[1]] * len(frames))),
            words=words,
            labels=labels,
            logits=logits,
            targets=logits + label_pull * (2 * labels - 1),
            # A frame that the network is sure of says little about the frames that need ranking.
            weights=sample.weights * (1.05 - np.tanh(logits / 2) ** 2),
            control_words=np.bincount(words[~labels].ravel(), minlength=4**WORD + 1)[:-1],
        )

    @property
    def width(self) -> int:
        return int(self.records.lengths[0])

    def counts(self, length: int, shares: Floats | None = None) -> Floats:
        """Frame × middle subword, over the known words. Each counts once, or for its share."""
        size, frames = 4**length + 1, len(self.words)
        cells = np.append(subwords(length), size - 1)[self.words] + size * np.c_[:frames]
        sums = np.bincount(cells.ravel(), None if shares is None else shares.ravel(), size * frames)
        return sums.reshape(frames, size)[:, :-1].astype(float)

    def surplus(self, length: int, shares: Floats | None = None) -> Floats:
        """The `counts`, less what as many of the controls' words would give."""
        counts = self.counts(length, shares)
        return np.asarray(counts - counts.sum(axis=1, keepdims=True) * self._usual(length))

    def effects(self, length: int, slopes: Floats) -> Floats:
        """Of each subword, from the slopes of its `surplus`. The controls' mean word has none."""
        return np.asarray(slopes - slopes @ self._usual(length))

    def _usual(self, length: int) -> Floats:
        return np.asarray(
            np.bincount(subwords(length), self.control_words) / self.control_words.sum()
        )

    def regress(self, features: Floats, targets: Floats, penalty: float) -> Floats:
        """The slopes of a weighted ridge regression with a free intercept."""
        roots = np.sqrt(self.weights)
        centred = (features - np.average(features, axis=0, weights=self.weights)) * roots[:, None]
        gram = centred.T @ centred + penalty * np.eye(features.shape[1])
        return np.linalg.solve(gram, centred.T @ (targets * roots))

    def levelled(self, scanner: Scanner) -> Scanner:
        """With the intercept that gives the frames the mean of their logits."""
        shortfall = np.average(self.logits - scanner.score(self.records), weights=self.weights)
        return replace(scanner, intercept=scanner.intercept + float(shortfall))
