"""The one resampler for signals of a fixed rate, shared by the device and by training.

Each input sample holds its value over the time since the one before, and each output sample is the mean
over its own period. That filters a faster source without knowing its rate, and passes a source at the
output rate through unchanged. Between the samples of a slower source, and across a few lost ones, it draws a
straight line: held values would be a staircase, which no real motion is. How the input is cut into blocks
does not matter.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from firmware_bridge.signals import Floats

LONGEST_BRIDGE = 0.5  # seconds, or five periods if that is longer; a longer gap starts a new run
LONGEST_REWIND = 5.0  # seconds; time that steps back less is a repeat, and more is a restarted clock
HOLE = 3.75  # output periods; a longer step has lost samples. At 25 Hz it spares a 10 Hz sensor's jitter.
_SLOW = 1.5  # output periods; across a longer step a line is drawn
_BLOCK = 4096  # rows handled at once
_SLACK = 1e-4  # of a period: a stamp this close to a grid point is on it


class Resampled(NamedTuple):
    """Evenly spaced samples. Row `i` lies at `origin + (offset + i) / rate`; offset 0 follows a gap."""

    origin: float
    offset: int
    samples: Floats
    taken: int  # how many of the source's samples went into them
    holes: int  # how many holes they bridge
    lost: float  # and the output periods that lie in those


class Resampler:
    def __init__(self, rate: float, source_rate: float | None = None, bridge: float = LONGEST_BRIDGE) -> None:
        self._rate = rate
        self._source_rate = source_rate or rate
        self._bridge = max(bridge * rate, 5.0)
        self._counted = 0
        self._origin: float | None = None
        self._emitted = 0
        self._last = -1.0  # the newest stamp, in output periods from the origin
        self._area: Floats | float = 0.0  # the integral from the last grid point to the newest stamp
        self._newest: Floats = np.empty((0, 0))  # the sample with that stamp
        self._taken, self._holes, self._lost = 0, 0, 0.0  # since the last run was emitted

    def restart(self) -> None:
        """Start a new run at the next sample."""
        self._origin = None

    def push(self, samples: Floats, t: Floats | None = None) -> Iterator[Resampled]:
        """Resample rows with times `t`, or timed by their count at the source's rate."""
        if t is None:
            first, self._counted = self._counted, self._counted + len(samples)
            if self._source_rate == self._rate:
                if len(samples):
                    if self._origin is None:
                        self._begin(first / self._rate)
                    self._last += len(samples)
                    yield self._unchanged(samples)
                return
            t = np.arange(first, self._counted) / self._source_rate
        for start in range(0, len(t), _BLOCK):
            yield from self._split_at_gaps(samples[start : start + _BLOCK], t[start : start + _BLOCK])

    def _begin(self, origin: float) -> float:
        self._origin, self._emitted, self._last, self._area = origin, 0, -1.0, 0.0
        return origin

    def _unchanged(self, samples: Floats) -> Resampled:
        self._newest = samples[-1:].copy()
        self._taken += len(samples)
        return self._emit(samples)

    def _emit(self, samples: Floats) -> Resampled:
        assert self._origin is not None
        self._emitted += len(samples)
        run = Resampled(
            self._origin, self._emitted - len(samples), samples, self._taken, self._holes, self._lost
        )
        self._taken, self._holes, self._lost = 0, 0, 0.0
        return run

    def _split_at_gaps(self, samples: Floats, t: Floats) -> Iterator[Resampled]:
        while len(t):
            origin = self._begin(float(t[0])) if self._origin is None else self._origin
            # Whole microseconds, so that Unix times and times from zero give the same samples.
            at = np.rint((t - origin) * 1e6) * (self._rate / 1e6)
            on_grid = abs(self._last + 1 - self._emitted) < _SLACK
            if on_grid and np.abs(at - np.arange(self._emitted, self._emitted + len(at))).max() < _SLACK:
                self._last = float(at[-1])
                yield self._unchanged(samples)
                return
            steps = at - np.maximum.accumulate(np.concatenate(([self._last], at[:-1])))
            breaks = np.flatnonzero((steps > self._bridge) | (steps < -LONGEST_REWIND * self._rate))
            end = int(breaks[0]) if len(breaks) else len(t)
            fresh = np.flatnonzero(steps[:end] > 0)
            if len(fresh) and len(means := self._average(samples[fresh], at[fresh], steps[fresh])):
                yield self._emit(means)
            if len(breaks):
                self.restart()
            samples, t = samples[end:], t[end:]

    def _average(self, samples: Floats, at: Floats, steps: Floats) -> Floats:
        grid = np.arange(self._emitted, math.floor(at[-1] + _SLACK) + 1)
        self._taken += len(samples)
        if steps.max() > _SLOW:
            holes = steps[steps > HOLE]
            self._holes, self._lost = self._holes + len(holes), self._lost + float((holes - 1).sum())
            samples, at = self._with_lines(samples, at, steps, grid)
            steps = at - np.concatenate(([self._last], at[:-1]))
        self._newest = samples[-1:].copy()
        area = np.cumsum(samples * steps[:, None], axis=0) + self._area
        holder = np.minimum(np.searchsorted(at, grid), len(at) - 1)
        means: Floats = area[holder] - samples[holder] * (at[holder] - grid)[:, None]
        self._last, self._area = float(at[-1]), area[-1] - (means[-1] if len(grid) else 0.0)
        means[1:] -= means[:-1].copy()
        return means

    def _with_lines(self, samples: Floats, at: Floats, steps: Floats, grid: Floats) -> tuple[Floats, Floats]:
        """The samples, and one more at each grid point inside a long step."""
        after = np.minimum(np.searchsorted(at, grid), len(at) - 1)
        inside = (steps[after] > _SLOW) & (at[after] - grid > _SLACK)
        after, grid = after[inside], grid[inside]
        earlier = np.concatenate((self._newest if len(self._newest) else samples[:1], samples))[after]
        share = ((at[after] - grid) / steps[after])[:, None]
        drawn = samples[after] + (earlier - samples[after]) * share
        at = np.concatenate((at, grid))
        order = at.argsort(kind="stable")
        return np.concatenate((samples, drawn))[order], at[order]
