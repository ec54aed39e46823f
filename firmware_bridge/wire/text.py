"""A sample a line: numbers between commas, tabs or spaces, perhaps after a prefix or with labels."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

import msgspec
import numpy as np

from firmware_bridge.conventions.cells import PER_CELL, CellUnits
from firmware_bridge.conventions.motion import MotionUnits, is_motion
from firmware_bridge.conventions.names import understand
from firmware_bridge.conventions.units import MORE, SKIP, Scale, find_sensor, resolve_scales
from firmware_bridge.errors import UserError, unknown
from firmware_bridge.signals import Block, Floats, Signal
from firmware_bridge.transports.port import Packet
from firmware_bridge.wire.clock import Clock
from firmware_bridge.wire.decoder import Decoder, WireSettings

MAX_LINE = 512  # bytes, or 32 a column if that is more
MAX_BANNER = 32  # lines of words before the first sample that are not counted as bad
_LINES_TO_CHANGE = 10
_MOST_PIECES = 8  # notifications of 20 bytes that one line may take
_FASTEST = 1000  # samples a second
# One separator, one line ending, and nothing that would mean something to JSON or to float().
TIDY = bytes.maketrans(b"\r\t ;|[]_", b"\n,,,,()~")
_DIGITS = b"0123456789.-"
_LABEL = re.compile(rb"(?<![^,])([A-Za-z][^,:=]*(?:,[A-Za-z(][^,:=]*)*),?[:=]")
_WORDS = re.compile(rb"[^0-9a-zA-Z\x00-\x1f\x7f-\xff]*(?:[a-zA-Z][ -~]*)?")
_SETTINGS = re.compile(rb"offset|calib|bias", re.IGNORECASE)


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
    headings = (understand(label.decode("latin-1").replace("~", "_"), signal) for label in labels)
    return [heading and heading.channel for heading in headings]


def required(signal: Signal) -> tuple[str, ...]:
    """The channels that no sample lacks. They come first."""
    return tuple(name for name in signal.channels if name not in signal.optional)


def _layout(settings: WireSettings, signal: Signal) -> tuple[list[str], dict[str, Scale]]:
    """The order on a line, and the scales that the preset, the columns' names and the settings give."""
    sensor = find_sensor(settings.preset, signal)
    given = settings.columns or sensor.columns or signal.channels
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
    named = sorted(name for name in columns if name not in (SKIP, MORE, "t"))
    if named not in (sorted(signal.channels), sorted(required(signal))) or columns.count("t") > 1:
        raise UserError(
            f"columns must name each of {', '.join(signal.channels)} once; use {SKIP!r} to skip one"
        )
    scales: dict[str, Scale] = {}
    for layer in (sensor.scales, units, settings.scales):
        scales |= resolve_scales(layer, signal)
    if "t" in scales and (scales["t"].factor < 0 or "t" not in columns):
        raise UserError('the scale of t needs to be positive, and "t" to be among the columns; correct them')
    return columns, scales


