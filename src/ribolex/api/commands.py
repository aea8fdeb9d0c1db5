"""The commands. Each is a dataclass of its inputs and options, and so its function's signature."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self
lazy import difflib

from ribolex.core.errors import UsageError
from ribolex.io.output import Destination, require_path
from ribolex.io.source import Frame, PathLike, Source, as_source
from ribolex.options.base import Settings, data, flag, group, is_positional, option, option_fields
from ribolex.options.models import ModelSettings
from ribolex.options.results import MapSettings, MotifSettings, ReportSettings
from ribolex.options.running import RunSettings, atlas_option
from ribolex.options.study import (
    ANCHORS,
    PeakFilters,
    ReferenceSettings,
    SequenceInput,
    StudySettings,
    columns_option,
)
lazy from ribolex.core.motif import Pwm
lazy from ribolex.inference.predictor import TrainedModel
lazy from ribolex.io.sample_sheet import Sample, read_sample_sheet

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


def _repeats_option() -> PathLike | None:
    return option(None, "RepeatMasker's .out, GFF or BED, or rmsk, to count the peaks in repeats")


@dataclass(frozen=True, kw_only=True)
class Command(Settings):
    """One run's inputs and options, before anything is read. Make one with `parse`."""

    command: ClassVar[str]
    example: ClassVar[str]
    writes: ClassVar[str]
    default_output: ClassVar[str | None] = None
    """What the command line passes as `output` without `-o`; with None, `-o` is required."""
    everyday: ClassVar[tuple[str, ...]] = ()
    """The options that `--help` shows first."""

    output: Destination | None = None
    run: RunSettings = group(RunSettings)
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
        inputs = [name for name, spec in known.items() if is_positional(spec)]
        if len(arguments) > len(inputs) or keywords.keys() & inputs[: len(arguments)]:
            raise UsageError(f"{cls.command} takes ({', '.join(inputs)}), and then keywords.")
        given = dict(zip(inputs, arguments, strict=False))
        given |= {n: v for n, v in keywords.items() if v is not None or n in inputs}
        if lacking := [n for n in inputs if n not in given and known[n].default is MISSING]:
            raise UsageError(f"{cls.command} needs {' and '.join(lacking)}.")
        request = cls.of(**given)
        if request.output is not None:
            require_path(request.output, "output")
        object.__setattr__(request, "given", frozenset(given).difference(inputs))
        request.check()
        return request

    def check(self) -> None:
        """Refuse options that are at odds with each other, knowing which were given."""

    def with_defaults(self, **defaults: Any) -> Self:
        """The same request, with other defaults for the options that it does not give."""
        return self.parse(**defaults | self.given_values())

    def given_values(self) -> dict[str, Any]:
        """The inputs, and the options that were given."""
        specs = option_fields(type(self))
        return {
            n: v for n, v in self.values().items() if n in self.given or is_positional(specs[n])
        }

    def sources(self) -> Iterator[tuple[str, Source]]:
        """Every file or frame that is read, with the name of its option."""
        for name, value in self.values().items():
            values = value if isinstance(value, tuple) else [value]
            yield from ((name, each) for each in values if isinstance(each, Source))

    @property
    def inputs(self) -> list[Source]:
        """What must not be overwritten."""
        return [source for _, source in self.sources()]


@dataclass(frozen=True, kw_only=True)
class Demo(Command):
    """Simulate a small CLIP experiment and run discover on it."""

    command, example = "demo", "ribolex demo -o ribolex-demo"
    writes, default_output = "the folder for the simulated files and the results", "ribolex-demo"


@dataclass(frozen=True, kw_only=True)
class Count(Command):
    """Count the cDNAs at each crosslink, from aligned reads."""

    command, writes, default_output = "count", "the BED file, with the count in column 5", "-"
    example = "ribolex count clip.bam --annotation genes.gtf -o clip.bed"

    reads: PathLike | Sequence[PathLike] = data(
        "BAM, CRAM or SAM; several files are collapsed apart and added up", usage="READS..."
    )
    protocol: str = option(
        "auto",
        "the crosslink is before the read or mate 1 (iclip), before mate 2 (eclip), or at a T "
        "read as C (parclip)",
        choices=("auto", "iclip", "eclip", "parclip"),
    )
    umi: str = option("auto", "where the UMI is: start or end of the name, a tag like RX, or none")
    min_mapq: int = option(10, "skip reads of a lower mapping quality", least=0, most=255)
    genome: PathLike | None = option(None, "for CRAM: the FASTA that it was written against")
    annotation: PathLike | Sequence[PathLike] | None = option(
        None, "genes as GTF or GFF3, to check the strand against"
    )


