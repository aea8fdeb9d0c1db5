"""What is slow to work out from a large file, kept for the next run in the user's cache folder.

An entry is one file: its contents, then notes as JSON, then the length and checksum of those. It
appears whole or not at all. The notes say what its sources were like, so that a changed source is
never served, and have a checksum for each block, so that only what is read need be checked.
Whatever goes wrong here costs only time.
"""

import hashlib
import io
import json
import os
import pickle
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import IO, Any, Self, cast

import numpy as np
lazy from filelock import FileLock
lazy from isal.isal_zlib import crc32
lazy from platformdirs import user_cache_path

from ribolex._version import __version__
from ribolex.core.errors import UsageError

type Notes = dict[str, Any]

DEFAULT_GIGABYTES = 8
SMALLEST_SOURCE = 1 << 18
"""A smaller file is read as fast as its entry would be."""
BLOCK = 1 << 13

_OURS = re.compile(r"ribolex-[0-9a-f]{32}(\.lock|\.\w+\.part)?")
_STORABLE = re.compile(
    r"builtins:range|numpy:(dtype|ndarray)|numpy\._core\.\w+:(_frombuffer|_reconstruct)|"
    r"ribolex\.[\w.]+:"
    r"(Axis|Chains|Counts|Intervals|Landmarks?|Marks|Record|RegionMap|Ruler|Transcripts)"
)
_ABANDONED_SECONDS = 3600


def folder() -> Path | None:
    """`RIBOLEX_CACHE`, or else the system's place for caches; None where that says `off`."""
    if chosen := os.environ.get("RIBOLEX_CACHE"):
        return None if chosen.lower() in ("off", "0", "none") else Path(chosen).expanduser()
    return user_cache_path("ribolex")


def limit() -> int:
    """The most bytes to keep."""
    given = os.environ.get("RIBOLEX_CACHE_GB") or str(DEFAULT_GIGABYTES)
    if not re.fullmatch(r"\d+(\.\d+)?", given):
        raise UsageError(f"RIBOLEX_CACHE_GB must be a number of gigabytes, not {given!r}.")
    return int(float(given) * 1e9)


def files() -> list[tuple[Path, os.stat_result]]:
    """The cache's own files, the most recently used first. Others in its folder are left alone."""
    found, place = [], folder()
    with suppress(OSError):
        for path in place.iterdir() if place else ():
            with suppress(OSError):  # Another run may have just removed it.
                found += [(path, path.stat())] if _OURS.fullmatch(path.name) else []
    return sorted(found, key=lambda file: -file[1].st_mtime_ns)


def trim(most: int) -> None:
    """Remove what was used longest ago until `most` bytes are left, and what killed runs left."""
    for path, status in files():
        if path.suffix:
            unwanted = not most or time.time() - status.st_mtime > _ABANDONED_SECONDS
        elif not (unwanted := status.st_size > most):
            most -= status.st_size
        if unwanted:
            with suppress(OSError):
                path.unlink()


