"""Options that nearly every command has: how it runs, and with which atlas."""

import os
import re
from dataclasses import dataclass

from ribolex.core.errors import UsageError
from ribolex.io.source import PathLike, Source
from ribolex.options.base import Settings, option


@dataclass(frozen=True, kw_only=True)
class RunSettings(Settings):
    """Running"""

    seed: int = option(0, "seed of every random choice", least=0)
    threads: int | None = option(None, "threads to use (default: all usable cores)", least=1)
    device: str = option("auto", "where networks are trained: auto, cpu, cuda or cuda:N")

    def __post_init__(self) -> None:
        check_device(self.device)


def check_device(name: str) -> None:
    """Refuse a mistyped `--device` even where no network will run, and without loading PyTorch."""
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]?))?", str(name)):
        raise UsageError(f"--device must be auto, cpu, cuda or cuda:N, not {name!r}.")


def atlas_option() -> PathLike | None:
    return option(None, "another atlas than the packaged one, or none")


def names_atlas(given: object) -> bool:
    """Whether a model is given as `atlas` or `atlas:NAME`. A file of that name comes first."""
    if not isinstance(given, str | os.PathLike | Source):
        return False
    source = Source.of(given)
    is_file = any(path.is_file() for path in source.files())
    return str(source).partition(":")[0] == "atlas" and not is_file
