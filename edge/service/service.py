"""The service's loop, on its one thread.

Each turn waits for samples or messages, has the waiting windows scored, gives each stream its events, and
publishes what has changed. Once a second it also tells the streams that time has passed.
"""

import logging
import os
import signal
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from time import monotonic

import msgspec

from edge.service import systemd
from edge.service.commands import answer
from edge.service.config import Config, ConfigError, load_config
from edge.service.open_streams import OpenStreams, return_freed_memory
from edge.service.publisher import StatePublisher
from edge.service.sender import AlertSender
from edge.service.store import Store
from edge.service.stream import Stream
from edge.service.topics import HEARTBEAT_PERIOD, OFFLINE, ONLINE, Reply, node_topic, stream_topic, timestamp
from edge.sources import EARLY, Hub
from firmware_bridge.errors import UserError
from firmware_bridge.transports.mqtt import (
    Connected,
    Connection,
    Disconnected,
    Message,
    Notice,
    Published,
    Subscribed,
)

TICK = 1.0  # seconds
_STOP_WAIT = 2.0  # seconds that a stop waits for the broker to take what is left

log = logging.getLogger("edgefuse")


def serve(path: Path) -> None:
    """Run until SIGTERM or SIGINT."""
    config = load_config(path)
    with ExitStack() as stack:
        store = stack.enter_context(closing(Store(config.state_path)))
        try:
            service = Service(path, config, store)
        except UserError as error:
            raise ConfigError(str(error)) from None
        stack.enter_context(closing(service.hub))
        stack.enter_context(service.connection)
        service.run()


