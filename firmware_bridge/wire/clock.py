"""A device's counter as a time that only goes forward."""

import numpy as np

from firmware_bridge.signals import Floats

_WRAPS = (1 << 16, 1 << 24, 1 << 32)


class Clock:
    """Undoes wraps, and turns a restart into a gap.

    A row whose stamp jumps waits for the next one. If that carries on from before the jump, the stamp was
    damaged and its row is dropped: one lost digit must not break a window.
    """

    def __init__(self, tick: float, rate: float) -> None:
        self._tick = tick
        self._longest = max(0.5, 5 / rate) / tick  # the longest step, in ticks, that is not a jump
        self._last: float | None = None
        self._offset = 0.0  # ticks that wraps and restarts have taken from the counter
        self._waiting: Floats | None = None

    def place(self, rows: Floats) -> tuple[Floats, Floats, int]:
        """From rows that begin with the counter: the other values, the times, and how many were dropped."""
        stamps = rows[:, 0]
        if self._last is None:
            self._last = float(stamps[0])
        if self._waiting is None and 0 <= stamps[0] - self._last <= self._longest:
            steps = stamps[1:] - stamps[:-1]
            if not len(steps) or (steps.min() >= 0 and steps.max() <= self._longest):
                self._last = float(stamps[-1])
                return rows[:, 1:], (stamps + self._offset) * self._tick, 0
        kept, ticks, dropped = [], [], 0
        for row in rows:
            waiting, self._waiting = self._waiting, None
            if waiting is not None:
                if self._wrap(self._last, row[0]) is None and self._wrap(waiting[0], row[0]) is not None:
                    if waiting[0] < self._last:  # a restart becomes a gap of two long steps
                        self._offset += self._last - waiting[0] + 2 * round(self._longest + 1)
                    self._last = float(waiting[0])
                    kept.append(waiting)
                    ticks.append(self._last + self._offset)
                else:
                    dropped += 1
            if (wrap := self._wrap(self._last, row[0])) is None:
                self._waiting = row.copy()
                continue
            self._last, self._offset = float(row[0]), self._offset + wrap
            kept.append(row)
            ticks.append(self._last + self._offset)
        return np.reshape(kept, (-1, rows.shape[1]))[:, 1:], np.array(ticks) * self._tick, dropped

    def _wrap(self, before: float, stamp: float) -> int | None:
        """What the counter lost between two stamps by wrapping, or None if it jumped."""
        for wrap in (0, *_WRAPS):
            # A counter that would wrap within eight long steps is too small to be this device's.
            if 0 <= stamp + wrap - before <= self._longest and (not wrap or wrap > 8 * self._longest):
                return wrap
        return None
