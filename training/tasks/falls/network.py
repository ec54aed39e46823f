"""A network that reads an impact itself, so that it can be shown a new variation of it at every step."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from firmware_bridge.errors import UserError
from firmware_bridge.signals import Floats
from training.ensemble.learners.base import Standardise, float32
from training.ensemble.learners.network import seeded
from training.ensemble.member import Indices
from training.pipeline.hard_rows import HardRowsNetwork, draw
from training.pipeline.networks import convolutional
from training.tasks.falls.features import BEFORE, RATE, ROWS, narrowed, series
from training.tasks.falls.variations import varied

_FALLS, _OTHERS = 32, 96  # in a batch
_LEAST_ERROR = 0.005  # It is added to every other impact's error, so that easy ones are still drawn.
_SCALING_ROWS = 2000  # impacts from which each series takes its mean and spread
_LEAST_TURN = 30.0  # deg/s from lowest to highest around an impact; a gyroscope in rad/s stays under it


@dataclass(eq=False, repr=False, kw_only=True)
class ImpactNetwork(HardRowsNetwork):
    """It is narrow unless it takes the `gyroscope`. Then it has the full range too, and may abstain."""

    gyroscope: bool = False
    before: float = BEFORE / RATE  # the seconds before the peak that it reads
    max_steps: int = 1000
    weight_decay: float = 0.1

    def _learn(self, rows: Floats, y: Indices, weight: Floats) -> nn.Module:
        if rows.shape[1:] != (6, ROWS) or not 0 <= self.before <= BEFORE / RATE:
            raise UserError(f"an impact network reads the view `impact`, up to {BEFORE / RATE} s before it")
        impacts = torch.from_numpy(rows if self.gyroscope else rows[:, :3])
        if self.gyroscope:
            weight = weight * gyroscope_works(impacts)[:, 0].numpy()
        if not (np.bincount(y, weight) > 0).all():
            return _Abstaining(None)
        with seeded(self.random_state):
            to_series = _ToSeries(self.gyroscope, BEFORE - round(self.before * RATE))
            picks = torch.multinomial(torch.tensor(weight), _SCALING_ROWS, replacement=True)
            usual = to_series(impacts[picks])
            prepare = nn.Sequential(to_series, Standardise(usual.numpy()))
            layers = convolutional(usual.shape[1:], 2, self.widths, aligned=True)
            labels, epoch = torch.tensor(y), len(y) / _OTHERS
            self._train(layers, lambda batch: prepare(varied(impacts[batch])), labels, float32(weight), epoch)
        network = nn.Sequential(prepare, layers, nn.Softmax(-1)).eval()
        return _Abstaining(network) if self.gyroscope else network

    def _batches(self, y: Tensor, weight: Tensor, errors: Tensor) -> Tensor:
        """Falls are drawn whatever their errors, and the many other impacts by theirs."""
        falls = draw(weight * y, _FALLS)
        return torch.cat([falls, draw(weight * (1 - y) * (errors + _LEAST_ERROR), _OTHERS)], 1)


def gyroscope_works(impacts: Tensor) -> Tensor:
    """Whether the gyroscope was working in the second around each peak. No wrist takes a blow unturned."""
    gyro = impacts[:, 3:, BEFORE - 12 : BEFORE + 13]
    return (gyro.amax(2) - gyro.amin(2)).amax(1, keepdim=True) > _LEAST_TURN


class _ToSeries(nn.Module):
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
        return probabilities * gyroscope_works(impacts)
