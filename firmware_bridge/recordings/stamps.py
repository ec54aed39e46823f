"""A file's time column: how to read it, and what its numbers count."""

import math
import re
from collections.abc import Iterator, Sequence
from datetime import datetime

import numpy as np

from firmware_bridge.conventions.motion import is_motion
from firmware_bridge.conventions.rates import sample_period
from firmware_bridge.conventions.times import DAY, DAY_ORDERS, date_reader, epoch_factor, pattern_reader
from firmware_bridge.conventions.units import Scale
from firmware_bridge.errors import UserError
from firmware_bridge.recordings.columns import Columns
from firmware_bridge.recordings.files import File
from firmware_bridge.recordings.numbers import is_number
from firmware_bridge.recordings.table import CellReader, Readers
from firmware_bridge.signals import Block, Floats

_MOTION_PERIODS = (1 / 600, 1 / 2)  # seconds; no motion sensor runs outside these
_LONGEST_STEP = 950  # a pack's rows may be a quarter of an hour apart, but 1,000 is a second in milliseconds
_COUNTER_RANGE = 2.0**32
_LIKELY_DAYS = (20_000, 80_000)  # as a spreadsheet counts them, from 1954 to 2119
_LOGGING_PERIODS = (1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900)  # seconds


def timed_rows(columns: Columns, wanted: Sequence[int], readers: Readers) -> Iterator[Block]:
    """The wanted columns as they are written, with each row's time in seconds."""
    table = columns.table
    if not columns.clock:
        if not columns.rate:
            raise UserError(f"{table.path} has no time column; give --rate HZ, or --columns t=HEADING")
        counted = 0
        for rows in table.read(wanted, readers):
            yield Block(rows, table.origin + np.arange(counted, counted + len(rows)) / columns.rate)
            counted += len(rows)
        return
    tick = columns.scales.get("t")
    if reader := _time_reader(columns):
        readers, tick = {**readers, columns.clock[0]: reader}, Scale()
    last = math.nan
    for rows in table.read([columns.clock[0], *wanted], readers):
        if not (timed := np.isfinite(rows[:, 0])).all():
            rows = rows[timed]
        if len(rows):
            t = _unwrapped(rows[:, 0], last)
            tick, last = tick or _time_scale(t, columns), t[-1]
            _check_order(t, table.path)
            yield Block(rows[:, 1:], t * tick.factor + (tick.offset + table.origin))


def _unwrapped(t: Floats, last: float) -> Floats:
    """A 32-bit count of microseconds starts again every 72 minutes. `last` is the stamp before these."""
    turns = np.diff(t, prepend=t[0] if math.isnan(last) else last) / -_COUNTER_RANGE
    wraps = np.where(np.abs(turns - turns.round()) < 1e-3, turns.round(), 0)
    return t + _COUNTER_RANGE * wraps.cumsum() if wraps.max() > 0 and t.max() < _COUNTER_RANGE else t


def _time_reader(columns: Columns) -> CellReader | None:
    """None if the column holds plain numbers."""
    table, index, pattern = columns.table, columns.clock[0], columns.time_format
    examples = table.column(index)
    table.date_and_time = (index, columns.clock[1]) if len(columns.clock) > 1 else None
    if pattern and pattern not in DAY_ORDERS:
        read = pattern_reader(pattern)
    elif sum(is_number(cell) and cell.count(".") != 2 for cell in examples) >= len(examples) / 2:
        return None  # 1.2.2024 would pass for a number with thousands
    else:
        try:
            year_first = re.match(r"\d{4}", examples[0])
            read = date_reader(examples if year_first else table.column(index, everything=True), pattern)
        except UserError as error:
            raise UserError(f"{table.path}: {error}") from None
    return lambda cell: read(cell) if cell.strip() else math.nan


def _time_scale(t: Floats, columns: Columns) -> Scale:
    """The unit of stamps that state none, where only one is possible. UserError where several are."""
    signal, path = columns.signal, columns.table.path
    moves, motion = np.abs(np.diff(t)), is_motion(signal)
    if not moves.any():
        return Scale(epoch_factor(t[0]))
    if _are_dates_in_digits(t):
        pattern = {14: "YYYYMMDDhhmmss", 12: "YYMMDDhhmmss", 10: "MMDDhhmmss", 9: "MDDhhmmss"}
        raise UserError(
            f"the times in {path} look like dates written as digits ({t[0]:.0f}); give --time-format, "
            f"such as {pattern.get(len(f'{t[0]:.0f}'), 'hhmmss')}, or --scales t=s if they are seconds"
        )
    if (factor := epoch_factor(t[0])) != 1 and not motion:
        return Scale(factor)
    # A sensor's stamps may come in bursts, and a pack's log has long gaps while it is parked.
    median = np.median(moves[moves > 0])
    step = (abs(sample_period(t)) or moves.mean()) if signal.fixed_rate else median
    too_fast_for_seconds = step < (1e-5 if signal.fixed_rate else 0.01)
    usual_for_days = not motion and round(median * DAY, 2) in _LOGGING_PERIODS
    if _LIKELY_DAYS[0] < t[0] < _LIKELY_DAYS[1] and (too_fast_for_seconds or usual_for_days):
        raise UserError(f"the times in {path} look like a spreadsheet's days; give --scales t=excel, or t=s")
    if motion and step >= 1:
        if columns.rate and step < 1.5:  # the stamps count samples
            return Scale(1 / columns.rate)
        for tick in (1e-3, 1e-6, 1e-9):
            if _MOTION_PERIODS[0] < step * tick < _MOTION_PERIODS[1]:
                return Scale(tick)
    elif signal.fixed_rate or step < _LONGEST_STEP:
        return Scale(factor)
    counting = ", or --rate HZ if they count samples" if motion and step < 1.5 else ""
    raise UserError(
        f"the times in {path} step by {step:g}, which is slow for seconds; "
        f"give their unit, as in --scales t=ms or t=s{counting}"
    )


def _check_order(t: Floats, path: File) -> None:
    steps = np.diff(t)
    if len(steps) > 3 and (steps < 0).sum() > 0.4 * (steps != 0).sum():
        raise UserError(f"the rows of {path} are not in order of time; sort them, oldest first")


def _are_dates_in_digits(t: Floats) -> bool:
    """Whether whole numbers end in hhmmss: they pass through many minutes, yet never show a 60th second."""
    if (t % 1).any() or t[0] < 1e7:
        return False
    if not ((t % 100 < 60) & (t // 100 % 100 < 60) & (t // 10_000 % 100 < 24)).all():
        return False
    try:
        datetime(2000, int(t[0] // 1e8 % 100), int(t[0] // 1e6 % 100))
    except ValueError:
        return False
    return len(np.unique(t // 100)) > 4 and bool(np.median(np.diff(t)) % 100)
