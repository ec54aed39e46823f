"""Model files on labelled recordings, through the real monitor. Every final figure comes from `run_trial`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.core.card import Card, Level
from edge.core.events import Alert
from edge.core.model import Model
from firmware_bridge.signals import Floats
from training.datasets.recording import Recording
from training.jobs import run_jobs
from training.pipeline.counting import Matching, Timeline, alarm_ends
from training.pipeline.figures import ClassFigures, Figures, intervals
from training.pipeline.folds import Part, in_batches, renumbered, within
from training.pipeline.monitoring import Run, RunStatus, run_again, run_model
from training.pipeline.provenance import Provenance, learned_and_held_out, read_provenance
from training.pipeline.task import Task
from training.pipeline.windows import Mask, Windows, join


class RaisedAlarm(NamedTuple):
    recording: int
    t: float
    until: float  # when its scores fell again
    alert: Alert


@dataclass(eq=False, kw_only=True)
class Trial:
    """All that the monitor did. `result` gives the figures."""

    name: str
    task: Task
    card: Card
    recordings: Sequence[Recording]
    windows: Windows  # in order, with `scores`, `probabilities` and `weights`
    alarms: dict[str, list[RaisedAlarm]]  # by level, in order
    level: str  # the one that is quoted; empty for a model of classes
    statuses: list[RunStatus]  # for each recording
    trained_on: Mask  # for each recording
    provenance: Provenance | None = None
    other_fusions: dict[str, Windows] = field(default_factory=dict)  # the scores that other rules would give

    @cached_property
    def timeline(self) -> Timeline:
        learning, blind = np.array([(each.learning, each.blind) for each in self.statuses]).T
        return Timeline(self.task, self.card, self.recordings, learning, blind)

    @cached_property
    def matchings(self) -> dict[str, Matching]:
        return {
            level: self.timeline.match([(each.recording, each.t, each.until) for each in alarms])
            for level, alarms in self.alarms.items()
        }

    def result(self, level: str | None = None) -> Result:
        return Result(self, level or self.level, np.ones(len(self.recordings), bool))

    def budgets(self, level: str) -> dict[str, float]:
        """For each kind of data. A model from an earlier release records none."""
        return self.provenance.levels.of(level) if self.provenance else {}

    def each(self, key: str) -> NDArray[np.str_]:
        """Each recording's `group` or `source`."""
        return np.array([getattr(recording, key) for recording in self.recordings])


class Result(NamedTuple):
    """A trial's figures at one level, for the recordings that are `chosen`."""

    trial: Trial
    level: str
    chosen: Mask

    @property
    def figures(self) -> Figures:
        return Figures.of(self.trial.matchings[self.level].counts[self.chosen])

    @property
    def class_figures(self) -> ClassFigures:
        return ClassFigures.of(self.trial.windows.take(self.chosen[self.trial.windows.recording]))

    @property
    def trained_on(self) -> int:
        """How many of these recordings the model learned from."""
        return int(self.trial.trained_on[self.chosen].sum())

    def intervals(self) -> tuple[Floats, Floats]:
        return intervals([each.figures for each in self.by("group").values()])

    def among(self, mask: Mask) -> Result:
        return self._replace(chosen=self.chosen & mask)

    def split(self, names: NDArray[np.str_]) -> dict[str, Result]:
        """Given a name for each recording, the result for each name."""
        return {name: self.among(names == name) for name in np.unique(names[self.chosen]).tolist()}

    def by(self, key: str) -> dict[str, Result]:
        return self.split(self.trial.each(key))

    def by_kind(self) -> dict[str, Result]:
        """For each kind of data of which there is normal time, and so a rate of false alarms."""
        kinds = self.split(self.trial.timeline.kinds)
        return {kind: each for kind, each in kinds.items() if each.figures.rate is not None}


