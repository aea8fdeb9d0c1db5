"""Anchors and spaces compared over the 14 eCLIP peak files, by what is known of each protein.

python benchmarks/anchors.py
"""

import re
from itertools import product
from statistics import mean
from typing import NamedTuple

import numpy as np
from harness import data_folder, print_table
from motifs import KNOWN
from ribolex.study.splits.folds import group

from ribolex.core.alphabet import IUPAC
from ribolex.core.sequences import Sequences
from ribolex.genome.reference import Reference, open_reference
from ribolex.io.source import Source
from ribolex.motif_engine.study_motifs import find_motifs
from ribolex.options.results import MotifSettings
from ribolex.options.study import PeakSettings, ReferenceSettings
from ribolex.study.controls.genomic import genomic_study

# These files have no summits, so `summit` is `midpoint`.
ANCHORS, SPACES = ("midpoint", "5prime"), ("genomic", "spliced")
NEAR = 15
FOLDS = 4


class Outcome(NamedTuple):
    is_known: bool
    """Whether the first motif holds a known word."""
    z: float
    """The held-out z of the first motif that does; 0 without any."""
    near: float
    """The share of peaks with a known word within 15 nt of the centre, less that of controls."""
    spliced: float
    """The share of windows that span a junction."""


def measure(protein: str, anchor: str, reference: Reference) -> Outcome:
    rng, peaks = np.random.default_rng(0), data_folder() / f"grch37/peaks/{protein}_HepG2.bed"
    study = group(
        genomic_study([Source(peaks)], reference, PeakSettings.of(anchor=anchor), rng=rng)
    )
    found = find_motifs(study, MotifSettings(), rng=rng).motifs
    words = ("".join(f"[{IUPAC[letter]}]" for letter in word) for word in KNOWN[protein].split())
    pattern = re.compile("|".join(words))
    known = [each for each in found if pattern.search(each.motif.best_word)]

    def share_near(sequences: Sequences) -> float:
        return mean(bool(pattern.search(s, 50 - NEAR, 51 + NEAR)) for s in sequences.strings())

    return Outcome(
        is_known=bool(known) and known[0] is found[0],
        z=known[0].z if known else 0,
        near=share_near(study.positives) - share_near(study.controls),
        spliced=(study.positives.loci.block_counts > 1).mean(),
    )


def main() -> None:
    folder, results = data_folder() / "grch37", {}
    files = {"genome": folder / "genome.fa.gz", "annotation": folder / "genes.gtf.gz"}
    for space in SPACES:
        reference = open_reference(ReferenceSettings.of(**files, space=space), keep=True)
        for anchor in ANCHORS:
            results[anchor, space] = [measure(protein, anchor, reference) for protein in KNOWN]
    choices = [(anchor, space) for space, anchor in product(SPACES, ANCHORS)]
    print_table(
        ("Anchor", "Space", "Known motif first", "Mean z", f"Mean excess within {NEAR} nt"),
        (
            [
                *choice,
                f"{sum(each.is_known for each in results[choice])} of {len(KNOWN)}",
                f"{mean(each.z for each in results[choice]):.1f}",
                f"{mean(each.near for each in results[choice]):.1%}",
            ]
            for choice in choices
        ),
    )
    print_table(
        ("Protein", *map(", ".join, choices), "Spliced windows"),
        (
            [
                protein,
                *(cell(results[choice][i]) for choice in choices),
                f"{results['midpoint', 'spliced'][i].spliced:.0%}",
            ]
            for i, protein in enumerate(KNOWN)
        ),
    )


def cell(outcome: Outcome) -> str:
    return f"{outcome.z:.1f}{'' if outcome.is_known else '†'} / {round(100 * outcome.near)}%"


if __name__ == "__main__":
    main()
