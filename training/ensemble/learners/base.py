"""What the learners share. Each is a dataclass, whose fields are its scikit-learn parameters."""

from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
from torch import Tensor, nn

from firmware_bridge.errors import UserError
from firmware_bridge.signals import Floats
from training.ensemble.member import Indices, run_module

# People hand model files out, so the default members store only points that are the mean of this many rows.
FEWEST_AVERAGED = 8


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier that predicts its likeliest class."""

    def predict(self, X: ArrayLike) -> Any:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _number_classes(self, labels: ArrayLike) -> Indices:
        """Set `classes_`, and return each label's place in it."""
        check_classification_targets(labels)
        self.classes_, places = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise UserError(f"y has only one class, {self.classes_[0]}; give examples of at least two")
        return places


class Learner(Classifier):
    """A classifier whose fitted form is a torch module, the same one that gets exported."""

    _any_rank = False  # whether a row may have more than one axis, as a window has

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        rows, labels = validate_data(self, X, y, dtype=np.float32, allow_nd=self._any_rank)
        labels = self._number_classes(labels)
        weight = _check_sample_weight(sample_weight, rows, dtype=np.float64, ensure_non_negative=True)
        kept = slice(None) if weight.all() else weight > 0  # a mask would copy the rows
        module = self._learn(rows[kept], labels[kept], weight[kept]).requires_grad_(False)
        # A table is cheap enough for float64, where rounding does not vary with the size of the batch.
        self._dtype = torch.float64 if rows.ndim == 2 else torch.float32
        self.module_ = module.to(self._dtype)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float32, allow_nd=self._any_rank, reset=False)
        return run_module(self.module_, rows, self._dtype)

    def for_export(self) -> nn.Module:
        return self.module_

    def _learn(self, rows: Floats, y: Indices, weight: Floats) -> nn.Module:
        """A module from rows to probabilities. `y` counts from 0, and every weight is positive."""
        raise NotImplementedError


class Standardise(nn.Module):
    """Centres and scales along axis 1: each feature of a table, or each channel of (rows, channels, time)."""

    def __init__(self, rows: Floats, weight: Floats | None = None) -> None:
        """Only a table's rows can have weights."""
        super().__init__()
        if weight is None:
            others = (0, *range(2, rows.ndim))
            mean = rows.mean(others, np.float64, keepdims=True)
            spread = rows.std(others, np.float64, keepdims=True)
        else:
            first = rows[:1].astype(np.float64)  # Measured from it, a constant column has no rounding error.
            mean = first + np.average(rows - first, 0, weight, keepdims=True)
            spread = np.sqrt(np.average((rows - mean) ** 2, 0, weight, keepdims=True))
        self.mean = nn.Buffer(float32(mean))
        self.scale = nn.Buffer(float32(1 / np.where(spread > 1e-30, spread, 1)))

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) * self.scale


class Soften(nn.Module):
    """Leaves standardised values near 0 as they are, and draws far ones in: 2 asinh(x / 2)."""

    def forward(self, rows: Tensor) -> Tensor:
        half = (rows.abs() / 2).clamp(max=1e15)  # torch cannot export asinh itself
        return 2 * rows.sign() * (half + (half * half + 1).sqrt()).log()


def float32(values: ArrayLike) -> Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float32)


def thin(y: Indices, most: int, seed: int | None) -> Indices:
    """The indices of at most `most` rows. The common classes give rows up first."""
    counts = np.bincount(y)
    kept_by_quota = np.minimum(counts, np.arange(1, most + 1)[:, None]).sum(axis=1)
    quota = max(np.count_nonzero(kept_by_quota <= most), 1)  # the most rows that a class may keep
    random = np.random.default_rng(seed)
    picks = [random.permutation(np.flatnonzero(y == label))[:quota] for label in range(len(counts))]
    return np.sort(np.concatenate(picks))
