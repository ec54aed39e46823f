"""Writes the plain form of a recording."""

import csv
import gzip
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from firmware_bridge.signals import Block, Signal
from firmware_bridge.wire.text import encode


class RecordingWriter:
    """Every digit is kept, and "no reading" is an empty cell. A name that ends in .gz is compressed."""

    def __init__(self, path: str | Path, signal: Signal, rate: float | None = None) -> None:
        """`rate` times the blocks that come without `t`."""
        self.rows = 0
        self._path, self._signal, self._rate = Path(path), signal, rate

    def __enter__(self) -> "RecordingWriter":
        opener: Any = gzip.open if self._path.suffix.lower() == ".gz" else open
        self._file: TextIO = opener(self._path, "wt", encoding="utf-8", newline="")
        # A spreadsheet would run a heading that begins like a formula.
        names = ["'" + name if name.startswith(tuple("=+-@")) else name for name in self._signal.channels]
        csv.writer(self._file, lineterminator="\n").writerow(["t", *names])
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def write(self, block: Block) -> None:
        samples, t = block
        if t is None:
            if self._rate is None:
                raise ValueError("a block without times needs the writer's rate")
            t = np.arange(self.rows, self.rows + len(samples)) / self._rate
        if len(samples):
            self._file.write(encode(np.column_stack((t.round(6), samples))).replace(b"null", b"").decode())
            self._file.flush()
            self.rows += len(samples)
