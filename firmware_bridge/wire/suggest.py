"""The settings that fit what a port was heard to send."""

import json
import math
from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from firmware_bridge.conventions.rates import sample_period
from firmware_bridge.conventions.units import GRAVITY, SENSORS, SKIP
from firmware_bridge.signals import WRIST, Floats, Signal
from firmware_bridge.wire import witmotion
from firmware_bridge.wire.decoder import WireSettings
from firmware_bridge.wire.formats import make_decoder
from firmware_bridge.wire.text import MAX_LINE, TIDY, label_scale, labelled, split_line

type Settings = dict[str, Any]

_FEWEST = 5  # samples
_TICKS = {"t": 1, "t_ms": 1e-3, "t_us": 1e-6}  # seconds
_RATES = (20, 25, 26, 30, 40, 50, 52, 60, 62.5, 100, 104, 119, 125, 200, 208, 238, 250)
# By what gravity reads. Where the gyroscope's range cannot be known, its scale is left to the user.
_UNITS: dict[float, Settings] = {
    1: {},
    GRAVITY: {"preset": "si"},
    1000: {"scales": {"accel": "mg"}},
    2048: {"scales": {"accel": "1/2048", "gyro": "1/16.4"}},
    4096: {"scales": dict(SENSORS["verisilicon"].scales)},
    8192: {"scales": {"accel": "1/8192", "gyro": "1/65.5"}},
    16384: {"preset": "mpu6050"},
}


def suggest(captured: bytes, seconds: float, signal: Signal) -> Settings | None:
    """The settings for `seconds` of a sensor that is more or less at rest, or None if none fit."""
    binary_formats = ("frames", "witmotion") if signal.channels == WRIST.channels else ("frames",)
    for name in binary_formats:
        decoder = make_decoder(WireSettings(format=name), signal, 25)
        decoder.feed(captured)
        if decoder.good >= max(_FEWEST, decoder.bad):
            usual = witmotion.RATES if name == "witmotion" else _RATES
            return {"format": name, "rate": _nearest(decoder.good / seconds, usual)}
    return _text_settings(captured, seconds, signal)


def looks_garbled(captured: bytes) -> bool:
    """Whether bytes that fit no format are not text either, which nearly always means a wrong baud rate."""
    return len(captured.translate(None, b"\t\r\n" + bytes(range(32, 127)))) > len(captured) / 10


def as_toml(value: Any) -> str:
    """Settings as they are typed in a config."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {as_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)


def _text_settings(captured: bytes, seconds: float, signal: Signal) -> Settings | None:
    lines = [line for line in captured.translate(TIDY).split(b"\n")[1:-1] if 0 < len(line) <= MAX_LINE]
    shapes = defaultdict(list)
    for line in lines:
        with suppress(ValueError):
            labels, values = split_line(line)
            shapes[labels, len(values)].append(values)
    if not shapes:
        return None
    labels, width = max(shapes, key=lambda shape: len(shapes[shape]))
    rows = np.array(shapes[labels, width]).clip(-1e19, 1e19)
    if len(rows) < max(_FEWEST, len(lines) / 4) or width < len(signal.required):
        return None
    order = signal.channels if width >= len(signal.channels) else signal.required
    rate, is_wrist = len(rows) / seconds, signal.channels == WRIST.channels
    settings: Settings = {"format": "csv", "rate": _nearest(rate, _RATES)}
    named = labelled(labels, signal) if len(labels) == width else []
    # A preset or a scale would override the units that the labels state.
    needs_units = is_wrist and not (named and any(label_scale(label, "ax", signal) for label in labels))
    if set(order) <= set(named):
        accel = [named.index(name) for name in signal.channels[:3]]
        return settings | (_units(rows[:, accel])[1] if needs_units else {})
    columns: list[str] = []
    if width > len(order) and np.diff(rows[:, 0]).min() > 0:  # a first column that only rises
        columns, step = [SKIP], sample_period(rows[:, 0], span=1)
        for name, tick in _TICKS.items():
            if 0.5 < step * tick * rate < 2:  # otherwise it counts samples, or something else
                columns, settings["rate"] = [name], _nearest(1 / (step * tick), _RATES)
        rows = rows[:, 1:]
    units: Settings = {}
    if is_wrist:
        miss, units = _units(rows[:, :3])
        if len(order) == 6 and (later := _units(rows[:, 3:6]))[0] < miss:  # the gyroscope comes first
            order, units = order[3:] + order[:3], later[1]
    units = units if needs_units else {}
    columns += [*order, *[SKIP] * (rows.shape[1] - len(order))]
    preset = SENSORS["verisilicon"]
    if units.get("scales") == preset.scales and tuple(columns[:6]) == preset.columns[:6]:
        return settings | {"preset": "verisilicon"}
    if tuple(columns) in (signal.channels, signal.required):
        return settings | units
    return settings | units | {"columns": columns}


def _units(triple: Floats) -> tuple[float, Settings]:
    """How unlike gravity three columns are, in steadiness and in size, and the units that fit them best."""
    low, usual, high = np.percentile(np.linalg.norm(triple, axis=1), (20, 50, 80))
    lasting = np.linalg.norm(triple.mean(axis=0))
    if not (size := math.sqrt(usual * lasting)):  # movement raises the one and lowers the other
        return math.inf, {}
    gravity = min(_UNITS, key=lambda reading: abs(math.log(size / reading)))
    miss = abs(math.log(size / gravity))
    return miss + (high - low) / size + math.log(usual / size), _UNITS[gravity] if miss < 0.5 else {}


def _nearest(rate: float, usual: tuple[float, ...]) -> float:
    """The usual rate within 8%, favouring multiples of five; or else the measured one, rounded."""
    nearest = min(usual, key=lambda candidate: abs(candidate - rate) / (1.5 if candidate % 5 == 0 else 1))
    return nearest if abs(nearest - rate) < 0.08 * rate else round(rate) or round(rate, 2)