@dataclass(frozen=True, kw_only=True)
class StudyCommand(Command):
    """A command that sets controls beside its positives."""

    everyday: ClassVar[tuple[str, ...]] = ("genome", "annotation", "crosslinks", "control", "top")

    positives: Positives = data(_POSITIVES, default=None, usage="[POSITIVES...]")
    study: StudySettings = group(StudySettings)

    @classmethod
    def of(cls, **given: Any) -> Self:
        # In a list, a `str` is a sequence, unless there is a genome and the first may be a file.
        listed = given.get("positives") if given.get("genome") else None
        listed = listed if isinstance(listed, list | tuple) else ()
        if listed and (not (first := str(listed[0])).isalpha() or Source(first).files()):
            given["positives"] = [Source(x) if isinstance(x, str) else x for x in listed]
        return super().of(**given)

    def __post_init__(self) -> None:
        counts = self.study.counts
        if counts.input_crosslinks and not counts.crosslinks:
            raise UsageError("--input-crosslinks needs the protein's own counts as --crosslinks.")
        if self.study.controls.coding_exons == (
            self.positives is not None or bool(counts.crosslinks)
        ):
            raise UsageError("Give peaks, sequences or --crosslinks, or else --coding-exons.")


@dataclass(frozen=True, kw_only=True)
class Dataset(StudyCommand):
    """Write only the bound sequences and their controls, as FASTA."""

    command, writes = "dataset", "the folder for the sequences"
    example = "ribolex dataset peaks.bed --genome hg38.fa --annotation genes.gtf -o data"


@dataclass(frozen=True, kw_only=True)
class Motifs(StudyCommand):
    """Find only the motifs and their contexts, with no model."""

    command, writes = "motifs", "the folder for the results"
    example = "ribolex motifs bound.fa --control unbound.fa -o out"
    everyday = (*StudyCommand.everyday, "name", "known")

    search: MotifSettings = group(MotifSettings)
    repeats: PathLike | None = _repeats_option()
    atlas: PathLike | None = atlas_option()
    report: ReportSettings = group(ReportSettings)


@dataclass(frozen=True, kw_only=True)
class Train(StudyCommand):
    """Fit only the model."""

    command, writes = "train", "the model file"
    example = "ribolex train bound.fa --control unbound.fa -o model.safetensors"

    fitting: ModelSettings = group(ModelSettings)
    atlas: PathLike | None = atlas_option()

    def check(self) -> None:
        self.fitting.check(self.given, self.study.controls.alphabet)


@dataclass(frozen=True, kw_only=True)
class Discover(Motifs):
    """Run a whole study: controls, a model, sites, motifs and a report."""

    command, writes = "discover", "the folder for the results"
    example = "ribolex discover peaks.bed --genome hg38.fa --annotation genes.gtf -o out"
    everyday = (*Motifs.everyday, "model")

    fitting: ModelSettings = group(ModelSettings)

    def check(self) -> None:
        self.fitting.check(self.given, self.study.controls.alphabet)


@dataclass(frozen=True, kw_only=True)
class Predict(Command):
    """Score sequences, and find the strongest site of each."""

    command, writes, default_output = "predict", "the table", "-"
    example = "ribolex predict model.safetensors sequences.fa -o scores.tsv"

    model: ModelInput = data(_MODEL, usage="MODEL")
    sequences: SequenceInput = data("FASTA, or a table with a sequence column", usage="SEQUENCES")
    columns: str | None = columns_option()
    atlas: PathLike | None = atlas_option()


@dataclass(frozen=True, kw_only=True)
class Evaluate(StudyCommand):
    """Measure how well a model tells new peaks or sequences from their controls."""

    command, writes, default_output = "evaluate", "the JSON file", "-"
    example = "ribolex evaluate model.safetensors bound.fa --control unbound.fa"

    model: ModelInput = data(_MODEL, usage="MODEL")
    atlas: PathLike | None = atlas_option()


