"""Fit the verdict's score to the HepG2 eCLIP experiments, and validate it on proteins left out.

Usage: python benchmarks/verdicts.py

The weights that it prints belong in `WEIGHTS` of src/ribolex/motif_engine/support.py.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import experiments, human, print_table, read_tsv

from ribolex.api.commands import Motifs
from ribolex.api.running import running
from ribolex.core.arrays import Floats
from ribolex.core.statistics import fit_logistic, sigmoid
from ribolex.genome.reference import open_reference
from ribolex.inference.verdict import Features, Judgement, Reservation, Verdict, judge
from ribolex.models.atlas.atlas import open_atlas, word_atlas
from ribolex.motif_engine.study_motifs import find_motifs
from ribolex.motif_engine.support import MotifFeatures, leading
from ribolex.study.build import build_study
from ribolex.study.folds import group

SEEDS, ROUNDS = range(5), 2
PENALTIES = np.array([1e-4, 0.1, 0.1, 0.1])
UNKNOWN_WEIGHT = 0.5
"""A protein with no known motif may yet have one, so it counts half as a negative."""


class Run(NamedTuple):
    protein: str
    seed: int
    features: Features
    words: Sequence[str]
    """The most probable letters of each motif."""
    known: str | None
    """The pattern of the protein's known motif."""

    def is_known(self, motif: int) -> bool:
        word = self.words[motif]
        return bool(self.known and re.search(self.known, word)) and not is_g_rich(word)


def is_g_rich(word: str) -> bool:
    """eCLIP's background. It counts as wrong even for a protein that does like G."""
    return "GGG" in word and word.count("G") >= 0.6 * len(word)


def search(paths: Sequence[Path]) -> list[Run]:
    """The motif search of `motifs`, with the genome kept open."""
    atlas, runs, reference = open_atlas(None), [], None
    known = dict(read_tsv("known_words.tsv").rows())
    words = word_atlas(atlas.words, atlas.names, atlas.proteins)
    for path, seed in ((path, seed) for path in paths for seed in SEEDS):
        request, protein = Motifs.parse(path, seed=seed, **human()), path.name.partition("_")[0]
        reference = reference or open_reference(request.study.reference, keep=True)
        with running(request) as rng:
            study = group(build_study(request.positives, request.study, reference, rng=rng))
            found = find_motifs(study, request.search, words, rng=np.random.default_rng(seed))
        motifs = [each.features for each in found.motifs]
        features = Features(study.control, study.doubts, int(study.bound.sum()), motifs)
        spelled = [each.motif.best_word for each in found.motifs]
        runs.append(Run(protein, seed, features, spelled, known.get(protein)))
    return runs


def example(run: Run, weights: Floats) -> tuple[MotifFeatures, bool, float] | None:
    """A run's best motif that no flag vetoes, whether it is the known one, and its weight.

    The patterns are loose, so another motif of a protein that has one is no example of either kind.
    """
    motifs = run.features.motifs
    usable = [index for index, each in enumerate(motifs) if not each.vetoed]
    best = max(usable, key=lambda index: motifs[index].terms @ weights, default=None)
    if best is None:
        return None
    if run.is_known(best) or is_g_rich(run.words[best]):
        return motifs[best], run.is_known(best), 1 / len(SEEDS)
    return None if run.known else (motifs[best], False, UNKNOWN_WEIGHT / len(SEEDS))


def fit(runs: Sequence[Run]) -> Floats:
    """Which motif is a run's best depends on the weights, so the two are found in turns."""
    slopes = np.array([0, 1, 1, -1.0])
    for _ in range(ROUNDS):
        examples = filter(None, (example(run, slopes) for run in runs))
        motifs, labels, weights = zip(*examples, strict=True)
        terms = np.array([each.terms for each in motifs])
        slopes = fit_logistic(terms, np.array(labels), np.array(weights), PENALTIES).slopes
    return slopes


def verdict(run: Run, weights: Floats) -> tuple[Judgement, int]:
    """The judgement under these weights, and the motif that it is on."""
    motifs = list(run.features.motifs)
    first = leading(motifs, weights) if motifs else 0
    ordered = sorted(range(len(motifs)), key=lambda index: index != first)
    return judge(run.features._replace(motifs=[motifs[i] for i in ordered]), weights), first


def report(runs: Sequence[Run]) -> None:
    print("Weights:", fit(runs).round(2).tolist())
    proteins = dict.fromkeys(run.protein for run in runs)
    without = {name: fit([run for run in runs if run.protein != name]) for name in proteins}
    lines, steps = defaultdict(lambda: [[] for _ in SEEDS]), defaultdict(set)
    for run in runs:
        judgement, first = verdict(run, without[run.protein])
        binds = judgement.verdict is Verdict.BINDS
        step = 2 if binds else int(Reservation.BORDERLINE in judgement.doubts)
        steps[run.protein].add(step)
        holds = {
            "`binds` its known motif": binds and run.is_known(first),
            "`binds` another, though it has one": binds and run.known and not run.is_known(first),
            "`binds` the G-rich background": binds and is_g_rich(run.words[first]),
            "`binds`, and has no known motif": binds and not run.known,
            "is `borderline`": step == 1,
        }
        for line, held in holds.items():
            lines[line][run.seed] += [run.protein] * bool(held)
    print_table(
        ("Experiments where the protein", *(f"Seed {seed}" for seed in SEEDS), "With any seed"),
        (
            [line, *map(len, each), " ".join(sorted(set().union(*each)))]
            for line, each in lines.items()
        ),
    )
    moved = [name for name, seen in steps.items() if {0, 2} <= seen]
    print(f"\nFrom `binds` to a `differs` that is not borderline: {' '.join(moved) or 'none'}")

    held_out = ((without[run.protein], example(run, without[run.protein])) for run in runs)
    examples = [(slopes, *each) for slopes, each in held_out if each]
    scores, labels, weights = np.array(
        [
            (sigmoid(motif.terms @ slopes), label, weight)
            for slopes, motif, label, weight in examples
        ]
    ).T
    bands = np.digitize(scores, (0.25, 0.5, 0.75))
    print_table(
        ("Mean score", "Share that is the known motif", "Runs"),
        (
            [
                *(np.average(x[held], weights=weights[held]) for x in (scores, labels)),
                int(sum(held)),
            ]
            for held in (bands == band for band in np.unique(bands))
        ),
    )


if __name__ == "__main__":
    report(search(list(experiments().values())))
