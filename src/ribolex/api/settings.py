"""Options that belong to a whole workflow."""

from dataclasses import dataclass

from ribolex.core.errors import UsageError
from ribolex.options.base import Settings, option
from ribolex.options.models import MODELS

MAX_FOLDS = 30


@dataclass(frozen=True, kw_only=True)
class InputSettings(Settings):
    """Positives"""

    alphabet: str = option("rna", "what the sequences are", choices=("rna", "protein"))
    coding_exons: bool = option(
        False, "take the internal coding exons of --genome and --annotation as the positives"
    )
    nonredundant: bool | None = option(
        None, "keep one of each cluster of similar positives (default: only for --coding-exons)"
    )


@dataclass(frozen=True, kw_only=True)
class ModelSettings(Settings):
    """Model"""

    model: str = option("locator", "the kind of model", choices=tuple(MODELS))
    folds: str | None = option(
        None, "folds to cross-fit, or 'all' for each group of chromosomes (default: by model)"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds not in (None, "all", *map(str, range(2, MAX_FOLDS + 1))):
            raise UsageError(f"--folds must be 2 to {MAX_FOLDS} or 'all', not {self.folds!r}.")

    def fold_count(self, default: int) -> int | None:
        return None if self.folds == "all" else int(self.folds or default)


@dataclass(frozen=True, kw_only=True)
class BatchSettings(Settings):
    """Batch"""

    scheduler: str | None = option(None, "address of a Dask scheduler to run the rows on")
    workers: int | None = option(
        None, "local processes (default: one a thread, as memory allows)", least=1, most=1024
    )
