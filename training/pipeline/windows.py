"""A table with a row for each window, and the parts of recordings that jobs work on."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.signals import Floats
from training.datasets.recording import Recording

Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Arrays = dict[str, Floats]

UNCLEAR = -1  # partly one class and partly another: scored, but not learned from
_ROWS_A_BATCH, _RECORDINGS_A_BATCH = 1_500_000, 100  # these bound a job's memory


@dataclass(frozen=True, eq=False)
class Windows:
    recording: Indices  # its place in some list of recordings
    t: Floats  # of its last row
    y: Indices  # its place among the card's classes, or UNCLEAR
    arrays: Arrays  # the graph's inputs, views or outputs, by name

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, name: str) -> Floats:
        return self.arrays[name]

    def take(self, rows: slice | Indices | Mask) -> Windows:
        arrays = {name: values[rows] for name, values in self.arrays.items()}
        return Windows(self.recording[rows], self.t[rows], self.y[rows], arrays)

    def only(self, names: Iterable[str]) -> Windows:
        return replace(self, arrays={name: self[name] for name in names})

    def adding(self, arrays: Arrays) -> Windows:
        return replace(self, arrays=self.arrays | arrays)

    def in_order(self) -> Windows:
        return self.take(np.lexsort((self.t, self.recording)))


def join(tables: Iterable[Windows]) -> Windows:
    given = [*tables, Windows(np.zeros(0, np.int64), np.zeros(0), np.zeros(0, np.int64), {})]
    parts = [each for each in given if len(each)] or given[:1]  # an empty one may lack arrays
    recording, t, y = (
        np.concatenate([getattr(each, column) for each in parts]) for column in ("recording", "t", "y")
    )
    arrays = {name: np.concatenate([each[name] for each in parts]) for name in parts[0].arrays}
    return Windows(recording, t, y, arrays)


class Part(NamedTuple):
    """The stretch of a recording that counts, which is usually all of it. The monitor sees the rest too."""

    number: int  # the recording's place among all of them
    recording: Recording
    start: float = -math.inf
    end: float = math.inf

    @property
    def share(self) -> float:
        first, last = self.recording.start, self.recording.end
        return float(np.ptp(np.clip([self.start, self.end], first, last))) / max(last - first, 1e-9)


def in_batches(parts: Sequence[Part]) -> list[Sequence[Part]]:
    """They are dealt in turn, so that each batch is a fair sample."""
    rows = sum(part.recording.rows for part in parts)
    count = min(math.ceil(max(rows / _ROWS_A_BATCH, len(parts) / _RECORDINGS_A_BATCH)), len(parts))
    return [parts[first::count] for first in range(count)]


def in_memory(parts: Sequence[Part]) -> Iterator[Sequence[Part]]:
    """The parts with their samples: the short ones together, then the long ones a piece at a time."""
    if short := [part for part in parts if not part.recording.is_long]:
        yield [part._replace(recording=part.recording.loaded()) for part in short]
    for part in parts:
        for piece in part.recording.pieces() if part.recording.is_long else ():
            if piece.start < part.end and piece.end >= part.start:
                yield [part._replace(recording=piece)]


def within(parts: Sequence[Part], windows: Windows, margin: float = 0.0) -> Windows:
    """The windows that end inside their part, at least `margin` seconds after its start."""
    starts, ends = np.array([(part.start, part.end) for part in parts])[windows.recording].T
    inside = (windows.t >= starts + margin) & (windows.t < ends)
    return windows if inside.all() else windows.take(inside)


def renumbered(parts: Sequence[Part], windows: Windows) -> Windows:
    """From places in a batch to places among all recordings."""
    return replace(windows, recording=np.array([part.number for part in parts])[windows.recording])
