"""The connection, against a real Mosquitto."""

import random
from types import SimpleNamespace

import pytest

from firmware_bridge.transports.mqtt import Broker, Connection, Message, Published, Subscribed
from firmware_bridge.transports.mqtt.broker import BrokerLimits
from firmware_bridge.transports.mqtt.connection import MAX_PAYLOAD
from tests.harness import Mosquitto, wait_until


def subscribed(connection):
    connection.wait_for(lambda notice: isinstance(notice, Subscribed))


def heard_until_the_end(connection):
    connection.publish("a/end", b"")
    notices = connection.wait_for(lambda notice: isinstance(notice, Message) and notice.topic == "a/end")
    return [(notice.topic, notice.payload) for notice in notices if isinstance(notice, Message)][:-1]


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_messages_of_every_size_come_whole_and_in_order(broker, protocol):
    dice = random.Random(0)
    sizes = [0, 1, 118, 119, 120, 121, 122, 16_375, 16_376, 16_377, MAX_PAYLOAD] * 2
    sent = [(f"a/é{number}", dice.randbytes(size)) for number, size in enumerate(sizes)]
    with Connection(Broker(url=broker.url, protocol=protocol), subscriptions=[("a/#", 1)]) as connection:
        subscribed(connection)
        connection.publish("a/large", bytes(MAX_PAYLOAD + 1))
        for number, (topic, payload) in enumerate(sent):
            connection.publish(topic, payload, qos=number % 2)
        assert heard_until_the_end(connection) == sent
        assert connection.oversized == 1


def test_filters_within_one_another_give_a_message_once(broker):
    filters = [("a/b", 1), ("a/+", 0), ("a/#", 0), ("+/+/c", 0)]
    with Connection(Broker(url=broker.url), subscriptions=filters) as connection:
        subscribed(connection)
        for topic in ("a/b", "a/b/d", "b/b/c"):
            connection.publish(topic, b"1")
        assert [topic for topic, _ in heard_until_the_end(connection)] == ["a/b", "a/b/d", "b/b/c"]


@pytest.mark.parametrize(
    ("protocol", "identifiers", "kept"), [("5", True, True), ("5", False, False), ("3.1.1", True, False)]
)
def test_a_filter_within_another_keeps_its_retain_flag_and_qos_where_copies_can_be_told_apart(
    broker, monkeypatch, protocol, identifiers, kept
):
    if not identifiers:  # Mosquitto always has them
        announced = BrokerLimits.announced(SimpleNamespace(SubscriptionIdentifierAvailable=0))
        monkeypatch.setattr(BrokerLimits, "announced", lambda _: announced)
    with Connection(
        Broker(url=broker.url, protocol=protocol),
        subscriptions=[("a/+/c", 1), ("#", 0)],
        keep_retain_flag={"a/+/c"},
        manual_ack=True,  # so that a message at QoS 1 has a receipt
    ) as connection:
        subscribed(connection)
        for topic in ("a/b/c", "a/b/d", "a/end"):
            connection.publish(topic, b"1", qos=1, retain=True)
        notices = connection.wait_for(lambda notice: isinstance(notice, Message) and notice.topic == "a/end")
    heard = [(each.topic, each.retained, bool(each.receipt)) for each in notices if isinstance(each, Message)]
    assert heard[:-1] == [("a/b/c", kept, kept), ("a/b/d", False, False)]


@pytest.mark.parametrize("filters", [("a/#", "a/+/#"), ("#", "+/#"), ("a/#", "a/+"), ("a/+/#", "a/+")])
def test_of_two_filters_that_match_each_others_text_the_wider_is_kept(broker, filters):
    with Connection(Broker(url=broker.url), subscriptions=[(topic, 0) for topic in filters]) as connection:
        subscribed(connection)
        connection.publish("a/b/c", b"1")
        assert heard_until_the_end(connection) == [("a/b/c", b"1")]


@pytest.mark.parametrize("limit", ["retain_available false", "max_qos 0", "max_packet_size 2048"])
def test_a_brokers_limit_is_obeyed_and_named(tmp_path, limit):
    filters = [("a/+", 1), *((f"sensor/number/{number}/state", 0) for number in range(300))]
    with (
        Mosquitto(tmp_path, f"allow_anonymous true\n{limit}") as broker,
        Connection(Broker(url=broker.url), subscriptions=filters, will=("will", b"gone")) as connection,
    ):
        subscribed(connection)
        assert connection.publish("clip", bytes(5000), retain=True) is not None
        ticket = connection.publish("alert", b"fall", qos=1, retain=True)
        connection.wait_for(lambda notice: notice == Published(ticket, None))
        connection.publish("a/b", b"1")
        assert heard_until_the_end(connection) == [("a/b", b"1")]
        assert limit.split()[0] in connection.shortcoming


def test_it_comes_back_after_the_broker_does_and_sends_what_was_not_answered(broker):
    with Connection(Broker(url=broker.url), subscriptions=[("a/+", 1)]) as connection:
        subscribed(connection)
        broker.kill()
        wait_until(lambda: not connection.connected)
        assert connection.publish("a/b", b"1") is None
        ticket = connection.publish("a/b", b"2", qos=1)
        broker.start()
        wait_until(lambda: Published(ticket, None) in connection.poll())
    assert not connection.alive
