"""Splicing events from a table: one of a tool in `event_formats`, or of exons with a change."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from ribolex.core.arrays import Floats, Ints, Texts
from ribolex.core.axis import Axis, lay
from ribolex.core.errors import InputError
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.loci import STRAND_SIGNS
from ribolex.core.progress import log
from ribolex.core.sequences import Ledger
from ribolex.core.statistics import false_discovery_rates
from ribolex.io import event_formats as formats
from ribolex.io.event_formats import Tool
from ribolex.io.rows import LineLimit
from ribolex.io.sequences import refuse_other_kinds
from ribolex.io.source import PathLike, Source
from ribolex.io.splicing import INTO_EXON, INTO_INTRON, EventKind, Events
from ribolex.io.table import LOCUS, Table, coordinates, numbers, read_table, strands

MOST_EVENTS = 1_000_000

_TESTS = ("fdr", "p", "probability", "sure_change")
_FEWEST_EXONS = 0.1
"""Of several types of event, cassette exons are mapped unless they are a smaller share."""
_MOST_STRAYS = 0.005
"""Where a larger share of a column's values exceed 1, they are no slips: it is in percent."""

type GeneStrands = Callable[[Texts, Ints], Ints]


def read_events(
    path: PathLike, axis: Axis, columns: str | None, kind: str | None, gene_strands: GeneStrands
) -> list[Events]:
    """The usable events of one kind, on an extension of `axis`.

    Where the table does not show how it counts, they are given twice: as from 0, and as from 1.
    """
    limit = LineLimit(MOST_EVENTS, "Leave out the events with the fewest reads.")
    refuse_other_kinds(Source.of(path), "splicing events")
    table = read_table(path, formats.ROLES, columns, limit=limit)
    if not len(table):
        raise InputError(f"{table.source}: the table has no events.")
    table, tool = formats.identify(table)
    table.require_one_assembly()
    rows, ledger = _places(table, tool).hstack(_figures(table, tool)), Ledger(str(table.source))
    if (base := tool.base) is None or "base" in table.given:
        base = table.base((rows["end"] - rows["start"]).to_numpy())
    if tool.levels:
        rows, ledger = _from_junctions(rows, ledger, tool)
    elif "change" not in table:
        rows = rows.with_columns(change=pl.col("inclusion1") - pl.col("inclusion2"))
    if rows["change"].is_null().all() and tool is not formats.PLAIN:
        raise formats.wrong_file(table, tool, "comparison")
    chosen, rows, ledger = _of_kind(rows, ledger, tool, kind)
    rows, ledger = _usable(rows, ledger, gene_strands)
    if "fdr" not in table and (tested := rows["p"].is_not_null()).any():
        rates = false_discovery_rates(rows["p"].drop_nulls().to_numpy())
        rows = rows.with_columns(fdr=rows["p"].clone().scatter(tested.arg_true(), rates))
    axis = axis.including(rows["chrom"].unique(maintain_order=True))
    roles = ["event"] * bool(tool.forms) + ["locus"] * ("start" not in table)
    roles += ["chrom", "start", "end", "strand", "type", "change", "inclusion1", "inclusion2"]
    roles += [role for role in _TESTS if role in table][:1]
    turned = ", whose change is turned into sample 1 less sample 2" * (tool.scale < 0)
    reading = table.reading(f"{chosen} events of {tool.name}{turned}", *roles)
    bases = (0, 1) if base is None else (base,)
    readings = [replace(reading, base=each, base_assumed=base is None) for each in bases]
    return [_events(rows, chosen, axis, replace(ledger, readings=[each])) for each in readings]


def _places(table: Table, tool: Tool) -> pl.DataFrame:
    """Each row's `chrom`, `strand`, `type` and `formats.POSITIONS`, as the table counts them."""
    fields = table.fields("event", formats.patterns(tool))
    if "start" not in table or "locus" in table.given:
        fields = table.fields("locus", [LOCUS]) | fields
    cells = {role: fields.get(role, table.text(role)) for role in ("chrom", "type", "lsv")}
    for role in (*formats.POSITIONS, "donor", "acceptor"):
        cells[role] = coordinates(fields[role]) if role in fields else table.some_positions(role)
    own = strands(fields["strand"]) if "strand" in fields else 0
    donor, acceptor, stated = pl.col("donor"), pl.col("acceptor"), pl.Series(table.strands())
    signs = pl.lit(stated).replace(0, None), (acceptor - donor).sign(), own
    rows = pl.DataFrame(cells).with_columns(
        strand=pl.coalesce(signs).cast(pl.Int8),
        left=pl.coalesce("left", pl.min_horizontal(donor, acceptor)),
        right=pl.coalesce("right", pl.max_horizontal(donor, acceptor)),
    )
    if "upstream_end" not in table:
        return rows
    # rMATS calls the exon with the lower coordinates upstream, on either strand.
    starts = [table.some_positions(role) for role in ("upstream_start", "downstream_start")]
    ends = [table.some_positions(role) for role in ("upstream_end", "downstream_end")]
    low, high = pl.min_horizontal, pl.max_horizontal
    return rows.with_columns(first=low(starts), left=low(ends), right=high(starts), last=high(ends))


