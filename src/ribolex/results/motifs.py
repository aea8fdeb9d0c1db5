"""The tables of one search for motifs, and the short names that they give to each motif."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ribolex.core.study import Study
from ribolex.io.motifs import format_meme
from ribolex.io.tsv import format_log10
from ribolex.motif_engine.motif_statistics import CENTRE, EnrichedMotif, Pair, near_share
from ribolex.motif_engine.structure import FLANK, Shape, Structure
from ribolex.motif_engine.study_motifs import StudyMotifs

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
_SUMMARIZED = (
    "consensus", "word", "word_share", "sites", "share", "control_share", "enrichment", "explained",
    "common_share", "known",
)  # fmt: skip
_STRUCTURE_COLUMNS = {
    "motif": str, "set": str, "offset": int, "sites": int, "paired": float, "hairpin_loop": float,
}  # fmt: skip
_PHRASES = {
    Shape.HAIRPIN_LOOP: "in a hairpin loop",
    Shape.UNPAIRED: "in unpaired RNA",
    Shape.PAIRED: "in paired RNA",
}


@dataclass(frozen=True, eq=False)
class MotifTables:
    found: StudyMotifs
    study: Study

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "motifs": list(map(_summary, self.found.motifs, self.table.to_dicts())),
            "least_detectable_share": self.found.least_share,
            "similar_experiments": [each._asdict() for each in self.found.similar],
        }

    @property
    def meme(self) -> str:
        motifs = [each.motif for each in self.found.motifs]
        return format_meme(motifs, self.study.sequences.alphabet, self.found.background)

    @cached_property
    def table(self) -> pl.DataFrame:
        rows = [_motif_row(*each, self.study) for each in enumerate(self.found.motifs, 1)]
        return pl.DataFrame(rows, _MOTIF_COLUMNS, orient="row")

    @property
    def contexts(self) -> pl.DataFrame:
        rows = [
            [
                *(found.motif.name, each.side, each.word, each.bound, each.unbound, each.ratio),
                *(each.z, format_log10(each.log10_evalue), each.significant),
            ]
            for found in self.found.motifs
            for each in found.context.preferences
        ]
        return pl.DataFrame(rows, _CONTEXT_COLUMNS, orient="row")

    @property
    def pairs(self) -> pl.DataFrame:
        return pl.DataFrame(list(map(_pair_row, self.found.pairs)), _PAIR_COLUMNS, orient="row")

    @property
    def structure(self) -> pl.DataFrame:
        tables = (pairing_table(each.structure) for each in self.found.motifs if each.structure)
        return pl.concat([pl.DataFrame(schema=_STRUCTURE_COLUMNS), *tables])


def pairing_table(structure: Structure) -> pl.DataFrame:
    """The mean pairing at each offset, for bound sites, unbound ones and shuffled flanks."""
    offsets, frames = np.arange(-FLANK, structure.core.width + FLANK), []
    sets = {"bound": structure.bound, "unbound": structure.unbound, "shuffled": structure.shuffled}
    for name, folded in sets.items():
        sites = np.isfinite(folded.pairing.paired).sum(axis=0)
        means = (
            np.nansum(each, axis=0) / np.where(sites, sites, np.nan) for each in folded.pairing
        )
        columns = zip(
            _STRUCTURE_COLUMNS, (structure.core.name, name, offsets, sites, *means), strict=True
        )
        frames.append(pl.DataFrame(dict(columns), _STRUCTURE_COLUMNS))
    return pl.concat(frames).fill_nan(None)


def describe_structure(structure: Structure | None) -> str:
    """Such as "in a hairpin loop"; empty where no structure is claimed."""
    if not (structure and structure.shape):
        return ""
    return f"with {structure.core.consensus} " * structure.has_own_stem + _PHRASES[structure.shape]


def describe_motif(found: EnrichedMotif) -> str:
    """Such as "UGCAUG, in a G-rich context", or "GCNGG in a hairpin loop"."""
    word = " ".join(filter(None, [found.word, describe_structure(found.structure)]))
    return ", ".join(filter(None, [word, describe_context(found)]))


def describe_context(found: EnrichedMotif) -> str:
    """Such as "in a G-rich context"; empty where no letter is clearly preferred."""
    rich = {side: "/".join(letters) for side, letters in found.context.rich.items()}
    if both := rich.get("both"):
        return f"in {'an' if both[0] in 'AEFHILMNRS' else 'a'} {both}-rich context"
    sides = [f"{letters}-rich sequence {side}" for side, letters in rich.items()]
    return "with " + " and ".join(sides) if sides else ""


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


def _pair_row(pair: Pair) -> list[object]:
    counts = (pair.observed, pair.expected, pair.mirrored)
    observed, expected, mirrored = (float(each[pair.gaps].sum()) for each in counts)
    return [
        *(pair.first.motif.name, pair.second.motif.name, pair.min_gap, pair.max_gap),
        *(round(observed), expected, round(mirrored), format_log10(pair.log10_evalue)),
    ]
