"""What a result says of its crosslinks: the sites picked, and motifs and scores against them."""

from typing import Any

import polars as pl

from ribolex.core.study import Study
from ribolex.genome.clip_library import SITES_NAME, Crosslinking, Digest, Picked
from ribolex.genome.site_calling import LIBRARY_NOISE, NEIGHBOURHOOD, WIDTH
from ribolex.inference.crosslink_signal import CountCorrelation, CrosslinkOffsets, CrosslinkSignal
from ribolex.plot.figure import Figure, line_chart
from ribolex.report.part import Item, Part, Section, Table
from ribolex.study.controls.crosslinks import METHOD, CrosslinkControls

_WITH_PEAKS = "Each peak's strongest crosslink is taken as its summit."


def crosslinks_part(study: Study, against: CrosslinkSignal | None = None) -> Part:
    if (crosslinking := study.detail(Crosslinking)) is None:
        return Part()
    picked, against = crosslinking.picked, against or CrosslinkSignal()
    libraries = {"clip": crosslinking.clip, "input": crosslinking.input}
    summary: dict[str, Any] = {
        **{
            name: each and {"positions": each.positions, "cdnas": each.cdnas}
            for name, each in libraries.items()
        },
        "sites": len(picked.table) if picked else None,
        "fdr": picked.fdr if picked else None,
        "motif_offsets": {r.motif.name: int(r.offsets[r.commonest]) for r in against.registers},
    }
    items: list[Item] = [
        picking_text(crosslinking, picked) if picked else _WITH_PEAKS,
        _library_table(crosslinking.clip, crosslinking.input),
        *(_motif_section(rank, each, study) for rank, each in enumerate(against.registers, 1)),
    ]
    if agreement := against.agreement:
        items.append(Section("Scores against the counts", _agreement_items(agreement)))
        summary["spearman"] = round(agreement.spearman, 4)
        summary["spearman_interval"] = [round(bound, 4) for bound in agreement.interval]
    tables = {SITES_NAME: picked.table} if picked else {}
    return Part([Section("The crosslinks", items)], {"crosslinks": summary}, tables=tables)


def without_sites(study: Study) -> str:
    """The whole answer of an empty study."""
    crosslinking = study.detail(Crosslinking)
    assert crosslinking and crosslinking.picked
    count, fdr = len(crosslinking.picked.table), crosslinking.picked.fdr
    subject = f"Too few sites to study ({count}) stand" if count else "No site stands"
    return f"{subject} above {_standard(crosslinking)} at a false discovery rate of {100 * fdr:g}%."


def _standard(crosslinking: Crosslinking) -> str:
    if crosslinking.input:
        return "the input"
    if crosslinking.annotated:
        return "the same regions of the same gene"
    return f"the surrounding {NEIGHBOURHOOD:,} nt"


def picking_text(crosslinking: Crosslinking, picked: Picked) -> str:
    tested = "pile-ups of cDNAs" if crosslinking.input else "windows with a crosslink"
    allowance = (
        f"the libraries to differ by {LIBRARY_NOISE:.0%} at any place, and for cDNAs that stack "
        "on one nucleotide"
        if crosslinking.input
        else "the overdispersion of the counts. Without an input, a site may also be a place that "
        "the assay picks up with any protein"
    )
    return (
        f"Of {picked.tested:,} {tested}, {len(picked.table):,} were picked as sites, at a false "
        f"discovery rate of {100 * picked.fdr:g}%. A site is {WIDTH} nt long and stands above "
        f"{_standard(crosslinking)}. The test allows for {allowance}. {SITES_NAME} lists the "
        "sites, which this report calls peaks."
    )


