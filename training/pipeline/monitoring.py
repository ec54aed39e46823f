"""Runs a recording through the device's own monitor, so that training sees what the device would."""

from collections.abc import Callable, Sequence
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
from training.pipeline.task import Task
from training.pipeline.window_labels import label_windows
from training.pipeline.windows import Arrays, Windows

_VERDICT = ("scores", "probabilities", "weights")


class RunStatus(NamedTuple):
    """How much of a recording the monitor could judge, and what it showed at the end."""

    judged: bool  # whether any of it
    learning: float  # the seconds before that
    fault: str | None  # the first that blinded it
    blind: float  # the share of its rows that came under such a fault
    detail: Any  # as the monitor's status has it


class Run(NamedTuple):
    windows: Windows  # with each one's verdict, and the task's notes
    alerts: list[Alert]
    status: RunStatus


class StandIn(Model):
    """Takes a model's place in a monitor. It has a card, and any function in place of the graph."""

    def __init__(self, card: Card, graph: Callable[[Arrays], Arrays] = dict) -> None:
        self.card, self._graph = card, graph

    def run(self, inputs: Arrays) -> Arrays:
        return self._graph(inputs)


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


class _Collector(Engine):
    """Keeps each window, and scores none."""

    def __init__(self) -> None:
        super().__init__()
        self.times: list[float] = []
        self.windows: list[Floats] = []

    def submit(self, monitor: Monitor, t: float, history: Floats, state: Floats) -> None:
        self.times.append(t)
        self.windows.append(history[-monitor.model.card.window :].copy())


def run_model(
    task: Task, model: Model, recording: Recording, level: str | None, keep: Sequence[str] = ()
) -> Run:
    """`keep` names any further outputs of the graph that the windows should have."""
    card, engine, rows = model.card, _WatchedEngine(), RowCount()
    batches: list[Arrays] = []

    def watched(inputs: Arrays) -> Arrays:
        outputs = model.run(inputs)
        kept = {name: outputs[name] for name in (*_VERDICT, *keep)}
        batches.append(kept | task.notes(card, inputs | outputs))
        return outputs

    monitor = open_monitor(engine, StandIn(card, watched), task.settings(recording) | {"sensitivity": level})
    alerts, faults = _run(monitor, recording, rows)
    judged = monitor.status.ready and (engine.learned_at is not None or not card.state)
    judged_from = engine.learned_at if card.state and engine.learned_at else recording.start
    status = RunStatus(
        judged=judged,
        learning=(judged_from if judged else recording.end) - recording.start,
        fault=next(iter(faults), None),
        blind=rows.blind / max(rows.pushed, 1),
        detail=monitor.status.detail,
    )
    batches = batches or [blank_verdicts(card, 0)]
    arrays = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    return Run(_labelled(card, recording, 0, engine.times, arrays), alerts, status)


def blank_verdicts(card: Card, count: int) -> Arrays:
    """Zeros in the shape of a model's outputs for so many windows."""
    members, classes = len(card.members), len(card.classes)
    shapes = (count, classes), (count, members, classes), (count, members)
    return dict(zip(_VERDICT, map(np.zeros, shapes), strict=True))


def run_again(task: Task, model: Model, recording: Recording, level: str, earlier: Run) -> Run:
    """At another level. A model that keeps no state is given the same windows, so it need not score them."""
    if model.card.state:
        return run_model(task, model, recording, level)
    verdicts, used = earlier.windows.only(_VERDICT), 0

    def replay(inputs: Arrays) -> Arrays:
        nonlocal used
        start, used = used, used + len(inputs["windows"])
        return verdicts.take(slice(start, used)).arrays

    settings = task.settings(recording) | {"sensitivity": level}
    alerts, _ = _run(open_monitor(Engine(), StandIn(model.card, replay), settings), recording)
    assert used == len(verdicts)
    return earlier._replace(alerts=alerts)


def cut(task: Task, card: Card, recording: Recording, number: int, *, strict: bool = True) -> Windows:
    """Every window that the device would score. If `strict`, one that it would not judge is an error."""
    collector = _Collector()
    try:
        _run(open_monitor(collector, StandIn(card), task.settings(recording)), recording)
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


def _run(
    monitor: Monitor, recording: Recording, rows: RowCount | None = None
) -> tuple[list[Alert], list[str]]:
    """The alerts, without their clips, and the text of each fault that blinded the monitor."""
    alerts, faults = [], []
    try:
        for event in run_recording(monitor, recording.blocks(), rows):
            if isinstance(event, Alert):
                alerts.append(structs.replace(event, clip=None))
            elif isinstance(event, Faulted) and event.fault.blinding:
                faults.append(event.fault.text)
    except CannotJudge as error:
        raise UserError(f"{recording.name}: {error}") from None
    return alerts, faults
