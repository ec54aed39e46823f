"""The Sensor Logger app's messages: a batch of readings from all of a phone's sensors, and its watch's.

One sensor is followed: the watch if there is one, or else the phone. A watch that falls silent is a fault,
and the phone on the table does not take its place. Nor does a second device on the same topic.
"""

from collections.abc import Container
from math import inf, nan

import msgspec
import numpy as np

from firmware_bridge.conventions.motion import MotionUnits, nearest_rows
from firmware_bridge.conventions.times import MAX_UNIX_SECONDS
from firmware_bridge.gateways.assembler import Assembler, GatewaySetup
from firmware_bridge.gateways.payloads import Unusable
from firmware_bridge.signals import Block, Floats

# The sensors that can be followed, best first, each with those that are read beside it. An Apple Watch's has
# everything in it, and the next two are a Wear OS watch's.
_BESIDE = {
    "wristmotion": (),
    "watchtotalacceleration": ("watchgyroscope",),
    "watchaccelerometer": ("watchgyroscope", "watchgravity"),
    "totalacceleration": ("gyroscope",),
    "accelerometer": ("gyroscope", "gravity"),
}
_PATIENCE = 3.0  # seconds; a watch's readings reach the phone in batches of their own
_HANDOVER = 30.0  # seconds of silence after which another device may have the topic
_FIELDS = [*"xyz", *(name + axis for name in ("acceleration", "rotationRate", "gravity") for axis in "XYZ")]
_Values = msgspec.defstruct("_Values", [(name, float | None, nan) for name in _FIELDS], gc=False)


class _SensorReading(msgspec.Struct, gc=False):
    name: str = ""
    time: float = nan  # Unix nanoseconds
    values: msgspec.Raw = msgspec.Raw(b"{}")  # other sensors' may be anything


class _Push(msgspec.Struct, rename="camel"):
    payload: list[_SensorReading]
    device_id: str = ""
    session_id: str = ""


_decode_push = msgspec.json.Decoder(_Push, strict=False).decode
_decode_values = msgspec.json.Decoder(list[_Values], strict=False).decode  # type: ignore[valid-type]


class SensorLoggerAssembler(Assembler):
    def __init__(self, setup: GatewaySetup) -> None:
        super().__init__(setup)
        self._device, self._session = "", ""
        self._sensor = ""  # the one that is followed
        self._heard = -inf  # from it
        self._units = MotionUnits({"gx"})
        self._last: dict[str, Floats] = {}  # the newest row of each sensor that is read beside it

    def _take(self, topic: str, payload: bytes, now: float) -> Block | None:
        try:
            push = _decode_push(payload)
            sensors: dict[str, list[_SensorReading]] = {}
            for entry in push.payload:
                sensors.setdefault(entry.name, []).append(entry)
            sensors = {name.replace(" ", "").lower(): entries for name, entries in sensors.items()}
            return self._block(sensors) if self._follow(push, sensors, now) else None
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise Unusable(f"a message is not Sensor Logger's ({error}); check the stream's format") from None

    def _follow(self, push: _Push, present: Container[str], now: float) -> bool:
        """Whether the message holds the sensor that is followed, or a better one, which then takes over."""
        same_device = push.device_id == self._device
        if not same_device and now - self._heard < _HANDOVER:
            raise Unusable("two devices publish on this topic; give each its own in Sensor Logger")
        for sensor in _BESIDE:
            if sensor in present:
                if not same_device or push.session_id != self._session or sensor != self._sensor:
                    self._units = MotionUnits({"gx"})  # its settings may have changed
                self._device, self._session = push.device_id, push.session_id
                self._sensor, self._heard = sensor, now
                return True
            if same_device and sensor == self._sensor:
                break
        if now - self._heard < _PATIENCE:
            return False
        if same_device and self._sensor.startswith(("wrist", "watch")):
            raise Unusable("the watch sends nothing; start Sensor Logger on it again")
        raise Unusable("a message has no acceleration; turn on Wrist Motion, or Accelerometer and Gravity")

    def _block(self, sensors: dict[str, list[_SensorReading]]) -> Block:
        rows = _rows(sensors[self._sensor])
        t = rows[:, 0]
        others = [self._beside(t, name, sensors) for name in _BESIDE[self._sensor]]
        samples = np.hstack([rows[:, 1:4], *others]) if others else rows[:, 4:]
        samples[:, 3:6] = np.degrees(samples[:, 3:6])
        whole = np.isfinite(samples[:, :3].sum(axis=1) + samples[:, 6:].sum(axis=1))
        if not whole.any():
            raise Unusable("a message has acceleration, but no gravity; turn on Gravity in Sensor Logger")
        return Block(self._units.convert(samples[whole], 0), t[whole])

    def _beside(self, t: Floats, name: str, sensors: dict[str, list[_SensorReading]]) -> Floats:
        """Another sensor's readings, at these times."""
        if name in sensors:
            self._last[name] = _rows(sensors[name])[:, :4]
        rows = self._last.get(name, np.empty((0, 4)))
        self._last[name] = rows[-1:].copy()
        return nearest_rows(t, rows[:, 0], rows[:, 1:])


def _rows(entries: list[_SensorReading]) -> Floats:
    """In order of time: the time in seconds, then _FIELDS."""
    values = _decode_values(b"[%b]" % b",".join([entry.values for entry in entries]))
    rows = np.empty((len(entries), 1 + len(_FIELDS)))
    rows[:, 0] = [entry.time / 1e9 for entry in entries]
    rows[:, 1:] = list(map(msgspec.structs.astuple, values))
    if not np.abs(rows[:, 0]).max() < MAX_UNIX_SECONDS:
        raise Unusable("a reading has no time; check the stream's format")
    return rows[np.argsort(rows[:, 0], kind="stable")]