@dataclass(frozen=True, kw_only=True)
class FindSites(Command):
    """Find the sites of models or of motifs, in sequences or in every gene."""

    command, writes, default_output = "scan", "the BED file", "-"
    example = "ribolex scan model.safetensors --genome hg38.fa --annotation genes.gtf -o sites.bed"

    model: Models = data(_MODELS, usage="MODEL...")
    sequences: SequenceInput | None = data(
        "FASTA or a table; without it, every gene is scanned", default=None, usage="[SEQUENCES]"
    )
    control_rate: float = option(
        1.0,
        "report sites so strong that a kilobase of control sequence has at most this many",
        least=0,
        most=1000,
    )
    track: Destination | None = option(
        None,
        "also write a model's score of every nucleotide: NAME.bw or NAME.bedGraph gives "
        "NAME.plus.* and NAME.minus.*",
    )
    background: Sequence[float] = option(
        (),
        "for motifs: the frequencies of A, C, G and U in control sequence (default: equal)",
        least=0.001,
        most=100,
    )
    columns: str | None = columns_option()
    atlas: PathLike | None = atlas_option()
    reference: ReferenceSettings = group(ReferenceSettings)


@dataclass(frozen=True, kw_only=True)
class Compare(Command):
    """Find each motif's best matches in a library."""

    command, writes, default_output = "compare", "the table", "-"
    example = "ribolex compare out/motifs.meme library.meme"

    motifs: MotifInput = data("a file of motifs", usage="MOTIFS")
    library: MotifInput = data("a file of known motifs", usage="LIBRARY")
    matches: int = option(5, "how many of each motif's best matches to list", least=1)
    aggregate: bool = option(
        False, "test each known motif against all the motifs at once, as Down et al. 2006 do"
    )
    random_sets: int = option(
        1000, "for --aggregate: how many random sets of matrices to draw", least=20, most=100_000
    )
    scaffold_weight: float = option(
        0.0, "for --aggregate: take only the scaffolds whose weight is above this"
    )


@dataclass(frozen=True, kw_only=True)
class ScoreVariants(Command):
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
    null_variants: int = option(
        2000,
        "how many random changes of each kind the p-values rest on; 0 for no p-values",
        least=0,
        most=1_000_000,
    )
    skipped: Destination | None = option(
        None, "write the rows that were not scored, and why, to this TSV"
    )
    columns: str | None = columns_option()
    atlas: PathLike | None = atlas_option()
    reference: ReferenceSettings = group(ReferenceSettings)


@dataclass(frozen=True, kw_only=True)
class Annotate(Command):
    """Find which proteins bind an RNA, and where."""

    command, writes = "annotate", "the folder for the results"
    example = "ribolex annotate --genes NORAD --genome hg38.fa --annotation genes.gtf -o out"
    everyday = ("genes", "genome", "annotation", "space")

    sequences: SequenceInput | None = data(
        "RNAs, as FASTA or in a table; or regions, as BED", default=None, usage="[SEQUENCES]"
    )
    models: Models | None = data(
        f"{_MODELS} (default: atlas)", default=None, usage="--models FILE...", keyword_only=True
    )
    genes: Sequence[str] = option(
        (), "genes, transcripts or regions such as chr1:101-900, in place of SEQUENCES"
    )
    control_rate: float = option(
        1.0,
        "list sites so strong that a kilobase of other RNA has at most this many",
        least=0.001,
        most=10,
    )
    top: int | None = option(
        None,
        "list this many proteins for each RNA, and any enriched ones (default: all, or 5 for over "
        "2,000 RNAs or 10 Mb)",
        least=1,
    )
    columns: str | None = columns_option()
    atlas: PathLike | None = atlas_option()
    reference: ReferenceSettings = group(ReferenceSettings)
    report: ReportSettings = group(ReportSettings)

    def check(self) -> None:
        if (self.sequences is None) != bool(self.genes):
            raise UsageError("Give either a file of sequences or --genes.")
        if self.genes and not self.reference.genome:
            raise UsageError("--genes needs --genome, and for names also --annotation.")


