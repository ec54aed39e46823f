"""The open streams, the models that they share, and what is kept of them across restarts."""

import ctypes
import gc
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from time import monotonic

import msgspec

from edge.core.engine import Engine
from edge.core.model import Model
from edge.core.monitor import Monitor
from edge.service.alarms import Alarms
from edge.service.config import Config, StreamConfig
from edge.service.mute import Mute
from edge.service.publisher import StatePublisher
from edge.service.sender import AlertSender
from edge.service.stream import Stream
from edge.signals.profiles import open_monitor
from edge.sources import Link, MonitorHost, load_models
from edge.sources.source import MAX_STREAMS, Source

MOST_BASELINES = 2 * MAX_STREAMS  # past it, the one that was saved longest ago is dropped
SAVE_PERIOD = 3600.0  # seconds between writes of a stream's baseline, to spare the SD card
# Streams take turns to be saved and to have their state published, so that thousands do not hold up an alert.
_SAVES_A_TICK, _STATES_A_TICK = 50, 500
_SHORTEST_ROUND = 5  # ticks in which every stream has a turn


class OpenStreams(MonitorHost[StreamConfig]):
    def __init__(self, sender: AlertSender, publisher: StatePublisher) -> None:
        super().__init__(sender.config.streams)
        self.by_name: dict[str, Stream] = {}
        self.by_monitor: dict[Monitor, Stream] = {}
        self._ticks = 0
        self._sender, self._store, self._publisher = sender, sender.store, publisher

    def open(self, config: StreamConfig, name: str, key: str | None) -> Link:
        monitor, link = self.open_monitor(config)
        stream = Stream(name, config, monitor, link, self._sender, fed=key is not None)
        self._store.restore(lambda: stream.restore(monotonic()))
        if self._store.get("streams", name) != (record := msgspec.json.encode([config.name, key])):
            self._store.put("streams", name, record)
        self.by_name[name] = self.by_monitor[monitor] = stream
        self._publisher.introduce(stream)
        _space_full_collections(len(self.by_name))
        return link

    def release(self, name: str) -> bool:
        stream = self.by_name[name]
        if not stream.long_gone:
            return False
        stream.alarms.close(stream.alarms.alerts, "stream_removed")  # nobody could answer its notices now
        stream.unmute()
        stream.save_baseline(monotonic())
        self._store.delete("streams", name)
        self._store.trim("baselines", MOST_BASELINES)
        self._publisher.forget(stream)
        del self.by_name[name], self.by_monitor[stream.monitor]
        return True

    def resume(self, sources: Mapping[str, Source]) -> None:
        """Open each stream of the last run again, or remove it if the config no longer has it."""
        for name, _ in self._store.items("streams"):
            kept = self._store.load("streams", name, tuple[str, str | None])
            if kept and name not in self.by_name:
                parent, key = kept
                if parent in sources:
                    sources[parent].resume(name, key)
                if name not in self.by_name:
                    self._remove(name, monotonic())

    def tick(self, elapsed: float, now: float) -> list[Stream]:
        """Let time pass. Returns the streams whose state has news, and those whose turn it is."""
        streams = self.by_name.values()
        for stream in streams:
            stream.tick(elapsed, now)
        self._ticks += 1
        round_length = max(len(streams) // _STATES_A_TICK, _SHORTEST_ROUND)
        in_turn = list(islice(streams, self._ticks % round_length, None, round_length))
        due = (each for each in in_turn if now - each.saved_at >= SAVE_PERIOD and each.monitor.status.unsaved)
        for stream in islice(due, _SAVES_A_TICK):
            stream.save_baseline(now)
        return [*islice(filter(self._publisher.has_news, streams), _STATES_A_TICK), *in_turn]

    def reload(self, config: Config) -> None:
        """Swap in the config's models, all of them or, with a UserError, none."""
        try:
            self._swap(load_models(config.streams))
        finally:
            self.engine.release_models()
            return_freed_memory()

    def _remove(self, name: str, now: float) -> None:
        alarms, mute = Alarms(name, self._sender), Mute(name, self._sender)
        alarms.restore(now)
        alarms.close(alarms.alerts, "stream_removed")
        mute.restore(now)
        for alert in list(mute.held):
            mute.drop(alert, "stream_removed")
        mute.end()
        self._publisher.remove(name)

    def _swap(self, loaded: dict[str, Model]) -> None:
        models = {name: loaded.get(name, old) for name, old in self.models.items()}
        for config in self._sender.config.streams:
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
    """Loading a model frees megabytes, which glibc keeps unless it is told to give them back."""
    gc.collect()
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
