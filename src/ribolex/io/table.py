"""The one reader of tables. Columns are found by what their headings mean, in any order.

A caller lists the *roles* that it wants, such as `start`, each with the headings that may fill it.
Where no heading fits, or two do, the user settles it with `--columns start=NAME`.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from ribolex.core.arrays import Floats, Ints, mostly
from ribolex.core.axis import MAX_POSITION
from ribolex.core.errors import InputError, UsageError
from ribolex.core.progress import log
from ribolex.core.sequences import Column, Reading
from ribolex.io.rows import LineLimit, Rows, read_rows
from ribolex.io.source import PathLike, Source

type Roles = Mapping[str, Sequence[str]]
"""For each role, patterns of its headings in lower case, letters and digits only.

The first pattern that matches any heading in whole decides, so later ones may be looser.
"""

CHROM = (
    r"chr(om(osome)?)?(name|id)?|seq(names?|id)|contig|scaffold|replicon",
    r"(peak|cluster|site|ref)chr(om(osome)?)?|chr(om)?(hg|mm|grc[hm])\d+|reference(name)?",
)
STRAND = (r"(peak|cluster|site|chrom)?strand", r"orientation|str")
ASSEMBLY = (r"(genome|ncbi|ref(erence)?)?(assembly|build)(version|name)?",)
P_VALUE = r"p(val(ue)?)?"
FDR = rf"fdr|q(val(ue)?)?|{P_VALUE}(adj(ust(ed)?)?|bh|fdr)|(adj(usted)?|bh|fdr){P_VALUE}|bh"
LOCUS = (
    r"^(?P<chrom>[^\s:]+):(?P<start>[\d,]+)(?:-|–|\.\.)(?P<end>[\d,]+)"
    r"(?:[:(](?P<strand>[-+.])\)?)?$"
)
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>", "NULL")

_STRANDS = {
    **dict.fromkeys(("+", "'+", "1", "+1", "1.0", "plus", "forward"), 1),
    **dict.fromkeys(("-", "'-", "-1", "-1.0", "minus", "reverse", "c", "−", "–", "−1"), -1),
    **dict.fromkeys((".", "*", "?", "0"), 0),
}
_SPELLED = {"δ": "delta", "∆": "delta", "ψ": "psi", ">=": "gt", "<=": "lt"}
_GROUPED = r"^[+-]?[1-9]\d{0,2}([,'’\s]\d{3})+(\.\d+)?$"
_MOST_LISTED, _SAMPLE = 40, 200


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of text, and the columns that fit each role. Its errors name the file and the line."""

    source: Source
    rows: Rows
    fits: Mapping[str, Sequence[int]]
    given: Mapping[str, str]
    """What `--columns` said."""
    _columns: dict[int, pl.Series] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows.lines)

    def __contains__(self, role: str) -> bool:
        """Whether any column fits the role. Reading it is an error if two do."""
        return bool(self.fits.get(role))

    @property
    def headings(self) -> list[str]:
        return self.rows.headings

    @cached_property
    def keys(self) -> list[str]:
        """The headings as `Roles` are matched to them."""
        return [_key(heading) for heading in self.headings]

    @property
    def lines(self) -> Ints:
        return self.rows.lines.cast(pl.Int64).to_numpy()

    @cached_property
    def width(self) -> int:
        if self.headings:
            return len(self.headings)
        width = min(int(self.rows.cells.list.len().to_numpy().max(initial=0)), _MOST_LISTED)
        while width and self.column(width - 1).null_count() == len(self):
            width -= 1
        return width

    def column(self, index: int) -> pl.Series:
        """The trimmed cells of the column at `index`, from 0. An empty cell or `NA` is null."""
        if index not in self._columns:
            cells = self.rows.cells.list.get(index, null_on_oob=True).str.strip_chars()
            self._columns[index] = cells.set(cells.is_in(MISSING), None)
        return self._columns[index]

    def every(self, step: int, *, most: int) -> Self:
        """A sample of the rows, to tell what the columns hold."""
        cells, lines = (each[: step * most : step] for each in (self.rows.cells, self.rows.lines))
        return replace(self, rows=self.rows._replace(cells=cells, lines=lines), _columns={})

    def assuming(self, places: Mapping[str, int]) -> Self:
        """With these columns, from 0, in the roles that neither a heading nor the user settled."""
        taken = {index for role in self.given for index in self.fits.get(role, ())}
        assumed = {
            role: [index]
            for role, index in places.items()
            if index < self.width and index not in taken and role not in (*self.given, *self.fits)
        }
        return replace(self, fits={**assumed, **self.fits})

    def holding(self, role: str, pattern: str) -> Self:
        """With the columns whose cells mostly fit `pattern` in a role that has none yet."""
        if role in (*self.given, *self.fits):
            return self
        sample = map(self.every(len(self) // _SAMPLE + 1, most=_SAMPLE).column, range(self.width))
        found = [i for i, cells in enumerate(sample) if mostly(cells.str.contains(pattern))]
        return replace(self, fits={**self.fits, role: found}) if found else self

    def without(self, *roles: str) -> Self:
        return replace(self, fits={r: fit for r, fit in self.fits.items() if r not in roles})

    def require(self, *roles: str) -> None:
        if missing := [role for role in roles if role not in self]:
            cause = f"no column is known to hold the {' and the '.join(missing)}."
            raise self.unsettled(cause, dict.fromkeys(missing))

    def unsettled(self, cause: str, example: Mapping[str, int | None]) -> InputError:
        return InputError(f"{self.source}: {cause} {self.advice(example)}")

    def advice(self, example: Mapping[str, int | None]) -> str:
        """A list of the columns, and a `--columns` line that puts these roles in these places."""
        if self.headings:
            listed = "The headings are " + ", ".join(filter(None, self.headings[:_MOST_LISTED]))
        else:
            first = (f"{i + 1}: {(self.column(i)[0] or '')[:20]}" for i in range(self.width))
            listed = "The file has no headings, and its first row is " + ", ".join(first)
        named = {role: "NAME" if at is None else self._name(at) for role, at in example.items()}
        line = ",".join(f"{role}={name}" for role, name in {**self.given, **named}.items())
        advice = f"Say which is which, by heading or number, as in --columns {shlex.quote(line)}"
        return f"{listed}. {advice}"

    def _name(self, index: int) -> str:
        heading = self.headings[index] if self.headings else ""
        is_plain = re.fullmatch(r"[A-Za-z][\w.]*", heading) and self.headings.count(heading) == 1
        return heading if is_plain else str(index + 1)

    def is_settled(self, role: str) -> bool:
        """Whether one column fits the role, or several that agree in every cell."""
        fits = self.fits.get(role, ())
        return bool(fits) and all(self.column(i).equals(self.column(fits[0])) for i in fits[1:])

    def text(self, role: str) -> pl.Series:
        """The cells in a role; all null where no column fits it."""
        if role not in self:
            return pl.repeat(None, len(self), dtype=pl.String, eager=True)
        if role != "name" and not self.is_settled(role):  # Either of two names will serve.
            raise self.unsettled(
                f"several columns may hold the {role}.", {role: self.fits[role][0]}
            )
        return self.column(self.fits[role][0])

    def numbers(self, role: str) -> Floats:
        """NaN for an empty cell, `NA` or a dot. Any other cell that is no number is an error."""
        cells = self.text(role)
        values = numbers(cells, decimal_comma=self.rows.separator == ";")
        self.refuse(values.is_null() & (cells != "."), f"the {role}, {{{role}}}, is not a number.")
        return values.to_numpy()

    def positions(self, role: str) -> Ints:
        """Positions as the file counts them. Every row must have one."""
        self.require(role)
        return self.some_positions(role, needed=True).to_numpy()

    def some_positions(self, role: str, *, needed: bool = False) -> pl.Series:
        """Null for an empty cell."""
        values = coordinates(cells := self.text(role))
        cause = f"the {role}, {{{role}}}, is not a position: a whole number with all its digits."
        self.refuse(values.is_null() & (cells.is_not_null() | needed), cause)
        return values

    def base(self, spans: Ints) -> int | None:
        """0 or 1, from the user, a heading, or the lengths that the table gives to `spans`."""
        if "base" in self.given:
            return int(self.given["base"])
        heading = self.place("start").heading.lower() if "start" in self else ""
        if said := re.search(r"([01]).?base", heading):
            return int(said[1])
        lengths = [coordinates(self.column(i)) for i in self.fits.get("width", ())]
        lengths += [self.column(i).str.len_chars() for i in self.fits.get("sequence", ())]
        for base in (0, 1):
            if any(np.array_equal(each.to_numpy(), spans + base) for each in lengths):
                return base
        if heading == "chromstart":
            return 0
        return 1 if heading and (spans == 0).any() else None  # From 0, that is no nucleotide.

    def fields(self, role: str, patterns: Sequence[str]) -> dict[str, pl.Series]:
        """The named groups of the patterns in a role's cells, each from the first that has it."""
        found: dict[str, pl.Series] = {}
        for pattern in patterns if role in self else ():
            for cells in self.text(role).str.extract_groups(pattern).struct.unnest():
                found[cells.name] = found.get(cells.name, cells).fill_null(cells)
        return found

    def require_one_assembly(self) -> None:
        if len(names := self.text("assembly").drop_nulls().unique(maintain_order=True)) > 1:
            raise InputError(
                f"{self.source}: its rows are of several assemblies: {', '.join(names[:4])}. Keep "
                "those of one. If this column holds something else, pass --columns assembly=none"
            )

    def strands(self, role: str = "strand") -> Ints:
        """1 or -1, and 0 where there is none."""
        values = strands(self.text(role))
        self.refuse(values.is_null(), f"the strand is {{{role}}}, where +, - or . is expected.")
        return values.to_numpy()

    def refuse(self, faulty: pl.Series, cause: str) -> None:
        """Stop at the first faulty row. `cause` may name the row's cells by role, in braces."""
        if faulty.any():
            cells = {role: self.text(role) for role in re.findall(r"{(\w+)}", cause)}
            refuse(self.source, pl.DataFrame({"line": self.rows.lines, **cells}), faulty, cause)

    def place(self, role: str) -> Column:
        index = self.fits[role][0]
        return Column(role, index + 1, self.headings[index] if self.headings else "")

    def reading(self, kind: str, *roles: str) -> Reading:
        """Which columns gave these roles, for `announce` and the report."""
        columns = tuple(self.place(role) for role in roles if role in self)
        return Reading(str(self.source), kind, columns)


def read_table(
    path: PathLike,
    roles: Roles,
    columns: str | None = None,
    *,
    sample: bool = False,
    first_cells: int | None = None,
    limit: LineLimit | None = None,
) -> Table:
    """Text with tabs, commas, semicolons or blanks, an Excel workbook, or a bigBed.

    `columns` is the text of `--columns`. In a file without headings only it fills roles, until
    the caller knows the format and adds its positions with `Table.assuming`. See `read_rows` for
    `sample`, `first_cells` and `limit`.
    """
    source, given = Source.of(path), parse_columns(columns)
    if unknown := [role for role in given if role not in (*roles, "base", "sheet")]:
        raise UsageError(f"--columns has {unknown[0]!r}. For {source} it takes {', '.join(roles)}.")
    named = {_key(name) for name in given.values() if not name.isdecimal()}
    known = re.compile("|".join([*(each for role in roles.values() for each in role), *named]))

    def recognize(cells: list[str]) -> int:
        return len({key for key in map(_key, cells) if key and known.fullmatch(key)})

    rows = read_rows(
        source,
        recognize,
        sheet=given.get("sheet"),
        sample=sample,
        first_cells=first_cells,
        limit=limit,
    )
    if not len(table := Table(source, rows, {}, given)):
        return table
    keys = table.keys
    fits = {role: _chosen(table, role) for role in roles if given.get(role, "none") != "none"}
    free = [i for i, key in enumerate(keys) if key and [i] not in fits.values()]
    for role in (role for role in roles if role not in given):
        matches = ([i for i in free if re.fullmatch(pattern, keys[i])] for pattern in roles[role])
        if found := next(filter(None, matches), None):
            fits[role] = found
    return replace(table, fits=fits)


def parse_columns(text: str | None) -> dict[str, str]:
    """`chrom=Chr,start=2` as a mapping. A heading may hold a comma."""
    pairs = [part.partition("=") for part in re.split(r",(?= *\w+=)", text)] if text else []
    given = {role.strip().lower(): name.strip() for role, _, name in pairs}
    if not all(given.values()) or given.get("base", "0") not in ("0", "1"):
        raise UsageError(f"--columns must read like chrom=NAME,start=2,base=1, not {text!r}.")
    return given


def _key(heading: str) -> str:
    return re.sub(r"[<>]=|[^a-z0-9]", lambda sign: _SPELLED.get(sign[0], ""), heading[:200].lower())


def _chosen(table: Table, role: str) -> list[int]:
    name = table.given[role]
    found = [i for i, heading in enumerate(table.headings) if heading == name]
    if name.isdecimal() and 1 <= int(name) <= table.width:
        found = [int(name) - 1]
    found = found or [i for i, each in enumerate(table.keys) if each == _key(name)]
    if len(found) != 1:
        cause = f"--columns names {name!r}, but {len(found) or 'no'} columns are called that."
        raise table.unsettled(cause, {role: None})
    return found


def announce(reading: Reading) -> Reading:
    """Log how a table was read, and hand that on."""
    listed = ", ".join(f"{column.role} from {column}" for column in reading.columns)
    sentences = [f"{reading.source}: read as {reading.format}, with {listed}."]
    if reading.base is not None:
        other = 1 - reading.base
        doubt = f" (assumed; if from {other}, pass --columns base={other})" * reading.base_assumed
        sentences += [f"Positions count from {reading.base}{doubt}."]
    if reading.strength:
        direction = "lower" if reading.lower_is_stronger else "higher"
        sentences += [f"A {direction} value in {reading.strength} is a stronger peak."]
    log.info(" ".join(sentences))
    return reading


def numbers(cells: pl.Series, *, decimal_comma: bool = False) -> pl.Series:
    """Floats; null where there is none. The whole column shows what a comma in it means.

    `2,000` is two thousand, unless another cell reads `2,5`, or `decimal_comma` is likely and no
    cell is without a comma.
    """
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        text = cells.str.replace("−", "-", literal=True)
        grouped, commas = text.str.contains(_GROUPED), text.str.contains(",", literal=True)
        if text.str.contains(r"^[+-]?\d+,\d+([eE][+-]?\d+)?$").filter(~grouped).any() or (
            decimal_comma and commas.all()
        ):
            text = text.str.replace(",", ".", literal=True)
        else:
            text = text.str.replace_all(r"[,'’\s]", "").zip_with(grouped, text)
        values = text.cast(pl.Float64, strict=False)
    return values.fill_nan(None)


def coordinates(cells: pl.Series) -> pl.Series:
    """Positions on a chromosome, also as `1e+05`, `100.0` or `1,000`; null where there is none.

    A spreadsheet's `1.23E+08` is none: its last digits are lost.
    """
    whole = cells.cast(pl.Int64, strict=False)
    if whole.null_count() > cells.null_count():
        value = numbers(cells.str.strip_chars('" ').str.replace(r"\.\d+E", "?"))
        whole = value.set(value % 1 != 0, None).cast(pl.Int64, strict=False)
    return whole.set(~whole.is_between(0, MAX_POSITION - 1), None)


def strands(cells: pl.Series) -> pl.Series:
    """1, -1, or 0 for no strand; null for a cell that is none of these."""
    signs = cells.fill_null(".")
    known = {sign: _STRANDS.get(sign.lower()) for sign in signs.unique().head(100)}
    return signs.replace_strict(known, default=None, return_dtype=pl.Int8)


def refuse(source: Source, rows: pl.DataFrame, faulty: pl.Series | pl.Expr, cause: str) -> None:
    """Stop at the `line` of the first faulty row. `cause` may name its columns in braces."""
    found = rows.filter(faulty)
    if len(found):
        row = found.row(0, named=True)
        shown = {key: repr(str("" if cell is None else cell)[:30]) for key, cell in row.items()}
        raise InputError.at(source, row["line"], cause.format(**shown))
