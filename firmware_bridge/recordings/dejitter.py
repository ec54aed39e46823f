"""Evens out the stamps of a steady signal.

A sensor samples evenly, but its stamps are rounded, jittered, or taken when a burst arrives. A stamp's lag is
how far it lies behind an even count. Where the lag rises and stays up, samples are missing: that gap is kept.
Between gaps, rows are spaced evenly, at a whole-number rate if that keeps within the stamps' own noise.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from firmware_bridge.conventions.rates import sample_period
from firmware_bridge.signals import Block, Floats, join_blocks

BATCH = 8192  # rows judged together
_FEWEST_ROWS = 8  # that can show a rate
_NEAR = 0.3  # of a period: a stamp this close to a slot cannot be meant for the next
_CLOCK_ERROR = 0.05  # the share by which a cheap sensor may miss its nominal rate
_LONGEST_BURST = 5.0  # seconds; a longer jump is a gap, whether it lasts or not
_GROUP = 32  # rows over which noise is measured
_LASTING = 128  # rows on each side of a jump that say whether it lasts


def dejittered(blocks: Iterable[Block]) -> Iterator[Block]:
    """Batches are cut by rows, so that how a file is spelt changes nothing. The last is long, not short."""
    dejitter, waiting = _Dejitter(), None
    for block in blocks:
        waiting = join_blocks([waiting, block]) if waiting else block
        while len(waiting.samples) >= 2 * BATCH:
            yield dejitter.even(waiting.rows(slice(BATCH)))
            waiting = waiting.rows(slice(BATCH, None))
    if waiting:
        yield dejitter.even(waiting)


class _Dejitter:
    def __init__(self) -> None:
        self._origin: float | None = None  # times are worked on from here, where floats are finer
        self._stamp: float | None = None  # the last row's, as it was written
        self._last: float | None = None  # and as it was evened; None after a gap
        self._rate = 0  # the whole-number rate that last fitted

    def even(self, block: Block) -> Block:
        samples, t = block
        if self._origin is None:
            self._origin = float(t[0])
        t = np.round(t - self._origin, 6)
        if len(t) < _FEWEST_ROWS or (period := sample_period(t)) <= 0:
            return block
        even = self._on_grid(t)
        if even is None:
            noise = _noise(t, period)
            least_gap = max(1.5 * noise, 2 * _NEAR * period)
            if self._stamp is not None and abs(t[0] - self._stamp - period) > least_gap:
                self._last = None
            pieces = []
            for start, stop in pairwise((0, *_gaps(t, period, least_gap), len(t))):
                if start:
                    self._last = None
                pieces += self._straighten(t[start:stop], max(2 * noise, _NEAR * period))
            even = np.concatenate(pieces)
        self._stamp, self._last = float(t[-1]), float(even[-1])
        return Block(samples, even.round(6) + self._origin)  # a Unix time keeps whole microseconds

    def _on_grid(self, t: Floats) -> Floats | None:
        """Stamps that all lie near the slots of a whole-number rate, moved onto them. Slots may be empty."""
        anchor = t[0] if self._last is None else self._last
        for rate in self._rates(sample_period(t, span=1)):
            exact = (t - anchor) * rate
            slots = np.rint(exact)
            if np.abs(exact - slots).max() < _NEAR and np.mean(np.diff(slots) == 1) > 0.5:
                self._rate = rate
                snapped: Floats = anchor + slots / rate
                return snapped
        return None

    def _straighten(self, t: Floats, tolerance: float) -> list[Floats]:
        """Even times for rows without a gap, which carry on from the last ones.

        It tries a whole-number rate, then any straight line, then each half by itself. A short stretch that
        fits no line is left as it is.
        """
        count = np.arange(len(t)) + (self._last is not None)
        anchor = t[0] if self._last is None else self._last
        even = t
        if len(t) >= _FEWEST_ROWS:
            period = sample_period(t)
            lag = t - count * period
            edge = min(_LASTING, len(t) // 4)
            period += float(np.median(lag[-edge:]) - np.median(lag[:edge])) / (len(t) - edge)
            end = np.median(t[-edge:] + period * (count[-1] - count[-edge:]))
            for rate in self._rates(period):
                if _lasting_error(t, anchor + count / rate) <= tolerance:
                    even, self._rate = anchor + count / rate, rate
                    break
            else:
                line = anchor + count * (end - anchor) / count[-1]
                if end > anchor and _lasting_error(t, line) <= tolerance:
                    even = line
                elif len(t) >= 4 * _GROUP:
                    half = len(t) // 2
                    return self._straighten(t[:half], tolerance) + self._straighten(t[half:], tolerance)
        self._last = float(even[-1])
        return [even]

    def _rates(self, period: float) -> list[int]:
        """Whole-number rates to try, likeliest first."""
        if period <= 0:
            return []
        rates = dict.fromkeys((self._rate, 5 * round(0.2 / period), round(1 / period)))
        return [rate for rate in rates if abs(rate * period - 1) < _CLOCK_ERROR]


def _grouped(values: Floats, size: int) -> Floats:
    size = min(size, len(values))
    return values[: len(values) // size * size].reshape(-1, size)


def _noise(t: Floats, period: float) -> float:
    """How widely the lag usually ranges. Groups grow until they take in a whole burst."""
    bursts = int(np.count_nonzero(np.diff(t) > period / 2))
    size = max(_GROUP, 2 * len(t) // max(bursts, 1))
    return float(np.median(np.ptp(_grouped(t - np.arange(len(t)) * period, size), axis=1)))


def _lasting_error(t: Floats, even: Floats) -> float:
    """How far the stamps lastingly lie from the even times."""
    off = t - even
    return float(max(np.abs(np.median(_grouped(part, _LASTING), axis=1)).max() for part in (off, off[::-1])))


def _gaps(t: Floats, period: float, least: float) -> list[int]:
    """The rows before which samples are missing, or the clock was set."""
    lag = t - np.arange(len(t)) * period
    jumps = np.diff(lag)
    gaps = []
    for row in np.flatnonzero(np.abs(jumps) > least) + 1:
        shift = np.median(lag[row : row + _LASTING]) - np.median(lag[max(row - _LASTING, 0) : row])
        size, lasting = abs(jumps[row - 1]), shift * np.sign(jumps[row - 1])
        if lasting > max(least, size / 2) or size > _LONGEST_BURST + least:
            gaps.append(int(row))
    return gaps
