import numpy as np
import pytest

from firmware_bridge.recording_writer import RecordingWriter
from firmware_bridge.recordings import read_recording
from firmware_bridge.signals import BATTERY, Block, Numbered, Signal, join_blocks


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_every_digit_and_hole_comes_back(tmp_path, name):
    samples, t = np.random.default_rng(0).normal(3, 1, (40, 7)), 1.7e9 + np.arange(40) * 1.25
    samples[:3, 1:] = samples[9, 0] = np.nan
    with RecordingWriter(tmp_path / name, BATTERY) as writer:
        writer.write(Block(samples[:7], t[:7]))
        writer.write(Block(samples[7:], t[7:]))
    np.testing.assert_equal(tuple(read_recording(tmp_path / name, BATTERY)), (samples, t))


def test_headings_stay_text(tmp_path):
    signal = Signal("odd", ("=cmd", "a,b"), ("", ""))
    with RecordingWriter(tmp_path / "a.csv", signal) as writer:
        writer.write(Block(np.array([[1.0, 2]]), np.array([0.0])))
        writer.write(Block(np.array([[3.0, 4]]), np.array([0.25])))
    assert (tmp_path / "a.csv").read_text() == 't,\'=cmd,"a,b"\n0.0,1.0,2.0\n0.25,3.0,4.0\n'
    assert read_recording(tmp_path / "a.csv", signal).samples.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_cells_come_back_though_they_were_heard_one_by_one(tmp_path, name):
    row = np.array([[6.6, 1, 50, 3.4, 3.2, 20, 20]])
    blocks = [
        Block(row, np.array([0.0])),
        Block(row, np.array([5.0]), Numbered((7,), np.array([[3.4]])), Numbered((2,), np.array([[20.0]]))),
        Block(row, np.array([9.0]), Numbered((0, 7), np.array([[3.2, 0.0]]))),
    ]
    with RecordingWriter(tmp_path / name, BATTERY) as writer:
        for block in blocks:
            writer.write(block)
    read, written = read_recording(tmp_path / name, BATTERY), join_blocks(blocks)
    np.testing.assert_equal(
        (read.samples, read.cells, read.temps), (written.samples, written.cells, written.temps)
    )
    assert [path.name for path in tmp_path.iterdir()] == [name]
