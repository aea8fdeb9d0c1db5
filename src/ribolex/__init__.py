"""What an RNA-binding protein binds, where, and in what context.

There is a function for each command, and each of the command's options is a keyword:

    result = ribolex.discover("peaks.bed", genome="hg38.fa", annotation="genes.gtf", output="out")
    ribolex.predict(result.model, ["AGCUGCAUGCUUAGGAUCCAUGGA"])
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ribolex._version import __version__ as __version__

if TYPE_CHECKING:
    from ribolex.api.annotate import Annotation as Annotation
    from ribolex.api.annotate import annotate as annotate
    from ribolex.api.atlas import atlas_build as atlas_build
    from ribolex.api.atlas import atlas_list as atlas_list
    from ribolex.api.batch import batch as batch
    from ribolex.api.cache import cache as cache
    from ribolex.api.compare import compare as compare
    from ribolex.api.discover import dataset as dataset
    from ribolex.api.discover import demo as demo
    from ribolex.api.discover import discover as discover
    from ribolex.api.discover import motifs as motifs
    from ribolex.api.evaluate import evaluate as evaluate
    from ribolex.api.inspect import Inspection as Inspection
    from ribolex.api.inspect import inspect as inspect
    from ribolex.api.predict import predict as predict
    from ribolex.api.predictor import Predictor as Predictor
    from ribolex.api.predictor import load_model as load_model
    from ribolex.api.results import Discovery as Discovery
    from ribolex.api.results import Motif as Motif
    from ribolex.api.results import Result as Result
    from ribolex.api.rnamap import MapResult as MapResult
    from ribolex.api.rnamap import rnamap as rnamap
    from ribolex.api.scan import scan as scan
    from ribolex.api.train import train as train
    from ribolex.api.variants import variants as variants
    from ribolex.core.errors import BatchError as BatchError
    from ribolex.core.errors import DeviceError as DeviceError
    from ribolex.core.errors import InputError as InputError
    from ribolex.core.errors import OutputError as OutputError
    from ribolex.core.errors import RibolexError as RibolexError
    from ribolex.core.errors import UsageError as UsageError
    from ribolex.core.sequences import Sequences as Sequences
    from ribolex.inference.predictor import Recipe as Recipe
    from ribolex.plot.figure import Figure as Figure

# Each name is imported when it is first used, so that `import ribolex` costs nothing.
_MODULES = {
    "Annotation": "ribolex.api.annotate",
    "annotate": "ribolex.api.annotate",
    "atlas_build": "ribolex.api.atlas",
    "atlas_list": "ribolex.api.atlas",
    "batch": "ribolex.api.batch",
    "cache": "ribolex.api.cache",
    "compare": "ribolex.api.compare",
    "dataset": "ribolex.api.discover",
    "demo": "ribolex.api.discover",
    "discover": "ribolex.api.discover",
    "motifs": "ribolex.api.discover",
    "evaluate": "ribolex.api.evaluate",
    "Inspection": "ribolex.api.inspect",
    "inspect": "ribolex.api.inspect",
    "predict": "ribolex.api.predict",
    "Predictor": "ribolex.api.predictor",
    "load_model": "ribolex.api.predictor",
    "Discovery": "ribolex.api.results",
    "Motif": "ribolex.api.results",
    "Result": "ribolex.api.results",
    "MapResult": "ribolex.api.rnamap",
    "rnamap": "ribolex.api.rnamap",
    "scan": "ribolex.api.scan",
    "train": "ribolex.api.train",
    "variants": "ribolex.api.variants",
    "BatchError": "ribolex.core.errors",
    "DeviceError": "ribolex.core.errors",
    "InputError": "ribolex.core.errors",
    "OutputError": "ribolex.core.errors",
    "RibolexError": "ribolex.core.errors",
    "UsageError": "ribolex.core.errors",
    "Sequences": "ribolex.core.sequences",
    "Recipe": "ribolex.inference.predictor",
    "Figure": "ribolex.plot.figure",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'ribolex' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
