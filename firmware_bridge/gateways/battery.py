"""Battery values, however they are split over messages, as rows with a time each.

Values that come together are a round, and each round is one row. A round ends when it is complete, when one
of its values comes again, or when the gateway falls quiet. Codes and bad readings are passed on, and so is a
row whose time is wrong: whoever judges the rows tells a code from a catastrophe.
"""

import re
from math import inf, isnan, nan
from typing import Any

from firmware_bridge.conventions.cells import DIGITS, FAMILY, MAX_CELLS, PER_CELL, CellUnits, PackInputs
from firmware_bridge.conventions.units import Scale
from firmware_bridge.gateways.assembler import Assembler, GatewaySetup
from firmware_bridge.gateways.latest import LatestReadings, Readings
from firmware_bridge.gateways.payloads import MAX_ROWS, UNEVEN, Unusable, number, seconds
from firmware_bridge.gateways.routes import Values
from firmware_bridge.signals import BATTERY, Block, join_blocks

QUIET = 0.4  # seconds without a message that end a round
LONGEST_ROUND = 2.0  # seconds
_DUPLICATE_WITHIN = 0.15  # seconds within which the same value again is one message delivered twice
_CLOCK_SET_BACK = 60.0  # seconds; a value from further back means that the gateway's clock was set
_CELL_KEY = re.compile(r"\D*(\d{1,6})")
_UNSCALED = Scale()


class BatteryAssembler(Assembler):
    def __init__(self, setup: GatewaySetup) -> None:
        super().__init__(setup)
        self._pack, self._units = PackInputs(), CellUnits()
        self._latest = LatestReadings(setup.form, self._pack)
        self._to_scale = {*setup.scales, "cells", *PER_CELL["cells"]}  # cells may be in millivolts
        self._skew = 0.0  # the messages' own time, less ours
        self._t = -inf  # the newest values' time
        self._began: float | None = None  # when the round under way did, if there is one
        self._heard = -inf  # when the newest values came

    def flush(self, now: float) -> Block | None:
        return self._end_round() if self._timed_out(now) else None

    def _take(self, topic: str, payload: bytes, now: float) -> Block | None:
        form = self._setup.form
        stamp, values = self._setup.routes.values(topic, payload)
        if form.shape == "json" and (count := _count_rows(stamp, values)):
            return self._take_rows(count, stamp, values, now)
        readings = self._readings(values)
        if self.problem and all(map(isnan, readings.values())):
            raise Unusable(self.problem)
        t, unfinished = self._time(stamp, now + self._skew), None
        if t < self._t - _CLOCK_SET_BACK:
            unfinished = self._end_round()
            self._latest, self._t = LatestReadings(form, self._pack), -inf
        elif t < self._t:  # newer values stand, but late ones may still show a limit being passed
            return self._alone(readings, t)
        elif self._is_duplicate(readings, t - _DUPLICATE_WITHIN if stamp is None else t, now):
            return None
        elif self._timed_out(now) or self._latest.has_fresh(readings) or (stamp is not None and t > self._t):
            unfinished = self._end_round()
        self._latest.put(readings, t)
        self._t, self._skew, self._heard = t, t - now, now
        self._began = now if self._began is None else self._began
        return _joined(unfinished, self._end_round()) if self._completes_round(readings) else unfinished

    def _completes_round(self, readings: Readings) -> bool:
        if self._setup.form.whole or self._latest.complete():
            return True
        targets = {key[0] for key in readings} if self._setup.form.shape == "json" else ()
        return all(name in targets or FAMILY.get(name) in targets for name in BATTERY.channels)

    def _is_duplicate(self, readings: Readings, since: float, now: float) -> bool:
        if self._setup.form.repeats_stale and len(readings) > 1:
            return self._latest.repeats(readings, -inf)
        return now - self._heard <= _DUPLICATE_WITHIN and self._latest.repeats(readings, since)

    def _take_rows(self, count: int, stamp: Any, values: Values, now: float) -> Block | None:
        """A message with an array for each channel. Unless it is stamped, its last row is now."""
        steps = [row / self._setup.rate for row in range(count)]
        times = [now + self._skew - step for step in reversed(steps)]
        if isinstance(stamp, list):
            times = list(map(self._time, _column(stamp, count), times, strict=True))
        elif stamp is not None:
            first = self._time(stamp, times[0])
            times = [first + step for step in steps]
        columns = [_column(value, count) for value in values.values()]
        rows = (self._readings(dict(zip(values, row, strict=True))) for row in zip(*columns, strict=True))
        return _joined(*map(self._alone, rows, times, strict=True))

    def _alone(self, readings: Readings, t: float) -> Block | None:
        """A row of these values and no others."""
        held = LatestReadings(self._setup.form, self._pack)
        held.put(readings, t)
        return held.row(t)

    def _time(self, stamp: Any, arrival: float) -> float:
        try:
            return arrival if stamp is None else seconds(stamp, self._setup.scales.get("t"))
        except Unusable as why:
            self.problem = str(why)
            return arrival

    def _readings(self, values: Values) -> Readings:
        """A number for each channel, cell and probe, in our units."""
        readings: Readings = {}
        for key, value in values.items():
            if type(value) is float:
                readings[key] = value
                continue
            target, place, own = key
            for cell, item in (_cells(target, own, value) if target in PER_CELL else {own: value}).items():
                readings[target, place, cell] = item if type(item) is float else self._number(target, item)
        if span := self._setup.form.current_wraps:
            wrapped = [key for key, value in readings.items() if key[0] == "current" and value > span / 2]
            readings |= {key: round(readings[key] - span, DIGITS) for key in wrapped}
        # They are sorted so that cell_max, which shows the cells' unit best, comes before cell_min.
        for target in sorted({key[0] for key in values} & self._to_scale):
            own_values = (value for key, value in readings.items() if key[0] == target)
            factor, offset = self._setup.scales.get(target) or (self._units.factor(target, own_values), 0.0)
            if (factor, offset) != _UNSCALED:
                keys = [key for key in readings if key[0] == target]
                readings |= {key: round(readings[key] * factor + offset, DIGITS) for key in keys}
        return readings

    def _number(self, target: str, value: Any) -> float:
        """One value that is not a number is no reading, and costs no other value its place."""
        try:
            return number(value, target)
        except Unusable as why:
            self.problem = str(why)
            return nan

    def _timed_out(self, now: float) -> bool:
        return self._began is not None and (now - self._heard >= QUIET or now - self._began >= LONGEST_ROUND)

    def _end_round(self) -> Block | None:
        if self._began is None:
            return None
        self._began = None
        return self._latest.row(self._t)


