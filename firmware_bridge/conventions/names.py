"""Which channel a column heading or a label means, and in what unit."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from firmware_bridge.conventions.units import unit_of, unit_scale
from firmware_bridge.signals import WRIST, Signal

_SENSORS = {
    "a": "a|acc|accel|acceleration|accelerometer",
    "g": "g|gyr|gyro|gyroscope|rotationrate|angularvelocity|w",
}
_EXTREMES = {"max": "max|maximum|highest", "min": "min|minimum|lowest"}
_QUANTITIES = {
    "cell": "cell|cellv|cellvolt|cellvoltage|singlevolt",
    "temp": "temp|temperature|celltemp|celltemperature",
}
# Patterns for a name without its case, spaces and punctuation.
_SPELLINGS = {
    "t": f"t|ts|datetime|date|(unix|epoch|elapsed|{'|'.join(_SENSORS.values())})?time(stamp)?(list)?"
    "|elapsed|epoch|secondselapsed|seconds|millis|micros|ms",
    "voltage": "(pack|battery|total)?volt(age)?",
    "current": "(pack|battery)?current",
    "soc": "(pack|battery)?soc|stateofcharge",
    **{
        sensor + axis: f"({words}){axis}(axis|list)?|{axis}(axis)?({words})"
        for sensor, words in _SENSORS.items()
        for axis in "xyz"
    },
    **{
        f"{quantity}_{end}": f"({words})({ends})(voltage)?|({ends})({words})"
        for quantity, words in _QUANTITIES.items()
        for end, ends in _EXTREMES.items()
    },
}
_BRACKETED = r"(.+?)\s*[(\[]([^()\[\]]*)[)\]]\s*"


class Heading(NamedTuple):
    channel: str  # or "t"
    unit: str | None = None  # as it is spelt


def bare(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def stated_unit(heading: str, unit: str) -> str | None:
    """The unit in a heading's brackets, or at its end if that is of the same kind as `unit`."""
    if bracketed := re.fullmatch(_BRACKETED, heading):
        return bracketed[2].strip() or None
    ending = re.split(r"[ _]", heading.strip())[-1]
    return ending if len(ending) > 1 and unit_scale(ending, unit) else None


def understand(heading: str, signal: Signal) -> Heading | None:
    """Read `AccelX`, `Time (ms)`, `max_cell_mV` and the like. None if it names nothing in the signal."""
    heading = heading.strip()[:200]
    if heading in signal.channels:
        return Heading(heading)
    if channel := _channel(heading, signal):
        return Heading(
            channel, heading if channel == "t" and bare(heading) in ("ms", "millis", "micros") else None
        )
    if bracketed := re.fullmatch(_BRACKETED, heading):
        name, unit = bracketed[1], bracketed[2].strip()
        if signal == WRIST and bare(name) in ("x", "y", "z"):  # only the unit says which sensor it is
            name = ("a" if unit_scale(unit, "g") else "g" if unit_scale(unit, "deg/s") else "") + name
        return Heading(channel, unit or None) if (channel := _channel(name, signal)) else None
    for gap in re.finditer(r"[ _/,.-]+(in[ _])?", heading):
        name, unit = heading[: gap.start()], heading[gap.end() :]
        if (channel := _channel(name, signal)) and unit_scale(unit, unit_of(signal, channel)):
            return Heading(channel, unit)
    return None


def named_channels(headings: Iterable[str], signal: Signal) -> set[str]:
    return {found.channel for heading in headings if (found := understand(heading, signal))}


def _channel(name: str, signal: Signal) -> str | None:
    key = bare(name)
    for channel in signal.channels:
        if key == bare(channel):
            return channel
    for channel in ("t", *signal.channels):
        if channel in _SPELLINGS and re.fullmatch(_SPELLINGS[channel], key):
            return channel
    return None
