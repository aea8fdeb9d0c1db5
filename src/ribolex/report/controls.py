"""What a result says of how its controls were chosen, and of the crosslinks that gave its sites."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from ribolex.core.arrays import Ints
from ribolex.core.kmers import kmer_text
from ribolex.core.study import Detail, Study
from ribolex.genome.clip_library import SITES_NAME, Crosslinking, Picked
from ribolex.genome.site_calling import FLANK, LIBRARY_NOISE, WIDTH
from ribolex.inference.crosslink_signal import CountCorrelation, CrosslinkOffsets, CrosslinkSignal
from ribolex.plot.figure import Figure, line_chart
from ribolex.report.libraries import libraries_section
from ribolex.report.page import Item, Section, Table
from ribolex.results.study import StudyTables
from ribolex.study.controls.codons import Neutralized
from ribolex.study.controls.conditions import Overlap
from ribolex.study.controls.crosslinks import METHOD, CrosslinkControls
from ribolex.study.controls.genomic import ControlOrigins
from ribolex.study.controls.given import GcPool, GivenControls
from ribolex.study.controls.twins import Twins

_ORIGINS = {
    "landmark": "at their peak's distance from another, unbound landmark",
    "same_gene": "from the same region type of the same gene",
    "bound_gene": "from the same region type of another gene that holds a peak",
    "other_gene": "from the same region type of a gene without peaks",
    "nearby": "from near the peak",
    "other_region": "from near the peak but of any region type, for want of room",
}
_KEPT = {
    "centre": "about their centres",
    "5prime": "to their 5′ ends, where a word piles up",
    "3prime": "to their 3′ ends, where a word piles up",
    "either_end": "to one end or the other, since words pile up at both",
}
_TWINS = {
    "shuffle": "Each control is one of the sequences, shuffled with its count of every {} kept.",
    "segment": "Each control is one of the sequences with its segments swapped many times. It "
    "keeps its own nucleotides, and the whole set keeps about the same dinucleotides.",
    "dicodon": "Each control is one of the sequences with synonymous codons swapped. It has the "
    "same protein, and exactly the same counts of codons and of dinucleotides.",
    "neutral": "Each control codes for the same protein as one of the sequences.",
}


def control_sections(tables: StudyTables) -> list[Section]:
    items = [item for detail in tables.study.details for item in _detail_items(detail, tables)]
    return [Section("How the controls were chosen", items)] if items else []


def given_notes(study: Study) -> list[str]:
    """What was amiss with the user's own controls, and what was done about it."""
    notes: list[str] = []
    if (given := study.detail(GivenControls)) is None:
        return notes
    if given.shared:
        notes.append(
            f"{given.shared:,} of {len(given.lengths[1]):,} controls are identical to a bound "
            "sequence. Both copies are kept, and count neither for nor against a signal."
        )
    if any(given.cropped):
        notes.append(
            f"Less their Ns, the bound sequences have lengths of {_lengths(given.lengths[0])}, and "
            f"the controls of {_lengths(given.lengths[1])}. So that length cannot pass for a "
            f"signal, {given.cropped[0]:,} bound sequences and {given.cropped[1]:,} controls were "
            f"cropped {_KEPT[given.kept]}. Both sets now have {_lengths(study.positives.lengths)}."
        )
    if given.masked:
        notes.append(
            "One set has more Ns than the other. So that they cannot pass for a signal, each "
            f"sequence took the Ns of one in the other set, which hid {given.masked:,} positions."
        )
    return notes


def _detail_items(detail: Detail, tables: StudyTables) -> Sequence[Item]:
    match detail:
        case ControlOrigins():
            return [_origins_text(detail)]
        case CrosslinkControls():
            return [controls_text(detail)]
        case GivenControls():
            return given_notes(tables.study)
        case Twins():
            return _twin_items(detail, tables.study)
        case Neutralized():
            return _neutral_items(detail)
        case GcPool():
            return _gc_items(detail, tables.study, tables.gc_auroc)
        case Overlap():
            return [_conditions_text(tables.study)]
    return []


def _origins_text(origins: ControlOrigins) -> str:
    shares = "; ".join(f"{n:,} {_ORIGINS[origin]}" for origin, n in origins.counts.items() if n)
    text = f"Each control lies on its peak's chromosome, and overlaps no peak. There are {shares}."
    if origins.landmarks:
        text += (
            f" Many peaks lie near {' or '.join(f'{each.label}s' for each in origins.landmarks)}. "
            "Their controls lie just as near, so that the sequence which all such places have does "
            "not pass for a motif."
        )
    if origins.by_gc:
        text += " Of several candidates, each control is the nearest to its peak in GC content."
    return text


def _lengths(lengths: Ints) -> str:
    shortest, median, longest = np.percentile(lengths, [0, 50, 100]).astype(int).tolist()
    if shortest == longest:
        return f"{longest:,}"
    return f"{shortest:,} to {longest:,} (median {median:,})"


