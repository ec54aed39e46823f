"""A recording with a file for each motion sensor: which sensor a file holds, and where the others are."""

import re
from contextlib import ExitStack, suppress
from itertools import product
from pathlib import Path
from typing import cast

from firmware_bridge.conventions.motion import with_gravity
from firmware_bridge.conventions.units import GROUPS
from firmware_bridge.recordings.columns import named_channels
from firmware_bridge.recordings.exports import open_table
from firmware_bridge.recordings.files import File
from firmware_bridge.recordings.layout import PLAIN, Layout
from firmware_bridge.recordings.table import NoSamples, TextTable
from firmware_bridge.signals import WRIST

WITH_GRAVITY = with_gravity(WRIST)
_WITHOUT_GRAVITY = ("Linear Acceleration", "Linear Accelerometer")
# What a sensor is called in a name, best first.
_WORDS = {
    "accel": ("TotalAcceleration", "accelerometer", "acceleration", "accel", "acc", "a", *_WITHOUT_GRAVITY),
    "gyro": ("gyroscope", "gyro", "gyr", "g"),
    "gravity": ("gravity",),
}
_SENSOR = {word.lower(): sensor for sensor, words in _WORDS.items() for word in words}
_LONGEST_FIRST = "|".join(sorted(_SENSOR, key=len, reverse=True))
_WORD = re.compile(rf"(?:(?<![a-z])|(?=[A-Z][a-z]))(?i:{_LONGEST_FIRST})(?![a-z])")
_RATE = re.compile(r"\d+(\.\d+)?Hz")  # MetaBase puts each sensor's own rate in its file's name
_BARE_AXIS = re.compile(r"(?i)[xyz](\W?axis)?\s*($|[(\[])")


def sensor_tables(table: TextTable, layout: Layout, stack: ExitStack) -> dict[str, TextTable]:
    """The tables of one recording. The one under `accel` may hold the other sensors too."""
    if not (own := sensor_of(table, layout)):
        return {"accel": table}
    tables = {own: table}
    for sensor in _WORDS:
        if (file := sibling(table.path, sensor)) and str(file) != str(table.path):
            with suppress(NoSamples):  # an app may leave an empty file for a sensor that the device lacks
                other = stack.enter_context(open_table(file, layout.sheet))
                if sensor_of(other, layout) == sensor:
                    tables[sensor] = other
    if "accel" not in tables:
        return {"accel": table}
    for sensor, each in tables.items():  # in a file of its own, a sensor's axes need not say whose they are
        headings = each.headings or ["t", *GROUPS[sensor]][-each.width :]
        each.headings = [f"{sensor} {name}" if _BARE_AXIS.match(name) else name for name in headings]
    return tables


def sensor_of(table: TextTable, layout: Layout = PLAIN) -> str | None:
    """The one sensor that a table holds. None if it holds more, or if nothing says that it holds one."""
    if layout.in_order or (not table.headings and table.width not in (3, 4)):
        return None
    named = named_channels(table, WITH_GRAVITY)
    if sensors := [sensor for sensor in _WORDS if named.intersection(GROUPS[sensor])]:
        return sensors[0] if len(sensors) == 1 else None
    if not table.headings or len(list(filter(_BARE_AXIS.match, table.headings))) == 3:
        return sensor_named(table.path) or "accel"
    return sensor_named(table.path) if layout.columns else None


def sensor_named(file: File) -> str | None:
    """The sensor that a file's name, or else its folder's, speaks of."""
    words = _WORD.findall(Path(file.name).stem)
    if _folder(file).name.lower() in _SENSOR:
        words.append(_folder(file).name)
    return _SENSOR[max(reversed(words), key=len).lower()] if words else None


def sibling(file: File, sensor: str) -> File | None:
    """The best file for `sensor` whose name, or whose folder's, differs from this one's in just that."""
    places = list(_WORD.finditer(Path(file.name).stem))
    places = [place for place in places if len(place[0]) > 1] or places  # a lone letter may be anything
    for word in _WORDS[sensor]:
        spellings = dict.fromkeys((word, word.upper(), word.title(), word.lower()))
        for place, spelt in product(places, spellings):
            is_letter = len(place[0]) == 1
            if is_letter == (len(word) == 1) and not (is_letter and place[0].lower() == word):
                name = file.name[: place.start()] + spelt + file.name[place.end() :]
                if found := _at_any_rate(_folder(file) / name):
                    return found
        if _folder(file).name.lower() in _SENSOR and len(word) > 1:
            for spelt in spellings:
                if (candidate := _folder(_folder(file)) / spelt / file.name).is_file():
                    return candidate
    return None


def _folder(file: File) -> File:
    return cast(File, file.parent)


def _at_any_rate(file: File) -> File | None:
    if file.is_file():
        return file
    if not _RATE.search(file.name):
        return None
    name = _RATE.sub("", file.name)
    return next((other for other in _folder(file).iterdir() if _RATE.sub("", other.name) == name), None)
