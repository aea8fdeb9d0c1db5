"""What `motifs` says: its false alarms, planted motifs, places and structures."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from harness import (
    experiments,
    human,
    labelled,
    main,
    print_table,
    read_tsv,
    run,
    scratch,
    set_names,
    sides,
)
from inputs import write_sides
from numpy.random import Generator

import ribolex
from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats
from ribolex.core.metrics import auroc
from ribolex.genome.peak_selection import Selection
from ribolex.genome.piles import find_piles
from ribolex.genome.reference import open_reference
from ribolex.genome.regions import Compartments, scatter
from ribolex.io.fasta import read_fasta
from ribolex.io.motifs import read_motifs
from ribolex.io.source import Source
from ribolex.motif_engine.context import REACH
from ribolex.options.study import PeakSettings, ReferenceSettings

HOMER_WIDTHS = (5, 6, 7, 8, 10, 12)
WORD = "UGCAUG"


def unbound_pool() -> list[str]:
    sequences = read_fasta(sides("clip/24_QKI", "train")[1])
    return sequences.take(sequences.known_lengths == 101).strings()


def two_draws(
    pool: list[str], size: int, copies: int, rng: Generator
) -> tuple[Any, dict[str, Any]]:
    """Real unbound sequence on both sides, each locus as `copies` windows 2 nt apart."""
    positives, controls = (
        [pool[locus][2 * shift :][:93] for locus in side for shift in range(copies)]
        for side in rng.choice(len(pool), (2, size // copies), replace=False)
    )
    return positives, {"control": controls}


def random_peaks(rows: pl.DataFrame, rng: Generator, **options: Any) -> tuple[Any, dict[str, Any]]:
    """300 peaks at random places in the annotation's rows, against ribolex's own controls."""
    lengths = (rows["end"] - rows["start"]).to_numpy()
    chosen = rng.choice(len(rows), 300, p=lengths / lengths.sum())
    middle = pl.col("start") + rng.integers(lengths[chosen])
    peaks = rows[chosen].select("chrom", "strand", start=middle - 15, end=middle + 15)
    return peaks, human() | options


def null(*, runs: int = 25, discover: bool = False) -> None:
    """How often `motifs`, or `discover` with each model, claims a signal where there is none."""
    pool = unbound_pool()
    names = ["chrom", "source", "feature", "start", "end", "score", "strand", "phase", "tags"]
    table = pl.read_csv(
        human()["annotation"],
        separator="\t",
        comment_prefix="#",
        has_header=False,
        quote_char=None,
        schema={name: pl.Int64 if name in ("start", "end") else pl.String for name in names},
    ).unique(["chrom", "feature", "start", "end"], maintain_order=True)
    genes, exons = (table.filter(feature=feature) for feature in ("transcript", "exon"))

    def row(name: str, count: int, study: Callable, **options: Any) -> list[object]:
        command, signals = ribolex.discover if discover else ribolex.motifs, 0
        for seed in range(count):
            positives, given = study(np.random.default_rng(seed))
            result = command(positives, seed=seed, no_report=True, **given, **options)
            signals += result.summary["signal"]
        return [name, count, signals]

    def of_any_size(copies: int, rng: Generator) -> tuple[Any, dict[str, Any]]:
        return two_draws(pool, rng.choice([30, 60, 300, 1000, 2000]), copies, rng)

    def rows() -> Iterator[list[object]]:
        if discover:
            for model in ("locator", "contexts", "scaffolds", "hmm"):
                study = partial(two_draws, pool, 300, 5)
                yield row(f"five windows a locus, `{model}`", runs, study, model=model)
        else:
            yield row("two draws of unbound sequences", 2 * runs, partial(of_any_size, 1))
            yield row("the same, with five windows a locus", 2 * runs, partial(of_any_size, 5))
        yield row("random peaks in genes", runs, partial(random_peaks, genes))
        yield row(
            "the same without annotation", runs, partial(random_peaks, genes, annotation=None)
        )
        yield row("random peaks in exons", runs, partial(random_peaks, exons))
        yield row("the same in spliced space", runs, partial(random_peaks, exons, space="spliced"))

    print_table(("Study", "Runs", "Runs with a signal"), rows())


def letters(rng: Generator, count: int, pool: str = RNA.letters) -> str:
    return "".join(rng.choice(list(pool), count))


def planted(*, runs: int = 20) -> None:
    """Random 6-nt words, and one pair, planted in real unbound sequences."""
    pool, words, rows = unbound_pool(), np.random.default_rng(0), []

    def trial(seed: int, count: int, share: float, insert: Callable[[], str]) -> ribolex.Result:
        rng = np.random.default_rng(seed)
        drawn = rng.choice(len(pool), (2, count), replace=False)
        positives, controls = ([pool[i] for i in side] for side in drawn)
        for i in range(round(share * count)):
            word = insert()
            start = rng.integers(102 - len(word))
            positives[i] = positives[i][:start] + word + positives[i][start + len(word) :]
        return ribolex.motifs(positives, control=controls, seed=seed, atlas="none", no_report=True)

    for count, share in ((2_000, 0.05), (300, 0.25)):
        first = 0
        for seed in range(runs):
            word = letters(words, 6)
            found = trial(seed, count, share, word.__str__).motifs
            first += bool(found) and word in found[0].best_word
        rows.append([f"a random 6-nt word in {share:.0%} of {count:,}", runs, first])
    spaced = 0
    for seed in range(runs):
        pairs = trial(
            seed, 1_000, 0.3, lambda: f"ACUAAC{letters(words, words.integers(5, 13))}{WORD}"
        ).pairs
        named = pairs.select(
            pl.col("first", "second").str.replace(r"^\d+-", ""), "min_gap", "max_gap"
        )
        spaced += named.rows() == [("ACUAAC", WORD, 5, 12)]
    rows.append([f"ACUAAC, 5 to 12 nt, {WORD} in 30% of 1,000", runs, spaced])
    print_table(["Planted", "Runs", "Found first, exactly"], rows)


def homer_command(width: int) -> tuple[object, ...]:
    """On the files of `write_sides`."""
    files = ("-i", "bound.fa", "-b", "unbound.fa", "-o", "homer.motifs")
    return "homer2", "denovo", *files, "-len", width, "-S", 10, "-strand", "+"


def best_site_scores(codes: np.ndarray, log_odds: Floats, margin: int = 0) -> Floats:
    """Each row's best window. The first and last `margin` columns may hang over its ends."""
    padded = np.pad(codes, ((0, 0), (margin, margin)), constant_values=RNA.size)
    table, count = np.pad(log_odds, ((0, 0), (0, 1))), padded.shape[1] - len(log_odds) + 1
    return sum(row[padded[:, i : i + count]] for i, row in enumerate(table)).max(axis=1)


