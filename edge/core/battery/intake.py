"""From raw samples to the windows that a model may see. Training takes its windows from this same class."""

from collections.abc import Sequence
from math import inf

from edge.core.battery.chemistry import Chemistry
from edge.core.battery.health import Channels, Sense
from edge.core.battery.readings import CURRENT, Row, screen
from edge.core.battery.windows import GAP, Slots, Window, Windows
from edge.core.card import Card

LATEST = 600.0  # rows that keep coming from further back than this mean that the clock was reset
_STRAGGLERS = 40  # of them; fewer may be a block that was delivered again
_ECHO = 0.5  # seconds within which the same values are one message delivered twice


class Intake:
    def __init__(self, card: Card, chemistry: Chemistry) -> None:
        self.t = -inf  # the newest row's time
        self.clock = 0.0  # seconds since the first row; it never runs back
        self.step = 0.0  # how far the last row moved it; negative for a late one, which does not
        self.window: Window | None = None  # the one that the last row completed
        self.channels = Channels()
        self.sense = Sense(chemistry)
        self._chemistry = chemistry
        self._slots = Slots(card)
        self._windows = Windows(card, chemistry)
        self._origin: float | None = None
        self._last: tuple[float, Row] = (-inf, ())
        self._echoed = False
        self._stragglers = 0

    @property
    def fault(self) -> str | None:
        return self.sense.fault or self.channels.fault

    @property
    def misled(self) -> bool:
        """Whether the fault is one of units, signs or settings, and not of missing readings."""
        return self.sense.fault is not None or self.channels.misled

    def push(self, t: float, raw: Sequence[float]) -> Row | None:
        """Take a sample. Returns its believable readings, or None if it repeats the one before."""
        row = screen(raw, self._chemistry)
        self.window = None
        then, previous = self._last
        if abs(t - then) < _ECHO and row == previous and (t == then or not self._echoed):
            self._echoed = True
            return None
        self._last, self._echoed = (t, row), False
        if self._advance(t):
            self.channels.push(self.step, raw, row)
            if slot := self._slots.push(self.clock, row):
                self.sense.push(self.clock, slot)
                disputed = self.sense.votes < 0 and abs(slot[CURRENT]) > self.sense.trickle
                if disputed or self.sense.fault:
                    self._windows.restart()
                else:
                    self.window = self._windows.push(self.clock, self._slots.index, slot, self.sense.trickle)
        return row

    def _restart(self) -> None:
        self._slots.restart()
        self._windows.restart()
        self.sense.restart()

    def _advance(self, t: float) -> bool:
        """Move the clock to `t`, unless the row is late."""
        if self._origin is None:
            self._origin = t
        elif t < self.t:
            self._stragglers = self._stragglers + 1 if self.t - t > LATEST else 0
            if self._stragglers < _STRAGGLERS:
                self.step = t - self.t
                return False
            self._origin = t - self.clock
            self._restart()
        clock = round(t - self._origin, 3)  # the same from any origin
        self.t, self.clock, self.step, self._stragglers = t, clock, clock - self.clock, 0
        if self.step > GAP:
            self._restart()
        return True
