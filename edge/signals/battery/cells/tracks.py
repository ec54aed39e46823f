"""Follows one measure of every cell or probe, against the others and against its own past."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from edge.signals.battery.readings import DAY
from firmware_bridge.signals import Floats

type Mask = NDArray[np.bool]

_LATEST = 3  # samples that must agree, so that two odd ones prove nothing
SIGMAS = 9.0  # robust standard deviations that count as one notable size; alerts begin near six
SUSPECT = 0.4  # of the notable size; from here on a value is not learned as usual
_NEIGHBOURS = 3  # on each side
_ONE_MODULE = 24  # cells; a longer string has modules, which differ from each other
_MAD_TO_SIGMA, _QUARTILE_TO_SIGMA = 1.4826, 0.87  # for normally distributed values
_ENOUGH_FOR_QUARTILE = 8  # cells, so that the two beside a sense wire lie beyond it
_FRESH = 7 * DAY  # for which a condition's samples speak for the cell
_FASTEST_DRIFT = 0.2  # of the way to one sample, that a usual value may move
# The rows of a track's table.
_SAMPLES, _EXCESS, _USUAL, _COUNT, _SEEN = slice(0, _LATEST), slice(_LATEST, 2 * _LATEST), -3, -2, -1


def median(values: Floats) -> Floats:
    """The median along the last axis, without NaN. It takes a tenth of the time of `np.nanmedian`."""
    ordered, size = np.sort(values), values.shape[-1]  # NaN sorts last
    if not np.isnan(ordered[..., -1]).any():
        return np.asarray((ordered[..., (size - 1) // 2] + ordered[..., size // 2]) / 2)
    count = np.isfinite(ordered).sum(axis=-1, keepdims=True)
    halves = np.concatenate([(count - 1) // 2, count // 2], axis=-1)
    return np.asarray(np.take_along_axis(ordered, halves, axis=-1).mean(axis=-1))


def usual_offsets(readings: Floats) -> Floats:
    """From rows by cells or probes, how far each one mostly is from the median one."""
    return median((readings - median(readings)[:, None]).T)


def stands_out(values: Floats, notable: float | Floats, least_sigma: float) -> Floats:
    """How far each cell is from the rest, with its sign, in notable sizes.

    It is the lesser of the size itself and the size beside the others' scatter. In a long string a cell must
    also stand out from those next to it, which share its temperature and its measuring board, and from
    the outermost tenth of the pack.
    """
    values = values - median(values)[..., None]
    local, count, size = values, values.shape[-1], np.abs(values) / notable
    if count > _ONE_MODULE:
        starts = np.clip(np.arange(count) - _NEIGHBOURS, 0, count - 2 * _NEIGHBOURS - 1)
        local = values - median(values[..., starts[:, None] + np.arange(2 * _NEIGHBOURS + 1)])
        ordered, tenth = np.sort(np.nan_to_num(values)), count // 10
        beyond = np.maximum(ordered[..., tenth, None] - values, values - ordered[..., -1 - tenth, None])
        size = np.minimum(size, 2 * np.maximum(beyond, 0) / notable)
    sigma = np.maximum(_MAD_TO_SIGMA * median(np.abs(local)), least_sigma)[..., None]
    if count >= _ENOUGH_FOR_QUARTILE:  # the median deviation alone can be small by chance
        quartile = np.sort(np.abs(np.nan_to_num(local)))[..., 3 * (count - 1) // 4, None]
        sigma = np.maximum(sigma, _QUARTILE_TO_SIGMA * quartile)
    size = np.minimum(size, np.abs(local) / (SIGMAS * sigma))
    return np.asarray(np.where(values * local > 0, np.copysign(size, values), 0.0))


class SavedTable(Struct):
    numbers: tuple[int, ...] = ()
    table: bytes = b""  # little-endian float32, with a column for each number
    coarse: bytes = b""  # the same in float16


class CellTable:
    """All that is learned, with a column for each cell or probe. The order of its rows is a stored format."""

    def __init__(self, numbers: tuple[int, ...], rows: int, coarse_rows: int = 0) -> None:
        self.numbers = numbers
        self.coarse = np.full((coarse_rows, len(numbers)), np.nan, "<f2")  # for what needs only three digits
        self._fine = np.zeros((rows, len(numbers)), "<f4")
        self._taken = 0

    def take(self, rows: int) -> Floats:
        """The next rows that have no owner yet."""
        self._taken += rows
        assert self._taken <= len(self._fine)
        return self._fine[self._taken - rows : self._taken]

    def save(self) -> SavedTable:
        return SavedTable(self.numbers, self._fine.tobytes(), self.coarse.tobytes())

    def load(self, saved: SavedTable) -> None:
        """`saved` may have fewer columns. Raises ValueError if it has another shape."""
        columns = np.searchsorted(self.numbers, saved.numbers)
        for table, data in ((self._fine, saved.table), (self.coarse, saved.coarse)):
            table[:, columns] = np.frombuffer(data, table.dtype).reshape(len(table), len(columns))


class Track:
    """The latest samples of one measure under one condition, and each cell's usual value of it.

    The usual value is the mean of the first `to_learn` samples. After that it follows a healthy cell's drift,
    over about `memory` seconds, and stands still while the cell is suspect.
    """

    __slots__ = ("_memory", "_table", "_to_learn")
    ROWS = 2 * _LATEST + 3

    def __init__(self, table: CellTable, to_learn: int, memory: float) -> None:
        self._table = table.take(self.ROWS)
        self._to_learn, self._memory = to_learn, memory

    # The rows are looked up each time, as a stored view of one takes more memory than a small pack's numbers.
    @property
    def latest(self) -> Floats:
        return np.asarray(self._table[0])

    @property
    def usual(self) -> Floats:
        return np.asarray(self._table[_USUAL])

    @property
    def count(self) -> Floats:
        return np.asarray(self._table[_COUNT])

    @property
    def seen(self) -> Floats:
        """The pack's age at each cell's latest sample."""
        return np.asarray(self._table[_SEEN])

    @property
    def value(self) -> Floats:
        """The median of each cell's latest samples."""
        return median(self._table[_SAMPLES].T)

    def fresh(self, age: float) -> Mask:
        """Which cells have enough recent samples."""
        return np.asarray((self.count >= _LATEST) & (self.seen > age - _FRESH))

    def excess(self, age: float) -> Floats:
        """The latest samples by cells, newest first, in notable sizes."""
        return np.where(self.seen > age - _FRESH, self._table[_EXCESS], 0.0)

    def lasting(self, age: float) -> Floats:
        """For each cell, the excess that all of its latest samples show."""
        return np.asarray(self.excess(age).min(axis=0))

    def change(self, sample: Floats) -> Floats:
        """How far a sample is from each cell's usual value. It is 0 while that is still being learned."""
        return np.where(self.count >= self._to_learn, sample - self.usual, 0.0)

    def forget_usual(self) -> None:
        self._table[_COUNT] = 0

    def trust_two(self) -> None:
        """Where samples are days apart, two that agree on twice the size need no third."""
        now, previous, earlier = self._table[_EXCESS]
        earlier[:] = np.maximum(earlier, np.minimum(now, previous) / 2)

    def add(self, age: float, sample: Floats, excess: Floats, involved: Floats | float = 0.0) -> None:
        """Take a sample, with NaN for cells that were not read. `involved` is a part in another's excess."""
        table, read = self._table, np.isfinite(sample)
        for rows, new in ((_SAMPLES, sample), (_EXCESS, excess)):
            np.copyto(table[rows], np.vstack([new, table[rows][:-1]]), where=read)
        table[_COUNT] += read
        healthy = np.maximum(excess, involved) < SUSPECT
        drift = np.minimum((age - self.seen) / self._memory, _FASTEST_DRIFT) * healthy
        pull = np.where(self.count <= self._to_learn, 1 / np.maximum(self.count, 1), drift)
        table[_USUAL] += np.where(read, pull * (sample - self.usual), 0.0)
        self.seen[read] = age
