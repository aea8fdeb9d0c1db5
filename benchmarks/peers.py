"""ribolex beside other tools: whether they agree, and how fast each is.

The tools are in the `peers` group of pyproject.toml. Some parts also need `bedtools`.
"""

import gzip
import logging
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import inputs
import numpy as np
import polars as pl
from harness import (
    RIBOLEX,
    Cost,
    call,
    data_folder,
    flags,
    human,
    main,
    print_machine,
    print_table,
    run,
    scratch,
    sides,
)
from motifs import HOMER_WIDTHS, homer_command
from speed import PIPELINE
from threadpoolctl import threadpool_limits
lazy import gtfparse
lazy import keras_twins
lazy import MOODS.scan
lazy import plain_methods
lazy import pyranges
lazy import torch
lazy from hmmlearn.hmm import CategoricalHMM
lazy from memelite import tomtom

import ribolex
from ribolex.core.sequences import Sequences
from ribolex.core.threads import limit_threads
from ribolex.genome.transcripts import read_transcripts
from ribolex.io.fasta import read_fasta
from ribolex.io.motifs import read_motifs
from ribolex.io.source import Source
from ribolex.models.hmm.decoder import Decoder, Symbols
from ribolex.models.hmm.topology import normalised
from ribolex.motif_engine.compare import compare_motifs
from ribolex.motif_engine.scan import MotifScanner, log_odds
from ribolex.options.models import ContextsSettings
lazy from ribolex.models.contexts.decomposition import Syntax, decompose
lazy from ribolex.models.contexts.fitting import LabelledBags, fit_contexts
lazy from ribolex.models.contexts.networks import new_network
lazy from ribolex.models.contexts.scorer import Design
lazy from ribolex.models.locator.model import Locator

FLAT = np.full(4, 0.25)
MAX_P = 1e-3
QKI_SEQUENCES, CONTEXTS_A_SEQUENCE = 30_000, 97


def print_costs(title: str, costs: dict[str, Cost]) -> None:
    """The first is the peer."""
    peer = next(iter(costs.values()))
    print_machine()
    print_table(
        (title, "Seconds", "CPU seconds", "MB", "Times as fast", "By CPU time"),
        ([name, *own, peer.wall / own.wall, peer.cpu / own.cpu] for name, own in costs.items()),
    )


def unpack(packed: Path, name: str) -> Path:
    with gzip.open(packed) as stream, Path(name).open("wb") as plain:
        shutil.copyfileobj(stream, plain)
    return Path(name).resolve()


def homer(*, count: int = 6000) -> None:
    """`motifs` beside HOMER's six widths and any STREME, and on ten times the input."""
    with scratch():
        ours = (*RIBOLEX, "motifs", *inputs.qki(count).split(), "-o", "out")
        widths = [run(*homer_command(width)) for width in HOMER_WIDTHS]
        costs = {
            "HOMER, six widths": Cost(sum(c.wall for c in widths), sum(c.cpu for c in widths)),
            "`ribolex motifs`": run(*ours, repeats=4),
            "with `--no-report`": run(*ours, "--no-report", repeats=3),
        }
        if shutil.which("streme"):
            options = ("--rna", "--minw", 3, "--maxw", 15, "--thresh", 0.05, "--text")
            costs["STREME"] = run("streme", "--p", "bound.fa", "--n", "unbound.fa", *options)
        inputs.qki(count, copies=10)
        costs["with `--no-report`, on ten times the input"] = run(*ours, "--no-report")
    print_costs(f"{2 * count:,} QKI sequences", costs)


def dataset(*, repeats: int = 3) -> None:
    """`dataset` beside a bedtools pipeline, each from the files as they are downloaded."""

    def compare(title: str, peaks: Path, genome: Path, genes: Path) -> None:
        ours = (*RIBOLEX, "dataset", peaks, "--genome", genome, "--annotation", genes, "-o", "out")
        theirs = (
            run("bash", PIPELINE, peaks, genome, genes, f"{title} {n}") for n in range(repeats)
        )
        own = run("env", "RIBOLEX_CACHE=off", *ours, repeats=repeats)
        print_costs(title, {"bedtools": min(theirs), "ribolex": own})

    peaks, (packed, genes) = data_folder() / "grch37/peaks/RBFOX2_HepG2.bed", human().values()
    with scratch():
        compare("133 Mb, gzip", peaks, packed, genes)
        compare("133 Mb, uncompressed", peaks, unpack(packed, "plain.fa"), genes)
        inputs.human_sized(10)
        compare(
            "300 Mb, simulated",
            *(Path(name).resolve() for name in ("few.bed", "genome.fa", "genes.gtf")),
        )


