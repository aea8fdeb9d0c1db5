"""What a result says of motifs, the structure around them, and 5-mers."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.core.statistics import ALPHA, is_significant
from ribolex.core.study import Study
from ribolex.inference.word_enrichment import WORDS, K, WordEnrichment
from ribolex.io.tsv import format_log10
from ribolex.motif_engine.assay import PAR_CLIP
from ribolex.motif_engine.context import REACH
from ribolex.motif_engine.evidence import TYPICAL_WIDTH, OwnPlace
from ribolex.motif_engine.flags import Flag
from ribolex.motif_engine.motif_statistics import NEAR, EnrichedMotif, Pair, near_share
from ribolex.motif_engine.other_proteins import ENRICHED, WORD
from ribolex.motif_engine.structure import FLANK, Shape, Structure
from ribolex.motif_engine.study_motifs import StudyMotifs
from ribolex.plot import motifs as figures
from ribolex.plot.figure import Figure, heat_map
from ribolex.plot.logos import logo
from ribolex.plot.motifs import structure_figure
from ribolex.report.inputs import (
    capitalized,
    describe_centre,
    describe_sides,
    describe_windows,
    listed,
    subjects_of,
)
from ribolex.report.page import Item, Section, Table
from ribolex.results.analysis import (
    describe_context,
    describe_motif,
    describe_structure,
    pairing_table,
)
from ribolex.study.controls.conditions import Overlap

FLAG_MEANINGS: dict[str, str] = {
    Flag.COMPOSITION: "is not clearly more frequent than the sequences' composition would make it",
    Flag.COMMON: "is enriched in the sites of many unrelated proteins, so may come from the assay",
    Flag.MICROSATELLITE: "is a tandem repeat that only a small minority of the sequences hold",
    Flag.POLYA_SIGNAL: "is the polyadenylation signal, which may only lie beside the peaks",
    Flag.ADAPTER: "is at one end of the sequences or peaks, as an adapter or a primer is",
    Flag.FAMILY: "is a piece of a family of near-identical sequences, such as Alu repeats",
    Flag.SPLICE_SITE: "is a splice site, which may only lie beside the peaks",
    Flag.CROSSLINK: "is locked to one place in the window, as a crosslinking preference is",
    Flag.READ_END: "lies where the shortest reads end, as a remnant of the library's adapter does",
    Flag.NUCLEASE: "is hardly enriched over controls that are as poor in G, so is probably the "
    "background of PAR-CLIP, whose RNase T1 spares such RNA",
}
"""Each completes "this motif …"."""

_MOST_DRAWN, _LEAST_DRAWN_SHARE = 2, 0.2
"""After the first, a motif has figures only if it is this high and explains this much."""
_MOST_PAIRS = 2
_BEYOND_COMPOSITION = 0.75
"""A motif that keeps less of its z among sequences of like composition has its share hedged."""


def motif_sections(
    found: StudyMotifs, study: Study, *, prefix: str = "", title: str = "motifs"
) -> list[Section]:
    """`prefix` goes before the names of its figures."""
    sections = [Section(capitalized(title), _motif_items(found, study, prefix))]
    if found.pairs:
        items: list[Item] = [
            "These motifs keep an order and a spacing where a sequence holds both."
        ]
        for rank, pair in enumerate(found.pairs[:_MOST_PAIRS], 1):
            caption = f"{describe_pair(pair)}."
            items.append(figures.pair_figure(f"{prefix}pair_{rank}", pair, caption=caption))
        sections.append(Section(f"Pairs of {title}", items))
    return sections


def describe_pair(pair: Pair) -> str:
    """Such as "ACUAAC, then 5 to 12 nt, then UGCAUG"."""
    gap = " to ".join(map(str, sorted({pair.min_gap, pair.max_gap})))
    unit = figures.length_unit(pair.first.motif)
    between = "directly followed by" if gap == "0" else f"then {gap} {unit}, then"
    return f"{pair.first.word}, {between} {pair.second.word}"


def describe_offsets(first: int, last: int) -> str:
    """Such as "44 to 74 nt upstream of"."""
    if first < 0 < last:
        return f"from {-first} nt upstream to {last} nt downstream of"
    near, far = sorted((abs(first), abs(last)))
    return f"{near} to {far} nt {'upstream' if first < 0 else 'downstream'} of"


def describe_own_place(place: OwnPlace, study: Study) -> str:
    """Such as "3 to 33 nt upstream of each peak's summit"."""
    offsets = describe_offsets(place.first, place.last)
    unit = "nt" if study.sequences.alphabet == RNA else "aa"
    return f"{offsets.replace(' nt ', f' {unit} ')} each {describe_centre(study)}"


def describe_background(found: StudyMotifs) -> str:
    """A sentence on the assay's background that motifs were set against, if any."""
    if found.assay == PAR_CLIP:
        return (
            "The peaks begin after a G and hold few, as RNase T1 leaves them, so motifs were also "
            "tested against PAR-CLIP's background, which is rich in A and U."
        )
    whose = "the atlas" if found.assay == "atlas" else found.assay
    return f"Motifs were also tested against the background of {whose}." if whose else ""


