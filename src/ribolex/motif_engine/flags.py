"""Reasons why an enriched motif may not be what the protein reads."""

import math
from enum import StrEnum

import numpy as np

from ribolex.core.alphabet import IUPAC, RNA
from ribolex.core.arrays import Bools, Codes, Ints
from ribolex.core.sequences import Sequences
from ribolex.motif_engine.context import REACH, flanks_of
from ribolex.motif_engine.pooling import Evidence
from ribolex.motif_engine.refine import Profile


class Flag(StrEnum):
    COMPOSITION = "composition"
    FAMILY = "repeat_family"
    SPLICE_SITE = "splice_site"
    CROSSLINK = "crosslink"


# Each consensus, and where in it the intron's invariant GU or AG stands.
_SPLICE_SITES = (("MAGGURAGU", 3), ("YYYYYYYYNYAGR", 10))


def is_repeat_family(sequences: Sequences, evidence: Evidence, width: int) -> bool:
    """Whether most of the enrichment goes with the sites whose flanks recur in other groups.

    A real motif that also abounds in a repeat, as runs of U do in Alu, stays enriched elsewhere.
    """
    flanks = flanks_of(sequences, evidence.take(evidence.hits), width)
    # So long a word is shared by chance for one site in 256.
    length = math.ceil(math.log(len(flanks), RNA.size)) + 4
    groups, related = evidence.groups[evidence.hits], np.zeros(len(flanks), bool)
    for start in np.linspace(0, REACH - length, 4).astype(int):
        for side in (start, REACH + start):
            related |= _recurring(flanks[:, side : side + length], groups)
    kept = np.ones(len(evidence.hits), bool)
    kept[evidence.hits] = ~related
    return evidence.take(kept).surplus < evidence.surplus / 2


def _recurring(letters: Codes, groups: Ints) -> Bools:
    """Whether each row is also a row of two other groups, and no mere run or simple repeat."""
    present = np.bitwise_or.reduce(1 << letters, axis=1)
    varied = (np.bitwise_count(present) > 2) & (present < 1 << RNA.size)
    words = letters @ (RNA.size + 1) ** np.arange(letters.shape[1])
    kinds, stride = np.unique(words, return_inverse=True)[1], groups.max() + 1
    holders = np.bincount(np.unique(kinds * stride + groups) // stride)
    recurring: Bools = varied & (holders[kinds] > 2)
    return recurring


def is_splice_site(profile: Profile) -> bool:
    """Whether core and flanks spell a donor or an acceptor with its GU or AG at the core."""
    frequencies = profile.frequencies
    for consensus, invariant in _SPLICE_SITES:
        allowed = np.array([[x in IUPAC[symbol] for x in RNA.letters] for symbol in consensus])
        for at in range(profile.core.start - 2, profile.core.stop):
            columns = frequencies[max(at - invariant, 0) : at - invariant + len(consensus)]
            if len(columns) == len(consensus):
                matches = (columns * allowed).sum(axis=1)
                others = np.delete(matches, [invariant, invariant + 1])
                chance = np.delete(allowed, [invariant, invariant + 1], axis=0).mean()
                typical = others.mean() >= (1 + chance) / 2 - 0.02
                if typical and matches[invariant : invariant + 2].min() >= 0.7:
                    return True
    return False


def is_locked(evidence: Evidence, lengths: Ints, width: int) -> bool:
    """Whether most of the positives' surplus of sites has one central place, give or take one."""
    doubled = 2 * evidence.starts + width - lengths[evidence.records]
    weights = np.where(evidence.labels, 1 / evidence.labels.sum(), -1 / (~evidence.labels).sum())
    reach = width + 4
    central = evidence.hits & (np.abs(doubled) <= reach)
    surplus = np.bincount((doubled[central] + reach) // 2, weights[central], 1)
    return bool(np.convolve(surplus, np.ones(3)).max() > evidence.surplus / 2)
