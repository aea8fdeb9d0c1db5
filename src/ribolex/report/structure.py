"""What a result says of the RNA structure around its motifs."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ribolex.motif_engine.motif_statistics import EnrichedMotif
from ribolex.motif_engine.structure import FLANK, Folded, Shape, Structure
from ribolex.plot.figure import Figure
from ribolex.plot.motifs import structure_figure
from ribolex.report.part import Item, Part, Section

_PHRASES = {
    Shape.HAIRPIN_LOOP: "in a hairpin loop",
    Shape.UNPAIRED: "in unpaired RNA",
    Shape.PAIRED: "in paired RNA",
}
_STATES = {
    Shape.HAIRPIN_LOOP: "in a hairpin loop",
    Shape.UNPAIRED: "unpaired",
    Shape.PAIRED: "paired",
}
_SCHEMA = pl.Schema(
    {
        "motif": pl.String,
        "set": pl.String,
        "offset": pl.Int64,
        "sites": pl.Int64,
        "paired": pl.Float64,
        "hairpin_loop": pl.Float64,
    }
)


def describe_structure(found: EnrichedMotif) -> str:
    """Such as "in a hairpin loop"; empty where no structure is claimed."""
    return _phrase(found.structure) if found.structure else ""


def structure_part(motifs: Sequence[EnrichedMotif]) -> Part:
    """The first motif gets a figure, and so does any other that has a structure."""
    structures = [found.structure for found in motifs if found.structure]
    items: list[Item] = [
        f"A sample of each motif's held-out sites was folded with ViennaRNA, with {FLANK} nt on "
        "each side. These are predictions. A structure is named only if bound sites have it "
        "clearly more often than the same motif has where it is unbound, or with shuffled flanks.",
        *(_sentence(found.word, found.structure) for found in motifs if found.structure),
    ]
    for rank, found in enumerate(motifs, 1):
        if found.structure and (rank == 1 or found.structure.shape):
            items.append(_figure(f"motif_{rank}_structure", found.structure))
    whole = pl.concat([_SCHEMA.to_frame(), *map(_table, structures)])
    sections = [Section("RNA structure", items)] if structures else []
    return Part(sections, tables={"structure.tsv": whole})


def _phrase(structure: Structure) -> str:
    if not structure.shape:
        return ""
    return f"with {structure.core.consensus} " * structure.has_own_stem + _PHRASES[structure.shape]


def _sets(structure: Structure) -> dict[str, Folded]:
    return {"bound": structure.bound, "unbound": structure.unbound, "shuffled": structure.shuffled}


def _table(structure: Structure) -> pl.DataFrame:
    offsets, frames = np.arange(-FLANK, structure.core.width + FLANK), []
    for name, folded in _sets(structure).items():
        sites = np.isfinite(folded.pairing.paired).sum(axis=0)
        means = (
            np.nansum(each, axis=0) / np.where(sites, sites, np.nan) for each in folded.pairing
        )
        columns = (structure.core.name, name, offsets, sites, *means)
        frames.append(pl.DataFrame(dict(zip(_SCHEMA, columns, strict=True)), _SCHEMA))
    return pl.concat(frames).fill_nan(None)


def _sentence(motif: str, structure: Structure) -> str:
    shape, word = structure.shape or Shape.UNPAIRED, structure.core.consensus
    bound, unbound, shuffled = (each.chance(shape) for each in _sets(structure).values())
    verdict = (
        f"is bound {_phrase(structure)}"
        if structure.shape
        else "has no structure that clearly sets its bound sites apart"
    )
    core = word if word == motif else f"the logo's core, {word},"
    return (
        f"{motif} {verdict}. At {len(structure.bound.groups)} bound sites, a "
        f"nucleotide of {core} is {_STATES[shape]} with a probability of {bound:.2f}. At unbound "
        f"sites it is {unbound:.2f}, and with shuffled flanks {shuffled:.2f}."
    )


def _figure(name: str, structure: Structure) -> Figure:
    lines = _table(structure).pivot("set", index="offset", values="paired")
    caption = f"Predicted pairing around {structure.core.consensus}, which is shaded."
    lines = lines.rename({"shuffled": "shuffled flanks"})
    return structure_figure(name, lines, width=structure.core.width, caption=caption)
