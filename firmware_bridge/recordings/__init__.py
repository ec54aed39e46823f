"""Recording files, read as people save them and in fixed memory.

A recording passes through these modules in turn: `folders` finds its main file, `files` turns that into text,
`exports` opens the text as a `table`, `columns` finds each channel in it, and `samples` gives the blocks,
whose times come from `stamps`. A log of MQTT messages takes a way of its own, through `messages`.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from firmware_bridge.conventions.names import parse_heading
from firmware_bridge.errors import UserError
from firmware_bridge.recordings.columns import find_columns, named_channels
from firmware_bridge.recordings.exports import open_table
from firmware_bridge.recordings.folders import each_recording as each_recording
from firmware_bridge.recordings.folders import main_file
from firmware_bridge.recordings.layout import PLAIN
from firmware_bridge.recordings.layout import Layout as Layout
from firmware_bridge.recordings.layout import layout_options as layout_options
from firmware_bridge.recordings.messages import is_message_log, read_messages, signal_of_messages
from firmware_bridge.recordings.numbers import is_number
from firmware_bridge.recordings.samples import Texts, read_samples
from firmware_bridge.recordings.sensor_files import sensor_named, sensor_of
from firmware_bridge.recordings.table import TextTable
from firmware_bridge.signals import BATTERY, WRIST, Block, Signal, join_blocks


def read_blocks(path: str | Path, signal: Signal, layout: Layout = PLAIN) -> Iterator[Block]:
    """A file, a folder or a zip piece by piece, with times. A signal with a fixed rate has them evened."""
    return _read(Path(path), signal, layout, {})


def read_recording(path: str | Path, signal: Signal, layout: Layout = PLAIN) -> Block:
    return join_blocks(read_blocks(path, signal, layout))


def read_labelled(
    path: str | Path, signal: Signal, names: Iterable[str], layout: Layout = PLAIN
) -> Iterator[tuple[Block, dict[str, NDArray[np.str_]]]]:
    """A recording piece by piece, with the text in the named columns for each row."""
    texts: Texts = {name: {} for name in names}
    width = len(signal.channels)
    for block in _read(Path(path), signal, layout, texts):
        words = {
            name: np.array(list(values))[block.samples[:, place].astype(int)]
            for place, (name, values) in enumerate(texts.items(), width)
        }
        yield msgspec.structs.replace(block, samples=block.samples[:, :width]), words


def list_columns(path: str | Path, layout: Layout = PLAIN) -> list[str]:
    if is_message_log(file := main_file(Path(path))):
        return []
    with open_table(file, layout.sheet) as table:
        return table.headings


def recognise(path: str | Path, layout: Layout = PLAIN) -> Signal:
    """WRIST or BATTERY if most of its channels are there; otherwise a signal of the numeric columns."""
    if is_message_log(file := main_file(Path(path))):
        return signal_of_messages(file, layout)
    with open_table(file, layout.sheet) as table:

        def named(signal: Signal) -> set[str]:
            given = (parse_heading(name, signal, numbered=True) for name in layout.columns)
            return (named_channels(table, signal) | {each.channel for each in given if each}) - {"t"}

        if layout.preset or len(named(WRIST)) > 2 or (sensor_of(table) and sensor_named(file)):
            return WRIST
        if len(named(BATTERY)) > 3 or "cells" in layout.columns:
            return BATTERY
        if not (channels := tuple(_numeric_columns(table, layout))):
            raise UserError(
                f"{path} has no header; add one, or name its {table.width} columns in order with --columns"
            )
    return Signal("custom", channels, ("",) * len(channels))


def _numeric_columns(table: TextTable, layout: Layout) -> list[str]:
    only_time = Layout(columns={name: text for name, text in layout.by_heading.items() if name == "t"})
    clock = find_columns(table, Signal("", (), ()), only_time).clock
    return [
        heading
        for index, heading in enumerate(table.headings)
        if heading and index not in clock and _mostly_numbers(table.column(index))
    ]


def _mostly_numbers(cells: list[str]) -> bool:
    """An accountant's `(2.5)` and `2.5-` count, so that reading them says what is wrong."""
    return 2 * sum(is_number(cell.strip("()").removesuffix("-")) for cell in cells) > len(cells)


def _read(path: Path, signal: Signal, layout: Layout, texts: Texts) -> Iterator[Block]:
    with ExitStack() as stack:
        if is_message_log(file := main_file(path)):
            if texts:
                raise UserError(f"{path} has no columns; label it by its folder, or with --intervals")
            blocks = read_messages(file, signal, layout)
        else:
            blocks = read_samples(stack.enter_context(open_table(file, layout.sheet)), signal, layout, texts)
        if not (first := next(blocks, None)):
            raise UserError(
                f"{path} has no row with a time and a value for every channel; look for an empty column"
            )
        yield first
        yield from blocks
