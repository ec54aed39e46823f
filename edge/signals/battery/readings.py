"""Tells a reading from a "no reading" code, and from a value in the wrong unit.

No reading is thrown away for being too bad. Three kinds of value are doubted, and each is believed when the
rest of the pack bears it out:
- A cell at 0 V is real if it was already collapsing, the pack is hot, or the pack's voltage fell with it.
- A high temperature code, such as 255, is real if the pack was already hot or a cell is past its limit.
- Values that a wrong unit would give are real once that input has been seen to read sensibly.
What is not believed becomes "no reading", and an input that keeps giving none is a fault.
"""

from collections.abc import Sequence
from math import isfinite, nan
from typing import NamedTuple

from edge.signals.battery.chemistry import HOTTEST, Chemistry
from firmware_bridge.conventions.cells import POSSIBLE, USUAL, is_code, is_usual, possible
from firmware_bridge.signals import BATTERY

# One sample, in the signal's order. No reading is always the one object `nan`, so `is nan` finds it.
Row = tuple[float, ...]
VOLTAGE, CURRENT, SOC, CELL_MAX, CELL_MIN, TEMP_MAX, TEMP_MIN = range(7)
DAY = 86_400.0
GAP = 180.0  # seconds without a row that no window spans, unless the pack is always that slow
SLOWEST = 950.0  # seconds between rows: a quarter of an hour, and some jitter
IDLE, QUIET = 0.02, 0.1  # C; the first is next to no current, and the second too little to set cells apart
NEARLY_FULL = 80.0  # percent; a gauge that has drifted can show so little at the top of a charge

_MOST_VOLTS, _MOST_AMPERES, _FULLEST = 2000.0, 3000.0, 110.0
_HIGHEST_REAL_CODE = 256.0  # a one-byte probe saturates here; larger codes are never temperatures
_COLLAPSING = 0.5  # volts under the highest cell
_PACK_SHARE = 0.6  # of a dead cell's voltage, that the pack's must have lost; big packs report whole volts
_WAKING_ZEROS = 3  # readings; a fleet car's lowest cell read 0 V for up to three as its BMS woke
_UNPLUGGED = 15.0  # a probe at exactly 0 C is unplugged if its last reading, or another probe, is above this


class Sample(NamedTuple):
    """The believed readings of one moment. The lists are empty if the pack sends only its extremes."""

    row: Row
    cells: list[float]
    probes: list[float]


