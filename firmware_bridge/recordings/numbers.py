"""Numbers as spreadsheets spell them."""

import io
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from unicodedata import normalize

import msgspec
import numpy as np

from firmware_bridge.conventions.names import NO_READING
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Floats

_MISSING = NO_READING | {"-", "--", "?", "na", "\\n"}  # with what spreadsheets and databases write
_PLAIN = str.maketrans({"\N{MINUS SIGN}": "-"} | dict.fromkeys("'%\N{NO-BREAK SPACE}\u2019\u202f"))
_END = 7e22  # stands for the end of a line among its numbers
_decode = msgspec.json.Decoder(list[float]).decode
_decode_with_holes = msgspec.json.Decoder(list[float | None]).decode
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*\d|\d|[.,]\d+|\d+\.)([eE][-+]?\d+)?")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d?\d?(\{mark}\d\d\d)+([^\d{mark}]\d+)?") for mark in ".,"}


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.translate(_PLAIN).strip()))


def plain_grid(text: str, delimiter: str, width: int) -> Floats | None:
    """Lines that hold `width` plain numbers or empty cells each. For decimals, JSON outruns NumPy."""
    if delimiter != "," and "," in text:
        return None
    if "." not in text:  # a sensor's raw counts, which NumPy reads over twice as fast
        with suppress(ValueError):
            counts = np.loadtxt(io.StringIO(text), np.int64, comments=None, delimiter=delimiter, ndmin=2)
            return counts.astype(float) if counts.shape[1] == width else None
    listed = "[" + (text.strip("\n") + "\n").replace(delimiter, ",").replace("\n", f",{_END},")[:-1] + "]"
    values: Sequence[float | None]
    try:
        try:
            values = _decode(listed)
        except ValueError:  # an empty cell is no reading
            values = _decode_with_holes(listed.replace(",,", ",null,").replace(",,", ",null,"))
        grid = np.fromiter(values, float, len(values)).reshape(-1, width + 1)
    except ValueError:
        return None
    ends = grid == _END
    return grid if ends[:, -1].all() and ends.sum() == len(grid) else None


class NumberFormat:
    """Which of the point and the comma mark decimals, as a file's own numbers show."""

    def __init__(self, cells: Iterable[str], delimiter: str | None) -> None:
        numbers = [cell.translate(_PLAIN).strip() for cell in cells if is_number(cell)]
        self._decimal = {
            mark
            for mark in ".,"
            if any(mark in cell and not _GROUPED[mark].fullmatch(cell) for cell in numbers)
        }
        if not self._decimal and delimiter == ";" and not any("." in cell for cell in numbers):
            self._decimal = {","}
        self.comma = "," in self._decimal

    def read(self, cell: str) -> float:
        """NaN for an empty cell, and ValueError for one that is not a number."""
        if "," not in cell and "_" not in cell and not (self.comma and "." in cell):
            try:
                return float(cell)
            except ValueError:
                pass
        text = normalize("NFKC", cell.translate(_PLAIN)).strip()
        if text.lower() in _MISSING or text.startswith("#"):  # a spreadsheet's error
            return math.nan
        text = re.sub(r"(?<=\d) (?=\d\d\d)", "", text)
        if not _NUMBER.fullmatch(text):
            raise ValueError(cell)
        for mark, other in (".,", ",."):
            if _GROUPED[mark].fullmatch(text):
                if other in text or self._decimal == {other}:
                    text = text.replace(mark, "")
                elif mark == "," and not self._decimal:
                    raise UserError(
                        f"{cell!r} could have a decimal or a thousands comma; save it without either"
                    )
                break
        return float(text.replace(",", "."))
