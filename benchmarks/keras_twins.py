"""Keras as the baseline of speed: the context paper's recipe, and a locator's scanner and network.

The last two have the locator's weights, and are checked against ribolex's own scores. Keras gets
its input ready encoded, at the batch size that suits it best, and need not find sites.
"""

import os

import numpy as np
from harness import call, sides

from ribolex.core.arrays import offsets_of
from ribolex.core.sequences import Sequences
from ribolex.io.fasta import read_fasta
from ribolex.models.layers import FILTER_WIDTH, LETTER_VECTORS, POOL
from ribolex.models.locator import scanner as tables
from ribolex.models.locator.distillation import subwords
from ribolex.models.locator.forward import TrainedNetwork
from ribolex.models.locator.frames import DILATIONS, WORD, cell_count, word_codes

os.environ.setdefault("KERAS_BACKEND", "torch")  # TensorFlow has no build for Python 3.15.
lazy import keras
lazy from keras import layers, ops

ROW, ROWS, BATCHES = 4096, 512, (4, 16, 64)
K, FLANK_SLOTS = 5, 5
PADDING = 4**K
EMBEDDING, UNITS, BATCH = 8, 256, 32
FITS, EPOCHS = 4, 10
SAMPLE = 2_000


def scanner_twin(scanner: tables.Scanner) -> keras.Model:
    """From the words of a row to the scores of those with a whole reach on each side."""
    sides = scanner.side_effects[:, subwords(tables.SIDE_WORD)] * tables.FLANK_UNIT
    columns = [
        scanner.site_effects * tables.SITE_UNIT,
        *sides,
        scanner.context_effects * tables.CONTEXT_UNIT,
        *(np.eye(4) - 0.25)[:, subwords(1)] / (2 * scanner.radius + 1),
    ]
    table, margin = np.pad(np.transpose(columns), ((0, 1), (0, 0))), scanner.reach
    words = keras.Input((ROW - WORD + 1,), dtype="int32")
    totals = ops.cumsum(layers.Embedding(*table.shape, weights=[table])(words), axis=1)

    def within(column: int | slice, first: int, last: int):
        end = words.shape[1] - margin
        after = totals[:, margin + last : end + last, column]
        return after - totals[:, margin + first - 1 : end + first - 1, column]

    site = (within(0, 0, 0) + within(0, -1, 1) + within(0, -2, 2)) / 9
    site += within(0, -tables.FLANK, tables.FLANK) / 27
    site += within(1, -tables.FLANK, -tables.NEAREST_SIDE)
    site += within(2, tables.NEAREST_SIDE, tables.FLANK)
    around = within(slice(3, 8), -scanner.radius, scanner.radius)
    skews = ops.minimum(around[..., 1:], tables.MOST_SKEW)
    curved = ops.sum(ops.matmul(skews, scanner.curvature.astype(np.float32)) * skews, axis=2)
    return keras.Model(words, site + ops.minimum(around[..., 0] + curved, scanner.ceiling))


def network_twin(network: TrainedNetwork) -> keras.Model:
    """From letters to the heads' outputs for each cell, in one pass that all windows share."""
    _, (scale, shift), blocks = network._layers
    weights = network.weights

    def convolution(taps: np.ndarray, bias: np.ndarray, values, **options):
        layer = layers.Conv1D(taps.shape[2], len(taps), **options)
        outputs = layer(values)
        layer.set_weights([taps, bias])
        return outputs

    letters = keras.Input((None, 4))
    found = convolution(
        weights["filters"][:, :, 0].T, weights["thresholds"], letters, activation="relu"
    )
    cells = layers.AveragePooling1D(POOL)(found) * scale[0] + shift[0]
    for step, (taps, bias) in zip(DILATIONS, blocks, strict=True):
        cells += convolution(
            taps, bias[0], cells, dilation_rate=step, padding="same", activation="relu"
        )
    return keras.Model(letters, ops.matmul(cells, weights["heads"].T))


def scanner_rate(scanner: tables.Scanner, codes: np.ndarray) -> float:
    """Nucleotides a CPU second."""
    rows, twin = codes[: ROW * ROWS].reshape(ROWS, ROW), scanner_twin(scanner)
    words, edge = word_codes(rows, WORD), scanner.reach + WORD // 2
    ours = scanner.score_positions(Sequences.pack(rows.ravel(), offsets_of([ROW] * ROWS)))
    theirs = twin.predict(words, verbose=0)
    np.testing.assert_allclose(theirs, ours.reshape(rows.shape)[:, edge:-edge], atol=0.02)
    return _rate(twin, words)


def network_rate(network: TrainedNetwork, codes: np.ndarray) -> float:
    """Nucleotides a CPU second."""
    rows, twin = codes[: ROW * ROWS].reshape(ROWS, ROW), network_twin(network)
    frames = rows[:, : cell_count(network.width) * POOL + FILTER_WIDTH - 1]
    ours = network._cells(frames) @ network.weights["heads"].T
    np.testing.assert_allclose(twin.predict(LETTER_VECTORS[frames], verbose=0), ours, atol=1e-3)
    return _rate(twin, LETTER_VECTORS[rows])


def _rate(twin: keras.Model, inputs: np.ndarray) -> float:
    def seconds(batch: int) -> float:
        return call(lambda: twin.predict(inputs, batch_size=batch, verbose=0), repeats=3).cpu

    return ROW * ROWS / min(map(seconds, BATCHES))


def contexts_of(sequences: Sequences) -> np.ndarray:
    """Tokens as (contexts, 11), from records of one length. Padding stands in past the ends."""
    letters = sequences.codes.reshape(len(sequences), -1)
    windows = np.lib.stride_tricks.sliding_window_view(letters, K, axis=1)
    tokens = np.where((windows < 4).all(axis=2), windows @ 4 ** np.arange(K), PADDING)
    padded = np.pad(tokens, ((0, 0), (K * FLANK_SLOTS,) * 2), constant_values=PADDING)
    slots = np.arange(tokens.shape[1])[:, None] + K * np.arange(2 * FLANK_SLOTS + 1)
    return padded[:, slots].reshape(-1, slots.shape[1]).astype(np.int32)


def _sample(count: int) -> tuple[np.ndarray, np.ndarray]:
    bound, unbound = map(read_fasta, sides("clip/24_QKI", "train"))
    chosen = np.random.default_rng(0).choice(len(bound) + len(unbound), count, replace=False)
    contexts = contexts_of(Sequences.concatenate([bound, unbound]).take(chosen))
    return contexts, np.repeat(chosen < len(bound), len(contexts) // count).astype(np.float32)


def _network():
    """The context paper's NN-Embed, at its authors' defaults."""
    network = keras.Sequential(
        [
            keras.Input((2 * FLANK_SLOTS + 1,), dtype="int32"),
            layers.Embedding(PADDING + 1, EMBEDDING),
            layers.Flatten(),
            layers.Dense(UNITS, activation="relu"),
            layers.Dropout(0.5),
            layers.Dense(1, activation="sigmoid"),
        ]
    )
    network.compile("adam", "binary_crossentropy")
    return network


def epoch_seconds(sample: int = SAMPLE) -> float:
    """CPU seconds of the recipe's epoch for each sequence, without imports and preparation."""
    (contexts, labels), network = _sample(sample), _network()
    network.fit(contexts[:BATCH], labels[:BATCH], batch_size=BATCH, verbose=0)
    return call(lambda: network.fit(contexts, labels, batch_size=BATCH, verbose=0)).cpu / sample