def gtf(*, repeats: int = 3) -> None:
    """Reading a GTF beside pyranges and gtfparse. ribolex also joins the rows into transcripts."""
    path = data_folder() / "grch38/gencode.v45.chr17.gtf.gz"
    own = call(lambda: read_transcripts([Source(path)], None), repeats)
    for name, read in (("pyranges", pyranges.read_gtf), ("gtfparse", gtfparse.read_gtf)):
        print_costs(
            "GENCODE v45, chr17", {name: call(partial(read, str(path)), repeats), "ribolex": own}
        )


def peka() -> None:
    """Ranking TIA1's words from its crosslinks, beside PEKA's method in pandas and bedtools."""
    with scratch():
        for packed, name in zip(human().values(), ("genome.fa", "genes.gtf"), strict=True):
            unpack(packed, name)
        # bedtools needs one spelling of the chromosomes. Its first call indexes the genome.
        for kind in ("clip", "peaks"):
            path = unpack(
                data_folder() / f"crosslinks/TIA1_K562.chr20.{kind}.bed.gz", f"{kind}.bed"
            )
            path.write_text(path.read_text().replace("chr", ""))
        run("bedtools", "getfasta", "-fi", "genome.fa", "-bed", "peaks.bed")
        ours = ("motifs", "peaks.bed", "--crosslinks", "clip.bed", *inputs.REFERENCE.split())
        costs = {
            "pandas and bedtools": run(sys.executable, plain_methods.__file__),
            "`ribolex motifs --no-report`": run(
                *RIBOLEX, *ours, "--no-report", "-o", "out", repeats=2
            ),
        }
        print_costs("TIA1", costs)
        print("\nTheir first words:", *pl.read_csv("peka.csv")[:5, 0].str.replace_all("T", "U"))
        print("Ours:", *ribolex.load("out").words[:5, 0])


def rnamap(*, count: int = 50_000) -> None:
    """`rnamap` beside the same map in pandas and bedtools, which is scaled from single shuffles."""
    with scratch():
        path, _, peaks = words = inputs.events_and_peaks(count).split()
        ours = run(*RIBOLEX, "rnamap", *words, "-o", "out", repeats=3)
        made: list = []
        setup = call(lambda: made.extend(plain_methods.plain_map(Path(path), Path(peaks)))).wall
        values, covered, windows, events = made
        own = ribolex.load("out").map.filter(pl.col("class") == "up")["value"]
    np.testing.assert_allclose(own, values.loc["up"], atol=1e-4)
    shuffling = partial(plain_methods.permutation_seconds, events=events)
    plain = {
        "the class means of every nucleotide": setup + shuffling(covered, grouped=True),
        "one class's mean of each window": setup + shuffling(windows, grouped=False),
    }
    print_machine()
    print(f"ribolex, {count:,} events: {ours.wall:.1f} s and {ours.megabytes:.0f} MB")
    print_table(
        ["For each shuffle, pandas takes", "pandas and bedtools, s", "Times as fast"],
        [[name, seconds, seconds / ours.wall] for name, seconds in plain.items()],
    )


def sequence_sets() -> dict[str, Sequences]:
    chromosome = read_fasta(next((data_folder() / "grch38").glob("*.fa*")))
    starts = np.arange(40_000) * 150
    short = chromosome.cut(np.zeros_like(starts), starts, starts + 101)
    return {f"one of {len(chromosome.codes) / 1e6:.1f} Mb": chromosome, "40,000 of 101 nt": short}


def moods_matches(strings: list[str], scanner: MotifScanner) -> list:
    """MOODS's matches by record and motif, under the scanner's own matrices and thresholds."""
    matrices = [log_odds(motif.matrix, FLAT).T.astype(float).tolist() for motif in scanner.motifs]
    peer = MOODS.scan.Scanner(7)
    peer.set_motifs(matrices, FLAT.tolist(), (scanner.thresholds - 0.5).tolist())
    return [peer.scan(string) for string in strings]


