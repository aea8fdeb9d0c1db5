"""The figure of one gene or region, with its caption: for `view`, and for any report."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from ribolex.core.intervals import Intervals
from ribolex.plot.figure import Figure
from ribolex.plot.tracks import tracks
from ribolex.results.tracks import Stretch, track_rows

_SENTENCES = {
    "mean": "Crosslinks are smoothed over {window:,} nt, and are given per million cDNAs {of}.",
    "replicates": "Thick lines are the means of conditions, and thin lines are their replicates.",
    "mark": "The shaded band is {mark}.",
    "site": "Each bar is a predicted site, and a taller bar is a stronger one.",
    "score": "Shading under the bars is the model's score, smoothed over {window:,} nt.",
    "exon": "Boxes are exons, and are taller where they code for protein.",
    "spliced": "Vertical lines are exon junctions.",
}


def track_figure(
    name: str,
    stretch: Stretch,
    *rows: pl.DataFrame,
    of: str = "of the library",
    muted: Collection[str] = (),
) -> Figure:
    """Draw the rows that `stretch` gave. `of` says what each `Replicate.total` counts.

    A mark's track says what it is, such as "the site". The tracks named in `muted` are grey.
    """
    table = stretch.table(*rows)
    rows_of = Counter(table["kind"])
    rows_of["replicates"] = rows_of["replicate"] - rows_of["mean"]
    rows_of["spliced"] = len(stretch.blocks) - 1
    caption = " ".join(text for kind, text in _SENTENCES.items() if rows_of[kind])
    mark = table.filter(kind="mark")["track"].first()
    caption = caption.format(window=stretch.window, of=of, mark=mark)
    unit = f"cDNAs per million\nin {stretch.window:,} nt" * bool(rows_of["mean"])
    return tracks(name, table, unit=unit, muted=muted, caption=caption)


def site_map(
    name: str, points: pl.DataFrame, proteins: Sequence[str], length: int, *, caption: str
) -> Figure:
    """A track for each of the proteins along a bare sequence, in colour where it is `enriched`.

    Each `position` of a `protein` is a site with a `control_rate`, or else has a `log_odds`.
    """
    rows = [track_rows("region", Intervals(np.array([0]), np.array([length])), track="")]
    for protein in proteins:
        for kind, column in (("site", "control_rate"), ("score", "log_odds")):
            own = points.filter(pl.col(column).is_not_null(), protein=protein)
            along = Intervals(places := own["position"].to_numpy(), places + 1)
            rows.append(track_rows(kind, along, track=protein, value=own[column]))
    muted = set(points.filter(enriched=False)["protein"])
    return tracks(name, pl.concat(rows), muted=muted, caption=caption)
