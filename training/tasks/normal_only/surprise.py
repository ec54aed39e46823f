"""What the one-class members share: each says by how many spreads a window is unusual.

That number, the surprise, is written as a probability, so that it can be fused and shown like any other.
Four spreads are even odds. A fault often shows to one member alone, so the most surprised one decides.
"""

from typing import Self

import numpy as np
import torch
from scipy import signal, special, stats
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor, nn

from firmware_bridge.signals import Floats
from training.ensemble import rules
from training.ensemble.fusion import Calibration, Fusion
from training.ensemble.learners.base import float32
from training.ensemble.member import run_module

_EVEN = 4.0  # spreads that score 0.5
_SPREADS_A_LOGIT = 2.0
_SHARPNESS = 4.0  # A member that is two spreads behind the most surprised one has a fiftieth of its say.
# A channel seen to take under about five independent values may have up to 14 times its spread still to come.
# These were set on SKAB's valve runs and simulated signals.
_FEW_VALUES, _MOST_ALLOWANCE = 5.0, 14.0
_USUAL_TAIL = 3.3  # spreads: the 99th percentile of the largest of about ten Gaussian values
_PRIOR_WINDOWS = 100  # independent ones, at which held-out data has half the say


class OneClass(BaseEstimator):  # type: ignore[misc]
    def fit(self, X: Floats, y: object = None) -> Self:
        self.module_ = self._learn(validate_data(self, X, dtype=np.float32, allow_nd=True))
        return self

    def predict_proba(self, X: Floats) -> Floats:
        check_is_fitted(self)
        return run_module(self.module_, validate_data(self, X, dtype=np.float32, allow_nd=True, reset=False))

    def for_export(self) -> nn.Module:
        return self.module_

    def _learn(self, rows: Floats) -> nn.Module:
        """A module that ends in `Surprise`."""
        raise NotImplementedError


class Surprise(nn.Module):
    """From measures (rows, measures) to probabilities, by the one that is furthest from its usual value."""

    def __init__(self, usual: Floats, spread: Floats, *, either_side: bool = True) -> None:
        super().__init__()
        self.usual, self.spread = float32(usual), float32(spread)
        self.either_side = either_side

    def forward(self, measures: Tensor) -> Tensor:
        offsets = (measures - self.usual) / self.spread
        surprise = (offsets.abs() if self.either_side else offsets).amax(1, keepdim=True)
        odds = (surprise - _EVEN) / _SPREADS_A_LOGIT
        return torch.cat([-odds, odds], 1).sigmoid()


def score_of(surprise: float) -> float:
    return float(special.expit((surprise - _EVEN) / _SPREADS_A_LOGIT))


def surprise_of(score: Floats | float) -> Floats:
    surprise: Floats = _EVEN + _SPREADS_A_LOGIT * special.logit(np.clip(score, 1e-9, 1 - 1e-9))
    return surprise


def gaussian_surprise(chance: float) -> float:
    """The surprise that a Gaussian measure passes with this chance."""
    return float(stats.norm.isf(min(chance, 0.5) / 2))


def independent_rows(series: Floats) -> Floats:
    """How many independent values each column is worth, by Geyer's sum of its autocorrelations."""
    centred, rows = series - series.mean(0, np.float64), len(series)
    products = signal.fftconvolve(centred, centred[::-1], axes=0)[rows - 1 :]
    correlations = products[: rows // 2 * 2] / products[0].clip(1e-12)
    pairs = correlations[::2] + correlations[1::2]
    memory = 2 * (pairs * np.cumprod(pairs > 0, axis=0)).sum(0) - 1
    worth: Floats = rows / memory.clip(1)
    return worth


def drift_allowance(independent: Floats | float) -> Floats | float:
    """By how much to widen a spread that was measured on so few independent values."""
    return 1 + _MOST_ALLOWANCE / (1 + (independent / _FEW_VALUES) ** 2)


def held_out_share(independent_windows: float) -> float:
    """How much say held-out data has against what Gaussian channels would do, from 0 to 1."""
    return independent_windows / (independent_windows + _PRIOR_WINDOWS)


class _MostSurprised(nn.Module):
    def forward(self, probabilities: Tensor) -> tuple[Tensor, Tensor]:
        logs = (probabilities + 1e-9).log()
        return rules.average(probabilities, torch.softmax(_SHARPNESS * (logs[..., 1] - logs[..., 0]), 1))


def fit_scales(probabilities: Floats, independent_windows: float, weighting: str) -> Fusion:
    """Scale each member's surprise, so that all have about the same tail on held-out normal windows."""
    tails = np.percentile(surprise_of(probabilities[..., 1]), 99, axis=0).clip(0.3) / _USUAL_TAIL
    scales = tails ** -held_out_share(independent_windows)
    calibration = Calibration(len(scales), 2).double().requires_grad_(False)
    calibration.log_slope[:, 0] = torch.tensor(np.log(scales))
    calibration.bias[:, 1] = torch.tensor((scales - 1) * _EVEN / _SPREADS_A_LOGIT)
    if weighting == "auto":
        return Fusion("most surprised", calibration, _MostSurprised()).eval()
    return Fusion(weighting, calibration, rules.Curve(weighting)).eval()
