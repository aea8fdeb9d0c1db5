"""The `contexts` model and the `hmm` model, each beside its paper.

The first repeats Tables 2 to 6 and Figure 5 of Elhajjajy & Weng (2026). What the second learns is
judged from its files, by hmmlearn's Viterbi decoder.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from harness import (
    data_folder,
    human,
    labelled,
    main,
    occurrences,
    print_table,
    scratch,
    set_names,
    sides,
)
lazy from hmmlearn.hmm import CategoricalHMM

import ribolex
from ribolex.core.alphabet import IUPAC, PROTEIN, RNA
from ribolex.core.metrics import aupr, auroc
from ribolex.core.sequences import Records
from ribolex.core.study import Study
from ribolex.io.fasta import read_fasta
from ribolex.io.motifs import read_motifs
from ribolex.models.explanations import BASELINE, INHERITED, PAPER_STAGES, RELABELED
from ribolex.options.models import ARCHITECTURES, ContextsSettings
from ribolex.study.controls.given import GIVEN
from ribolex.study.folds import group
lazy from ribolex.models.contexts.heldout import measure_stages
lazy from ribolex.models.contexts.model import Contexts

SITES = {"QKI_K562": "ACUAA[CU]", "PUM2": "UGUA.AUA"}
STATISTICS = ("Minimum", "Maximum", "Median", "Mean", "Std. dev.")
KNOWN = {
    "HNRNPC": "UUUUU", "HNRNPK": "CCYHCC", "HNRNPL": "CACA ACAC", "MATR3": "UCUU UUCU",
    "HNRNPM": "GUUG UUGU UGUU UGGU GUGG", "PABPN1": "AAAA AAUAA", "PCBP1": "CCYHCC",
    "PCBP2": "CCYHCC CCCU", "PTBP1": "UCUU UUCU UCUC", "QKI": "WCUAA", "RBFOX2": "GCAUG",
    "SRSF1": "GGAG GAAG GGAC GAGG", "TRA2A": "GAAG AGAA", "U2AF2": "UUUYY",
}  # fmt: skip
METHODS: dict[str, tuple[dict[str, Any], str]] = {
    "most ambiguous state": ({}, "96.48%"),
    "most connected state": ({"topology": "connected"}, "95.85%"),
    "fully connected, 7 states": ({"topology": "full", "states": 7}, "95.22%"),
}
PATTERN = re.compile("L.{6}L.{6}L.{6}L")
PATTERN_IN_WINDOW = re.compile("L.{6}L.{6}L")
"""As much of the pattern as 21 residues can hold."""


def contexts_accuracy(*names: str) -> None:
    """What users get on the eCLIP sets: `train`, then `predict` and its `best_position`."""
    rows: list[list[Any]] = []
    pointing = []
    for name in names or [Path(each).name for each in set_names("eclip")]:
        (bound, unbound), (test, labels) = (
            sides(f"eclip/{name}", "train"),
            labelled(f"eclip/{name}"),
        )
        table = ribolex.train(bound, control=unbound, model="contexts").predict(test)
        scores = table["score"].to_numpy()
        rows.append([name, aupr(labels, scores), auroc(labels, scores)])
        if name in SITES:
            found = (occurrences(SITES[name], each) for each in test.take(labels).strings())
            near = [
                any(start - 5 <= position < end + 5 for start, end in spans)
                for spans, position in zip(found, table["best_position"], strict=False)
                if spans
            ]
            pointing.append([name, SITES[name], len(near), float(np.mean(near))])
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0).tolist()])
    print_table(["Set", "Bag AUPR", "AUROC"], rows)
    print_table(["Set", "Motif", "Positives with it", "`best_position` within 5 nt"], pointing)


@cache
def study_of(name: str, part: str) -> Study:
    bound, unbound = (Records(read_fasta(path)) for path in sides(name, part))
    study = Study.of(bound, unbound, GIVEN)
    return group(study) if part == "train" else study


def measured(**options: object) -> pl.DataFrame:
    """The stages of one model for each set, fitted on its training files, on its test files."""
    tables = []
    for name in set_names("eclip"):
        rng, test = np.random.default_rng(0), study_of(name, "test")
        settings = ContextsSettings.of(**options)
        model = Contexts.fit(study_of(name, "train"), settings, rng=rng, device="auto")
        table = measure_stages(model.history, test, rng=rng).table
        tables.append(table.with_columns(set=pl.lit(name)))
    return pl.concat(tables)


def spread(table: pl.DataFrame, stage: str, column: str) -> list[object]:
    values = table.filter(stage=stage)[column]
    return [values.min(), values.max(), values.median(), values.mean(), values.std()]


def contexts_stages() -> None:
    """Tables 2 to 5: each stage of relabeling, by new-fit and by re-fit."""
    new_fit, re_fit = measured(), measured(relabel="re-fit")
    later = PAPER_STAGES[1:]
    levels = {"instance": "instance_aupr", "bag": "collective_aupr"}
    print_table(
        ["Table 2", "Level", *STATISTICS],
        [[BASELINE, "sequence", *spread(new_fit, BASELINE, "collective_aupr")]]
        + [[s, level, *spread(new_fit, s, levels[level])] for s in later for level in levels],
    )
    print_table(
        ["Table 3", "Witness rate", *STATISTICS],
        [
            [stage, level, *spread(new_fit, stage, f"{level}_witness_rate")]
            for level in ("global", "local")
            for stage in later
        ],
    )
    print_table(
        ["Table 4", *STATISTICS], [[s, *spread(new_fit, s, "standard_aupr")] for s in later]
    )
    print_table(
        ["Table 5", "Level", *STATISTICS],
        [
            [method, level, *spread(table, RELABELED, f"{level}_gap")]
            for level in levels
            for method, table in (("re-fit", re_fit), ("new-fit", new_fit))
        ],
    )
    columns = ["collective_aupr", "global_witness_rate", "local_witness_rate", "bag_gap"]
    by_round = [
        table.filter(pl.col("stage").str.starts_with("Round"))
        .group_by("stage", maintain_order=True)
        .agg(pl.lit(method), pl.col(columns).mean())
        for method, table in (("new-fit", new_fit), ("re-fit", re_fit))
    ]
    print_table(["Means", "Method", *columns], pl.concat(by_round).rows())


def contexts_architectures() -> None:
    """Table 6."""

    def row(architecture: str) -> list[object]:
        table = measured(architecture=architecture, relabel_rounds=0).filter(stage=INHERITED)
        return [architecture, table["instance_aupr"].mean(), table["collective_aupr"].mean()]

    print_table(["Table 6", "Instance AUPR", "Bag AUPR"], map(row, ARCHITECTURES))


def contexts_motifs(*proteins: str) -> None:
    """Figure 5: the motifs of the bound contexts, in 14 HepG2 experiments or in those named."""

    def rows() -> Iterator[list[object]]:
        for protein in proteins or KNOWN:
            peaks = data_folder() / f"grch37/peaks/{protein}_HepG2.bed"
            result = ribolex.discover(peaks, model="contexts", no_report=True, **human())
            with scratch():
                result.save("out")
                meme = Path("out/context_motifs.meme")
                found = (
                    [m.best_word for m in read_motifs(meme)] if "MOTIF" in meme.read_text() else []
                )
            words = ("".join(f"[{IUPAC[x]}]" for x in word) for word in KNOWN[protein].split())
            pattern = re.compile("|".join(words))
            known = [f"{i}: {word}" for i, word in enumerate(found, 1) if pattern.search(word)]
            yield [protein, *(each[0] if each else "none" for each in (found, known))]

    print_table(["Figure 5", "First motif", "Rank of the known motif"], rows())


class Run:
    """One study with default options, and the paths of the positives that its HMM never saw."""

    def __init__(self, positives, alphabet=RNA, **options):
        self.result = ribolex.discover(positives, model="hmm", alphabet=alphabet.name, **options)
        self.topology = json.loads(self.result.topology_json)
        self.transitions = np.array(self.topology["transitions"])
        self.branches = self.result.branches.filter("held_out")
        used = self.result.study.positives
        by_name = dict(zip(used.names, used.strings(), strict=True))
        self.strings = [by_name[name] for name in self.branches["name"]]
        self.paths = [self._viterbi(string) for string in self.strings]

    def _viterbi(self, string):
        letters, emissions = self.topology["alphabet"], np.array(self.topology["emissions"])
        decoder = CategoricalHMM(len(emissions), n_features=len(letters) + 1)
        decoder.startprob_, decoder.transmat_ = np.array(self.topology["initial"]), self.transitions
        decoder.emissionprob_ = np.column_stack([emissions, np.ones(len(emissions))]) / 2
        return decoder.predict([[letters.find(c) % (len(letters) + 1)] for c in string]).tolist()

    def cycle(self, within=None):
        """The likeliest letters of the busiest cycle, and its share of the transitions between
        motif states, or of those inside matches of the pattern `within`."""
        steps, motif = Counter[tuple[int, int]](), set(self.topology["motif_states"])
        for string, path in zip(self.strings, self.paths, strict=True):
            if within is None:
                steps.update(step for step in pairwise(path) if motif.issuperset(step))
            else:
                for match in re.finditer(within, string):
                    steps.update(pairwise(path[match.start() : match.end()]))
        busiest = {source: target for (source, target), _ in reversed(steps.most_common())}
        best = ("", 0.0)
        for start in motif.intersection(busiest):
            ring = [start]
            while (state := busiest.get(ring[-1])) is not None and state not in ring:
                ring.append(state)
            share = sum(steps[step] for step in pairwise([*ring, start])) / steps.total()
            if state == start and share > best[1]:
                codes = np.argmax(self.topology["emissions"], axis=1)[ring]
                best = ("".join(self.topology["alphabet"][code] for code in codes), share)
        return best

    def has_cycle(self, unit, within=None):
        """Whether the busiest cycle spells `unit`, with dots for any letter, and carries 80%."""
        word, share = self.cycle(within)
        return len(word) == len(unit) and share >= 0.8 and bool(re.search(unit, word * 2))

    @property
    def auroc(self):
        return self.result.summary["heldout"]["auroc"]

    @property
    def accuracy(self):
        """The mean of sensitivity and specificity, at a log-odds of 0."""
        scores = self.result.scores.filter(pl.col("counted").cast(bool))
        return balanced_accuracy(scores["label"].to_numpy() == 1, scores["score"].to_numpy() > 0)

    @property
    def density(self):
        return np.count_nonzero(self.transitions) / len(self.transitions)


def balanced_accuracy(labels, called):
    return (called[labels].mean() + (~called[~labels]).mean()) / 2


def protein_set(name):
    return read_fasta(data_folder() / "protein" / name, PROTEIN).strings()


def windows(strings, rng):
    return [string[(start := rng.integers(len(string) - 20)) : start + 21] for string in strings]


def shuffled(strings, rng):
    return ["".join(rng.permutation(list(string))) for string in strings]


def hmm_zippers(*, seeds: int = 10) -> None:
    """Leucine zippers against decoys, by each way to grow the HMM."""
    whole = [protein_set(f"leucine_{name}_28.fa") for name in ("zipper", "pattern_decoys")]
    cuts = [[windows(side, np.random.default_rng(seed)) for side in whole] for seed in range(seeds)]

    def row(name, studies, published="", **options):
        runs = [
            Run(positives, PROTEIN, control=controls, seed=seed, **options)
            for seed, (positives, controls) in enumerate(studies)
        ]
        areas = [run.auroc for run in runs]
        return (
            name,
            f"{sum(run.has_cycle('L......') for run in runs)} of {len(runs)}",
            f"{max(run.density for run in runs):.1f}",
            f"{np.mean(areas):.3f} ({min(areas):.3f})",
            f"{np.mean([run.accuracy for run in runs]):.1%}",
            published,
        )

    def pattern_row(name, pattern, studies):
        labels = np.arange(sum(map(len, whole))) < len(whole[0])
        found = [np.array([bool(pattern.search(s)) for s in a + b]) for a, b in studies]
        areas = [auroc(labels, each * 1.0) for each in found]
        accuracy = np.mean([balanced_accuracy(labels, each) for each in found])
        return name, "", "", f"{np.mean(areas):.3f} ({min(areas):.3f})", f"{accuracy:.1%}", ""

    def rows():
        for name, (options, published) in METHODS.items():
            yield row(name, cuts, published, **options)
        yield pattern_row("L-x6-L-x6-L-x6-L, on the 28 residues", PATTERN, [whole])
        yield pattern_row("L-x6-L-x6-L, on the 21", PATTERN_IN_WINDOW, cuts)
        yield row("most ambiguous, against shuffles", [(cut[0], None) for cut in cuts])
        rng = np.random.default_rng(0)
        yield row("shuffled zippers, against shuffles", [(shuffled(c[0], rng), None) for c in cuts])

    columns = ("Seeds with the heptad", "Transitions a state, most", "AUROC, mean (least)")
    print_table(("Method", *columns, "Balanced accuracy", "Published accuracy"), rows())


def random_word(rng, alphabet, length):
    return "".join(rng.choice(list(alphabet.letters), length))


def planted_in(rng, alphabet, word, length):
    """The word, with a fifth of its letters redrawn, somewhere among random letters."""
    noise, start = random_word(rng, alphabet, length), rng.integers(length - len(word) + 1)
    kept = (c if rng.random() < 0.8 else noise[start + i] for i, c in enumerate(word))
    return noise[:start] + "".join(kept) + noise[start + len(word) :]


def hmm_planted(*, runs: int = 2) -> None:
    """Planted cycles, and mixtures of two planted words."""
    seeds = range(runs)

    def ring(alphabet, period, length, seed):
        rng = np.random.default_rng([seed, period])
        while ((unit := random_word(rng, alphabet, period)) * 2).find(unit, 1) < period:
            pass
        turns = ((unit * 36)[phase : phase + 36] for phase in rng.integers(period, size=300))
        run = Run([planted_in(rng, alphabet, each, length) for each in turns], alphabet, seed=seed)
        return run.has_cycle(unit)

    def mixture(alphabet, length, seed):
        rng = np.random.default_rng(seed)
        words = [random_word(rng, alphabet, 12) for _ in range(2)]
        strings = [planted_in(rng, alphabet, words[i % 2], length) for i in range(400)]
        run = Run(strings, alphabet, seed=seed)
        families = np.array([strings.index(string) % 2 for string in run.strings])
        taken = run.branches["branch"].to_numpy()
        return max(np.mean(taken == 1 + families), np.mean(taken == 2 - families))

    print_table(
        ("Alphabet", "Length", "Period 3", "Period 5", "Period 9"),
        (
            [alphabet.name, length]
            + [
                f"{sum(ring(alphabet, period, length, seed) for seed in seeds)} of {len(seeds)}"
                for period in (3, 5, 9)
            ]
            for alphabet in (RNA, PROTEIN)
            for length in (36, 80)
        ),
    )
    print_table(
        ("Alphabet", "Length", "Sorted rightly, by seed"),
        (
            (alphabet.name, length, ", ".join(f"{mixture(alphabet, length, s):.0%}" for s in seeds))
            for alphabet in (RNA, PROTEIN)
            for length in (12, 30)
        ),
    )


def hmm_fingers() -> None:
    """C2H2 zinc fingers against their shuffles."""
    run = Run(protein_set("zf_c2h2_domains.fa"), PROTEIN)
    print(f"\nZinc fingers: {len(run.transitions)} states, AUROC {run.auroc:.3f}")
    print_table(
        ("Kind", "Letters", "Held-out positives"),
        [
            (kind, each["letters"], f"{each[key]:.0%}")
            for kind, key in (("branches", "share"), ("cycles", "share_of_positives"))
            for each in run.topology[kind]
        ],
    )


def hmm_repeats() -> None:
    """HNRNPL's CA repeats, and TARDBP's UG repeats."""
    bound, unbound = sides("clip/27_TARDBP", "train")
    mixed = shuffled(read_fasta(bound).strings(), np.random.default_rng(0))
    studies = {
        "HNRNPL, genomic controls": (
            "CA",
            data_folder() / "grch37/peaks/HNRNPL_HepG2.bed",
            human(),
        ),
        "TARDBP, unbound controls": ("UG", bound, {"control": unbound}),
        "TARDBP, shuffled controls": ("UG", bound, {}),
        "TARDBP, itself shuffled": ("UG", mixed, {}),
    }

    def row(name, unit, positives, options):
        run, within = Run(positives, **options), f"(?:{unit}){{4,}}"
        word, share = run.cycle(within)
        overall = f"{run.cycle()[1]:.0%}"
        return name, len(run.transitions), word or "none", f"{share:.0%}", overall, run.auroc

    columns = ("States", "Cycle", "Share within repeats", "Share among motif states", "AUROC")
    print_table(("Study", *columns), (row(name, *study) for name, study in studies.items()))


if __name__ == "__main__":
    main(
        __doc__,
        contexts_accuracy,
        contexts_stages,
        contexts_architectures,
        contexts_motifs,
        hmm_zippers,
        hmm_planted,
        hmm_fingers,
        hmm_repeats,
    )
