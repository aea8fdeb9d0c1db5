"""Writing one file so that it appears whole or not at all."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO
lazy import uuid

lazy from xopen import xopen

from ribolex.core.errors import OutputError, UsageError
from ribolex.io.source import Source

type Destination = str | os.PathLike[str]

_DRAFT = ".ribolex-partial-"
_THIS_PROCESS = uuid.uuid4()


@contextmanager
def output_file(path: Destination, inputs: Iterable[object] = ()) -> Iterator[IO[bytes]]:
    """A stream to `path`, gzipped if that ends in `.gz`, or to standard output for `-`.

    Enter it before long work, so that a bad path is refused at once. `inputs` may hold anything:
    those that are paths are never overwritten.
    """
    if os.fspath(path) == "-":
        with blaming("standard output"):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        return
    with output_path(path, inputs) as draft, draft.open("wb") as raw:
        if Path(path).suffix.lower() == ".gz":
            with xopen(raw, "wb", format="gz", threads=0) as packed:
                yield packed
        else:
            yield raw


def optional_output(
    path: Destination | None, inputs: Iterable[object]
) -> AbstractContextManager[IO[bytes] | None]:
    """`output_file`, or no stream where the caller wants nothing written."""
    return nullcontext() if path is None else output_file(path, inputs)


@contextmanager
def output_path(path: Destination, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """A hidden path to write to, which takes the place of `path` if all goes well."""
    target = Path(path)
    with blaming(target):
        if target.is_dir():
            raise OutputError(f"{target}: this is a folder. Give the output a file's name.")
        if target.exists() and not target.is_file():  # A device or a pipe cannot be replaced.
            yield target
            return
        refuse_input(target, inputs)
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(_DRAFT + uuid.uuid5(_THIS_PROCESS, f"{os.getpid()}{target!a}").hex)
        if draft.exists():
            raise UsageError(f"{path}: two outputs have this name. Give each its own.")
        try:
            draft.touch()
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def require_path(given: object, name: str) -> None:
    if not isinstance(given, str | os.PathLike):
        raise UsageError(f"{name} must be a path, not {type(given).__name__}.")


def draft_beside(path: Path) -> Path:
    return path.with_name(_DRAFT + uuid.uuid4().hex)


def is_input(path: Path, inputs: Iterable[object]) -> bool:
    sources = (Source.of(each) for each in inputs if isinstance(each, str | os.PathLike | Source))
    return path.exists() and any(_reads(source, path) for source in sources)


def _reads(source: Source, path: Path) -> bool:
    if str(source.path) == "-":
        with suppress(OSError):  # Standard input may be closed, or no file at all.
            return os.path.samestat(os.fstat(sys.stdin.fileno()), path.stat())
    return any(file.samefile(path) for file in source.files())


def refuse_input(path: Path, inputs: Iterable[object]) -> None:
    if is_input(path, inputs):
        raise OutputError(f"{path}: this is an input, and would be overwritten. Choose another -o.")


@contextmanager
def blaming(destination: object) -> Iterator[None]:
    """Turn the system's refusals, such as a full disk, into an error that names `destination`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"{destination}: cannot be written: {error.strerror or error}.") from None
