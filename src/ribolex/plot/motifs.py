"""Figures of a motif's context, position, regions, structure, partners and known relatives."""

from collections.abc import Sequence

import numpy as np
import polars as pl
lazy from matplotlib.axes import Axes

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats
from ribolex.core.motif import Pwm
from ribolex.core.study import Study
from ribolex.motif_engine.compare import Match
from ribolex.motif_engine.context import REACH, SIDES
from ribolex.motif_engine.motif_statistics import CENTRE, MAX_GAP, EnrichedMotif, Pair
from ribolex.plot.figure import (
    GRID,
    MUTED,
    PALETTE,
    Figure,
    Margins,
    bar_chart,
    legend_above,
    line_chart,
)
from ribolex.plot.logos import RNA_COLOURS, draw_stacks, letter_table, logo_heights

_SMOOTHING = 7
_LEAST_LETTERS = 10


def context_figure(name: str, found: EnrichedMotif) -> Figure:
    """The logo between its flanks, where a line for each letter shows its gain at bound sites.

    The table's flank rows hold that gain in per cent, and its motif rows the matrix.
    """
    alphabet, context = found.motif.alphabet, found.context
    before, after = (
        100 * (_shares(context.bound[SIDES[side]]) - _shares(context.unbound[SIDES[side]]))
        for side in ("upstream", "downstream")
    )
    # Far from a site in a short record, too few letters are left for a share to mean anything.
    enough = np.minimum(context.bound.sum(axis=1), context.unbound.sum(axis=1)) >= _LEAST_LETTERS
    before[~enough[:REACH]] = after[~enough[REACH:]] = np.nan
    parts = {
        "upstream": (before, -REACH),
        "motif": (found.motif.matrix, 1),
        "downstream": (after, 1),
    }
    table = pl.concat(
        letter_table(values, alphabet, first=first).select(pl.lit(part).alias("part"), pl.all())
        for part, (values, first) in parts.items()
    )

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        before, matrix, after = (
            table.filter(part=part).select(*alphabet.letters).to_numpy() for part in parts
        )
        gains, gap = np.vstack([before, matrix[:1] * np.nan, after]), 1.5 * len(matrix) + 2
        sizes = np.abs(np.nan_to_num(gains)).max(axis=0)
        limit = max(1.1 * float(sizes.max()), 10)
        xs = np.concatenate([np.arange(-REACH, 1), gap + np.arange(1, REACH + 1)])
        for number, code in enumerate(np.sort(np.argsort(-sizes, kind="stable")[:4])):
            letter = alphabet.letters[code]
            colour = RNA_COLOURS[letter] if alphabet == RNA else PALETTE[number]
            ax.plot(xs, gains[:, code], color=colour, label=letter)
        ax.plot(xs, gains[:, 0] * 0, color=MUTED, linewidth=0.6, zorder=0)
        heights = logo_heights(matrix) * limit / np.log2(alphabet.size)
        draw_stacks(ax, heights, alphabet, x=1.75, y=-limit / 2, step=1.5)
        ax.set_xticks([-20, -10, gap + 10, gap + 20], ["−20", "−10", "+10", "+20"])
        ax.set(xlim=(-REACH, gap + REACH), ylim=(-limit, limit), ylabel="Bound − unbound (%)")
        ax.set_xlabel(f"Distance from the motif ({length_unit(found.motif)})")
        ax.locator_params("y", nbins=3)
        legend_above(ax)

    caption = (
        "The composition around the motif where it is bound, less that around the same motif in "
        "the controls. Where a line is above zero, bound sites have more of it."
    )
    return Figure(name, table, draw, caption, (8.4, 2.3))


