"""A member that models where each class lies, so it also knows a row that is unlike the common class."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.mixture import GaussianMixture
from torch import Tensor, nn

from firmware_bridge.signals import Floats
from training.ensemble.learners.base import FEWEST_AVERAGED, Learner, Soften, Standardise, float32
from training.ensemble.member import Indices

_MOST_ROWS = 4000  # of a class
_MOST_DIRECTIONS = 128  # past it, only the main ones are modelled: a cluster's size is their square


class Offsets(nn.Module):
    """Each row from each cluster's centre, in that cluster's own spreads: rows by clusters by directions."""

    def __init__(self, mixture: GaussianMixture, axes: Floats) -> None:
        """`mixture` was fitted on rows projected onto `axes`."""
        super().__init__()
        roots = mixture.precisions_cholesky_
        self.whiten = nn.Buffer(float32(np.hstack(axes @ roots)))
        self.centres = nn.Buffer(float32(np.einsum("ki,kij->kj", mixture.means_, roots)))

    def forward(self, rows: Tensor) -> Tensor:
        return (rows @ self.whiten).reshape(-1, *self.centres.shape) - self.centres


class _LogDensity(nn.Module):
    """The logarithm of one class's share times its density."""

    def __init__(self, mixture: GaussianMixture, axes: Floats, share: float) -> None:
        super().__init__()
        self.offsets = Offsets(mixture, axes)
        narrowness = np.log(np.einsum("kii->ki", mixture.precisions_cholesky_)).sum(1)
        self.heights = nn.Buffer(float32(np.log(share * mixture.weights_) + narrowness))

    def forward(self, rows: Tensor) -> Tensor:
        offsets: Tensor = self.offsets(rows)
        return (self.heights - (offsets * offsets).sum(2) / 2).logsumexp(1, keepdim=True)


class _DensityShares(nn.Module):
    """Ratios of densities are wildly overconfident, so their logarithms are drawn in."""

    def __init__(self, mixtures: list[_LogDensity]) -> None:
        super().__init__()
        self.mixtures, self.soften = nn.ModuleList(mixtures), Soften()

    def forward(self, rows: Tensor) -> Tensor:
        logs = torch.cat([mixture(rows) for mixture in self.mixtures], 1)
        return torch.softmax(self.soften((logs - logs.amax(1, keepdim=True)) / 2), 1)


@dataclass(eq=False, repr=False, kw_only=True)
class Densities(Learner):
    """A Gaussian mixture for each class. The fewer its rows, the fewer and rounder its clusters.

    A cluster of a few rows would give them away, so there is none. A class that small is taken to lie
    anywhere, more widely than all the rows together.
    """

    max_clusters: int = 8
    random_state: int | None = 0

    def _learn(self, rows: Floats, y: Indices, weight: Floats) -> nn.Module:
        prepare = nn.Sequential(Standardise(rows), Soften())
        points = prepare(torch.tensor(rows)).double().numpy()
        axes = main_axes(points, _MOST_DIRECTIONS)
        order = np.random.default_rng(self.random_state).permutation(len(y))
        mixtures = []
        for label in range(len(self.classes_)):
            own = order[y[order] == label]
            seen = points[own] if len(own) >= FEWEST_AVERAGED else 2 * points[order]
            mixture = self._fit_mixture(seen[:_MOST_ROWS] @ axes)
            mixtures.append(_LogDensity(mixture, axes, float(weight[own].sum() / weight.sum()) + 1e-12))
        return nn.Sequential(prepare, _DensityShares(mixtures))

    def _fit_mixture(self, points: Floats) -> GaussianMixture:
        size = points.shape[1]
        if len(points) < 2:  # scikit-learn wants two
            points = np.resize(points, (2, size))
        clusters = int(np.clip(len(points) // (6 * size + 10), 1, self.max_clusters))
        # This is added to each variance. It is larger where a cluster has few rows for its directions.
        rounding = 0.01 + 0.3 * points.var(0).mean() * size / (size + len(points) / clusters)
        mixture = GaussianMixture(clusters, reg_covar=rounding, max_iter=20, random_state=self.random_state)
        return fit_large_clusters(mixture, points)


def main_axes(points: Floats, count: int) -> Floats:
    """The directions in which centred points vary most, as columns."""
    return np.linalg.eigh(points.T @ points).eigenvectors[:, -count:]


def fit_large_clusters(mixture: GaussianMixture, points: Floats) -> GaussianMixture:
    """Fit a mixture. A cluster of so few rows that it would give them away is dropped, with those rows."""
    with warnings.catch_warnings(action="ignore"):  # The number of iterations is a budget.
        while True:
            cluster_of = mixture.fit_predict(points)
            large = np.bincount(cluster_of, minlength=mixture.n_components) >= FEWEST_AVERAGED
            if large.all() or mixture.n_components == 1:
                return mixture
            mixture.n_components = max(int(large.sum()), 1)
            if large.any():
                points = points[large[cluster_of]]
