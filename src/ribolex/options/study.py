"""Options that choose a study's positives and controls."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ribolex.core.errors import UsageError
from ribolex.io.source import Frame, PathLike
from ribolex.options.base import LONGEST, SHORTEST, Settings, data, group, option
lazy from ribolex.core.sequences import Sequences

type SequenceInput = PathLike | Frame | Sequences | Mapping[str, str] | Iterable[str]
"""A FASTA file, a table or frame, sequences by name, or a list. A lone `str` is a path."""

ANCHORS = ("auto", "summit", "midpoint", "5prime")
REGION_CHOICES = (
    "trna", "mirna", "mirna_proximal", "cds", "utr3", "utr5", "splice_site5", "splice_site3",
    "proximal_intron", "distal_intron", "noncoding_exon", "intergenic", "exon", "intron",
)  # fmt: skip
SITE_MERGE_DISTANCE = 8
"""The distance at which PureCLIP itself joins crosslink sites into binding regions."""


def columns_option() -> str | None:
    return option(
        None, "which column is which, by heading or number, as in chrom=Chr,start=2,end=3,score=7"
    )


@dataclass(frozen=True, kw_only=True)
class ReferenceSettings(Settings):
    """Genome and genes"""

    genome: PathLike | None = option(None, "genome as FASTA (plain, gzip or bgzip) or 2bit")
    annotation: PathLike | Sequence[PathLike] | None = option(
        None, "genes as GTF or GFF3, in one file or several"
    )
    space: str = option(
        "genomic",
        "read along the genome, or along the mature transcript across exon junctions",
        choices=("genomic", "spliced"),
    )

    def __post_init__(self) -> None:
        if isinstance(self.annotation, tuple) and len(self.annotation) == 1:
            object.__setattr__(self, "annotation", self.annotation[0])


@dataclass(frozen=True, kw_only=True)
class PeakFilters(Settings):
    """Which peaks count"""

    min_log2fc: float | None = option(None, "keep peaks with this log2 fold change over input")
    min_log10p: float | None = option(None, "keep peaks with this -log10 p value", least=0)
    min_peak_score: float | None = option(None, "keep peaks with this score in column 5")
    all_peaks: bool = option(False, "also keep the eCLIP peaks that ENCODE's rule rejects")


@dataclass(frozen=True, kw_only=True)
class PeakSettings(Settings):
    """Peaks"""

    filters: PeakFilters = group(PeakFilters)
    columns: str | None = columns_option()
    window: int = option(101, "nucleotides cut around each peak", least=SHORTEST, most=LONGEST)
    anchor: str = option(
        "auto",
        "the point of a peak that is taken for the site: by default its summit, else the 5′ end "
        "where crosslinks lie there, as in eCLIP, else the midpoint",
        choices=ANCHORS,
    )
    merge_distance: int | None = option(
        None,
        "join peaks up to this far apart "
        f"(default: {SITE_MERGE_DISTANCE} for 1-nt crosslink sites, else 0)",
        least=0,
        most=LONGEST,
    )
    min_replicates: int = option(1, "keep loci with a peak in this many replicates", least=1)
    top: int | None = option(None, "keep only this many of the strongest loci", least=1)
    exclude: PathLike | None = option(None, "BED of places where no peak or control may lie")
    regions: Sequence[str] = option((), "keep only these region types", choices=REGION_CHOICES)

    @classmethod
    def whole(cls, filters: PeakFilters, columns: str | None) -> Self:
        """For peaks that get no windows. Choosing their anchor could need a genome."""
        return cls(filters=filters, columns=columns, anchor="midpoint", window=SHORTEST)


@dataclass(frozen=True, kw_only=True)
class CrosslinkSettings(Settings):
    """Crosslinks"""

    crosslinks: Sequence[PathLike | Frame] = option(
        (),
        "each replicate's reads (BAM, CRAM) or cDNA counts (stranded BED, or bedGraph or bigWig "
        "for each strand); without peaks, the sites are picked from them",
    )
    input_crosslinks: Sequence[PathLike | Frame] = option((), "the same for the size-matched input")
    site_fdr: float = option(
        0.05, "false discovery rate of the sites picked from --crosslinks", least=1e-12, most=0.5
    )


METHODS = {
    "genomic": "unbound windows like the peaks; the default for peaks",
    "crosslinks": "the input's crosslinks, else weak ones; the default with --crosslinks",
    "shuffle": "keeps dinucleotide counts; the default for sequences",
    "segment": "swaps segments, keeping the set's dinucleotide frequencies",
    "neutral": "redraws synonymous codons",
    "dicodon": "swaps synonymous codons, keeping dinucleotide counts",
    "gc": "a GC-matched draw from --control",
}


@dataclass(frozen=True, kw_only=True)
class ControlSettings(Settings):
    """Positives and controls"""

    control: SequenceInput | None = data(
        "your own controls: sequences, or the peaks of a second condition",
        default=None,
        usage="--control FILE",
        keyword_only=True,
    )
    control_method: str | None = option(
        None,
        "how to make controls: " + ", ".join(f"{name} ({use})" for name, use in METHODS.items()),
        choices=tuple(METHODS),
    )
    gc_strata: int = option(
        10, "most GC classes with a codon table of their own, for neutral", least=1, most=100
    )
    genetic_code: int = option(1, "NCBI translation table of coding sequence", least=1, most=33)
    alphabet: str = option("rna", "what the sequences are", choices=("rna", "protein"))
    coding_exons: bool = option(
        False, "study the internal coding exons of --genome and --annotation"
    )
    nonredundant: bool | None = option(
        None, "keep one of each cluster of similar sequences (default: only for --coding-exons)"
    )
    min_exon_length: int = option(100, "shortest exon to take", least=SHORTEST, most=LONGEST)
    max_exon_length: int = option(300, "longest exon to take", least=SHORTEST, most=LONGEST)

    def __post_init__(self) -> None:
        if self.min_exon_length > self.max_exon_length:
            raise UsageError("--min-exon-length must not exceed --max-exon-length.")


@dataclass(frozen=True, kw_only=True)
class StudySettings(Settings):
    """All that chooses a study's positives and controls."""

    reference: ReferenceSettings = group(ReferenceSettings)
    controls: ControlSettings = group(ControlSettings)
    peaks: PeakSettings = group(PeakSettings)
    counts: CrosslinkSettings = group(CrosslinkSettings)