@dataclass(frozen=True, kw_only=True)
class ViewGene(Command):
    """Draw one gene or region, with crosslinks, peaks and predicted sites."""

    command, writes = "view", "the figure (.pdf, .svg or .png); its numbers go to NAME.tsv"
    example = "ribolex view CD55 --samples samples.tsv --annotation genes.gtf -o CD55.pdf"
    everyday = ("annotation", "genome", "space")

    gene: str = data("a gene, a transcript, or chr:start-end with perhaps :+ or :-", usage="GENE")
    models: Models | None = data(
        f"{_MODELS}; or IUPAC words", default=None, usage="--models FILE...", keyword_only=True
    )
    samples: Frame | PathLike | None = option(None, "a sample sheet: a track for each condition")
    crosslinks: Sequence[PathLike | Frame] = option(
        (), "reads or cDNA counts: a track for each library"
    )
    peaks: Sequence[PathLike | Frame] = option((), "peaks: a track for each file")
    normalize: str = option(
        "library", "give crosslinks per million cDNAs of this", choices=("library", "region")
    )
    smooth: int | None = option(
        None, "smooth over this many nucleotides (default: by the length)", least=1
    )
    transcripts: int = option(5, "the most transcripts to draw", least=1, most=100)
    control_rate: float | None = option(
        None,
        "draw sites so strong that a kilobase of control sequence has at most this many "
        "(default: 1, and less for a model on an RNA over 30 kb)",
        least=0.001,
        most=1000,
    )
    name: str | None = option(None, "the figure's title (default: GENE)")
    columns: str | None = columns_option()
    atlas: PathLike | None = atlas_option()
    reference: ReferenceSettings = group(ReferenceSettings)
    filters: PeakFilters = group(PeakFilters)

    @classmethod
    def of(cls, **given: Any) -> Self:
        request = super().of(**given)
        if not isinstance(request.gene, Source) or request.gene.content is not None:
            raise UsageError("gene must be one name or region, such as CD55 or chr1:101-900.")
        return replace(request, gene=str(request.gene))  # It is no file.

    def check(self) -> None:
        if self.output is not None and not re.search(r"(?i).\.(pdf|svg|png)$", str(self.output)):
            raise UsageError("Give -o a name that ends in .pdf, .svg or .png.")
        if not self.given & {"samples", "crosslinks", "peaks", "models", "annotation"}:
            raise UsageError("Pass what to draw: --samples, --crosslinks, --peaks or --models.")


@dataclass(frozen=True, kw_only=True)
class AtlasList(Command):
    """List the atlas's experiments, with their motifs and accuracy."""

    command, writes, default_output = "atlas list", "the table", "-"
    example = "ribolex atlas list -o experiments.tsv"

    file: PathLike | None = data(
        "an atlas (default: the packaged one)", default=None, usage="[ATLAS]"
    )
    atlas: PathLike | None = atlas_option()


@dataclass(frozen=True, kw_only=True)
class AtlasBuild(Command):
    """Build an atlas from your own experiments, of any species."""

    command, writes = "atlas build", "the atlas file"
    example = "ribolex atlas build experiments.tsv --genome mm39.fa -o mouse.safetensors"
    everyday = ("genome", "annotation")

    manifest: PathLike | Frame = data(
        "a table with the columns name, positives and perhaps protein; or a table of sites",
        usage="MANIFEST",
    )
    genome: PathLike | None = option(None, "for a manifest: the genome, as FASTA or 2bit")
    annotation: PathLike | Sequence[PathLike] | None = option(
        None, "genes as GTF or GFF3, for peaks without strands"
    )
    anchor: str = option("auto", "the point of a peak that is its site", choices=ANCHORS)
    hold_out: Sequence[str] = option((), "chromosomes to leave out altogether, as for a test")
    epochs: float = option(8.0, "how often each network passes over its sites", least=0, most=100)
    network: PathLike | None = option(
        None, "keep the networks of this atlas of the same sites, and work out the rest again"
    )
    in_vitro: PathLike | None = option(
        None, "a table of RNA Bind-n-Seq: 5-mers, and their enrichment under each protein's name"
    )
    credit: str = option("", "whom to credit for the data; reports show it")


