"""The motifs of a study, with their files, summary and report sections."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator

from ribolex.core.progress import task
from ribolex.core.sections import Findings
from ribolex.core.study import Study
from ribolex.io.motifs import format_meme
from ribolex.io.tsv import format_log10, format_tsv
from ribolex.motif_engine import places
from ribolex.motif_engine.composition import letter_counts, shares_of
from ribolex.motif_engine.discovery import FoundMotif, discover_motifs
from ribolex.motif_engine.known import Match, known_matches
from ribolex.motif_engine.pairs import Pair, find_pairs
from ribolex.motif_engine.sections import motif_sections
from ribolex.options.motifs import MotifSettings
from ribolex.study.splits.folds import Split

_MOTIF_COLUMNS = (
    "rank", "motif", "consensus", "width", "tested", "sites", "share", "control_share",
    "enrichment", "explained", "z", "stratified_z", "p", "evalue", "flags", "context",
    "median_position", "near_centre", "regions", "known", "known_p", "known_q",
)  # fmt: skip
_CONTEXT_COLUMNS = (
    "motif", "side", "word", "bound", "unbound", "ratio", "z", "evalue", "significant",
)  # fmt: skip
_PAIR_COLUMNS = (
    "first", "second", "min_gap", "max_gap", "observed", "expected", "opposite_order", "evalue",
)  # fmt: skip


@dataclass(frozen=True)
class MotifReport:
    motifs: list[FoundMotif]
    """Best first."""
    pairs: list[Pair]
    findings: Findings


def find_motifs(
    study: Study, split: Split, settings: MotifSettings, *, rng: Generator
) -> MotifReport:
    """Discover motifs and their pairs, name them from `settings.known`, and write them up."""
    with task("Finding motifs"):
        motifs = discover_motifs(study, split, settings, rng=rng)
    pairs = find_pairs(motifs)
    matches = known_matches([found.motif for found in motifs], settings.known)
    rows = [_motif_row(i + 1, found, matches[i], study) for i, found in enumerate(motifs)]
    named = [
        replace(found.motif, alias=close[0].target.alias or close[0].name) if close else found.motif
        for found, close in zip(motifs, matches, strict=True)
    ]
    background = shares_of(letter_counts(study.sequences)[~study.labels].sum(axis=0))
    files: dict[str, str | bytes] = {
        "motifs.meme": format_meme(named, study.sequences.alphabet, background),
        "motifs.tsv": _tsv(_MOTIF_COLUMNS, rows),
        "context.tsv": _tsv(_CONTEXT_COLUMNS, [r for m in motifs for r in _context_rows(m)]),
        "pairs.tsv": _tsv(_PAIR_COLUMNS, [_pair_row(pair) for pair in pairs]),
    }
    summary = {"motifs": [_summary(found, row) for found, row in zip(motifs, rows, strict=True)]}
    sections = motif_sections(study, motifs, pairs, matches, tested=bool(split.counted.any()))
    return MotifReport(motifs, pairs, Findings(sections, summary, files))


def _tsv(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return format_tsv(pl.DataFrame(rows, list(columns), orient="row", infer_schema_length=None))


def _motif_row(rank: int, found: FoundMotif, matches: list[Match], study: Study) -> list[object]:
    motif, offsets = found.motif, places.distances(found, study).get(places.CENTRE)
    shares = places.region_shares(found, study).items()
    regions = ",".join(
        f"{region.key}:{share:.2f}" for region, (share, _) in shares if share >= 0.01
    )
    best = matches[0] if matches else None
    return [
        *(rank, motif.name, motif.consensus, motif.width, found.tested, motif.sites),
        *(found.share, found.control_share, found.enrichment, found.explained),
        *(found.z, found.stratified_z),
        *map(format_log10, (found.log10_pvalue, motif.log10_evalue)),
        ",".join(found.flags) or None,
        found.context.phrase or None,
        *((None, None) if offsets is None else (np.median(offsets), places.near_share(offsets))),
        regions or None,
        *((best.name, f"{best.p:.1e}", f"{best.q:.1e}") if best else (None, None, None)),
    ]


def _summary(found: FoundMotif, row: list[object]) -> dict[str, Any]:
    cells = dict(zip(_MOTIF_COLUMNS, row, strict=True))
    kept = ("consensus", "sites", "share", "control_share", "enrichment", "explained", "known")
    return {
        "name": found.motif.name,
        "description": found.description,
        **{column: cells[column] for column in kept},
        "log10_evalue": found.motif.log10_evalue,
        "flags": [flag.value for flag in found.flags],
    }


def _context_rows(found: FoundMotif) -> list[list[object]]:
    return [
        [
            *(found.motif.name, each.side, each.word, each.bound, each.unbound, each.ratio, each.z),
            *(format_log10(each.log10_evalue), each.significant),
        ]
        for each in found.context.preferences
    ]


def _pair_row(pair: Pair) -> list[object]:
    counts = (pair.observed, pair.expected, pair.mirrored)
    observed, expected, mirrored = (float(each[pair.gaps].sum()) for each in counts)
    return [
        *(pair.first.motif.name, pair.second.motif.name, pair.min_gap, pair.max_gap),
        *(round(observed), expected, round(mirrored), format_log10(pair.log10_evalue)),
    ]
