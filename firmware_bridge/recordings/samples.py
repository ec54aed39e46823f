"""A table as blocks: a signal's channels in its units, NaN for those that it lacks, then any texts.

A text, such as a row's label, travels as a number in a further column, so that it stays with its row.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from firmware_bridge.conventions.cells import DIGITS, FAMILY, PER_CELL, CellUnits, PackInputs
from firmware_bridge.conventions.motion import MotionUnits, is_motion, nearest_rows
from firmware_bridge.conventions.rates import sample_period
from firmware_bridge.conventions.units import GROUPS, MORE, SKIP, Scale
from firmware_bridge.errors import UserError
from firmware_bridge.recordings.columns import Columns, find_columns, find_heading
from firmware_bridge.recordings.dejitter import dejittered
from firmware_bridge.recordings.layout import Layout
from firmware_bridge.recordings.sensor_files import WITH_GRAVITY, sensor_tables
from firmware_bridge.recordings.stamps import timed_rows
from firmware_bridge.recordings.table import CellReader, TextTable
from firmware_bridge.signals import Block, Floats, Numbered, Signal

type Texts = dict[str, dict[str, int]]  # for each text column, the number that stands for each of its values

_FEWEST_PACK_CHANNELS = 3  # with fewer, and no cells, the headings have not been understood
_ROWS_FOR_RATE = 2000


def read_samples(table: TextTable, signal: Signal, layout: Layout, texts: Texts) -> Iterator[Block]:
    if is_motion(signal):
        return _read_motion(table, signal, layout, texts)
    columns = find_columns(table, signal, layout)
    if signal.fixed_rate:
        return _whole_rows(_read_steady(columns, signal.channels, texts), len(signal.channels))
    return _read_pack(columns, texts)


def _read_channels(
    columns: Columns, channels: Sequence[str], texts: Texts, scaled: Callable[[str, Floats], Floats]
) -> Iterator[Block]:
    """`scaled` brings the values of one channel, or of all the cells or probes, to the signal's unit."""
    readers = {find_heading(columns.table, name): _numbering(values) for name, values in texts.items()}
    groups = {name: [place] for name, place in columns.channels.items() if name in channels}
    groups |= {family: list(members.values()) for family, members in columns.numbered.items()}
    wanted = [place for places in (*groups.values(), readers) for place in places]
    if len(readers) < len(texts) or any((columns.clock + wanted).count(place) > 1 for place in readers):
        raise UserError(
            f"{columns.table.path}: the column {' or '.join(texts)} is read as something else too; "
            "choose another with --label-column or --group-column"
        )
    bounds = np.cumsum([len(places) for places in groups.values()])
    blocks = timed_rows(columns, wanted, readers)
    for rows, t in dejittered(blocks) if columns.signal.fixed_rate and columns.clock else blocks:
        *parts, text_numbers = np.split(rows, bounds, axis=1)
        values = {name: scaled(name, part) for name, part in zip(groups, parts, strict=True)}
        absent = np.full((len(rows), 1), np.nan)
        samples = np.hstack([*(values.get(name, absent) for name in channels), text_numbers])
        numbered = {
            family: Numbered(tuple(members), np.ascontiguousarray(values[family]))
            for family, members in columns.numbered.items()
        }
        yield Block(samples, t, **numbered)


def _numbering(values: dict[str, int]) -> CellReader:
    return lambda cell: values.setdefault(cell.strip(), len(values))


def _read_pack(columns: Columns, texts: Texts) -> Iterator[Block]:
    channels = columns.signal.channels
    has_cells = "cells" in columns.numbered or "cells" in map(FAMILY.get, columns.channels)
    if len(columns.channels) < _FEWEST_PACK_CHANNELS and not has_cells:
        raise _no_column(columns, [name for name in channels if name not in columns.channels])
    scales, units = dict(columns.scales), CellUnits()
    for family, (highest, _) in PER_CELL.items():
        if highest in scales and highest not in columns.channels:  # it will be worked out from the cells
            scales.setdefault(family, scales[highest])

    def scaled(name: str, values: Floats) -> Floats:
        scale = scales.get(name, Scale())
        if name not in scales and FAMILY.get(name) == "cells":
            scale = Scale(units.factor(name, values.flat))
        return values if scale == Scale() else (values * scale.factor + scale.offset).round(DIGITS)

    return map(PackInputs().complete, _read_channels(columns, channels, texts, scaled))


def _read_steady(columns: Columns, channels: Sequence[str], texts: Texts) -> Iterator[Block]:
    """Beside other channels, an optional sensor may lack all of its columns, but not just some."""
    lacking = [name for name in channels if name not in columns.channels]
    for group in GROUPS.values():
        if group != channels and set(group) <= set(lacking) & set(columns.signal.optional):
            lacking = [name for name in lacking if name not in group]
    if lacking:
        raise _no_column(columns, lacking)

    def scaled(name: str, values: Floats) -> Floats:
        scale = columns.scales.get(name, Scale())
        return values if scale == Scale() else values * scale.factor + scale.offset

    return _read_channels(columns, channels, texts, scaled)


