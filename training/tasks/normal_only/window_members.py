"""One-class members that judge all of a window's statistics together.

They know a signal with several normal states, and channels that should move together, but need more data.
"""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.ensemble import IsolationForest
from sklearn.mixture import GaussianMixture
from sklearn.neural_network import MLPRegressor
from torch import Tensor, nn

from firmware_bridge.signals import Floats
from training.ensemble.learners.base import Standardise, float32
from training.ensemble.learners.density import Offsets, fit_large_clusters, main_axes
from training.tasks.normal_only.surprise import OneClass, Surprise, drift_allowance, independent_rows

_MOST_ROWS = 20_000
_LEAST_SPREAD = 0.05  # of a measure that is a logarithm, or a depth


@dataclass(eq=False, repr=False, kw_only=True)
class _WindowMember(OneClass):
    """Such a member is as unsure of what is usual as it is of the statistic that has drifted most."""

    random_state: int = 0

    def _learn(self, rows: Floats) -> nn.Module:
        rows = rows[:: len(rows) // _MOST_ROWS + 1]
        standardise = Standardise(rows)
        scaled = standardise(torch.tensor(rows))
        measure = self._measure(scaled.double().numpy())
        usual = measure(scaled).double().numpy()[:, None]
        spread = usual.std(0).clip(_LEAST_SPREAD) * drift_allowance(float(independent_rows(rows).min()))
        surprise = Surprise(usual.mean(0), spread, either_side=False)
        return nn.Sequential(standardise, measure, nn.Unflatten(0, (-1, 1)), surprise)

    def _measure(self, rows: Floats) -> nn.Module:
        """A module from standardised rows to one number each, larger for stranger."""
        raise NotImplementedError


@dataclass(eq=False, repr=False, kw_only=True)
class Mixture(_WindowMember):
    """Distance from the nearest of a few Gaussian clusters, along the main directions of the data."""

    clusters: int = 6
    directions: int = 32

    def _measure(self, rows: Floats) -> nn.Module:
        axes = main_axes(rows, self.directions)
        clusters = min(self.clusters, len(rows) // (10 * axes.shape[1]) + 1)
        mixture = GaussianMixture(clusters, reg_covar=0.1, max_iter=30, random_state=self.random_state)
        return nn.Sequential(Offsets(fit_large_clusters(mixture, rows @ axes), axes), _NearestCluster())


class _NearestCluster(nn.Module):
    def forward(self, offsets: Tensor) -> Tensor:
        return ((offsets * offsets).mean(2).amin(1) + 1e-3).log()


@dataclass(eq=False, repr=False, kw_only=True)
class Autoencoder(_WindowMember):
    """How badly a narrow network, trained to copy normal rows, copies this one."""

    width: int = 64
    bottleneck: int = 8
    epochs: int = 30

    def _measure(self, rows: Floats) -> nn.Module:
        network = MLPRegressor(
            hidden_layer_sizes=(self.width, self.bottleneck, self.width),
            learning_rate_init=3e-3,
            max_iter=self.epochs,
            random_state=self.random_state,
        )
        return _CopyError(network.fit(rows.astype(np.float32), rows.astype(np.float32)))


class _CopyError(nn.Module):
    def __init__(self, network: MLPRegressor) -> None:
        super().__init__()
        self.layers = list(zip(map(float32, network.coefs_), map(float32, network.intercepts_), strict=True))

    def forward(self, rows: Tensor) -> Tensor:
        copy = rows
        for index, (weights, bias) in enumerate(self.layers):
            if index:
                copy = copy.relu()
            copy = copy @ weights + bias
        return ((copy - rows).square().mean(1) + 1e-3).log()


@dataclass(eq=False, repr=False, kw_only=True)
class Isolation(_WindowMember):
    """An isolation forest: how few random cuts set a row apart."""

    trees: int = 100

    def _measure(self, rows: Floats) -> nn.Module:
        return Depth(IsolationForest(n_estimators=self.trees, random_state=self.random_state).fit(rows))


class Depth(nn.Module):
    """Walks all trees at once, a level a step. skl2onnx would make a whole subgraph of each tree."""

    def __init__(self, forest: IsolationForest) -> None:
        super().__init__()
        trees = [each.tree_ for each in forest.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children, depths = [], []
        for root, tree in zip(roots, trees, strict=True):
            pairs = np.column_stack([tree.children_left, tree.children_right])
            children.append(root + np.where(pairs < 0, np.arange(len(pairs))[:, None], pairs))  # leaves stay
            size = tree.n_node_samples  # a leaf that still holds several rows stands for a subtree
            rest = 2 * (np.log(np.maximum(size - 1, 1)) + np.euler_gamma) - 2 * (size - 1) / size
            depths.append(tree.compute_node_depths() - 1 + np.where(size > 2, rest, size - 1))
        self.levels = max(1, *(tree.max_depth for tree in trees))
        self.roots, self.children_of = torch.tensor(roots), torch.tensor(np.concatenate(children).ravel())
        self.feature = torch.tensor(np.concatenate([tree.feature for tree in trees]).clip(0))
        self.threshold = float32(np.concatenate([tree.threshold for tree in trees]))
        self.depth = float32(np.concatenate(depths))

    def forward(self, rows: Tensor) -> Tensor:
        nodes = (rows[:, :1] * 0).long() + self.roots
        for _ in range(self.levels):
            right = rows.gather(1, self.feature[nodes]) > self.threshold[nodes]
            nodes = self.children_of[2 * nodes + right.long()]
        return -self.depth[nodes].mean(1)
