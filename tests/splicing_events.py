"""Splicing events of known classes on a small genome, in the columns of rMATS."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from word_model import opposite

SPAN = 3_000
_EXONS = {
    "SE": {"upstream": (400, 500), "": (1200, 1320), "downstream": (2200, 2300)},
    "A5SS": {"short": (400, 500), "": (400, 1000), "flanking": (2200, 2300)},
    "A3SS": {"flanking": (400, 500), "": (1700, 2300), "short": (2200, 2300)},
    "RI": {"upstream": (400, 500), "": (400, 2300), "downstream": (2200, 2300)},
}
"""Along the RNA of each event."""
SITES = {
    "SE": {"upstream_5ss": 500, "3ss": 1200, "5ss": 1320, "downstream_3ss": 2200},
    "A5SS": {"upstream_5ss": 500, "5ss": 1000, "downstream_3ss": 2200},
    "A3SS": {"upstream_5ss": 500, "3ss": 1700, "downstream_3ss": 2200},
    "RI": {"5ss": 500, "3ss": 2200},
}
_OWN = {"SE": "exon", "A5SS": "longExon", "A3SS": "longExon", "RI": "riExon"}


@dataclass
class Simulation:
    """Event `i` lies in the `i`th `SPAN` of chr1, on the minus strand where `i` is odd."""

    kind: str
    classes: np.ndarray
    rng: np.random.Generator

    @classmethod
    def of(cls, rng, kind="SE", changed=40, unchanged=120):
        classes = np.repeat(["up", "down", "unchanged"], [changed, changed, unchanged])
        return cls(kind, rng.permutation(classes), rng)

    def bed(self, event, start, end):
        """The chromosome's start, end and strand for a stretch of an event's RNA."""
        if event % 2:
            return (event + 1) * SPAN - end, (event + 1) * SPAN - start, "-"
        return event * SPAN + start, event * SPAN + end, "+"

    def table(self, reads=None):
        rows = []
        for event, name in enumerate(self.classes):
            exons = {key: self.bed(event, *each) for key, each in _EXONS[self.kind].items()}
            start, end, strand = exons.pop("")
            if strand == "-" and "upstream" in exons:
                exons = dict(zip(exons, reversed(exons.values()), strict=True))
            change = {"up": 0.2, "down": -0.2, "unchanged": 0}[name]
            count = 50 if reads is None else reads[event]
            rows.append(
                {"ID": event, "geneSymbol": f"G{event}", "chr": "chr1", "strand": strand}
                | {f"{_OWN[self.kind]}Start_0base": start, f"{_OWN[self.kind]}End": end}
                | {f"{key}E{'SE'[i]}": exon[i] for key, exon in exons.items() for i in (0, 1)}
                | {f"{c}JC_SAMPLE_{n}": f"{count},{count}" for n in (1, 2) for c in "IS"}
                | {"FDR": 0.001 if change else 1.0, "IncLevelDifference": float(change)}
                | {"IncLevel1": f"{0.5 + change / 2},NA", "IncLevel2": f"{0.5 - change / 2}"}
            )
        return pl.DataFrame(rows)

    def peaks(self, stretches):
        """BED6 from (event, start, end) along the events' RNA."""
        rows = [self.bed(*stretch) for stretch in stretches]
        return "".join(f"chr1\t{start}\t{end}\tp\t1\t{strand}\n" for start, end, strand in rows)

    def genome(self, planted=()):
        """FASTA with GT and AG at the splice sites, and each (event, start, word)."""
        letters = self.rng.choice(np.frombuffer(b"ACGT", np.uint8), (len(self.classes), SPAN))
        for name, place in SITES[self.kind].items():
            start, ends = (place, b"GT") if name.endswith("5ss") else (place - 2, b"AG")
            letters[:, start : start + 2] = list(ends)
        for event, start, word in planted:
            letters[event, start : start + len(word)] = list(word.encode())
        rnas = [row.tobytes().decode() for row in letters]
        return ">1\n" + "".join(opposite(r) if i % 2 else r for i, r in enumerate(rnas)) + "\n"

    def members(self, name):
        return np.flatnonzero(self.classes == name).tolist()
