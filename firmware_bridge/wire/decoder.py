"""What every wire format has in common."""

import struct
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from math import ceil
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from firmware_bridge.conventions.units import Scale, resolve_scales
from firmware_bridge.errors import UserError
from firmware_bridge.signals import WRIST, Block, Floats, Signal, join_blocks
from firmware_bridge.transports.port import Packet

_Number = Annotated[int, Meta(ge=0, lt=1 << 32)]


class WireSettings(Struct, frozen=True, kw_only=True):
    """The keys of a source that say how its bytes are read."""

    format: str = "csv"
    rate: float | None = None  # None: the model's
    preset: str | None = None
    columns: tuple[str, ...] = ()  # the order on a line of text
    scales: dict[str, float | str] = {}


class BandStatus(Struct, frozen=True):
    """What a band repeats every second. A number is 0 when there is none."""

    asked: _Number  # the newest question that it has buzzed for
    fine: _Number  # the last question that the wearer answered
    help: _Number  # a call for help, until that is confirmed
    battery: Annotated[int, Meta(ge=0, le=100)] | None = None
    behind: bool = False  # whether its unsent samples reach back over ten seconds
    button: bool = True  # False from a band that sends its status only for the other fields


class Trouble(NamedTuple):
    """Why a device says that it cannot serve."""

    code: str
    text: str


CHARGING = Trouble("charging", "the band is in its charger; put it on again")


class Decoder(ABC):
    has_button = False  # whether the format can carry a band's status, and so its wearer's answer

    def __init__(self, settings: WireSettings, signal: Signal, rate: float) -> None:
        """Raises UserError for settings that do not suit the format."""
        self.good = 0  # samples
        self.bad = 0  # lines or frames that could not be used
        self.battery: int | None = None  # percent
        self.trouble: Trouble | None = None
        self.statuses: deque[BandStatus] = deque(maxlen=16)  # for the reader to take
        self._rate = rate
        self._nothing = Block(np.empty((0, len(signal.channels))))
        self._scaled = False
        self.reset()

    @abstractmethod
    def feed(self, data: bytes) -> Block:
        """The samples that these bytes complete: perhaps none."""

    @abstractmethod
    def reset(self) -> None:
        """The port has been opened anew: forget what was under way."""

    def decode(self, packets: Sequence[Packet]) -> Block:
        """Like `feed`. A format overrides it if it needs to know how the bytes came, or when."""
        return self.feed(self.join(packets))

    def join(self, packets: Sequence[Packet]) -> bytes:
        return b"".join([data for _, data in packets])

    def finish(self) -> Block | None:
        """The device has gone: the samples, if any, that were waiting for something more from it."""
        return None

    def greeting(self) -> list[bytes]:
        """The commands that make a Bluetooth device start sending."""
        return []

    def _scale_by(self, scales: Sequence[Scale]) -> None:
        self._factors, self._offsets = np.array(scales, float).T
        self._scaled = any(scale != Scale() for scale in scales)

    def _block(self, values: Floats, t: Floats | None = None) -> Block:
        self.good += len(values)
        return Block(values * self._factors + self._offsets if self._scaled else values, t)


class BinaryDecoder(Decoder):
    only_for: Signal | None = WRIST
    factors: Sequence[float] = (1.0,) * 6  # what a count is worth on each channel, unless the settings say

    def __init__(self, settings: WireSettings, signal: Signal, rate: float) -> None:
        if settings.preset or settings.columns:
            raise UserError(f"the {settings.format} format has a fixed layout; remove preset and columns")
        if self.only_for and self.only_for.channels != signal.channels:
            text = f"the {settings.format} format gives {self.only_for.name} data, not {signal.name}"
            raise UserError(f"{text}; use another format or model")
        super().__init__(settings, signal, rate)
        usual = dict(zip(signal.channels, map(Scale, self.factors), strict=True))
        scales = usual | resolve_scales(settings.scales, signal)
        self._scale_by([scales[name] for name in signal.channels])


class ByteStreamDecoder(BinaryDecoder):
    """Frames that follow one another. Each frame's worth of other bytes between them counts as one bad."""

    _size: int  # of a usual frame

    def reset(self) -> None:
        self._tail = b""
        self._skipped = -self._size  # the first are free, as the port may have opened in mid-frame

    def _skip(self, data: bytes, at: int, first_byte: int, last: int) -> int:
        """No frame begins `at`. Returns the next place where one may, or else `last`."""
        found = data.find(first_byte, at + 1, last)
        stop = last if found < 0 else found
        counted = ceil(max(self._skipped, 0) / self._size)
        self._skipped += stop - at
        self.bad += ceil(max(self._skipped, 0) / self._size) - counted
        return stop


class PacketDecoder(BinaryDecoder):
    """A format in which each Bluetooth notification stands alone. Its times start from zero."""

    _start: float | None = None

    def feed(self, data: bytes) -> Block:
        return self.decode([(0.0, data)])

    def decode(self, packets: Sequence[Packet]) -> Block:
        blocks = []
        for now, packet in packets:
            try:
                if (block := self._take(packet, now)) and len(block.samples):
                    blocks.append(block)
            except ValueError, LookupError, struct.error:
                self.bad += 1
        return self._block(*join_blocks(blocks)) if blocks else self._nothing

    def _block(self, values: Floats, t: Floats | None = None) -> Block:
        assert t is not None
        self._start = t.item(0) if self._start is None else self._start
        return super()._block(values, t - self._start)

    @abstractmethod
    def _take(self, packet: bytes, now: float) -> Block | None:
        """The counts that a packet completes. A malformed one raises whatever its parsing does."""


def to_counts(samples: Floats, factors: Sequence[float]) -> list[bytes]:
    """Each row as little-endian int16, clipped as a sensor would."""
    counts = np.clip(np.rint(samples / np.array(factors)), -32768, 32767).astype("<i2")
    return [row.tobytes() for row in counts]
