"""All of a config's sources, waited on together. `run`, `check` and `record` listen through this."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from select import select
from time import monotonic
from typing import Any

from paho.mqtt.matcher import MQTTMatcher

from edge.core.events import Fault
from edge.sources.band import BandEvent
from edge.sources.ble import BleSource
from edge.sources.mqtt import MqttSource
from edge.sources.serial import SerialSource
from edge.sources.source import MAX_STREAMS, BrokerState, Host, Needs, Source, SourcedStream
from firmware_bridge.errors import UserError
from firmware_bridge.transports.mqtt import Connected, Connection, Disconnected, Message, Notice, Subscribed

# By their key in the config.
SOURCES: dict[str, type[Source]] = {"serial": SerialSource, "mqtt": MqttSource, "ble": BleSource}

EARLY = 0.25  # seconds before a deadline that are as good as on time, which saves a wake of its own
_MESSAGES_A_TURN = 256  # between looks at everything else
# Waking costs more than a message does, so with many streams their messages are read together.
_PAUSE_A_STREAM, _LONGEST_PAUSE = 0.002, 0.1  # seconds
_OVERLOAD_SHOWN = 10.0  # seconds
_OVERLOAD = Fault(
    "overload", "overload: messages come faster than they are scored; move streams to another node"
)


class Hub:
    def __init__(self, streams: Sequence[SourcedStream], host: Host[Any], own: Callable[[str], bool]) -> None:
        """Topics that are the product's `own` are never telemetry, however wide a stream's wildcard."""
        self.sources: dict[str, Source] = {}
        self._host, self._own = host, own
        self._routes: Any = MQTTMatcher()  # type: ignore[no-untyped-call]
        self._readers = lru_cache(MAX_STREAMS)(self._find_readers)
        self._outage: Fault | None = None
        self._overloaded_until = 0.0
        self._fresh = False
        readers: dict[str, list[Source]] = {}
        for stream in streams:
            try:
                self.sources[stream.name] = source = _kind(stream)(stream, host)
            except UserError as error:
                raise UserError(f"stream {stream.name!r}: {error}") from None
            for topic in source.topics:
                self._routes[topic] = readers.setdefault(topic, [])
                readers[topic].append(source)
        self._polled = [source for source in self.sources.values() if not source.topics]
        # QoS 0: a reading that comes late is worth less than the time spent acknowledging it.
        self.subscriptions = [(topic, 0) for topic in readers]

    def listen(self, connection: Connection, until: float) -> list[Notice]:
        """Pass samples on. Returns once any were, or about `until`, with the connection's other notices."""
        messages, now = connection.fileno(), monotonic()
        while True:
            wake_at = until
            waiting: list[int | Source] = [messages]
            for source in self._polled:
                if (due := source.due()) < wake_at:
                    wake_at = due
                if source.waiting:
                    waiting.append(source)
            readable = select(waiting, (), (), wake_at - now if wake_at > now else 0)[0]
            now, changed = monotonic(), False
            for source in self._polled:
                if source.due() <= now or source in readable:
                    changed |= source.poll(now)
            if messages in readable:
                return [notice for notice in connection.poll(most=_MESSAGES_A_TURN) if not self._take(notice)]
            if changed or now >= until - EARLY:
                return []

    def check(self, connection: Connection, now: float) -> None:
        """Bring each stream's faults up to date. Call it about once a second."""
        heard_until, overloaded, flooding = connection.inbox.pressure(now)
        if overloaded:
            self._overloaded_until = now + _OVERLOAD_SHOWN
        for topic in flooding:
            for source in self._readers(topic):
                source.flooded(topic, now + _OVERLOAD_SHOWN)
        fault = self._outage or (_OVERLOAD if now < self._overloaded_until else None)
        broker, self._fresh = BrokerState(connection, heard_until, fault, self._fresh), False
        for source in self.sources.values():
            source.check(broker, now)
        over_mqtt = sum(source.streams for source in self.sources.values() if source.topics)
        connection.read_every(min(_PAUSE_A_STREAM * (over_mqtt - 1), _LONGEST_PAUSE))

    def band_events(self) -> list[tuple[str, BandEvent]]:
        """With each one's stream. A call for help is confirmed to its band from the next `listen` on."""
        bands, self._host.bands_with_events = self._host.bands_with_events, {}
        return [(name, event) for name, band in bands.items() for event in band.take_events()]

    def drain(self) -> None:
        for source in self._polled:
            source.drain(monotonic())

    def close(self) -> None:
        for source in self.sources.values():
            source.close()

    def _find_readers(self, topic: str) -> tuple[Source, ...]:
        if self._own(topic):
            return ()
        return tuple({source: None for found in self._routes.iter_match(topic) for source in found})

    def _take(self, notice: Notice) -> bool:
        """Whether the notice was telemetry, and so is of no use to anyone else."""
        if isinstance(notice, Message):
            readers = self._readers(notice.topic)
            for source in readers:
                source.take(notice)
            return bool(readers)
        if isinstance(notice, Disconnected):
            self._outage = Fault("broker", notice.reason)
        elif isinstance(notice, Connected):
            self._outage = None
        elif isinstance(notice, Subscribed):
            self._fresh = True
        return False


def check_sources(streams: Sequence[SourcedStream]) -> list[Needs]:
    """What the streams need of the machine, or a UserError if their sources cannot all be had."""
    needs = [_kind(stream).needs(stream) for stream in streams]
    devices: set[str] = set()
    for device in filter(None, (need.device for need in needs)):
        if device in devices:
            raise UserError(f"two streams read {device}; give each its own")
        devices.add(device)
    return needs


def _kind(stream: SourcedStream) -> type[Source]:
    kinds = [kind for key, kind in SOURCES.items() if getattr(stream, key)]
    if len(kinds) != 1:
        raise UserError(f"stream {stream.name!r} needs one source; give it one of: {', '.join(SOURCES)}")
    return kinds[0]
