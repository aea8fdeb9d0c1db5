"""What a result says of the sites that change between two conditions."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from ribolex.core.loci import Region
from ribolex.inference.changed_sites import FEWEST
from ribolex.motif_engine.flags import Flag
from ribolex.motif_engine.motif_statistics import EnrichedMotif
from ribolex.plot.diff import ma_plot
from ribolex.plot.figure import Figure
from ribolex.plot.logos import logo
from ribolex.report.inputs import capitalized, input_section
from ribolex.report.libraries import libraries_section, shift_caveats
from ribolex.report.methods import ATLAS_SOURCES, motif_methods, read_methods
from ribolex.report.motifs import motif_sections, structure_sections
from ribolex.report.page import Answer, Item, Page, Section, Table
from ribolex.report.tracks import track_figure
from ribolex.results.analysis import describe_motif
from ribolex.results.diff import WAYS, Cause, DiffTables
from ribolex.results.tracks import Replicate, Stretch

_VERBS = {"down": "lose", "up": "gain"}
_YARDSTICKS = {
    "input": "the input near it",
    "gene": "the rest of its gene",
    "surroundings": "the RNA around it",
}
_MOST_LISTED, _MOST_DRAWN, _DRAWN_FLANK = 2000, 3, 150
_NOTABLE_SHIFT, _NOTABLE_SHARE = 0.5, 0.05


def diff_page(title: str, tables: DiffTables) -> Page:
    sections = [
        _site_section(tables),
        *(_cause_section(way, cause) for way, cause in tables.causes.items()),
        *_picture_sections(tables),
        *_gene_sections(tables),
        libraries_section(tables.libraries),
        *([input_section(tables)] if "peak" in tables.accounts else []),
    ]
    return Page(title, _answer(tables), sections, methods=list(dict.fromkeys(_methods(tables))))


def _methods(tables: DiffTables) -> Iterator[str]:
    comparison = tables.comparison
    sizes = Counter(each.condition for each in comparison.samples)
    sides = (f"{name} (n = {sizes[name]})" for name in comparison.conditions)
    yield read_methods(each for library in comparison.libraries for each in library.reads)
    yield (
        f"At each of {len(tables.sites):,} sites, cDNAs were counted relative to "
        f"{_YARDSTICKS[tables.against]}, and compared between {' and '.join(sides)}."
    )
    if not np.isnan(comparison.changes.cv):
        yield (
            "Changes were tested with a beta-binomial model"
            f"{' with a term for each batch' if comparison.samples[0].batch else ''}, at an FDR of "
            f"{comparison.max_fdr:g} (weighted Benjamini–Hochberg)."
        )
    for searched in filter(None, (cause.motifs for cause in tables.causes.values())):
        yield f"The controls for motifs were {searched.study.control.description}."
        yield from motif_methods(searched.found)
        yield ATLAS_SOURCES * bool(searched.found.similar)


def _answer(tables: DiffTables) -> Answer:
    (reference, condition), total = tables.comparison.conditions, len(tables.sites)
    tested = total - tables.count("untestable")
    ways = sorted(filter(tables.count, WAYS), key=tables.count, reverse=True)
    sentences = [f"No site clearly changes between {reference} and {condition}."] * (not ways)
    for way in ways:
        count, traits = tables.count(way), _traits(tables.causes.get(way))
        subject = f"In {condition}, {count:,} of {total:,} sites"
        if sentences:
            subject = f"Another {count:,}" if count > 1 else "One other"
        verb = _VERBS[way] + "s" * (count == 1)
        sentences.append(f"{subject} {verb} binding{f'; they {traits}' if traits else ''}.")
    if np.isnan(tables.comparison.changes.cv):
        sentences = ["Without replicates no site can be tested, so there are only fold changes."]
    elif not tested:
        sentences = ["No answer: every site has too few cDNAs, in it or around it, to be tested."]
    logos = [
        logo(f"{way}_logo", x.motif.matrix, x.motif.alphabet, caption=f"Sites that {verb} binding")
        for way, verb in _VERBS.items()
        if (x := _leading(tables.causes.get(way)))
    ]
    facts = [(f"{tables.count(way):,}", f"{verb} binding") for way, verb in _VERBS.items()]
    facts = [(f"{tested:,}", f"of {total:,} sites tested"), *(facts if tested else [])]
    note = f"Each site's change from {reference} is measured against {_YARDSTICKS[tables.against]}."
    if tables.against != "input":
        note += " An RNA whose sites all change together may pass for one whose abundance changed."
    return Answer(" ".join(sentences), _caveats(tables), logos, facts, [note])


def _leading(cause: Cause | None) -> EnrichedMotif | None:
    """Changed and unchanged sites share the assay's background, so a common motif may be named."""
    for first in cause.motifs.found.motifs[:1] if cause and cause.motifs else ():
        if first.convincing and set(first.flags) <= {Flag.COMPOSITION, Flag.COMMON}:
            return first
    return None


