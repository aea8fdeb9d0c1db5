"""Peaks: BED3 to BED12, narrowPeak, GFF, and any table whose headings say what it holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from ribolex.core.arrays import Bools, Floats, Ints, Texts, offsets_of, owners
from ribolex.core.errors import InputError
from ribolex.core.loci import Loci
from ribolex.core.sequences import Reading
from ribolex.io import peak_formats as formats
from ribolex.io.source import PathLike
from ribolex.io.table import LOCUS, Table, announce, coordinates, numbers, read_table, strands

_RANKING = ("log2fc", "fold", "score", "log10p", "p", "fdr")
"""The first of these that varies in a file ranks its peaks."""
_SAME_SCALE = (("log2fc", "fold"), ("log10p", "p"))
_ENCODE_LEAST = 3
"""ENCODE calls a peak significant where log2 fold change and -log10 p both reach this."""
_ENCODE_NAME = r"^\S+_\S+_(rep0\d|IDR)$"


@dataclass(frozen=True, eq=False)
class PeakFile:
    """What is known of one file as a whole."""

    reading: Reading
    eclip: bool
    """Whether it is CLIPper's output, or has ENCODE's eCLIP scores or names."""
    refusals: dict[str, str]
    """Why there is no certain `log2fc`, `log10p`, `score` or `strength`, for each that it lacks."""


@dataclass(frozen=True, eq=False)
class Peaks:
    """One value a peak in each array. A figure that the file lacks is NaN."""

    files: tuple[PeakFile, ...]
    loci: Loci
    names: Texts
    lines: Ints
    summits: Ints
    """Positions on the chromosome; -1 where there is none."""
    scores: Floats
    log2fc: Floats
    log10p: Floats
    strengths: Floats
    """The file's best figure for ranking its peaks; higher is stronger."""
    insignificant: Bools
    """Peaks that by ENCODE's rule are not clearly enriched over the input."""

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        files, loci, *arrays = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(sum(files, ()), Loci.concatenate(loci), *map(np.concatenate, arrays))

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def eclip(self) -> bool:
        """Whether every file bears the marks of CLIPper or of ENCODE's eCLIP."""
        return all(file.eclip for file in self.files)

    def require(self, figure: str, option: str) -> None:
        """Refuse an option unless every file has a certain column for the figure that it needs."""
        for file in self.files:
            if figure in file.refusals:
                cause = f"{option} cannot be used, since {file.refusals[figure]}"
                raise InputError(f"{file.reading.source}: {cause}")
        ranks = {file.reading.strength.role for file in self.files if file.reading.strength}
        if figure == "strength" and len(ranks) > 1:
            sources = ", ".join(file.reading.source for file in self.files)
            cause = f"{option} cannot compare {' with '.join(sorted(ranks))}."
            raise InputError(f"{sources}: {cause} Name one column for all with --columns.")

    @property
    def protein(self) -> str | None:
        """The protein that ENCODE's names give, as in `QKI_HepG2_rep01`, if they agree."""
        found = {
            re.match(_ENCODE_NAME, name) and name.partition("_")[0] for name in set(self.names)
        }
        return found.pop() if len(found) == 1 else None


def read_peaks(path: PathLike, columns: str | None = None) -> Peaks:
    """Every row, in order. `columns` is the text of `--columns`."""
    table = read_table(path, formats.ROLES, columns)
    if not len(table):
        raise InputError(
            f"{table.source}: the file holds no peak. Each needs a chromosome, a start and an end."
        )
    table, kind = formats.identify(table)
    table.require_one_assembly()
    loci, reading = read_loci(table, kind)
    figures = _figures(table)
    strength = next((role for role, values in figures.items() if _varies(values)), None)
    unknown = np.full(len(table), np.nan)
    scores = figures.get("score", unknown)
    log2fc, log10p = (figures.get(a, figures.get(b, unknown)) for a, b in _SAME_SCALE)
    summits, summit_roles = _summits(table, loci, reading.base or 0)
    names = table.text("name")
    is_encode = kind in (formats.NARROWPEAK, formats.HEADED) and "log2fc" in figures
    insignificant = _marked_200(scores, is_encode)
    if kind == formats.NORMALIZED:
        insignificant = ~(np.minimum(log2fc, log10p) >= _ENCODE_LEAST)
    reading = replace(
        reading,
        columns=(*reading.columns, *map(table.place, (*summit_roles, *figures))),
        strength=table.place(strength) if strength else None,
        lower_is_stronger=strength is not None and _runs_down(table, strength),
    )
    eclip = (
        kind == formats.CLIPPER
        or (is_encode and np.isin(scores, (200, 1000)).all() and (summits < 0).all())
        or names.str.contains(_ENCODE_NAME).fill_null(False).all()
    )
    file = PeakFile(announce(reading), bool(eclip), _refusals(table, kind, figures, strength))
    return Peaks(
        files=(file,),
        loci=_with_blocks(table, loci) if "block_sizes" in table else loci,
        names=names.replace(".", None).fill_null("").to_numpy(),
        lines=table.lines,
        summits=summits,
        scores=scores,
        log2fc=log2fc,
        log10p=log10p,
        strengths=figures[strength] if strength else scores,
        insignificant=insignificant,
    )


