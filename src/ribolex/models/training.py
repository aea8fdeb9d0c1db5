"""The training loop of every network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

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
    # Calling AdamW's kernel directly would spare an import, but that is under a fifth of `train`.
    optimizer = torch.optim.AdamW(
        network.parameters(), betas=(0.9, schedule.memory), weight_decay=schedule.decay, fused=True
    )
    network.train()
    for step, batch in enumerate(track(batches, "Training")):
        optimizer.param_groups[0]["lr"] = schedule.rate_at((step + 0.5) / len(batches))
        torch.autograd.backward(loss(batch))
        optimizer.step()
        optimizer.zero_grad()
    network.eval()
