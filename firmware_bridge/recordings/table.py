"""A table of text: its delimiter, its header, and its columns as numbers."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice, repeat
from statistics import median_high

import numpy as np

from firmware_bridge.conventions.units import is_unit
from firmware_bridge.errors import UserError
from firmware_bridge.recordings.files import File
from firmware_bridge.recordings.layout import PLAIN, Layout
from firmware_bridge.recordings.numbers import NumberFormat, is_number, plain_grid
from firmware_bridge.signals import Floats

type CellReader = Callable[[str], float]
type Readers = Mapping[int, CellReader]  # by column, for those that hold something other than numbers

_SUMMARY = re.compile(r'^[ "]*(total|sum|average|mean)\b.*', re.IGNORECASE | re.MULTILINE)
_TAIL = 8192  # characters in which a row of totals is looked for
_FIRST_CELLS = 20
_HEAD = 128  # lines in which the header must lie


class NoSamples(UserError):
    """A file has no row of numbers."""


class TextTable:
    """Title rows, empty rows, comments, repeated headers and a row of units may stand around the data."""

    def __init__(
        self, path: File, pieces: Iterator[str], documented: Layout = PLAIN, origin: float = 0
    ) -> None:
        """`documented` is what the file's maker says of it, and `origin` is added to its times."""
        self.path, self.documented, self.origin = path, documented, origin
        self.date_and_time: tuple[int, int] | None = None  # two columns that are read as one
        self._pieces = pieces
        self._first = next(self._pieces, "").split("\n")
        head = self._first[:_HEAD]
        self._delimiter = _find_delimiter([line for line in head if re.search(r"\d", line)][-8:], path)
        comment_marks = "#" if self._delimiter == "\t" else "#% "  # the header may stand in a comment
        rows = [list(map(str.strip, next(self._split([line.lstrip(comment_marks)]), []))) for line in head]
        self.headings, self._start = _find_header(rows, head)
        self.examples = [
            row
            for row, line in zip(rows[self._start :], head[self._start :], strict=True)
            if any(map(is_number, row[:64])) and not line.startswith("#")
        ]
        if not self.examples:
            raise NoSamples(
                f"{path} holds no rows of numbers; give a recording with a header and a sample a line"
            )
        self._cells_a_row = Counter(map(len, self.examples)).most_common(1)[0][0]

    @property
    def width(self) -> int:
        usual = (row for row in self.examples if len(row) == self._cells_a_row)
        return len(self.headings) or max(len(_trimmed(row)) for row in usual)

    def column(self, index: int, everything: bool = False) -> list[str]:
        """A column's first cells that are not empty: a few, or all that have been read so far."""
        rows = self._split(self._first[self._start :]) if everything else self.examples
        return [row[index].strip() for row in rows if index < len(row) and row[index].strip()]

    def first_numbers(self, index: int) -> list[float]:
        """Those of a column's first few cells that are plainly numbers."""
        cells = list(islice(filter(is_number, self.column(index)), _FIRST_CELLS))
        with suppress(ValueError):
            return list(map(NumberFormat(cells, self._delimiter).read, cells))
        return []

    def read(self, columns: Sequence[int], readers: Readers) -> Iterator[Floats]:
        """Pieces of rows by `columns`."""
        numeric = [index for index in columns if index not in readers]
        numbers = NumberFormat((cell for index in numeric for cell in self.column(index)), self._delimiter)
        rows_begin_with_words = any(cell[0].isalpha() for cell in self.column(0)[:1])
        line = self._start + 1
        for text in chain(["\n".join(self._first[self._start :])], self._pieces):
            if not rows_begin_with_words:  # then a word at the start of one of the last lines marks a total
                cut = text.rfind("\n", 0, -_TAIL) + 1
                text = text[:cut] + _SUMMARY.sub("", text[cut:])
            if re.search("[0-9]", text):
                rows = self._at_once(text, columns, readers, numbers)
                if rows is None:
                    rows = np.array(list(self._row_by_row(text, line, columns, readers, numbers)))
                if len(rows):
                    yield rows
            line += text.count("\n")

    def _at_once(
        self, text: str, columns: Sequence[int], readers: Readers, numbers: NumberFormat
    ) -> Floats | None:
        """The quick way, for a piece of whole, plain rows. None if any line needs a closer look."""
        most_cells = self.width if self.headings else self.width + 1  # a line may end with its delimiter
        if self.date_and_time or self._cells_a_row > most_cells or "#" in text:
            return None
        if numbers.comma:
            if readers or self._delimiter == "," or "." in text:
                return None
            text = text.replace(",", ".")
        few_unused = self._cells_a_row <= 4 * len(columns)  # a grid reads every column, wanted or not
        if self._delimiter and few_unused and not readers:
            grid = plain_grid(text, self._delimiter, self._cells_a_row)
            if grid is not None and max(columns) < self._cells_a_row:
                return grid[:, columns]
        converters: dict[int | str, CellReader] = dict(readers.items())
        with suppress(ValueError):
            rows: Floats = np.loadtxt(
                text.split("\n"),
                delimiter=self._delimiter,
                usecols=columns,
                converters=converters,
                comments=None,
                quotechar='"',
                ndmin=2,
            )
            cells = text.count(self._delimiter) + len(rows) if self._delimiter else len(text.split())
            if cells == len(rows) * self._cells_a_row:
                return rows
        return None

    def _row_by_row(
        self, text: str, first_line: int, columns: Sequence[int], readers: Readers, numbers: NumberFormat
    ) -> Iterator[list[float]]:
        width = self.width
        numeric = [index for index in columns if index not in readers]
        each_reader = [(index, readers.get(index, numbers.read)) for index in columns]
        for line, row in enumerate(self._split(text.split("\n")), first_line):
            filled = len(_trimmed(row))
            if not filled or row[0].lstrip().startswith("#"):
                continue
            row += [""] * (width - len(row))
            if self.date_and_time:
                date, time = self.date_and_time
                row[date] = row[time].strip() and f"{row[date]} {row[time].strip()}"
            if filled > width and self.headings:
                raise UserError(
                    f"{self.path}, line {line}: {filled} values under {width} headings; "
                    "correct the line, or quote any commas inside values"
                )
            values = []
            for index, reader in each_reader:
                try:
                    values.append(reader(row[index]))
                except ValueError as error:
                    if _SUMMARY.match(row[0]) or not any(re.match(r"\W*\d", row[other]) for other in numeric):
                        break  # a total, a note, or the header again
                    where = f"{self.path}, line {line}, column {index + 1}"
                    if isinstance(error, UserError):
                        raise UserError(f"{where}: {error}") from None
                    fix = "correct or empty it" if index in numeric else "correct it, or give --time-format"
                    raise UserError(f"{where}: cannot read {row[index][:40]!r}; {fix}") from None
            else:
                yield values

    def _split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return split_lines(lines, self._delimiter, self.path)


