"""The argument parser, built from the dataclasses of the commands."""

import argparse
import re
from dataclasses import MISSING, Field
from pathlib import Path
from typing import Any, NoReturn

from ribolex._version import __version__
from ribolex.api.commands import COMMANDS, Command, RunSettings
from ribolex.core.errors import UsageError
from ribolex.io.text import Source
from ribolex.options.base import Kind, Settings, describe, flag, option_fields
from ribolex.options.models import MODELS, ModelSettings

_PLACEHOLDERS = {int: "N", float: "X", Path: "FILE", Source: "FILE"}
_HELP_MODELS = "--help-models"
_ANNOTATION = "--annotation"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **details: Any) -> None:
        super().__init__(
            **details,
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def parse(arguments: list[str]) -> tuple[str, dict[str, Any]]:
    """The command's name, and the keywords for its function. Values are still text."""
    for name, command in COMMANDS.items():
        if arguments[: len(words := name.split())] == words:
            parser = _command_parser(command, show_models=_HELP_MODELS in arguments)
            given = vars(parser.parse_intermixed_args(_repeat_flag(arguments[len(words) :])))
            return name, {key: None if value == [] else value for key, value in given.items()}
    parser = _Parser(
        prog="ribolex",
        description="What an RNA-binding protein binds, where, and in what context.",
        epilog="Start with `ribolex demo`. `ribolex COMMAND --help` shows an example and options.",
    )
    parser.add_argument("--version", action="version", version=f"ribolex {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        commands.add_parser(name, help=command.__doc__)
    if not arguments:
        parser.exit(2, parser.format_help())
    if any(name.split()[0] == arguments[0] for name in COMMANDS) and arguments[-1] in (
        "-h",
        "--help",
    ):
        arguments = ["--help"]
    parser.parse_args(arguments)
    raise UsageError("The command must come first. See `ribolex --help`.")


def _repeat_flag(arguments: list[str]) -> list[str]:
    """An input may follow `--annotation FILE`, so only a name like `tRNAs.gtf` adds to it."""
    words: list[str] = []
    for word in arguments:
        adds = words[-2:-1] == [_ANNOTATION] and re.search(r"(?i)\.(gtf|gff3?)(\.\w+)?$", word)
        words += [_ANNOTATION, word] if adds and not word.startswith("-") else [word]
    return words


def _command_parser(command: type[Command], *, show_models: bool) -> argparse.ArgumentParser:
    specs = option_fields(command)
    del specs["output"]
    inputs = [specs.pop(name) for name, spec in list(specs.items()) if not spec.kw_only]
    usage = [spec.metadata["usage"] for spec in inputs]
    usage += ["[-o PATH]" if command.default_output else "-o PATH", "[options]"]
    parser = _Parser(
        prog=f"ribolex {command.command}",
        usage=f"%(prog)s {' '.join(usage)}",
        description=f"{command.__doc__}\n\nexample:\n  {command.example}",
    )
    for spec in inputs:
        _add_input(parser, spec)
    default = command.default_output
    shown = "standard output" if default == "-" else default
    writes = command.writes + (f" (default: {shown})" if shown else "")
    parser.add_argument(
        "-o", "--output", metavar="PATH", default=default, required=default is None, help=writes
    )
    for name in command.everyday:
        parser.add_argument(flag(name), **_details(specs.pop(name)))
    parser.add_argument("-q", "--quiet", action="store_true", help="show only warnings and errors")
    parser.add_argument("--debug", action="store_true", help="show a traceback with any error")
    if issubclass(command, ModelSettings):
        parser.add_argument(_HELP_MODELS, action="help", help="show each model's own options too")
    hidden = [] if show_models else [kind.settings for kind in MODELS.values()]
    for settings in _groups(command):
        group = parser.add_argument_group(settings.__doc__)
        for name in [name for name in option_fields(settings) if name in specs]:
            details = _details(specs.pop(name))
            details |= {"help": argparse.SUPPRESS} if settings in hidden else {}
            group.add_argument(flag(name), **details)
        group.title = argparse.SUPPRESS if settings in hidden else group.title
    return parser


def _groups(command: type[Command]) -> list[type[Settings]]:
    """The command's groups of options, in the order of its work."""
    groups = [each for each in reversed(command.__mro__) if issubclass(each, Settings)]
    return sorted(groups, key=lambda each: issubclass(each, RunSettings))


def _add_input(parser: argparse.ArgumentParser, spec: Field[Any]) -> None:
    usage, needed = spec.metadata["usage"], spec.default is MISSING
    if usage.startswith("--"):
        parser.add_argument(flag(spec.name), required=needed, **_details(spec), type=Path)
        return
    count = {(True, True): "+", (True, False): "*", (False, False): "?"}
    parser.add_argument(
        spec.name,
        help=describe(spec),
        metavar=usage.strip("[.]"),
        type=Path,
        nargs=count.get((Kind.of(spec).many, needed)),
        default=None,
    )


def _details(spec: Field[Any]) -> dict[str, Any]:
    details: dict[str, Any] = {"help": describe(spec).replace("%", "%%")}
    base, many = Kind.of(spec)
    if base is bool:
        plain = spec.default is False
        return details | {"action": "store_true" if plain else argparse.BooleanOptionalAction}
    if many:
        details |= {"nargs": 1 if flag(spec.name) == _ANNOTATION else "+", "action": "extend"}
    return details | {"metavar": _PLACEHOLDERS.get(base, "NAME")}
