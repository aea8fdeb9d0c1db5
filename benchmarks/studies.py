"""How well a study is built: its controls, its folds, and its sites from crosslinks."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from harness import data_folder, human, main, print_table
from numpy.random import Generator
lazy from blast import blast_hits, redundant_pairs

import ribolex
from ribolex.core.arrays import Ints
from ribolex.core.cdna_counts import Counts
from ribolex.core.kmers import kmer_text
from ribolex.core.metrics import auroc
from ribolex.core.sequences import Records
from ribolex.core.study import Study
from ribolex.genome.site_calling import call_sites
from ribolex.io.crosslinks import read_crosslinks
from ribolex.io.fasta import read_fasta
from ribolex.motif_engine.discovery import discover_motifs
from ribolex.options.results import MotifSettings
from ribolex.options.study import ControlSettings
from ribolex.study.build import add_controls
from ribolex.study.controls.codons import neutral_contrast
from ribolex.study.controls.given import GIVEN
from ribolex.study.controls.twins import dinucleotide_shares, identity
from ribolex.study.folds import group, make_split
from ribolex.study.redundancy import linked_pairs, remove_redundant

NEAR_COPIES = (
    "-task megablast -word_size 16 -strand plus -dust no -perc_identity 90 -qcov_hsp_perc 80 "
    "-max_target_seqs 100"
)


def read(name: str) -> Records:
    return Records(read_fasta(data_folder() / f"{name}.fa.gz"))


def twins() -> None:
    """How like their coding exons each kind of twin is."""
    rng, exons = np.random.default_rng(0), read("exons/internal_coding")
    few = Records(exons.sequences.take(rng.choice(len(exons), 300, replace=False)))

    def row(label: str, positives: Records, method: str, **options: Any) -> tuple[object, ...]:
        settings = ControlSettings.of(control_method=method, **options)
        study = add_controls(positives, None, settings, rng=rng)
        real, made, contents = study.positives, study.controls, study.sequences.gc_content()
        changes = np.abs(dinucleotide_shares(made) / dinucleotide_shares(real) - 1)
        worst = f"{changes.max():.1%} ({kmer_text(int(changes.argmax()), 2)})"
        leak = auroc(study.labels, np.abs(contents - contents.mean()))
        return label, f"{identity(real, made):.1%}", worst if changes.any() else "none", leak

    rows = [
        row("`neutral --gc-strata 1`", exons, "neutral", gc_strata=1),
        row("`neutral`", exons, "neutral"),
        row("`neutral`, 300 exons", few, "neutral"),
        *(row(f"`{method}`", exons, method) for method in ("dicodon", "segment", "shuffle")),
    ]
    print_table(["Control", "Identity", "Largest dinucleotide change", "GC leak (AUROC)"], rows)


def contrast(*, runs: int = 10) -> None:
    """How often the motif search reports anything between two random sets of coding windows."""
    rng, exons = np.random.default_rng(0), read("exons/internal_coding").sequences
    found, settings = np.zeros(2, int), ControlSettings.of(control_method="neutral")
    for _ in range(runs):
        chosen = rng.choice(len(exons), (2, 7000), replace=False)
        starts = rng.integers(exons.lengths[chosen] - 99)
        first, second = (
            Records(exons.cut(own, at, at + 100)) for own, at in zip(chosen, starts, strict=True)
        )
        plain = add_controls(first, None, settings, rng=rng)
        contrasted = neutral_contrast(Study.of(first, second, GIVEN), settings, rng=rng)
        for i, study in enumerate(map(group, (plain, contrasted))):
            split = make_split(study, 5, rng=rng)
            found[i] += bool(discover_motifs(study, [split], MotifSettings(), rng=rng))
    columns = ["Runs", "With a motif, against twins", "With a motif, by the contrast"]
    print_table(columns, [[runs, *found.tolist()]])


def gc() -> None:
    """How well GC content tells exons from introns, before and after `gc` matching."""
    rng, pool = np.random.default_rng(0), read("exons/intron_200")

    def row(name: str) -> tuple[object, ...]:
        positives = read(f"exons/{name}")
        matched = add_controls(positives, pool, ControlSettings.of(control_method="gc"), rng=rng)
        studies = Study.of(positives, pool, GIVEN), matched
        areas = (auroc(study.labels, study.sequences.gc_content()) for study in studies)
        kept = f"{len(matched.positives):,} of {len(positives):,}"
        return f"`{name}`", kept, len(matched.controls), *areas

    columns = ["Positives", "Kept", "Controls", "GC AUROC before", "GC AUROC after"]
    print_table(columns, map(row, ("internal_coding", "utr_exon_100", "lncrna_exon_100")))


def redundancy() -> None:
    """The pairs of coding exons that `--nonredundant` links, beside blastn's."""
    exons = read("exons/internal_coding")
    ours = set(zip(*linked_pairs(exons.sequences).tolist(), strict=True))
    theirs = redundant_pairs(exons.sequences)
    shares = (f"{len(ours & theirs) / len(pairs):.1%}" for pairs in (theirs, ours))
    kept = len(remove_redundant(exons, rng=np.random.default_rng(0)))
    columns = ["blastn's pairs", "Our pairs", "Recall", "Precision", "Exons kept"]
    print_table(columns, [[len(theirs), len(ours), *shares, kept]])


