import numpy as np
import pytest

from firmware_bridge.recordings import RecordingWriter, read_recording
from firmware_bridge.signals import BATTERY, Block, Signal


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_every_digit_and_hole_comes_back(tmp_path, name):
    samples, t = np.random.default_rng(0).normal(3, 1, (40, 7)), 1.7e9 + np.arange(40) * 1.25
    samples[:3, 1:] = samples[9, 0] = np.nan
    with RecordingWriter(tmp_path / name, BATTERY) as writer:
        writer.write(Block(samples[:7], t[:7]))
        writer.write(Block(samples[7:], t[7:]))
    np.testing.assert_equal(tuple(read_recording(tmp_path / name, BATTERY)), (samples, t))


def test_counted_rows_are_timed_and_headings_stay_text(tmp_path):
    signal = Signal("odd", ("=cmd", "a,b"), ("", ""))
    with RecordingWriter(tmp_path / "a.csv", signal, rate=4) as writer:
        writer.write(Block(np.array([[1.0, 2]])))
        writer.write(Block(np.array([[3.0, 4]])))
    assert (tmp_path / "a.csv").read_text() == 't,\'=cmd,"a,b"\n0.0,1.0,2.0\n0.25,3.0,4.0\n'
    assert read_recording(tmp_path / "a.csv", signal).samples.tolist() == [[1, 2], [3, 4]]
