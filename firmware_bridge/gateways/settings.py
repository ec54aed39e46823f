"""An MQTT stream's settings, and the presets that fill them in."""

from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from firmware_bridge.conventions.cells import PER_CELL
from firmware_bridge.conventions.motion import is_motion, with_gravity
from firmware_bridge.conventions.names import parse_heading
from firmware_bridge.conventions.units import GROUPS, SKIP, Scale, resolve_scales
from firmware_bridge.errors import UserError, unknown
from firmware_bridge.settings import load_settings
from firmware_bridge.signals import Signal

_PRESETS = Path(__file__).with_name("presets")

DISCHARGE = "discharge_current"  # in a mapping: what is taken from `current`, where both are unsigned
_GENERIC = ("json", "csv", "values")
_OVERRIDES = ("columns", "charging", "on_change", "hold")
_LONGEST_HOLD = 86_400  # seconds
# Single cells, gravity and a discharge current take the scale of the channel that they go with.
_SCALED_AS = {"cells": "cell_max", "temps": "temp_max", DISCHARGE: "current"}
_SCALED_AS |= zip(GROUPS["gravity"], GROUPS["accel"], strict=True)

Names = dict[str, str | tuple[str, ...]]  # by channel: its key, or its topic; or several that it may have


class _Overridable(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys that a preset may set, and a stream may then change."""

    mapping: Names = {}
    columns: tuple[str, ...] = ()  # the order on a line of CSV
    scales: dict[str, float | str] = {}
    charging: Literal["positive", "negative"] | None = None  # the sign of the current
    on_change: bool | None = None  # whether unchanged values go unsent. None: until one is seen sent again.
    hold: float | None = None  # seconds for which a value stands


class MqttSettings(_Overridable, frozen=True, kw_only=True):
    """The config's `mqtt` table."""

    topic: str
    format: str = "json"
    rate: float | None = None  # None: the model's


class Keepalive(Struct, frozen=True, forbid_unknown_fields=True):
    """`{}` stands for the device's id."""

    device: str
    announcement: str
    topic: str
    every: float
    payload: str
    refresh_every: float

    def __post_init__(self) -> None:
        if self.device.count("{}") != 1 or not set("+#").isdisjoint(self.topic):
            raise UserError("its device needs one {}, and its topic can have no + or #; see victron.toml")


class Format(_Overridable, frozen=True, kw_only=True):
    """How a gateway publishes: a preset or a generic format, with the stream's settings laid over it."""

    shape: Literal["json", "values", "sensor-logger"]
    under: str = ""  # a topic level that comes next, unless the stream's topic ends with it
    whole: bool = False  # each message is a row, and what it leaves out has no reading
    settle: float = 35.0  # seconds by which a changed value has surely been sent
    node_prefix: bool = False  # a value's name may begin with the level before `under`, and `_`
    repeats_stale: bool = False  # a message of several values, all as they were, is no new reading
    current_wraps: float | None = None  # a current in the upper half of this range is a negative one
    needs: tuple[str, ...] = ()  # of the devices that a last `+` matches, only those that send one of these
    keepalive: Keepalive | None = None


def formats() -> list[str]:
    return [*_GENERIC, *sorted(path.stem for path in _PRESETS.glob("*.toml"))]


def resolve(source: MqttSettings, signal: Signal) -> tuple[Format, dict[str, Scale]]:
    """The stream's format with its own settings laid over it, and the scales that they give."""
    readable = with_gravity(signal)
    targets = ["t", *readable.channels, *(() if signal.fixed_rate else (*PER_CELL, DISCHARGE))]
    base = _base_format(source.format, signal, targets)
    if strangers := [name for name in source.mapping if name not in targets]:
        raise unknown("name in mapping", strangers[0], targets)
    given = {key: value for key in _OVERRIDES if (value := getattr(source, key)) not in (None, ())}
    form = replace(base, mapping=_merged(base.mapping, source.mapping), **given)
    _check(form, source, signal)
    headings = filter(None, (parse_heading(name, readable, numbered=True) for name in form.columns))
    stated = {heading.channel: heading.unit for heading in headings if heading.unit}  # such as t_ms
    scales: dict[str, Scale] = {}
    for layer in (base.scales, stated, source.scales):
        scales |= resolve_scales(layer, readable)
    for target, channel in _SCALED_AS.items():
        if channel in scales and target in targets:
            scales.setdefault(target, scales[channel])
    return form, scales


def _base_format(name: str, signal: Signal, targets: list[str]) -> Format:
    if name == "values":
        topics: Names = {target: target for target in signal.channels}
        families = {family: (family, f"{family}/*") for family in PER_CELL if family in targets}
        return Format(shape="values", mapping=topics | families)
    if name in _GENERIC:
        return Format(shape="json", mapping={target: target for target in targets if target != DISCHARGE})
    if name not in formats() and not name.endswith(".toml"):
        raise unknown("MQTT format", name, [*formats(), "FILE.toml"])
    base = load_settings(Path(name) if name.endswith(".toml") else _PRESETS / f"{name}.toml", Format)
    foreign = [target for target in (*base.mapping, *base.needs) if target not in targets]
    if foreign or (base.shape == "sensor-logger" and not is_motion(signal)):
        what = foreign[0] if foreign else "motion"
        raise UserError(f'the format {name!r} gives {what}, which {signal.name} data lacks; use "json"')
    return base


def _check(form: Format, source: MqttSettings, signal: Signal) -> None:
    """Settings that cannot work, or would do nothing."""
    if form.shape == "sensor-logger":
        if source.mapping or source.scales or source.columns:
            raise UserError("Sensor Logger's messages need no mapping, scales or columns; remove them")
    elif not form.mapping:
        raise UserError(f"the format {source.format!r} reads nothing; add a [mapping] to it")
    if form.shape == "values" and ("t" in form.mapping or form.columns):
        raise UserError("values on topics of their own have no time or order; remove t and columns")
    if signal.fixed_rate and (form.hold, form.on_change) != (None, None):
        raise UserError(f"no value of {signal.name} data is held for later; remove hold and on_change")
    if form.hold is not None and not 0 < form.hold <= _LONGEST_HOLD:
        raise UserError(f"a hold of {form.hold:g} s is not possible; give up to {_LONGEST_HOLD} seconds")
    if form.charging == "negative" and DISCHARGE in form.mapping:
        raise UserError(f"with {DISCHARGE}, `current` is the charging current; remove `charging`")


def _merged(preset: Names, own: Names) -> Names:
    """A name that the stream uses for one thing no longer means another."""
    taken = {name for names in own.values() for name in listed(names)}
    mapping = {target: names for target, names in preset.items() if names not in taken} | own
    # A charging and a discharging current that are both listed are two parts of one value.
    currents = listed(mapping.get("current", ()))
    out = tuple(name for name in currents if "discharg" in name.lower())
    if out and len(out) < len(currents):
        mapping |= {"current": tuple(name for name in currents if name not in out), DISCHARGE: out}
    return mapping


def listed(names: str | tuple[str, ...]) -> list[str]:
    """A target's keys or topics, without those that are turned off."""
    return [name for name in ([names] if isinstance(names, str) else names) if name != SKIP]
