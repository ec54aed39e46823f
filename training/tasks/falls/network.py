"""A network that reads an impact itself, so that it can be shown a new variation of it at every step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from firmware_bridge.errors import UserError
from firmware_bridge.signals import Floats
from training.ensemble.learners.base import Labels, Learner
from training.ensemble.learners.network import Standardise, seeded
from training.pipeline.hard_rows import NEARLY_PURE, ROUND, mixup_shares, one_cycle
from training.pipeline.networks import convolutional
from training.tasks.falls.features import BEFORE, RATE, ROWS, narrowed, series
from training.tasks.falls.variations import varied

_FALLS, _OTHERS = 32, 96  # in a batch
_HARDEST, _EASIEST = 0.3, 0.005  # another impact's chance of being drawn follows its last score, within these
_LEAST_TURN = 30.0  # deg/s from lowest to highest around an impact; a gyroscope in rad/s stays under it


@dataclass(eq=False, repr=False)
class ImpactNetwork(Learner):
    """It is narrow unless it takes the `gyroscope`. Then it has the full range too, and may abstain.

    Most impacts of daily life are plainly no fall, so it is mostly shown those that it last found hard.
    `mixup` blends each impact's series and label with another's, by a share drawn from Beta(mixup, mixup).
    """

    gyroscope: bool = False
    before: float = BEFORE / RATE  # the seconds before the peak that it reads
    widths: Sequence[int] = (16, 24, 32, 32)  # of its convolutions
    epochs: int = 60
    max_steps: int = 1000
    learning_rate: float = 8e-3
    weight_decay: float = 0.1
    mixup: float = 0.0
    random_state: int | None = 0

    _any_rank = True

    def _learn(self, rows: Floats, y: Labels, weight: Floats) -> nn.Module:
        if rows.shape[1:] != (6, ROWS) or not 0 <= self.before <= BEFORE / RATE:
            raise UserError(f"an impact network reads the view `impact`, up to {BEFORE / RATE} s before it")
        impacts = torch.from_numpy(rows if self.gyroscope else rows[:, :3])
        if self.gyroscope:
            weight = weight * turns(impacts)[:, 0].numpy()
        if not (np.bincount(y, weight) > 0).all():
            return _Abstaining(None)
        with seeded(self.random_state):
            senses = _Senses(self.gyroscope, BEFORE - round(self.before * RATE))
            usual = senses(impacts[torch.multinomial(torch.tensor(weight), 2000, replacement=True)])
            reader = nn.Sequential(senses, Standardise(usual.numpy()))
            layers = convolutional(usual.shape[1:], 2, widths=list(self.widths), aligned=True)
            self._train(reader, layers, impacts, torch.tensor(y), torch.tensor(weight, dtype=torch.float32))
        network = nn.Sequential(reader, layers, nn.Softmax(-1)).eval()
        return _Abstaining(network) if self.gyroscope else network

    def _train(
        self, reader: nn.Module, layers: nn.Module, impacts: Tensor, y: Tensor, weight: Tensor
    ) -> None:
        rounds = math.ceil(min(self.epochs * len(y) / _OTHERS, self.max_steps) / ROUND)
        learn = one_cycle(layers, self.learning_rate, self.weight_decay, rounds * ROUND)
        scores = torch.ones(len(y))
        for _ in range(rounds):
            falls = _draw(weight * y, _FALLS)
            others = _draw(weight * (1 - y) * (scores.clamp(max=_HARDEST) + _EASIEST), _OTHERS)
            for batch in torch.cat([falls, others], 1):
                values, labels = reader(varied(impacts[batch])), torch.eye(2)[y[batch]]
                partners, shares = torch.randperm(len(batch)), mixup_shares(self.mixup, len(batch))
                logits = layers(torch.lerp(values[partners], values, shares[:, None, None]))
                said = logits.detach().softmax(1)[:, 1]
                scores[batch] = torch.where(shares > NEARLY_PURE, said, scores[batch])
                learn(cross_entropy(logits, torch.lerp(labels[partners], labels, shares[:, None])))


def turns(impacts: Tensor) -> Tensor:
    """Whether the gyroscope was working in the second around each peak. No wrist takes a blow unturned."""
    gyro = impacts[:, 3:, BEFORE - 12 : BEFORE + 13]
    return (gyro.amax(2) - gyro.amin(2)).amax(1, keepdim=True) > _LEAST_TURN


def _draw(chances: Tensor, count: int) -> Tensor:
    """For each batch of a round, that many rows."""
    return torch.multinomial(chances, ROUND * count, replacement=True).view(ROUND, count)


class _Senses(nn.Module):
    def __init__(self, gyroscope: bool, first_row: int) -> None:
        super().__init__()
        self.gyroscope, self.first_row = gyroscope, first_row

    def forward(self, impacts: Tensor) -> Tensor:
        return series(impacts if self.gyroscope else narrowed(impacts))[:, :, self.first_row :]


class _Abstaining(nn.Module):
    """Gives no probability to either class without a gyroscope, or if it had none to learn from."""

    def __init__(self, network: nn.Module | None) -> None:
        super().__init__()
        self.network = network

    def forward(self, impacts: Tensor) -> Tensor:
        probabilities: Tensor = self.network(impacts) if self.network else impacts[:, 0, :2] * 0
        return probabilities * turns(impacts)
