"""Options of an RNA map."""

from collections.abc import Sequence
from dataclasses import dataclass

from ribolex.core.errors import UsageError
from ribolex.io.frames import Frame
from ribolex.io.text import PathLike
from ribolex.options.base import Settings, option


@dataclass(frozen=True, kw_only=True)
class MapInputs(Settings):
    """Inputs"""

    peaks: Sequence[PathLike | Frame] | PathLike | Frame = option(
        (), "peaks to map; several files are pooled"
    )
    crosslinks: Sequence[PathLike] | PathLike = option(
        (), "cDNA counts to map: stranded BED, or bedGraph or bigWig for each strand"
    )
    genome: PathLike | None = option(None, "genome as FASTA or 2bit, for motifs and models")
    annotation: PathLike | Sequence[PathLike] | None = option(
        None, "genes as GTF or GFF3, which give a plain table's exons their neighbours"
    )
    columns: str | None = option(
        None, "which column of EVENTS is which, as in chrom=NAME,start=2,change=NAME"
    )
    peak_columns: str | None = option(None, "which column of the peaks is which")


@dataclass(frozen=True, kw_only=True)
class MapSettings(Settings):
    """The map"""

    max_fdr: float = option(0.1, "a changed event has at most this FDR", least=0, most=1)
    min_change: float = option(0.05, "a changed event's inclusion moves by at least this", least=0)
    samples: Sequence[str] = option(
        (), "what to call the table's sample 1 and sample 2, such as: knockdown control"
    )
    permutations: int = option(
        1000, "how many shuffles of the classes the bands rest on", least=100, most=20_000
    )
    control_rate: float = option(
        1.0,
        "for motifs: take sites so strong that a kilobase of random sequence has at most this many",
        least=0,
        most=1000,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.samples) not in (0, 2):
            raise UsageError("--samples takes two names of one word each: sample 1, then sample 2.")
