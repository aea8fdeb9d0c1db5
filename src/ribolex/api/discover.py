"""The commands that run a study: `discover`, and its parts `motifs`, `dataset` and `train`."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.random import Generator

from ribolex.api.commands import Dataset, Demo, Discover, Motifs, Train
from ribolex.api.predictor import Predictor
from ribolex.api.running import Delivery, command, make_study, running, start_checksums, title_of
from ribolex.core.errors import InputError
from ribolex.core.progress import log
from ribolex.core.study import Study
from ribolex.genome.gene_sequences import unbound_letters
from ribolex.genome.peak_windows import PeakWindows
from ribolex.genome.reference import Reference
from ribolex.genome.repeats import Repeats, lay_repeats
from ribolex.inference.crossfit import Accuracy, CrossFit, Fitter, cross_fit, measure
from ribolex.inference.predictor import TrainedModel
from ribolex.io.folder import ResultFolder
from ribolex.io.motifs import read_motifs
from ribolex.io.output import blaming, optional_output
from ribolex.io.repeats import read_repeats
from ribolex.models import model_class
from ribolex.models.atlas.atlas import open_atlas, word_atlas
from ribolex.models.locator.model import Locator
from ribolex.report.controls import without_sites
from ribolex.results.outputs import When
from ribolex.results.study import StudyTables
from ribolex.study.folds import group, make_split
lazy from ribolex.api.results import Discovery, Motif, Result
lazy from ribolex.genome.simulate import simulate
lazy from ribolex.inference.analysis import Analysis, Fitted, analyse, with_structure
lazy from ribolex.report.study import study_page
lazy from ribolex.results.analysis import AnalysisTables

__all__ = ["dataset", "demo", "discover", "motifs", "train"]

_MODELS_WITH_FILES = {"contexts": When.CONTEXTS, "scaffolds": When.SCAFFOLDS, "hmm": When.HMM}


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
    return _search(Discovery, request, reference, index)


@command(Motifs)
def motifs(request: Motifs) -> Result:
    """Find the motifs and their contexts, with no model.

    Returns:
        The tables, figures and motifs, whether or not they were written.

    Example:
        >>> ribolex.motifs(bound, control=unbound).summary["signal"]
        True
    """
    return _search(Result, request)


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
    delivery = Delivery(Result, request, None, _kind_of_run(request))
    with running(request) as rng:
        start_checksums(request.inputs)
        study = make_study(request, rng=rng, may_be_empty=True)
        if not len(study):
            log.warning("%s There are no sequences to write.", without_sites(study))
        return delivery.deliver(StudyTables(study), None, _study=study)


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
    Delivery(Discovery, study, study.report, _kind_of_run(study))  # Only to check the folder.
    ResultFolder(inputs).write(files)
    log.info("Simulated %s in %s.", ", ".join(files), inputs)
    return run_discovery(study)


def _kind_of_run(request: Dataset | Motifs) -> When:
    study, searched = request.study, isinstance(request, Motifs)
    peaks = searched and study.reference.genome and not study.controls.coding_exons
    holds: dict[When, object] = {
        When.DATASET: not searched,
        When.SEARCH: searched,
        When.CROSSLINKS: study.counts.crosslinks,
        When.PICKED_SITES: study.counts.crosslinks and request.positives is None,
        When.PEAKS: peaks,
        When.GENES: peaks and study.reference.annotation,
        When.REPEATS: peaks and isinstance(request, Motifs) and request.repeats,
        When.CONDITIONS: peaks and study.controls.control is not None,
    }
    if isinstance(request, Discover):
        holds[When.MODEL | _MODELS_WITH_FILES.get(request.fitting.model, When.MODEL)] = True
    return When(sum(when.value for when, held in holds.items() if held))


def _search[Made: Result](
    kind: type[Made], request: Motifs, reference: Reference | None = None, index: str | None = None
) -> Made:
    """All of `motifs`, and with a model all of `discover`."""
    # Meet before the work whatever fault would otherwise show after it.
    delivery = Delivery(kind, request, request.report, _kind_of_run(request))
    start_checksums(request.inputs)
    if request.search.known:
        read_motifs(request.search.known)
    listed, repeats = read_repeats(request.repeats) if request.repeats else None, None
    open_atlas(request.atlas)
    with running(request) as rng:
        study, fitted = make_study(request, reference, rng=rng, may_be_empty=True), None
        study = group(study) if len(study) else study
        if listed and (peaks := study.detail(PeakWindows)):
            repeats = lay_repeats(listed, peaks.selection.axis, peaks.selection.windows.places)
        if len(study) and isinstance(request, Discover):
            fit, accuracy, model = fit_model(study, request, request.report.name, rng=rng)
            signal = bool(model.recipe.signal)
            explanation = model.members[0].explain(fit.folds(), signal=signal, rng=rng)
            fitted = Fitted(fit, model, accuracy, fit.sites(), explanation)
        tables, name = (
            AnalysisTables(_analyse(request, study, fitted, repeats)),
            request.report.name,
        )
        return delivery.deliver(
            tables,
            replace(study_page(name or title_of(request), tables, name), index=index),
            _study=study,
            motifs=[Motif.of(each.motif) for each in tables.analysis.found.motifs],
            model=Predictor.of(fitted.model) if fitted else None,
        )


def _analyse(
    request: Motifs, study: Study, fitted: Fitted | None, repeats: Repeats | None
) -> Analysis:
    """With generators of its own, so that the motifs are the same whatever model was fitted."""
    rng, atlas = np.random.default_rng(request.run.seed), open_atlas(request.atlas)
    words = word_atlas(atlas.words, atlas.names, atlas.proteins) if atlas else None
    words = replace(words, assay="eCLIP") if words and request.atlas is None else words
    analysis = analyse(study, request.search, fitted, atlas=words, repeats=repeats, rng=rng)
    if request.report.no_report or not len(study):
        return analysis
    return with_structure(analysis, rng=np.random.default_rng(request.run.seed))


FEWEST_RECORDS = 5


@command(Train)
def train(request: Train) -> Predictor:
    """Fit the model that `discover` would, with its thresholds for sites.

    Returns:
        The model, which can predict, scan and be saved.

    Example:
        >>> ribolex.train(bound, control=unbound).recipe.auroc > 0.9
        True
    """
    with running(request) as rng, optional_output(request.output, request.inputs) as stream:
        study = group(make_study(request, rng=rng))
        *_, model = fit_model(study, request, None, rng=rng, only_kept=True)
        if stream:
            stream.write(model.to_bytes())
    return Predictor.of(model)


def fit_model(
    study: Study,
    request: Train | Discover,
    name: str | None,
    *,
    rng: Generator,
    only_kept: bool = False,
) -> tuple[CrossFit, Accuracy | None, TrainedModel]:
    """Split a grouped study, cross-fit it, and measure the model on what each fold held out."""
    for side, ledger in (
        (study.labels, study.positive_ledger),
        (~study.labels, study.control_ledger),
    ):
        if side.sum() < FEWEST_RECORDS:
            raise InputError(
                f"{ledger.source}: {side.sum()} usable sequences are too few to fit a model. "
                f"It takes at least {FEWEST_RECORDS}, and a hundred or more to do well."
            )
    kind, peaks = model_class(request.fitting.model), study.detail(PeakWindows)
    split = make_split(study, request.fitting.fold_count(kind.folds), rng=rng)
    genes = unbound_letters(peaks.selection, kind.calibration_letters) if peaks else None
    fit = cross_fit(
        study,
        split,
        request.fitting.model,
        _fitter(request),
        rng=rng,
        genes=genes,
        only_kept=only_kept,
    )
    accuracy = measure(study, fit.scores, split=split, rng=rng)
    recipe = fit.recipe(
        accuracy,
        name=name or title_of(request),
        anchor=peaks.selection.anchor if peaks else None,
        space=request.study.reference.space,
    )
    return fit, accuracy, fit.predictor(recipe)


def _fitter(request: Train | Discover) -> Fitter:
    kind, device = model_class(request.fitting.model), request.run.device
    if kind is Locator and (atlas := open_atlas(request.atlas)):
        members = atlas.members
        return lambda study, rng: Locator.fit(
            study, request.fitting.locator, rng=rng, device=device, atlas=members
        )
    return lambda study, rng: kind.fit(study, request.fitting.own, rng=rng, device=device)