class TextDecoder(Decoder):
    """Unless `columns` is set, labels that name every channel give the order on a line.

    A stream may lack the optional channels, as a wrist lacks a gyroscope. One short line may be a damaged
    one, so a stream changes its width only after several lines in a row, which are held until then.
    """

    def __init__(self, settings: WireSettings, signal: Signal, rate: float) -> None:
        columns, scales = _layout(settings, signal)
        self._clock = Clock(scales.get("t", Scale()).factor, rate) if "t" in columns else None
        self._known_units = scales.keys() if is_motion(signal) else None
        self._wanted = [name for name in ("t", *signal.channels) if name in columns]
        super().__init__(settings, signal, rate)
        self._scale_by([scales.get(name, Scale()) for name in signal.channels])
        self._signal, self._by_label = signal, not settings.columns
        self._whole_width = len(signal.channels) + bool(self._clock)
        self._may_be_short = self._by_label and tuple(columns) == signal.channels and bool(signal.optional)
        self._millivolts = CellUnits()
        self._cells = [name for name in PER_CELL["cells"] if name in signal.channels and name not in scales]
        self._rate_unknown = settings.rate is None and not self._clock
        self._origin: float | None = None
        self._open_ended = columns[-1] == MORE
        self._columns = columns[:-1] if self._open_ended else columns
        self._order = [self._columns.index(name) for name in self._wanted]
        self._in_order = columns == self._wanted
        self._longest = max(MAX_LINE, 32 * len(columns))
        self._json = msgspec.json.Decoder(list[list[float]])
        self._positions = lru_cache(maxsize=8)(self._find_positions)

    def reset(self) -> None:
        self._tail = b""
        self._fragment = True  # the line under way began before we listened
        self._overlong = False
        self._banner = MAX_BANNER
        self._announced = False
        self._doubted: list[float] | None = None
        self._width = len(self._wanted)
        self._motion = None if self._known_units is None else MotionUnits(self._known_units)
        self._of_other_width: list[list[float]] = []
        self._last_time: float | None = None

    def decode(self, packets: Sequence[Packet]) -> Block:
        """Edge Impulse's sketches give neither unit nor rate, so their samples are timed as they arrive."""
        block = super().decode(packets)
        if not packets:
            return block
        self._origin = packets[0][0] if self._origin is None else self._origin
        since = packets[0][0] if self._last_time is None else self._last_time
        rows = len(block.samples)
        self._last_time = max(packets[-1][0], since + rows / _FASTEST) if rows else since
        forwarded = self._width < self._whole_width and self._motion and self._motion.found_si
        if not (forwarded and self._rate_unknown and rows):
            return block
        return Block(block.samples, np.linspace(since, self._last_time, rows + 1)[1:] - self._origin)

    def feed(self, data: bytes) -> Block:
        lines = (self._tail + data.translate(TIDY)).split(b"\n")
        tail = lines.pop()
        if lines and (self._fragment or self._overlong):
            self.bad += self._excess(lines.pop(0)) + (not self._fragment)
            self._fragment = self._overlong = False
        if excess := self._excess(tail):
            self.bad += excess
            self._overlong, tail = True, tail[excess * self._longest :]
        self._tail = tail
        if not (lines := list(filter(None, lines))):
            return self._nothing
        rows = self._all_at_once(lines)
        if rows is None:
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
        for name in self._cells:
            column = block.samples[:, self._signal.channels.index(name)]
            column *= self._millivolts.factor(name, column)
        if self._motion and len(block.samples):
            return Block(self._motion.convert(block.samples, 1 / self._rate), block.t)
        return block

    def _excess(self, line: bytes) -> int:
        """An endless line counts as bad over and over, so that noise without newlines is noticed."""
        return (len(line) - 1) // self._longest if line else 0

    def _all_at_once(self, lines: list[bytes]) -> Floats | None:
        """The usual case, sound lines of one shape, in one call to a JSON parser."""
        if self._announced or self._doubted or self._of_other_width:
            return None
        if max(map(len, lines)) > self._longest:
            return None
        text = b"[[%b]]" % b"],[".join(lines)
        labels: tuple[bytes, ...] = ()
        if b":" in lines[0]:
            labels = tuple(_LABEL.findall(lines[0]))
            shape = lines[0].translate(None, _DIGITS)
            if text.translate(None, _DIGITS).count(b"[%b]" % shape) < len(lines) or any(
                label not in shape for label in labels
            ):
                return None
            for label in labels:
                text = text.replace(b"[%b:" % label, b"[").replace(b",%b:" % label, b",")
        try:
            rows = np.array(
                self._json.decode(text.replace(b",,", b",").replace(b",]", b"]").replace(b"[,", b"["))
            )
        except msgspec.DecodeError, ValueError:
            return None
        if len(positions := self._positions(labels, rows.shape[1]) or []) != self._width:
            return None
        self._banner = 0
        if not (positions is self._order and self._in_order):
            rows = rows.take(positions, axis=1)
        if missing := self._whole_width - self._width:
            return np.hstack((rows, np.full((len(rows), missing), math.nan)))
        return rows

    def _one_by_one(self, lines: list[bytes]) -> Floats:
        rows: list[list[float]] = []
        for line in lines:
            if len(line) > self._longest:
                self.bad += self._excess(line) + 1
                continue
            try:
                labels, values = split_line(line)
            except ValueError:
                self._not_a_sample(line)
                continue
            if not (positions := self._positions(labels, len(values))):
                self._not_a_sample(line)
                continue
            row = [values[position] for position in positions]
            if self._doubted and not labels:
                rows += self._by_width(self._doubted)
            # The MPU6050 sketch announces its offsets, then prints them just like an unlabelled sample.
            self._doubted = row if self._announced and not labels else None
            if not self._doubted:
                rows += self._by_width(row)
            self._announced, self._banner = False, 0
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
        if words and _SETTINGS.search(line):
            self._announced, self._doubted = True, None
        if words and self._banner:
            self._banner -= 1
        elif line.strip(b","):
            self.bad += 1

    def _fits(self, count: int) -> bool:
        return count == len(self._columns) or (self._open_ended and count > len(self._columns))

    def _find_positions(self, labels: tuple[bytes, ...], count: int) -> list[int] | None:
        short = required(self._signal) if self._may_be_short else ()
        if self._by_label and len(labels) == count:
            channels = labelled(labels, self._signal)
            for wanted in filter(None, (self._wanted, short)):
                if all(channels.count(name) == 1 for name in wanted):
                    return [channels.index(name) for name in wanted]
            if any(found not in (None, name) for found, name in zip(channels, self._columns, strict=False)):
                return None
        elif len(labels) == 1 and _SETTINGS.search(labels[0]):
            return None
        if short and count == len(short):
            return self._order[:count]
        return self._order if self._fits(count) else None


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
