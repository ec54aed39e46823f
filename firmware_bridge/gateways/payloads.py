"""JSON, CSV lines or a bare number as values. Whatever cannot be used raises Unusable, which says why."""

import math
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from firmware_bridge.conventions.cells import DIGITS, MAX_CELLS, PER_CELL
from firmware_bridge.conventions.names import NO_READING, parse_heading
from firmware_bridge.conventions.times import MAX_UNIX_SECONDS, epoch_factor, iso_seconds
from firmware_bridge.conventions.units import MORE, Scale, unit_of, unit_scale
from firmware_bridge.signals import Signal

MAX_PAYLOAD = 64 << 10  # bytes
MAX_CONTAINERS = 600  # arrays and objects in a payload, which bounds their nesting too
MAX_ROWS = 1024  # in a message
UNEVEN = (
    f"a message's values do not make rows; send a number a channel, or arrays of one length up to {MAX_ROWS}"
)
ABSENT: Any = object()

_TO_COMMAS = str.maketrans("\t;", ",,")
_NOT_JSON = re.compile(rb"(?<=[:,\[])\s*-?(nan|inf(inity)?|none)\s*(?=[,\]}])", re.IGNORECASE)
_decode = msgspec.json.Decoder().decode


class Unusable(Exception):
    pass


def parse_message(payload: bytes) -> Any:
    """What a topic for all the values carries: JSON, or CSV lines, which become a list of rows."""
    _check_size(payload)
    if payload.lstrip().startswith((b"{", b"[")):
        return _parse_json(payload)
    return _split_lines(payload) or _parse_json(payload)


def parse_value(payload: bytes, key: str) -> Any:
    """What a topic of its own carries: a number, a comma list, or JSON with the value at `key`."""
    _check_size(payload)
    if payload.lstrip().startswith((b"{", b"[", b'"')):
        document = _parse_json(payload)
        return find(document, key or "value") if isinstance(document, dict) else document
    text = payload.decode("latin-1")
    return text.split(",", MAX_CELLS) if "," in text else text


def by_name(rows: list[list[Any]], signal: Signal, columns: Sequence[str]) -> dict[str, Any]:
    """Rows as an object. The names are `columns`, a header's, or the usual ones for so many values."""
    header = [cell.strip(' "') for cell in rows[0]] if all(map(_is_word, rows[0])) else []
    rows = rows[1:] if header else rows
    if not 0 < len(rows) <= MAX_ROWS or len({len(row) for row in rows}) > 1:
        raise Unusable(f"a message's lines do not make rows; send up to {MAX_ROWS}, all of one length")
    width = len(rows[0])
    usual = signal.required if width < len(signal.channels) else signal.channels
    names = columns or header or (usual if width == len(usual) else ("t", *usual))
    if len(names) != width and names[-1] != MORE:
        raise Unusable(f"a message has {width} values a line; list what they are in `columns`")
    values = rows[0] if len(rows) == 1 else map(list, zip(*rows, strict=True))
    return dict(zip(names, values, strict=False))


def with_plain_names(document: dict[str, Any], signal: Signal, scaled: set[str]) -> dict[str, Any]:
    """Adds `ax` for `AccelX`, `cells` for `cell_7` and so on, as a recording's headings are understood.

    A unit in a name is applied, except to the `scaled` channels, for which the stream has a scale of its own.
    """
    if "gravity_x" in document:  # motion's units are then recognised together with gravity's
        scaled = scaled.union(signal.channels)
    plain: dict[str, Any] = {}
    for name, value in document.items():
        if not (heading := parse_heading(name[:200], signal, numbered=True)):
            continue
        if heading.unit and heading.channel not in scaled:
            scale = unit_scale(heading.unit, unit_of(signal, heading.channel))
            value = _converted(value, scale) if scale and scale != Scale() else value
        if heading.channel in PER_CELL:
            plain.setdefault(heading.channel, {})[str(heading.number)] = value
        else:
            plain.setdefault(heading.channel, value)
    return plain | document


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
    if value is None or (isinstance(value, str) and value.strip().lower() in NO_READING):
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
    if isinstance(value, bool) or not abs(stamp) < MAX_UNIX_SECONDS:
        raise Unusable(f"t is not a time ({str(value)[:24]!a}); send seconds or an ISO date, or leave it out")
    return stamp


def _check_size(payload: bytes) -> None:
    if len(payload) > MAX_PAYLOAD:
        raise Unusable(f"a message has over {MAX_PAYLOAD} bytes; send less in each")


def _parse_json(payload: bytes) -> Any:
    if len(payload) > MAX_CONTAINERS and payload.count(b"[") + payload.count(b"{") > MAX_CONTAINERS:
        raise Unusable(f"a message has over {MAX_CONTAINERS} arrays and objects; send less in each")
    try:
        return _decode(payload)
    except ValueError, RecursionError:
        try:  # Python and C print NaN, which JSON lacks
            return _decode(_NOT_JSON.sub(b"null", payload))
        except ValueError, RecursionError:
            raise Unusable(f"a message is not JSON ({payload[:24]!r}); check the stream's format") from None


def _split_lines(payload: bytes) -> list[list[Any]]:
    """No rows if it is not CSV."""
    text = payload.decode("utf-8-sig", "replace").translate(_TO_COMMAS)
    separator = "," if "," in text else None
    rows = [line.split(separator) for line in text.splitlines() if line.strip()]
    if not rows or len(rows[0]) < 2:
        return []
    if all(row[-1] == "" for row in rows):  # each line ends with a comma
        rows = [row[:-1] for row in rows]
    return [[cell or None for cell in row] if "" in row else row for row in rows]


def _converted(value: Any, scale: Scale) -> Any:
    """A number, or a list of them, in our unit. Anything else is left for its reader to judge."""
    if isinstance(value, list):
        return [item if isinstance(item, list) else _converted(item, scale) for item in value]
    try:
        return None if value is None else round(number(value, "") * scale.factor + scale.offset, DIGITS)
    except Unusable:
        return value


def _is_word(cell: Any) -> bool:
    return isinstance(cell, str) and cell.lstrip(' "')[:1].isalpha()
