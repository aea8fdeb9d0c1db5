"""Speed of scanning and comparing, beside MOODS, memelite's Tomtom and Keras, on one thread.

python benchmarks/scanning_speed.py [motifs] [compare] [model]
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import scanning_peers as peers
from harness import RIBOLEX, call, data_folder, print_machine, print_table, run
from scanning import qki

from ribolex.api.inputs import open_model
from ribolex.core.sequences import Sequences
from ribolex.core.threads import limit_threads
from ribolex.genome.gene_sequences import gene_sequences
from ribolex.genome.reference import open_reference
from ribolex.motif_engine.compare import compare_motifs
from ribolex.motif_engine.scan import MotifScanner
from ribolex.options.study import ReferenceSettings


def time_motifs() -> None:
    """Both start from text and matrices, and end with every site in Python's hands."""
    motifs = peers.twenty_motifs()
    scanner, rows = MotifScanner(motifs, peers.FLAT, peers.MAX_P), []

    def scan(strings: list[str]) -> None:
        MotifScanner(motifs, peers.FLAT, peers.MAX_P).scan(Sequences.from_strings(strings))

    for name, sequences in peers.sequence_sets().items():
        strings = sequences.strings(for_file=True)
        ours = call(partial(scan, strings), repeats=3).cpu
        theirs = call(partial(peers.moods_matches, strings, scanner), repeats=3).cpu
        rows.append([name, ours, theirs, theirs / ours])
    print_table(["20 motifs in", "ribolex, CPU s", "MOODS, CPU s", "Ratio"], rows)


def time_compare() -> None:
    """ribolex also ranks the matches and gives q-values, which memelite does not."""
    queries, library = peers.libraries()
    ours = call(partial(compare_motifs, queries, library, matches=5), repeats=20).cpu
    theirs = call(partial(peers.tomtom_matches, queries, library), repeats=20).cpu
    print_table(
        ["Comparing", "ribolex, CPU ms", "memelite, CPU ms", "Ratio"],
        [[f"{len(queries)} motifs with {len(library)}", 1000 * ours, 1000 * theirs, theirs / ours]],
    )


def time_model() -> None:
    """Whole commands, reading the genome and annotation included."""
    data = data_folder() / "grch37"
    where = ReferenceSettings.of(genome=data / "genome.fa.gz", annotation=data / "genes.gtf.gz")
    with tempfile.TemporaryDirectory() as scratch:
        model, sites = Path(scratch, "model.safetensors"), Path(scratch, "sites.bed")
        run(*RIBOLEX, "train", qki("train.bound"), "--control", qki("train.unbound"), "-o", model)
        run(*RIBOLEX, "scan", model, qki("test.bound"))  # Compiles the kernels.
        command = (
            *RIBOLEX,
            "scan",
            model,
            "--genome",
            where.genome,
            "--annotation",
            where.annotation,
        )
        costs = {
            "sites": run(*command, "-o", sites, "--threads", 1),
            "sites and bigWig": run(
                *command, "-o", sites, "--threads", 1, "--track", sites.with_suffix(".bw")
            ),
        }
        (locator,) = open_model(model).members
    genes = list(gene_sequences(open_reference(where)))
    codes = np.concatenate([batch.codes for batch in genes])
    scoring = call(lambda: [locator.score_positions(batch) for batch in genes], repeats=3)
    costs["the scores alone"] = scoring

    import keras_twins  # Late, since a child's peak memory starts from its parent's.

    scanner = keras_twins.scanner_rate(locator.scanner, codes)
    network = keras_twins.network_rate(locator.networks[0], codes)
    print(f"\nKeras, nt a CPU s: {scanner:,.0f} with the scanner, {network:,.0f} with one network")
    print_table(
        [f"{len(codes):,} nt of genes", "CPU s", "MB", "Times Keras's scanner", "And its network"],
        (
            [
                name,
                cost.cpu,
                cost.megabytes,
                *(len(codes) / cost.cpu / x for x in (scanner, network)),
            ]
            for name, cost in costs.items()
        ),
    )


if __name__ == "__main__":
    parts = {"model": time_model, "motifs": time_motifs, "compare": time_compare}
    print_machine()
    with limit_threads(1):
        for part in sys.argv[1:] or parts:
            parts[part]()
