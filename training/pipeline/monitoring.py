"""Runs a recording through the device's own monitor, so that training sees what the device would."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from edge.core.card import Card
from edge.core.engine import Engine, Verdict
from edge.core.events import Alert, Faulted
from edge.core.model import Model
from edge.core.monitor import Monitor
from edge.signals.profiles import open_monitor
from edge.signals.recording import CannotJudge, RowCount, run_recording
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Floats
from training.datasets.recording import Recording
from training.pipeline.targets import label_windows
from training.pipeline.task import Task
from training.pipeline.windows import Arrays, Windows

_VERDICT = ("scores", "probabilities", "weights")


class RunEnd(NamedTuple):
    """How much of a recording the monitor could judge, and where it stood at the end."""

    judged: bool  # whether any of it
    learning: float  # the seconds before that
    fault: str | None  # the first that blinded it
    blind: float  # the share of its rows that came under such a fault
    detail: Any  # as the monitor's status has it


class Run(NamedTuple):
    windows: Windows  # with each one's verdict, and the task's notes
    alerts: list[Alert]
    end: RunEnd


class _WatchedEngine(Engine):
    """Keeps the time of each window."""

    def __init__(self) -> None:
        super().__init__()
        self.times: list[float] = []
        self.learned_at: float | None = None

    def deliver(self, monitor: Monitor, verdict: Verdict) -> None:
        super().deliver(monitor, verdict)
        self.times.append(verdict.t)
        if self.learned_at is None and monitor.status.learning is None:
            self.learned_at = verdict.t


class _WatchedModel(Model):
    """Keeps what is worth keeping of each batch."""

    def __init__(self, task: Task, model: Model, keep: Sequence[str]) -> None:
        self.card, self._task, self._model, self._keep = model.card, task, model, (*_VERDICT, *keep)
        self.batches: list[Arrays] = []

    def run(self, inputs: Arrays) -> Arrays:
        outputs = self._model.run(inputs)
        notes = self._task.notes(self.card, inputs | outputs)
        self.batches.append({name: outputs[name] for name in self._keep} | notes)
        return outputs


class _Replayed(Model):
    """Gives an earlier run's verdicts again, in order."""

    def __init__(self, card: Card, windows: Windows) -> None:
        self.card, self._windows, self.used = card, windows.only(_VERDICT), 0

    def run(self, inputs: Arrays) -> Arrays:
        start, self.used = self.used, self.used + len(inputs["windows"])
        return self._windows.take(slice(start, self.used)).arrays


class _Collector(Engine):
    """Keeps each window, and scores none."""

    def __init__(self) -> None:
        super().__init__()
        self.times: list[float] = []
        self.windows: list[Floats] = []

    def submit(self, monitor: Monitor, t: float, history: Floats, state: Floats) -> None:
        self.times.append(t)
        self.windows.append(history[-monitor.model.card.window :].copy())


class _Untrained(Model):
    def __init__(self, card: Card) -> None:
        self.card = card


def run_model(
    task: Task, model: Model, recording: Recording, level: str | None, keep: Sequence[str] = ()
) -> Run:
    card, engine, watched = model.card, _WatchedEngine(), _WatchedModel(task, model, keep)
    monitor = open_monitor(engine, watched, task.settings(recording) | {"sensitivity": level})
    events = _run(monitor, recording, rows := RowCount())
    judged = monitor.status.ready and (engine.learned_at is not None or not card.state)
    judged_from = engine.learned_at if card.state and engine.learned_at else recording.start
    learning = (judged_from if judged else recording.end) - recording.start
    faults = (event.fault.text for event in events if isinstance(event, Faulted) and event.fault.blinding)
    end = RunEnd(
        judged, learning, next(faults, None), rows.blind / max(rows.pushed, 1), monitor.status.detail
    )
    members, classes = len(card.members), len(card.classes)
    nothing = map(np.zeros, [(0, classes), (0, members, classes), (0, members)])
    batches = watched.batches or [dict(zip(_VERDICT, nothing, strict=True))]
    arrays = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    windows = _labelled(card, recording, 0, engine.times, arrays)
    return Run(windows, [event for event in events if isinstance(event, Alert)], end)


def run_again(task: Task, model: Model, recording: Recording, level: str, earlier: Run) -> Run:
    """At another level. A model that keeps no state is given the same windows, so it need not score them."""
    if model.card.state:
        return run_model(task, model, recording, level)
    replayed = _Replayed(model.card, earlier.windows)
    monitor = open_monitor(Engine(), replayed, task.settings(recording) | {"sensitivity": level})
    alerts = [event for event in _run(monitor, recording) if isinstance(event, Alert)]
    assert replayed.used == len(earlier.windows)
    return earlier._replace(alerts=alerts)


def cut(task: Task, card: Card, recording: Recording, number: int, *, strict: bool = True) -> Windows:
    """Every window that the device would score. If `strict`, one that it would not judge is an error."""
    collector = _Collector()
    try:
        _run(open_monitor(collector, _Untrained(card), task.settings(recording)), recording)
    except UserError:
        if strict:
            raise
    inputs: Arrays = {
        "windows": np.array(collector.windows, np.float32).reshape(-1, card.window, len(card.channels))
    }
    return _labelled(card, recording, number, collector.times, inputs | task.notes(card, inputs))


def _labelled(card: Card, recording: Recording, number: int, times: list[float], arrays: Arrays) -> Windows:
    t, zeros = np.array(times), np.zeros(len(times), np.int64)
    return Windows(zeros + number, t, label_windows(card, recording, t, arrays) if times else zeros, arrays)


def _run(monitor: Monitor, recording: Recording, rows: RowCount | None = None) -> list[Alert | Faulted]:
    events = run_recording(monitor, recording.blocks(), rows)
    try:
        return [
            structs.replace(event, clip=None) if isinstance(event, Alert) else event
            for event in events
            if isinstance(event, Alert | Faulted)
        ]
    except CannotJudge as error:
        raise UserError(f"{recording.name}: {error}") from None
