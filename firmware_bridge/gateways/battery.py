"""Battery values, however they are split over messages, as rows with a time each.

"No reading" codes and values in a wrong unit are passed on: whoever judges the rows tells them apart.
"""

from math import inf, isnan, nan
from typing import Any

import numpy as np

from firmware_bridge.conventions.cells import DIGITS, PER_CELL, extreme
from firmware_bridge.gateways.assembler import Assembler, Plan
from firmware_bridge.gateways.held import Held
from firmware_bridge.gateways.payloads import MAX_CELLS, Unusable, number, seconds
from firmware_bridge.gateways.routes import Value
from firmware_bridge.gateways.steady import MAX_ROWS, UNEVEN, row_times
from firmware_bridge.signals import BATTERY, Block, Floats

QUIET = 0.4  # seconds without a message that end a round
LONGEST_ROUND = 2.0
REPEAT = 0.15  # seconds within which the same value again is one message delivered twice
LATEST = 60.0  # seconds; a value from further back means that the gateway's clock was set
_CHANNELS = set(BATTERY.channels)

Entry = tuple[str, str, float]  # a target, the name that tells it from its fellows, and its value


class BatteryAssembler(Assembler):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._held = Held(plan.form)
        self._skew = 0.0  # the messages' own time, less ours
        self._t = -inf  # the newest values' time
        self._began: float | None = None  # when the round under way did, if there is one
        self._heard = -inf

    def flush(self, now: float) -> Block | None:
        return _block(self._end_round()) if self._over(now) else None

    def _take(self, values: list[Value], now: float) -> Block | None:
        stamp = next((value for target, _, value in values if target == "t"), None)
        values = [value for value in values if value.target != "t"]
        own = {target: value for target, _, value in reversed(values) if target in _CHANNELS}
        if self._plan.form.shape == "json" and list in map(type, own.values()):
            return self._take_arrays(own, stamp, now)
        t = now + self._skew if stamp is None else seconds(stamp, self._plan.tick)
        entries = self._entries(values)
        if t < self._t - LATEST:
            self._held, self._began, self._t = Held(self._plan.form), None, -inf
        elif t < self._t:  # newer values stand, but a whole row may still show a limit being passed
            whole = len(own) == len(_CHANNELS)
            found = {target: value for target, _, value in reversed(entries)}
            return _block([[t, *(found[name] for name in BATTERY.channels)]] if whole else [])
        known = [self._held.get(target, name) for target, name, _ in entries]
        if all(
            reading and t - reading.at <= (REPEAT if stamp is None else 0) and _same(reading.value, value)
            for reading, (_, _, value) in zip(known, entries, strict=True)
        ):
            return None
        moved_on = any(reading and reading.fresh for reading in known) or (stamp is not None and t != self._t)
        rows = self._end_round() if moved_on or self._over(now) else []
        for target, name, value in entries:
            self._held.put(target, name, value, t)
        self._t, self._skew, self._heard = t, t - now, now
        self._began = now if self._began is None else self._began
        covered = {channel for target, _, _ in values for channel in PER_CELL.get(target, (target,))}
        if covered == _CHANNELS or self._plan.form.whole or self._held.complete():
            rows += self._end_round()
        return _block(rows)

    def _take_arrays(self, columns: dict[str, Any], stamp: Any, now: float) -> Block:
        lengths = {len(column) if isinstance(column, list) else 0 for column in columns.values()}
        if len(lengths) > 1 or not 0 < (rows := lengths.pop()) <= MAX_ROWS:
            raise Unusable(UNEVEN)
        t: Floats
        if stamp is None:  # the last row is the present
            t = now + self._skew - np.arange(rows)[::-1] / self._plan.rate
        else:
            t = row_times(stamp, rows, self._plan)
        absent = [None] * rows
        samples = [
            [self._scaled(name, value) for value in columns.get(name, absent)] for name in BATTERY.channels
        ]
        return Block(np.array(samples).T, t)

    def _entries(self, values: list[Value]) -> list[Entry]:
        """One value that is not a number is no reading. A message with nothing else is Unusable."""
        entries: list[Entry] = []
        for target, name, value in values:
            try:
                if target not in PER_CELL:
                    entries.append((target, name, self._scaled(target, value)))
                else:
                    entries += self._cell_entries(target, name, value)
            except Unusable as why:
                self.problem = str(why)
                entries.append((target, name, nan))
        if self.problem and all(isnan(value) for _, _, value in entries):
            raise Unusable(self.problem)
        return entries

    def _cell_entries(self, family: str, name: str, value: Any) -> list[Entry]:
        """Of a list of cells, only the highest and the lowest matter."""
        channels = PER_CELL[family]
        if isinstance(value, str) and "," in value:
            value = value.split(",", MAX_CELLS)
        if not isinstance(value, list):
            return [(family, name, self._scaled(channels[0], value))]
        if len(value) > MAX_CELLS:
            raise Unusable(f"a message has over {MAX_CELLS} {family}; send the highest and lowest instead")
        cells = [self._scaled(channels[0], cell) for cell in value]
        return [(family, f"{name} {channel}", extreme(cells, channel)) for channel in channels]

    def _scaled(self, channel: str, value: Any) -> float:
        factor, offset = self._plan.scales[channel]
        reading = number(value, channel)
        return round(reading * factor + offset, DIGITS) if factor != 1 or offset else reading

    def _over(self, now: float) -> bool:
        return self._began is not None and (now - self._heard >= QUIET or now - self._began >= LONGEST_ROUND)

    def _end_round(self) -> list[list[float]]:
        if self._began is None:
            return []
        self._began = None
        return [[self._t, *row]] if (row := self._held.row(self._t)) else []


def _same(one: float, other: float) -> bool:
    return one == other or (isnan(one) and isnan(other))


def _block(rows: list[list[float]]) -> Block | None:
    if not rows:
        return None
    table = np.array(rows)
    return Block(table[:, 1:], table[:, 0])
