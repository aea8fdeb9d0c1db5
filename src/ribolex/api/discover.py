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
from ribolex.genome.reference import Reference
from ribolex.genome.simulate import simulate
from ribolex.inference.analysis import Analysis, Fitted, analyse, with_structure
from ribolex.io.folder import ResultFolder
from ribolex.io.motifs import read_motifs
from ribolex.io.output import blaming
from ribolex.io.text import MODEL_NAME
from ribolex.models.atlas.atlas import open_atlas
from ribolex.models.atlas.words import word_atlas
from ribolex.report.part import Page, Part
from ribolex.report.study import dataset_part, siteless_page, study_page
from ribolex.study.splits.groups import group

__all__ = ["dataset", "demo", "discover", "motifs"]

_DATASET_FILES = ("positive.fa", "control.fa", "skipped.tsv")
_MOTIF_FILES = (
    "report.html",
    "motifs.meme",
    "motifs.tsv",
    "context.tsv",
    "pairs.tsv",
    "structure.tsv",
    "skipped.tsv",
    "motif_sites.bed",
    "words.tsv",
)
_MODEL_FILES = ("sites.bed", "scores.tsv", MODEL_NAME)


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
    folder = _start(request, (*_MOTIF_FILES, *_MODEL_FILES))
    with running(request) as rng:
        study = make_study(request, reference, rng=rng, may_be_empty=True)
        if not len(study):
            return deliver(Discovery(*_without_sites(request, study, index), model=None), folder)
        study = group(study)
        fit, accuracy, model = fit_model(study, request, request.name, rng=rng)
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
    folder = _start(request, _MOTIF_FILES)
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
    folder = open_folder(request, _DATASET_FILES)
    with running(request) as rng:
        start_checksums(request.inputs)
        study = make_study(request, rng=rng, may_be_empty=True)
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
    open_folder(request, (*_MOTIF_FILES, *_MODEL_FILES))
    with blaming("the temporary folder"), TemporaryDirectory() as scratch:
        made = simulate(Path(scratch), rng=np.random.default_rng(request.seed))
        files = {path.name: path.read_bytes() for path in made}
    inputs = Path(request.output or "", "input")
    ResultFolder(inputs).write(files)
    log.info("Simulated %s in %s.", ", ".join(files), inputs)
    peaks, genome, annotation = (inputs / name for name in files)
    options = {name: getattr(request, name) for name in request.given}
    return discover(peaks, genome=genome, annotation=annotation, **options)


def _start(request: Motifs, names: tuple[str, ...]) -> ResultFolder | None:
    """Meet before the work whatever fault would otherwise show after it."""
    folder = open_folder(request, names)
    start_checksums(request.inputs)
    if request.known:
        read_motifs(request.known)
    return folder


def _analyse(request: Motifs, study: Study, fitted: Fitted | None = None) -> Analysis:
    """With a generator of its own, so that the motifs are the same whatever model was fitted."""
    rng = np.random.default_rng(request.seed)
    atlas = open_atlas(request.atlas)
    words = atlas and word_atlas(atlas.words, atlas.names, atlas.proteins)
    return analyse(study, request, fitted, atlas=words, repeats=request.repeats, rng=rng)


def _without_sites(
    request: Motifs, study: Study, index: str | None = None
) -> tuple[Part, Page | None, Sequence[str], Study]:
    page = siteless_page(request.name or title_of(request), study, provenance_of(request))
    shown = None if request.no_report else replace(page, index=index)
    return page.part, shown, request.figure_formats, study


def _contents(
    request: Motifs, analysis: Analysis, index: str | None = None
) -> tuple[Part, Page | None, Sequence[str], Study, list[Motif]]:
    if not request.no_report:
        analysis = with_structure(analysis, rng=np.random.default_rng(request.seed))
    page = study_page(request.name or title_of(request), analysis, provenance_of(request))
    found = [Motif.of(each.motif) for each in analysis.found.motifs]
    shown = None if request.no_report else replace(page, index=index)
    return page.part, shown, request.figure_formats, analysis.study, found
