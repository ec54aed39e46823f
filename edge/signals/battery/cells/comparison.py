"""Keeps the measures of every cell and probe, and finds those that stand out.

A cell is suspect while the latest samples of one of its measures all show a share of the notable size. It
is cleared when none does.
"""

from typing import NamedTuple

import numpy as np

from edge.signals.battery.cells.measures import Resistance, RestOffset, TopLag, cell_rows
from edge.signals.battery.cells.tracks import SUSPECT, CellTable, Track, stands_out, usual_offsets
from edge.signals.battery.chemistry import NOTABLE_DEGREES, Chemistry
from edge.signals.battery.readings import DAY, QUIET
from firmware_bridge.signals import Floats

FEWEST = 3  # cells or probes that make a comparison
_WITHOUT_TOP = 8 * DAY
DAYS = 28  # of history
# The measures that it is kept for: volts at rest, percent of charge ahead of the others, and resistance.
OFFSET, CHARGE, OHMS = range(3)
_CLEARED = 0.3  # of the notable size
_NEWEST_SHARE = 0.3  # of a day's value, that its newest sample makes up

_LEAST_SIGMA = 0.4  # degrees; many probes count in whole ones
_WARM, _TOLD = 0.7, 0.8  # of the notable size: from where a probe counts as warm, and where it is told
_LASTING = 1.25 * DAY  # longer than the sun can shine on one side


class Suspect(NamedTuple):
    at: int  # its place among the numbers
    excess: tuple[float, ...]  # the latest samples of its worst measure, newest first, in notable sizes
    seconds: float  # for which it has been suspect
    days: int  # on which it was seen to be


class CellComparison:
    def __init__(self, chemistry: Chemistry, numbers: tuple[int, ...]) -> None:
        self.chemistry, self.numbers = chemistry, numbers
        self.table = table = CellTable(numbers, Resistance.ROWS + RestOffset.ROWS + TopLag.ROWS + 4, 3 * DAYS)
        self.resistance = Resistance(table)
        self.rest, self.top = RestOffset(table, chemistry), TopLag(table, chemistry)
        # Each day's value of each measure. Today comes last, and a day without one is NaN.
        self.history = table.coarse.reshape(3, DAYS, len(numbers))
        # The age at which a cell became suspect, on how many days it was, the last of those, and the age now.
        self._since, self._days, self._counted, self._age = table.take(4)
        self._tracks = [self.resistance.track, self.top.track, *self.rest.zones, self.rest.floating]

    @property
    def age(self) -> float:
        return float(self._age.max(initial=0))

    def review(
        self, age: Floats, current: Floats, soc: Floats, volts: Floats, capacity: float
    ) -> list[Suspect]:
        """Take some minutes of rows, and return the suspects, the worst first."""
        rows = cell_rows(age, current, soc, volts, capacity, self.resistance.typical, self.chemistry)
        self._move_on_to(float(age[-1]))
        today = self.history[:, -1]

        self.resistance.review(rows)
        ohms = self.resistance.track.value
        if self.resistance.track.seen.max() >= self.age:
            today[OHMS] = ohms
        rows = rows._replace(offsets=rows.offsets - current[:, None] * ohms)
        rested = self.rest.review(rows)
        if not self.chemistry.has_plateau:
            if rested is not None:
                today[:OHMS] = _blend(today[:OHMS], np.array(rested))
            return self._suspects()
        # On a flat curve a lack of charge shows at rest only in passing, and is measured at the top.
        if rested is not None:
            today[OFFSET] = np.fmin(today[OFFSET], rested[0])
        if (lags := self.top.review(rows)) is not None:
            today[CHARGE] = lags
        return self._suspects()

    def lacks_full_charge(self, age: float) -> bool:
        """Whether a flat-voltage pack has long missed the only place where a slow leak shows."""
        compared = self.chemistry.has_plateau and len(self.numbers) >= FEWEST
        return bool(compared and age - self.top.track.seen.max() > _WITHOUT_TOP)

    def _move_on_to(self, age: float) -> None:
        if passed := min(int(age // DAY - self.age // DAY), DAYS):
            self.history[:] = np.roll(self.history, -passed, axis=1)
            self.history[:, -passed:] = np.nan
        self._age[:] = age

    def _suspects(self) -> list[Suspect]:
        age = self.age
        levels = np.stack([track.lasting(age) for track in self._tracks])
        level = levels.max(axis=0)
        self._days[level < _CLEARED] = 0
        if level.max() < SUSPECT:
            return []
        # Only a sample of today can make today count.
        just_seen = np.stack([track.seen >= age for track in self._tracks])
        seen = (levels * just_seen).max(axis=0) >= SUSPECT
        self._since[seen & (self._days == 0)] = age
        new_day = seen & ((self._days == 0) | (age // DAY > self._counted))
        self._days[new_day] += 1
        self._counted[new_day] = age // DAY
        suspects = []
        for at in np.argsort(-level)[: np.count_nonzero(level >= SUSPECT)].tolist():
            excess = self._tracks[levels[:, at].argmax()].excess(age)[:, at].tolist()
            suspects.append(Suspect(at, tuple(excess), age - float(self._since[at]), int(self._days[at])))
        return suspects


class ProbeComparison:
    """Finds a probe that has warmed against the others. The spread misses one that used to be the coolest."""

    def __init__(self, numbers: tuple[int, ...]) -> None:
        self.table = CellTable(numbers, 2 * Track.ROWS + 1)
        # A pack under load has gradients of its own.
        self._idle, self._loaded = (Track(self.table, to_learn=12, memory=30 * DAY) for _ in range(2))
        self._since = self.table.take(1)[0]  # the age at which each became warm, or 0

    def review(self, age: float, c_rate: float, degrees: Floats) -> tuple[int, float] | None:
        """The number of a probe that has stayed warm, and by how many degrees."""
        track, offsets = self._loaded if c_rate > QUIET else self._idle, usual_offsets(degrees)
        track.add(age, offsets, stands_out(track.change(offsets), NOTABLE_DEGREES, _LEAST_SIGMA))
        cool = np.maximum(self._idle.lasting(age), self._loaded.lasting(age)) < _WARM
        self._since[self._since == 0] = age
        self._since[cool] = 0
        excess = track.lasting(age)
        at = int(excess.argmax())
        if excess[at] >= _TOLD and age - self._since[at] >= _LASTING:
            return self.table.numbers[at], float(track.change(track.value)[at])
        return None


def _blend(old: Floats, new: Floats) -> Floats:
    return np.where(np.isnan(old), new, old + _NEWEST_SHARE * np.nan_to_num(new - old))