def describe_power(found: StudyMotifs, study: Study) -> str:
    """A sentence on the weakest motif that the search could have found."""
    subjects = subjects_of(study)
    if found.least_share is None:
        return f"The {subjects} are too few, too long or too alike to show any short motif."
    unit = study.sequences.alphabet.units
    return (
        f"A motif of {TYPICAL_WIDTH} {unit} would probably have been found if it were in "
        f"{max(found.least_share, 0.01):.0%} of the {subjects} or more."
    )


def _motif_items(found: StudyMotifs, study: Study, prefix: str) -> list[Item]:
    subjects, controls = subjects_of(study), study.control.description
    if not found.tested:
        return ["No motif can be tested: there are too few independent sequences to hold any out."]
    if not found.motifs:
        return [
            f"No motif is clearly more frequent in these {subjects} than in {controls}, at a "
            f"family-wise error rate of {ALPHA}. {describe_power(found, study)}"
        ]
    introduction = (
        f"These motifs are more frequent in the {describe_windows(study)} than in {controls}. Each "
        "was counted and tested only in sequences that had no part in finding it."
    )
    if study.detail(Overlap):
        introduction += f" Here, {controls} are the controls."
    if found.controls > study.unbound.sum():
        introduction += " For a surer count, the search drew more controls of the same kind."
    details = [_details(rank, found, study, prefix) for rank in range(1, len(found.motifs) + 1)]
    return [introduction, _overview(found, subjects, prefix), *details]


def _overview(results: StudyMotifs, subjects: str, prefix: str) -> Table:
    columns = ["", "Motif", subjects.capitalize(), "Controls", "Enrichment", "E‑value", "Notes"]
    rows: list[list[str | int | float | Figure]] = []
    for rank, found in enumerate(results.motifs, 1):
        motif = found.motif
        notes = [f"flagged: {', '.join(found.flags).replace('_', ' ')}"] * bool(found.flags)
        notes += [describe_context(found), *(f"resembles {m.name}" for m in found.matches[:1])]
        notes += ["resembles no known motif"] * (results.library == "known" and not found.matches)
        rows.append(
            [
                *(rank, logo(f"{prefix}motif_{rank}", motif.matrix, motif.alphabet, small=True)),
                *(f"{found.share:.0%}", f"{found.control_share:.1%}", f"{found.enrichment:.1f}×"),
                *(format_log10(motif.log10_evalue), "; ".join(filter(None, notes))),
            ]
        )
    caption = (
        f"The shares of the {subjects} and of the controls with a match to each logo. A match "
        "may be as loose or as strict as best tells the two apart. "
        + "A flag is a doubt, which the motif's own paragraph explains. Flagged motifs come last."
        * any(found.flags for found in results.motifs)
    )
    return Table(columns, rows, caption)


def _details(rank: int, results: StudyMotifs, study: Study, prefix: str) -> Section:
    found, name = results.motifs[rank - 1], f"{prefix}motif_{rank}"
    doubts = ". It ".join(FLAG_MEANINGS[flag] for flag in found.flags)
    effect = [_effect_sentences(found, subjects_of(study)), doubts and f"Take care: it {doubts}."]
    place: list[str] = []
    if found.place:
        ratio, where = (
            found.place.evidence.effect.enrichment,
            describe_own_place(found.place, study),
        )
        place.append(f"It is most enriched {where}: {ratio:.1f} times, in held-out sequences.")
    others = [
        "It was found in a second search, among the words that other proteins' sites least explain."
        * found.second_look,
        _commonness_sentence(found),
    ]
    drawn: list[Item] = []
    if rank == 1 or not found.flags:
        place += [_position_sentence(found, study), _context_sentence(found), _unnamed(found)]
        others.append(_match_sentence(found, results.library))
        if rank == 1 or (rank <= _MOST_DRAWN and found.explained >= _LEAST_DRAWN_SHARE):
            if found.context.preferences and (rank == 1 or found.context.richer):
                drawn.append(figures.context_figure(f"{name}_context", found))
            drawn.append(figures.position_figure(f"{name}_position", found, study))
            drawn += figures.region_figures(f"{name}_regions", found, study)
        if found.matches and (rank == 1 or results.library == "known"):
            drawn.append(figures.match_figure(f"{name}_known", found.motif, found.matches))
    paragraphs = (" ".join(filter(None, sentences)) for sentences in (effect, place, others))
    return Section(f"{rank}. {describe_motif(found)}", [*filter(None, paragraphs), *drawn])


