"""The six architectures of the paper's Table 1, in PyTorch, with their loss."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, embedding_bag, linear

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Array, Bools, Codes, Floats, Ints
from ribolex.core.jit import vector_kernel
from ribolex.core.kmers import kmer_letters
from ribolex.models.contexts.decomposition import PADDING, Bags, Syntax
from ribolex.models.contexts.scorer import (
    FILTERS,
    RECURRENT_UNITS,
    Design,
    TrainedNetwork,
    convolution_sizes,
)

INPUT_DROPOUT, RECURRENT_DROPOUT = 0.1, 0.5
_TABLE_SPREAD, _SPELLING_SPREAD = 0.05, 0.35


class Network(nn.Module):
    """Features, then a dense layer with ReLU, dropout of a half, and one output.

    For NN-BoW, `table` is the dense layer itself, since a product with counts is a sum of rows.
    """

    def __init__(self, design: Design, syntax: Syntax) -> None:
        super().__init__()
        self.design = design
        self.counts_words = design.architecture == "nn-bow"
        width = design.units if self.counts_words else design.embedding
        self.table = nn.Parameter(torch.empty(syntax.vocabulary, width))
        self.body = nn.Sequential(*_layers(design, syntax.slot_count))
        self.bias = nn.Parameter(torch.empty(design.units))
        self.output = nn.Linear(design.units, 1)

    def forward(self, tokens: Tensor, rng: Generator) -> Tensor:
        """The dense layer's weighted sums, for context × slot tokens."""
        if self.counts_words:
            return sum_slots(self.table, tokens)
        values = sum_slots(self.table, tokens[..., None])
        for layer in self.body:
            values = layer(values, rng) if isinstance(layer, _LastOutput) else layer(values)
        return values

    def scorer(self) -> TrainedNetwork:
        """A copy of the present weights, which scores without dropout."""
        weights = {name: each.cpu().numpy().copy() for name, each in self.state_dict().items()}
        return TrainedNetwork(self.design, weights)


def new_network(design: Design, syntax: Syntax, *, rng: Generator, device: torch.device) -> Network:
    """Random weights: Glorot's for layers, small ones for the table, and biases of zero."""
    with torch.device("meta"):  # So that nothing is drawn from PyTorch's shared generator.
        network = Network(design, syntax)
    weights = {}
    for name, blank in network.named_parameters():
        bound = _TABLE_SPREAD if name == "table" else (6 / sum(blank.shape)) ** 0.5
        values = rng.uniform(-bound, bound, blank.shape) * (blank.ndim > 1)
        weights[name] = torch.tensor(values, dtype=torch.float32, device=device)
    weights["table"][PADDING] = 0  # The baseline never trains on padding, yet scores it.
    if not network.counts_words:
        spelled = _spell(syntax, design.embedding, rng)
        weights["table"][PADDING + 1 :] += torch.tensor(spelled, dtype=torch.float32, device=device)
    network.load_state_dict(weights, assign=True)
    return network


def _spell(syntax: Syntax, embedding: int, rng: Generator) -> Floats:
    """For each word, a sum of random vectors of its letters, so that similar words start alike."""
    parts = []
    for size, _ in syntax.forms:
        letters = rng.normal(0, _SPELLING_SPREAD / size**0.5, (size, RNA.size, embedding))
        vectors = letters[np.arange(size), kmer_letters(np.arange(4**size), size)].sum(axis=1)
        parts.append(vectors - vectors.mean(axis=0))
    return np.concatenate(parts)


def _layers(design: Design, slots: int) -> list[nn.Module]:
    """What lies between the table and the dense layer's bias."""
    if design.architecture == "nn-bow":
        return []
    if design.architecture == "nn-embed":
        return [nn.Flatten(), nn.Linear(slots * design.embedding, design.units, bias=False)]
    convolution = _Convolution(design.embedding, slots)
    if design.architecture == "cnn":
        summary: nn.Module = nn.Flatten()
        features = convolution.steps * FILTERS
    else:
        both_ways = design.architecture == "cnn-bilstm"
        cell = nn.GRU if design.architecture == "cnn-gru" else nn.LSTM
        summary = _LastOutput(
            cell(FILTERS, RECURRENT_UNITS, batch_first=True, bidirectional=both_ways)
        )
        features = RECURRENT_UNITS * (1 + both_ways)
    return [convolution, summary, nn.Linear(features, design.units, bias=False)]


