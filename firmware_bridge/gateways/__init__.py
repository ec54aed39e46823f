"""MQTT messages to samples: what to subscribe to, and how values become rows. No I/O, and no clock."""

from firmware_bridge.gateways.assembler import Assembler
from firmware_bridge.gateways.gateway import Gateway
from firmware_bridge.gateways.settings import MqttSettings

__all__ = ["Assembler", "Gateway", "MqttSettings"]
