"""What the atlas adds to the default model, and whether its memory adds anything.

python benchmarks/transfer.py [hepg2] [small] [seen] [--atlas FILE] [--proteins NAME...]
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import areas, test_set
from harness import data_folder, print_table

import ribolex
from ribolex.io.fasta import read_fasta
from ribolex.models.atlas.atlas import open_atlas

SMALL = 400
SEEN_EXPERIMENTS = 6


def print_gains(columns: list[str], rows: dict[str, list[float]]) -> None:
    """The last column is compared with the one before it."""
    rows["mean"] = np.mean(list(rows.values()), axis=0).tolist()
    cells = ([name, *(f"{x:.4f}" for x in (*row, row[-1] - row[-2]))] for name, row in rows.items())
    print_table([*columns, "Difference"], cells)


def hepg2(atlas: Path | None, proteins: list[str]) -> None:
    data, rows = data_folder() / "grch37", {}
    where = {"genome": data / "genome.fa.gz", "annotation": data / "genes.gtf.gz"}
    for peaks in sorted((data / "encode_hepg2").glob("*.bed*")):
        if (protein := peaks.name.partition("_")[0]) in proteins or not proteins:
            models = (ribolex.train(peaks, atlas=each, **where) for each in ("none", atlas))
            rows[protein] = [model.recipe.auroc for model in models]
    print_gains(["Experiment", "Held-out AUROC, no atlas", "With the atlas"], rows)


def small(atlas: Path | None) -> None:
    rows = {}
    for folder in sorted((data_folder() / "clip").glob("*/")):
        rng, (sequences, labels) = np.random.default_rng(0), test_set(folder)
        sides = (read_fasta(folder / f"train.{side}.fa.gz") for side in ("bound", "unbound"))
        bound, unbound = (side.take(rng.permutation(len(side))[:SMALL]) for side in sides)
        models = (ribolex.train(bound, control=unbound, atlas=each) for each in ("none", atlas))
        rows[folder.name] = [areas(labels, ribolex.predict(m, sequences))[0] for m in models]
    print_gains([f"Set, {SMALL} of each class", "Test AUROC, no atlas", "With the atlas"], rows)


def seen(atlas: Path | None) -> None:
    """The atlas's own sites on chr17, beside an atlas of only the member that never saw chr17."""
    whole, data, rows = open_atlas(atlas), data_folder(), {}
    (naive,) = (
        n for n, group in zip(whole.members.networks, whole.groups, strict=True) if "chr17" in group
    )
    members = replace(whole.members, networks=[naive] * len(whole.groups))
    genome = next((data / "grch38").glob("*.fa*"))
    where = {"genome": genome, "annotation": next((data / "grch38").glob("*.gtf*"))}
    sites = pl.read_csv(data / "atlas" / "sites.tsv.gz", separator="\t")
    sites = sites.filter(pl.col("pos38") < len(read_fasta(genome).codes), chrom="chr17")
    counts = sites.group_by("experiment").len().sort("len", "experiment", descending=True)
    with tempfile.TemporaryDirectory() as scratch:
        (unseen := Path(scratch, "atlas")).write_bytes(replace(whole, members=members).to_bytes())
        for name in counts["experiment"][:SEEN_EXPERIMENTS]:
            own = sites.filter(experiment=name)
            peaks = own.select("chrom", "strand", start="pos38", end=pl.col("pos38") + 1)
            models = (ribolex.train(peaks, atlas=each, **where) for each in ("none", unseen, atlas))
            rows[name] = [model.recipe.auroc for model in models]
    print_gains(["Experiment", "No atlas", "An atlas that never saw them", "The atlas"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["hepg2", "small", "seen"])
    parser.add_argument("--atlas", type=Path, help="another atlas than the packaged one")
    parser.add_argument("--proteins", nargs="+", default=[], help="only these of HepG2's")
    arguments = parser.parse_args()
    if "hepg2" in arguments.parts:
        hepg2(arguments.atlas, arguments.proteins)
    for name, part in (("small", small), ("seen", seen)):
        if name in arguments.parts:
            part(arguments.atlas)


if __name__ == "__main__":
    main()
