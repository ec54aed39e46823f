"""A pack's cells and probes: what they can read, their unit, which are in use, and their highest and lowest.

Files and gateways both pass through here, so that a log and a live stream give the same rows. No reading is
left out for being too bad. An input is unused only while it has never given anything but zero or a code.
"""

from collections.abc import Iterable
from itertools import islice
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.signals import BATTERY, Block, Floats, Numbered

MAX_CELLS = 512  # cell voltages a pack, and as many temperatures
PER_CELL = {"cells": ("cell_max", "cell_min"), "temps": ("temp_max", "temp_min")}
FAMILY = {name: family for family, pair in PER_CELL.items() for name in (family, *pair)}
_COLUMNS = {family: tuple(map(BATTERY.channels.index, pair)) for family, pair in PER_CELL.items()}
DIGITS = 9  # scaled battery values are rounded, so that 4250 mV is exactly 4.25 V

# What a working sensor can read, in volts and degrees C. A failed cell can be driven a little below 0 V, an
# open sense wire shows two cells on one input, and a burning cell reaches 1,000 C.
POSSIBLE = {"cells": (-2.0, 10.0), "temps": (-60.0, 1400.0)}
# Between these, a value is plainly a reading, and in the right unit.
USUAL = {"cells": (1.0, 5.0), "temps": (-40.0, 150.0)}
# What a BMS sends for "no reading": an empty or full register, with its offset or scale applied. Some lie
# inside the possible range, so only a pack's monitor, which knows what came before, can be sure of one.
_FULL_REGISTERS = (65535.0, 65534.0, 6553.5, 655.35, 65.535, 65.534, 32767.0, 3276.7, 327.67, 32.767)
CODES = {
    "cells": frozenset({-1.0, *_FULL_REGISTERS}),
    "temps": frozenset(
        {-273.0, -200.0, -127.0, -50.0, -40.0, 214.0, 215.0, 254.0, 255.0, *_FULL_REGISTERS[:4]}
    ),
}
_ZERO = {"cells": 0.05, "temps": 0.0}  # an open cell input may show a few millivolts
_READINGS_FOR_UNIT = 1000


def is_code(value: float, family: str) -> bool:
    return value in CODES[family]


def is_usual(value: float, family: str) -> bool:
    low, high = USUAL[family]
    return low < value < high


def possible(value: float, family: str) -> bool:
    """Whether a value can be taken as a reading without knowing what came before it. Zero can."""
    low, high = POSSIBLE[family]
    return low < value < high and value not in CODES[family]


class CellUnits:
    """Tells millivolts from volts, by the first readings that could be a cell's in either."""

    def __init__(self) -> None:
        self._factors: dict[str, float] = {}

    def factor(self, name: str, values: Iterable[Any]) -> float:
        """What turns the values of `cells`, `cell_max` or `cell_min` into volts."""
        if name not in self._factors:
            candidates = (value for value in values if value > 1 and not is_code(value, "cells"))
            readings = list(islice(candidates, _READINGS_FOR_UNIT))
            volts = sum(is_usual(value, "cells") for value in readings)
            millivolts = sum(is_usual(value / 1000, "cells") for value in readings)
            if not volts and not millivolts:
                return next(iter(self._factors.values()), 1.0)
            self._factors[name] = 1e-3 if millivolts > volts else 1.0
        return self._factors[name]


class PackInputs:
    """Remembers which of a pack's inputs have ever given a real reading."""

    def __init__(self) -> None:
        self._alive: dict[str, set[int]] = {family: set() for family in PER_CELL}

    def complete(self, block: Block) -> Block:
        """Blank the unused inputs, and fill in the extremes that the source left out. The arrays change."""
        for family, inputs in (("cells", block.cells), ("temps", block.temps)):
            if inputs:
                if not self._alive[family].issuperset(inputs.numbers):
                    self._blank_unused(inputs, family)
                for column, extreme in zip(_COLUMNS[family], _extremes(inputs.values, family), strict=True):
                    stated = block.samples[:, column]
                    np.copyto(stated, extreme, where=np.isnan(stated))
        return block

    def _blank_unused(self, inputs: Numbered, family: str) -> None:
        numbers, values = inputs
        low, high = POSSIBLE[family]
        zero, code = np.abs(values) <= _ZERO[family], _are_codes(values, family)
        real = (values > low) & (values < high) & ~zero & ~code
        alive = np.logical_or.accumulate(real, axis=0) | [number in self._alive[family] for number in numbers]
        if family == "cells":  # unused inputs come last, so 0 V before a live cell is a dead cell
            zero &= ~np.logical_or.accumulate(alive[:, ::-1], axis=1)[:, ::-1]
        # With nothing alive to compare them with, zeros stand: every probe may really be at 0 C.
        values[~alive & (code | (zero & alive.any(axis=1, keepdims=True)))] = nan
        self._alive[family].update(np.array(numbers)[alive[-1]].tolist())


def _extremes(values: Floats, family: str) -> tuple[Floats, Floats]:
    """Each row's highest and lowest value that is no code."""
    highest, lowest = np.fmax.reduce(values, axis=1), np.fmin.reduce(values, axis=1)
    low, high = USUAL[family]  # most rows lie within these, and need no search for codes
    if low < min(lowest.tolist()) and max(highest.tolist()) < high:
        return highest, lowest
    values = np.where(_are_codes(values, family), nan, values)
    return np.fmax.reduce(values, axis=1), np.fmin.reduce(values, axis=1)


def _are_codes(values: Floats, family: str) -> NDArray[np.bool]:
    return np.asarray((values[:, :, None] == list(CODES[family])).any(axis=2))
