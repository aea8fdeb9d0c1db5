"""PAR-CLIP's background, which is told from the ends of a study's own peaks.

RNase T1 cuts after every G, so most PAR-CLIP libraries hold the stretches of RNA that lack one.
Any word of A and U is then enriched, whatever the protein. eCLIP's background is G-rich instead,
and `other_proteins` has it.
"""

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats, Ints
from ribolex.core.kmers import letters_around
from ribolex.core.statistics import binomial_z, is_significant
from ribolex.core.study import Study
from ribolex.motif_engine.evidence import Evidence

PAR_CLIP = "PAR-CLIP"

_G = RNA.letters.index("G")
_SHORTEST_READ = 15
"""Narrower peaks are crosslink sites, whose ends say nothing of a nuclease or an adapter."""
_LEAST_STEP = 1.25
"""How much commoner G must be just before the peaks than in them. No HepG2 eCLIP reaches this."""
_MOST_GS = 8
_LEAST_ODDS, _LEAST_KEPT = 2.0, 0.75
"""A motif is the nuclease's if it keeps neither this odds ratio nor this share of its logarithm."""


def peak_ends(study: Study) -> tuple[Floats, Floats] | None:
    """Where each record's peak has its first and last nucleotide, if peaks span whole reads."""
    if not {"5prime", "midpoint"} <= study.anchors.keys():
        return None
    firsts, lasts = study.anchors["5prime"], 2 * study.anchors["midpoint"] - study.anchors["5prime"]
    widths = (lasts - firsts)[np.isfinite(lasts)]
    return (firsts, lasts) if widths.size and np.median(widths) >= _SHORTEST_READ else None


def t1_strata(study: Study) -> Ints | None:
    """Each record's Gs where the typical peak lies; None unless the peaks begin after a G."""
    if (ends := peak_ends(study)) is None:
        return None
    peaks, sequences = np.flatnonzero(np.isfinite(ends[1])), study.sequences
    first, last = (int(np.median(each[peaks])) for each in ends)
    shifts = np.arange(-1, last - first)
    letters = letters_around(sequences, peaks, ends[0][peaks].astype(np.int64), shifts)
    before, inside = (each[each < RNA.size] == _G for each in (letters[:, 0], letters[:, 1:]))
    # A tract of U is poor in G too, but what comes before it is no richer than the controls are.
    if not (before.size and inside.size) or before.mean() < (study.controls.codes == _G).mean():
        return None
    if not is_significant(
        float(binomial_z(before.sum(), before.size, _LEAST_STEP * inside.mean()))
    ):
        return None
    records = np.arange(len(study))
    letters = letters_around(sequences, records, np.full(len(study), first), shifts[1:])
    return np.asarray((letters == _G).sum(axis=1).clip(max=_MOST_GS))


def is_spared_by_t1(evidence: Evidence, strata: Ints) -> bool:
    """Whether little of a motif's enrichment is left among records that are equally poor in G."""
    matched = evidence.levelled(strata).effect.odds_ratio
    return bool(matched < min(_LEAST_ODDS, evidence.effect.odds_ratio**_LEAST_KEPT))
