"""What the learners share."""

from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from firmware_bridge.signals import Floats
from training.ensemble.member import Member

Labels = NDArray[np.integer[Any]]


class Learner(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier whose fitted form is a torch module, the same one that gets exported."""

    _any_rank = False

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        rows, labels = validate_data(self, X, y, dtype=np.float32, allow_nd=self._any_rank)
        self.classes_, labels = np.unique(labels, return_inverse=True)
        weight = _check_sample_weight(sample_weight, rows, dtype=np.float64, ensure_non_negative=True)
        kept = weight > 0
        self.module_ = self._learn(rows[kept], labels[kept], weight[kept])
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float32, allow_nd=self._any_rank, reset=False)
        return Member("", self.module_).probabilities(rows)

    def predict(self, X: ArrayLike) -> Any:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def for_export(self) -> torch.nn.Module:
        return self.module_

    def _learn(self, rows: Floats, y: Labels, weight: Floats) -> torch.nn.Module:
        raise NotImplementedError
