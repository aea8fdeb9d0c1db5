"""Tables of many experiments: the manifest of `batch` and `atlas build`, or a table of sites."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.core.errors import InputError
from ribolex.io.rows import LineLimit
from ribolex.io.source import PathLike, Source
from ribolex.io.table import CHROM, STRAND, read_table

MAX_ROWS = 100_000
_RESERVED = ("index.html", "index.tsv")


class Row(NamedTuple):
    name: str
    line: int
    cells: dict[str, str]
    """The other cells that are filled in, by column."""


def read_manifest(path: PathLike) -> list[Row]:
    """The rows, whose names differ even on a file system that ignores case."""
    table = read_table(path, {"name": ("name",), "positives": ("positives", "crosslinks")})
    if "name" not in table or "positives" not in table:
        cause = "a manifest needs the columns 'name' and 'positives', and a row under them."
        raise InputError(f"{table.source}: {cause}")
    if len(table) > MAX_ROWS:
        raise InputError(f"{table.source}: over the limit of {MAX_ROWS:,} rows. Split it.")
    columns = {}
    for index, option in enumerate(map(_option_name, table.headings)):
        if option in columns:
            raise InputError(f"{table.source}: two columns are named {option!r}.")
        if option and index not in table.fits["name"]:
            columns[option] = table.column(index)
    first_lines: dict[str, int] = {}
    rows = []
    names = table.text("name").fill_null("")
    for name, line, *cells in zip(names, table.lines.tolist(), *columns.values(), strict=True):
        if name and (first := first_lines.setdefault(name.casefold(), line)) != line:
            raise InputError.at(table.source, line, f"line {first} has the name {name!r} already.")
        rows.append(Row(name, line, {k: v for k, v in zip(columns, cells, strict=True) if v}))
    return rows


def _option_name(heading: str) -> str:
    """`Min log2FC`, `--min-log2fc` and R's `min.log2fc` are all `min_log2fc`."""
    return re.sub(r"[\s.\-]+", "_", heading.strip("#- ").lower())


def cell_paths(cell: str, home: Path) -> list[Path]:
    """The files of a cell: beside the manifest, or else in the working folder."""

    def find(word: str) -> Path:
        path = Path(os.path.expanduser(word))  # noqa: PTH111 (Path's raises for an unknown user)
        is_here = Source(path).files() and not Source(home / path).files()
        return (path if is_here else home / path).absolute()

    words = [cell] if Source(find(cell)).files() else re.split(r"\s*[,;]\s*", cell)
    return [find(word) for word in words]


def check_name(name: str) -> None:
    """A row's name is its folder's, which must lie inside the batch's."""
    if (
        not re.fullmatch(r"[^./\\\x00-\x1f][^/\\\x00-\x1f]{0,99}", name)
        or name.lower() in _RESERVED
    ):
        raise InputError(
            f"{name!r} cannot name a folder. Use up to 100 characters, no slash or leading dot."
        )


MOST_SITES = 5_000_000
FEWER_SITES = "Keep only the strongest sites of each experiment."

_ROLES = {
    "experiment": ("experiment", "name"),
    "protein": ("protein|rbp",),
    "chrom": CHROM,
    "position": (r"pos(ition)?", r"pos(ition)?\w+", "site|start"),
    "strand": STRAND,
    "sequence": ("seq(uence)?",),
}
_NEEDED = ("experiment", "chrom", "position", "strand", "sequence")


def is_site_table(path: PathLike) -> bool:
    return "sequence" in read_table(path, _ROLES, sample=True)


def read_site_table(path: PathLike, window: int) -> pl.DataFrame:
    """`experiment`, `protein` (null where not given), `chrom`, `position`, `strand`, `sequence`.

    Positions only tell which sites are close. So where a table has them on several assemblies,
    the first column will do.
    """
    table = read_table(path, _ROLES, limit=LineLimit(MOST_SITES, FEWER_SITES))
    if missing := [role for role in _NEEDED if role not in table]:
        raise InputError(
            f"{table.source}: a table of sites needs the columns {', '.join(_NEEDED)}, and rows "
            f"under them. This one has no {missing[0]}."
        )
    table = table.without("position").assuming({"position": table.fits["position"][0]})
    for role in ("experiment", "chrom"):
        table.refuse(table.text(role).is_null(), f"the {role} is missing.")
    letters = RNA.letters + RNA.file_letters + RNA.unknowns.replace("-", r"\-")
    is_window = table.text("sequence").str.contains(f"^[{letters}{letters.lower()}]{{{window}}}$")
    cause = f"the sequence must be {window} nucleotides, with the site in the middle."
    table.refuse(~is_window.fill_null(False), cause)
    columns = {role: table.text(role) for role in ("experiment", "protein", "chrom", "sequence")}
    return pl.DataFrame(columns).with_columns(
        position=table.positions("position"), strand=table.strands()
    )
