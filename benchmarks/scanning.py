"""Is scanning right? Agreement with MOODS and Tomtom, and a QKI model put to work.

python benchmarks/scanning.py [peers] [model] [genes] [--model KIND] [--model-file FILE]
"""

import argparse
import re
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import RIBOLEX, data_folder, print_table, run

import ribolex
from ribolex.core.metrics import auroc
from ribolex.core.sequences import Sequences
from ribolex.inference.scanning import ModelScan
from ribolex.io.fasta import read_fasta
from ribolex.motif_engine.compare import compare_motifs
from ribolex.motif_engine.scan import MotifScanner

SPACER = 4
"""Unbound test sequences between one bound sequence and the next."""


def qki(name: str) -> Path:
    return data_folder() / "eclip" / "QKI_K562" / f"{name}.fa.gz"


def opposite(dna: str) -> str:
    return dna[::-1].translate(str.maketrans("ACGT", "TGCA"))


def check_peers() -> None:
    import scanning_peers as peers

    queries, library = peers.libraries()
    p, _, offsets, *_ = peers.tomtom_matches(queries, library)
    ours = compare_motifs(queries, library, matches=1)
    chosen = np.arange(len(queries)), ours["target_index"].to_numpy()
    same = np.isclose(p[chosen], p.min(axis=1), rtol=1e-9, atol=0)
    aligned = offsets[chosen] == ours["offset"].to_numpy()
    print_table(
        ["Queries", "Same best match as memelite", "Same offset for that match"],
        [[len(queries), int(same.sum()), int(aligned.sum())]],
    )
    scanner, rows = MotifScanner(peers.twenty_motifs(), peers.FLAT, peers.MAX_P), []
    for name, sequences in peers.sequence_sets().items():
        found = set(zip(*(column.tolist() for column in scanner.scan(sequences)[:3]), strict=True))
        strings = sequences.strings(for_file=True)
        theirs = set(peers.moods_sites(strings, scanner))
        # MOODS misses a site on a record's last letter if the motif is narrower than its window.
        padded = peers.moods_sites([each + "A" for each in strings], scanner)
        inside = {(r, at, m) for r, at, m in padded if at + scanner.widths[m] <= len(strings[r])}
        rows.append([name, len(found), len(theirs), len(found ^ theirs), len(found ^ inside)])
    print_table(["Sequences", "ribolex", "MOODS", "Differ", "Differ, with a letter added"], rows)


def check_model(model: Path, folder: Path) -> None:
    """Bound test sequences are set into unbound ones, as a gene on each strand of a genome."""
    rng, predictor = np.random.default_rng(0), ribolex.load_model(model)
    bound, unbound = (
        read_fasta(qki(f"test.{side}")).strings(for_file=True) for side in ("bound", "unbound")
    )
    dna, starts = "", []
    for each in (bound := [each for each in bound if re.search("ACTAA[CT]", each)]):
        dna += "".join(rng.choice(unbound, SPACER))
        starts.append(len(dna))
        dna += each
    dna += "".join(rng.choice(unbound, SPACER))
    reference = write_mirrored_genome(folder, dna)
    sites = ribolex.scan(predictor, **reference)
    plus, minus = sites.filter(strand="+"), sites.filter(strand="-")
    mirrored = [
        (len(dna) - b, len(dna) - a, s) for a, b, s in minus["start", "end", "score"].rows()
    ]
    sequence = Sequences.from_strings([dna])
    whole = predictor.sites(sequence).bed(sequence)
    pieces = pl.concat(ModelScan(predictor, 1, core=997).tables(sequence, blocks=False))
    own = plus.select("start", "end", "score").rows()
    print_table(
        ["Letters", "Sites", "Differ in pieces of 997", "Differ on the minus strand"],
        [
            [
                len(dna),
                len(whole),
                len({*whole.rows()} ^ {*pieces.drop("peak").rows()}),
                len({*own} ^ {*mirrored}),
            ]
        ],
    )
    print_rates(predictor, unbound)
    print_recall(plus, bound, starts)
    print_variants(predictor, dna, list(zip(starts, bound, strict=True)), reference, rng)


def write_mirrored_genome(folder: Path, dna: str) -> dict[str, Path]:
    genome, annotation = folder / "genome.fa", folder / "genes.gtf"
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
        ribolex.scan(predictor, each, control_rate=max(rates))["control_rate"]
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
    reference: dict[str, Path],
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
        far, rare = (table["id"] == "far").to_numpy(), table["p"].to_numpy() <= 0.05
        area = auroc(far, table["delta"].to_numpy())
        results.append([table["strand"][0], len(table), area, rare[~far].mean(), rare[far].mean()])
    print_table(["Strand", "Variants", "AUROC", "p ≤ 0.05, in ACUAAC", "p ≤ 0.05, far"], results)


def check_genes(model: Path, folder: Path) -> None:
    data, sites = data_folder() / "grch37", folder / "sites.bed"
    reference = ("--genome", data / "genome.fa.gz", "--annotation", data / "genes.gtf.gz")
    cost = run(*RIBOLEX, "scan", model, *reference, "-o", sites)
    rows = [tuple(line.split("\t")) for line in sites.read_text().splitlines()]
    repeated = len(rows) - len({(*row[:3], row[5]) for row in rows})
    print_table(
        ["Sites in all genes of grch37", "Listed twice", "Peak memory, MB"],
        [[len(rows), repeated, cost.megabytes]],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["peers", "model", "genes"])
    parser.add_argument("--model", default="locator", help="the kind of model to train")
    parser.add_argument("--model-file", type=Path, help="a QKI model; trained if it is not there")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model = arguments.model_file or Path(scratch, "model.safetensors")
        if arguments.parts != ["peers"] and not model.exists():
            training = (qki("train.bound"), "--control", qki("train.unbound"))
            run(*RIBOLEX, "train", *training, "--model", arguments.model, "-o", model)
        # Genes come first: a child's peak memory starts from its parent's.
        for name, check in (("genes", check_genes), ("model", check_model)):
            if name in arguments.parts:
                check(model, Path(scratch))
    if "peers" in arguments.parts:
        check_peers()


if __name__ == "__main__":
    main()
