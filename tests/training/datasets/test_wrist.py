import numpy as np
import pytest

from training.datasets.wrist import DAILY_LIFE, public_set_in

WEDA = {
    "fall_timestamps.csv": "\ufefffilename,start_time,end_time\nF01/U03_R01,0.5,1.5\n",
    "50Hz/F01/U03_R01_accel.csv": "t,x,y,z\n0,0,0,9.80665\n0.001,0,0,9.80665\n2,0,0,9.80665\n",
    "50Hz/F01/U03_R01_gyro.csv": f"t,x,y,z\n0,{np.radians(70)},0,0\n1,0,0,0\n",
}
FALLALLD = {"S02_D2_A101_T01_A.dat": "0,0,4098\n0,0,0\n", "S02_D2_A101_T01_G.dat": "1000,0,0\n0,0,0\n"}
WISDM = {"kicking/1600.csv": "t,ax,ay,az,gx,gy,gz\n0,0,0,1,70,0,0\n0.05,0,0,1,0,0,0\n"}
VERISILICON = {"trot/IMU-2023-05-11-16_55_30_trot_1.txt": "1148,0,0,0,0,4096,0,0\n0,0,0,0,0,0,0,0\n"}


@pytest.mark.parametrize(
    ("files", "group", "step", "falls"),
    [
        (WEDA, "weda/U03", 1, 1),
        (FALLALLD, "fallalld/S02", 1 / 238, 1),
        (WISDM, "wisdm/1600", 0.05, 0),
        (VERISILICON, "verisilicon/2023-05-11-16_55_30", 0.04, 0),
    ],
)
def test_each_layout_is_read_in_g_and_degrees(tmp_path, files, group, step, falls):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
    (recording,) = public_set_in(tmp_path).recordings(tmp_path)
    assert recording.samples[0] == pytest.approx([0, 0, 1, 70, 0, 0], abs=1e-3)
    assert (recording.group, recording.t.tolist(), len(recording.spans)) == (group, [0, step], falls)


def test_a_nurses_shift_is_daily_life_without_a_gyroscope(tmp_path):
    (path := tmp_path / "5C/5C_1586886626/ACC.csv").parent.mkdir(parents=True)
    path.write_text(
        "1586886626.000000, " * 2 + "1586886626.000000\n32.000000, 32.000000, 32.000000\n" + "0,32,64\n" * 9
    )
    (recording,) = public_set_in(tmp_path).recordings(tmp_path)
    assert recording.samples[0] == pytest.approx([0, 0.5, 1, np.nan, np.nan, np.nan], nan_ok=True)
    assert (recording.group, recording.activity) == ("nurses/5C", DAILY_LIFE)
    assert recording.period == pytest.approx(1 / 32)


@pytest.mark.parametrize(
    ("name", "group", "activity"),
    [
        ("fall/user7/user7_fall1_forward_knees.csv", "bits2/user7", "fall1_forward_knees"),
        ("fall/F1/F1_901-front-lying_Test_1.csv", "ozdemir/F1", "901-front-lying"),
        ("fall/S02/backwardFall_1_2016-06-13.csv", "umafall/S02", "backwardFall"),
        ("normal/p1/p1_cross_trainer_right.csv", "daily-sports/p1", "cross_trainer"),
    ],
)
def test_a_converted_set_is_known_by_its_names(tmp_path, name, group, activity):
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_text("t,ax,ay,az\n0,0,0,1\n0.04,0,0,1\n")
    (recording,) = public_set_in(tmp_path).recordings(tmp_path)
    assert (recording.group, recording.activity) == (group, activity)
    assert len(recording.spans) == name.startswith("fall")
