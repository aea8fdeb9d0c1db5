"""What `annotate` says of each RNA."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ribolex.inference.binders import (
    LEAST_ENRICHMENT,
    MOST_FALSE_DISCOVERIES,
    MOST_PROFILES,
    Annotated,
)
from ribolex.inference.panels import AtlasPanel, Trust
from ribolex.plot.figure import Figure
from ribolex.plot.logos import site_map
from ribolex.report.inputs import capitalized, input_section, listed
from ribolex.report.page import Answer, Item, Page, Section, Table
from ribolex.results.annotate import AnnotateTables, enriched_in

_TRUST = {
    Trust.MOTIF: "the model is accurate and has a clear motif, so it can point to single sites",
    Trust.REGION: "the model is accurate but has no clear motif, so it marks the kind of region "
    "more than the site",
    Trust.WEAK: "the model hardly tells this protein's sites from others, so take it as a hint",
    Trust.MODEL: "your own model, which was accurate against its own controls",
    Trust.UNTESTED: "no held-out accuracy is known, as for any motif of a library",
}
_CAVEAT = (
    "These are predictions from sequence alone. Whether a site is used also depends on the "
    "cell, and on whether the protein meets the RNA there."
)
_ENRICHED = (
    f"Enriched means at least {LEAST_ENRICHMENT} times as many sites as chance would give, at a "
    f"false discovery rate of {MOST_FALSE_DISCOVERIES:.0%}."
)
_HEADINGS = {
    "sites": "Sites", "expected": "Expected", "control_rate": "Control rate", "q": "q",
    "trust": "Trust", "auroc": "AUROC", "motif": "Motif", "model": "Model",
}  # fmt: skip
_MOST_DRAWN, _MOST_NAMED = 12, 5


def annotate_page(title: str, tables: AnnotateTables) -> Page:
    found, each = tables.found, tables.by_rna
    sections = [_rna_section(found, record, own) for record, own in enumerate(each[:MOST_PROFILES])]
    if len(each) == 1:
        sentence = _sentence(each[0])
    else:
        sentence = _joint_sentence(each)
        sections.insert(0, _overview(found, each))
    facts = [
        (f"{len(found.sequences.codes):,}", "nucleotides"),
        (f"{len(each[0]):,}", "proteins tested"),
    ]
    answer = Answer(sentence, [_CAVEAT], (), facts, [_ENRICHED])
    return Page(title, answer, [*sections, _reading(found), input_section(tables)])


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        return listed([*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED:,} more"])
    return listed(names or ["none"])


def _sentence(proteins: pl.DataFrame) -> str:
    name = proteins["name"][0]
    if named := enriched_in(proteins):
        return f"{name} is enriched in predicted sites of {_listed(named)}."
    return f"{name} is enriched in no protein's predicted sites. A single site may still be bound."


def _joint_sentence(each: Sequence[pl.DataFrame]) -> str:
    named = [own for own in each if own["enriched"].any()]
    if not named:
        return "No RNA is enriched in any protein's predicted sites. A single site may be bound."
    if len(named) == 1:
        return f"{_sentence(named[0])} In no other RNA does a protein stand out."
    return f"{len(named):,} of the {len(each):,} RNAs are enriched in a protein's predicted sites."


def _overview(found: Annotated, each: Sequence[pl.DataFrame]) -> Section:
    rows = [
        (own["name"][0], int(length), _listed(enriched_in(own)))
        for own, length in zip(each, found.sequences.lengths, strict=True)
    ]
    caption = f"The first {MOST_PROFILES} are drawn below. proteins.tsv and sites.bed have all."
    table = Table(
        ("RNA", "Nucleotides", "Enriched proteins"), rows, caption * (len(rows) > MOST_PROFILES)
    )
    return Section("The RNAs", [table])


def _rna_section(found: Annotated, record: int, proteins: pl.DataFrame) -> Section:
    """The enriched proteins come first, though others may outrank them."""
    proteins = proteins.sort("enriched", descending=True, maintain_order=True)
    table = proteins.filter(pl.col("sites") > 0).select(
        pl.col("protein").alias("Protein"),
        pl.when("enriched").then(pl.lit("yes")).otherwise(pl.lit("no")).alias("Enriched"),
        *(pl.col(name).alias(heading) for name, heading in _HEADINGS.items()),
    )
    caption = (
        "Sites are counted at the control rate where the protein stands out most, so the figure "
        "may show more or fewer. Expected is how many chance would give. Trust is explained under "
        "How to read this. AUROC and Motif describe the protein's model, and not this RNA."
    )
    items: list[Item] = [_sentence(proteins)] * (len(found.sequences) > 1)
    items += _site_maps(found, record, proteins)
    items += [Table(table.columns, table.rows(), caption, searchable=True)] * bool(len(table))
    return Section(f"Sites in {proteins['name'][0]}", items or ["No protein has a site here."])


def _site_maps(found: Annotated, record: int, proteins: pl.DataFrame) -> list[Figure]:
    """One, if there is a site to draw."""
    own, (step, log_odds) = found.sites.records == record, found.profiles[record]
    sites, binders = found.sites.take(own), found.sites.binders[own]
    drawn = proteins.filter(pl.col("binder").is_in(set(binders.tolist()))).head(_MOST_DRAWN)
    if not len(drawn):
        return []
    length = int(found.sequences.lengths[record])
    middles = np.minimum(np.arange(len(log_odds)) * step + step // 2, length - 1)
    parts = [{"binder": binders, "position": sites.peaks, "control_rate": sites.control_rates}]
    parts += [
        {"binder": np.full(len(middles), each), "position": middles, "log_odds": log_odds[:, each]}
        for each in drawn["binder"]
    ]
    points = pl.concat([pl.DataFrame(part, nan_to_null=True) for part in parts], how="diagonal")
    points = points.filter(pl.coalesce("control_rate", "log_odds").is_not_null())
    table = drawn["binder", "protein", "enriched"].join(
        points, "binder", maintain_order="left_right"
    )
    caption = (
        "Any enriched proteins are in blue, and the highest-ranked of the rest in grey. Each bar "
        "is a site, and a taller bar is a stronger one."
    )
    if table["log_odds"].count():
        caption += " Shading shows how much the surrounding 100 nt resemble the protein's peaks."
    labels = drawn["protein"].to_list()
    return [site_map(f"sites_{record + 1}", table.drop("binder"), labels, length, caption=caption)]


def _reading(found: Annotated) -> Section:
    present = set(found.proteins["trust"])
    items: list[Item] = [
        "Each protein's sites are counted at the strength that stands out most, and set against "
        "two kinds of chance: other RNA of the same length, and shuffles of this RNA that keep its "
        "dinucleotides. Expected is the larger of the two. A protein is enriched where q is at "
        f"most {MOST_FALSE_DISCOVERIES} and it has at least {LEAST_ENRICHMENT} times the expected "
        "sites, unless its model is weak.",
        "Enriched proteins are listed first. Otherwise, a protein ranks by how many and how strong "
        "its sites are beside other RNA's, so one that merely suits this RNA's composition can "
        "rank high with a q of 1. Proteins with similar motifs rise together, and sequence cannot "
        "tell which of them binds.",
        Table(
            ("Trust", "Meaning"),
            [
                (trust.value, f"{capitalized(words)}.")
                for trust, words in _TRUST.items()
                if trust in present
            ],
        ),
    ]
    credits = (panel.atlas.credit for panel in found.panels if isinstance(panel, AtlasPanel))
    items += [f"The atlas's data: {credit}" for credit in dict.fromkeys(credits) if credit]
    return Section("How to read this", items)
