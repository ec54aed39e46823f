"""Units, scales and known sensors' presets: from a device's numbers to a signal's."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from firmware_bridge.conventions.cells import PER_CELL
from firmware_bridge.errors import UserError, unknown
from firmware_bridge.signals import WRIST, Signal

Scales = Mapping[str, float | str]  # by channel or group: a factor, a ratio such as "1/4096", or a unit

SKIP = "-"  # in a list of columns: one to ignore
MORE = "..."  # last in a list of columns: ignore any that follow
GRAVITY = 9.80665  # m/s2
GROUPS: dict[str, tuple[str, ...]] = {
    "accel": WRIST.channels[:3],
    "gyro": WRIST.channels[3:],
    "gravity": ("gravity_x", "gravity_y", "gravity_z"),
    **PER_CELL,
}


class Scale(NamedTuple):
    factor: float = 1.0
    offset: float = 0.0


SPREADSHEET_DAYS = Scale(86_400, -25_569 * 86_400)  # from its days since 1900 to Unix time


class Sensor(NamedTuple):
    scales: Scales
    columns: tuple[str, ...] = ()
    rate: float | None = None


SENSORS = {
    "verisilicon": Sensor(
        {"accel": "1/4096", "gyro": "1/16.4"}, ("gx", "gy", "gz", "ax", "ay", "az", MORE), 25
    ),
    "mpu6050": Sensor({"accel": "1/16384", "gyro": "1/131"}, WRIST.channels),
    "si": Sensor({"accel": "m/s2", "gyro": "rad/s"}, WRIST.channels),
}


def _spelt(spellings: str, factor: float, offset: float = 0.0) -> dict[str, Scale]:
    return dict.fromkeys(spellings.split(), Scale(factor, offset))


_UNITS = {
    "g": _spelt("g", 1) | _spelt("m/s2 m/s/s ms2 ms-2 mps2 m/s", 1 / GRAVITY) | _spelt("mg", 1e-3),
    "deg/s": _spelt("deg/s dps /s deg/sec degs degrees/s", 1)
    | _spelt("rad/s rad/sec rads", 180 / math.pi)
    | _spelt("mdps", 1e-3),
    "V": _spelt("v volt volts", 1) | _spelt("mv", 1e-3),
    "A": _spelt("a amp amps", 1) | _spelt("ma", 1e-3),
    "%": _spelt("% percent pct", 1) | _spelt("fraction", 100),
    "C": _spelt("c degc celsius", 1)
    | _spelt("f degf fahrenheit", 5 / 9, -160 / 9)
    | _spelt("k kelvin", 1, -273.15),
    "s": _spelt("s sec secs seconds utc", 1)
    | _spelt("ms millis msec milliseconds", 1e-3)
    | _spelt("us micros microseconds", 1e-6)
    | _spelt("ns nanos nanoseconds", 1e-9)
    | _spelt("min minutes", 60)
    | _spelt("h hours", 3600)
    | _spelt("excel", *SPREADSHEET_DAYS),
}
_SYMBOLS = str.maketrans({"²": "2", "µ": "u", "\N{GREEK SMALL LETTER MU}": "u", "℃": "c", "℉": "f"})


def unit_scale(spelling: str, unit: str) -> Scale | None:
    """What turns values in the unit spelt so into `unit`, or None if it is not a unit of that kind."""
    text = spelling.translate(_SYMBOLS).lower().replace("\ufffds", "us")  # a garbled µs is not seconds
    return _UNITS.get(unit, {}).get(re.sub(r"[^a-z0-9/%-]", "", text))


def is_unit(text: str) -> bool:
    return bool(re.fullmatch(r"-|[(\[].*[)\]]", text)) or any(unit_scale(text, unit) for unit in _UNITS)


def unit_of(signal: Signal, channel: str) -> str:
    """Of a channel, of `t`, or of a group."""
    if channel == "t":
        return "s"
    return signal.units[signal.channels.index(channel if channel in signal.channels else GROUPS[channel][0])]


def groups_of(signal: Signal) -> dict[str, tuple[str, ...]]:
    return {name: members for name, members in GROUPS.items() if set(members) <= set(signal.channels)}


def find_sensor(preset: str | None, signal: Signal) -> Sensor:
    if preset is None:
        return Sensor({})
    if preset not in SENSORS:
        raise unknown("preset", preset, SENSORS)
    if "gyro" not in groups_of(signal):
        raise UserError(f"the preset {preset!r} is for wrist data, not {signal.name}; remove it")
    return SENSORS[preset]


def resolve_scales(scales: Scales, signal: Signal) -> dict[str, Scale]:
    """The scale of each channel or group that has one, `t` included. Its own wins over its group's."""
    groups = {name: (*members, name) for name, members in groups_of(signal).items()}
    known = groups | {channel: (channel,) for channel in ("t", *signal.channels)}
    if strangers := [name for name in scales if name not in known]:
        raise unknown("name in scales", strangers[0], known)
    return {
        channel: _scale(name, scales[name], unit_of(signal, name))
        for name, channels in known.items()
        if name in scales
        for channel in channels
    }


def charging_positive(scales: dict[str, Scale], signal: Signal, charging: str | None) -> dict[str, Scale]:
    """`scales`, with the current turned round if the source's is negative while charging."""
    if charging != "negative":
        return scales
    if "cells" not in groups_of(signal):
        raise UserError("the sign of the charging current applies to batteries only; remove it")
    return scales | {"current": Scale(-scales.get("current", Scale()).factor)}


def _scale(name: str, given: float | str, unit: str) -> Scale:
    if isinstance(given, str) and (scale := unit_scale(given, unit)):
        return scale
    over, _, under = str(given).partition("/")
    try:
        factor = float(over) / float(under or 1)
    except ValueError, ZeroDivisionError:
        factor = math.nan
    if not 1e-30 < abs(factor) < 1e30:
        first_spellings = {scale: spelling for spelling, scale in reversed(_UNITS.get(unit, {}).items())}
        choices = ", ".join(["a factor", "a ratio such as 1/4096", *reversed(first_spellings.values())])
        raise UserError(f"cannot use {given!r} as the scale of {name}; give one of: {choices}")
    return Scale(factor)