def _twin_items(twins: Twins, study: Study) -> list[Item]:
    is_rna = study.sequences.alphabet.name == "rna"
    method = _TWINS[study.control.method].format("dinucleotide" if is_rna else "amino acid")
    if not study.control.made_up:
        method = (
            "Every real coding sequence differs from its synonymous rewrites, bound or not. So "
            "each bound window was compared with its rewrite, and the same difference in "
            f"{study.bound.sum():,} unbound coding windows was subtracted."
        )
    kept = f"{twins.identity:.0%} of its source's {study.sequences.alphabet.units}"
    items: list[Item] = [f"{method} On average a control keeps {kept} in place."]
    if twins.dinucleotides is not None:
        rows = [
            (kmer_text(word, 2), f"{old:.2%}", f"{new:.2%}", f"{new / old - 1:+.1%}" if old else "")
            for word, (old, new) in enumerate(twins.dinucleotides.T.tolist())
        ]
        caption = "Dinucleotides in the real sequences and in their controls."
        items.append(Table(("Dinucleotide", "Real", "Control", "Relative change"), rows, caption))
    return items


def _neutral_items(result: Neutralized) -> list[Item]:
    tables = (
        f"Each of {result.strata} classes of GC content has its own codon usage."
        if result.strata > 1
        else "All sequences share one codon usage, so rewrites drift toward the mean GC content."
    )
    cycles = np.arange(len(result.identities))
    figure = line_chart(
        "neutralization",
        pl.DataFrame({"cycles_per_codon": cycles, "identity": 100 * result.identities}),
        x_label="Cycles per codon",
        y_label="Identity to the source (%)",
        caption="Once the curve is level, further cycles would erase nothing more.",
    )
    return [f"Codons were redrawn by their usage between the same two bases. {tables}", figure]


def _gc_items(pool: GcPool, study: Study, separation: float) -> list[Item]:
    contents, edges = study.sequences.gc_content(), np.linspace(0, 100, 21)
    sets = {"bound": contents[study.labels], "controls": contents[~study.labels]}
    shares = {
        name: 100 * np.histogram(100 * values, edges)[0] / len(values)
        for name, values in (sets | {"the whole pool": pool.contents}).items()
    }
    figure = line_chart(
        "gc_content",
        pl.DataFrame({"gc": edges[1:] - 2.5, **shares}),
        x_label="GC content (%)",
        y_label="Sequences (%)",
        caption="GC content of the bound sequences, the drawn controls and the pool. Where the "
        "match is exact, the line of the controls hides that of the bound sequences.",
    )
    text = (
        f"{len(sets['controls']):,} pieces were cut from your {len(pool.contents):,} controls, "
        "each with the length and GC content of one bound sequence, and no nucleotide used twice. "
        f"GC content alone now separates the two sets with AUROC {separation:.2f} (0.50 is a "
        "perfect match)."
    )
    return [text, figure]


def _conditions_text(study: Study) -> str:
    text = (
        "The peaks that lie at shared loci cannot tell the two apart, and were left out. A motif "
        "counts if it is more enriched in one side than in the other, each over unbound sequence "
        "like it, against which its E‑value and context are measured. If no motif is, the two are "
        "compared directly"
    )
    text += "." if study.strata is None else ", within each region type."
    return text


_WITH_PEAKS = "Each peak's strongest crosslink is taken as its summit."


def crosslink_sections(study: Study, against: CrosslinkSignal) -> list[Section]:
    if (crosslinking := study.detail(Crosslinking)) is None:
        return []
    picked = crosslinking.picked
    items: list[Item] = [
        picking_text(crosslinking, picked) if picked else _WITH_PEAKS,
        *(_motif_section(rank, each, study) for rank, each in enumerate(against.registers, 1)),
    ]
    if agreement := against.agreement:
        items.append(Section("Scores against the counts", _agreement_items(agreement)))
    digests = [each for each in (crosslinking.clip, crosslinking.input) if each]
    notes = [str(account) for each in digests for account in each.reads]
    if minus := ", ".join(file for each in digests for file in each.minus_files):
        notes.append(f"Read as the minus strand: {minus}.")
    return [Section("The crosslinks", items), libraries_section(crosslinking.libraries, notes)]


def without_sites(study: Study) -> str:
    """The whole answer of an empty study."""
    crosslinking = study.detail(Crosslinking)
    assert crosslinking and crosslinking.picked
    if not crosslinking.picked.testable:
        depths = " and ".join(f"{n:,}" for n in crosslinking.libraries["cdnas"])
        return f"With {depths} cDNAs, the crosslinks are too thin to be tested for sites."
    count, fdr = len(crosslinking.picked.table), crosslinking.picked.fdr
    subject = f"Too few sites to study ({count}) stand" if count else "No site stands"
    return f"{subject} above {_standard(crosslinking)} at a false discovery rate of {100 * fdr:g}%."


def _standard(crosslinking: Crosslinking) -> str:
    again = " in more than one replicate" * (crosslinking.replicates > 1)
    if crosslinking.input:
        return f"the input{again}"
    regions = " and the same regions of the same gene" * crosslinking.annotated
    return f"the {FLANK} nt on either side{regions}{again}"


def picking_text(crosslinking: Crosslinking, picked: Picked) -> str:
    allowance = (
        f"The test allows the libraries to differ by {LIBRARY_NOISE:.0%} at any place."
        if crosslinking.input
        else "Without an input, a site may be a place that the assay picks up with any protein."
    )
    return (
        f"Of {picked.tested:,} windows with a crosslink, {len(picked.table):,} were picked as "
        f"sites, at a false discovery rate of {100 * picked.fdr:g}%. A site is {WIDTH} nt long and "
        f"stands above {_standard(crosslinking)}. cDNAs that stack on one nucleotide count for "
        f"less, since they may be PCR copies. {allowance} {SITES_NAME} lists the sites, which this "
        "report calls peaks."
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
