"""From flat options (keywords, command-line words or a manifest's cells) to settings."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields
from numbers import Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, NamedTuple, TypeVar, cast, get_args, get_origin, get_type_hints

from ribolex.api.settings import ModelSettings
from ribolex.core.errors import UsageError
from ribolex.options.base import Settings, flag
from ribolex.options.models import MODELS

Chosen = TypeVar("Chosen", bound=Settings)

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NOUNS = {int: "a whole number", float: "a number", bool: "true or false", Path: "a path"}
_DECIMAL_COMMA = re.compile(r"^(-?\d+),(?!\d{3}$)(\d+)$")
"""Not as in 1,200, where the comma may part thousands."""


class OptionType(NamedTuple):
    base: type
    many: bool


class Options:
    """One instance of each of some settings classes: `options[RunSettings].seed`.

    With `ModelSettings` among them, the chosen model's own settings are `options.model`.
    """

    def __init__(self, given: Mapping[str, Any], classes: Iterable[type[Settings]]) -> None:
        self.given = {name: value for name, value in given.items() if value is not None}
        self._settings = {each: self._build(each) for each in classes}
        if ModelSettings in self._settings:
            self.model = self._build(MODELS[self[ModelSettings].model].settings)
            self._settings[type(self.model)] = self.model
        known = self.values()
        for name in self.given.keys() - known.keys():
            raise UsageError(_unknown(name, known))

    def __getitem__(self, settings: type[Chosen]) -> Chosen:
        return cast(Chosen, self._settings[settings])

    def values(self) -> dict[str, Any]:
        """Every option's value, defaults included."""
        parts = self._settings.values()
        return {spec.name: getattr(part, spec.name) for part in parts for spec in fields(part)}

    def paths(self) -> dict[str, list[Path]]:
        """The files that options name."""
        listed = {n: list(v) if isinstance(v, tuple) else [v] for n, v in self.values().items()}
        return {name: each for name, each in listed.items() if each and isinstance(each[0], Path)}

    def files(self) -> list[Path]:
        return [path for paths in self.paths().values() for path in paths]

    def _build(self, settings: type[Settings]) -> Settings:
        types = {name: kind for name, kind in option_types(settings).items() if name in self.given}
        return settings(**{n: _convert(n, self.given[n], kind) for n, kind in types.items()})


def option_types(settings: type[Settings]) -> dict[str, OptionType]:
    hints, types = get_type_hints(settings), {}
    for spec in fields(settings):
        hint = hints[spec.name]
        if isinstance(hint, UnionType):
            hint = next(each for each in get_args(hint) if each is not NoneType)
        many = get_origin(hint) is tuple
        types[spec.name] = OptionType(get_args(hint)[0] if many else hint, many)
    return types


def _convert(name: str, value: Any, kind: OptionType) -> Any:
    if not kind.many:
        return _convert_one(name, value, kind.base)
    values = value if isinstance(value, list | tuple) else [value]
    if kind.base is not Path:
        values = [word for each in values for word in str(each).replace(",", " ").split()]
    return tuple(_convert_one(name, each, kind.base) for each in values)


def _convert_one(name: str, value: Any, base: type) -> Any:
    try:
        if base is bool:
            return _TRUTHS[str(value).lower()]
        if base is Path:
            return Path(os.fspath(value)).expanduser()
        if base is int and (not isinstance(value, str) or not value.isdigit()):
            # Spreadsheets and pandas write whole numbers as 101.0 or 1e+05.
            number = value if isinstance(value, Real) else float(value)
            return int(str(number).removesuffix(".0"))
        if base is float and isinstance(value, str):
            return float(_DECIMAL_COMMA.sub(r"\1.\2", value))
        return base(value)
    except (KeyError, TypeError, ValueError, RuntimeError):
        raise UsageError(f"{flag(name)} must be {_NOUNS[base]}, not {value!r}.") from None


def _unknown(name: str, known: Iterable[str]) -> str:
    owners = [model for model, kind in MODELS.items() if name in option_types(kind.settings)]
    if owners and "model" in known:
        return f"{flag(name)} is an option of --model {' and '.join(owners)} only."
    close = difflib.get_close_matches(name, known, 1)
    return f"There is no option {flag(name)} here." + "".join(
        f" Did you mean {flag(each)}?" for each in close
    )
