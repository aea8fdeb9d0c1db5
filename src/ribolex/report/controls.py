"""What a result says of how its controls were chosen."""

from dataclasses import asdict

import numpy as np
import polars as pl

from ribolex.core.arrays import Ints
from ribolex.core.kmers import kmer_text
from ribolex.core.metrics import auroc
from ribolex.core.study import Study
from ribolex.plot.figure import line_chart
from ribolex.report.crosslinks import controls_text
from ribolex.report.part import Item, Part, Section, Table
from ribolex.study.controls.codons import Neutralized
from ribolex.study.controls.conditions import Overlap
from ribolex.study.controls.crosslinks import CrosslinkControls
from ribolex.study.controls.genomic import ControlOrigins
from ribolex.study.controls.given import GcPool, GivenControls
from ribolex.study.controls.twins import Twins

_TITLE = "How the controls were chosen"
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


def controls_part(study: Study) -> Part:
    part = Part.join(_detail_part(detail, study) for detail in study.details)
    items = [item for section in part.sections for item in section.items]
    return Part([Section(_TITLE, items)] if items else [], part.summary)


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


def _detail_part(detail: object, study: Study) -> Part:
    match detail:
        case ControlOrigins():
            return _origins_part(detail)
        case CrosslinkControls():
            return _part([controls_text(detail)], control_details=asdict(detail))
        case GivenControls(shared, _, (positives, controls)):
            cropped = {"cropped_positives": positives, "cropped_controls": controls}
            return _part([*given_notes(study)], control_details={"shared": shared, **cropped})
        case Twins():
            return _part(_twin_items(detail, study), control_details={"identity": detail.identity})
        case Neutralized():
            return _part(_neutral_items(detail))
        case GcPool():
            return _gc_part(detail, study)
        case Overlap():
            return _conditions_part(detail, study)
    return Part()


def _part(items: list[Item], **summary: object) -> Part:
    return Part([Section(_TITLE, items)], summary)


def _origins_part(origins: ControlOrigins) -> Part:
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
    matched_on = [*(each.value for each in origins.landmarks), *["gc"] * origins.by_gc]
    return _part([text], control_origins=origins.counts, controls_matched_on=matched_on)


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


def _gc_part(pool: GcPool, study: Study) -> Part:
    contents, edges = study.sequences.gc_content(), np.linspace(0, 100, 21)
    separation = auroc(study.labels, contents)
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
    return _part([text, figure], control_details={"gc_auroc": separation})


def _conditions_part(overlap: Overlap, study: Study) -> Part:
    sides = {"positive": (overlap.first, study.bound), "control": (overlap.second, study.unbound)}
    text = "Loci that both conditions have cannot tell them apart, and were left out."
    if study.weights is not None:
        text += (
            " All the others were used. They are compared within each region type, so a difference "
            "in the mix of regions does not pass for a motif."
        )
    counts = {
        key: {"shared": int(side.shared.sum()), "own": int(used.sum()), "used": int(used.sum())}
        for key, (side, used) in sides.items()
    }
    return _part([text], conditions=counts)
