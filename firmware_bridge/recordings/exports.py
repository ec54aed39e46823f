"""Files in their makers' own shapes, each opened as a plain table. The start of its text says whose it is."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, zip_longest

import msgspec

from firmware_bridge.conventions.times import iso_seconds
from firmware_bridge.errors import UserError
from firmware_bridge.recordings.files import File, as_text, read_pieces
from firmware_bridge.recordings.history import HISTORY, HistoryTable, sorted_on_disk
from firmware_bridge.recordings.layout import PLAIN, Layout
from firmware_bridge.recordings.table import TextTable, split_lines

MAX_JSON = 16 << 20  # characters; JSON is read whole
_START = 4096  # characters that the patterns are tried on

_JSON = r"\A\s*(\{|\[\s*\{)"
_DATE = r"20\d\d-[01]\d-[0-3]\d[ T][0-2]\d:[0-5]\d:[0-5]\d"
_EMPATICA = (
    rf'(?m)^"?(\d{{10}}|{_DATE})(?:[.,]0+)?(?:\W+\1(?:[.,]0+)?){{2}}\W+([1-9]\d{{0,2}})\b.*\b\2\b.*\b\2\b.*'
)
_LEAFSPY = r"(?m)^.*Pack Volts\W+Pack Amps\W+Max CP mV"
_VRM = r'(?m)^.*?([,;\t])"?[^,;\t\n]+ \[\d+\].*\n"?[^,;\t\n]* \(([+-])(\d\d):(\d\d)\)'

_LEAFSPY_SPARE_FIELDS = 16  # its rows may have more fields than its header names
_BALANCING_MARK = re.compile(r"-(?<![\w/.]-)(?=[1-4]\d\d\d\b)")


class _EdgeImpulsePayload(msgspec.Struct):
    interval_ms: float
    sensors: list[dict[str, str]]  # each one's name and units
    values: list[list[float] | float]  # a lone sensor's rows are bare numbers


class _EdgeImpulseFile(msgspec.Struct):
    payload: _EdgeImpulsePayload


def _open_edge_impulse(file: File, pieces: Iterator[str], _: re.Match[str]) -> TextTable:
    """Its data acquisition format is one JSON object, with an interval and rows of values."""
    text = ""
    for piece in pieces:
        if len(text := text + piece) > MAX_JSON:
            raise UserError(f"{file} is JSON of over {MAX_JSON >> 20} MB; export it as CSV")
    try:
        payload = msgspec.json.decode(text, type=_EdgeImpulseFile).payload
        documented = Layout(rate=1000 / payload.interval_ms)
    except (msgspec.DecodeError, RecursionError, ZeroDivisionError) as error:
        raise UserError(
            f"{file} is JSON, but not Edge Impulse's ({error}); export it as CSV, "
            "or if it holds a message a line, end its name in .jsonl"
        ) from None
    headings = [
        f"{each.get('name')} ({each.get('units', '')})".removesuffix(" (N/A)") for each in payload.sensors
    ]
    rows = (row if isinstance(row, list) else [row] for row in payload.values)
    return TextTable(file, as_text(chain([headings], rows)), documented)


def _open_empatica(file: File, pieces: Iterator[str], start: re.Match[str]) -> TextTable:
    """An E4's ACC.csv has a row of start times, a row of rates, then counts of 1/64 g."""
    began, rate = start.groups()
    counts = "\n" * start[0].count("\n") + next(pieces)[len(start[0]) :]  # the lines keep their numbers
    origin = float(began) if began.isdecimal() else iso_seconds(began)
    table = TextTable(file, chain([counts], pieces), Layout(rate=int(rate), scales={"accel": "1/64"}), origin)
    table.headings = ["ax", "ay", "az"]
    return table


def _open_leafspy(file: File, pieces: Iterator[str], _: re.Match[str]) -> TextTable:
    """A Nissan Leaf's log. A minus before a cell's millivolts is no sign: the cell is being balanced."""
    unmarked = (_BALANCING_MARK.sub("", piece) for piece in pieces)
    table = TextTable(file, unmarked, Layout(charging="negative", scales={"soc": 1e-4}))
    table.headings += [""] * _LEAFSPY_SPARE_FIELDS
    return table


def _open_vrm(file: File, pieces: Iterator[str], start: re.Match[str]) -> TextTable:
    """Victron's export has a row each of devices, quantities and units, then rows in local time."""
    delimiter, sign, hours, minutes = start.groups()
    lines = (line for piece in pieces for line in piece.splitlines() if line)
    header = [next(split_lines([next(lines, "")], delimiter, file), [])[1:] for _ in range(3)]
    headings, device = ["t"], ""
    for named, quantity, unit in zip_longest(*header, fillvalue=""):
        device = named or device  # a spreadsheet may name a device only over its first column
        headings.append(f"{device} {quantity} ({unit})" if unit else f"{device} {quantity}")
    # The portal may put the newest row first. Dates that a spreadsheet has respelt stay in their order.
    ordered = sorted_on_disk((line[:20] if re.match(r'"?\d{4}-', line) else "", line, None) for line in lines)
    rows = split_lines((line for _, line, _ in ordered), delimiter, file)
    ahead = int(hours) * 3600 + int(minutes) * 60
    text = as_text(chain([headings], rows), delimiter)
    return TextTable(file, text, origin=ahead if sign == "-" else -ahead)


# Shapes that are no plain table. Each opener is given the text from its pattern's match on, and that match.
_OPENERS: dict[str, Callable[[File, Iterator[str], re.Match[str]], TextTable]] = {
    _JSON: _open_edge_impulse,
    _EMPATICA: _open_empatica,
    HISTORY: HistoryTable,
    _LEAFSPY: _open_leafspy,
    _VRM: _open_vrm,
}
# Plain tables that leave out something which their makers document.
_DOCUMENTED = {
    r"(?m)^\W*time\W+seconds_elapsed\b": Layout(scales={"gyro": "rad/s"}),  # Sensor Logger
    r"(?s)\A//.*\bSampleTimeFine\b": Layout(scales={"t": 1e-4, "gyro": "rad/s"}),  # Xsens MT Manager
    r"\bSampleTimeFine\b": Layout(scales={"t": "us"}),  # Xsens DOT
    r"\bgFx\W+gFy\W+gFz\b": Layout(  # Physics Toolbox, whose `ax` lacks gravity
        columns={"ax": "gFx", "ay": "gFy", "az": "gFz"}, scales={"gyro": "rad/s"}
    ),
}


@contextmanager
def open_table(file: File, sheet: str | None = None) -> Iterator[TextTable]:
    with closing(read_pieces(file, sheet)) as pieces:
        first = next(pieces, "")
        for pattern, opener in _OPENERS.items():
            if found := re.search(pattern, first[:_START]):
                yield opener(file, chain([first[found.start() :]], pieces), found)
                return
        layouts = (layout for pattern, layout in _DOCUMENTED.items() if re.search(pattern, first[:_START]))
        yield TextTable(file, chain([first], pieces), next(layouts, PLAIN))