class _Convolution(nn.Module):
    """Filters over neighbouring slots, ReLU and max pooling."""

    def __init__(self, embedding: int, slots: int) -> None:
        super().__init__()
        self.width, self.pool, self.steps = convolution_sizes(slots)
        self.filters = nn.Linear(self.width * embedding, FILTERS)

    def forward(self, embedded: Tensor) -> Tensor:
        count = self.steps * self.pool
        windows = torch.cat([embedded[:, i : i + count] for i in range(self.width)], dim=2)
        responses: Tensor = self.filters(windows)
        return responses.view(-1, self.steps, self.pool, FILTERS).amax(dim=2).relu()


class _LastOutput(nn.Module):
    """A recurrent layer's output after the whole context, in each of its directions."""

    def __init__(self, layer: nn.RNNBase) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, steps: Tensor, rng: Generator) -> Tensor:
        ways = zip((steps, steps.flip(1)), self.layer.all_weights, strict=False)
        return torch.cat([self._with_dropout(*way, rng) for way in ways], dim=1)

    def _with_dropout(self, steps: Tensor, weights: Sequence[Tensor], rng: Generator) -> Tensor:
        """One direction, step by step, since PyTorch's layers have no recurrent dropout.

        As in Keras, a context drops the same inputs and the same units at every step.
        """

        def mask(width: int, rate: float) -> Tensor:
            kept = rng.random((len(steps), width), np.float32) >= rate
            return torch.from_numpy(kept).to(steps) / (1 - rate)

        from_input, from_state, input_bias, state_bias = weights
        inputs = linear(steps * mask(FILTERS, INPUT_DROPOUT)[:, None], from_input, input_bias)
        kept = mask(RECURRENT_UNITS, RECURRENT_DROPOUT)
        state = memory = torch.zeros_like(kept)
        for given in inputs.unbind(1):
            recalled = linear(state * kept, from_state, state_bias)
            if isinstance(self.layer, nn.GRU):
                gates = 2 * RECURRENT_UNITS
                reset, update = (given[:, :gates] + recalled[:, :gates]).sigmoid().chunk(2, dim=1)
                state = (given[:, gates:] + reset * recalled[:, gates:]).tanh().lerp(state, update)
            else:
                admit, keep, new, emit = (given + recalled).chunk(4, dim=1)
                memory = keep.sigmoid() * memory + admit.sigmoid() * new.tanh()
                state = emit.sigmoid() * memory.tanh()
        return state


def sum_rows(table: Tensor, tokens: Tensor, offsets: Tensor) -> Tensor:
    """For each piece of `tokens`, the sum of its rows of `table`."""
    if table.is_cpu and table.requires_grad and torch.is_grad_enabled():
        sums: Tensor = _SumRows.apply(table, tokens, offsets)
        return sums
    return embedding_bag(tokens, table, offsets, mode="sum", include_last_offset=True)


def sum_slots(table: Tensor, tokens: Tensor) -> Tensor:
    """The sum of the rows of `table` that the last axis of `tokens` names."""
    offsets = torch.arange(0, tokens.numel() + 1, tokens.shape[-1], device=tokens.device)
    return sum_rows(table, tokens.flatten(), offsets).view(*tokens.shape[:-1], -1)


class _SumRows(torch.autograd.Function):
    """On a CPU, PyTorch's own gradient of a look-up takes longer than all the rest of a step."""

    @staticmethod
    def forward(context: Any, table: Tensor, tokens: Tensor, offsets: Tensor) -> Tensor:
        context.tokens, context.offsets = tokens.numpy(), offsets.numpy()
        context.shape = table.shape
        return sum_rows(table.detach(), tokens, offsets)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        rows = np.zeros(context.shape, np.float32)
        _scatter(gradient.contiguous().numpy(), context.tokens, context.offsets, rows)
        return torch.from_numpy(rows), None, None


