"""The commands' dataclasses, as Cyclopts takes them. It leaves every value as text."""

import re
from dataclasses import MISSING, Field
from inspect import Parameter as Argument
from inspect import Signature
from pathlib import Path
from typing import Annotated, Any, NoReturn
lazy from difflib import get_close_matches

lazy from cyclopts import App, CycloptsError, Group, Parameter

from ribolex._version import __version__
from ribolex.api.commands import COMMANDS, Command
from ribolex.core.errors import UsageError
from ribolex.io.source import Source
from ribolex.options.base import (
    Kind,
    all_groups,
    describe,
    flag,
    is_positional,
    option_fields,
    own_fields,
)
from ribolex.options.models import MODELS
from ribolex.options.running import RunSettings

_PLACEHOLDERS = {int: "N", float: "X", Path: "FILE", Source: "FILE"}
_HELP_MODELS = "--help-models"
_ANNOTATION = "--annotation"
_OVERVIEW = """Usage: ribolex COMMAND [options], or ribolex --version

What an RNA-binding protein binds, where, and in what context.

{}

Start with `ribolex demo`. `ribolex COMMAND --help` shows an example and options."""


def parse(arguments: list[str]) -> tuple[str, dict[str, Any]]:
    """The command's name, and the keywords for its function."""
    name = next((n for n in COMMANDS if arguments[: len(n.split())] == n.split()), "")
    if not name:
        _list_commands(arguments)
    app = _command_app(COMMANDS[name], _HELP_MODELS in arguments)
    words = _repeat_flag(arguments[len(name.split()) :])
    try:
        function, bound, _ = app.parse_args(
            words, print_error=False, exit_on_error=False, verbose=False
        )
    except CycloptsError as error:
        raise UsageError(f"{error} See `{app.name[0]} --help`.") from None
    if function is not app.default_command:  # It shows the help.
        function(*bound.args, **bound.kwargs)
        raise SystemExit(0)
    return name, {"output": COMMANDS[name].default_output, **bound.arguments}


def _list_commands(arguments: list[str]) -> NoReturn:
    """What `ribolex` does without a command. This need not wait for Cyclopts to load."""
    asks = bool({"-h", "--help", "--version"} & {*arguments})
    if arguments and not asks:
        close = get_close_matches(" ".join(arguments[:2]), COMMANDS, 2, 0.5)
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
        raise UsageError(f"Unknown command {arguments[0]!r}.{hint} See `ribolex --help`.")
    listed = "\n".join(f"  {name:13}{command.__doc__}" for name, command in COMMANDS.items())
    print(f"ribolex {__version__}" if "--version" in arguments else _OVERVIEW.format(listed))
    raise SystemExit(0 if asks else 2)


def _repeat_flag(arguments: list[str]) -> list[str]:
    """An input may follow `--annotation FILE`, so only a name like `tRNAs.gtf` adds to it."""
    words: list[str] = []
    for word in arguments:
        adds = words[-2:-1] == [_ANNOTATION] and re.search(r"(?i)\.(gtf|gff3?)(\.\w+)?$", word)
        words += [_ANNOTATION, word] if adds and not word.startswith("-") else [word]
    return words


def _command_app(command: type[Command], show_models: bool) -> App:
    hidden = [] if show_models else [kind.settings for kind in MODELS.values()]
    first = Group("Options", sort_key=-1)
    groups: dict[str, Group] = {}
    for place, kind in enumerate(sorted(all_groups(command), key=lambda each: each is RunSettings)):
        group = Group(kind.__doc__ or "", sort_key=place, show=kind not in hidden)
        groups |= {spec.name: first if kind is command else group for spec in own_fields(kind)}
    groups |= dict.fromkeys(command.everyday, first)
    specs = dict(option_fields(command))
    del specs["output"]
    default = command.default_output
    usage = [spec.metadata["usage"] for spec in specs.values() if is_positional(spec)]
    usage += ["[-o PATH]" if default else "-o PATH", "[options]"]
    shown = f" (default: {'standard output' if default == '-' else default})" if default else ""
    if "[SEQUENCES]" in usage[1:]:  # They follow a list of models, which `scan` itself splits.
        del specs["sequences"]
    output = Parameter(alias="-o", help=command.writes + shown, metavar="PATH")
    quiet = Parameter(alias="-q", help="show only warnings and errors", negative=())
    debug = Parameter(help="show a traceback with any error", negative=())
    arguments = [
        _keyword("output", Annotated[str, output], default or Argument.empty),
        *(_argument(spec, groups[name]) for name, spec in specs.items()),
        _keyword("quiet", Annotated[bool, quiet], False),
        _keyword("debug", Annotated[bool, debug], False),
    ]

    def function() -> None: ...

    vars(function)["__signature__"] = Signature(sorted(arguments, key=lambda each: each.kind))
    function.__annotations__ = {each.name: each.annotation for each in arguments}
    name, has_models = f"ribolex {command.command}", "locator_steps" in specs
    return App(
        name=name,
        default_command=function,
        usage=" ".join(["Usage:", name, *usage]),
        help=f"{command.__doc__}\n\nExample: {command.example}",
        help_format="plaintext",
        help_flags=["--help", "-h", *[_HELP_MODELS] * has_models],
        help_epilogue=f"{_HELP_MODELS} shows each model's own options too."
        if has_models and hidden
        else "",
        version_flags=(),
        default_parameter=Parameter(
            show_default=False, negative_iterable=(), json_list=False, allow_repeating=True
        ),
        group_parameters=first,
        group_commands=Group("Commands", show=False),
    )


def _keyword(name: str, annotation: object, default: object) -> Argument:
    return Argument(name, Argument.KEYWORD_ONLY, annotation=annotation, default=default)


def _argument(spec: Field[Any], group: Group) -> Argument:
    (base, many), usage = Kind.of(spec), spec.metadata.get("usage", "--")
    kind: Any = bool if base is bool else Path if "usage" in spec.metadata else str
    kind = list[kind] if many else kind
    default = Argument.empty if spec.default is MISSING else None
    if not usage.startswith("--"):
        annotation = Annotated[kind, Parameter(name=usage.strip("[.]"), help=describe(spec))]
        return Argument(spec.name, Argument.POSITIONAL_ONLY, annotation=annotation, default=default)
    details = Parameter(
        help=describe(spec),
        group=group,
        metavar=_PLACEHOLDERS.get(base, "NAME") + "..." * many,
        consume_multiple=1 if many and flag(spec.name) != _ANNOTATION else None,
        negative=None if base is bool and spec.default is None else (),
    )
    return _keyword(spec.name, Annotated[kind, details], default)