def _figures(table: Table, tool: Tool) -> pl.DataFrame:
    """All that the table says of each row but its place. What it lacks is null."""
    change = table.numbers("change") * tool.scale
    heading = table.place("change").heading if "change" in table else ""
    # Under another heading, such as `effect`, values of a few units may be log ratios.
    is_share = bool(re.search(r"(?i)psi|ψ|inc|%", heading) or (np.abs(change) > 10).any())
    counts = [_replicates(table.text(role)).list.sum() for role in formats.COUNTS if role in table]
    names = {role: table.column(table.fits[role][0]) for role in ("name", "gene") if role in table}
    unknown = table.text("")
    rows = pl.DataFrame({"line": table.lines}).with_columns(
        name=names.get("name", unknown).fill_null(pl.Series(table.lines).cast(pl.String)),
        gene=names.get("gene", unknown),
        change=_as_shares(change) if is_share else change,
        is_share=is_share,
        reads=pl.sum_horizontal(*counts) if counts else table.numbers("reads"),
        **{role: _level(table, role) for role in ("inclusion", "inclusion1", "inclusion2")},
        **_significance(table),
    )
    return rows.fill_nan(None)


def _as_shares(values: Floats) -> Floats:
    beyond = np.count_nonzero(np.abs(values) > 1)
    return values / 100 if beyond > max(1, _MOST_STRAYS * len(values)) else values


def _replicates(cells: pl.Series) -> pl.Series:
    """rMATS lists a figure for each replicate, with commas between them."""
    return cells.str.split(",").cast(pl.List(pl.Float64), strict=False)


def _level(table: Table, role: str) -> Floats:
    cells = table.text(role)
    are_lists = cells.str.contains(r"\.\d*,|,NA|NA,").any()
    return _as_shares((_replicates(cells).list.mean() if are_lists else numbers(cells)).to_numpy())


def _significance(table: Table) -> dict[str, Floats]:
    """The `fdr`, or a `p` to get it from. The chance that a change is not real bounds its FDR."""
    role = next((role for role in _TESTS if role in table), "")
    values, unknown = table.numbers(role), np.full(len(table), np.nan)
    cause = f"the {role}, {{{role}}}, does not lie between 0 and 1."
    advice = f"If this column holds something else, pass --columns {role}=none"
    table.refuse(pl.Series((values < 0) | (values > 1)), f"{cause} {advice}")
    rates = {"probability": 1 - values, "sure_change": np.where(values > 0, 0.05, 1), "p": unknown}
    return {"fdr": rates.get(role, values), "p": values if role == "p" else unknown}


def _from_junctions(rows: pl.DataFrame, ledger: Ledger, tool: Tool) -> tuple[pl.DataFrame, Ledger]:
    if not len(exons := formats.cassettes(rows)):
        cause = "no three of these junctions form a cassette exon."
        raise InputError(f"{ledger.source}: {cause} Of {tool.name}, pass {tool.right_file}.")
    records = rows.unique("line", keep="first", maintain_order=True)
    lost = records.filter(~pl.col("line").is_in(exons["lines"].explode().implode()))
    ledger = ledger.skipping(lost["name"], lost["line"].to_numpy(), "part of no cassette exon")
    return exons, ledger.adding(merged=max(len(records) - len(lost) - len(exons), 0))


def _of_kind(
    rows: pl.DataFrame, ledger: Ledger, tool: Tool, wanted: str | None
) -> tuple[EventKind, pl.DataFrame, Ledger]:
    """The rows of one kind. Without a column of types, a row's kind is how its exons lie."""
    labels, kinds = rows["type"].drop_nulls().unique(), rows["type"]
    for name, pattern in formats.TYPES.items():
        kinds = kinds.set(rows["type"].str.contains(rf"(?i)^({pattern})\.?$"), name)
    if labels.is_empty():
        # Which of the stretch's ends adjoin an exon, with no intron between.
        lower, upper = rows["start"] <= rows["left"], rows["end"] >= rows["right"]
        before = upper.zip_with(rows["strand"] < 0, lower)
        shapes = before.cast(pl.Int8) + 2 * (before ^ lower ^ upper).cast(pl.Int8)
        kinds = pl.Series([*EventKind], dtype=pl.String)[shapes.fill_null(0)]
    counts = {kind: int((kinds == kind).sum()) for kind in EventKind}
    is_common = counts[EventKind.SKIPPED_EXON] >= _FEWEST_EXONS * sum(counts.values())
    kind = EventKind(wanted or ("SE" if is_common else max(counts, key=counts.__getitem__)))
    found = ", ".join(f"{count:,} {each}" for each, count in counts.items() if count)
    if not counts[kind]:
        held = f"It has {found}." if found else f"Its types are {', '.join(labels.sort()[:8])}."
        advice = "" if found else " If all are cassette exons, pass --columns type=none"
        raise InputError(f"{ledger.source}: the table has no {kind} event. {held}{advice}")
    others = kinds.ne_missing(str(kind))
    if counts[kind] < sum(counts.values()) and not wanted:
        log.warning(f"{ledger.source} has {found} events. {kind} is mapped; see --event-type.")
    lost, rows = rows.filter(others), rows.filter(~others)
    if kind.endswith("SS") and tool.base is None and rows["left"].is_null().all():
        cause = f"a start and an end do not place both splice sites of an {kind} event."
        raise InputError(f"{ledger.source}: {cause} Pass the table that the splicing tool wrote.")
    return kind, rows, ledger.skipping(lost["name"], lost["line"].to_numpy(), "of another type")


