import shutil

import numpy as np
import pytest

from firmware_bridge.errors import UserError
from firmware_bridge.recordings import Layout, each_recording, read_recording, recognise
from firmware_bridge.recordings.folders import without_gyroscope_files
from firmware_bridge.signals import WRIST
from firmware_bridge.simulated.wristband import simulate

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
        assert t[~np.isnan(samples[:, 3])][0] == pytest.approx(1.52)  # where the gyroscope begins, or nearly
    assert without_gyroscope_files([accel, gyro]) == [accel]
    gyro.unlink()
    np.testing.assert_equal(read_recording(accel, WRIST).samples, SAMPLES * [1, 1, 1, np.nan, np.nan, np.nan])


def test_two_files_without_headers(tmp_path):
    save(tmp_path / "S1_A001_G.dat", "", SAMPLES[:99, 3:])
    accel = save(tmp_path / "S1_A001_A.dat", "", SAMPLES[:99, :3])
    np.testing.assert_array_equal(read_recording(accel, WRIST, Layout(rate=238)).samples, SAMPLES[:99])


def test_whole_recordings_are_no_pair_whatever_their_names(tmp_path):
    paths = [save(tmp_path / f"run_{name}.csv", "t,ax,ay,az,gx,gy,gz", T[:9], SAMPLES[:9]) for name in "ag"]
    assert without_gyroscope_files(paths) == paths


