"""Gathers a pack's rows, and has its cells and probes compared every few minutes."""

from math import inf

import numpy as np
from msgspec import Struct

from edge.signals.battery.alerts import Standing
from edge.signals.battery.cells.cases import CellCase, CellCases
from edge.signals.battery.cells.comparison import FEWEST, CellComparison, ProbeComparison
from edge.signals.battery.cells.tracks import Mask, SavedTable
from edge.signals.battery.chemistry import Chemistry
from edge.signals.battery.gauge import Gauge
from edge.signals.battery.readings import CURRENT, SOC
from firmware_bridge.signals import Block, Floats

_SPACING = 25.0  # seconds between the rows that are used
_ROWS = 32  # in a review
FEW_ROWS, _LONGEST = 5, 3600.0  # or so many, once they span so many seconds
_STANDING_EVERY = 3 * 3600.0  # seconds; each new one is a message


class SavedCells(Struct):
    cells: SavedTable
    probes: SavedTable
    cases: dict[int, CellCase] = {}


class CellJudge:
    """For one numbering of cells and probes. `saved` may have fewer of either."""

    def __init__(
        self, chemistry: Chemistry, cells: tuple[int, ...], probes: tuple[int, ...], saved: SavedCells | None
    ) -> None:
        self.comparison, self._probes = CellComparison(chemistry, cells), ProbeComparison(probes)
        if saved:
            self.comparison.table.load(saved.cells)
            self._probes.table.load(saved.probes)
        self.cases = CellCases(self.comparison, saved.cases if saved else {})
        self.rows: list[bytes] = []  # gathered for the next review
        self.warm_probe: tuple[int, float] | None = None  # its number, and the degrees that it has gained
        self._ages: list[float] = []
        self._last_row = self._last_standing = -inf  # ages

    def save(self) -> SavedCells:
        return SavedCells(self.comparison.table.save(), self._probes.table.save(), self.cases.open)

    def gather(self, age: float, row: bytes) -> bool:
        """Returns whether a review is due."""
        if age - self._last_row < _SPACING:
            return False
        self._last_row = age
        self._ages.append(age)
        self.rows.append(row)
        return len(self.rows) >= (FEW_ROWS if age - self._ages[0] >= _LONGEST else _ROWS)

    def review(self, block: Block, gauge: Gauge, heated: bool) -> Standing | None:
        """`block` is `rows`, unpacked. Every few hours, this returns the cells side by side."""
        ages, current = np.array(self._ages), block.samples[:, CURRENT]
        self.rows, self._ages, self.warm_probe = [], [], None
        if gauge.has_current:  # a row that lacks it cannot be told from a load
            known = np.isfinite(current)
            ages, current, block = ages[known], current[known], block.rows(known)
        current = np.nan_to_num(current)
        if block.temps and not heated and comparable(block.temps.values).any():
            c_rate = float(np.abs(current).mean()) / gauge.rough_capacity
            self.warm_probe = self._probes.review(ages[-1], c_rate, block.temps.values)
        if block.cells and (read := comparable(block.cells.values)).any():
            volts, soc = block.cells.values[read], block.samples[read, SOC]
            suspects = self.comparison.review(ages[read], current[read], soc, volts, gauge.rough_capacity)
            self.cases.review(suspects, gauge.capacity)
            if ages[-1] - self._last_standing >= _STANDING_EVERY and (standing := self.cases.standing()):
                self._last_standing = ages[-1]
                return standing
        return None


def comparable(readings: Floats) -> Mask:
    """Which rows have enough readings to compare."""
    return np.asarray(np.isfinite(readings).sum(axis=1) >= FEWEST)
