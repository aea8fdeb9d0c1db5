"""Motif discovery: false alarms, planted motifs, and AUROC beside HOMER.

Usage: python benchmarks/motifs.py [null] [null-discover] [planted] [homer]
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import Cost, data_folder, print_table, run
from ribolex.study.splits.folds import group

from ribolex.api.discover import discover, motifs
from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats
from ribolex.core.metrics import auroc
from ribolex.core.sequences import Records, Sequences
from ribolex.core.study import Control, Study
from ribolex.io.fasta import format_fasta, read_fasta
from ribolex.io.motifs import read_motifs
from ribolex.motif_engine.context import REACH
from ribolex.motif_engine.motif_statistics import FoundMotif
from ribolex.motif_engine.study_motifs import FoundMotifs, find_motifs
from ribolex.options.results import MotifSettings
from ribolex.report.motifs import describe_motif, describe_pair

HOMER_WIDTHS = (5, 6, 7, 8, 10, 12)
KNOWN = {
    "HNRNPC": "UUUUU", "HNRNPK": "CCYHCC", "HNRNPL": "CACA ACAC", "MATR3": "UCUU UUCU",
    "HNRNPM": "GUUG UUGU UGUU UGGU GUGG", "PABPN1": "AAAA AAUAA", "PCBP1": "CCYHCC",
    "PCBP2": "CCYHCC CCCU", "PTBP1": "UCUU UUCU UCUC", "QKI": "WCUAA", "RBFOX2": "GCAUG",
    "SRSF1": "GGAG GAAG GGAC GAGG", "TRA2A": "GAAG AGAA", "U2AF2": "UUUYY",
}  # fmt: skip


def unbound_pool() -> list[str]:
    sequences = read_fasta(data_folder() / "clip/24_QKI/train.unbound.fa.gz")
    return sequences.take(sequences.known_lengths == 101).strings()


def null(command: Callable[..., object], runs: int, sizes: tuple[int, ...]) -> None:
    """Two draws from one pool. In half of the runs a locus is five windows, 2 nt apart."""
    pool, rows = unbound_pool(), []
    for copies in (1, 5):
        alarms = 0
        for seed in range(runs // 2):
            rng, size = np.random.default_rng([copies, seed]), sizes[seed % len(sizes)]
            loci = rng.choice(len(pool), (2, size // copies), replace=False)
            positives, controls = (
                [pool[i][2 * shift :][:93] for i in side for shift in range(copies)]
                for side in loci
            )
            alarms += bool(command(positives, control=controls, seed=seed, no_report=True).motifs)
        rows.append([copies, runs // 2, alarms])
    print_table(["Windows a locus", "Runs", "Runs with a motif"], rows)


def study_of(positives: Sequences, controls: Sequences) -> Study:
    given = Control("given", "the controls", made_up=False)
    return group(Study.of(Records(positives), Records(controls), given))


def report_of(positives: Sequences, controls: Sequences, seed: int = 0) -> FoundMotifs:
    rng = np.random.default_rng(seed)
    return find_motifs(study_of(positives, controls), MotifSettings(), rng=rng)


def planted(runs: int = 20) -> None:
    """Random 6-letter words, and one pair, planted in real unbound sequences."""
    pool = unbound_pool()

    def trial(seed: int, count: int, share: float, insert: Callable[[], str]) -> FoundMotifs:
        rng = np.random.default_rng(seed)
        positives, controls = (
            [pool[i] for i in s] for s in rng.choice(len(pool), (2, count), False)
        )
        for i in range(round(share * count)):
            word = insert()
            start = rng.integers(102 - len(word))
            positives[i] = positives[i][:start] + word + positives[i][start + len(word) :]
        return report_of(*map(Sequences.from_strings, (positives, controls)), seed)

    def letters(count: int) -> str:
        return "".join(words.choice(list(RNA.letters), count))

    words, rows = np.random.default_rng(0), []
    for count, share in ((2_000, 0.05), (300, 0.25)):
        first = 0
        for seed in range(runs):
            word = letters(6)
            found = trial(seed, count, share, word.__str__).motifs
            first += bool(found) and word in found[0].motif.best_word
        rows.append([f"a random 6-letter word in {share:.0%} of {count:,}", runs, first])
    spaced = 0
    for seed in range(runs):
        pairs = trial(
            seed, 1_000, 0.3, lambda: f"ACUAAC{letters(words.integers(5, 13))}UGCAUG"
        ).pairs
        spaced += [describe_pair(p) for p in pairs] == ["ACUAAC, then 5 to 12 nt, then UGCAUG"]
    rows.append(["ACUAAC, 5 to 12 nt, UGCAUG in 30% of 1,000", runs, spaced])
    print_table(["Planted", "Runs", "Found first, exactly"], rows)


def run_homer(positives: Path, controls: Path, width: int, output: Path) -> Cost:
    options = ("-len", width, "-S", 10, "-strand", "+", "-o", output)
    return run("homer2", "denovo", "-i", positives, "-b", controls, *options)


def best_site_scores(letters: np.ndarray, log_odds: Floats, margin: int = 0) -> Floats:
    """Each row's best window. The first and last `margin` columns may hang over its ends."""
    padded = np.pad(letters, ((0, 0), (margin, margin)), constant_values=RNA.size)
    table, count = np.pad(log_odds, ((0, 0), (0, 1))), padded.shape[1] - len(log_odds) + 1
    return sum(row[padded[:, i : i + count]] for i, row in enumerate(table)).max(axis=1)


