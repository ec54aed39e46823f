"""Payloads as values. Whatever cannot be used raises Unusable, which says why."""

import math
import re
from typing import Any

import msgspec

from firmware_bridge.conventions.cells import MAX_CELLS
from firmware_bridge.conventions.times import epoch_factor, iso_seconds
from firmware_bridge.conventions.units import Scale

MAX_PAYLOAD = 64 << 10  # bytes
MAX_CONTAINERS = 600  # arrays and objects in a payload, which bounds their nesting too
MAX_ROWS = 1024  # in a message
UNEVEN = (
    f"a message's values do not make rows; send a number a channel, or arrays of one length up to {MAX_ROWS}"
)
ABSENT: Any = object()

_NO_READING = {"", "nan", "-nan", "none", "null", "unknown", "unavailable", "n/a"}
_NOT_JSON = re.compile(rb"(?<=[:,\[])\s*-?(nan|inf(inity)?|none)\s*(?=[,\]}])", re.IGNORECASE)
_decode = msgspec.json.Decoder().decode


class Unusable(Exception):
    pass


def parse_json(payload: bytes) -> Any:
    check_size(payload)
    if len(payload) > MAX_CONTAINERS and payload.count(b"[") + payload.count(b"{") > MAX_CONTAINERS:
        raise Unusable(f"a message has over {MAX_CONTAINERS} arrays and objects; send less in each")
    try:
        return _decode(payload)
    except ValueError, RecursionError:
        try:  # Python and C print NaN, which JSON lacks
            return _decode(_NOT_JSON.sub(b"null", payload))
        except ValueError, RecursionError:
            raise Unusable(f"a message is not JSON ({payload[:24]!r}); check the stream's format") from None


def parse_value(payload: bytes, key: str) -> Any:
    """What a topic of its own carries: a number, a comma list, or JSON with the value at `key`."""
    if payload.lstrip().startswith((b"{", b"[", b'"')):
        document = parse_json(payload)
        return find(document, key or "value") if isinstance(document, dict) else document
    check_size(payload)
    text = payload.decode("latin-1")
    return text.split(",", MAX_CELLS) if "," in text else text


def find(document: Any, path: str) -> Any:
    """The value at a key, or down a path such as `pack.cells.0`; ABSENT if there is none."""
    if path in document or "." not in path:
        return document.get(path, ABSENT)
    for key in path.split("."):
        if isinstance(document, dict):
            document = document.get(key, ABSENT)
        elif isinstance(document, list) and key.isdecimal() and int(key) < len(document):
            document = document[int(key)]
        else:
            return ABSENT
    return document


def number(value: Any, name: str) -> float:
    """NaN for "no reading"."""
    if type(value) is float:
        return value
    if value is None or (isinstance(value, str) and value.strip().lower() in _NO_READING):
        return math.nan
    try:
        if not isinstance(value, bool):
            return float(value)
    except TypeError, ValueError, OverflowError:
        pass
    raise Unusable(f"{name} is not a number ({str(value)[:24]!a}); check the stream's format and mapping")


def seconds(value: Any, scale: Scale | None) -> float:
    """A `t`: seconds, a Unix time in any unit, or an ISO date."""
    try:
        stamp = float(value)
    except TypeError, ValueError, OverflowError:
        try:
            return iso_seconds(value)
        except AttributeError, ValueError, OverflowError:
            stamp = math.nan
    stamp = stamp * scale.factor + scale.offset if scale else stamp * epoch_factor(stamp)
    if isinstance(value, bool) or not abs(stamp) < 1e11:
        raise Unusable(f"t is not a time ({str(value)[:24]!a}); send seconds or an ISO date, or leave it out")
    return stamp


def check_size(payload: bytes) -> None:
    if len(payload) > MAX_PAYLOAD:
        raise Unusable(f"a message has over {MAX_PAYLOAD} bytes; send less in each")
