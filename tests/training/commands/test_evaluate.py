import numpy as np
import pytest

from firmware_bridge.errors import UserError
from firmware_bridge.signals import BATTERY, WRIST, Block
from firmware_bridge.simulated import wristband
from firmware_bridge.simulated.pack import simulate
from firmware_bridge.simulated.pack_storage import CellFault, simulate_storage
from tests.toys import spike_model, worn
from tests.training.samples import FALL, PUMP, figures, run, save, wristbands


def test_an_impact_alert_counts_like_any_other(tmp_path):
    samples, t = worn(30), np.arange(750) / 25
    samples[490, 1], t[500:] = 9, t[500:] + 20
    model, path = spike_model(tmp_path / "a.onnx"), tmp_path / "normal/day.csv"
    save(path, WRIST, Block(samples, t))
    (result,) = figures(model, path, report=tmp_path / "report.html")
    assert [(row["outcome"], row["said"]) for row in result["mistakes"]] == [("false alarm", "impact")]


def test_two_models_of_one_name_are_told_apart_and_a_moved_alert_is_a_change(tmp_path):
    (tmp_path / "new").mkdir()
    old, new = (
        spike_model(tmp_path / name, limit, PUMP) for name, limit in (("a.onnx", 4), ("new/a.onnx", 2))
    )
    samples = np.zeros((15_000, 2))
    samples[[500, 8000], 0] = 3, 5
    save(tmp_path / "fall/log.csv", PUMP, Block(samples, 1.7e9 + np.arange(len(samples)) / 25))
    said = run("evaluate", old, new, tmp_path / "fall", "--report", tmp_path / "report.html")
    assert f"From {old} to {new}: 1 changed\n  found 5.0 min earlier" in said
    assert "2023-11-14 22:13:40 UTC" in said


def test_packs_of_two_chemistries_share_a_report_and_unlabelled_is_not_healthy(tmp_path):
    for name, chemistry in (("car", "nmc"), ("bus1", "lfp")):
        samples, t = simulate(1, chemistry, charges=2, logged=2400).block
        samples[-20:, BATTERY.channels.index("cell_max")] = 4.0  # far too high for LFP alone
        save(tmp_path / f"packs/{name}.csv", BATTERY, Block(samples, 1.7e9 + t))
    report = tmp_path / "report.html"
    (result,) = figures("battery", tmp_path / "packs", "--chemistry", "nmc,bus*=LFP", report=report)
    assert (result["false_alarms"], result["hours"], result["mistakes"]) == (0, 0, [])
    high = [row for row in result["other_outcomes"] if "LFP limit" in row["reason"]]
    assert {(row["outcome"], row["group"][-8:], row["date"][:7]) for row in high} == {
        ("alert in unlabelled data", "bus1.csv", "2023-11")
    }
    with pytest.raises(UserError, match=r"does not cover .*car.csv"):
        figures("battery", tmp_path / "packs", "--chemistry", "bus*=lfp", report=report)


def test_a_packs_report_shows_the_suspect_cell_beside_the_others(tmp_path):
    life = simulate_storage(11, "lfp", days=10, fault=CellFault("resistance", 0.0005, 7), period=300)
    path, report = save(tmp_path / "fault/shed.csv", BATTERY, life), tmp_path / "report.html"
    figures("battery", path, "--chemistry", "lfp", report=report)
    page = report.read_text()
    assert "Cells side by side" in page
    assert "shed.csv, at its last alert" in page
    assert "</svg>cell 7</li>" in page


def test_saved_recordings_measure_the_same(tmp_path):
    data, report = wristbands(tmp_path / "data", 2), tmp_path / "report.html"
    first = figures(
        "wrist-fall", data, "--only", "s1", "--save-recordings", tmp_path / "plain", report=report
    )
    assert first[0]["events"] == 2
    assert figures("wrist-fall", tmp_path / "plain", report=report)[0]["levels"] == first[0]["levels"]
    with pytest.raises(UserError, match="not empty"):
        run("evaluate", "wrist-fall", data, "--save-recordings", data, "--report", report)


def test_models_of_different_signals_are_not_compared(tmp_path):
    spike_model(tmp_path / "pump.onnx", signal=PUMP)
    with pytest.raises(UserError, match="different signals"):
        run("evaluate", "wrist-fall", tmp_path / "pump.onnx", tmp_path)


def test_time_in_which_the_sensor_was_stuck_is_not_normal_time(tmp_path):
    samples, t = wristband.simulate([("walking", 900)])
    samples[t >= 540] = samples[0]
    save(tmp_path / "data/normal/S1_walk.csv", WRIST, Block(samples, t))
    save(tmp_path / "data/fall/S1_fall.csv", WRIST, wristband.simulate(FALL))
    (result,) = figures("wrist-fall", tmp_path / "data", report=tmp_path / "report.html")
    assert result["hours"] * 3600 == pytest.approx(540, abs=70)
