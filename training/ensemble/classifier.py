"""The ensemble as a scikit-learn classifier."""

from collections.abc import Mapping
from copy import copy
from dataclasses import KW_ONLY, dataclass
from math import ceil
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import (
    _check_sample_weight,
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

from firmware_bridge.errors import UserError, unknown
from firmware_bridge.signals import Floats
from training.ensemble import assembly
from training.ensemble.folds import fit_out_of_fold
from training.ensemble.fusion import WEIGHTINGS, fit_fusion, needs_fitting
from training.ensemble.learners.base import Classifier
from training.ensemble.member import Indices

_EXAMPLES = 256  # training rows that are kept, on which `export` checks the graph
_RARE_COPIES = 8  # a row with more copies than this is a common case, which new data will hold too


@dataclass(eq=False, repr=False)
class FuncBaggingClassifier(Classifier):
    """Classifiers of different kinds, calibrated and fused by their confidence.

    Parameters
    ----------
    members : list or dict, optional
        Names from `training.ensemble.registry.MEMBERS`, classifiers, or (name, classifier) pairs. One that
        is already fitted is used as it is, and so is a torch module that gives probabilities: pass `fit`
        other rows than they were trained on.
    weighting : str
        "auto", "tan", "sec", "fractional", "learned", "mean", "vote", "fixed" or "stacking".
    calibrate : bool
        Whether to calibrate each member on its out-of-fold probabilities.
    sampling : str or list of str
        "original", "under" or "smote". With several, each member is trained once on each.
    class_weight : dict or "balanced", optional
        Instance weights by class, for the members and the fusion.
    costs : dict or array, optional
        The cost of missing each class, or a matrix of true by predicted class. `predict` then gives the
        class with the least expected cost; probabilities do not change.
    folds : int
        How many folds give the out-of-fold probabilities.
    n_jobs : int, optional
        How many members and folds joblib fits at once.
    random_state : int, RandomState or None
        Seeds the folds, the sampling, and members that have no seed of their own.

    Attributes
    ----------
    members_ : list of Member
        The names and fitted estimators.
    fusion_ : Fusion
        The torch module that calibrates and fuses.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> FuncBaggingClassifier(["svm", "bayes"], weighting="sec").fit(X, y).predict(X[::50])
    array([0, 1, 2])
    """

    members: Any = None
    _: KW_ONLY
    weighting: str = "auto"
    calibrate: bool = True
    sampling: Any = "original"
    class_weight: Any = None
    costs: Any = None
    folds: int = 5
    n_jobs: int | None = None
    random_state: Any = 0

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Rows that share a value in `groups` (a person, a vehicle) are never split between folds."""
        if self.weighting not in WEIGHTINGS:
            raise unknown("weighting", str(self.weighting), WEIGHTINGS)
        rows, labels = validate_data(self, X, y, dtype=np.float32, ensure_all_finite=False)
        check_consistent_length(rows, groups)
        weight = _check_sample_weight(sample_weight, rows, dtype=np.float64, ensure_non_negative=True)
        kept = weight > 0
        labels = self._number_classes(labels[kept])
        self.costs_ = _cost_matrix(self.costs, self.classes_)

        owners = np.zeros(len(rows), int) if groups is None else np.unique(groups, return_inverse=True)[1]
        rows, labels, owners, weight = _merge_copies(_finite(rows)[kept], labels, owners[kept], weight[kept])
        weight *= compute_class_weight(
            self.class_weight, classes=self.classes_, y=self.classes_[labels], sample_weight=weight
        )[labels]
        shares = None if np.ptp(weight) == 0 else weight / weight.mean()

        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        members = assembly.assemble(self.members, self.sampling, seed)
        for member in members:
            assembly.check_fitted(member, self.classes_, getattr(self, "feature_names_in_", None), rows[:2])
        self.members_, unseen = fit_out_of_fold(
            members,
            {"features": rows},
            labels,
            groups=None if groups is None else owners,
            folds=self.folds if needs_fitting(self.weighting, self.calibrate) else [],
            sample_weight=shares,
            seed=seed,
            n_jobs=self.n_jobs,
        )
        self.fusion_ = fit_fusion(
            unseen,
            labels,
            weighting=self.weighting,
            calibrate=self.calibrate,
            sample_weight=shares,
            seed=seed,
        )
        self.examples_ = rows[:: ceil(len(rows) / _EXAMPLES)].copy()
        return self

    def member_probabilities(self, X: ArrayLike) -> Floats:
        """What each member says before calibration: rows by members by classes."""
        check_is_fitted(self, "fusion_")
        rows = _finite(validate_data(self, X, dtype=np.float32, ensure_all_finite=False, reset=False))
        return np.stack([member.probabilities(rows) for member in self.members_], axis=1)

    def explain(self, X: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """The scores, and the calibrated probabilities and weights of the members behind them."""
        probabilities = self.member_probabilities(X)
        return self.fusion_.predict(probabilities)

    def predict_proba(self, X: ArrayLike) -> Floats:
        return self.explain(X)[0]

    def predict(self, X: ArrayLike) -> Any:
        scores = self.predict_proba(X)
        best = scores.argmax(axis=1) if self.costs is None else (scores @ self.costs_).argmin(axis=1)
        return self.classes_[best]

    def __sklearn_clone__(self) -> Self:
        """A clone keeps the members that came fitted, where scikit-learn's own would reset them."""
        bare = copy(self)
        bare.members = None
        twin: Self = BaseEstimator.__sklearn_clone__(bare)
        twin.members = assembly.map_estimators(
            self.members, lambda each: each if assembly.is_fitted(each) else clone(each, safe=False)
        )
        return twin


def _finite(rows: Floats) -> Floats:
    """The device's float32 values, held as float64 so that a row's result does not vary with its batch."""
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise UserError(
            f"X has NaN or infinity in row {row}, column {column}; drop such rows, or impute the values"
        )
    return rows.astype(np.float64)


def _merge_copies(
    rows: Floats, y: Indices, groups: Indices, weight: Floats
) -> tuple[Floats, Indices, Indices, Floats]:
    """Sort the rows, and make a few copies of one into a heavier row, which cannot leak between folds."""
    distinct, which, copies = np.unique(
        np.column_stack([rows, y, groups]), axis=0, return_inverse=True, return_counts=True
    )
    repeats = np.where(copies > _RARE_COPIES, copies, 1)
    table, weight = distinct.repeat(repeats, axis=0), (np.bincount(which, weight) / repeats).repeat(repeats)
    return np.ascontiguousarray(table[:, :-2]), table[:, -2].astype(int), table[:, -1].astype(int), weight


def _cost_matrix(costs: Any, classes: Any) -> Floats:
    """True class by predicted class."""
    if isinstance(costs, Mapping):
        if strays := costs.keys() - set(classes.tolist()):
            raise UserError(f"costs name {strays.pop()!r}, which is not a class; use {classes.tolist()}")
        costs = [costs.get(label, 1) for label in classes.tolist()]
    count = len(classes)
    matrix = np.ones(count) if costs is None else np.asarray(costs, np.float64)
    if matrix.shape == (count,):
        matrix = matrix[:, None] * (1 - np.eye(count))
    if matrix.shape != (count, count) or not np.isfinite(matrix).all():
        raise UserError(
            f"costs do not fit {count} classes; give {count} numbers, or a {count} x {count} matrix"
        )
    if not (matrix + np.eye(count) > matrix.diagonal()[:, None]).all():
        raise UserError("a mistake costs no more than the right answer; give every mistake a higher cost")
    return matrix
