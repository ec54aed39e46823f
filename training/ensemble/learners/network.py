"""Any torch network as a member."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from firmware_bridge.signals import Floats
from training.ensemble.learners.base import Learner, Soften, Standardise, float32
from training.ensemble.member import Indices

Build = Callable[[tuple[int, ...], int], nn.Module]
_CURVES, _COSINES = 3, 8  # for each feature of a periodic perceptron
_SEEDING = threading.Lock()  # torch has one random state for all threads


@contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """A block that trains with random numbers of its own, and leaves torch's as they were."""
    with _SEEDING, torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(seed or 0)
        yield


def minimise(
    losses: Iterable[Tensor], network: nn.Module, steps: int, rate: float, decay: float, *, rising: float
) -> None:
    """Take a step of AdamW against each loss. The rate rises for a share of the steps, and then falls."""
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=rising)
    for loss in losses:
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()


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

    def __init__(self, features: int) -> None:
        super().__init__()
        self.width = features * (1 + _CURVES)
        self.scale = nn.Parameter(torch.ones(features))
        self.cycles = nn.Parameter(0.1 * torch.randn(features, 1, _COSINES))
        self.phase = nn.Parameter(math.tau * torch.rand(features, 1, _COSINES))
        self.blend = nn.Parameter(torch.randn(features, _COSINES, _CURVES) / math.sqrt(_COSINES))

    def forward(self, rows: Tensor) -> Tensor:
        rows = rows * self.scale
        waves = torch.cos(math.tau * rows.T.unsqueeze(2) * self.cycles + self.phase)
        return torch.cat([rows, (waves @ self.blend).transpose(0, 1).flatten(1)], 1)


@dataclass(eq=False, repr=False)
class TorchClassifier(Learner):
    """Trains a network that gives logits, by AdamW on standardised rows of any rank.

    `build` is a function from (the shape of a row, the number of classes) to a network, or a network to copy.
    """

    build: Build | nn.Module = perceptron
    _: KW_ONLY
    epochs: int = 30
    batch_size: int = 128
    max_steps: int | None = None
    learning_rate: float = 5e-3
    weight_decay: float = 1e-2
    random_state: int | None = 0

    _any_rank = True

    def _learn(self, rows: Floats, y: Indices, weight: Floats) -> nn.Module:
        standardise = Standardise(rows)
        with seeded(self.random_state):
            if isinstance(self.build, nn.Module):
                network = deepcopy(self.build)
            else:
                network = self.build(rows.shape[1:], len(self.classes_))
            shares = float32(weight / weight.mean())
            self._train(network.train(), standardise(torch.tensor(rows)), torch.tensor(y), shares)
        return nn.Sequential(standardise, network, nn.Softmax(-1)).eval()

    def _train(self, network: nn.Module, rows: Tensor, y: Tensor, weight: Tensor) -> None:
        batches, epochs = math.ceil(len(rows) / self.batch_size), self.epochs
        if self.max_steps:  # It first costs epochs. Below ten of them, it makes the batches larger instead.
            batches = min(batches, math.ceil(self.max_steps / 10))
            epochs = min(epochs, math.ceil(self.max_steps / batches))
        losses = (
            (cross_entropy(network(rows[batch]), y[batch], reduction="none") * weight[batch]).mean()
            for _ in range(epochs)
            for batch in torch.randperm(len(rows)).tensor_split(batches)
        )
        minimise(losses, network, epochs * batches, self.learning_rate, self.weight_decay, rising=0.3)
