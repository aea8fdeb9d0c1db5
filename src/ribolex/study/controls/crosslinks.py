"""Controls from the experiment itself: windows on crosslinks that are not the protein's.

They are drawn in proportion to their cDNAs, so they carry the expression and the background of the
assay. Each is matched to its site's region and to the nucleotides at its crosslink, since the
strongest crosslink of a site shows the bias of UV light more than a single cDNA does.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Codes, Ints
from ribolex.core.axis import chromosome_of
from ribolex.core.cdna_counts import Counts
from ribolex.core.errors import InputError
from ribolex.core.intervals import Intervals, spaced
from ribolex.core.loci import Region
from ribolex.core.sequences import Ledger, Records, Sequences
from ribolex.core.study import Control, Detail, Spares, Study
from ribolex.genome.clip_library import Experiment
from ribolex.genome.peak_selection import Selection
from ribolex.genome.peak_windows import finish, skip_unreadable, unknown_counts
from ribolex.genome.piles import RADIUS, Location, find_piles
from ribolex.genome.reference import Annotation
from ribolex.genome.windows import Windows
from ribolex.study.controls.genomic import spares_wanted
from ribolex.study.redundancy import merge_redundant

METHOD = "crosslinks"
FEWEST_SITES = 5
WEAK_QUANTILE = 0.7
"""As in PEKA, a crosslink is weak unless its count is above this share of all."""

_POOL_CDNAS = 2_000_000
_CANDIDATES, _FEWEST_EACH, _MOST_EACH = 100_000, 2, 64
"""How many to cut from the genome for each kind of stratum: in all, and for each site."""
_FAIR_WISH, _TOLERATED_SHORTFALL = 3, 0.05
"""All but a few spare controls must meet this one of the `_wishes`, or a better one."""
_NEARBY = 10_000
"""Outside genes, a stretch of this length stands in for the gene."""


@dataclass(frozen=True)
class CrosslinkControls(Detail):
    """How many controls share each trait with their site."""

    from_input: bool
    annotated: bool
    controls: int
    same_gene: int
    same_region: int
    same_nucleotides: int


@dataclass(frozen=True)
class _Strata:
    """Kinds of place. Where the sites pile up at a landmark, that stretch is a region too."""

    annotation: Annotation | None
    location: Location | None

    def numbers(self, windows: Windows) -> list[Ints]:
        """Each window's gene and region, its chromosome and region, and its region alone."""
        regions = windows.regions.astype(np.int64)
        if self.annotation and (location := self.location):
            ruler = self.annotation.landmarks.rulers[location.landmark]
            near, _, offsets = ruler.measure(windows.places)
            regions[near[np.abs(offsets - location.offset) <= RADIUS]] += len(Region)
        genes = np.where(windows.genes >= 0, ~windows.genes, windows.places // _NEARBY)
        homes = (genes, chromosome_of(windows.places), 0)
        return [home * 2 * len(Region) + regions for home in homes]


def crosslink_study(
    selection: Selection, experiment: Experiment, *, nonredundant: bool = False, rng: Generator
) -> Study:
    """The selection's windows, and as many on the input's crosslinks, or else on weak ones."""
    reference, library = selection.reference, experiment.input or experiment.clip
    piles = find_piles(reference.annotation, selection.windows.places)
    strata = _Strata(reference.annotation, piles.location)
    candidates = _candidates(selection, _pool(experiment, len(selection), rng), strata, rng)
    bound, codes = np.split(selection.letters(selection.windows, candidates), [len(selection)])
    bound = skip_unreadable(selection, bound)
    bound = merge_redundant(selection, bound, rng=rng) if nonredundant else bound
    usable = (unknown_counts(codes) == 0) & ~reference.runs_off(selection.axis, candidates.chains)
    candidates, codes = candidates[usable], codes[usable]

    wanted, offered = _traits(selection.windows, bound, strata), _traits(candidates, codes, strata)
    picks, *spares = _rounds(wanted, offered, 1 + spares_wanted(len(bound)), rng)
    if 2 * (matched := picks >= 0).sum() < len(picks):
        raise InputError(
            f"{library.source}: only {matched.sum():,} crosslinks away from the {len(picks):,} "
            "sites can serve as controls. Pass --control-method genomic, or --top."
        )

    def sequences(picks: Ints) -> Sequences:
        """Lest Ns give a site away, its controls take them too."""
        sites, picks = np.nonzero(picks >= 0)[-1], picks[picks >= 0]
        letters = np.where(bound[sites] == RNA.size, bound[sites], codes[picks])
        return selection.sequences(candidates[picks], letters)

    positives = finish(selection, bound)
    reason = "no crosslink is left for a control of this site"
    controls = Records(sequences(picks), positives.unmatched(library.source, matched, reason))
    gene, _, region, word, _ = (wanted[:, matched] == offered[:, picks[matched]]).sum(1).tolist()
    drawn = CrosslinkControls(
        bool(experiment.input), bool(reference.annotation), len(controls), gene, region, word
    )
    details = (drawn, Spares(sequences(np.array(spares)))) if spares else (drawn,)
    study = positives.beside(controls, _control(experiment))
    return positives.annotate(replace(study, details=details))


def empty_study(experiment: Experiment) -> Study:
    nothing = Records(Sequences.from_strings([], RNA), Ledger(experiment.clip.source))
    return Study.of(nothing, nothing, _control(experiment))


def _control(experiment: Experiment) -> Control:
    kind = "the input's crosslinks" if experiment.input else "weak crosslinks away from the sites"
    return Control(METHOD, kind, made_up=False)


def _pool(experiment: Experiment, sites: int, rng: Generator) -> Counts:
    size = max(_POOL_CDNAS, 20 * sites)
    if experiment.input:
        return experiment.input.counts.thinned(size, rng)
    clip = experiment.clip.counts
    weak = np.quantile(clip.cdnas[:: len(clip) // size + 1], WEAK_QUANTILE)
    pool = clip.thinned(size, rng)
    return pool[clip.at(pool.places) <= weak]


def _candidates(selection: Selection, pool: Counts, strata: _Strata, rng: Generator) -> Windows:
    """Windows clear of the sites and of each other, in the order of a draw by cDNAs."""
    placer, sites, avoided = selection.placer, selection.windows, selection.occupied
    order = np.argsort(rng.exponential(size=len(pool)) / pool.cdnas)
    reach = Intervals(pool.places, pool.places + 1).widen(placer.width // 2, placer.width // 2)
    order = order[~avoided.touches(reach)[order]]
    apart = np.zeros(len(pool), bool)
    apart[spaced(pool.places, order, placer.width)] = True
    windows = placer.around(pool.places[order[apart[order]]])

    each = int(np.clip(_CANDIDATES // len(sites), _FEWEST_EACH, _MOST_EACH))
    chosen = np.zeros(len(windows), bool)
    for asked, offered in zip(strata.numbers(sites), strata.numbers(windows), strict=True):
        chosen[_pair(np.repeat(asked, each), offered)[1]] = True
    # A few of any region stand by for sites whose own has none.
    chosen[: len(sites)] = True
    # A window that follows a junction can reach a site from afar.
    return windows[chosen][~windows[chosen].chains.touch(avoided)]


def _traits(windows: Windows, codes: Codes, strata: _Strata) -> Ints:
    """Trait × window: three strata, the trinucleotide at the crosslink, and its middle."""
    at = windows.chains.locate(windows.places)[:, None] + np.arange(-1, 2)
    around = np.take_along_axis(codes, at.clip(0, codes.shape[1] - 1), axis=1).astype(np.int64)
    return np.array(
        [*strata.numbers(windows), around @ (RNA.size + 1) ** np.arange(3), around[:, 1]]
    )


def _wishes(traits: Ints) -> list[Ints]:
    """A number for each window that a control should share with it; then ever looser ones."""
    gene, chromosome, region, trinucleotide, nucleotide = traits
    words = (RNA.size + 1) ** 3
    return [
        *(stratum * words + trinucleotide for stratum in (gene, chromosome, region)),
        region * words + nucleotide,
        region,
        np.zeros_like(region),
    ]


def _rounds(wanted: Ints, offered: Ints, count: int, rng: Generator) -> list[Ints]:
    """A candidate for each site, or -1. Then more such rounds, for as long as they match well."""
    rounds: list[Ints] = []
    free = np.ones(offered.shape[1], bool)
    wishes = list(zip(_wishes(wanted), _wishes(offered), strict=True))
    while len(rounds) < count:
        picks, shortfalls = np.full(wanted.shape[1], -1), []
        for asked, offers in wishes:
            asking, left = rng.permutation(np.flatnonzero(picks < 0)), np.flatnonzero(free)
            served, taken = _pair(asked[asking], offers[left])
            picks[asking[served]], free[left[taken]] = left[taken], False
            shortfalls.append((picks < 0).mean())
        if rounds and shortfalls[_FAIR_WISH] > _TOLERATED_SHORTFALL:
            break
        rounds.append(picks)
    return rounds


def _pair(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """Indices that join the nth of each value in `first` to the nth of that value in `second`."""
    ours, theirs = np.argsort(first, kind="stable"), np.argsort(second, kind="stable")
    first, second = first[ours], second[theirs]
    partners = (
        np.searchsorted(second, first) + np.arange(len(first)) - np.searchsorted(first, first)
    )
    found = partners < np.searchsorted(second, first, side="right")
    return ours[found], theirs[partners[found]]
