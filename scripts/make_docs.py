"""Write what follows from the code.

That is docs/api.md from the docstrings, docs/glossary.md from the report's terms, the table of
files in docs/reference.md from the list of outputs, and the stub that shows editors and type
checkers each command's keywords.

Usage: python scripts/make_docs.py
"""

import ast
import inspect
import re
import subprocess
import sys
from annotationlib import Format, get_annotations
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import Field
from pathlib import Path
from typing import Any

import ribolex
from ribolex.api.commands import COMMANDS, Command
from ribolex.api.results import Output
from ribolex.options.base import Settings, all_groups, is_positional, option_fields, own_fields
from ribolex.options.models import MODELS
from ribolex.report.glossary import TERMS
from ribolex.results import outputs
from ribolex.results.outputs import files_of

DOCS = Path(__file__).parents[1] / "docs"
STUB = Path(ribolex.__file__).with_suffix(".pyi")
STUB_IMPORTS = """
from collections.abc import Sequence
from typing import Any, TypedDict, Unpack
import polars as pl
from ribolex.api.commands import ModelInput, Models, MotifInput, Positives, VariantInput
from ribolex.io.source import Frame
from ribolex.io.output import Destination
from ribolex.io.source import PathLike
from ribolex.options.study import SequenceInput
"""

MANUAL_TERMS = {
    "A landmark": "is a transcription start, start or stop codon, splice site or poly(A) site.",
    "A locus": "is one peak, or several merged ones. Its window is the sequence cut around it.",
    "Positives": "are the peaks or sequences that you study.",
    "A twin": "is a control made from one positive, as by shuffling it.",
}
"""Words of the manual that no report needs."""

API_LEAD = """Each command is a function of `ribolex`, which also takes `output` and the
[options](#options) below. [Using Python](python.md) has examples."""
OPTIONS_LEAD = """Each is shown with its default, after the functions that take it.
`help(ribolex.discover)` and `ribolex discover --help` explain each one and list its choices."""

_FILES = re.compile(r"(?<=<!-- Made by scripts/make_docs.py -->\n).*?(?=\n\n)", re.DOTALL)
_FUNCTIONS = {name.replace(" ", "_"): command for name, command in COMMANDS.items()}


def pages() -> dict[Path, str]:
    """Each generated page, with the text that it should have."""
    note = "<!-- Made by scripts/make_docs.py -->"
    blocks = {"api.md": api_blocks(), "glossary.md": glossary_blocks()}
    docs = {DOCS / name: "\n\n".join([note, *each]) + "\n" for name, each in blocks.items()}
    reference = _FILES.sub("\n".join(file_rows()), (DOCS / "reference.md").read_text("utf-8"), 1)
    return docs | {DOCS / "reference.md": reference, STUB: stub()}


def file_rows() -> Iterator[str]:
    yield from ("| File | In Python | Holds |", "|---|---|---|")
    for kind in filter(files_of, filter(inspect.isclass, vars(outputs).values())):
        yield f"| **{kind.__doc__}** | | |"
        own = (file for file in files_of(kind) if file in vars(kind).values())
        yield from (f"| `{file.name}` | `{file.attrname}` | {file.holds} |" for file in own)


def glossary_blocks() -> Iterator[str]:
    meanings = {term.name: term.meaning for term in TERMS} | MANUAL_TERMS
    yield "# Glossary"
    for name in sorted(meanings, key=lambda name: re.sub(r"^(a|an|the) ", "", name.lower())):
        yield f"**{name}** {meanings[name]}"


def api_blocks() -> Iterator[str]:
    public = {name: getattr(ribolex, name) for name in [*_FUNCTIONS, *ribolex.__all__]}
    classes = [Output, *filter(inspect.isclass, public.values())]
    errors = [each for each in classes if issubclass(each, Exception)]
    yield from ("# API reference", API_LEAD, "## Functions")
    for name, function in public.items():
        if function not in classes:
            yield from function_blocks(name, function)
    yield from ("## Options", OPTIONS_LEAD, *option_blocks(), "## Classes")
    for each in classes:
        if each not in errors:
            yield from class_blocks(each)
    yield from ("## Errors", listing({each.__name__: summary(each) for each in errors}))


def function_blocks(name: str, function: object) -> Iterator[str]:
    parts = sections(function)
    arguments = own_arguments(_FUNCTIONS[name]) if name in _FUNCTIONS else entries(parts["Args"])
    yield f"### `{name}({', '.join(arguments)})`"
    yield parts[""]
    if "Returns" in parts:
        yield f"*Returns:* {parts['Returns']}"


def own_arguments(command: type[Command]) -> list[str]:
    return [name for name, spec in option_fields(command).items() if is_positional(spec)]


