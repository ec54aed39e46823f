"""One `mqtt` table of the config, for all the streams that its wildcards match."""

from firmware_bridge.conventions.rates import check_rate
from firmware_bridge.conventions.units import charging_positive
from firmware_bridge.gateways.assembler import Assembler, GatewaySetup
from firmware_bridge.gateways.battery import BatteryAssembler
from firmware_bridge.gateways.keepalive import KeepaliveSchedule
from firmware_bridge.gateways.routes import KeyRoutes, Routes, TopicRoutes
from firmware_bridge.gateways.sensor_logger import SensorLoggerAssembler
from firmware_bridge.gateways.settings import MqttSettings, resolve
from firmware_bridge.gateways.steady import SteadyAssembler
from firmware_bridge.signals import Signal

_MOST_ADMITTED = 10_000  # devices that are remembered as having sent what the format needs


class Gateway:
    def __init__(self, source: MqttSettings, signal: Signal, rate: float) -> None:
        """`rate` is the model's, and serves if the source gives none."""
        check_rate(source.rate)
        form, scales = resolve(source, signal)
        if form.shape == "values":
            routes: Routes = TopicRoutes(source.topic, form, signal)
        else:
            routes = KeyRoutes(source.topic, form, signal, scaled=set(scales))
        scales = charging_positive(scales, signal, form.charging)
        self._setup = GatewaySetup(signal, source.rate or rate, form, routes, scales, source.rate is not None)
        self._keepalives = form.keepalive and KeepaliveSchedule(form.keepalive, routes.base)
        self.wildcard = routes.wildcard
        self._screens_devices = bool(form.needs) and routes.base.endswith("+")
        self._admitted: set[str] = set()  # by what the wildcards matched
        self.filters = routes.filters + (self._keepalives.filters if self._keepalives else [])

    def match(self, topic: str) -> str | None:
        """The text that the wildcards matched, or None if the topic holds no samples.

        Show it the topics of retained messages too: a gateway that needs keepalives is found by one.
        """
        if self._keepalives:
            self._keepalives.hear(topic)
        routes = self._setup.routes
        key = routes.match(topic)
        if self._screens_devices and key is not None and key not in self._admitted:
            if not routes.targets(topic).intersection(self._setup.form.needs):
                return None
            if len(self._admitted) < _MOST_ADMITTED:
                self._admitted.add(key)
            if self._keepalives:  # what it sent before now has been passed over
                self._keepalives.ask_for_everything(topic)
        return key

    def keepalives(self, now: float, fresh: bool) -> list[tuple[str, bytes]]:
        """The messages to publish now. `fresh` says that the connection is new."""
        return self._keepalives.due(now, fresh) if self._keepalives else []

    def assembler(self) -> Assembler:
        """A new one, for one stream."""
        if self._setup.form.shape == "sensor-logger":
            return SensorLoggerAssembler(self._setup)
        kind = SteadyAssembler if self._setup.signal.fixed_rate else BatteryAssembler
        return kind(self._setup)
