"""The effects of variants on models' scores."""

import numpy as np
import polars as pl

from ribolex.core.alphabet import RNA, reverse_complement
from ribolex.core.arrays import Array, Bools, Codes, Ints, offsets_of, owners
from ribolex.core.axis import lay
from ribolex.core.errors import InputError
from ribolex.core.progress import log, track
from ribolex.core.sequences import Ledger, Sequences, Skip
from ribolex.core.threads import chunks
from ribolex.genome.reference import Chromosome, Reference, some_names
from ribolex.inference.changes import Changes, ChangeScorer
from ribolex.inference.panels import MAX_FLANK
from ribolex.io.vcf import MAX_ALLELE, Variants, describe

_BATCH = 1 << 13
_CUT = MAX_FLANK + 2 * MAX_ALLELE
"""Bases cut on each side of a variant: a flank, and room for an indel to slide along a repeat."""
_NO_CHROMOSOME = "chromosome not in the genome"
_PAST_END = "past the end of the chromosome"
_OTHER_REF = "REF disagrees with the genome"


def variant_effects(
    variants: Variants, reference: Reference, scorer: ChangeScorer
) -> tuple[pl.DataFrame, Ledger]:
    """The rows of each variant, in the input's order, and the variants left out.

    A variant is scored on its gene's strand. Where that is unknown both are scored, and `delta`,
    `p` and `strand` are those of the larger change.
    """
    table = variants.table.with_row_index("row").cast({"row": pl.Int64})
    by_chrom = table.partition_by("chrom", as_dict=True)
    reasons, unstranded = np.full(len(table), _NO_CHROMOSOME, object), 0
    # The first has no rows, and gives the columns even where no variant can be scored.
    effects = [
        _effects(table.clear(), Chromosome(reference.genome, []), np.zeros(0, np.int8), scorer)
    ]
    for chrom, chromosome in reference.chromosomes([str(name) for (name,) in by_chrom]):
        on_chrom = by_chrom[chrom,]
        for chunk in track(chunks(len(on_chrom), _BATCH), f"Scoring variants on {chrom}"):
            batch = on_chrom[chunk]
            reasons[batch["row"].to_numpy()] = faults = _faults(batch, chromosome)
            batch = batch.filter(faults == "")
            chroms = np.full(len(batch), chrom, object)
            strands = reference.gene_strands(chroms, batch["pos"].to_numpy() - 1)
            effects.append(_effects(batch, chromosome, strands, scorer))
            unstranded += int((strands == 0).sum())
    ledger = _account(variants, reasons.tolist(), reference)
    joined = table.join(pl.concat(effects), on="row", maintain_order="left_right")
    if 0 < unstranded == (reasons == "").sum():
        log.warning("No variant has a gene's strand from --annotation, so both strands are scored.")
    leading = ("chrom", "pos", "ref", "alt", "model", "delta", "p", "strand")
    scored = joined.select(*leading, "delta_plus", "delta_minus", "id")
    if "protein" in joined.columns:
        scored = scored.hstack([_genes(joined, reference), joined["protein"], joined["ref_score"]])
    return scored, ledger


def _genes(effects: pl.DataFrame, reference: Reference) -> pl.Series:
    """The gene that holds each variant on the strand of its effect."""
    if (annotation := reference.annotation) is None:
        return pl.repeat(None, len(effects), dtype=pl.String, eager=True).alias("gene")
    starts, minus = effects["pos"].to_numpy() - 1, (effects["strand"] == "-").to_numpy()
    chroms = annotation.transcripts.axis.numbers(effects["chrom"].to_numpy())
    _, genes = annotation.regions.at(lay(chroms, minus, starts, starts + 1).starts)
    names = np.array([*annotation.transcripts.gene_names, None], object)
    return pl.Series("gene", names[genes].tolist(), pl.String)


def pair_effects(references: Sequences, mutants: Sequences, scorer: ChangeScorer) -> pl.DataFrame:
    """One row for each pair and model. `pos` is the first letter that differs, from 1."""
    parts = []
    for chunk in track(chunks(len(references), _BATCH), "Scoring variants"):
        rows = np.arange(chunk.start, chunk.stop)
        changes = Changes.between(references.take(rows), mutants.take(rows))
        sides = changes.before.flanked(0), changes.after.flanked(0)
        ref, alt = (pl.Series(side.strings(for_file=True)) for side in sides)
        names = pl.Series(references.names[rows].tolist(), dtype=pl.String)
        shared = {
            "row": rows,
            "name": names,
            "pos": changes.before.starts + 1,
            "ref": ref,
            "alt": alt,
        }
        parts.append(_scored(pl.DataFrame(shared), changes, scorer))
    table = pl.concat(parts).sort("row", maintain_order=True).drop("row", "panel", "binder")
    return table.with_columns(pl.col("ref", "alt").replace("", "-"))