def _usable(
    rows: pl.DataFrame, ledger: Ledger, gene_strands: GeneStrands
) -> tuple[pl.DataFrame, Ledger]:
    """The rows with a place, a possible change, and a strand of their own or of their gene."""
    rows = rows.with_columns(start=pl.coalesce("start", "left"), end=pl.coalesce("end", "right"))
    if (lacking := rows["strand"] == 0).any():
        places = rows["chrom"].fill_null("").to_numpy(), rows["start"].fill_null(0).to_numpy()
        found = pl.Series(gene_strands(*places))
        rows = rows.with_columns(strand=found.zip_with(lacking, rows["strand"]))
    for reason, fault, advice in (
        ("no position", pl.any_horizontal(pl.col("chrom", "start", "end").is_null()), ""),
        ("no strand", pl.col("strand") == 0, " --annotation gives each the strand of its gene."),
        ("a change of over 100%", pl.col("is_share") & (pl.col("change").abs() > 1), ""),
    ):
        rows, lost = rows.remove(fault), rows.filter(fault)
        ledger = ledger.skipping(lost["name"], lost["line"].to_numpy(), reason)
        _require_most(ledger, lost, len(rows) + len(lost), f"{reason}.{advice}")
    return rows, ledger


def _require_most(ledger: Ledger, lost: pl.DataFrame, total: int, reason: str) -> None:
    if 2 * len(lost) > total:
        cause = f"this and {len(lost) - 1:,} more of {total:,} events cannot be used: {reason}"
        raise InputError.at(ledger.source, lost["line"][0], cause)


def _events(rows: pl.DataFrame, kind: EventKind, axis: Axis, ledger: Ledger) -> Events:
    edges = _edges(rows, kind, axis, ledger.readings[0].base or 0)
    loci = axis.loci(Chains.single(Intervals(*edges[:, 2:4].T)))
    levels = pl.col("inclusion1"), pl.col("inclusion2")
    table = rows.select(
        "line", "name", "gene", "chrom", start=loci.starts, end=loci.ends,
        strand=pl.col("strand").replace_strict(STRAND_SIGNS), change="change", fdr="fdr",
        inclusion=pl.coalesce(pl.mean_horizontal(levels), "inclusion"), reads="reads",
    )  # fmt: skip
    agreement = rows.select((pl.col("change") * (levels[0] - levels[1])).sum()).item()
    events = Events(kind, table, axis, edges, ledger, agreement >= 0)
    disordered = (np.diff(edges) < 0).any(axis=1) | (events.stretches.lengths == 0)
    reason = f"its exons do not lie as in an {kind} event"
    _require_most(ledger, table.filter(disordered), len(table), f"{reason}.")
    return events.skip(disordered, reason)


def _edges(rows: pl.DataFrame, kind: EventKind, axis: Axis, base: int) -> Ints:
    """A neighbour of which only the splice site is known is taken to be as long as a map shows."""
    first, left, start, end, right, last = map(pl.col, formats.POSITIONS)
    minus = rows["strand"] < 0
    # Whether the stretch adjoins the lower exon, and the upper one, with no intron between.
    is_donor, is_alternative = kind == EventKind.ALTERNATIVE_5SS, kind.endswith("SS")
    lower, upper = (
        ((minus ^ is_donor) == s) & is_alternative | (kind == "RI") for s in (True, False)
    )
    rows = rows.with_columns(first - base, start - base, right - base).with_columns(
        left=pl.coalesce(left, pl.when(lower).then(start)),
        right=pl.coalesce(right, pl.when(upper).then(end)),
    )
    bounds = rows.select(
        pl.coalesce(first, left - INTO_EXON, start - INTO_INTRON),
        pl.coalesce(left, start - INTO_INTRON),
        pl.when(lower).then(left).otherwise(start).alias("start"),
        pl.when(upper).then(right).otherwise(end).alias("end"),
        pl.coalesce(right, end + INTO_INTRON),
        pl.coalesce(last, right + INTO_EXON, end + INTO_INTRON),
    ).to_numpy()
    chroms, flipped = axis.numbers(rows["chrom"].to_numpy())[:, None], minus.to_numpy()[:, None]
    places = lay(chroms, flipped, bounds, bounds).starts
    return np.where(flipped, places[:, ::-1], places)