def _shares(counts: Floats) -> Floats:
    """Each letter's share of the positions around each position."""
    positions = np.arange(len(counts))
    smoothed = (np.abs(positions - positions[:, None]) <= _SMOOTHING // 2) @ counts
    shares: Floats = smoothed / smoothed.sum(axis=1, keepdims=True).clip(1)
    return shares


def position_figure(name: str, found: EnrichedMotif, study: Study) -> Figure:
    """How many sequences have their best site at each distance from each anchor."""
    offsets = found.offsets(study)
    bound = {f"from the {anchor_label(a)}": offsets[a] for a in study.anchors if a in offsets}
    lines = {
        **(bound or {"bound": offsets.get(CENTRE, np.zeros(0))}),
        "controls": found.offsets(study, label=False).get(CENTRE, np.zeros(0)),
    }
    reach = max(int(np.median(study.sequences.lengths) - found.motif.width) // 2, 2)
    step = max(round(reach / 10), 1)
    middles = np.arange(-(reach // step), reach // step + 1) * step
    edges = np.append(middles, middles[-1] + step) - step / 2 + 0.01
    shares = {}
    for line, each in lines.items():
        records = max(int((found.evidence.labels == (line != "controls")).sum()), 1)
        shares[line] = 100 * np.histogram(each, edges)[0] / records
    origin = "from the middle of its sequence"
    if bound:
        origin = "in a peak from the point that the line names, and in a control from the middle"
    return line_chart(
        name,
        pl.DataFrame({"offset": middles, **shares}),
        x_label=f"Position of the motif's middle ({length_unit(found.motif)})",
        y_label="Sequences (%)",
        y_range=(0, None),
        caption=f"Where the motif's best site lies, measured {origin}.",
        colours=[*(PALETTE[0], *PALETTE[2:])[: len(lines) - 1], PALETTE[1]],
    )


def anchor_label(anchor: str) -> str:
    return anchor.replace("5prime", "5′ end")


def region_figures(name: str, found: EnrichedMotif, study: Study) -> list[Figure]:
    """One figure, or none where the sequences' regions are unknown."""
    rows = [
        (region.label, 100 * with_site, 100 * every)
        for region, (with_site, every) in found.region_shares(study).items()
        if max(with_site, every) >= 0.01
    ]
    table = pl.DataFrame(rows, ["region", "the motif's sites", "all peaks"], orient="row")
    caption = "The parts of genes in which the motif's sites lie."
    return (
        [bar_chart(name, table, value_label="Sites or peaks (%)", caption=caption)] if rows else []
    )


def structure_figure(name: str, table: pl.DataFrame, *, width: int, caption: str) -> Figure:
    """The pairing in each column against `offset`. The motif, from offset 0, is shaded."""

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        offsets, *lines = table.iter_columns()
        ax.axvspan(-0.5, width - 0.5, color=GRID, linewidth=0)
        for line, colour in zip(lines, PALETTE, strict=False):
            ax.plot(offsets.to_numpy(), line.to_numpy(), color=colour, label=line.name)
        ax.set(ylim=(0, 1), yticks=(0, 0.5, 1), ylabel="Probability of being paired")
        ax.set_xlabel("Distance from the start of the motif (nt)")
        ax.locator_params("x", nbins=5, integer=True)
        legend_above(ax)

    return Figure(name, table, draw, caption)


def pair_figure(name: str, pair: Pair, *, caption: str) -> Figure:
    counts = {
        "gap": np.arange(MAX_GAP + 1),
        "in this order": pair.observed,
        "by chance": pair.expected,
        "in the opposite order": pair.mirrored,
    }
    x_label = f"Gap between the motifs ({length_unit(pair.first.motif)})"
    return line_chart(
        name, pl.DataFrame(counts), x_label=x_label, y_label="Sequences", caption=caption
    )


def match_figure(name: str, motif: Pwm, matches: Sequence[Match]) -> Figure:
    """The found motif above its matches, with like columns in line."""
    rows = [("found here", motif, 0)]
    rows += [
        (f"{match.name[:40]}, q = {match.q:.1g}", match.target, -match.offset) for match in matches
    ]
    table = pl.concat(
        letter_table(each.matrix, motif.alphabet, first=start + 1).select(
            pl.lit(row).alias("row"), pl.lit(label).alias("motif"), pl.all()
        )
        for row, (label, each, start) in enumerate(rows, 1)
    )

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        positions, step = table["position"].to_numpy(), 1.7 * np.log2(motif.alphabet.size)
        for row, each in enumerate(table.partition_by("row")):
            heights = logo_heights(each.select(*motif.alphabet.letters).to_numpy())
            draw_stacks(ax, heights, motif.alphabet, x=each["position"][0], y=-row * step)
            label = each["motif"][0]
            ax.text(
                positions.min() - 0.5, (0.65 - row) * step, label, color=MUTED, parse_math=False
            )
        ax.set_xlim(positions.min() - 0.5, max(positions.max(), positions.min() + 18) + 0.5)
        ax.set_ylim((1 - table["row"].n_unique()) * step, step)
        ax.set_axis_off()

    caption = "The closest known motifs. Many proteins share a motif, so a match is only a hint."
    return Figure(name, table, draw, caption, (4.4, 0.7 * len(rows)), Margins(0.1, 0.05, 0.1, 0))


def length_unit(motif: Pwm) -> str:
    return "nt" if motif.alphabet == RNA else "aa"
