"""The argument parser, built from the table of commands and their settings."""

import argparse
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, NoReturn

from ribolex._version import __version__
from ribolex.api.commands import COMMANDS, Command
from ribolex.api.options import OptionType, option_types
from ribolex.api.settings import ModelSettings
from ribolex.core.errors import UsageError
from ribolex.options.base import RunSettings, flag
from ribolex.options.models import MODELS

_PLACEHOLDERS = {int: "N", float: "X", Path: "FILE"}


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
    if arguments and arguments[0] in COMMANDS:
        name, *rest = arguments
        return name, vars(command_parser(name).parse_intermixed_args(rest))
    parser = _Parser(
        prog="ribolex",
        description="What an RNA-binding protein binds, where, and in what context.",
        epilog="Start with `ribolex demo`. `ribolex COMMAND --help` shows an example and options.",
    )
    parser.add_argument("--version", action="version", version=f"ribolex {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        commands.add_parser(name, help=command.summary)
    if not arguments:
        parser.exit(2, parser.format_help())
    parser.parse_args(arguments)
    raise UsageError("The command must come first. See `ribolex --help`.")


def command_parser(name: str) -> argparse.ArgumentParser:
    command = COMMANDS[name]
    parser = _Parser(
        prog=f"ribolex {name}",
        usage=f"%(prog)s {_usage(command)}",
        description=f"{command.summary}\n\nexample:\n  {command.example}",
    )
    for argument in command.arguments:
        details: dict[str, Any] = {"required": True} if argument.name.startswith("-") else {}
        if argument.nargs:
            details |= {"nargs": argument.nargs, "default": None}
        metavar = "FILE" if "required" in details else argument.name.upper()
        parser.add_argument(
            argument.name, help=argument.help, metavar=metavar, type=Path, **details
        )
    default = command.default_output
    shown = "standard output" if default == "-" else default
    parser.add_argument(
        "-o",
        "--output",
        metavar="PATH",
        default=default,
        required=default is None,
        help=command.writes + (f" (default: {shown})" if shown else ""),
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="show only warnings and errors")
    parser.add_argument("--debug", action="store_true", help="show a traceback with any error")
    models = [kind.settings for kind in MODELS.values() if ModelSettings in command.settings]
    added = set()
    for settings in (*command.settings, RunSettings, *models):
        group, types = parser.add_argument_group(settings.__doc__), option_types(settings)
        for spec in fields(settings):
            if spec.name in added:  # Models may share an option, each with its own default.
                group.description = f"{group.description or ''}{flag(spec.name)}: {_help(spec)}\n"
            else:
                group.add_argument(flag(spec.name), **_details(spec, types[spec.name]))
            added.add(spec.name)
    return parser


def _usage(command: Command) -> str:
    words = [
        f"{name} FILE..."
        if name.startswith("-")
        else {None: "{}", "?": "[{}]"}.get(count, "{}...").format(name.upper())
        for name, _, count in command.arguments
    ]
    return " ".join([*words, "[-o PATH]" if command.default_output else "-o PATH", "[options]"])


def _details(spec: Field[Any], kind: OptionType) -> dict[str, Any]:
    details: dict[str, Any] = {"help": _help(spec).replace("%", "%%")}
    if kind.base is bool:
        plain = spec.default is False
        return details | {"action": "store_true" if plain else argparse.BooleanOptionalAction}
    if kind.many:
        details |= {"nargs": "+", "action": "extend"}
    return details | {"metavar": _PLACEHOLDERS.get(kind.base, "NAME")}


def _help(spec: Field[Any]) -> str:
    text: str = spec.metadata["help"]
    if choices := spec.metadata["choices"]:
        text += f" [{', '.join(choices)}]"
    if spec.default is None or spec.default is False or spec.default == ():
        return text
    return f"{text} (default: {spec.default})"
