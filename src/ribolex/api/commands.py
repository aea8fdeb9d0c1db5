"""The table of commands: what each takes and writes. It imports nothing heavy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ribolex.api.options import Options
from ribolex.api.settings import BatchSettings, InputSettings, ModelSettings
from ribolex.options.applying import CompareSettings, ScanSettings, VariantSettings
from ribolex.options.base import RunSettings, Settings
from ribolex.options.motifs import MotifSettings
from ribolex.options.study import ControlSettings, ExonSettings, PeakSettings, ReferenceSettings


class Argument(NamedTuple):
    """A parameter of the command's function. `nargs` is as in argparse."""

    name: str
    help: str
    nargs: Literal["?", "*", "+"] | None = None


@dataclass(frozen=True)
class Command:
    summary: str
    example: str
    arguments: tuple[Argument, ...]
    settings: tuple[type[Settings], ...]
    writes: str
    default_output: str | None = None
    """What the command line passes as `output` without `-o`; with None, `-o` is required."""

    def parse(self, options: Mapping[str, Any]) -> Options:
        return Options(options, (*self.settings, RunSettings))


_POSITIVES = Argument(
    "positives",
    "FASTA, a table with a sequence column, or peaks with --genome (several files are replicates)",
    "*",
)
_MODEL = Argument("model", "a model file from train or discover")
_STUDY = (ReferenceSettings, ControlSettings, InputSettings, PeakSettings, ExonSettings)
_DISCOVERY = (*_STUDY, MotifSettings, ModelSettings)

COMMANDS = {
    "demo": Command(
        "Simulate a small CLIP experiment and run discover on it.",
        "ribolex demo -o ribolex-demo",
        (),
        (),
        "the folder for the simulated files and the results",
        "ribolex-demo",
    ),
    "discover": Command(
        "Run a whole study: controls, a model, sites, motifs and a report.",
        "ribolex discover peaks.bed --genome hg38.fa --annotation genes.gtf -o out",
        (_POSITIVES,),
        _DISCOVERY,
        "the folder for the results",
    ),
    "motifs": Command(
        "Find only the motifs and their contexts, with no model.",
        "ribolex motifs bound.fa --control unbound.fa -o out",
        (_POSITIVES,),
        (*_STUDY, MotifSettings),
        "the folder for the results",
    ),
    "dataset": Command(
        "Write only the positives and their controls, as FASTA.",
        "ribolex dataset peaks.bed --genome hg38.fa --annotation genes.gtf -o data",
        (_POSITIVES,),
        _STUDY,
        "the folder for the sequences",
    ),
    "train": Command(
        "Fit only the model.",
        "ribolex train bound.fa --control unbound.fa -o model.safetensors",
        (_POSITIVES,),
        (*_STUDY, ModelSettings),
        "the model file",
    ),
    "predict": Command(
        "Score sequences, and find the strongest site of each.",
        "ribolex predict model.safetensors sequences.fa -o scores.tsv",
        (_MODEL, Argument("sequences", "FASTA, or a table with a sequence column")),
        (),
        "the table",
        "-",
    ),
    "evaluate": Command(
        "Measure how well a model tells new positives from controls.",
        "ribolex evaluate model.safetensors bound.fa --control unbound.fa",
        (_MODEL, _POSITIVES),
        _STUDY,
        "the JSON file",
        "-",
    ),
    "scan": Command(
        "Find the sites of a model or of motifs, in sequences or in every gene.",
        "ribolex scan model.safetensors --genome hg38.fa --annotation genes.gtf -o sites.bed",
        (
            Argument("model", "a model file, or a file of motifs"),
            Argument("sequences", "FASTA or a table; without it, every gene is scanned", "?"),
        ),
        (ReferenceSettings, ScanSettings),
        "the BED file",
        "-",
    ),
    "compare": Command(
        "Find each motif's best matches in a library.",
        "ribolex compare out/motifs.meme library.meme",
        (Argument("motifs", "a file of motifs"), Argument("library", "a file of known motifs")),
        (CompareSettings,),
        "the table",
        "-",
    ),
    "variants": Command(
        "Score how variants change binding.",
        "ribolex variants calls.vcf --models model.safetensors --genome hg38.fa "
        "--annotation genes.gtf",
        (
            Argument("variants", "a VCF, or a table of reference and mutant sequences"),
            Argument("--models", "model files", "+"),
        ),
        (ReferenceSettings, VariantSettings),
        "the table",
        "-",
    ),
    "batch": Command(
        "Run discover for every row of a table, here or on a cluster.",
        "ribolex batch experiments.tsv --genome hg38.fa --annotation genes.gtf -o all",
        (Argument("manifest", "a table with the columns name and positives, and any options"),),
        (BatchSettings, *_DISCOVERY),
        "the folder for index.html and a folder for each row",
    ),
}
