"""The open streams, the models that they share, and what is kept of them across restarts."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from time import monotonic

import msgspec

from edge.core.engine import Engine
from edge.core.model import Model
from edge.core.monitor import Monitor
from edge.service.config import Config, StreamConfig
from edge.service.publisher import StatePublisher
from edge.service.sender import AlertSender
from edge.service.store import Store
from edge.service.stream import Stream
from edge.service.stream_alerts import StreamAlerts
from edge.signals.profiles import open_monitor
from edge.sources import Link, MonitorHost, load_models
from edge.sources.source import MAX_STREAMS

MOST_BASELINES = 2 * MAX_STREAMS  # past it, the one that was saved longest ago is dropped
SAVE_PERIOD = 3600.0  # seconds between writes of a stream's baseline, to spare the SD card
_SAVES_A_TICK = 50
# Streams take turns to have their state looked at, so that thousands do not hold up an alert.
_LOOKS_A_TICK, _SHORTEST_ROUND = 500, 5  # streams, and ticks


class OpenStreams(MonitorHost[StreamConfig]):
    def __init__(self, config: Config, store: Store, sender: AlertSender, publisher: StatePublisher) -> None:
        super().__init__(config.streams)
        self.by_name: dict[str, Stream] = {}
        self.by_monitor: dict[Monitor, Stream] = {}
        self._ticks = 0
        self._config, self._store, self._sender, self._publisher = config, store, sender, publisher

    def open(self, config: StreamConfig, name: str, key: str | None) -> Link:
        monitor, link = self.open_monitor(config)
        stream = Stream(
            name, config, monitor, link, self._config.reminders, self._store, self._sender, key is not None
        )
        self._store.restore(lambda: stream.restore(monotonic()))
        if self._store.get("streams", name) != (record := msgspec.json.encode([config.name, key])):
            self._store.put("streams", name, record)
        self.by_name[name] = self.by_monitor[monitor] = stream
        self._publisher.introduce(stream)
        _space_full_collections(len(self.by_name))
        return link

    def release(self, name: str) -> bool:
        stream = self.by_name[name]
        if stream.long_gone:
            stream.save_baseline(monotonic())
            self._store.delete("streams", name)
            self._store.trim("baselines", MOST_BASELINES)
            self._publisher.forget(stream)
            del self.by_name[name], self.by_monitor[stream.monitor]
        return stream.long_gone

    def handle_events(self, now: float) -> list[Stream]:
        """Score what waits, and give each stream its events. Returns the streams that had any."""
        changed = []
        while events := self.engine.drain():
            for monitor, event in events:
                changed.append(self.by_monitor[monitor])
                changed[-1].handle(event, now)
        return changed

    def tick(self, elapsed: float, now: float) -> list[Stream]:
        """Let time pass. Returns the streams whose state is worth a look: those with news, and more."""
        streams = self.by_name.values()
        for stream in streams:
            stream.tick(elapsed, now)
        changed = self.handle_events(now)
        changed += islice(filter(self._publisher.has_news, streams), _LOOKS_A_TICK)
        self._ticks += 1
        round_length = max(len(streams) // _LOOKS_A_TICK, _SHORTEST_ROUND)
        in_turn = list(islice(streams, self._ticks % round_length, None, round_length))
        due = (stream for stream in in_turn if now - stream.saved_at >= SAVE_PERIOD)
        for stream in islice((each for each in due if each.monitor.status.unsaved), _SAVES_A_TICK):
            stream.save_baseline(now)
        return changed + in_turn

    def remove(self, name: str, now: float) -> None:
        """Close what is left of a stream that the config no longer has."""
        alerts = StreamAlerts(name, self._config.reminders, self._store, self._sender)
        alerts.restore(now)
        alerts.close(list(alerts.alarms.alerts), "stream_removed")
        alerts.drop(alerts.mute.held, "stream_removed")
        alerts.mute.end()
        self._publisher.remove(name)

    def remembered(self) -> Iterator[tuple[str, str, str | None]]:
        """The parent, name and key of each stream that was open when the service last ran, and is not yet."""
        for name, _ in self._store.items("streams"):
            kept = self._store.load("streams", name, tuple[str, str | None])
            if kept and name not in self.by_name:
                yield kept[0], name, kept[1]

    def reload(self, config: Config) -> None:
        """Swap in the config's models, all of them or, with a UserError, none."""
        try:
            self._swap(load_models(config.streams))
        finally:
            self.engine.release_models()
            return_freed_memory()

    def _swap(self, loaded: dict[str, Model]) -> None:
        models = {name: loaded.get(name, old) for name, old in self.models.items()}
        for config in self._config.streams:
            open_monitor(Engine(), self.models[config.name], config.settings).check_swap(models[config.name])
        for stream in self.by_name.values():
            stream.monitor.swap(models[stream.config.name])
        self.models = models


def _space_full_collections(streams: int) -> None:
    """A full garbage collection holds up every alert, for half a second at 10,000 streams.

    So the more streams there are, the more seldom it comes. Python's own setting is 10.
    """
    gc.set_threshold(*gc.get_threshold()[:2], 10 + streams // 4)


def return_freed_memory() -> None:
    """Loading a model leaves megabytes that glibc would keep."""
    gc.collect()
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
