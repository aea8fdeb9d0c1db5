"""Settings: frozen dataclasses whose fields are also the options of the command line.

A field's default, help and limits are written once, with `option`. Modules that define settings
import nothing heavy, so that `--help` is instant.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, fields
from typing import TypeVar

from ribolex.core.errors import UsageError

Value = TypeVar("Value")

SHORTEST, LONGEST = 10, 10_000
"""The limits on the length of a record that a study learns from."""
MAX_LETTERS = 300_000_000
"""The most letters in all the positives of a study, and in all its controls."""


def option(
    default: Value,
    help: str,
    *,
    choices: Collection[str] = (),
    least: float | None = None,
    most: float | None = None,
) -> Value:
    """A field of type `int`, `float`, `str`, `bool`, `Path` or a tuple of one, or that or None."""
    return field(
        default=default, metadata={"help": help, "choices": choices, "least": least, "most": most}
    )


def flag(name: str) -> str:
    """How the command line spells a field's name."""
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Refuses values outside each option's limits."""

    def __post_init__(self) -> None:
        for spec in fields(self):
            given = getattr(self, spec.name)
            choices, least, most = (spec.metadata[key] for key in ("choices", "least", "most"))
            for value in given if isinstance(given, tuple) else () if given is None else (given,):
                if choices and value not in choices:
                    expected = "one of " + ", ".join(choices)
                elif least is not None and not value >= least:
                    expected = f"at least {least:,}"
                elif most is not None and not value <= most:
                    expected = f"at most {most:,}"
                else:
                    continue
                raise UsageError(f"{flag(spec.name)} must be {expected}, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class RunSettings(Settings):
    """Running"""

    seed: int = option(0, "seed of every random choice", least=0)
    threads: int | None = option(None, "threads to use (default: all usable cores)", least=1)
    device: str = option("auto", "where networks run: auto, cpu, cuda or cuda:N")
