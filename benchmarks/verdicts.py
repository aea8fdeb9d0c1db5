"""The verdicts and motifs of all HepG2 eCLIP experiments, over three seeds.

Usage: python benchmarks/verdicts.py [PROTEIN…]

Each figure is also given for two halves: the experiments at odd and at even alphabetical places.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from harness import data_folder, print_table

import ribolex

SEEDS, LEAST_LOCI = range(3), 300
LIKE_G = ("FUS", "EWSR1", "TAF15", "GRSF1", "HNRNPA1", "RBM5", "LIN28B", "SRSF1", "SRSF9")


def runs(peaks: Path) -> Iterator[tuple[str, list[str]]]:
    """Each seed's verdict, and its motifs' most probable letters. Small experiments get one."""
    folder = data_folder() / "grch37"
    reference = {"genome": folder / "genome.fa.gz", "annotation": folder / "genes.gtf.gz"}
    for seed in SEEDS:
        result = ribolex.motifs(peaks, seed=seed, no_report=True, threads=1, **reference)
        yield result.summary["verdict"], [motif.best_word for motif in result.motifs]
        if len(result.study.positives) < LEAST_LOCI:
            return


def outcomes(peaks: Path, known: dict[str, str], in_vitro: pl.DataFrame) -> dict[str, bool | None]:
    """Whether each line of the table holds of an experiment; None where it does not apply."""
    protein, results = peaks.name.partition("_")[0], list(runs(peaks))
    print(protein, *(f"{verdict}:{','.join(words[:3])}" for verdict, words in results), flush=True)
    words, binds = results[0][1], [verdict == "binds" for verdict, _ in results]
    first = words[0] if words else ""
    g_rich = "GGG" in first and first.count("G") >= 0.6 * len(first)
    right = [bool(re.search(known.get(protein, "$^"), word)) for word in words] or [False]
    top = in_vitro.top_k(20, by=protein)["Motif"].to_list() if protein in in_vitro.columns else []
    of_known = {
        "`binds`, with the known motif": binds[0] and right[0],
        "`binds`, with another": binds[0] and not right[0],
        "the known motif is first": right[0],
        "it is among the first three": any(right[:3]),
    }
    return {
        "`binds`": binds[0],
        "`binds` comes or goes with the seed": len(set(binds)) > 1 if binds[1:] else None,
        "`binds` a G-rich word, with no known liking for G": binds[0]
        and g_rich
        and protein not in LIKE_G,
        **{line: holds if protein in known else None for line, holds in of_known.items()},
        "the first motif holds one of RNA Bind-n-Seq's top 20 words": (
            any(word.replace("T", "U") in first for word in top) if top else None
        ),
    }


def main(chosen: list[str]) -> None:
    folder = data_folder()
    known = dict(pl.read_csv(folder / "known_words.tsv", separator="\t").rows())
    in_vitro = pl.read_csv(folder / "invitro/rbns_5mer.tsv.gz", separator="\t")
    paths = {
        path.name.partition("_")[0]: path for path in (folder / "grch37/encode_hepg2").iterdir()
    }
    table = pl.DataFrame(
        [outcomes(paths[name], known, in_vitro) for name in chosen or sorted(paths)]
    )
    parts = table.gather_every(2), table.gather_every(2, 1), table
    print_table(
        ("Experiments where", "First half", "Second half", "All"),
        (
            [line, *(f"{part[line].sum() or 0} of {part[line].count()}" for part in parts)]
            for line in table.columns
        ),
    )


if __name__ == "__main__":
    main(sys.argv[1:])