def _alleles(column: pl.Series) -> tuple[Codes, Ints]:
    return RNA.encode("".join(column)), column.str.len_bytes().to_numpy().astype(np.int64)


def _faults(batch: pl.DataFrame, chromosome: Chromosome) -> Array:
    """Why each variant cannot be scored; "" where it can."""
    (ref, lengths), starts = _alleles(batch["ref"]), batch["pos"].to_numpy() - 1
    outside = (starts < 0) | (starts + lengths > len(chromosome))
    inside = np.where(outside, 0, lengths)
    differs = chromosome.gather(starts * ~outside, inside) != ref[np.repeat(~outside, lengths)]
    wrong = np.bincount(owners(offsets_of(inside)), differs, len(batch)) > 0
    return np.select([outside, wrong], [_PAST_END, _OTHER_REF], "")


def _effects(
    batch: pl.DataFrame, chromosome: Chromosome, strands: Ints, scorer: ChangeScorer
) -> pl.DataFrame:
    sides = [_windows(batch, chromosome, allele) for allele in ("ref", "alt")]
    plus, minus = strands >= 0, strands <= 0
    forward = Changes.between(*(side.take(plus) for side in sides))
    backward = Changes.between(*(_opposite(side, minus) for side in sides))
    rows = batch.select("row", both=pl.Series(plus & minus))
    table = pl.concat(
        _scored(rows.filter(chosen), changes, scorer).with_columns(strand=pl.lit(sign))
        for sign, chosen, changes in (("+", plus, forward), ("-", minus, backward))
    )
    p, delta, each = pl.col("p"), pl.col("delta"), ("row", "panel", "binder")
    table = table.with_columns(
        # The larger of two changes had two chances to be large.
        p=pl.when("both").then(p * (2 - p)).otherwise(p),
        delta_plus=pl.when(strand="+").then(delta).max().over(each),
        delta_minus=pl.when(strand="-").then(delta).max().over(each),
    )
    is_larger = delta.abs().fill_null(-1).rank("ordinal", descending=True).over(each) == 1
    return table.filter(is_larger).drop("both")


def _scored(rows: pl.DataFrame, changes: Changes, scorer: ChangeScorer) -> pl.DataFrame:
    """The effects of the changes, each beside its change's own row of `rows`."""
    effects = scorer.effects(changes)
    return rows[effects["change"]].hstack(effects.drop("change").fill_nan(None))


def _windows(batch: pl.DataFrame, chromosome: Chromosome, allele: str) -> Sequences:
    """The plus strand around each variant, with this allele."""
    letters, lengths = _alleles(batch[allele])
    starts = batch["pos"].to_numpy() - 1
    ends = starts + batch["ref"].str.len_bytes().to_numpy()
    left, right = np.minimum(starts, _CUT), np.minimum(len(chromosome) - ends, _CUT)
    sizes = np.stack([left, right], 1).ravel()
    flanks = chromosome.gather(np.stack([starts - left, ends], 1).ravel(), sizes)
    spliced = np.insert(flanks, np.repeat(offsets_of(sizes)[1::2], lengths), letters)
    return Sequences.pack(spliced, offsets_of(left + lengths + right))


def _opposite(sequences: Sequences, chosen: Bools) -> Sequences:
    backwards = sequences.take(np.flatnonzero(chosen)[::-1])
    return Sequences.pack(reverse_complement(backwards.codes), offsets_of(backwards.lengths[::-1]))


def _account(variants: Variants, reasons: list[str], reference: Reference) -> Ledger:
    """Add the variants that the genome does not bear out, and stop where they are most."""
    lost = variants.table.with_columns(reason=pl.Series(reasons, dtype=pl.String))
    lost = lost.filter(pl.col("reason") != "")
    skipped = [Skip(describe(c, at, ref, alt), *rest) for c, at, _, ref, alt, *rest in lost.rows()]
    if 2 * len(skipped) > len(reasons):
        reason, count = Ledger(skipped=skipped).reasons()[0]
        names = (
            f"The variants have {some_names(lost['chrom'])}; "
            f"the genome has {some_names(reference.lengths)}. "
        )
        raise InputError(
            f"{variants.ledger.source}: {len(skipped):,} of {len(reasons):,} variants cannot be "
            f"scored ({count:,}: {reason}), such as {skipped[0].name}. "
            f"{names * (reason == _NO_CHROMOSOME)}Were they called on this assembly?"
        )
    return variants.ledger.adding(skipped)
