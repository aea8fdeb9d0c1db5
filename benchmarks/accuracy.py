"""The accuracy of the default model, and of the atlas on chr20 and chrX, which it never saw."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from claims.atlas import (
    WORDS,
    broken_fox_sites,
    changed,
    held_out_sites,
    planted,
    unbound_rnas,
    utrs,
)
from harness import (
    data_folder,
    experiments,
    human,
    labelled,
    main,
    occurrences,
    print_table,
    read_tsv,
    scratch,
    set_names,
    sides,
)
from scipy.stats import spearmanr

import ribolex
from ribolex.core.arrays import sum_pieces
from ribolex.core.kmers import kmer_codes
from ribolex.core.metrics import Ranking, auroc
from ribolex.core.sequences import Sequences
from ribolex.io.fasta import read_fasta
from ribolex.models.atlas.atlas import PACKAGED, Atlas

MOTIFS = {"QKI_K562": "ACUAA[CU]", "PUM2": "UGUA.AUA", "27_TARDBP": "UG[AU]AUG|UGUGUG"}
TOLERANCE = 5
JITTER = 10
"""A jittered window is the 81 letters whose middle lies up to this far from the peak."""


class Outcome(NamedTuple):
    auroc: float
    aupr: float
    jittered_auroc: float
    best_site_auroc: float
    near_motif: list[bool]


def measure(name: str, seed: int) -> Outcome:
    print(f"Training on {name}", file=sys.stderr)
    (bound, unbound), (records, labels) = sides(name, "train"), labelled(name)
    model = ribolex.train(bound, control=unbound, seed=seed)
    table = ribolex.predict(model, records)
    starts = np.random.default_rng(0).integers(2 * JITTER + 1, size=len(records))
    jittered = records.cut(np.arange(len(records)), starts, starts + records.lengths - 2 * JITTER)
    best_sites = np.maximum.reduceat(model.score_positions(records), records.offsets[:-1])
    best_sites[~model.can_score(records)] = np.nan
    return Outcome(
        *areas(labels, table),
        areas(labels, ribolex.predict(model, jittered))[0],
        areas(labels, pl.DataFrame({"score": best_sites}, nan_to_null=True))[0],
        near_motif(records.take(labels), table["best_position"], MOTIFS.get(Path(name).name)),
    )


def areas(labels: np.ndarray, table: pl.DataFrame) -> tuple[float, float]:
    """Every test record counts: one that cannot be scored ranks last."""
    return Ranking(labels, table["score"].fill_null(-np.inf).to_numpy()).areas()


def near_motif(bound: Sequences, positions: pl.Series, pattern: str | None) -> list[bool]:
    """For each positive that holds the motif, whether its best position is at an occurrence."""
    found = [occurrences(pattern, each) for each in bound.strings()] if pattern else []
    return [
        min(abs(position - (start + end - 1) / 2) for start, end in spans) <= TOLERANCE
        for spans, position in zip(found, positions, strict=False)
        if spans
    ]


def print_areas(outcomes: dict[str, Outcome], published: dict[str, float] | None = None) -> None:
    columns = ["Set", "AUROC", "AUPR", "Jittered AUROC", "Best site's AUROC"]
    rows = {name: list(outcome[:4]) for name, outcome in outcomes.items()}
    if published:
        columns += ["Best published AUROC", "Difference"]
        rows = {
            name: [*row, published[name], row[0] - published[name]] for name, row in rows.items()
        }
    if rows:
        rows["mean"] = np.mean(list(rows.values()), axis=0).tolist()
        print_table(columns, ([name, *(f"{x:.4f}" for x in row)] for name, row in rows.items()))


def sets(*names: str, seed: int = 0) -> None:
    """`train` on the training files and `predict` on the test files, of all sets or those named."""
    clip, eclip = (
        {
            Path(name).name: measure(name, seed)
            for name in set_names(kind)
            if Path(name).name in names or not names
        }
        for kind in ("clip", "eclip")
    )
    peers = read_tsv("clip/published_auc.tsv")
    published = {name: max(figures) for name, *figures in peers.iter_rows()}
    print_areas(clip, published)
    wins = sum(outcome.auroc > published[name] for name, outcome in clip.items())
    print(f"\nAbove the best published AUROC on {wins} of {len(clip)} sets.")
    print_areas(eclip)
    print_table(
        ["Set", "Test positives with the motif", f"`best_position` within {TOLERANCE} nt"],
        (
            [name, len(outcome.near_motif), f"{np.mean(outcome.near_motif):.1%}"]
            for name, outcome in (eclip | clip).items()
            if outcome.near_motif
        ),
    )


def print_gains(columns: list[str], rows: dict[str, list]) -> None:
    """The last column is compared with the one before it."""
    rows["mean"] = np.mean(list(rows.values()), axis=0).tolist()
    cells = ([name, *(f"{x:.4f}" for x in (*row, row[-1] - row[-2]))] for name, row in rows.items())
    print_table([*columns, "Difference"], cells)


def gain_hepg2(*proteins: str, atlas: Path = PACKAGED) -> None:
    """What the atlas adds to the default model in each HepG2 experiment, or in those named."""
    rows = {
        protein: [
            ribolex.train(peaks, atlas=each, **human()).recipe.auroc for each in ("none", atlas)
        ]
        for protein, peaks in experiments(proteins).items()
    }
    print_gains(["Experiment", "Held-out AUROC, no atlas", "With the atlas"], rows)


def gain_small(*, count: int = 400, atlas: Path = PACKAGED) -> None:
    """What it adds in the iONMF sets, trained on a few sequences of each class."""
    rows = {}
    for name in set_names("clip"):
        rng, (sequences, labels) = np.random.default_rng(0), labelled(name)
        whole = map(read_fasta, sides(name, "train"))
        bound, unbound = (side.take(rng.permutation(len(side))[:count]) for side in whole)
        models = (ribolex.train(bound, control=unbound, atlas=each) for each in ("none", atlas))
        rows[Path(name).name] = [areas(labels, ribolex.predict(m, sequences))[0] for m in models]
    print_gains([f"Set, {count} of each class", "Test AUROC, no atlas", "With the atlas"], rows)


def gain_seen(*, count: int = 6, atlas: Path = PACKAGED) -> None:
    """Whether its memory adds anything: its sites on chr17, by the member that never saw them."""
    whole, folder, rows = Atlas.load(atlas := atlas.resolve()), data_folder() / "grch38", {}
    (naive,) = (
        n
        for n, group in zip(whole.model.members.networks, whole.groups, strict=True)
        if "chr17" in group
    )
    members = replace(whole.model.members, networks=[naive] * len(whole.groups))
    model = replace(whole.model, members=members)
    genome, genes = (next(folder.glob(pattern)) for pattern in ("*.fa*", "*.gtf*"))
    sites = read_tsv("atlas/sites.tsv.gz")
    sites = sites.filter(pl.col("pos38") < len(read_fasta(genome).codes), chrom="chr17")
    counts = sites.group_by("experiment").len().sort("len", "experiment", descending=True)
    with scratch():
        (unseen := Path("unseen.safetensors")).write_bytes(replace(whole, model=model).to_bytes())
        for name in counts["experiment"][:count]:
            own = sites.filter(experiment=name)
            peaks = own.select("chrom", "strand", start="pos38", end=pl.col("pos38") + 1)
            rows[name] = [
                ribolex.train(peaks, atlas=each, genome=genome, annotation=genes).recipe.auroc
                for each in ("none", unseen, atlas)
            ]
    print_gains(["Experiment", "No atlas", "An atlas that never saw them", "The atlas"], rows)


def atlas_sites(*, atlas: Path = PACKAGED) -> None:
    """The atlas on each experiment's sites, against other proteins' sites over 100 nt away."""
    sites = held_out_sites()
    scores = ribolex.predict("atlas", sites["sequence"].to_list(), atlas=atlas)
    keys = sites.select(pl.struct("chrom", "strand").rank("dense") * 10.0**10 + pl.col("pos38"))
    places, areas = keys.to_series().to_numpy(), []
    proteins = sites["experiment"].str.split("_").list.first().to_numpy()
    for name in sites["experiment"].value_counts().filter(pl.col("count") >= 100)["experiment"]:
        own = (sites["experiment"] == name).to_numpy()
        ranked = np.sort(places[own])
        far = np.searchsorted(ranked, places - 100) == np.searchsorted(ranked, places + 101)
        used = own | (far & (proteins != name.split("_")[0]))
        areas.append(auroc(own[used], scores[name].to_numpy()[used]))
    row = (len(areas), *np.quantile(areas, [0.5, 0.25, 0.75]), np.mean(areas))
    print_table(("Experiments", "Median AUROC", "Lower quartile", "Upper quartile", "Mean"), [row])


def atlas_planted(*, count: int = 20, spacing: int = 25, atlas: Path = PACKAGED) -> None:
    """`annotate` on 1 kb of real 3′UTRs, each with a cluster of five of a protein's word."""
    rng = np.random.default_rng(0)
    rnas = utrs(count, 1000, rng)

    def row(protein: str, word: str) -> tuple[object, ...]:
        given = [planted(each, word, rng, spacing) for each in rnas]
        found = ribolex.annotate(given, atlas=atlas, no_report=True).proteins
        place = pl.col("rank").min().over("name", "group")
        found = found.with_columns(place=place).with_columns(
            pl.col("place").rank("dense").over("name")
        )
        own = found.filter(protein=protein)
        counts = own["place"] <= 3, own["group"] == protein, own["enriched"]
        return protein, word, len(own), *(each.sum() for each in counts)

    columns = ("Protein", "Word", "RNAs", "Group in the first three", "Leads it", "Enriched")
    print_table(columns, (row(*each) for each in WORDS.items()))


