"""The commands that make a study's folder: `discover`, and its parts `motifs` and `dataset`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ribolex.api.commands import Dataset, Demo, Discover, Motifs
from ribolex.api.predictor import Predictor
from ribolex.api.results import Discovery, Motif, Result, deliver, open_folder
from ribolex.api.running import command, running
from ribolex.api.studies import make_study, provenance_of, start_checksums, title_of
from ribolex.api.train import fit_model
from ribolex.core.progress import log
from ribolex.core.study import Study
from ribolex.genome.clip_library import SITES_NAME
from ribolex.genome.reference import Reference
from ribolex.genome.simulate import simulate
from ribolex.inference.analysis import Analysis, Fitted, analyse, with_structure
from ribolex.io.folder import ResultFolder
from ribolex.io.motifs import read_motifs
from ribolex.io.output import blaming
from ribolex.io.sequences import kind_of
from ribolex.io.source import MODEL_NAME, Source
from ribolex.models.atlas.atlas import open_atlas
from ribolex.models.atlas.words import word_atlas
from ribolex.report.crosslinks import without_sites
from ribolex.report.part import Page, Part
from ribolex.report.study import dataset_part, siteless_page, study_page
from ribolex.study.folds import group

__all__ = ["dataset", "demo", "discover", "motifs"]

_MODEL_FILES = {
    "locator": "",
    "contexts": "contexts.tsv regions.bed stages.tsv tuning.tsv context_motifs.meme "
    "positive_contexts.fa negative_contexts.fa",
    "scaffolds": "scaffolds.json scaffolds.meme",
    "hmm": "topology.json topology.dot branches.tsv",
}


@command(Discover)
def discover(request: Discover) -> Discovery:
    """Find what a protein binds, where and in what context, and fit a model of it.

    Peaks and sequences may be files or Polars or pandas frames, and sequences also a list or a
    dict of strings.

    Returns:
        The tables, figures, motifs and model, whether or not they were written.

    Example:
        >>> result = ribolex.discover(bound, control=unbound)
        >>> result.summary["heldout"]["auroc"] > 0.9
        True
        >>> result.scores.columns
        ['name', 'label', 'score', 'fold', 'counted']
    """
    return run_discovery(request)


def run_discovery(
    request: Discover, reference: Reference | None = None, index: str | None = None
) -> Discovery:
    """A row of a batch shares its `reference`, and its report links to the `index`."""
    folder = _start(request)
    with running(request) as rng:
        study = make_study(request, reference, rng=rng, may_be_empty=True)
        if not len(study):
            return deliver(Discovery(*_without_sites(request, study, index), model=None), folder)
        study = group(study)
        fit, accuracy, model = fit_model(study, request, request.report.name, rng=rng)
        explanation = model.members[0].explain(
            fit.folds(), signal=bool(model.recipe.signal), rng=rng
        )
        fitted = Fitted(fit, model, accuracy, fit.sites(), explanation)
        analysis = _analyse(request, study, fitted)
        result = Discovery(*_contents(request, analysis, index), model=Predictor.of(model))
        deliver(result, folder)
    return result


@command(Motifs)
def motifs(request: Motifs) -> Result:
    """Find the motifs and their contexts, with no model.

    Returns:
        The tables, figures and motifs, whether or not they were written.

    Example:
        >>> ribolex.motifs(bound, control=unbound).summary["signal"]
        True
    """
    folder = _start(request)
    with running(request) as rng:
        study = make_study(request, rng=rng, may_be_empty=True)
        if not len(study):
            return deliver(Result(*_without_sites(request, study)), folder)
        analysis = _analyse(request, group(study))
        result = Result(*_contents(request, analysis))
        deliver(result, folder)
    return result


@command(Dataset)
def dataset(request: Dataset) -> Result:
    """Make a study's sequences and their controls, for use elsewhere.

    Returns:
        A result whose `study.positives` and `study.controls` are the sequences.

    Example:
        >>> study = ribolex.dataset(bound).study
        >>> study.control.method, len(study.controls) == len(bound)
        ('shuffle', True)
    """
    folder = open_folder(request, _file_names(request))
    with running(request) as rng:
        start_checksums(request.inputs)
        study = make_study(request, rng=rng, may_be_empty=True)
        if not len(study):
            log.warning("%s There are no sequences to write.", without_sites(study))
        result = Result(dataset_part(study, provenance_of(request)), None, (), study)
        deliver(result, folder)
    return result


@command(Demo)
def demo(request: Demo) -> Discovery:
    """Simulate a genome, its genes and peaks in `output/input`, and run `discover` on them.

    Without `output`, the folder is `ribolex-demo`.

    Returns:
        What `discover` does.
    """
    request = request.with_defaults(output=Demo.default_output)
    with blaming("the temporary folder"), TemporaryDirectory() as scratch:
        made = simulate(Path(scratch), rng=np.random.default_rng(request.run.seed))
        files = {path.name: path.read_bytes() for path in made}
    inputs = Path(request.output or "", "input")
    peaks, genome, annotation = (inputs / name for name in files)
    options = {"name": "DemoRBP"} | request.given_values()
    study = Discover.parse(peaks, genome=genome, annotation=annotation, **options)
    open_folder(study, _file_names(study))
    ResultFolder(inputs).write(files)
    log.info("Simulated %s in %s.", ", ".join(files), inputs)
    return run_discovery(study)


def _file_names(request: Dataset | Motifs) -> list[str]:
    """What the command may write, apart from its figures."""
    peaks = request.study.reference.genome and not request.study.controls.coding_exons
    picked = request.study.counts.crosslinks and request.positives is None
    groups: dict[str, object] = {"skipped.tsv": True, SITES_NAME: picked}
    if isinstance(request, Dataset):
        groups["positive.fa control.fa"] = True
    else:
        groups |= {
            "motifs.meme motifs.tsv context.tsv pairs.tsv motif_sites.bed words.tsv": True,
            "report.html structure.tsv": not request.report.no_report,
            "peaks.tsv": peaks,
            "genes.tsv profiles.tsv motif_profiles.tsv": peaks
            and request.study.reference.annotation,
            "repeats.tsv": peaks and request.repeats,
            "shared.bed only_positive.bed only_control.bed control_motifs.meme control_motifs.tsv "
            "control_context.tsv control_pairs.tsv": peaks
            and request.study.controls.control is not None,
        }
    if isinstance(request, Discover):
        groups[f"sites.bed scores.tsv {MODEL_NAME} {_MODEL_FILES[request.fitting.model]}"] = True
    return [name for names, written in groups.items() if written for name in names.split()]


def _start(request: Motifs) -> ResultFolder | None:
    """Meet before the work whatever fault would otherwise show after it."""
    folder = open_folder(request, _file_names(request))
    start_checksums(request.inputs)
    if request.search.known:
        read_motifs(request.search.known)
    if request.repeats:
        kind_of(Source.of(request.repeats))
    open_atlas(request.atlas)
    return folder


def _analyse(request: Motifs, study: Study, fitted: Fitted | None = None) -> Analysis:
    """With a generator of its own, so that the motifs are the same whatever model was fitted."""
    rng = np.random.default_rng(request.run.seed)
    atlas = open_atlas(request.atlas)
    words = word_atlas(atlas.words, atlas.names, atlas.proteins) if atlas else None
    return analyse(study, request.search, fitted, atlas=words, repeats=request.repeats, rng=rng)


def _without_sites(
    request: Motifs, study: Study, index: str | None = None
) -> tuple[Part, Page | None, Sequence[str], Study]:
    page = siteless_page(request.report.name or title_of(request), study, provenance_of(request))
    shown = None if request.report.no_report else replace(page, index=index)
    return page.part, shown, request.report.figure_formats, study


def _contents(
    request: Motifs, analysis: Analysis, index: str | None = None
) -> tuple[Part, Page | None, Sequence[str], Study, list[Motif]]:
    if not request.report.no_report:
        analysis = with_structure(analysis, rng=np.random.default_rng(request.run.seed))
    page = study_page(request.report.name or title_of(request), analysis, provenance_of(request))
    found = [Motif.of(each.motif) for each in analysis.found.motifs]
    shown = None if request.report.no_report else replace(page, index=index)
    return page.part, shown, request.report.figure_formats, analysis.study, found
