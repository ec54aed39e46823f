"""The three things that are measured of every cell, each against the pack's median cell.

- Resistance: how much more its voltage moves when the current steps.
- RestOffset: its offset at little or steady current, less what resistance explains, for each zone of charge.
- TopLag: the charge that it lacks when a flat-voltage pack is full, the only place where that shows.

Sizes are in multiples of a notable one, and an alert begins at about two thirds of it.
"""

from typing import NamedTuple

import numpy as np

from edge.signals.battery.cells.tracks import SIGMAS, SUSPECT, CellTable, Mask, Track, median, stands_out
from edge.signals.battery.chemistry import Chemistry
from edge.signals.battery.readings import DAY, IDLE, NEARLY_FULL, QUIET, SLOWEST
from firmware_bridge.signals import Floats

_GENTLE = 0.2  # C; up to this, a steady current counts as rest
_POLARISATION = 1.5  # a lasting current moves a cell about this much more than a step shows
_LEAST_SIGMA = 0.0015  # volts; what a BMS's own channels differ by
_COARSEST = 0.01  # volts; the largest step that a BMS counts in

_STEP = 0.03  # C; the least change of current that says something of resistance
_STEPS_WORTH = 0.15  # the root sum of squares of steps that measures it to about a tenth
_FEWEST_STEPS, _MOST_STEPS = 4, 1000
_PLAIN = 0.8  # of the notable size; steps that already show so much need not wait for a sharp figure

_FEW_CELLS = 4  # with no more, two odd cells are half of the scatter that they are judged against
EMPTIEST, ZONE, ZONES = 25.0, 12.5, 6  # percent of charge
_OWN_PAST = 1.4  # a change from a cell's own past weighs this much more than an offset from the others
_HIGH = 0.5  # what an offset upwards weighs; a failing cell is mostly low
_PAIR = 0.016  # volts; the notable shift from one cell to the next, which a sense wire causes
_FLOATING_PAIR = 1.5 * _PAIR  # the same at the top of a flat curve

_TOP_VISIT = 20 * 3600.0  # seconds; a longer stay at the top gives a sample for each of these
_AWAY = 3 * 3600.0  # seconds away from the top that end a visit
_NOTABLE_LAG = 0.6  # percent of charge
_HEALTHY_DRIFT = 0.04  # percent a day by which healthy cells part, as they lose 1 to 3% a month
_LEAST_LOSS = 0.15  # percent between two visits; less is within the noise of the measure
_LARGE_LAG = 1.2  # notable sizes; so far down the knee, a further loss hardly shows
_FEW_DAYS = 2.5  # between two visits; after more, a leak's pace is only a lower bound
_BALANCED = 0.3  # percent; cells that are closer than this have been levelled
_CARRIED = 0.85  # of the drift that was allowed at the last visit
_KNEE = 4.0  # percent; a cell further behind is on the plateau, where voltage no longer says how far


class CellRows(NamedTuple):
    """Some minutes of a pack. Without a current, it is taken as 0."""

    age: Floats  # seconds since the pack was first seen
    current: Floats
    soc: Floats
    median: Floats  # the median cell's voltage
    resting: Floats  # the same without its current
    offsets: Floats  # rows by cells: each one's voltage less the median
    between_knees: Mask  # of the voltage curve
    at_top: Mask  # of a flat one
    capacity: float
    resolution: float  # the step in which the BMS counts; where it is coarse, cells seem to have no scatter


