"""What a result says of where peaks lie: in regions, landmarks and genes."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ribolex.core.loci import Region
from ribolex.core.study import Study
from ribolex.genome.landmarks import Landmark
from ribolex.genome.peak_windows import PeakWindows
from ribolex.genome.piles import PreferredRegion, Stretch
from ribolex.inference.targets import Places, Profile, Profiles
from ribolex.plot.figure import bar_chart
from ribolex.plot.motifs import anchor_label
from ribolex.plot.profiles import landmark_figure, metagene_figure
from ribolex.report.inputs import describe_sides
from ribolex.report.motifs import describe_offsets
from ribolex.report.page import Item, Section, Table
from ribolex.results.study import StudyTables
from ribolex.study.controls.conditions import Overlap

_NOTABLE_SHARE = 0.05
_NOTABLE_COUNT = 10
_NOTABLE_RATIO = 1.5


class Richest(NamedTuple):
    """A region type, its share of the peaks, and that over the share of an even spread."""

    region: Region
    share: float
    ratio: float


def richest_region(tables: StudyTables) -> Richest | None:
    """Among the types that hold many peaks; None where the user chose the types."""
    total = sum(count for count, _ in tables.region_counts.values())
    many = [
        Richest(region, count / total, count / expected)
        for region, (count, expected) in tables.region_counts.items()
        if count >= _NOTABLE_COUNT and count / total >= _NOTABLE_SHARE and expected > 0
    ]
    return None if _restriction(tables) else max(many, key=lambda each: each.ratio, default=None)


def _restriction(tables: StudyTables) -> str:
    windows = tables.study.detail(PeakWindows)
    if windows and windows.selection.placer.space == "coding":
        return "Only peaks in coding sequence were used."
    chosen = windows and windows.selection.settings.regions
    return "Only peaks of the chosen region types were used." if chosen else ""


def region_sections(tables: StudyTables) -> list[Section]:
    if not (regions := tables.region_counts):
        return []
    counts, expected = map(np.array, zip(*regions.values(), strict=True))
    scale = 100 / counts.sum()
    shares = {"peaks": counts * scale, "expected from length": expected * scale}
    chart = bar_chart(
        "regions",
        pl.DataFrame({"region": [region.label for region in regions], **shares}),
        value_label="Peaks (%)",
        caption="Peaks by region type, beside an even spread over the genes that hold a peak.",
    )
    items: list[Item] = [chart, _region_table(regions)]
    if restriction := _restriction(tables):
        items.insert(0, restriction)
    elif expected.any():
        commonest, share = list(regions)[counts.argmax()], counts.max() / counts.sum()
        items.insert(0, _commonest(commonest, share, richest_region(tables)))
    return [Section("Where the peaks lie", items)]


def _commonest(commonest: Region, share: float, richest: Richest | None) -> str:
    sentence = f"The commonest region type is {commonest.label}, with {share:.0%} of the peaks."
    if richest is None or richest.ratio < _NOTABLE_RATIO:
        return sentence
    excess = f"{richest.ratio:.1f} times the peaks that its length would give it"
    if richest.region == commonest:
        return f"{sentence} It has {excess}."
    return (
        f"{sentence} Of the types with at least {_NOTABLE_SHARE:.0%} of them, "
        f"{richest.region.label} is the densest, with {excess}."
    )


def _region_table(regions: dict[Region, tuple[int, float]]) -> Table:
    rows = []
    for region, (count, due) in regions.items():
        ratio = f"{count / due:.2f}" if due and max(count, due) >= _NOTABLE_COUNT else None
        rows.append((region.label, count, f"{due:,.1f}" if due else None, ratio))
    caption = (
        f"No ratio is given where both numbers are under {_NOTABLE_COUNT}. Exons are more abundant "
        "in a cell than introns, so length alone expects too few peaks in them."
    )
    return Table(("Region type", "Peaks", "Expected from length", "Ratio"), rows, caption)


_LEAST_IN_MRNA = 30
"""With fewer peaks in mRNAs, their profile along it is not drawn."""
_DRAWN_MOTIFS = 2
_PARTS = {Region.UTR5: "5′UTRs", Region.CDS: "coding sequence", Region.UTR3: "3′UTRs"}


def describe_stretch(stretch: Stretch) -> str:
    """Such as "44 to 74 nt upstream of 3′ splice sites (63% of peaks, against 2% by chance)"."""
    landmark, first, last, share, expected = stretch
    return f"{describe_offsets(first, last)} {landmark.label}s ({_shares(share, expected)})"


def describe_region(region: PreferredRegion) -> str:
    """Such as "mostly in 3′UTRs (90% of peaks, against 52% by chance)"."""
    if len(region.parts) == 1:
        (part,) = region.parts
        return f"mostly in {_PARTS[part]} ({_shares(region.share, region.expected)})"
    shares = [f"{share:.0%} in {_PARTS[part]}" for part, share in region.parts.items()]
    return f"mostly in mRNA exons ({shares[0].replace(' ', ' of peaks ', 1)}, and {shares[1]})"


def _shares(share: float, expected: float) -> str:
    chance = f"{expected:.0%}" if expected >= 0.01 else "under 1%"
    return f"{share:.0%} of peaks, against {chance} by chance"


def landmark_sections(profiles: Profiles | None, study: Study) -> list[Section]:
    peaks = study.detail(PeakWindows)
    if profiles is None or peaks is None:
        return []
    tracks = _tracks(profiles, study)
    items: list[Item] = [
        _paragraph(profiles, anchor_label(peaks.selection.anchor), study),
        landmark_figure(
            "profiles",
            tracks,
            caption="Each row gives the share of its peaks or sites at each distance from six "
            "landmarks. The dashed line is what chance would give, and the band a 95% interval. "
            "Shares allow for exons and introns that are too short to reach a distance, and a "
            "position counts only at the nearer splice site.",
        ),
    ]
    in_mrna = [name for name, each in tracks.items() if _in_mrna(each) >= _LEAST_IN_MRNA]
    if next(iter(tracks)) in in_mrna:
        caption = (
            "The same along the mRNA, as a metagene. Each gene counts with its longest CDS. The "
            "dashed line is an even spread over the exons of the same genes."
        )
        items.append(metagene_figure("metagene", tracks, in_mrna, caption=caption))
    return [Section("Distance from the landmarks of genes", items)]


def _paragraph(profiles: Profiles, anchor: str, study: Study) -> str:
    overlap, piles = study.detail(Overlap), profiles.piles
    peaks = f"The peaks of {overlap.first.name}" if overlap else "The peaks"
    sharp = {each.landmark: each.stretch for each in piles.locations if each.sharp}
    claims = [("pile up", each) for each in sharp.values()]
    claims += [("are enriched", each) for each in profiles.stretches if each.landmark not in sharp]
    sentences = [
        f"{'They' if rank else peaks} {verb} {describe_stretch(stretch)}."
        for rank, (verb, stretch) in enumerate(claims)
    ] or [
        f"{peaks} show no large and certain excess near splice sites, start or stop codons, or "
        "the ends of transcripts."
    ]
    sentences.append(
        f"Each peak is counted at its anchor, which is its {anchor}. Chance means moving it at "
        "random within its own gene's introns, CDS or UTR, whichever holds it."
    )
    if piles.cut:
        sentences.append(
            f"Of all peaks, {piles.cut_share:.0%} lie at the very start of an exon. Peak callers "
            "cut peaks there, so that pile is not taken for a place of binding."
        )
    if piles.location and not overlap:
        sentences.append(
            f"Places are judged against chance, and motifs against {study.control.description}."
        )
    return " ".join(sentences)


def _tracks(profiles: Profiles, study: Study) -> dict[str, Profile]:
    if (overlap := study.detail(Overlap)) and profiles.other:
        first, second = overlap
        return {first.name: profiles.peaks, second.name: profiles.other}
    leading = list(profiles.motifs.items())[:_DRAWN_MOTIFS]
    motifs = {f"{name.partition('-')[2]} in peaks": each for name, each in leading}
    cdnas = {name.replace("_", " "): each for name, each in profiles.crosslinks.items()}
    return {"peaks": profiles.peaks, **motifs, **cdnas}


def _in_mrna(profile: Profile) -> float:
    return float(profile.table.filter(landmark=Landmark.METAGENE.value)["count"].sum())


_MOST_GENES = 20_000
_SHOWN_GENES, _SHOWN_REPEATS = 10, 8


def target_sections(places: Places, study: Study) -> list[Section]:
    sections, targets = [], places.targets
    if targets and targets.genes is not None:
        peaks = f"{len(targets.peaks):,} {describe_sides(study)[0]}"
        items = _gene_items(targets.genes, peaks, has_sites=len(places.motif_sites) > 0)
        sections.append(Section("Target genes", items))
    if targets and targets.repeats is not None:
        items = _repeat_items(
            targets.repeats, len(targets.peaks), annotated=targets.genes is not None
        )
        sections.append(Section("Repeats", items))
    return sections


def _gene_items(genes: pl.DataFrame, peaks: str, *, has_sites: bool) -> list[Item]:
    if genes.is_empty():
        return ["No peak lies in a gene."]
    regions = [region for region in Region if region.key in genes.columns]
    commonest = genes[[region.key for region in regions]].to_numpy().argmax(axis=1)
    columns = {
        "Gene": genes["gene_name"],
        "Gene ID": genes["gene_id"],
        "Peaks": genes["peaks"],
        "Peaks per kb": genes["peaks_per_kb"],
        "Commonest region": pl.Series([regions[number].label for number in commonest]),
        "Best site": genes["best_site_sequence"],
        "Position": genes["best_site"],
    }
    if genes["gene_id"].equals(genes["gene_name"]):
        del columns["Gene ID"]
    text = (
        f"Of the {peaks} that were used, {genes['peaks'].sum():,} lie in {len(genes):,} "
        f"gene{'s' * (len(genes) > 1)}. Long and highly expressed genes collect more peaks. "
        "genes.tsv and peaks.tsv list them all."
        + " motif_sites.bed shows the motifs' sites in a genome browser."
        * has_sites
    )
    caption = (
        "A gene's best site is the one in its peaks that the model scores highest. Without a model "
        "that shows a signal, it is the best match to the first motif. A dash means none."
    ) * bool(genes["best_site"].count())
    cells = {heading: each.head(_MOST_GENES).to_list() for heading, each in columns.items()}
    return [text, Table.of(cells, caption, shown=_SHOWN_GENES, searchable=True)]


def _repeat_items(repeats: pl.DataFrame, peaks: int, *, annotated: bool) -> list[Item]:
    room = "its own part of its gene" if annotated else "a few kilobases"
    text = (
        f"Of the peaks, {repeats['peaks'].sum() / peaks:.0%} lie in a repeat, and "
        f"{repeats['expected'].sum() / peaks:.0%} would if each were moved at random within "
        f"{room}. Reads that map to many copies are usually discarded before peaks are called, so "
        "young repeats are undercounted."
    )
    held = repeats.filter(pl.col("peaks") > 0).select("family", "orientation", "peaks", "expected")
    if held.is_empty():
        return [text]
    columns = ("Repeat", "Orientation in the RNA", "Peaks", "Expected by chance")
    return [text, Table(columns, held.rows(), shown=_SHOWN_REPEATS)]
