"""A sample a line: numbers between commas, tabs or spaces, perhaps after a prefix or with labels."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

import msgspec
import numpy as np

from firmware_bridge.conventions.cells import DIGITS, PER_CELL, CellUnits
from firmware_bridge.conventions.motion import MotionUnits, is_motion
from firmware_bridge.conventions.names import parse_heading, stated_unit
from firmware_bridge.conventions.units import (
    GRAVITY,
    MORE,
    SKIP,
    Scale,
    find_sensor,
    resolve_scales,
    unit_of,
    unit_scale,
)
from firmware_bridge.errors import UserError, unknown
from firmware_bridge.signals import Block, Floats, Signal
from firmware_bridge.transports.port import Packet
from firmware_bridge.wire.clock import Clock
from firmware_bridge.wire.decoder import Decoder, WireSettings

MAX_LINE = 512  # bytes, or 32 a column if that is more
MAX_BANNER = 32  # lines of words before the first sample that are not counted as bad
_LINES_TO_CHANGE = 10  # in a row, of another width
_MOST_PIECES = 8  # notifications of 20 bytes that one line may take
_FASTEST = 1000  # samples a second
# One separator, one line ending, and nothing that would mean something to JSON or to float().
TIDY = bytes.maketrans(b"\r\t ;|[]_", b"\n,,,,()~")
_DIGITS = b"0123456789.-"
_LABEL = re.compile(rb"(?<![^,])([A-Za-z][^,:=]*(?:,[A-Za-z(][^,:=]*)*),?[:=]")
_WORDS = re.compile(rb"[^0-9a-zA-Z\x00-\x1f\x7f-\xff]*(?:[a-zA-Z][ -~]*)?")
_CALIBRATION = re.compile(rb"offset|calib|bias", re.IGNORECASE)
_AS_IT_IS = Scale()
_decode_rows = msgspec.json.Decoder(list[list[float]]).decode


def split_line(line: bytes) -> tuple[tuple[bytes, ...], list[float]]:
    """A tidied line's labels and numbers. ValueError if there is anything else on it."""
    labels: tuple[bytes, ...] = ()
    if b":" in line or b"=" in line:
        pieces = _LABEL.split(line)
        labels, line = tuple(pieces[1::2]), b",".join(pieces[::2])
    values = list(map(float, filter(None, line.split(b","))))
    if not math.isfinite(sum(values)):
        raise ValueError(line)
    return labels, values


def labelled(labels: Sequence[bytes], signal: Signal) -> list[str | None]:
    """The channel that each label names."""
    headings = (parse_heading(_untidied(label), signal) for label in labels)
    return [heading and heading.channel for heading in headings]


def label_scale(label: bytes, channel: str, signal: Signal) -> Scale | None:
    """The scale that a label states, by the rules for a file's heading, if its unit suits the channel."""
    text, unit = _untidied(label), unit_of(signal, channel)
    heading = parse_heading(text, signal)
    return unit_scale((heading.unit if heading else stated_unit(text, unit)) or "", unit)


def _untidied(label: bytes) -> str:
    return label.decode(errors="replace").replace("~", "_").replace(",", " ")


