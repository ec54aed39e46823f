"""What every wire format has in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import ceil

import numpy as np

from firmware_bridge.conventions.units import Scale
from firmware_bridge.signals import Block, Floats


class Decoder(ABC):
    def __init__(self, scales: Sequence[Scale]) -> None:
        self.good = 0  # samples
        self.bad = 0  # lines or frames that could not be used
        self._nothing = Block(np.empty((0, len(scales))))
        self._factors, self._offsets = np.array(scales, float).T
        self._scaled = any(scale != Scale() for scale in scales)
        self.reset()

    @abstractmethod
    def feed(self, data: bytes) -> Block:
        """The samples that these bytes complete: perhaps none."""

    @abstractmethod
    def reset(self) -> None:
        """The port has been opened anew: forget what was under way."""

    def _block(self, values: Floats, t: Floats | None = None) -> Block:
        self.good += len(values)
        return Block(values * self._factors + self._offsets if self._scaled else values, t)


class FrameDecoder(Decoder):
    """A binary format. Bytes between frames count as bad by the frame's worth, but for the first."""

    _size: int

    def reset(self) -> None:
        self._tail = b""
        self._skipped = -self._size  # the port may have been opened in the middle of a frame

    def _skip(self, count: int) -> None:
        before, self._skipped = max(self._skipped, 0), self._skipped + count
        self.bad += ceil(max(self._skipped, 0) / self._size) - ceil(before / self._size)


def to_counts(samples: Floats, factors: Sequence[float]) -> list[bytes]:
    """Each row as little-endian int16, clipped as a sensor would."""
    counts = np.clip(np.rint(samples / np.array(factors)), -32768, 32767).astype("<i2")
    return [row.tobytes() for row in counts]
