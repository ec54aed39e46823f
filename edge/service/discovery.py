"""Home Assistant's MQTT discovery: one retained message presents a stream as a device."""

from collections.abc import Iterable
from typing import Any

from msgspec import json, structs

from edge.core.card import Card
from edge.service.topics import (
    BAND_BATTERY,
    BLIND,
    HEARTBEAT_PERIOD,
    HELP,
    ROOT,
    Command,
    node_topic,
    stream_topic,
)
from edge.signals.profiles import profile_of

# Kinds that come from no model. Home Assistant drops an event whose type was not declared, so any other kind
# arrives as `other`, with its real name in the `kind` attribute.
_KINDS = (BLIND, HELP, BAND_BATTERY, "test", "other")
# A removed stream's state is an empty message, for which Home Assistant leaves `value_json` undefined.
_STATE = "(value_json | default({}))"
_ALERT_FIELDS = ["id", "kind", "severity", "reason", "time", "score", "threshold", "repeat"]
_ALERT_FIELDS += ["update", "follow_up", "wearer", "cells", "cause"]
_BY = "Home Assistant"


def config_topic(prefix: str, node: str, stream: str) -> str:
    """An empty retained message here removes the device."""
    # Names may hold underscores, so the node's length says where it ends.
    return f"{prefix}/device/{ROOT}_{len(node)}_{node}_{stream}/config"


def announcement(
    prefix: str, node: str, stream: str, card: Card, display_name: str | None = None
) -> tuple[str, bytes]:
    """The topic and payload, to publish retained, and again whenever `<prefix>/status` says online."""
    device = f"{ROOT}/{node}/{stream}"
    entities = {
        "alert": _event(stream_topic(node, stream, "alert"), card),
        **_sensors(stream_topic(node, stream, "state"), card),
        # A broker that has lost power may keep `online` for a node that never came back.
        "heartbeat": {
            "platform": "binary_sensor",
            "device_class": "running",
            "entity_category": "diagnostic",
            "state_topic": node_topic(node, "health"),
            "value_template": "{{ 'ON' }}",
            "expire_after": 3 * HEARTBEAT_PERIOD,
        },
        **_buttons(stream_topic(node, stream, "command")),
    }
    message = {
        "device": {
            "identifiers": [device],
            "name": display_name or f"{node} {stream}",
            "manufacturer": ROOT,
            "model": card.name,
        },
        "origin": {"name": ROOT},
        "availability_topic": node_topic(node, "status"),
        "qos": 1,
        "components": {
            key: {"name": key.replace("_", " ").capitalize(), "unique_id": f"{device}/{key}", **entity}
            for key, entity in entities.items()
        },
    }
    return config_topic(prefix, node, stream), json.encode(message)


def _event(topic: str, card: Card) -> dict[str, Any]:
    own = [card.policy.kind] if card.policy else []
    kinds = list(dict.fromkeys([*own, *profile_of(card).kinds, *_KINDS]))
    event_type = f"value_json.kind if value_json.kind in {json.encode(kinds).decode()} else 'other'"
    return {
        "platform": "event",
        "icon": "mdi:bell-ring",
        "state_topic": topic,
        "event_types": kinds,
        "value_template": _alert_template("value_json", f"'event_type': {event_type}"),
    }


def _sensors(topic: str, card: Card) -> dict[str, dict[str, Any]]:
    def sensor(field: str, **more: Any) -> dict[str, Any]:
        template = f"{{{{ {_STATE}.get('{field}') }}}}"  # null renders as None, which means "unknown"
        return {"platform": "sensor", "state_topic": topic, "value_template": template, **more}

    def flag(field: str, device_class: str, attributes: str, known_by: str = "state") -> dict[str, Any]:
        on_or_off = f"'ON' if value_json.get('{field}') else 'OFF'"
        return {
            "platform": "binary_sensor",
            "device_class": device_class,
            "state_topic": topic,
            "value_template": f"{{{{ None if {_STATE}.get('{known_by}') is none else ({on_or_off}) }}}}",
            "json_attributes_topic": topic,
            "json_attributes_template": attributes,
        }

    def attributes(**fields: str) -> str:
        return _json_template(f"'{name}': {_STATE}.get('{field}')" for name, field in fields.items())

    sensors = {
        "alarm": flag("alarm", "safety", _alert_template(f"({_STATE}.get('alarm') or {{}})")),
        "fault": flag("fault", "problem", attributes(reason="fault", code="fault_code", since="fault_since")),
        "state": sensor("state", device_class="enum", options=["alarm", "fault", "idle", "learning", "ok"]),
        "score": sensor("score", state_class="measurement", suggested_display_precision=2),
        "muted_until": sensor("muted_until", device_class="timestamp", entity_category="diagnostic"),
    }
    if card.policy is None:
        sensors["class"] = sensor("label")
    if profile_of(card).asks_wearer:
        sensors["band_battery"] = sensor("band_battery", device_class="battery", unit_of_measurement="%")
        sensors["band_battery_low"] = flag(
            "band_battery_low", "battery", attributes(percent="band_battery"), known_by="band_battery"
        )
    else:
        sensors["past_limit"] = flag("past_limit", "safety", attributes(kinds="past_limit"))
    return sensors


def _buttons(topic: str) -> dict[str, dict[str, Any]]:
    def button(command: Command, icon: str, **more: Any) -> dict[str, Any]:
        press = json.encode(structs.replace(command, by=_BY)).decode()
        return {"platform": "button", "icon": icon, "command_topic": topic, "payload_press": press, **more}

    return {
        "acknowledge": button(Command(command="acknowledge"), "mdi:check"),
        "mute": button(Command(command="mute", seconds=3600), "mdi:bell-sleep", name="Mute for an hour"),
        "unmute": button(Command(command="unmute"), "mdi:bell"),
        "test": button(Command(command="test"), "mdi:bell-check", entity_category="diagnostic"),
    }


def _alert_template(alert: str, *more: str) -> str:
    return _json_template([*more, *(f"'{field}': {alert}.get('{field}')" for field in _ALERT_FIELDS)])


def _json_template(entries: Iterable[str]) -> str:
    return "{{ {" + ", ".join(entries) + "} | tojson }}"
