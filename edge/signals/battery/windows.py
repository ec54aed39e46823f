"""Turns uneven rows with holes into windows.

Time is cut into slots, and the row with the median spread stands for each. A window is the last few slots. It
is of a charge if they all charge, of rest if at most half do, and otherwise it is skipped.
"""

from dataclasses import dataclass
from math import inf, nan
from typing import NamedTuple

import numpy as np

from edge.core.card import Card
from edge.signals.battery.chemistry import CHILLED, WARMEST_PAD, Chemistry
from edge.signals.battery.layout import Context
from edge.signals.battery.readings import (
    CELL_MAX,
    CELL_MIN,
    CURRENT,
    NEARLY_FULL,
    SOC,
    TEMP_MAX,
    TEMP_MIN,
    Row,
)
from firmware_bridge.signals import Floats

_HOLD = 120.0  # seconds for which a reading stands in for a missing one
SPARSEST = 600.0  # seconds between usable slots that one window may span
_NEW_PHASE = 1200.0  # a pause this long ends a charge, or a phase of rest
_LONGEST_PHASE = 3 * 3600.0  # and a longer one counts as several
MISSED_ROWS = 2.5  # times a slow pack's step; a longer one is a gap
_JITTER = 2.5  # seconds; keeps rows that come once a slot from straddling its edge
_HEATED_FOR = 6 * 3600.0  # seconds after a chill for which a warm probe may be a heating pad
_CANDIDATES = 5  # rows a slot chooses among
_EMPTIEST_CHARGING, _EMPTIEST_RESTING = 20, 28  # percent of charge that is clear of the lower knee
_UNDER_KNEE, _OVER_KNEE = 0.06, 0.09  # volts from the plateau's end: nearly there, and surely past it
_APART, _WIDENING = 0.025, 0.0025  # volts of spread, and of its growth in a window, as cells enter the knee


class PackWindow(NamedTuple):
    rows: Floats
    context: Context


@dataclass(slots=True)
class _Phase:
    """The timing of one kind of window."""

    began: float = -inf  # the clock at the first window of this charge, or of this rest
    latest: float = -inf  # and at its latest
    slot: float = -inf  # the slot from which the next window's hop is counted


