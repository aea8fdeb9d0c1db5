"""What a result says of where the peaks lie among the landmarks of genes."""

import polars as pl

from ribolex.core.study import Study
from ribolex.genome.landmarks import Landmark
from ribolex.genome.peak_windows import PeakWindows
from ribolex.genome.piles import RADIUS, Location, Piles
from ribolex.inference.targets import Profile, Profiles
from ribolex.io.tsv import format_tsv
from ribolex.plot.motifs import anchor_label
from ribolex.plot.profiles import landmark_figure, metagene_figure
from ribolex.report.part import Item, Part, Section
from ribolex.study.controls.conditions import Overlap

_LEAST_IN_MRNA = 30
"""With fewer peaks in mRNAs, their profile along it is not drawn."""
_DRAWN_MOTIFS = 2
_DECIMALS = 6


def describe_location(location: Location) -> str:
    """Such as "44 to 74 nt upstream of 3′ splice sites (63% of peaks)"."""
    first, last = location.offset - RADIUS, location.offset + RADIUS
    if first < 0 < last:
        where = f"from {-first} nt upstream to {last} nt downstream of"
    else:
        near, far = sorted((abs(first), abs(last)))
        where = f"{near} to {far} nt {'upstream' if first < 0 else 'downstream'} of"
    return f"{where} {location.landmark.label}s ({location.share:.0%} of peaks)"


def places_part(profiles: Profiles | None, study: Study) -> Part:
    peaks = study.detail(PeakWindows)
    if profiles is None or peaks is None:
        return Part(summary={"location": None})
    tracks = _tracks(profiles, study)
    items: list[Item] = [
        _paragraph(profiles.piles, anchor_label(peaks.selection.anchor), study),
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
    tables = _tables(profiles)
    return Part(
        [Section("Distance from the landmarks of genes", items)],
        {"location": _summary(profiles.piles.location)},
        {name: format_tsv(table, decimals=_DECIMALS) for name, table in tables.items()},
        tables,
    )


def _paragraph(piles: Piles, anchor: str, study: Study) -> str:
    overlap = study.detail(Overlap)
    peaks = f"The peaks of {overlap.first.name}" if overlap else "The peaks"
    sentences = [
        f"{'They also' if rank else peaks} pile up {describe_location(each)}, where chance would "
        f"put {each.expected:.1%}."
        for rank, each in enumerate(each for each in piles.locations if each.sharp)
    ] or [
        f"{peaks} do not pile up at any one distance from a splice site, a start or stop codon, or "
        "an end of a transcript."
    ]
    if broad := [f"{each.landmark.label}s" for each in piles.locations if not each.sharp]:
        sentences.append(f"Over a broad stretch, they are enriched near {' and '.join(broad)}.")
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


def _tables(profiles: Profiles) -> dict[str, pl.DataFrame]:
    whole = pl.col("count").cast(pl.Int64)
    peaks = profiles.peaks.table.with_columns(whole)
    motifs = [
        each.table.select(pl.lit(name).alias("motif"), pl.all()).with_columns(whole)
        for name, each in profiles.motifs.items()
    ]
    none = peaks.select(pl.lit("").alias("motif"), pl.all()).clear()
    if profiles.other:
        other = profiles.other.table.select("landmark", "offset", controls="positives")
        joined = peaks.rename({"controls": "expected"}).join(
            other, ["landmark", "offset"], "left", maintain_order="left"
        )
        peaks = joined.select(*peaks.columns, "expected")
    for name, each in profiles.crosslinks.items():
        cdnas = each.table.select("landmark", "offset", pl.col("positives").alias(name))
        peaks = peaks.join(cdnas, ["landmark", "offset"], "left", maintain_order="left")
    return {"profiles.tsv": peaks, "motif_profiles.tsv": pl.concat([none, *motifs])}


def _summary(location: Location | None) -> dict[str, object] | None:
    if location is None:
        return None
    return {
        "landmark": location.landmark.value,
        "offset": location.offset,
        "share": round(location.share, 4),
        "expected_share": round(location.expected, 4),
        "radius": RADIUS,
    }
