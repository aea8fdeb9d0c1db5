"""Is scanning right? A QKI model put to work, and RBFOX2's sites with three seeds."""

import re
from itertools import combinations
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl
from harness import RIBOLEX, data_folder, flags, human, main, print_table, run, scratch, sides
from inputs import gene_batches
lazy from word_model import opposite

import ribolex
from ribolex.core.metrics import auroc
from ribolex.io.fasta import read_fasta

QKI = "eclip/QKI_K562"
SPACER = 4
"""Unbound test sequences between one bound sequence and the next."""
RATES = (0.1, 1.0)


def qki_model(model: str) -> ribolex.Predictor:
    """`model` is a model file, or the kind of model to train."""
    if Path(model).exists():
        return ribolex.load_model(model)
    bound, unbound = sides(QKI, "train")
    return ribolex.train(bound, control=unbound, model=model)


def sites_of(predictor: ribolex.Predictor, *sequences: Any, **options: Any) -> pl.DataFrame:
    sites = ribolex.scan(predictor, *sequences, **options)
    assert sites is not None  # Only with `output` is there no table.
    return sites


def qki(*, model: str = "locator") -> None:
    """Bound test sequences are set into unbound ones, as a gene on each strand of a genome.

    Args:
        model: The kind of model to train, or the file of a QKI model.
    """
    rng, predictor = np.random.default_rng(0), qki_model(model)
    bound, unbound = (read_fasta(path).strings(for_file=True) for path in sides(QKI, "test"))
    dna, starts = "", []
    for each in (bound := [each for each in bound if re.search("ACTAA[CT]", each)]):
        dna += "".join(rng.choice(unbound, SPACER))
        starts.append(len(dna))
        dna += each
    dna += "".join(rng.choice(unbound, SPACER))
    with scratch():
        reference = write_mirrored_genome(dna)
        sites = sites_of(predictor, **reference)
        print_variants(predictor, dna, list(zip(starts, bound, strict=True)), reference, rng)
    plus, minus = (sites.filter(strand=sign)["start", "end", "score"] for sign in "+-")
    mirrored = {(len(dna) - end, len(dna) - start, score) for start, end, score in minus.rows()}
    whole = sites_of(predictor, [dna]).rows()
    with patch("ribolex.inference.scanning.CORE", 997):
        pieces = sites_of(predictor, [dna]).rows()
    print_table(
        ["Nucleotides", "Sites", "Differ in pieces of 997", "Differ on the minus strand"],
        [[len(dna), len(whole), len({*whole} ^ {*pieces}), len({*plus.rows()} ^ mirrored)]],
    )
    print_rates(predictor, unbound)
    print_recall(plus, bound, starts)


def write_mirrored_genome(dna: str) -> dict[str, Any]:
    genome, annotation = Path("genome.fa"), Path("genes.gtf")
    genome.write_text(f">plus\n{dna}\n>minus\n{opposite(dna)}\n")
    annotation.write_text(
        "".join(
            f"{name}\tx\texon\t1\t{len(dna)}\t.\t{sign}\t.\t"
            f'gene_id "{name}"; transcript_id "{name}";\n'
            for name, sign in (("plus", "+"), ("minus", "-"))
        )
    )
    return {"genome": genome, "annotation": annotation}


def print_rates(predictor: ribolex.Predictor, unbound: list[str]) -> None:
    kilobases, rates = sum(map(len, unbound)) / 1000, (0.1, 1.0, 10.0)
    apart, joined = (
        sites_of(predictor, each, control_rate=max(rates))["control_rate"].to_numpy()
        for each in (unbound, ["".join(unbound)])
    )
    print_table(
        ["control_rate", "Sites a kilobase, unbound test sequences", "The same, joined end to end"],
        [[rate, *((each <= rate).sum() / kilobases for each in (apart, joined))] for rate in rates],
    )


def print_recall(sites: pl.DataFrame, bound: list[str], starts: list[int]) -> None:
    covered = {at for start, end in sites.select("start", "end").rows() for at in range(start, end)}
    rows = []
    for name, pattern in (("ACUAAY", "ACTAA[CT]"), ("ACUAAC", "ACTAAC")):
        found = [
            any(covered.intersection(range(start + m.start(), start + m.end())) for m in matches)
            for start, each in zip(starts, bound, strict=True)
            if (matches := list(re.finditer(pattern, each)))
        ]
        rows.append([name, len(found), float(np.mean(found))])
    print_table(["Motif", "Bound test sequences with it", "Share with a site on it"], rows)