def cell_rows(
    age: Floats,
    current: Floats,
    soc: Floats,
    volts: Floats,
    capacity: float,
    ohms: float,
    chemistry: Chemistry,
) -> CellRows:
    """`volts` are rows by cells, and `ohms` is the median cell's resistance."""
    middle, c_rate = median(volts), current / capacity
    resting = middle - _POLARISATION * ohms * current
    soc = np.where(np.isnan(soc), chemistry.charge(resting), soc)
    upper = chemistry.plateau - 0.035  # cells part a little before the knee itself
    between = (soc >= EMPTIEST) & (resting > chemistry.low_knee) & (resting < upper)
    knee = np.where(c_rate < IDLE, chemistry.plateau - 0.02, chemistry.plateau)
    top = (resting >= knee) & (soc >= NEARLY_FULL) & (c_rate > -IDLE) & (c_rate <= _GENTLE)
    top &= chemistry.has_plateau
    steps = np.diff(np.sort(volts, axis=None))
    offsets, resolution = volts - middle[:, None], float(steps[steps > 0].min(initial=_COARSEST))
    return CellRows(age, current, soc, middle, resting, offsets, between, top, capacity, resolution)


class Resistance:
    """Steps of current are gathered until they give a sharp figure.

    A few do in a house. A vehicle needs hundreds, as its BMS reads the cells one after another while the
    current changes.
    """

    ROWS = Track.ROWS + 5

    def __init__(self, table: CellTable) -> None:
        self.track = Track(table, to_learn=3, memory=60 * DAY)
        self._typical = table.take(1)[0]
        self._sums = table.take(4)  # over the steps: 1, amperes squared, amperes by volts, volts squared

    @property
    def typical(self) -> float:
        """The median cell's resistance in ohms, or 0 until it is known."""
        return float(self._typical.max())

    def review(self, rows: CellRows) -> None:
        """Only rows between the knees are used, as there a change of charge moves no cell much."""
        change = np.diff(rows.current)
        steps = (np.abs(change) >= _STEP * rows.capacity) & (np.diff(rows.age) <= SLOWEST)
        steps &= rows.between_knees[1:] & rows.between_knees[:-1]
        if not steps.any():
            return
        amperes, volts = change[steps, None], np.diff(rows.offsets, axis=0)[steps]
        typical = max(float(change[steps] @ np.diff(rows.median)[steps] / (amperes**2).sum()), 0.0)
        self._typical[:] = 0.9 * (self.typical or typical) + 0.1 * typical
        read, volts = np.isfinite(volts), np.nan_to_num(volts)
        self._sums += np.stack([read, read * amperes**2, amperes * volts, volts**2]).sum(axis=1)
        count, across, product, squares = np.where(self._sums[0] >= _FEWEST_STEPS, self._sums, np.nan)
        if not median(across) >= (_STEPS_WORTH * rows.capacity) ** 2:
            return
        ohms = product / across
        error = np.sqrt(np.maximum(squares - ohms * product, 0) / (count - 1) / across)

        # About half a cell's own resistance, kept within what 25 and 65 mV at 1 C would be, unless the cold
        # or age has raised them all. Links between modules differ from the start, so those need far more.
        typical, per_c = self.typical, 1 / rows.capacity
        notable = max(min(0.8 * typical, 0.1 * per_c), 0.4 * typical, 0.04 * per_c)
        usual_error, sizes = median(error), np.array([[notable], [max(4.5 * typical, 0.4 * per_c)]])
        sizes = np.fmax(sizes, SIGMAS * np.fmax(error, usual_error))
        excess = stands_out(np.stack([self.track.change(ohms), ohms]), sizes, notable / 50).max(axis=0)
        if usual_error <= notable / 8 or excess.max() >= _PLAIN or np.nanmax(count) >= _MOST_STEPS:
            self._sums[:] = 0
            self.track.add(rows.age[-1], ohms, excess)


