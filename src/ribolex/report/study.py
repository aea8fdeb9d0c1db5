"""A study's page: the verdict, in words that claim no more than it does, and then its sections."""

from ribolex.core.study import Doubt, Study
from ribolex.genome.landmarks import Landmark
from ribolex.genome.peak_windows import PeakWindows
from ribolex.genome.regions import WHERE
from ribolex.inference.analysis import Analysis
from ribolex.inference.verdict import Judgement, Reservation, Verdict
from ribolex.models.explanations import HmmExplanation
from ribolex.motif_engine.flags import Flag
from ribolex.motif_engine.motif_statistics import EnrichedMotif
from ribolex.motif_engine.support import BINDS, MAY_BIND
from ribolex.plot.figure import Figure
from ribolex.plot.logos import logo
from ribolex.report.conditions import (
    condition_facts,
    condition_section,
    describe_difference,
    telling_motif,
)
from ribolex.report.controls import control_sections, crosslink_sections, without_sites
from ribolex.report.heldout import heldout_section, site_section
from ribolex.report.inputs import (
    capitalized,
    describe_centre,
    describe_sides,
    describe_windows,
    input_section,
    subjects_of,
)
from ribolex.report.methods import study_methods
from ribolex.report.models import model_section
from ribolex.report.motifs import (
    FLAG_MEANINGS,
    atlas_sections,
    describe_background,
    describe_own_place,
    describe_power,
    motif_sections,
    structure_sections,
    word_sections,
)
from ribolex.report.page import Answer, Page, Section
from ribolex.report.places import (
    describe_region,
    describe_stretch,
    landmark_sections,
    region_sections,
    richest_region,
    target_sections,
)
from ribolex.results.analysis import AnalysisTables, describe_motif
from ribolex.results.models import repeats_of
from ribolex.study.controls.conditions import Overlap


def study_page(title: str, tables: AnalysisTables, name: str | None) -> Page:
    """`name` is what the user calls the protein, if anything."""
    study, methods = tables.study, list(study_methods(tables))
    if not len(study):
        caveat = "A shallow library can hide sites. Peaks, or a higher --site-fdr, may give some."
        sections = crosslink_sections(study, tables.against)
        return Page(title, Answer(without_sites(study), [caveat]), sections, methods=methods)
    if overlap := study.detail(Overlap):
        title = f"{overlap.first.name} and {overlap.second.name}"
    return Page(title, _answer(tables, name), _sections(tables, overlap), methods=methods)


def _sections(tables: AnalysisTables, overlap: Overlap | None) -> list[Section]:
    """In the order that a reader wants them."""
    analysis, study, places = tables.analysis, tables.study, tables.analysis.places
    assert places
    what = [
        *_motif_sections(analysis, overlap),
        *structure_sections(analysis.found.motifs),
        *crosslink_sections(study, tables.against),
        *word_sections(places.words, study),
    ]
    where = [
        *([] if overlap else region_sections(tables)),
        *landmark_sections(places.profiles, study),
    ]
    place_leads = analysis.location and tables.judgement.verdict is not Verdict.BINDS
    sides, fitted, called = describe_sides(study), analysis.fitted, tables.called
    compared = f"The {sides[0]} are compared with {study.control.description}."
    sections = [
        *([condition_section(tables, overlap, places.words_by_condition)] if overlap else []),
        *([*reversed(where), *what] if place_leads else [*what, *where]),
        *target_sections(places, study),
        *([site_section(fitted, called, ranks=tables.genes is None)] if fitted and called else []),
        *atlas_sections(analysis.found, study),
        *([heldout_section(fitted)] if fitted else []),
        input_section(tables, compared, labels=sides),
        *control_sections(tables),
    ]
    if fitted and fitted.explanation:
        own = model_section(fitted.explanation)
        doubt = ["The model shows no held-out signal, so this may be noise."] * (not fitted.signal)
        sections.append(Section(own.title, [*doubt, *own.items]))
    return sections


