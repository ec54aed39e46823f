"""A `serial = {...}` source."""

from contextlib import suppress
from typing import Any

from edge.sources.device import CAPTURE, DeviceSource
from edge.sources.source import Host, Needs, SourcedStream
from firmware_bridge.errors import UserError, unknown
from firmware_bridge.transports.port import Port, PortError
from firmware_bridge.transports.serial_port import open_port, port_group
from firmware_bridge.wire import make_decoder
from firmware_bridge.wire.formats import FORMATS
from firmware_bridge.wire.suggest import as_toml, looks_garbled, suggest

_BAUDS = (115_200, 9600, 38_400, 57_600, 230_400, 460_800, 921_600, 19_200)
_BOOT = 2.5  # seconds; opening its port restarts an Arduino
# systemd denies a kind of device whose driver is not loaded when the unit starts.
_DRIVERS = tuple(f"modprobe@{module}.service" for module in ("cdc_acm", "usbserial", "rfcomm"))


class SerialSource(DeviceSource):
    def __init__(self, config: SourcedStream, host: Host[Any]) -> None:
        assert config.serial
        self._name, self._baud = config.serial.port, config.serial.baud
        super().__init__(
            config,
            host,
            make_decoder(config.serial, *host.expects(config)),
            if_bad=f"check the baud rate ({self._baud}) and the format, or run `edgefuse check`",
            if_silent=f"no data from {self._name}; check the device's battery and cable",
        )

    @classmethod
    def needs(cls, config: SourcedStream) -> Needs:
        assert config.serial
        port, baud = config.serial.port, config.serial.baud
        if not 0 < baud < 1 << 31:
            raise UserError(f"{baud} is not a baud rate; give the device's, such as 115200")
        if config.serial.format not in FORMATS:
            raise unknown("serial format", config.serial.format, FORMATS)
        groups, button = ("dialout", "plugdev", port_group(port)), FORMATS[config.serial.format].has_button
        return Needs(f"the port {port}", groups, _DRIVERS, terminals=True, button=button)

    def _open(self) -> Port:
        port = open_port(self._name, self._baud)
        if "://" not in self._name:  # a URL is known to work only once it sends
            self._lost = False
        return port

    def advise(self, topics_heard: set[str]) -> str | None:
        """The settings that make sense of the port, trying other baud rates only if it sounds garbled."""
        with suppress(PortError):
            for baud in dict.fromkeys((self._baud, *_BAUDS)) if self._heard else ():
                captured = self._capture(open_port(self._name, baud), _BOOT)
                if settings := suggest(captured, CAPTURE, self._signal):
                    table = as_toml({"port": self._name, "baud": baud, **settings})
                    return f"This fits what the device sends: serial = {table}"
                if baud == self._baud and not looks_garbled(captured):
                    break
        return None
