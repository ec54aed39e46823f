"""A pack's highest and lowest values, where a source gives only each cell's."""

import math
from collections.abc import Sequence

PER_CELL = {"cells": ("cell_max", "cell_min"), "temps": ("temp_max", "temp_min")}
FAMILY = {name: family for family, pair in PER_CELL.items() for name in (family, *pair)}
DIGITS = 9  # scaled battery values are rounded, so that 4250 mV is exactly 4.25 V
# Outside these, an input is unused or a BMS is saying "no reading": 0 V, 65535, -40 C, 255 C.
_POSSIBLE = {"cells": (0.5, 6.0), "temps": (-40.0, 200.0)}


def possible(value: float, family: str) -> bool:
    low, high = _POSSIBLE[family]
    return low < value < high


def extreme(values: Sequence[float], channel: str) -> float:
    """The highest or lowest real reading. Without one, a raw value, so that a wrong unit can be named."""
    low, high = _POSSIBLE.get(FAMILY.get(channel, ""), (0, 0))
    if real := [value for value in values if low < value < high]:
        return max(real) if channel.endswith("max") else min(real)
    return max((value for value in values if not math.isnan(value)), default=math.nan)
