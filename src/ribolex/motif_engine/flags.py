"""Reasons why an enriched motif may not be what the protein reads."""

import math
from enum import StrEnum

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ribolex.core.alphabet import IUPAC, RNA
from ribolex.core.arrays import Bools, Codes, Floats, Ints
from ribolex.core.kmers import letters_around, number_words
from ribolex.core.motif import information
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.motif_engine.assay import peak_ends
from ribolex.motif_engine.evidence import Evidence
from ribolex.motif_engine.other_proteins import OtherProteins
from ribolex.motif_engine.search import SPECIFIC_BITS, SiteProfile


class Flag(StrEnum):
    COMPOSITION = "composition"
    COMMON = "common"
    MICROSATELLITE = "microsatellite"
    FAMILY = "repeat_family"
    SPLICE_SITE = "splice_site"
    POLYA_SIGNAL = "polya_signal"
    CROSSLINK = "crosslink"
    READ_END = "read_end"
    ADAPTER = "adapter"
    NUCLEASE = "nuclease"


PREFERENCES = frozenset({Flag.COMPOSITION, Flag.COMMON})
"""Flags on what a protein may yet prefer, which the score weighs. Any other flag is a veto."""

# Each consensus, and where in it the intron's invariant GU or AG stands.
_SPLICE_SITES = (("MAGGURAGU", 3), ("YYYYYYYYNYAGR", 10))
_POLYA_SIGNAL = "AAUAAA"
_NEARLY_ALL = 0.8
COMMON_SHARE, _SHARE_PER_SPECIFICITY = 0.1, 0.08
"""A motif is common where this share of experiments have it; or more, the more specific it is."""
_FAMILY_REACH, _MOST_SITES = 50, 1_000
_TANDEM_LENGTH, _TANDEM_WIDTH, _TANDEM_PERIODS, _MINORITY = 16, 12, (2, 3, 4), 0.25
_SHORTEST_INSERTS, _INSERT_SPREAD = range(10, 31), 7
"""How far from the crosslink the shortest reads end, and how closely together."""


def raise_flags(
    study: Study, profile: SiteProfile, evidence: Evidence, others: OtherProteins | None
) -> dict[Flag, bool]:
    """The flags that are for RNA alone."""
    sequences, width = study.sequences, len(profile.matrix)
    on_crosslinks = study.control.method == "crosslinks"
    # Crosslinking favours U, and reads few nucleotides. Controls that are crosslinks too share
    # that bias, but for how far a run of U strengthens it.
    is_run = bool((profile.matrix.argmax(axis=1) == RNA.encode("U")).all())
    biased = is_run or (not on_crosslinks and information(profile.matrix).sum() < SPECIFIC_BITS)
    microsatellite = _is_microsatellite(sequences, evidence, profile.matrix)
    family = not microsatellite and _is_repeat_family(sequences, evidence, width)
    return {
        Flag.COMMON: others is not None and _is_common(profile, others),
        Flag.MICROSATELLITE: microsatellite,
        Flag.FAMILY: family,
        Flag.SPLICE_SITE: not family and _is_splice_site(profile),
        Flag.POLYA_SIGNAL: _is_polya_signal(profile),
        Flag.CROSSLINK: bool(biased) and _is_locked(evidence, sequences.lengths, width),
        Flag.READ_END: on_crosslinks and _ends_reads(evidence, sequences.lengths),
        Flag.ADAPTER: _ends_peaks(evidence, study, width)
        or (study.control.made_up and _is_adapter(evidence, sequences.lengths, width)),
    }


def _is_common(profile: SiteProfile, others: OtherProteins) -> bool:
    least = max(COMMON_SHARE, _SHARE_PER_SPECIFICITY * others.specificity(profile))
    return others.enriched_share(profile) >= least


def _is_microsatellite(sequences: Sequences, evidence: Evidence, matrix: Floats) -> bool:
    """Whether it explains few positives, and is a tandem repeat or mostly lies in such."""
    shifts = np.arange(-_TANDEM_LENGTH, _TANDEM_LENGTH) + len(matrix) // 2
    sites = evidence.take(evidence.hits)
    letters = letters_around(sequences, sites.records, sites.starts, shifts)
    word = matrix.argmax(axis=1).astype(np.uint8)[None]
    spells_one = len(matrix) >= _TANDEM_WIDTH and _hold_tandems(word, _TANDEM_WIDTH)[0]
    in_tandems = spells_one or _rests_on(evidence, _hold_tandems(letters, _TANDEM_LENGTH))
    return bool(in_tandems) and evidence.effect.explained < _MINORITY


def _hold_tandems(letters: Codes, length: int) -> Bools:
    """Whether each row has a repeat of this length, but for one substitution, and no mere run."""

    def repeats(period: int) -> Bools:
        same = (letters[:, period:] == letters[:, :-period]) & (letters[:, period:] < RNA.size)
        most = sliding_window_view(same, length - period, 1).sum(axis=2).max(axis=1)
        return np.asarray(most >= length - period - 2)

    return np.asarray(np.any([repeats(period) for period in _TANDEM_PERIODS], axis=0) & ~repeats(1))


def _rests_on(evidence: Evidence, sites: Bools) -> bool:
    """Whether the positives' surplus of sites halves without the records of these sites."""
    kept = np.ones(len(evidence.hits), bool)
    kept[evidence.hits] = ~sites
    return evidence.take(kept).surplus < evidence.surplus / 2


