# Made by scripts/make_docs.py
from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import polars as pl

from ribolex._version import __version__ as __version__
from ribolex.api.commands import ModelInput, Models, MotifInput, Positives, VariantInput
from ribolex.api.predictor import Inspection as Inspection
from ribolex.api.predictor import Predictor as Predictor
from ribolex.api.predictor import inspect as inspect
from ribolex.api.predictor import load_model as load_model
from ribolex.api.results import Annotation as Annotation
from ribolex.api.results import BatchResult as BatchResult
from ribolex.api.results import DiffResult as DiffResult
from ribolex.api.results import Discovery as Discovery
from ribolex.api.results import MapResult as MapResult
from ribolex.api.results import Motif as Motif
from ribolex.api.results import Result as Result
from ribolex.api.results import load as load
from ribolex.api.view import View as View
from ribolex.core.errors import BatchError as BatchError
from ribolex.core.errors import DeviceError as DeviceError
from ribolex.core.errors import InputError as InputError
from ribolex.core.errors import OutputError as OutputError
from ribolex.core.errors import RibolexError as RibolexError
from ribolex.core.errors import UsageError as UsageError
from ribolex.core.sequences import Sequences as Sequences
from ribolex.inference.predictor import Recipe as Recipe
from ribolex.io.output import Destination
from ribolex.io.source import Frame, PathLike
from ribolex.options.study import SequenceInput
from ribolex.plot.figure import Figure as Figure

class _RunSettings(TypedDict, total=False):
    seed: int
    threads: int | None
    device: str

class _ReferenceSettings(TypedDict, total=False):
    genome: PathLike | None
    annotation: PathLike | Sequence[PathLike] | None
    space: str

class _ControlSettings(TypedDict, total=False):
    control: SequenceInput | None
    control_method: str | None
    gc_strata: int
    genetic_code: int
    alphabet: str
    coding_exons: bool
    nonredundant: bool | None
    min_exon_length: int
    max_exon_length: int

class _PeakSettings(TypedDict, total=False):
    columns: str | None
    window: int
    anchor: str
    merge_distance: int | None
    min_replicates: int
    top: int | None
    exclude: PathLike | None
    regions: Sequence[str]

class _PeakFilters(TypedDict, total=False):
    min_log2fc: float | None
    min_log10p: float | None
    min_peak_score: float | None
    all_peaks: bool

class _CrosslinkSettings(TypedDict, total=False):
    crosslinks: Sequence[PathLike | Frame]
    input_crosslinks: Sequence[PathLike | Frame]
    site_fdr: float

class _MotifSettings(TypedDict, total=False):
    known: PathLike | None
    min_width: int
    max_width: int
    max_motifs: int

class _ReportSettings(TypedDict, total=False):
    name: str | None
    figure_formats: Sequence[str]
    no_report: bool

class _ModelSettings(TypedDict, total=False):
    model: str
    folds: int | str | None

class _LocatorSettings(TypedDict, total=False):
    locator_channels: int
    locator_steps: int | None

class _ContextsSettings(TypedDict, total=False):
    target_size: int
    target_stride: int
    target_gap: int
    flank_size: int
    flank_stride: int
    flank_span: int
    architecture: str
    embedding_size: int
    hidden_units: int
    context_batch: int
    context_epochs: int
    epoch_contexts: int
    tune: int
    relabel: str
    relabel_threshold: float
    relabel_rounds: int
    relabel_stop: str
    converged_share: float
    overfitting_gap: float
    keep_round: str
    bag_score: str
    list_contexts: str

class _ScaffoldsSettings(TypedDict, total=False):
    scaffold_matrices: int
    max_scaffolds: int
    scaffold_rounds: int

class _HmmSettings(TypedDict, total=False):
    topology: str
    states: int
    hmm_starts: int
    sizes_past_best: int
    transition_smoothing: float
    convergence_radius: float

class _MapSettings(TypedDict, total=False):
    max_fdr: float
    min_change: float
    samples: Sequence[str]
    permutations: int
    control_rate: float

class _Demo(_RunSettings, total=False):
    output: Destination | None

