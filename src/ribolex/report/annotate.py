"""What `annotate` says of each RNA."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from ribolex.inference.binders import CLUSTER, MOST_FALSE_DISCOVERIES, Annotated
from ribolex.inference.panels import Trust, uses_packaged_atlas
from ribolex.models.atlas.in_vitro import familiar, not_tried
from ribolex.plot.figure import Figure
from ribolex.report.inputs import capitalized, input_section, listed
from ribolex.report.methods import ATLAS_SOURCES
from ribolex.report.page import Answer, Item, Page, Section, Table
from ribolex.report.tracks import site_map
from ribolex.results.annotate import AnnotateTables

HOW_FAR_SITES = (
    "In a test of one of the best models, tiles of NORAD with a predicted PUM2 site were bound "
    "seven times as strongly as those without. Models with a lower trust may do worse."
)
"""From `benchmarks/accuracy.py atlas-tiles`."""

_TRUST = {
    Trust.MOTIF: "the model is accurate and has a clear motif, so it can point to single sites",
    Trust.IN_VITRO: "the words come from RNA Bind-n-Seq of the pure protein, and were not tested "
    "in cells",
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
    "Enriched means more sites than chance would give, at a false discovery rate of "
    f"{MOST_FALSE_DISCOVERIES:.0%} for each RNA. The copies of a repeat count once."
)
_PROTEINS = {
    "protein": "Protein", "group": "Group", "enriched": "Enriched", "q": "q", "sites": "Sites",
    "distinct": "Distinct", "cluster": "Cluster", "expected": "Expected", "trust": "Trust",
    "motif": "Motif",
}  # fmt: skip
_SITES = {
    "protein": "Protein", "on_rna": "On the RNA", "sequence": "Sequence", "score": "Score",
    "control_rate": "Control rate", "on_genome": "On the genome",
}  # fmt: skip
_MOST_DRAWN, _MOST_NAMED, _BINS, _READINGS_A_BIN = 12, 5, 150, 8
_MOST_SHOWN, _MOST_ROWS = 10, 200
"""RNAs with a section of their own, and rows of a table of RNAs or sites."""


def annotate_page(title: str, tables: AnnotateTables) -> Page:
    found, rnas = tables.found, tables.rnas
    sections = [_rna_section(tables, record) for record in range(min(len(rnas), _MOST_SHOWN))]
    if len(rnas) > 1:
        sections.insert(0, _overview(rnas))
    tried = {binder.protein for binder in found.scan.binders}
    facts = [
        (f"{len(found.sequences.codes):,}", "nucleotides"),
        (f"{len(tried):,}", "proteins tested"),
    ]
    caveats = [_CAVEAT]
    if uses_packaged_atlas(found.scan.panels):
        caveats.append(HOW_FAR_SITES)
        if len(tried) > _MOST_DRAWN and (missing := not_tried(tried)):
            caveats.append(f"Many proteins were not tried, among them {listed(missing)}.")
    answer = Answer(_answer(rnas), caveats, (), facts, [_ENRICHED])
    methods = [
        f"Sites of {len(tried):,} protein{'s' * (len(tried) != 1)} were predicted from sequence. "
        "Their number was set against other RNA of the same length, and against the RNA's own "
        "dinucleotides.",
        _ENRICHED,
        ATLAS_SOURCES * uses_packaged_atlas(found.scan.panels),
    ]
    return Page(title, answer, [*sections, _reading(found), input_section(tables)], methods=methods)


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        return listed([*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED:,} more"])
    return listed(names or ["none"])


def _sentence(rna: Mapping[str, Any]) -> str:
    name, leaders = rna["name"], rna["groups"]
    if not leaders:
        return f"{name} is enriched in no protein's predicted sites. A site may still be bound."
    sentence = f"{name} is enriched in predicted sites of {_listed([*map(familiar, leaders)])}."
    if others := [familiar(each) for each in rna["enriched"] if each not in leaders]:
        sentence += f" The same sites also suit {_listed(others)}."
    return sentence


def _answer(rnas: pl.DataFrame) -> str:
    named = rnas.filter(pl.col("groups").list.len() > 0)
    if len(rnas) == 1:
        return _sentence(rnas.row(0, named=True))
    if not len(named):
        return "No RNA is enriched in any protein's predicted sites. A single site may be bound."
    if len(named) == 1:
        return f"{_sentence(named.row(0, named=True))} In no other RNA does a protein stand out."
    return f"{len(named):,} of the {len(rnas):,} RNAs are enriched in a protein's predicted sites."


def _overview(rnas: pl.DataFrame) -> Section:
    caption = f"The first {_MOST_SHOWN} of the input are drawn below. " * (len(rnas) > _MOST_SHOWN)
    if len(rnas) > _MOST_ROWS:
        caption += f"These are {_MOST_ROWS} of them, enriched ones first. proteins.tsv has all."
        rnas = rnas.sort(pl.col("groups").list.len() == 0, maintain_order=True).head(_MOST_ROWS)
    rows = [(name, length, _listed(groups)) for name, length, _, groups in rnas.rows()]
    return Section("The RNAs", [Table(("RNA", "Nucleotides", "Enriched groups"), rows, caption)])


def _table(frame: pl.DataFrame, headings: Mapping[str, str], caption: str) -> list[Table]:
    """One, if there are rows."""
    columns = {heading: frame[name].to_list() for name, heading in headings.items()}
    return [Table.of(columns, caption, shown=10, searchable=True)] * bool(len(frame))


def _rna_section(tables: AnnotateTables, record: int) -> Section:
    found, rna = tables.found, tables.rnas.row(record, named=True)
    proteins = found.proteins.filter(pl.col("sites") > 0, record=record)
    rows = np.flatnonzero(found.sites.records == record)
    sites = tables.site_table[rows].with_columns(position=found.sites.peaks[rows])
    drawn = proteins.filter(
        pl.col("protein") == pl.col("group"), pl.col("protein").is_in(set(sites["protein"]))
    ).head(_MOST_DRAWN)
    checks = pl.col("in_vitro").replace({"agrees": "(+)", "differs": "(−)"})
    items: list[Item] = [_sentence(rna)] * (len(found.sequences) > 1)
    items += [_site_map(found, record, drawn, sites)] if len(drawn) else []
    items += _table(
        proteins.with_columns(
            pl.col("enriched").replace_strict({True: "yes", False: "no"}),
            trust=pl.concat_str("trust", checks, separator=" ", ignore_nulls=True),
        ),
        _PROTEINS,
        "Sites are counted at the control rate where the protein stands out most, so the figure "
        "may show more or fewer. Distinct sites are those that repeat no other, and Expected is "
        f"how many chance would give. Cluster is the most sites within {CLUSTER} nt.",
    )
    sites = drawn["protein", "rank"].join(sites, on="protein").sort("rank", "rna_start")
    items += _table(
        sites.head(_MOST_ROWS).with_columns(
            on_rna=pl.format("{}–{}", "rna_start", "rna_end"),
            on_genome=pl.format("{}:{}-{} ({})", "chrom", "start", "end", "strand"),
        ),
        _SITES,
        f"The sites of the figure, up to {_MOST_ROWS}, with positions as in BED. sites.tsv has "
        "every listed protein's.",
    )
    return Section(f"Sites in {rna['name']}", items or ["No protein has a site here."])


def _site_map(found: Annotated, record: int, drawn: pl.DataFrame, sites: pl.DataFrame) -> Figure:
    rna = found.sequences.take(np.array([record]))
    length, labels = len(rna.codes), drawn["protein"].to_list()
    readings = np.linspace(0, length - 1, _BINS * _READINGS_A_BIN).astype(np.int64)
    letters, binders = (each.ravel() for each in np.meshgrid(readings, drawn["binder"]))
    log_odds = found.scan.surroundings(rna, letters, binders).reshape(-1, _READINGS_A_BIN)
    profiles = {
        "protein": drawn["protein"].gather(np.repeat(np.arange(len(labels)), _BINS)),
        "position": letters[_READINGS_A_BIN // 2 :: _READINGS_A_BIN],
        "log_odds": log_odds.max(axis=1),
    }
    profile = pl.DataFrame(profiles, nan_to_null=True).drop_nulls().unique(maintain_order=True)
    points = pl.concat([sites["protein", "position", "control_rate"], profile], how="diagonal")
    table = drawn["protein", "enriched"].join(points, "protein", maintain_order="left_right")
    caption = (
        "The leaders of the first groups: in blue where enriched, and otherwise in grey. Each bar "
        "is a site, and a taller bar is a stronger one."
    )
    if len(profile):
        caption += " Shading shows how much the surrounding 100 nt resemble the protein's peaks."
    return site_map(f"sites_{record + 1}", table, labels, length, caption=caption)


def _reading(found: Annotated) -> Section:
    present = set(found.proteins["trust"])
    meanings = [(t.value, f"{capitalized(words)}.") for t, words in _TRUST.items() if t in present]
    items: list[Item] = [
        "Each protein's distinct sites are counted in the whole RNA and in its densest cluster, "
        "and set against two kinds of chance: other RNA of the same length, and this RNA's own "
        "dinucleotides. Expected is the larger of the two. A protein is enriched where q is at "
        f"most {MOST_FALSE_DISCOVERIES}.",
        "Enriched proteins come first, by q. The rest are ranked by how many and how strong their "
        "sites are, repeats included, so a long tract can rank first without being enriched.",
        "Proteins that rest on the same sites are one group, named for the best supported, which "
        "has the group's best q. Sequence cannot tell which of them binds.",
        Table(
            ("Trust", "Meaning"),
            meanings,
            "(+) marks a model that its protein's RNA Bind-n-Seq agrees with, and (−) one that it "
            "differs from." * bool(found.proteins["in_vitro"].count()),
        ),
    ]
    families = {b.protein: b.paralogues.split() for b in found.scan.binders if b.paralogues}
    if rows := [
        (familiar(name), listed(map(familiar, own))) for name, own in sorted(families.items())
    ]:
        caption = (
            "These were not tried, but bind much the same words as a close paralogue that was."
        )
        items.append(Table(("Tried", "Also stands for"), rows, caption))
    credits = dict.fromkeys(panel.credit for panel in found.scan.panels if panel.credit)
    return Section("How to read this", [*items, *(f"The atlas's data: {c}" for c in credits)])
