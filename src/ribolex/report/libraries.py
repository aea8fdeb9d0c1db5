"""What a result says of its libraries: their depth, and how well they agree."""

from collections.abc import Sequence

import numpy as np
import polars as pl
lazy from matplotlib.axes import Axes

from ribolex.genome.libraries import describe_shift
from ribolex.plot.figure import INK, LETTER_INCHES, PALETTE, Figure, Margins, legend_above
from ribolex.report.page import Item, Section, Table

_LONGEST_LABEL, _MOST_NUMBERED = 30, 8


def libraries_section(table: pl.DataFrame, notes: Sequence[str] = ()) -> Section:
    """`table` is from `library_table`."""

    def percent(name: str) -> list[str | None]:
        return [None if share is None else f"{share:.1%}" for share in table[name]]

    shown = {
        "Library": table["library"].to_list(),
        "Group": table["group"].to_list(),
        "Reads": table["reads"].to_list(),
        "cDNAs": table["cdnas"].to_list(),
        "PCR copies": percent("duplication"),
        "cDNAs in sites": percent("share_in_sites"),
        "Correlation with replicates": table["agreement"].round(2).to_list(),
    }
    items: list[Item] = [*shift_caveats(table), Table.of(shown), libraries_figure(table), *notes]
    return Section("The libraries", items)


def shift_caveats(table: pl.DataFrame) -> list[str]:
    shifted = table.filter(pl.col("shift") != 0)["library", "shift"].rows()
    return [f"Check {name}: {describe_shift(by)} of another library's." for name, by in shifted]


def libraries_figure(table: pl.DataFrame) -> Figure:
    def draw(table: pl.DataFrame, ax: Axes) -> None:
        rows, numbers = np.arange(len(table)), table.drop("library").cast(pl.Float64)
        ax.set_axis_off()
        depth, share, matrix = (
            ax.inset_axes((left, 0, width, 1))
            for left, width in ((0, 0.28), (0.34, 0.24), (0.64, 0.36))
        )
        for name, label, colour in (("reads", "reads", PALETTE[1]), ("cdnas", "cDNAs", PALETTE[0])):
            if numbers[name].count():
                depth.barh(rows, numbers[name].to_numpy() / 1e6, 0.7, color=colour, label=label)
        if numbers["reads"].count():
            legend_above(depth)
        depth.set_xlabel("Millions" if numbers["reads"].count() else "cDNAs (millions)")
        share.barh(rows, 100 * numbers["share_in_sites"].to_numpy(), 0.7, color=PALETTE[0])
        share.set(xlabel="cDNAs in sites (%)", xlim=(0, None))
        r = numbers.select(pl.col("^r_.*$")).to_numpy()
        matrix.imshow(r, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
        for i, j in np.argwhere(np.isfinite(r)) if len(table) <= _MOST_NUMBERED else ():
            colour = "white" if r[i, j] > 0.6 else INK
            matrix.text(j, i, f"{r[i, j]:.2f}", ha="center", va="center", size=7, color=colour)
        matrix.set_xticks(rows, [str(row + 1) for row in rows])
        matrix.set(
            xlabel="Correlation with library", visible=len(table) > 1 and np.isfinite(r).any()
        )
        labels = [f"{i}. {name[:_LONGEST_LABEL]}" for i, name in enumerate(table["library"], 1)]
        for panel in (depth, share, matrix):
            panel.set_yticks(rows, labels if panel is depth else [""] * len(rows))
            panel.set_ylim(len(rows) - 0.5, -0.5)
            panel.tick_params("y", length=0)
        for panel in (depth, share):
            panel.locator_params("x", nbins=3)

    caption = "Each library's depth, and the share of its cDNAs that lie in the sites."
    if len(table) > 1 and table[:, -1].count():
        caption += " Correlations are Pearson's, of log(1 + cDNAs) in the sites; white is 0."
    longest = min(max(map(len, table["library"])), _LONGEST_LABEL)
    shown = table.select("library", "reads", "cdnas", "share_in_sites", "^r_.*$")
    size, margins = (7.5, 1 + 0.28 * len(table)), Margins(left=0.45 + LETTER_INCHES * longest)
    return Figure("libraries", shown, draw, caption, size, margins)