def _effect_sentences(found: EnrichedMotif, subjects: str) -> str:
    low, high = found.effect.enrichment_interval
    explained = f"about {found.explained:.0%} of the {subjects}"
    if found.stratified_z < _BEYOND_COMPOSITION * found.z:
        explained = (
            f"up to {found.explained:.0%} of the {subjects}, though some of those matches may "
            "come from their composition alone"
        )
    return (
        f"A match to the whole logo is in {found.share:.0%} of the {subjects}, which is "
        f"{found.enrichment:.1f} times as often as in the controls (95% interval {low:.1f} to "
        f"{high:.1f}). Allowing for matches by chance, the motif accounts for {explained}."
    )


def _commonness_sentence(found: EnrichedMotif) -> str:
    if (common := found.commonness) is None:
        return ""
    contexts = {found.context.rich[side]: share for side, share in common.context.items()}
    motif = f"The motif is enriched in {common.motif:.0%} of unrelated atlas experiments."
    shares = [
        f"{'/'.join(rich)}-rich sequence, like that beside it, is enriched in {share:.0%} of them."
        for rich, share in contexts.items()
    ]
    return " ".join([motif, *shares])


def _match_sentence(found: EnrichedMotif, library: str | None) -> str:
    if library is None:
        return ""
    source = "the atlas" if library == "atlas" else "the library of known motifs"
    if not found.matches:
        return f"No motif of {source} matches this one better than chance would."
    return (
        f"In {source}, the motif resembles {listed(dict.fromkeys(m.name for m in found.matches))}."
    )


def atlas_sections(found: StudyMotifs, study: Study) -> list[Section]:
    if not found.similar:
        return []
    lead = (
        f"These experiments of the atlas are most like the {describe_sides(study)[0]} in how often "
        f"each {WORD}-mer occurs. That is only a hint: the controls play no part in it, and any "
        "two sets from the same kind of region look alike."
    )
    method = (
        f"To learn which motifs are common, each was sought in {found.unrelated:,} experiments. "
        "The most similar proteins were left out, since one may be your own. A motif counts as "
        f"enriched in an experiment whose sites have its {WORD}-mers at least {ENRICHED} times as "
        "often as your controls do."
        if found.unrelated
        else "The atlas has too few unrelated experiments to say which motifs are common."
    )
    protocol = (
        "The packaged atlas is human eCLIP, whose sites are often G-rich whatever the protein. "
        "PAR-CLIP's background is told from the ends of the peaks. Other protocols have other "
        "biases, and in vitro assays lack eCLIP's. For those, or another species, a motif may be "
        "flagged as common wrongly or not at all. Build an atlas of your own with the command "
        "atlas build, or pass --atlas none."
    )
    items: list[Item] = [lead, Table(("Experiment", "Correlation"), found.similar)]
    return [Section("Beside other proteins", items + [method, protocol] * bool(found.motifs))]


def _position_sentence(found: EnrichedMotif, study: Study) -> str:
    offsets = found.offsets(study)
    shares = [
        (near_share(offsets[a]), figures.anchor_label(a)) for a in study.anchors if a in offsets
    ]
    if not shares:
        return ""
    (share, anchor), *others = sorted(shares, reverse=True)
    rest = " and ".join(f"{each:.0%} as near its {name}" for each, name in others)
    nearest = f"Of the motif's sites, {share:.0%} lie within {NEAR} nt of a peak's {anchor}"
    return f"{nearest}, against {rest}." if rest else f"{nearest}."


def _context_sentence(found: EnrichedMotif) -> str:
    preferences = found.context.preferences
    words = [each for each in preferences if each.significant and each.z > 0 and len(each.word) > 1]
    parts = []
    for side in ("upstream", "downstream"):
        if leading := [each for each in words if each.side == side][:2]:
            named = listed(f"{each.word} ({each.ratio:.1f}×)" for each in leading)
            parts.append(f"{named} {side}")
    if not parts:
        return ""
    unit = figures.length_unit(found.motif)
    return (
        f"Compared with the same motif in the controls, the {REACH} {unit} beside it have more "
        f"{', and '.join(parts)}."
    )


