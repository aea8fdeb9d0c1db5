"""The table that compares the rows of a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from ribolex.core.motif import Pwm
from ribolex.results.outputs import BatchOutputs


@dataclass(frozen=True)
class Entry:
    """What one row of a batch found, or why it failed."""

    name: str
    summary: Mapping[str, Any] = field(default_factory=dict)
    motifs: Sequence[Pwm] = ()
    words: pl.DataFrame | None = None
    """Its `words.tsv`."""
    error: str | None = None

    def row(self) -> dict[str, Any]:
        if self.error:
            return {"name": self.name, "error": self.error}
        summary = self.summary
        first, location = (summary["motifs"] or [{}])[0], summary["location"] or {}
        return {
            "name": self.name,
            "motif": self.motifs[0].best_word if self.motifs else None,
            "positives": summary["records"]["positive"]["used"],
            "flags": ", ".join(first.get("flags", ())) or None,
            "doubts": ", ".join(summary["doubts"]) or None,
            **{key: summary[key] for key in ("signal", "verdict", "answer")},
            **{key: summary["heldout"][key] for key in ("auroc", "aupr")},
            **{key: first.get(key) for key in ("word", "share", "enrichment")},
            **{key: location.get(key) for key in ("landmark", "offset")},
        }


class BatchTables:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self.index = BatchOutputs.index.of([entry.row() for entry in entries])
