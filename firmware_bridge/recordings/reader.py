"""Recordings as blocks of samples."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.conventions.names import named_channels
from firmware_bridge.errors import UserError
from firmware_bridge.recordings.columns import find_columns
from firmware_bridge.recordings.layout import Layout
from firmware_bridge.recordings.numbers import is_number
from firmware_bridge.recordings.pairs import find_pair, read_pair
from firmware_bridge.recordings.samples import Texts, read_table
from firmware_bridge.recordings.table import Table
from firmware_bridge.signals import BATTERY, WRIST, Block, Signal

PLAIN = Layout()


def read_blocks(path: str | Path, signal: Signal, layout: Layout = PLAIN) -> Iterator[Block]:
    """A recording piece by piece, with times. A steady signal's are evened, and its rows are whole."""
    return _read(Path(path), signal, layout, {})


def read_recording(path: str | Path, signal: Signal, layout: Layout = PLAIN) -> Block:
    return read_labelled(path, signal, (), layout)[0]


def read_labelled(
    path: str | Path, signal: Signal, names: Iterable[str], layout: Layout = PLAIN
) -> tuple[Block, dict[str, NDArray[np.str_]]]:
    """A whole recording, and the text in the named columns for each of its rows."""
    texts: Texts = {name: {} for name in names}
    samples, t = (
        np.concatenate(parts) for parts in zip(*_read(Path(path), signal, layout, texts), strict=True)
    )
    width = len(signal.channels)
    return Block(samples[:, :width], t), {
        name: np.array(list(values))[samples[:, place].astype(int)]
        for place, (name, values) in enumerate(texts.items(), width)
    }


def list_columns(path: str | Path, layout: Layout = PLAIN) -> list[str]:
    with Table(Path(path), layout.sheet) as table:
        return table.headings


def numeric_columns(path: str | Path, layout: Layout = PLAIN) -> list[str]:
    """The headings of the columns of numbers, but for the time."""
    with Table(Path(path), layout.sheet) as table:
        mapped = layout.columns if isinstance(layout.columns, dict) else {}
        only_time = Layout(columns={"t": mapped["t"]} if "t" in mapped else {})
        times = find_columns(table, Signal("", (), ()), only_time)[0].get("t", [])
        return [
            heading
            for index, heading in enumerate(table.headings)
            if heading
            and index not in times
            and 2 * sum(map(is_number, cells := table.column(index))) > len(cells)
        ]


def recognise(path: str | Path, layout: Layout = PLAIN) -> Signal:
    """WRIST or BATTERY if most of its channels are there; otherwise a signal of the numeric columns."""
    with Table(Path(path), layout.sheet) as table:
        if layout.preset or find_pair(table, WRIST, Layout()):
            return WRIST
        for signal in (WRIST, BATTERY):
            found = named_channels([*layout.columns, *table.headings], signal) - {"t"}
            if len(found) > (2 if signal == WRIST else 3) or (
                signal == BATTERY and "cells" in layout.columns
            ):
                return signal
    if not (channels := tuple(numeric_columns(path, layout))):
        raise UserError(f"{path} has no header; name its columns, as in --columns ax,ay,az,gx,gy,gz")
    return Signal("custom", channels, ("",) * len(channels))


def _read(path: Path, signal: Signal, layout: Layout, texts: Texts) -> Iterator[Block]:
    empty = True
    with Table(path, layout.sheet) as table:
        if pair := find_pair(table, signal, layout):
            blocks = read_pair(pair, signal, layout, texts)
        else:
            blocks = read_table(table, signal.channels, signal, layout, texts)
        for block in blocks:
            empty = False
            yield block
    if empty:
        raise UserError(
            f"{path} has no row with a time and a value for every channel; look for an empty column"
        )