def _motif_sections(analysis: Analysis, overlap: Overlap | None) -> list[Section]:
    if overlap is None or analysis.reverse is None:
        return motif_sections(analysis.found, analysis.study)
    first, second = (f"motifs of {side.name}" for side in overlap)
    return [
        *motif_sections(analysis.found, analysis.study, title=first),
        *motif_sections(
            analysis.reverse.found, analysis.reverse.study, prefix="control_", title=second
        ),
    ]


_DOUBTS: dict[str, str] = {
    Doubt.NO_ANNOTATION: "Without gene annotation, the controls may be intron where the peaks are "
    "exon, and that alone can give a motif. Pass --annotation to learn what the protein binds.",
    Doubt.OUTSIDE_GENES: "Many peaks lie in no annotated gene, where controls cannot be matched on "
    "region type. Is the annotation complete?",
    Doubt.ANTISENSE: "Many peaks lie opposite a gene. Check their strands.",
    Doubt.ONE_STRAND: "Every peak has the same strand. If that is a placeholder, about half of the "
    "sequences were read backwards.",
    Doubt.UNMATCHED_PLACE: "Too few places of this kind are unbound to serve as controls, so a "
    "motif may be no more than the sequence that they all have.",
    Reservation.FEW_SEQUENCES: "With only {count}, a weak preference would not show.",
    Reservation.MADE_UP_CONTROLS: "The controls are made up, and any real sequence differs from "
    "them in some way. To learn what is particular to these, compare them with real controls.",
    Reservation.UNMATCHED_CONTROLS: "The two sets may differ in more than binding, such as in the "
    "genes or cells that they come from.",
    Reservation.BORDERLINE: "The evidence is borderline: the confidence that this is the protein's "
    f"own motif is {{confidence}}, and it takes {BINDS} to say so.",
}
_OF_THE_MOTIF = FLAG_MEANINGS | {
    Reservation.WEAK_MOTIF: "is enriched too slightly, or too uncertainly, to be called the "
    "protein's motif",
    Reservation.RARE_MOTIF: "may account for under a tenth of the {subjects}",
}
_CAUSES = {
    Flag.ADAPTER: "an adapter's sequence",
    Flag.NUCLEASE: "PAR-CLIP's background",
    Flag.COMMON: "what many unrelated proteins share",
}
"""What the most enriched motif is, by its flag."""
_NOTABLE_EXCESS = 0.1
"""A stretch is on the first screen if it holds this share of the peaks beyond chance."""
_STRIKING_RATIO = 10
"""Expression alone favours some region types severalfold, so the first screen asks for more."""


def _answer(tables: AnalysisTables, name: str | None) -> Answer:
    analysis, judgement = tables.analysis, tables.judgement
    if overlap := analysis.study.detail(Overlap):
        sentence, notes = _two_conditions(analysis, overlap, judgement.verdict)
    else:
        peaks = analysis.study.detail(PeakWindows)
        protein = name or (peaks.selection.peaks.protein if peaks else None)
        sentence, notes = _one_study(analysis, judgement, protein)
    caveats = _caveats(judgement, analysis)
    return Answer(sentence, caveats, _logos(analysis, overlap), _facts(tables), notes)


def _one_study(analysis: Analysis, judgement: Judgement, name: str | None) -> tuple[str, list[str]]:
    """Where the positives lie and what they hold, and what that rests on.

    Only the verdict `BINDS` may use that word, and it puts the motif first.
    """
    study, found, profiles = analysis.study, analysis.found, analysis.profiles
    region = describe_region(profiles.region) if profiles and profiles.region else None
    place = _place(analysis)
    notes = [f"The place is that of each {describe_centre(study)}."] * bool(place)
    notes += filter(None, [describe_background(found)] * bool(found.motifs))
    compared = f"The {describe_windows(study)} were compared with {study.control.description}."
    protein = name or "The protein"
    if judgement.verdict is Verdict.BINDS:
        what = ", ".join(filter(None, [describe_motif(found.motifs[0]), region]))
        after = f" Its peaks {place}." if place else ""
        return f"{protein} binds {what}.{after}", [compared, *notes]
    own = f"the {subjects_of(study)}" + (f" of {name}" if name else "")
    where = " and ".join(filter(None, [region and f"lie {region}", place]))
    if Reservation.BORDERLINE in judgement.doubts:
        sentence, reasons = f"{protein} may bind {describe_motif(found.motifs[0])}.", [compared]
    else:
        pronouns = ("they", "them") if where else (own, own)
        sentence, reasons = _difference(analysis, judgement.verdict, *pronouns)
    return f"{capitalized(own)} {where}. " * bool(where) + sentence, [*reasons, *notes]


