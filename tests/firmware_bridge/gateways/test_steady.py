import json

import numpy as np
import pytest

from firmware_bridge.gateways import Gateway, MqttSettings
from firmware_bridge.signals import WRIST, join_blocks
from firmware_bridge.simulated.wristband import simulate

ONE = dict(zip(WRIST.channels, range(6), strict=True))
TWO = {name: [value, value + 1] for name, value in ONE.items()}
ROWS = [list(range(6)), list(range(1, 7))]


def assembler(**settings):
    return Gateway(MqttSettings(topic="band", **settings), WRIST, 25).assembler()


def feed(message, **settings):
    samples, t = assembler(**settings).feed("band", json.dumps(message).encode(), 7.0)
    return samples.tolist(), t if t is None else t.tolist()


def test_numbers_or_arrays_with_times_or_without():
    assert feed(ONE) == (ROWS[:1], None)
    assert feed(TWO) == (ROWS, None)
    assert feed(TWO | {"t": 1}, rate=50) == (ROWS, [1, 1.02])
    assert feed(TWO | {"t": [1000, 1500]}, scales={"t": "ms"}) == (ROWS, [1, 1.5])
    assert feed(ONE | {"t": "1970-01-01 00:01:00.5"}) == (ROWS[:1], [60.5])


def test_a_row_with_a_hole_is_left_out():
    assert feed(TWO | {"t": 0, "ax": [None, 1]}, rate=25) == (ROWS[1:], [0.04])


def test_mapping_and_scales():
    mapping = {name: f"accel.{place}" for place, name in enumerate(WRIST.channels[:3])}
    message = {"accel": [0, 1000, 2000], "gx": 3, "gy": 4, "gz": 5}
    assert feed(message, mapping=mapping, scales={"accel": "mg"}) == (ROWS[:1], None)


def test_a_topic_a_channel():
    band = assembler(format="values")
    blocks = [band.feed(f"band/{name}", b"%d" % value, 0) for name, value in [("ax", 9), *ONE.items()]]
    assert blocks[:-1] == [None] * 6
    assert blocks[-1].samples.tolist() == ROWS[:1]


@pytest.mark.parametrize(
    ("payload", "settings"),
    [
        ("0,1,2,3,4,5\r\n1,2,3,4,5,6\r\n", {}),
        ("0.0 0 1 2 3 4 5\n0.04 1 2 3 4 5 6", {"format": "csv"}),
        ("GyroX;GyroY;GyroZ;AccX;AccY;AccZ\n3;4;5;0;1;2\n4;5;6;1;2;3", {}),
        ("a/g:,3,4,5,0,1,2,\na/g:,4,5,6,1,2,3,", {"columns": ("-", "gx", "gy", "gz", "ax", "ay", "az")}),
        (json.dumps(ROWS), {}),
        (json.dumps({name.replace("a", "acc").replace("g", "gyro_"): TWO[name] for name in TWO}), {}),
        (json.dumps([dict(zip(ONE, row, strict=True)) for row in ROWS]), {}),
    ],
)
def test_rows_as_lines_arrays_or_objects(payload, settings):
    assert assembler(**settings).feed("band", payload.encode(), 0).samples.tolist() == ROWS


def test_a_columns_name_may_state_its_unit():
    samples, t = assembler(columns=("t_ms", "ax_mg", "ay", "az")).feed("band", b"40,500,0,1\n80,0,0,1", 0)
    assert (samples[0, 0], t.tolist()) == (0.5, [0.04, 0.08])


def test_a_header_may_state_units():
    samples, t = assembler().feed("band", b"t_ms,ax_mg,ay,az\n40,500,0,1\n80,0,0,1", 0)
    assert (samples[0, 0], t.tolist()) == (0.5, [0.04, 0.08])