class RestOffset:
    ROWS = (ZONES + 1) * Track.ROWS

    def __init__(self, table: CellTable, chemistry: Chemistry) -> None:
        self.zones = [Track(table, to_learn=6, memory=45 * DAY) for _ in range(ZONES)]
        self.floating = Track(table, to_learn=6, memory=DAY / 4)  # cells drift quickly at the knee
        self._chemistry = chemistry

    def review(self, rows: CellRows) -> tuple[Floats, Floats] | None:
        """Returns each cell's offset between the knees, in volts and in percent of charge."""
        c_rate = np.abs(rows.current) / rows.capacity
        if rows.at_top.sum() > rows.between_knees.sum():
            self._review_top(rows, floats=bool((rows.at_top & (c_rate < IDLE)).all()))
            return None
        steady = np.abs(np.diff(rows.current, prepend=rows.current[0])) < _STEP * rows.capacity
        calm = rows.between_knees & ((c_rate <= QUIET) | (steady & (c_rate <= _GENTLE)))
        if np.count_nonzero(calm) < 3:
            return None
        zone = min(int((median(rows.soc[calm]) - EMPTIEST) / ZONE), ZONES - 1)
        offsets, age = median(rows.offsets[calm].T), rows.age[-1]
        self.zones[zone].add(age, offsets, *self._excess(self.zones[zone], offsets, rows.resolution))
        volts, charge = float(median(rows.median[calm])), self._chemistry.charge
        # The lower half of a sloping curve is too flat, and differs too much by make, to measure charge by.
        if zone < ZONES // 2 and any(each.fresh(age).any() for each in self.zones[ZONES // 2 :]):
            return offsets, np.full_like(offsets, np.nan)
        return offsets, charge(volts + offsets) - charge(volts)

    def _excess(self, track: Track, offsets: Floats, resolution: float) -> tuple[Floats, Floats]:
        """Each cell's own excess, and that of any sense wire beside it."""
        notable, flat = self._chemistry.notable, self._chemistry.has_plateau
        change, pair = track.change(offsets), max(_PAIR, 0.4 * notable)
        if flat:  # one that ran ahead into the knee is only coming back
            change = np.maximum(change, np.minimum(offsets - notable / 4, 0))
        # A cell that has always stood apart moves more with the slope of the curve, so it gets more room.
        room, same = 0.5 * np.abs(track.usual), np.ones(len(offsets))
        values = np.stack([change, offsets, change, offsets])
        sizes = np.stack([notable / _OWN_PAST + room, notable * same, pair + room, 2 * pair * same])
        # The first two rows judge a cell alone, and the last two judge it as one of a pair.
        apart = stands_out(values, sizes, max(_LEAST_SIGMA, resolution / 2))
        if len(offsets) <= _FEW_CELLS:  # on a sloping curve, two of so few can also be apart by chance
            pairs = slice(2, 4 if flat else 3)
            apart[pairs] = np.nan_to_num(values / (sizes + resolution))[pairs]
        wire = np.maximum(_opposed(apart[2], change), _opposed(apart[3], offsets))
        # On a flat curve, a cell that is high has merely reached one of its steps before the others.
        beside_wire = _beside(wire)
        high = 0.0 if flat else _HIGH * apart[:2].max(axis=0) * (beside_wire < SUSPECT / 2)
        return np.maximum(np.maximum(wire, high), -apart[:2].min(axis=0)), beside_wire

    def _review_top(self, rows: CellRows, floats: bool) -> None:
        """At the top of a flat curve only a sense wire is looked for, and only while the pack floats."""
        track, offsets = self.floating, median(rows.offsets.T)
        if not floats or rows.age[0] - track.seen.max() > _AWAY:
            track.forget_usual()
        change = track.change(offsets)
        # A balancer also moves two cells oppositely, but both towards the rest.
        outwards = (np.abs(offsets) > np.abs(track.usual)) & (np.abs(change) > _PAIR)
        apart = np.nan_to_num(change) / _FLOATING_PAIR
        if len(offsets) > _FEW_CELLS:
            apart = stands_out(change, _FLOATING_PAIR, max(_LEAST_SIGMA, rows.resolution / 2))
        wire = _opposed(apart, change) * _beside(outwards.astype(float))
        track.add(rows.age[-1], offsets, wire, _beside(wire))


def _beside(values: Floats) -> Floats:
    """For each cell, the most of its own value and its two neighbours'."""
    padded = np.concatenate([[0], values, [0]])
    return np.asarray(np.max([padded[:-2], values, padded[2:]], axis=0))


