"""Members that compare a row with stored points. Each stores a bounded number, so its cost is bounded too."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.svm import SVC
from torch import Tensor, nn

from firmware_bridge.signals import Floats
from training.ensemble.learners.base import FEWEST_AVERAGED, Learner, Soften, Standardise, float32, thin
from training.ensemble.member import Indices

_MOST_FITTED = 20_000  # Rows further from the boundary than this many others would not change the fit.
_NEWTON_STEPS = 5
_WIDTH_ROWS = 300  # The median distance among this many rows is close enough to that among all.


class _Kernel(nn.Module):
    """A weighted sum of a row's likeness to each stored point, for each class."""

    def __init__(self, stored: Tensor, duals: Tensor, bias: Tensor, *, gaussian: bool = False) -> None:
        super().__init__()
        self.gaussian = gaussian
        self.twice, self.norms = nn.Buffer((-2 * stored.T).contiguous()), nn.Buffer(stored.square().sum(1))
        self.duals: Tensor = nn.Buffer(duals)
        self.bias = nn.Buffer(bias)

    def squared_distances(self, rows: Tensor) -> Tensor:
        squares = torch.addmm(self.norms, rows, self.twice).add_(rows.square().sum(1, keepdim=True))
        return squares.clamp_(0, 40 if self.gaussian else 1600)  # further off, exp() gives slow denormals

    def likeness(self, rows: Tensor) -> Tensor:
        if self.gaussian:
            return self.squared_distances(rows).neg_().exp_()
        distances = self.squared_distances(rows).sqrt_()
        return distances.neg().exp_().mul_(distances.add_(1))  # Matern 3/2

    def forward(self, rows: Tensor) -> Tensor:
        return self.likeness(rows) @ self.duals + self.bias


class _Project(nn.Module):
    """Scales each feature (by a vector), or mixes them (by a matrix)."""

    def __init__(self, metric: Tensor) -> None:
        super().__init__()
        self.metric = nn.Buffer(metric)

    def forward(self, rows: Tensor) -> Tensor:
        return rows * self.metric if self.metric.ndim == 1 else rows @ self.metric


class _Probabilities(nn.Module):
    """A softmax of margins, for calibration to scale. With two classes there is one margin."""

    def forward(self, margins: Tensor) -> Tensor:
        if int(margins.shape[1]) == 1:
            margins = torch.cat([-margins, margins], 1)
        return torch.softmax(2 * margins, -1)


def _signs(y: Indices, classes: int) -> Tensor:
    """Each class against the rest, as 1 and -1. Two classes need only one column."""
    signs = 2 * torch.eye(classes)[torch.tensor(y)] - 1
    return signs[:, 1:] if classes == 2 else signs


@dataclass(eq=False, repr=False, kw_only=True)
class SupportVectors(Learner):
    """libsvm's radial-basis SVM on standardised rows. `gamma` is relative to 1 / features."""

    C: float = 3.0
    gamma: float = 1.0
    tol: float = 1e-3
    max_rows: int = 5000
    random_state: int | None = 0

    def _learn(self, rows: Floats, y: Indices, weight: Floats) -> nn.Module:
        scale = torch.tensor([(self.gamma / rows.shape[1]) ** 0.5])
        prepare = nn.Sequential(Standardise(rows, weight), _Project(scale))
        kept = thin(y, self.max_rows, self.random_state)
        points, signs = prepare(torch.tensor(rows[kept])), _signs(y[kept], len(self.classes_))
        duals, bias = np.zeros(signs.shape, np.float32), np.zeros(signs.shape[1], np.float32)
        for column, sides in enumerate(signs.T.numpy()):
            machine = SVC(C=self.C, gamma=1.0, tol=self.tol).fit(points.numpy(), sides, weight[kept])
            duals[machine.support_, column], bias[column] = machine.dual_coef_[0], machine.intercept_[0]
        support = duals.any(axis=1)
        kernel = _Kernel(points[support], torch.tensor(duals[support]), torch.tensor(bias), gaussian=True)
        return nn.Sequential(prepare, kernel, _Probabilities())


