"""The commands. Each is a dataclass of its inputs and options, and so its function's signature."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from ribolex.core.errors import UsageError
from ribolex.io.frames import Frame
from ribolex.io.output import Destination
from ribolex.io.text import PathLike, Source
from ribolex.options.applying import CompareSettings, ScanSettings, VariantSettings
from ribolex.options.atlas import AnnotateSettings, AtlasSettings, BuildSettings
from ribolex.options.base import Settings, data, flag, option, option_fields
from ribolex.options.models import MODELS, ModelSettings
from ribolex.options.motifs import MotifSettings
from ribolex.options.rnamap import MapInputs, MapSettings
from ribolex.options.study import (
    PeakFilters,
    ReferenceSettings,
    SequenceInput,
    StudySettings,
    TableSettings,
    TargetSettings,
)
lazy from ribolex.core.motif import Pwm
lazy from ribolex.inference.predictor import TrainedModel

type ModelInput = PathLike | TrainedModel
"""A model file, the folder of `discover`, a `Predictor`, or `atlas` or `atlas:NAME`."""
type MotifInput = ModelInput | Pwm | Iterable[Pwm | str]
"""A file, a scaffolds model, or a list of motifs or IUPAC words. A lone `str` is a path."""
type Models = MotifInput | Sequence[MotifInput] | Mapping[str, MotifInput]
"""One model or library of motifs, or several. A mapping gives models their names."""
type Positives = SequenceInput | Sequence[PathLike | Frame] | None
"""Sequences or peaks; replicates are a list of files or frames; None for coding exons."""
type VariantInput = (
    PathLike | Frame | Iterable[tuple[str, int, str, str]] | Iterable[tuple[str, str]]
)
"""A VCF or a table, or a list of (chrom, pos, ref, alt) or of (reference, mutant)."""

_MODEL = "a model file, the folder of discover, atlas, or part of it, such as atlas:QKI"
_MODELS = "model files, files of motifs, atlas, or part of it, such as atlas:QKI"
_POSITIVES = (
    "peaks (with --genome; several files are replicates), or sequences as FASTA or in a table"
)


@dataclass(frozen=True, kw_only=True)
class RunSettings(Settings):
    """Running"""

    seed: int = option(0, "seed of every random choice", least=0)
    threads: int | None = option(None, "threads to use (default: all usable cores)", least=1)
    device: str = option("auto", "where networks are trained: auto, cpu, cuda or cuda:N")


@dataclass(frozen=True, kw_only=True)
class ReportSettings(Settings):
    """Report"""

    name: str | None = option(None, "what to call the protein or study (default: its file's name)")
    figure_formats: Sequence[str] = option(
        ("svg",), "formats of the files in figures/", choices=("svg", "pdf", "png")
    )
    no_report: bool = option(False, "write only the tables: no page, figures or RNA structure")


@dataclass(frozen=True, kw_only=True)
class BatchSettings(Settings):
    """Batch"""

    scheduler: str | None = option(None, "address of a Dask scheduler to run the rows on")
    workers: int | None = option(
        None, "local processes (default: one for each core, as memory allows)", least=1, most=1024
    )


@dataclass(frozen=True, kw_only=True)
class Command(RunSettings):
    """One run's inputs and options, before anything is read. Make one with `parse`."""

    command: ClassVar[str]
    example: ClassVar[str]
    writes: ClassVar[str]
    default_output: ClassVar[str | None] = None
    """What the command line passes as `output` without `-o`; with None, `-o` is required."""
    everyday: ClassVar[tuple[str, ...]] = ()
    """The options that `--help` shows first."""

    output: Destination | None = None
    given: frozenset[str] = field(default=frozenset(), init=False)
    """The names of the options that were not left to their defaults."""

    @classmethod
    def parse(cls, *arguments: Any, **keywords: Any) -> Self:
        """An option that is None is left to its default."""
        known = option_fields(cls)
        for name in keywords.keys() - known.keys():
            close = difflib.get_close_matches(name, known, 1)
            hint = f" Did you mean {flag(close[0])}?" if close else ""
            raise UsageError(f"There is no option {flag(name)} here.{hint}")
        keywords = {n: v for n, v in keywords.items() if v is not None or not known[n].kw_only}
        request = cls(*arguments, **keywords)
        object.__setattr__(request, "given", frozenset(n for n in keywords if known[n].kw_only))
        request.check()
        return request

    def check(self) -> None:
        """Refuse options that are at odds with each other, knowing which were given."""

    def with_defaults(self, **defaults: Any) -> Self:
        """The same request, with other defaults for the options that it does not give."""
        specs = option_fields(type(self)).values()
        own = {
            s.name: getattr(self, s.name) for s in specs if s.name in self.given or not s.kw_only
        }
        return self.parse(**defaults | own)

    def sources(self) -> Iterator[tuple[str, Source]]:
        """Every file or frame that is read, with the name of its option."""
        for name in option_fields(type(self)):
            value = getattr(self, name)
            values = value if isinstance(value, tuple) else [value]
            yield from ((name, each) for each in values if isinstance(each, Source))

    @property
    def inputs(self) -> list[Source]:
        """What must not be overwritten."""
        return [source for _, source in self.sources()]