def overlapping_neighbours(names: list[str]) -> Ints:
    """Pairs of 101-nt windows that share 20 nt or more, by names such as `chr1,+,100,200`."""
    fields = (name.split(",") for name in names)
    places = sorted((f[:2], int(f[2]), record) for record, f in enumerate(fields))
    return np.array(
        [(a[2], b[2]) for a, b in pairwise(places) if a[0] == b[0] and b[1] - a[1] <= 81]
    ).T


def leak_row(name: str, rng: Generator) -> tuple[object, ...]:
    """The splitter sees chromosomes but no coordinates, so the names are an independent truth."""
    bound, unbound = (read(f"clip/{name}/test.{side}") for side in ("bound", "unbound"))
    study = group(add_controls(bound, unbound, ControlSettings(), rng=rng))
    split = make_split(study, 5, rng=rng)
    left, right = overlapping_neighbours(study.sequences.names.tolist())
    query, copy = np.array([hit[:2] for hit in blast_hits(study.sequences, *NEAR_COPIES.split())]).T
    leaking = split.counted[query] & (split.folds[query] != split.folds[copy])
    linked = f"{(study.families[left] == study.families[right]).mean():.1%} of {len(left)}"
    leaked = f"{len(set(query[leaking]))} of {len(set(query))}"
    largest = int(np.bincount(study.groups).max())
    return f"`{name}`", len(study), linked, leaked, int((~split.counted).sum()), largest


def leaks() -> None:
    """The near-copies that lie in different folds, by megablast."""
    rng = np.random.default_rng(0)
    columns = ["Set", "Windows", "Overlaps linked", "Leaks", "Not counted", "Largest group"]
    print_table(columns, (leak_row(name, rng) for name in ("17_HNRNPC", "24_QKI")))


def crosslink_halves(*, runs: int = 10) -> None:
    """The sites of one half of PTBP1's input above the other, split by cDNA and by position."""
    whole = read_crosslinks([data_folder() / "crosslinks/PTBP1_HepG2.chr19.input.bed.gz"]).counts
    found = []
    for rng in map(np.random.default_rng, range(runs)):
        for half in (
            rng.binomial(whole.cdnas, 0.5),
            whole.cdnas * rng.integers(2, size=len(whole)),
        ):
            one, other = (Counts(whole.places, n)[n > 0] for n in (half, whole.cdnas - half))
            found.append(len(call_sites([one], [other], None, 0.05)))
    print(f"Sites in {2 * runs} halvings of PTBP1's input: {found}")


def crosslink_motifs(*, seeds: int = 3) -> None:
    """The first motif of real crosslinks, with their peaks and with picked sites."""
    folder = data_folder() / "crosslinks"
    references = {
        name: {
            "genome": folder / "chr19_partial.fa.gz",
            "input_crosslinks": folder / f"{name}.input.bed.gz",
        }
        for name in ("PTBP1_HepG2.chr19", "U2AF2_HepG2.chr19")
    } | {"TIA1_K562.chr20": human()}

    def rows() -> Iterator[list[object]]:
        for name, options in references.items():
            clip = [folder / f"{name}.clip.bed.gz"]
            for peaks in (folder / f"{name}.peaks.bed.gz", None):
                results = [
                    ribolex.motifs(peaks, crosslinks=clip, **options, seed=seed, no_report=True)
                    for seed in range(seeds)
                ]
                firsts = ", ".join(
                    each.motifs[0].name[2:] if each.motifs else "none" for each in results
                )
                used = results[0].summary["records"]["positive"]["used"]
                yield [name.partition("_")[0], "peaks" if peaks else "picked", used, firsts]

    print_table(("Protein", "Sites", "Used", "First motif, by seed"), rows())


if __name__ == "__main__":
    main(__doc__, twins, contrast, gc, redundancy, leaks, crosslink_halves, crosslink_motifs)
