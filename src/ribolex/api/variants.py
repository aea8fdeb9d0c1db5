"""`variants`: how changes of sequence change models' scores."""

from collections.abc import Iterable
from contextlib import ExitStack
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from ribolex.api.commands import ScoreVariants
from ribolex.api.inputs import is_path, named_models, open_panels
from ribolex.api.running import command, running
from ribolex.core.alphabet import RNA
from ribolex.core.errors import InputError, UsageError
from ribolex.core.progress import log
from ribolex.core.sequences import Ledger, Sequences, Skip
from ribolex.genome.alleles import on_genome
from ribolex.genome.reference import open_reference
from ribolex.inference.panels import uses_packaged_atlas
from ribolex.inference.variants import ChangeScorer, pair_effects, variant_effects
from ribolex.io.output import optional_output
from ribolex.io.sequences import load_sequences
from ribolex.io.source import Source
from ribolex.io.tsv import write_tsv
from ribolex.io.vcf import Variants, read_variants

__all__ = ["variants"]

_MOST_LISTED = 20
HOW_FAR_VARIANTS = (
    "Take these as hints. Where CLIP preferred one allele, the atlas chose the same one in 53% of "
    "cases, and in 62% of the tenth with the largest delta; chance gives 50%. It does not predict "
    "changes in splicing."
)
"""From `benchmarks/accuracy.py atlas-allelic` and `atlas-splicing`."""


@command(ScoreVariants)
def variants(request: ScoreVariants) -> pl.DataFrame:
    """Score how variants change binding.

    The variants may also be a list of `(chrom, pos, ref, alt)`, or of `(reference, mutant)`
    sequences. A model is named by its key in a dict, or else by its path.

    Returns:
        A row for each variant and model: `delta` is ALT's score less REF's, with its `p`, a `q`
        that allows for all that was tried, and the model's `trust`. An atlas or a library of
        motifs gives the sites that a variant breaks or makes, the largest changes first, or else
        one row whose `effect` is `none`. It adds `gene`, `protein`, `ref_score` and `group`.

    Example:
        >>> pair = "AGGCUAGCUUGCAUGUAGCUAGGAC", "AGGCUAGCUUGAAUGUAGCUAGGAC"
        >>> ribolex.variants([pair], {"fox": model}, null_variants=0)["delta"][0] < 0
        True
    """
    named = named_models(request.models)
    inputs = [*request.inputs, *named.values()]
    with running(request), ExitStack() as files:
        stream, skipped_stream = (
            files.enter_context(optional_output(path, inputs))
            for path in (request.output, request.skipped)
        )
        given = _load(request.variants, request.columns)
        if isinstance(given, Variants) and not request.reference.genome:
            raise UsageError("Variants by position need --genome, and --annotation for strands.")
        panels = open_panels(named, atlas=request.atlas)
        scorer = ChangeScorer(panels, draws=request.null_variants, seed=request.run.seed)
        if isinstance(given, Variants):
            reference = open_reference(request.reference)
            table, ledger = variant_effects(on_genome(given, reference), reference, scorer)
        else:
            table, ledger = _from_pairs(*given, scorer)
        _list_skipped(ledger)
        if uses_packaged_atlas(panels):
            log.info("%s", HOW_FAR_VARIANTS)
        if stream:
            digits = pl.col("p", "q").round_sig_figs(4).cast(pl.String)
            write_tsv(table.with_columns(digits), stream)
        if skipped_stream:
            rows = sorted(ledger.skipped, key=lambda skip: skip.line)
            write_tsv(pl.DataFrame(rows, Skip._fields, orient="row"), skipped_stream)
    return table


def _load(given: Any, columns: str | None) -> Variants | tuple[Sequences, Sequences]:
    if is_path(given):
        return read_variants(given, columns)
    listed = list(given) if isinstance(given, Iterable) else [given]
    if listed and all(isinstance(row, str) for row in listed):
        return read_variants(Source("the variants", "\n".join(listed).encode()))
    rows = [tuple(row) if isinstance(row, Iterable) else () for row in listed]
    if rows and all(len(row) == 2 for row in rows):
        references, mutants = (load_sequences(side, RNA) for side in zip(*rows, strict=True))
        return references, mutants
    kinds = (object, Integral, str, str)
    if not all(len(row) == 4 and all(map(isinstance, row, kinds)) for row in rows):
        raise UsageError(
            "variants must be a file, a table, or a list of (chrom, pos, ref, alt), of "
            "(reference, mutant), or of names such as 'chr1-123-A-G'."
        )
    numbered = ((str(c), int(p), ".", r, a, n) for n, (c, p, r, a) in enumerate(rows, 1))
    return Variants.of(numbered, "the variants")


def _from_pairs(
    references: Sequences, mutants: Sequences, scorer: ChangeScorer
) -> tuple[pl.DataFrame, Ledger]:
    table = pair_effects(references, mutants, scorer)
    min_lengths = [panel.min_length for panel in scorer.panels]
    shorter = np.minimum(references.known_lengths, mutants.known_lengths)
    unscored = shorter < max(min_lengths)
    if (shorter < min(min_lengths)).all():
        raise InputError(
            "No pair of sequences is long enough to score. A table must hold whole sequences; "
            "give variants by position as a VCF, with --genome."
        )
    rows = zip(references.names[unscored], references.lines[unscored].tolist(), strict=True)
    return table, Ledger(skipped=[Skip(*row, "too few known nucleotides") for row in rows])


def _list_skipped(ledger: Ledger) -> None:
    if not ledger.skipped:
        return
    reasons = "; ".join(f"{reason}: {count:,}" for reason, count in ledger.reasons())
    first = sorted(ledger.skipped, key=lambda skip: skip.line)[:_MOST_LISTED]
    lines = [f"Skipped {len(ledger.skipped):,} of the variants ({reasons})."]
    lines += [f"  line {skip.line}: {skip.name}: {skip.reason}" for skip in first]
    lines += ["  … --skipped FILE lists them all."] * (len(ledger.skipped) > _MOST_LISTED)
    log.warning("\n".join(lines))
