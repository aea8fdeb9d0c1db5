"""A trained network's scores for contexts and bags, worked out without PyTorch."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ribolex.core.arrays import Bools, Floats, Ints, sum_pieces
from ribolex.core.jit import vector_kernel
from ribolex.core.statistics import sigmoid
from ribolex.core.threads import checkpoint, chunks
from ribolex.models.contexts.decomposition import Bags, Syntax
from ribolex.models.layers import dot_products
from ribolex.models.protocol import require_shapes
from ribolex.options.models import ContextsSettings

FILTERS, FILTER_WIDTH, POOL, RECURRENT_UNITS = 32, 4, 2, 64
_MOST_FOLDED_WEIGHTS = 2**23
_CHUNK = 512
_SUREST_LOGIT = 30
_WAYS = {"cnn-lstm": [""], "cnn-gru": [""], "cnn-bilstm": ["", "_reverse"]}
"""How PyTorch ends the names of a recurrent layer's weights, for each direction."""


@dataclass(frozen=True)
class Design:
    """A network's architecture and sizes, and how long it trains."""

    architecture: str
    embedding: int
    units: int
    batch: int
    epochs: int

    @classmethod
    def of(cls, settings: ContextsSettings) -> Self:
        return cls(
            settings.architecture,
            settings.embedding_size,
            settings.hidden_units,
            settings.context_batch,
            settings.context_epochs,
        )


