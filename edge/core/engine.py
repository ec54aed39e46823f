"""One engine for many streams: it gathers their waiting windows and scores them in batches."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from edge.core.events import Event, Vote
from edge.core.model import Model
from firmware_bridge.signals import Floats

if TYPE_CHECKING:
    from edge.core.monitor import Monitor

BATCH = 32  # larger batches are no faster, and cost megabytes


class Verdict(NamedTuple):
    """One window's row of a batch's outputs."""

    t: float
    history: Floats  # the rows up to `t`; the window is their end
    members: tuple[str, ...]
    outputs: dict[str, Floats]
    row: int

    def output(self, name: str) -> Floats:
        values: Floats = self.outputs[name][self.row]
        return values

    def votes(self, label: int = -1) -> tuple[Vote, ...]:
        probabilities = self.outputs["probabilities"][self.row, :, label].tolist()
        return tuple(map(Vote, self.members, probabilities, self.output("weights").tolist()))


class _Batch:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.windows = np.empty((BATCH, model.card.window, len(model.card.channels)), np.float32)
        self.waiting: list[tuple[Monitor, float, Floats]] = []

    def score(self) -> None:
        waiting, self.waiting = self.waiting, []
        if not waiting:
            return
        card = self.model.card
        inputs: dict[str, Floats] = {"windows": self.windows[: len(waiting)]}
        if card.state:
            inputs["state"] = np.stack([monitor.state for monitor, _, _ in waiting])
        outputs = self.model.run(inputs)
        for row, (monitor, t, history) in enumerate(waiting):
            if card.state:
                monitor.state[:] = outputs["next_state"][row]
            monitor.judge(Verdict(t, history, card.members, outputs, row))
            monitor.peak = max(monitor.peak, monitor.score or 0.0)


class Engine:
    def __init__(self) -> None:
        self._batches: dict[Model, _Batch] = {}
        self._events: list[tuple[Monitor, Event]] = []

    def submit(self, monitor: "Monitor", t: float, history: Floats) -> None:
        """Queue the window that ends `history`. The monitor's `judge` gets the verdict, in order."""
        model = monitor.model
        batch = self._batches.get(model) or self._batches.setdefault(model, _Batch(model))
        # An adaptive model needs the state that this stream's last window leaves.
        if model.card.state and any(waiting is monitor for waiting, _, _ in batch.waiting):
            batch.score()
        batch.windows[len(batch.waiting)] = history[-model.card.window :]
        batch.waiting.append((monitor, t, history.copy()))
        if len(batch.waiting) == BATCH:
            batch.score()

    def settle(self) -> None:
        """Score every waiting window."""
        for batch in self._batches.values():
            batch.score()

    def emit(self, monitor: "Monitor", event: Event) -> None:
        self._events.append((monitor, event))

    def drain(self) -> list[tuple["Monitor", Event]]:
        """Score what waits, and hand over the events since the last call."""
        self.settle()
        events, self._events = self._events, []
        return events

    def release_models(self) -> None:
        """Let go of the batches, so that models which no stream uses any more can be freed."""
        self.settle()
        self._batches.clear()
