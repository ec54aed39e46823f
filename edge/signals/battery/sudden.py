"""What shows within seconds or minutes: fast heating, an internal short, or a sense wire that opens."""

from array import array
from collections.abc import Sequence
from math import exp, inf, isfinite, nan
from typing import NamedTuple

from edge.signals.battery.chemistry import CHILLED, HOTTEST, WARMEST_PAD, Chemistry
from edge.signals.battery.readings import IDLE, QUIET, Sample

# Degrees a minute that use can explain: at rest, more for each C of current squared, and at most.
_AT_REST, _PER_LOAD, _MOST = 2.0, 3.0, 10.0
RISE = 5.0  # degrees gained beyond that rate, which is a runaway
_LARGEST_STEP = 3.0  # of the rise, from one reading; so a glitch, or the return from one, is never enough
_PROBE_LAG = 120.0  # seconds

# Crushed cells that shorted fell by 0.2 V or more (NMC) and 0.08 V or more (LFP) within seconds. Healthy NMC
# cars seem to drop by up to 0.06 V, as their cells are not read at the same moment as their current.
_DROP, _FLAT_DROP = 0.14, 0.06  # volts; the second needs single cells on a flat curve, and no current
LOOK_BACKS = (30.0, 600.0)  # seconds; a drop is measured from a reading that is one or two of these old
# What use can explain of a drop: a very loose joint, and a weak cell on the steep end of its curve.
_VOLTS_PER_C, _VOLTS_PER_CAPACITY = 1.5, 20.0
_STILL = 0.015  # volts by which the other cells may move

_WIRE_SHIFT = 0.15  # volts by which each of the two cells is off, at least
SATURATED = 4.99  # volts; most cell monitors read no higher than 5


class Heating:
    """Sums what the hottest probe gains faster than the load explains. Healthy ones reach 6 C a minute."""

    def __init__(self) -> None:
        self.rise = 0.0
        self.latest = self.start = nan  # the last temperature, and the one at which the rise began
        self.seconds = 0.0  # since it began
        self.was_cool = False
        self._unread = 0.0  # seconds since the last temperature
        self._load = 0.0

    @property
    def runs_away(self) -> bool:
        """A heating pad warms a chilled pack quickly too, but not far."""
        return self.rise >= RISE and (self.start > CHILLED or self.latest >= WARMEST_PAD)

    def push(self, step: float, hot: float, c_rate: float) -> None:
        self._load *= exp(-step / _PROBE_LAG)
        if c_rate * c_rate > self._load:
            self._load = c_rate * c_rate
        self._unread += step
        if hot is nan or hot == 0.0:  # many probes read 0 while they start
            return
        if self.rise or hot > self.latest:
            if not self.rise:
                self.start, self.seconds = self.latest, 0.0
            self.seconds += self._unread
            allowed = min(_AT_REST + _PER_LOAD * self._load, _MOST) / 60
            gain = min(hot - self.latest - allowed * self._unread, _LARGEST_STEP)
            self.rise = min(max(self.rise + gain, 0.0), 2 * RISE)
        self.latest, self._unread = hot, 0.0
        self.was_cool |= hot < HOTTEST


class _Before(NamedTuple):
    """As little of an earlier sample as a drop is measured from."""

    clock: float
    current: float
    high: float
    low: float
    cells: array[float]


class ShortCheck:
    """Looks for one cell that falls, at little or no current, while the other cells stay as they were."""

    __slots__ = ("_before", "_chemistry", "_dropped", "_look_back", "_next")

    def __init__(self, chemistry: Chemistry, look_back: float) -> None:
        self._chemistry, self._look_back = chemistry, look_back
        self._before: _Before | None = None
        self._next: _Before | None = None  # it takes the place of `_before` when that is too old
        self._dropped = False

    def push(self, clock: float, sample: Sample, capacity: float, after_gap: bool) -> float | None:
        """The volts that the lowest cell has lost, once a second reading shows it."""
        _, current, _, high, low, *_ = sample.row
        loaded = abs(current) > QUIET * capacity
        if after_gap or loaded:
            self._before, self._next, self._dropped = None, None, False
        if loaded or low is nan or high is nan:
            return None
        before = self._before
        drop = self._drop(before, clock, sample, capacity) if before and before.low - low > _STILL else None
        confirmed, self._dropped = drop if self._dropped else None, drop is not None
        age = clock - self._next.clock if self._next else inf
        if drop is None and age >= self._look_back:
            now = _Before(clock, current, high, low, array("f", sample.cells))
            self._before, self._next = self._next if age < 2 * self._look_back else now, now
        return confirmed

    def _drop(self, before: _Before, clock: float, sample: Sample, capacity: float) -> float | None:
        chemistry, (_, current, _, high, low, *_) = self._chemistry, sample.row
        then, now = (0.0 if each is nan else each / capacity for each in (before.current, current))
        pairs = zip(before.cells, sample.cells, strict=False)
        moves = sorted(new - old for old, new in pairs if isfinite(new - old))
        if len(moves) < 3:
            moves, least = [low - before.low, high - before.high, high - before.high], _DROP
        else:
            least = _FLAT_DROP if chemistry.has_plateau and abs(now) <= IDLE else _DROP
        others = moves[len(moves) // 2]
        load = QUIET if current is nan else max(-then, -now, 0.0)
        drop, drawn = others - moves[0], load * (clock - before.clock) / 3600
        explained = _VOLTS_PER_C * max(then - now, 0.0) + _VOLTS_PER_CAPACITY * drawn
        # A cell that relaxes from the top of a charge falls as well, but only as far as the plateau.
        below = low < min(high, chemistry.plateau - 0.05) - least
        alone = abs(others) <= _STILL + drop / 10 and moves[-1] - others < drop / 3
        sudden = drop >= least + (0.0 if self._dropped else explained)
        return drop if sudden and below and alone and high > chemistry.low_knee else None


def open_wire(cells: Sequence[float], hot: float) -> int | None:
    """The index of the first of two neighbours that read far too high and low, with their sum unchanged."""
    if not cells or max(cells) - min(cells) < 2 * _WIRE_SHIFT:
        return None
    read = sorted((value, index) for index, value in enumerate(cells) if value < 2 * SATURATED)
    if len(read) < 4 or hot >= HOTTEST:
        return None
    (low, lowest), *others, (high, highest) = read
    usual = others[len(others) // 2][0]
    over, under = high - usual, usual - low
    cancel = abs(over - under) <= 0.03 + 0.1 * under or (high >= SATURATED and under > over)
    alone = others[-1][0] - others[0][0] < min(over, under) / 2
    if abs(highest - lowest) == 1 and min(over, under) >= _WIRE_SHIFT and cancel and alone:
        return min(lowest, highest)
    return None


def open_wire_advice(pair: tuple[int, ...]) -> str:
    return (
        f"cells {pair[0]} and {pair[1]} read far too high and too low, while their sum is right, so the "
        "sense wire between them is open or loose; the BMS cannot protect them until it is mended"
    )
