"""The tables of splicing tools: which column is which, and how each tool writes an event.

An event is placed by up to six positions, which ascend on either strand: the lower exon's `first`
and `left`, the `start` and `end` of the stretch that may be left out, and the upper exon's `right`
and `last`.
"""

import re
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from ribolex.core.errors import InputError
from ribolex.io.table import ASSEMBLY, CHROM, FDR, LOCUS, P_VALUE, STRAND, Roles, Table

POSITIONS = ("first", "left", "start", "end", "right", "last")
COUNTS = ("included1", "skipped1", "included2", "skipped2")
ROLES: Roles = {
    "chrom": CHROM,
    "start": (r"(long|ri|1st)?exonstart([01]based?)?", r"(chrom|event)?start([01]based?)?"),
    "end": (r"(long|ri|1st)?exonend", r"(chrom|event)?(end|stop)"),
    "strand": STRAND,
    "change": (
        r"inclevel(difference|diff)|(e|mean)?(d|delta|diff)(psi|inc(lusion)?)|psi(change|diff)",
        r"(?!abs|mv|pe?dpsi[gl]t).*(d|delta)psi(mean|percent|pct|perlsvjunction)?",
        r"change|delta|diff(erence)?|effect",
    ),
    "fdr": (FDR, r".*(fdr|qval|padj|adj(usted)?p|pval(ue)?adj|corrected|bonferroni|benjamini).*"),
    "p": (P_VALUE, r".*(pval(ue)?|wilcoxon)"),
    "probability": (r"prob(ability)?|.*probabilitychanging|pe?dpsigt\d+perlsvjunction",),
    "sure_change": (r"mv(abs)?dpsiat095",),
    "type": (r"(event|as|splic(e|ing))(event)?type|complex",),
    "locus": (r"(exon|event)?(locus|coord(inate)?s?)",),
    "event": (r"fullco|junctions?coords?",),
    "width": (r"(exon)?(width|len(gth)?|size)",),
    "assembly": ASSEMBLY,
    "name": ("name", r"(event|exon)(name|id)?", "id|lsvid|intron"),
    "gene": (r"gene(symbol|name)|symbol", "gene", "geneid"),
    "inclusion": (r"(mean)?(psi|inclusion)",),
    "inclusion1": (r"inclevel1|psi[1a]",),
    "inclusion2": (r"inclevel2|psi[2b]",),
    "reads": (r"(mean|total)?reads|coverage|counts?",),
    **{role: (f"{role[0]}j?csample{role[-1]}",) for role in COUNTS},
    "upstream_start": (r"upstream(es|(exon)?start)|shortes",),
    "upstream_end": (r"upstream(ee|(exon)?end)|shortee",),
    "downstream_start": (r"downstream(es|(exon)?start)|flankinges",),
    "downstream_end": (r"downstream(ee|(exon)?end)|flankingee",),
    "lsv": ("lsvid|refexonstart",),
}
TYPES = {
    "SE": r"se|es|ce|ex|exsk|altex|s|c[123]|mic|ann|cassette(.?exon)?|(skipped|micro)?.?exon"
    r"(.?skip(ping)?)?",
    "A5SS": r"ad|altd|a(lt(ernative)?)?.?5.*|.*donor",
    "A3SS": r"aa|alta|a(lt(ernative)?)?.?3.*|.*acceptor",
    "RI": r"ri|int|ir(.[cs])?|retained.?intron|intron.?retention",
    "other": r"mxe?|mutually.*|a[fl]e?|t[es]|bs",
}
"""What the tools call each type of event."""


class Tool(NamedTuple):
    name: str
    mark: str
    """Found in the headings, as keys, or in the first rows."""
    right_file: str
    """What to pass in place of the tool's files that lack positions or a comparison."""
    forms: tuple[str, ...] = ()
    """Patterns of the cells that describe events. `{start}` stands for the field of that name."""
    scale: float = 1
    """What turns its change into a share, of sample 1 less sample 2."""
    base: int | None = 1
    levels: str = ""
    """For a tool that measures junctions: finds the headings of each sample's use of them."""


