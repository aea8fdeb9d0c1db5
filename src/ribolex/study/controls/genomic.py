"""Controls from the genome: for each peak, an unbound window from the same kind of place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Bools, Codes, Ints
from ribolex.core.errors import InputError
from ribolex.core.sequences import Records
from ribolex.core.study import Control, Detail, Doubt, Spares, Study
from ribolex.genome.clip_library import Experiment
from ribolex.genome.landmarks import Landmark
from ribolex.genome.peak_selection import Selection
from ribolex.genome.peak_windows import finish, mostly_unknown, skip_unreadable, unknown_counts
from ribolex.genome.piles import Piles
from ribolex.genome.reference import Reference
from ribolex.io.source import Source
from ribolex.options.study import PeakSettings
from ribolex.study.controls.placing import ORIGINS, Candidates, Slots, needs_gc, piled_offsets
from ribolex.study.redundancy import merge_redundant

# Candidates are drawn before any letter is known, so that one pass over the genome serves. A
# second pass, with more of them, is made only where too many peaks are left without a control.
_FIRST_CANDIDATES, _SECOND_CANDIDATES = 2, 8
_TOLERATED_SHORTFALL, _TOLERATED_SPARE_SHORTFALL = 0.01, 0.03
# The promoters in use are richer in GC than others at the same offset, so where peaks pile up at
# transcription starts, each control is the nearest in GC content of this many.
_GC_CANDIDATES = 8
_LEAST_MATCHED = 0.85
"""The share of a pile whose controls must lie at a landmark, or its sequence may be enriched."""
# With few peaks, one draw of controls would decide the motifs. So n peaks get √(this / n) each.
_AMPLE_PEAKS, _MOST_CONTROLS = 10_000, 8


@dataclass(frozen=True)
class ControlOrigins(Detail):
    """How many controls came from each of `placing.ORIGINS`."""

    counts: dict[str, int]
    landmarks: tuple[Landmark, ...]
    """Those on which the controls near a pile of peaks are matched."""
    by_gc: bool


def genomic_study(
    sources: Sequence[Source],
    reference: Reference,
    settings: PeakSettings,
    *,
    coding: bool = False,
    nonredundant: bool = False,
    experiment: Experiment | None = None,
    rng: Generator,
) -> Study:
    """Windows around peaks, and as many that overlap no peak, in the order of their peaks.

    With `coding`, all lie in coding sequence, follow it across junctions, and have phases.
    """
    with reference.opening():
        selection = Selection(sources, reference, settings, coding=coding, experiment=experiment)
        slots = Slots(selection, rng=rng)
        by_gc = needs_gc(slots.piles)
        spares = 0 if coding or by_gc else spares_wanted(len(selection))
        count = _GC_CANDIDATES if by_gc else _FIRST_CANDIDATES + spares
        candidates = slots.candidates(np.arange(len(selection)), count)
        codes = selection.letters(selection.windows, candidates.windows)
    bound, codes = np.split(codes, [len(selection)])
    bound = skip_unreadable(selection, bound)
    bound = merge_redundant(selection, bound, rng=rng) if nonredundant else bound
    picks = _pick(selection, bound, candidates, codes, by_gc=by_gc)
    if (picks < 0).mean() > _TOLERATED_SHORTFALL:
        slots.confine(reference.lengths_on(selection.axis))
        more = slots.candidates(np.flatnonzero(picks < 0), _SECOND_CANDIDATES)
        codes = np.concatenate([codes, selection.letters(more.windows)])
        candidates = Candidates.concatenate([candidates, more])
        picks = _pick(selection, bound, candidates, codes, by_gc=by_gc)
    study = _assemble(selection, bound, candidates, codes, picks, slots.piles)
    # Spares do not take the Ns of their peaks, so there are none where many peaks have Ns.
    spares *= bool((unknown_counts(bound) > 0).mean() <= _TOLERATED_SPARE_SHORTFALL)
    further = _pick_spares(selection, bound, candidates, codes, picks, spares)
    if not further.size:
        return study
    return study.with_details(
        Spares(selection.sequences(candidates.windows[further], codes[further]))
    )


def spares_wanted(peaks: int) -> int:
    return int(np.clip(round((_AMPLE_PEAKS / peaks) ** 0.5), 1, _MOST_CONTROLS)) - 1


def _pick_spares(
    selection: Selection,
    bound: Codes,
    candidates: Candidates,
    codes: Codes,
    picks: Ints,
    count: int,
) -> Ints:
    """Up to `count` more for each peak, as long as nearly every peak can have one of its region."""
    free = candidates.origins != list(ORIGINS).index("other_region")
    taken = [picks[picks >= 0]]
    for _ in range(count):
        free[taken[-1]] = False
        picks = _pick(selection, bound, candidates, codes, free=free)
        if (picks < 0).mean() > _TOLERATED_SPARE_SHORTFALL:
            break
        taken.append(picks[picks >= 0])
    return np.concatenate(taken)[len(taken[0]) :]


def _pick(
    selection: Selection,
    bound: Codes,
    candidates: Candidates,
    codes: Codes,
    *,
    by_gc: bool = False,
    free: Bools | bool = True,
) -> Ints:
    """Each peak's first usable candidate among those nearest to it in Ns; -1 without any."""
    peak_of_row = np.full(len(selection.peaks), -1)
    peak_of_row[selection.rows] = np.arange(len(selection))
    peaks = peak_of_row[candidates.rows]
    usable = (peaks >= 0) & ~mostly_unknown(codes)
    usable &= ~selection.reference.runs_off(selection.axis, candidates.windows.chains)
    # A copy of a bound window elsewhere is unbound only because reads cannot be placed on both.
    copies = np.isin(_fingerprints(codes), _fingerprints(bound))
    measures = [_gc_counts, unknown_counts] if by_gc else [unknown_counts]
    order = np.lexsort((*(np.abs(each(codes) - each(bound)[peaks]) for each in measures), copies))
    order = order[(usable & free)[order]][::-1]
    picks = np.full(len(selection), -1)
    picks[peaks[order]] = order
    return picks


