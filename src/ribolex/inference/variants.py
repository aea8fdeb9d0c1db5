"""What variants do to the scores of any panels, and how unusual that is."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ribolex.core.alphabet import RNA, reverse_complement
from ribolex.core.arrays import Array, Bools, Codes, Floats, Ints, label_codes, offsets_of, owners
from ribolex.core.axis import lay
from ribolex.core.errors import InputError, UsageError
from ribolex.core.jit import kernel
from ribolex.core.progress import log, track
from ribolex.core.sequences import Ledger, Sequences, Skip
from ribolex.core.statistics import false_discovery_rates
from ribolex.core.threads import chunks
from ribolex.genome.reference import Chromosome, Reference, some_names
from ribolex.inference.panels import MAX_FLANK, Alleles, ModelPanel, Panel, binder_table
from ribolex.io.vcf import MAX_ALLELE, Variants, describe

MAX_MUTATED = 10_000
"""The longest sequence that is mutated: each position costs a window for every letter."""
MOST_EACH_WAY = 5
"""A panel of several proteins lists at most this many losses for a change, and as many gains."""
MOST_NULL_SCORES = 25_000_000
"""So many of a panel's scores of random changes are kept for each kind of change."""

_LARGEST_KIND = 64
_SCORES_AT_ONCE, _FEWEST_AT_ONCE = 1 << 13, 256


