"""The service and `check` on brokers that are busy, limited, or not used as expected."""

import json
import subprocess

import pytest

from edge.service.checkup import checkup
from firmware_bridge.signals import WRIST
from tests.harness import Client, Mosquitto, edgefuse, need, wait_until
from tests.node import Node, write_config
from tests.toys import worn

LIMITS = ["retain_available false", "max_qos 0", "max_packet_size 2048"]


def block(samples):
    return dict(zip(WRIST.channels, samples.T.tolist(), strict=True))


def over_mqtt(band, topic):
    return {"name": "band", "model": band["model"], "mqtt": {"topic": topic}}


def test_a_flood_costs_no_other_stream_its_fall_and_no_command(tmp_path, broker, band):
    flood = [need("mosquitto_pub"), "-h", "127.0.0.1", "-p", str(broker.port), "-t", "bands/loud"]
    flood += ["-m", json.dumps(block(worn(8))), "--repeat", "1000000", "--repeat-delay", "0.0002"]
    with Client(broker.url) as client, Node(tmp_path, broker.url, [over_mqtt(band, "bands/+")]):
        client.wait("health")
        with subprocess.Popen(flood) as flooder:
            try:
                client.wait("band-loud/state", lambda state: "flood" in (state["fault"] or ""))
                for start in range(0, 150, 25):
                    client.publish("bands/quiet", block(worn(6, [4])[start : start + 25]))
                    client.publish("edgefuse/home/band-loud/command", {"command": "test"})
                assert client.wait("band-quiet/alert")["kind"] == "fall"
                wait_until(lambda: sum("test" in alert for alert in client.json("band-loud/alert")) == 6)
            finally:
                flooder.kill()


def test_the_widest_topic_does_not_feed_on_what_the_service_says(tmp_path, broker, band):
    with Client(broker.url, ["#"]) as client, Node(tmp_path, broker.url, [over_mqtt(band, "#")]) as node:
        client.wait("health")
        client.publish("mum", block(worn(3)))
        client.wait("/config")
        client.publish("edgefuse/home/band-mum/command", {"command": "test"})
        client.wait("band-mum/alert")
        health = node.health(client)
    assert (health["streams"], health["alerts_raised"]) == (1, 1)


@pytest.mark.parametrize("topic", ["#", "+/+/band-mum/+"])  # one covers the commands, and one only meets them
def test_under_a_wide_topic_a_command_is_obeyed_once_and_a_retained_one_never(
    tmp_path, broker, client, band, topic
):
    client.publish("a/b/band-mum/stale", block(worn(3)), retain=True)
    with Node(tmp_path, broker.url, [over_mqtt(band, topic)]) as node:
        client.wait("health")
        client.publish("a/b/band-mum/live", block(worn(3)), retain=True)
        client.wait("/state")
        client.publish("edgefuse/home/band-mum/command", {"command": "test", "by": "kept"}, retain=True)
        client.connection.publish("edgefuse/home/band-mum/command", b'{"command": "test", "by": "qos 0"}')
        client.publish("edgefuse/home/band-mum/command", {"command": "test", "by": "qos 1"})
        client.publish("edgefuse/home/other/command", {"command": "test", "by": "last"})
        client.wait("other/reply")
        assert [reply["by"] for reply in client.json("band-mum/reply")] == ["qos 0", "qos 1"]
        assert node.health(client)["streams"] == 1


@pytest.mark.parametrize("limit", LIMITS)
def test_a_limited_broker_still_gets_the_alert(tmp_path, cable, band, limit):
    with (
        Mosquitto(tmp_path, f"allow_anonymous true\n{limit}") as broker,
        Client(broker.url) as client,
        Node(tmp_path, broker.url, [band]) as node,
    ):
        cable.wait_for_reader(node)
        client.wait("health")
        cable.send(worn(6, spikes=[4]))
        assert client.wait("wrist/alert")["kind"] == "fall"
        wait_until(lambda: node.health(client)["alerts_waiting"] == 0)
    assert ("password" in node.log, node.log.count("connected to the broker")) == (False, 1)


@pytest.mark.parametrize(
    ("limit", "protocol"), [*((limit, "5") for limit in LIMITS), ("max_packet_size 2048", "3.1.1")]
)
def test_check_names_a_brokers_limit(tmp_path, band, limit, protocol):
    with Mosquitto(tmp_path, f"allow_anonymous true\n{limit}") as broker:
        findings = checkup(write_config(tmp_path, broker.url, [band], {"protocol": protocol}), 4)
        finding = next(finding for finding in findings if finding.subject == "broker")
    assert (finding.mark, limit.split()[0] in finding.text) == ("FIX", True)


def test_check_lists_the_topics_that_it_heard_in_place_of_a_silent_one(tmp_path, broker, client, band):
    for topic in ("band/mum", *(f"zigbee2mqtt/lamp-{number}" for number in range(30))):
        client.publish(topic, "{}", retain=True)
    config = write_config(tmp_path, broker.url, [over_mqtt(band, "bands/mum")])
    done = edgefuse("check", config, "--seconds", 4)
    assert (done.returncode, "'band/mum'" in done.stdout, "31 topics" in done.stdout) == (1, True, True)
