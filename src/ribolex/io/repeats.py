"""Repeats: RepeatMasker's `.out`, GFF and BED, UCSC's `rmsk`, or a table with headings."""

import re
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from ribolex.core.errors import InputError
from ribolex.core.loci import Loci
from ribolex.io import peak_formats
from ribolex.io.peaks import read_loci
from ribolex.io.sequences import refuse_other_kinds
from ribolex.io.source import PathLike, Source
from ribolex.io.table import Table, read_table

_OWN = {"chrom": "genoname", "start": "genostart", "end": "genoend", "name": "rep(eat)?(name)?"}
_ROLES = {role: (_OWN.get(role, "$^"), *forms) for role, forms in peak_formats.ROLES.items()}
_ROLES["family"] = (r"(rep(eat)?|class)?family",)
_PLACED = ("chrom", "start", "end", "strand", "name", "family")
_LAYOUTS = {
    r"\d+ ([\d.]+ ){3}\S+ \d+ \d+ \(\d+\) [+C] ": (1, (4, 5, 6, 8, 9, 10)),  # .out
    r"(\d+ ){5}\S+ \d+ \d+ -?\d+ [-+] ": (0, (5, 6, 7, 9, 10, 12)),  # rmsk
    r"(\S+ ){3}\d+ \d+ \S+ [-+.] \S .*\b(Target|family_id)\b": (1, (0, 3, 4, 6, 8)),  # GFF, GTF
}
"""By its first row: what a format counts from, and its columns for `_PLACED`."""
_NAME_IN_GFF = r'(?:Target[\s=]|gene_id )"?(?:Motif:)?([^\s";]+)'
_FAMILIES = {
    "Alu": r"^(Alu|FLAM|FRAM|FAM$|B1_|PB1)",
    "L1": r"^(L1|HAL1|Lx)",
    "L2": r"^L2",
    "MIR": r"^MIR",
    "ERVL-MaLR": r"^(MLT1|MST[A-D]|THE1|ORR1)",
    "hAT-Charlie": r"^Charlie",
    "TcMar-Tigger": r"^Tigger",
    "SVA": r"^SVA",
    "simple repeat": r"^\(.+\)n$|^Simple_repeat",
    "low complexity": r"[-_]rich$|^poly(purine|pyrimidine)$|^Low_complexity",
}
"""BED and GFF have only the names of repeats. These gather the commonest into their families."""


class RepeatList(NamedTuple):
    source: Source
    loci: Loci
    table: pl.DataFrame
    """The `repeat`, `family` and `strand` of each."""


def read_repeats(path: PathLike) -> RepeatList:
    refuse_other_kinds(source := Source.of(path), "repeats", but="a gene annotation")
    try:
        table, kind = _identified(source)
        loci, _ = read_loci(table, kind)
    except InputError as error:  # --columns is for the peaks, and would not help.
        if not re.search("--columns|peaks", str(error).removeprefix(str(source))):
            raise
        formats = "RepeatMasker's .out, GFF or BED, or UCSC's rmsk"
        raise InputError(f"{source}: these are not repeats as {formats} has them.") from None
    names = table.text("name")
    names = names.str.extract(_NAME_IN_GFF).fill_null(names).replace(".", None).fill_null("unnamed")
    # RepeatMasker writes the family as `SINE/Alu`, and its libraries as `AluSx#SINE/Alu`.
    labels = table.text("family").fill_null(names)
    labels = labels.str.replace(r"^.*/" if "family" in table else r"^.*#(.*/)?", "")
    families = {label: _family(label) for label in labels.unique()}
    cells = {"repeat": names, "family": labels.replace_strict(families), "strand": loci.strands}
    return RepeatList(source, loci, pl.DataFrame(cells))


def _identified(source: Source) -> tuple[Table, str]:
    if not len(top := read_table(source, _ROLES, sample=True)):
        raise InputError(f"{source}: the file holds no repeat.")
    first = " ".join(
        top.rows.cells[0].str.strip_chars().str.replace(r"(\.\d+)?[eE]\+", "")
    )  # 1e+05
    for pattern, (base, places) in _LAYOUTS.items():
        if re.match(pattern, first):
            # The headings of `.out` do not stand over its columns, but its first 13 line up.
            table = read_table(source, _ROLES, first_cells=13)
            fits = {role: [index] for role, index in zip(_PLACED, places, strict=False)}
            return replace(table, fits=fits, given={"base": str(base)}), "repeats"
    return peak_formats.identify(read_table(source, _ROLES))


def _family(name: str) -> str:
    """An unknown name stands for itself."""
    return next((family for family, form in _FAMILIES.items() if re.search(form, name)), name)
