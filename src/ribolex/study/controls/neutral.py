"""Neutralized controls (Down, Leong & Hubbard 2006): the same protein, with codons redrawn."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Codes, Floats, Ints
from ribolex.core.errors import InputError
from ribolex.core.genetic_code import CODON_LETTERS, Codons
from ribolex.core.jit import kernel
from ribolex.core.records import Records
from ribolex.core.sections import Findings
from ribolex.core.sequences import Sequences
from ribolex.core.study import Control, Study
from ribolex.core.threads import chunks, thread_map
from ribolex.options.study import ControlSettings
from ribolex.plots.charts import line_chart
from ribolex.study.controls.codon_usage import gc_strata, synonym_classes, usage_tables
from ribolex.study.controls.draws import counters, random_bits
from ribolex.study.controls.twins import (
    as_twins,
    describe_twins,
    dinucleotide_table,
    readable,
    twin_study,
)

ALPHABETS = (RNA,)
CONTROL = Control("neutral", "synonymous rewrites", made_up=True)
CONTRAST = Control("neutral", "unbound coding sequence, net of the protein code", made_up=False)

SWEEPS = 10
"""Cycles for each codon: the paper's 1,000 cycles for 300 bases."""

_DIFFERENCES = (CODON_LETTERS[:, None] != CODON_LETTERS).sum(axis=2)


class Neutralized(NamedTuple):
    sequences: Sequences
    identities: Floats
    """The share of letters that are as in the source, at the start and after each sweep."""
    strata: int


def neutralize(exons: Sequences, settings: ControlSettings, *, rng: Generator) -> Neutralized:
    """Redraw synonymous codons, keeping the protein and codon use in context.

    Each GC stratum has its own table of P(codon | amino acid, flanking bases): with one table,
    every exon drifts to the mean GC and a model learns that instead of a motif.
    """
    read = Codons.of(exons)
    strata = gc_strata(read, settings.gc_strata)
    tables = usage_tables(read, strata, settings.genetic_code)
    proposals, seeds = _proposals(settings.genetic_code), counters(len(exons), rng)
    codons = read.codons.copy()

    def run(chunk: slice) -> Ints:
        changed = np.zeros(SWEEPS + 1, np.int64)
        records = (read.offsets[chunk.start : chunk.stop + 1], strata[chunk], seeds[chunk])
        _sample(read.codons, *records, tables, proposals, _DIFFERENCES, codons, changed)
        return changed

    changed = np.sum(thread_map(run, chunks(len(exons), 2048)), axis=0)
    return Neutralized(read.spell(codons), 1 - changed / max(len(exons.codes), 1), len(tables))


@cache
def _proposals(code: int) -> Codes:
    """For each codon, a row in which all its synonyms, itself included, are equally common."""
    classes = synonym_classes(code)
    rows = [np.flatnonzero(classes == own) for own in classes]
    width = np.lcm.reduce([len(row) for row in rows])
    return np.array([np.resize(row, width) for row in rows], np.uint8)


@kernel
def _sample(
    source: Codes,
    offsets: Ints,
    strata: Ints,
    seeds: Ints,
    tables: Floats,
    proposals: Codes,
    differences: Ints,
    codons: Codes,
    changed: Ints,
) -> None:
    """Metropolis–Hastings. One draw gives a cycle its position, its proposal and its verdict."""
    width = proposals.shape[1]
    for record in range(len(strata)):
        first, count = offsets[record] + 1, offsets[record + 1] - offsets[record] - 2
        stratum, counter = strata[record], seeds[record]
        for sweep in range(1, len(changed)):
            for _ in range(count):
                counter += 1
                bits = random_bits(counter)
                site = np.uint64(first + ((bits >> 37) * count >> 26))
                old = codons[site]
                new = proposals[old, np.uint64((bits >> 21 & 0xFFFF) * width >> 16)]
                before = codons[site - np.uint64(1)] % np.uint8(5)
                after = codons[site + np.uint64(1)] // np.uint8(25)
                bar = (bits & 0x1FFFFF) * 2.0**-21 * tables[stratum, before, after, old]
                # Arithmetic, since a branch on a coin toss costs more than all the rest.
                codons[site] = old ^ (old ^ new) * (bar < tables[stratum, before, after, new])
            total = 0
            for position in range(first, first + count):
                total += differences[source[position], codons[position]]
            changed[sweep] += total


def make_controls(positives: Records, settings: ControlSettings, *, rng: Generator) -> Study:
    positives = readable(positives, settings.genetic_code)
    result = neutralize(positives.sequences, settings, rng=rng)
    words = "Each control codes for the same protein as one positive."
    findings = _describe(positives.sequences, result, words)
    return twin_study(positives, result.sequences, CONTROL, findings)


def neutral_contrast(coding: Study, settings: ControlSettings, *, rng: Generator) -> Study:
    """Contrast bound-minus-twin with unbound-minus-twin, given bound and unbound coding windows.

    Positives are the bound windows and the twins of as many unbound ones; controls are the twins
    of the bound, and the unbound themselves. Each class is then half real and half rewritten, and
    both code for the same proteins, so without binding they have one distribution.
    """
    code = settings.genetic_code
    bound = readable(Records(coding.positives, coding.positive_ledger), code)
    unbound = readable(Records(coding.controls, coding.control_ledger), code)
    count = min(len(bound), len(unbound))
    if not count:
        raise InputError(f"{bound.ledger.source}: no bound or no unbound coding window is left.")
    bound = bound.skip(rng.permutation(len(bound)) >= count, "no unbound window to match")
    unbound = unbound.skip(rng.permutation(len(unbound)) >= count, "no bound window to match")
    real = Sequences.concatenate([bound.sequences, unbound.sequences])
    # One set of tables for both: tables of their own would absorb part of the binding signal.
    result = neutralize(real, settings, rng=rng)
    words = (
        "Every real coding sequence differs from its synonymous rewrites, bound or not. So each "
        f"bound window was compared with its rewrite, and the same difference in {count:,} "
        "unbound coding windows was subtracted."
    )
    quarter, pairs = np.repeat(np.arange(4), count), np.tile(np.arange(2 * count), 2)
    return Study(
        sequences=Sequences.concatenate([real, as_twins(result.sequences, CONTRAST.method)]),
        labels=np.isin(quarter, (0, 3)),
        pairs=pairs,
        groups=pairs,
        listed=np.isin(quarter, (0, 2)),
        control=CONTRAST,
        positive_ledger=bound.ledger,
        control_ledger=unbound.ledger,
        findings=Findings.join([coding.findings, _describe(real, result, words)]),
    )


def _describe(real: Sequences, result: Neutralized, opening: str) -> Findings:
    tables = (
        f"Each of {result.strata} classes of GC content has its own codon usage."
        if result.strata > 1
        else "All sequences share one codon usage, so rewrites drift toward the mean GC content."
    )
    words = f"{opening} Codons were redrawn by their usage between the same two bases. {tables}"
    figure = line_chart(
        {"identity": (np.arange(SWEEPS + 1), 100 * result.identities)},
        x_label="cycles per codon",
        y_label="identity to the source (%)",
        caption="Once the curve is level, further cycles would erase nothing more.",
    )
    table = dinucleotide_table(real, result.sequences)
    return describe_twins(real, result.sequences, words, [figure, table])
