"""What a stream carries: its channels, their units, and blocks of samples."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]


class Signal(NamedTuple):
    name: str
    channels: tuple[str, ...]
    units: tuple[str, ...]
    fixed_rate: bool = True  # whether whole samples come evenly; otherwise they come at any time, with holes
    optional: tuple[str, ...] = ()  # channels that a sensor may lack altogether, which then hold NaN

    @property
    def required(self) -> tuple[str, ...]:
        """The channels that no sample lacks. They come first."""
        return tuple(name for name in self.channels if name not in self.optional)


class Numbered(NamedTuple):
    """A pack's single cells, or its probes. The numbers ascend, and are the ones that its owner sees."""

    numbers: tuple[int, ...]
    values: Floats  # rows by numbers


class Block(Struct, frozen=True):
    """Rows by channels, in the signal's units, with NaN for "no reading"."""

    samples: Floats
    t: Floats | None = None  # each row's time in seconds; None when rows are timed by their count
    cells: Numbered | None = None
    temps: Numbered | None = None

    def __iter__(self) -> Iterator[Any]:
        """A block unpacks as `samples, t`."""
        return iter((self.samples, self.t))

    def rows(self, which: slice | NDArray[Any]) -> Block:
        """The rows that a slice, a mask or indices choose."""
        return Block(
            self.samples[which],
            None if self.t is None else self.t[which],
            self.cells and Numbered(self.cells.numbers, self.cells.values[which]),
            self.temps and Numbered(self.temps.numbers, self.temps.values[which]),
        )


def join_blocks(blocks: Iterable[Block]) -> Block:
    """One block of all the rows. A cell that some blocks lack has no reading in their rows."""
    parts = list(blocks)
    if len(parts) == 1:
        return parts[0]
    times = [part.t for part in parts if part.t is not None]
    lengths = [len(part.samples) for part in parts]
    return Block(
        np.concatenate([part.samples for part in parts]),
        np.concatenate(times) if len(times) == len(parts) else None,
        _join_numbered([part.cells for part in parts], lengths),
        _join_numbered([part.temps for part in parts], lengths),
    )


def _join_numbered(parts: list[Numbered | None], lengths: list[int]) -> Numbered | None:
    if not (numbers := sorted({number for part in parts if part for number in part.numbers})):
        return None
    values = np.full((sum(lengths), len(numbers)), np.nan)
    for part, length, end in zip(parts, lengths, accumulate(lengths), strict=True):
        if part:
            values[end - length : end, np.searchsorted(numbers, part.numbers)] = part.values
    return Numbered(tuple(numbers), values)


WRIST = Signal(
    "wrist",
    ("ax", "ay", "az", "gx", "gy", "gz"),
    ("g", "g", "g", "deg/s", "deg/s", "deg/s"),
    optional=("gx", "gy", "gz"),
)
BATTERY = Signal(
    "battery",
    ("voltage", "current", "soc", "cell_max", "cell_min", "temp_max", "temp_min"),
    ("V", "A", "%", "V", "V", "C", "C"),
    fixed_rate=False,
)
KNOWN_SIGNALS = (WRIST, BATTERY)
