"""The config file: its keys, and the checks that need nothing but the file."""

import os
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from edge.core.card import Card
from edge.service.systemd import STATE_ROOT
from edge.service.topics import Name, reserved
from edge.signals.profiles import SETTING_KEYS, profile_of
from edge.sources import SourcedStream, check_sources
from edge.sources.source import MAX_STREAMS, Seconds
from firmware_bridge.errors import UserError, unknown
from firmware_bridge.settings import convert_settings, read_toml
from firmware_bridge.transports.mqtt import BROKER_FILES, Broker

DisplayName = Annotated[str, Meta(min_length=1, max_length=64)]
_FILLED_IN = ("settings", "given")  # fields of a stream that are not keys of the file


class ConfigError(UserError):
    exit_code = 78  # EX_CONFIG: systemd is told that a restart will not help


class StreamConfig(SourcedStream, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: Name
    display_name: DisplayName | None = None
    display_names: dict[Name, DisplayName] = field(default_factory=dict)  # for the streams of a wildcard
    grace: Seconds | None = None  # how long a fault may last before a `blind` alert; None goes by the signal
    ask_wearer: Annotated[float, Meta(ge=0, le=600)] = 30.0  # seconds to press "I am fine"; 0 never asks

    def useless_keys(self, card: Card) -> list[str]:
        (needs,) = check_sources([self])
        can_ask = card.policy and profile_of(card).asks_wearer and needs.button
        useful = {"display_names": self.wildcard, "ask_wearer": can_ask}
        return super().useless_keys(card) + [key for key in useful if not useful[key]]


class Reminders(Struct, frozen=True, forbid_unknown_fields=True):
    """Seconds between repeats of an alert that nobody has acknowledged."""

    critical: Seconds = 300.0
    warning: Seconds = 3600.0


class Clips(Struct, frozen=True, forbid_unknown_fields=True):
    keep: Annotated[int, Meta(ge=0, le=10_000)] = 200  # unmarked clips on disk
    publish: bool = True


class HomeAssistant(Struct, frozen=True, forbid_unknown_fields=True):
    discovery: bool = True
    prefix: Name = "homeassistant"


class Config(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    node: Name
    state_dir: str | None = None
    mqtt: Broker = Broker()
    streams: Annotated[list[StreamConfig], Meta(max_length=MAX_STREAMS)] = field(name="stream", default=[])
    reminders: Reminders = Reminders()
    clips: Clips = Clips()
    home_assistant: HomeAssistant = HomeAssistant()

    @property
    def state_path(self) -> Path:
        """Where a service that runs as this process keeps its state."""
        if folder := self.state_dir or os.environ.get("STATE_DIRECTORY"):
            return Path(folder)
        return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "edgefuse", self.node)

    @property
    def installed_state_path(self) -> Path:
        """Where the service that `edgefuse install` sets up keeps its state."""
        return Path(self.state_dir) if self.state_dir else STATE_ROOT / "edgefuse" / self.node

    def find_state_path(self) -> Path:
        """For other commands: the installed service's folder if there is one, and otherwise this user's."""
        return self.installed_state_path if self.installed_state_path.exists() else self.state_path

    def owns(self, topic: str) -> bool:
        """Whether a topic is edgefuse's or its talk with Home Assistant, and so is never telemetry."""
        prefix, _, rest = topic.partition("/")
        assistant = prefix == self.home_assistant.prefix and (rest == "status" or rest.endswith("/config"))
        return assistant or reserved(topic)


def load_config(path: Path) -> Config:
    """Read and check a config. Its relative paths start from its own folder."""
    try:
        table = read_toml(path)
    except UserError as error:
        raise ConfigError(str(error)) from None
    try:
        if isinstance(table.get("stream"), list):  # converting says what is wrong with any other shape
            for stream in table["stream"]:
                if isinstance(stream, dict):
                    _gather_settings(stream)
        config = convert_settings(table, Config)
        _check(config)
    except UserError as error:
        raise ConfigError(f"{path}: {error}") from None
    return _anchored(config, path.absolute().parent)


def _gather_settings(stream: dict[str, Any]) -> None:
    """Move the keys that belong to some signal into `settings`.

    Whether they suit this stream's own signal is known only once its model is loaded.
    """
    known = [key for key in (*StreamConfig.__struct_fields__, *SETTING_KEYS) if key not in _FILLED_IN]
    for key, value in stream.items():
        if key in SETTING_KEYS:
            convert_settings({key: value}, SETTING_KEYS[key])
        elif key not in (*known, "password"):  # which has an error of its own
            raise unknown("stream key", key[:80], known)
    stream["given"] = list(stream)
    stream["settings"] = {key: stream.pop(key) for key in SETTING_KEYS if key in stream}


def _check(config: Config) -> None:
    config.mqtt.address  # noqa: B018  raises for a bad URL
    if not config.streams:
        raise UserError("there is nothing to watch; add a [[stream]] table")
    names = set()
    for stream in config.streams:
        if stream.name in names:
            raise UserError(f"two streams are named {stream.name!r}; rename one")
        names.add(stream.name)
        for name in stream.display_names:
            if not name.startswith(f"{stream.name}-"):
                raise UserError(f"display_names needs a stream's whole name; write {stream.name}-{name}")
    check_sources(config.streams)


def _anchored(config: Config, folder: Path) -> Config:
    def anchor(path: str) -> str:
        return str(folder / os.path.expanduser(path))  # noqa: PTH111  Path's raises without a home

    files = {key: anchor(path) for key in BROKER_FILES if (path := getattr(config.mqtt, key))}
    return replace(
        config,
        streams=[stream.anchored(anchor) for stream in config.streams],
        mqtt=replace(config.mqtt, **files),
        state_dir=config.state_dir and anchor(config.state_dir),
    )
