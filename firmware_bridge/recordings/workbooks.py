"""A sheet of an .xlsx workbook as rows. A small file can unpack to a vast one, so it is measured first."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import IO, Any
from zipfile import ZipFile

from firmware_bridge.errors import UserError, unknown

MAX_UNPACKED = 1 << 30  # bytes in all
MAX_PACKING = 100  # times its own size, once past _MOST_HELD_BYTES; a table of numbers packs ten times
MAX_ROWS = 1 << 20  # Excel's own limit
MAX_ROW_BYTES = 1 << 20
_SHEET = re.compile(r"worksheets/[^/]*\.xml$")
_UNREAD = re.compile("media/|drawings/|charts/|embeddings/|externalLinks/|pivotCache/|calcChain|comments")
# openpyxl reads a sheet a row at a time. It holds any other part whole, at some hundred bytes for each tag.
_MOST_HELD_BYTES = 32 << 20
_MOST_HELD_TAGS, _MOST_TEXT_TAGS = 200_000, 1_000_000
_LONGEST_CELL = 500  # characters; many cells can share one long text
_ROW = re.compile(rb"""row\b(?<=[</:]row)(?:[^<>]{0,400}?\br=["'](\d+))?""")
_FAR_COLUMN = re.compile(rb"""r=["'][C-Z][A-Z][A-Z]\d""")  # past BZZ, the 2,054th


def workbook_rows(file: IO[bytes], name: object, sheet: str | None) -> Iterator[list[object]]:
    try:
        import openpyxl
    except ModuleNotFoundError:
        raise UserError(
            f"reading {name} needs openpyxl; install the train extra, or save it as CSV"
        ) from None
    try:
        with ZipFile(file) as archive:
            if excess := _excess(archive):
                raise UserError(f"{name} has {excess}; save the table alone, or as CSV")
        with warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(workbook):
            for row in _choose_sheet(workbook, name, sheet).values:
                yield [cell[:_LONGEST_CELL] if type(cell) is str else cell for cell in row]
    except UserError, OSError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise UserError(f"{name} is not a sound workbook ({error}); save it again, or as CSV") from None


def _excess(archive: ZipFile) -> str | None:
    """The limit that a workbook is past, if any."""
    parts = [part for part in archive.infolist() if not _UNREAD.search(part.filename)]
    unpacked, packed = sum(part.file_size for part in parts), sum(part.compress_size for part in parts)
    if unpacked > min(MAX_UNPACKED, _MOST_HELD_BYTES + MAX_PACKING * packed):
        return f"over {MAX_UNPACKED >> 30} GB when unpacked, or over {MAX_PACKING} times its own size"
    for part in parts:
        if not _SHEET.search(part.filename):
            most_tags = _MOST_TEXT_TAGS if "sharedStrings" in part.filename else _MOST_HELD_TAGS
            if part.file_size > _MOST_HELD_BYTES or archive.read(part).count(b"<") > most_tags:
                return "too many different texts or styles"
        else:
            with archive.open(part) as content:
                if excess := _sheet_excess(content):
                    return excess
    return None


def _sheet_excess(content: IO[bytes]) -> str | None:
    tail, rows = b"", 0.0
    while chunk := content.read(MAX_ROW_BYTES):
        numbers = _ROW.findall(tail + chunk)
        rows += len(numbers) / 2  # a row has an opening and a closing tag
        if rows > 1.01 * MAX_ROWS or any(float(number) > MAX_ROWS for number in numbers if number):
            return f"rows past number {MAX_ROWS:,}"
        if _FAR_COLUMN.search(tail + chunk) or (not numbers and len(chunk) == MAX_ROW_BYTES):
            return "a row of over 2,054 columns or 1 MB"
        tail = chunk[chunk.rfind(b"<") :][-500:]
    return None


def _choose_sheet(workbook: Any, name: object, wanted: str | None) -> Any:
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs write wrong ones, which would cut the table short
    if wanted is not None:
        if wanted not in workbook.sheetnames:
            raise unknown(f"sheet in {name}", wanted, workbook.sheetnames)
        return workbook[wanted]
    tables = [sheet for sheet in workbook.worksheets if _holds_numbers(sheet)]
    if len(tables) > 1:
        titles = ", ".join(repr(sheet.title) for sheet in tables)
        raise UserError(f"{name} has data on the sheets {titles}; choose one with --sheet")
    return tables[0] if tables else workbook.worksheets[0]


def _holds_numbers(sheet: Any) -> bool:
    counts = [sum(isinstance(cell, int | float) for cell in row) for row in islice(sheet.values, 50)]
    return sum(count > 1 for count in counts) > 4
