"""Streams that arrive over MQTT: wristbands, packs, and wildcards."""

import json
import signal
from contextlib import closing

import pytest

from edge import Detector
from edge.service.store import Store
from edge.sources.mqtt import stream_name
from firmware_bridge.replay import play_mqtt
from firmware_bridge.signals import BATTERY, WRIST, Block
from firmware_bridge.simulated.pack import demo_life
from firmware_bridge.transports.mqtt import Broker, Connected, Connection
from tests.harness import wait_until
from tests.node import Node
from tests.toys import worn

PACK = {"name": "pack", "model": "battery", "chemistry": "lfp", "mqtt": {"topic": "bms/+/telemetry"}}
CALM = {
    "voltage": 53,
    "current": 0,
    "soc": 60,
    "cell_max": 3.32,
    "cell_min": 3.31,
    "temp_max": 21,
    "temp_min": 20,
}


def state_is(name):
    return lambda state: state["state"] == name


def play(broker, topic, block):
    with Connection(Broker(url=broker.url)) as device:
        device.wait_for(lambda notice: isinstance(notice, Connected))
        play_mqtt([block], device, topic, BATTERY, speed=0)


def test_wristbands_over_mqtt_get_a_stream_each(tmp_path, broker, client, band):
    stream = {"name": "band", "model": band["model"], "mqtt": {"topic": "bands/+"}}
    with Node(tmp_path, broker.url, [stream]):
        client.wait("health")
        for start in range(0, 144, 12):
            for who, spikes in (("left", []), ("right", [4])):
                block = worn(6, spikes)[start : start + 12]
                client.publish(f"bands/{who}", dict(zip(WRIST.channels, block.T.tolist(), strict=True)))
        client.wait("band-left/state", state_is("ok"))
        client.wait("/alert")
    assert [(alert["stream"], alert["t"]) for alert in client.json("/alert")] == [("band-right", 4.36)]


def test_a_fleet_that_goes_blind_at_once_takes_turns_and_cannot_fill_the_outbox(tmp_path, broker, client):
    with Node(tmp_path, broker.url, [PACK | {"idle_timeout": 8, "grace": 0.001}]) as node:
        node.wait_for_subscription(client)
        for number in range(250):
            client.connection.publish(f"bms/{number}/telemetry", json.dumps(CALM).encode())
        wait_until(lambda: node.health(client)["streams"] >= 250)
        broker.process.send_signal(signal.SIGSTOP)
        node.wait_for_log("no data from", 250 + 100)  # each stream's fault, and the first hundred alerts
        assert node.log.count("blind alert") == 100
        broker.process.send_signal(signal.SIGCONT)
        wait_until(lambda: len({alert["stream"] for alert in client.json("/alert")}) == 250)


def test_a_baseline_outlives_a_restart_and_the_alerts_match_the_detectors(tmp_path, broker, client):
    life = demo_life()
    samples, t = life.block
    expected = Detector("battery", chemistry=life.chemistry).push(samples, t)
    night = 1 + max(range(1200, 1800), key=lambda row: t[row + 1] - t[row])
    with Node(tmp_path, broker.url, [PACK | {"chemistry": life.chemistry}]) as node:
        client.wait("health")
        play(broker, "bms/garage/telemetry", Block(samples[:night], t[:night]))
        client.wait("pack-garage/state", state_is("ok"))
        node.health(client)  # its answer comes after every reading has been taken
        node.stop(signal.SIGTERM)
        client.forget()
        node.start()
        assert client.wait("pack-garage/state")["learning"] is None
        play(broker, "bms/garage/telemetry", Block(samples[night:], t[night:]))
        client.wait("/alert", lambda alert: alert["kind"] == "runaway")
        heard = client.json("/alert")
        client.publish("edgefuse/home/pack-garage/command", {"command": "relearn"})
        client.wait("pack-garage/state", lambda state: state["learning"] == 0)
    assert [(alert["kind"], alert["t"]) for alert in heard] == [(alert.kind, alert.t) for alert in expected]
    assert heard[0]["score"] == pytest.approx(expected[0].score, abs=1e-5)


