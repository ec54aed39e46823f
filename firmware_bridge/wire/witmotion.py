"""WitMotion sensors: 11-byte frames with a checksum, one a quantity, and the BLE models' 20-byte frame."""

import numpy as np

from firmware_bridge.signals import Block, Floats
from firmware_bridge.wire.decoder import ByteStreamDecoder, to_counts

FACTORS = [16 / 32768] * 3 + [2000 / 32768] * 3
RATES = (10, 20, 50, 100, 125, 200)
_START, _ACCEL, _GYRO, _BLE_SAMPLE, _BLE_REPLY = 0x55, 0x51, 0x52, 0x61, 0x71
_BLE_STARTS = (b"\x55\x61", b"\x55\x71")
_BLE_SIZE = 20
_UNLOCK, _SET_RATE = b"\xff\xaa\x69\x88\xb5", b"\xff\xaa\x03"
_RATE_CODES = {10: 6, 20: 7, 50: 8, 100: 9, 200: 11}
BATTERY_REQUEST, _BATTERY_REPLY = b"\xff\xaa\x27\x64\x00", b"\x55\x71\x64\x00"
# The battery's charge by its voltage, in hundredths of a volt, as in the maker's app.
_HUNDREDTHS = (330, 340, 350, 368, 370, 373, 377, 379, 382, 387, 393, 396)
_PERCENT = (0, 5, 10, 15, 20, 30, 40, 50, 60, 75, 90, 100)


class WitMotionDecoder(ByteStreamDecoder):
    factors = FACTORS
    _size = 11

    def reset(self) -> None:
        super().reset()
        self._accel = b""  # the counts that wait for their gyroscope frame
        self._ble_is_due = True  # nothing has come yet, or the last bytes were a BLE frame

    def greeting(self) -> list[bytes]:
        """It leaves the factory at 10 Hz. The rate is not saved, which spares its flash."""
        return [_UNLOCK, _SET_RATE + bytes([_RATE_CODES[round(self._rate)], 0])]

    def feed(self, data: bytes) -> Block:
        data, at, counts = self._tail + data, 0, []
        while at + 11 <= len(data):
            kind = data[at + 1] if data[at] == _START else 0
            if kind >> 4 == 5 and sum(data[at : at + 10]) & 0xFF == data[at + 10]:
                if kind == _ACCEL:
                    if self._accel:  # its gyroscope frame never came
                        self.bad += 1
                    self._accel = data[at + 2 : at + 8]
                elif kind == _GYRO and self._accel:
                    counts.append(self._accel + data[at + 2 : at + 8])
                    self._accel = b""
                at, self._skipped, self._ble_is_due = at + 11, 0, False
                continue
            if kind in (_BLE_SAMPLE, _BLE_REPLY):
                # It has no checksum, so it must follow a frame and hold no other, or have one follow it.
                end = at + _BLE_SIZE
                trusted = self._ble_is_due and data.find(_BLE_STARTS[0], at + 2, end) < 0
                if len(data) < (end if trusted else end + 2):
                    break
                if trusted or data.startswith(_BLE_STARTS, end):
                    if kind == _BLE_SAMPLE:
                        counts.append(data[at + 2 : at + 14])
                    elif data.startswith(_BATTERY_REPLY, at):
                        volts = int.from_bytes(data[at + 4 : at + 6], "little")
                        self.battery = round(float(np.interp(volts, _HUNDREDTHS, _PERCENT)))
                    at, self._skipped, self._ble_is_due = end, 0, True
                    continue
            at = self._skip(data, at, _START, len(data) - 10)
            self._accel, self._ble_is_due = b"", False
        self._tail = data[at:]
        return self._block(np.frombuffer(b"".join(counts), "<i2").reshape(-1, 6).astype(float))


def encode(samples: Floats) -> bytes:
    frames = (
        bytes((_START, kind)) + part + b"\0\0"
        for counts in to_counts(samples, FACTORS)
        for kind, part in ((_ACCEL, counts[:6]), (_GYRO, counts[6:]))
    )
    return b"".join(frame + bytes((sum(frame) & 0xFF,)) for frame in frames)