def moods_sites(strings: list[str], scanner: MotifScanner) -> list[tuple[int, int, int]]:
    """Record, start and motif."""
    return [
        (record, match.pos, motif)
        for record, found in enumerate(moods_matches(strings, scanner))
        for motif, matches in enumerate(found)
        for match in matches
    ]


def moods() -> None:
    """Twenty motifs' sites beside MOODS's. Both start from text and matrices, on one thread."""
    motifs = read_motifs(data_folder() / "motifs/catrapid.meme")[::30]  # Of widths from 5 to 20.
    scanner = MotifScanner(motifs, FLAT, MAX_P)

    def row(name: str, sequences: Sequences) -> list[object]:
        found = set(zip(*(column.tolist() for column in scanner.scan(sequences)[:3]), strict=True))
        strings = sequences.strings(for_file=True)
        theirs = set(moods_sites(strings, scanner))
        # MOODS misses a site on a record's last letter if the motif is narrower than its window.
        padded = moods_sites([each + "A" for each in strings], scanner)
        inside = {(r, at, m) for r, at, m in padded if at + scanner.widths[m] <= len(strings[r])}
        own = call(
            lambda: MotifScanner(motifs, FLAT, MAX_P).scan(Sequences.from_strings(strings)), 3
        )
        ratio = call(lambda: moods_matches(strings, scanner), 3).cpu / own.cpu
        return [name, len(found), len(theirs), len(found ^ theirs), len(found ^ inside), ratio]

    columns = ["Sequences", "ribolex", "MOODS", "Differ", "Differ, with a nucleotide added"]
    with limit_threads(1):
        print_table(
            [*columns, "Times as fast, by CPU"], (row(*each) for each in sequence_sets().items())
        )


def memelite() -> None:
    """`compare` beside memelite's Tomtom, on one strand and one thread.

    ribolex also ranks the matches and gives q-values, which memelite does not.
    """
    queries, library = (
        read_motifs(data_folder() / f"motifs/{name}.meme") for name in ("ray2013", "catrapid")
    )
    matrices = ([motif.matrix.T for motif in side] for side in (queries, library))
    theirs = partial(tomtom, *matrices, reverse_complement=False, n_jobs=1)
    p, _, offsets, *_ = theirs()
    best = compare_motifs(queries, library, matches=1)
    chosen = np.arange(len(queries)), best["target_index"].to_numpy()
    same = np.isclose(p[chosen], p.min(axis=1), rtol=1e-9, atol=0)
    aligned = offsets[chosen] == best["offset"].to_numpy()
    print_table(
        ["Queries", "Same best match as memelite", "Same offset for that match"],
        [[len(queries), int(same.sum()), int(aligned.sum())]],
    )
    with limit_threads(1):
        ours = call(partial(compare_motifs, queries, library, matches=5), 20)
    print_costs(
        f"{len(queries)} motifs with {len(library)}",
        {"memelite": call(theirs, 20), "ribolex": ours},
    )


def baum_welch(sequences: int, letters: int, states: int, fan_out: int) -> tuple[object, ...]:
    rng, length = np.random.default_rng(0), 100
    symbols = rng.integers(letters, size=sequences * length, dtype=np.uint8)
    initial, emissions = np.full(states, 1 / states), rng.dirichlet(np.ones(letters), states)
    transitions = np.zeros((states, states))
    for state, row in enumerate(transitions):
        hops = [1, *rng.choice([0, *range(2, states)], fan_out - 1, replace=False)]
        row[(state + np.array(hops)) % states] = rng.dirichlet(np.ones(fan_out))
    results = {}

    def ours():
        text = Symbols(symbols, np.arange(sequences + 1) * length)
        _, *counts = Decoder(initial, transitions, emissions).counts(text)
        results["ours"] = [normalised(each) for each in counts]

    def theirs():
        peer = CategoricalHMM(states, n_iter=1, init_params="", implementation="scaling")
        peer.startprob_, peer.transmat_, peer.emissionprob_ = initial, transitions, emissions
        peer.fit(symbols[:, None].astype(int), [length] * sequences)
        results["theirs"] = [peer.startprob_, peer.transmat_, peer.emissionprob_]

    mine, peer = call(ours, 7).cpu, call(theirs, 3).cpu
    apart = max(np.abs(a - b).max() for a, b in zip(*results.values(), strict=True))
    return letters, states, fan_out, 1000 * mine, 1000 * peer, peer / mine, f"{apart:.0e}"


