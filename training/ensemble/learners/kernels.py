"""Members that compare a row with stored ones. Each stores a bounded number, so its cost is bounded too."""

import numpy as np
import torch
from sklearn.svm import SVC
from torch import Tensor, nn

from firmware_bridge.signals import Floats
from training.ensemble.learners.base import Labels, Learner
from training.ensemble.learners.network import Standardise


def thin(y: Labels, weight: Floats, most: int, seed: int | None) -> tuple[Labels, Floats]:
    """At most `most` rows, taken from the common classes first, and weights that keep each class's total."""
    counts = np.bincount(y)
    quota = np.searchsorted(np.minimum(counts, np.arange(1, most + 1)[:, None]).sum(axis=1), most, "right")
    random = np.random.default_rng(seed)
    picks = [random.permutation(np.flatnonzero(y == label))[: max(quota, 1)] for label in range(len(counts))]
    kept = np.sort(np.concatenate(picks))
    return kept, weight[kept] * np.bincount(y, weight)[y[kept]] / np.bincount(y[kept], weight[kept])[y[kept]]


class _Distances(nn.Module):
    """Squared distances from each row to each stored row."""

    def __init__(self, stored: Tensor) -> None:
        super().__init__()
        self.twice, self.norms = (-2 * stored.T).contiguous(), stored.square().sum(1)

    def forward(self, rows: Tensor) -> Tensor:
        return (rows @ self.twice + self.norms + rows.square().sum(1, keepdim=True)).clamp(min=0)


class SupportVectors(Learner):
    """A radial-basis SVM for each class. The probabilities are a softmax of margins, for calibration to scale."""

    def __init__(
        self, *, C: float = 3.0, gamma: float = 1.0, max_rows: int = 5000, random_state: int | None = 0
    ) -> None:
        self.C = C
        self.gamma = gamma  # times 1 / features, on standardised rows
        self.max_rows = max_rows
        self.random_state = random_state

    def _learn(self, rows: Floats, y: Labels, weight: Floats) -> nn.Module:
        standardise, gamma = Standardise(rows), self.gamma / rows.shape[1]
        kept, _ = thin(y, weight, self.max_rows, self.random_state)
        points, y, weight = standardise(torch.tensor(rows[kept])), y[kept], weight[kept] / weight.mean()
        classes = len(self.classes_)
        duals, bias = np.zeros((len(y), classes), np.float32), np.zeros(classes, np.float32)
        for label in range(classes == 2, classes):  # two classes need only one machine
            machine = SVC(C=self.C, gamma=gamma).fit(points.numpy(), y == label, weight)
            duals[machine.support_, label], bias[label] = machine.dual_coef_[0], machine.intercept_[0]
        support = duals.any(axis=1)
        margins = _Margins(points[support], gamma, torch.tensor(2 * duals[support]), torch.tensor(2 * bias))
        return nn.Sequential(standardise, margins, nn.Softmax(-1))


class _Margins(nn.Module):
    def __init__(self, stored: Tensor, gamma: float, duals: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.distances, self.gamma, self.duals, self.bias = _Distances(stored), gamma, duals, bias

    def forward(self, rows: Tensor) -> Tensor:
        margins: Tensor = (self.distances(rows) * -self.gamma).clamp(min=-50).exp() @ self.duals + self.bias
        return margins
