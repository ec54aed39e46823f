"""A fusion whose false alarms in daily life are bounded on every band.

Daily life has been recorded only with a 2 g accelerometer. A member that sees more than that could learn that
any harder knock is a fall, and no recording would show how often it is wrong. So the narrow members, which
see every band as that sensor, set the highest possible score. The others may lower it and never raise it.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from firmware_bridge.signals import Floats
from training.ensemble.fusion import Fusion
from training.ensemble.member import Indices

_LEAST_ROWS = 3  # of each class, on which the other members must not have abstained


class BoundedFusion(Fusion):
    """A member abstains by giving no probability to either class. Then only the narrow members count."""

    def __init__(self, narrow: Sequence[bool], of_narrow: Fusion, of_all: Fusion | None) -> None:
        super().__init__(of_narrow.name, nn.Identity(), nn.Identity())
        self.of_narrow, self.of_all = of_narrow, of_all
        self.picks = torch.eye(len(narrow))[list(narrow)]  # narrow members by all members

    def forward(self, probabilities: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        picks = self.picks.to(probabilities.dtype)
        scores, calibrated, weights = self.of_narrow(picks @ probabilities)
        calibrated, weights = picks.T @ calibrated, weights @ picks
        if self.of_all is None:
            return scores, calibrated, weights
        all_scores, all_calibrated, all_weights = self.of_all(probabilities)
        all_voted = probabilities.sum(2).amin(1, keepdim=True) > 0.5
        return (
            torch.where(all_voted & (all_scores[:, 1:] < scores[:, 1:]), all_scores, scores),
            torch.where(all_voted.unsqueeze(2), all_calibrated, calibrated),
            torch.where(all_voted, all_weights, weights),
        )


def fit_bounded(
    narrow: Sequence[bool],
    probabilities: Floats,
    y: Indices,
    weight: Floats,
    fit: Callable[[Floats, Indices, Floats], Fusion],
) -> Fusion:
    all_voted = probabilities.sum(2).min(1) > 0.5
    enough = not all(narrow) and np.bincount(y[all_voted], minlength=2).min() >= _LEAST_ROWS
    of_all = fit(probabilities[all_voted], y[all_voted], weight[all_voted]) if enough else None
    return BoundedFusion(narrow, fit(probabilities[:, narrow], y, weight), of_all).eval()
