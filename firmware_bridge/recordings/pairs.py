"""A wrist recording in two files, one for each sensor, whose names differ in just that."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from firmware_bridge.conventions.names import named_channels
from firmware_bridge.conventions.units import GROUPS
from firmware_bridge.recordings.layout import Layout
from firmware_bridge.recordings.samples import Texts, read_table
from firmware_bridge.recordings.table import Table
from firmware_bridge.resample import LONGEST_BRIDGE
from firmware_bridge.signals import WRIST, Block, Signal

_WORDS = {"accel": ("accelerometer", "accel", "acc", "a"), "gyro": ("gyroscope", "gyro", "gyr", "g")}


def without_gyroscope_files(paths: Iterable[Path]) -> list[Path]:
    """The paths, less each gyroscope file that is read along with an accelerometer file among them."""
    listed = list(paths)
    known = set(listed)

    def is_second_half(path: Path) -> bool:
        if _sibling(path, "accel") not in known:
            return False
        with Table(path) as table:
            return find_pair(table, WRIST, Layout()) is not None

    return [path for path in listed if not is_second_half(path)]


def find_pair(table: Table, signal: Signal, layout: Layout) -> tuple[Path, Path] | None:
    """The accelerometer's file and the gyroscope's, if this table is one of two."""
    if signal.channels != WRIST.channels or isinstance(layout.columns, tuple):
        return None
    found = named_channels([*layout.columns, *table.headings], signal)
    if found >= set(signal.channels) or (not table.headings and table.width > 4):
        return None
    if not found >= set(GROUPS["gyro"]) and (gyro := _sibling(table.path, "gyro")):
        return table.path, gyro
    if not found >= set(GROUPS["accel"]) and (accel := _sibling(table.path, "accel")):
        return accel, table.path
    return None


def read_pair(paths: tuple[Path, Path], signal: Signal, layout: Layout, texts: Texts) -> Iterator[Block]:
    def half(path: Path, channels: tuple[str, ...], texts: Texts) -> Iterator[Block]:
        with Table(path, layout.sheet) as table:
            if not table.headings:
                table.headings = ["t", *channels][-table.width :]
            table.headings = [
                re.sub(r"(?i)^([xyz])\b", channels[0][0] + r"\1", name) for name in table.headings
            ]
            yield from read_table(table, channels, signal, layout, texts)

    for samples, t in _joined(half(paths[0], GROUPS["accel"], texts), half(paths[1], GROUPS["gyro"], {})):
        yield Block(np.hstack((samples[:, :3], samples[:, -3:], samples[:, 3:-3])), t)


def _sibling(path: Path, sensor: str) -> Path | None:
    """The file for `sensor`, "accel" or "gyro", that goes with this file for the other one."""
    own = "|".join(_WORDS["gyro" if sensor == "accel" else "accel"])
    for word in re.finditer(rf"(?<![a-z])(?i:{own})(?![a-z])", path.stem):
        for other in _WORDS[sensor]:
            for spelt in dict.fromkeys((other, other.upper(), other.title())):
                candidate = path.with_name(path.name[: word.start()] + spelt + path.name[word.end() :])
                if (len(other) > 1) == (len(word[0]) > 1) and candidate.is_file():
                    return candidate
    return None


def _joined(accel: Iterable[Block], gyro: Iterator[Block]) -> Iterator[Block]:
    """Each accelerometer row with the gyroscope's nearest. Rows with none near are left out."""
    turns, times, ended = np.empty((0, 3)), np.empty(0), False
    for samples, t in accel:
        assert t is not None
        while len(t):
            if not ended and (len(times) < 2 or times[-1] < t[0]):
                more = next(gyro, None)
                if not (ended := more is None):
                    assert more is not None
                    assert more.t is not None
                    turns = np.concatenate((turns[-1:], more.samples))
                    times = np.maximum.accumulate(np.concatenate((times[-1:], more.t)))
                continue
            count = len(t) if ended else int(np.argmax(np.append(t > times[-1], True)))
            nearest = np.searchsorted((times[1:] + times[:-1]) / 2, t[:count])
            near = np.abs(times[nearest] - t[:count]) <= LONGEST_BRIDGE
            if near.any():
                yield Block(np.hstack((samples[:count], turns[nearest]))[near], t[:count][near])
            samples, t = samples[count:], t[count:]
