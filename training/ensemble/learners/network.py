"""Any torch network as a member."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from firmware_bridge.signals import Floats
from training.ensemble.learners.base import Labels, Learner

Build = Callable[[tuple[int, ...], int], nn.Module]
_SEEDING = threading.Lock()  # torch has one random state for all threads


@contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """A block that trains with random numbers of its own, and leaves torch's as they were."""
    with _SEEDING, torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(seed or 0)
        yield


def perceptron(shape: tuple[int, ...], classes: int) -> nn.Module:
    return nn.Sequential(nn.Flatten(), Soften(), *_dense_layers(math.prod(shape), classes))


def periodic_perceptron(shape: tuple[int, ...], classes: int) -> nn.Module:
    """A perceptron that also sees a few learned curves of each feature, so it can follow sharp changes."""
    curves = _FeatureCurves(math.prod(shape))
    return nn.Sequential(nn.Flatten(), Soften(), curves, *_dense_layers(curves.width, classes))


def _dense_layers(features: int, classes: int) -> list[nn.Module]:
    hidden = [nn.Linear(features, 128), nn.SiLU(), nn.Dropout(0.1), nn.Linear(128, 64), nn.SiLU()]
    return [*hidden, nn.Linear(64, classes)]


class _FeatureCurves(nn.Module):
    """Each feature, followed by curves of it. A curve is a sum of cosines with learned frequencies."""

    def __init__(self, features: int, cosines: int = 8, curves: int = 3) -> None:
        super().__init__()
        self.width = features * (1 + curves)
        self.scale = nn.Parameter(torch.ones(features))
        self.cycles = nn.Parameter(0.1 * torch.randn(features, 1, cosines))
        self.phase = nn.Parameter(math.tau * torch.rand(features, 1, cosines))
        self.blend = nn.Parameter(torch.randn(features, cosines, curves) / math.sqrt(cosines))

    def forward(self, rows: Tensor) -> Tensor:
        rows = rows * self.scale
        waves = torch.cos(math.tau * rows.T.unsqueeze(2) * self.cycles + self.phase)
        return torch.cat([rows, (waves @ self.blend).transpose(0, 1).flatten(1)], 1)


class Standardise(nn.Module):
    """Centres and scales along axis 1: each feature of a table, or each channel of (rows, channels, time)."""

    mean: Tensor
    scale: Tensor

    def __init__(self, rows: Floats) -> None:
        super().__init__()
        others = (0, *range(2, rows.ndim))
        mean, spread = (each(rows, others, np.float64, keepdims=True) for each in (np.mean, np.std))
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32))
        self.register_buffer(
            "scale", torch.tensor(1 / np.where(spread > 1e-30, spread, 1), dtype=torch.float32)
        )

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) * self.scale


class Soften(nn.Module):
    """Leaves standardised values near 0 as they are, and draws far ones in: 2 asinh(x / 2)."""

    def forward(self, rows: Tensor) -> Tensor:
        half = (rows.abs() / 2).clamp(max=1e15)
        return 2 * rows.sign() * (half + (half * half + 1).sqrt()).log()


class TorchClassifier(Learner):
    """Trains a network that gives logits, by AdamW on standardised rows of any rank.

    `build` is a function from (the shape of a row, the number of classes) to a network, or a network to copy.
    """

    _any_rank = True

    def __init__(
        self,
        build: Build | nn.Module = perceptron,
        *,
        epochs: int = 30,
        batch_size: int = 128,
        max_steps: int | None = None,
        learning_rate: float = 5e-3,
        weight_decay: float = 1e-2,
        random_state: int | None = 0,
    ) -> None:
        self.build = build
        self.epochs = epochs
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.random_state = random_state

    def _learn(self, rows: Floats, y: Labels, weight: Floats) -> nn.Module:
        standardise = Standardise(rows)
        with seeded(self.random_state):
            given = self.build
            network = (
                deepcopy(given) if isinstance(given, nn.Module) else given(rows.shape[1:], len(self.classes_))
            )
            shares = torch.tensor(weight / weight.mean(), dtype=torch.float32)
            self._train(network.train(), standardise(torch.tensor(rows)), torch.tensor(y), shares)
        return nn.Sequential(standardise, network, nn.Softmax(-1)).eval()

    def _train(self, network: nn.Module, rows: Tensor, y: Tensor, weight: Tensor) -> None:
        batches, epochs = math.ceil(len(rows) / self.batch_size), self.epochs
        if self.max_steps:  # fewer epochs, and from ten down, larger batches
            batches = min(batches, math.ceil(self.max_steps / 10))
            epochs = min(epochs, math.ceil(self.max_steps / batches))
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=self.weight_decay, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, self.learning_rate, epochs * batches)
        for _ in range(epochs):
            for batch in torch.randperm(len(rows)).tensor_split(batches):
                losses = nn.functional.cross_entropy(network(rows[batch]), y[batch], reduction="none")
                optimiser.zero_grad()
                torch.autograd.backward((losses * weight[batch]).mean())
                optimiser.step()
                schedule.step()
