"""Motion as watches and phones give it: gravity apart from the acceleration, and units that go unstated.

The first rows settle two things. Gravity is added if the acceleration lacks it. Acceleration without a stated
unit is in m/s2 if it is about 9.8 at rest, and otherwise in g. Beside m/s2 a gyroscope may be in deg/s or in
rad/s, so it is left out until the wrist has turned enough to show which.
"""

import math
from collections.abc import Container

import numpy as np

from firmware_bridge.conventions.units import GRAVITY, GROUPS
from firmware_bridge.resample import LONGEST_BRIDGE
from firmware_bridge.signals import Floats, Signal

_OPENING_ROWS = 50  # these settle the acceleration's unit
_MOST_ROWS_SEEN = 4096  # of a long first block that are looked at
_SI_AT_REST = (6.0, 30.0)  # m/s2, with room for a stream that begins with running
_DEGREES = 180 / math.pi
_FASTEST_RADIANS = 40.0  # rad/s; a gyroscope's range ends at 2,000 deg/s, which is 35
# Radians within a second. With this, 414 real recordings in each unit never got the wrong one.
_LEAST_TURN = 0.1
# What the gyroscope claims over what gravity shows is near 2 in rad/s and near 100 in deg/s.
_MOST_CLAIMED = 12.0
_TURNS_NEEDED = 2


def is_motion(signal: Signal) -> bool:
    """Whether it is an accelerometer's, with a gyroscope that may be absent."""
    return signal.optional[:3] == GROUPS["gyro"]


def with_gravity(signal: Signal) -> Signal:
    """The signal with the channels that a source may give besides."""
    if not is_motion(signal):
        return signal
    gravity = GROUPS["gravity"]
    return Signal(
        signal.name, signal.channels + gravity, signal.units + ("g",) * 3, True, signal.optional + gravity
    )


def nearest_rows(t: Floats, known: Floats, rows: Floats) -> Floats:
    """For each time, the nearest of the rows at the `known` times; NaN where none is near."""
    if not len(known):
        return np.full((len(t), rows.shape[1]), np.nan)
    nearest = np.searchsorted((known[1:] + known[:-1]) / 2, t)
    found: Floats = rows[nearest]
    found[np.abs(known[nearest] - t) > LONGEST_BRIDGE] = np.nan
    return found


class MotionUnits:
    """Converts one stream's blocks, in order, by the rules above."""

    def __init__(self, scaled: Container[str], was_si: bool = False) -> None:
        """`scaled` holds the channels whose unit has been applied. `was_si` says that it was m/s2."""
        self._was_si = was_si
        self._guess_accel, self._guess_gyro = "ax" not in scaled, "gx" not in scaled
        self._opening: Floats = np.empty((0, 9))
        self._lacks_gravity = False
        self._accel = 1.0
        self._gyro: _GyroUnit | None = None

    @property
    def needs_period(self) -> bool:
        return len(self._opening) < _OPENING_ROWS or bool(self._gyro and not self._gyro.known)

    @property
    def found_si(self) -> bool:
        """Whether the acceleration came in m/s2, and no setting said so."""
        return self._was_si or self._accel == 1 / GRAVITY

    def convert(self, samples: Floats, period: float) -> Floats:
        """Six columns in g and deg/s, from six or, with gravity, nine. `samples` may be changed."""
        if len(self._opening) < _OPENING_ROWS:
            self._settle(samples)
        if samples.shape[1] > 6:
            if self._lacks_gravity:
                samples[:, :3] += samples[:, 6:]
            samples = samples[:, :6]
        if self._accel != 1:
            samples[:, :3] *= self._accel
        if self._gyro:
            samples[:, 3:] *= self._gyro.factor(samples, period)
        return samples

    def _settle(self, samples: Floats) -> None:
        samples = samples[:_MOST_ROWS_SEEN]
        rows = np.zeros((len(samples), 9))
        rows[:, : samples.shape[1]] = np.nan_to_num(samples, posinf=0, neginf=0).clip(-1e9, 1e9)
        seen = np.concatenate((self._opening, rows[rows.any(axis=1)]))  # a sensor may begin with zeros
        if not len(seen):
            return
        accel, gravity = seen[:, :3], seen[:, 6:]
        self._lacks_gravity = bool(np.vdot(accel, gravity) < np.vdot(gravity, gravity) / 2)
        at_rest = _median(np.linalg.norm(gravity if self._lacks_gravity else accel, axis=1))
        si = self._guess_accel and _SI_AT_REST[0] < at_rest < _SI_AT_REST[1] and not _gyro_is_first(seen)
        # Only Apple's devices give gravity apart and in g. Their acceleration has the opposite sign.
        apple = self._guess_accel and self._lacks_gravity and 0.9 < at_rest < 1.1
        sign = -1.0 if apple else 1.0
        self._accel = 1 / GRAVITY if si else sign
        in_doubt = self._guess_gyro and (self.found_si or apple)
        self._gyro = (self._gyro or _GyroUnit(apple)) if in_doubt else None
        self._opening = seen[:_OPENING_ROWS].astype(np.float32)


