"""Which column of a peak file is which: by its heading, or by its place in a known format."""

import re
from dataclasses import replace
from itertools import permutations, starmap

import polars as pl

from ribolex.core.arrays import mostly
from ribolex.core.errors import InputError
from ribolex.io.rows import is_binary_table
from ribolex.io.table import (
    ASSEMBLY,
    CHROM,
    FDR,
    LOCUS,
    P_VALUE,
    STRAND,
    Roles,
    Table,
    coordinates,
    numbers,
    strands,
)

_OWN = r"(chr(om(osome)?)?|peak|cluster|site|bindingsite|window|region|interval|genom(e|ic))?"
_OTHER = r"(?!.*(gene|tx|transcript|thick|block|cds|exon|intron|feature|motif|summit|utr|read))"
_UNIT = r"(pos(ition)?|coord(inate)?|site|bp|[01]based?|(hg|mm|grc[hm])\d+)?"
_FOLD = r"(fc|fold(change|enrichment)?|enrichment)"

ROLES: Roles = {
    "chrom": (*CHROM, r"seq(uence)?(name|id)?|transcript(id)?"),
    "start": (rf"{_OWN}(start|begin){_UNIT}", rf"from|{_OTHER}.*start{_UNIT}"),
    "end": (rf"{_OWN}(end|stop){_UNIT}", rf"to|{_OTHER}.*(end|stop){_UNIT}"),
    "position": (rf"{_OWN}(crosslink)?(pos(ition)?|coord(inate)?)",),
    "locus": (rf"{_OWN}(locus|location|position|coord(inate)?s?|range|region)",),
    "strand": STRAND,
    "name": ("name", r"(peak|cluster|site|region|window)(name|id)", "id"),
    "width": (rf"{_OWN}(width|len(gth)?|size)",),
    "sequence": (rf"{_OWN}seq(uence)?",),
    "summit": (r"(abs|peak)?summit(pos(ition)?|offset)?|modelocation",),
    "log2fc": (rf"(l2|log2?|l){_FOLD}|signalvalue", r".*(log2f|l2fc).*|(enrichment)?l2or(mean)?"),
    "fold": (_FOLD, r"(?!.*log).*fold(change|enrichment).*"),
    "score": (
        r"(peak|cluster|site)?score",
        r"(n|num|total)?(read|tag|cdna|count)s?(counts?|num(ber)?)?|(peak)?height|pileup|signal",
    ),
    "log10p": (rf"(neg|minus|m|n|x)?(log|l)10{P_VALUE}", rf"{P_VALUE}(neg)?log10"),
    "p": (P_VALUE,),
    "fdr": (FDR,),
    "assembly": ASSEMBLY,
    "thick_start": ("thickstart",),
    "thick_end": ("thickend",),
    "block_sizes": ("blocksizes",),
    "block_starts": ("(block|chrom)starts",),
    "block_count": ("blockcount",),
}
BLOCK_LIST = r"^\d{1,11}(,\d{1,11})*,?$"

BED, BED_AND_MORE, HEADED, GFF = "BED", "BED with other columns", "a table with headings", "GFF"
NARROWPEAK, CLIPPER, NORMALIZED = "narrowPeak", "CLIPper's BED", "eCLIP's input-normalized BED"

_GENE_PARTS = ("gene", "transcript", "mRNA", "exon", "CDS")
_SAMPLE = 2_000


