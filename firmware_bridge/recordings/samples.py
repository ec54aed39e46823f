"""One table as blocks of samples in a signal's units."""

from collections.abc import Iterator, Sequence

import numpy as np

from firmware_bridge.conventions.readings import DIGITS, POSSIBLE, blank_impossible
from firmware_bridge.conventions.sensors import find_sensor
from firmware_bridge.conventions.units import GROUPS, Scale, charging_positive
from firmware_bridge.errors import UserError
from firmware_bridge.recordings.columns import find_columns, find_heading
from firmware_bridge.recordings.evening import evened
from firmware_bridge.recordings.layout import Layout
from firmware_bridge.recordings.stamps import check_order, time_reader, time_scale
from firmware_bridge.recordings.table import Reader, Table
from firmware_bridge.signals import BATTERY, Block, Floats, Signal

Texts = dict[str, dict[str, int]]  # for each text column, the number that stands for each of its values


def read_table(
    table: Table, channels: Sequence[str], signal: Signal, layout: Layout, texts: Texts
) -> Iterator[Block]:
    """Blocks of `channels`, followed by a column of numbers for each of `texts`."""
    places, scales = find_columns(table, signal, layout)
    scales = charging_positive(scales, signal, layout.charging)
    if missing := [name for name in channels if name not in places or (signal.steady and not places[name])]:
        if not table.headings:
            raise UserError(
                f"{table.path} has no header; name its columns, as in --columns {','.join(channels)}"
            )
        raise UserError(
            f"{table.path} has no column for {', '.join(missing)} (it has {_listed(table.headings)}); "
            f"say which it is, as in --columns {missing[0]}=HEADING"
        )
    rate = layout.rate or find_sensor(layout.preset, signal).rate
    clock = places.get("t", [])
    if not clock and not rate:
        raise UserError(f"{table.path} has no time column; give --rate HZ, or --columns t=HEADING")
    readers: dict[int, Reader] = {}
    tick = scales.get("t")
    if clock and (reader := time_reader(table, clock[0], layout.time_format)):
        readers[clock[0]], tick = reader, Scale()
        table.joined = (clock[0], clock[1]) if len(clock) > 1 else None
    labels = [find_heading(table, name) for name in texts]
    readers |= {index: _numbering(values) for index, values in zip(labels, texts.values(), strict=True)}
    wanted = list(
        dict.fromkeys([*clock[:1], *(index for name in channels for index in places[name]), *labels])
    )

    def blocks() -> Iterator[Block]:
        nonlocal tick
        counted = 0
        for rows in table.read(wanted, readers):
            if clock:
                if not len(rows := rows[np.isfinite(rows[:, 0])]):
                    continue
                tick = tick or time_scale(rows[:, 0], signal, table.path, rate)
                check_order(rows[:, 0], table.path)
                t = rows[:, 0] * tick.factor + tick.offset
            else:
                t = np.arange(counted, counted := counted + len(rows)) / (rate or 1)
            values = [
                _channel(name, rows[:, [wanted.index(i) for i in places[name]]], scales, signal)
                for name in channels
            ]
            samples = np.column_stack(values + [rows[:, wanted.index(index)] for index in labels])
            if signal == BATTERY:
                samples[:, : len(channels)] = blank_impossible(samples[:, : len(channels)])
            yield Block(samples, t)

    if not signal.steady:
        yield from blocks()
        return
    for samples, t in evened(blocks()) if clock else blocks():
        assert t is not None
        if (whole := np.isfinite(samples).all(axis=1)).any():
            yield Block(samples, t) if whole.all() else Block(samples[whole], t[whole])


def _channel(name: str, values: Floats, scales: dict[str, Scale], signal: Signal) -> Floats:
    """One channel from its columns: none, one, or a column a cell."""
    if name in GROUPS["cells"] and signal == BATTERY and name not in scales:
        readings = values[(values > 0) & (values < 6000)]
        if len(readings):  # no cell has a thousand volts
            scales[name] = Scale(1e-3 if np.median(readings) > 1000 else 1)
    if scale := scales.get(name):
        values = values * scale.factor + scale.offset
        values = values.round(DIGITS) if signal == BATTERY else values
    if values.shape[1] == 1:
        return values[:, 0]
    low, high = POSSIBLE[name]
    extreme: Floats = (np.fmax if name.endswith("max") else np.fmin).reduce(
        np.where((values > low) & (values < high), values, np.nan), axis=1, initial=np.nan
    )
    return extreme


def _numbering(values: dict[str, int]) -> Reader:
    return lambda cell: values.setdefault(cell.strip(), len(values))


def _listed(headings: list[str]) -> str:
    names = [repr(name[:30]) for name in headings if name]
    return ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
