"""Building an atlas from sites: its members, then each experiment's accuracy, scale and motifs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Array, Codes, Floats, Ints, offsets_of
from ribolex.core.errors import InputError
from ribolex.core.kmers import kmer_letters
from ribolex.core.metrics import Ranking
from ribolex.core.progress import track
from ribolex.core.sequences import Records, Sequences
from ribolex.core.study import Control, Study
from ribolex.core.threads import chunks, thread_map
from ribolex.inference.sites import find_peaks
from ribolex.models.atlas.atlas import (
    EFFECT_UNIT,
    RATES,
    WORD,
    Atlas,
    AtlasModel,
    Experiment,
    word_atlas,
)
from ribolex.models.atlas.in_vitro import InVitro
from ribolex.models.atlas.network import MEMBERS, WINDOW, Members, Network, Sketch
from ribolex.models.atlas.training_sites import TrainingSites
from ribolex.models.protocol import require_pytorch
from ribolex.motif_engine.discovery import discover_motifs
from ribolex.motif_engine.motif_statistics import EnrichedMotif
from ribolex.motif_engine.other_proteins import OtherProteins, WordAtlas, word_rates
from ribolex.motif_engine.sample import Sample, letter_counts
from ribolex.options.results import MotifSettings
from ribolex.study.folds import Split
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
_SPREAD = 12
"""How far from a window's middle a word is tried."""
_OTHER_SITES = Control("given", "other proteins' sites", made_up=False)
_MOST_SITES, _CONTROL_POOL = 1_500, 3_000
"""Of each class in one search, and the sites from which every search takes its controls."""
_MOST_OTHERS = 300
"""Experiments that show a search what is common. Its time grows with the cube of their number."""
_BLOCK, _FOLDS = 20_000, 4
"""Sites within a block of this many nucleotides count as related."""
_SETTINGS = MotifSettings(max_motifs=3)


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
    same = atlas.names[: atlas.model.in_cells] == sites.names and np.array_equal(
        atlas.members.sketch.filters, Sketch.of(sites.windows, _groups(sites)).filters
    )
    if not same:
        raise InputError(f"{source}: its network was trained on other sites. Leave out --network.")


