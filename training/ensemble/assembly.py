"""Turns the classifier's `members` and `sampling` arguments into a list of named members."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted
from torch import nn

from firmware_bridge.errors import UserError
from firmware_bridge.signals import Floats
from training.ensemble.member import Member
from training.ensemble.registry import DEFAULT_MEMBERS, make_member


def assemble(members: Any, sampling: Any, seed: int) -> list[Member]:
    """Each member on each kind of sampling. One that came fitted appears once, frozen."""
    samplings = [sampling] if isinstance(sampling, str) else list(sampling)
    assembled = []
    for name, given in _named(DEFAULT_MEMBERS if members is None else members):
        if not isinstance(given, str | nn.Module) and not hasattr(given, "predict_proba"):
            raise UserError(f"member {name!r} gives no probabilities; wrap it in CalibratedClassifierCV")
        if is_fitted(given):
            assembled.append(Member(name, given if isinstance(given, nn.Module) else FrozenEstimator(given)))
            continue
        for kind in samplings:
            full_name = name if kind == "original" else f"{name}+{kind}"
            assembled.append(Member(full_name, make_member(given, sampling=kind, seed=seed)))
    if not assembled:
        raise UserError("there are no members; give at least one, or None for the default set")
    return with_unique_names(assembled)


def with_unique_names(members: list[Member]) -> list[Member]:
    """A second member called `svm` becomes `svm-2`, and so on."""
    named: dict[str, Member] = {}
    for member in members:
        name, number = member.name, 1
        while name in named:
            number += 1
            name = f"{member.name}-{number}"
        named[name] = member._replace(name=name)
    return list(named.values())


def check_fitted(member: Member, classes: Any, columns: Any, rows: Floats) -> None:
    """A member that came fitted must know the same classes and columns as the ensemble."""
    if not member.came_fitted:
        return
    for what, attribute, ours in ("classes", "classes_", classes), ("columns", "feature_names_in_", columns):
        theirs = getattr(member.estimator, attribute, ours)
        if ours is not None and not np.array_equal(theirs, ours):
            raise UserError(
                f"member {member.name!r} was fitted on the {what} {theirs.tolist()}; give the same"
            )
    outputs = member.probabilities(rows)
    if outputs.shape != (len(rows), len(classes)) or not np.allclose(outputs.sum(axis=1), 1, atol=1e-3):
        raise UserError(
            f"member {member.name!r} does not give a probability for each of {len(classes)} classes; "
            "end it with a softmax, or train it through TorchClassifier"
        )


def is_fitted(estimator: Any) -> bool:
    if not hasattr(estimator, "fit"):
        return isinstance(estimator, nn.Module)
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def map_estimators(members: Any, change: Callable[[Any], Any]) -> Any:
    """`members` in the same layout, with everything in it changed."""
    if isinstance(members, Mapping):
        return {name: change(each) for name, each in members.items()}
    if isinstance(members, Member):
        return members._replace(estimator=change(members.estimator))
    if isinstance(members, list | tuple):
        return type(members)(map_estimators(each, change) for each in members)
    return change(members)


def _named(members: Any) -> list[tuple[str, Any]]:
    if isinstance(members, Mapping):
        members = list(members.items())
    if not isinstance(members, list | tuple):
        members = [members]
    return [
        (str(each[0]), each[1]) if isinstance(each, tuple | list) else (_name(each), each) for each in members
    ]


def _name(member: Any) -> str:
    if isinstance(member, Pipeline):
        return _name(member[-1])
    return member if isinstance(member, str) else type(member).__name__.removesuffix("Classifier").lower()