def atlas_variants(*, atlas: Path = PACKAGED) -> None:
    """Changes of UGCAUG in RBFOX2's sites, and random ones."""
    rng = np.random.default_rng(0)
    changes = {
        "in UGCAUG": broken_fox_sites(rng),
        "at random": [changed(each, 50, rng) for each in unbound_rnas(1000, 101, rng).strings()],
    }

    def row(name: str, pairs: list[tuple[str, str]]) -> tuple[object, ...]:
        table = ribolex.variants(pairs, "atlas", atlas=atlas)
        chosen = {"group": "RBFOX2", "effect": "loss"}, {"effect": "none"}
        counts = (table.filter(**each)["name"].n_unique() for each in chosen)
        called = table.filter(pl.col("q") <= 0.05)["name"].n_unique()
        return name, len(pairs), *counts, called, len(table) / len(pairs)

    columns = ("Variants", "Number", "RBFOX2 leads the losses", "No site", "q ≤ 0.05", "Rows each")
    print_table(columns, (row(*each) for each in changes.items()))


def atlas_allelic(*, atlas: Path = PACKAGED) -> None:
    """How often `delta` favours the allele that CLIP prefers, beside RNA-seq."""
    events, names = read_tsv("allelic/hepg2.tsv.gz"), Atlas.load(atlas).names
    prefers = pl.col("clip_alt") * pl.col("rna_ref") - pl.col("clip_ref") * pl.col("rna_alt")
    parts = []
    for (protein,), own in events.with_columns(prefers=prefers, pos="position").group_by("protein"):
        if f"{protein}_HepG2" in names:
            calls = own.select("chrom", "pos", "ref", "alt").unique()
            model, options = f"atlas:{protein}_HepG2", {"null_variants": 0, **human()}
            table = ribolex.variants(calls.rows(), model, atlas=atlas, **options)
            parts.append(own.join(table, on=calls.columns))
    table = pl.concat(parts).with_columns(right=pl.col("delta") * pl.col("prefers") > 0)
    subsets = {
        "all": table,
        "the tenth with the largest change": table.top_k(
            len(table) // 10, by=pl.col("delta").abs()
        ),
        "with a loss or gain": table.filter(pl.col("effect") != "none"),
    }
    rows = ((name, len(each), each["right"].mean()) for name, each in subsets.items())
    print_table(("Events", "Number", "The sign is right"), rows)