@dataclass(eq=False, repr=False, kw_only=True)
class KernelMachine(Learner):
    """A kernel classifier that learns which directions matter, and stores no training row.

    Each of `rounds` fits a kernel ridge regression, then stretches the features by the mean outer product of
    its gradients, as a recursive feature machine does. `mixing` is 0 to rescale features one by one, and up
    to 1 to combine them. These fits see up to `max_rows`. The last fit minimises the squared hinge loss, and
    keeps only centres: each is the mean of several neighbouring rows near the boundary.
    """

    rounds: int = 1
    mixing: float = 0.0
    ridge: float = 0.1
    width: float = 0.4  # relative to the median distance between rows
    max_rows: int = 2000
    max_centres: int = 400
    random_state: int | None = 0

    def _learn(self, rows: Floats, y: Indices, weight: Floats) -> nn.Module:
        prepare = nn.Sequential(Standardise(rows), Soften())
        points, signs = prepare(torch.tensor(rows)), _signs(y, len(self.classes_))
        shares = float32(weight / weight.mean())
        slack, bias = (self.ridge / shares).clamp(min=0.01), shares @ signs / len(signs)
        kept = torch.tensor(thin(y, self.max_rows, self.random_state))

        project = self._fit_width(torch.ones(rows.shape[1]), points[kept])
        for _ in range(self.rounds):
            kernel = _ridge(project(points[kept]), signs[kept], slack[kept], bias)
            project = self._fit_width(self._metric(kernel, project, points[kept]), points[kept])
        points = project(points)
        kernel = _ridge(points[kept], signs[kept], slack[kept], bias)

        # The rows nearest the boundary, or furthest on its wrong side, give the centres and the last fit.
        margins = (torch.cat([kernel(batch) for batch in points.split(1024)]) * signs).amin(1)
        nearest = margins.argsort(stable=True)[:_MOST_FITTED]
        pooled = nearest[: (self.max_centres - 1) * FEWEST_AVERAGED]
        labels = torch.tensor(y)[pooled]
        centres = [centre for label in np.unique(y) for centre in _centres(points[pooled[labels == label]])]
        stored = torch.stack([points.mean(0), *centres])
        kernel = _hinge(stored, points[nearest], signs[nearest], slack[nearest], bias)
        return nn.Sequential(prepare, project, kernel, _Probabilities())

    def _fit_width(self, metric: Tensor, points: Tensor) -> _Project:
        """The metric, scaled so that the median distance between points is 1 / `width`."""
        distances = torch.pdist(_Project(metric)(points[:: math.ceil(len(points) / _WIDTH_ROWS)]))
        apart = distances[distances > 1e-6]
        return _Project(metric / (self.width * apart.median()) if len(apart) else metric)

    def _metric(self, kernel: _Kernel, project: _Project, points: Tensor) -> Tensor:
        """The root of the mean outer product of the kernel's gradients, or of its diagonal."""
        stored = project(points)
        slopes = kernel.squared_distances(stored).sqrt_().neg_().exp_()
        products = torch.zeros(points.shape[1], points.shape[1])
        for duals in kernel.duals.T:
            pulls = slopes @ (stored * duals[:, None]) - (slopes @ duals)[:, None] * stored
            gradients = project(pulls - pulls.mean(0))  # the metric is symmetric
            products += gradients.T @ gradients
        sizes = products.diagonal() + 1e-30
        if not self.mixing:
            return (sizes / sizes.max()).sqrt()
        blend = self.mixing * products + (1 - self.mixing) * sizes.diag()
        values, vectors = torch.linalg.eigh(blend.double() / sizes.max())
        root: Tensor = (vectors * values.clamp(min=0).sqrt()) @ vectors.T
        return root.float()


def _ridge(stored: Tensor, targets: Tensor, slack: Tensor, bias: Tensor) -> _Kernel:
    kernel = _Kernel(stored, torch.zeros_like(targets), bias)
    gram = kernel.likeness(stored)
    gram.diagonal().add_(slack)
    factor, failed = torch.linalg.cholesky_ex(gram)
    if failed:  # Rounding can spoil the matrix's definiteness where rows lie very far out.
        kernel.duals = torch.linalg.solve(gram, targets - bias)
    else:
        kernel.duals = torch.cholesky_solve(targets - bias, factor)
    return kernel


def _centres(points: Tensor) -> list[Tensor]:
    """The means of groups of neighbours, outermost first. No row is in two, so none can be solved for."""
    distances = torch.cdist(points, points)
    free = torch.ones(len(points), dtype=torch.bool)
    centres = []
    for row in distances.mean(1).argsort(descending=True, stable=True).tolist():
        if free[row] and free.sum() >= FEWEST_AVERAGED:
            group = distances[row].where(free, torch.inf).topk(FEWEST_AVERAGED, largest=False).indices
            free[group] = False
            centres.append(points[group].mean(0))
    return centres


def _hinge(stored: Tensor, points: Tensor, signs: Tensor, slack: Tensor, bias: Tensor) -> _Kernel:
    """Newton steps on the squared hinge loss: each is a ridge regression on the rows inside the margin."""
    kernel = _Kernel(stored, torch.zeros(len(stored), signs.shape[1]), bias)
    # In this basis the kernel's norm is the plain one, and float32 is enough for the solver.
    values, vectors = torch.linalg.eigh(kernel.likeness(stored).double())
    basis = (vectors / (values.clamp(min=0) + 1e-3).sqrt()).float()
    features = kernel.likeness(points) @ basis
    for column, sides in enumerate(signs.T):
        margins = torch.zeros(len(points))
        for _ in range(_NEWTON_STEPS):
            inside = margins < 1
            if not inside.any():
                break
            weighted = features[inside].T / slack[inside]
            curvature = weighted @ features[inside] + torch.eye(len(stored))
            slopes = torch.linalg.solve(curvature, weighted @ (sides[inside] - bias[column]))
            margins = (features @ slopes + bias[column]) * sides
            kernel.duals[:, column] = basis @ slopes
    return kernel
