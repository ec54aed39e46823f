"""Tells a reading from a "no reading" code, and from a value in the wrong unit."""

from collections.abc import Sequence
from math import isfinite, nan

from edge.core.battery.chemistry import Chemistry
from firmware_bridge.signals import BATTERY

# One sample, in the signal's order. No reading is always the one object `nan`, so `is nan` finds it.
Row = tuple[float, ...]
VOLTAGE, CURRENT, SOC, CELL_MAX, CELL_MIN, TEMP_MAX, TEMP_MIN = range(7)

_MOST_AMPERES = 3000.0
_HOT_CODES = frozenset({214.0, 215.0, 254.0, 255.0})  # 0xFE and 0xFF, bare or less 40
_CODES = _HOT_CODES | {0.0, -40.0, -50.0, -127.0, 65534.0, 65535.0, 65.534, 65.535, 6553.5, 655.35}


def screen(raw: Sequence[float], chemistry: Chemistry) -> Row:
    """The sample, without the values that no pack could have."""
    voltage, current, soc, high, low, hot, cold = raw
    if not 0.5 < high < 5.0:
        high = nan
    if not 0.5 < low < 5.0:
        low = nan
    if not -40.0 < cold < 150.0:
        cold = nan
    # One probe can be far hotter than the rest. When all are, the unit is wrong.
    if not -40.0 < hot < (150.0 if cold is nan else 600.0) or hot in _HOT_CODES:
        hot = nan
    if not 0.0 <= soc <= 100.5 or (soc <= 1.0 and low > chemistry.nominal):
        soc = nan
    if not abs(current) < _MOST_AMPERES or (voltage == 0.0 and high is nan):  # the second is a blank frame
        current = nan
    return (voltage if 0.0 < voltage < 3000.0 else nan, current, soc, high, low, hot, cold)


def wrong_unit(channel: int, value: float) -> str | None:
    """What to do about a value that `screen` refused, unless it only meant "no reading"."""
    if not isfinite(value) or value in _CODES or (channel == CURRENT and abs(value) < _MOST_AMPERES):
        return None
    guess = ""
    if channel in (CELL_MAX, CELL_MIN) and 500 < value < 5000:
        guess = ", which looks like millivolts"
    elif channel == SOC and 0 < value <= 1:
        guess = " with charged cells, which looks like a fraction"
    name, unit = BATTERY.channels[channel], BATTERY.units[channel]
    return f"{name} reads {value:g}{guess}; check its mapping, and give it a scale that makes it {unit}"