def convolution_sizes(slots: int) -> tuple[int, int, int]:
    """The filters' width, the pool's, and the number of pools: narrowed to fit short contexts."""
    width = min(FILTER_WIDTH, slots)
    pool = min(POOL, slots - width + 1)
    return width, pool, (slots - width + 1) // pool


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    """The weights of a `networks.Network`, under PyTorch's names for them."""

    design: Design
    weights: Mapping[str, Floats]

    def logits(self, count: int, tokens_of: Callable[[Ints], Ints]) -> Floats:
        """For contexts 0 to `count - 1`, which `tokens_of` gathers a chunk at a time."""
        logits = np.empty(count, np.float32)
        for chunk in chunks(count, _CHUNK):
            checkpoint()
            logits[chunk] = self._output(self._sums(tokens_of(np.arange(chunk.start, chunk.stop))))
        return logits

    def context_logits(self, bags: Bags) -> Floats:
        return self.logits(bags.context_count, bags.gather)

    def sequence_logits(self, bags: Bags) -> Floats:
        """The baseline's, for whole sequences, from the counts of all their words."""
        parts = np.array_split(np.arange(len(bags)), len(bags) // _CHUNK + 1)
        sums = (_sum_rows(self.weights["table"], *bags.words(part)) for part in parts)
        return np.concatenate([self._output(each) for each in sums])

    def check(self, syntax: Syntax) -> None:
        """Raise KeyError or ValueError unless the weights fit."""
        design, slots = self.design, syntax.slot_count
        kind, features = design.architecture, slots * design.embedding
        shapes = {
            "table": (syntax.vocabulary, design.units if kind == "nn-bow" else design.embedding),
            "bias": (design.units,),
            "output.weight": (1, design.units),
            "output.bias": (1,),
        }
        if kind.startswith("cnn"):
            width, _, steps = convolution_sizes(slots)
            shapes["body.0.filters.weight"] = (FILTERS, width * design.embedding)
            shapes["body.0.filters.bias"] = (FILTERS,)
            features = len(_WAYS[kind]) * RECURRENT_UNITS if kind in _WAYS else steps * FILTERS
        gates = RECURRENT_UNITS * (3 if kind == "cnn-gru" else 4)
        for way in _WAYS.get(kind, ()):
            for source, size in (("ih", FILTERS), ("hh", RECURRENT_UNITS)):
                shapes[f"body.1.layer.weight_{source}_l0{way}"] = (gates, size)
                shapes[f"body.1.layer.bias_{source}_l0{way}"] = (gates,)
        if kind != "nn-bow":
            shapes[f"body.{1 if kind == 'nn-embed' else 2}.weight"] = (design.units, features)
        require_shapes(self.weights, shapes)

    @cached_property
    def _folded(self) -> Floats | None:
        """NN-embed's embedding and dense layer as one table, with a part for each slot."""
        table, dense = self.weights["table"], self.weights["body.1.weight"]
        slots = np.hsplit(dense, dense.shape[1] // table.shape[1])
        if len(slots) * len(table) * len(dense) > _MOST_FOLDED_WEIGHTS:
            return None
        return np.vstack([dot_products(table, slot) for slot in slots])

    def _sums(self, tokens: Ints) -> Floats:
        """The dense layer's weighted sums, for context × slot tokens."""
        kind, table, (count, slots) = self.design.architecture, self.weights["table"], tokens.shape
        offsets = np.arange(count + 1) * slots
        if kind == "nn-bow":
            return _sum_rows(table, tokens.ravel(), offsets)
        if kind == "nn-embed" and self._folded is not None:
            return _sum_rows(self._folded, tokens + np.arange(slots) * len(table), offsets)
        if kind == "nn-embed":
            return dot_products(table[tokens].reshape(count, -1), self.weights["body.1.weight"])
        width, pool, steps = convolution_sizes(slots)
        windows = table[tokens[:, np.arange(steps * pool)[:, None] + np.arange(width)]]
        responses = self._linear("body.0.filters.{}", windows.reshape(count * steps * pool, -1))
        values = responses.reshape(count, steps, pool, FILTERS).max(axis=2, initial=0)
        if kind in _WAYS:
            values = np.hstack([self._last_output(values, way) for way in _WAYS[kind]])
        return dot_products(values.reshape(count, -1), self.weights["body.2.weight"])

    def _last_output(self, steps: Floats, way: str) -> Floats:
        state: Floats = np.zeros((len(steps), RECURRENT_UNITS), np.float32)
        memory = state
        for step in steps.swapaxes(0, 1)[:: -1 if way else 1]:
            given = self._linear("body.1.layer.{}_ih_l0" + way, step)
            recalled = self._linear("body.1.layer.{}_hh_l0" + way, state)
            if self.design.architecture == "cnn-gru":
                gates = 2 * RECURRENT_UNITS
                reset, update = np.hsplit(sigmoid(given[:, :gates] + recalled[:, :gates]), 2)
                new = np.tanh(given[:, gates:] + reset * recalled[:, gates:])
                state = new + update * (state - new)
            else:
                admit, keep, new, emit = np.hsplit(given + recalled, 4)
                memory = sigmoid(keep) * memory + sigmoid(admit) * np.tanh(new)
                state = sigmoid(emit) * np.tanh(memory)
        return state

    def _linear(self, layer: str, rows: Floats) -> Floats:
        weight, bias = (self.weights[layer.format(part)] for part in ("weight", "bias"))
        return dot_products(rows, weight) + bias

    def _output(self, sums: Floats) -> Floats:
        bias, weights = self.weights["bias"], self.weights["output.weight"][0]
        logits: Floats = _rectified_sums(sums, bias, weights) + self.weights["output.bias"]
        return logits


def _sum_rows(table: Floats, tokens: Ints, offsets: Ints) -> Floats:
    """For each piece of `tokens`, the sum of its rows of `table`."""
    sums = np.zeros((len(offsets) - 1, table.shape[1]), np.float32)
    _gather(table, tokens.astype(np.int64, copy=False).ravel(), offsets, sums)
    return sums


@vector_kernel
def _gather(table: Floats, tokens: Ints, offsets: Ints, sums: Floats) -> None:
    for piece in range(len(sums)):
        for token in tokens[offsets[piece] : offsets[piece + 1]]:
            for column in range(sums.shape[1]):
                sums[piece, column] += table[token, column]


@vector_kernel
def _rectified_sums(sums: Floats, bias: Floats, weights: Floats) -> Floats:
    totals = np.empty(len(sums), np.float32)
    for row in range(len(sums)):
        total = np.float32(0)
        for unit in range(len(bias)):
            total += max(sums[row, unit] + bias[unit], np.float32(0)) * weights[unit]
        totals[row] = total
    return totals


def bag_logits(logits: Floats, offsets: Ints, bag_score: str) -> Floats:
    """The log-odds of the mean (collective) or highest (standard) probability in each bag."""
    if bag_score == "standard":
        return np.maximum.reduceat(logits, offsets[:-1]).astype(np.float64)
    odds = np.exp(np.clip(logits, -_SUREST_LOGIT, _SUREST_LOGIT))
    against = 1 / (1 + odds)
    collective: Floats = np.log(sum_pieces(odds * against, offsets) / sum_pieces(against, offsets))
    return collective


def is_positive(logits: Floats, threshold: float) -> Bools:
    """Whether each context's probability reaches `threshold`."""
    return logits >= math.log(threshold / (1 - threshold))
