"""One-class members that each watch one trait of every channel: its level, its noise or its trend.

They suit slow machine signals, and a few minutes of data are enough for them. They read the series itself,
as rows by channels by time, with the rows in order of time.
"""

import numpy as np
import torch
from torch import Tensor, nn

from firmware_bridge.signals import Floats
from training.ensemble.learners.base import float32
from training.tasks.normal_only.surprise import OneClass, Surprise, drift_allowance, independent_rows

# These three were set on SKAB's valve runs and on simulated signals.
_NOISE_MARGIN, _TREND_MARGIN = 1.4, 2.0  # Noise and trend have longer tails than a level has.
_CREEP = 0.5  # the share of a channel's creep, from the middle of the data to its end, that joins its spread
_NOISE_FLOOR = 0.3  # of the usual noise, so that a coarse channel's quiet stretch has a finite logarithm
_LEAST_SPREAD = 0.02  # of the channel's own spread, or of one unit if it never changed


class LevelShift(OneClass):
    """How far a channel's mean over the newest quarter of the window is from its usual one.

    A channel that crept while it was learned will creep on. So its spread takes in its overall slope, and
    is widened where the data held few independent values of it.
    """

    def _learn(self, rows: Floats) -> nn.Module:
        measure = _NewestMean()
        levels = measure(torch.tensor(rows)).double().numpy()
        time = np.linspace(-1, 1, len(levels))
        creep = _CREEP * (time @ levels) / (time @ time)
        spread = np.hypot(levels.std(0), creep).clip(_LEAST_SPREAD)
        allowance = drift_allowance(independent_rows(rows[:, :, -1]))
        return nn.Sequential(measure, Surprise(levels.mean(0), spread * allowance))


class TrendChange(OneClass):
    """How fast a channel rises or falls. It sees a jump in one whose level drifts too much to judge."""

    def _learn(self, rows: Floats) -> nn.Module:
        return _against_usual(_Rise(), rows, _TREND_MARGIN)


class NoiseChange(OneClass):
    """How much a channel moves from row to row: far more than usual, or far less, as when it is stuck."""

    def _learn(self, rows: Floats) -> nn.Module:
        usual = np.abs(np.diff(rows)).mean((0, 2))
        return _against_usual(_LogNoise(_NOISE_FLOOR * usual.clip(_LEAST_SPREAD)), rows, _NOISE_MARGIN)


def _against_usual(measure: nn.Module, rows: Floats, margin: float) -> nn.Module:
    values = measure(torch.tensor(rows)).double().numpy()
    return nn.Sequential(measure, Surprise(values.mean(0), margin * values.std(0).clip(_LEAST_SPREAD)))


class _NewestMean(nn.Module):
    def forward(self, series: Tensor) -> Tensor:
        return series[:, :, -(int(series.shape[2]) // 4) :].mean(2)


class _Rise(nn.Module):
    def forward(self, series: Tensor) -> Tensor:
        half = int(series.shape[2]) // 2
        return series[:, :, half:].mean(2) - series[:, :, :half].mean(2)


class _LogNoise(nn.Module):
    def __init__(self, floor: Floats) -> None:
        super().__init__()
        self.floor = float32(floor)

    def forward(self, series: Tensor) -> Tensor:
        return ((series[:, :, 1:] - series[:, :, :-1]).abs().mean(2) + self.floor).log()
