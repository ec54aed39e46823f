"""edgefuse's own frames: A5, a kind, a body, and a CRC of the body.

Kind 5A holds a uint16 sequence number and an int16 a channel, 5B the same without the optional channels,
and 5C a band's status. Numbers are little-endian, but the CRC (CRC-16/CCITT-FALSE) is big-endian, so that
a sound frame sums to zero. firmware/edgefuse_imu/frame.h is the device's side.
"""

import struct
from binascii import crc_hqx
from collections.abc import Iterable

import numpy as np

from firmware_bridge.signals import WRIST, Block, Floats, Signal
from firmware_bridge.wire.clock import Clock
from firmware_bridge.wire.decoder import CHARGING, BandStatus, ByteStreamDecoder, WireSettings, to_counts

SYNC = b"\xa5\x5a"
_SHORT, _STATUS = b"\xa5\x5b", b"\xa5\x5c"
_STATUS_BODY = struct.Struct("<3I2B")  # asked, fine, help, battery (255 if unknown), flags
_CHARGING, _BEHIND = 1, 2  # flags


def _factors(signal: Signal) -> list[float]:
    """What a count is worth: 16 g and 2,048 deg/s at full scale."""
    if signal.channels == WRIST.channels:
        return [1 / 2048] * 3 + [1 / 16] * 3
    return [1.0] * len(signal.channels)


class FramesDecoder(ByteStreamDecoder):
    only_for = None
    has_button = True

    def __init__(self, settings: WireSettings, signal: Signal, rate: float) -> None:
        self._size, self.factors = 6 + 2 * len(signal.channels), _factors(signal)
        super().__init__(settings, signal, rate)
        self._clock = Clock(1 / rate, rate)
        self._required = len(signal.required)
        self._sizes = {SYNC: self._size, _SHORT: 6 + 2 * self._required, _STATUS: 4 + _STATUS_BODY.size}
        self._next_number: int | None = None

    def greeting(self) -> list[bytes]:
        """A band that keeps its samples goes on from the first that did not arrive."""
        return [b"from\n" if self._next_number is None else b"from %d\n" % self._next_number]

    def feed(self, data: bytes) -> Block:
        data, at = self._tail + data, 0
        bodies: list[bytes] = []
        short_rows = []
        while at + 2 <= len(data):
            size = self._sizes.get(kind := data[at : at + 2])
            if size and at + size > len(data):
                break
            if not size or crc_hqx(body := data[at + 2 : at + size], 0xFFFF):
                at = self._skip(data, at, SYNC[0], len(data) - 1)
                continue
            if kind == SYNC:
                bodies.append(body)
            elif kind == _SHORT:
                short_rows.append(len(bodies))
                bodies.append(body.ljust(self._size - 2))
            else:
                self._take_status(body)
            at, self._skipped = at + size, 0
        self._tail = data[at:]
        return self._samples(bodies, short_rows) if bodies else self._nothing

    def _samples(self, bodies: list[bytes], short_rows: list[int]) -> Block:
        rows = np.frombuffer(b"".join(bodies), "<i2").reshape(len(bodies), -1)[:, :-1].astype(float)
        rows[:, 0] %= 1 << 16  # the sequence number has no sign
        if short_rows:
            rows[short_rows, 1 + self._required :] = np.nan
        self._next_number = (int(rows[-1, 0]) + 1) & 0xFFFF
        values, t, dropped = self._clock.place(rows)
        self.bad += dropped
        return self._block(values, t)

    def _take_status(self, body: bytes) -> None:
        asked, fine, press, battery, flags = _STATUS_BODY.unpack_from(body)
        percent = battery if battery <= 100 else None
        self.statuses.append(BandStatus(asked, fine, press, percent, behind=bool(flags & _BEHIND)))
        self.trouble = CHARGING if flags & _CHARGING else None


def encode(samples: Floats, sequence: Iterable[int], signal: Signal = WRIST) -> bytes:
    bodies = (
        (number & 0xFFFF).to_bytes(2, "little") + counts
        for number, counts in zip(sequence, to_counts(samples, _factors(signal)), strict=True)
    )
    return b"".join(SYNC + body + crc_hqx(body, 0xFFFF).to_bytes(2, "big") for body in bodies)
