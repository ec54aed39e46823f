"""A battery's latest readings, and the rules by which they make a row.

Values come in rounds. A row holds the round's fresh values, and older ones unless:
- they have expired;
- they jumped when they came and nothing has borne them out, as repeating a glitch would confirm it;
- another cell's value has moved since, as the two would make a spread that never was.
A gateway that sends only changes bears a value out by its silence, once it has had time to send another.
"""

from math import inf, isnan, nan

from firmware_bridge.conventions.cells import FAMILY, PER_CELL, extreme, possible
from firmware_bridge.gateways.payloads import MAX_CELLS
from firmware_bridge.gateways.source import Format
from firmware_bridge.signals import BATTERY

HOLD = 100.0  # seconds: three of the longest periods
HOLD_ON_CHANGE = 900.0
_JUMP = {name: {"cells": 0.05, "temps": 3.0}[family] for name, family in FAMILY.items()}
_MOVE = {"cells": 0.008, "temps": 1.5}


class Reading:
    __slots__ = ("anchor", "at", "doubted", "fresh", "trusted", "value")

    def __init__(self, value: float, at: float) -> None:
        self.value, self.at, self.fresh = value, at, True
        self.trusted = value  # the last value that was no jump
        self.anchor = value  # where it stood when it last made its fellows stale
        self.doubted: float | None = None  # since when it may not be repeated


class Held:
    def __init__(self, form: Format) -> None:
        self._form = form
        self._on_change = form.on_change is not False
        self._readings: dict[str, dict[str, Reading]] = {}  # by target, then by name

    def get(self, target: str, name: str) -> Reading | None:
        return self._readings[target].get(name) if target in self._readings else None

    def put(self, target: str, name: str, value: float, at: float) -> None:
        readings = self._readings.setdefault(target, {})
        if not (reading := readings.get(name)):
            if len(readings) < MAX_CELLS:
                readings[name] = Reading(value, at)
            return
        if value == reading.value and self._form.on_change is None:
            self._on_change = False
        jump = _JUMP.get(target, inf)
        if abs(value - reading.trusted) > jump and not abs(value - reading.value) <= jump:
            reading.doubted = at
        else:
            reading.doubted = None
            reading.trusted = reading.trusted if isnan(value) else value
        reading.value, reading.at, reading.fresh = value, at, True

    def complete(self) -> bool:
        """Whether every channel has a fresh value of its own, so that nothing is left to wait for."""
        return all(any(r.fresh for r in self._readings.get(name, {}).values()) for name in BATTERY.channels)

    def row(self, at: float) -> list[float] | None:
        """End the round. None if it brought nothing that a row shows."""
        hold = -inf if self._form.whole else self._form.hold or (HOLD_ON_CHANGE if self._on_change else HOLD)
        live = {
            target: [reading for reading in readings.values() if reading.fresh or at - reading.at <= hold]
            for target, readings in self._readings.items()
        }
        for family, pair in PER_CELL.items():
            _doubt_stale(
                [reading for target in (family, *pair) for reading in live.get(target, ())], family, at
            )
        row, news = [], False
        for channel in BATTERY.channels:
            pool = live.get(channel, [])
            chosen = next((reading for reading in pool if not isnan(reading.value)), None)
            if not chosen and (cells := live.get(FAMILY.get(channel, ""))):
                pool, value = pool + cells, extreme([cell.value for cell in cells], channel)
                tied = [cell for cell in cells if cell.value == value]
                chosen = max(tied, key=lambda cell: self._usable(cell, at), default=None)
            news = news or any(reading.fresh for reading in pool)
            row.append(chosen.value if chosen and self._usable(chosen, at) else nan)
        for readings in live.values():
            for reading in readings:
                reading.fresh = False
        return row if news else None

    def _usable(self, reading: Reading, at: float) -> bool:
        if reading.fresh or reading.doubted is None:
            return True
        return self._on_change and at - reading.doubted >= self._form.settle


def _doubt_stale(fellows: list[Reading], family: str, at: float) -> None:
    moved = False
    for reading in fellows:
        if (
            reading.fresh
            and not abs(reading.value - reading.anchor) <= _MOVE[family]
            and possible(reading.value, family)
        ):
            moved, reading.anchor = True, reading.value
    for reading in fellows if moved else ():
        if not reading.fresh and reading.doubted is None:
            reading.doubted = at
