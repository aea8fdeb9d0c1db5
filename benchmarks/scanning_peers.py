"""MOODS and memelite's Tomtom, called on the inputs that ribolex gets."""

import MOODS.scan
import numpy as np
from harness import data_folder
from memelite import tomtom

from ribolex.core.motif import Pwm
from ribolex.core.sequences import Sequences
from ribolex.io.fasta import read_fasta
from ribolex.io.motifs import read_motifs
from ribolex.motif_engine.scan import MotifScanner, log_odds

FLAT = np.full(4, 0.25)
MAX_P = 1e-3


def libraries() -> tuple[list[Pwm], list[Pwm]]:
    folder = data_folder() / "motifs"
    return read_motifs(folder / "ray2013.meme"), read_motifs(folder / "catrapid.meme")


def twenty_motifs() -> list[Pwm]:
    """Evenly spaced through the catRAPID library, whose widths run from 5 to 20."""
    return libraries()[1][::30]


def sequence_sets() -> dict[str, Sequences]:
    chromosome = read_fasta(next((data_folder() / "grch38").glob("*.fa*")))
    starts = np.arange(40_000) * 150
    short = chromosome.cut(np.zeros_like(starts), starts, starts + 101)
    return {f"one of {len(chromosome.codes) / 1e6:.1f} Mb": chromosome, "40,000 of 101 nt": short}


def moods_matches(strings: list[str], scanner: MotifScanner) -> list:
    """MOODS's matches by record and motif, under the scanner's own matrices and thresholds."""
    matrices = [log_odds(motif.matrix, FLAT).T.astype(float).tolist() for motif in scanner.motifs]
    moods = MOODS.scan.Scanner(7)
    moods.set_motifs(matrices, FLAT.tolist(), (scanner.thresholds - 0.5).tolist())
    return [moods.scan(string) for string in strings]


def moods_sites(strings: list[str], scanner: MotifScanner) -> list[tuple[int, int, int]]:
    """Record, start and motif."""
    return [
        (record, match.pos, motif)
        for record, found in enumerate(moods_matches(strings, scanner))
        for motif, matches in enumerate(found)
        for match in matches
    ]


def tomtom_matches(queries: list[Pwm], library: list[Pwm]) -> np.ndarray:
    """p, score, offset and more, each query × target, on one strand and one thread."""
    sides = ([motif.matrix.T for motif in side] for side in (queries, library))
    return tomtom(*sides, reverse_complement=False, n_jobs=1)
