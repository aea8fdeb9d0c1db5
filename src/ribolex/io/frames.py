"""Polars and pandas frames as inputs. They are read as tables, just as files are."""

import os
from typing import Any, Protocol, TypeGuard, runtime_checkable

from ribolex.core.errors import UsageError
from ribolex.io.text import PathLike, Source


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


def is_readable(given: object) -> TypeGuard[PathLike | Frame]:
    return isinstance(given, str | os.PathLike | Source | _PolarsFrame | _PandasFrame)


def as_source(given: PathLike | Frame, role: str) -> Source:
    """A path's file, or a frame as a table that messages call by its `role`."""
    if isinstance(given, Source):
        return given
    if not isinstance(given, _PolarsFrame | _PandasFrame):
        return Source(os.path.expanduser(given))  # noqa: PTH111 (Path's raises for an unknown user)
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
