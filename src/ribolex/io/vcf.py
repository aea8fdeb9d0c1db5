"""Variants: a VCF, a table of them by position, or a table of sequences beside their mutants."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import starmap

import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.core.errors import InputError
from ribolex.core.sequences import Ledger, Sequences
from ribolex.io.rows import is_binary_table
from ribolex.io.sequences import column_sequences
from ribolex.io.source import PathLike, Source
from ribolex.io.table import CHROM, Roles, Table, announce, read_table

MAX_ALLELE = 50
"""The most bases that a variant may remove or add."""

_REF, _ALT = "(reference|ref|wt|wildtype)", "(mutant|mut|alt|alternat(iv)?e|variant)"
_ROLES: Roles = {
    "chrom": CHROM[:1],
    "pos": (r"pos(ition)?(vcf)?", r"start(pos(ition)?)?|bp|coordinate|pos(ition)?(hg|grch)\d+"),
    "ref": (f"{_REF}allelevcf", f"{_REF}(allele|base)?"),
    "alt": (f"{_ALT}allelevcf", "alt", f"{_ALT}(allele|base)?|tumorseqallele2"),
    "reference": (f"{_REF}(sequence|seq|exon)",),
    "mutant": (f"{_ALT}(sequence|seq|exon)",),
    "name": ("name", "id", "variantid", "rsid|snp"),
}
_VCF = {"chrom": 0, "pos": 1, "name": 2, "ref": 3, "alt": 4}
_SHORTEST_SEQUENCE = 10
_COLUMNS = {
    "chrom": pl.String, "pos": pl.Int64, "id": pl.String, "ref": pl.String, "alt": pl.String,
    "line": pl.Int64,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Variants:
    table: pl.DataFrame
    """One row for each ALT allele: `chrom`, `pos` (from 1), `id`, `ref`, `alt` and `line`."""
    ledger: Ledger

    @classmethod
    def of(cls, rows: Iterable[tuple[str, int, str, str, str, int]], source: str) -> Variants:
        """From rows laid out as `table` is, but where `alt` may list several alleles."""
        return _alleles(pl.DataFrame(list(rows), _COLUMNS, orient="row"), Ledger(source))


def describe(chrom: str, pos: int, ref: str, alt: str) -> str:
    return f"{chrom}:{pos}:{ref[:MAX_ALLELE]}>{alt[:MAX_ALLELE]}"


def read_variants(
    path: PathLike, columns: str | None = None
) -> Variants | tuple[Sequences, Sequences]:
    """Every ALT allele in order, or the references and the mutants of a table of sequences."""
    source = Source.of(path)
    top = "" if is_binary_table(source) else source.head_text()
    is_vcf = bool(re.search(r'(?m)^"?(##fileformat=VCF|#CHROM\s+POS\s+ID\s+REF\s+ALT\b)', top))
    # Genotypes can make a VCF far larger than memory.
    table = read_table(source, _ROLES, columns, first_cells=len(_VCF) if is_vcf else None)
    if not len(table):
        if is_vcf:
            return Variants.of([], str(source))
        raise InputError(f"{source}: this is no VCF, and no table of variants or of mutants.")
    if not table.headings:
        table = table.assuming(_VCF)
    if _holds_sequences(table):
        return _pairs(table)
    table.require("chrom", "pos", "ref", "alt")
    chroms, refs, alts = (table.text(role).fill_null("") for role in ("chrom", "ref", "alt"))
    cause = "expected VCF's columns CHROM, POS, ID, REF and ALT, with bases under REF."
    is_faulty = (chroms == "") | ~refs.str.contains("^([A-Za-z]+|-)$")
    table.refuse(is_faulty, cause + " For another layout, pass --columns.")
    base = int(table.given.get("base", 1))
    positions, names = table.positions("pos") + 1 - base, table.text("name").fill_null(".")
    cells = (chroms, positions, names, refs, alts, table.lines)
    rows = pl.DataFrame(dict(zip(_COLUMNS, cells, strict=True)))
    reading = announce(replace(table.reading("VCF" if is_vcf else "variants", *_VCF), base=base))
    return _alleles(rows, Ledger(str(source), readings=[reading]))


def _holds_sequences(table: Table) -> bool:
    if {"reference", "mutant", "pos"} & table.given.keys():
        return "pos" not in table.given
    has_alleles = (table.text("ref").str.len_bytes() < _SHORTEST_SEQUENCE).any()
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
        "no ALT allele": alt.is_in([".", ""]),
        "symbolic allele": ~alt.str.contains("^[A-Za-z]+$"),
        "allele with an unknown base": ~both.str.contains("^[ACGTUacgtu]+$"),
        # An insertion or deletion is written with the base before it.
        f"allele of over {MAX_ALLELE} bases": both.str.len_bytes() > MAX_ALLELE + 1,
    }
    reasons = (pl.when(pl.any_horizontal(has)).then(pl.lit(why)) for why, has in faults.items())
    rows = rows.with_columns(alt.str.split(",")).explode("alt", empty_as_null=False)
    rows = rows.with_columns(reason=pl.coalesce(reasons))
    lost = rows.drop_nulls("reason")
    names = starmap(describe, lost.select("chrom", "pos", "ref", "alt").iter_rows())
    ledger = ledger.skipping(names, lost["line"].to_numpy(), lost["reason"])
    return Variants(rows.filter(pl.col("reason").is_null()).drop("reason"), ledger)
