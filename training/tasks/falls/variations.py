"""Varies a batch of impacts afresh at each step of training, so that no network sees the same one twice.

Falls and other impacts are varied alike, so a variation is never a sign of either.
"""

import torch
from torch import Tensor

from training.tasks.falls.augment import ACCEL_BIAS, GAIN_ERROR, MOST_ACCEL_NOISE
from training.tasks.falls.features import BEFORE, ROW, ROWS, smoothed, unit

# These ranges are natural logarithms. They were chosen on data sets that each network had not seen.
_PACE, _STRENGTH, _SPIN = 0.25, 0.3, 0.25
_CUT_SHORT = 0.15  # the share of impacts whose run begins, and of those whose run ends, inside the window


def varied(impacts: Tensor) -> Tensor:
    """At another pace and strength, on a sensor that is mounted, biased and noisy in another way."""
    count = len(impacts)
    impacts, pace = _retimed(impacts)
    up = unit(smoothed(impacts[:, :3]))
    accel = torch.lerp(up, impacts[:, :3], _between(count, -_STRENGTH, _STRENGTH).exp())
    accel = accel * (1 + GAIN_ERROR * torch.randn(count, 3, 1)) + ACCEL_BIAS * torch.randn(count, 3, 1)
    accel += _between(count, 0, MOST_ACCEL_NOISE) * torch.randn(3, ROWS)
    gyro = impacts[:, 3:] * pace * _between(count, -_SPIN, _SPIN).exp()
    # The features ignore how a band is turned, but what a 2 g sensor clips does not.
    turns = torch.where(_sometimes(count, 0.5), _rotations(count), torch.eye(3))
    return torch.cat([turns @ vectors for vectors in (accel, gyro) if vectors.shape[1]], 1)


def _retimed(impacts: Tensor) -> tuple[Tensor, Tensor]:
    """One pace before the peak and another after it. Returns the impacts, and each row's pace."""
    count, since = len(impacts), ROW - BEFORE
    whole, before, after = (_between(count, -_PACE, _PACE) for _ in range(3))
    changed = _sometimes(count, 0.75)
    pace = (changed * (whole + 0.6 * torch.where(since < 0, before, after))).exp()
    at = BEFORE + since * pace + changed * _between(count, -2, 2)
    at = torch.where(_sometimes(count, 0.5), at.round(), at)  # between rows, a line blunts the peaks
    at = ROWS - 1 - (ROWS - 1 - at.abs()).abs()  # mirrored at both ends
    # The device pads a run with its first row and its last.
    first = _sometimes(count, _CUT_SHORT) * _between(count, 0, BEFORE - 20).round()
    last = ROWS - 1 - _sometimes(count, _CUT_SHORT) * _between(count, 0, ROWS - BEFORE - 2).round()
    at = at.clamp(first, last)
    row = at.floor().clamp(max=ROWS - 2)
    rows = row.long().expand_as(impacts)
    return torch.lerp(impacts.gather(2, rows), impacts.gather(2, rows + 1), at - row), pace


def _rotations(count: int) -> Tensor:
    """Uniformly random. With SciPy's, the recipe's seed would no longer give the shipped networks."""
    x = unit(torch.randn(count, 3, 1))
    y = unit(torch.linalg.cross(x, torch.randn(count, 3, 1), dim=1))
    return torch.cat([x, y, torch.linalg.cross(x, y, dim=1)], 2)


def _between(count: int, low: float, high: float) -> Tensor:
    return torch.empty(count, 1, 1).uniform_(low, high)


def _sometimes(count: int, chance: float) -> Tensor:
    return torch.rand(count, 1, 1) < chance