class _Count(_RunSettings, total=False):
    output: Destination | None
    protocol: str
    umi: str
    min_mapq: int
    genome: PathLike | None
    annotation: PathLike | Sequence[PathLike] | None

class _Discover(
    _RunSettings,
    _ReferenceSettings,
    _ControlSettings,
    _PeakSettings,
    _PeakFilters,
    _CrosslinkSettings,
    _MotifSettings,
    _ReportSettings,
    _ModelSettings,
    _LocatorSettings,
    _ContextsSettings,
    _ScaffoldsSettings,
    _HmmSettings,
    total=False,
):
    output: Destination | None
    repeats: PathLike | None
    atlas: PathLike | None

class _Motifs(
    _RunSettings,
    _ReferenceSettings,
    _ControlSettings,
    _PeakSettings,
    _PeakFilters,
    _CrosslinkSettings,
    _MotifSettings,
    _ReportSettings,
    total=False,
):
    output: Destination | None
    repeats: PathLike | None
    atlas: PathLike | None

class _Dataset(
    _RunSettings,
    _ReferenceSettings,
    _ControlSettings,
    _PeakSettings,
    _PeakFilters,
    _CrosslinkSettings,
    total=False,
):
    output: Destination | None

class _Train(
    _RunSettings,
    _ReferenceSettings,
    _ControlSettings,
    _PeakSettings,
    _PeakFilters,
    _CrosslinkSettings,
    _ModelSettings,
    _LocatorSettings,
    _ContextsSettings,
    _ScaffoldsSettings,
    _HmmSettings,
    total=False,
):
    output: Destination | None
    atlas: PathLike | None

class _Predict(_RunSettings, total=False):
    output: Destination | None
    columns: str | None
    atlas: PathLike | None

class _Evaluate(
    _RunSettings,
    _ReferenceSettings,
    _ControlSettings,
    _PeakSettings,
    _PeakFilters,
    _CrosslinkSettings,
    total=False,
):
    output: Destination | None
    atlas: PathLike | None

class _FindSites(_RunSettings, _ReferenceSettings, total=False):
    output: Destination | None
    control_rate: float
    track: Destination | None
    background: Sequence[float]
    columns: str | None
    atlas: PathLike | None

class _Compare(_RunSettings, total=False):
    output: Destination | None
    matches: int
    aggregate: bool
    random_sets: int
    scaffold_weight: float

class _ScoreVariants(_RunSettings, _ReferenceSettings, total=False):
    output: Destination | None
    null_variants: int
    skipped: Destination | None
    columns: str | None
    atlas: PathLike | None

class _Diff(_RunSettings, _PeakFilters, _MotifSettings, _ReportSettings, total=False):
    output: Destination | None
    genome: PathLike | None
    annotation: PathLike | Sequence[PathLike] | None
    reference: str | None
    peaks: Sequence[PathLike | Frame] | PathLike | Frame
    max_fdr: float
    columns: str | None
    atlas: PathLike | None

class _MapEvents(_RunSettings, _MapSettings, _PeakFilters, _ReportSettings, total=False):
    output: Destination | None
    motifs: MotifInput | None
    model: MotifInput | None
    peaks: Sequence[PathLike | Frame] | PathLike | Frame
    crosslinks: Sequence[PathLike] | PathLike
    genome: PathLike | None
    annotation: PathLike | Sequence[PathLike] | None
    columns: str | None
    event_type: str | None
    peak_columns: str | None
    atlas: PathLike | None

class _Annotate(_RunSettings, _ReferenceSettings, _ReportSettings, total=False):
    output: Destination | None
    models: Models | None
    genes: Sequence[str]
    control_rate: float
    top: int | None
    columns: str | None
    atlas: PathLike | None

class _ViewGene(_RunSettings, _ReferenceSettings, _PeakFilters, total=False):
    output: Destination | None
    models: Models | None
    samples: Frame | PathLike | None
    crosslinks: Sequence[PathLike | Frame]
    peaks: Sequence[PathLike | Frame]
    normalize: str
    smooth: int | None
    transcripts: int
    control_rate: float | None
    name: str | None
    columns: str | None
    atlas: PathLike | None

