"""How an option is defined, and how a value given for it is read and checked.

An option is one field of a frozen dataclass. That field is at once a keyword of the Python API, an
option of the command line and a column of a manifest. A dataclass may hold others, as groups, and
users give the options of all of them side by side.
"""

import os
import re
import reprlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import MISSING, Field, dataclass, field, fields
from numbers import Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, NamedTuple, Self, TypeAliasType, get_args, get_origin

from ribolex.core.errors import UsageError
from ribolex.io.source import Source, as_source, is_readable

SHORTEST, LONGEST = 10, 10_000
"""The limits on the length of a record that a study learns from."""
MAX_LETTERS = 300_000_000
"""The most letters in all the positives of a study, and in all its controls."""
NO_ATLAS = "none"
"""For `--atlas`, where any other value is a file."""

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NOUNS = {int: "a whole number", float: "a number", bool: "true or false"}
_WORD = re.compile(r"[^\s,]+:\d+(?:,\d{3})*\D{1,2}\d+(?:,\d{3}\b)*[^\s,]*|[^\s,]+")
"""Commas part the words of a list, but not within chr1:1,000-2,000."""
_DECIMAL_COMMA = re.compile(r"^(-?\d+),(?!\d{3}$)(\d+)$")
"""Not as in 1,200, where the comma may part thousands."""


def option[Value](
    default: Value,
    help: str,
    *,
    choices: Collection[str] = (),
    least: float | None = None,
    most: float | None = None,
) -> Value:
    """A keyword: an `int`, `float`, `str`, `bool`, `PathLike` or `Destination`, or several."""
    limits = {"choices": choices, "least": least, "most": most}
    return field(default=default, metadata={"help": help, **limits})


def data(help: str, *, default: Any = MISSING, usage: str, keyword_only: bool = False) -> Any:
    """An input that may be a file or, in Python, the thing itself.

    `usage` is how the command line takes it: `NAME`, `[NAME]`, `[NAME...]`, `--name FILE` or
    `--name FILE...`.
    """
    details = {"help": help, "usage": usage, "positional": not keyword_only}
    return field(default=default, metadata=details)


def group[Held: Settings](kind: type[Held]) -> Held:
    """A field that holds a group of options."""
    return field(default_factory=kind, metadata={"group": kind})


def is_positional(spec: Field[Any]) -> bool:
    """Whether a function takes it by position. These are a command's inputs."""
    return bool(spec.metadata.get("positional"))


def flag(name: str) -> str:
    """How the command line spells a field's name."""
    return "--" + name.replace("_", "-")


def describe(spec: Field[Any]) -> str:
    """A field's help, with its choices and default."""
    text: str = spec.metadata["help"]
    if choices := spec.metadata.get("choices"):
        text += f" [{', '.join(choices)}]"
    if spec.default is False or spec.default in (None, (), MISSING):
        return text
    shown = " ".join(spec.default) if isinstance(spec.default, tuple) else spec.default
    return f"{text} (default: {shown})"


class Kind(NamedTuple):
    """What an option holds: `base` is `Source` for a file to read, and `Path` for one to write."""

    base: type
    many: bool

    @classmethod
    def of(cls, spec: Field[Any]) -> Kind:
        if usage := spec.metadata.get("usage"):
            return cls(Source, "..." in usage)
        choices = _choices(spec.type)
        lists = [each for each in choices if get_origin(each) is Sequence]
        choices = _choices(get_args(lists[0])[0]) if lists else choices
        base = Source if Source in choices else Path if os.PathLike[str] in choices else choices[-1]
        return cls(base, bool(lists))