def test_acceleration_keeps_the_unit_of_the_gravity_beside_it():
    header = b"ax (m/s2),ay (m/s2),az (m/s2),gravity_x,gravity_y,gravity_z\n"
    samples, _ = assembler().feed("band", header + b"0.980665,0,0,0,0,9.80665", 0)
    assert samples[0, :3] == pytest.approx([0.1, 0, 1])


def test_arrays_of_unequal_length_span_the_same_time():
    still = {"t": [0, 0.1, 0.2], "ax": [0] * 4, "ay": [0] * 4, "az": [1] * 4}
    samples, t = feed(still | {"gx": [1, 2], "gy": list(range(8)), "gz": [5] * 4})
    assert [row[3:] for row in samples] == [[1, 1, 5], [1, 3, 5], [2, 5, 5], [2, 7, 5]]
    assert t == pytest.approx([0, 0.2 / 3, 0.4 / 3, 0.2])


@pytest.mark.parametrize(
    "payload",
    [
        '{"ax": 0, "ay": 0, "az": 1}',
        '{"ax": [0], "ay": [0], "az": [1], "gx": [], "gy": [], "gz": []}',
        "0,0,1",
        "0,0,1,,,9",
    ],
)
def test_a_wrist_without_a_gyroscope(payload):
    np.testing.assert_equal(assembler().feed("band", payload.encode(), 0).samples, [[0, 0, 1, *[np.nan] * 3]])


def test_three_topics_make_a_sample_once_the_next_begins():
    band = assembler(format="values")
    blocks = [band.feed(f"band/a{axis}", b"0.5", 0) for axis in "xyzx"]
    np.testing.assert_equal(blocks[3].samples, [[0.5] * 3 + [np.nan] * 3])
    assert band.bad == 0


@pytest.mark.parametrize("total", [False, True])
def test_gravity_is_added_only_to_acceleration_that_lacks_it(total):
    gravity = {"gravity_x": 0, "gravity_y": 0, "gravity_z": 9.80665}
    samples, _ = feed({"ax": 0.980665, "ay": 0, "az": 9.80665 * total} | gravity)
    assert samples[0][:3] == pytest.approx([0.1, 0, 1])


@pytest.mark.parametrize("gyro_unit", [1, np.pi / 180])
def test_a_gyroscope_beside_si_acceleration_is_left_out_until_its_unit_shows(gyro_unit):
    samples, _ = simulate([("walking", 5), ("fall", 8), ("walking", 5)])
    band, sent = assembler(), samples * np.repeat([9.80665, gyro_unit], 3)
    messages = (json.dumps(sent[at : at + 12].tolist()).encode() for at in range(0, len(sent), 12))
    read = join_blocks(band.feed("band", message, 0) for message in messages).samples
    known = ~np.isnan(read)
    np.testing.assert_allclose(read[known], samples[known], atol=1e-9)
    assert known[:, :3].all()
    assert known[-100:].all()


@pytest.mark.parametrize(
    ("payload", "problem"),
    [
        ("hello", "not JSON"),
        ("7", "not a JSON object"),
        ("1,2,3,4,5", "list what they are in `columns`"),
        ("1,2,3\n4,5", "lines do not make rows"),
        ('{"ax": 1}', "no ay"),
        (TWO | {"ax": [1] * 9}, "do not make rows"),
        (TWO | {"ax": ["x", {}]}, "do not make rows"),
        (dict.fromkeys(ONE, [0] * 1025), "up to 1024"),
        (TWO | {"t": [1]}, "1 times for 2 rows"),
        (ONE | {"t": "soon"}, "t is not a time"),
        (ONE | {"ax": None}, "no whole sample"),
        ("[" * 30_000, "over 600 arrays"),
        (" " * 70_000, "over 65536 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_an_unusable_message_is_counted_with_its_cause(payload, problem):
    band = assembler()
    assert (
        band.feed("band", (payload if isinstance(payload, str) else json.dumps(payload)).encode(), 0) is None
    )
    assert (band.good, band.bad) == (0, 1)
    assert problem in band.problem