def _cells(family: str, own: int, value: Any) -> dict[int, Any]:
    """By number: one cell, or several in an array, a comma list or an object."""
    if isinstance(value, str) and "," in value:
        value = value.split(",", MAX_CELLS)
    if not isinstance(value, list | dict):
        return {own: value}
    if len(value) > MAX_CELLS:
        raise Unusable(f"a message has over {MAX_CELLS} {family}; send the highest and lowest instead")
    if isinstance(value, list):
        return dict(enumerate(value, 1))
    return {int(found[1]): item for key, item in value.items() if (found := _CELL_KEY.fullmatch(key))}


def _count_rows(stamp: Any, values: Values) -> int:
    """The length of a message's arrays of rows, or 0 if it has none. An array of cells is one row."""
    arrays = [value for key, value in values.items() if type(value) is list and key[0] not in PER_CELL]
    if not arrays and type(stamp) is not list:
        return 0
    if not 0 < (count := len((arrays or [stamp])[0])) <= MAX_ROWS:
        raise Unusable(UNEVEN)
    return count


def _column(value: Any, count: int) -> list[Any]:
    """A value for each row. Cells may come as an object, with an array for each cell."""
    if isinstance(value, dict) and all(type(each) is list and len(each) == count for each in value.values()):
        value = [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    if not isinstance(value, list) or len(value) != count:
        raise Unusable(UNEVEN)
    return value


def _joined(*blocks: Block | None) -> Block | None:
    present = [block for block in blocks if block]
    return join_blocks(present) if present else None