@dataclass(frozen=True, kw_only=True)
class MapEvents(Command):
    """Draw an RNA map: binding around the exons that a protein regulates."""

    command, writes = "rnamap", "the folder for the results"
    example = "ribolex rnamap SE.MATS.JC.txt --peaks peaks.bed --samples knockdown control -o map"
    everyday = ("peaks", "crosslinks", "motifs", "model", "genome", "samples")

    events: PathLike | Frame = data("a splicing tool's table, or exons' changes", usage="EVENTS")
    motifs: MotifInput | None = data(
        "motifs, whose sites are mapped", default=None, usage="--motifs FILE", keyword_only=True
    )
    model: MotifInput | None = data(
        "a model, whose scores are mapped", default=None, usage="--model FILE", keyword_only=True
    )
    peaks: Sequence[PathLike | Frame] | PathLike | Frame = option(
        (), "peaks to map; several files are pooled"
    )
    crosslinks: Sequence[PathLike] | PathLike = option(
        (), "reads or cDNA counts to map: BAM, stranded BED, or bedGraph or bigWig for each strand"
    )
    genome: PathLike | None = option(None, "genome as FASTA or 2bit, for motifs and models")
    annotation: PathLike | Sequence[PathLike] | None = option(
        None, "genes as GTF or GFF3, which give a plain table's exons their neighbours"
    )
    columns: str | None = option(
        None, "which column of EVENTS is which, as in chrom=NAME,start=2,change=NAME"
    )
    event_type: str | None = option(
        None,
        "which events to map, where EVENTS has several types (default: cassette exons)",
        choices=("SE", "A5SS", "A3SS", "RI"),
    )
    peak_columns: str | None = option(None, "which column of the peaks is which")
    atlas: PathLike | None = atlas_option()
    map: MapSettings = group(MapSettings)
    filters: PeakFilters = group(PeakFilters)
    report: ReportSettings = group(ReportSettings)

    def check(self) -> None:
        predicted = [each for each in (self.motifs, self.model) if each is not None]
        if bool(self.peaks) + bool(self.crosslinks) + len(predicted) != 1:
            raise UsageError("Pass one of --peaks, --crosslinks, --motifs and --model.")
        if predicted and not self.genome:
            raise UsageError("A map of motifs or of a model needs the sequence. Pass --genome.")


@dataclass(frozen=True, kw_only=True)
class Diff(Command):
    """Find the sites that change between two conditions, and what sets them apart."""

    command, writes = "diff", "the folder for the results"
    example = "ribolex diff samples.tsv --genome hg38.fa --annotation genes.gtf -o out"
    everyday = ("genome", "annotation", "reference", "peaks", "max_fdr")

    samples: PathLike | Frame = data(
        "a table with the columns sample, condition and crosslinks, and perhaps input and batch",
        usage="SAMPLES",
    )
    genome: PathLike | None = option(None, "genome as FASTA or 2bit, to find the motifs")
    annotation: PathLike | Sequence[PathLike] | None = option(None, "genes as GTF or GFF3")
    reference: str | None = option(
        None, "the condition that changes are measured from (default: the first row's)"
    )
    peaks: Sequence[PathLike | Frame] | PathLike | Frame = option(
        (), "the sites to test; by default they are picked from all the libraries"
    )
    max_fdr: float = option(0.05, "false discovery rate of the changed sites", least=0, most=0.5)
    columns: str | None = columns_option()
    atlas: PathLike | None = atlas_option()
    filters: PeakFilters = group(PeakFilters)
    search: MotifSettings = group(MotifSettings)
    report: ReportSettings = group(ReportSettings)

    @cached_property
    def sheet(self) -> list[Sample]:
        return read_sample_sheet(as_source(self.samples, "samples"))

    def sources(self) -> Iterator[tuple[str, Source]]:
        yield from super().sources()
        for role in ("crosslinks", "input"):
            files = dict.fromkeys(file for sample in self.sheet for file in getattr(sample, role))
            yield from ((role, Source.of(file)) for file in files)


@dataclass(frozen=True, kw_only=True)
class Batch(Command):
    """Run discover for every row of a table, here or on a cluster."""

    command, writes = "batch", "the folder for index.html and a folder for each row"
    example = "ribolex batch experiments.tsv --genome hg38.fa --annotation genes.gtf -o all"
    everyday = ("genome", "annotation", "workers", "scheduler")

    manifest: PathLike | Frame = data(
        "a table with the columns name and positives, and any options", usage="MANIFEST"
    )
    scheduler: str | None = option(None, "address of a Dask scheduler to run the rows on")
    workers: int | None = option(
        None, "local processes (default: one for each core, as memory allows)", least=1, most=1024
    )
    study: StudySettings = group(StudySettings)
    search: MotifSettings = group(MotifSettings)
    repeats: PathLike | None = _repeats_option()
    atlas: PathLike | None = atlas_option()
    report: ReportSettings = group(ReportSettings)
    fitting: ModelSettings = group(ModelSettings)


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
        Count,
        Discover,
        Motifs,
        Dataset,
        Train,
        Predict,
        Evaluate,
        FindSites,
        Compare,
        ScoreVariants,
        Diff,
        MapEvents,
        Annotate,
        ViewGene,
        AtlasList,
        AtlasBuild,
        Batch,
        Cache,
    )
}
"""In the order of `ribolex --help`. A name of two words is a subcommand."""
