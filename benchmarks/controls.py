"""How well the controls match their positives, and how well similar sequences are found."""

import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from harness import data_folder, print_table
from numpy.random import Generator
from ribolex.study.splits.folds import group, make_split
from ribolex.study.splits.redundancy import linked_pairs, remove_redundant

from ribolex.core.arrays import Ints
from ribolex.core.kmers import kmer_text
from ribolex.core.metrics import auroc
from ribolex.core.sequences import Records, Sequences
from ribolex.core.study import Study
from ribolex.core.threads import limit_threads
from ribolex.io.fasta import read_fasta
from ribolex.motif_engine.discovery import discover_motifs
from ribolex.options.results import MotifSettings
from ribolex.options.study import ControlSettings
from ribolex.study.build import add_controls
from ribolex.study.controls.codons import neutral_contrast
from ribolex.study.controls.given import GIVEN
from ribolex.study.controls.twins import dinucleotide_shares, identity

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from blast import blast_hits, redundant_pairs

NEAR_COPIES = (
    "-task megablast -word_size 16 -strand plus -dust no -perc_identity 90 -qcov_hsp_perc 80 "
    "-max_target_seqs 100"
)


def read(name: str) -> Records:
    return Records(read_fasta(data_folder() / f"{name}.fa.gz"))


def twin_rows(exons: Records, rng: Generator) -> Iterator[tuple[object, ...]]:
    few = Records(exons.sequences.take(rng.choice(len(exons), 300, replace=False)))
    for label, positives, settings in [
        (
            "`neutral --gc-strata 1`",
            exons,
            ControlSettings.of(control_method="neutral", gc_strata=1),
        ),
        ("`neutral`", exons, ControlSettings.of(control_method="neutral")),
        ("`neutral`, 300 exons", few, ControlSettings.of(control_method="neutral")),
        *(
            (f"`{m}`", exons, ControlSettings.of(control_method=m))
            for m in ("dicodon", "segment", "shuffle")
        ),
    ]:
        study = add_controls(positives, None, settings, rng=rng)
        real, twins, contents = study.positives, study.controls, study.sequences.gc_content()
        changes = np.abs(dinucleotide_shares(twins) / dinucleotide_shares(real) - 1)
        worst = (
            f"{changes.max():.1%} ({kmer_text(changes.argmax(), 2)})" if changes.any() else "none"
        )
        leak = auroc(study.labels, np.abs(contents - contents.mean()))
        yield label, f"{identity(real, twins):.1%}", worst, leak


def gc_rows(rng: Generator) -> Iterator[tuple[object, ...]]:
    pool = read("exons/intron_200")
    for name in ("internal_coding", "utr_exon_100", "lncrna_exon_100"):
        positives = read(f"exons/{name}")
        studies = [
            Study.of(positives, pool, GIVEN),
            add_controls(positives, pool, ControlSettings.of(control_method="gc"), rng=rng),
        ]
        before, after = (auroc(study.labels, study.sequences.gc_content()) for study in studies)
        kept = f"{len(studies[1].positives):,} of {len(positives):,}"
        yield f"`{name}`", kept, len(studies[1].controls), before, after


def contrast_row(exons: Sequences, rng: Generator, runs: int = 10) -> tuple[object, ...]:
    """How often the motif finder reports anything between two random sets of coding windows."""
    found = np.zeros(2, int)
    settings = ControlSettings.of(control_method="neutral")
    for _ in range(runs):
        chosen = rng.choice(len(exons), (2, 7000), replace=False)
        starts = rng.integers(exons.lengths[chosen] - 99)
        sides = [
            Records(exons.cut(*side, side[1] + 100)) for side in zip(chosen, starts, strict=True)
        ]
        plain = add_controls(sides[0], None, settings, rng=rng)
        contrast = neutral_contrast(Study.of(*sides, GIVEN), settings, rng=rng)
        for i, study in enumerate(map(group, (plain, contrast))):
            split = make_split(study, 5, rng=rng)
            found[i] += bool(discover_motifs(study, [split], MotifSettings(), rng=rng))
    return runs, *found.tolist()


def redundancy_row(exons: Records, rng: Generator) -> tuple[object, ...]:
    ours = set(zip(*linked_pairs(exons.sequences).tolist(), strict=True))
    theirs = redundant_pairs(exons.sequences)
    recall, precision = (f"{len(ours & theirs) / len(pairs):.1%}" for pairs in (theirs, ours))
    return len(theirs), len(ours), recall, precision, len(remove_redundant(exons, rng=rng))


def overlapping_neighbours(names: list[str]) -> Ints:
    """Pairs of 101-nt windows that share 20 nt or more, by names such as `chr1,+,100,200`."""
    fields = (name.split(",") for name in names)
    places = sorted((f[:2], int(f[2]), record) for record, f in enumerate(fields))
    return np.array(
        [(a[2], b[2]) for a, b in pairwise(places) if a[0] == b[0] and b[1] - a[1] <= 81]
    ).T


def leak_row(name: str, rng: Generator) -> tuple[object, ...]:
    """The splitter sees chromosomes but no coordinates, so the names are an independent truth."""
    sides = (read(f"clip/{name}/test.{side}") for side in ("bound", "unbound"))
    study = group(add_controls(*sides, ControlSettings(), rng=rng))
    split = make_split(study, 5, rng=rng)
    left, right = overlapping_neighbours(study.sequences.names.tolist())
    query, copy = np.array([hit[:2] for hit in blast_hits(study.sequences, *NEAR_COPIES.split())]).T
    leaking = split.counted[query] & (split.folds[query] != split.folds[copy])
    linked = f"{(study.families[left] == study.families[right]).mean():.1%} of {len(left)}"
    leaks = f"{len(set(query[leaking]))} of {len(set(query))}"
    largest = int(np.bincount(study.groups).max())
    return f"`{name}`", len(study), linked, leaks, int((~split.counted).sum()), largest


def main() -> None:
    rng, exons = np.random.default_rng(0), read("exons/internal_coding")
    columns = ["Control", "Identity", "Largest dinucleotide change", "GC leak (AUROC)"]
    print_table(columns, twin_rows(exons, rng))
    columns = ["Runs", "With a motif, against twins", "With a motif, by the contrast"]
    print_table(columns, [contrast_row(exons.sequences, rng)])
    columns = ["Positives", "Kept", "Controls", "GC AUROC before", "GC AUROC after"]
    print_table(columns, gc_rows(rng))
    columns = ["blastn's pairs", "Our pairs", "Recall", "Precision", "Exons kept"]
    print_table(columns, [redundancy_row(exons, rng)])
    columns = ["Set", "Windows", "Overlaps linked", "Leaks", "Not counted", "Largest group"]
    print_table(columns, (leak_row(name, rng) for name in ("17_HNRNPC", "24_QKI")))


if __name__ == "__main__":
    with limit_threads(1):
        main()
