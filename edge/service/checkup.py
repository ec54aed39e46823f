"""A trial of a config, through the same sources and monitors as the service, that raises no alert."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent
from time import monotonic
from typing import Literal, NamedTuple

from edge.core.events import Fault
from edge.core.monitor import Monitor
from edge.service.config import Config, StreamConfig, load_config
from edge.service.systemd import STATE_ROOT
from edge.service.topics import stream_topic
from edge.service.unit import memory_cap_is_ignored
from edge.sources import Hub, Link, MonitorHost
from edge.sources.link import BEHIND
from firmware_bridge.errors import UserError
from firmware_bridge.transports.mqtt import Connection, Message, Subscribed

LISTEN = 15.0  # seconds: the least over which the share of lost samples is measured
LISTEN_FOR_FIRST = 35.0  # seconds for a stream that has not spoken: more than the slowest gateway's period
_CHECK_PERIOD = 0.5  # seconds
_LISTEN_LONGER = 4.0  # seconds more for a link whose rate may be wrong, to be sure either way
_PROBE_BYTES = 100_000  # about the largest message that the service sends: a clip, or its history
_MOST_TOPICS = 2000
_NO_MEMORY_CAP = (
    "this kernel ignores the service's memory cap (MemoryMax), as Raspberry Pi OS does; to enforce it, "
    "add cgroup_enable=memory to the line in /boot/firmware/cmdline.txt, and reboot"
)
_NO_BUTTON = (
    "ask_wearer does nothing, because the band has not said that it has a button; leave the key out, "
    "or check the band's button and, over MQTT, the broker's ACL"
)


class Finding(NamedTuple):
    mark: Literal["ok", "note", "FIX"]
    subject: str
    text: str


def checkup(path: Path, seconds: float | None) -> Iterator[Finding]:
    config = load_config(path)
    trial = _TrialHost(config)
    with closing(Hub(config.streams, trial, config.owns)) as hub:
        yield Finding("ok", "config", f"node {config.node}, {len(config.streams)} [[stream]]")
        for model in dict.fromkeys(trial.models.values()):
            yield Finding("ok", "model", f"{model.card.name} passes its self-test")
        yield _state_folder(config.state_path)
        if memory_cap_is_ignored():
            yield Finding("note", "memory", _NO_MEMORY_CAP)
        yield (broker := _try_broker(config))
        trial.listen(hub, seconds, broker_works=broker.mark == "ok")
    for name, source in hub.sources.items():
        findings = list(trial.findings(name))
        if any(finding.mark == "FIX" for finding in findings) and (advice := source.advise(trial.topics)):
            findings[-1] = findings[-1]._replace(text=f"{findings[-1].text}\n{indent(advice, '     ')}")
        yield from findings


def _state_folder(folder: Path) -> Finding:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        return Finding("ok", "state", f"{folder} can be written")
    if nearest.is_dir() and folder.is_relative_to(STATE_ROOT):
        text = f"{folder} is not this user's, but `edgefuse install` gives it to the service"
        return Finding("ok", "state", text)
    return Finding("FIX", "state", f"cannot write to {folder}; set state_dir to a folder of this user's")


def _try_broker(config: Config) -> Finding:
    """Ask of the broker all that the service will: a last will, QoS 1, retaining, and a large message.

    A broker may grant a subscription that it never serves, so only an echo proves its ACL.
    """
    topic = stream_topic(config.node, "check", "command")  # a service that hears this does nothing
    probes = {
        "a message": os.urandom(8).hex().encode(),
        "a retained message": b"",  # which leaves nothing behind
        "a message as large as a clip (see its max_packet_size and message_size_limit)": bytes(_PROBE_BYTES),
    }
    failure = None
    with Connection(config.mqtt, subscriptions=[(topic, 1)], will=(topic, b"")) as connection:
        step = ""
        try:
            connection.wait_for(lambda notice: isinstance(notice, Subscribed))
            for name, payload in probes.items():
                step = f"{name} did not come back: "
                _echo(connection, topic, payload)
        except UserError as error:
            failure = f"{step}{error}"
        if problem := connection.shortcoming or failure:
            return Finding("FIX", "broker", problem)
    return Finding("ok", "broker", "logged in, and messages came back")


def _echo(connection: Connection, topic: str, payload: bytes) -> None:
    connection.publish(topic, payload, qos=1, retain=not payload)
    connection.wait_for(lambda notice: isinstance(notice, Message) and notice.payload == payload, 5)


@dataclass
class _TriedStream:
    config: StreamConfig
    monitor: Monitor
    link: Link
    shown: Fault | None = None  # the last fault that the service would have shown, once samples had come

    @property
    def fault(self) -> Fault | None:
        return self.link.fault or self.monitor.status.fault

    @property
    def has_button(self) -> bool:
        return self.link.band is not None and self.link.band.answerable

    def problem(self) -> str | None:
        if fault := self.fault or self.shown:
            return fault.text
        if not self.link.started:
            return self.link.tally.if_bad if self.link.tally.bad else self.link.tally.if_silent
        return None if self.monitor.status.ready else "too few samples came to judge any; listen for longer"

    def facts(self) -> Iterator[str]:
        tally, band = self.link.tally, self.link.band
        yield f"{tally.good} good readings, and {tally.bad} bad"
        yield from self.monitor.status.notes
        if band and band.battery is not None:
            yield f"its battery is at {band.battery}%"
        if self.has_button:
            yield "it has a button"


class _TrialHost(MonitorHost[StreamConfig]):
    def __init__(self, config: Config) -> None:
        super().__init__(config.streams)
        self.topics: set[str] = set()  # that were heard on the broker
        self._config = config
        self._streams: dict[str, _TriedStream] = {}

    def open(self, config: StreamConfig, name: str, key: str | None) -> Link:
        self._streams[name] = _TriedStream(config, *self.open_monitor(config))
        return self._streams[name].link

    def listen(self, hub: Hub, seconds: float | None, broker_works: bool) -> None:
        broker, began = self._config.mqtt, monotonic()
        with (
            Connection(broker, subscriptions=hub.subscriptions) as connection,
            Connection(broker, subscriptions=[("#", 0)] if hub.subscriptions else []) as everything,
        ):
            while (now := monotonic()) - began < self._duration(seconds, broker_works):
                while monotonic() < now + _CHECK_PERIOD:
                    hub.listen(connection, now + _CHECK_PERIOD)
                    self.engine.drain()
                hub.check(connection, monotonic())
                for stream in self._streams.values():
                    # A band that kept its samples begins by catching up, which counts only if it lasts.
                    if stream.link.started and stream.fault not in (None, BEHIND):
                        stream.shown = stream.fault
                topics = {notice.topic for notice in everything.poll() if isinstance(notice, Message)}
                if len(self.topics) < _MOST_TOPICS:
                    self.topics.update(topic for topic in topics if not self._config.owns(topic))

    def findings(self, parent: str) -> Iterator[Finding]:
        """At least one, for the streams of one [[stream]] table."""
        streams = {name: stream for name, stream in self._streams.items() if stream.config.name == parent}
        if not streams:
            yield Finding("FIX", parent, "nothing usable came; check the topic and the format")
        for name, stream in streams.items():
            problem = stream.problem()
            yield Finding("FIX" if problem else "ok", name, problem or "; ".join(stream.facts()))
            wants_to_ask = "ask_wearer" in stream.config.given and stream.config.ask_wearer
            if wants_to_ask and not problem and not stream.has_button:
                yield Finding("note", name, _NO_BUTTON)

    def _duration(self, seconds: float | None, broker_works: bool) -> float:
        streams = self._streams.values()
        heard = {stream.config.name for stream in streams if stream.link.started}
        unheard = (config for config in self._config.streams if config.name not in heard)
        if seconds is None:
            slow = broker_works and any(not self.expects(config)[0].fixed_rate for config in unheard)
            seconds = LISTEN_FOR_FIRST if slow else LISTEN
        doubtful = any(stream.link.pace and stream.link.pace.doubtful for stream in streams)
        return seconds + _LISTEN_LONGER if doubtful else seconds