def complete_atlas(
    sites: TrainingSites,
    members: Members,
    in_vitro: InVitro | None,
    *,
    seed: int,
    anchor: str | None,
    credit: str,
) -> Atlas:
    """Everything else, for members that were trained on these sites."""
    for_effects, for_scale, for_words = np.random.default_rng(seed).spawn(3)
    groups, draws = _groups(sites), int(np.clip(len(sites) // _SITES_A_DRAW, *_DRAWS))
    effects = _word_effects(members, sites.windows[_apart(sites)], draws, for_effects)
    words = learn_words(sites, rng=for_words)
    known = word_atlas(words, sites.names, sites.proteins)
    clear = {motif.name: motif.consensus for motif in reversed(known.motifs if known else ())}
    experiments = _measure(sites, members, groups)
    if in_vitro:
        experiments, effects = _with_in_vitro(experiments, effects, in_vitro)
        added = experiments[len(sites.names) :]
        clear |= {each.name: in_vitro.best_word(each.protein) for each in added}
    steps = np.clip(np.round(effects / EFFECT_UNIT), -127, 127).astype(np.int8)
    model, background = AtlasModel(members, steps), _background(sites, groups, for_scale)
    return Atlas(
        experiments=experiments,
        model=model,
        thresholds=_thresholds(sites, background, model.site_scores, len(experiments)),
        word_thresholds=_thresholds(sites, background, model.words, len(experiments)),
        background=sites.windows[background[:_KEPT_WINDOWS]].ravel(),
        words=words,
        clear_motifs=[clear.get(each.name) for each in experiments],
        anchor=anchor,
        credit=credit,
        groups=[
            [sites.chrom_names[chrom] for chrom in np.unique(sites.chroms[groups == group])]
            for group in range(MEMBERS)
        ],
    )


def _with_in_vitro(
    experiments: list[Experiment], effects: Floats, in_vitro: InVitro
) -> tuple[list[Experiment], Floats]:
    """Check each experiment against its protein's words in vitro, and add the other proteins."""
    checked = [
        replace(each, in_vitro="agrees" if in_vitro.agrees(each.protein, own) else "differs")
        if each.protein in in_vitro.proteins
        else each
        for each, own in zip(experiments, effects.T, strict=True)
    ]
    new = sorted({*in_vitro.proteins} - {each.protein for each in experiments})
    added = [Experiment(f"{each}_RBNS", each, 0, None, None, True, "only") for each in new]
    return checked + added, np.column_stack([effects, *map(in_vitro.effects, new)])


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


def _thresholds(
    sites: TrainingSites, rows: Ints, score: Callable[[Sequences], Floats], columns: int
) -> Floats:
    """Scan these windows end to end. An experiment's background is those that are its controls."""
    counts, kilobases = np.zeros((columns, len(_BINS) + 1)), np.zeros(columns)
    for chunk in track(chunks(len(rows), 10 * _RUN), "Calibrating"):
        codes, controls = sites.windows[rows[chunk]].ravel(), sites.controls(rows[chunk])
        controls = np.pad(controls, ((0, 0), (0, columns - len(sites.names))), constant_values=True)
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


def _word_effects(members: Members, windows: Codes, draws: int, rng: Generator) -> Floats:
    """Write every word into `draws` of these windows, and see what the outputs gain."""
    words = kmer_letters(np.arange(RNA.size**WORD), WORD)
    gains = np.zeros((len(words), members.networks[0].width))
    for draw in track(range(draws), "Measuring words"):
        network = members.networks[draw % len(members.networks)]
        before = windows[rng.integers(len(windows), size=len(words))]
        starts = (WINDOW - WORD) // 2 + rng.integers(-_SPREAD, _SPREAD + 1, (len(words), 1))
        after = before.copy()
        np.put_along_axis(after, starts + np.arange(WORD), words, axis=1)
        gains += network.outputs(after).free - network.outputs(before).free
    return np.asarray((gains - np.median(gains, axis=0)) / draws)


def learn_words(sites: TrainingSites, *, rng: Generator) -> dict[str, Array]:
    """The rate of each word in each experiment, and its unflagged motifs against other proteins."""
    loci = [_loci(sites, experiment) for experiment in range(len(sites.names))]
    pool = rng.permutation(np.concatenate(loci))[:_CONTROL_POOL]
    rates = np.array([_rates(_study(sites, rows, pool)) for rows in loci])
    others = slice(None, None, -(-len(loci) // _MOST_OTHERS))
    atlas = WordAtlas(sites.names[others], sites.proteins[others], rates[others], [])
    usable = sites.controls(pool)
    found: list[tuple[int, EnrichedMotif]] = []
    for experiment in track(range(len(loci)), "Finding each experiment's motifs"):
        rows = rng.permutation(loci[experiment])[:_MOST_SITES]
        study = _study(sites, rows, pool[usable[:, experiment]][:_MOST_SITES])
        found += [(experiment, each) for each in _motifs(study, atlas, rng) if not each.flags]
    matrices = [np.zeros((0, RNA.size)), *(each.motif.matrix for _, each in found)]
    return {
        "rates": rates.astype(np.float16),
        "motif_columns": np.concatenate(matrices).astype(np.float16),
        "motif_offsets": offsets_of([each.motif.width for _, each in found]),
        "motif_experiments": np.array([experiment for experiment, _ in found], np.int64),
        "motif_convincing": np.array([each.convincing for _, each in found], np.uint8),
    }


def _loci(sites: TrainingSites, experiment: int) -> Ints:
    """One site of each cluster, since replicates and neighbouring peaks repeat a locus."""
    rows = np.flatnonzero(sites.experiments == experiment)
    places = sites.places[rows]
    return rows[np.diff(places, prepend=places[:1] - WINDOW) > WINDOW // 2]


def _study(sites: TrainingSites, bound: Ints, unbound: Ints) -> Study:
    positives, controls = (
        Records(Sequences.pack(sites.windows[rows].ravel(), WINDOW * np.arange(len(rows) + 1)))
        for rows in (bound, unbound)
    )
    blocks = sites.places[np.append(bound, unbound)] // _BLOCK
    groups = np.unique(blocks, return_inverse=True)[1]
    return replace(Study.of(positives, controls, _OTHER_SITES), groups=groups)


def _sample(study: Study) -> Sample:
    return Sample.of(study, letter_counts(study.sequences), np.arange(len(study)))


def _rates(study: Study) -> Floats:
    return np.asarray(word_rates(_sample(study))[0][1])


def _motifs(study: Study, atlas: WordAtlas, rng: Generator) -> list[EnrichedMotif]:
    if study.labels.all():
        return []
    others = OtherProteins(atlas, _sample(study))
    folds = rng.integers(_FOLDS, size=int(study.groups.max()) + 1)[study.groups]
    split = Split(folds, np.ones(len(study), bool), "blocks of loci")
    return discover_motifs(
        study, [split], _SETTINGS, rng=rng, others=others if others.can_judge else None
    )
