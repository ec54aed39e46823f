import numpy as np

from firmware_bridge.wire.frames import encode
from tests.firmware_bridge.wire.parts import decode

STILL = np.tile([0, 0, 1.0, 0, 0, 0], (4, 1))


def test_lost_frames_are_gaps_in_time():
    _, t, _ = decode(encode(STILL, [65_534, 65_535, 2, 3]), format="frames", rate=50)
    np.testing.assert_allclose(np.diff(t), [0.02, 0.06, 0.02])


def test_any_flipped_bit_costs_just_its_frame():
    data = encode(STILL, range(4))
    for bit in range(18 * 8, 36 * 8):
        broken = bytearray(data)
        broken[bit // 8] ^= 1 << bit % 8
        assert decode(bytes(broken), format="frames") == (STILL[:3].tolist(), [0, 0.08, 0.12], 1)
