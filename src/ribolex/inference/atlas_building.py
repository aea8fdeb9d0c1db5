"""Building an atlas from sites: its members, and then each experiment's accuracy and scale."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Floats, Ints, offsets_of
from ribolex.core.errors import InputError
from ribolex.core.metrics import Ranking
from ribolex.core.progress import track
from ribolex.core.sequences import Sequences
from ribolex.core.threads import chunks, thread_map
from ribolex.inference.sites import find_peaks
from ribolex.models.atlas.atlas import RATES, Atlas, Experiment
from ribolex.models.atlas.members import MEMBERS, Members, Sketch
from ribolex.models.atlas.network import Network
from ribolex.models.atlas.scanner import Scanner, measure_word_effects
from ribolex.models.atlas.sites import WINDOW, TrainingSites
from ribolex.models.atlas.words import learn_words, word_atlas
from ribolex.models.protocol import require_pytorch
lazy from ribolex.models.atlas.training import train_member
lazy from ribolex.models.training import on_device

MOST_EXPERIMENTS = 2000

_LEAST_SITES = 20
_BINS = np.linspace(-20, 20, 2001)
"""Outputs are counted in these bins, so that no table of sites × experiments is ever held."""
_BATCH = 1 << 12
_BACKGROUND_WINDOWS, _RUN, _KEPT_WINDOWS = 10_000, 20, 500
_SITES_A_DRAW, _DRAWS = 20_000, (2, 36)
"""Words are tried in more windows for a larger atlas, whose finer effects deserve it."""


def train_members(sites: TrainingSites, *, epochs: float, seed: int, device: str) -> Members:
    groups = _groups(sites)  # Bad sites are refused before PyTorch loads.
    require_pytorch()
    with on_device(device) as chosen:

        def train(member: int) -> Network:
            rng = np.random.default_rng([seed, member])
            return train_member(sites.take(groups != member), epochs=epochs, rng=rng, device=chosen)

        networks = thread_map(train, range(MEMBERS))
    return Members(networks, Sketch.of(sites.windows, groups))


def check_experiment_count(count: int) -> None:
    if count > MOST_EXPERIMENTS:
        raise InputError(
            f"{count:,} experiments are over the limit of {MOST_EXPERIMENTS:,} for an atlas. "
            "Build several."
        )


def check_trained_on(atlas: Atlas, sites: TrainingSites, source: object) -> None:
    """Members can only be kept for their own sites, or no figure would be held out."""
    same = atlas.names == sites.names and np.array_equal(
        atlas.members.sketch.filters, Sketch.of(sites.windows, _groups(sites)).filters
    )
    if not same:
        raise InputError(f"{source}: its network was trained on other sites. Leave out --network.")


def complete_atlas(
    sites: TrainingSites, members: Members, *, seed: int, anchor: str | None, credit: str
) -> Atlas:
    """Everything else, for members that were trained on these sites."""
    for_effects, for_scale, for_words = np.random.default_rng(seed).spawn(3)
    groups, draws = _groups(sites), int(np.clip(len(sites) // _SITES_A_DRAW, *_DRAWS))
    effects = measure_word_effects(members, sites.windows[_apart(sites)], draws, for_effects)
    scanner, background = (
        Scanner(members.networks[0], effects),
        _background(sites, groups, for_scale),
    )
    words = learn_words(sites, rng=for_words)
    known = word_atlas(words, sites.names, sites.proteins)
    clear = {motif.name: motif.consensus for motif in reversed(known.motifs if known else ())}
    return Atlas(
        experiments=_measure(sites, members, groups),
        members=members,
        word_effects=effects,
        thresholds=_thresholds(sites, background, scanner.scores),
        word_thresholds=_thresholds(sites, background, scanner.words),
        background=sites.windows[background[:_KEPT_WINDOWS]].ravel(),
        words=words,
        clear_motifs=[clear.get(name) for name in sites.names],
        anchor=anchor,
        credit=credit,
        groups=[
            [sites.chrom_names[chrom] for chrom in np.unique(sites.chroms[groups == group])]
            for group in range(MEMBERS)
        ],
    )


def _groups(sites: TrainingSites) -> Ints:
    if len(set(sites.proteins)) < 2:
        raise InputError(
            "An atlas sets proteins against each other, so it needs at least two. "
            "For one protein, use `ribolex train`."
        )
    check_experiment_count(len(sites.names))
    if (least := sites.counts.min()) < _LEAST_SITES:
        raise InputError(
            f"{sites.names[sites.counts.argmin()]} has {least} sites to train on, and an "
            f"experiment needs at least {_LEAST_SITES}. Leave it out."
        )
    groups = sites.groups(MEMBERS)
    if len(np.unique(groups)) < MEMBERS:
        raise InputError(f"The sites lie in under {MEMBERS} places, so none can be held out.")
    return groups


def _measure(sites: TrainingSites, members: Members, groups: Ints) -> list[Experiment]:
    """Each site is scored by the member that was trained without it."""
    counts = np.zeros((len(sites.names), 2, len(_BINS) + 1))
    for chunk in track(chunks(len(sites), _BATCH), "Measuring accuracy"):
        rows = np.arange(chunk.start, chunk.stop)
        bins = np.searchsorted(_BINS, members.held_out(sites.windows[rows], groups[rows]).centred)
        own, (controls, columns) = sites.experiments[rows], np.nonzero(sites.controls(rows))
        np.add.at(counts[:, 0], (columns, bins[controls, columns]), 1)
        np.add.at(counts[:, 1], (own, bins[rows - chunk.start, own]), 1)
    labels, bins = np.indices(counts.shape[1:]).reshape(2, -1)
    ranking, experiments = Ranking(labels == 1, bins.astype(float)), []
    for column, (name, protein) in enumerate(zip(sites.names, sites.proteins, strict=True)):
        loci = len(_apart(sites.take(sites.experiments == column)))
        auroc, aupr = ranking.areas(counts[column].ravel())
        # Three standard errors of an AUROC by chance, for classes of like size or more controls.
        signal = bool(auroc > 0.5 + 3 / np.sqrt(6 * loci))
        roc, pr = (None if np.isnan(area) else round(area, 4) for area in (auroc, aupr))
        experiments.append(Experiment(name, protein, int(sites.counts[column]), roc, pr, signal))
    return experiments


def _apart(sites: TrainingSites) -> Ints:
    """Sites whose windows hardly overlap, so that crowded places count no more than others."""
    return np.unique(sites.places // WINDOW, return_index=True)[1]


def _background(sites: TrainingSites, groups: Ints, rng: Generator) -> Ints:
    """Runs of neighbouring sites that the first member never saw, in random order."""
    rows = _apart(sites)
    rows = rows[groups[rows] == 0]
    runs = np.array_split(rows, max(len(rows) // _RUN, 1))
    return np.concatenate([runs[i] for i in rng.permutation(len(runs))])[:_BACKGROUND_WINDOWS]


def _thresholds(sites: TrainingSites, rows: Ints, score: Callable[[Sequences], Floats]) -> Floats:
    """Scan these windows end to end. An experiment's background is those that are its controls."""
    counts, kilobases = np.zeros((len(sites.names), len(_BINS) + 1)), np.zeros(len(sites.names))
    for chunk in track(chunks(len(rows), 10 * _RUN), "Calibrating"):
        codes, controls = sites.windows[rows[chunk]].ravel(), sites.controls(rows[chunk])
        stretch = Sequences.pack(codes, offsets_of([len(codes)]))
        kilobases += controls.sum(axis=0) * WINDOW / 1000
        for column, scores in enumerate(np.ascontiguousarray(score(stretch).T)):
            peaks = find_peaks(stretch, scores)
            peaks = peaks[controls[peaks // WINDOW, column]]
            np.add.at(counts[column], np.searchsorted(_BINS, scores[peaks]), 1)
    # A new site counts itself, so that no finite background gives a rate of zero.
    higher = counts[:, :0:-1].cumsum(axis=1)[:, ::-1] + 1
    rates = higher / np.maximum(kilobases, 1e-9)[:, None]
    steps = np.append(_BINS, np.inf).astype(np.float32)
    return np.stack([steps[np.searchsorted(-each, -RATES)] for each in rates])