_VAST = Tool(
    "vast-tools",
    r"\bfullco\b|\b[A-Z][a-z]{2}(EX|INT|ALT[AD])\d{7}",
    "the table of `vast-tools compare --print_dPSI --print_all_ev`",
    (r":{donor}[+\d]*,[-+\d]+,{acceptor}", r"=.*:{strand}$"),
    scale=-0.01,
)
_SUPPA_FORMS = (
    r"\b{type}:{chrom}:[-\d:]+:{strand}$",
    r"\bSE:[^:]+:{left}-{start}:{end}-{right}:",
    r"\bRI:[^:]+:{first}:{left}-{right}:{last}:",
    r"\bA[35]:[^:]+:{end}-{start}:{left}-{right}:",  # The long form's intron, and the short one's.
)
PLAIN = Tool("a table", "", "", base=None)
TOOLS = (
    Tool(
        "rMATS",
        r"exonstart0base\b|\bij?csample1\b",
        "SE.MATS.JC.txt, from a run on two groups of samples",
        base=0,
    ),
    Tool(
        "SUPPA",
        r"\b(SE|RI|MX|A[35FL]):[^\s:]+:\d+[-:]\d|dpsi \w+pval$",
        "the .dpsi of `diffSplice` on local events (.ioe)",
        _SUPPA_FORMS,
        scale=-1,
    ),
    _VAST._replace(mark=r"\bmv(abs)?dpsiat\d", scale=1),  # `diff`, joined to the positions.
    _VAST,
    Tool("Whippet", r"\bnode coord\b", "the .diff.gz of whippet-delta.jl"),
    Tool(
        "LeafCutter",
        r":clu_\d",
        "leafcutter_ds_effect_sizes.txt",
        (r"^{chrom}:{left}:{right}:clu_\d+(?:_{strand})?",),
        levels=r"\b(?:logef|deltapsi) (\S+) (\S+) (?:logef|deltapsi)\b",
    ),
    Tool(
        "MAJIQ",
        r"\b(lsvid|refexonstart)\b",
        "the table of `voila tsv --show-all` for a deltapsi run, or cassette.tsv of `modulize`",
        (r"^{left}-{right}$",),
        levels=r"\b(\S+(?:mean|median|e)psi|\S+rawpsimean)\b",
    ),
)
_FIELDS = {"chrom": r"[^\s:;]+", "strand": "[-+]", "type": r"\w\w"}
_FIELDS |= dict.fromkeys((*POSITIONS, "donor", "acceptor"), r"\d+")
_BED = {"chrom": 0, "start": 1, "end": 2, "name": 3, "strand": 5}


def patterns(tool: Tool) -> list[str]:
    groups = {name: f"(?P<{name}>{pattern})" for name, pattern in _FIELDS.items()}
    return [form.format(**groups) for form in tool.forms]


def identify(table: Table) -> tuple[Table, Tool]:
    """The table with every role that is certain, and the tool whose conventions it follows."""
    if "2ndexonstart0base" in table.keys:
        cause = "these are mutually exclusive exons, which have no map."
        raise InputError(f"{table.source}: {cause} Pass the SE, A5SS, A3SS or RI table of rMATS.")
    texts = " ".join(table.keys), table.rows.cells.head(5).list.join(" ").str.join(" ").item()
    tool = next((t for t in TOOLS if any(re.search(t.mark, text) for text in texts)), PLAIN)
    if tool.forms:
        table = table.holding("event", patterns(tool)[0])
    table = table.holding("locus", LOCUS).holding("type", f"(?i)^({'|'.join(TYPES.values())})$")
    if tool.levels:
        table = _junctions(table, tool)
    elif not table.headings and "event" not in table:
        table = table.assuming(_BED)
    if tool.forms and not tool.levels and ("event" not in table or "start" in table.given):
        tool = tool._replace(forms=(), scale=1, base=None)  # Its names, in a table made by hand.
    has_levels = "inclusion1" in table and "inclusion2" in table
    needed = [] if has_levels else ["inclusion2" if tool.levels else "change"]
    if not (tool.forms and "event" in table) and "locus" not in table:
        needed += ["end", "start", "chrom"]
    if missing := [role for role in needed if role not in table]:
        if tool is not PLAIN:
            raise wrong_file(table, tool, "positions" if "chrom" in missing else "comparison")
        cause = (
            f"this is no splicing table: it has no column for the {', '.join(missing)}. Pass a "
            "table of rMATS, such as SE.MATS.JC.txt, or exons with their change in inclusion."
        )
        raise table.unsettled(cause, dict.fromkeys(missing))
    return table, tool


