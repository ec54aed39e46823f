"""A table of labelled intervals: file, start, end, label."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from firmware_bridge.conventions.names import bare
from firmware_bridge.conventions.times import DAY, iso_seconds
from firmware_bridge.conventions.units import SPREADSHEET_DAYS
from firmware_bridge.errors import UserError
from firmware_bridge.recordings.files import read_pieces
from firmware_bridge.recordings.table import split_lines
from training.datasets.recording import Span

_HEADINGS = {
    "file": ("file", "filename", "recording", "path"),
    "start": ("start", "starts", "starttime", "starttimes", "begin", "from", "onset"),
    "end": ("end", "ends", "endtime", "endtimes", "stop", "to", "offset"),
    "label": ("label", "class", "kind", "event", "activity"),
}
_DATED = 1e8  # seconds; a later time is a date, and an earlier one counts from some start
_TOTAL = "total"  # begins a spreadsheet's row of sums, unless a recording or a label is called so


class Intervals:
    """Times are the recording's own, in seconds or as ISO dates, or else seconds from its start."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._spans: dict[str, list[Span]] = {}
        for file, span in _rows(path):
            self._spans.setdefault(_key(file), []).append(span)
        self._unused = {(file, span) for file, spans in self._spans.items() for span in spans}
        self._matched: dict[str, Path] = {}

    def spans(self, recording: Path, start: float, end: float) -> tuple[Span, ...]:
        parts = _key(recording.resolve().as_posix()).split("/")
        endings = (
            "/".join(parts[at:]) for at in range(len(parts) + 1)
        )  # the last, "", is a row with no file
        if (file := next((ending for ending in endings if ending in self._spans), None)) is None:
            return ()
        if self._matched.setdefault(file, recording) != recording:
            raise UserError(
                f"{self._path} could mean {self._matched[file]} or {recording}; give the folder too"
            )
        found = []
        for span in self._spans[file]:
            shift = start if start > _DATED and span.end < _DATED else 0.0
            if shift and start - DAY <= _as_date(span.start) <= _as_date(span.end) <= end + DAY:
                raise UserError(
                    f"{self._path}: {span.start:g} looks like a spreadsheet's day; give ISO dates"
                )
            if span.start + shift <= end and span.end + shift >= start:
                found.append(Span(max(span.start + shift, start), min(span.end + shift, end), span.label))
                self._unused.discard((file, span))
        return tuple(found)

    def check_used(self, *, everything: bool) -> None:
        """An interval that labels nothing is a mistake that would silently turn an event into normal data."""
        for file, span in sorted(self._unused):
            if file in self._matched:
                raise UserError(
                    f"{self._path}: {span.start:g} to {span.end:g} lies outside {self._matched[file]}; "
                    "give seconds on the recording's own clock"
                )
            if file != _TOTAL and (everything or not self._matched):
                raise UserError(f"{self._path} names {file!r}, which is not among the recordings; correct it")


def _as_date(days: float) -> float:
    return days * SPREADSHEET_DAYS.factor + SPREADSHEET_DAYS.offset


def _key(file: str) -> str:
    path = PurePosixPath(file.replace("\\", "/").lower().removesuffix(".gz"))
    return str(path.with_suffix("") if path.suffix[1:].isalpha() else path) if file else ""


def _rows(path: Path) -> Iterator[tuple[str, Span]]:
    lines = "".join(read_pieces(path)).splitlines()
    first, delimiter, places = _header(path, lines)
    width = lines[first - 1].count(delimiter) + 1
    for number, row in enumerate(split_lines(lines[first:], delimiter, path), first + 1):
        cells = {name: row[at].strip() if at < len(row) else "" for name, at in places.items()}
        is_header_or_units = bare(cells["end"]) in (*_HEADINGS["end"], "s", "sec", "seconds")
        if not (cells["start"] or cells["end"]) or row[0].startswith("#") or is_header_or_units:
            continue
        if delimiter == "," and re.search(r"\b[1-9]\d{0,2},\d{3}\b", f"{cells['start']} {cells['end']}"):
            raise UserError(f"{path}, line {number}: a comma in its times may mark thousands; leave it out")
        try:
            span = _span(cells, row[width:])
        except UserError as error:
            if bare(row[0]) != _TOTAL:
                raise UserError(f"{path}, line {number}: {error}") from None
        else:
            if bare(row[0]) != _TOTAL or cells.get("file") != "":
                yield cells.get("file", ""), span


def _span(cells: dict[str, str], beyond_headings: list[str]) -> Span:
    try:
        start, end = _seconds(cells["start"]), _seconds(cells["end"])
    except ValueError:
        raise UserError("cannot read its times; give seconds or ISO dates") from None
    if not start <= end:
        raise UserError("the interval ends before it starts; correct it")
    if cells.get("label") == "":
        raise UserError("the interval has no label; give it one")
    if any(beyond_headings):
        raise UserError("its cells do not match the headings; correct it")
    return Span(start, end, cells.get("label", "1"))


def _header(path: Path, lines: list[str]) -> tuple[int, str, dict[str, int]]:
    """The line after the header, the delimiter, and each known column's place."""
    for number, line in enumerate(lines[:128], 1):
        for delimiter in ",;\t|":
            cells = [bare(cell) for cell in line.split(delimiter)]
            places = {
                name: at for at, cell in enumerate(cells) for name in _HEADINGS if cell in _HEADINGS[name]
            }
            if {"start", "end"} <= places.keys():
                return number, delimiter, places
    raise UserError(
        f"{path} has no header for its intervals; begin it with file,start,end,label (in seconds)"
    )


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(seconds := float(text.replace(",", "."))):
            return seconds
    return iso_seconds(text)