def try_model(task: Task, model: Model, recordings: Sequence[Recording]) -> Trial:
    """A finished model on all of the recordings, some of which it may have learned from."""
    trial = run_trial(task, [(model, [Part(*each) for each in enumerate(recordings)])], recordings)
    learned, _ = learned_and_held_out(model, recordings)
    return replace(trial, provenance=read_provenance(model.path), trained_on=learned)


def run_trial(
    task: Task, shares: Sequence[tuple[Model, Sequence[Part]]], recordings: Sequence[Recording]
) -> Trial:
    """Each model, such as a fold's, takes its own share of the recordings."""
    card = shares[0][0].card
    jobs = [(task, model.path, batch) for model, parts in shares for batch in in_batches(parts)]
    runs = list(chain.from_iterable(run_jobs(_run_batch, jobs, "Running the monitor")))
    statuses = {run.number: run.status for run in runs}
    return Trial(
        name=card.name,
        task=task,
        card=card,
        recordings=recordings,
        windows=join(run.windows for run in runs).in_order(),
        alarms={name: _joined(each for run in runs for each in run.alarms[name]) for name in _levels(card)},
        level=card.policy.default if card.policy else "",
        statuses=[statuses[number] for number in range(len(recordings))],
        trained_on=np.zeros(len(recordings), bool),
    )


class _PartRun(NamedTuple):
    number: int  # of its recording
    windows: Windows
    alarms: dict[str, list[RaisedAlarm]]  # by level
    status: RunStatus


def _run_batch(task: Task, path: Path, parts: Sequence[Part]) -> list[_PartRun]:
    model = Model(path)
    return [_run_part(task, model, part) for part in parts]


def _run_part(task: Task, model: Model, part: Part) -> _PartRun:
    """The loosest level goes first, and the recording is run again only for a level that could differ."""
    recording = part.recording if part.recording.is_long else part.recording.loaded()
    levels, alarms = _levels(model.card), {}
    loosest_first = sorted(levels, key=lambda name: (levels[name].threshold, _least(levels[name])))
    ran = next(iter(loosest_first), None)
    run = first = run_model(task, model, recording, ran)
    for name in loosest_first:
        if ran and _may_differ(model.card, run, levels[ran], levels[name]):
            run, ran = run_again(task, model, recording, name, run), name
        alarms[name] = list(_during(part, model.card, run, levels[name].threshold))
    return _PartRun(part.number, renumbered([part], within([part], first.windows)), alarms, first.status)


def _levels(card: Card) -> dict[str, Level]:
    return card.policy.levels if card.policy else {}


def _least(level: Level) -> float:
    """The lowest score that can lead to an alert."""
    return level.doubtful or level.threshold


def _may_differ(card: Card, run: Run, ran: Level, stricter: Level) -> bool:
    """Not if no score lies between the levels, nor if even the looser one's scores raised nothing."""
    scores = run.windows["scores"][:, 1:]
    between = (scores >= [ran.threshold, _least(ran)]) != (scores >= [stricter.threshold, _least(stricter)])
    scored = any(alert.score is not None for alert in run.alerts)
    return bool(between.any() and (scored or card.state or _least(stricter) < _least(ran)))


def _during(part: Part, card: Card, run: Run, threshold: float) -> Iterable[RaisedAlarm]:
    """The alarms that are in progress during a part."""
    ends = alarm_ends(card, run.windows, threshold, np.array([alert.t for alert in run.alerts]))
    for alert, until in zip(run.alerts, ends.tolist(), strict=True):
        if until >= part.start and alert.t < part.end:
            yield RaisedAlarm(part.number, max(alert.t, part.start), min(until, part.end), alert)


def _joined(raised: Iterable[RaisedAlarm]) -> list[RaisedAlarm]:
    """In order. An alarm that goes on from one part of a recording into the next is still one alarm."""
    alarms: list[RaisedAlarm] = []
    for each in sorted(raised, key=lambda each: (each.recording, each.t)):
        if alarms and alarms[-1].recording == each.recording and each.alert.t < each.t <= alarms[-1].until:
            alarms[-1] = alarms[-1]._replace(until=each.until)
        else:
            alarms.append(each)
    return alarms