def test_retained_readings_are_ignored_and_a_mute_does_not_hold_a_limit_back(tmp_path, broker, client):
    client.publish("bms/stale/telemetry", CALM | {"cell_max": 3.95}, retain=True)
    with Node(tmp_path, broker.url, [PACK]):
        client.wait("health")
        client.publish("bms/shed/telemetry", CALM | {"t": 0})
        client.wait("pack-shed/state", state_is("learning"))
        client.publish("edgefuse/home/pack-shed/command", {"command": "mute"})
        client.wait("pack-shed/state", lambda state: state["muted_until"])
        for step in range(1, 6):
            client.publish("bms/shed/telemetry", CALM | {"t": 5 * step, "cell_max": 3.95 + step / 1000})
        assert client.wait("pack-shed/alert")["severity"] == "critical"
    assert not client.messages("pack-stale/state")


def test_a_pack_that_sends_nothing_usable_is_at_fault(tmp_path, broker, client):
    with Node(tmp_path, broker.url, [PACK]):
        client.wait("health")

        def at_fault():
            client.publish("bms/shed/telemetry", {"wifi_signal": -53})
            return [state for state in client.json("pack-shed/state") if state["state"] == "fault"]

        assert "none is usable" in wait_until(at_fault)[0]["fault"]


def test_at_the_cap_a_newcomer_is_a_fault_until_a_long_gone_pack_frees_its_place(tmp_path, broker, client):
    with Node(tmp_path, broker.url, [PACK | {"max_streams": 1, "idle_timeout": 3, "grace": 1}]):
        client.wait("health")
        client.publish("bms/old/telemetry", CALM)
        client.publish("bms/new/telemetry", CALM)
        assert "max_streams" in client.wait("pack/state")["fault"]
        assert client.wait("pack-old/alert")["kind"] == "blind"
        wait_until(lambda: client.publish("bms/new/telemetry", CALM) or client.json("pack-new/state"))
        client.wait("pack/state", state_is("ok"))
    assert all(message.payload for message in client.messages("pack-old/state"))


def test_a_stream_that_gives_up_its_place_leaves_nothing_open(tmp_path, broker, client):
    with Node(tmp_path, broker.url, [PACK | {"max_streams": 1, "idle_timeout": 3, "grace": 1}]):
        client.wait("health")
        client.publish("bms/old/telemetry", CALM)
        blind = client.wait("pack-old/alert")
        client.publish("edgefuse/home/pack-old/command", {"command": "mute"})
        client.wait("pack-old/state", lambda state: state["muted_until"])
        client.forget()
        wait_until(lambda: client.publish("bms/new/telemetry", CALM) or client.json("pack-new/state"))
        record = client.wait("pack-old/outcome", timeout=10)
        assert (record["alert"]["id"], record["outcome"]) == (blind["id"], "stream_removed")
        last = client.wait("pack-old/state", lambda state: not state["open_ids"])
        assert (last["state"], last["fault_code"], last["muted_until"]) == ("fault", "no_data", None)
    with closing(Store(tmp_path / "state")) as store:
        assert [store.get(table, "pack-old") for table in ("streams", "alarms", "mutes")] == [None] * 3
        assert store.get("streams", "pack-new")


@pytest.mark.parametrize("key", ["..", "a/b", "a b", "$SYS", "é", "x" * 200, "\n"])
def test_a_name_from_a_topic_is_safe_and_its_own(key):
    name = stream_name("pack", key)
    assert name.replace("-", "").replace("_", "").isalnum()
    assert (name.isascii(), len(name) <= 64) == (True, True)
    assert name != stream_name("pack", key + key[-1])
    assert stream_name("pack", "garage") == "pack-garage" != stream_name("pack", "garage", {"pack-garage"})
