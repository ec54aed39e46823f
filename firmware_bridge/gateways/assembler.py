"""What turns one stream's messages into blocks."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from firmware_bridge.conventions.units import Scale
from firmware_bridge.gateways.payloads import Unusable
from firmware_bridge.gateways.routes import Routes
from firmware_bridge.gateways.settings import Format
from firmware_bridge.signals import Block, Signal


class GatewaySetup(NamedTuple):
    """All that the streams of one gateway share."""

    signal: Signal
    rate: float
    form: Format
    routes: Routes
    scales: dict[str, Scale]  # of the targets that have one
    rate_stated: bool  # or else it is the model's, and the stamps may show another


class Assembler(ABC):
    def __init__(self, setup: GatewaySetup) -> None:
        self.good = self.bad = 0  # messages
        self.problem: str | None = None  # why the last message, or a value in it, could not be used
        self._setup = setup

    def feed(self, topic: str, payload: bytes, now: float) -> Block | None:
        """The rows that a message completes. `now` is when it came, on a monotonic clock."""
        self.problem = None
        try:
            block = self._take(topic, payload, now)
        except Unusable as why:
            self.bad += 1
            self.problem = str(why)
            return None
        self.good += 1
        return block

    def flush(self, now: float) -> Block | None:
        """A row that has waited long enough for more of its values."""
        return None

    @abstractmethod
    def _take(self, topic: str, payload: bytes, now: float) -> Block | None: ...