def atlas_tiles(*, atlas: Path = PACKAGED) -> None:
    """PUM2's sites against its measured binding to tiles of NORAD."""
    tiles = read_tsv("invitro/pum2_mprna/norad_tiles.tsv")
    given, measured = dict(tiles["tile", "sequence"].rows()), tiles["log2_enrichment"].to_numpy()
    sites = ribolex.annotate(given, models="atlas:PUM2", atlas=atlas, no_report=True).site_table
    predicted = np.array([(sites["name"] == tile).sum() for tile in given])

    def row(name: str, counts: np.ndarray) -> tuple[object, ...]:
        folds = (2 ** measured[side].mean() for side in (counts > 0, counts == 0))
        return (
            name,
            len(counts),
            int((counts > 0).sum()),
            *folds,
            spearmanr(counts, measured).statistic,
        )

    columns = ("Sites", "Tiles", "With one", "Their enrichment", "The others'", "Spearman")
    print_table(
        columns, [row("annotate", predicted), row("UGUANAUA", tiles["pre_count"].to_numpy())]
    )


def splicing_assays() -> dict[str, pl.DataFrame]:
    """Exons, each beside a mutant and the change in its inclusion."""
    mapsy = read_tsv("exons/assays/mapsy.tsv.gz")["wt_exon", "mut_exon", "log2_vivo_ratio"]
    fas = read_tsv("exons/splicing_variants/fas_exon6.tsv.gz")["ref_seq", "alt_seq", "delta_psi"]
    exon = pl.col("ref_seq", "alt_seq").str.slice(
        100, pl.col("exon_end") - pl.col("exon_start") + 1
    )
    vexseq = read_tsv("exons/splicing_variants/vexseq.tsv.gz").filter(
        pl.col("position").is_between("exon_start", "exon_end"),
        pl.col("ref").str.len_bytes() == pl.col("alt").str.len_bytes(),
    )
    assays = {"MaPSy": mapsy, "Vex-seq": vexseq.select(exon, "delta_psi"), "FAS exon 6": fas}
    return {name: each.drop_nulls() for name, each in assays.items()}