def controls_text(controls: CrosslinkControls) -> str:
    origin = (
        "a crosslink of the input, drawn in proportion to its cDNAs"
        if controls.from_input
        else "a weak crosslink of the same library"
    )
    shares = (
        f"{controls.same_region:,} have their site's region type, {controls.same_gene:,} also its "
        "gene or neighbourhood"
        if controls.annotated
        else f"{controls.same_gene:,} lie within a few kilobases of their site"
    )
    return (
        f"Each control is centred on {origin}, and overlaps no site. Of the {controls.controls:,} "
        f"controls, {shares}, and {controls.same_nucleotides:,} have the same three nucleotides at "
        "the crosslink as their site, so that the bias of crosslinking is on both sides."
    )


def _library_table(clip: Digest, background: Digest | None) -> Table:
    libraries = [("CLIP", clip), *([("Input", background)] if background else [])]
    minus = ", ".join(file for _, each in libraries for file in each.minus_files)
    return Table(
        ("Library", "Files", "Nucleotides with a crosslink", "cDNAs"),
        [(name, each.source, each.positions, each.cdnas) for name, each in libraries],
        f"Read as the minus strand: {minus}." if minus else "",
    )


def _motif_section(rank: int, register: CrosslinkOffsets, study: Study) -> Section:
    consensus, best = register.motif.consensus, register.commonest
    offset, controls = int(register.offsets[best]), "controls"
    if study.control.method == METHOD and (drawn := study.detail(CrosslinkControls)):
        controls = "input crosslinks" if drawn.from_input else "weak crosslinks"
    side = "upstream" if offset < 0 else "downstream"
    place = f"{abs(offset)} nt {side} of" if offset else "at"
    text = (
        f"The motif, in full {consensus}, is most enriched where it starts {place} the "
        f"crosslink. It starts there in {register.bound[best]:.1%} of the peaks, and in "
        f"{register.controls[best]:.1%} of the {controls}. That place was chosen in the same "
        "sequences, so the difference may be overstated."
    )
    starts = line_chart(
        f"motif_{rank}_crosslink",
        _percentages(register, {"sites": register.bound, controls: register.controls}),
        x_label="Start of the motif from the crosslink (nt)",
        y_label="Sequences (%)",
        caption=f"How often {consensus} starts at each nucleotide around the crosslink.",
        y_range=(0, None),
    )
    cdnas = line_chart(
        f"motif_{rank}_cdnas",
        _percentages(register, {"CLIP": register.cdnas, "input": register.input_cdnas}),
        x_label="Position from the start of the motif (nt)",
        y_label="cDNAs of the sequence (%)",
        caption=f"Where the cDNAs lie around {consensus} in the peaks. The motif covers "
        f"positions 0 to {register.motif.width - 1}.",
        y_range=(0, None),
    )
    return Section(f"Motif {rank} and the crosslink", [text, starts, cdnas])


def _percentages(register: CrosslinkOffsets, lines: dict[str, Any]) -> pl.DataFrame:
    shown = {name: 100 * shares for name, shares in lines.items() if shares is not None}
    return pl.DataFrame({"offset": register.offsets, **shown})


def _agreement_items(agreement: CountCorrelation) -> list[str | Figure]:
    low, high = agreement.interval
    trend = "higher" if low > 0 else "lower" if high < 0 else "neither clearly higher nor lower"
    text = (
        f"Among {agreement.sites:,} peaks, those with more cDNAs have {trend} held-out "
        f"scores (Spearman's ρ {agreement.spearman:.2f}, 95% interval {low:.2f} to {high:.2f}). "
        "The model was not shown the counts, which also depend on how much RNA there is."
    )
    lower, median, upper = agreement.class_scores.T
    table = {"class": range(1, len(median) + 1), "score": median, "low": lower, "high": upper}
    figure = line_chart(
        "scores_by_cdnas",
        pl.DataFrame(table),
        x_label="Class of peaks, from fewest to most cDNAs",
        y_label="Held-out score",
        caption="The median score and its quartiles in classes of equal size. Their median counts "
        f"run from {agreement.class_cdnas[0]:,.0f} to {agreement.class_cdnas[-1]:,.0f} cDNAs.",
        bands={"score": ("low", "high")},
    )
    return [text, figure]