def identify(table: Table) -> tuple[Table, str]:
    """The table with every role that is certain, and the name of its format."""
    if table.headings:
        return _by_heading(table), HEADED
    sample = table.every(len(table) // _SAMPLE + 1, most=_SAMPLE)
    columns = [sample.column(index) for index in range(table.width)]
    if _is_gff(columns):
        if columns[2].is_in(_GENE_PARTS).any() and not table.given:
            raise InputError(f"{table.source}: this is a gene annotation, where peaks are needed.")
        return table.assuming({"chrom": 0, "start": 3, "end": 4, "score": 5, "strand": 6}), GFF
    if any(table.fits.get(role, [at]) != [at] for at, role in enumerate(("chrom", "start", "end"))):
        return _with_strand(table.assuming({"chrom": 0})), BED_AND_MORE
    if len(columns) < 3 or coordinates(columns[1]).null_count() == len(sample):
        loci = [i for i, column in enumerate(columns) if column.str.contains(LOCUS).all()]
        table = table.assuming({"locus": loci[0]}) if loci and "start" not in table else table
    if "locus" in table or "position" in table:
        return _with_strand(table.assuming({"chrom": 0})), BED_AND_MORE
    skip = int("start" not in table and _has_row_names(columns))
    if "start" not in table and not skip:
        if not mostly(coordinates(sample.column(1)).is_not_null()):
            raise table.unsettled("the columns are not in BED's order.", _likely_places(columns))
        _refuse_lookalikes(table, columns)
    kind, places = _known_format(columns[skip:])
    table = table.assuming({role: index + skip for role, index in places.items()})
    return _with_strand(table), kind


def _is_gff(columns: list[pl.Series]) -> bool:
    if len(columns) not in (8, 9) or coordinates(columns[2]).is_not_null().any():
        return False
    return _ascend(*columns[3:5]) and columns[6].is_in(["+", "-", ".", "?"]).all()


def _by_heading(table: Table) -> Table:
    headings = [heading.lower() for heading in table.headings]
    if {"signalvalue", "peak"} <= set(headings):  # Elsewhere, `peak` may number the peaks.
        table = table.assuming({"summit": headings.index("peak")})
    if "locus" in table and not table.column(table.fits["locus"][0]).str.contains(LOCUS).any():
        table = table if "locus" in table.given else table.without("locus")
    if "position" in table and not {"start", "end", "locus"} & table.fits.keys():
        known = {index for fit in table.fits.values() for index in fit}
        others = [table.column(index) for index in range(table.width) if index not in known]
        if "position" not in table.given and any(starmap(_ascend, permutations(others[:12], 2))):
            cause = "a peak may be one position, or have a start and an end under other headings."
            raise table.unsettled(cause, {"position": table.fits["position"][0]})
    # One column cannot be both ends of a peak, nor both its chromosome and its sequence.
    if "sequence" in table and table.fits["sequence"] == table.fits.get("chrom"):
        has_letters = table.text("sequence").str.contains("^(?i)[ACGTUN]{6,}$").any()
        table = table.without("chrom" if has_letters else "sequence")
    return _with_strand(table)


def _with_strand(table: Table) -> Table:
    """A column of nothing but + and - is the strand, whatever its heading and place."""
    if "strand" in table or "strand" in table.given:
        return table
    tops = map(table.every(1, most=_SAMPLE).column, range(table.width))
    signed = [i for i, top in enumerate(tops) if _is_signed(top) and not strands(top).has_nulls()]
    return replace(table, fits={**table.fits, "strand": signed}) if signed else table


def _refuse_lookalikes(table: Table, columns: list[pl.Series]) -> None:
    """Stop at what has a chromosome and two numbers in front, and yet is no BED."""
    if len(columns) < 4 or not _ascend(*columns[1:3]):
        return
    start, end, fourth = (numbers(column) for column in columns[1:4])
    if _ascend(*columns[2:4]) and mostly(fourth - end < end - start):
        cause = "the peaks may run from column 2 to 3, or from column 3 to 4."
        raise table.unsettled(cause, {"chrom": 0, "start": 2, "end": 3})
    if (
        len(columns) == 4
        and not fourth.has_nulls()
        and not (table.given or is_binary_table(table.source))
    ):
        top = table.every(1, most=_SAMPLE)
        abut = top.column(1)[1:] == top.column(2)[:-1]
        says_so = re.search(r"(?i)\.(bedgraph|bdg|bg)(\.gz)?$", str(table.source))
        if says_so or b"type=bedGraph" in table.source.head() or mostly(abut) or (fourth < 0).any():
            raise InputError(
                f"{table.source}: this is bedGraph, which holds coverage and not peaks. Call peaks "
                "on it first. If its rows are peaks, pass --columns score=4"
            )


def _likely_places(columns: list[pl.Series]) -> dict[str, int | None]:
    """For the example in an error: two numbers that ascend, and the name before them."""
    for start in range(1, len(columns) - 1):
        if _ascend(*columns[start : start + 2]):
            chrom = start - 2 if start > 1 and _is_signed(columns[start - 1]) else start - 1
            return {"chrom": chrom, "start": start, "end": start + 1}
    return dict.fromkeys(("chrom", "start", "end"))


def _has_row_names(columns: list[pl.Series]) -> bool:
    """Whether the first column only names the rows, as R and pandas have it by default."""
    if len(columns) < 4 or not _ascend(*columns[2:4]) or not columns[0].is_unique().all():
        return False
    if coordinates(columns[1]).has_nulls():  # A chromosome in column 2, and not a strand.
        return strands(columns[1]).has_nulls()
    return not coordinates(columns[0]).has_nulls() and any(map(_is_signed, columns[6:7]))


def _known_format(columns: list[pl.Series]) -> tuple[str, dict[str, int]]:
    """The format's name, and the places of its columns."""
    roles = ["chrom", "start", "end", "name", "score"]
    signed = [i for i in (5, 4, 3) if i < len(columns) and _is_signed(columns[i])]
    if signed or (columns[5:] and mostly(columns[5].is_in(["1", "-1", "."]))):
        roles.insert(signed[0] if signed else 5, "strand")
    places = {role: index for index, role in enumerate(roles)}
    if len(columns) <= 5 or places.get("strand") != 5:
        return BED if len(columns) <= len(places) else BED_AND_MORE, places
    if _is_normalized(numbers(columns[3]), numbers(columns[4])):
        return NORMALIZED, {"chrom": 0, "start": 1, "end": 2, "log10p": 3, "log2fc": 4, "strand": 5}
    if len(columns) == 7 and are_p_values(numbers(columns[6])):
        return "Piranha's BED", places | {"p": 6}
    if len(columns) < 8:
        return BED if len(columns) == 6 else BED_AND_MORE, places
    kind, extra = _wide_format([column.filter(columns[-1].is_not_null()) for column in columns])
    if kind == CLIPPER:
        del places["score"]
    return kind, places | extra


def _wide_format(columns: list[pl.Series]) -> tuple[str, dict[str, int]]:
    """The formats of eight columns and more, which agree in their first six."""
    count, (start, end, score) = len(columns), (numbers(columns[i]) for i in (1, 2, 4))
    figures = [numbers(column) for column in columns[6:10]]
    is_thick = mostly((start <= figures[0]) & (figures[0] <= figures[1]) & (figures[1] <= end))
    is_unset = all(column.drop_nulls().is_in([".", "0", "-1"]).all() for column in columns[6:8])
    if count == 8 and is_thick:
        thick = {"thick_start": 6, "thick_end": 7}
        return (CLIPPER, thick | {"p": 4}) if are_p_values(score) else (BED, thick)
    has_lists = count >= 12 and columns[10].str.contains(BLOCK_LIST).any()
    if has_lists and (is_thick or is_unset or columns[11].str.contains("^0,").any()):
        blocks = {"block_count": 9, "block_sizes": 10, "block_starts": 11}
        return BED if count == 12 else BED_AND_MORE, blocks
    # BED10 would count one block in column 10.
    has_summits = count >= 10 and not is_thick and not (is_unset and (columns[9] == "1").all())
    has_summits = has_summits and mostly((figures[3] % 1 == 0) & (figures[3] <= end - start))
    if is_thick or (is_unset and not has_summits):
        return BED if count <= 12 else BED_AND_MORE, {}
    # Read counts are whole, whereas narrowPeak has fractions, or -1 for what was not computed.
    are_counts = all(((each % 1 == 0) & (each >= 0)).all() for each in figures[:3])
    are_figures = all(mostly(each.is_not_null()) for each in figures[:2]) and not are_counts
    if are_figures and not are_p_values(figures[1]) and (has_summits or count == 9):
        summit = {"summit": 9} if has_summits else {}
        return NARROWPEAK if has_summits else "broadPeak", {"log2fc": 6, "log10p": 7} | summit
    return (NARROWPEAK, {"summit": 9}) if has_summits and is_unset else (BED_AND_MORE, {})


def _is_normalized(log10p: pl.Series, log2fc: pl.Series) -> bool:
    """The eCLIP pipeline writes both with many digits, but caps -log10 p at a whole 400."""
    in_range = log10p.is_between(0, 400) & log2fc.is_between(-30, 30)
    is_p = (log10p % 1 != 0) | (log10p == 400) | (log10p == 0)
    return mostly(in_range & is_p) and (log10p > 1).any() and (log2fc % 1 != 0).any()


def are_p_values(values: pl.Series) -> bool:
    """Fractions that are mostly small, or that reach far lower than scores from 0 to 1 would."""
    known = values.drop_nulls()
    if not (known.is_between(0, 1).all() and (known % 1 != 0).any()):
        return False
    is_tiny = known.is_between(0, 0.001 / len(known), closed="none")
    return 2 * (known <= 0.1).sum() >= len(known) or is_tiny.any()


def _is_signed(column: pl.Series) -> bool:
    return column.is_in(["+", "-", "−", "–", "'+", "'-"]).any()


def _ascend(low: pl.Series, high: pl.Series) -> bool:
    return (coordinates(low) <= coordinates(high)).fill_null(False).all()
