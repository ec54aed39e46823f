"""The learning half of a task: its card, its features, its members, and the rows that they learn from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np
from torch import nn

from edge.core.card import Card, Level
from firmware_bridge.errors import unknown
from firmware_bridge.signals import Floats
from training.datasets.recording import Recording
from training.ensemble.assembly import with_unique_names
from training.ensemble.fusion import WEIGHTINGS, Fusion, fit_fusion
from training.ensemble.member import Member
from training.ensemble.registry import MEMBERS, make_member
from training.pipeline.recipe import Recipe
from training.pipeline.task import Task
from training.pipeline.thresholds import Sweep
from training.pipeline.windows import Arrays, Indices, Windows

_EVENT_WORTH = 10.0  # normal rows, when there are too many rows to keep


class Plan(ABC):
    """It is sent to every job, so it holds no recordings. A subclass sets the first four of these."""

    card: Card
    front: nn.Module  # from the graph's inputs to the views that members read
    back: nn.Module | None = None  # from the views and the fused scores to further outputs
    samples: Arrays  # some real inputs, on which the exported graph is checked
    kinds: ClassVar[Mapping[str, Callable[..., Any]]] = MEMBERS  # the members that a recipe can name
    weightings: ClassVar[Sequence[str]] = WEIGHTINGS  # and the fusion rules
    gates: ClassVar[tuple[str, ...]] = ()  # views that are 0 where `back` makes the event's score 0
    notes: ClassVar[tuple[str, ...]] = ()  # arrays of `windows` that the task's `alerts` reads
    if_too_few: ClassVar[str] = "add recordings of it, or set a shorter window in a recipe"

    def __init__(self, task: Task, recipe: Recipe, recordings: Sequence[Recording]) -> None:
        if recipe.fusion not in self.weightings:
            raise unknown("fusion", recipe.fusion, self.weightings)
        for kind in recipe.alarm.budgets_for:
            if kind not in task.periods:
                raise unknown("kind of data in the recipe's budgets", kind, task.periods)
        self.task, self.recipe = task, recipe
        members = []
        for seed, wanted in enumerate(recipe.members, recipe.seed):
            learner = make_member(
                wanted.kind, self.kinds, sampling=wanted.sampling, seed=seed, **wanted.settings
            )
            usual_name = wanted.kind if wanted.sampling == "original" else f"{wanted.kind}-{wanted.sampling}"
            view = wanted.view or self.view_of(wanted.kind)
            members.append(Member(wanted.name or usual_name, learner, view))
        self.members = with_unique_names(members)

    def new_card(self, **fields: Any) -> Card:
        signal, recipe = self.task.goal.signal, self.recipe
        reads: dict[str, Any] = {"signal": signal.name, "channels": signal.channels, "units": signal.units}
        return Card(
            name=recipe.name,
            description=recipe.description,
            members=(),
            fusion=recipe.fusion,
            **reads | fields,
        )

    def view_of(self, kind: str) -> str:
        """Which of the front's outputs a kind of member reads, unless the recipe names another."""
        return "features"

    @abstractmethod
    def windows(self, recordings: Sequence[Recording]) -> Windows:
        """Every window that the device would score, with the front's views and the task's notes."""

    def examples(
        self, recordings: Sequence[Recording], windows: Windows, random: np.random.Generator
    ) -> Iterator[Windows]:
        """What members learn from, given the recordings' windows. A made-up row has its origin's time."""
        yield windows

    def worth(self, examples: Windows) -> Floats:
        """How much each row is wanted. Where there are too many, its chance of being kept follows this."""
        return np.where(examples.y == 1, _EVENT_WORTH if self.card.policy else 1.0, 1.0)

    def tests(self, recording: Recording) -> bool:
        """Whether it is run through the monitor for the final figures."""
        return True

    def fusion(self, probabilities: Floats, y: Indices, weight: Floats, weighting: str) -> Fusion:
        """Calibration and fusion, from what members say of rows that they never saw."""
        calibrate, seed = self.recipe.calibrate, self.recipe.seed
        return fit_fusion(
            probabilities, y, weighting=weighting, calibrate=calibrate, sample_weight=weight, seed=seed
        )

    def levels(self, sweep: Sweep) -> dict[str, Level]:
        """Each level's threshold, from the fused scores of windows that the members never saw."""
        alarm, levels = self.recipe.alarm, {}
        for name in alarm.budgets:
            threshold = sweep.for_budgets(alarm.of(name), use_events=self.task.learns_events)
            levels[name] = Level(max(threshold, alarm.floors.get(name, 0.0)))
        return levels


def make_plan(task: Task, recipe: Recipe, recordings: Sequence[Recording]) -> Plan:
    if recipe.features not in task.plans:
        raise unknown("features", recipe.features, task.plans)
    plan: Plan = resolve_name(task.plans[recipe.features])(task, recipe, recordings)
    for label in recipe.costs:
        if label not in plan.card.classes:
            raise unknown("class in the recipe's costs", label, plan.card.classes)
    return plan
