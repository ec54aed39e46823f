"""Rows in a message, as CSV lines or as arrays, turned into an object with a value or an array a name."""

from collections.abc import Sequence
from typing import Any

from firmware_bridge.conventions.cells import PER_CELL
from firmware_bridge.conventions.names import understand
from firmware_bridge.conventions.units import MORE
from firmware_bridge.gateways.payloads import MAX_ROWS, Unusable
from firmware_bridge.signals import Signal

_TO_COMMAS = str.maketrans("\t;", ",,")


def split_lines(payload: bytes) -> list[list[Any]]:
    """No rows if it is not CSV."""
    text = payload.decode("utf-8-sig", "replace").translate(_TO_COMMAS)
    separator = "," if "," in text else None
    rows = [line.split(separator) for line in text.splitlines() if line.strip()]
    if not rows or len(rows[0]) < 2:
        return []
    if all(row[-1] == "" for row in rows):  # each line ends with a comma
        rows = [row[:-1] for row in rows]
    return [[cell or None for cell in row] if "" in row else row for row in rows]


def by_name(rows: list[list[Any]], signal: Signal, columns: Sequence[str]) -> dict[str, Any]:
    """The names are the stream's `columns`, or a header's, or the plain form's that has so many columns."""
    header = [cell.strip(' "') for cell in rows[0]] if all(map(_is_word, rows[0])) else []
    rows = rows[1:] if header else rows
    if not 0 < len(rows) <= MAX_ROWS or len({len(row) for row in rows}) > 1:
        raise Unusable(f"a message's lines do not make rows; send up to {MAX_ROWS}, all of one length")
    names = columns or header or _plain_columns(signal, len(rows[0]))
    if len(names) != len(rows[0]) and names[-1] != MORE:
        raise Unusable(f"a message has {len(rows[0])} values a line; list what they are in `columns`")
    values = rows[0] if len(rows) == 1 else map(list, zip(*rows, strict=True))
    return with_plain_names(dict(zip(names, values, strict=False)), signal)


def with_plain_names(document: dict[str, Any], signal: Signal) -> dict[str, Any]:
    """Adds `ax` for `AccelX`, `cells` for `cell_7` and so on, as a recording's headings are understood."""
    plain: dict[str, Any] = {}
    for name, value in document.items():
        if heading := understand(name[:200], signal, numbered=True):
            if heading.channel in PER_CELL:
                plain.setdefault(heading.channel, {})[str(heading.number)] = value
            else:
                plain.setdefault(heading.channel, value)
    return plain | document


def _is_word(cell: Any) -> bool:
    return isinstance(cell, str) and cell.lstrip(' "')[:1].isalpha()


def _plain_columns(signal: Signal, count: int) -> Sequence[str]:
    needed = [name for name in signal.channels if name not in signal.optional]
    channels = needed if count < len(signal.channels) else signal.channels
    return channels if count == len(channels) else ("t", *channels)