def _place(analysis: Analysis) -> str | None:
    """Completes "the peaks …"."""
    if analysis.location:
        return f"pile up {describe_stretch(analysis.location.stretch)}"
    if (profiles := analysis.profiles) is None:
        return None
    for stretch in profiles.stretches[:1]:
        # Where the caller has cut peaks at the starts of exons, a stretch there is its doing.
        is_cut = profiles.piles.cut and stretch.landmark is Landmark.SPLICE_SITE3
        if stretch.share - stretch.expected >= _NOTABLE_EXCESS and not is_cut:
            return f"are enriched {describe_stretch(stretch)}"
    return None


def _difference(
    analysis: Analysis, verdict: Verdict, they: str, them: str
) -> tuple[str, list[str]]:
    """How the positives' sequences differ from the controls', short of a motif that is bound."""
    study, motifs = analysis.study, analysis.found.motifs
    controls = study.control.description
    differ = f"{capitalized(they)} differ from {controls}"
    if motifs and _stands_out(motifs[0]):
        return f"{differ}: they are enriched for {describe_motif(motifs[0])}.", []
    if motifs:
        flags = max(motifs, key=lambda each: each.z).flags
        cause = next((f"from {_CAUSES[x]}" for x in _CAUSES if x in flags), "as the cause")
        return f"{differ}, but no motif stands out {cause}.", []
    if analysis.fitted and analysis.fitted.signal:
        power = describe_power(analysis.found, study)
        return f"{differ}, but by no short motif.", [_what_the_model_sees(analysis), power]
    return _nothing_found(analysis, verdict, f"{them} from {controls}")


def _what_the_model_sees(analysis: Analysis) -> str:
    """For a study whose only signal is its model's."""
    explanation = analysis.fitted and analysis.fitted.explanation
    for cycle in repeats_of(explanation)[:1] if isinstance(explanation, HmmExplanation) else ():
        return (
            f"A model tells the two apart. It finds a repeat of period {len(cycle.states)}, "
            f"{cycle.word}, in {cycle.positives:.0%} of the {subjects_of(analysis.study)} and "
            f"{cycle.controls:.0%} of the controls."
        )
    return "A model tells the two apart, which it may do by their composition alone."


def _two_conditions(
    analysis: Analysis, overlap: Overlap, verdict: Verdict
) -> tuple[str, list[str]]:
    first, second = (side.name for side in overlap)
    if verdict is not Verdict.DIFFERS:
        return _nothing_found(analysis, verdict, f"the peaks of {first} from those of {second}")
    return describe_difference(analysis, overlap)


def _nothing_found(analysis: Analysis, verdict: Verdict, sides: str) -> tuple[str, list[str]]:
    study, subjects = analysis.study, subjects_of(analysis.study)
    if not analysis.found.tested:
        return f"No answer: the {subjects} are too alike for any to be held out as a test.", []
    power = [describe_power(analysis.found, study)]
    if verdict is Verdict.UNTESTABLE:
        return f"No answer: {_count(study)} are too few to show a motif.", power
    if analysis.fitted is None:
        advice = "The command discover also fits a model, which can see more diffuse differences."
        return f"No motif tells {sides}.", [*power, advice]
    lead = "Neither" if verdict is Verdict.DIFFERS else "No signal: neither"
    return f"{lead} a motif nor a model tells {sides}.", power