def split_lines(lines: Iterable[str], delimiter: str | None, path: File) -> Iterator[list[str]]:
    """Each line's cells. A delimiter of None stands for runs of spaces."""
    try:
        if delimiter:
            yield from csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        else:
            yield from map(str.split, lines)
    except csv.Error as error:
        raise UserError(f"{path} is not a table ({error}); look for a quote that is left open") from None


def _trimmed(row: list[str]) -> list[str]:
    end = len(row)
    while end and not row[end - 1].strip():
        end -= 1
    return row[:end]


def _find_delimiter(lines: list[str], path: File) -> str | None:
    """The one that yields the most numbers."""

    def numbers(delimiter: str | None) -> float:
        rows = [next(split_lines([line[:2000]], delimiter, path), []) for line in lines]
        whole = sum(is_number(cell) for row in rows if len(row) > 1 for cell in row)
        return whole / 2 if delimiter is None else whole  # padded cells and dates hold spaces too

    best = max(("\t", ";", ",", "|", None), key=numbers)
    return best if numbers(best) else ","


def _find_header(rows: list[list[str]], lines: list[str]) -> tuple[list[str], int]:
    """The headings, none if there is no header, and the line at which the data begins.

    The data begins at the first row with about as many numbers as the later ones. The header is the wordiest
    row above that, or the last but one if the last holds units.
    """
    numbers = [sum(map(is_number, row[:32])) for row in rows]
    words = [sum(map(bool, row[:32])) - count for row, count in zip(rows, numbers, strict=True)]
    usual = median_high([count for count in numbers if count][-9:] or [1])
    data = (at for at, count in enumerate(numbers) if count > usual / 2 and not lines[at].startswith("#"))
    first = next(data, len(rows))
    named = [at for at in range(first) if words[at] >= max(min(2, usual), numbers[at] + 1)]
    if not named:
        return [], first
    last = named[-1]
    holds_units = sum(map(is_unit, rows[last][:32])) >= words[last] / 3
    if holds_units and last - 1 in named and words[last - 1] >= words[last]:
        units = [cell.strip("()[]- ") for cell in rows[last]]
        pairs = zip(rows[last - 1], chain(units, repeat("")), strict=False)
        return [f"{name} ({unit})" if unit and name[-1:] != ")" else name for name, unit in pairs], last + 1
    header = max(reversed(named), key=lambda at: min(words[at], usual))
    return rows[header], header + 1