def _read_motion(table: TextTable, signal: Signal, layout: Layout, texts: Texts) -> Iterator[Block]:
    """The gyroscope and the gravity may each be in the same file, in another, or absent."""
    with ExitStack() as stack:
        tables = sensor_tables(table, layout, stack)
        columns = {sensor: find_columns(each, WITH_GRAVITY, layout) for sensor, each in tables.items()}
        has_gravity = any("gravity_x" in each.channels for each in columns.values())
        main, channels = columns["accel"], (WITH_GRAVITY if has_gravity else signal).channels
        blocks, known_units = _read_steady(main, channels, texts), set(main.scales)
        for sensor, place in (("gyro", slice(3, 6)), ("gravity", slice(6, 9))):
            if other := columns.get(sensor):
                blocks = _joined(blocks, _whole_rows(_read_steady(other, GROUPS[sensor], {}), 3), place)
                known_units |= other.scales.keys() & GROUPS[sensor]
            elif GROUPS[sensor][0] in main.channels:
                blocks = _with_holes_filled(blocks, place)
        blocks = _in_units(_whole_rows(blocks, 3), len(channels), MotionUnits(known_units))
        yield from (_whole_rows(blocks, 3) if has_gravity else blocks)  # added gravity may have gaps


def _whole_rows(blocks: Iterable[Block], channels: int) -> Iterator[Block]:
    """A row that lacks a value for one of the first `channels` becomes a gap."""
    for block in blocks:
        finite = np.isfinite(block.samples[:, :channels])
        if finite.all():
            yield block
        elif (whole := np.asarray(finite.all(axis=1))).any():
            yield block.rows(whole)


def _with_holes_filled(blocks: Iterable[Block], place: slice) -> Iterator[Block]:
    """A row that lacks a sensor's reading takes the nearest, as it would from another file."""
    for samples, t in blocks:
        readings = samples[:, place]
        if not (finite := np.isfinite(readings)).all():
            whole = finite.all(axis=1)
            readings[~whole] = nearest_rows(t[~whole], t[whole], readings[whole])
        yield Block(samples, t)


def _joined(blocks: Iterable[Block], others: Iterator[Block], place: slice) -> Iterator[Block]:
    """Each row with the other sensor's nearest reading in `place`, or with NaN where none is near.

    Only one block of the other sensor is held, with the row before it. It serves the rows up to its end.
    """
    rows, times, ended = np.empty((0, 3)), np.empty(0), False
    for samples, t in blocks:
        done = 0
        while done < len(t):
            if not ended and (len(times) < 2 or times[-1] < t[done]):
                if more := next(others, None):
                    more_rows, more_times = more
                    rows = np.concatenate((rows[-1:], more_rows))
                    times = np.maximum.accumulate(np.concatenate((times[-1:], more_times)))
                ended = more is None
                continue
            stop = len(t) if ended else done + int(np.argmax(np.append(t[done:] > times[-1], True)))
            samples[done:stop, place] = nearest_rows(t[done:stop], times, rows)
            done = stop
        yield Block(samples, t)


def _in_units(blocks: Iterable[Block], width: int, units: MotionUnits) -> Iterator[Block]:
    """The columns from `width` on are texts."""
    for samples, t in blocks:
        period = sample_period(t[:_ROWS_FOR_RATE]) if units.needs_period else 0
        motion, texts = units.convert(samples[:, :width], period), samples[:, width:]
        yield Block(np.hstack((motion, texts)) if texts.size else np.ascontiguousarray(motion), t)


def _no_column(columns: Columns, missing: Sequence[str]) -> UserError:
    table = columns.table
    if table.headings:
        present = [repr(name[:60]) for name in table.headings if name]
        listed = ", ".join([*present[:12], "..."] if len(present) > 12 else present)
        return UserError(
            f"{table.path} has no column for {', '.join(missing)} (it has {listed}); "
            f"say which is which, as in --columns {','.join(f'{name}=HEADING' for name in missing)}"
        )
    channels = [name for name in columns.signal.channels if name not in GROUPS["gravity"]]
    for names in (["t", *channels], channels, ["t", *missing], missing):
        if len(names) <= table.width:
            example = ",".join(names if len(names) == table.width else [*names, MORE])
            return UserError(
                f"{table.path} has no header; name its {table.width} columns in order, "
                f"with {SKIP} for one to skip, as in --columns {example}"
            )
    return UserError(f"{table.path} has too few columns for {', '.join(missing)}; is it the right file?")