class Slots:
    def __init__(self, card: Card) -> None:
        self._seconds = 1 / card.rate
        self._rows: list[Row] = []
        self._held = [(nan, -inf)] * 7
        self.index = self._open = 0  # the open slot, counted from the first and from the last restart
        self.restart()

    def restart(self) -> None:
        self._origin: float | None = None
        self._rows.clear()

    def push(self, clock: float, row: Row) -> Row | None:
        """Take a row. If it opens a slot, return the typical row of the one that it closes."""
        if self._origin is None:
            self._origin = clock - _JITTER
            self._open = 0
        closed, index = None, int((clock - self._origin) / self._seconds)
        if index != self._open:
            if self._rows:
                self._rows.sort(key=lambda each: each[CELL_MAX] - each[CELL_MIN])
                closed = self._rows[(len(self._rows) - 1) // 2]
                self._rows.clear()
            self.index += index - self._open
            self._open = index
        row = self._fill(clock, row)
        # A pack may lack a current or a state of charge, but a row that has lost one is not whole.
        if row[CELL_MAX] >= row[CELL_MIN] and not (nan in row and self._lacks(row)):
            self._rows.append(row)
            del self._rows[:-_CANDIDATES]
        return closed

    def _lacks(self, row: Row) -> bool:
        return any(row[channel] is nan and self._held[channel][0] is not nan for channel in (CURRENT, SOC))

    def _fill(self, clock: float, row: Row) -> Row:
        """Complete a row from recent ones. Cells are never held: only a pair read together has a spread."""
        filled = None
        for channel in (CURRENT, SOC, TEMP_MAX, TEMP_MIN):
            if row[channel] is not nan:
                self._held[channel] = (row[channel], clock)
            elif clock - self._held[channel][1] <= _HOLD:
                filled = filled or list(row)
                filled[channel] = self._held[channel][0]
        return row if filled is None else tuple(filled)


class WindowCutter:
    def __init__(self, card: Card, chemistry: Chemistry) -> None:
        self._chemistry = chemistry
        self._hop, self._length = card.hop, card.window
        self._slots: list[Row] = []
        self._newest = self._chilled = -inf
        self._slot_seconds = 1 / card.rate
        self._phases = (_Phase(), _Phase())
        self._topped = False  # the highest cell has reached the upper knee

    @property
    def heated(self) -> bool:
        """Whether a heating pad could explain the probes."""
        recently = self._newest - self._chilled < _HEATED_FOR
        return recently and not any(each[TEMP_MAX] >= WARMEST_PAD for each in self._slots)

    def restart(self) -> None:
        self._slots.clear()
        for phase in self._phases:
            phase.slot = -inf

    def push(self, clock: float, index: int, slot: Row, trickle: float, pace: float) -> PackWindow | None:
        """Take slot number `index`. A current above `trickle` is a charge. `pace` is a slow pack's step."""
        if clock - self._newest > max(SPARSEST, MISSED_ROWS * pace):
            self.restart()
        self._newest = clock
        if slot[TEMP_MIN] <= CHILLED:
            self._chilled = clock
        if slot[SOC] is nan:
            slot = (*slot[:SOC], float(self._chemistry.charge(slot[CELL_MAX])), *slot[CELL_MAX:])
        slots = self._slots
        slots.append(slot)
        del slots[: -self._length]
        if len(slots) < self._length:
            return None
        inward = sum([each[CURRENT] > trickle for each in slots])
        charging = inward == len(slots)
        phase = self._phases[charging]
        hop = max(self._hop, round(3 * pace / self._slot_seconds))  # half of each window is new
        hop = hop if charging else 2 * hop  # rest says less, and there is more of it
        if index < phase.slot + hop or (not charging and 2 * inward > len(slots)):
            return None
        # A window that comes a little late does not delay the ones after it.
        phase.slot = phase.slot + hop if index < phase.slot + 2 * hop else index
        fresh = clock - phase.latest > max(_NEW_PHASE, 7 * pace) or clock - phase.began > _LONGEST_PHASE
        phase.latest = clock
        if fresh:
            self._topped &= not charging
            phase.began = clock
        return self._window(charging, fresh)

    def _window(self, charging: bool, fresh: bool) -> PackWindow:
        slots = self._slots
        probed = [each for each in slots if each[TEMP_MAX] >= each[TEMP_MIN]]
        thermal = 2 * len(probed) > len(slots)
        stand_in = probed[-1][TEMP_MAX:] if thermal else (25.0, 25.0)
        rows = [each if each[TEMP_MAX] >= each[TEMP_MIN] else each[:TEMP_MAX] + stand_in for each in slots]
        window = np.array(rows, np.float32)
        window[np.isnan(window)] = 0  # only the pack's voltage and current can be missing
        # Without a current, a load cannot be told from a fault of the same size.
        notable = self._chemistry.notable * (2 if slots[-1][CURRENT] is nan else 1)
        context = Context(
            notable, charging, fresh, self._between_knees(charging), thermal and not self.heated
        )
        return PackWindow(window, context)

    def _between_knees(self, charging: bool) -> bool:
        """Whether the cells are clear of both knees. An LFP gauge drifts, so the cells have a say as well."""
        chemistry, slots = self._chemistry, self._slots
        soc, high, low = (
            sorted([each[at] for each in slots])[len(slots) // 2] for at in (SOC, CELL_MAX, CELL_MIN)
        )
        full = soc >= NEARLY_FULL
        if high > chemistry.plateau and (full or low > chemistry.plateau - _UNDER_KNEE):
            # A current lifts cells off the plateau too, but only at the knee does one run ahead of the rest.
            spreads = [each[CELL_MAX] - each[CELL_MIN] for each in slots]
            parting = high - low > _APART and min(spreads[-2:]) - max(spreads[:2]) > _WIDENING
            self._topped |= parting or not charging or (full and high > chemistry.plateau + _OVER_KNEE)
        else:
            self._topped = False
        emptiest = _EMPTIEST_CHARGING if charging else _EMPTIEST_RESTING
        in_range = emptiest <= min(soc, 100) <= chemistry.fullest and high > chemistry.low_knee
        return in_range and not self._topped
