"""Keeps the broker's retained messages true: each stream's state, and its device in Home Assistant."""

from typing import NamedTuple

import msgspec

from edge.core.events import Fault
from edge.service import discovery
from edge.service.config import Config
from edge.service.store import Store
from edge.service.stream import Stream
from edge.service.topics import StreamState, stream_topic
from firmware_bridge.transports.mqtt import Connection

_SCORE_PERIOD = 9.0  # seconds, at least, between state messages while only the score moves
_SCORES_A_SECOND = 50  # with many streams, that period grows to hold this
_ANNOUNCEMENTS = 200  # at a time, so that thousands of streams do not crowd out an alert


class _SentState(NamedTuple):
    state: StreamState
    summary: tuple[object, ...]
    score: float | None
    at: float


class StatePublisher:
    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._store = config, store
        self._sent: dict[str, _SentState] = {}
        self._unannounced: dict[str, Stream] = {}
        self._removed: list[str] = []
        self._last_states: dict[str, bytes] = {}  # of forgotten streams, until they are published

    def publish(self, connection: Connection, stream: Stream, now: float) -> None:
        """Publish the stream's state if it has changed, or if its score has and is due."""
        shortcoming = Fault("delivery", connection.shortcoming) if connection.shortcoming else None
        state, sent = stream.state(self._store.fault or shortcoming), self._sent.get(stream.name)
        if state is None or not connection.connected:
            return
        if sent and (sent.state != state or sent.summary != stream.summary):
            sent = None  # it is out of date in more than its score
        if sent and now - sent.at < max(_SCORE_PERIOD, len(self._sent) / _SCORES_A_SECOND):
            return
        score = stream.take_score()
        if not sent or score != sent.score:
            payload = msgspec.json.encode(msgspec.structs.replace(state, score=score))
            topic = stream_topic(self._config.node, stream.name, "state")
            if connection.publish(topic, payload, retain=True) is None:
                return
        self._sent[stream.name] = _SentState(state, stream.summary, score, now)

    def has_news(self, stream: Stream) -> bool:
        """Whether the broker's copy of its state is missing, or is out of date in a way that cannot wait."""
        sent = self._sent.get(stream.name)
        return sent is None or sent.summary != stream.summary

    def introduce(self, stream: Stream) -> None:
        """Say everything about a stream again, as to a broker that has just restarted."""
        self._sent.pop(stream.name, None)
        self._last_states.pop(stream.name, None)
        if stream.name in self._removed:
            self._removed.remove(stream.name)
        if self._config.home_assistant.discovery:
            self._unannounced[stream.name] = stream

    def forget(self, stream: Stream) -> None:
        """Its state is published once more, and stays on the broker."""
        if state := stream.state(None):
            self._last_states[stream.name] = msgspec.json.encode(state)
        self._sent.pop(stream.name, None)
        self._unannounced.pop(stream.name, None)

    def remove(self, name: str) -> None:
        """Clear a stream that the config no longer has, or it would stay "ok" on the broker for ever."""
        self._removed.append(name)

    def announce(self, connection: Connection) -> None:
        """Say the last of some streams that have gone, and present some new ones to Home Assistant."""
        prefix, node = self._config.home_assistant.prefix, self._config.node
        room = _ANNOUNCEMENTS if connection.connected else 0
        for name in self._removed[:room]:
            own = (stream_topic(node, name, "state"), stream_topic(node, name, "clip"))
            # The device goes first, or Home Assistant would try to read the empty state.
            topics = (discovery.config_topic(prefix, node, name), *own)
            if None in [connection.publish(topic, b"", retain=True) for topic in topics]:
                return
            self._removed.remove(name)
            self._store.delete("streams", name)
        for name, state in list(self._last_states.items())[:room]:
            if connection.publish(stream_topic(node, name, "state"), state, retain=True) is None:
                return
            del self._last_states[name]
        for name in list(self._unannounced)[:room]:
            stream = self._unannounced[name]
            card = stream.monitor.model.card
            message = discovery.announcement(prefix, node, name, card, stream.display_name)
            if connection.publish(*message, retain=True) is None:
                return
            del self._unannounced[name]