class Service:
    def __init__(self, path: Path, config: Config, store: Store) -> None:
        self._path, self._config, self._store = path, config, store
        self._sender, self._publisher = AlertSender(config, store), StatePublisher(config, store)
        self._streams = OpenStreams(self._sender, self._publisher)
        self.hub = Hub(config.streams, self._streams, config.owns)
        store.restore(lambda: self._streams.resume(self.hub.sources))
        self._status = node_topic(config.node, "status")
        commands = stream_topic(config.node, "+", "command")
        self._assistant_status = f"{config.home_assistant.prefix}/status"
        assistant = [(self._assistant_status, 0)] if config.home_assistant.discovery else []
        self.connection = Connection(
            config.mqtt,
            client_id=f"edgefuse-{config.node}",
            subscriptions=[(commands, 1), *assistant, *self.hub.subscriptions],
            will=(self._status, OFFLINE),
            birth=(self._status, ONLINE),  # Home Assistant ignores an alert from a device that is offline
            keep_retain_flag={commands},
        )
        self._stopping = self._reloading = False
        self._started = self._ticked = monotonic()
        self._tick_due = self._ticked + TICK
        self._health_due = self._history_due = 0.0
        self._replies: list[tuple[str, Reply]] = []
        self._ignored_commands = 0
        self._logged_trouble: str | None = None

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        watchdog = systemd.Watchdog()
        self._turn(0.0)  # opens the ports
        self._store.commit()
        return_freed_memory()
        systemd.notify("READY=1")
        log.info("ready, as node %s", self._config.node)
        while not self._stopping:
            watchdog.feed(self._turn(min(self._tick_due, watchdog.due)))
            if self._reloading:
                self._reload()
        self._stop()

    def _turn(self, until: float) -> float:
        """Wait for samples or messages, but not past `until`, and act on them. Returns the time."""
        notices = self.hub.listen(self.connection, until)
        now = monotonic()
        changed = [stream for notice in notices if (stream := self._act_on(notice, now))]
        for name, event in self.hub.band_events():
            if stream := self._streams.by_name.get(name):  # it may just have given its place to another
                stream.hear_band(event, now)
                changed.append(stream)
        changed += self._handle_events(now)
        if ticking := now >= self._tick_due - EARLY:
            changed += self._tick(now)
            changed += self._handle_events(now)
        if changed or ticking or self._replies:
            self._report(dict.fromkeys(changed), now)
        elif notices:
            self._sender.outbox.send(self.connection, now)
        return now

    def _handle_events(self, now: float) -> list[Stream]:
        """Score what waits, and give each stream its events. Returns the streams that had any."""
        changed = []
        while events := self._streams.engine.drain():
            for monitor, event in events:
                stream = self._streams.by_monitor[monitor]
                stream.handle(event, now)
                changed.append(stream)
        return changed

    def _act_on(self, notice: Notice, now: float) -> Stream | None:
        """Act on a notice, and return the stream that it changed, if any."""
        match notice:
            case Published():
                self._sender.outbox.answered(notice, now)
            case Message() if notice.topic.endswith("/command"):
                return self._answer(notice, now)
            case Message() if notice.topic == self._assistant_status and notice.payload == ONLINE:
                self._introduce()
            case Connected():
                log.info("connected to the broker")
                self._logged_trouble = None
                self._introduce()
            case Disconnected(reason=trouble) | Subscribed(refusal=str(trouble)):
                if trouble != self._logged_trouble:
                    log.error("%s", trouble)
                    self._logged_trouble = trouble
        return None

    def _answer(self, message: Message, now: float) -> Stream | None:
        name = message.topic.split("/")[-2]
        # A retained command may be of any age.
        if message.retained or message.topic != stream_topic(self._config.node, name, "command"):
            self._ignored_commands += 1
            return None
        stream = self._streams.by_name.get(name)
        reply = answer(message.payload, stream, self._sender, now)
        self._replies.append((stream_topic(self._config.node, name, "reply"), reply))
        if reply.command is None or stream is None:
            self._ignored_commands += 1
        elif reply.command == "ping":
            self._health_due = 0.0
        return stream

    def _introduce(self) -> None:
        """Publish everything that is retained again, as for a broker that has just restarted."""
        self._health_due, self._sender.history.changed = 0.0, True
        for stream in self._streams.by_name.values():
            self._publisher.introduce(stream)

    def _tick(self, now: float) -> list[Stream]:
        if not self.connection.alive:
            raise UserError("the MQTT thread has died; the service stops, to be started again")
        elapsed, self._ticked = now - self._ticked, now
        self._tick_due = max(self._tick_due, now - EARLY) + TICK
        self.hub.check(self.connection, now)
        self._publisher.announce(self.connection)
        self._sender.history.trim()
        return self._streams.tick(elapsed, now)

    def _report(self, streams: Iterable[Stream], now: float) -> None:
        """Say what has changed. A reply comes last, so that its sender has already seen the change."""
        self._sender.deliver(self.connection, now)
        for stream in streams:
            self._publisher.publish(self.connection, stream, now)
        if now >= self._health_due and self.connection.connected:
            self._health_due = now + HEARTBEAT_PERIOD
            self.connection.publish(node_topic(self._config.node, "health"), self._health(now), retain=True)
        if now >= self._history_due and self._sender.history.changed and self.connection.connected:
            self._history_due = now + TICK - EARLY
            self._sender.send_history(self.connection)
        for topic, reply in self._replies:
            self.connection.publish(topic, msgspec.json.encode(reply))
        self._replies.clear()

    def _health(self, now: float) -> bytes:
        streams, outbox = self._streams.by_name.values(), self._sender.outbox
        resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
        counters = {
            "time": timestamp(),
            "period": HEARTBEAT_PERIOD,
            "boot": self._sender.boot,
            "resident_mb": round(resident_pages * os.sysconf("SC_PAGE_SIZE") / 1e6, 1),
            "streams": len(streams),
            "streams_in_fault": sum(bool(stream.fault) for stream in streams),
            "good_input": sum(stream.link.tally.good for stream in streams),
            "bad_input": sum(stream.link.tally.bad for stream in streams),
            "uptime": round(now - self._started),
            "messages_dropped": self.connection.dropped,
            "messages_oversized": self.connection.oversized,
            "messages_unwatched": sum(source.turned_away for source in self.hub.sources.values()),
            "commands_ignored": self._ignored_commands,
            "alerts_raised": self._sender.raised,
            "alerts_waiting": len(outbox),
            "alerts_delivered": outbox.delivered,
            "alerts_refused": outbox.refused,
            "alerts_dropped": outbox.dropped,
            "disk_fault": self._store.fault and self._store.fault.text,
        }
        return msgspec.json.encode(counters)

    def _on_signal(self, number: int, _: object) -> None:
        if number == signal.SIGHUP:
            self._reloading = True
        else:
            self._stopping = True
        self.connection.wake()

    def _reload(self) -> None:
        self._reloading = False
        try:
            self._streams.reload(load_config(self._path))
        except (UserError, OSError) as error:
            log.error("reload refused, and the old models go on: %s", error)
        else:
            log.info("models reloaded; other changes to the config need a restart")
            self._introduce()

    def _stop(self) -> None:
        systemd.notify("STOPPING=1")
        self.hub.drain()
        self._turn(0.0)
        for stream in self._streams.by_name.values():
            stream.save_baseline(monotonic())
        self._store.commit()
        if self.connection.connected:
            # A clean disconnection withdraws the will, so say it ourselves.
            offline = self.connection.publish(self._status, OFFLINE, qos=1, retain=True)
            deadline = monotonic() + _STOP_WAIT
            while (offline or len(self._sender.outbox)) and (now := monotonic()) < deadline:
                self._sender.outbox.send(self.connection, now)
                for notice in self.connection.poll(deadline - now):
                    if isinstance(notice, Published):
                        self._sender.outbox.answered(notice, now)
                        offline = None if notice.ticket == offline else offline
        log.info("stopped, with %d alerts waiting", len(self._sender.outbox))
