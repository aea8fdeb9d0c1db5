"""What an RNA-binding protein binds, where, and in what context.

There is a function for each command, and each of the command's options is a keyword:

    result = ribolex.discover("peaks.bed", genome="hg38.fa", annotation="genes.gtf", output="out")
    ribolex.predict(result.model, ["AGCUGCAUGCUUAGGAUCCAUGGA"])
"""

from ribolex._version import __version__ as __version__
lazy from ribolex.api.annotate import annotate
lazy from ribolex.api.atlas import atlas_build, atlas_list
lazy from ribolex.api.batch import batch
lazy from ribolex.api.cache import cache
lazy from ribolex.api.compare import compare
lazy from ribolex.api.count import count
lazy from ribolex.api.diff import diff
lazy from ribolex.api.discover import dataset, demo, discover, motifs, train
lazy from ribolex.api.predict import evaluate, predict
lazy from ribolex.api.predictor import Inspection, Predictor, inspect, load_model
lazy from ribolex.api.results import (
    Annotation,
    BatchResult,
    DiffResult,
    Discovery,
    MapResult,
    Motif,
    Result,
    load,
)
lazy from ribolex.api.rnamap import rnamap
lazy from ribolex.api.scan import scan
lazy from ribolex.api.variants import variants
lazy from ribolex.api.view import View, view
lazy from ribolex.core.errors import (
    BatchError,
    DeviceError,
    InputError,
    OutputError,
    RibolexError,
    UsageError,
)
lazy from ribolex.core.sequences import Sequences
lazy from ribolex.inference.predictor import Recipe
lazy from ribolex.plot.figure import Figure

__all__ = [
    "Annotation",
    "BatchError",
    "BatchResult",
    "DeviceError",
    "DiffResult",
    "Discovery",
    "Figure",
    "InputError",
    "Inspection",
    "MapResult",
    "Motif",
    "OutputError",
    "Predictor",
    "Recipe",
    "Result",
    "RibolexError",
    "Sequences",
    "UsageError",
    "View",
    "annotate",
    "atlas_build",
    "atlas_list",
    "batch",
    "cache",
    "compare",
    "count",
    "dataset",
    "demo",
    "diff",
    "discover",
    "evaluate",
    "inspect",
    "load",
    "load_model",
    "motifs",
    "predict",
    "rnamap",
    "scan",
    "train",
    "variants",
    "view",
]
