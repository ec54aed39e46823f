"""The seam between the pipeline and one kind of model: what its labels mean, and how alerts match events.

This half of a task imports no torch, because `evaluate` needs nothing more. The other half is its `Plan`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from edge.core.card import Card
from edge.core.trigger import Trigger
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Block, Floats, Signal
from training.datasets.labels import by_activity, keep_events
from training.datasets.recording import Recording, Span
from training.pipeline.recipe import Recipe, WindowRecipe
from training.pipeline.report.parts import Chart, Line, Section
from training.pipeline.window_labels import held_seconds, peak_ages
from training.pipeline.windows import Arrays, Indices, Windows

if TYPE_CHECKING:
    from training.pipeline.trial import Trial

EARLY, LATE = 1.0, 6.0  # seconds before and after an event in which an alert finds it
_MOST_POINTS, _MOST_LINES = 1000, 3  # in a chart of samples, which keeps the channels that stray furthest
_WINDOWS_SHOWN = 2  # to either side


class Goal(NamedTuple):
    """What a model is for, as the command line and the labels say."""

    signal: Signal
    events: frozenset[str] = frozenset()  # the labels that should raise an alert
    kind: str | None = None  # what its alerts are called; None for a model of classes
    normal_only: bool = False
    options: Mapping[str, Any] = {}  # those given that only some tasks take, by their names as typed


class Period(NamedTuple):
    """The time in which false alarms are budgeted and quoted."""

    hours: float
    words: str


HOUR = Period(1.0, "an hour")


class Task:
    recipe: ClassVar[str]  # its file in training/recipes
    recipe_type: ClassVar[type[Recipe]] = WindowRecipe
    plans: ClassVar[Mapping[str, str]]  # for each choice of a recipe's `features`, its Plan as module:class
    takes: ClassVar[tuple[str, ...]] = ("--event", "--classes")  # any other of a goal's options is an error
    periods: ClassVar[Mapping[str, Period]] = {"": HOUR}  # for each kind of data that `kind_of` tells apart
    learns_events: ClassVar[bool] = True

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        if unused := [option for option in goal.options if option not in self.takes]:
            raise UserError(f"{unused[0]} does not apply to {goal.signal.name} data; leave it out")

    @staticmethod
    def suits(goal: Goal) -> bool:
        raise NotImplementedError

    def useless_keys(self, recipe: Recipe) -> Iterator[tuple[str, str]]:
        """Each key that would do nothing, with words that say why. An augmentation may always be 0."""
        if recipe.split == "source":
            yield "folds", 'with split = "source", which makes a fold of each data set'
        if not isinstance(recipe, WindowRecipe):
            return
        if self.goal.kind is None:
            yield "alarm", "in a model of classes, which raises no alerts"
            if recipe.augment.event_copies:
                yield "augment.event_copies", "in a model of classes, which has no events"
        if not self.learns_events:
            yield from ((key, "with --normal-only") for key in ("calibrate", "costs"))
        for key in ("splices", "simulated"):
            if getattr(recipe.augment, key) and not (self.learns_events and recipe.features == "impact"):
                yield f"augment.{key}", 'unless falls are learned, with features = "impact"'

    def prepare(self, recordings: Sequence[Recording], recipe: Recipe | None = None) -> list[Recording]:
        """The recordings, with a span for each event or class and no other. Only training has a recipe."""
        recordings = [replace(each, unlabelled=()) for each in recordings]  # what has no label is normal
        if self.goal.kind is not None:
            return keep_events(recordings, self.goal.events, self.goal.signal)
        return by_activity(recordings)

    def settings(self, recording: Recording) -> dict[str, Any]:
        """The monitor's settings for a recording, as a stream's config would give them."""
        return {}

    def kind_of(self, recording: Recording) -> str:
        """Which budget its false alarms count against."""
        return ""

    def reach(self, card: Card, recording: Recording, span: Span) -> tuple[float, float]:
        """The first and last time at which an alert finds an event."""
        assert card.policy
        late = LATE if card.gate else max(LATE, (card.window + card.policy.confirm * card.hop) / card.rate)
        start, end = (span.start, span.end) if span.impact is None else (span.impact, span.impact)
        return start - EARLY, end + late

    def notes(self, card: Card, arrays: Arrays) -> Arrays:
        """What labels and `alerts` need of each window, from the graph's inputs and outputs."""
        if not card.gate:
            return {}
        return {"peak_age": peak_ages(card, arrays["windows"]), "held": held_seconds(card, arrays["windows"])}

    def alerts(self, card: Card, recording: Recording, windows: Windows, threshold: float) -> Indices:
        """Which of a recording's scored windows raise an alert, by the device's own logic."""
        assert card.policy
        trigger, scores = Trigger(card.policy, threshold, card.hop / card.rate), windows["scores"][:, 1]
        high = np.flatnonzero(scores >= threshold)
        fires = list(map(trigger.fires, windows.t[high].tolist(), scores[high].tolist(), strict=True))
        return np.compress(fires, high)

    def chart(self, card: Card, recording: Recording, moment: float) -> Chart:
        """What the sensor read around a miss or an alert."""
        recording = recording.piece_at(moment)
        near = np.flatnonzero(np.abs(recording.t - moment) < _WINDOWS_SHOWN * card.window / card.rate)
        near = near[:: len(near) // _MOST_POINTS + 1]
        lines = [
            Line(name, recording.t[near] - moment, values[near])
            for name, values in self.traces(recording.load()).items()
        ]
        if len(lines) > _MOST_LINES:
            lines.sort(key=lambda line: -float(np.linalg.norm(line.y)))
        return Chart("", "seconds from that moment", "", lines[:_MOST_LINES], marks=[0.0])

    def traces(self, block: Block) -> dict[str, Floats]:
        """The lines of that chart, by name."""
        scaled = (block.samples - block.samples.mean(0)) / (block.samples.std(0) + 1e-12)
        return {f"{name} (standardised)": scaled[:, at] for at, name in enumerate(self.goal.signal.channels)}

    def sections(self, trial: Trial) -> Iterable[Section]:
        """What the report says of this kind of model alone."""
        return ()
