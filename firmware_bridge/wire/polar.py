"""Polar's measurement data service, as on the Verity Sense. The layout is from Polar's own SDK.

A frame is the sensor's type, the time of its last sample in nanoseconds, a frame type, and samples. The
two sensors come in separate frames, so each acceleration waits for the rotation at its time.
"""

import struct

import numpy as np

from firmware_bridge.signals import Block, Floats
from firmware_bridge.wire.decoder import CHARGING, PacketDecoder, Trouble

_ACCEL, _GYRO = 2, 5
_RANGES = {_ACCEL: 8, _GYRO: 2000}  # g and deg/s
_START, _STOP, _REPLY, _STOPPED_BY_DEVICE = 2, 3, 0xF0, 1
_IN_CHARGER = 13
_RATE, _BITS, _RANGE, _MILLI_RANGE, _CHANNELS, _FACTOR = range(6)
_SETTING_SIZES = {_RATE: 2, _BITS: 2, _RANGE: 2, _MILLI_RANGE: 4, _CHANNELS: 1, _FACTOR: 4}
_HEADER = struct.Struct("<BQB")
_DELTAS, _DELTAS_IN_MILLI, _PLAIN_IN_MILLI = 0x80, 0x81, 0x01  # frame types
_LONGEST_WAIT = 4.0  # seconds, after which an acceleration goes on without its rotation


class PolarDecoder(PacketDecoder):
    def reset(self) -> None:
        self._counts_worth: dict[int, float] = {}  # by sensor, from the reply to its start
        self._waiting = {sensor: np.empty((0, 4)) for sensor in _RANGES}  # rows of t, x, y, z
        self._last_stamps: dict[int, float] = {}

    def greeting(self) -> list[bytes]:
        commands = []
        for sensor, full_scale in _RANGES.items():
            chosen = {_RATE: round(self._rate), _BITS: 16, _RANGE: full_scale, _CHANNELS: 3}
            fields = (
                bytes([key, 1]) + value.to_bytes(_SETTING_SIZES[key], "little")
                for key, value in chosen.items()
            )
            # It may still be running, and only a start that succeeds tells the scale.
            commands += [bytes([_STOP, sensor]), bytes([_START, sensor]) + b"".join(fields)]
        return commands

    def finish(self) -> Block | None:
        block = self._pair(0.0)
        return block and self._block(*block)

    def _take(self, packet: bytes, now: float) -> Block | None:
        if packet[0] == _REPLY and packet[1] == _START:
            self._started(packet[2], packet[3], packet[5:])
        if packet[0] in (_REPLY, _STOPPED_BY_DEVICE):
            return None
        sensor, stamp, kind = _HEADER.unpack_from(packet)
        counts = _counts(kind, packet[_HEADER.size :])
        factor = self._counts_worth[sensor]
        worth = {_DELTAS: factor, _DELTAS_IN_MILLI: factor / 1000, _PLAIN_IN_MILLI: 1 / 1000}[kind]
        if sensor == _GYRO and kind != _DELTAS:
            raise ValueError(kind)
        rows = np.column_stack((self._times(sensor, stamp / 1e9, len(counts)), counts * worth))
        self._waiting[sensor] = np.concatenate((self._waiting[sensor], rows))
        # A band that has no gyroscope, or refused to start it, is soon not waited for.
        rotating = _GYRO in self._counts_worth or len(self._waiting[_ACCEL]) <= self._rate
        return self._pair(_LONGEST_WAIT if rotating else 0.0)

    def _started(self, sensor: int, status: int, settings: bytes) -> None:
        if status == _IN_CHARGER:
            self.trouble = CHARGING
        elif status and sensor == _ACCEL:
            remedy = "put it in heart rate mode, with the blue light"
            self.trouble = Trouble("wrong_device", f"the band refuses to send (error {status}); {remedy}")
        elif not status:
            self._counts_worth[sensor] = _factor(settings)
            if sensor == _ACCEL:
                self.trouble = None

    def _times(self, sensor: int, last: float, count: int) -> Floats:
        period = (last - self._last_stamps.get(sensor, last)) / count
        if abs(period * self._rate - 1) > 0.1:  # the first frame, or one after a gap
            period = 1 / self._rate
        self._last_stamps[sensor] = last
        return last - period * np.arange(count)[::-1]

    def _pair(self, longest_wait: float) -> Block | None:
        """The accelerations that the rotations have caught up with, or that have waited that many seconds."""
        accel, gyro = self._waiting[_ACCEL], self._waiting[_GYRO]
        covered = gyro[-1, 0] + 0.25 / self._rate if len(gyro) else -np.inf
        ready = max(int(np.searchsorted(accel[:, 0], covered)), len(accel) - round(longest_wait * self._rate))
        self._waiting = {_ACCEL: accel[ready:], _GYRO: gyro[-round(2 * _LONGEST_WAIT * self._rate) :]}
        if not ready:
            return None
        t, rotation = accel[:ready, 0], np.full((ready, 3), np.nan)
        if known := int(np.searchsorted(t, covered)):
            for axis in range(3):
                rotation[:known, axis] = np.interp(t[:known], gyro[:, 0], gyro[:, 1 + axis])
        return Block(np.column_stack((accel[:ready, 1:], rotation)), t)


def _factor(settings: bytes) -> float:
    at = 0
    while at + 2 < len(settings):
        key, count = settings[at : at + 2]
        if key == _FACTOR:
            return float(struct.unpack_from("<f", settings, at + 2)[0])
        at += 2 + count * _SETTING_SIZES[key]
    return 1.0


def _counts(kind: int, data: bytes) -> Floats:
    """One whole sample, then groups of a width in bits, a count, and signed steps, lowest bit first."""
    if kind == _PLAIN_IN_MILLI and data:
        return np.frombuffer(data, "<i2").reshape(-1, 3).astype(float)
    if kind not in (_DELTAS, _DELTAS_IN_MILLI):
        raise ValueError(kind)
    steps, at = list(struct.unpack_from("<3h", data)), 6
    while at < len(data):
        width, count = data[at], 3 * data[at + 1]
        start, at = at + 2, at + 2 + (width * count + 7) // 8
        if at > len(data) or width > 32 or len(steps) > 3 * 1024:
            raise ValueError(width)
        bits, mask, sign = int.from_bytes(data[start:at], "little"), (1 << width) - 1, (1 << width) // 2
        # Flipping the top bit, and then taking it away, turns two's complement into a signed number.
        steps += [(((bits >> (place * width)) & mask) ^ sign) - sign for place in range(count)]
    return np.array(steps, float).reshape(-1, 3).cumsum(axis=0)
