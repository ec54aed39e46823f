"""Writes the plain form of a recording. It stands apart so that the service need not load the readers."""

import csv
import gzip
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from firmware_bridge.signals import Block, Signal
from firmware_bridge.wire.text import encode


class RecordingWriter:
    """Every digit is kept, and "no reading" is an empty cell. A name that ends in .gz is compressed.

    Single cells and probes follow the signal's channels, as `cell_7` and `temp_2`.
    """

    def __init__(self, path: str | Path, signal: Signal) -> None:
        self._path = Path(path)
        # A spreadsheet would run a heading that begins like a formula.
        names = (f"'{name}" if name.startswith(tuple("=+-@")) else name for name in signal.channels)
        self._headings = ["t", *names]
        self._inputs: dict[str, int] = {}  # each cell's and probe's column

    def __enter__(self) -> RecordingWriter:
        self._file = self._open(self._path, "wt")
        self._write_header()
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def write(self, block: Block) -> None:
        """The block must have times."""
        samples, t = block
        if not len(samples):
            return
        families = {word: inputs for word, inputs in (("cell", block.cells), ("temp", block.temps)) if inputs}
        names = [f"{word}_{number}" for word, inputs in families.items() for number in inputs.numbers]
        if new := [name for name in names if name not in self._inputs]:
            self._add_columns(new)
        table = np.full((len(samples), len(self._headings)), np.nan)
        table[:, 0], table[:, 1 : 1 + samples.shape[1]] = t.round(6), samples
        if families:
            columns = [self._inputs[name] for name in names]
            table[:, columns] = np.hstack([inputs.values for inputs in families.values()])
        self._file.write(encode(table).replace(b"null", b"").decode())
        self._file.flush()

    def _add_columns(self, names: list[str]) -> None:
        """A gateway's cells are heard one by one, so the rows so far are copied under a wider header."""
        self._inputs |= {name: column for column, name in enumerate(names, len(self._headings))}
        self._headings += names
        self._file.close()
        draft = self._path.with_name(f".wider-{self._path.name}")
        with self._open(self._path, "rt") as old:
            self._file = self._open(draft, "wt")
            self._write_header()
            old.readline()
            self._file.writelines(line[:-1] + "," * len(names) + "\n" for line in old)
        self._file.flush()
        draft.replace(self._path)

    def _write_header(self) -> None:
        csv.writer(self._file, lineterminator="\n").writerow(self._headings)

    def _open(self, path: Path, mode: str) -> TextIO:
        opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
        file: TextIO = opener(path, mode, encoding="utf-8", newline="")
        return file
