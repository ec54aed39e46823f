"""One engine for many streams: it gathers their waiting windows and scores them in batches."""

from collections.abc import Iterator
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
        return tuple(map(Vote, self.members, probabilities, self.output("weights").tolist(), strict=True))


class _Batch:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.windows = np.empty((BATCH, model.card.window, len(model.card.channels)), np.float32)
        self.waiting: list[tuple[Monitor, float, Floats, Floats]] = []

    def score(self) -> Iterator[tuple[Monitor, Verdict]]:
        waiting, self.waiting = self.waiting, []
        inputs: dict[str, Floats] = {"windows": self.windows[: len(waiting)]}
        if self.model.card.state:
            inputs["state"] = np.stack([state for *_, state in waiting])
        outputs = self.model.run(inputs)
        for row, (monitor, t, history, _) in enumerate(waiting):
            yield monitor, Verdict(t, history, self.model.card.members, outputs, row)


class Engine:
    def __init__(self) -> None:
        self._batches: dict[Model, _Batch] = {}
        self._events: list[tuple[Monitor, Event]] = []

    def submit(self, monitor: Monitor, t: float, history: Floats, state: Floats) -> None:
        """Queue the window that ends `history`. The monitor receives its verdicts in order."""
        model = monitor.model
        if (batch := self._batches.get(model)) is None:
            batch = self._batches[model] = _Batch(model)
        batch.windows[len(batch.waiting)] = history[-model.card.window :]
        batch.waiting.append((monitor, t, history.copy(), state))
        if len(batch.waiting) == BATCH:
            self.settle(model)

    def settle(self, model: Model) -> None:
        """Score the windows that wait for this model."""
        if (batch := self._batches.get(model)) and batch.waiting:
            for monitor, verdict in batch.score():
                self.deliver(monitor, verdict)

    def deliver(self, monitor: Monitor, verdict: Verdict) -> None:
        monitor.receive(verdict)

    def emit(self, monitor: Monitor, event: Event) -> None:
        self._events.append((monitor, event))

    def drain(self) -> list[tuple[Monitor, Event]]:
        """Score what waits, and hand over the events since the last call."""
        for model in self._batches:
            self.settle(model)
        events, self._events = self._events, []
        return events

    def release_models(self) -> None:
        """Let go of the batches, so that models which no stream uses any more can be freed."""
        self._batches = {model: batch for model, batch in self._batches.items() if batch.waiting}
