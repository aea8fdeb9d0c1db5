"""Sums of table rows: an embedding, or a dense layer on word counts."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from ribolex.core.arrays import Floats, Ints
from ribolex.core.jit import vector_kernel


def sum_rows(table: Tensor, tokens: Tensor, offsets: Tensor) -> Tensor:
    """For each piece of `tokens`, the sum of its rows of `table`."""
    if table.is_cpu and table.requires_grad and torch.is_grad_enabled():
        sums: Tensor = _SumRows.apply(table, tokens, offsets)  # type: ignore[no-untyped-call]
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
