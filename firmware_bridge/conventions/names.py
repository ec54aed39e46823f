"""Which channel a column heading or a label means, and in what unit; and the words for "no reading"."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from firmware_bridge.conventions.units import groups_of, unit_of, unit_scale
from firmware_bridge.signals import Signal

NO_READING = frozenset({"", "nan", "-nan", "none", "null", "unknown", "unavailable", "n/a"})

_SENSORS = {
    "a": "a|gf|加速度|(total|(motion)?user|lin|linear|accelerometer)?(acc|accel|acceleration|accelerometer)",
    "g": "g|gyr|gyro|gyroscope|gyrorotation|(motion)?rotationrate|angularvelocity|角速度|w|as",
    "gravity_": "(motion)?gravity|grav",
}
_CLOCKS = "|".join(["unix|epoch|elapsed|logging|sensor", *_SENSORS.values()])
_EXTREMES = {"max": "max|maximum|highest", "min": "min|minimum|lowest"}
_QUANTITIES = {
    "cell": "cell|cellv|cellvolt|cellvoltage|singlevolt|cp",
    "temp": "temp|temperature|celltemp|celltemperature",
}
# Patterns for a name without its case, spaces and punctuation.
_SPELLINGS = {
    "t": f"t|ts|datetime|date|时间|({_CLOCKS})?time(stamp)?(list)?"
    "|elapsed|epoch?|secondselapsed|seconds|millis|micros|ms|sampletimefine",
    "voltage": "(pack|battery|(soc)?total)?volt(age|s)?|vbatt?|vpack",
    "current": "(pack|battery|soc)?current|(pack|battery)amps|ibatt?|ipack",
    "soc": "(pack|battery|soc)?soc(percent)?|(battery)?stateofcharge|percentremain",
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
# The same for one of many cells or probes, with `#` for its number. A lone probe needs none.
_NUMBERED = {
    "cells": "(cells?|cellv|cellvolt|cellvoltages?|(v|volt|voltage)cell|cp|c|v|u|volt|voltage)#"
    "|cell#volt(age)?",
    "temps": "(cell|pack|battery)?(t|temps?|temperatures?(sensor)?|probe|ntc)#|p#|(cell|probe)#temp(erature)?"
    "|(pack|battery|cell)?temp(erature)?",
}
_WIDE_BRACKETS = str.maketrans("\N{FULLWIDTH LEFT PARENTHESIS}\N{FULLWIDTH RIGHT PARENTHESIS}", "()")
_BRACKETED = r"(.+?)\s*[(\[]([^()\[\]]*)[)\]]\s*"


class Heading(NamedTuple):
    channel: str  # or "t", "cells" or "temps"
    unit: str | None = None  # as it is spelt
    number: int = 0  # of a cell or a probe


def bare(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def stated_unit(heading: str, unit: str) -> str | None:
    """The unit in a heading's brackets, or at its end if that is of the same kind as `unit`."""
    if bracketed := re.fullmatch(_BRACKETED, heading):
        return bracketed[2].strip() or None
    ending = re.split(r"[ _]", heading.strip())[-1]
    return ending if len(ending) > 1 and unit_scale(ending, unit) else None


@lru_cache(maxsize=2048)
def parse_heading(heading: str, signal: Signal, *, numbered: bool = False) -> Heading | None:
    """Read `AccelX`, `Time (ms)`, `max_cell_mV` and the like. None if it names nothing in the signal.

    With `numbered`, a heading such as `Cell 7 (mV)` is understood too.
    """
    if (heading := heading.strip()[:200]) in signal.channels:
        return Heading(heading)
    heading = heading.translate(_WIDE_BRACKETS)
    if bare(heading) in ("ms", "millis", "micros") and bare(heading) not in map(bare, signal.channels):
        return Heading("t", heading)
    families = tuple(family for family in _NUMBERED if numbered and family in groups_of(signal))
    for name, unit, sure in _splits(heading):
        if re.fullmatch("[xyz](axis)?", bare(name)) and unit:  # only the unit says which sensor it is
            name = ("a" if unit_scale(unit, "g") else "g" if unit_scale(unit, "deg/s") else "") + name
        found = _meaning(name, signal.channels, families)
        if found and (sure or unit_scale(unit, unit_of(signal, found.channel))):
            return found._replace(unit=unit or None)
    return None


def _splits(heading: str) -> Iterator[tuple[str, str, bool]]:
    """Each way to read a heading as a name and a unit, and whether its form alone vouches for the unit."""
    if bracketed := re.fullmatch(_BRACKETED, heading):
        yield bracketed[1], bracketed[2].strip(), True
    yield heading, "", True
    for gap in re.finditer(r"[ _/,.-]+(in[ _])?", heading):
        yield heading[: gap.start()], heading[gap.end() :], False


@lru_cache(maxsize=2048)
def _meaning(name: str, channels: tuple[str, ...], families: tuple[str, ...]) -> Heading | None:
    key = bare(name)
    for channel in channels:
        if key == bare(channel):
            return Heading(channel)
    for channel in ("t", *channels):
        if channel in _SPELLINGS and re.fullmatch(_SPELLINGS[channel], key):
            return Heading(channel)
    numbers = re.findall("[0-9]+", name)
    for family in families if len(numbers) < 2 else ():
        if re.fullmatch(_NUMBERED[family], re.sub("[0-9]{1,6}", "#", key)):
            return Heading(family, None, int(numbers[0]) if numbers else 1)
    return None
