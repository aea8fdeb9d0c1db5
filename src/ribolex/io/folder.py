"""A folder of results, in which ribolex touches only what it wrote itself."""

import hashlib
import itertools
import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from ribolex.core.errors import InputError, OutputError
from ribolex.core.progress import log
from ribolex.io.output import (
    Destination,
    blaming,
    draft_beside,
    is_input,
    refuse_input,
    require_path,
)
from ribolex.io.source import MODEL_NAME, Source

_LIST = ".ribolex-files"
"""The checksum and name of each file of the last run, as `sha256sum` prints them."""
_LOCK = ".ribolex-lock"
FIGURES = "figures"
"""The one folder within a result."""


class ResultFolder:
    def __init__(self, path: Destination, inputs: Iterable[object] = ()) -> None:
        require_path(path, "folder")
        self.path, self._inputs = Path(path), list(inputs)

    def check(self, names: Iterable[str]) -> None:
        """Refuse, before any work is done, where these files could not or must not be written."""
        with blaming(self.path):
            nearest = next(p for p in (self.path, *self.path.absolute().parents) if p.exists())
            if not nearest.is_dir():
                raise OutputError(f"{nearest}: this is a file, where a folder is needed.")
            if not os.access(nearest, os.W_OK):
                raise OutputError(f"{nearest}: this folder is read-only. Choose another -o.")
            earlier = self._listed()
            for name in names:
                path = self.path / name
                refuse_input(path, self._inputs)
                if path.parent.is_file():
                    raise OutputError(f"{path.parent}: this is a file, where a folder is needed.")
                if path.is_dir() or (path.exists() and name not in earlier):
                    raise OutputError(
                        f"{path}: ribolex did not write this, so will not replace it. "
                        "Move it, or choose another -o."
                    )

    def is_whole(self) -> bool:
        """Whether the last run's files are all there, as it wrote them."""
        listed = self._listed()
        return bool(listed) and all(self._unchanged(name, listed) for name in listed)

    def read(self, needed: Collection[str], page: str) -> dict[str, bytes]:
        """The last run's files. Its page and figures may have been edited or removed since, but
        not those that are `needed`. A copy that lacks the hidden list is taken on trust.
        """
        listed = self._listed()
        figures = (f"{FIGURES}/{each.name}" for each in sorted(self.path.glob(f"{FIGURES}/*")))
        names = listed or (*needed, page, *figures)
        files = {n: (self.path / n).read_bytes() for n in names if (self.path / n).is_file()}
        for name in (name for name in listed if name in needed):
            if name not in files or hashlib.sha256(files[name]).hexdigest() != listed[name]:
                fault = "was changed after ribolex wrote it" if name in files else "is missing"
                raise InputError(
                    f"{self.path / name}: this file {fault}. Restore it, or run the command again."
                )
        return files

    def write(self, files: Mapping[str, str | bytes]) -> None:
        """Replace the last run's files with these. A failure leaves the folder as it was."""
        with blaming(self.path):
            existed, folder = self.path.exists(), self.path.resolve()
            draft = draft_beside(folder / _LIST if existed else folder)
            draft.mkdir(parents=True)
            try:
                checksums = {}
                for name, content in files.items():
                    data = (
                        content if isinstance(content, bytes) else content.encode(errors="replace")
                    )
                    (draft / name).parent.mkdir(exist_ok=True)
                    (draft / name).write_bytes(data)
                    checksums[name] = hashlib.sha256(data).hexdigest()
                (draft / _LIST).write_text(_format_list(checksums), "utf-8")
                if existed or not _claim(draft, folder):
                    # Only the main thread is interrupted, so the swap always runs to its end.
                    with ThreadPoolExecutor(1) as uninterrupted:
                        uninterrupted.submit(self._swap, draft, checksums).result()
            finally:
                shutil.rmtree(draft, ignore_errors=True)

    def _swap(self, draft: Path, checksums: dict[str, str]) -> None:
        with FileLock(self.path / _LOCK):
            self.check(checksums)
            earlier = self._listed()
            listed, stale = dict(checksums), list[str]()
            for name in earlier:
                path = self.path / name
                if name == MODEL_NAME and name not in checksums and path.exists():
                    log.warning("%s is from an earlier run, and is kept.", path)
                    listed[name] = earlier[name]
                elif not self._unchanged(name, earlier):
                    if name in checksums and path.exists():
                        self._set_aside(path)
                elif name not in checksums and not is_input(path, self._inputs):
                    stale.append(name)
            (draft / _LIST).write_text(_format_list(listed), "utf-8")
            for name in checksums:
                (self.path / name).parent.mkdir(exist_ok=True)
            with suppress(OSError):  # Where there are no links, the files change one by one.
                self._switch(draft, [_LIST, *checksums, *stale])
            for name in (_LIST, *checksums):
                (draft / name).replace(self.path / name)
            for name in stale:
                (self.path / name).unlink()
            with suppress(OSError):  # It goes only if it is empty.
                (self.path / FIGURES).rmdir()

    def _switch(self, draft: Path, names: list[str]) -> None:
        """Make all the names show the draft's files in one step, so that no kill can mix two runs.

        Each first becomes a link to its old file by way of one shared link, which is then turned.
        The folder itself cannot be exchanged: it may hold the user's files, or be a mount point.
        """
        old, shared, link = (draft / name for name in (".old", ".shared", ".link"))
        (old / FIGURES).mkdir(parents=True)
        shared.symlink_to(old.name, target_is_directory=True)
        for name in names:
            if (path := self.path / name).exists():
                (old / name).hardlink_to(path.resolve())
            link.symlink_to(os.path.relpath(shared / name, path.parent.resolve()))
            link.replace(path)
        link.symlink_to(".", target_is_directory=True)
        link.replace(shared)

    def _set_aside(self, path: Path) -> None:
        names = (path.with_stem(f"{path.stem}.edited{n or ''}") for n in itertools.count())
        kept = path.rename(next(name for name in names if not name.exists()))
        log.warning("%s was changed after ribolex wrote it, and is kept as %s.", path, kept.name)

    def _unchanged(self, name: str, listed: dict[str, str]) -> bool:
        path = self.path / name
        return path.is_file() and Source(path).checksum() == listed[name]

    def _listed(self) -> dict[str, str]:
        path = self.path / _LIST
        lines = path.read_text("utf-8", "replace").splitlines() if path.is_file() else []
        entries = (line.partition("  ") for line in lines)
        return {name: checksum for checksum, _, name in entries if _is_inside(name)}


def _is_inside(name: str) -> bool:
    stem = name.removeprefix(f"{FIGURES}/")
    return bool(stem) and stem == Path(stem).name


def _format_list(checksums: dict[str, str]) -> str:
    return "".join(f"{checksum}  {name}\n" for name, checksum in checksums.items())


def _claim(draft: Path, folder: Path) -> bool:
    """Make `draft` the folder in one step, unless another run has just made it."""
    try:
        draft.rename(folder)
    except OSError:
        if not folder.is_dir():
            raise
        return False
    return True
