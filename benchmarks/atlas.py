"""The atlas on chr20 and chrX, which it never saw.

python benchmarks/atlas.py accuracy|planted|shuffled|variants|speed [--atlas FILE] [--count N]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import RIBOLEX, data_folder, print_machine, print_table, run
from ribolex.study.controls.shuffle import shuffle

import ribolex
from ribolex.core.alphabet import RNA
from ribolex.core.axis import chromosome_key
from ribolex.core.metrics import auroc
from ribolex.core.sequences import Sequences
from ribolex.genome.gene_sequences import gene_sequences
from ribolex.genome.reference import open_reference
from ribolex.options.study import ReferenceSettings

WORDS = {
    "QKI": "UACUAAC", "RBFOX2": "UGCAUG", "PUM2": "UGUAAAUA", "TARDBP": "UGUGUGUG",
    "HNRNPC": "UUUUUUU", "HNRNPK": "CCCUCCC", "HNRNPL": "ACACACAC", "PTBP1": "UCUUCUCU",
}  # fmt: skip


def held_out_sites() -> pl.DataFrame:
    sites = pl.read_csv(data_folder() / "atlas" / "sites.tsv.gz", separator="\t")
    return sites.filter(pl.col("chrom").is_in(["chr20", "chrX"]))


def unbound_rnas(count: int, length: int, rng: np.random.Generator) -> Sequences:
    """Stretches of genes in which no HepG2 experiment has a site."""
    folder = data_folder() / "grch37"
    where = ReferenceSettings.of(genome=folder / "genome.fa.gz", annotation=folder / "genes.gtf.gz")
    genes = Sequences.concatenate(list(gene_sequences(open_reference(where))))
    records = rng.choice(np.flatnonzero(genes.lengths > length), 4 * count)
    starts = rng.integers(genes.lengths[records] - length)
    rnas, sites = genes.cut(records, starts, starts + length), held_out_sites()
    bound = {chromosome_key(c): own["pos37"].to_numpy() for (c,), own in sites.group_by("chrom")}
    clear = [
        not ((bound[chromosome_key(chrom)] >= start) & (bound[chromosome_key(chrom)] < end)).any()
        for chrom, start, end in zip(rnas.loci.chroms, *rnas.loci.extents, strict=True)
    ]
    return rnas.take(np.flatnonzero(clear & (rnas.known_lengths == length))[:count])


def accuracy(options: argparse.Namespace) -> None:
    """Each experiment's sites against other proteins' sites over 100 nt from any of its own."""
    sites = held_out_sites()
    scores = ribolex.predict("atlas", sites["sequence"].to_list(), atlas=options.atlas)
    places = sites.select(pl.struct("chrom", "strand").rank("dense") * 10.0**10 + pl.col("pos38"))
    places, areas = places.to_series().to_numpy(), []
    proteins = sites["experiment"].str.split("_").list.first().to_numpy()
    for name in sites["experiment"].value_counts().filter(pl.col("count") >= 100)["experiment"]:
        own = (sites["experiment"] == name).to_numpy()
        ranked = np.sort(places[own])
        far = np.searchsorted(ranked, places - 100) == np.searchsorted(ranked, places + 101)
        used = own | (far & (proteins != name.split("_")[0]))
        areas.append(auroc(own[used], scores[name].to_numpy()[used]))
    row = (len(areas), *np.quantile(areas, [0.5, 0.25, 0.75]), np.mean(areas))
    print_table(("Experiments", "Median AUROC", "Lower quartile", "Upper quartile", "Mean"), [row])


def planted(options: argparse.Namespace) -> None:
    rng = np.random.default_rng(0)
    rnas = unbound_rnas(options.count or 10, options.length, rng).strings()

    def row(protein: str, word: str) -> tuple[object, ...]:
        starts = np.arange(1, 6) * options.length // 6
        cuts = list(zip([0, *starts + len(word)], [*starts, None], strict=True))
        given = [word.join(rna[a:b] for a, b in cuts) for rna in rnas]
        found = ribolex.annotate(given, atlas=options.atlas).proteins.filter(protein=protein)
        return protein, word, len(found), (found["rank"] <= 3).sum(), found["enriched"].sum()

    columns = ("Protein", "Planted", "RNAs", "In the first three", "Called enriched")
    print_table(columns, (row(*each) for each in WORDS.items()))


def shuffled(options: argparse.Namespace) -> None:
    rng = np.random.default_rng(0)
    rnas = unbound_rnas(options.count or 100, options.length, rng)
    given = shuffle(rnas, rng=rng).strings()
    found = ribolex.annotate(given, atlas=options.atlas).proteins.filter("enriched")
    print_table(("Shuffled RNAs", "With a protein named"), [(len(given), found["name"].n_unique())])


def variants(options: argparse.Namespace) -> None:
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
    sets = {
        "in UGCAUG": [changed(each, at + rng.integers(1, 6)) for each, at in rows],
        "at random": [changed(each, 50) for each in unbound_rnas(1000, 101, rng).strings()],
    }

    def row(name: str, pairs: list[tuple[str, str]]) -> tuple[object, ...]:
        table = ribolex.variants(pairs, "atlas", atlas=options.atlas, null_variants=0)
        losses = table.filter(pl.col("delta") < 0).sort("delta").unique("name", keep="first")
        return name, len(pairs), (losses["protein"] == "RBFOX2").sum(), len(table) / len(pairs)

    columns = ("Variants", "Number", "RBFOX2 is the strongest loss", "Rows a variant")
    print_table(columns, (row(*each) for each in sets.items()))


def speed(options: argparse.Namespace) -> None:
    """`predict` on one thread. Start-up is counted once, as one run of 223 models would have it."""
    print_machine()
    folder, count = data_folder() / "clip" / "24_QKI", options.count or 50_000
    windows = [RNA.decode(each) for each in np.random.default_rng(0).integers(4, size=(count, 101))]
    with tempfile.TemporaryDirectory() as scratch:
        model, many, one = (Path(scratch, name) for name in ("model", "many.tsv", "one.tsv"))
        many.write_text("\n".join(["sequence", *windows]))
        one.write_text("\n".join(["sequence", windows[0]]))
        bound, unbound = (folder / f"test.{side}.fa.gz" for side in ("bound", "unbound"))
        run(*RIBOLEX, "train", bound, "--control", unbound, "-o", model)
        _, start, locator, atlas = (
            run(*RIBOLEX, "predict", *each, "--threads", 1)
            for each in ((model, one), (model, one), (model, many), ("atlas", many))
        )
    experiments = len(ribolex.atlas_list())
    ratio = (start.wall + experiments * (locator.wall - start.wall)) / atlas.wall
    columns = ("Windows", "One locator, s", "Atlas, s", "Atlas, MB", "Times as fast as locators")
    print_table(columns, [(len(windows), locator.wall, atlas.wall, atlas.megabytes, ratio)])


if __name__ == "__main__":
    parts = {each.__name__: each for each in (accuracy, planted, shuffled, variants, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--atlas")
    parser.add_argument("--count", type=int)
    parser.add_argument("--length", type=int, default=1000)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
