"""`score` holds a recording to the service's measure, and gives the same on many cores as on one."""

import numpy as np
import pytest
from click.testing import CliRunner

from edge.commands import score
from edge.signals.battery.chemistry import CHEMISTRIES
from firmware_bridge.recording_writer import RecordingWriter
from firmware_bridge.signals import WRIST, Block
from tests.toys import spike_model, worn

T = np.arange(300 * 25) / 25


@pytest.fixture
def model(tmp_path):
    return spike_model(tmp_path / "spike.onnx")


def save(path, samples, kept=slice(None)):
    with RecordingWriter(path, WRIST) as writer:
        writer.write(Block(samples, T[: len(samples)]).rows(kept))
    return path


def run(*arguments):
    done = CliRunner().invoke(score.command, list(map(str, arguments)), catch_exceptions=False)
    return done.exit_code, done.stdout, done.stderr


@pytest.mark.parametrize(
    ("kept", "status", "said"),
    [
        (T % 25 < 24, 0, ""),
        ((T < 100) | (T > 200), 0, "fault at t = 99.96: too many samples are missing"),
        (T % 4 < 3, 1, "cannot be judged: too many samples are missing"),
        (T % 30 < 10, 1, "cannot be judged: too many samples are missing"),
        (slice(None, None, 6), 1, "cannot be judged: the sensor is too slow"),
    ],
    ids=["a few lost", "one long gap", "a quarter lost", "mostly absent", "4 Hz"],
)
def test_missing_time_is_told(tmp_path, model, kept, status, said):
    code, _, errors = run(model, save(tmp_path / "a.csv", worn(300), kept))
    assert (code, bool(errors)) == (status, bool(said))
    assert said in errors


def test_a_stuck_sensor_cannot_be_judged(tmp_path, model):
    code, _, errors = run(model, save(tmp_path / "a.csv", np.tile(worn(1)[0], (1000, 1))))
    assert (code, "cannot be judged: the sensor is stuck" in errors) == (1, True)


def test_workers_give_the_same_lines_in_the_same_order(tmp_path, model, monkeypatch):
    recordings = [worn(200, [50, 150]), worn(10) * 4096, worn(1), worn(10, [5])]
    files = [save(tmp_path / f"{number}.csv", samples) for number, samples in enumerate(recordings)]
    alone = run(model, *files, tmp_path / "absent.csv")
    assert (alone[0], alone[1].count("\n"), alone[2].count("\n")) == (1, 3, 3)
    monkeypatch.setattr(score, "_WORTH_WORKERS", 0)
    monkeypatch.setattr("joblib._parallel_backends.cpu_count", lambda: 2)
    assert run(model, *files, tmp_path / "absent.csv") == alone


def resting_pack(path, volts):
    rows = [f"{30 * row},{16 * volts},0,90,{volts},{volts - 0.01},25,24" for row in range(10)]
    path.write_text("\n".join(["t,voltage,current,soc,cell_max,cell_min,temp_max,temp_min", *rows]))
    return path


@pytest.mark.parametrize("chemistry", CHEMISTRIES)
def test_every_chemistry_can_be_scored(tmp_path, chemistry):
    log = resting_pack(tmp_path / "pack.csv", float(CHEMISTRIES[chemistry].volts(np.array([0.9]))[0]))
    assert run("battery", log, "--chemistry", chemistry)[:2] == (0, "")


def test_an_owners_limit_raises_a_warning(tmp_path):
    given = ("battery", resting_pack(tmp_path / "pack.csv", 3.67), "--chemistry", "lfp")
    assert run(*given)[:2] == (0, "")
    assert '"severity":"warning"' in run(*given, "--limits", "cell_max=3.65")[1]
    assert "a key and a number" in run(*given, "--limits", "3.65")[2]
