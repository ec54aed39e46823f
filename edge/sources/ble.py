"""A `ble = {...}` source, and the search for bands."""

import re
from importlib.util import find_spec
from typing import Any

from edge.sources.device import CAPTURE, DeviceSource
from edge.sources.source import Host, Needs, SourcedStream
from firmware_bridge.errors import UserError, unknown
from firmware_bridge.transports.port import Port, PortError
from firmware_bridge.wire import make_decoder
from firmware_bridge.wire.bands import BANDS, recognise
from firmware_bridge.wire.suggest import as_toml, suggest

_SCAN, _CONNECT = 6.0, 15.0  # seconds that `check` gives each
_SILENCE = 10.0  # seconds: several of the longest batches that any band sends
_OTHERS_SHOWN = 20
_ADDRESS = re.compile(r"[0-9A-F]{2}(:[0-9A-F]{2}){5}")
_UUID = re.compile(r"[0-9a-f]{4}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class BleSource(DeviceSource):
    retry = 1.0

    def __init__(self, config: SourcedStream, host: Host[Any]) -> None:
        assert config.ble
        _require_bleak()
        self._settings, self._model = config.ble, BANDS[config.ble.format]
        super().__init__(
            config,
            host,
            make_decoder(config.ble, *host.expects(config), self._model.decoder),
            if_bad="check the format, or run `edgefuse check`",
            if_silent=f"no data from the band {config.ble.address}; check that it is on, and in range",
        )
        if self._model.buffered and self._link.pace:
            self._link.pace.expect_backlog()

    @classmethod
    def needs(cls, config: SourcedStream) -> Needs:
        settings = config.ble
        assert settings
        if not _ADDRESS.fullmatch(settings.address):
            text = f"{settings.address[:40]!r} is not a Bluetooth address such as F2:34:56:78:AB:CD"
            raise UserError(f"{text}; run `edgefuse check` with no config to find the band's")
        if settings.format not in BANDS:
            raise unknown("Bluetooth format", settings.format, BANDS)
        if settings.characteristic is not None and not _UUID.fullmatch(settings.characteristic):
            raise UserError(
                f"{settings.characteristic[:40]!r} is not a UUID; copy the characteristic's from the sketch"
            )
        band = BANDS[settings.format]
        if band.rates and settings.rate not in band.rates:
            rates = ", ".join(f"{rate:g}" for rate in sorted(band.rates))
            raise UserError(f"a {band.title} has no rate of {settings.rate:g}; leave it out, or use: {rates}")
        button = band.decoder.has_button
        return Needs(f"the band {settings.address}", ("bluetooth",), ("bluetooth.service",), button=button)

    def advise(self, topics_heard: set[str]) -> str | None:
        """The bands in range if this one was not heard, or the settings that fit a home-made one."""
        try:
            if not self._heard:
                return find_bands(self.config.name, self.config.model)
            if self._model.rates:
                return None
            settings = suggest(self._capture(self._open(), _CONNECT), CAPTURE, self._signal)
        except PortError:
            return None  # the stream's fault says the same
        except UserError as error:
            return str(error)
        place = {"address": self._settings.address, "characteristic": self._settings.characteristic}
        table = settings and as_toml({key: value for key, value in place.items() if value} | settings)
        return f"This fits what the device sends: ble = {table}" if table else None

    def _open(self) -> Port:
        from firmware_bridge.transports.ble import BlePort, Gatt

        band, settings = self._model, self._settings
        notify = settings.characteristic or band.notify
        silence = _SILENCE + 1 / self._rate if self._signal.fixed_rate else self.config.idle_timeout
        gatt = Gatt(notify, band.write, self._decoder.greeting(), band.replies, band.battery_request, silence)
        return BlePort(settings.address, gatt, self._on_battery)

    def _on_battery(self, percent: int) -> None:
        self._band.battery = percent


def find_bands(name: str = "wrist", model: str = "wrist-fall") -> str:
    """Scan, and give a [[stream]] table for each band that is recognised. With none, it is a UserError."""
    _require_bleak()
    from firmware_bridge.transports.ble import scan

    heard, tables = scan(_SCAN), list[str]()
    for device in heard:
        if key := recognise(device.name, device.services):
            title = f"# {BANDS[key].title}, named {device.name[:40]!r}, at {device.strength} dBm"
            stream = {
                "name": f"{name}-{len(tables) + 1}" if tables else name,
                "model": model,
                "ble": {"address": device.address, "format": key},
            }
            lines = (f"{setting} = {as_toml(value)}\n" for setting, value in stream.items())
            tables.append(f"{title}\n[[stream]]\n{''.join(lines)}")
    if not tables:
        others = [f"{device.address} {device.name[:40]!r}" for device in heard if device.name]
        raise UserError(
            "no band was recognised; turn it on, take it off its charger, and disconnect any phone "
            f"or service (other devices in range: {', '.join(others[:_OTHERS_SHOWN]) or 'none'})"
        )
    return "\n".join(tables)


def _require_bleak() -> None:
    if not find_spec("bleak"):
        raise UserError("Bluetooth needs an extra; install it with: pip install 'edgefuse[ble]'")
