"""`train --model contexts` beside the plain recipe in Keras, whole and for one epoch.

Usage: python benchmarks/contexts_speed.py [SAMPLE]   (sequences in Keras's timed epoch)
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import plain_recipe
import torch
from harness import RIBOLEX, Cost, call, print_machine, print_table, run

from ribolex.core.sequences import Sequences
from ribolex.io.fasta import read_fasta
from ribolex.models.contexts.decomposition import Syntax, decompose
from ribolex.models.contexts.fitting import LabelledBags, fit_contexts
from ribolex.models.contexts.networks import new_network
from ribolex.models.contexts.scorer import Design
from ribolex.options.models import ContextsSettings

SEQUENCES, CONTEXTS_A_SEQUENCE = 30_000, 97


def whole_run() -> Cost:
    """The command from start to end: every fold, and every stage of Algorithm 3."""
    bound, unbound = plain_recipe.training_files()
    with tempfile.TemporaryDirectory() as folder:
        options = (
            "--model",
            "contexts",
            "--device",
            "cpu",
            "-o",
            Path(folder, "model.safetensors"),
        )
        return run(*RIBOLEX, "train", bound, "--control", unbound, *options)


def epoch_seconds() -> float:
    """An epoch of as many contexts as Keras's, at its layer sizes and batch."""
    half, rng = plain_recipe.SAMPLE // 2, np.random.default_rng(0)
    sides = [read_fasta(path).take(np.arange(half)) for path in plain_recipe.training_files()]
    syntax = Syntax.of(ContextsSettings())
    training = LabelledBags(
        decompose(Sequences.concatenate(sides), syntax), np.arange(2 * half) < half
    )
    sizes = plain_recipe.EMBEDDING, plain_recipe.UNITS, plain_recipe.BATCH
    design = Design("nn-embed", *sizes, epochs=1)
    network = new_network(design, syntax, rng=rng, device=torch.device("cpu"))

    def epoch(draws: int) -> None:
        fit_contexts(network, training, training.inherited(), epoch_contexts=draws, rng=rng)

    epoch(1)  # Compiles the kernel, as Keras's first batch traces its graph.
    return call(lambda: epoch(CONTEXTS_A_SEQUENCE)).cpu


def main(sample: int = plain_recipe.SAMPLE) -> None:
    print_machine()
    whole = whole_run()  # First, since a child's peak memory starts from its parent's.
    epoch = epoch_seconds()
    recipe = plain_recipe.training_seconds(SEQUENCES, sample=sample)
    their_epoch = (
        recipe / (plain_recipe.FITS * plain_recipe.EPOCHS) * plain_recipe.SAMPLE / SEQUENCES
    )
    print_table(
        ["CPU seconds", "ribolex", "Keras", "Times faster", "Target"],
        [
            [
                "Algorithm 3 on 30,000 sequences (Keras: scaled)",
                whole.cpu,
                recipe,
                recipe / whole.cpu,
                50,
            ],
            [
                "An epoch of 2,000 sequences, like for like",
                epoch,
                their_epoch,
                their_epoch / epoch,
                2,
            ],
        ],
    )
    print(f"\nPeak memory of Algorithm 3: {whole.megabytes:,.0f} MB (target: under 1,500).")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
