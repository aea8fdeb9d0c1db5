"""The tables and the summary of a study's motifs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from ribolex.core.study import Study
from ribolex.io.motifs import format_meme
from ribolex.io.tsv import format_log10, format_tsv
from ribolex.motif_engine.motif_statistics import CENTRE, EnrichedMotif, Pair, near_share
from ribolex.motif_engine.study_motifs import StudyMotifs
from ribolex.report.part import Part
from ribolex.report.structure import describe_structure

_MOTIF_COLUMNS = {
    "rank": int, "motif": str, "consensus": str, "width": int, "tested": int, "sites": int,
    "share": float, "control_share": float, "enrichment": float, "explained": float, "z": float,
    "stratified_z": float, "p": str, "evalue": str, "flags": str, "context": str,
    "median_position": float, "near_centre": float, "regions": str, "known": str, "known_p": str,
    "known_q": str, "word": str, "word_share": float, "enrichment_low": float,
    "enrichment_high": float, "common_share": float, "context_common_share": float,
}  # fmt: skip
_CONTEXT_COLUMNS = {
    "motif": str, "side": str, "word": str, "bound": float, "unbound": float, "ratio": float,
    "z": float, "evalue": str, "significant": bool,
}  # fmt: skip
_PAIR_COLUMNS = {
    "first": str, "second": str, "min_gap": int, "max_gap": int, "observed": int,
    "expected": float, "opposite_order": int, "evalue": str,
}  # fmt: skip
_TINY = pl.col("^(p|evalue|known_p|known_q)$")
"""Files hold these as text, since they can be smaller than any float."""
_SUMMARIZED = (
    "consensus", "word", "word_share", "sites", "share", "control_share", "enrichment", "explained",
    "common_share", "known",
)  # fmt: skip


def describe_motif(found: EnrichedMotif) -> str:
    """Such as "UGCAUG, in a G-rich context", or "GCNGG in a hairpin loop"."""
    word = " ".join(filter(None, [found.word, describe_structure(found)]))
    return ", ".join(filter(None, [word, describe_context(found)]))


def describe_context(found: EnrichedMotif) -> str:
    """Such as "in a G-rich context"; empty where no letter is clearly preferred."""
    rich = {side: "/".join(letters) for side, letters in found.context.rich.items()}
    if both := rich.get("both"):
        return f"in {'an' if both[0] in 'AEFHILMNRS' else 'a'} {both}-rich context"
    sides = [f"{letters}-rich sequence {side}" for side, letters in rich.items()]
    return "with " + " and ".join(sides) if sides else ""


def motif_tables(found: StudyMotifs, study: Study, prefix: str) -> Part:
    motifs = found.motifs
    rows = [_motif_row(rank, each, study) for rank, each in enumerate(motifs, 1)]
    tables = {
        f"{prefix}motifs.tsv": _frame(_MOTIF_COLUMNS, rows),
        f"{prefix}context.tsv": _frame(_CONTEXT_COLUMNS, _context_rows(motifs)),
        f"{prefix}pairs.tsv": _frame(_PAIR_COLUMNS, list(map(_pair_row, found.pairs))),
    }
    meme = format_meme([each.motif for each in motifs], study.sequences.alphabet, found.background)
    cells = tables[f"{prefix}motifs.tsv"].to_dicts()
    return Part(
        summary={
            f"{prefix}motifs": list(map(_summary, motifs, cells)),
            f"{prefix}least_detectable_share": found.least_share,
            f"{prefix}similar_experiments": [each._asdict() for each in found.similar],
        },
        files={f"{prefix}motifs.meme": meme, **{n: format_tsv(t) for n, t in tables.items()}},
        tables={name: table.with_columns(_TINY.cast(float)) for name, table in tables.items()},
    )


def _frame(columns: Mapping[str, type], rows: Sequence[Sequence[object]]) -> pl.DataFrame:
    return pl.DataFrame(rows, columns, orient="row")


def _motif_row(rank: int, found: EnrichedMotif, study: Study) -> list[object]:
    motif, offsets = found.motif, found.offsets(study).get(CENTRE)
    shares = found.region_shares(study).items()
    regions = [f"{region.key}:{share:.2f}" for region, (share, _) in shares if share >= 0.01]
    best, common = found.matches[0] if found.matches else None, found.commonness
    return [
        *(rank, motif.name, motif.consensus, motif.width, found.tested, motif.sites),
        *(found.share, found.control_share, found.enrichment, found.explained),
        *(found.z, found.stratified_z),
        *map(format_log10, (found.log10_pvalue, motif.log10_evalue)),
        ",".join(found.flags) or None,
        describe_context(found) or None,
        *((None, None) if offsets is None else (np.median(offsets), near_share(offsets))),
        ",".join(regions) or None,
        *((best.name, f"{best.p:.1e}", f"{best.q:.1e}") if best else (None, None, None)),
        *(found.word, found.word_share, *found.effect.enrichment_interval),
        *((common.motif, max(common.context.values(), default=None)) if common else (None, None)),
    ]


def _summary(found: EnrichedMotif, cells: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "name": found.motif.name,
        "description": describe_motif(found),
        **{column: cells[column] for column in _SUMMARIZED},
        "enrichment_interval": found.effect.enrichment_interval,
        "log10_evalue": found.motif.log10_evalue,
        "structure": found.structure.shape if found.structure else None,
        "flags": [flag.value for flag in found.flags],
    }


def _context_rows(motifs: Sequence[EnrichedMotif]) -> list[list[object]]:
    return [
        [
            *(found.motif.name, each.side, each.word, each.bound, each.unbound, each.ratio, each.z),
            *(format_log10(each.log10_evalue), each.significant),
        ]
        for found in motifs
        for each in found.context.preferences
    ]


def _pair_row(pair: Pair) -> list[object]:
    counts = (pair.observed, pair.expected, pair.mirrored)
    observed, expected, mirrored = (float(each[pair.gaps].sum()) for each in counts)
    return [
        *(pair.first.motif.name, pair.second.motif.name, pair.min_gap, pair.max_gap),
        *(round(observed), expected, round(mirrored), format_log10(pair.log10_evalue)),
    ]
