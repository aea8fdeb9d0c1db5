"""Naming found motifs from a library."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ribolex.core.motif import Pwm
from ribolex.io.motifs import read_motifs
from ribolex.motif_engine.compare import compare_motifs

_MOST_MATCHES = 3
_GREATEST_P = 0.01


class Match(NamedTuple):
    """`offset` is the position in `target` of the found motif's first column."""

    target: Pwm
    offset: int
    p: float
    q: float

    @property
    def name(self) -> str:
        alias, name = self.target.alias, self.target.name
        return f"{alias} ({name})" if alias and alias != name else name


def known_matches(motifs: Sequence[Pwm], path: Path | None) -> list[list[Match]]:
    """Each motif's closest matches in the library, best first; none where nothing is close."""
    matches: list[list[Match]] = [[] for _ in motifs]
    library = read_motifs(path) if path else []
    if motifs and library:
        for row in compare_motifs(motifs, library, matches=_MOST_MATCHES).iter_rows(named=True):
            if row["p"] <= _GREATEST_P:
                match = Match(library[row["target_index"]], row["offset"], row["p"], row["q"])
                matches[row["query_index"]].append(match)
    return matches
