"""The contexts model: a sequence is a bag of contexts, and is bound as far as they are."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Self

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import Alphabet
from ribolex.core.arrays import Array, Floats, Ints
from ribolex.core.errors import InputError, UsageError
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.core.threads import chunks
from ribolex.models.contexts.decomposition import (
    NEAR,
    Bags,
    Syntax,
    around_letters,
    around_rings,
    decompose,
)
from ribolex.models.contexts.scorer import Design, TrainedNetwork, bag_logits
from ribolex.models.protocol import Explanation, Fold, Model, require_pytorch, require_shapes
from ribolex.options.models import ARCHITECTURES, BAG_SCORES, ContextsSettings
from ribolex.study.folds import holdout
lazy from ribolex.models.contexts.fitting import History, LabelledBags, Relabeler
lazy from ribolex.models.contexts.heldout import explain_folds
lazy from ribolex.models.training import on_device

VALIDATION_SHARE = 0.1
MOST_LISTED = 5_000_000

_SIZES = (*(field.name for field in fields(Syntax)), "embedding_size", "hidden_units")
_CHOICES = {"architecture": ARCHITECTURES, "bag_score": BAG_SCORES}

type _Stages = History | None
"""An alias, since a field's own annotation would load PyTorch as the class is made."""


@dataclass(frozen=True, eq=False)
class Contexts(Model):
    """The network of one round of relabeling."""

    folds = 3
    ensemble = True

    syntax: Syntax
    network: TrainedNetwork
    effects: Floats
    """What each token adds to a context's logit, on average."""
    bag_score: str
    history: _Stages = None
    """Every stage of the fit. A model file does not keep it."""

    @property
    def reach(self) -> int:
        return self.syntax.reach

    @property
    def min_length(self) -> int:
        return self.syntax.width

    @classmethod
    def fit(cls, study: Study, settings: ContextsSettings, *, rng: Generator, device: str) -> Self:
        require_pytorch()
        syntax = Syntax.of(settings)
        labelled = LabelledBags(decompose(study.sequences, syntax), study.labels, study.weights)
        if settings.list_contexts == "all" and labelled.bags.context_count > MOST_LISTED:
            raise UsageError(
                f"--list-contexts all would write over {MOST_LISTED:,} contexts. "
                "Leave it out, or raise --target-stride."
            )
        usable = labelled.bags.counts > 0
        if not labelled.take(usable).has_both:
            raise InputError(
                f"No bound sequence, or no control, is as long as the target ({syntax.width} nt). "
                "Lower --target-size or --target-gap."
            )
        aside = holdout(study, VALIDATION_SHARE, rng=rng)
        training, validation = labelled.take(usable & ~aside), labelled.take(usable & aside)
        if not (training.has_both and validation.has_both):
            training, validation = labelled.take(usable), labelled.take(np.zeros_like(usable))
        with on_device(device) as place:
            history = Relabeler(training, validation, settings, rng=rng, device=place).run()
        network = history.kept.network
        effects = word_effects(network, training.bags, rng=rng)
        return cls(syntax, network, effects, settings.bag_score, history)

    def score(self, sequences: Sequences, *, centred: bool = True) -> Floats:
        bags = (decompose if centred else around_rings)(sequences, self.syntax)
        return bag_logits(self.network.context_logits(bags), bags.offsets, self.bag_score)

    def score_positions(self, sequences: Sequences) -> Floats:
        return position_scores(self.network, self.effects, around_letters(sequences, self.syntax))

    def to_arrays(self) -> dict[str, Array]:
        design = self.network.design
        numbers = {
            **asdict(self.syntax),
            "embedding_size": design.embedding,
            "hidden_units": design.units,
            "architecture": ARCHITECTURES.index(design.architecture),
            "bag_score": BAG_SCORES.index(self.bag_score),
        }
        return {
            **{name: np.array([number], np.int64) for name, number in numbers.items()},
            **{f"network.{name}": values for name, values in self.network.weights.items()},
            "effects": self.effects,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], alphabet: Alphabet) -> Self:
        settings = _read_settings(arrays)
        syntax = Syntax.of(settings)
        weights = {
            name.removeprefix("network."): arrays[name].astype(np.float32)
            for name in arrays
            if "network." in name
        }
        network = TrainedNetwork(Design.of(settings), weights)
        network.check(syntax)
        require_shapes(arrays, {"effects": (syntax.vocabulary,)})
        return cls(syntax, network, arrays["effects"].astype(np.float32), settings.bag_score)

    @classmethod
    def explain(cls, folds: Sequence[Fold[Self]], *, signal: bool, rng: Generator) -> Explanation:
        histories = [(fold.model.history, fold) for fold in folds if fold.model.history]
        return explain_folds(histories, signal=signal, rng=rng)


def _read_settings(arrays: Mapping[str, Array]) -> ContextsSettings:
    """The settings that shape a saved model, held to the limits of the options."""
    try:
        options = {name: int(arrays[name].item()) for name in _SIZES} | {
            name: dict(enumerate(choices))[arrays[name].item()]
            for name, choices in _CHOICES.items()
        }
        return ContextsSettings.of(**options)
    except (UsageError, OverflowError) as error:
        raise ValueError(str(error)) from error


_BACKGROUNDS = 128
CONTEXT_WEIGHT = 0.5
"""The share of a context's logit that goes to the letter at its centre."""


def word_effects(network: TrainedNetwork, bags: Bags, *, rng: Generator) -> Floats:
    """How far each token raises the logit, on average, when put into a slot of real contexts."""
    syntax = bags.syntax
    backgrounds = bags.gather(rng.integers(bags.context_count, size=_BACKGROUNDS))
    effects = np.zeros(syntax.vocabulary, np.float32)
    for form, first in enumerate(syntax.first_tokens[:-1]):
        words = np.arange(first, syntax.first_tokens[form + 1])
        slots = np.resize(np.flatnonzero(syntax.slot_forms == form), _BACKGROUNDS)
        means = _substituted(network, backgrounds, slots, words).mean(axis=1)
        effects[words] = means - means.mean()
    return effects


def _substituted(network: TrainedNetwork, backgrounds: Ints, slots: Ints, words: Ints) -> Floats:
    """Word × background: the logit with that word in the background's slot."""

    def tokens_of(cases: Ints) -> Ints:
        word, background = np.divmod(cases, len(backgrounds))
        tokens: Ints = backgrounds[background]
        tokens[np.arange(len(cases)), slots[background]] = words[word]
        return tokens

    return network.logits(len(words) * len(backgrounds), tokens_of).reshape(len(words), -1)


def position_scores(network: TrainedNetwork, effects: Floats, bags: Bags) -> Floats:
    """For `around_letters` bags: the effects of the words near each letter, and its context's.

    A context scores high wherever a site lies in it, so its own score cannot say where the site is.
    """
    syntax = bags.syntax
    scores = network.context_logits(bags) * np.float32(CONTEXT_WEIGHT)
    for chunk in chunks(len(scores), 2**16):
        middles = bags.places(np.arange(chunk.start, chunk.stop)) + syntax.width // 2
        for tokens, (size, gap) in zip(bags.tokens, syntax.forms, strict=True):
            starts = middles - (size + gap) // 2
            for step in range(-NEAR, NEAR + 1):
                weighted = effects * np.float32(1 - abs(step) / (NEAR + 1))
                scores[chunk] += weighted.take(tokens.take(starts + step))
    return scores