def _traits(cause: Cause | None) -> str:
    """Such as "are rich in UGCAUG and lie mostly in introns"."""
    traits = [f"are rich in {describe_motif(found)}"] if (found := _leading(cause)) else []
    places = [each for each in cause.places if each.clear or each.changed > 0.5] if cause else []
    if best := max(places, key=lambda x: (x.clear, x.changed - x.unchanged), default=None):
        how = "mostly" if best.changed > 0.5 else "unusually often"
        usual = ", as unchanged sites do" * (not best.clear and best.unchanged > 0.5)
        traits.append(f"lie {how} {best.where}{usual}")
    return (", and " if "," in "".join(traits[:1]) else " and ").join(traits)


def _caveats(tables: DiffTables) -> list[str]:
    comparison, caveats = tables.comparison, shift_caveats(tables.libraries)
    changes, condition = comparison.changes, comparison.conditions[1]
    sizes = Counter(each.condition for each in comparison.samples)
    if min(sizes.values()) == 1 and not np.isnan(changes.cv):
        caveats.append(
            f"{min(sizes, key=sizes.__getitem__)} has one library, which is assumed to be no "
            "noisier than the other condition's."
        )
    if tables.against != "input" and any(each.input for each in comparison.samples):
        caveats.append("The inputs were not used: each condition needs its own, for every sample.")
    if abs(changes.shift) >= _NOTABLE_SHIFT:
        caveats.append(
            f"The typical site has {2 ** abs(changes.shift):.1f} times "
            f"{'more' if changes.shift > 0 else 'less'} binding in {condition}. That may be a "
            "general change or the libraries' quality, and each site's change is counted beyond it."
        )
    return caveats


def _site_section(tables: DiffTables) -> Section:
    comparison, sites = tables.comparison, tables.sites.head(_MOST_LISTED)
    method = (
        f"Sites are called changed at a false discovery rate of {100 * comparison.max_fdr:g}%"
        f"{', allowing for the batches' if comparison.samples[0].batch else ''}. Beyond sampling, "
        f"the replicates of a typical site vary by {comparison.changes.cv:.0%}. "
    ) * (not np.isnan(comparison.changes.cv))
    method += "The fold changes of weak sites are shrunk towards none. sites.tsv has every site."
    columns = {
        "Site": _positions(sites),
        "Gene": sites["gene"].to_list(),
        "Region": [key and Region[key.upper()].label for key in sites["region"]],
        "Change": sites["change"].to_list(),
        "log₂ fold change": [f"{each:.2f}" for each in sites["log2fc"]],
        "q": [None if q is None else f"{q:.2g}" for q in sites["q"]],
    }
    cdnas = sites[:, -len(comparison.samples) :].rows()
    for condition in comparison.conditions:
        own = [i for i, each in enumerate(comparison.samples) if each.condition == condition]
        columns[f"cDNAs in {condition}"] = [", ".join(str(row[i]) for i in own) for row in cdnas]
    table = Table.of(columns, shown=10, searchable=True)
    means = comparison.abundance.cdnas.mean(axis=1)
    points = tables.by_place.select("log2fc", "change", mean_cdnas=means).filter(means > 0)
    caption = "An MA plot: each site's shrunken change from {} to {}.".format(
        *comparison.conditions
    )
    return Section("The sites", [method, ma_plot(points, caption=caption), table])