def _gyro_is_first(rows: Floats) -> bool:
    """A calm wrist turns at about 9.8 deg/s too. Gravity is then in the later columns, and is steadier."""
    first, later = np.linalg.norm(rows[:, :3], axis=1), np.linalg.norm(rows[:, 3:6], axis=1)
    like_gravity = any(abs(_median(later) / size - 1) < 0.3 for size in (1, GRAVITY))
    return like_gravity and bool(later.std() / later.mean() < first.std() / max(first.mean(), 1e-9))


class _GyroUnit:
    """It is deg/s for good once a value is too large for rad/s.

    Until then, it is rad/s once gravity has twice shown a turn that the gyroscope, in deg/s, all but missed.
    """

    def __init__(self, radians: bool) -> None:
        self._degrees = False
        self._turns = _TURNS_NEEDED if radians else 0  # that say rad/s
        self._unjudged: Floats = np.empty((0, 6))

    @property
    def known(self) -> bool:
        return self._degrees or self._turns >= _TURNS_NEEDED

    def factor(self, samples: Floats, period: float) -> float:
        """What turns the gyroscope's values into deg/s. NaN until that is known."""
        self._degrees = self._degrees or bool((np.abs(samples[:, 3:]) > _FASTEST_RADIANS).any())
        if not self.known and period > 0:
            self._count_turns(samples, period)
        if self._degrees:
            return 1.0
        return _DEGREES if self.known else math.nan

    def _count_turns(self, samples: Floats, period: float) -> None:
        """Gravity's direction is taken over a third of a second, and compared with that two thirds later."""
        third = min(max(round(1 / 3 / period), 1), 400)
        rows = np.concatenate((self._unjudged, samples))
        whole = len(rows) - len(rows) % third
        if whole < 3 * third:
            self._unjudged = rows
            return
        self._unjudged = rows[whole - 2 * third :]
        thirds = rows[:whole].reshape(-1, third, 6)
        down = thirds[:, :, :3].mean(axis=1)
        speed = np.linalg.norm(thirds[:, :, 3:], axis=2).mean(axis=1)
        before, after = down[:-2], down[2:]
        shown = np.arctan2(np.linalg.norm(np.cross(before, after), axis=1), np.vecdot(before, after))
        claimed = (speed[:-2] / 2 + speed[1:-1] + speed[2:] / 2) * third * period
        in_radians = (shown > _LEAST_TURN) & (claimed > 0) & (claimed < _MOST_CLAIMED * shown)
        self._turns += int(np.count_nonzero(in_radians))


def _median(values: Floats) -> float:
    """np.median loads NumPy's masked arrays, which would cost every service over a megabyte."""
    ranked = sorted(values.tolist())
    return float(ranked[len(ranked) // 2] + ranked[(len(ranked) - 1) // 2]) / 2
