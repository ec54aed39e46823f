"""Trains a network mostly on the rows that it finds hard.

Most windows are plainly normal, and steps spent on them teach nothing. So a row's chance of being drawn
follows the error that the network last made on it. Calibration undoes the bias that this gives.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from firmware_bridge.signals import Floats
from training.ensemble.learners.base import Learner, Standardise, float32
from training.ensemble.learners.network import minimise, seeded
from training.ensemble.member import Indices

_ROUND = 25  # batches drawn at once
_LARGEST_ERROR = 0.3  # A larger one makes a row no likelier to be drawn.
_LEAST_ERROR = 0.02  # It is added to every row's error, so that easy rows are still drawn now and then.
_NEARLY_PURE = 0.8  # the share of a blend from which its error counts as that row's own


@dataclass(eq=False, repr=False, kw_only=True)
class HardRowsNetwork(Learner):
    """`mixup` blends each row and its label with another, by a share drawn from Beta(mixup, mixup)."""

    widths: Sequence[int] = (16, 24, 32, 32)  # of its convolutions
    epochs: int = 60
    max_steps: int = 800
    learning_rate: float = 8e-3
    weight_decay: float = 0.2
    mixup: float = 0.0
    random_state: int | None = 0

    _any_rank = True

    def _batches(self, y: Tensor, weight: Tensor, errors: Tensor) -> Tensor:
        """The indices of the rows in each batch of a round, from `draw`."""
        raise NotImplementedError

    def _train(
        self, network: nn.Module, read: Callable[[Tensor], Tensor], y: Tensor, weight: Tensor, epoch: float
    ) -> None:
        """`read` gives the network's input for the rows at some indices. `epoch` is the steps in one."""
        rounds = math.ceil(min(self.epochs * epoch, self.max_steps) / _ROUND)
        errors = torch.ones(len(y))

        def losses() -> Iterator[Tensor]:
            for _ in range(rounds):
                for batch in self._batches(y, weight, errors.clamp(max=_LARGEST_ERROR)):
                    values, labels = read(batch), torch.eye(len(self.classes_))[y[batch]]
                    partners, shares = torch.randperm(len(batch)), self._own_shares(len(batch))
                    logits = network(torch.lerp(values[partners], values, shares[:, None, None]))
                    wrong = (logits.detach().softmax(1) * (1 - labels)).sum(1)
                    errors[batch] = torch.where(shares > _NEARLY_PURE, wrong, errors[batch])
                    yield cross_entropy(logits, torch.lerp(labels[partners], labels, shares[:, None]))

        minimise(losses(), network, rounds * _ROUND, self.learning_rate, self.weight_decay, rising=0.15)

    def _own_shares(self, count: int) -> Tensor:
        """How much of each blend is its own row."""
        if not self.mixup:
            return torch.ones(count)
        shares = torch.distributions.Beta(self.mixup, self.mixup).sample((count,))
        return torch.maximum(shares, 1 - shares)


@dataclass(eq=False, repr=False, kw_only=True)
class SeriesNetwork(HardRowsNetwork):
    """It reads standardised rows as they are, and draws every class alike."""

    layers: Callable[..., nn.Module]  # makes them from a row's shape, the number of classes and `widths`
    batch_size: int = 128

    def _learn(self, rows: Floats, y: Indices, weight: Floats) -> nn.Module:
        standardise = Standardise(rows)
        series, epoch = standardise(torch.tensor(rows)), math.ceil(len(rows) / self.batch_size)
        with seeded(self.random_state):
            network = self.layers(rows.shape[1:], len(self.classes_), self.widths)
            self._train(network, lambda batch: series[batch], torch.tensor(y), float32(weight), epoch)
        return nn.Sequential(standardise, network, nn.Softmax(-1)).eval()

    def _batches(self, y: Tensor, weight: Tensor, errors: Tensor) -> Tensor:
        return draw(weight * (errors + _LEAST_ERROR), self.batch_size)


def draw(chances: Tensor, count: int) -> Tensor:
    """For each batch of a round, that many rows."""
    return torch.multinomial(chances, _ROUND * count, replacement=True).view(_ROUND, count)
