"""The two sides of the seam: a source brings samples, and a host says where they go."""

# ruff: noqa: B027  a source overrides only the methods that its kind has a use for
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Annotated, Any, NamedTuple, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

from edge.core.card import Card
from edge.core.engine import Engine
from edge.core.events import Fault
from edge.core.model import Model, shipped
from edge.core.monitor import Monitor
from edge.signals.profiles import open_monitor
from edge.sources.band import Band
from edge.sources.link import FixedRateLink, IntermittentLink, Link, Sink
from firmware_bridge.errors import UserError
from firmware_bridge.gateways import MqttSettings
from firmware_bridge.signals import Signal
from firmware_bridge.transports.mqtt import Connection, Message
from firmware_bridge.wire import SerialSettings
from firmware_bridge.wire.bands import BleSettings

MAX_STREAMS = 10_000
Seconds = Annotated[float, Meta(gt=0, le=366 * 86_400)]
SourceSettings = SerialSettings | MqttSettings | BleSettings


class SourcedStream(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys of a [[stream]] table that say where its samples come from, and what judges them."""

    name: str
    model: str
    serial: SerialSettings | None = None
    mqtt: MqttSettings | None = None
    ble: BleSettings | None = None
    idle_timeout: Seconds = 3600.0  # how long a silent pack counts as parked
    max_streams: Annotated[int, Meta(ge=1, le=MAX_STREAMS)] = 1024  # from a wildcard topic
    settings: dict[str, Any] = {}  # the keys that are its signal's own, such as `chemistry`
    given: tuple[str, ...] = ()  # the keys that the config's table has

    @property
    def source(self) -> SourceSettings:
        values = (getattr(self, key) for key in SourcedStream.__struct_fields__)
        return next(value for value in values if isinstance(value, SourceSettings))

    @property
    def wildcard(self) -> bool:
        return self.mqtt is not None and not {"+", "#"}.isdisjoint(self.mqtt.topic.split("/"))

    def useless_keys(self, card: Card) -> list[str]:
        """The keys that would do nothing with this source and model."""
        if self.wildcard:
            return []
        return ["max_streams", "idle_timeout"] if card.reads.fixed_rate else ["max_streams"]

    def anchored(self, anchor: Callable[[str], str]) -> Self:
        """The same, with `anchor` applied to each file's path."""
        stream = self if self.model in shipped() else replace(self, model=anchor(self.model))
        if self.mqtt and self.mqtt.format.endswith(".toml"):
            return replace(stream, mqtt=replace(self.mqtt, format=anchor(self.mqtt.format)))
        return stream


class Needs(NamedTuple):
    """What a source asks of the machine."""

    device: str | None = None  # what no other stream may read
    groups: tuple[str | None, ...] = ()  # that the service's user must be in
    units: tuple[str, ...] = ()  # that systemd should start first
    terminals: bool = False  # whether it opens serial ports
    streams: int = 1  # at most
    button: bool = True  # False if its format has no way to bring a wearer's answer


class BrokerState(NamedTuple):
    connection: Connection
    heard_until: float  # what came after this still waits, and so is not silence
    fault: Fault | None  # why nothing can come from it, or not in time
    fresh: bool  # whether it has been subscribed to anew since the last check


class Source(ABC):
    """One [[stream]] table's way to its devices. Times are monotonic seconds.

    A source with `topics` is given their messages. Any other is polled once it is `due`, and also,
    while it is `waiting`, as soon as its `fileno` is readable.
    """

    topics: Sequence[str] = ()
    waiting = False
    streams = 1  # that it feeds
    turned_away = 0  # messages from devices for which there was no room

    def __init__(self, config: SourcedStream, host: Host[Any]) -> None:
        self.config, self._host = config, host
        self._signal, model_rate = host.expects(config)
        self._rate = model_rate if config.source.rate is None else config.source.rate

    @classmethod
    @abstractmethod
    def needs(cls, config: SourcedStream) -> Needs: ...

    @abstractmethod
    def check(self, broker: BrokerState, now: float) -> None:
        """Bring each link's fault up to date. Called about once a second."""

    @abstractmethod
    def advise(self, topics_heard: set[str]) -> str | None:
        """For `edgefuse check`, once it is closed: what may mend a stream that was at fault."""

    def due(self) -> float:
        return math.inf

    def fileno(self) -> int:
        raise NotImplementedError

    def poll(self, now: float) -> bool:
        """Do what is due, and say whether a stream may have something new."""
        return False

    def take(self, message: Message) -> None:
        """A message on one of its topics."""

    def flooded(self, topic: str, until: float) -> None:
        """That topic's messages come faster than they can be taken."""

    def resume(self, name: str, key: str | None) -> None:
        """Watch again for a stream that was here before a restart, so that its silence is noticed."""

    def drain(self, now: float) -> None:
        """Pass on what waits for a window to be due."""

    def close(self) -> None:
        """Let go of the device."""


class Host[Config: SourcedStream](ABC):
    """Whoever the samples are for: the service, `check` or `record`."""

    def __init__(self, streams: Sequence[SourcedStream]) -> None:
        self.names = {stream.name for stream in streams}  # all that are in use, which sources keep up
        self.bands_with_events: dict[str, Band] = {}  # by stream

    @abstractmethod
    def expects(self, config: SourcedStream) -> tuple[Signal, float]:
        """The signal that a stream carries, and its rate unless the source gives one."""

    @abstractmethod
    def open(self, config: Config, name: str, key: str | None) -> Link:
        """`key` is what the wildcards matched. With None, the stream speaks for the wildcard itself."""

    def release(self, name: str) -> bool:
        """Close a stream if it is long gone, to free its place."""
        return False

    def link_to(self, sink: Sink, config: SourcedStream) -> Link:
        signal, rate = self.expects(config)
        if signal.fixed_rate:
            return FixedRateLink(sink, config.source.rate or rate, monotonic())
        return IntermittentLink(sink, config.idle_timeout, monotonic())


class MonitorHost[Config: SourcedStream](Host[Config]):
    """A host that gives each stream a monitor."""

    def __init__(self, streams: Sequence[SourcedStream]) -> None:
        super().__init__(streams)
        self.engine, self.models = Engine(), load_models(streams)

    def expects(self, config: SourcedStream) -> tuple[Signal, float]:
        card = self.models[config.name].card
        return card.reads, card.rate

    def open_monitor(self, config: SourcedStream) -> tuple[Monitor, Link]:
        monitor = open_monitor(
            self.engine, self.models[config.name], config.settings, rate=config.source.rate
        )
        return monitor, self.link_to(monitor, config)


def load_models(streams: Sequence[SourcedStream]) -> dict[str, Model]:
    """By the stream's name. Streams that name one model share it."""
    loaded = {source: Model(source) for source in {stream.model for stream in streams}}
    for stream in streams:
        try:
            # A wildcard's settings fail now, and not when its first stream comes.
            open_monitor(Engine(), loaded[stream.model], stream.settings)
            for key in stream.useless_keys(loaded[stream.model].card):
                if key in stream.given:
                    raise UserError(f"{key} does nothing with this source and model; leave it out")
        except UserError as error:
            raise UserError(f"stream {stream.name!r}: {error}") from None
    return {stream.name: loaded[stream.model] for stream in streams}
