"""Turns one `mqtt = {...}` source into streams: one, or one for each match of a wildcard.

A band with a button puts its status on `<its topic>/button`, and listens on `<its topic>/buzzer`.
"""

import hashlib
import logging
import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any

import msgspec

from edge.core.events import Fault
from edge.sources.band import Band
from edge.sources.link import QUIET, Link, Tally
from edge.sources.source import BrokerState, Host, Needs, Source, SourcedStream
from firmware_bridge.gateways import Assembler, Gateway
from firmware_bridge.transports.mqtt import Connection, Message
from firmware_bridge.wire.decoder import BandStatus

_LONGEST_NAME = 64
_LONGEST_KEY = 256
_SEARCH_PERIOD = 1.0  # seconds between searches for a place, once the table is full
_CROWDED_FOR = 180.0  # seconds that a refused stream shows as a fault
_TOPICS_SHOWN = 12
_BUTTON, _BUZZER = "/button", "/buzzer"
_LONGEST_STATUS = 256  # bytes
_FLOOD = Fault("flood", "its messages flood in faster than they are scored; slow the device down")

log = logging.getLogger("edgefuse")


@dataclass(slots=True)
class _Publisher:
    """One device, as its topics show it."""

    name: str
    assembler: Assembler
    link: Link
    heard: float | None = None
    flooded_until: float = 0.0


