"""Exports a classifier of table rows: a model whose window is one row."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from edge.core.card import Card, Level, Policy
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Floats
from training.datasets.labels import events_among, meanings
from training.ensemble.classifier import FuncBaggingClassifier
from training.ensemble.fusion import Fusion
from training.ensemble.learners.base import float32
from training.ensemble.member import Member
from training.graph.model import write_model

_ODDS = {"low": 4.0, "normal": 1.0, "high": 0.25}  # each sensitivity scales the odds that an alert needs
_MOST_COLUMNS = 4096


def export(
    classifier: Any,
    path: str | Path,
    *,
    name: str | None = None,
    event: Any = None,
    channels: Sequence[str] | None = None,
    examples: ArrayLike | None = None,
) -> Path:
    """Write a fitted FuncBaggingClassifier, or a Pipeline or search that ends in one, as a model file.

    `event` is the one of two classes that raises an alert, where the labels do not make that plain.
    `channels` name the columns; by default they are the fitted feature names, or x0, x1 and so on. The
    graph is checked on `examples`, which only a Pipeline that cannot be run backwards needs.
    """
    check_is_fitted(classifier)
    whole = getattr(classifier, "best_estimator_", classifier)
    *steps, ensemble = [step for _, step in whole.steps] if isinstance(whole, Pipeline) else [whole]
    if not isinstance(ensemble, FuncBaggingClassifier):
        raise UserError(
            f"cannot export a {type(ensemble).__name__}; make it a member of a FuncBaggingClassifier"
        )
    steps = [step for step in steps if hasattr(step, "transform")]
    rows = _untransform(steps, ensemble.examples_) if examples is None else np.asarray(examples, np.float64)
    if rows.ndim != 2 or not len(rows):
        raise UserError("examples is not a table of rows; pass some rows as examples=X")
    if channels is None:
        channels = getattr(whole, "feature_names_in_", [f"x{index}" for index in range(rows.shape[1])])
    if not len(channels) == len(set(channels)) == rows.shape[1] <= _MOST_COLUMNS:
        raise UserError(f"give each of the {rows.shape[1]} columns its own name, and {_MOST_COLUMNS} at most")

    classes, costs, fusion = ensemble.classes_.tolist(), ensemble.costs_, ensemble.fusion_
    binary = len(classes) == 2
    if event is not None and not binary:
        raise UserError(
            f"a model of {len(classes)} classes reports them and raises no alert; leave out event="
        )
    if binary and _event_position(classes, event) == 0:  # The device alerts on the last class.
        classes, costs, fusion = classes[::-1], costs[::-1, ::-1], _ReversedClasses(fusion)
    card = Card(
        name=name or "table",
        signal="table",
        channels=tuple(map(str, channels)),
        units=("",) * len(channels),
        rate=1.0,
        window=1,
        hop=1,
        classes=tuple(map(str, classes)),
        members=tuple(member.name for member in ensemble.members_),
        fusion=fusion.name,
        policy=_policy(costs) if binary else None,
    )
    return write_model(
        path,
        card,
        front=_RowFeatures(),
        members=[member._replace(estimator=_PipelineMember(steps, member)) for member in ensemble.members_],
        fusion=fusion,
        examples=rows[:, None],
        back=None if binary or ensemble.costs is None else _ExpectedCosts(costs),
    )


def _event_position(classes: list[Any], event: Any) -> int:
    """Which of two classes raises the alert, by the rule that `edgefuse train` uses."""
    if event is None:
        names = list(meanings(map(str, classes), "event").values())
        events = events_among(set(names))
        if len(set(names)) == 2 and events:
            return names.index(events.pop())
    elif event in classes:
        return classes.index(event)
    first, second = classes
    cause = "the labels do not say which class is the event" if event is None else f"{event!r} is not a class"
    raise UserError(f"{cause}; pass event={first!r} or event={second!r}, whichever should raise an alert")


class _ReversedClasses(Fusion):
    def __init__(self, fusion: Fusion) -> None:
        super().__init__(fusion.name, fusion.calibration, fusion.rule)

    def forward(self, probabilities: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scores, calibrated, weights = super().forward(probabilities)
        return scores.flip(-1), calibrated.flip(-1), weights


class _PipelineMember(NamedTuple):
    """A member as the classifier feeds it, behind a Pipeline's transformers. The graph has them once."""

    steps: list[Any]
    member: Member

    def predict_proba(self, rows: Floats) -> Floats:
        for step in self.steps:
            rows = step.transform(np.asarray(rows, np.float64))
        return self.member.probabilities(np.asarray(rows, np.float32).astype(np.float64))

    def for_export(self) -> Any:
        return make_pipeline(*self.steps, self.member.estimator) if self.steps else self.member.estimator


class _RowFeatures(nn.Module):
    def forward(self, windows: Tensor) -> dict[str, Tensor]:
        return {"features": windows.flatten(1)}


class _ExpectedCosts(nn.Module):
    def __init__(self, costs: Floats) -> None:
        super().__init__()
        self.costs = float32(costs)

    def forward(self, views: dict[str, Tensor], scores: Tensor) -> dict[str, Tensor]:
        return {"costs": scores @ self.costs}


def _policy(costs: Floats) -> Policy:
    """An alert for each row that `predict` would call the event, which is the second class here."""
    odds = (costs[0, 1] - costs[0, 0]) / (costs[1, 0] - costs[1, 1])
    levels = {level: Level(float(odds * factor / (1 + odds * factor))) for level, factor in _ODDS.items()}
    return Policy(kind="anomaly", severity="warning", levels=levels, holdoff=0.0)


def _untransform(steps: list[Any], rows: Floats) -> Floats:
    """Rows that these transformers would turn into about the given ones."""
    for step in reversed(steps):
        if hasattr(step, "inverse_transform") and not isinstance(step, SimpleImputer):
            rows = step.inverse_transform(rows)
        elif step.n_features_in_ != rows.shape[1]:
            raise UserError(f"{type(step).__name__} cannot be run backwards; pass some rows as examples=X")
    return rows