def _gc_counts(codes: Codes) -> Ints:
    return np.asarray(np.isin(codes, RNA.encode("CG")).sum(axis=1))


def _fingerprints(codes: Codes) -> Ints:
    return np.fromiter(map(hash, map(bytes, codes)), np.int64, len(codes))


def _assemble(
    selection: Selection,
    bound: Codes,
    candidates: Candidates,
    codes: Codes,
    picks: Ints,
    piles: Piles,
) -> Study:
    matched, annotation = picks >= 0, selection.reference.annotation
    if 2 * matched.sum() < len(picks):
        raise InputError(
            f"{selection.source}: the genome has room for only {matched.sum():,} controls beside "
            f"{len(picks):,} peaks. Pass --control-method shuffle, --top or a smaller --window."
        )
    picks, codes = picks[matched], codes[picks[matched]]
    # Lest Ns give a peak away, a control that has none takes those of its peak.
    codes[(bound[matched] == RNA.size) & (unknown_counts(codes) == 0)[:, None]] = RNA.size
    positives = finish(selection, bound)
    reason = "no room for a control of this peak"
    ledger = positives.unmatched(selection.reference.genome, matched, reason)
    controls = Records(selection.sequences(candidates.windows[picks], codes), ledger)
    counts = np.bincount(candidates.origins[picks], minlength=len(ORIGINS)).tolist()
    landmarks = tuple(piled_offsets(piles)) if counts[0] else ()
    origins = ControlOrigins(dict(zip(ORIGINS, counts, strict=True)), landmarks, needs_gc(piles))
    place = "of the same region types" if annotation else "near the peaks"
    location = piles.location
    is_short = location and counts[0] < _LEAST_MATCHED * location.share * len(picks)
    if location and not is_short:
        place = f"at the same distance from a {location.landmark.label}"
    control = Control("genomic", f"unbound sequence {place}", made_up=False)
    study = positives.beside(controls, control)
    doubts = (*study.doubts, Doubt.UNMATCHED_PLACE) if is_short else study.doubts
    return positives.annotate(replace(study.with_details(origins), doubts=doubts))