@dataclass(frozen=True)
class Demo(Command):
    """Simulate a small CLIP experiment and run discover on it."""

    command, example = "demo", "ribolex demo -o ribolex-demo"
    writes, default_output = "the folder for the simulated files and the results", "ribolex-demo"


@dataclass(frozen=True)
class StudyCommand(Command, StudySettings):
    """A command that sets controls beside its positives."""

    everyday: ClassVar[tuple[str, ...]] = ("genome", "annotation", "crosslinks", "control", "top")

    positives: Positives = data(_POSITIVES, default=None, usage="[POSITIVES...]")

    def __post_init__(self) -> None:
        # In a list, a `str` is a sequence, unless there is a genome and the first may be a file.
        given = self.positives if self.genome and isinstance(self.positives, list | tuple) else ()
        if given and (not (first := str(given[0])).isalpha() or Source(first).files()):
            files = [Source(each) if isinstance(each, str) else each for each in given]
            object.__setattr__(self, "positives", files)
        super().__post_init__()
        if self.input_crosslinks and not self.crosslinks:
            raise UsageError("--input-crosslinks needs the protein's own counts as --crosslinks.")
        if self.coding_exons == (self.positives is not None or bool(self.crosslinks)):
            raise UsageError("Give peaks, sequences or --crosslinks, or else --coding-exons.")


@dataclass(frozen=True)
class Dataset(StudyCommand):
    """Write only the bound sequences and their controls, as FASTA."""

    command, writes = "dataset", "the folder for the sequences"
    example = "ribolex dataset peaks.bed --genome hg38.fa --annotation genes.gtf -o data"


@dataclass(frozen=True)
class Motifs(ReportSettings, TargetSettings, AtlasSettings, MotifSettings, StudyCommand):
    """Find only the motifs and their contexts, with no model."""

    command, writes = "motifs", "the folder for the results"
    example = "ribolex motifs bound.fa --control unbound.fa -o out"
    everyday = (*StudyCommand.everyday, "name", "known")


@dataclass(frozen=True)
class Train(ModelSettings, AtlasSettings, StudyCommand):
    """Fit only the model."""

    command, writes = "train", "the model file"
    example = "ribolex train bound.fa --control unbound.fa -o model.safetensors"

    def check(self) -> None:
        for name in self.given & self.unused_options():
            owner = next(m for m, kind in MODELS.items() if name in option_fields(kind.settings))
            raise UsageError(f"{flag(name)} is an option of --model {owner} only.")
        able = [model for model, kind in MODELS.items() if self.alphabet in kind.alphabets]
        if self.model not in able:
            raise UsageError(f"--alphabet {self.alphabet} needs --model {' or '.join(able)}.")


@dataclass(frozen=True)
class Discover(Train, Motifs):
    """Run a whole study: controls, a model, sites, motifs and a report."""

    command, writes = "discover", "the folder for the results"
    example = "ribolex discover peaks.bed --genome hg38.fa --annotation genes.gtf -o out"
    everyday = (*Motifs.everyday, "model")


@dataclass(frozen=True)
class _WithModel(Command, AtlasSettings):
    model: ModelInput = data(_MODEL, usage="MODEL")


@dataclass(frozen=True)
class Predict(_WithModel, TableSettings):
    """Score sequences, and find the strongest site of each."""

    command, writes, default_output = "predict", "the table", "-"
    example = "ribolex predict model.safetensors sequences.fa -o scores.tsv"

    sequences: SequenceInput = data("FASTA, or a table with a sequence column", usage="SEQUENCES")


@dataclass(frozen=True)
class Evaluate(StudyCommand, _WithModel):
    """Measure how well a model tells new peaks or sequences from their controls."""

    command, writes, default_output = "evaluate", "the JSON file", "-"
    example = "ribolex evaluate model.safetensors bound.fa --control unbound.fa"


@dataclass(frozen=True)
class FindSites(Command, AtlasSettings, ScanSettings, ReferenceSettings, TableSettings):
    """Find the sites of models or of motifs, in sequences or in every gene."""

    command, writes, default_output = "scan", "the BED file", "-"
    example = "ribolex scan model.safetensors --genome hg38.fa --annotation genes.gtf -o sites.bed"

    model: Models = data(_MODELS, usage="MODEL...")
    sequences: SequenceInput | None = data(
        "FASTA or a table; without it, every gene is scanned", default=None, usage="[SEQUENCES]"
    )


@dataclass(frozen=True)
class Compare(Command, CompareSettings):
    """Find each motif's best matches in a library."""

    command, writes, default_output = "compare", "the table", "-"
    example = "ribolex compare out/motifs.meme library.meme"

    motifs: MotifInput = data("a file of motifs", usage="MOTIFS")
    library: MotifInput = data("a file of known motifs", usage="LIBRARY")