def hmmlearn(*, sequences: int = 2000) -> None:
    """One Baum-Welch step beside hmmlearn's, on one thread, on dense and on sparse HMMs."""
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    print_machine()
    columns = ("Letters", "States", "Transitions a state", "ribolex, ms", "hmmlearn, ms")
    with limit_threads(1), threadpool_limits(1):
        shapes = ((20, 20), (60, 3))
        rows = (baum_welch(sequences, letters, *shape) for letters in (4, 20) for shape in shapes)
        print_table((*columns, "Times as fast", "Largest difference"), rows)


def keras_scan() -> None:
    """`scan` of all genes on one thread, beside the same scanner and network in Keras."""
    bound, unbound = sides("eclip/QKI_K562", "train")
    with scratch():
        run(*RIBOLEX, "train", bound, "--control", unbound, "-o", "model")
        run(*RIBOLEX, "scan", "model", bound)  # Compiles the kernels.
        command = (*RIBOLEX, "scan", "model", *flags(human()), "-o", "sites.bed", "--threads", 1)
        costs = {"sites": run(*command), "sites and bigWig": run(*command, "--track", "sites.bw")}
        (locator,) = ribolex.load_model("model").members
    assert isinstance(locator, Locator)
    genes = inputs.gene_batches()
    codes = np.concatenate([batch.codes for batch in genes])
    with limit_threads(1):
        costs["the scores alone"] = call(lambda: list(map(locator.score_positions, genes)), 3)
    scanner = keras_twins.scanner_rate(locator.scanner, codes)
    network = keras_twins.network_rate(locator.networks[0], codes)
    print_machine()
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


def own_epoch_seconds() -> float:
    """For each sequence: an epoch of as many contexts as Keras's, at its layer sizes and batch."""
    half, rng = keras_twins.SAMPLE // 2, np.random.default_rng(0)
    chosen = [read_fasta(path).take(np.arange(half)) for path in sides("clip/24_QKI", "train")]
    syntax, labels = Syntax.of(ContextsSettings()), np.arange(2 * half) < half
    bags = LabelledBags(decompose(Sequences.concatenate(chosen), syntax), labels)
    design = Design(
        "nn-embed", keras_twins.EMBEDDING, keras_twins.UNITS, keras_twins.BATCH, epochs=1
    )
    network = new_network(design, syntax, rng=rng, device=torch.device("cpu"))
    epoch = partial(fit_contexts, network, bags, bags.inherited(), rng=rng)
    epoch(epoch_contexts=1)  # Compiles the kernel, as Keras's first batch traces its graph.
    return call(partial(epoch, epoch_contexts=CONTEXTS_A_SEQUENCE)).cpu / len(labels)


def keras_train(*, sample: int = 2000) -> None:
    """Training on 30,000 sequences, beside the context paper's four fits of ten epochs in Keras.

    Args:
        sample: The sequences of Keras's one timed epoch, from which its times are scaled.
    """
    bound, unbound = sides("clip/24_QKI", "train")
    epoch = QKI_SEQUENCES * keras_twins.epoch_seconds(sample)
    recipe = keras_twins.FITS * keras_twins.EPOCHS * epoch

    def rows() -> Iterator[list[object]]:
        own = QKI_SEQUENCES * own_epoch_seconds()
        yield ["one epoch of `contexts`, like for like", own, "", epoch, epoch / own]
        for job in ("train --model contexts", "train", "discover"):
            cost = run(
                *RIBOLEX, *job.split(), bound, "--control", unbound, "--device=cpu", "-o", job
            )
            yield [f"`{job}`", cost.cpu, cost.megabytes, recipe, recipe / cost.cpu]

    print_machine()
    with scratch():
        run(*RIBOLEX, "demo", "-o", "demo")  # Compiles the kernels.
        print_table(["Job", "CPU seconds", "MB", "Keras, CPU seconds", "Times as fast"], rows())


if __name__ == "__main__":
    main(
        __doc__,
        homer,
        dataset,
        gtf,
        peka,
        rnamap,
        moods,
        memelite,
        hmmlearn,
        keras_scan,
        keras_train,
    )
