"""Answering alerts over MQTT."""

import signal

import numpy as np

from firmware_bridge.recordings import read_recording
from firmware_bridge.signals import WRIST
from tests.harness import Client, wait_until
from tests.node import Node
from tests.toys import worn

COMMAND = "edgefuse/home/wrist/command"


def test_an_alarm_is_repeated_and_kept_across_restarts_until_acknowledged(
    tmp_path, broker, client, cable, band
):
    with Node(tmp_path, broker.url, [band], reminders={"critical": 0.5}) as node:
        cable.wait_for_reader(node)
        cable.send(worn(12, spikes=[4, 10]))
        first, second = client.wait("wrist/state", lambda state: state["open_alarms"] == 2)["open_ids"]
        assert (
            client.wait("wrist/alert", lambda alert: alert["id"] == first and alert.get("repeat"))["t"]
            == 4.36
        )

        node.stop()
        broker.kill()  # so that the state can only come from the service's disk
        with Client(broker.start().url) as fresh:
            node.start()
            state = fresh.wait("wrist/state")
            assert (state["state"], state["alarm"]["id"]) == ("alarm", second)
            fresh.wait("wrist/alert", lambda alert: alert.get("repeat"))
            fresh.publish(COMMAND, {"command": "acknowledge", "id": second})
            assert fresh.wait("wrist/state", lambda state: state["open_alarms"] == 1)["alarm"]["id"] == first
            fresh.publish(COMMAND, {"command": "acknowledge"})
            fresh.wait("wrist/state", lambda state: state["alarm"] is None)
            node.stop()
            fresh.forget()
            node.start()
            assert fresh.wait("wrist/state")["alarm"] is None


def test_a_mute_shows_holds_alerts_back_and_expires(tmp_path, broker, client, cable, band):
    with Node(tmp_path, broker.url, [band]) as node:
        cable.wait_for_reader(node)
        client.wait("health")
        client.publish(COMMAND, {"command": "mute", "seconds": 600})
        cable.send(worn(1))
        client.wait("wrist/state", lambda state: state["muted_until"])
        cable.send(worn(10, spikes=[4]))
        client.wait("wrist/state", lambda state: (state["score"] or 0) > 0.5)
        client.forget()
        client.publish(COMMAND, {"command": "mute", "seconds": 0.5})
        client.wait("wrist/state", lambda state: not state["muted_until"])
        cable.send(worn(10, spikes=[4]))
        assert client.wait("wrist/alert")["sequence"] == 1


def test_retained_malformed_and_oversized_commands_are_ignored(tmp_path, broker, client, band):
    test = b'{"command": "test"}'
    client.publish(COMMAND, test, retain=True)
    with Node(tmp_path, broker.url, [band]):
        client.wait("health")
        client.publish(COMMAND, test, retain=True)
        for payload in (
            b"",
            b"\xff",
            b"test",
            b"[" * 1000,
            test + b" " * 2000,
            b'{"command": "mute", "seconds": -1}',
        ):
            client.publish(COMMAND, payload)
        client.publish("edgefuse/home/nobody/command", test)
        client.publish(COMMAND, {"command": "mute"})
        client.wait("wrist/state", lambda state: state["muted_until"])
        assert not client.json("/alert")


def test_clips_are_recordings_in_a_capped_folder_and_marks_file_them(tmp_path, broker, client, cable, band):
    samples = worn(30, spikes=[10, 15, 20, 25])
    with Node(tmp_path, broker.url, [band], clips={"keep": 3}) as node:
        cable.wait_for_reader(node)
        cable.send(samples)
        ids = client.wait("wrist/state", lambda state: state["open_alarms"] == 4)["open_ids"]
        assert client.wait("wrist/clip", lambda clip: clip["id"] == ids[3])["t"][-1] == 25.16
        client.publish(COMMAND, {"command": "mark", "id": "../*", "real": True})
        client.publish(COMMAND, {"command": "mark", "id": ids[1], "real": False})
        client.publish(COMMAND, {"command": "mark", "id": ids[2], "real": True})
        folder = node.state / "clips/wrist"
        expected = {f"normal/{ids[1]}.csv", f"fall/{ids[2]}.csv", f"unmarked/{ids[3]}.csv"}
        wait_until(lambda: {str(path.relative_to(folder)) for path in folder.glob("*/*")} == expected)
    clip = read_recording(folder / f"fall/{ids[2]}.csv", WRIST)
    np.testing.assert_allclose(clip.samples, samples[np.rint(clip.t * 25).astype(int)], atol=1e-5)


def test_no_sample_leaves_the_device_when_clips_are_not_published(tmp_path, broker, client, cable, band):
    with Node(tmp_path, broker.url, [band], clips={"publish": False}) as node:
        cable.wait_for_reader(node)
        cable.send(worn(6, spikes=[4]))
        client.wait("wrist/alert")
        node.stop(signal.SIGTERM)
        wait_until(lambda: client.messages("status")[-1].payload == b"offline")
    assert not client.messages("/clip")


def test_home_assistant_is_told_again_when_it_restarts(tmp_path, broker, band):
    with Client(broker.url, ["homeassistant/device/#"]) as assistant, Node(tmp_path, broker.url, [band]):
        announcement = assistant.wait("/config")
        assistant.forget()
        assistant.publish("homeassistant/status", "online")
        assert assistant.wait("/config") == announcement