class ReadingFilter:
    def __init__(self, chemistry: Chemistry) -> None:
        self.read_volts = self.read_degrees = False  # whether cells and probes have ever read sensibly
        self._chemistry = chemistry
        self._in_series = nan  # the pack's voltage over its highest cell's, when all cells last read
        self._collapsing: bool | None = None  # None until the highest and lowest cell have both read
        self._hot = nan  # the last believed temperature
        self._zeros = 0  # readings in a row with a cell at 0 V

    def believe(self, raw: Sequence[float], cells: Sequence[float], probes: Sequence[float]) -> Sample:
        voltage, current, soc, high, low, hot, cold = raw
        if voltage == 0.0 and not 0.0 < high < USUAL["cells"][1]:  # a blank frame
            current = soc = nan
        voltage = voltage if 0.0 < voltage < _MOST_VOLTS else nan
        high, low, cells = self._volts(voltage, high, low, cells, hot)
        failing = low <= self._chemistry.lowest or high >= self._chemistry.highest
        hot, cold, probes = self._degrees(hot, cold, probes, failing)
        if not 0.0 <= soc < _FULLEST or (soc <= 1.0 and low > self._chemistry.nominal):
            soc = nan
        if not abs(current) < _MOST_AMPERES:
            current = nan
        return Sample((voltage, current, soc, high, low, hot, cold), cells, probes)

    def _volts(
        self, voltage: float, high: float, low: float, cells: Sequence[float], hot: float
    ) -> tuple[float, float, list[float]]:
        values = [high, low, *cells]
        if _all_within(values, USUAL["cells"]):
            self.read_volts, self._zeros = True, 0
        else:
            values = self._doubt_volts(voltage, values, hot)
        high, low, cells = _widest(values)
        if low is not nan and high is not nan:
            self._collapsing = high - low > _COLLAPSING
            if not self._collapsing and voltage is not nan and high > 0:
                self._in_series = voltage / high
        return high, low, cells

    def _doubt_volts(self, voltage: float, values: list[float], hot: float) -> list[float]:
        usual = [value for value in values if is_usual(value, "cells")]
        self.read_volts |= bool(usual)
        values = [value if possible(value, "cells") and self.read_volts else nan for value in values]
        if not any(value <= 0.0 for value in values):
            self._zeros = 0
            return values
        self._zeros += 1
        dead = sum(value <= 0.0 for value in values[2:])
        if not (usual and self._really_dead(voltage, max(usual), dead, hot)):
            return [value if value > 0.0 else nan for value in values]
        return [values[0] if values[0] > 0.0 else nan, *values[1:]]

    def _really_dead(self, voltage: float, high: float, dead: int, hot: float) -> bool:
        """Whether to believe 0 V. `dead` counts the single cells that read it, where they are sent."""
        if self._collapsing or (hot >= HOTTEST and possible(hot, "temps")):
            return True
        lost = self._in_series - voltage / high  # in cells
        if isfinite(lost):
            return lost >= _PACK_SHARE * max(dead, 1)
        # Without the pack's voltage to ask, it must outlast a waking BMS. An extreme that has never read
        # anything else is not mapped.
        return self._zeros > _WAKING_ZEROS and (dead > 0 or self._collapsing is not None)

    def _degrees(
        self, hot: float, cold: float, probes: Sequence[float], failing: bool
    ) -> tuple[float, float, list[float]]:
        values = [hot, cold, *probes]
        if _all_within(values, USUAL["temps"]) and 0.0 not in values:
            self.read_degrees = True
        else:
            values = self._doubt_degrees(values, failing)
        hot, cold, probes = _widest(values)
        if hot is not nan:
            self._hot = hot
        return hot, cold, probes

    def _doubt_degrees(self, values: list[float], failing: bool) -> list[float]:
        usual = [value for value in values if is_usual(value, "temps") and value != 0.0]
        self.read_degrees |= bool(usual)
        burning = failing or self._hot >= HOTTEST
        unplugged = max(usual, default=self._hot) > _UNPLUGGED

        def real(value: float) -> bool:
            if value < USUAL["temps"][1]:
                return possible(value, "temps") and not (value == 0.0 and unplugged)
            if is_code(value, "temps"):
                return burning and value < _HIGHEST_REAL_CODE
            return value < POSSIBLE["temps"][1] and (self.read_degrees or failing)

        return [value if real(value) else nan for value in values]


def _all_within(values: list[float], bounds: tuple[float, float]) -> bool:
    """NaN would hide from `min` and `max`, but it shows in the sum."""
    return isfinite(sum(values)) and bounds[0] < min(values) and max(values) < bounds[1]


def _widest(values: list[float]) -> tuple[float, float, list[float]]:
    """The stated highest and lowest, or a single input's reading where that is further out."""
    high, low, *singles = values
    if real := [value for value in singles if value is not nan]:
        return max(*real, high), min(*real, low), singles  # a NaN that comes last never wins
    return high, low, singles


def wrong_unit(channel: int, value: float) -> str | None:
    """What to do about a value that was not believed, unless it only meant "no reading"."""
    code = value == 0.0 or is_code(value, "cells") or is_code(value, "temps")
    if not isfinite(value) or code or (channel == CURRENT and abs(value) < _MOST_AMPERES):
        return None
    guess = ""
    if channel in (CELL_MAX, CELL_MIN) and 500 < value < 5000:
        guess = ", which looks like millivolts"
    elif channel == SOC and 0 < value <= 1:
        guess = " with charged cells, which looks like a fraction"
    name, unit = BATTERY.channels[channel], BATTERY.units[channel]
    return f"{name} reads {value:g}{guess}; check its mapping, and give it a scale that makes it {unit}"
