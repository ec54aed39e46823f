import struct

from tests.firmware_bridge.wire.parts import decode

SAMPLE = [1, -0.5, 0, 125, 0, -2000]


def frame(kind, *words):
    body = struct.pack("<BB4h", 0x55, kind, *words)
    return body + bytes([sum(body) & 0xFF])


ACCEL, GYRO = frame(0x51, 2048, -1024, 0, 0x5555), frame(0x52, 2048, 0, -32768, 0x6155)
BLE = struct.pack("<BB9h", 0x55, 0x61, 2048, -1024, 0, 2048, 0, -32768, 1, 2, 3)


def test_other_frames_are_passed_over():
    cycle = frame(0x50, 0, 0, 0, 0) + ACCEL + GYRO + frame(0x53, 1, 2, 3, 4) + frame(0x55, 0x55, 0, 0, 0)
    assert decode(cycle * 2, format="witmotion") == ([SAMPLE] * 2, None, 0)


def test_halves_of_different_samples_are_not_paired():
    stale = frame(0x51, 9, 9, 9, 0)
    data = stale + GYRO[:-1] + b"?" + ACCEL[:-1] + b"?" + GYRO + ACCEL + GYRO
    assert decode(data, format="witmotion") == ([SAMPLE], None, 2)


def test_a_ble_frame_that_is_cut_short_is_not_a_sample():
    assert decode(BLE + BLE[:7] + BLE + BLE, format="witmotion") == ([SAMPLE] * 3, None, 1)
