"""`compare`: motifs against a library of known ones."""

import polars as pl
from numpy.random import Generator

from ribolex.api.commands import Compare
from ribolex.api.inputs import load_motifs
from ribolex.api.running import command, running
from ribolex.core.errors import InputError
from ribolex.core.motif import Pwm
from ribolex.core.progress import log
from ribolex.io.output import optional_output
from ribolex.io.tsv import format_tsv
from ribolex.motif_engine.compare import aggregate_test, compare_motifs

__all__ = ["compare"]

_SMALL_LIBRARY = 25


@command(Compare)
def compare(request: Compare) -> pl.DataFrame:
    """Find each motif's best matches in a library. Either may be a list of motifs or IUPAC words.

    Returns:
        A row for each match: `query`, `target`, `offset`, `p`, `q`, and both consensus words.
        With `aggregate`, a row for each motif of the library.

    Example:
        >>> ribolex.compare(["GCAUG"], ["ACUAAC", "UGCAUG", "UUUUU"])["target"][0]
        'UGCAUG'
    """
    with running(request) as rng, optional_output(request.output, request.inputs) as stream:
        if not (known := load_motifs(request.library)):
            raise InputError(f"{request.library}: the library holds no motif.")
        if request.aggregate:
            matrices = load_motifs(request.motifs, above=request.scaffold_weight)
            table = _aggregate(matrices, known, request.random_sets, rng)
        else:
            table = _matches(load_motifs(request.motifs), known, request.matches)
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
