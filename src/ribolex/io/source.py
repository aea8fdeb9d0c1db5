"""Opening inputs: a file, plain or compressed; standard input; or a Polars or pandas frame."""

import codecs
import hashlib
import io
import os
import sys
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock
from typing import IO, Any, Protocol, TypeGuard, runtime_checkable

lazy from xopen import xopen

from ribolex.core.errors import InputError, RibolexError, UsageError
lazy from ribolex.io.cache import Entry, cached

MAX_TEXT_BYTES = 4 << 30
"""The most text, once unpacked, that is read into memory whole."""
MAX_LINE_BYTES = 1 << 24
"""The longest line of a file that is read by lines, and the longest FASTA header."""
BLOCK_BYTES = 1 << 24
HEAD_BYTES = 1 << 16
MODEL_NAME = "model.safetensors"
WORKBOOK = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
BIGWIG = (b"\x26\xfc\x8f\x88", b"\x88\x8f\xfc\x26")
BIGBED = (b"\xeb\xf2\x89\x87", b"\x87\x89\xf2\xeb")

_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd")
_BINARY = {
    (b"BAM\1", b"CRAM"): "this is BAM or CRAM, which holds reads. Pass it as --crosslinks.",
    (b"BCF",): "this is BCF. Turn it into VCF with `bcftools view`.",
    BIGWIG: "this is bigWig, which holds coverage. Call peaks on it first.",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "this text is in UTF-16. Save it as UTF-8.",
    WORKBOOK: "this is an Excel workbook or a zip archive, where plain text is needed.",
    BIGBED: "this is bigBed, which holds peaks, where plain text is needed.",
}
"""What to say of a file that is no text, by its first bytes."""


class Source:
    """An input that can be opened more than once, even where it is a pipe or `-`."""

    def __init__(self, path: PathLike, content: bytes | None = None) -> None:
        """With `content`, the input is held in memory, and `path` is only its name."""
        self.path: Path = Path(path.path if isinstance(path, Source) else path)
        self.content = content

    @classmethod
    def of(cls, path: PathLike) -> Source:
        return path if isinstance(path, Source) else cls(path)

    def __str__(self) -> str:
        return "standard input" if str(self.path) == "-" else str(self.path)

    @property
    def stem(self) -> str:
        """The file's name without its extensions."""
        return Path(self.path.name.removesuffix(".gz")).stem

    def files(self) -> list[Path]:
        """The path, and if it is a folder of results, the model file that it stands for."""
        if self.content is not None:
            return []
        with suppress(OSError):  # Opening it will say what is wrong.
            return [path for path in (self.path, self.path / MODEL_NAME) if path.exists()]
        return []

    @cached_property
    def _piped(self) -> bytes | None:
        if self.content is not None:
            return self.content
        if str(self.path) == "-":
            return self._drain(sys.stdin.buffer)
        if self.path.is_file():
            return None
        with self.path.open("rb") as pipe:
            return self._drain(pipe)

    def _drain(self, pipe: IO[bytes]) -> bytes:
        held = io.BytesIO()
        while held.write(pipe.read(BLOCK_BYTES)):
            if held.tell() > MAX_TEXT_BYTES:
                limit = f"{MAX_TEXT_BYTES >> 30} GB for a pipe"
                raise InputError(f"{self}: over the limit of {limit}. Pass it as a file.")
        return held.getvalue()

    @property
    def file(self) -> Path | None:
        """The path, if it is a file that can be read again and in any order."""
        with self.open_raw():
            return self.path if self._piped is None else None

    def reopen(self) -> IO[bytes]:
        """The bytes as stored, for the caller to close."""
        return self.path.open("rb") if self._piped is None else io.BytesIO(self._piped)

    @contextmanager
    def open_raw(self) -> Iterator[IO[bytes]]:
        """The bytes as stored. A failure to read them becomes an `InputError`."""
        try:
            with self.reopen() as raw:
                yield raw
        except FileNotFoundError:
            raise InputError(f"{self}: there is no such file.") from None
        except IsADirectoryError:
            raise InputError(f"{self}: this is a folder, where a file is needed.") from None
        except OSError as error:
            raise InputError(f"{self}: cannot be read: {error.strerror or error}.") from None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, unpacked. Keep the body of the `with` to reading: its errors blame this."""
        with self.open_raw() as raw:
            if not self.is_compressed:
                yield raw
                return
            try:
                with xopen(raw, "rb", threads=0) as stream:
                    yield stream
            except RibolexError, MemoryError:
                raise
            except Exception:  # Each decompressor has a class of its own for damaged data.
                cause = "the compressed data is cut off or damaged. Download or copy it again."
                raise InputError(f"{self}: {cause}") from None

    @cached_property
    def is_compressed(self) -> bool:
        """Told by its first bytes, since a browser may unpack a file and keep its name."""
        with self.open_raw() as raw:
            return raw.read(6).startswith(_COMPRESSED)

    def head(self, size: int = HEAD_BYTES) -> bytes:
        """The first bytes, unpacked and without a byte order mark."""
        with self.open() as stream:
            return stream.read(size).removeprefix(codecs.BOM_UTF8)

    def head_text(self) -> str:
        """The first lines, to tell a file's kind from. The last of them may be cut short."""
        with closing(self.blocks(HEAD_BYTES)) as blocks:
            return decode(next(block for block in blocks if block.strip()))

    def blocks(self, size: int) -> Generator[bytes]:
        """The text, `size` bytes or so at a time: no byte order mark, and `\\n` ends each line.

        A binary file is refused, and so is one that holds nothing but blanks.
        """
        blank = True
        with self.open() as stream:
            block = stream.read(max(size, 4)).removeprefix(codecs.BOM_UTF8)
            while block:
                if b"\0" in block:
                    raise InputError(f"{self}: {self._describe_binary()}")
                # A `\r\n` that two blocks shared would count as two ends of lines.
                while block.endswith(b"\r") and len(block) < size + 9 and (more := stream.read(1)):
                    block += more
                blank = blank and block.isspace()
                has_returns = b"\r" in block
                yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if has_returns else block
                block = stream.read(size)
        if blank:
            raise InputError(f"{self}: the file is empty.")

    def _describe_binary(self) -> str:
        head = self.head(8)
        known = (cause for marks, cause in _BINARY.items() if head.startswith(marks))
        return next(known, "this is not plain text. Save it as UTF-8 text.")

    def line_blocks(self, longest: int = MAX_LINE_BYTES) -> Iterator[bytes]:
        """`blocks` of whole lines."""
        rest = b""
        for block in self.blocks(BLOCK_BYTES):
            if end := block.rfind(b"\n") + 1:
                yield rest + block[:end]
                rest = b""
            rest += block[end:]
            self.check_line(rest, longest)
        if rest:
            yield rest

    def check_line(self, line: bytes, longest: int = MAX_LINE_BYTES) -> None:
        if len(line) > longest:
            raise InputError(f"{self}: a line is over the limit of {longest >> 20} MB.")

    def read_bytes(self) -> bytes:
        """All the `blocks` at once."""
        blocks, size = [], 0
        for block in self.blocks(BLOCK_BYTES):
            if (size := size + len(block)) > MAX_TEXT_BYTES:
                raise InputError(f"{self}: over the limit of {MAX_TEXT_BYTES >> 30} GB of text.")
            blocks.append(block)
        return b"".join(blocks)

    def read_text(self) -> str:
        return decode(self.read_bytes())

    def checksum(self) -> str:
        """SHA-256 of the bytes as stored; for a folder of results, of its model."""
        if len(files := self.files()) > 1:
            return Source(files[1]).checksum()
        with self.open_raw():
            if self._piped is not None:
                return hashlib.sha256(self._piped).hexdigest()
            status = self.path.stat()
            with _hashing:  # A second caller waits for the first, and then has its answer.
                return _file_checksum(self.path.resolve(), status.st_ctime_ns, status.st_size)