@dataclass(frozen=True)
class ScoreVariants(Command, AtlasSettings, VariantSettings, ReferenceSettings, TableSettings):
    """Score how variants change binding."""

    command, writes, default_output = "variants", "the table", "-"
    example = (
        "ribolex variants calls.vcf --models model.safetensors --genome hg38.fa "
        "--annotation genes.gtf"
    )

    variants: VariantInput = data(
        "a VCF, or a table of variants or of reference and mutant sequences", usage="VARIANTS"
    )
    models: Models = data(_MODELS, usage="--models FILE...")


@dataclass(frozen=True)
class Annotate(
    Command, ReportSettings, AtlasSettings, AnnotateSettings, ReferenceSettings, TableSettings
):
    """Find which proteins bind an RNA, and where."""

    command, writes = "annotate", "the folder for the results"
    example = "ribolex annotate --genes NORAD --genome hg38.fa --annotation genes.gtf -o out"
    everyday = ("genes", "genome", "annotation", "space")

    sequences: SequenceInput | None = data(
        "RNAs, as FASTA or in a table", default=None, usage="[SEQUENCES]"
    )
    models: Models | None = data(
        f"{_MODELS} (default: atlas)", default=None, usage="--models FILE...", keyword_only=True
    )

    def check(self) -> None:
        if (self.sequences is None) != bool(self.genes):
            raise UsageError("Give either a file of sequences or --genes.")
        if self.genes and not (self.genome and self.annotation):
            raise UsageError("--genes needs both --genome and --annotation.")


@dataclass(frozen=True)
class AtlasList(Command, AtlasSettings):
    """List the atlas's experiments, with their motifs and accuracy."""

    command, writes, default_output = "atlas list", "the table", "-"
    example = "ribolex atlas list -o experiments.tsv"

    file: PathLike | None = data(
        "an atlas (default: the packaged one)", default=None, usage="[ATLAS]"
    )


@dataclass(frozen=True)
class AtlasBuild(Command, BuildSettings):
    """Build an atlas from your own experiments, of any species."""

    command, writes = "atlas build", "the atlas file"
    example = "ribolex atlas build experiments.tsv --genome mm39.fa -o mouse.safetensors"
    everyday = ("genome", "annotation")

    manifest: PathLike | Frame = data(
        "a table with the columns name, positives and perhaps protein; or a table of sites",
        usage="MANIFEST",
    )


@dataclass(frozen=True)
class MapEvents(Command, ReportSettings, AtlasSettings, PeakFilters, MapSettings, MapInputs):
    """Draw an RNA map: binding around the exons that a protein regulates."""

    command, writes = "rnamap", "the folder for the results"
    example = "ribolex rnamap SE.MATS.JC.txt --peaks peaks.bed --samples knockdown control -o map"
    everyday = ("peaks", "crosslinks", "motifs", "model", "genome", "samples")

    events: PathLike | Frame = data("a table of rMATS, or of exons with a change", usage="EVENTS")
    motifs: MotifInput | None = data(
        "motifs, whose sites are mapped", default=None, usage="--motifs FILE", keyword_only=True
    )
    model: MotifInput | None = data(
        "a model, whose scores are mapped", default=None, usage="--model FILE", keyword_only=True
    )

    def check(self) -> None:
        predicted = [each for each in (self.motifs, self.model) if each is not None]
        if bool(self.peaks) + bool(self.crosslinks) + len(predicted) != 1:
            raise UsageError("Pass one of --peaks, --crosslinks, --motifs and --model.")
        if predicted and not self.genome:
            raise UsageError("A map of motifs or of a model needs the sequence. Pass --genome.")


@dataclass(frozen=True)
class Batch(
    Command,
    BatchSettings,
    ModelSettings,
    ReportSettings,
    TargetSettings,
    AtlasSettings,
    MotifSettings,
    StudySettings,
):
    """Run discover for every row of a table, here or on a cluster."""

    command, writes = "batch", "the folder for index.html and a folder for each row"
    example = "ribolex batch experiments.tsv --genome hg38.fa --annotation genes.gtf -o all"
    everyday = ("genome", "annotation", "workers", "scheduler")

    manifest: PathLike | Frame = data(
        "a table with the columns name and positives, and any options", usage="MANIFEST"
    )


@dataclass(frozen=True, kw_only=True)
class Cache(Command):
    """Show or empty the cache of parsed annotations and packed genomes."""

    command, example = "cache", "ribolex cache --clear"
    writes, default_output = "the cache's folder and size, as JSON", "-"
    everyday = ("clear",)

    clear: bool = option(False, "remove all that the cache holds")


COMMANDS: dict[str, type[Command]] = {
    each.command: each
    for each in (
        Demo,
        Discover,
        Motifs,
        Dataset,
        Train,
        Predict,
        Evaluate,
        FindSites,
        Compare,
        ScoreVariants,
        MapEvents,
        Annotate,
        AtlasList,
        AtlasBuild,
        Batch,
        Cache,
    )
}
"""In the order of `ribolex --help`. A name of two words is a subcommand."""
