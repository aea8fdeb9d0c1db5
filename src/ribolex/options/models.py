"""Options of each kind of model."""

from collections.abc import Set
from dataclasses import dataclass
from typing import NamedTuple

from ribolex.core.errors import UsageError
from ribolex.options.base import Settings, flag, group, option, option_fields


@dataclass(frozen=True, kw_only=True)
class LocatorSettings(Settings):
    """The locator model (--model locator)"""

    locator_channels: int = option(32, "channels of each layer", least=4, most=256)
    locator_steps: int | None = option(
        None,
        "training steps of each fold (default: by the size of the data)",
        least=1,
        most=100_000,
    )


ARCHITECTURES = ("nn-bow", "nn-embed", "cnn", "cnn-lstm", "cnn-bilstm", "cnn-gru")
BAG_SCORES = ("collective", "standard")


@dataclass(frozen=True, kw_only=True)
class ContextsSettings(Settings):
    """The contexts model (--model contexts)"""

    target_size: int = option(5, "nucleotides in a context's target k-mer", least=1, most=7)
    target_stride: int = option(1, "nucleotides from one target to the next", least=1, most=100)
    target_gap: int = option(
        0, "nucleotides to skip in the middle of the target, for bipartite motifs", least=0, most=50
    )
    flank_size: int = option(5, "nucleotides in each k-mer of a flank", least=1, most=7)
    flank_stride: int = option(
        5, "nucleotides from one k-mer of a flank to the next", least=1, most=20
    )
    flank_span: int = option(5, "k-mers in each flank", least=0, most=20)

    architecture: str = option(
        "nn-embed", "the network that scores contexts", choices=ARCHITECTURES
    )
    embedding_size: int = option(16, "numbers that stand for a k-mer", least=1, most=128)
    hidden_units: int = option(128, "units of the hidden layer", least=1, most=2048)
    context_batch: int = option(512, "contexts in a training step", least=1, most=8192)
    context_epochs: int = option(4, "epochs of each fit", least=1, most=100)
    epoch_contexts: int = option(
        16, "contexts that an epoch draws for each sequence", least=1, most=200
    )
    tune: int = option(
        0, "random combinations of layer sizes, batch and epochs to try", least=0, most=200
    )

    relabel: str = option(
        "new-fit", "start each round afresh, or from the last", choices=("new-fit", "re-fit")
    )
    relabel_threshold: float = option(
        0.5, "the least score of a positive context", least=0.01, most=0.99
    )
    relabel_rounds: int = option(3, "the most rounds of relabeling", least=0, most=50)
    relabel_stop: str = option(
        "rounds",
        "stop only after the last round, or also on convergence or at the first overfitting",
        choices=("rounds", "convergence", "overfitting"),
    )
    converged_share: float = option(
        0.02, "converged: a round changes less than this share of the labels", least=0, most=1
    )
    overfitting_gap: float = option(
        0.1, "overfitting: training and validation AUPR differ by more", least=0, most=1
    )
    keep_round: str = option(
        "best", "the round to keep: the best on validation, or the last", choices=("best", "last")
    )
    bag_score: str = option(
        "collective",
        "a sequence's score: the mean of its contexts' (collective) or the highest (standard)",
        choices=BAG_SCORES,
    )
    list_contexts: str = option(
        "regions", "write one context for each region, or all", choices=("regions", "all")
    )

    def __post_init__(self) -> None:
        if self.target_gap and self.target_size < 2:
            raise UsageError("--target-gap needs a --target-size of at least 2.")


@dataclass(frozen=True, kw_only=True)
class ScaffoldsSettings(Settings):
    """The scaffolds model (--model scaffolds)"""

    scaffold_matrices: int = option(3, "most weight matrices in one scaffold", least=1, most=8)
    max_scaffolds: int = option(250, "most scaffolds in the model", least=1, most=1000)
    scaffold_rounds: int = option(
        40, "most rounds of proposing and choosing scaffolds", least=1, most=10_000
    )


FIRST_STATES = 3
MOST_STATES = 100
MAX_FOLDS = 30


@dataclass(frozen=True, kw_only=True)
class HmmSettings(Settings):
    """The hidden Markov model (--model hmm)"""

    topology: str = option(
        "ambiguous",
        "grow by splitting the most ambiguous state or a most connected one, or fit one fully"
        " connected HMM of --states states",
        choices=("ambiguous", "connected", "full"),
    )
    states: int = option(
        48,
        "most states to grow to, besides the background; the exact number for --topology full",
        least=FIRST_STATES,
        most=MOST_STATES,
    )
    hmm_starts: int = option(18, "random starts of Baum-Welch at each size", least=1, most=200)
    sizes_past_best: int = option(
        5,
        "sizes to try after the best one so far, or half its states if that is more",
        least=1,
        most=MOST_STATES,
    )
    transition_smoothing: float = option(
        0.01,
        "probability given to a new state's other transitions; any left below it are deleted",
        least=1e-6,
        most=0.2,
    )
    convergence_radius: float = option(
        0.001,
        "Baum-Welch stops when no probability moves further; rarer transitions are deleted",
        least=1e-6,
        most=0.2,
    )


class ModelKind(NamedTuple):
    settings: type[Settings]
    alphabets: tuple[str, ...] = ("rna",)


MODELS = {
    "locator": ModelKind(LocatorSettings),
    "contexts": ModelKind(ContextsSettings),
    "scaffolds": ModelKind(ScaffoldsSettings),
    "hmm": ModelKind(HmmSettings, ("rna", "protein")),
}
"""`models` has the class of each."""


@dataclass(frozen=True, kw_only=True)
class ModelSettings(Settings):
    """Model"""

    model: str = option("locator", "the kind of model", choices=tuple(MODELS))
    folds: int | str | None = option(
        None, "folds to cross-fit, or 'all' for each group of chromosomes (default: by model)"
    )
    locator: LocatorSettings = group(LocatorSettings)
    contexts: ContextsSettings = group(ContextsSettings)
    scaffolds: ScaffoldsSettings = group(ScaffoldsSettings)
    hmm: HmmSettings = group(HmmSettings)

    def __post_init__(self) -> None:
        if self.folds not in (None, "all", *map(str, range(2, MAX_FOLDS + 1))):
            raise UsageError(f"--folds must be 2 to {MAX_FOLDS} or 'all', not {self.folds!r}.")

    @property
    def own(self) -> Settings:
        """The options of the chosen kind of model."""
        held = (self.locator, self.contexts, self.scaffolds, self.hmm)
        return next(each for each in held if isinstance(each, MODELS[self.model].settings))

    def check(self, given: Set[str], alphabet: str) -> None:
        for name in given & self.unused_options():
            owner = next(m for m, kind in MODELS.items() if name in option_fields(kind.settings))
            raise UsageError(f"{flag(name)} is an option of --model {owner} only.")
        able = [model for model, kind in MODELS.items() if alphabet in kind.alphabets]
        if self.model not in able:
            raise UsageError(f"--alphabet {alphabet} needs --model {' or '.join(able)}.")

    def fold_count(self, default: int) -> int | None:
        return None if self.folds == "all" else int(self.folds or default)

    def unused_options(self) -> set[str]:
        """The options of the other kinds of model."""
        others = (kind.settings for model, kind in MODELS.items() if model != self.model)
        return {name for settings in others for name in option_fields(settings)}
