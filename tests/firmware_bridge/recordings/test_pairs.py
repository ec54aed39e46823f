import numpy as np
import pytest

from firmware_bridge.errors import UserError
from firmware_bridge.recordings import Layout, read_recording, without_gyroscope_files
from firmware_bridge.signals import WRIST

SAMPLES = np.random.default_rng(0).normal(size=(20_000, 6)).round(2)
T = np.arange(len(SAMPLES)) / 50


def save(path, header, *columns):
    np.savetxt(path, np.column_stack(columns), "%.3f", ",", header=header, comments="")
    return path


def test_two_files_are_joined_by_time(tmp_path):
    accel = save(tmp_path / "U1_accel.csv", "accel_time,accel_x,accel_y,accel_z", T, SAMPLES[:, :3])
    gyro = save(tmp_path / "U1_gyro.csv", "time,x,y,z", T[100:] + 0.002, SAMPLES[100:, 3:])
    for path in (accel, gyro):
        samples, t = read_recording(path, WRIST)
        np.testing.assert_array_equal(samples[-19_900:], SAMPLES[100:])
        assert t[0] == pytest.approx(1.52)  # none of the rows that the gyroscope missed by much
    assert without_gyroscope_files([accel, gyro]) == [accel]
    gyro.unlink()
    with pytest.raises(UserError, match="no column for gx"):
        read_recording(accel, WRIST)


def test_two_files_without_headers(tmp_path):
    save(tmp_path / "S1_A001_G.dat", "", SAMPLES[:99, 3:])
    accel = save(tmp_path / "S1_A001_A.dat", "", SAMPLES[:99, :3])
    np.testing.assert_array_equal(read_recording(accel, WRIST, Layout(rate=238)).samples, SAMPLES[:99])


def test_whole_recordings_are_no_pair_whatever_their_names(tmp_path):
    paths = [save(tmp_path / f"run_{name}.csv", "t,ax,ay,az,gx,gy,gz", T[:9], SAMPLES[:9]) for name in "ag"]
    assert without_gyroscope_files(paths) == paths


def test_files_that_share_no_time_are_refused(tmp_path):
    save(tmp_path / "gyro.csv", "t,x,y,z", T[:99] + 500, SAMPLES[:99, 3:])
    with pytest.raises(UserError, match="no row"):
        read_recording(save(tmp_path / "accel.csv", "t,x,y,z", T[:99], SAMPLES[:99, :3]), WRIST)