def _unnamed(found: EnrichedMotif) -> str:
    """Why the figure of the flanks shows a letter that the description lacks."""
    richer, rich = (
        {*"".join(each.values())} for each in (found.context.richer, found.context.rich)
    )
    return (
        f"The flanks of bound sites are richer in {listed(sorted(richer - rich))}, but that is not "
        "called a context: it is not clearly more than the background of such data, and the "
        "motif's own repeats, would give."
        if richer - rich
        else ""
    )


_STATES = {
    Shape.HAIRPIN_LOOP: "in a hairpin loop",
    Shape.UNPAIRED: "unpaired",
    Shape.PAIRED: "paired",
}


def structure_sections(motifs: Sequence[EnrichedMotif]) -> list[Section]:
    """The first motif gets a figure, and so does any other that has a structure."""
    if not any(found.structure for found in motifs):
        return []
    items: list[Item] = [
        f"A sample of each motif's held-out sites was folded with ViennaRNA, with {FLANK} nt on "
        "each side. These are predictions. A structure is named only if bound sites have it "
        "clearly more often than the same motif has where it is unbound, or with shuffled flanks.",
        *(_structure_sentence(found.word, found.structure) for found in motifs if found.structure),
    ]
    for rank, found in enumerate(motifs, 1):
        if found.structure and (rank == 1 or found.structure.shape):
            items.append(_pairing_figure(f"motif_{rank}_structure", found.structure))
    return [Section("RNA structure", items)]


def _structure_sentence(motif: str, structure: Structure) -> str:
    shape, word = structure.shape or Shape.UNPAIRED, structure.core.consensus
    bound, unbound, shuffled = (
        each.chance(shape) for each in (structure.bound, structure.unbound, structure.shuffled)
    )
    verdict = (
        f"is bound {describe_structure(structure)}"
        if structure.shape
        else "has no structure that clearly sets its bound sites apart"
    )
    core = word if word == motif else f"the logo's core, {word},"
    return (
        f"{motif} {verdict}. At {len(structure.bound.groups)} bound sites, a "
        f"nucleotide of {core} is {_STATES[shape]} with a probability of {bound:.2f}. At unbound "
        f"sites it is {unbound:.2f}, and with shuffled flanks {shuffled:.2f}."
    )


def _pairing_figure(name: str, structure: Structure) -> Figure:
    lines = pairing_table(structure).pivot("set", index="offset", values="paired")
    caption = f"Predicted pairing around {structure.core.consensus}, which is shaded."
    lines = lines.rename({"shuffled": "shuffled flanks"})
    return structure_figure(name, lines, width=structure.core.width, caption=caption)


_DRAWN, _NAMED = 15, 3
_LEAST_RANGE = 2
"""The colours span at least this log2 enrichment, so that noise stays pale."""


def word_sections(words: WordEnrichment | None, study: Study) -> list[Section]:
    if words is None:
        return []
    subjects, controls = describe_sides(study)[0], study.control.description
    leading = words.table.head(_DRAWN)
    logs = np.log2(words.by_offset[:_DRAWN]).round(3)
    figure = heat_map(
        "words",
        leading.select("word").hstack(
            pl.DataFrame(logs, list(map(str, words.offsets)), orient="row")
        ),
        x_label=f"Offset of the {K}-mer's middle from the {describe_centre(study)} (nt)",
        value_label="log₂ enrichment",
        caption=f"The {_DRAWN} highest-ranking {K}-mers, and where each is enriched. They were "
        "chosen and counted in the same sequences, so some red is to be expected by chance.",
        least_range=_LEAST_RANGE,
    )
    return [Section(f"{K}-mers", [_word_sentence(leading, subjects, controls), figure])]


def _word_sentence(leading: pl.DataFrame, subjects: str, controls: str) -> str:
    named = leading["word", "z"].head(_NAMED).iter_rows()
    clear = [word for word, z in named if is_significant(z, WORDS)]
    rest = f"words.tsv lists all {WORDS:,}."
    if not clear:
        return f"No {K}-mer is clearly more frequent in the {subjects} than in {controls}. {rest}"
    return (
        f"Compared with {controls}, the {subjects} are most clearly enriched for "
        f"{listed(clear)}. A difference in composition alone can enrich a {K}-mer. {rest}"
    )
