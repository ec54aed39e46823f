import numpy as np
import pytest

from firmware_bridge.errors import UserError
from firmware_bridge.signals import BATTERY, Signal, join_blocks
from firmware_bridge.wire.text import encode
from tests.firmware_bridge.wire.parts import decode, decoder
from tests.toys import lines, worn

ROW = [1, -2, 3.5, 4, 5, 6]
LINE = b"1,-2,3.5,4,5,6\n"


@pytest.mark.parametrize(
    "line",
    [
        b"1,-2,3.5,4,5,6\r\n",
        b"1\t-2\t3.50\t4\t5\t6\r",
        b"  1   -2  3.5 4 5 6 \n",
        b"+1, -2., 35e-1, 04, 5, 6,\n",
        b"a/g:\t1\t-2\t3.5\t4\t5\t6\n",
        b"a/g:     1    -2   3.5     4     5     6\n",
        b"AccelX:1,AccelY:-2,AccelZ:3.5, GyroX:4,GyroY:5,GyroZ:6\n",
        b"Temp:21 gyro_x:4 gyro_y:5 gyro_z:6 Accel X: 1 Accel Y: -2 Accel Z: 3.5\n",
        b"aX = 1 | aY = -2 | aZ = 3.5 | gX = 4 | gY = 5 | gZ = 6\n",
        b"p:1 q:-2 r:3.5 s:4 u:5 v:6\n",
    ],
)
def test_the_shapes_that_sketches_print(line):
    assert decode(b"\n" + line * 2) == ([ROW, ROW], None, 0)


@pytest.mark.parametrize(
    "line",
    [
        b"1,2,3,4,5",
        b"1,2,3,4,5,6,7",
        b"1,2,,4,5,6",
        b"1,2,3,4,5,nan",
        b"1,2,3,4,5,-inf",
        b"1,2,3,4,5,1e999",
        b"1,2,3,4,5,1_0",
        b"1,2,3,4,5,\xff",
        b"1,2,3,4,5,6],[1,2,3,4,5,6",
        b"1,2,3,4,5,true",
        b"gx:4 gy:5 gz:6 ax:1 ay:2 ad:3",
        b"sensor error",
    ],
)
def test_a_bad_line_is_counted_and_skipped(line):
    assert decode(b"\n" + LINE + line + b"\n" + LINE) == ([ROW, ROW], None, 1)


def test_what_precedes_the_first_newline_is_dropped():
    assert decode(b"9,9,9,9,9,9\n" + LINE) == ([ROW], None, 0)


def test_banners_and_blank_lines_are_neither_samples_nor_bad():
    assert decode(b"\nSample rate = 104.00 Hz\n\naX,aY,aZ,gX,gY,gZ\n" + LINE + b"\r\n" + LINE) == (
        [ROW, ROW],
        None,
        0,
    )
    assert decode(b"\n" + b"no sensor found\n" * 100)[2] == 68


def test_the_mpu6050_sketchs_offsets_are_not_a_sample():
    banner = b"\nUpdating internal sensor offsets...\n\t0\t0\t0\t0\t0\t0\n"
    assert decode(banner + b"a/g:\t16384\t0\t0\t131\t0\t0\n", preset="mpu6050")[0] == [[1, 0, 0, 1, 0, 0]]
    assert decode(b"\nCalibration done\n" + LINE * 2)[0] == [ROW, ROW]


@pytest.mark.parametrize(
    ("line", "settings"),
    [
        (b"164,0,0,0,0,4096,0,0", {"preset": "verisilicon"}),
        (b"164, 0, 0, 0, 0, 4096, 8329,", {"preset": "verisilicon"}),
        (b"0,0,9.80665,0.17453293,0,0", {"preset": "si"}),
        (b"0,0,8192,1310,0,0", {"preset": "mpu6050", "scales": {"accel": "1/8192"}}),
        (
            b"7,-1000,0,0,10,0,0",
            {"columns": ("-", "az", "ay", "ax", "gx", "gy", "gz"), "scales": {"az": -0.001}},
        ),
    ],
)
def test_presets_orders_and_scales(line, settings):
    np.testing.assert_allclose(decode(b"\n%b\n" % line, **settings)[0], [[0, 0, 1, 10, 0, 0]], atol=1e-6)


def test_any_named_channels():
    pump = Signal("pump", ("flow", "head_loss"), ("l/s", "m"))
    assert decode(b"\n1,2\nhead_loss:4 flow:3\n", signal=pump)[0] == [[1, 2], [3, 4]]


def test_encoding_keeps_every_digit():
    samples = np.random.default_rng(0).normal(size=(50, 6)) * np.logspace(-12, 12, 6)
    assert decode(b"\n" + encode(samples))[0] == samples.tolist()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"format": "cvs"}, "did you mean 'csv'"),
        ({"preset": "mpu650"}, "did you mean 'mpu6050'"),
        ({"columns": ("ax", "ay", "az", "gx")}, "each of ax"),
        ({"scales": {"acel": 1}}, "did you mean 'accel'"),
        ({"scales": {"gyro": "m/s2"}}, "rad/s"),
        ({"scales": {"ax": 0}}, "scale of ax"),
        ({"scales": {"t": "ms"}}, "among the columns"),
        ({"format": "witmotion", "preset": "si"}, "fixed layout"),
        ({"rate": 0}, "not possible"),
    ],
)
def test_wrong_settings_say_what_to_do(settings, message):
    with pytest.raises(UserError, match=message):
        decoder(**settings)


