"""Gathers a pack's rows, has its cells and probes compared every few minutes, and keeps what comes of it."""

from math import inf

import numpy as np
from msgspec import Struct

from edge.signals.battery.cells.cases import CellCase, CellCases, CellNews
from edge.signals.battery.cells.causes import Diagnosis, wire_beside
from edge.signals.battery.cells.comparison import CellComparison
from edge.signals.battery.cells.probes import ProbeComparison
from edge.signals.battery.cells.tracks import DAY, Memory, middle
from edge.signals.battery.chemistry import Chemistry
from edge.signals.battery.gauge import Gauge
from edge.signals.battery.readings import CURRENT, SOC
from firmware_bridge.signals import Block, Numbered

_SPACING = 25.0  # seconds between the rows that are used
_ROWS = 32  # in a review
_SLOW_ROWS, _LONGEST = 5, 3600.0  # or so many, once they span so many seconds
_FEWEST = 3  # cells or probes that make a comparison
_STANDING_EVERY = 3 * 3600.0  # seconds; each new one is a message
_WITHOUT_TOP = 8 * DAY
_CATCH_UP = 3 * 3600.0  # seconds that the comparison gets to explain a spread that the model has noticed


class SavedTable(Struct):
    numbers: tuple[int, ...] = ()
    table: bytes = b""  # little-endian float32, with a column for each number
    coarse: bytes = b""  # the same in float16

    @classmethod
    def of(cls, numbers: tuple[int, ...], memory: Memory) -> SavedTable:
        return cls(numbers, memory.table.astype("<f4").tobytes(), memory.coarse.astype("<f2").tobytes())

    def fill(self, numbers: tuple[int, ...], memory: Memory) -> None:
        """Raises ValueError if the table has another shape."""
        columns = np.searchsorted(numbers, self.numbers)
        for table, data, form in ((memory.table, self.table, "<f4"), (memory.coarse, self.coarse, "<f2")):
            table[:, columns] = np.frombuffer(data, form).reshape(len(table), len(columns))


class SavedCells(Struct):
    cells: SavedTable
    probes: SavedTable
    cases: dict[int, CellCase] = {}


class CellJudge:
    """For one numbering of cells and probes. `saved` may have fewer of either."""

    def __init__(
        self, chemistry: Chemistry, cells: tuple[int, ...], probes: tuple[int, ...], saved: SavedCells | None
    ) -> None:
        self._cells, self._probes = CellComparison(chemistry, cells), ProbeComparison(probes)
        if saved:
            saved.cells.fill(cells, self._cells.memory)
            saved.probes.fill(probes, self._probes.memory)
        self.cases = CellCases(self._cells, saved.cases if saved else {})
        self.rows: list[bytes] = []  # gathered for the next review
        self.warm_probe: tuple[int, float] | None = None  # its number, and the degrees that it has gained
        self.standing = self.cases.standing()
        self._ages: list[float] = []
        self._gathered = self._stood = self._asked = -inf
        self._untried: list[CellNews] = []

    def save(self) -> SavedCells:
        cells, probes = (SavedTable.of(each.numbers, each.memory) for each in (self._cells, self._probes))
        return SavedCells(cells, probes, self.cases.cases)

    def gather(self, age: float, row: bytes) -> bool:
        """Returns whether a review is due."""
        if age - self._gathered < _SPACING:
            return False
        self._gathered = age
        self._ages.append(age)
        self.rows.append(row)
        return len(self.rows) >= (_SLOW_ROWS if age - self._ages[0] >= _LONGEST else _ROWS)

    def review(self, block: Block, gauge: Gauge, heated: bool) -> None:
        """`block` is `rows`, unpacked."""
        ages, current = np.array(self._ages), block.samples[:, CURRENT]
        self.rows, self._ages = [], []
        if gauge.has_current:  # a row that lacks it cannot be told from a load
            known = np.isfinite(current)
            ages, current, block = ages[known], current[known], block.rows(known)
        current = np.nan_to_num(current)
        if block.cells and (read := np.isfinite(block.cells.values).sum(axis=1) >= _FEWEST).any():
            volts, soc = block.cells.values[read], block.samples[read, SOC]
            suspects = self._cells.review(ages[read], current[read], soc, volts, gauge.rough_capacity)
            self.cases.review(suspects, gauge.capacity)
            self._untried = list(self.cases.suspects)
            if self.standing is None or ages[-1] - self._stood >= _STANDING_EVERY:
                self.standing, self._stood = self.cases.standing(), ages[-1]
        self.warm_probe = None
        if block.temps and not heated and (np.isfinite(block.temps.values).sum(axis=1) >= _FEWEST).any():
            c_rate = float(np.abs(current).mean()) / gauge.rough_capacity
            self.warm_probe = self._probes.review(ages[-1], c_rate, block.temps.values)

    def lacks_full_charge(self, age: float) -> bool:
        """Whether a flat-voltage pack has long missed the only place where a slow leak shows."""
        cells = self._cells
        compared = cells.chemistry.has_plateau and len(cells.numbers) >= _FEWEST
        return bool(compared and age - cells.top.track.seen.max() > _WITHOUT_TOP)

    def take_news(self) -> CellNews | None:
        """The worst suspect of the last review that is news, and that has not been taken yet."""
        while self._untried:
            if self.cases.is_news(news := self._untried.pop(0)):
                return news
        return None

    def should_wait(self, cell: int, age: float) -> bool:
        """Whether this cell's spread has been told, or should wait for the comparison to say why."""
        if age - self._asked > 2 * DAY:
            self._asked = age
        return cell in self.cases.cases or age - self._asked < _CATCH_UP

    def furthest(self, cells: Numbered | None) -> Diagnosis | None:
        """The cell that is furthest out in the last few of these rows. A known suspect counts double."""
        if cells is None or np.isfinite(volts := cells.values[-_SLOW_ROWS:]).sum(axis=1).max() < _FEWEST:
            return None
        known = [cell in self.cases.cases or bool(self.cases.suspect(cell)) for cell in cells.numbers]
        offsets = middle((volts - middle(volts)[:, None]).T)
        at = int(np.nanargmax(np.abs(offsets) * np.where(known, 2, 1)))
        cell, least = cells.numbers[at], self._cells.chemistry.notable / 2
        unexplained = Diagnosis((cell,), None, f"cell {cell} is the furthest out", "the data cannot tell why")
        return wire_beside(cells.numbers, at, offsets, least) or unexplained