class MqttSource(Source):
    def __init__(self, config: SourcedStream, host: Host[Any]) -> None:
        assert config.mqtt
        super().__init__(config, host)
        self._gateway = Gateway(config.mqtt, self._signal, self._rate)
        self.topics, self._topic = self._gateway.filters, config.mqtt.topic
        if self._signal.fixed_rate and self.topics == [self._topic] and not self._topic.endswith("#"):
            self.topics = [self._topic, self._topic + _BUTTON]
        self._connection: Connection | None = None
        self._if_silent = f"no data from {self._topic}; check the device, the topic and the broker's ACL"
        self._publishers: dict[str, _Publisher] = {}  # by what the wildcards matched
        self._searched = self._crowded = -_CROWDED_FOR
        self._began = monotonic()
        self._wildcard_link: Link | None = None  # opened only once the wildcard has had trouble
        if not self._gateway.wildcard:
            self._add(config.name, "")

    @classmethod
    def needs(cls, config: SourcedStream) -> Needs:
        assert config.mqtt
        streams = config.max_streams if config.wildcard else 1
        return Needs(streams=streams, button=config.mqtt.format != "values")  # those have no one topic

    def take(self, message: Message) -> None:
        if message.topic.endswith((_BUTTON, _BUZZER)) and self._take_from_band(message):
            return
        key = self._gateway.match(message.topic)
        if key is None or message.retained:  # a retained reading may be of any age
            return
        if publisher := self._publishers.get(key) or self._admit(key, message.arrived):
            publisher.heard = message.arrived
            block = publisher.assembler.feed(message.topic, message.payload, message.arrived)
            if block and len(block.samples):
                publisher.link.take(block, message.arrived)

    def flooded(self, topic: str, until: float) -> None:
        if (key := self._gateway.match(topic)) in self._publishers:
            self._publishers[key].flooded_until = until

    def resume(self, name: str, key: str | None) -> None:
        if not self._gateway.wildcard:
            return
        if key is None:
            self._wildcard_link = self._host.open(self.config, name, None)
        elif name not in self._host.names and len(self._publishers) < self.config.max_streams:
            self._add(name, key)

    def check(self, broker: BrokerState, now: float) -> None:
        heard_until, self.streams = broker.heard_until, len(self._publishers)
        self._connection = broker.connection
        for publisher in self._publishers.values():
            assembler, link = publisher.assembler, publisher.link
            block = assembler.flush(heard_until)
            if block and len(block.samples):
                link.take(block, heard_until)
            if_bad = assembler.problem or "check the format and the mapping"
            tally = Tally(assembler.good, assembler.bad, publisher.heard, if_bad, self._if_silent)
            link.check(
                tally, heard_until, broker.fault or (_FLOOD if now < publisher.flooded_until else None)
            )
        if trouble := self._trouble(heard_until):
            self._wildcard_link = self._wildcard_link or self._host.open(self.config, self.config.name, None)
        if self._wildcard_link:
            self._wildcard_link.set_wildcard_state(
                trouble and (broker.fault or trouble), idle=not self._publishers
            )
        if broker.connection.connected:
            for topic, payload in self._gateway.keepalives(now, broker.fresh):
                broker.connection.publish(topic, payload)

    def advise(self, topics_heard: set[str]) -> str | None:
        """A pack may speak on some of its topics and be silent on others, but a band that spoke was found."""
        from difflib import SequenceMatcher  # a running service has no use for its memory

        if self._signal.fixed_rate and any(each.link.started for each in self._publishers.values()):
            return None
        if not topics_heard:
            return f"Nothing at all was heard on the broker, on {self._topic} or elsewhere."
        nearest = sorted(topics_heard, key=lambda topic: -SequenceMatcher(None, self._topic, topic).ratio())
        shown = "".join(f"\n  {topic[:200]!r}" for topic in sorted(nearest[:_TOPICS_SHOWN]))
        return f"Of the {len(topics_heard)} topics heard, these are the most like {self._topic}:{shown}"

    def _take_from_band(self, message: Message) -> bool:
        """Whether the topic lies under one that holds samples, and so is a band's."""
        parent = message.topic.rpartition("/")[0]
        if (key := self._gateway.match(parent)) not in self._publishers:
            return key is not None
        if (
            message.topic.endswith(_BUTTON)
            and not message.retained
            and len(message.payload) <= _LONGEST_STATUS
        ):
            name, link = self._publishers[key].name, self._publishers[key].link
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                status = msgspec.json.decode(message.payload, type=BandStatus)
                link.band = link.band or Band(partial(self._send, parent + _BUZZER))
                if link.band.hear(status):
                    self._host.bands_with_events[name] = link.band
        return True

    def _send(self, topic: str, line: bytes) -> None:
        if self._connection:
            self._connection.publish(topic, line)

    def _trouble(self, now: float) -> Fault | None:
        if not self._publishers and now - self._began > min(QUIET, self.config.idle_timeout):
            text = f"no data yet on any topic that matches {self._topic}"
            return Fault("no_match", f"{text}; check the topic and the broker's ACL")
        if now - self._crowded < _CROWDED_FOR:
            text = f"over {self.config.max_streams} streams match {self._topic}, and some go unwatched"
            return Fault("too_many_streams", f"{text}; raise max_streams")
        return None

    def _admit(self, key: str, now: float) -> _Publisher | None:
        if len(self._publishers) >= self.config.max_streams and now - self._searched >= _SEARCH_PERIOD:
            self._searched = now
            self._free_a_place()
        if len(self._publishers) >= self.config.max_streams or len(key) > _LONGEST_KEY:
            self.turned_away += 1
            self._crowded = now
            return None
        return self._add(stream_name(self.config.name, key, self._host.names), key)

    def _free_a_place(self) -> None:
        for key, publisher in sorted(self._publishers.items(), key=lambda item: item[1].link.last_sample):
            if self._host.release(publisher.name):
                log.info("%s: long gone, so its place goes to a new stream", publisher.name)
                self._host.names.remove(publisher.name)
                del self._publishers[key]
                self._searched = self._crowded = -_CROWDED_FOR
                return

    def _add(self, name: str, key: str) -> _Publisher:
        self._host.names.add(name)
        link = self._host.open(self.config, name, key)
        self._publishers[key] = _Publisher(name, self._gateway.assembler(), link)
        return self._publishers[key]


def stream_name(parent: str, key: str, taken: Container[str] = ()) -> str:
    """A name that is safe as a topic level and as a path. It is none of those `taken`."""
    name = f"{parent}-{key if '-' in key else key.replace('/', '-')}"
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if safe == name and len(name) <= _LONGEST_NAME and name not in taken:
        return name
    return f"{safe[: _LONGEST_NAME - 11]}-{hashlib.sha256(f'{parent}/{key}'.encode()).hexdigest()[:10]}"
