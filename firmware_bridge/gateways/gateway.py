"""One `mqtt` table of the config, for all the streams that its wildcards match."""

from firmware_bridge.conventions.units import Scale
from firmware_bridge.errors import UserError
from firmware_bridge.gateways.assembler import Assembler, Plan
from firmware_bridge.gateways.battery import BatteryAssembler
from firmware_bridge.gateways.keepalive import Keeper
from firmware_bridge.gateways.routes import Routes
from firmware_bridge.gateways.source import MqttSource, resolve
from firmware_bridge.gateways.steady import SteadyAssembler
from firmware_bridge.signals import Signal


class Gateway:
    def __init__(self, source: MqttSource, signal: Signal, rate: float) -> None:
        """`rate` is the model's, and serves if the source gives none."""
        rate = rate if source.rate is None else source.rate
        if not 0 < rate <= 100_000:
            raise UserError(f"a rate of {rate:g} Hz is not possible; give the samples a second")
        form, scales = resolve(source, signal)
        routes = Routes(source.topic, form)
        ordered = {name: scales.get(name, Scale()) for name in signal.channels}
        self._plan = Plan(signal, rate, form, routes, ordered, scales.get("t"))
        self._keeper = form.keepalive and Keeper(form.keepalive, routes.base)
        self.wildcard = routes.wildcard
        self.filters = routes.filters + (self._keeper.filters if self._keeper else [])

    def match(self, topic: str) -> str | None:
        """The text that the wildcards matched, or None if the topic holds no samples.

        Show it the topics of retained messages too: a gateway that needs keepalives is found by one.
        """
        if self._keeper:
            self._keeper.hear(topic)
        return self._plan.routes.match(topic)

    def keepalives(self, now: float, fresh: bool) -> list[tuple[str, bytes]]:
        """The messages to publish now. `fresh` says that the connection is new."""
        return self._keeper.due(now, fresh) if self._keeper else []

    def assembler(self) -> Assembler:
        """A new one, for one stream."""
        return SteadyAssembler(self._plan) if self._plan.signal.steady else BatteryAssembler(self._plan)
