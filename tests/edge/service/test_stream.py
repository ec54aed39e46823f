"""A stream's state, with its events and the time passed in."""

from types import SimpleNamespace

import numpy as np
import pytest

from edge.core.engine import Engine
from edge.core.events import Alert, Fault, FollowUp, Held
from edge.core.model import Model
from edge.service.config import StreamConfig
from edge.service.stream import Stream
from edge.signals.profiles import open_monitor
from edge.sources.link import FixedRateLink
from firmware_bridge.signals import Block
from tests.toys import spike_model, worn

CLIP = Block(worn(2), np.arange(50) / 25)
FALL = Alert(kind="fall", severity="critical", t=2.0, reason="a fall", score=0.9, clip=CLIP)


@pytest.fixture
def start(sender, tmp_path):
    """Opens the stream, as each start of the service does."""
    model = Model(spike_model(tmp_path / "spike.onnx"))

    def start():
        monitor, config = open_monitor(Engine(), model), StreamConfig(name="wrist", model="spike", grace=1)
        stream = Stream("wrist", config, monitor, FixedRateLink(monitor, 25, 0), sender, fed=True)
        stream.restore(0)
        return stream

    return start


def go_blind(stream):
    stream.link.lose(Fault("no_data", "no data"))
    stream.tick(1, 1)


def test_news_of_a_held_fall_outlives_a_restart(start, sender):
    stream = start()
    stream.mute(600, None, 0)
    stream.handle(Held(FALL), 2)
    stream.handle(FollowUp(62, "fall", FALL.t, "still", "has not moved for 60 s"), 62)
    stream = start()
    stream.unmute()
    stream.tick(1, 1)
    assert [alarm.follow_up for alarm in stream.alarms.open] == ["has not moved for 60 s"]


def test_a_stream_that_holds_an_alert_keeps_its_place(start):
    stream = start()
    go_blind(stream)
    assert stream.long_gone
    stream.mute(600, None, 1)
    stream.handle(Held(FALL), 2)
    assert not stream.long_gone


def test_a_released_falls_clip_stays_although_a_notice_has_just_closed(start, sender):
    retained = {}

    def publish(topic, payload, **_):
        retained[topic] = payload

    broker, stream = SimpleNamespace(connected=True, publish=publish), start()
    go_blind(stream)
    stream.mute(600, None, 1)
    stream.handle(Held(FALL), 2)
    sender.deliver(broker, 2)
    stream.alarms.acknowledge_all("Ann")
    stream.unmute()
    stream.tick(1, 3)
    sender.deliver(broker, 3)
    assert stream.alarms.open[0].id.encode() in retained["edgefuse/home/wrist/clip"]
