"""A file of any supported kind as pieces of text, each a whole number of lines."""

import csv
import gzip
import io
import warnings
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from firmware_bridge.errors import UserError, unknown

PIECE = 1 << 18  # characters; also the longest line


def read_pieces(path: Path, sheet: str | None) -> Generator[str, None, None]:
    kind = path.suffix.lower()
    if kind in (".xls", ".ods", ".numbers", ".zip", ".parquet"):
        raise UserError(f"cannot read {kind} files such as {path}; save it as CSV or .xlsx")
    try:
        yield from _workbook_pieces(path, sheet) if kind in (".xlsx", ".xlsm") else _text_pieces(path)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise UserError(f"{path} is not a sound .gz file ({error}); copy or compress it again") from None
    except OSError as error:
        raise UserError(
            f"cannot read {path} ({error.strerror}); check the path and its permissions"
        ) from None


def _text_pieces(path: Path) -> Iterator[str]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        while piece := file.read(PIECE):
            rest = file.readline(PIECE)
            if piece.count("\0", 0, 64) > 1:
                raise UserError(f"{path} is not UTF-8 text; save it as CSV in UTF-8")
            if '"' in piece:  # a quoted cell may hold line breaks
                quotes = piece.count('"')
                while (quotes + rest.count('"')) % 2 and len(rest) < 4096 and (line := file.readline(PIECE)):
                    rest += line
            if len(rest) >= PIECE:
                raise UserError(
                    f"{path} has a line of over {PIECE} characters; give a table, a sample a line"
                )
            yield piece + rest


def _workbook_pieces(path: Path, name: str | None) -> Iterator[str]:
    try:
        import openpyxl
    except ModuleNotFoundError:
        raise UserError(
            f"reading {path} needs openpyxl; install the train extra, or save it as CSV"
        ) from None
    try:
        with warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(workbook):
            rows = _sheet(workbook, path, name).values
            while batch := list(islice(rows, 2048)):
                text = io.StringIO()
                csv.writer(text, delimiter="\t", lineterminator="\n").writerows(batch)
                yield text.getvalue()
    except (UserError, OSError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise UserError(f"{path} is not a sound workbook ({error}); save it again, or as CSV") from None


def _sheet(workbook: Any, path: Path, name: str | None) -> Any:
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs write wrong ones, which would cut the table short
    if name is not None:
        if name not in workbook.sheetnames:
            raise unknown(f"sheet in {path}", name, workbook.sheetnames)
        return workbook[name]
    tables = [
        sheet
        for sheet in workbook.worksheets
        if sum(sum(isinstance(cell, int | float) for cell in row) > 1 for row in islice(sheet.values, 50)) > 4
    ]
    if len(tables) > 1:
        titles = ", ".join(repr(sheet.title) for sheet in tables)
        raise UserError(f"{path} has data on the sheets {titles}; choose one with --sheet")
    return tables[0] if tables else workbook.worksheets[0]
