"""Movesense's GATT sensor data protocol.

A packet is its kind, our reference, the time of its first sample in milliseconds, and float32 triples:
every acceleration in m/s2, then every rotation in deg/s, then the magnetic field. What does not fit
in one packet follows in a second.
"""

import numpy as np

from firmware_bridge.conventions.units import GRAVITY
from firmware_bridge.signals import Block, Signal
from firmware_bridge.wire.clock import Clock
from firmware_bridge.wire.decoder import PacketDecoder, WireSettings

_SUBSCRIBE, _UNSUBSCRIBE = 1, 2
_RESULT, _DATA, _REST = 1, 2, 3
_REFERENCE = 99  # any number will do
_STAMP, _SAMPLE = 4, 36  # bytes


class MovesenseDecoder(PacketDecoder):
    factors = (1 / GRAVITY,) * 3 + (1.0,) * 3

    def __init__(self, settings: WireSettings, signal: Signal, rate: float) -> None:
        super().__init__(settings, signal, rate)
        self._clock = Clock(1e-3, rate)

    def reset(self) -> None:
        self._first_part = b""

    def greeting(self) -> list[bytes]:
        # It may still be subscribed, if the connection outlived our last run.
        path = f"/Meas/IMU9/{self._rate:g}".encode()
        return [bytes([_UNSUBSCRIBE, _REFERENCE]), bytes([_SUBSCRIBE, _REFERENCE]) + path]

    def _take(self, packet: bytes, now: float) -> Block | None:
        kind, body = packet[0], packet[2:]
        first_part, self._first_part = self._first_part, b""
        if first_part and kind != _REST:
            self.bad += 1
        if kind == _RESULT:
            return None
        if kind == _REST and first_part:
            body = first_part + body
        elif kind != _DATA:
            raise ValueError(kind)
        elif len(body) % _SAMPLE != _STAMP:
            self._first_part = body
            return None
        accel, gyro, _ = np.frombuffer(body, "<f4", offset=_STAMP).reshape(3, -1, 3)
        stamps = int.from_bytes(body[:_STAMP], "little") + np.arange(len(accel)) * (1000 / self._rate)
        if not (np.isfinite(accel).all() and np.isfinite(gyro).all() and len(accel)):
            raise ValueError(body)
        values, t, dropped = self._clock.place(np.column_stack((stamps, accel, gyro)))
        self.bad += dropped
        return Block(values, t)
