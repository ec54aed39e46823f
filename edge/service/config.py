"""The config file: its keys, and the checks that need nothing but the file."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field, inspect
from msgspec.structs import replace

from edge.core.model import shipped
from edge.core.monitor import Tuning
from edge.service.topics import Name
from firmware_bridge.errors import UserError, unknown
from firmware_bridge.gateways import MqttSource
from firmware_bridge.transports.mqtt import BROKER_FILES, Broker
from firmware_bridge.wire import SerialSource

MAX_BYTES = 1 << 20
MAX_STREAMS = 10_000
Seconds = Annotated[float, Meta(gt=0, le=366 * 86_400)]


class ConfigError(UserError):
    exit_code = 78  # EX_CONFIG: systemd is told that a restart will not help


class StreamConfig(Tuning, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: Name
    model: str
    serial: SerialSource | None = None
    mqtt: MqttSource | None = None
    grace: Seconds | None = None  # how long a fault may last before a `blind` alert; None goes by the signal
    idle_timeout: Seconds = 3600.0  # how long a silent pack counts as parked
    max_streams: Annotated[int, Meta(ge=1, le=MAX_STREAMS)] = 1024  # from a wildcard topic

    @property
    def source(self) -> SerialSource | MqttSource:
        source = self.serial or self.mqtt
        assert source
        return source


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
        if folder := self.state_dir or os.environ.get("STATE_DIRECTORY"):
            return Path(folder)
        return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "edgefuse", self.node)


def load_config(path: Path) -> Config:
    """Read and check a config. Its relative paths start from its own folder."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UserError(f"a config may be {MAX_BYTES >> 20} MB at most; is this the right file?")
        table = tomllib.loads(content.decode("utf-8-sig"))
        _check_keys(table, inspect.type_info(Config), "")
        config = msgspec.convert(table, Config)
        _check(config)
    except OSError as error:
        raise ConfigError(f"cannot read the config {path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}; correct that line") from None
    except msgspec.ValidationError as error:
        raise ConfigError(f"{path}: {_reword(str(error))}") from None
    except UserError as error:
        raise ConfigError(f"{path}: {error}") from None
    return _anchored(config, path.absolute().parent)


def _check_keys(value: Any, shape: inspect.Type, where: str) -> None:
    """Unknown keys and choices, which msgspec would refuse without saying what it wants."""
    if isinstance(shape, inspect.UnionType):
        for option in shape.types:
            _check_keys(value, option, where)
    elif isinstance(shape, inspect.LiteralType) and value not in shape.values:
        raise unknown(where, str(value), dict.fromkeys(map(str, shape.values)))
    elif isinstance(shape, inspect.ListType) and isinstance(value, list):
        for item in value:
            _check_keys(item, shape.item_type, where)
    elif isinstance(shape, inspect.StructType) and isinstance(value, dict):
        known = {entry.encode_name: entry.type for entry in shape.fields}
        for key, item in value.items():
            if key == "password":
                raise UserError(
                    "a password does not go in the config; put it in a file, and set password_file"
                )
            if key not in known:
                raise unknown(f"{where} key".strip(), key, known)
            _check_keys(item, known[key], f"{where}.{key}".strip("."))


def _reword(message: str) -> str:
    problem, _, place = message.replace("`", "").partition(" - at $.")
    problem = re.sub(r"Expected str matching regex .*", "use up to 64 letters, digits, - and _", problem)
    problem = problem.replace("Object missing required field", "add the missing key").replace(" | null", "")
    return f"{place}{': ' * bool(place)}{problem[0].lower()}{problem[1:]}; see docs/config.md"


def _check(config: Config) -> None:
    config.mqtt.address  # noqa: B018  raises for a bad URL
    if not config.streams:
        raise UserError("there is nothing to watch; add a [[stream]] table")
    names, ports = set(), set()
    for stream in config.streams:
        if (stream.serial is None) == (stream.mqtt is None):
            raise UserError(f"stream {stream.name!r} needs one source; give it either `serial` or `mqtt`")
        if stream.name in names:
            raise UserError(f"two streams are named {stream.name!r}; rename one")
        names.add(stream.name)
        if stream.serial:
            if not 0 < stream.serial.baud < 1 << 31:
                raise UserError(f"{stream.serial.baud} is not a baud rate; give the device's, such as 115200")
            if stream.serial.port in ports:
                raise UserError(f"two streams read the port {stream.serial.port}; give each its own")
            ports.add(stream.serial.port)


def _anchored(config: Config, folder: Path) -> Config:
    def anchor(path: str | None) -> str | None:
        return path and str(folder / os.path.expanduser(path))  # noqa: PTH111  Path's raises without a home

    names = shipped()
    streams = [
        each if each.model in names else replace(each, model=anchor(each.model)) for each in config.streams
    ]
    broker = replace(config.mqtt, **{key: anchor(getattr(config.mqtt, key)) for key in BROKER_FILES})
    return replace(config, streams=streams, mqtt=broker, state_dir=anchor(config.state_dir))