def atlas_splicing(*, atlas: Path = PACKAGED) -> None:
    """Spearman's correlation with exonic variants' effects on splicing: of sizes, then signed."""
    folder = data_folder() / "exons"
    scaffolds = ribolex.train(
        folder / "internal_coding.fa.gz", control_method="neutral", model="scaffolds"
    )
    hexamers = np.append(np.loadtxt(folder / "words/ke2011_ESRseq_4096.tsv", usecols=1), 0)

    def row(name: str, assay: pl.DataFrame) -> tuple[object, ...]:
        pairs, measured = assay[:, :2].rows(), assay[:, 2].to_numpy()
        table = ribolex.variants(pairs, "atlas", atlas=atlas, null_variants=0)
        at_sites = pl.col("delta").abs().filter(pl.col("effect") != "none").max().fill_null(0)
        largest = table.group_by("name", maintain_order=True).agg(at_sites)["delta"].to_numpy()
        by_scaffolds = (
            ribolex.variants(pairs, scaffolds, null_variants=0)["delta"].fill_null(0).to_numpy()
        )
        before, after = (
            sum_pieces(hexamers[kmer_codes(side, 6)], side.offsets)
            for side in map(Sequences.from_strings, assay[:, :2])
        )
        signed = by_scaffolds, after - before
        sizes = (spearmanr(np.abs(each), np.abs(measured)).statistic for each in (largest, *signed))
        return name, len(pairs), *sizes, *(spearmanr(each, measured).statistic for each in signed)

    columns = ("Atlas", "scaffolds", "ESRseq", "scaffolds, signed", "ESRseq, signed")
    print_table(("Assay", "Variants", *columns), (row(*each) for each in splicing_assays().items()))


if __name__ == "__main__":
    main(
        __doc__,
        sets,
        gain_hepg2,
        gain_small,
        gain_seen,
        atlas_sites,
        atlas_planted,
        atlas_variants,
        atlas_allelic,
        atlas_tiles,
        atlas_splicing,
    )
