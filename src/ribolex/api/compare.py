"""`compare`: motifs against a library of known ones."""

from typing import Any

import polars as pl
from numpy.random import Generator

from ribolex.api.commands import COMMANDS
from ribolex.api.motif_inputs import MotifInput, load_motifs
from ribolex.api.running import running
from ribolex.core.errors import InputError
from ribolex.core.motif import Pwm
from ribolex.core.progress import log
from ribolex.io.output import Destination, optional_output
from ribolex.io.tsv import format_tsv
from ribolex.motif_engine.aggregate import aggregate_test
from ribolex.motif_engine.compare import compare_motifs
from ribolex.options.applying import CompareSettings
from ribolex.options.base import RunSettings

_SMALL_LIBRARY = 25


def compare(
    motifs: MotifInput, library: MotifInput, *, output: Destination | None = None, **options: Any
) -> pl.DataFrame:
    """Each motif's best matches: `query`, `target`, `offset`, `p`, `q`, and what they are.

    With `aggregate`, one row for each motif of the library instead: see `Aggregate.known`.
    """
    parsed = COMMANDS["compare"].parse(options)
    settings = parsed[CompareSettings]
    writing = optional_output(output, [motifs, library])
    with running(parsed[RunSettings]) as rng, writing as stream:
        if not (known := load_motifs(library)):
            raise InputError(f"{library}: the library holds no motif.")
        if settings.aggregate:
            matrices = load_motifs(motifs, above=settings.scaffold_weight)
            table = _aggregate(matrices, known, settings.random_sets, rng)
        else:
            table = _matches(load_motifs(motifs), known, settings.matches)
        if stream:
            rounded = table.with_columns(pl.col(pl.Float64).round_sig_figs(4))
            stream.write(format_tsv(rounded, decimals=None).encode())
    return table


def _matches(queries: list[Pwm], known: list[Pwm], matches: int) -> pl.DataFrame:
    if not queries:
        log.warning("There is no motif to compare.")
    elif len(known) < _SMALL_LIBRARY:
        log.warning("p-values are rough against a library of under %s motifs.", _SMALL_LIBRARY)
    table = compare_motifs(queries, known, matches=matches)
    asked = [queries[index] for index in table["query_index"]]
    found = [known[index] for index in table["target_index"]]
    return table.drop("query_index", "target_index").with_columns(
        target_alias=pl.Series([motif.alias or None for motif in found], dtype=pl.String),
        query_consensus=pl.Series([motif.consensus for motif in asked], dtype=pl.String),
        target_consensus=pl.Series([motif.consensus for motif in found], dtype=pl.String),
    )


def _aggregate(matrices: list[Pwm], known: list[Pwm], sets: int, rng: Generator) -> pl.DataFrame:
    test = aggregate_test(matrices, known, random_sets=sets, rng=rng)
    log.info(
        f"{test.novel_share:.0%} of {test.matrices:,} matrices match no known motif, "
        f"beside {test.chance_novel_share:.0%} of random ones."
    )
    return test.known.with_columns(
        novel_share=test.novel_share, chance_novel_share=test.chance_novel_share
    )