def _positions(sites: pl.DataFrame) -> list[str]:
    position = pl.format("{}:{}-{}({})", "chrom", "start", "end", "strand")
    return sites.select(position).to_series().to_list()


def _cause_section(way: str, cause: Cause) -> Section:
    items: list[Item] = []
    if cause.motifs:
        found, study = cause.motifs.found, cause.motifs.study
        items.append(
            f"The sequences are the {study.sequences.lengths[0]} nt around the strongest crosslink "
            f"of {study.bound.sum():,} of these sites, and the controls are those of "
            f"{study.unbound.sum():,} unchanged sites. Below, bound and unbound mean these sets."
        )
        items += motif_sections(found, study, prefix=f"{way}_")
        for each in structure_sections(found.motifs):
            own = [
                replace(x, name=f"{way}_{x.name}") if isinstance(x, Figure) else x
                for x in each.items
            ]
            items.append(Section(each.title, own))
    else:
        items.append(
            f"No motif was sought. That needs --genome, with the sequence of {FEWEST} or more of "
            "these sites and of as many unchanged ones like them."
        )
    shown = [x for x in cause.places if x.clear or max(x.changed, x.unchanged) >= _NOTABLE_SHARE]
    rows = [
        (capitalized(x.where), f"{x.changed:.0%}", f"{x.unchanged:.0%}", "yes" if x.clear else "no")
        for x in shown
    ]
    if rows:
        columns = ("Where", "These sites", "Unchanged sites of like strength", "Clearly more often")
        items.append(Section("Where they lie", [Table(columns, rows)]))
    return Section(f"The sites that {_VERBS[way]} binding", items)


def _picture_sections(tables: DiffTables) -> list[Section]:
    comparison, figures = tables.comparison, list[Figure]()
    abundance, annotation = comparison.abundance, comparison.annotation
    sites = tables.by_place.with_row_index("_row").filter(pl.col("change").is_in(WAYS))
    # The surest change each way comes before the second surest of either.
    sites = sites.sort("p").sort(pl.int_range(pl.len()).over("change"), maintain_order=True)
    sites = sites.head(_MOST_DRAWN)
    totals = (abundance.yardstick(np.ones(len(abundance.sites))) + 1) * np.exp(abundance.depths)
    depth = np.mean([each.counts.total for each in comparison.libraries])
    totals *= depth / totals.mean(axis=1, keepdims=True)
    for site, position in zip(sites.iter_rows(named=True), _positions(sites), strict=True):
        own = abundance.sites[site["_row"] : site["_row"] + 1]
        title = f"{site['gene'] or position}: a site that {_VERBS[site['change']]}s binding"
        stretch = Stretch(title, comparison.axis, own.widen(_DRAWN_FLANK, _DRAWN_FLANK))
        parts = zip(comparison.samples, comparison.libraries, totals[site["_row"]], strict=True)
        replicates = [Replicate(x.name, x.condition, y.counts, total) for x, y, total in parts]
        rows = [stretch.crosslinks(replicates), stretch.features("mark", "the site", own)]
        if annotation:
            rows.append(stretch.transcripts(annotation.transcripts))
        name, of = f"site_{len(figures) + 1}", f"after scaling to {_YARDSTICKS[site['against']]}"
        figures.append(track_figure(name, stretch, *rows, of=of, muted=comparison.conditions[:1]))
    return [Section("The surest changes", figures)] if figures else []


def _gene_sections(tables: DiffTables) -> list[Section]:
    genes = tables.genes.filter(pl.col("down") + pl.col("up") > 0)
    rows = genes.select("gene", "sites", *WAYS, "best_log2fc").head(_MOST_LISTED)
    columns = ("Gene", "Sites", "Lose binding", "Gain binding", "log₂ fold change of the surest")
    table = Table(columns, rows.rows(), "genes.tsv has all with a site.", 10, searchable=True)
    return [Section("Genes with a changed site", [table])] if len(genes) else []
