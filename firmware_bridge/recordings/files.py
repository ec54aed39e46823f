"""A file of any supported kind as pieces of text that end with a line, so that memory stays fixed."""

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.recordings.workbooks import workbook_rows

_PIECE = 1 << 18  # characters; also the longest line
MAX_EMPTY_LINES = 1 << 21  # twice what a spreadsheet can leave under its table
_SHORT_LINE = 64  # characters; a longer line counts as several

File = Path | zipfile.Path


def read_pieces(path: File, sheet: str | None = None) -> Generator[str]:
    kind = Path(path.name).suffix.lower()
    if kind in (".xls", ".ods", ".numbers", ".zip", ".parquet"):
        raise UserError(f"cannot read {kind} files such as {path}; save it as CSV or .xlsx")
    try:
        with path.open("rb") as file:
            if kind in (".xlsx", ".xlsm"):
                yield from _limit_empty_lines(as_text(workbook_rows(file, path, sheet), "\t"), path)
            else:
                yield from _limit_empty_lines(_text(file, path), path)
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(f"cannot unpack {path} ({error}); copy or compress it again") from None
    except OSError as error:
        raise UserError(
            f"cannot read {path} ({error.strerror}); check the path and its permissions"
        ) from None


def as_text(rows: Iterable[Iterable[object]], delimiter: str = ",") -> Iterator[str]:
    writer = csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator="\n")
    for row in rows:
        writer.writerow(row)
        if text.tell() > _PIECE:
            yield text.getvalue()
            text.truncate(text.seek(0))
    yield text.getvalue()


def _limit_empty_lines(pieces: Iterable[str], path: File) -> Iterator[str]:
    """A small packed file can hold endless empty lines. A line with a sample has a digit, or many."""
    empty = 0
    for piece in pieces:
        digits = int(np.count_nonzero(np.frombuffer(piece.encode(), np.uint8) - ord("0") < 10))
        empty += max(piece.count("\n"), len(piece) // _SHORT_LINE) - digits
        if empty > MAX_EMPTY_LINES:
            raise UserError(f"{path} has over {MAX_EMPTY_LINES:,} lines without a sample; remove them")
        yield piece


def _text(raw: IO[bytes], path: File) -> Iterator[str]:
    name = path.name.lower()
    unpacked: Any = gzip.open(raw) if name.endswith(".gz") else raw  # noqa: SIM115  closed with the text
    with io.TextIOWrapper(unpacked, encoding="utf-8-sig", errors="replace") as file:
        while piece := file.read(_PIECE):
            if piece.count("\0", 0, 64) > 1:
                raise UserError(f"{path} is not UTF-8 text; save it as CSV in UTF-8")
            rest = file.readline(_PIECE)
            if '"' in piece:  # a quoted cell may hold line breaks
                quotes = piece.count('"')
                while (quotes + rest.count('"')) % 2 and len(rest) < 4096 and (line := file.readline(_PIECE)):
                    rest += line
            if len(rest) >= _PIECE and not name.removesuffix(".gz").endswith(".json"):
                raise UserError(
                    f"{path} has a line of over {_PIECE} characters; give a table, a sample a line"
                )
            yield piece + rest