def cancel_out(low: Floats, high: Floats) -> Mask:
    """Whether one cell reads about as much too low as the other reads too high."""
    return np.asarray((low < 0) & (np.abs(low + high) < 0.25 * (high - low)))


def _opposed(apart: Floats, volts: Floats) -> Floats:
    """For the lower cell of two neighbours that have moved oppositely, the lesser of their two sizes."""
    excess, size = np.zeros(len(volts)), np.minimum(np.abs(apart[1:]), np.abs(apart[:-1]))
    excess[1:] = size * cancel_out(volts[1:], volts[:-1])
    excess[:-1] = np.maximum(excess[:-1], size * cancel_out(volts[:-1], volts[1:]))
    return excess


class TopLag:
    """A balancer can make up a leak each day, but the cell still arrives at the top after the others."""

    ROWS = Track.ROWS + 9

    def __init__(self, table: CellTable, chemistry: Chemistry) -> None:
        self.track = Track(table, to_learn=1, memory=5 * DAY)
        # In percent of charge: the worst and the latest lag of this visit, and the last of the one before.
        self._worst, self._latest, self.left = table.take(3)
        self.loss, self.loss_may_be_more = table.take(2)  # percent a day, and a flag
        # Ages: the start of this visit, or 0 between visits; its latest moment; the start of the one before.
        self._opened, self._there, self._before = table.take(3)
        self._allowance = table.take(1)[0]
        self._chemistry = chemistry

    def review(self, rows: CellRows) -> Floats | None:
        """Returns the lags when a visit to the top ends."""
        age, opened = float(rows.age[-1]), float(self._opened.max())
        over = age - opened >= _TOP_VISIT or rows.age[0] - self._there.max() >= _AWAY
        ended = self._close(age, opened) if opened and over else None
        if np.count_nonzero(top := rows.at_top) >= 2:
            resting, charge = rows.resting[top, None], self._chemistry.charge
            lags = np.maximum(charge(resting + rows.offsets[top]) - charge(resting), -_KNEE)
            if not self._opened.any():
                self._opened[:], self._worst[:] = age, np.nan
            self._worst[:] = np.fmin(self._worst, median(lags[:5].T))
            self._latest[:], self._there[:] = median(lags[-5:].T), age
        return ended

    def _close(self, age: float, opened: float) -> Floats:
        track, worst = self.track, np.array(self._worst)
        days = max((opened - self._before.max()) / DAY, 0.5) if self._before.any() else 1.0
        # Healthy drift adds up from visit to visit, unless a balancer has levelled the cells.
        carried = 0.0 if np.abs(self.left).max() < _BALANCED else _CARRIED
        self._allowance[:] = carried * self._allowance + _HEALTHY_DRIFT * days
        # The typical curve is a rough ruler, so a cell that has always lagged gets room in proportion.
        notable = _NOTABLE_LAG + self._allowance + 0.5 * np.abs(track.usual)
        excess = -stands_out(track.change(worst), notable, least_sigma=0.05)
        # A small lag that is no worse than the cell was left is no leak: the first visit understated it.
        steady = (self.left - worst < _LEAST_LOSS) & (excess < _LARGE_LAG)
        excess = np.where(steady, np.minimum(excess, SUSPECT / 2), excess)
        self.loss[:] = np.where(excess > SUSPECT, np.fmax(self.loss, (self.left - worst) / days), 0.0)
        # A leak may have begun late in a long time away, and a cell on the plateau may be any way behind.
        self.loss_may_be_more[:] = (days > _FEW_DAYS) | (worst <= -_KNEE)
        # A cell that the first visit leaves balanced is expected to come back so.
        balanced = (track.count == 0) & (np.abs(self._latest) < _BALANCED)
        track.add(age, np.where(balanced, self._latest, worst), excess)
        track.trust_two()
        self.left[:], self._before[:], self._opened[:] = np.nan_to_num(self._latest), opened, 0.0
        return worst
