"""Scoring candidate scaffolds beside vectorised NumPy, and the exon study beside `train`.

python benchmarks/scaffolds_speed.py [candidates] [study]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import RIBOLEX, call, data_folder, print_machine, print_table, run

from ribolex.io.fasta import read_fasta
from ribolex.models.scaffolds import proposals
from ribolex.models.scaffolds.basis import Basis
from ribolex.models.scaffolds.scaffold import PlacedMatrix, Scaffold

rng = np.random.default_rng(0)


def numpy_values(scaffold, sequences):
    """Equation 3 for records without N, one array operation a column and a position."""
    count = len(sequences.codes) - scaffold.span + 1
    product = np.ones(count + scaffold.span, np.float32)
    for part in scaffold.parts:
        letters = sequences.codes[part.first - scaffold.start :]
        odds = np.ones(count + part.last - part.first, np.float32)
        for column, row in enumerate(4 * part.matrix.astype(np.float32)):
            odds *= row.take(letters[column : column + len(odds)])
        product[:count] *= sum(p * odds[j : j + count] for j, p in enumerate(part.chances))
    starts, anchors = sequences.offsets[:-1], sequences.lengths - scaffold.span + 1
    bounds = np.column_stack([starts, starts + anchors]).ravel()
    return np.add.reduceat(product, bounds)[::2] / anchors


def batches():
    def matrix(width):
        return rng.dirichlet(np.ones(4), width)

    yield "5-letter starts", [proposals.random_scaffold(rng) for _ in range(64)]
    yield "8-letter matrices", [Scaffold.of([PlacedMatrix(matrix(8))]) for _ in range(64)]
    lone = [Scaffold.of([PlacedMatrix(matrix(width))]) for width in rng.integers(3, 9, 192)]
    pairs = [
        Scaffold.of([PlacedMatrix(matrix(6)), PlacedMatrix(matrix(6), 14, 2)]) for _ in range(16)
    ]
    yield "spaced pairs", pairs
    yield "a round's mixture: 3- to 8-letter matrices, and pairs", lone + pairs


def candidates(exons):
    exons = exons.take(exons.known_lengths == exons.lengths)
    basis = Basis(exons.codes, exons.offsets)
    for name, batch in batches():
        np.testing.assert_allclose(basis.values(batch)[0], numpy_values(batch[0], exons), rtol=1e-3)
        ours = call(lambda batch=batch: basis.values(batch), repeats=3).cpu
        plain = call(lambda batch=batch: [numpy_values(each, exons) for each in batch]).cpu
        yield name, len(batch), 1000 * ours, 1000 * plain, plain / ours


def study(path):
    with tempfile.TemporaryDirectory() as folder:
        common = (path, "--control-method", "neutral", "-o")
        locator = run(*RIBOLEX, "train", *common, Path(folder, "model.safetensors"))
        ours = run(*RIBOLEX, "discover", *common, Path(folder, "study"), "--model", "scaffolds")
    for name, cost in {"train, locator": locator, "discover, scaffolds": ours}.items():
        yield name, *cost, cost.wall / locator.wall


if __name__ == "__main__":
    parts = sys.argv[1:] or ["candidates", "study"]
    path = data_folder() / "exons" / "internal_coding.fa.gz"
    print_machine()
    if "candidates" in parts:
        columns = ["Batch", "Candidates", "ribolex ms", "NumPy ms", "Times as fast"]
        print_table(columns, candidates(read_fasta(path)))
    if "study" in parts:
        print_table(["Command", "Seconds", "CPU seconds", "Peak MB", "Times as long"], study(path))
