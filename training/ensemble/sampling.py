"""Balances the classes inside `fit`, so that sampled rows never reach a held-out fold."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from firmware_bridge.errors import unknown
from firmware_bridge.signals import Floats
from training.ensemble.folds import fit_weighted
from training.ensemble.learners.base import Classifier

SAMPLERS = ("original", "under", "smote")


@dataclass(eq=False, repr=False)
class Sampled(Classifier):
    """A classifier trained on randomly under-sampled or SMOTE data. Calibration undoes the shifted prior."""

    estimator: Any
    sampling: str = "under"
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        from imblearn.over_sampling import SMOTE, RandomOverSampler
        from imblearn.under_sampling import RandomUnderSampler

        rows, labels = validate_data(self, X, y, allow_nd=True)
        labels = self._number_classes(labels)
        counts = np.bincount(labels)
        if self.sampling == "under":
            sampler = RandomUnderSampler(random_state=self.random_state)
        elif self.sampling != "smote":
            raise unknown("sampling", self.sampling, SAMPLERS[1:])
        elif counts.min() > 1:
            sampler = SMOTE(k_neighbors=min(5, int(counts.min()) - 1), random_state=self.random_state)
        else:  # a lone row has no neighbour to move towards
            sampler = RandomOverSampler(random_state=self.random_state)
        sampled, sampled_labels = sampler.fit_resample(rows.reshape(len(rows), -1), labels)

        weight = None
        if sample_weight is not None:
            given = _check_sample_weight(sample_weight, rows, dtype=np.float64)
            usual = np.bincount(labels, given) / counts  # what a synthetic row of each class weighs
            picks = getattr(sampler, "sample_indices_", None)
            weight = np.append(given, usual[sampled_labels[len(rows) :]]) if picks is None else given[picks]
        sampled = sampled.reshape(-1, *rows.shape[1:])
        self.estimator_ = fit_weighted(clone(self.estimator), sampled, self.classes_[sampled_labels], weight)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(self.estimator_.predict_proba(validate_data(self, X, allow_nd=True, reset=False)))

    def for_export(self) -> Any:
        return self.estimator_