def wrong_file(table: Table, tool: Tool, lacking: str) -> InputError:
    cause = f"this file of {tool.name} holds no {lacking}. Pass {tool.right_file}."
    return InputError(f"{table.source}: {cause}")


def _junctions(table: Table, tool: Tool) -> Table:
    """With a row for each junction, and the two samples' columns in their order as inclusion."""
    found = re.finditer(tool.levels, keys := " ".join(table.keys))
    levels = [keys[: each.start(n + 1)].count(" ") for each in found for n in range(each.re.groups)]
    roles = ("inclusion1", "inclusion2")
    if len(levels) > 2 and not table.given.keys() >= {*roles}:
        cause = "more than two samples are compared."
        raise table.unsettled(cause, dict(zip(roles, levels, strict=False)))
    table = table.without("type", *(role for role in roles if role not in table.given))
    table = table.assuming(dict(zip(roles, levels, strict=False)))
    if "event" not in table:
        return table
    listed = [*table.fits.get(role, ()) for role in ("event", "change", "probability", "p", *roles)]
    counts = table.text("event").fill_null("").str.count_matches(";") + 1
    owner = pl.int_range(len(table), eager=True).repeat_by(counts).explode()
    nth = pl.select(pl.int_ranges(counts).explode()).to_series()
    cells = {
        i: table.column(i).str.split(";")[owner].list.get(nth, null_on_oob=True) for i in listed
    }
    rows = table.rows._replace(cells=table.rows.cells[owner], lines=table.rows.lines[owner])
    return replace(table, rows=rows, _columns=cells)


_LEAST_USE, _LONGEST_EXON = 0.25, 500
"""Junctions that are seldom used give a noisy ratio, and a longer stretch is seldom one exon."""


def cassettes(junctions: pl.DataFrame) -> pl.DataFrame:
    """The exons that one junction skips, and two others join to the same neighbours.

    Inclusion is the mean, over both sides, of the joining junction's share of the two. The
    `lines` that gave each exon are listed.
    """
    levels, skip = pl.col("inclusion1", "inclusion2"), ["chrom", "strand", "left", "right"]
    ends = pl.coalesce("left", "start"), pl.coalesce("right", "end")
    junctions = junctions.with_columns(ends).drop("start", "end")
    junctions = junctions.unique([*skip, "lsv"], keep="first", maintain_order=True)
    one, two = pl.col("inclusion1"), pl.col("inclusion2")
    # The tools' own change is sample 2 less sample 1, wherever the samples' columns stand.
    if junctions.select((pl.col("change") * (two - one)).sum()).item() < 0:
        junctions = junctions.with_columns(inclusion1=two, inclusion2=one)
    sides = []
    for shared, own, edge in (("left", "right", "start"), ("right", "left", "end")):
        on = ["chrom", "strand", "lsv", shared]
        skipping = junctions.select(*on, own, levels.name.suffix("_skip"), skip_line="line")
        pairs = junctions.rename({own: edge}).join(skipping, on=on, nulls_equal=True)
        totals = {n: pl.col(n) + pl.col(f"{n}_skip") for n in ("inclusion1", "inclusion2")}
        is_inside = pl.col(edge).is_between("left", "right", closed="none")
        pairs = pairs.filter(is_inside, pl.min_horizontal(totals.values()) >= _LEAST_USE)
        sides.append(pairs.with_columns(pl.col(n) / total for n, total in totals.items()))
    exons = sides[0].join(sides[1], on=skip, nulls_equal=True, suffix="_upper")
    averaged = ("inclusion1", "inclusion2", "fdr", "p")
    exons = exons.filter((pl.col("end") - pl.col("start")).is_between(0, _LONGEST_EXON))
    exons = exons.with_columns(pl.mean_horizontal(name, f"{name}_upper") for name in averaged)
    lines = pl.concat_list(pl.col(r"^(skip_)?line(_upper)?$"))
    return exons.with_columns(change=one - two, lines=lines).sort("line", *POSITIONS[1:5])