def _choices(hint: Any) -> list[Any]:
    if isinstance(hint, TypeAliasType):
        return _choices(hint.__value__)
    if isinstance(hint, UnionType):
        return [*_choices(each) for each in get_args(hint)]
    return [] if hint is NoneType else [hint]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A group of options. Its docstring is its heading in `--help`."""

    @classmethod
    def of(cls, **given: Any) -> Self:
        """From values as users give them: each is read as its type, and held to its limits."""
        specs, values = option_fields(cls), {}
        sources: dict[Path, Source] = {}
        for name, value in given.items():
            if (spec := specs[name]).metadata and value is not spec.default:
                read = _read_data if "usage" in spec.metadata else _read_option
                value = _shared(read(spec, value), sources)
            values[name] = value
        return cls._holding(values)

    @classmethod
    def _holding(cls, values: Mapping[str, Any]) -> Self:
        own = {spec.name: values[spec.name] for spec in own_fields(cls) if spec.name in values}
        return cls(**own, **{name: kind._holding(values) for name, kind in _groups(cls).items()})

    def values(self) -> dict[str, Any]:
        """The value of every option, those of its groups included."""
        own = {spec.name: getattr(self, spec.name) for spec in own_fields(type(self))}
        return own | {**getattr(self, name).values() for name in _groups(type(self))}


def _groups(kind: type[Settings]) -> dict[str, type[Settings]]:
    return {spec.name: spec.metadata["group"] for spec in fields(kind) if "group" in spec.metadata}


def own_fields(kind: type[Settings]) -> list[Field[Any]]:
    """The options that are in none of its groups."""
    return [spec for spec in fields(kind) if spec.init and "group" not in spec.metadata]


def all_groups(kind: type[Settings]) -> Iterator[type[Settings]]:
    """Itself, its groups and theirs."""
    yield kind
    for held in _groups(kind).values():
        yield from all_groups(held)


def option_fields(kind: type[Settings]) -> Mapping[str, Field[Any]]:
    """All that users may give, by name: first the inputs, with those that are needed in front."""
    specs = [*own_fields(each) for each in all_groups(kind)]
    specs.sort(key=lambda spec: (not is_positional(spec), spec.default is not MISSING))
    return {spec.name: spec for spec in specs}


def _shared(value: Any, sources: dict[Path, Source]) -> Any:
    """One source for each path, since a pipe can be read only once."""
    if isinstance(value, tuple):
        return tuple(_shared(each, sources) for each in value)
    is_file = isinstance(value, Source) and value.content is None
    return sources.setdefault(value.path, value) if is_file else value


def _read_data(spec: Field[Any], given: Any) -> Any:
    """Paths and frames become sources. In a list, a `str` may be a sequence, and is left alone."""
    if is_readable(given):
        return as_source(given, spec.name)
    if isinstance(given, list | tuple) and Kind.of(spec).many:
        files = [is_readable(each) and not isinstance(each, str) for each in given]
        if any(files):
            return tuple(_read_data(spec, each) for each in given)
    return given


def _read_option(spec: Field[Any], given: Any) -> Any:
    base, many = Kind.of(spec)
    if spec.name == "atlas" and str(given) == NO_ATLAS:
        return NO_ATLAS
    if not many:
        return _checked(spec, _read(spec.name, given, base))
    is_collection = isinstance(given, Iterable) and not is_readable(given)
    values = list(given) if is_collection else [given]
    values = sorted(values, key=str) if isinstance(given, AbstractSet) else values
    if base is not Source:
        values = [word for each in values for word in _WORD.findall(str(each))]
    return tuple(_checked(spec, _read(spec.name, each, base)) for each in values)


def _read(name: str, value: Any, base: type) -> Any:
    try:
        if base is bool:
            return _TRUTHS[str(value).lower()]
        if base is Source:
            return as_source(value if is_readable(value) else os.fspath(value), name)
        if base is Path:
            return Path(os.fspath(value)).expanduser()
        if base is int and (not isinstance(value, str) or not value.isdigit()):
            # Spreadsheets and pandas write whole numbers as 101.0 or 1e+05.
            number = value if isinstance(value, Real) else float(value)
            return int(str(number).removesuffix(".0"))
        if base is float and isinstance(value, str):
            return float(_DECIMAL_COMMA.sub(r"\1.\2", value))
        return base(value)
    except KeyError, TypeError, ValueError, RuntimeError:
        noun = _NOUNS.get(base, "a path")
        raise UsageError(f"{flag(name)} must be {noun}, not {reprlib.repr(value)}.") from None


def _checked(spec: Field[Any], value: Any) -> Any:
    choices, least, most = (spec.metadata[key] for key in ("choices", "least", "most"))
    if choices and value not in choices:
        expected = "one of " + ", ".join(choices)
    elif least is not None and not value >= least:
        expected = f"at least {least:,}"
    elif most is not None and not value <= most:
        expected = f"at most {most:,}"
    else:
        return value
    raise UsageError(f"{flag(spec.name)} must be {expected}, not {value!r}.")