def _count(study: Study) -> str:
    """Such as "30 peaks". The controls are named where it is they that are scarce."""
    bound, unbound = study.bound.sum(), study.unbound.sum()
    scarce = f" and {unbound:,} to compare them with" if 2 * unbound < bound else ""
    return f"{bound:,} {subjects_of(study)}{scarce}"


def _stands_out(found: EnrichedMotif) -> bool:
    return found.features.confidence() >= MAY_BIND


def _caveats(judgement: Judgement, analysis: Analysis) -> list[str]:
    """One for each doubt of the study, and one for all those of a motif."""
    study, doubts, motifs = analysis.study, judgement.doubts, analysis.found.motifs
    caveats = [_DOUBTS[each] for each in doubts if each in _DOUBTS]
    of_motifs = [each for each in doubts if each in _OF_THE_MOTIF]
    of_another = [each for each in of_motifs if each in Flag and each not in motifs[0].flags]
    for role, chosen, faults in (
        ("leading", motifs[:1], [each for each in of_motifs if each not in of_another]),
        ("most enriched", sorted(motifs, key=lambda each: -each.z), of_another),
    ):
        if faults:
            reasons = ". It ".join(_OF_THE_MOTIF[each] for each in faults)
            caveats.append(f"The {role} motif, {chosen[0].word}, {reasons}.")
    # Rounding must not carry a borderline confidence up to the bound.
    words = {"count": _count(study), "confidence": f"{min(judgement.confidence, BINDS - 0.01):.2f}"}
    return [each.format(subjects=subjects_of(study), **words) for each in caveats]


def _logos(analysis: Analysis, overlap: Overlap | None) -> list[Figure]:
    """A motif that the sentence does not name stays off the first screen."""
    leading = next(iter(analysis.found.motifs), None)
    captions = [f"In {side.name}" for side in overlap] if overlap else ["", ""]
    sides = zip(("logo", "control_logo"), (analysis, analysis.reverse), captions, strict=True)
    return [
        logo(name, first.motif.matrix, first.motif.alphabet, caption=caption)
        for name, side, caption in sides
        for first in (side.found.motifs if side else ())
        if (first is telling_motif(side) if overlap else first is leading and _stands_out(first))
    ]


def _facts(tables: AnalysisTables) -> list[tuple[str, str]]:
    study = tables.study
    if overlap := study.detail(Overlap):
        return condition_facts(tables, overlap)
    facts = [(f"{study.bound.sum():,}", f"{subjects_of(study)} used"), *_region_facts(tables)]
    for best in filter(_stands_out, tables.analysis.found.motifs[:1]):
        facts.append((f"{best.share:.0%}", "match the logo"))
        facts.append((f"{best.enrichment:.1f}×", "as often as the controls do"))
        if best.place:
            ratio, where = (
                best.place.evidence.effect.enrichment,
                describe_own_place(best.place, study),
            )
            facts.append((f"{ratio:.1f}×", f"enriched {where}"))
    return facts


def _region_facts(tables: AnalysisTables) -> list[tuple[str, str]]:
    """Where most peaks lie, and a region type that is strikingly rich in them for its length."""
    study, facts = tables.study, {}
    regions = study.sequences.regions[study.bound].tolist()
    counts = {where: sum(map(regions.count, kinds)) for where, kinds in WHERE.items()}
    if counts[where := max(counts, key=counts.__getitem__)]:
        facts[WHERE[where]] = (f"{counts[where] / len(regions):.0%}", f"lie {where}")
    richest = None if tables.analysis.location else richest_region(tables)
    if richest and richest.ratio >= _STRIKING_RATIO:
        region, share, ratio = richest
        meaning = f"lie in {region.label} regions, {ratio:.0f} times what their length would give"
        facts[(region,)] = (f"{share:.0%}", meaning)
    return list(facts.values())
