"""The training loop of every network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.optim.adamw import adamw

from ribolex.core.arrays import Bools, Ints
from ribolex.core.errors import UsageError
from ribolex.core.progress import track


@dataclass(frozen=True)
class Schedule:
    """AdamW's settings. The rate warms up and then falls linearly to zero."""

    rate: float
    decay: float = 0.0
    memory: float = 0.999
    """The share of the mean squared gradient that a step keeps (β₂)."""

    def rate_at(self, progress: float) -> float:
        return self.rate * min(progress / 0.1, (1 - progress) / 0.9)


def choose_device(name: str) -> torch.device:
    """The device that `--device` names."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if name == "cpu" or (kind == "cuda" and index in ("", *map(str, range(64)))):
        if kind == "cpu" or int(index or 0) < torch.cuda.device_count():
            return torch.device(name)
        raise UsageError(f"--device {name}: PyTorch sees no such GPU. Pass --device cpu.")
    raise UsageError(f"--device must be auto, cpu, cuda or cuda:N, not {name!r}.")


def class_members(labels: Bools) -> tuple[Ints, Ints]:
    """The indices of the positives, and those of the controls."""
    return np.flatnonzero(labels), np.flatnonzero(~labels)


def draw_by_class(labels: Bools, count: int, rng: Generator) -> Ints:
    """2 × `count` records: positives, then controls, each in shuffled passes over its class."""
    passes = (np.tile(each, (count // len(each) + 1, 1)) for each in class_members(labels))
    return np.stack([rng.permuted(each, axis=1).ravel()[:count] for each in passes])


def train(
    network: nn.Module,
    batches: Sequence[Ints],
    loss: Callable[[Ints], Tensor],
    schedule: Schedule,
) -> None:
    """Take one step down `loss` for each batch of indices, and leave `network` in eval mode."""
    torch.set_num_threads(1)  # Folds run side by side, and small layers gain little from more.
    optimizer = _Optimizer(list(network.parameters()), schedule)
    network.train()
    for step, batch in enumerate(track(batches, "Training")):
        optimizer.descend(loss(batch), schedule.rate_at((step + 0.5) / len(batches)))
    network.eval()


class _Optimizer:
    """`torch.optim.AdamW` imports PyTorch's compiler, which takes a second. Its kernel does not."""

    def __init__(self, parameters: list[nn.Parameter], schedule: Schedule) -> None:
        self._parameters, self._schedule = parameters, schedule
        self._states = [
            (torch.zeros_like(each), torch.zeros_like(each), torch.zeros((), device=each.device))
            for each in parameters
        ]

    def descend(self, loss: Tensor, rate: float) -> None:
        torch.autograd.backward(loss)
        used = [
            (parameter, parameter.grad, *state)
            for parameter, state in zip(self._parameters, self._states, strict=True)
            if parameter.grad is not None
        ]
        parameters, gradients, means, squares, steps = map(list, zip(*used, strict=True))
        with torch.no_grad():
            adamw(
                parameters,
                gradients,
                means,
                squares,
                [],
                steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=self._schedule.memory,
                lr=rate,
                weight_decay=self._schedule.decay,
                eps=1e-8,
                maximize=False,
            )
        for parameter in parameters:
            parameter.grad = None
