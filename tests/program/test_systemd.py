"""Living under systemd: the unit, notifications, signals and the clock."""

import re
import signal
import subprocess

import pytest

from tests.harness import edgefuse, need, wait_until
from tests.node import Node, write_config
from tests.toys import spike_model, worn


def test_the_unit_verifies_and_is_hardened_whatever_its_paths(tmp_path, band):
    folder = tmp_path / '100% "odd" $HOME; name'
    folder.mkdir()
    mqtt = {"username": "home", "password_file": "secret"}
    printed = edgefuse("install", write_config(folder, "mqtt://127.0.0.1", [band], mqtt), "--print").stdout
    assert f'"run" "{tmp_path}/100%% \\"odd\\" $$HOME; name/edgefuse.toml"' in printed
    unit = tmp_path / "edgefuse.service"
    unit.write_text(printed)

    def analyze(*arguments):
        return subprocess.run([need("systemd-analyze"), *arguments, unit], capture_output=True, text=True)

    verified = analyze("verify")
    assert (verified.returncode, "edgefuse.service" in verified.stderr) == (0, False)
    exposure = re.search(
        r"exposure level for edgefuse.service: ([\d.]+)", analyze("security", "--offline=true").stdout
    )
    assert float(exposure[1]) <= 2.5


def test_a_line_break_in_a_path_cannot_add_a_setting(tmp_path, band):
    config = write_config(tmp_path, "mqtt://127.0.0.1", [band], state_dir="x\nUser=root")
    refused = edgefuse("install", config, "--print")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "cannot be written in a unit file" in refused.stderr


def test_ready_and_alive_with_no_broker_and_no_sensor(tmp_path, broker, cable, band):
    broker.kill()
    cable.unplug()
    with Node(tmp_path, broker.url, [band], {"WATCHDOG_USEC": "300000"}) as node:
        assert [node.systemd.recv(100) for _ in range(3)] == [b"WATCHDOG=1"] * 3
        node.process.terminate()
        wait_until(lambda: node.systemd.recv(100) == b"STOPPING=1")
        assert node.process.wait(30) == 0


def test_a_reload_loses_no_sample_and_refuses_a_damaged_model(tmp_path, broker, client, cable, band):
    samples = worn(20, spikes=[4, 10, 16])
    with Node(tmp_path, broker.url, [band]) as node:
        cable.wait_for_reader(node)
        band["model"].write_bytes(band["model"].read_bytes()[:-50])
        cable.send(samples[:90])
        node.process.send_signal(signal.SIGHUP)
        cable.send(samples[90:200])
        node.wait_for_log("reload refused")
        client.wait("wrist/alert")
        spike_model(band["model"], name="better")
        node.process.send_signal(signal.SIGHUP)
        cable.send(samples[200:240])
        node.wait_for_log("models reloaded")
        cable.send(samples[240:])
        client.wait("wrist/alert", lambda alert: alert["t"] > 15)
    heard = [(alert["t"], alert["model"]) for alert in client.json("wrist/alert")]
    assert heard == [(4.36, "spike"), (10.36, "better"), (16.36, "better")]


def test_two_services_cannot_share_a_state_folder(tmp_path, broker, band):
    with Node(tmp_path, broker.url, [band]) as node:
        assert "another edgefuse uses" in edgefuse("run", node.config, timeout=60).stderr


@pytest.mark.parametrize("jump", ["+400d", "-400d"])
def test_a_clock_jump_changes_no_decision(tmp_path, broker, client, cable, band, jump):
    clock = tmp_path / "clock"
    clock.write_text("+0")
    preload = subprocess.run(
        [need("faketime"), "-m", "-f", "+0", "printenv", "LD_PRELOAD"], capture_output=True
    )
    environment = {
        "LD_PRELOAD": preload.stdout.decode().strip(),
        "FAKETIME_TIMESTAMP_FILE": str(clock),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    with Node(tmp_path, broker.url, [band], environment) as node:
        cable.wait_for_reader(node)
        cable.send(worn(6, spikes=[4]))
        before = client.wait("wrist/alert")
        clock.write_text(jump)
        cable.send(worn(6, spikes=[4]))
        after = client.wait("wrist/alert", lambda alert: alert["t"] == 10.36)
        client.wait("wrist/state", lambda state: "no data" in (state["fault"] or ""))
    assert before["time"][:4] != after["time"][:4]
    assert len(client.json("wrist/alert")) == 2  # no reminder and no `blind` came early
