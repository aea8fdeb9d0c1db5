"""The accuracy of the default model, and of the atlas on chr20 and chrX, which it never saw."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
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
from inputs import gene_batches

import ribolex
from ribolex.core.axis import chromosome_key
from ribolex.core.metrics import Ranking, auroc
from ribolex.core.sequences import Sequences
from ribolex.io.fasta import read_fasta
from ribolex.models.atlas.atlas import PACKAGED, Atlas
from ribolex.study.controls.twins import shuffle

MOTIFS = {"QKI_K562": "ACUAA[CU]", "PUM2": "UGUA.AUA", "27_TARDBP": "UG[AU]AUG|UGUGUG"}
TOLERANCE = 5
JITTER = 10
"""A jittered window is the 81 letters whose middle lies up to this far from the peak."""
WORDS = {
    "QKI": "UACUAAC", "RBFOX2": "UGCAUG", "PUM2": "UGUAAAUA", "TARDBP": "UGUGUGUG",
    "HNRNPC": "UUUUUUU", "HNRNPK": "CCCUCCC", "HNRNPL": "ACACACAC", "PTBP1": "UCUUCUCU",
}  # fmt: skip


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


def held_out_sites() -> pl.DataFrame:
    return read_tsv("atlas/sites.tsv.gz").filter(pl.col("chrom").is_in(["chr20", "chrX"]))


def unbound_rnas(count: int, length: int, rng: np.random.Generator) -> Sequences:
    """Stretches of genes in which no HepG2 experiment has a site."""
    genes = Sequences.concatenate(gene_batches())
    records = rng.choice(np.flatnonzero(genes.lengths > length), 4 * count)
    starts = rng.integers(genes.lengths[records] - length)
    rnas, sites = genes.cut(records, starts, starts + length), held_out_sites()
    bound = {chromosome_key(c): own["pos37"].to_numpy() for (c,), own in sites.group_by("chrom")}
    clear = [
        not ((bound[chromosome_key(chrom)] >= start) & (bound[chromosome_key(chrom)] < end)).any()
        for chrom, start, end in zip(rnas.loci.chroms, *rnas.loci.extents, strict=True)
    ]
    return rnas.take(np.flatnonzero(clear & (rnas.known_lengths == length))[:count])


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


def atlas_planted(*, count: int = 20, length: int = 1000, atlas: Path = PACKAGED) -> None:
    """`annotate` on unbound RNAs, each with five copies of a protein's word."""
    rng = np.random.default_rng(0)
    rnas = unbound_rnas(count, length, rng).strings()

    def row(protein: str, word: str) -> tuple[object, ...]:
        starts = np.arange(1, 6) * length // 6
        cuts = list(zip([0, *starts + len(word)], [*starts, None], strict=True))
        given = [word.join(rna[a:b] for a, b in cuts) for rna in rnas]
        found = ribolex.annotate(given, atlas=atlas).proteins.filter(protein=protein)
        return protein, word, len(found), (found["rank"] <= 3).sum(), found["enriched"].sum()

    columns = ("Protein", "Planted", "RNAs", "In the first three", "Called enriched")
    print_table(columns, (row(*each) for each in WORDS.items()))


def atlas_shuffled(*, count: int = 100, length: int = 1000, atlas: Path = PACKAGED) -> None:
    """`annotate` on shuffled RNAs."""
    rng = np.random.default_rng(0)
    rnas = unbound_rnas(count, length, rng)
    given = shuffle(rnas, rng=rng).strings()
    found = ribolex.annotate(given, atlas=atlas).proteins.filter("enriched")
    print_table(("Shuffled RNAs", "With a protein named"), [(len(given), found["name"].n_unique())])


def atlas_variants(*, atlas: Path = PACKAGED) -> None:
    """One random change of GCAUG in each UGCAUG near the middle of an RBFOX2 site."""
    rng, sites = np.random.default_rng(0), held_out_sites()
    sites = sites.filter(experiment="RBFOX2_HepG2").with_columns(
        at=pl.col("sequence").str.slice(30, 46).str.find("TGCATG").cast(pl.Int64) + 30
    )
    motif = pl.col("pos38") + pl.when(strand="+").then(pl.col("at")).otherwise(-pl.col("at"))
    sites = sites.drop_nulls("at").with_columns(motif=motif).unique("motif", keep="first")

    def changed(sequence: str, at: int) -> tuple[str, str]:
        letter = rng.choice([each for each in "ACGT" if each != sequence[at]])
        return sequence, sequence[:at] + letter + sequence[at + 1 :]

    rows = sites.sort("motif").select("sequence", "at").rows()
    changes = {
        "in UGCAUG": [changed(each, at + rng.integers(1, 6)) for each, at in rows],
        "at random": [changed(each, 50) for each in unbound_rnas(1000, 101, rng).strings()],
    }

    def row(name: str, pairs: list[tuple[str, str]]) -> tuple[object, ...]:
        table = ribolex.variants(pairs, "atlas", atlas=atlas, null_variants=0)
        losses = table.filter(pl.col("delta") < 0).sort("delta").unique("name", keep="first")
        return name, len(pairs), (losses["protein"] == "RBFOX2").sum(), len(table) / len(pairs)

    columns = ("Variants", "Number", "RBFOX2 is the strongest loss", "Rows a variant")
    print_table(columns, (row(*each) for each in changes.items()))


if __name__ == "__main__":
    main(
        __doc__,
        sets,
        gain_hepg2,
        gain_small,
        gain_seen,
        atlas_sites,
        atlas_planted,
        atlas_shuffled,
        atlas_variants,
    )
