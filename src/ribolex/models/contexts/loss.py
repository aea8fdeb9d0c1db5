"""The training loss, from the dense layer's sums: ReLU, dropout, the output and cross-entropy."""

import math
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ribolex.core.arrays import Array, Bools, Codes, Floats
from ribolex.core.jit import vector_kernel
from ribolex.models.contexts.networks import Network


def dropout_mask(count: int, units: int, rng: Generator) -> Codes:
    """Which units each example keeps: one random bit a unit, for dropout of a half."""
    bits = rng.bit_generator.random_raw(count * units // 64 + 1).view(np.uint8)
    return np.unpackbits(bits, count=count * units).reshape(count, units)


def loss_of(network: Network, sums: Tensor, labels: Bools, kept: Codes) -> Tensor:
    """The batch's mean loss."""
    if not sums.is_cpu:
        return layered_loss(network, sums, labels, kept)
    weights = network.bias, network.output.weight, network.output.bias
    loss: Tensor = _FusedLoss.apply(sums, *weights, labels, kept)  # type: ignore[no-untyped-call]
    return loss


def layered_loss(network: Network, sums: Tensor, labels: Bools, kept: Codes) -> Tensor:
    """The loss from PyTorch's own layers, for a GPU."""
    hidden = (sums + network.bias).relu() * 2 * torch.from_numpy(kept).to(sums)
    logits = network.output(hidden)[:, 0]
    return binary_cross_entropy_with_logits(logits, torch.from_numpy(labels).to(sums))


class _FusedLoss(torch.autograd.Function):
    """On a CPU these small layers cost a third of a step one by one, and little in one pass."""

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
