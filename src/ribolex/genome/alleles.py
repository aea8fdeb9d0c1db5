"""What only the genome can tell of a table of variants: its assembly, and indels' first bases."""

import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import mostly
from ribolex.core.axis import lay
from ribolex.core.errors import InputError
from ribolex.core.progress import log
from ribolex.genome.reference import Reference
from ribolex.io.vcf import Variants


def on_genome(variants: Variants, reference: Reference) -> Variants:
    """The variants of the genome's own assembly, as a VCF would have them."""
    table, (pos, ref, alt) = variants.table, map(pl.col, ("pos", "ref", "alt"))
    is_vcf = [reading.format for reading in variants.ledger.readings] == ["VCF"]
    if not len(table) or (is_vcf and "-" not in table["ref"] and "-" not in table["alt"]):
        return variants
    axis, at = reference.axis_of(table["chrom"].unique()), table["pos"].to_numpy()
    codes = reference.letters(
        axis, lay(axis.numbers(table["chrom"].to_numpy()), False, at - 2, at + 1)
    )
    before, own, after = (pl.Series([*RNA.decode(codes[i::3], for_file=True)]) for i in range(3))
    first = table["ref"].str.head(1).str.to_uppercase().replace({"U": "T", "-": None})
    fits, shifted = first == own, (first == after).drop_nulls()
    if variants.ledger.readings and not mostly(fits) and len(shifted) > 2 and shifted.all():
        cause = (
            "each REF lies one base further on. If positions count from 0, pass --columns base=0"
        )
        raise InputError(f"{variants.ledger.source}: {cause}")
    anchor = pl.when(ref == "-").then(own).when(alt == "-").then(before).otherwise(pl.lit(""))
    table = table.with_columns(
        pos - (alt == "-"),
        ref=anchor + ref.str.strip_chars("-"),
        alt=anchor + alt.str.strip_chars("-"),
    )
    if "assembly" not in table.columns:
        return Variants(table, variants.ledger)
    shares = table.select("assembly", fits=fits.fill_null(False)).group_by("assembly").sum()
    best = shares.sort("fits", "assembly")["assembly"][-1]
    if len(shares) > 1:
        log.info("Of the table's assemblies, %s fits the genome best.", best)
    reasons = ("on the assembly " + table["assembly"]).set(table["assembly"] == best, None)
    return Variants(table.drop("assembly"), variants.ledger).skip(reasons)
