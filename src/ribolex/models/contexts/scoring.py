"""A network's logits for contexts, and from those the scores of bags."""

import math
from collections.abc import Callable

import numpy as np
import torch

from ribolex.core.arrays import Bools, Floats, Ints, sum_pieces
from ribolex.core.threads import checkpoint, chunks
from ribolex.models.contexts.decomposition import Bags
from ribolex.models.contexts.lookup import sum_rows
from ribolex.models.contexts.networks import Network

_CHUNK = 2048
_SUREST_LOGIT = 30


def as_tensor(indices: Ints, network: Network) -> torch.Tensor:
    return torch.from_numpy(indices.astype(np.int64, order="C")).to(network.table.device)


def logits_of(network: Network, count: int, tokens_of: Callable[[Ints], Ints]) -> Floats:
    """The logits of contexts 0 to `count - 1`, which `tokens_of` gathers a chunk at a time.

    The last chunk is filled up, since a product's rounding can depend on its matrices' shapes.
    """
    torch.set_num_threads(1)
    logits = np.empty(count, np.float32)
    with torch.inference_mode():
        sums_of = network.folded()
        for chunk in chunks(count, _CHUNK):
            checkpoint()
            contexts = np.minimum(np.arange(chunk.start, chunk.start + _CHUNK), count - 1)
            found = network.logits(sums_of(as_tensor(tokens_of(contexts), network)))
            logits[chunk] = found.cpu().numpy()[: chunk.stop - chunk.start]
    return logits


def context_logits(network: Network, bags: Bags) -> Floats:
    return logits_of(network, bags.context_count, bags.gather)


def bag_logits(logits: Floats, offsets: Ints, bag_score: str) -> Floats:
    """The log-odds of the mean (collective) or highest (standard) probability in each bag."""
    if bag_score == "standard":
        return np.maximum.reduceat(logits, offsets[:-1]).astype(np.float64)
    odds = np.exp(np.clip(logits, -_SUREST_LOGIT, _SUREST_LOGIT))
    against = 1 / (1 + odds)
    collective: Floats = np.log(sum_pieces(odds * against, offsets) / sum_pieces(against, offsets))
    return collective


def word_count_sums(baseline: Network, bags: Bags, chosen: Ints) -> torch.Tensor:
    """The baseline's weighted sums for whole sequences, from the counts of all their words."""
    tokens, offsets = (as_tensor(each, baseline) for each in bags.words(chosen))
    return sum_rows(baseline.table, tokens, offsets)


def sequence_logits(baseline: Network, bags: Bags) -> Floats:
    parts = np.array_split(np.arange(len(bags)), len(bags) // 256 + 1)
    with torch.inference_mode():
        logits = [baseline.logits(word_count_sums(baseline, bags, part)) for part in parts]
    return torch.cat(logits).cpu().numpy()


def is_positive(logits: Floats, threshold: float) -> Bools:
    """Whether each context's probability reaches `threshold`."""
    return logits >= math.log(threshold / (1 - threshold))