class _LineLayout:
    """Where each channel is on a line, and its scale.

    Unless `columns` is set, labels that name every channel give the order, and a line may lack the optional
    channels, as a wrist lacks a gyroscope.
    """

    def __init__(self, settings: WireSettings, signal: Signal) -> None:
        sensor = find_sensor(settings.preset, signal)
        columns, units = _read_columns(settings.columns or sensor.columns or signal.channels, signal)
        self.scales: dict[str, Scale] = {}
        for layer in (sensor.scales, units, settings.scales):
            self.scales |= resolve_scales(layer, signal)
        if "t" in self.scales and (self.scales["t"].factor < 0 or "t" not in columns):
            raise UserError(
                'the scale of t needs to be positive, and "t" to be among the columns; correct them'
            )
        self.wanted = [name for name in ("t", *signal.channels) if name in columns]
        self.longest = max(MAX_LINE, 32 * len(columns))
        self.positions = lru_cache(maxsize=8)(self._find_positions)
        self.label_scales = lru_cache(maxsize=8)(self._find_label_scales)
        self._signal, self._by_label = signal, not settings.columns
        self._may_be_short = self._by_label and tuple(columns) == signal.channels
        self._open_ended = columns[-1] == MORE
        self._columns = columns[:-1] if self._open_ended else columns

    def _find_positions(self, labels: tuple[bytes, ...], count: int) -> list[int] | None:
        """Where the wanted values are on a line with these labels and so many values, if it is a sample."""
        choices = [self.wanted, self._signal.required] if self._may_be_short else [self.wanted]
        if self._by_label and len(labels) == count:
            channels = labelled(labels, self._signal)
            for wanted in choices:
                if all(channels.count(name) == 1 for name in wanted):
                    return [channels.index(name) for name in wanted]
            if any(found not in (None, name) for found, name in zip(channels, self._columns, strict=False)):
                return None
        elif len(labels) == 1 and _CALIBRATION.search(labels[0]):
            return None
        if self._may_be_short and count == len(self._signal.required):
            return list(range(count))
        if count == len(self._columns) or (self._open_ended and count > len(self._columns)):
            return [self._columns.index(name) for name in self.wanted]
        return None

    def _find_label_scales(self, labels: tuple[bytes, ...], count: int) -> dict[str, Scale]:
        """What a sample's labels state, for the channels that the settings give no scale."""
        positions = self.positions(labels, count) if len(labels) == count else None
        return {
            name: scale
            for name, position in zip(self.wanted, positions or (), strict=False)
            if name != "t" and name not in self.scales
            if (scale := label_scale(labels[position], name, self._signal))
        }


def _read_columns(given: Sequence[str], signal: Signal) -> tuple[list[str], dict[str, str]]:
    """The channel in each column, and the units that names such as `t_ms` state."""
    columns: list[str] = []
    units: dict[str, str] = {}
    for place, name in enumerate(given, 1):
        if name == SKIP or (name == MORE and place == len(given)):
            columns.append(name)
        elif heading := parse_heading(name, signal):
            columns.append(heading.channel)
            if heading.unit:
                units[heading.channel] = heading.unit
        else:
            raise unknown("column", name, (*signal.channels, "t", SKIP))
    named = sorted(name for name in columns if name not in (SKIP, MORE, "t"))
    if named not in (sorted(signal.channels), sorted(signal.required)) or columns.count("t") > 1:
        channels = ", ".join(signal.channels)
        raise UserError(f"columns must name each of {channels} once; use {SKIP!r} to skip one")
    return columns, units


