"""Battery values, however they are split over messages, as rows with a time each."""

import math
from typing import Any

import numpy as np

from firmware_bridge.conventions.readings import DIGITS, POSSIBLE, blank_impossible
from firmware_bridge.gateways.assembler import Assembler, Plan
from firmware_bridge.gateways.held import Held
from firmware_bridge.gateways.payloads import MAX_CELLS, Unusable, number, seconds
from firmware_bridge.gateways.routes import Value
from firmware_bridge.gateways.source import PER_CELL
from firmware_bridge.gateways.steady import MAX_ROWS, row_times
from firmware_bridge.signals import BATTERY, Block

QUIET = 0.4  # seconds without a message that end a round; the same message again within it is a repeat
LONGEST_ROUND = 2.0
_CHANNELS = set(BATTERY.channels)

Entry = tuple[str, str, float]  # a target, the name that tells it from its fellows, and its value


class BatteryAssembler(Assembler):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._held = Held(plan.form)
        self._skew = 0.0  # the messages' own time, less ours
        self._t = -math.inf  # the newest values' time
        self._began: float | None = None  # when the round under way did, if there is one
        self._heard = -math.inf
        self._message = 0  # a hash of the last whole one

    def flush(self, now: float) -> Block | None:
        return _block(self._end_round()) if self._over(now) else None

    def _take(self, values: list[Value], now: float) -> Block | None:
        stamp = next((value.value for value in values if value.target == "t"), None)
        values = [value for value in values if value.target != "t"]
        if self._plan.form.shape == "json" and any(
            type(v.value) is list and v.target in _CHANNELS for v in values
        ):
            return self._take_block(values, stamp, now)
        entries = [entry for value in values for entry in self._entries(*value)]
        t = now + self._skew if stamp is None else seconds(stamp, self._plan.tick)
        self._skew = t - now
        targets = {value.target for value in values}
        if self._plan.form.whole or (len(targets) == len(values) and targets == _CHANNELS):
            return self._take_whole(entries, t, now, stamp is not None)
        if t < self._t:
            if self._t - t < 60:
                return None  # late: newer values stand
            self._held, self._began = Held(self._plan.form), None  # the gateway's clock was set
        known = [self._held.get(target, name) for target, name, _ in entries]
        if t - self._t < (QUIET if stamp is None else 1e-6) and all(
            reading
            and self._t - reading.at < QUIET
            and (reading.value == value or reading.value != reading.value)
            and (value == value) == (reading.value == reading.value)
            for reading, (_, _, value) in zip(known, entries, strict=True)
        ):
            return None
        again = any(reading and reading.fresh for reading in known)
        rows = self._end_round() if again or self._over(now) or (stamp is not None and t != self._t) else []
        for entry in entries:
            self._held.put(*entry, t)
        self._t, self._heard, self._began = t, now, now if self._began is None else self._began
        if self._held.complete() or all(name in targets or _family(name) in targets for name in _CHANNELS):
            rows += self._end_round()
        return _block(rows)

    def _take_whole(self, entries: list[Entry], t: float, now: float, stamped: bool) -> Block | None:
        """A message that is a row by itself. If it has a time, the monitor tells whether it is late or a repeat."""
        found = {target: value for target, _, value in reversed(entries)}
        row = [found.get(name, math.nan) for name in BATTERY.channels]
        message = hash(repr(row))
        if not stamped and message == self._message and now - self._heard < QUIET:
            return None
        self._message, self._heard = message, now
        return _block([*self._end_round(), [t, *row]])

    def _take_block(self, values: list[Value], stamp: Any, now: float) -> Block:
        """An array for each channel."""
        lengths = {
            len(value.value) if isinstance(value.value, list) else 0
            for value in values
            if value.target in _CHANNELS
        }
        if len(lengths) > 1 or not 0 < (rows := lengths.pop()) <= MAX_ROWS:
            raise Unusable(
                f"a message needs a number for each channel, or arrays of one length up to {MAX_ROWS}"
            )
        if stamp is None:  # the last row is the present
            t = now + self._skew - np.arange(rows)[::-1] / self._plan.rate
        else:
            t = row_times(stamp, rows, self._plan)
        samples = np.full((rows, len(BATTERY.channels)), np.nan)
        for target, _, column in reversed(values):
            if target in _CHANNELS:
                samples[:, BATTERY.channels.index(target)] = [self._scaled(target, value) for value in column]
        return Block(blank_impossible(samples), t)

    def _entries(self, target: str, name: str, value: Any) -> list[Entry]:
        if target not in PER_CELL:
            return [(target, name, self._scaled(target, value))]
        channel = PER_CELL[target][0]
        if isinstance(value, str) and "," in value:
            value = value.split(",", MAX_CELLS)
        if not isinstance(value, list):
            return [(target, name, self._scaled(channel, value))]
        if len(value) > MAX_CELLS:
            raise Unusable(f"a message has over {MAX_CELLS} {target}; send the highest and lowest instead")
        readings = [reading for cell in value if not math.isnan(reading := self._scaled(channel, cell))] or [
            math.nan
        ]
        return [(target, name + ">", max(readings)), (target, name + "<", min(readings))]

    def _scaled(self, channel: str, value: Any) -> float:
        """NaN for "no reading". 0 V stays, for `blank_impossible` to draw its conclusions."""
        factor, offset = self._plan.scales[channel]
        reading = number(value, channel)
        if factor != 1 or offset:
            reading = round(reading * factor + offset, DIGITS)
        low, high = POSSIBLE[channel]
        if low < reading < high or reading != reading or (channel == "voltage" and not reading):
            return reading
        self.problem = (
            f"{channel} reads {reading:g}, which is not possible; check the sensor, and the stream's scales"
        )
        return math.nan

    def _over(self, now: float) -> bool:
        return self._began is not None and (now - self._heard >= QUIET or now - self._began >= LONGEST_ROUND)

    def _end_round(self) -> list[list[float]]:
        if self._began is None:
            return []
        self._began = None
        return [[self._t, *row]] if (row := self._held.row(self._t)) else []


def _family(channel: str) -> str | None:
    return next((family for family, pair in PER_CELL.items() if channel in pair), None)


def _block(rows: list[list[float]]) -> Block | None:
    if not rows:
        return None
    table = np.array(rows)
    return Block(table[:, 1:] if all(row[1] for row in rows) else blank_impossible(table[:, 1:]), table[:, 0])
