"""A trial of a config, through the same sources and monitors as the service, that raises no alert."""

import json
import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from select import select
from time import monotonic
from typing import Any, NamedTuple

from edge.core.detector import open_monitor
from edge.core.engine import Engine
from edge.core.monitor import Monitor
from edge.service.config import Config, StreamConfig, load_config
from edge.service.roster import load_models
from edge.service.sources.hub import Hub
from edge.service.sources.intake import Intake, open_intake
from edge.service.topics import stream_topic
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Signal
from firmware_bridge.transports.mqtt import Connection, Message, Subscribed
from firmware_bridge.transports.serial_port import PortError, open_port
from firmware_bridge.wire import SerialSource, looks_garbled, suggest

LISTEN, LISTEN_FOR_PACKS = 8.0, 35.0  # seconds
_BAUDS = (115_200, 9600, 38_400, 57_600, 230_400, 460_800, 921_600, 19_200)
_CAPTURE, _BOOT = 2.0, 2.5  # seconds; opening its port restarts an Arduino
_MOST_BYTES = 1 << 18


class Finding(NamedTuple):
    good: bool
    subject: str
    text: str


def checkup(path: Path, seconds: float | None) -> Iterator[Finding]:
    config = load_config(path)
    trial = _Trial(config)
    with closing(Hub(config, trial)) as hub:
        yield Finding(True, "config", f"node {config.node}, {len(config.streams)} [[stream]]")
        for model in dict.fromkeys(trial.models.values()):
            yield Finding(True, "model", f"{model.card.name} passes its self-test")
        yield _state_folder(config.state_path)
        echo = stream_topic(config.node, "check", "command")  # a service that hears this ignores it
        with Connection(config.mqtt, subscriptions=[(echo, 1), *hub.subscriptions]) as connection:
            yield (broker := _round_trip(connection, echo))
            trial.listen(hub, connection, seconds, packs=broker.good)
    for stream in config.streams:
        yield from trial.findings(stream)


def _state_folder(folder: Path) -> Finding:
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        return Finding(True, "state", f"{folder} can be written")
    if nearest.is_dir() and folder.is_relative_to("/var/lib"):
        return Finding(
            True, "state", f"{folder} is not this user's, but `edgefuse install` gives it to the service"
        )
    return Finding(False, "state", f"cannot write to {folder}; set state_dir to a folder of this user's")


def _round_trip(connection: Connection, topic: str) -> Finding:
    """A broker may grant a subscription that it never serves, so only an echo proves its ACL."""
    token = os.urandom(8).hex().encode()
    try:
        connection.wait_for(lambda notice: isinstance(notice, Subscribed))
        connection.publish(topic, token, qos=1)
        connection.wait_for(lambda notice: isinstance(notice, Message) and notice.payload == token, 5)
    except UserError as error:
        return Finding(False, "broker", str(error))
    return Finding(True, "broker", "logged in, and a message came back")


class _Heard(NamedTuple):
    config: StreamConfig
    monitor: Monitor
    intake: Intake


class _Trial:
    def __init__(self, config: Config) -> None:
        self.models = load_models(config)
        self._config, self._engine = config, Engine()
        self._streams: dict[str, _Heard] = {}

    def expects(self, config: StreamConfig) -> tuple[Signal, float]:
        return self.models[config.name].card.reads, self.models[config.name].card.rate

    def open(self, config: StreamConfig, name: str, key: str | None) -> Intake:
        monitor = open_monitor(self._engine, self.models[config.name], config, rate=config.source.rate)
        intake = open_intake(config, monitor, *self.expects(config), monotonic())
        self._streams[name] = _Heard(config, monitor, intake)
        return intake

    def release(self, name: str) -> bool:
        return False

    def listen(self, hub: Hub, connection: Connection, seconds: float | None, packs: bool) -> None:
        began = monotonic()
        slow = {each.name for each in self._config.streams if packs and not self.expects(each)[0].steady}
        while (now := monotonic()) - began < (seconds or (LISTEN_FOR_PACKS if slow else LISTEN)):
            while monotonic() < now + 0.5:
                hub.listen(connection, now + 0.5)
                self._engine.drain()
            hub.check(connection, monotonic())
            slow -= {heard.config.name for heard in self._streams.values() if heard.intake.started}

    def findings(self, config: StreamConfig) -> Iterator[Finding]:
        streams = {name: heard for name, heard in self._streams.items() if heard.config is config}
        nothing = (
            f"nothing usable came on {config.mqtt and config.mqtt.topic}; check the topic and the format"
        )
        if not streams:
            yield Finding(False, config.name, nothing)
        for name, (_, monitor, intake) in streams.items():
            tally = intake.tally
            fault = (
                intake.fault
                or monitor.fault
                or (not intake.started and (tally.problem if tally.bad else nothing))
            )
            if not fault:
                yield Finding(True, name, f"{tally.good} good readings, and {tally.bad} bad")
                continue
            if (
                config.serial
                and tally.heard
                and (settings := _fitting(config.serial, monitor.model.card.reads))
            ):
                fault += f"\n     This fits what the device sends: serial = {_toml(settings)}"
            yield Finding(False, name, fault)


def _fitting(source: SerialSource, signal: Signal) -> dict[str, Any] | None:
    """The settings that make sense of the port, trying other baud rates only if it sounds garbled."""
    for baud in dict.fromkeys((source.baud, *_BAUDS)):
        try:
            captured = _capture(source.port, baud)
        except PortError:
            return None
        if settings := suggest(captured, _CAPTURE, signal):
            return {"port": source.port, "baud": baud, **settings}
        if baud == source.baud and not looks_garbled(captured):
            break
    return None


def _capture(name: str, baud: int) -> bytes:
    captured = bytearray()
    with closing(open_port(name, baud)) as port:
        if select([port], [], [], _BOOT)[0]:
            port.read()  # a backlog or a banner, which would spoil the rate
            end = monotonic() + _CAPTURE
            while (left := end - monotonic()) > 0 and len(captured) < _MOST_BYTES:
                if select([port], [], [], left)[0]:
                    captured += port.read()
    return bytes(captured)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
