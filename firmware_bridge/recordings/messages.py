"""A log of MQTT messages, one JSON payload a line, read just as a live stream's are."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from math import inf

import numpy as np
from msgspec.structs import replace

from firmware_bridge.conventions.units import find_sensor
from firmware_bridge.errors import UserError
from firmware_bridge.gateways import Assembler, Gateway, MqttSettings
from firmware_bridge.recordings.files import File, read_pieces
from firmware_bridge.recordings.layout import Layout
from firmware_bridge.signals import KNOWN_SIGNALS, WRIST, Block, Signal, join_blocks

_USUAL_RATE = 25.0  # Hz; it stands only until the messages' own times show the rate

log = logging.getLogger("edgefuse")


def is_message_log(file: File) -> bool:
    return file.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))


def signal_of_messages(file: File, layout: Layout) -> Signal:
    for signal in KNOWN_SIGNALS:
        with suppress(UserError, StopIteration):
            next(_blocks(file, signal, layout))
            return signal
    return WRIST  # reading it will say what is wrong


def read_messages(file: File, signal: Signal, layout: Layout) -> Iterator[Block]:
    """Rows without times are counted at the layout's rate."""
    counted = 0
    for block in _blocks(file, signal, layout):
        if block.t is None:
            if not layout.rate:
                raise UserError(f"{file} has no times; give --rate HZ, or --columns t=KEY")
            block = replace(block, t=(counted + np.arange(len(block.samples))) / layout.rate)
        counted += len(block.samples)
        yield block


def _blocks(file: File, signal: Signal, layout: Layout) -> Iterator[Block]:
    assembler, number, first_problem = None, 0, ""
    for piece in read_pieces(file):
        assembler = assembler or _assembler(signal, layout, piece)
        blocks = []
        for line in piece.splitlines():
            number += 1
            if line.strip():  # each line arrives a moment after the last
                blocks.append(assembler.feed("log", line.encode(), number / (layout.rate or 1)))
                if assembler.problem and not first_problem:
                    first_problem = f"{file}, line {number}: {assembler.problem}"
        if assembler.bad >= max(assembler.good, 1):
            raise UserError(
                f"{first_problem}. For a file, give keys as in --columns {signal.channels[0]}=KEY"
            )
        if rows := [block for block in (*blocks, assembler.flush(inf)) if block and len(block.samples)]:
            yield join_blocks(rows)
    if assembler and assembler.bad:
        log.warning("%s. Lines that could not be used: %d", first_problem, assembler.bad)


def _assembler(signal: Signal, layout: Layout, start: str) -> Assembler:
    source = MqttSettings(
        topic="log",
        format="sensor-logger" if '"payload"' in start[:1000] else "json",
        rate=layout.rate,
        mapping=dict(layout.by_heading),
        columns=layout.in_order,
        scales={**find_sensor(layout.preset, signal).scales, **layout.scales},
        charging=layout.charging,
    )
    return Gateway(source, signal, _USUAL_RATE).assembler()
