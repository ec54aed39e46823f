"""A serial stream's settings, and the decoder that they describe."""

from msgspec import Struct

from firmware_bridge.conventions.names import understand
from firmware_bridge.conventions.sensors import MORE, SKIP, find_sensor
from firmware_bridge.conventions.units import Scale, resolve_scales
from firmware_bridge.errors import UserError, unknown
from firmware_bridge.signals import WRIST, Signal
from firmware_bridge.wire import frames, witmotion
from firmware_bridge.wire.clock import Clock
from firmware_bridge.wire.decoder import Decoder
from firmware_bridge.wire.text import TextDecoder

FORMATS = ("csv", "frames", "witmotion")


class SerialSource(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The config's `serial` table."""

    port: str
    baud: int = 115_200
    format: str = "csv"
    rate: float | None = None  # None: the model's
    preset: str | None = None
    columns: tuple[str, ...] = ()  # the order on a line of text
    scales: dict[str, float | str] = {}


def make_decoder(source: SerialSource, signal: Signal, rate: float) -> Decoder:
    """`rate` is the model's, and serves if the source gives none."""
    if source.format not in FORMATS:
        raise unknown("serial format", source.format, FORMATS)
    rate = rate if source.rate is None else source.rate
    if not 0 < rate <= 100_000:
        raise UserError(f"a rate of {rate:g} Hz is not possible; give the samples a second")
    if source.format == "csv":
        return _text_decoder(source, signal, rate)
    if source.preset or source.columns:
        raise UserError(f"the {source.format} format has a fixed layout; remove preset and columns")
    if source.format == "witmotion" and signal.channels != WRIST.channels:
        raise UserError(
            f"a WitMotion sensor gives wrist data, not {signal.name}; use another format or model"
        )
    factors = frames.factors(signal) if source.format == "frames" else witmotion.FACTORS
    given = resolve_scales(source.scales, signal)
    scales = [given.get(name, Scale(factor)) for name, factor in zip(signal.channels, factors, strict=True)]
    return (
        frames.FramesDecoder(scales, rate)
        if source.format == "frames"
        else witmotion.WitMotionDecoder(scales)
    )


def _text_decoder(source: SerialSource, signal: Signal, rate: float) -> TextDecoder:
    sensor = find_sensor(source.preset, signal)
    given = source.columns or sensor.columns or signal.channels
    columns: list[str] = []
    units: dict[str, str] = {}
    for place, name in enumerate(given, 1):
        if name == SKIP or (name == MORE and place == len(given)):
            columns.append(name)
        elif heading := understand(name, signal):
            columns.append(heading.channel)
            units |= {heading.channel: heading.unit} if heading.unit else {}
        else:
            raise unknown("column", name, (*signal.channels, "t", SKIP))
    if any(columns.count(name) != 1 for name in signal.channels) or columns.count("t") > 1:
        raise UserError(
            f"columns must name each of {', '.join(signal.channels)} once; use {SKIP!r} to skip one"
        )
    scales = (
        resolve_scales(sensor.scales, signal)
        | resolve_scales(units, signal)
        | resolve_scales(source.scales, signal)
    )
    tick = scales.get("t", Scale()).factor
    if tick < 0 or ("t" in scales and "t" not in columns):
        raise UserError('the scale of t needs to be positive, and "t" to be among the columns; correct them')
    return TextDecoder(
        signal,
        columns,
        [scales.get(name, Scale()) for name in signal.channels],
        Clock(tick, rate) if "t" in columns else None,
        by_label=not source.columns,
    )
