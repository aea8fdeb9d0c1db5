"""Variants: a VCF, a table of them by position, or a table of sequences beside their mutants."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import starmap

import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import mostly
from ribolex.core.errors import InputError
from ribolex.core.sequences import Ledger, Sequences
from ribolex.io.rows import is_binary_table
from ribolex.io.sequences import column_sequences, refuse_other_kinds
from ribolex.io.source import PathLike, Source
from ribolex.io.table import ASSEMBLY, CHROM, Roles, Table, announce, coordinates, read_table

MAX_ALLELE = 50
"""The most bases that a variant may remove or add."""

_REF, _ALT = "(reference|ref|wt|wildtype)", "(mutant|mut|alt|alternat(iv)?e|variant)"
_ROLES: Roles = {
    "chrom": CHROM[:1],
    "pos": (
        "pos(ition)?vcf",
        "pos(ition)?",
        r"(chrom)?start(pos(ition)?)?|bp|basepair.*|coordinate|pos(ition)?(hg|grch|b)\d+",
    ),
    "end": (r"(chrom)?(end|stop)(pos(ition)?)?",),
    "ref": (f"{_REF}allelevcf", f"{_REF}(allele|base)?"),
    "alt": (f"{_ALT}allelevcf", "alt", f"{_ALT}(allele|base)?|tumorseqallele2"),
    "second_alt": ("tumorseqallele1",),
    "effect": (r"(effect|risk|tested|minor)allele|ea|a(llele)?1",),
    "other": (r"(other|noneffect|major)allele|nea|oa|a(llele)?[02]",),
    "variant": (),
    "alleles": (),
    "assembly": ASSEMBLY,
    "reference": (f"{_REF}(sequence|seq|exon)",),
    "mutant": (f"{_ALT}(sequence|seq|exon)",),
    "name": ("name", "id", "variantid", "rsid|snp"),
}
_VCF = {"chrom": 0, "pos": 1, "name": 2, "ref": 3, "alt": 4}
_BASES = "[ACGTUNacgtun]+"
_ALLELES = rf"^(?P<ref>{_BASES}|-)[/>](?P<alt>{_BASES}|-)$"
_VARIANT = (
    rf"^(?P<chrom>[^\s:]+?)[-:_](?:g\.)?(?P<pos>\d+)[-:_]?(?P<ref>{_BASES})[-:_/>](?P<alt>{_BASES})"
    r"(?:[_:]\w+)?$"
)
"""As in chr1-123-A-G, 1:123:A:G, chr1_123_A_G_b38 and NC_000001.11:g.123A>G."""
_SHORTEST_SEQUENCE = 10
_COLUMNS = {
    "chrom": pl.String, "pos": pl.Int64, "id": pl.String, "ref": pl.String, "alt": pl.String,
    "line": pl.Int64,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Variants:
    table: pl.DataFrame
    """One row for each ALT allele: `chrom`, `pos` (from 1), `id`, `ref`, `alt` and `line`.

    Until `alleles.on_genome` has settled them, there may be an `assembly`, and alleles of `-`.
    """
    ledger: Ledger

    @classmethod
    def of(cls, rows: Iterable[tuple[str, int, str, str, str, int]], source: str) -> Variants:
        """From rows laid out as `table` is, but where `alt` may list several alleles."""
        return _alleles(pl.DataFrame(list(rows), _COLUMNS, orient="row"), Ledger(source))

    def skip(self, reasons: pl.Series) -> Variants:
        """Move the variants that have a reason to the ledger."""
        lost = self.table.filter(reasons.is_not_null())
        names = starmap(describe, lost.select("chrom", "pos", "ref", "alt").iter_rows())
        ledger = self.ledger.skipping(names, lost["line"].to_numpy(), reasons.drop_nulls())
        return Variants(self.table.filter(reasons.is_null()), ledger)


def describe(chrom: str, pos: int, ref: str, alt: str) -> str:
    return f"{chrom}:{pos}:{ref[:MAX_ALLELE]}>{alt[:MAX_ALLELE]}"


def read_variants(
    path: PathLike, columns: str | None = None
) -> Variants | tuple[Sequences, Sequences]:
    """Every ALT allele in order, or the references and the mutants of a table of sequences."""
    refuse_other_kinds(source := Source.of(path), "variants", but="a VCF")
    top = "" if is_binary_table(source) else source.head_text()
    is_vcf = bool(re.search(r'(?m)^"?(##fileformat=VCF|#CHROM\s+POS\s+ID\s+REF\s+ALT\b)', top))
    # Genotypes can make a VCF far larger than memory.
    table = read_table(source, _ROLES, columns, first_cells=len(_VCF) if is_vcf else None)
    if not len(table):
        if is_vcf:
            return Variants.of([], str(source))
        raise InputError(f"{source}: this is no VCF, and no table of variants or of mutants.")
    if is_vcf:
        table = table.assuming(_VCF)
    elif "ref" not in table and "reference" not in table:
        table = _with_alleles(table)
    if not is_vcf and _holds_sequences(table):
        return _pairs(table)
    cells = table.fields("variant", [_VARIANT]) | table.fields("alleles", [_ALLELES])
    table.require(*(role for role in ("chrom", "pos", "ref", "alt") if role not in cells))
    chroms, refs, alts = (
        (cells[role] if role in cells else table.text(role)).fill_null("")
        for role in ("chrom", "ref", "alt")
    )
    cause = "expected VCF's columns CHROM, POS, ID, REF and ALT, with bases under REF."
    cause = "{variant} does not read like chr1-123-A-G." if "pos" in cells else cause
    is_faulty = (chroms == "") | ~refs.str.contains("^([A-Za-z]+|-)$")
    is_faulty |= not mostly(refs.str.contains(f"^({_BASES}|-)$"))  # Such as the names of a BED.
    table.refuse(is_faulty, cause + " For another layout, pass --columns." * ("pos" not in cells))
    # ClinVar places at -1 the variants whose alleles it does not give.
    starts = coordinates(cells["pos"] if "pos" in cells else table.text("pos").replace("-1", "0"))
    cause = "the pos, {pos}, is not a position: a whole number with all its digits."
    table.refuse(starts.is_null(), cause)
    ends = coordinates(table.text("end" if table.is_settled("end") and not is_vcf else ""))
    spans_ref = (ends - starts == refs.str.len_bytes()) & (refs != "-")  # As in BED.
    base = int(table.given.get("base", not mostly(spans_ref)))
    # An insertion follows the lower of its start and end: MAF has them in order, and VEP not.
    lowest = pl.select(pl.min_horizontal(starts + 1 - base, pl.when(refs == "-").then(ends)))
    alts = table.text("second_alt").fill_null(alts).zip_with(alts == refs, alts)
    names = table.text("name" if "name" in table else "variant").fill_null(".")
    parts = (chroms, lowest.to_series(), names, refs, alts, table.lines)
    rows = pl.DataFrame(dict(zip(_COLUMNS, parts, strict=True)))
    if "assembly" in table:
        rows = rows.with_columns(assembly=table.text("assembly").fill_null("none"))
    reading = table.reading("VCF" if is_vcf else "variants", "variant", "alleles", *_VCF)
    return _alleles(rows, Ledger(str(source), readings=[announce(replace(reading, base=base))]))


def _with_alleles(table: Table) -> Table:
    """Where no heading is REF's: names of variants, both alleles in one cell, or VCF's order."""
    if "variant" in (table := table.holding("variant", _VARIANT)):
        return table.without("chrom", "pos", "alt")
    if "effect" in table and "other" in table:
        cause = (
            "an effect allele and an other allele, as in a GWAS table, do not say which of them is "
            "the reference, so they cannot be scored unless you know that one always is."
        )
        raise table.unsettled(
            cause, {"ref": table.fits["other"][0], "alt": table.fits["effect"][0]}
        )
    table = table.holding("alleles", _ALLELES)
    if table.headings:
        return table
    bases = table.holding("ref", f"^({_BASES}|-)$").fits.get("ref", ())
    places = dict(zip(("ref", "alt"), bases, strict=False)) if len(bases) > 1 else _VCF
    is_end = not coordinates(table.column(2)).has_nulls()
    third = {"end" if is_end else "name": 2} if places["ref"] > 2 else {}
    return table.assuming({"chrom": 0, "pos": 1} | ({} if "alleles" in table else places) | third)


def _holds_sequences(table: Table) -> bool:
    if {"reference", "mutant", "pos"} & table.given.keys():
        return "pos" not in table.given
    if "variant" in table or "alleles" in table:
        return False
    lengths = (table.text(role).str.len_bytes() for role in ("ref", "alt"))
    has_alleles = "ref" not in table or any((each < _SHORTEST_SEQUENCE).any() for each in lengths)
    is_placed = not table.headings or (has_alleles and ("chrom" in table or "pos" in table))
    return not is_placed or ("reference" in table and "mutant" in table)


def _pairs(table: Table) -> tuple[Sequences, Sequences]:
    """Named by the table, or else by their row's number."""
    plain = {"reference": "ref", "mutant": "alt"}
    table = table.assuming({role: table.fits[s][0] for role, s in plain.items() if s in table})
    table.require(*plain)
    announce(table.reading("sequences beside their mutants", "name", *plain))
    # A dash in an aligned sequence marks a deleted base, not an unknown one.
    before, after = (
        column_sequences(table, table.text(role).str.replace_all("-", ""), RNA) for role in plain
    )
    return before, after


def _alleles(rows: pl.DataFrame, ledger: Ledger) -> Variants:
    """A row for each ALT allele that can be scored, with the others in the ledger."""
    alt, both = pl.col("alt"), pl.col("ref", "alt")
    faults = {
        "no ALT allele": alt.is_in([".", "", "na"]),
        "symbolic allele": ~alt.str.contains("^([A-Za-z]+|-)$"),
        "allele with an unknown base": ~both.str.contains("^([ACGTUacgtu]+|-)$"),
        # An insertion or deletion is written with the base before it.
        f"allele of over {MAX_ALLELE} bases": both.str.len_bytes() > MAX_ALLELE + 1,
    }
    reasons = (pl.when(pl.any_horizontal(has)).then(pl.lit(why)) for why, has in faults.items())
    rows = rows.with_columns(alt.str.split(",")).explode("alt", empty_as_null=False)
    rows = rows.with_columns(reason=pl.coalesce(reasons))
    return Variants(rows.drop("reason"), ledger).skip(rows["reason"])