@dataclass(frozen=True)
class Entry:
    """One kind of result for some files, as they were when this was made."""

    path: Path
    sources: tuple[Path, ...]
    stamp: str

    @classmethod
    def of(cls, kind: str, sources: Sequence[Path | None]) -> Self | None:
        """None where nothing is to be kept: the cache is off, or a source is None, as a pipe is."""
        paths = tuple(source.resolve() for source in sources if source)
        with suppress(OSError):
            is_large = sum(path.stat().st_size for path in paths) >= SMALLEST_SOURCE
            if is_large and len(paths) == len(sources) and limit() and (place := folder()):
                return cls(place / _name(kind, paths), paths, _stamp(paths))
        return None

    def beside(self, kind: str) -> Self:
        """The entry for another kind of result, from the same files as they were then."""
        return replace(self, path=self.path.with_name(_name(kind, self.sources)))

    def open(self) -> tuple[IO[bytes], Notes] | None:
        """The contents and the notes, if they are whole and current. The caller closes the file."""
        with suppress(OSError):
            stream = self.path.open("rb")
            with suppress(OSError, ValueError, KeyError, TypeError):
                end = stream.seek(-16, os.SEEK_END)
                start = stream.seek(max(end - int.from_bytes(stream.read(8), "little"), 0))
                notes = json.loads(text := stream.read(min(end - start, 1 << 28)))
                is_whole = stream.read(16)[8:] == _checksum(text).encode()
                if is_whole and (notes["stamp"], notes["size"]) == (self.stamp, start):
                    with suppress(OSError):
                        os.utime(self.path)
                    return stream, notes
            stream.close()
        return None

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink()

    def write(self, fill: Callable[[Callable[[Any], None]], Notes], *, wait: bool = False) -> None:
        """`fill` hands the contents to its argument, a block at a time, and returns the notes.

        Where another run is writing this entry, leave it to that one, and with `wait` see it done.
        """
        with suppress(OSError, NotImplementedError):  # Some network file systems cannot lock.
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path.with_suffix(".lock"), timeout=-1 if wait else 0):
                if written := self.open():
                    written[0].close()
                else:
                    self._write(fill)
            trim(limit())

    def _write(self, fill: Callable[[Callable[[Any], None]], Notes]) -> None:
        handle, name = tempfile.mkstemp(".part", f"{self.path.name}.", self.path.parent)
        most = limit()
        try:
            with os.fdopen(handle, "w+b") as stream:

                def add(block: Any) -> None:
                    stream.write(block)
                    if stream.tell() > most:
                        raise OSError("The entry is larger than the whole cache.")

                notes = fill(add) | {"stamp": self.stamp, "size": stream.tell()}
                stream.seek(0)
                notes["sums"] = "".join(map(_checksum, iter(partial(stream.read, BLOCK), b"")))
                text = json.dumps(notes).encode()
                add(text + len(text).to_bytes(8, "little") + _checksum(text).encode())
            if _stamp(self.sources) == self.stamp:
                Path(name).replace(self.path)
        finally:
            Path(name).unlink(missing_ok=True)


def is_intact(blocks: bytes | memoryview, start: int, notes: Notes) -> bool:
    """Whether whole blocks of an entry's contents, read at `start`, are as they were written."""
    view = memoryview(blocks)
    sums = "".join(_checksum(view[at : at + BLOCK]) for at in range(0, len(view), BLOCK))
    return bool(notes["sums"].startswith(sums, start // BLOCK * 8))


def _checksum(data: bytes | memoryview) -> str:
    return f"{crc32(data):08x}"


def cached[Value](entry: Entry | None, make: Callable[[], Value]) -> Value:
    """What `make` gives, or gave in an earlier run."""
    if entry and (found := entry.open()):
        with found[0] as stream, suppress(Exception):  # Damage can show in many ways.
            data = np.asarray(np.memmap(stream, mode="c"))
            pickled, *arrays = (data[start:end].data for start, end in found[1]["parts"])
            if is_intact(data[: found[1]["size"]].data, 0, found[1]):
                return cast(Value, _Unpickler(io.BytesIO(pickled), buffers=arrays).load())
        entry.discard()
    value = make()

    def fill(add: Callable[[Any], None]) -> Notes:
        buffers, parts, start = list[pickle.PickleBuffer](), [], 0
        pickled = pickle.dumps(value, buffer_callback=buffers.append)
        for part in (pickled, *(each.raw() for each in buffers)):
            parts.append((start, start + len(part)))
            add(part)
            add(padding := bytes(-len(part) % 8))
            start += len(part) + len(padding)
        return {"parts": parts}

    if entry:
        entry.write(fill)
    return value


class _Unpickler(pickle.Unpickler):
    """Builds only arrays and our own types, since others may share the cache's folder."""

    def find_class(self, module: str, name: str) -> Any:
        if not _STORABLE.fullmatch(f"{module}:{name}"):
            raise pickle.UnpicklingError(name)
        return super().find_class(module, name)


def _name(kind: str, paths: tuple[Path, ...]) -> str:
    return "ribolex-" + hashlib.sha256(repr((kind, paths)).encode()).hexdigest()[:32]


def _stamp(paths: Sequence[Path]) -> str:
    """What changes when a file does, even if its size and modification time are put back."""
    marks: list[object] = [_code_stamp()]
    for status in (path.stat() for path in paths):
        marks += [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
        # Where times are whole seconds, a file this new could change again unseen.
        if status.st_ctime_ns % 10**9 == 0 and abs(time.time() - status.st_ctime) < 3:
            raise OSError("The file is too new.")
    return repr(marks)


@cache
def _code_stamp() -> tuple[str, int]:
    """An edited copy of ribolex may read files differently under the same version."""
    package = Path(__file__).parents[1]
    modules = (path for part in ("core", "io", "genome") for path in (package / part).glob("*.py"))
    return __version__, max((path.stat().st_mtime_ns for path in modules), default=0)