@pytest.mark.parametrize(
    ("line", "settings"),
    [
        ("{},{},{}\n", {}),
        ("{}\t{}\t{}\r\n", {"rate": 104}),
        ("az:{2},ay:{1},ax:{0},temp:21\n", {}),
        ("{2} {1} {0}\n", {"columns": ("az", "ay", "ax")}),
    ],
)
def test_three_values_are_a_wrist_without_a_gyroscope(line, settings):
    rows = worn(2)[:, :3]
    data = ("Started\n" + "".join(line.format(*row) for row in rows)).encode()
    for cuts in ((), range(len(data))):
        samples, _, bad = decode(data, cuts, **settings)
        np.testing.assert_array_equal(samples, np.hstack([rows, np.full_like(rows, np.nan)]))
        assert bad == 0


def test_a_line_that_was_cut_to_three_values_is_not_a_sample():
    samples, _, bad = decode(b"\n" + lines(worn(1)) + b"0,0,1\n" + lines(worn(1)))
    assert (len(samples), bad) == (50, 1)


def test_edge_impulses_sketch_needs_neither_unit_nor_rate():
    reader, rows = decoder(), worn(4, rate=50)[:, :3]
    packets = [(9 + n / 50, b"%.2f\t%.2f\t%.2f\r\n" % tuple(row * 9.80665)) for n, row in enumerate(rows)]
    reader.decode([(8.98, b"Started\r\n")])
    block = join_blocks(reader.decode(packets[at : at + 20]) for at in range(0, 200, 20))
    np.testing.assert_allclose(block.samples[:, :3], rows, atol=1e-3)
    np.testing.assert_allclose(np.diff(block.t), 1 / 50)


def test_a_packs_millivolts_are_recognised_as_in_a_file():
    samples, _, _ = decode(b"\n53,0,60,3320,3310,21,20\n", signal=BATTERY)
    assert samples[0] == pytest.approx([53, 0, 60, 3.32, 3.31, 21, 20])


@pytest.mark.parametrize("scales", [{}, {"cells": "mV"}])
def test_a_cell_that_is_exactly_at_a_limit_stays_there(scales):
    samples, _, _ = decode(b"\n53,0,60,4350,2800,21,20\n", signal=BATTERY, scales=scales)
    assert samples[0][3:5] == [4.35, 2.8]


def pack_line(**labels):
    """A pack's line. Each argument gives the label and the value to print for that channel."""
    usual = zip(BATTERY.channels, (53, 2, 60, 3.32, 3.31, 25, 20), strict=True)
    return " ".join(labels.get(name, f"{name}:{value}") for name, value in usual).encode() + b"\n"


@pytest.mark.parametrize(
    "labels",
    [
        {"temp_max": "temp_max(F):77"},
        {"temp_max": "Max Temp [°F] = 77", "temp_min": "temp_min(℉):68"},
        {"current": "current_mA:2000", "cell_max": "cell_max(mV):3320", "cell_min": "cell_min:3310"},
        {"temp_max": "hottest(F):77"},  # known only by its place
        # None of these is a unit of its channel.
        {"temp_max": "probe_f:25", "temp_min": "k:20", "current": "current(V):2", "soc": "soc(raw):60"},
    ],
)
@pytest.mark.parametrize("settings", [{}, {"columns": BATTERY.channels}])
def test_a_unit_in_a_label_is_applied(labels, settings):
    decoded = decode(b"\n" + pack_line(**labels) * 2, signal=BATTERY, **settings)
    assert decoded == ([[53, 2, 60, 3.32, 3.31, 25, 20]] * 2, None, 0)


@pytest.mark.parametrize("cuts", [(), range(0, 400, 7)])
def test_a_unit_holds_through_a_damaged_label_and_until_another_is_stated(cuts):
    labels = ("temp_max(F):77", "temp_maxF):77", "temp_max(K):298.15", "temp_max(F):77")
    data = b"".join(pack_line(temp_max=label) for label in labels)
    assert [row[5] for row in decode(b"\n" + data, cuts, signal=BATTERY)[0]] == [25] * 4


def test_a_labels_unit_is_forgotten_when_the_port_is_opened_again():
    reader = decoder(BATTERY)
    reader.feed(b"\n" + pack_line(temp_max="temp_max(F):77"))
    reader.reset()
    assert reader.feed(b"\n" + pack_line()).samples[0, 5] == 25


@pytest.mark.parametrize(
    ("settings", "az", "gz"),
    [
        ({}, 8, 180 / np.pi),  # 8 g is not then taken for m/s2
        ({"scales": {"accel": 0.5}}, 4000, 180 / np.pi),
        ({"preset": "mpu6050"}, 8000 / 16384, 1 / 131),
    ],
)
def test_scales_and_presets_win_over_a_labels_unit(settings, az, gz):
    line = b"gx(rad/s):0 gy(rad/s):0 gz(rad/s):1 ax(mg):0 ay(mg):0 az(mg):8000\n"
    assert decode(b"\n" + line, **settings)[0] == [pytest.approx([0, 0, az, 0, 0, gz])]


def test_beside_labelled_si_a_gyroscope_without_a_unit_is_still_recognised():
    angle = 2 * np.arange(100) / 25  # it turns at 2 rad/s
    rows = zip(9.8 * np.sin(angle), 9.8 * np.cos(angle), strict=True)
    data = "".join(f"ax(m/s2):0 ay(m/s2):{y} az(m/s2):{z} gx:2 gy:0 gz:0\n" for y, z in rows)
    assert decode(b"\n" + data.encode())[0][0] == pytest.approx([0, 0, 1, 360 / np.pi, 0, 0], abs=1e-3)