type PathLike = str | os.PathLike[str] | Source

_hashing = Lock()


@lru_cache
def _file_checksum(path: Path, changed: int, size: int) -> str:
    """The time and size are part of the cache's key: a genome is hashed once for a whole batch."""

    def compute() -> str:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    return cached(Entry.of("checksum", [path]), compute)


def decode(data: bytes) -> str:
    """UTF-8. Any other byte, such as a Latin-1 letter, becomes U+FFFD."""
    return data.decode("utf-8", "replace")


@runtime_checkable
class _PolarsFrame(Protocol):
    @property
    def columns(self) -> Any: ...
    def write_csv(self, *, include_header: bool, separator: str) -> str: ...


@runtime_checkable
class _PandasFrame(Protocol):
    @property
    def columns(self) -> Any: ...
    @property
    def index(self) -> Any: ...
    def to_csv(self, *, sep: str, header: bool, index: bool) -> str: ...


type Frame = _PolarsFrame | _PandasFrame
"""Told by their methods, so that neither library has to be imported to ask."""
_TO_FRAME = ("as_df", "to_dataframe", "collect")
"""The methods that give the frame of a PyRanges 0.x, a BedTool and a Polars `LazyFrame`."""


def is_readable(given: object) -> TypeGuard[PathLike | Frame]:
    has_frame = any(hasattr(type(given), name) for name in _TO_FRAME)
    return has_frame or isinstance(given, str | os.PathLike | Source | _PolarsFrame | _PandasFrame)


def as_source(given: PathLike | Frame, role: str) -> Source:
    """A path's file, or a frame as a table that messages call by its `role`."""
    if isinstance(given, Source):
        return given
    if isinstance(given, (str, os.PathLike)):
        return Source(os.path.expanduser(given))  # noqa: PTH111 (Path's raises for an unknown user)
    given = next(
        (getattr(given, name)() for name in _TO_FRAME if hasattr(type(given), name)), given
    )
    if not isinstance(given, _PolarsFrame | _PandasFrame):
        kind = type(given).__name__
        raise UsageError(f"{role} must be a path, or a Polars or pandas frame, not {kind}.")
    # A frame that was read without a header has numbers for headings.
    named = not all(str(each).removeprefix("column_").isdigit() for each in given.columns)
    try:
        if isinstance(given, _PolarsFrame):
            text = given.write_csv(include_header=named, separator="\t")
        else:
            text = given.to_csv(sep="\t", header=named, index=any(given.index.names))
    except Exception as error:
        raise UsageError(f"The frame given as {role} cannot be read as a table: {error}") from None
    return Source(f"the frame given as {role}", text.encode())
