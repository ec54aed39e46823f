"""Tells a reading from a "no reading" code, and from a value in the wrong unit."""

from collections.abc import Sequence
from math import isfinite, nan

from edge.core.battery.chemistry import Chemistry
from firmware_bridge.signals import BATTERY

# One sample, in the signal's order. No reading is always the one object `nan`, so `is nan` finds it.
Row = tuple[float, ...]
VOLTAGE, CURRENT, SOC, CELL_MAX, CELL_MIN, TEMP_MAX, TEMP_MIN = range(7)

_MOST_VOLTS, _MOST_AMPERES, _FULLEST = 2000.0, 3000.0, 110.0
_COLDEST, _HOTTEST = -40.0, 200.0  # 0xFF reads as 255 or 215
_CODES = frozenset({0.0, -40.0, -50.0, -127.0, 214.0, 215.0, 254.0, 255.0, 65.535, 655.35, 6553.5, 65535.0})


def screen(raw: Sequence[float], chemistry: Chemistry) -> Row:
    """The sample, without the values that no pack of this chemistry could have."""
    voltage, current, soc, high, low, hot, cold = raw
    if not 1.0 < high < 5.0:  # sensors saturate at 5 V
        high = nan
    if not (1.0 if high is nan else 0.1) < low < 5.0:  # one cell can be dead, but not all
        low = nan
    if not _COLDEST < cold < 150.0 or (cold == 0.0 and hot > 15.0):  # an unplugged probe may read 0
        cold = nan
    # One probe can be far hotter than the rest. When all are, the unit is wrong.
    if not _COLDEST < hot < (150.0 if cold is nan else _HOTTEST):
        hot = nan
    if not 0.0 <= soc < _FULLEST or (soc <= 1.0 and low > chemistry.nominal):
        soc = nan
    if not abs(current) < _MOST_AMPERES:
        current = nan
    if voltage == 0.0 and high is nan:  # a blank frame
        current = soc = nan
    return (voltage if 0.0 < voltage < _MOST_VOLTS else nan, current, soc, high, low, hot, cold)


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
