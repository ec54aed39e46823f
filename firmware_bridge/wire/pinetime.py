"""InfiniTime's motion service: three int16 at 1,024 a g, ten times a second, and only when they change."""

import math
import struct
from collections.abc import Sequence

import numpy as np

from firmware_bridge.signals import Block
from firmware_bridge.transports.port import Packet
from firmware_bridge.wire.decoder import PacketDecoder

_LATEST = 0.4  # seconds by which a sample may be late: the radio may have to send it again
_EARLIEST = 1.0  # seconds by which the count may run ahead of the clock, and so shorten a later gap


class PineTimeDecoder(PacketDecoder):
    """Samples carry no time. They are counted, and the count skips when the clock shows some missing."""

    factors = (1 / 1024,) * 3 + (1.0,) * 3
    _origin: float | None = None  # when sample 0 was taken, by our clock
    _number = -1  # of the newest sample

    def reset(self) -> None:
        """Nothing spans two packets."""

    def decode(self, packets: Sequence[Packet]) -> Block:
        """Samples that waited to be read were not lost: each was taken a period before the next, at least."""
        steps = np.arange(len(packets)) / self._rate
        times = np.array([time for time, _ in packets]) - steps
        times = np.minimum.accumulate(times[::-1])[::-1] + steps
        return super().decode([(time, data) for time, (_, data) in zip(times.tolist(), packets, strict=True)])

    def _take(self, packet: bytes, now: float) -> Block:
        row = (*struct.unpack("<3h", packet), math.nan, math.nan, math.nan)
        self._origin = now if self._origin is None else self._origin
        self._number = max(self._number + 1, math.ceil((now - _LATEST - self._origin) * self._rate))
        self._origin = min(self._origin, now + _EARLIEST - self._number / self._rate)
        return Block(np.array([row]), np.array([self._number / self._rate]))