def with_context(result: ribolex.Result) -> Floats:
    """The first matrix's log-odds between those of each side's nucleotides."""
    motif = result.motifs[0]
    rows = result.contexts.filter(motif=motif.name).select("side", "word", "ratio").rows()
    ratios = {(side, word): ratio for side, word, ratio in rows}
    before, after = (
        np.tile(np.log([ratios[side, x] for x in RNA.letters]), (REACH, 1))
        for side in ("upstream", "downstream")
    )
    return np.concatenate([before, np.log(4 * motif.matrix), after])


def homer_row(name: str) -> list[Any]:
    (bound, unbound), (test, labels) = sides(name, "train"), labelled(name)

    def area(log_odds: Floats, margin: int = 0) -> float:
        return auroc(labels, best_site_scores(test.codes.reshape(len(test), -1), log_odds, margin))

    write_sides(read_fasta(bound), read_fasta(unbound))
    theirs, output = [], Path("homer.motifs")
    for width in HOMER_WIDTHS:
        run(*homer_command(width))
        log_p = float(output.read_text().split("\t")[3])
        theirs.append((log_p, area(np.log(4 * read_motifs(output)[0].matrix))))
    result = ribolex.motifs(bound, control=unbound, atlas="none", no_report=True)
    first = result.motifs[0]
    ours = area(np.log(4 * first.matrix)), area(with_context(result), REACH)
    return [
        Path(name).name,
        first.consensus,
        *ours,
        min(theirs)[1],
        max(each for _, each in theirs),
    ]


def homer() -> None:
    """Test AUROC of the first motif from the training files, beside HOMER's."""
    with scratch():
        rows = [homer_row(name) for name in set_names("eclip")]
    rows.append(["mean", "", *np.mean([row[2:] for row in rows], axis=0).tolist()])
    columns = ["Set", "First motif", "Alone", "With context", "HOMER, best p", "HOMER, best width"]
    print_table(columns, rows)


