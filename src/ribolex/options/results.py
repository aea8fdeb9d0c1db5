"""Options of what is worked out and shown: motifs, RNA maps and reports."""

from collections.abc import Sequence
from dataclasses import dataclass

from ribolex.core.errors import UsageError
from ribolex.io.source import PathLike
from ribolex.options.base import Settings, option

NARROWEST, WIDEST = 3, 15


@dataclass(frozen=True, kw_only=True)
class MotifSettings(Settings):
    """Motifs"""

    known: PathLike | None = option(None, "a motif library to name the motifs from")
    min_width: int = option(NARROWEST, "least width of a motif", least=NARROWEST, most=WIDEST)
    max_width: int = option(WIDEST, "greatest width of a motif", least=NARROWEST, most=WIDEST)
    max_motifs: int = option(6, "most motifs to report", least=1, most=50)

    def __post_init__(self) -> None:
        if self.min_width > self.max_width:
            raise UsageError(
                f"--min-width ({self.min_width}) must not exceed --max-width ({self.max_width})."
            )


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
        if len(self.samples) not in (0, 2):
            raise UsageError("--samples takes two names of one word each: sample 1, then sample 2.")


@dataclass(frozen=True, kw_only=True)
class ReportSettings(Settings):
    """Report"""

    name: str | None = option(None, "what to call the protein or study (default: its file's name)")
    figure_formats: Sequence[str] = option(
        ("svg",), "formats of the files in figures/", choices=("svg", "pdf", "png")
    )
    no_report: bool = option(False, "write only the tables: no page, figures or RNA structure")