def keywords(kind: type[Settings]) -> list[Field[Any]]:
    """The options that are in none of its groups, and are no inputs."""
    return [spec for spec in own_fields(kind) if not is_positional(spec)]


def stub_blocks() -> Iterator[str]:
    """A `TypedDict` for each group of options, and a signature for each command."""
    source = Path(ribolex.__file__).read_text("utf-8")
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom):
            names = (each.name for each in node.names if each.name not in _FUNCTIONS)
            yield from (f"from {node.module} import {name} as {name}" for name in names)
    yield STUB_IMPORTS
    commands = {f"_{kind.__name__}": kind for kind in COMMANDS.values()}
    groups = {f"_{g.__name__}": g for kind in COMMANDS.values() for g in all_groups(kind)}
    for name, kind in sorted(groups.items(), key=lambda item: item[0] in commands):
        held = [f"_{g.__name__}" for g in all_groups(kind) if name in commands and keywords(g)][1:]
        if lines := [f"    {spec.name}: {hint(kind, spec.name)}" for spec in keywords(kind)]:
            yield "\n".join(
                [f"class {name}({', '.join(held) or 'TypedDict'}, total=False):", *lines]
            )
    for name, kind in _FUNCTIONS.items():
        function, specs = getattr(ribolex, name), option_fields(kind)
        inputs = [
            f"{each}: {hint(kind, each)}" + " = None" * (specs[each].default is None)
            for each in own_arguments(kind)
        ]
        arguments = ", ".join([*inputs, f"**options: Unpack[_{kind.__name__}]"])
        returns = get_annotations(function.__wrapped__, format=Format.STRING)["return"]
        yield f'def {name}({arguments}) -> {returns}:\n    """{kind.__doc__}"""'


def hint(kind: type, name: str) -> str:
    """A field's annotation, as it is written."""
    written = (get_annotations(base, format=Format.STRING) for base in kind.__mro__[:-1])
    return next(each[name] for each in written if name in each)


def stub() -> str:
    text = "\n".join(["# Made by scripts/make_docs.py", *stub_blocks()])
    for step in (["check", "-q", "--fix-only"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *step, "--stdin-filename", str(STUB)]
        text = subprocess.check_output(ruff, input=text, text=True)
    return text


def option_blocks() -> Iterator[str]:
    """Each option once with its default, after the functions or the model that take it."""
    models = {kind.settings: f"The {name} model" for name, kind in MODELS.items()}
    takers: dict[str, dict[str, None]] = defaultdict(dict)
    for name, command in _FUNCTIONS.items():
        for group in all_groups(command):
            for spec in (spec for spec in keywords(group) if spec.metadata):
                takers[f"`{spec.name}={spec.default!r}`"][models.get(group, name)] = None
    options: dict[str, list[str]] = defaultdict(list)
    for option, names in takers.items():
        functions = "Every command" if len(names) == len(_FUNCTIONS) else ", ".join(names)
        options[functions].append(option)
    yield "\n".join(f"- **{functions}**: {', '.join(each)}" for functions, each in options.items())


def class_blocks(kind: type) -> Iterator[str]:
    """Only the classes that are written for users list their methods."""
    parts = sections(kind)
    parents = "".join(f"({base.__name__})" for base in kind.__bases__ if issubclass(base, Output))
    members = entries(parts.get("Attributes", ""))
    if kind.__module__.split(".")[1] in ("api", "plot"):
        members |= documented_members(kind)
    yield from (f"### `{kind.__name__}{parents}`", parts[""])
    if members:
        yield listing(members)


def documented_members(kind: type) -> dict[str, str]:
    """Its methods and properties, less those that are also functions of `ribolex`."""
    return {
        name + "()" * inspect.isfunction(member): summary(member)
        for name, member in vars(kind).items()
        if not name.startswith("_") and name not in ribolex.__all__
        if (inspect.isroutine(member) or isinstance(member, property)) and member.__doc__
    }


def sections(thing: object) -> dict[str, str]:
    """A docstring's parts by their headings, with its opening under the empty one."""
    opening, *rest = re.split(r"^(\w+):$", inspect.getdoc(thing) or "", flags=re.MULTILINE)
    parts = {"": opening, **dict(zip(rest[::2], rest[1::2], strict=True))}
    lists = ("Args", "Attributes")
    return {key: text if key in lists else " ".join(text.split()) for key, text in parts.items()}


def summary(thing: object) -> str:
    return sections(thing)[""]


def entries(text: str) -> dict[str, str]:
    _, *parts = re.split(r"^    (\w+): ", text, flags=re.MULTILINE)
    return {key: " ".join(each.split()) for key, each in zip(parts[::2], parts[1::2], strict=True)}


def listing(texts: dict[str, str]) -> str:
    return "\n".join(f"- `{name}`: {text}" for name, text in texts.items())


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
