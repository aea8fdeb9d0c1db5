"""A study's result, in the order that a reader wants it."""

from dataclasses import replace

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.study import Study
from ribolex.genome.peak_windows import PeakWindows
from ribolex.inference.analysis import Analysis, Fitted
from ribolex.inference.verdict import Verdict, judge
from ribolex.io.fasta import format_fasta
from ribolex.io.source import MODEL_NAME
from ribolex.motif_engine.study_motifs import StudyMotifs
from ribolex.report.account import SUMMARY_FORMAT, Provenance, account_part, provenance_part
from ribolex.report.answer import answer
from ribolex.report.conditions import conditions_part
from ribolex.report.controls import controls_part
from ribolex.report.crosslinks import crosslinks_part, without_sites
from ribolex.report.heldout import heldout_part, sites_part
from ribolex.report.models import model_part
from ribolex.report.motif_tables import motif_tables
from ribolex.report.motifs import atlas_part, motif_part
from ribolex.report.part import Answer, Page, Part, Section
from ribolex.report.peaks import peaks_part
from ribolex.report.places import places_part
from ribolex.report.structure import structure_part
from ribolex.report.targets import targets_part
from ribolex.report.words import words_part
from ribolex.study.controls.conditions import Overlap


def study_page(title: str, analysis: Analysis, provenance: Provenance) -> Page:
    study, fitted, judgement = analysis.study, analysis.fitted, judge(analysis)
    headline = answer(analysis, judgement, provenance.options["name"])
    lead = {
        "format": SUMMARY_FORMAT,
        **headline.summary,
        "verdict": judgement.verdict,
        "doubts": judgement.doubts,
        "signal": analysis.signal,
    }
    places = analysis.places
    assert places
    overlap, regions = study.detail(Overlap), peaks_part(study.detail(PeakWindows))
    what = [
        _motifs_part(analysis, overlap),
        structure_part(analysis.found.motifs) if analysis.folded else Part(),
        crosslinks_part(study, analysis.crosslinks),
        words_part(places.words, study),
    ]
    where = [
        replace(regions, sections=()) if overlap else regions,
        places_part(places.profiles, study),
    ]
    place_leads = analysis.location is not None and judgement.verdict is not Verdict.BINDS
    parts = [
        Part(summary=lead),
        conditions_part(overlap, places.words_by_condition),
        *([*reversed(where), *what] if place_leads else [*what, *where]),
        targets_part(places, study),
        sites_part(fitted) if fitted else Part(),
        atlas_part(analysis.found, study),
        heldout_part(fitted) if fitted else Part(),
        account_part(study),
        controls_part(study),
        _internals_part(fitted) if fitted else Part(),
        provenance_part(provenance),
    ]
    if overlap:
        title = f"{overlap.first.name} and {overlap.second.name}"
    return Page(title, headline, Part.join(parts))


def siteless_page(title: str, study: Study, provenance: Provenance) -> Page:
    """All there is to say where the crosslinks gave no sites to study."""
    sentence = without_sites(study)
    caveats = ["A shallow library can hide sites. Peaks, or a higher --site-fdr, may give some."]
    summary = {"format": SUMMARY_FORMAT, "answer": sentence, "verdict": Verdict.NONE, "doubts": []}
    summary |= {"caveats": caveats, "signal": False, "location": None}
    summary["heldout"] = {"auroc": None, "aupr": None}
    nothing = StudyMotifs([], [], np.full(RNA.size, 1 / RNA.size), False, 0, None, None, [], 0)
    parts = [
        Part(summary=summary),
        motif_tables(nothing, study, ""),
        crosslinks_part(study),
        replace(account_part(study), sections=()),
        provenance_part(provenance),
    ]
    return Page(title, Answer(sentence, caveats), Part.join(parts))


def dataset_part(study: Study, provenance: Provenance) -> Part:
    files = {"positive.fa": study.positives, "control.fa": study.controls}
    return Part.join(
        [
            provenance_part(provenance),
            Part(files={name: format_fasta(sequences) for name, sequences in files.items()}),
            account_part(study),
            crosslinks_part(study),
            peaks_part(study.detail(PeakWindows)),
            controls_part(study),
        ]
    )


def _motifs_part(analysis: Analysis, overlap: Overlap | None) -> Part:
    if overlap is None or analysis.reverse is None:
        return motif_part(analysis.found, analysis.study)
    sides = zip((analysis, analysis.reverse), overlap, ("", "control_"), strict=True)
    return Part.join(
        motif_part(each.found, each.study, prefix=prefix, title=f"motifs of {side.name}")
        for each, side, prefix in sides
    )


def _internals_part(fitted: Fitted) -> Part:
    part = model_part(fitted.explanation)
    doubt = [] if fitted.signal else ["The model shows no held-out signal, so this may be noise."]
    sections = [Section(each.title, [*doubt, *each.items]) for each in part.sections]
    files = {**part.files, MODEL_NAME: fitted.model.to_bytes()}
    return replace(part, sections=sections, files=files)
