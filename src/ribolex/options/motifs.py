"""Options of motif discovery."""

from dataclasses import dataclass

from ribolex.core.errors import UsageError
from ribolex.io.text import PathLike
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
        super().__post_init__()
        if self.min_width > self.max_width:
            raise UsageError(
                f"--min-width ({self.min_width}) must not exceed --max-width ({self.max_width})."
            )
