"""Gives each row a time of its own, where many rows share one stamp.

A device may stamp only a block's first row, or stamp in whole seconds, and may not say its rate. A block
carries on from the rows stamped before it, and is stretched a little so that the times stay near the stamps.
Where its stamp is clearly later than that, rows were lost, and it starts at its stamp. The rate is the one
that the recent stamps show. Blocks may come late, out of order or twice.
"""

from collections import deque
from itertools import pairwise

import numpy as np

from firmware_bridge.resample import LONGEST_BRIDGE, LONGEST_REWIND
from firmware_bridge.signals import Block, Floats, join_blocks

_STAMPS_KEPT = 16
_ENOUGH_STAMPS = 5  # with fewer, one lost block would pass for a slow rate
_MOST_STRETCH = 0.15  # of a block's length; the fall model is trained on paces that differ by about this
_SAME_RATE = 0.1  # cheap sensors stray by a few percent from their stated rate
_SLOWEST, _FASTEST = 0.6, 1.4  # of the usual rate; a step that spans one lost block shows half of it
_EXACT = 1e-3  # seconds
_DISTINCT_ROWS = 5  # shorter blocks from a still sensor can be alike by chance


class RowTimer:
    def __init__(self, rate: float, *, stated: bool, hold: int) -> None:
        """A `rate` that the user has not `stated` is a guess, and up to `hold` rows wait for a better."""
        self._nominal = self._rate = rate
        self._stated = stated
        self._hold = 0 if stated else hold
        self._waiting: list[tuple[Floats, float]] = []
        self._rows: dict[float, int] = {}  # by stamp: how many rows bore it
        self._ends: dict[float, float] = {}  # and the time of the row after them
        self._digests: deque[int] = deque(maxlen=_STAMPS_KEPT)
        self._newest = -np.inf
        self._whole_seconds = True

    def place(self, samples: Floats, stamp: float) -> Block:
        """Take rows that share a stamp, and return the rows that can now be timed."""
        self._whole_seconds &= stamp % 1 == 0
        if len(samples) == 1 and not (self._whole_seconds and self._nominal > 2):
            self._waiting.append((samples, stamp))
            waiting, self._waiting = self._waiting, []
            return join_blocks(Block(rows, np.full(len(rows), t)) for rows, t in waiting)
        if self._note(samples, stamp):
            self._waiting.append((samples.copy(), stamp))
            self._hold -= len(samples)
        if not self._waiting or (self._hold >= 0 and not self._rate_shows()):
            return Block(samples[:0], np.empty(0))
        waiting, self._waiting, self._hold = self._waiting, [], -1
        return join_blocks(Block(rows, self._times(len(rows), t)) for rows, t in waiting)

    def _rate_shows(self) -> bool:
        """One step is enough unless it looks slow. In whole seconds, the first step may be partial."""
        stamps = sorted(self._rows)[1:] if self._whole_seconds else sorted(self._rows)
        fast = any(
            self._rows[one] / (two - one) > (1 - _SAME_RATE) * self._nominal for one, two in pairwise(stamps)
        )
        return fast or len(self._rows) >= _ENOUGH_STAMPS

    def _note(self, samples: Floats, stamp: float) -> bool:
        """Count a block's rows, unless it has come before."""
        if stamp < self._newest - LONGEST_REWIND:  # the clock has restarted
            self._rows, self._ends, self._newest = {}, {}, stamp
            self._digests.clear()
        if len(samples) >= _DISTINCT_ROWS:
            if (digest := hash((stamp, samples.tobytes()))) in self._digests:
                return False
            self._digests.append(digest)
        self._newest = max(self._newest, stamp)
        self._rows[stamp] = self._rows.get(stamp, 0) + len(samples)
        if len(self._rows) > _STAMPS_KEPT:
            oldest = next(iter(self._rows))
            del self._rows[oldest]
            self._ends.pop(oldest, None)
        return True

    def _times(self, rows: int, stamp: float) -> Floats:
        before = max([each for each in self._ends if each <= stamp], default=None)
        start = stamp if before is None else self._ends[before]
        # A stamp in whole seconds allows any start within its second.
        latest = stamp + 1 if self._whole_seconds else stamp
        ahead = start - min(max(start, stamp), latest)
        if before is None or (abs(start - stamp) > _EXACT and before != stamp):
            self._rate = self._measured_rate()
        span = rows / self._rate
        follows = -min(span / 2, LONGEST_BRIDGE) <= ahead <= LONGEST_REWIND
        if before != stamp and (abs(start - stamp) <= _EXACT or not follows):
            start, ahead = stamp, 0.0
        span -= min(max(ahead / 2, -_MOST_STRETCH * span), _MOST_STRETCH * span)
        if stamp in self._rows:
            self._ends[stamp] = start + span
        times: Floats = start + np.arange(rows) * (span / rows)
        return times

    def _measured_rate(self) -> float:
        """Rows over time, between those stamps that show no sign of loss."""
        steps = [
            (self._rows[stamp], later - stamp)
            for stamp, later in pairwise(sorted(self._rows))
            if later - stamp < LONGEST_REWIND + self._rows[stamp] / self._rate
        ]
        if not steps:
            return self._rate
        overall = _rate_of(steps)
        if self._whole_seconds:
            usual = sorted(seconds for _, seconds in steps)[(len(steps) - 1) // 2]
            # The first second may have been joined part of the way through.
            whole = [step for step in steps[1:] if step[1] <= usual] or steps
        else:
            usual = sorted(rows / seconds for rows, seconds in steps)[3 * len(steps) // 4]
            whole = [
                (rows, seconds) for rows, seconds in steps if _SLOWEST < rows / seconds / usual < _FASTEST
            ]
        rate = _rate_of(whole)
        # Loss looks like a slow rate and never like a fast one, so a slow rate needs more proof.
        doubtful = rate < self._nominal and (self._stated or len(steps) < _ENOUGH_STAMPS - 2)
        if doubtful or any(abs(each / self._nominal - 1) < _SAME_RATE for each in (rate, overall)):
            return self._nominal
        return round(rate, 3)


def _rate_of(steps: list[tuple[int, float]]) -> float:
    return sum(rows for rows, _ in steps) / sum(seconds for _, seconds in steps)
