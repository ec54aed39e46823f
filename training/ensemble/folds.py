"""Fits members, and gets each one's probabilities for rows that it never saw."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from firmware_bridge.errors import UserError
from firmware_bridge.signals import Floats
from training.ensemble.member import Indices, Member
from training.ensemble.threads import one_thread

Split = tuple[Indices, Indices]  # the rows to train on, and the rows to hold out


def make_folds(y: Indices, groups: ArrayLike | None = None, *, folds: int = 5, seed: int = 0) -> list[Split]:
    """Stratified folds that keep each group whole; fewer of them where rows or groups are few."""
    if folds < 2:
        raise UserError(f"{folds} folds hold nothing out; use 2 or more")
    counts = np.unique(y, return_counts=True)[1]
    if (counts > 1).sum() < 2:
        raise UserError("too few examples: a class has only 1 sample; give at least 2 different ones of each")
    if counts.min() == 1:
        warnings.warn("a class has only 1 sample, too few to calibrate; give at least 2", stacklevel=2)
    splitter, most = StratifiedKFold, int(counts[counts > 1].min())
    if groups is not None:
        groups = np.unique(np.asarray(groups), return_inverse=True)[1]
        splitter, most = StratifiedGroupKFold, min(int(groups.max()) + 1, int(counts.max()))
        if min(len(np.unique(groups[y == label])) for label in np.unique(y)) < 2:
            raise UserError("a class occurs in only one group, so it cannot be held out; add another group")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a class rarer than the folds
        splits = splitter(min(folds, most), shuffle=True, random_state=seed).split(y, y, groups)
        return [(train, held) for train, held in splits if len(held)]


def fit_out_of_fold(
    members: Sequence[Member],
    views: Mapping[str, Floats],
    y: Indices,
    *,
    groups: ArrayLike | None = None,
    folds: int | Sequence[Split] = 5,
    sample_weight: Floats | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> tuple[list[Member], Floats]:
    """The members fitted on all rows, and out-of-fold probabilities (rows, members, classes).

    `y` counts from 0. Torch modules and frozen estimators are taken as fitted, on other rows than these.
    `folds` is their number, or the splits themselves. A row that none holds out has NaN for probabilities.
    """
    splits = folds if isinstance(folds, Sequence) else make_folds(y, groups, folds=folds, seed=seed)
    training_rows = [np.arange(len(y)), *(train for train, _ in splits)]
    fitted = fit_members(members, views, y, training_rows, sample_weight, n_jobs)
    final = list(islice(fitted, len(members)))
    probabilities = np.full((len(y), len(members), y.max() + 1), np.nan)
    for member, ((train, held), index) in zip(fitted, product(splits, range(len(members))), strict=True):
        known = np.unique(y if member.came_fitted else y[train])
        probabilities[held, index] = 0
        with one_thread():
            probabilities[held[:, None], index, known] = member.probabilities(views[member.view][held])
    return final, probabilities


def fit_members(
    members: Sequence[Member],
    views: Mapping[str, Floats],
    y: Indices,
    training_rows: Sequence[Indices],
    weight: Floats | None = None,
    n_jobs: int | None = None,
) -> Iterator[Member]:
    """Every member fitted on the first set of rows, then every member on the next, and so on."""
    fitted: Iterator[Member] = Parallel(n_jobs, return_as="generator")(
        delayed(_fit)(member, views[member.view], y, weight, rows)
        for rows, member in product(training_rows, members)
    )
    return fitted


def fit_weighted(estimator: Any, rows: Floats, y: Indices, weight: Floats | None) -> Any:
    """Fit, with row weights if the learner takes any. Otherwise they reach it through its calibration."""
    learner, prefix = estimator, ""
    while isinstance(learner, Pipeline):
        name, learner = learner.steps[-1]
        prefix += f"{name}__"
    weighted = weight is not None and has_fit_parameter(learner, "sample_weight")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # iterations are a budget
        return estimator.fit(rows, y, **({f"{prefix}sample_weight": weight} if weighted else {}))


@one_thread()
def _fit(member: Member, view: Floats, y: Indices, weight: Floats | None, rows: Indices) -> Member:
    if member.came_fitted:
        return member
    part = None if weight is None else weight[rows]
    try:
        return member._replace(estimator=fit_weighted(clone(member.estimator), view[rows], y[rows], part))
    except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise UserError(f"member {member.name!r} cannot be trained ({cause}); check its settings") from error