def _is_repeat_family(sequences: Sequences, evidence: Evidence, width: int) -> bool:
    """Whether most of the enrichment goes with the sites whose flanks recur in other groups.

    A real motif that also abounds in a repeat, as runs of U do in Alu, stays enriched elsewhere.
    """
    evidence = evidence.take(evidence.records % (evidence.hits.sum() // _MOST_SITES + 1) == 0)
    sites = evidence.take(evidence.hits)
    return _rests_on(evidence, lie_in_repeats(sequences, sites, sites.starts + width))


def lie_in_repeats(sequences: Sequences, sites: Evidence, ends: Ints) -> Bools:
    """Whether what comes before each site's start, or after its end, recurs in other groups."""
    shifts = np.arange(_FAMILY_REACH)
    sides = ((sites.starts, shifts - _FAMILY_REACH), (ends, shifts))
    flanks = np.hstack([letters_around(sequences, sites.records, *side) for side in sides])
    # So long a word recurs by chance for about one site in twenty.
    length = math.ceil(math.log(flanks.size + 1, RNA.size)) + 3
    recurring = _recurring(flanks.reshape(-1, _FAMILY_REACH), np.repeat(sites.groups, 2), length)
    return recurring[::2] | recurring[1::2]


def _recurring(flanks: Codes, groups: Ints, length: int) -> Bools:
    """Whether each flank shares a word with two other groups.

    Simple repeats do not count, nor do words that nearly all have, as a library's primers are.
    """
    passed = np.pad(flanks == np.arange(RNA.size + 1)[:, None, None], ((0, 0), (0, 0), (1, 0)))
    passed = passed.cumsum(axis=2, dtype=np.int8)
    tallies = passed[:, :, length:] - passed[:, :, :-length]
    varied = (tallies[-1] == 0) & ((tallies > 1).sum(axis=0) > 2)
    words = number_words(flanks, length, base=RNA.size + 1, dtype=np.int64)
    kinds, stride = np.unique(words, return_inverse=True)[1], groups.max(initial=0) + 1
    holders = np.bincount(np.unique(kinds * stride + groups[:, None]) // stride)
    recurring = (holders > 2) & (holders < _NEARLY_ALL * len(np.unique(groups)))
    return np.asarray((varied & recurring[kinds]).any(axis=1))


def _is_splice_site(profile: SiteProfile) -> bool:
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


def _is_polya_signal(profile: SiteProfile) -> bool:
    """Whether AAUAAA, in the columns of core and flanks, holds most of the core's sites."""
    frequencies, signal = profile.frequencies, RNA.encode(_POLYA_SIGNAL)
    starts = range(max(profile.core.start - 2, 0), profile.core.stop - 3)
    columns = (frequencies[start : start + len(signal)] for start in starts)
    matches = (each[np.arange(len(each)), signal[: len(each)]] for each in columns)
    return any(each.min() >= 0.5 and each.mean() >= 0.8 for each in matches)


def _is_locked(evidence: Evidence, lengths: Ints, width: int) -> bool:
    """Whether most of the positives' surplus of sites has one central place, give or take one.

    Only windows of one length are centred on a crosslink.
    """
    if np.mean(lengths == np.median(lengths)) < _NEARLY_ALL:
        return False
    doubled = 2 * evidence.starts + width - lengths[evidence.records]
    reach = width + 4
    return _gathers(evidence, np.where(np.abs(doubled) <= reach, (doubled + reach) // 2, -1), 3)


def _ends_reads(evidence: Evidence, lengths: Ints) -> bool:
    """Whether it explains few positives, and lies where their shortest reads end.

    What is left of an adapter lets a read that is too short align, where the genome spells it.
    """
    offsets = evidence.starts - lengths[evidence.records] // 2
    places = np.where(np.isin(offsets, _SHORTEST_INSERTS), offsets, -1)
    return evidence.effect.explained < _MINORITY and _gathers(evidence, places, _INSERT_SPREAD)


def _ends_peaks(evidence: Evidence, study: Study, width: int) -> bool:
    """The same for reads that are all too short, whose peaks then end with the adapter's start."""
    if (ends := peak_ends(study)) is None:
        return False
    places = np.nan_to_num(ends[1][evidence.records] - evidence.starts + 1, nan=-1).astype(np.int64)
    return _gathers(evidence, np.where(places <= width + 2, places, -1), 3)


def _gathers(evidence: Evidence, places: Ints, spread: int) -> bool:
    """Whether so many places in a row hold most of the positives' surplus of sites. -1 is none."""
    weights = np.where(evidence.labels, 1 / evidence.labels.sum(), -1 / (~evidence.labels).sum())
    counted = evidence.hits & (places >= 0)
    surplus = np.bincount(places[counted], weights[counted], 1)
    return bool(np.convolve(surplus, np.ones(spread)).max() > evidence.surplus / 2)


def _is_adapter(evidence: Evidence, lengths: Ints, width: int) -> bool:
    """Whether it explains most positives, and mostly by sites at one of their ends."""
    margins = evidence.starts, lengths[evidence.records] - evidence.starts - width
    at_an_end = any(_gathers(evidence, np.where(each <= 2, each, -1), 3) for each in margins)
    return at_an_end and evidence.effect.explained > 0.5
