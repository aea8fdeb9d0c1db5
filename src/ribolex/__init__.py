"""What an RNA-binding protein binds, where, and in what context.

There is a function for each command, and each of the command's options is a keyword:

    result = ribolex.discover("peaks.bed", genome="hg38.fa", annotation="genes.gtf", output="out")
    ribolex.predict(result.model, ["AGCUGCAUGCUUAGGAUCCAUGGA"])
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ribolex._version import __version__ as __version__

if TYPE_CHECKING:
    from ribolex.api.batch import batch as batch
    from ribolex.api.compare import compare as compare
    from ribolex.api.dataset import dataset as dataset
    from ribolex.api.demo import demo as demo
    from ribolex.api.discover import discover as discover
    from ribolex.api.evaluate import evaluate as evaluate
    from ribolex.api.inputs import load_model as load_model
    from ribolex.api.inspect import inspect as inspect
    from ribolex.api.motifs import motifs as motifs
    from ribolex.api.predict import predict as predict
    from ribolex.api.results import Result as Result
    from ribolex.api.scan import scan as scan
    from ribolex.api.train import train as train
    from ribolex.api.variants import variants as variants
    from ribolex.core.errors import BatchError as BatchError
    from ribolex.core.errors import InputError as InputError
    from ribolex.core.errors import OutputError as OutputError
    from ribolex.core.errors import RibolexError as RibolexError
    from ribolex.core.errors import UsageError as UsageError
    from ribolex.core.motif import Motif as Motif
    from ribolex.core.sequences import Sequences as Sequences
    from ribolex.inference.predictor import Predictor as Predictor

# Each name is imported when it is first used, so that `import ribolex` costs nothing.
_MODULES = {
    "Predictor": "inference.predictor",
    "BatchError": "core.errors",
    "InputError": "core.errors",
    "OutputError": "core.errors",
    "RibolexError": "core.errors",
    "UsageError": "core.errors",
    "Motif": "core.motif",
    "Sequences": "core.sequences",
    "Result": "api.results",
    "batch": "api.batch",
    "compare": "api.compare",
    "dataset": "api.dataset",
    "demo": "api.demo",
    "discover": "api.discover",
    "evaluate": "api.evaluate",
    "inspect": "api.inspect",
    "load_model": "api.inputs",
    "motifs": "api.motifs",
    "predict": "api.predict",
    "scan": "api.scan",
    "train": "api.train",
    "variants": "api.variants",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'ribolex' has no attribute {name!r}")
    return getattr(import_module(f"ribolex.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_MODULES)