class Changes(NamedTuple):
    """Pairs of sequences, 5′ to 3′.

    Where a repeat lets a change lie in several places it is put at the 3′-most, so every way of
    writing it gives the same score.
    """

    before: Alleles
    after: Alleles
    kinds: Ints
    """Pair × (letters removed, letters added), each rounded up to a power of two."""

    @classmethod
    def between(cls, before: Sequences, after: Sequences) -> Changes:
        starts, tails, mismatches = found = np.zeros((3, len(before)), np.int64)
        _compare(before.codes, before.offsets, after.codes, after.offsets, found)
        sizes = np.stack([before.lengths, after.lengths], 1) - (starts + tails)[:, None]
        sizes = np.where(sizes[:, :1] == sizes[:, 1:], mismatches[:, None], sizes)
        rounded = 1 << np.ceil(np.log2(np.clip(sizes, 1, _LARGEST_KIND))).astype(np.int64)
        kinds = np.where(sizes > 0, rounded, 0)
        return cls(Alleles(before, starts, tails), Alleles(after, starts, tails), kinds)

    def batches(self, panel: Panel) -> Iterator[tuple[int, Sequence[Alleles]]]:
        """The number of each batch's first change, and its alleles. There is at least one."""
        size = max(_SCORES_AT_ONCE // len(panel.binders), _FEWEST_AT_ONCE)
        if len(self.kinds) <= size:
            yield 0, (self.before, self.after)
            return
        for chunk in chunks(len(self.kinds), size):
            rows = np.arange(chunk.start, chunk.stop)
            yield chunk.start, (self.before.take(rows), self.after.take(rows))


class _Moves(NamedTuple):
    """Change × binder."""

    before: Floats
    after: Floats
    sizes: Floats
    """How far the score moves where a site is broken or made. Other changes follow in their own
    order, below zero."""

    @classmethod
    def of(cls, panel: Panel, alleles: Sequence[Alleles]) -> _Moves:
        before, after = map(panel.allele_scores, alleles)
        far, at_site = np.abs(after - before), panel.changes_site(alleles, before, after)
        return cls(before, after, np.where(at_site, far, -1 / (1 + far)))


class ChangeScorer:
    """Scores changes under panels, beside random changes of each panel's control sequence.

    A p-value depends on the binder, `draws` and `seed`, and never on other changes or binders.
    """

    def __init__(self, panels: Sequence[Panel], *, draws: int, seed: int) -> None:
        if draws * (most := max(len(panel.binders) for panel in panels)) > MOST_NULL_SCORES:
            raise UsageError(
                f"{draws:,} random changes for each of {most:,} experiments or motifs are over the "
                f"limit of {MOST_NULL_SCORES:,} scores. Pass --null-variants "
                f"{MOST_NULL_SCORES // most} or fewer."
            )
        self.panels, self._draws, self._seed = panels, draws, seed
        self._nulls: dict[tuple[Panel, int, int], Floats] = {}

    def effects(self, changes: Changes) -> pl.DataFrame:
        """The rows that `listed` chooses from, each with the number of its `change`."""
        parts = (self._effects(each, changes) for each in self.panels)
        return pl.concat(part.with_columns(panel=i) for i, part in enumerate(parts))

    def listed(self, effects: pl.DataFrame) -> pl.DataFrame:
        """Name the binders of all variants' `effects`, and add `q`, `effect` and `group`.

        Where a panel of several proteins finds no site for a variant, its largest change stands.
        """
        size, variant = pl.col("size"), ("row", "panel")
        binders = pl.concat(
            binder_table(panel.binders)
            .with_row_index("binder")
            .cast({"binder": pl.Int64})
            .with_columns(
                support=pl.Series([each.support for each in panel.binders]),
                panel=number,
                in_full=_is_one_protein(panel),
                has_sites=not isinstance(panel, ModelPanel),
            )
            for number, panel in enumerate(self.panels)
        )
        table = effects.join(binders, on=("panel", "binder"), maintain_order="left")
        is_largest = size.fill_null(-2).rank("ordinal", descending=True).over(variant) == 1
        table = table.filter(pl.col("in_full") | (size >= 0) | is_largest)
        kind = pl.when(size < 0).then(pl.lit("none")).when(pl.col("delta") < 0).then(pl.lit("loss"))
        kind = kind.when(pl.col("delta") > 0).then(pl.lit("gain"))
        leader = pl.col("protein").sort_by(size * pl.col("support")).last()
        return table.with_columns(
            q=_q_values(table["row"], table["panel_p"] * len(self.panels)),
            effect=pl.when("has_sites").then(kind),
        ).with_columns(group=leader.over(*variant, "effect", *{"strand"} & {*table.columns}))

    def _effects(self, panel: Panel, changes: Changes) -> pl.DataFrame:
        """A panel of one protein is shown in full. A larger one is shown by the sites that change
        most, with one binder for each protein."""
        in_full, parts = _is_one_protein(panel), []
        for first, alleles in changes.batches(panel):
            before, after, sizes = _Moves.of(panel, alleles)
            shown = (sizes >= 0) | in_full
            shown[np.arange(len(shown)), np.nan_to_num(sizes, nan=-2).argmax(axis=1)] = True
            at = rows, binders = np.nonzero(shown)
            found = {"delta": (after - before)[at], "ref_score": before[at], "size": sizes[at]}
            parts.append(pl.DataFrame({"change": rows + first, "binder": binders, **found}))
        table = pl.concat(parts).cast({pl.Float32: pl.Float64})
        if not in_full:
            proteins = label_codes(each.protein for each in panel.binders)[table["binder"]]
            table = table.with_columns(protein=proteins)
            table = table.sort("change", -pl.col("size"), maintain_order=True)
            table = table.unique(["change", "protein"], keep="first", maintain_order=True)
            rank = pl.int_range(pl.len()).over("change", pl.col("delta") > 0)
            table = table.filter(rank < MOST_EACH_WAY).drop("protein")
        rows, binders, sizes = (table[each].to_numpy() for each in ("change", "binder", "size"))
        kinds, largest = changes.kinds[rows], np.full(len(rows), -1)
        return table.with_columns(
            p=self._p_values(panel, kinds, binders, sizes),
            panel_p=self._p_values(panel, kinds, largest, sizes),
        )

    def _p_values(self, panel: Panel, kinds: Ints, columns: Ints, sizes: Floats) -> Floats:
        """The share of random changes of each kind that are as large. A change counts itself."""
        p = np.full(len(sizes), np.nan)
        for removed, added in pl.DataFrame(kinds).unique().rows() if self._draws else ():
            if (key := (panel, removed, added)) not in self._nulls:
                self._nulls[key] = self._null(*key)
            null = self._nulls[key]
            of_kind = np.flatnonzero((kinds == (removed, added)).all(axis=1) & ~np.isnan(sizes))
            for column in np.unique(columns[of_kind]):
                rows = of_kind[columns[of_kind] == column]
                as_large = len(null) - np.searchsorted(null[:, column], sizes[rows])
                p[rows] = (as_large + 1) / (len(null) + 1)
        return p

    def _null(self, panel: Panel, removed: int, added: int) -> Floats:
        """Draw × binder, in order: the sizes where this many letters are removed and added, in
        random stretches of control sequence. A last column has the largest of each draw."""
        rng, draws = np.random.default_rng([self._seed, removed, added]), self._draws
        pool, flank, size = panel.controls(self._seed), panel.flank, panel.alphabet.size
        pool = pool[pool < size]
        if not len(pool) or not removed + added:
            return np.zeros((0, len(panel.binders) + 1))
        starts = rng.integers(len(pool), size=(draws, 1))
        before = pool.take(starts + np.arange(2 * flank + removed), mode="wrap")
        if removed == added:
            new = (before[:, flank : flank + added] + rng.integers(1, size, (draws, added))) % size
        else:
            new = rng.choice(pool, (draws, added))
        after = np.hstack([before[:, :flank], new, before[:, flank + removed :]])
        sides = (
            Sequences.pack(side.ravel(), offsets_of([side.shape[1]] * draws), panel.alphabet)
            for side in (before, after)
        )
        batches = Changes.between(*sides).batches(panel)
        sizes = np.concatenate([_Moves.of(panel, alleles).sizes for _, alleles in batches])
        return np.sort(np.column_stack([sizes, np.fmax.reduce(sizes, axis=1)]), axis=0)

    def columns(self, *for_sites: str) -> tuple[str, ...]:
        """Those that follow a variant's own. Single models go without the columns about sites."""
        if all(isinstance(panel, ModelPanel) for panel in self.panels):
            return "q", "trust"
        notes = ("q", "trust", "effect", "group", "in_vitro", "paralogues")
        return *for_sites, "protein", "ref_score", *notes


def _is_one_protein(panel: Panel) -> bool:
    return len({each.protein for each in panel.binders}) == 1


def _q_values(variants: pl.Series, p: pl.Series) -> pl.Series:
    """Benjamini and Hochberg's over the variants' best rows. Other rows follow in proportion."""
    rows = pl.DataFrame({"variant": variants, "p": p.clip(upper_bound=1)})
    best = rows.drop_nulls().group_by("variant").agg(least=pl.col("p").min())
    best = best.with_columns(q=false_discovery_rates(best["least"].to_numpy()))
    rows = rows.join(best, on="variant", how="left", maintain_order="left")
    return (rows["q"] * rows["p"] / rows["least"]).clip(upper_bound=1)


def mutagenesis(panel: Panel, sequence: Sequences) -> Floats:
    """Position × letter: how the first binder's score changes with that letter there.

    The sequence's own letter gets 0, and an unknown position NaN.
    """
    length, size = len(sequence.codes), sequence.alphabet.size
    if length > MAX_MUTATED:
        units = sequence.alphabet.units
        raise InputError(f"Mutagenesis takes at most {MAX_MUTATED:,} {units}, not {length:,}.")
    known = np.flatnonzero(sequence.codes < size)
    starts, ends = np.maximum(known - panel.flank, 0), np.minimum(known + panel.flank + 1, length)
    windows = sequence.cut(np.zeros_like(known), starts, ends)
    alleles = Alleles(windows, known - starts, ends - known - 1)
    deltas = np.full((length, size), np.nan)
    for step in track(range(size), "Mutating"):
        letters = (sequence.codes[known] + step) % size
        windows.codes[windows.offsets[:-1] + alleles.starts] = letters
        deltas[known, letters] = panel.allele_scores(alleles)[:, 0]
    deltas[known] -= deltas[known, sequence.codes[known]][:, None]
    return deltas


@kernel
def _compare(first: Codes, first_at: Ints, second: Codes, second_at: Ints, found: Ints) -> None:
    for pair in range(found.shape[1]):
        a, b = first[first_at[pair] : first_at[pair + 1]], second[second_at[pair] :]
        length = second_at[pair + 1] - second_at[pair]
        shorter, start, tail = min(len(a), length), 0, 0
        while start < shorter and a[start] == b[start]:
            start += 1
        while start + tail < shorter and a[len(a) - 1 - tail] == b[length - 1 - tail]:
            tail += 1
        found[0, pair], found[1, pair] = start, tail
        for position in range(start, shorter - tail):
            found[2, pair] += a[position] != b[position]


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
    `p` and `strand` are those of the change to a site, or else of the larger change.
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
    joined = scorer.listed(joined)
    if "gene" in (notes := scorer.columns("gene")):
        joined = joined.with_columns(_genes(joined, reference))
    leading = ("chrom", "pos", "ref", "alt", "model", "delta", "p", "strand")
    return joined.select(*leading, "delta_plus", "delta_minus", "id", *notes), ledger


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
    table = scorer.listed(pl.concat(parts).sort("row", maintain_order=True))
    table = table.select("name", "pos", "ref", "alt", "model", "delta", "p", *scorer.columns())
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
    p, delta, each = pl.col("p", "panel_p"), pl.col("delta"), ("row", "panel", "binder")
    table = table.with_columns(
        # The larger of two changes had two chances to be large.
        pl.when("both").then(p * (2 - p)).otherwise(p),
        delta_plus=pl.when(strand="+").then(delta).max().over(each),
        delta_minus=pl.when(strand="-").then(delta).max().over(each),
    )
    # A mismatch costs a motif as much in a poor match as in a good one.
    best = pl.struct(pl.col("size").fill_null(-2), pl.col("ref_score") + delta.clip(0))
    return table.filter(best.rank("ordinal", descending=True).over(each) == 1).drop("both")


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