@vector_kernel
def _scatter(gradient: Floats, tokens: Ints, offsets: Ints, rows: Floats) -> None:
    for piece in range(len(gradient)):
        for place in range(offsets[piece], offsets[piece + 1]):
            token = tokens[place]
            for column in range(rows.shape[1]):
                rows[token, column] += gradient[piece, column]


def as_tensor(indices: Ints, network: Network) -> torch.Tensor:
    return torch.from_numpy(indices.astype(np.int64, order="C")).to(network.table.device)


def word_count_sums(baseline: Network, bags: Bags, chosen: Ints) -> torch.Tensor:
    """The baseline's weighted sums for whole sequences, from the counts of all their words."""
    tokens, offsets = (as_tensor(each, baseline) for each in bags.words(chosen))
    return sum_rows(baseline.table, tokens, offsets)


def dropout_mask(count: int, units: int, rng: Generator) -> Codes:
    """Which units each example keeps: one random bit a unit, for dropout of a half."""
    bits = rng.bit_generator.random_raw(count * units // 64 + 1).view(np.uint8)
    return np.unpackbits(bits, count=count * units).reshape(count, units)


def loss_of(network: Network, sums: Tensor, labels: Bools, kept: Codes) -> Tensor:
    """The batch's mean loss."""
    if not sums.is_cpu:
        return layered_loss(network, sums, labels, kept)
    weights = network.bias, network.output.weight, network.output.bias
    loss: Tensor = _FusedLoss.apply(sums, *weights, labels, kept)
    return loss


def layered_loss(network: Network, sums: Tensor, labels: Bools, kept: Codes) -> Tensor:
    """The loss from PyTorch's own layers, for a GPU."""
    hidden = (sums + network.bias).relu() * 2 * torch.from_numpy(kept).to(sums)
    logits = network.output(hidden)[:, 0]
    return binary_cross_entropy_with_logits(logits, torch.from_numpy(labels).to(sums))


class _FusedLoss(torch.autograd.Function):
    """The small layers in one pass. With `sum_rows`, it saves over a third of a fit on a CPU."""

    @staticmethod
    def forward(context: Any, *inputs: Any) -> Tensor:
        *tensors, labels, kept = inputs
        sums, bias, weights, offset = (each.detach().numpy() for each in tensors)
        slopes = [np.zeros_like(each) for each in (sums, bias, weights, offset)]
        context.slopes = slopes
        loss = _loss_and_slopes(sums, bias, weights[0], offset[0], labels, kept, tuple(slopes))
        return torch.scalar_tensor(loss)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        factor = gradient.item()
        return *(torch.from_numpy(each * factor) for each in context.slopes), None, None


@vector_kernel
def _loss_and_slopes(
    sums: Floats,
    bias: Floats,
    weights: Floats,
    offset: float,
    labels: Bools,
    kept: Codes,
    slopes: tuple[Array, ...],
) -> float:
    """The mean loss. `slopes` get its gradient by the sums, bias, weights and offset."""
    by_sums, by_bias, by_weights, by_offset = slopes
    count, zero, loss = len(sums), np.float32(0), 0.0
    for row in range(count):
        total = zero
        for unit in range(len(bias)):
            hidden = max(sums[row, unit] + bias[unit], zero) * np.float32(kept[row, unit])
            by_sums[row, unit] = hidden
            total += hidden * weights[unit]
        logit = 2.0 * total + offset
        loss += max(logit, 0.0) - logit * labels[row] + math.log1p(math.exp(-abs(logit)))
        error = (1 / (1 + math.exp(-logit)) - labels[row]) / count
        by_offset[0] += error
        doubled = np.float32(2 * error)
        for unit in range(len(bias)):
            hidden = by_sums[row, unit]
            slope = doubled * weights[unit] * np.float32(hidden > zero)
            by_weights[0, unit] += doubled * hidden
            by_bias[unit] += slope
            by_sums[row, unit] = slope
    return loss / count
