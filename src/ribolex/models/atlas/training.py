"""Training one member. This is the network of `network.py` in PyTorch, for its gradients."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Array, Codes, Floats, Ints
from ribolex.core.progress import track
from ribolex.models.atlas import network as layout
from ribolex.models.atlas.network import CHANNELS, DILATIONS, WINDOW, Network
from ribolex.models.atlas.training_sites import TrainingSites
from ribolex.models.layers import FILTER_WIDTH, LETTER_VECTORS, POOL

_BATCH = 512
_LEAST_STEPS = 60
_RATE, _DECAY = 0.004, 0.5
_MATRICES = ("hidden", *(f"block{dilation}" for dilation in DILATIONS))
"""Muon trains these, and AdamW the rest."""
_SITE_WEIGHT = 8
"""What a site counts for, beside one control of one experiment."""
_SHARED = 25
"""A window is also a site of the experiments with a site this near its middle."""
_FREE_SHARE = 0.3
"""The share of the loss that falls on the outputs without the central nucleotides."""
_TRIMMED = 0.1
"""The share of windows that lose their ends, as short sequences do."""
_MASKED = 0.05
"""The share of nucleotides that are hidden, so that a window cannot be known by heart."""
_DROPOUT = 0.2
_CROWDING = 0.5
"""A site with n sites near it is drawn in proportion to n to the minus this power."""


def train_member(
    sites: TrainingSites, *, epochs: float, rng: Generator, device: torch.device
) -> Network:
    """Learn, for each experiment, to tell its sites from those of the other proteins."""
    torch.set_num_threads(1)  # Members run side by side, and give the same on any thread count.
    learner = Learner(len(sites.names), rng).to(device)
    steps = max(round(epochs * len(sites) / _BATCH), _LEAST_STEPS)
    matrices = [learner.weights[name] for name in _MATRICES]
    rest = [each for name, each in learner.weights.items() if name not in _MATRICES]
    optimizers = (
        torch.optim.Muon(matrices, _RATE, _DECAY, ns_steps=4, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, _RATE, (0.9, 0.99), weight_decay=_DECAY, fused=True),
    )
    # With the odds of a site set aside, outputs mean the same for large and small experiments.
    odds = _SITE_WEIGHT * (sites.counts + 1) / (~sites.same_protein @ sites.counts + 1)
    prior = torch.tensor(np.log(odds), dtype=torch.float32, device=device)
    has_bfloat16 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
    chances = np.cumsum(sites.crowding**-_CROWDING)
    for step in track(range(steps), "Training"):
        rows = np.searchsorted(
            chances, (np.arange(_BATCH) + rng.random(_BATCH)) / _BATCH * chances[-1]
        )
        windows, shift = _blur(sites.windows[rows], rng), int(rng.integers(layout.SHIFTS))
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16):
            centred, free = learner(windows, shift, rng)
        targets = _Targets.of(sites, rows)
        loss = (1 - _FREE_SHARE) * _loss(centred + prior, targets.centred, targets.controls)
        torch.autograd.backward(loss + _FREE_SHARE * _loss(free + prior, *targets[1:]))
        progress = (step + 0.5) / steps
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = _RATE * min(progress / 0.03, 1, (1 - progress) / 0.7)
            optimizer.step()  # type: ignore[no-untyped-call]
            optimizer.zero_grad()
    return Network(learner.arrays())


class Learner(nn.Module):
    def __init__(self, experiments: int, rng: Generator) -> None:
        super().__init__()
        arrays = {
            name: np.zeros(shape)
            if "outputs" in name or name.endswith("bias")
            else rng.uniform(-1, 1, shape) / math.sqrt(shape[0])
            for name, shape in layout.weight_shapes(experiments).items()
        }
        middles = np.linspace(0, layout.LAST_CELLS - 1, layout.MEANS)[:, None]
        bumps = np.exp(-(((np.arange(layout.LAST_CELLS) - middles) / 2.5) ** 2))
        arrays["means"] = bumps / bumps.sum(axis=1, keepdims=True)
        self.weights = nn.ParameterDict(
            {name: torch.tensor(each, dtype=torch.float32) for name, each in arrays.items()}
        )
        self.norm = nn.BatchNorm1d(len(arrays["hidden"]), momentum=0.05, affine=False)

    def forward(
        self, windows: Codes, shift: int, rng: Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """As `Network.outputs`. With `rng`, some hidden units are dropped."""
        device = self.weights["filters"].device
        letters = torch.from_numpy(LETTER_VECTORS.take(windows, axis=0)).to(device)
        pooled = self._pooled(letters[:, shift : shift + layout.SPAN])
        hidden = _drop(self._layer("hidden", _drop(self.norm(pooled), rng)).relu_(), rng)
        free = self._layer("outputs", hidden)
        centre = torch.cat([letters[:, layout.CENTRE].flatten(1), hidden], dim=1)
        return free + self._layer("centre_outputs", self._layer("centre", centre).relu_()), free

    def _pooled(self, letters: Tensor) -> Tensor:
        words = letters.flatten(1).unfold(1, FILTER_WIDTH * RNA.size, RNA.size)
        found = self._layer("filters", words.flatten(0, 1)).relu_()
        cells = _cells(functional.avg_pool2d(_image(found.view(*words.shape[:2], -1)), (1, POOL)))
        composition = cells.mean(dim=1)
        for step in DILATIONS:
            kernel = self.weights[f"block{step}"].view(1, 3, CHANNELS, -1).permute(3, 2, 0, 1)
            bias = self.weights[f"block{step}_bias"]
            change = functional.conv2d(_image(cells), kernel, bias, dilation=(1, step))
            cells = cells[:, step:-step] + _cells(change.relu_())
        return torch.cat([(self.weights["means"] @ cells).flatten(1), composition], dim=1)

    def _layer(self, name: str, inputs: Tensor) -> Tensor:
        return torch.addmm(self.weights[f"{name}_bias"], inputs, self.weights[name])

    def arrays(self) -> dict[str, Array]:
        """The weights as `Network` takes them, with the normalization folded in."""
        arrays = {name: each.numpy(force=True).copy() for name, each in self.weights.items()}
        mean, variance, _ = (each.numpy(force=True) for each in self.norm.buffers())
        arrays["hidden"] /= np.sqrt(variance + self.norm.eps)[:, None]
        arrays["hidden_bias"] -= mean @ arrays["hidden"]
        return {name: each.astype(np.float16) for name, each in arrays.items()}


def _drop(units: Tensor, rng: Generator | None) -> Tensor:
    if rng is None:
        return units
    kept = (rng.random(units.shape, np.float32) >= _DROPOUT) / np.float32(1 - _DROPOUT)
    return units * torch.from_numpy(kept).to(units)


def _image(cells: Tensor) -> Tensor:
    """Window × cell × channel as an image one row high, whose channels stay side by side."""
    return cells.unsqueeze(1).permute(0, 3, 1, 2)


def _cells(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).squeeze(1)


class _Targets(NamedTuple):
    """Window × experiment: how much the window counts as a site, and as a control."""

    centred: Floats
    free: Floats
    controls: Floats

    @classmethod
    def of(cls, sites: TrainingSites, rows: Ints) -> _Targets:
        owners, near = sites.neighbours(rows, _SHARED)
        own, shared = np.zeros((2, len(rows), len(sites.names)), np.float32)
        own[np.arange(len(rows)), sites.experiments[rows]] = _SITE_WEIGHT
        shares = (_SITE_WEIGHT / np.bincount(owners)).astype(np.float32)
        np.add.at(shared, (owners, sites.experiments[near]), shares[owners])
        return cls((own + shared) / 2, shared, sites.controls(rows).astype(np.float32))


def _loss(logits: Tensor, as_site: Floats, as_control: Floats) -> Tensor:
    site, control = (torch.from_numpy(each).to(logits.device) for each in (as_site, as_control))
    losses = functional.softplus(logits) * (site + control) - logits * site
    return losses.sum() / (len(logits) * _SITE_WEIGHT)


def _blur(windows: Codes, rng: Generator) -> Codes:
    lost = rng.integers(WINDOW // 2 - 8, size=(2, len(windows), 1))
    lost *= rng.random((len(windows), 1)) < _TRIMMED
    positions = np.arange(WINDOW)
    trimmed = (positions < lost[0]) | (positions >= WINDOW - lost[1])
    return np.where(trimmed | (rng.random(windows.shape) < _MASKED), RNA.size, windows)
