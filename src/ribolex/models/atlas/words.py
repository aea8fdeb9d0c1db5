"""Each experiment's word statistics and motifs: learning them, and reading them from arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Array, Floats, Ints, offsets_of
from ribolex.core.motif import Pwm
from ribolex.core.progress import track
from ribolex.core.sequences import Records, Sequences
from ribolex.core.study import Control, Study
from ribolex.models.atlas.sites import WINDOW, TrainingSites
from ribolex.motif_engine.discovery import discover_motifs
from ribolex.motif_engine.motif_statistics import EnrichedMotif
from ribolex.motif_engine.other_proteins import OtherProteins, WordAtlas, word_rates
from ribolex.motif_engine.sample import Sample, letter_counts
from ribolex.options.results import MotifSettings
from ribolex.study.folds import Split

_OTHER_SITES = Control("given", "other proteins' sites", made_up=False)
_MOST_SITES, _CONTROL_POOL = 1_500, 3_000
"""Of each class in one search, and the sites from which every search takes its controls."""
_MOST_OTHERS = 300
"""Experiments that show a search what is common. Its time grows with the cube of their number."""
_BLOCK, _FOLDS = 20_000, 4
"""Sites within a block of this many nucleotides count as related."""
_SETTINGS = MotifSettings(max_motifs=3)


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


def motifs_of(words: Mapping[str, Array], names: Sequence[str]) -> list[Pwm | None]:
    """Each experiment's best motif, under its name; None where it has none of its own."""
    best: list[Pwm | None] = [None] * len(names)
    for experiment, matrix in reversed(_matrices(words)):
        best[experiment] = Pwm(names[experiment], matrix)
    return best


def word_atlas(
    words: Mapping[str, Array], names: Sequence[str], proteins: Sequence[str]
) -> WordAtlas | None:
    """Only motifs of a convincing effect may lend their protein's name to a user's."""
    if "rates" not in words:
        return None
    motifs = [
        Pwm(names[experiment], matrix, alias=proteins[experiment])
        for (experiment, matrix), kept in zip(
            _matrices(words), words["motif_convincing"], strict=True
        )
        if kept
    ]
    return WordAtlas(names, proteins, words["rates"].astype(float), motifs)


def _matrices(words: Mapping[str, Array]) -> list[tuple[int, Floats]]:
    if "rates" not in words:
        return []
    columns = words["motif_columns"].astype(float)
    pieces = np.split(columns / columns.sum(axis=1, keepdims=True), words["motif_offsets"][1:-1])
    return list(zip(words["motif_experiments"].tolist(), pieces, strict=False))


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
