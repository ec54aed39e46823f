"""The one MQTT connection class, its settings, and what it reports."""

from firmware_bridge.transports.mqtt.broker import BROKER_FILES, Broker
from firmware_bridge.transports.mqtt.connection import Connection
from firmware_bridge.transports.mqtt.inbox import (
    Connected,
    Disconnected,
    Message,
    Notice,
    Published,
    Subscribed,
)

__all__ = [
    "BROKER_FILES",
    "Broker",
    "Connected",
    "Connection",
    "Disconnected",
    "Message",
    "Notice",
    "Published",
    "Subscribed",
]