MOVING, TIMES = simulate([("walking", 3), ("fall", 8)])
ACCEL, GYRO = MOVING[:, :3], MOVING[:, 3:]
DOWN = ACCEL / np.linalg.norm(ACCEL, axis=1, keepdims=True)
G, UNIX = 9.80665, 1.8e9 + TIMES
PHONE = "time,seconds_elapsed,x,y,z"
WATCH = "time,seconds_elapsed," + ",".join(
    a + b for a in ("rotationRate", "gravity", "acceleration") for b in "XYZ"
)
FOLDERS = {
    "an Apple Watch": {
        "WristMotion.csv": (WATCH, UNIX * 1e9, TIMES, np.radians(GYRO), -DOWN, DOWN - ACCEL),
        "Accelerometer.csv": (PHONE, UNIX * 1e9, TIMES, 0 * ACCEL),
    },
    "a standardised watch": {
        "WristMotion.csv": (WATCH, UNIX * 1e9, TIMES, np.radians(GYRO), G * DOWN, G * (ACCEL - DOWN))
    },
    "a phone": {
        "Accelerometer.csv": (PHONE, UNIX * 1e9, TIMES, G * (ACCEL - DOWN)),
        "AccelerometerUncalibrated.csv": (PHONE, UNIX * 1e9, TIMES, 0 * ACCEL),
        "Gravity.csv": (PHONE, UNIX * 1e9, TIMES, G * DOWN),
        "Gyroscope.csv": (PHONE, UNIX * 1e9, TIMES, np.radians(GYRO)),
    },
    "a phone with gravity twice": {
        "Accelerometer.csv": (PHONE, UNIX * 1e9, TIMES, 0 * ACCEL),
        "TotalAcceleration.csv": (PHONE, UNIX * 1e9, TIMES, G * ACCEL),
        "Gravity.csv": (PHONE, UNIX * 1e9, TIMES, G * DOWN),
        "Gyroscope.csv": (PHONE, UNIX * 1e9, TIMES, np.radians(GYRO)),
    },
    "a rate in each name": {
        "b_Accelerometer_25.000Hz.csv": (
            "epoch (ms),elapsed (s),x-axis (g),y-axis (g),z-axis (g)",
            UNIX * 1e3,
            TIMES,
            ACCEL,
        ),
        "b_Gyroscope_25.5Hz.csv": (
            "epoch (ms),x-axis (deg/s),y-axis (deg/s),z-axis (deg/s)",
            UNIX * 1e3,
            GYRO,
        ),
    },
    "a Wear OS watch": {
        "Accelerometer.csv": (PHONE, UNIX * 1e9, TIMES, 0 * ACCEL),
        "WatchAccelerometer.csv": (PHONE, UNIX * 1e9, TIMES, G * (ACCEL - DOWN)),
        "WatchGravity.csv": (PHONE, UNIX * 1e9, TIMES, G * DOWN),
        "WatchGyroscope.csv": (PHONE, UNIX * 1e9, TIMES, np.radians(GYRO)),
    },
    "a linear accelerometer too": {
        "Accelerometer.csv": ("Time (s),X (m/s^2),Y (m/s^2),Z (m/s^2)", TIMES, G * ACCEL),
        "Linear Accelerometer.csv": ("Time (s),X (m/s^2),Y (m/s^2),Z (m/s^2)", TIMES, 0 * ACCEL),
        "Gyroscope.csv": ("Time (s),X (rad/s),Y (rad/s),Z (rad/s)", TIMES, np.radians(GYRO)),
    },
    "an address in each name": {
        "C4A2_Accelerometer.csv": ("epoc (ms),x-axis (g),y-axis (g),z-axis (g)", UNIX * 1e3, ACCEL),
        "C4A2_Gyroscope.csv": ("epoc (ms),x-axis (deg/s),y-axis (deg/s),z-axis (deg/s)", UNIX * 1e3, GYRO),
        "C4A2_Magnetometer.csv": ("epoc (ms),x-axis (T),y-axis (T),z-axis (T)", UNIX * 1e3, 0 * ACCEL),
    },
    "a temperature called T": {
        "a.csv": ("Time(s),ax(g),ay(g),az(g),wx,wy,wz,T(°)", TIMES, ACCEL, GYRO, 25 + TIMES // 4)
    },
    "a count of microseconds that starts again": {
        "a.csv": (
            "SampleTimeFine,Acc_X,Acc_Y,Acc_Z,Gyr_X,Gyr_Y,Gyr_Z",
            (TIMES - 5) * 1e6 % 2**32,
            G * ACCEL,
            GYRO,
        )
    },
    "Physics Toolbox": {
        "a.csv": ("time,gFx,gFy,gFz,ax,ay,az,wx,wy,wz", TIMES, ACCEL, G * (ACCEL - DOWN), np.radians(GYRO))
    },
    "a folder a sensor": {
        "accelerometer/S1.csv": ("", TIMES, G * ACCEL),
        "gyroscope/S1.csv": ("", TIMES, np.radians(GYRO)),
    },
    "no units": {"walk.csv": ("timestamp,accX,accY,accZ,gyrX,gyrY,gyrZ", TIMES * 1e3, G * ACCEL, GYRO)},
}


@pytest.mark.parametrize("files", FOLDERS.values(), ids=FOLDERS)
def test_a_folder_or_zip_is_one_recording(tmp_path, files):
    for name, content in files.items():
        (tmp_path / "walk" / name).parent.mkdir(parents=True, exist_ok=True)
        save(tmp_path / "walk" / name, *content)
    archive = shutil.make_archive(tmp_path / "walk", "zip", tmp_path, "walk")
    for path in (tmp_path / "walk", archive):
        assert recognise(path) == WRIST
        samples, t = read_recording(path, WRIST)
        np.testing.assert_allclose(samples[:, :3], ACCEL, atol=0.002)
        np.testing.assert_allclose(samples[:, 3:], GYRO, atol=0.05)
        np.testing.assert_allclose(t - t[0], TIMES, atol=1e-5)


def test_sensors_that_take_turns_in_one_file(tmp_path):
    rows = np.full((2 * len(TIMES), 6), np.nan)
    rows[::2, :3], rows[1::2, 3:] = ACCEL, GYRO
    path = save(tmp_path / "a.csv", "t,ax,ay,az,gx,gy,gz", np.arange(len(rows)) / 50, rows)
    samples, t = read_recording(path, WRIST)
    np.testing.assert_allclose(t, TIMES, atol=1e-6)
    assert np.isfinite(samples).all()


def test_a_folder_of_several_recordings_is_refused(tmp_path):
    for name in ("monday_accel.csv", "tuesday_accel.csv"):
        save(tmp_path / name, "t,x,y,z", TIMES, ACCEL)
    with pytest.raises(UserError, match="several recordings; name its files"):
        read_recording(tmp_path, WRIST)


@pytest.mark.parametrize(
    ("names", "mains"),
    [
        ("a b c", "a b c"),
        ("a b labels Notes day/intervals", "a b"),
        ("one_accel one_gyro one_pulse whole", "one_accel whole"),
        ("1/WristMotion 1/Accelerometer 2/Accelerometer 2/Gyroscope", "1/WristMotion 2/Accelerometer"),
    ],
)
def test_each_recording_in_a_folder_is_found_once(tmp_path, names, mains):
    for name in names.split():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        alone = "_" in name or name.endswith(("meter", "scope"))
        content = ("t,x,y,z", TIMES, ACCEL) if alone else ("t,ax,ay,az,gx,gy,gz", TIMES, MOVING)
        save(tmp_path / f"{name}.csv", *content)
    assert each_recording([tmp_path]) == [tmp_path / f"{name}.csv" for name in mains.split()]
