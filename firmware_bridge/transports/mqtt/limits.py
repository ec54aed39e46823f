"""What a broker does not allow. With MQTT 5 it says so, and hangs up on a client that does it anyway."""

import math
from typing import NamedTuple

from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

_HEADER = 16  # bytes in a packet beside its topics and payload, at most


class BrokerLimits(NamedTuple):
    retain: bool = True
    qos: int = 1
    packet: float = math.inf  # bytes

    @classmethod
    def announced(cls, properties: Properties | None) -> BrokerLimits:
        return cls(
            bool(getattr(properties, "RetainAvailable", True)),
            getattr(properties, "MaximumQoS", 1),
            getattr(properties, "MaximumPacketSize", math.inf),
        )

    def after_refusal(self, code: ReasonCode) -> BrokerLimits:
        """A will that asks for too much is refused before any limit is announced."""
        return self._replace(
            retain=self.retain and code != "Retain not supported",
            qos=0 if code == "QoS not supported" else self.qos,
        )

    def fits(self, size: int) -> bool:
        return size + _HEADER <= self.packet

    def shortcomings(self, refused_size: int) -> list[str]:
        """What is lost by each limit, and its name in Mosquitto's config."""
        found = []
        if not self.qos:
            found.append("allows only QoS 0, so an alert can be lost unnoticed; raise its max_qos")
        if not self.retain:
            found.append(
                "keeps no retained messages, so whoever connects later misses an open alarm; "
                "set its retain_available to true"
            )
        if not self.fits(refused_size):
            found.append(
                f"takes no packet over {self.packet} bytes, so larger messages such as clips are not sent; "
                "raise its max_packet_size"
            )
        return found
