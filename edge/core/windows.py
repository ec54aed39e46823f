"""Cuts evenly spaced samples into windows, in a buffer that is allocated once. Training cuts with it too."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from edge.core.card import Card, Gate
from firmware_bridge.signals import Floats

CONTEXT = 6.0  # seconds kept before the window, for clips and reasons
_MOST_CONTEXT = 512  # rows
_GAP_EDGE = 10  # rows on each side of a gap that say what the signal was doing there
_WORTH_SCREENING = 4  # windows; the gate looks at fewer one by one


class Stretch(NamedTuple):
    """A run's newest rows, after those that are kept before them. It is valid until the next is made."""

    rows: Floats
    end: int  # the run's count of rows so far
    due: range  # the counts, among the new rows, at which a window ends
    filled: bool = False  # whether the new rows only stand in for lost ones

    def before(self, count: int, length: int) -> Floats:
        """That many rows, up to the run's `count`th."""
        stop = len(self.rows) - (self.end - count)
        return self.rows[stop - length : stop]


class Windower:
    """A run's first window is due after the card's warm-up, padded with the first row, then one each hop."""

    def __init__(self, card: Card) -> None:
        self.count = 0  # rows in this run
        self._next_due = 0
        self._level_gaps: list[tuple[int, int]] = []  # the end and length of each that waits for its far side
        self._allocate(card)

    @property
    def until_due(self) -> int:
        return self._next_due - self.count

    def last(self, count: int) -> Floats:
        return self._buffer[self._end - count : self._end]

    def history_length(self, count: int) -> int:
        """How many rows lead up to the run's `count`th: the window, and those of the run kept before it."""
        return max(self._card.window, min(count, self._keep))

    def skip_refused(self, most: float) -> None:
        """Pass over the windows due within `most` rows that the gate refuses on the rows already here."""
        card = self._card
        while not self._level_gaps and self.until_due < min(most, card.window):
            if passes(card.gate, self.last(card.window - self.until_due)):
                break
            self._next_due += card.hop

    def restart(self) -> None:
        self.count = 0
        self._level_gaps.clear()

    def push(self, rows: Floats, *, filled: bool = False) -> Iterator[Stretch]:
        if not self.count:
            self._buffer[:] = rows[0]
            self._next_due = self._card.first_window
        while self._level_gaps and (needed := self._level_gaps[0][0] + _GAP_EDGE - self.count) <= len(rows):
            if needed:
                yield self._extend(rows[:needed], filled)
            self._slope(self._level_gaps.pop(0)[1])
            rows = rows[needed:]
        if len(rows):
            yield self._extend(rows, filled)

    def fill_gap(self, rows: int) -> Iterator[Stretch]:
        """Stand in for lost rows with a line from the median before them to the median after them.

        Medians, so that a blow at the edge is not smeared across the gap. The line is level until the rows
        after it have come.
        """
        self._level_gaps.append((self.count + rows, rows))
        return self.push(np.tile(median_row(self.last(_GAP_EDGE)), (rows, 1)), filled=True)

    def held_ending(self, rows: int) -> Stretch:
        """The run as it would be if its last row were repeated. The run itself is left as it is."""
        padded = np.concatenate((self.last(self._keep), np.tile(self.last(1), (rows, 1))))
        count = self.count + rows
        return Stretch(padded, count, range(self._next_due, count + 1, self._card.hop), filled=True)

    def reshape(self, card: Card) -> None:
        """Go on with another card's window and hop, keeping the rows."""
        rows, hop = self.last(self._keep), self._card.hop
        self._allocate(card)
        self._buffer[:] = rows[0]
        self._append(rows)
        if self.count >= card.window:
            self._next_due = self.count + min((self.until_due - 1) % hop + 1, card.hop)

    def _allocate(self, card: Card) -> None:
        wanted = card.window + min(int(CONTEXT * card.rate), _MOST_CONTEXT)
        # Whole hops after the first window, so that a clip played again is cut into the same windows.
        hops = math.ceil((wanted - card.first_window) / card.hop)
        self._card, self._keep = card, card.first_window + hops * card.hop
        self._buffer = np.zeros((2 * self._keep, len(card.channels)), np.float32)
        self._end = self._keep

    def _extend(self, rows: Floats, filled: bool) -> Stretch:
        self.count += len(rows)
        due = range(self._next_due, self.count + 1, self._card.hop)
        self._next_due += len(due) * self._card.hop
        return Stretch(self._append(rows), self.count, due, filled)

    def _append(self, rows: Floats) -> Floats:
        """The kept rows and the new ones, in one piece. They slide to the front when the buffer runs out."""
        keep, end = self._keep, self._end + len(rows)
        if end <= len(self._buffer):
            self._buffer[self._end : end] = rows
            self._end = end
            return self._buffer[end - keep - len(rows) : end]
        joined = np.concatenate((self.last(keep), rows), dtype=np.float32)
        self._buffer[:keep], self._end = joined[-keep:], keep
        return joined

    def _slope(self, rows: int) -> None:
        gap, after = np.split(self.last(rows + _GAP_EDGE), [rows])
        gap += (median_row(after) - gap[0]) * np.linspace(0, 1, rows + 2)[1:-1, None]


def median_row(rows: Floats) -> Floats:
    """The median row. np.median loads NumPy's masked arrays, a megabyte and a pause at the first alert."""
    row: Floats = np.sort(rows, axis=0)[len(rows) // 2]
    return row


def powers(rows: Floats) -> Floats:
    """The squared magnitude of each row's first three channels."""
    power: Floats = np.square(rows).dot(_first_three(rows.shape[1]))
    return power


@cache
def _first_three(channels: int) -> Floats:
    """Weights that pick them out, which costs half of what a slice does."""
    return (np.arange(channels) < 3).astype(np.float32)


def passes(gate: Gate | None, window: Floats) -> bool:
    """Whether a window is worth scoring. One that is still short of its last rows passes if it yet may."""
    if gate is None or len(window) < gate.stop:
        return True
    power, ceiling = powers(window), gate.ceiling**2 if gate.ceiling else math.inf
    peak = _highest(power[gate.start : gate.stop])
    if peak < gate.floor**2:
        return False
    nearby = _highest(power[gate.start - gate.reach : gate.stop + gate.reach])
    if peak < gate.dominance**2 * min(nearby, ceiling):
        return False
    if not gate.rhythm or len(window) <= max(gate.rhythm):
        return True
    return bool(min(np.maximum.reduceat(power, gate.rhythm).tolist()) < ceiling)


def _highest(values: Floats) -> float:
    """argmax costs a third of what max does on so few values."""
    return float(values.item(values.argmax()))


def worth_scoring(card: Card, stretch: Stretch) -> list[int]:
    """The due windows that pass the gate."""
    gate, window = card.gate, card.window
    due: Sequence[int] = stretch.due
    if gate and len(due) >= _WORTH_SCREENING:
        # Most windows have no row near the floor, and those can be ruled out all at once.
        loud = np.flatnonzero(powers(stretch.rows) >= 0.99 * gate.floor**2) + stretch.end - len(stretch.rows)
        ends = np.arange(stretch.due.start, stretch.due.stop, card.hop)
        first, after = (
            loud.searchsorted(ends - window + gate.start),
            loud.searchsorted(ends - window + gate.stop),
        )
        due = ends[after > first].tolist()
    return [count for count in due if passes(gate, stretch.before(count, window))]