class TextDecoder(Decoder):
    """Each line is a sample or counts as bad, with these exceptions:

    - What comes before the first newline is dropped, and lines of words before the first sample are a banner.
    - The MPU6050 sketch announces its offsets, then prints them just like an unlabelled sample. So such a
      line is held, and is a sample only if the next one has no label either.
    - A line of another width may be a damaged one. So a stream changes its width only after several such
      lines in a row, which are held until then.

    A unit in a label holds until another is stated, so that one damaged label cannot make 77 F into 77 C.
    """

    def __init__(self, settings: WireSettings, signal: Signal, rate: float) -> None:
        self._signal, self._layout = signal, _LineLayout(settings, signal)
        super().__init__(settings, signal, rate)
        scales, timed = self._layout.scales, "t" in self._layout.wanted
        self._scale_by([scales.get(name, Scale()) for name in signal.channels])
        self._clock = Clock(scales.get("t", Scale()).factor, rate) if timed else None
        self._whole_width = len(signal.channels) + (1 if timed else 0)
        self._cell_units = CellUnits()
        self._cells = [name for name in PER_CELL["cells"] if name in signal.channels]
        self._rate_unknown = settings.rate is None and not timed
        self._origin: float | None = None  # when the first bytes came

    def reset(self) -> None:
        self._tail = b""
        self._fragment = True  # the line under way began before we listened
        self._overlong = False  # the line under way has lost its start, for being too long
        self._banner = MAX_BANNER  # lines that it may still have
        self._offsets_announced = False
        self._maybe_offsets: list[float] | None = None
        self._width = len(self._layout.wanted)
        self._of_other_width: list[list[float]] = []
        self._stated: dict[str, Scale] = {}  # by labels
        self._motion = self._motion_units()
        self._last_time: float | None = None  # when the newest sample came

    def _motion_units(self) -> MotionUnits | None:
        was_si = self._stated.get("ax") == Scale(1 / GRAVITY)
        return MotionUnits(self._layout.scales | self._stated, was_si) if is_motion(self._signal) else None

    def decode(self, packets: Sequence[Packet]) -> Block:
        """Edge Impulse's sketches give neither unit nor rate, so their samples are timed as they arrive."""
        block = super().decode(packets)
        if not (packets and self._rate_unknown):
            return block
        self._origin = packets[0][0] if self._origin is None else self._origin
        since = packets[0][0] if self._last_time is None else self._last_time
        rows = len(block.samples)
        self._last_time = max(packets[-1][0], since + rows / _FASTEST) if rows else since
        if not (rows and self._width < self._whole_width and self._motion and self._motion.found_si):
            return block
        return Block(block.samples, np.linspace(since, self._last_time, rows + 1)[1:] - self._origin)

    def feed(self, data: bytes) -> Block:
        lines = (self._tail + data.translate(TIDY)).split(b"\n")
        tail = lines.pop()
        if lines and (self._fragment or self._overlong):
            self.bad += self._excess(lines.pop(0)) + (0 if self._fragment else 1)
            self._fragment = self._overlong = False
        if excess := self._excess(tail):
            self.bad += excess
            self._overlong, tail = True, tail[excess * self._layout.longest :]
        self._tail = tail
        if not (lines := list(filter(None, lines))):
            return self._nothing
        if (rows := self._all_at_once(lines)) is None:
            rows = self._one_by_one(lines)
        if not len(rows):
            return self._nothing
        t = None
        if self._clock:
            rows, t, dropped = self._clock.place(rows)
            self.bad += dropped
        return self._in_our_units(self._block(rows, t))

    def _in_our_units(self, block: Block) -> Block:
        """Units that go unstated are recognised just as in a file, so that `score` and the service agree."""
        if self._stated and self._cells:
            block.samples.round(DIGITS, out=block.samples)
        for name in self._cells:
            column = block.samples[:, self._signal.channels.index(name)]
            if name not in self._layout.scales and name not in self._stated:
                column *= self._cell_units.factor(name, column)
            column.round(DIGITS, out=column)
        if self._motion and len(block.samples):
            return Block(self._motion.convert(block.samples, 1 / self._rate), block.t)
        return block

    def _apply_labels(self, labels: tuple[bytes, ...], count: int, wanted: list[float] | Floats) -> None:
        """Convert the wanted values of one line, or the wanted columns of many, in place."""
        known = len(self._stated)
        self._stated |= self._layout.label_scales(labels, count)
        if len(self._stated) > known:
            self._motion = self._motion_units()
        for place, name in enumerate(self._layout.wanted[: len(wanted)]):
            if (scale := self._stated.get(name)) and scale != _AS_IT_IS:
                wanted[place] = wanted[place] * scale.factor + scale.offset

    def _excess(self, line: bytes) -> int:
        """An endless line counts as bad over and over, so that noise without newlines is noticed."""
        return (len(line) - 1) // self._layout.longest if line else 0

    def _all_at_once(self, lines: list[bytes]) -> Floats | None:
        """The usual case, sound lines of one shape, in one call to a JSON parser."""
        if self._offsets_announced or self._maybe_offsets or self._of_other_width:
            return None
        if max(map(len, lines)) > self._layout.longest:
            return None
        text = b"[[%b]]" % b"],[".join(lines)
        labels: tuple[bytes, ...] = ()
        if b":" in lines[0]:
            labels = tuple(_LABEL.findall(lines[0]))
            shape = lines[0].translate(None, _DIGITS)
            alike = text.translate(None, _DIGITS).count(b"[%b]" % shape) >= len(lines)
            if not alike or any(label not in shape for label in labels):  # a label may hold a digit
                return None
            for label in labels:
                text = text.replace(b"[%b:" % label, b"[").replace(b",%b:" % label, b",")
        text = text.replace(b",,", b",").replace(b",]", b"]").replace(b"[,", b"[")
        try:
            rows = np.array(_decode_rows(text))
        except msgspec.DecodeError, ValueError:
            return None
        count = rows.shape[1]
        if not (positions := self._layout.positions(labels, count)) or len(positions) != self._width:
            return None
        self._banner = 0
        if positions != list(range(count)):
            rows = rows.take(positions, axis=1)
        if labels or self._stated:
            self._apply_labels(labels, count, rows.T)
        if missing := self._whole_width - self._width:
            return np.hstack((rows, np.full((len(rows), missing), math.nan)))
        return rows

    def _one_by_one(self, lines: list[bytes]) -> Floats:
        rows: list[list[float]] = []
        for line in lines:
            if len(line) > self._layout.longest:
                self.bad += self._excess(line) + 1
                continue
            try:
                labels, values = split_line(line)
            except ValueError:
                labels, values = (), []
            if not (positions := self._layout.positions(labels, len(values))):
                self._not_a_sample(line)
                continue
            row = [values[position] for position in positions]
            if labels or self._stated:
                self._apply_labels(labels, len(values), row)
            if self._maybe_offsets and not labels:
                rows += self._by_width(self._maybe_offsets)
            self._maybe_offsets = row if self._offsets_announced and not labels else None
            if not self._maybe_offsets:
                rows += self._by_width(row)
            self._offsets_announced, self._banner = False, 0
        return np.array(rows)

    def _by_width(self, row: list[float]) -> list[list[float]]:
        """The whole rows that this one releases."""
        if len(row) == self._width:
            self.bad += len(self._of_other_width)
            released = [row]
        elif len(self._of_other_width) + 1 < _LINES_TO_CHANGE:
            self._of_other_width.append(row)
            return []
        else:
            released, self._width = [*self._of_other_width, row], len(row)
        self._of_other_width = []
        padding = [math.nan] * (self._whole_width - self._width)
        return [each + padding for each in released]

    def _not_a_sample(self, line: bytes) -> None:
        words = bool(_WORDS.fullmatch(line))
        if words and _CALIBRATION.search(line):
            self._offsets_announced, self._maybe_offsets = True, None
        if words and self._banner:
            self._banner -= 1
        elif line.strip(b","):
            self.bad += 1


class NotifiedTextDecoder(TextDecoder):
    """Text over Bluetooth, where many sketches put a sample in each notification and end no line."""

    _unbroken: int | None = 0  # notifications so far, until one has a line's end

    def join(self, packets: Sequence[Packet]) -> bytes:
        data = super().join(packets)
        if self._unbroken is None or b"\n" in data or b"\r" in data:
            self._unbroken = None
            return data
        self._unbroken += len(packets)
        if self._unbroken <= _MOST_PIECES:
            return data
        return b"".join([b"\n%b\n" % line for _, line in packets])


def encode(samples: Floats) -> bytes:
    """Lines with every digit."""
    return msgspec.json.encode(samples.tolist())[2:-2].replace(b"],[", b"\n") + b"\n" if len(samples) else b""
