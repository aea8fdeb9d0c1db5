"""Pictures of a motif's context, places, partners and known relatives."""

from collections.abc import Sequence

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats
from ribolex.core.motif import Pwm
from ribolex.core.sections import Figure
from ribolex.core.study import Study
from ribolex.motif_engine import places
from ribolex.motif_engine.context import REACH, SIDES
from ribolex.motif_engine.discovery import FoundMotif
from ribolex.motif_engine.known import Match
from ribolex.motif_engine.pairs import MAX_GAP, Pair
from ribolex.plots.charts import Axes, bar_chart, line_chart
from ribolex.plots.logos import RNA_COLOURS, logo_heights, stacks
from ribolex.plots.svg import MUTED, PALETTE, element, picture, text

_SMOOTHING = 7
_LEAST_LETTERS = 10


def context_figure(found: FoundMotif) -> Figure:
    """The logo between its flanks, where a line a letter shows its gain at bound sites."""
    motif, context = found.motif, found.context
    # Far from a site in a short record, too few letters are left for a share to mean anything.
    enough = np.minimum(context.bound.sum(axis=1), context.unbound.sum(axis=1)) >= _LEAST_LETTERS
    gains = {
        side: 100 * (_shares(context.bound[columns]) - _shares(context.unbound[columns]))
        for side, columns in SIDES.items()
        if side != "both"
    }
    sizes = np.abs(np.concatenate(list(gains.values())))[enough].max(axis=0, initial=0)
    shown = [motif.alphabet.letters[c] for c in np.sort(np.argsort(-sizes, kind="stable")[:4])]
    colours = RNA_COLOURS if motif.alphabet == RNA else dict(zip(shown, PALETTE, strict=False))
    limit, gap = max(1.1 * float(sizes.max()), 10), 1.5 * motif.width + 2
    axes = Axes((-REACH, gap + REACH), (-limit, limit), legend=colours, width=860, height=180)
    axes.y_axis("bound − unbound (% of letters)")
    zero, (left, right) = float(axes.y(0)), axes.x([0.5, gap - 0.5]).tolist()
    axes.rule(axes.left, zero, axes.right, zero, MUTED)
    box = {"y": axes.top - 1, "height": axes.bottom - axes.top + 2, "fill": "white"}
    axes.parts.append(element("rect", x=left, width=right - left, **box))
    column, heights = (right - left - 8) / motif.width, logo_heights(motif.matrix, 60)
    axes.parts.append(stacks(heights, motif.alphabet, left + 4, zero + 30, column))
    steps = np.arange(1, REACH + 1)
    for side, offsets, shift in (("upstream", -steps[::-1], 0), ("downstream", steps, gap)):
        xs, drawn = axes.x(offsets + shift), enough[SIDES[side]]
        for name, colour in colours.items():
            ys = axes.y(gains[side][drawn, motif.alphabet.letters.index(name)])
            points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs[drawn], ys, strict=True))
            line = element("polyline", points=points, fill="none", stroke=colour, stroke_width=2)
            axes.parts.append(line)
        for x, offset in zip(xs, offsets, strict=True):
            if offset % 5 == 0:
                axes.parts.append(text(str(abs(offset)), x, axes.bottom + 16, fill=MUTED))
        axes.parts.append(text(f"letters {side}", xs.mean(), axes.bottom + 34))
    return axes.figure(
        "The letters around the motif where it is bound, less those around the same motif in the "
        "controls. A line above zero is a letter that bound sites prefer."
    )


def _shares(counts: Floats) -> Floats:
    """Each letter's share of the positions around each position."""
    positions = np.arange(len(counts))
    smoothed = (np.abs(positions - positions[:, None]) <= _SMOOTHING // 2) @ counts
    shares: Floats = smoothed / smoothed.sum(axis=1, keepdims=True).clip(1)
    return shares


def position_figure(found: FoundMotif, study: Study) -> Figure:
    """How many records have their best site at each distance from each anchor."""
    offsets = places.distances(found, study)
    bound = {
        f"from the {places.anchor_label(name)}": offsets[name]
        for name in study.anchors
        if name in offsets
    }
    control = places.distances(found, study, label=False).get(places.CENTRE, np.zeros(0))
    lines = {
        **(bound or {"positives": offsets.get(places.CENTRE, np.zeros(0))}),
        "controls": control,
    }
    reach = max(int(np.median(study.sequences.lengths) - found.motif.width) // 2, 2)
    step = max(round(reach / 10), 1)
    middles = np.arange(-(reach // step), reach // step + 1) * step
    edges = np.append(middles, middles[-1] + step) - step / 2 + 0.01
    series = {}
    for name, each in lines.items():
        records = max(int((found.evidence.labels == (name != "controls")).sum()), 1)
        series[name] = (middles, 100 * np.histogram(each, edges)[0] / records)
    return line_chart(
        series,
        x_label="position of the motif's middle" + ("" if bound else ", from the centre"),
        y_label="% of sequences",
        y_range=(0, 1.05 * max(1, *(float(shares.max()) for _, shares in series.values()))),
        caption="Where the motif's best site lies"
        + (", from each anchor of a peak." if bound else "."),
        colours=[*(PALETTE[0], *PALETTE[2:])[: len(lines) - 1], PALETTE[1]],
    )


def region_figures(found: FoundMotif, study: Study) -> list[Figure]:
    """One figure, or none where the records' regions are unknown."""
    shares = {r: s for r, s in places.region_shares(found, study).items() if max(s) >= 0.01}
    if not shares:
        return []
    with_site, every = 100 * np.array(list(shares.values())).T
    labels, series = [r.label for r in shares], {"with the motif": with_site, "all": every}
    caption = "The parts of genes where the motif's positives lie."
    return [bar_chart(labels, series, value_label="% of positives", caption=caption)]


def pair_figure(pair: Pair) -> Figure:
    gaps = np.arange(MAX_GAP + 1)
    return line_chart(
        {
            "in this order": (gaps, pair.observed),
            "by chance": (gaps, pair.expected),
            "in the opposite order": (gaps, pair.mirrored),
        },
        x_label="letters between the motifs",
        y_label="positives",
        caption=pair.description + ".",
    )


def match_figure(motif: Pwm, matches: Sequence[Match]) -> Figure:
    """The found motif above its matches, with like columns in line."""
    column, height, row = 17, 40, 66
    rows = [("found here", motif, 0)]
    rows += [(f"{m.name[:40]}, p = {m.p:.1g}, q = {m.q:.1g}", m.target, -m.offset) for m in matches]
    first = min(start for _, _, start in rows)
    parts = []
    for i, (name, each, start) in enumerate(rows):
        heights = logo_heights(each.matrix, height)
        parts.append(text(name, 0, i * row + 14, "start", fill=MUTED))
        parts.append(stacks(heights, each.alphabet, (start - first) * column, i * row + 60, column))
    width = max(420, *((start - first + each.width) * column for _, each, start in rows))
    caption = "The closest known motifs. Many proteins share a motif, so a match is only a hint."
    return Figure(picture(width, row * len(rows), *parts, label=caption), caption)
