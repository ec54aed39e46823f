"""A battery's latest readings, and the rules by which they make a row.

Values come in rounds. A row holds the round's fresh values, and older ones unless:
- they have expired;
- they jumped when they came and nothing has borne them out, as repeating a glitch would confirm it;
- another cell's value has moved since, as the two would make a spread that never was.
A gateway that sends only changes bears a value out by its silence, once it has had time to send another.
"""

import math

from firmware_bridge.gateways.payloads import MAX_CELLS
from firmware_bridge.gateways.source import PER_CELL, Format
from firmware_bridge.signals import BATTERY

HOLD = 100.0  # seconds: three of the longest periods
HOLD_ON_CHANGE = 900.0
_FAMILY = {name: family for family, pair in PER_CELL.items() for name in (family, *pair)}
_JUMP = {"cells": 0.05, "temps": 3.0}
_MOVE = {"cells": 0.008, "temps": 1.5}


class Reading:
    __slots__ = ("anchor", "at", "doubted", "fresh", "trusted", "value")

    def __init__(self, value: float, at: float) -> None:
        self.value, self.at, self.fresh = value, at, True
        self.trusted = value  # the last value that was no jump
        self.anchor = value  # where it stood when its fellows were last checked against it
        self.doubted: float | None = None  # since when it may not be repeated


class Held:
    def __init__(self, form: Format) -> None:
        self._form = form
        self._on_change = form.on_change is not False
        self._readings: dict[str, dict[str, Reading]] = {}  # by target, then by name

    def get(self, target: str, name: str) -> Reading | None:
        return self._readings.get(target, {}).get(name)

    def put(self, target: str, name: str, value: float, at: float) -> None:
        readings = self._readings.setdefault(target, {})
        if not (reading := readings.get(name)):
            if len(readings) < MAX_CELLS:
                readings[name] = Reading(value, at)
            return
        if value == reading.value and self._form.on_change is None:
            self._on_change = False
        jump = _JUMP.get(_FAMILY.get(target, ""), math.inf)
        if abs(value - reading.trusted) > jump and not abs(value - reading.value) <= jump:
            reading.doubted = at
        else:
            reading.doubted = None
            reading.trusted = reading.trusted if math.isnan(value) else value
        reading.value, reading.at, reading.fresh = value, at, True

    def complete(self) -> bool:
        """Whether every channel has a fresh value of its own, so that nothing is left to wait for."""
        return all(any(r.fresh for r in self._readings.get(name, {}).values()) for name in BATTERY.channels)

    def row(self, at: float) -> list[float] | None:
        """End the round. None if it brought nothing that a row shows."""
        hold = self._form.hold or (HOLD_ON_CHANGE if self._on_change else HOLD)
        live = {
            target: [r for r in readings.values() if r.fresh or (at - r.at <= hold and not self._form.whole)]
            for target, readings in self._readings.items()
        }
        for family, pair in PER_CELL.items():
            self._doubt_stale(
                [r for target in (family, *pair) for r in live.get(target, ())], _MOVE[family], at
            )
        row, news = [], False
        for channel in BATTERY.channels:
            own = live.get(channel, [])
            pool = [r for r in own if r.value == r.value][:1]
            if not pool:
                own = own + live.get(_FAMILY.get(channel, ""), [])
                pool = [r for r in own if r.value == r.value]
            news = news or any(r.fresh for r in pool or own)
            chosen = (max if channel.endswith("max") else min)(pool, key=lambda r: r.value, default=None)
            row.append(chosen.value if chosen and self._usable(chosen, at) else math.nan)
        for readings in live.values():
            for reading in readings:
                reading.fresh = False
        return row if news else None

    def _doubt_stale(self, fellows: list[Reading], move: float, at: float) -> None:
        moved = False
        for reading in fellows:
            if (
                reading.fresh
                and reading.value == reading.value
                and not abs(reading.value - reading.anchor) <= move
            ):
                moved, reading.anchor = True, reading.value
        for reading in fellows if moved else ():
            if not reading.fresh and reading.doubted is None:
                reading.doubted = at

    def _usable(self, reading: Reading, at: float) -> bool:
        if reading.fresh or reading.doubted is None:
            return True
        return self._on_change and at - reading.doubted >= self._form.settle
