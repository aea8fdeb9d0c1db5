"""The training loop of every network, and the device that it runs on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import cast

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.optim.adamw import adamw

from ribolex.core.arrays import Bools, Floats, Ints
from ribolex.core.errors import DeviceError, UsageError
from ribolex.core.progress import log, track

_choosing = Lock()
"""Folds start side by side, and the GPU is to be tried once."""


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
    """The device that `--device` names. `auto` takes a GPU only if it works."""
    if name == "auto":
        with _choosing:
            return _best_device()
    kind, _, index = name.partition(":")
    if name == "cpu":
        return torch.device(name)
    if kind != "cuda" or index not in ("", *map(str, range(64))):
        raise UsageError(f"--device must be auto, cpu, cuda or cuda:N, not {name!r}.")
    if int(index or 0) >= torch.cuda.device_count():
        raise UsageError(f"--device {name}: PyTorch sees no such GPU. Pass --device cpu.")
    if fault := _fault_of(device := torch.device(name)):
        raise DeviceError(f"--device {name}: the GPU cannot be used ({fault}). Pass --device cpu.")
    return device


@contextmanager
def on_device(name: str) -> Iterator[torch.device]:
    """The chosen device. If it is a GPU and then fails, as by lack of memory, the error says so."""
    device = choose_device(name)
    try:
        yield device
    except RuntimeError as error:
        if device.type == "cpu":
            raise
        raise DeviceError(f"The GPU failed ({_first_line(error)}). Pass --device cpu.") from error


@cache
def _best_device() -> torch.device:
    if torch.cuda.is_available():
        if not (fault := _fault_of(torch.device("cuda"))):
            return torch.device("cuda")
        log.warning("The GPU cannot be used (%s), so the CPU does the work.", fault)
    return torch.device("cpu")


def _fault_of(device: torch.device) -> str:
    """Why the device fails at a convolution, if it does. PyTorch lists cards that it cannot run."""
    try:
        ones = torch.ones(1, 1, 2, device=device)
        nn.functional.conv1d(ones, ones).item()
    except RuntimeError as error:
        return _first_line(error)
    return ""


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or "no reason given"


def class_members(labels: Bools) -> tuple[Ints, Ints]:
    """The indices of the positives, and those of the controls."""
    return np.flatnonzero(labels), np.flatnonzero(~labels)


def draw_by_class(labels: Bools, count: int, rng: Generator, weights: Floats | None = None) -> Ints:
    """2 × `count` records: positives, then controls, each in shuffled passes over its class.

    With `weights`, a record is drawn as often as its share of its class's weight, to within one.
    """
    if weights is None:
        passes = (np.tile(each, (count // len(each) + 1, 1)) for each in class_members(labels))
        return np.stack([rng.permuted(each, axis=1).ravel()[:count] for each in passes])
    drawn = []
    for members in class_members(labels):
        totals = np.cumsum(weights[members])
        marks = (np.arange(count) + rng.random()) * totals[-1] / count
        drawn.append(rng.permutation(members[np.searchsorted(totals[:-1], marks, side="right")]))
    return np.stack(drawn)


def train(
    network: nn.Module,
    batches: Sequence[Ints],
    loss: Callable[[Ints], Tensor],
    schedule: Schedule,
) -> None:
    """Take one step down `loss` for each batch of indices, and leave `network` in eval mode."""
    torch.set_num_threads(1)  # Folds run side by side, and small layers gain little from more.
    # The class `AdamW` would load PyTorch's compiler, which takes longer than a small fit.
    weights = list(network.parameters())
    means, squares = ([torch.zeros_like(each) for each in weights] for _ in range(2))
    counts = [each.new_zeros(()) for each in weights]
    network.train()
    for step, batch in enumerate(track(batches, "Training")):
        torch.autograd.backward(loss(batch))
        adamw(
            [*weights],
            [cast(Tensor, each.grad) for each in weights],
            means,
            squares,
            [],
            counts,
            lr=schedule.rate_at((step + 0.5) / len(batches)),
            beta1=0.9,
            beta2=schedule.memory,
            weight_decay=schedule.decay,
            eps=1e-8,
            fused=True,
            amsgrad=False,
            maximize=False,
        )
        network.zero_grad()
    network.eval()