def read_loci(table: Table, kind: str) -> tuple[Loci, Reading]:
    """The loci, and how they were placed. A row whose start equals its end is one nucleotide."""
    signs = table.strands()
    has_ends = "start" in table and "end" in table and not {"locus", "position"} & {*table.given}
    if "locus" in table and not (has_ends and "chrom" in table):
        roles: tuple[str, ...] = ("locus",)
        chroms, first, last, sign = table.fields("locus", [LOCUS]).values()
        first, last = coordinates(first), coordinates(last)
        cause = "the locus, {locus}, does not read like chr1:100-200."
        table.refuse(first.is_null() | last.is_null() | (first > last), cause)
        starts, ends = first.to_numpy(), last.to_numpy()
        signs = signs if "strand" in table else strands(sign).to_numpy()
    else:
        is_site = "position" in table and not ("start" in table or "end" in table)
        is_site |= "position" in table.given
        roles = ("chrom", "position") if is_site else ("chrom", "start", "end")
        table.require(*roles)
        chroms, starts, ends = table.text("chrom"), *map(table.positions, (roles[1], roles[-1]))
        table.refuse(chroms.is_null(), "the chromosome is missing.")
        cause = "the start, {start}, lies after the end, {end}. BED puts the lower one first."
        table.refuse(pl.Series(starts > ends), cause)
    shown = _base(table, kind, ends - starts)
    base = int("position" in roles) if shown is None else shown
    starts = np.maximum(starts - base, 0)
    loci = Loci.single(chroms.to_numpy(), starts, np.maximum(ends, starts + 1), signs)
    reading = table.reading(kind, *roles, "strand")
    return loci, replace(reading, base=base, base_assumed=shown is None)


def _base(table: Table, kind: str, spans: Ints) -> int | None:
    """0 or 1, from the user, the format, or what else the table shows."""
    is_known = kind == formats.GFF or (kind != formats.HEADED and table.fits.get("start") == [1])
    return int(kind == formats.GFF) if is_known and "base" not in table.given else table.base(spans)


def _figures(table: Table) -> dict[str, Floats]:
    """Each certain figure, in `_RANKING`'s order and on a scale where higher is stronger."""
    figures = {}
    for role in filter(table.is_settled, _RANKING):
        parsed = numbers(table.text(role))
        is_doubtful = parsed.null_count() == len(table)
        is_doubtful |= role == "score" and formats.are_p_values(parsed)
        if role in table.given or not is_doubtful:
            figures[role] = _upward(table.numbers(role), role, table)
    # What the user names comes first.
    return dict(sorted(figures.items(), key=lambda item: item[0] not in table.given))


def _upward(values: Floats, role: str, table: Table) -> Floats:
    tiny = np.finfo(float).tiny
    if role == "fold":
        return np.log2(np.maximum(values, tiny))
    if role in ("log2fc", "score"):
        return values
    if _is_plain_p(values, role, table):
        return -np.log10(np.maximum(values, tiny))
    # narrowPeak writes -1 for a p value that was not computed.
    return -values if _is_negative_log(values) else np.where(values >= 0, values, np.nan)


def _is_plain_p(values: Floats, role: str, table: Table) -> bool:
    """Under narrowPeak's headings, `pValue` is -log10 p."""
    is_narrow_peak = "signalvalue" in map(str.lower, table.headings) and role not in table.given
    return role in ("p", "fdr") and not (is_narrow_peak or ((values > 1) | (values < 0)).any())


def _is_negative_log(values: Floats) -> bool:
    return bool(((values < 0) & (values != -1)).any() and not (values > 0).any())


def _runs_down(table: Table, role: str) -> bool:
    if role in ("log2fc", "fold", "score"):
        return False
    values = table.numbers(role)
    return _is_plain_p(values, role, table) or _is_negative_log(values)


