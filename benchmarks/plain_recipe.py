"""The speed baseline: the context paper's NN-Embed in Keras, at its authors' defaults.

Each 5-mer of a sequence, with five more on each side, is one materialised context. The recipe
is four fits of ten epochs; one epoch on a sample is timed, and scaled up.
"""

import os
from pathlib import Path

import numpy as np
from harness import call, data_folder

from ribolex.core.sequences import Sequences
from ribolex.io.fasta import read_fasta

K, FLANK_SLOTS = 5, 5
PADDING = 4**K
EMBEDDING, UNITS, BATCH = 8, 256, 32
FITS, EPOCHS = 4, 10
SAMPLE = 2_000


def training_files() -> tuple[Path, Path]:
    """The 30,000 bound and unbound sequences on which speed is measured."""
    folder = data_folder() / "clip" / "24_QKI"
    return folder / "train.bound.fa.gz", folder / "train.unbound.fa.gz"


def contexts_of(sequences: Sequences) -> np.ndarray:
    """Tokens as (contexts, 11), from records of one length. Padding stands in past the ends."""
    letters = sequences.codes.reshape(len(sequences), -1)
    windows = np.lib.stride_tricks.sliding_window_view(letters, K, axis=1)
    tokens = np.where((windows < 4).all(axis=2), windows @ 4 ** np.arange(K), PADDING)
    padded = np.pad(tokens, ((0, 0), (K * FLANK_SLOTS,) * 2), constant_values=PADDING)
    slots = np.arange(tokens.shape[1])[:, None] + K * np.arange(2 * FLANK_SLOTS + 1)
    return padded[:, slots].reshape(-1, slots.shape[1]).astype(np.int32)


def training_seconds(sequences: int = 30_000, *, sample: int = SAMPLE) -> float:
    """CPU seconds of the recipe's fits, scaled. Its imports and preparation are not counted."""
    contexts, labels = _sample(sample)
    network = _network()
    network.fit(contexts[:BATCH], labels[:BATCH], batch_size=BATCH, verbose=0)
    epoch = call(lambda: network.fit(contexts, labels, batch_size=BATCH, verbose=0))
    return epoch.cpu * FITS * EPOCHS * sequences / sample


def _sample(count: int) -> tuple[np.ndarray, np.ndarray]:
    bound, unbound = map(read_fasta, training_files())
    chosen = np.random.default_rng(0).choice(len(bound) + len(unbound), count, replace=False)
    contexts = contexts_of(Sequences.concatenate([bound, unbound]).take(chosen))
    return contexts, np.repeat(chosen < len(bound), len(contexts) // count).astype(np.float32)


def _network():
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import keras

    network = keras.Sequential(
        [
            keras.Input((2 * FLANK_SLOTS + 1,), dtype="int32"),
            keras.layers.Embedding(PADDING + 1, EMBEDDING),
            keras.layers.Flatten(),
            keras.layers.Dense(UNITS, activation="relu"),
            keras.layers.Dropout(0.5),
            keras.layers.Dense(1, activation="sigmoid"),
        ]
    )
    network.compile("adam", "binary_crossentropy")
    return network
