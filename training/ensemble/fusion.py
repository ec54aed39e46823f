"""Calibration and fusion: one torch module, fitted out of fold, that also runs on the device."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from firmware_bridge.errors import UserError, unknown
from firmware_bridge.signals import Floats
from training.ensemble import rules
from training.ensemble.threads import one_thread

UNTRAINED = (*rules.CURVES, "vote")
WEIGHTINGS = ("auto", *UNTRAINED, "learned", "fixed", "stacking")
_ROUNDING = 1e-5  # how far outside 0 to 1 a float32 sum can land
# How hard each fit is pulled towards its starting values, against the loss summed over the rows.
_CALIBRATION_PULL, _AUTO_PULL, _LEARNED_PULL, _STACKING_PULL = 0.1, 0.05, 0.01, 0.5
_FEW_ROWS = 30  # With only this many in the rarest class, `auto` is pulled twice as hard.


class Calibration(nn.Module):
    """Platt scaling for each member. The slope cures overconfidence, and the bias a shifted prior."""

    def __init__(self, members: int, classes: int) -> None:
        super().__init__()
        self.log_slope = nn.Parameter(torch.zeros(members, 1))  # a log, so no member is ever turned round
        self.bias = nn.Parameter(torch.zeros(members, classes))

    def forward(self, probabilities: Tensor) -> Tensor:
        return torch.softmax((probabilities + rules.EDGE).log() * self.log_slope.exp() + self.bias, -1)


class Fusion(nn.Module):
    """Members' probabilities (rows, members, classes) to (scores, calibrated probabilities, weights)."""

    def __init__(self, name: str, calibration: nn.Module, rule: nn.Module) -> None:
        super().__init__()
        self.name, self.calibration, self.rule = name, calibration, rule

    def forward(self, probabilities: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        calibrated = self.calibration(probabilities.clamp(0, 1))
        scores, weights = self.rule(calibrated)
        return scores.clamp(0, 1), calibrated, weights

    def predict(self, probabilities: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """The same for arrays, in float64."""
        with torch.no_grad():
            scores, calibrated, weights = self(torch.tensor(np.asarray(probabilities, np.float64)))
        return scores.numpy(), calibrated.numpy(), weights.numpy()


def fuse(probabilities: ArrayLike, weighting: str = "fractional") -> Floats:
    """The bare rule. Rows by members give a score a row; rows by members by classes, a score a class.

    >>> fuse([[0.9, 0.4]], "fractional").round(3)
    array([0.764])
    """
    if weighting not in UNTRAINED:
        if weighting in WEIGHTINGS:
            raise UserError(f"the {weighting} weighting has to be fitted; use FuncBaggingClassifier")
        raise unknown("weighting", weighting, UNTRAINED)
    given = np.asarray(probabilities, np.float64)
    binary = given.ndim == 2
    checked = _checked(np.stack([1 - given, given], -1) if binary else given)
    scores = Fusion(weighting, nn.Identity(), _untrained(weighting)).predict(checked)[0]
    return scores[:, 1] if binary else scores


def needs_fitting(weighting: str, calibrate: bool) -> bool:
    return calibrate or weighting not in UNTRAINED


@one_thread()
def fit_fusion(
    probabilities: ArrayLike,
    y: ArrayLike,
    *,
    weighting: str = "auto",
    calibrate: bool = True,
    sample_weight: ArrayLike | None = None,
    seed: int = 0,
) -> Fusion:
    """Fit on probabilities (rows, members, classes) of rows that the members never saw. `y` counts from 0."""
    if weighting not in WEIGHTINGS:
        raise unknown("weighting", weighting, WEIGHTINGS)
    if not needs_fitting(weighting, calibrate):
        return Fusion(weighting, nn.Identity(), _untrained(weighting))
    given = torch.tensor(_checked(np.asarray(probabilities, np.float64)))
    rows, members, classes = given.shape
    truth = _Labels(np.asarray(y), classes, np.ones(rows) if sample_weight is None else sample_weight)

    calibration: nn.Module = nn.Identity()
    if calibrate:
        calibration = Calibration(members, classes)
        _train(calibration, lambda: truth.log_loss(calibration(given)), pull=_CALIBRATION_PULL / rows)
    calibrated = calibration(given).detach()

    rule: nn.Module
    if weighting == "auto":
        rule = rules.Reliable(members)
        caution = 1 + (_FEW_ROWS / truth.rarest) ** 2  # a handful of positives cannot rank the members
        _train(rule, lambda: truth.squared_error(rule(calibrated)[0]), pull=_AUTO_PULL * caution / rows)
    elif weighting == "learned":
        rule = rules.Learned(seed)
        _train(rule, lambda: truth.squared_error(rule(calibrated)[0]), pull=_LEARNED_PULL / rows)
    elif weighting == "stacking":
        rule = rules.Stacking(members, classes)
        _train(rule, lambda: truth.log_loss(rule(calibrated)[0]), pull=_STACKING_PULL / rows)
    elif weighting == "fixed":
        rule = rules.Fixed(_best_shares(calibrated, truth))
    else:
        rule = _untrained(weighting)
    return Fusion(weighting, calibration, rule).requires_grad_(False).eval()


class _Labels:
    """Labels and row weights, and the losses against them."""

    def __init__(self, y: NDArray[Any], classes: int, weight: ArrayLike) -> None:
        self.labels = torch.eye(classes, dtype=torch.float64)[torch.tensor(y.astype(np.int64))]
        self.shares = torch.tensor(np.asarray(weight, np.float64))
        self.shares /= self.shares.sum()
        self.rarest = int(np.unique(y, return_counts=True)[1].min())
        # Platt's targets: n rows of a class cannot prove more certainty than (n + 1) / (n + 2).
        slack = (self.labels @ (1 / (self.labels.sum(0) + 2))).unsqueeze(1)
        self._targets = self.labels * (1 - slack) + (1 - self.labels) * slack / (classes - 1)

    def log_loss(self, scores: Tensor) -> Tensor:
        """Of scores (rows, classes), or summed over the members of (rows, members, classes)."""
        logs = (scores + 1e-12).log().reshape(len(scores), -1, scores.shape[-1]).sum(1)
        return -(logs * self._targets).sum(1) @ self.shares

    def squared_error(self, scores: Tensor) -> Tensor:
        return (scores - self.labels).square().mean(1) @ self.shares

    def auc(self, scores: Tensor) -> float:
        columns = slice(1, None) if scores.shape[1] == 2 else self.labels.any(0)
        return float(roc_auc_score(self.labels[:, columns], scores[:, columns], sample_weight=self.shares))


def _untrained(weighting: str) -> nn.Module:
    return rules.Majority() if weighting == "vote" else rules.Curve(weighting)


def _checked(probabilities: Floats) -> Floats:
    if probabilities.ndim != 3 or probabilities.shape[1] < 1 or probabilities.shape[2] < 2:
        raise UserError("probabilities have the wrong shape; give rows by members, or those by classes")
    if not (np.abs(probabilities - 0.5) <= 0.5 + _ROUNDING).all():
        raise UserError("a probability is NaN or outside 0 to 1; give probabilities, not margins or logits")
    return probabilities.clip(0, 1)


def _train(module: nn.Module, loss: Callable[[], Tensor], *, pull: float) -> None:
    """Minimise a loss by L-BFGS, with a pull towards the starting values that steadies small samples."""
    parameters = list(module.double().parameters())
    start = parameters_to_vector(parameters).detach()

    def objective(values: Floats) -> tuple[float, Floats]:
        vector_to_parameters(torch.tensor(values), parameters)
        with torch.enable_grad():
            total = loss() / pull + (parameters_to_vector(parameters) - start).square().sum()
            return total.item(), parameters_to_vector(torch.autograd.grad(total, parameters)).numpy()

    bounds = [(value - 30, value + 30) for value in start.tolist()]  # exp() stays finite in a line search
    options = {"maxiter": 200, "ftol": 1e-7}
    best = minimize(objective, start.numpy(), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    vector_to_parameters(torch.tensor(best.x), parameters)


def _best_shares(probabilities: Tensor, truth: _Labels) -> Tensor:
    """The weights with the best AUC. Two members try 1:9 to 9:1; more are shared out so, pair by pair."""
    members = probabilities.shape[1]
    shares = torch.full((members,), 1 / members, dtype=torch.float64)
    for first, second in combinations(range(members), 2):
        together, trials = shares[first] + shares[second], []
        for tenths in (5, 4, 6, 3, 7, 2, 8, 1, 9):  # the evenest wins a tie
            trial = shares.clone()
            trial[first], trial[second] = together * tenths / 10, together * (10 - tenths) / 10
            trials.append(trial)
        shares = max(trials, key=lambda trial: truth.auc(rules.Fixed(trial)(probabilities)[0]))
    return shares