def _refusals(
    table: Table, kind: str, figures: dict[str, Floats], strength: str | None
) -> dict[str, str]:
    """Why each figure that an option may need is uncertain, and the `--columns` that would help."""
    refusals, scores = {}, figures.get("score", np.zeros(0))
    for roles, meaning in (
        (_SAME_SCALE[0], "log2 fold change"),
        (_SAME_SCALE[1], "-log10 p value"),
        (("score",), "score, with higher for stronger"),
    ):
        if all(np.isnan(figures.get(role, np.nan)).all() for role in roles):
            cause = f"no column is known to hold a {meaning}."
            if not np.isnan(scores).all():
                cause += " To filter on the score, pass --min-peak-score."
            refusals[roles[0]] = f"{cause} {table.advice({roles[0]: None})}"
    numeric = _numeric_columns(table)
    if strength is None or _is_in_doubt(table, kind, strength, numeric):
        # A score that was set aside, as likely p values, is the best example. Else the last number.
        set_aside = [i for i in table.fits.get("score", ()) if i in numeric and not len(scores)]
        likely = next(iter(set_aside or numeric[::-1]), None)
        is_p = likely is not None and formats.are_p_values(numbers(table.column(likely)))
        advice = table.advice({"p" if is_p else "score": likely})
        refusals["strength"] = f"no column is known to tell strong peaks from weak ones. {advice}"
    return refusals


def _numeric_columns(table: Table) -> list[int]:
    """The columns, other than positions, whose numbers vary in the first rows."""
    placed = {i for role, fit in table.fits.items() if role not in _RANKING for i in fit}
    top = table.every(1, most=1000)
    others = (index for index in range(table.width) if index not in placed)
    return [index for index in others if _varies(numbers(top.column(index)).to_numpy())]


def _is_in_doubt(table: Table, kind: str, strength: str, numeric: list[int]) -> bool:
    """Whether another column may be the true rank."""
    if strength in table.given:
        return False
    better = _RANKING[: _RANKING.index(strength)]
    if any(role in table and not table.is_settled(role) for role in better):
        return True
    is_bare_score = strength == "score" and kind == formats.BED_AND_MORE
    return is_bare_score and not {*numeric} <= {*table.fits["score"]}


def _varies(values: Floats) -> bool:
    known = values[~np.isnan(values)]
    return bool((known != known[:1]).any())


def _summits(table: Table, loci: Loci, base: int) -> tuple[Ints, tuple[str, ...]]:
    """From a position or an offset in the peak, or the middle of CLIPper's thick part; else -1."""
    starts, ends = loci.starts, loci.ends
    roles: tuple[str, ...] = ("summit",)
    if table.is_settled("summit"):
        given = coordinates(table.text("summit")).to_numpy()
        is_named = table.headings or "summit" in table.given
        is_absolute = is_named and ((starts <= given) & (given <= ends)).mean() > 0.5
        summits = given - base if is_absolute else starts + given
    elif "thick_start" in table and "block_sizes" not in table:
        roles = ("thick_start", "thick_end")
        low, high = (coordinates(table.text(role)).to_numpy() for role in roles)
        summits = np.where((low < high) & (high - low < ends - starts), (low + high) // 2, np.nan)
    else:
        return np.full(len(table), -1), ()
    inside = (starts <= summits) & (summits < ends)
    return np.where(inside, summits, -1).astype(np.int64), roles if inside.any() else ()


def _marked_200(scores: Floats, is_narrow_peak: bool) -> Bools:
    """A score of 200 is ENCODE's mark only where the file has no score but 200 and 1000."""
    low, high = scores == 200, scores == 1000
    return np.asarray(low & ((low | high).all() and (is_narrow_peak or high.any())))


def _with_blocks(table: Table, loci: Loci) -> Loci:
    """BED12's blocks. A row with fewer columns is one block."""
    table.require("block_starts")
    cause = "the blocks do not fit: BED12's must ascend from the peak's start to its end."
    sizes = table.text("block_sizes").fill_null(pl.Series(loci.lengths).cast(pl.String))
    lists = [sizes, table.text("block_starts").fill_null("0")]
    for each in lists:
        table.refuse(~each.str.contains(formats.BLOCK_LIST), cause)
    lists = [each.str.strip_chars_end(",").str.split(",") for each in lists]
    counts = coordinates(table.text("block_count")).fill_null(lists[0].list.len())
    table.refuse((lists[0].list.len() != counts) | (lists[1].list.len() != counts), cause)
    lengths, shifts = (each.explode().str.to_integer(strict=False).fill_null(0) for each in lists)
    offsets = offsets_of(counts.to_numpy())
    owner = owners(offsets)
    starts = loci.starts[owner] + shifts.to_numpy()
    ends = starts + lengths.to_numpy()
    faulty = (starts[offsets[:-1]] != loci.starts) | (ends[offsets[1:] - 1] != loci.ends)
    faulty[owner[ends == starts]] = True
    faulty[owner[1:][(starts[1:] < ends[:-1]) & (owner[1:] == owner[:-1])]] = True
    table.refuse(pl.Series(faulty), cause)
    return Loci(loci.chroms, loci.strands, starts, ends, offsets)
