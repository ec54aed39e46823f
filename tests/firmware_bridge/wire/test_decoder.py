"""What every format must do."""

import random
import tracemalloc

import numpy as np
import pytest

from firmware_bridge.simulated.wristband import simulate
from firmware_bridge.wire import frames, text, witmotion
from tests.firmware_bridge.wire.parts import decode, decoder

SAMPLES = simulate([("fall", 2.4)]).samples
LABELS = "AccelX:{},AccelY:{},AccelZ:{}, GyroX:{},GyroY:{},GyroZ:{}\r\n"


def lines(template):
    return (
        b"\n"
        + "".join(template.format(*row, 65_000 + 40 * n & 0xFFFF) for n, row in enumerate(SAMPLES)).encode()
    )


def ble(samples):
    counts = np.rint(samples / witmotion.FACTORS).astype("<i2")
    return b"".join(b"\x55\x61" + row.tobytes() + bytes(6) for row in counts)


STREAMS = {
    "commas": (b"\n" + text.encode(SAMPLES), {}),
    "tabs": (lines("a/g:\t{}\t{}\t{}\t{}\t{}\t{}\r\n"), {}),
    "labels": (lines(LABELS), {}),
    "timed": (
        lines("{6} {0} {1} {2} {3} {4} {5}\n"),
        {"columns": ("t_ms", "ax", "ay", "az", "gx", "gy", "gz")},
    ),
    "open-ended": (
        lines("{},{},{},{},{},{},{},\n"),
        {"columns": ("ax", "ay", "az", "gx", "gy", "gz", "...")},
    ),
    "frames": (frames.encode(SAMPLES, range(65_500, 65_560)), {"format": "frames"}),
    "witmotion": (witmotion.encode(SAMPLES), {"format": "witmotion"}),
    "ble": (ble(SAMPLES), {"format": "witmotion"}),
}
NOISE = [
    b"\n",
    b"\r\n",
    b",",
    b"nan",
    b"1e999",
    b"],[",
    b"_",
    b"\x55\x61",
    b"\xa5\x5a",
    b"0" * 700,
    b"\noffsets\n",
]
each_stream = pytest.mark.parametrize(("data", "settings"), STREAMS.values(), ids=STREAMS)


def damaged(data, dice):
    data = bytearray(data)
    for _ in range(dice.randrange(1, 8)):
        at = dice.randrange(len(data))
        data[at : at + dice.choice((0, 1, 9))] = dice.choice(
            [b"", dice.randbytes(dice.choice((1, 30))), *NOISE]
        )
    return bytes(data)


@each_stream
def test_a_sound_stream_is_read_whole_and_byte_by_byte(data, settings):
    samples, _, bad = whole = decode(data, **settings)
    np.testing.assert_allclose(samples, SAMPLES, atol=0.04 if "format" in settings else 0)
    assert bad == 0
    assert decode(data, range(len(data)), **settings) == whole


@each_stream
def test_where_a_damaged_stream_is_cut_changes_nothing(data, settings):
    for seed in range(120):
        dice = random.Random(seed)
        broken = damaged(data, dice)
        cuts = dice.sample(range(len(broken)), dice.choice((1, 10, 60)))
        whole = decode(broken, **settings)
        assert decode(broken, cuts, **settings) == whole, seed
        assert np.isfinite(whole[0]).all()
        assert len(whole[0]) >= len(SAMPLES) - 16, seed


@each_stream
def test_noise_is_counted_in_fixed_memory_and_then_forgotten(data, settings):
    reader, noise = decoder(**settings), random.Random(1).randbytes(4096).translate(None, b"\r\n")
    tracemalloc.start()
    for _ in range(100):
        assert not len(reader.feed(noise).samples)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000
    assert reader.bad > 500
    assert len(reader.feed(data).samples) == len(SAMPLES)


@each_stream
def test_a_reopened_port_joins_no_halves(data, settings):
    reader = decoder(**settings)
    before = reader.feed(data[:205]).samples
    reader.reset()
    after = reader.feed(data[207:]).samples
    sound = decode(data, **settings)[0]
    assert len(before) + len(after) == len(SAMPLES) - 1
    assert all(row in sound for row in after.tolist())
