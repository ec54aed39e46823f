"""The short-lived commands, as users call them."""

import itertools
import json
import re
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest

from edge import Detector
from firmware_bridge.recording_writer import RecordingWriter
from firmware_bridge.recordings import read_recording
from firmware_bridge.signals import WRIST, Block
from tests.harness import EDGEFUSE, edgefuse, wait_until
from tests.node import Cable, Node, write_config
from tests.toys import lines, worn


def save(path, samples):
    with RecordingWriter(path, WRIST) as writer:
        writer.write(Block(samples, np.arange(len(samples)) / 25))
    return path


def printed(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_score_prints_each_files_alerts_and_goes_on_past_a_bad_one(tmp_path, band):
    files = [
        save(tmp_path / "a.csv", worn(10, [5])),
        tmp_path / "absent.csv",
        save(tmp_path / "b.csv", worn(9, [7])),
    ]
    done = edgefuse("score", band["model"], *files)
    assert [(alert["file"], alert["t"]) for alert in printed(done)] == [
        (str(files[0]), 5.16),
        (str(files[2]), 7.16),
    ]
    assert (done.returncode, done.stderr.count("\n"), "absent.csv" in done.stderr) == (1, 1, True)


def test_score_prints_every_window(tmp_path, band):
    done = edgefuse("score", band["model"], save(tmp_path / "a.csv", worn(10, [5])), "--windows")
    expected = Detector(band["model"], every_window=True).push(worn(10, [5]))
    assert [line["t"] for line in printed(done)] == pytest.approx(1.96 + 0.4 * np.arange(21))
    assert [line["score"] for line in printed(done)] == pytest.approx(
        [each.score for each in expected], abs=1e-5
    )


@pytest.mark.parametrize(
    ("samples", "status", "cause"),
    [
        (worn(10) * 4096, 1, "raw counts"),
        (worn(10)[:, ::-1], 1, "column order"),
        (worn(1), 0, "nothing was scored"),
    ],
    ids=["units", "order", "short"],
)
def test_score_is_never_silent_about_what_it_could_not_judge(tmp_path, band, samples, status, cause):
    done = edgefuse("score", band["model"], save(tmp_path / "a.csv", samples))
    assert (done.returncode, done.stdout) == (status, "")
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run absent.toml", "absent.toml"),
        ("run edgefuse.toml", "junk.onnx is damaged"),
        ("check edgefuse.toml", "junk.onnx is damaged"),
        ("inspect junk.onnx", "damaged"),
        ("inspect wrist-fal", "wrist-fall"),
        ("score battery junk.onnx", "chemistry"),
        ("score wrist-fall junk.onnx", "junk.onnx"),
        ("score wrist-fall .", "holds no recording"),
        ("scor", "did you mean 'score'"),
    ],
)
def test_a_mistake_gets_one_line_and_no_traceback(tmp_path, band, arguments, cause):
    (tmp_path / "junk.onnx").write_bytes(bytes(range(256)))
    write_config(tmp_path, "mqtt://127.0.0.1:1", [band | {"model": "junk.onnx"}])
    done = edgefuse(*arguments.split(), cwd=tmp_path, timeout=60)
    assert done.returncode == (78 if arguments.startswith("run") else 1)
    assert done.stderr.count("\n") == 1
    assert cause in done.stderr


def test_inspect_shows_each_levels_measured_cost():
    card = json.loads(edgefuse("inspect", "wrist-fall", "--json").stdout)
    shown = edgefuse("inspect", "wrist-fall").stdout.splitlines()
    assert len(card["policy"]["levels"]) >= 3
    for name, level in card["policy"]["levels"].items():
        assert any(line.split()[:1] == [name] and f"{level['found']:.1%}" in line for line in shown)


def test_check_names_what_to_fix_and_the_settings_that_fit(tmp_path, broker, cable, band):
    with Cable(tmp_path / "raw") as raw:
        streams = [
            band,
            *(band | {"name": name, "serial": {"port": tmp_path / name}} for name in ("raw", "gone")),
        ]
        with cable.streaming(lines(worn(0.2)), 0.2), raw.streaming(lines(worn(0.2, rate=50) * 16384), 0.2):
            done = edgefuse("check", write_config(tmp_path, broker.url, streams), "--seconds", 4)
    assert done.returncode == 1
    for expected in (
        "ok   broker",
        "ok   wrist",
        "FIX  raw",
        'rate = 50, preset = "mpu6050"',
        "does not exist",
        "2 to fix",
    ):
        assert expected in done.stdout


def test_check_says_when_a_band_that_is_to_be_asked_has_no_button(tmp_path, broker, client, band):
    stream = {"name": "wrist", "model": band["model"], "mqtt": {"topic": "band"}, "ask_wearer": 20}
    command = [*EDGEFUSE, "check", write_config(tmp_path, broker.url, [stream]), "--seconds", "6"]
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as check:
        for second in itertools.count():
            rows = dict(zip(WRIST.channels, worn(1, seed=second).T.tolist(), strict=True))
            client.publish("band", {"t": second, "rate": 25, **rows})
            with suppress(subprocess.TimeoutExpired):
                check.wait(began + second + 1 - time.monotonic())
                break
        assert "note wrist: ask_wearer does nothing" in check.stdout.read()


def test_record_saves_what_the_device_sent(tmp_path, cable, band):
    config, samples = write_config(tmp_path, "mqtt://127.0.0.1:1", [band]), worn(20, [5])
    with subprocess.Popen(
        [*EDGEFUSE, "record", config, "--out", tmp_path / "out"], stderr=subprocess.PIPE
    ) as record:
        cable.wait_for_reader(record)
        cable.send(samples)
        wait_until(lambda: b"no data" in record.stderr.readline())
        record.terminate()
    assert record.returncode == 0
    (path,) = (tmp_path / "out").iterdir()
    saved = read_recording(path, WRIST)
    np.testing.assert_allclose(saved.samples, samples)
    np.testing.assert_allclose(saved.t, np.arange(500) / 25)


def test_a_band_loads_no_module_once_the_service_is_ready(tmp_path, broker, client, cable, band):
    """Each would be memory that grows, and a pause."""
    with Node(tmp_path, broker.url, [band], {"PYTHONPROFILEIMPORTTIME": "1"}) as node:
        cable.wait_for_reader(node)
        node.wait_for_subscription(client)
        cable.send(worn(8, spikes=[4]))
        client.wait("wrist/clip")
    assert re.findall(r"import time:.*\| +(\S+)", node.log.partition("connected to the broker")[2]) == []


def test_the_service_loads_no_workstation_library():
    script = "import sys, edge.service.service; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert "onnxruntime" in loaded
    assert not {"torch", "sklearn", "scipy", "pandas", "onnx", "rich", "training", "amqtt", "bleak"} & set(
        loaded
    )