class _AtlasList(_RunSettings, total=False):
    output: Destination | None
    atlas: PathLike | None

class _AtlasBuild(_RunSettings, total=False):
    output: Destination | None
    genome: PathLike | None
    annotation: PathLike | Sequence[PathLike] | None
    anchor: str
    hold_out: Sequence[str]
    epochs: float
    network: PathLike | None
    in_vitro: PathLike | None
    credit: str

class _Batch(
    _RunSettings,
    _ReferenceSettings,
    _ControlSettings,
    _PeakSettings,
    _PeakFilters,
    _CrosslinkSettings,
    _MotifSettings,
    _ReportSettings,
    _ModelSettings,
    _LocatorSettings,
    _ContextsSettings,
    _ScaffoldsSettings,
    _HmmSettings,
    total=False,
):
    output: Destination | None
    scheduler: str | None
    workers: int | None
    repeats: PathLike | None
    atlas: PathLike | None

class _Cache(_RunSettings, total=False):
    output: Destination | None
    clear: bool

def demo(**options: Unpack[_Demo]) -> Discovery:
    """Simulate a small CLIP experiment and run discover on it."""

def count(reads: PathLike | Sequence[PathLike], **options: Unpack[_Count]) -> pl.DataFrame | None:
    """Count the cDNAs at each crosslink, from aligned reads."""

def discover(positives: Positives = None, **options: Unpack[_Discover]) -> Discovery:
    """Run a whole study: controls, a model, sites, motifs and a report."""

def motifs(positives: Positives = None, **options: Unpack[_Motifs]) -> Result:
    """Find only the motifs and their contexts, with no model."""

def dataset(positives: Positives = None, **options: Unpack[_Dataset]) -> Result:
    """Write only the bound sequences and their controls, as FASTA."""

def train(positives: Positives = None, **options: Unpack[_Train]) -> Predictor:
    """Fit only the model."""

def predict(
    model: ModelInput, sequences: SequenceInput, **options: Unpack[_Predict]
) -> pl.DataFrame:
    """Score sequences, and find the strongest site of each."""

def evaluate(
    model: ModelInput, positives: Positives = None, **options: Unpack[_Evaluate]
) -> dict[str, Any]:
    """Measure how well a model tells new peaks or sequences from their controls."""

def scan(
    model: Models, sequences: SequenceInput | None = None, **options: Unpack[_FindSites]
) -> pl.DataFrame | None:
    """Find the sites of models or of motifs, in sequences or in every gene."""

def compare(motifs: MotifInput, library: MotifInput, **options: Unpack[_Compare]) -> pl.DataFrame:
    """Find each motif's best matches in a library."""

def variants(
    variants: VariantInput, models: Models, **options: Unpack[_ScoreVariants]
) -> pl.DataFrame:
    """Score how variants change binding."""

def diff(samples: PathLike | Frame, **options: Unpack[_Diff]) -> DiffResult:
    """Find the sites that change between two conditions, and what sets them apart."""

def rnamap(events: PathLike | Frame, **options: Unpack[_MapEvents]) -> MapResult:
    """Draw an RNA map: binding around the exons that a protein regulates."""

def annotate(sequences: SequenceInput | None = None, **options: Unpack[_Annotate]) -> Annotation:
    """Find which proteins bind an RNA, and where."""

def view(gene: str, **options: Unpack[_ViewGene]) -> View:
    """Draw one gene or region, with crosslinks, peaks and predicted sites."""

def atlas_list(file: PathLike | None = None, **options: Unpack[_AtlasList]) -> pl.DataFrame:
    """List the atlas's experiments, with their motifs and accuracy."""

def atlas_build(manifest: PathLike | Frame, **options: Unpack[_AtlasBuild]) -> pl.DataFrame:
    """Build an atlas from your own experiments, of any species."""

def batch(manifest: PathLike | Frame, **options: Unpack[_Batch]) -> pl.DataFrame:
    """Run discover for every row of a table, here or on a cluster."""

def cache(**options: Unpack[_Cache]) -> dict[str, Any]:
    """Show or empty the cache of parsed annotations and packed genomes."""
