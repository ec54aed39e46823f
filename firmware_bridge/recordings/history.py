"""Home Assistant's history and InfluxDB's exports, which have a row for each value, as a row for each moment.

Values that come together make one row, as they do from a gateway. Home Assistant records only changes, and
records `unavailable` too, so its values stand until the next. InfluxDB's stand for a quarter of an hour.
"""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from math import inf, nan
from typing import Any
from unicodedata import normalize

import numpy as np

from firmware_bridge.conventions.times import date_reader, epoch_factor
from firmware_bridge.errors import UserError
from firmware_bridge.gateways.battery import LONGEST_ROUND, QUIET
from firmware_bridge.gateways.latest import HOLD_ON_CHANGE
from firmware_bridge.recordings.files import File, as_text
from firmware_bridge.recordings.numbers import is_number
from firmware_bridge.recordings.table import CellReader, Readers, TextTable, split_lines
from firmware_bridge.signals import Floats

HISTORY = r"(?im)^(?=.*\b(entity.id|_field)\b)(?=.*\b(?:state|_?value)\b).*?([,;\t]).*"
MAX_SERIES = 2000
_TIMES = ("last_changed", "last_updated", "_time", "time")  # each of these lists has the best first
_VALUES = ("_value", "value", "state")
_NOT_TAGS = {"", "result", "table", "_start", "_stop", "_time", "_value", "_field", "_measurement"}
_ROWS_A_PIECE = 1000

type _Value = tuple[float, int, float | None]  # a value's time, its series' column, and its number


class HistoryTable(TextTable):
    """A column for each series. Only the series that are read make rows, so other devices add none."""

    def __init__(self, file: File, pieces: Iterator[str], start: re.Match[str]) -> None:
        self.path = file
        self._hold = inf if "entity" in start[0].lower() else HOLD_ON_CHANGE
        self._columns = {"t (s)": 0}  # by the series' name
        self._examples = {0: 0.0}  # by column
        lines = (line for piece in pieces for line in piece.splitlines())
        values = sorted_on_disk(self._values(split_lines(lines, start[2], file)))
        self._ordered = chain(list(islice(values, 1)), values)  # to give the first, it has seen every series
        if len(self._columns) == 1:
            raise UserError(f"{file} holds no values with a time; export a period that has readings")
        example = [self._examples.get(column, 0) for column in self._columns.values()]
        super().__init__(file, as_text([["t (s)"], example[:1]]))
        self.headings, self.examples = list(self._columns), [list(map(str, example))]

    def read(self, columns: Sequence[int], readers: Readers) -> Iterator[Floats]:
        places = {column: place for place, column in enumerate(dict.fromkeys([0, *columns]))}
        wanted = ((t, places[column], value) for t, column, value in self._ordered if column in places)
        rows = _rounds(wanted, len(places), self._hold)
        while len(piece := np.array(list(islice(rows, _ROWS_A_PIECE)), float)):
            for column in readers.keys() - {0}:
                piece[:, places[column]] = [readers[column](f"{each:g}") for each in piece[:, places[column]]]
            yield piece[:, [places[column] for column in columns]]

    def _values(self, rows: Iterable[list[str]]) -> Iterator[_Value]:
        """InfluxDB may begin a new header for each series."""
        header: list[str] = []
        time = value = 0
        seen: dict[tuple[str, ...], int] = {}  # the column for a row's other cells
        read_time: CellReader | None = None
        for line, row in enumerate(rows, 1):
            if not any(row) or row[0].startswith("#"):
                continue
            if not header or time >= len(row) or not row[time][:1].isdigit():  # a header, a total or a note
                words = [cell.strip().lower().replace(" ", "_") for cell in row]
                times, values = ([words.index(n) for n in names if n in words] for names in (_TIMES, _VALUES))
                if times and values:
                    header, time, value, seen = words, times[0], values[0], {}
                elif not header:
                    raise UserError(f"{self.path} has no column {' or '.join(_TIMES)}; export it again")
                continue
            try:
                read_time = read_time or _time_reader(row[time])
                t, number = read_time(row[time]), _number(row[value])
            except (ValueError, IndexError) as error:
                cause = error if isinstance(error, UserError) else "cannot read its time"
                raise UserError(
                    f"{self.path}, line {line}: {cause}; use the file as it was exported"
                ) from None
            row[time] = row[value] = ""
            if (column := seen.get(key := tuple(row))) is None:
                seen = seen if len(seen) < MAX_SERIES else {}
                column = seen[key] = self._columns.setdefault(_series_name(header, row), len(self._columns))
                if column > MAX_SERIES:
                    raise UserError(f"{self.path} has over {MAX_SERIES} series; export the pack's alone")
            if number and column not in self._examples:
                self._examples[column] = number
            yield t, column, number


def sorted_on_disk(rows: Iterable[tuple[Any, Any, Any]]) -> Iterator[tuple[Any, Any, Any]]:
    """By their first item. SQLite keeps a database with no name in a temporary file once it grows."""
    try:
        with closing(sqlite3.connect("")) as database:
            database.execute("CREATE TABLE rows (first, second, third)")
            database.executemany("INSERT INTO rows VALUES (?, ?, ?)", rows)
            yield from database.execute("SELECT * FROM rows ORDER BY first, rowid")
    except sqlite3.OperationalError as error:
        raise UserError(f"cannot sort the export ({error}); set TMPDIR to a folder with room") from None


def _time_reader(example: str) -> CellReader:
    if is_number(example):
        return lambda text: float(text) * epoch_factor(float(text))
    return date_reader([example])


def _number(text: str) -> float | None:
    try:
        return float(normalize("NFKC", text).replace(",", "."))
    except ValueError:
        return None  # `unavailable`, or the state of something that is no sensor


def _series_name(header: list[str], cells: list[str]) -> str:
    """Such as `bms shed cell 7 voltage`: a tag that is a number keeps its key, and comes last."""
    row = {key: normalize("NFKC", cell).strip().lower() for key, cell in zip(header, cells, strict=False)}
    if "entity_id" in row:
        words = [row["entity_id"]]
    else:
        tags = {key: text for key, text in row.items() if key not in _NOT_TAGS}
        words = [row.get("_measurement", ""), *(text for text in tags.values() if not text.isdecimal())]
        words += [f"{key} {text}" for key, text in tags.items() if text.isdecimal()]
    name = " ".join(filter(None, [*words, row.get("_field")]))
    return re.sub(r"(/state|/value)?( value)?$", "", name)  # these endings say nothing


def _rounds(values: Iterable[_Value], width: int, hold: float) -> Iterator[list[float | None]]:
    """Rows that begin with their time. One ends when a series comes again, at a pause, or at a limit."""
    latest: list[float | None] = [nan] * width
    since = [0.0] * width
    began, last, fresh = 0.0, 0.0, set[int]()
    for t, column, value in chain(values, [(inf, 0, None)]):
        if fresh and (column in fresh or t - last >= QUIET or t - began >= LONGEST_ROUND):
            latest[0] = since[0] = began
            yield [each if began - at <= hold else None for each, at in zip(latest, since, strict=True)]
            fresh.clear()
        if not fresh:
            began = t
        last = t
        latest[column], since[column] = value, t
        fresh.add(column)
