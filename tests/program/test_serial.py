"""A real service, on real pseudo-terminals, meeting what serial devices really do."""

import json
import socket
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest

from edge import Detector
from firmware_bridge.recording_writer import RecordingWriter
from firmware_bridge.signals import WRIST, Block
from firmware_bridge.simulated.wristband import simulate
from tests.harness import EDGEFUSE, edgefuse, need, wait_until
from tests.node import Cable, Node
from tests.toys import lines, worn


def fault_with(text):
    return lambda state: state["state"] == "fault" and text in state["fault"]


def test_an_alert_has_the_documented_shape(tmp_path, broker, client, cable, band):
    with Node(tmp_path, broker.url, [band]) as node:
        cable.wait_for_reader(node)
        cable.write(b"MPU6050 ready\n\xff\xfe\n1,2\nnan,0,1,0,0,0\n")
        cable.send(worn(10, spikes=[5]))
        alert = client.wait("edgefuse/home/wrist/alert")
    (expected,) = Detector(band["model"]).push(worn(10, spikes=[5]))
    assert alert["score"] == pytest.approx(expected.score, abs=1e-5)
    assert [set(member) for member in alert["members"]] == [{"name", "probability", "weight"}] * 2
    fixed = {
        "node": "home",
        "stream": "wrist",
        "kind": "fall",
        "severity": "critical",
        "t": 5.16,
        "model": "spike",
    }
    assert alert.items() >= (fixed | {"threshold": 0.5, "reason": expected.reason}).items()
    assert alert["time"].endswith("Z")


def test_a_missing_port_an_unplugging_and_a_return(tmp_path, broker, client, cable, band):
    cable.unplug()
    with Cable(tmp_path / "other") as other:
        streams = [band | {"grace": 1}, band | {"name": "other", "serial": {"port": other.path}}]
        with Node(tmp_path, broker.url, streams) as node:
            client.wait("wrist/state", fault_with("does not exist"))
            blind = client.wait("wrist/alert")
            assert (blind["kind"], blind["score"], "members" in blind) == ("blind", None, False)

            other.wait_for_reader(node)
            other.send(worn(6, spikes=[4]))
            assert client.wait("other/alert")["kind"] == "fall"

            cable.plug().wait_for_reader(node)
            with cable.streaming(lines(worn(0.2)), 0.2):
                client.wait("wrist/state", lambda state: state["state"] == "ok")
            client.forget()
            cable.unplug()
            client.wait("wrist/state", fault_with("port"))
            cable.plug().wait_for_reader(node)
            cable.send(worn(6, spikes=[4]))
            client.wait("wrist/alert", lambda alert: alert["kind"] == "fall")


def test_a_hard_impact_and_then_silence(tmp_path, broker, client, cable, band):
    samples = worn(8)
    samples[-10, 1] = 6
    with Node(tmp_path, broker.url, [band]) as node:
        cable.wait_for_reader(node)
        cable.send(samples)
        assert client.wait("wrist/alert")["kind"] == "impact"
        assert "no data" in client.wait("wrist/state", lambda state: state["fault"])["fault"]


def test_each_kind_of_bad_input_names_its_cause(tmp_path, broker, client, band):
    garbage = np.random.default_rng(0).bytes(200)
    devices = {
        "rate": (lines(worn(0.4)), "samples a second, not 25"),
        "baud": (garbage.replace(b"\n", b"?"), "baud"),
        "noise": (lines(worn(0.2)) + b"1,2,\xff\n" * 12, "most input is unreadable"),
        "scale": (lines(worn(0.2) * 16384), "scale"),
        "stuck": (b"0,0,1,0,0,0\n" * 5, "stuck"),
    }
    with ExitStack() as stack:
        cables = {name: stack.enter_context(Cable(tmp_path / name)) for name in devices}
        streams = [band | {"name": name, "serial": {"port": cable.path}} for name, cable in cables.items()]
        node = stack.enter_context(Node(tmp_path, broker.url, streams))
        for name, cable in cables.items():
            cable.wait_for_reader(node)
            stack.enter_context(cable.streaming(devices[name][0], 0.2))
        for name, (_, cause) in devices.items():
            client.wait(f"{name}/state", fault_with(cause))
        assert not client.json("/alert")


def test_a_second_reader_is_told_that_the_port_is_in_use(tmp_path, broker, cable, band):
    (tmp_path / "second").mkdir()
    with (
        Node(tmp_path, broker.url, [band]),
        Node(tmp_path / "second", broker.url, [band], node="two") as second,
    ):
        second.wait_for_log("is in use")


def test_a_pyserial_url(tmp_path, broker, client, band):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        url = f"socket://127.0.0.1:{server.getsockname()[1]}"
        with Node(tmp_path, broker.url, [band | {"serial": {"port": url}}]):
            for _ in range(2):
                client.forget()
                with server.accept()[0] as device:
                    # pyserial flushes its input just after connecting, so repeat until one is heard.
                    data = b"\n" + lines(worn(6, spikes=[4]))
                    wait_until(lambda: client.json("wrist/alert") or device.sendall(data))  # noqa: B023
                client.wait("wrist/state", lambda state: url in (state["fault"] or ""))


@pytest.mark.parametrize("rate", [25, 100])
def test_a_replay_reaches_mosquitto_sub_as_the_alerts_that_score_prints(tmp_path, broker, client, rate):
    scenes = [
        ("walking", 8),
        ("fall", 4),
        ("lying", 12),
        ("clapping", 6),
        ("walking", 4),
        ("fall", 4),
        ("lying", 6),
    ]
    samples = simulate(scenes, rate=rate).samples
    recording = tmp_path / "day.csv"
    with RecordingWriter(recording, WRIST) as writer:
        writer.write(Block(samples, np.arange(len(samples)) / rate))
    expected = [json.loads(line) for line in edgefuse("score", "wrist-fall", recording).stdout.splitlines()]
    assert [alert["kind"] for alert in expected] == ["fall", "fall"]

    subscribe = [need("mosquitto_sub"), "-h", "127.0.0.1", "-p", str(broker.port), "-W", "60", "-C", "3"]
    topics = ["-t", "edgefuse/home/wrist/alert", "-t", "ready"]
    client.publish("ready", "yes", retain=True)
    with subprocess.Popen(subscribe + topics, stdout=subprocess.PIPE) as subscriber:
        assert subscriber.stdout.readline() == b"yes\n"
        with subprocess.Popen(
            [*EDGEFUSE, "replay", recording, "--speed", "40"], stdout=subprocess.PIPE
        ) as replay:
            serial = {"port": replay.stdout.readline().decode().strip(), "rate": rate}
            with Node(tmp_path, broker.url, [{"name": "wrist", "model": "wrist-fall", "serial": serial}]):
                heard = [json.loads(line) for line in subscriber.stdout]
    assert [(alert["kind"], alert["t"]) for alert in heard] == [
        (alert["kind"], alert["t"]) for alert in expected
    ]
    assert [alert["score"] for alert in heard] == pytest.approx(
        [alert["score"] for alert in expected], abs=1e-5
    )
