"""Do RBFOX2's sites stay the same with another seed, and is the `control_rate` kept in genes?

python benchmarks/site_rates.py [ATLAS]
"""

import sys
from itertools import combinations

import polars as pl
from harness import data_folder, print_table

import ribolex
from ribolex.genome.gene_sequences import gene_sequences
from ribolex.genome.reference import open_reference
from ribolex.options.study import ReferenceSettings

RATES = (0.1, 1.0)


def strongest_genes(result: ribolex.Result) -> set[str]:
    """Those of the report's table of sites."""
    peaks = result.study.positives
    gene = pl.col("name").replace(dict(zip(peaks.names, peaks.genes, strict=True)))
    strengths = result.sites.group_by(gene).agg(total=(1 - pl.col("control_rate").log10()).sum())
    return set(strengths.filter(pl.col("name") != "").top_k(10, by="total")["name"])


def main(atlas: str | None = None) -> None:
    data = data_folder() / "grch37"
    where = {"genome": data / "genome.fa.gz", "annotation": data / "genes.gtf.gz"}
    batches = gene_sequences(open_reference(ReferenceSettings.of(**where)))
    sizes = (pl.DataFrame({"name": list(b.names), "nt": b.known_lengths}) for b in batches)
    genes, rows, strongest = pl.concat(sizes), [], []
    for seed in range(3):
        result = ribolex.discover(
            data / "peaks/RBFOX2_HepG2.bed", seed=seed, atlas=atlas, no_report=True, **where
        )
        sites = ribolex.scan(result.model, control_rate=max(RATES), **where)
        unbound = ~pl.col("name").is_in(set(result.study.positives.genes))
        kilobases = genes.filter(unbound)["nt"].sum() / 1000
        found = [sites.filter(pl.col("control_rate") <= rate) for rate in RATES]
        rows.append([seed, len(found[0]), *(len(f.filter(unbound)) / kilobases for f in found)])
        strongest.append(strongest_genes(result))
    headings = [f"Sites a kilobase in genes without a peak, asking {rate:g}" for rate in RATES]
    print_table(["Seed", f"Sites at {RATES[0]:g}", *headings], rows)
    shared = [len(first & second) for first, second in combinations(strongest, 2)]
    print(f"\nOf the ten strongest genes, each pair of seeds shares {shared}.")
    print(f"All three share {len(set.intersection(*strongest))}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
