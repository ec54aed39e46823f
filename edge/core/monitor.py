"""What every kind of stream has in common: samples go in, windows go to the engine, and events come out.

A monitor alone writes its state. Others call its methods, and read its `status`.

There is one rule of order. The engine scores windows in batches, so a verdict comes some time after its
window was submitted, and nothing may overtake it. Whatever depends on earlier verdicts therefore calls
`_catch_up` first. This class does so in `_raise` and in each command, so a subclass seldom needs to.

A mute holds alerts back, keeping the newest of each kind, and they are raised when it ends.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from msgspec import Struct

from edge.core.engine import Engine, Verdict
from edge.core.events import Alert, Event, Fault, Faulted, Held
from edge.core.model import Model
from edge.core.trigger import make_trigger
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Block, Floats


class Settings(Struct, frozen=True, kw_only=True):
    """A stream's detection settings, by their names in the config. A signal may add its own."""

    sensitivity: str | None = None  # one of the model's levels


class Status(Struct, frozen=True):
    t: float  # the newest sample's time
    ready: bool  # whether anything has been judged yet; until then "ok" would be a guess
    fault: Fault | None
    notes: tuple[str, ...]  # what it is working without
    past_limit: tuple[str, ...]  # the kinds of hard limit that the newest readings are past
    detail: Any  # what the signal shows of the stream's parts, in a struct of its own, or None
    score: float | None
    threshold: float | None
    label: str | None  # the current class, from a model of several
    learning: float | None  # progress from 0 to 1, until a baseline is learned
    unsaved: bool  # whether a snapshot would differ from the last one


class Monitor(ABC):
    def __init__(
        self, engine: Engine, model: Model, settings: Settings, rate: float | None, every_window: bool
    ) -> None:
        """`rate` is the source's, if known. `every_window` gives a Reading for each, and no alerts."""
        self.engine, self.model = engine, model
        self._sensitivity, self._every_window = settings.sensitivity, every_window
        self._trigger = make_trigger(model.card, settings.sensitivity)
        self._state: Floats = np.zeros(model.card.state.size if model.card.state else 0, np.float32)
        self._unjudged = 0  # windows that the engine has
        self._held: dict[object, Alert] = {}
        self._muted = self._ready = self._unsaved = False
        self._t = self._peak = 0.0
        self._fault: Fault | None = None
        self._notes: tuple[str, ...] = ()
        self._past_limit: tuple[str, ...] = ()
        self._detail: object = None
        self._score: float | None = None
        self._label: str | None = None
        self._learning: float | None = None

    @property
    def status(self) -> Status:
        return Status(
            t=self._t,
            ready=self._ready,
            fault=self._fault,
            notes=self._notes,
            past_limit=self._past_limit,
            detail=self._detail,
            score=self._score,
            threshold=self._trigger.threshold if self._trigger else None,
            label=self._label,
            learning=self._learning,
            unsaved=self._unsaved,
        )

    @abstractmethod
    def push(self, block: Block) -> None:
        """Take samples, in the model's units."""

    @abstractmethod
    def interrupt(self) -> None:
        """The source has gone away, or has long been silent."""

    def finish(self) -> None:
        """The recording has ended."""
        self.interrupt()

    def seconds_until_due(self) -> float:
        """For how long new samples can be left unread without delaying an alert."""
        return 0.0

    def take_peak(self) -> float:
        """The highest score since the last call, or 0."""
        peak, self._peak = self._peak, 0.0
        return peak

    def mute(self, muted: bool) -> None:
        self._catch_up()
        self._muted = muted
        if not muted:
            held, self._held = self._held, {}
            for alert in held.values():
                self._emit(alert)

    def snapshot(self) -> bytes:
        """What the stream has learned, to keep across restarts."""
        self._catch_up()
        self._unsaved = False
        return self._dump()

    def restore(self, snapshot: bytes) -> None:
        """Take up a `snapshot`, or raise UserError if it does not suit this model."""
        self._catch_up()
        self._load(snapshot)

    def relearn(self) -> None:
        """Forget what the stream has learned, as after a repair."""
        self._catch_up()
        self._state[:], self._unsaved = 0, True
        self._forget()

    def check_swap(self, model: Model) -> None:
        """Raise UserError unless `model` can take over this stream as it runs."""
        old, new = self.model.card, model.card
        if (new.reads, new.rate) != (old.reads, old.rate) or self._state_under(model) is None:
            raise UserError(
                f"{model.path} needs other channels, rate or state; restart the service to use it"
            )
        make_trigger(new, self._sensitivity)

    def swap(self, model: Model) -> None:
        """Go on with another model, keeping the samples, what was learned, and any event in progress."""
        self.check_swap(model)
        self._catch_up()
        old, self._trigger = self._trigger, make_trigger(model.card, self._sensitivity)
        if old and self._trigger:
            self._trigger.continue_from(old)
        self._state, self.model = np.asarray(self._state_under(model)), model

    def receive(self, verdict: Verdict) -> None:
        """The engine's answer for the oldest window that it has."""
        self._unjudged -= 1
        if self.model.card.state:
            self._state[:] = verdict.output("next_state")
        self._judge(verdict)
        self._peak = max(self._peak, self._score or 0.0)

    @abstractmethod
    def _judge(self, verdict: Verdict) -> None: ...

    def _state_under(self, model: Model) -> Floats | None:
        """What has been learned, as `model` would take it over, if it can."""
        return self._state if model.card.state == self.model.card.state else None

    def _dump(self) -> bytes:
        return b""

    def _load(self, snapshot: bytes) -> None:  # noqa: B027
        pass

    def _forget(self) -> None:  # noqa: B027
        pass

    def _catch_up(self) -> None:
        if self._unjudged:
            self.engine.settle(self.model)

    def _submit(self, t: float, history: Floats) -> None:
        """Have the window that ends `history` scored."""
        if self.model.card.state:  # an adaptive model needs the state that the last window leaves
            self._catch_up()
        self._unjudged += 1
        self.engine.submit(self, t, history, self._state)

    def _raise(self, alert: Alert, *, key: object = None, urgent: bool = False) -> None:
        """No mute holds an `urgent` alert. A held one replaces any with its `key`, which is its kind."""
        self._catch_up()
        if self._every_window:
            return
        if self._muted and not urgent:
            self._held[alert.kind if key is None else key] = alert
            self._emit(Held(alert))
        else:
            self._emit(alert)

    def _set_fault(self, fault: Fault | None, t: float | None = None) -> None:
        if fault and fault != self._fault:
            self._emit(Faulted(self._t if t is None else t, fault))
        self._fault = fault

    def _emit(self, event: Event) -> None:
        self.engine.emit(self, event)