def places(*proteins: str, sets: int = 3) -> None:
    """`location` in the HepG2 experiments, and in sets of their peaks that are moved at random."""
    rng, reference = np.random.default_rng(0), open_reference(ReferenceSettings.of(**human()))
    annotation = reference.require_annotation("This benchmark")
    anchors = {
        protein: Selection([Source(path)], reference, PeakSettings()).windows.places
        for protein, path in experiments(proteins).items()
    }
    print_table(
        ("Protein", "Loci", "Landmark", "Offset", "Share", "Expected"),
        (
            (name, len(own), at.landmark, at.offset, f"{at.share:.0%}", f"{at.expected:.0%}")
            for name, own in anchors.items()
            if (at := find_piles(annotation, own).location)
        ),
    )
    regions, rows = annotation.regions, []
    spreads = {
        "the same gene": Compartments(regions.stretches, regions.genes, 0 * regions.regions),
        "its exons or its introns": annotation.compartments.whole_exons,
        "the same kind of region": annotation.compartments,
        "the same region type": Compartments(regions.stretches, regions.genes, regions.regions),
    }
    for name, spread in spreads.items():
        found = [
            find_piles(annotation, moved).location is not None
            for own in anchors.values()
            for moved in scatter(spread, own, sets, rng)
        ]
        rows.append((name, len(found), sum(found)))
    print_table(("Each peak moved within", "Sets", "With a location"), rows)


def structure(*, runs: int = 100) -> None:
    """The structure that is claimed for a planted word. Every other run has shuffled controls."""
    rng, length, count = np.random.default_rng(0), 61, 300

    def hairpin() -> str:
        stem = letters(rng, 6)
        return stem + WORD + stem[::-1].translate(str.maketrans("ACGU", "UGCA"))

    def between_us(width: int) -> str:
        return WORD.join(letters(rng, width, "UUUUUUUACG") for _ in range(2))

    def holding(insert: str) -> str:
        before = int(rng.integers(length - len(insert) + 1))
        return letters(rng, before) + insert + letters(rng, length - len(insert) - before)

    def row(name: str, insert: Callable[[], str]) -> list[object]:
        said: Counter[str] = Counter()
        for seed in range(runs):
            control = [letters(rng, length) for _ in range(count)] if seed % 2 else None
            bound = [holding(insert()) for _ in range(count)]
            motifs = ribolex.motifs(bound, control=control, seed=seed, threads=1).summary["motifs"]
            said[next(filter(None, (motif["structure"] for motif in motifs)), "none")] += 1
        return [name, *(said[each] for each in ("hairpin loop", "unpaired", "paired", "none"))]

    cases = {
        "in a hairpin with a random 6-bp stem": hairpin,
        "anywhere": lambda: WORD,
        "in 15 nt of 70% U on each side": lambda: between_us(15),
        "in 5 nt of 70% U on each side": lambda: between_us(5),
    }
    columns = [f"{WORD} planted", "Hairpin loop", "Unpaired", "Paired", "No claim"]
    print_table(columns, map(row, cases, cases.values()))


def probes(*tops: int) -> None:
    """The motifs and structures of so many of the top RNAcompete probes of Vts1 and of PTB."""

    def rows() -> Iterator[list[object]]:
        for protein in ("VTS1", "PTB"):
            table = read_tsv(f"invitro/rnacompete_{protein}.tsv.gz").drop_nulls()
            ranked = table.sort("intensity", descending=True)["sequence"].unique(
                maintain_order=True
            )
            for top in tops or (200, 500, 1000, 2000):
                for name, control in {
                    "weak probes": ranked[-4 * top :].to_list(),
                    "shuffles": None,
                }.items():
                    result = ribolex.motifs(ranked[:top].to_list(), control=control, threads=1)
                    motifs = [
                        f"{m['name']} ({m['structure']})" for m in result.summary["motifs"][:2]
                    ]
                    yield [protein, top, name, ", ".join(motifs)]

    print_table(["Protein", "Top probes", "Controls", "First motifs"], rows())


if __name__ == "__main__":
    main(__doc__, null, planted, homer, places, structure, probes)