def print_variants(
    predictor: ribolex.Predictor,
    dna: str,
    placed: list[tuple[int, str]],
    reference: dict[str, Any],
    rng: np.random.Generator,
) -> None:
    """In each sequence with ACUAAC, one random change in it and one at least 20 nt from any."""
    rows = []
    for start, each in placed:
        inside = [at for m in re.finditer("ACTAAC", each) for at in range(*m.span())]
        far = [at for at in range(len(each)) if all(abs(at - other) >= 20 for other in inside)]
        for label, places in (("breaks", inside), ("far", far)) if inside and far else ():
            ref = dna[at := start + rng.choice(places)]
            alt = rng.choice([base for base in "ACGT" if base != ref])
            rows.append(("plus", at + 1, label, ref, alt))
            rows.append(("minus", len(dna) - at, label, opposite(ref), opposite(alt)))
    vcf = reference["genome"].with_name("calls.vcf")
    vcf.write_text("##fileformat=VCFv4.2\n" + "".join("\t".join(map(str, r)) + "\n" for r in rows))
    effects, results = ribolex.variants(vcf, predictor, **reference), []
    for table in effects.partition_by("strand"):
        away, rare = (table["id"] == "far").to_numpy(), table["p"].to_numpy() <= 0.05
        area = auroc(away, table["delta"].to_numpy())
        results.append(
            [table["strand"][0], len(table), area, rare[~away].mean(), rare[away].mean()]
        )
    print_table(["Strand", "Variants", "AUROC", "p ≤ 0.05, in ACUAAC", "p ≤ 0.05, far"], results)


def genes(*, model: str = "locator") -> None:
    """A QKI model's sites in all genes: is any listed twice, and how much memory does it take?"""
    predictor = qki_model(model)
    with scratch():
        predictor.save("model.safetensors")
        cost = run(*RIBOLEX, "scan", "model.safetensors", *flags(human()), "-o", "sites.bed")
        rows = [line.split("\t") for line in Path("sites.bed").read_text().splitlines()]
    repeated = len(rows) - len({(*row[:3], row[5]) for row in rows})
    columns = ["Sites in all genes of grch37", "Listed twice", "Peak memory, MB"]
    print_table(columns, [[len(rows), repeated, cost.megabytes]])


def strongest_genes(result: ribolex.Result) -> set[str]:
    """Those of the report's table of sites."""
    peaks = result.study.positives
    gene = pl.col("name").replace(dict(zip(peaks.names, peaks.genes, strict=True)))
    strengths = result.sites.group_by(gene).agg(total=(1 - pl.col("control_rate").log10()).sum())
    return set(strengths.filter(pl.col("name") != "").top_k(10, by="total")["name"])


def seeds(*, count: int = 3, atlas: Path | None = None) -> None:
    """Are RBFOX2's sites the same with another seed, and is the `control_rate` kept in genes?"""
    sizes = (pl.DataFrame({"name": list(b.names), "nt": b.known_lengths}) for b in gene_batches())
    lengths, peaks = pl.concat(sizes), data_folder() / "grch37/peaks/RBFOX2_HepG2.bed"
    rows, strongest = [], []
    for seed in range(count):
        result = ribolex.discover(peaks, seed=seed, atlas=atlas, no_report=True, **human())
        sites = sites_of(result.model, control_rate=max(RATES), **human())
        unbound = ~pl.col("name").is_in(set(result.study.positives.genes))
        kilobases = lengths.filter(unbound)["nt"].to_numpy().sum() / 1000
        found = [sites.filter(pl.col("control_rate") <= rate) for rate in RATES]
        rows.append([seed, len(found[0]), *(len(f.filter(unbound)) / kilobases for f in found)])
        strongest.append(strongest_genes(result))
    headings = [f"Sites a kilobase in genes without a peak, asking {rate:g}" for rate in RATES]
    print_table(["Seed", f"Sites at {RATES[0]:g}", *headings], rows)
    shared = [len(first & second) for first, second in combinations(strongest, 2)]
    print(f"\nOf the ten strongest genes, each pair of seeds shares {shared}.")
    print(f"All of them share {len(set.intersection(*strongest))}.")


if __name__ == "__main__":
    main(__doc__, qki, genes, seeds)
