"""A paragraph for a paper: what was run, with which controls and thresholds, and what to cite."""

from collections.abc import Iterable, Iterator
lazy from importlib.metadata import version

from ribolex._version import __version__
from ribolex.core.statistics import ALPHA
from ribolex.genome.peak_windows import PeakWindows
from ribolex.report.inputs import (
    describe_sides,
    describe_windows,
    listed,
    option_words,
    subjects_of,
)
from ribolex.results.study import Provenance
lazy from ribolex.genome.clip_library import Crosslinking
lazy from ribolex.io.reads import ReadAccount
lazy from ribolex.motif_engine.study_motifs import StudyMotifs
lazy from ribolex.report.motifs import describe_background
lazy from ribolex.results.analysis import AnalysisTables

ATLAS_SOURCES = (
    "The atlas of proteins that was used derives from ENCODE's eCLIP (Van Nostrand et al. 2020; "
    "Horlacher et al. 2023) and RNA Bind-n-Seq (Dominguez et al. 2018)."
)
_DOWN = " (Down et al. 2006)"
_MODEL_SOURCES = {
    "contexts": " (Elhajjajy and Weng 2026)",
    "scaffolds": _DOWN,
    "hmm": " (Fujiwara et al. 1995)",
}
_CONTROL_SOURCES = {"genomic": _MODEL_SOURCES["contexts"]} | dict.fromkeys(
    ("neutral", "segment", "gc"), _DOWN
)
_UNSAID = {"name", "figure_formats", "no_report", "seed"}


def methods_paragraph(provenance: Provenance, sentences: Iterable[str]) -> str:
    """A command's own sentences, after the version and before the options that the user set."""
    files = {each.role for each in provenance.inputs}
    changed = [
        word
        for name, value in provenance.options.items()
        if name in provenance.given and name not in files | _UNSAID and value not in (None, [])
        if (word := " ".join(option_words(name, value)))
    ]
    if "atlas" in files:  # The user's own atlas has other sources.
        sentences = (each for each in sentences if each != ATLAS_SOURCES)
    opening = (
        f"The data were analysed with ribolex {__version__} (command {provenance.command}, seed "
        f"{provenance.options['seed']})."
    )
    closing = f"Options were at their defaults{f', but for {listed(changed)}' if changed else ''}."
    return " ".join(filter(None, [opening, *sentences, closing]))


def read_methods(accounts: Iterable[ReadAccount]) -> str:
    by_umi = "PCR copies were collapsed by their UMIs (directional method; Smith et al. 2017)."
    return by_umi * any(each.collapsed for each in accounts)


def motif_methods(found: StudyMotifs) -> Iterator[str]:
    if found.tested:
        yield (
            "Motifs were sought in part of the sequences and tested in the rest, at a family-wise "
            f"error rate of {ALPHA}."
        )
        yield describe_background(found)
    if any(each.structure for each in found.motifs):
        yield f"Sites were folded with ViennaRNA {version('viennarna')} (Lorenz et al. 2011)."


def study_methods(tables: AnalysisTables) -> Iterator[str]:
    study, analysis = tables.study, tables.analysis
    if crosslinking := study.detail(Crosslinking):
        yield read_methods(crosslinking.clip.reads)
        if picked := crosslinking.picked:
            against = ", against the input," * bool(crosslinking.input)
            yield f"Sites were picked from the crosslinks{against} at an FDR of {picked.fdr:g}."
    if not len(study):
        return
    for reason, count in study.positive_ledger.reasons():
        yield f"Of the {subjects_of(study)}, {count:,} had to be left out: {reason}."
    subjects, control = f"{study.bound.sum():,} {describe_sides(study)[0]}", study.control
    subjects += f" (the {describe_windows(study)})" * bool(study.detail(PeakWindows))
    cited = _CONTROL_SOURCES.get(control.method, "")
    cited *= control.method != "genomic" or bool(tables.region_counts)  # Matched on region type.
    yield f"The {subjects} were compared with {control.description}{cited}."
    yield from motif_methods(analysis.found)
    yield ATLAS_SOURCES * bool(analysis.found.similar)
    if fitted := analysis.fitted:
        kind, split = fitted.fit.kind, fitted.fit.split
        tested = f", and tested in {split.count} folds split by {split.basis}"
        tested *= bool(fitted.accuracy)
        yield f"The {kind} model{_MODEL_SOURCES.get(kind, '')} was fitted{tested}."
