"""What a result was made from, so that it can be checked and made again."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

from ribolex._version import __version__
from ribolex.api.assembly import Request
from ribolex.core.errors import InputError
from ribolex.core.sections import Findings, Section, Table, Verbatim
from ribolex.core.threads import thread_count
from ribolex.io.text import PathLike, Source
from ribolex.options.base import RunSettings, flag

SUMMARY_FORMAT = 1


def provenance(request: Request) -> dict[str, Any]:
    """The keys of `summary.json` that decide a result: equal keys, equal files."""
    values = request.options.values()
    del values["threads"]  # No result depends on it.
    named: list[tuple[str, Sequence[PathLike]]] = [
        ("positives", request.files),
        *request.options.paths().items(),
    ]
    return {
        "format": SUMMARY_FORMAT,
        "version": __version__,
        "command": request.command,
        "seed": request.options[RunSettings].seed,
        "options": {name: _plain(value) for name, value in values.items()},
        "inputs": [
            {"role": role, "path": str(Source.of(path).path), "sha256": Source.of(path).checksum()}
            for role, paths in named
            for path in paths
        ],
    }


def start_checksums(request: Request) -> None:
    """Hash the files on a spare thread, so that a genome's checksum is ready when it is wanted."""

    def hash_files() -> None:
        for source in map(Source, request.inputs):
            with suppress(InputError, OSError):  # Reading the file will say what is wrong.
                if source.path.is_file():
                    source.checksum()

    if thread_count() > 1:
        Thread(target=hash_files, daemon=True).start()


def provenance_findings(request: Request) -> Findings:
    summary = provenance(request)
    inputs = [(each["role"], each["path"], each["sha256"][:16]) for each in summary["inputs"]]
    words = ["ribolex", request.command]
    words += ["POSITIVES"] if request.in_memory is not None else []
    words += [each["path"] for each in summary["inputs"] if each["role"] == "positives"]
    if request.control is not None and summary["options"]["control"] is None:
        words += ["--control", "CONTROLS"]
    for name, value in summary["options"].items():
        if name in request.options.given:
            words += _option_words(name, value)
    section = Section(
        "How to rerun",
        [
            f"Made by ribolex {__version__} with seed {summary['seed']}. "
            "summary.json has the value of every option.",
            Verbatim(shlex.join([*words, "-o", "out"])),
            *([Table(("Input", "File", "SHA-256 begins"), inputs)] if inputs else []),
        ],
    )
    return Findings([section], summary)


def _option_words(name: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [flag(name if value else f"no_{name}")]
    return [flag(name), *map(str, value if isinstance(value, list) else [value])]


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    return str(value) if isinstance(value, Path) else value