def with_context(found: FoundMotif) -> Floats:
    """The matrix's log-odds between those of each side's letters, as `context.tsv` has them."""
    ratios = {(each.side, each.word): each.ratio for each in found.context.preferences}
    before, after = (
        np.tile(np.log([ratios[side, x] for x in RNA.letters]), (REACH, 1))
        for side in ("upstream", "downstream")
    )
    return np.concatenate([before, np.log(4 * found.motif.matrix), after])


def homer_row(folder: Path, scratch: Path) -> list[object]:
    train, test = (
        [read_fasta(folder / f"{part}.{side}.fa.gz") for side in ("bound", "unbound")]
        for part in ("train", "test")
    )
    letters = np.concatenate([side.codes.reshape(len(side), -1) for side in test])
    labels = np.arange(len(letters)) < len(test[0])
    for name, side in zip(("bound.fa", "unbound.fa"), train, strict=True):
        names = [f"{name}{i}" for i in range(len(side))]
        (scratch / name).write_text(
            format_fasta(Sequences.pack(side.codes, side.offsets, RNA, names))
        )
    theirs = []
    for width in HOMER_WIDTHS:
        output = scratch / "homer.motifs"
        run_homer(scratch / "bound.fa", scratch / "unbound.fa", width, output)
        log_p, matrix = float(output.read_text().split("\t")[3]), read_motifs(output)[0].matrix
        theirs.append((log_p, auroc(labels, best_site_scores(letters, np.log(4 * matrix)))))
    first = report_of(*train).motifs[0]
    return [
        *(folder.name, describe_motif(first)),
        auroc(labels, best_site_scores(letters, np.log(4 * first.motif.matrix))),
        auroc(labels, best_site_scores(letters, with_context(first), REACH)),
        *(min(theirs)[1], max(area for _, area in theirs)),
    ]


def homer() -> None:
    """Test AUROC of the first motif from the training files, beside HOMER's."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = sorted((data_folder() / "eclip").iterdir())
        rows = [homer_row(folder, Path(scratch)) for folder in folders]
    rows.append(["mean", "", *np.mean([row[2:] for row in rows], axis=0).tolist()])
    columns = ["Set", "First motif", "Alone", "With context", "HOMER, best p", "HOMER, best width"]
    print_table(columns, rows)


PARTS = {
    "null": lambda: null(motifs, 100, (30, 60, 300, 1_000, 2_000)),
    "null-discover": lambda: null(discover, 20, (300,)),
    "planted": planted,
    "homer": homer,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(f"\n## {part}")
        PARTS[part]()
