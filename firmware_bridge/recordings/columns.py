"""Which of a table's columns hold each channel, and in what units."""

import re

from firmware_bridge.conventions.cells import PER_CELL
from firmware_bridge.conventions.names import Heading, bare, stated_unit, understand
from firmware_bridge.conventions.sensors import MORE, SKIP, find_sensor
from firmware_bridge.conventions.units import (
    Scale,
    resolve_scales,
    unit_of,
    unit_scale,
)
from firmware_bridge.errors import UserError, unknown
from firmware_bridge.recordings.layout import Layout
from firmware_bridge.recordings.table import Table
from firmware_bridge.signals import BATTERY, Signal

Places = dict[str, list[int]]  # by channel, and "t". Several for per-cell values, or a date and a time.


def find_columns(table: Table, signal: Signal, layout: Layout) -> tuple[Places, dict[str, Scale]]:
    """The places of the channels that can be found, and the scales given. A skipped one has no place."""
    sensor = find_sensor(layout.preset, signal)
    if isinstance(layout.columns, tuple) and layout.columns:
        found = _in_order(layout.columns, table, signal)
    elif not table.headings and sensor.columns and not layout.columns:
        found = _in_order(sensor.columns, table, signal)
    else:
        found = _by_heading(table, signal, layout.columns if isinstance(layout.columns, dict) else {})
    scales = resolve_scales(layout.scales, signal)
    places: Places = {}
    for index, (channel, unit) in found:
        places.setdefault(channel, []).extend([] if index is None else [index])
        expected = unit_of(signal, channel)
        if not unit or channel in scales or unit == expected or not expected:
            continue
        if scale := unit_scale(unit, expected):
            scales[channel] = scale
        elif channel != "t" or all(re.fullmatch(r"[\d.]+", cell) for cell in table.column(index or 0)[:3]):
            raise UserError(
                f"{table.path} has {channel} in an unknown unit, {unit!r}; give --scales {channel}=FACTOR"
            )
    return places, resolve_scales(sensor.scales, signal) | scales


def find_heading(table: Table, name: str) -> int:
    """The column with that heading, whatever its case and punctuation, or with that number."""
    for same in (str, bare, lambda heading: bare(re.split(r"[(\[]", heading)[0])):
        matches = [index for index, heading in enumerate(table.headings) if same(heading) == same(name)]
        if len(matches) > 1:
            raise UserError(
                f"{table.path} has {len(matches)} columns called {name!r}; give the column's number"
            )
        if matches:
            return matches[0]
    if name.isdecimal() and 0 < int(name) <= table.width:
        return int(name) - 1
    raise unknown(f"column of {table.path}", name, list(filter(None, table.headings))[:40] or ["1", "2", "3"])


def _in_order(names: tuple[str, ...], table: Table, signal: Signal) -> list[tuple[int | None, Heading]]:
    listed = names[:-1] if names[-1] == MORE else names
    if len(listed) > table.width or (len(listed) < table.width and names[-1] != MORE):
        raise UserError(
            f"{table.path} has {table.width} columns, not {len(listed)}; "
            f"list them all in --columns, with {SKIP} for one to skip"
        )
    found: dict[str, tuple[int | None, Heading]] = {}
    for index, name in enumerate(listed):
        if name != SKIP:
            if not (heading := understand(name, signal)):
                raise unknown("channel in --columns", name, ("t", *signal.channels, SKIP))
            if heading.channel in found:
                raise UserError(f"--columns names {heading.channel} twice; name each channel once")
            found[heading.channel] = index, heading
    return list(found.values())


def _by_heading(table: Table, signal: Signal, mapping: dict[str, str]) -> list[tuple[int | None, Heading]]:
    found: list[tuple[int | None, Heading]] = []
    groups = PER_CELL if signal == BATTERY else {}
    known = {name: groups.get(name, (name,)) for name in ("t", *signal.channels, *groups)}
    for key, name in mapping.items():
        if key not in known:
            raise unknown("channel in --columns", key, known)
        for channel in known[key]:
            if name == SKIP:
                found.append((None, Heading(channel)))
                continue
            for index in _numbered(table, name) if key in groups else [find_heading(table, name)]:
                unit = (
                    stated_unit(table.headings[index], unit_of(signal, channel)) if table.headings else None
                )
                found.append((index, Heading(channel, unit)))
    taken = {index for index, _ in found}
    guessed = [
        (index, understand(text, signal)) for index, text in enumerate(table.headings) if index not in taken
    ]
    for channel in ("t", *signal.channels):
        if all(heading.channel != channel for _, heading in found):
            rivals = [
                (index, heading) for index, heading in guessed if heading and heading.channel == channel
            ]
            found += _choose(table, channel, rivals)
    return found


def _choose(table: Table, channel: str, rivals: list[tuple[int, Heading]]) -> list[tuple[int, Heading]]:
    names = [bare(table.headings[index]) for index, _ in rivals]
    if len(rivals) < 2 or names == ["date", "time"]:
        return rivals
    if names.count(bare(channel)) == 1:
        return [rivals[names.index(bare(channel))]]
    first, second = (table.headings[index] for index, _ in rivals[:2])
    raise UserError(
        f"in {table.path}, both {first!r} and {second!r} could be {channel}; "
        f"choose one, as in --columns {channel}={rivals[0][0] + 1}"
    )


def _numbered(table: Table, pattern: str) -> list[int]:
    """The columns of per-cell values, where `*` stands for the number."""
    expression = re.compile(re.escape(pattern).replace(r"\*", r"\d+") + r"\s*([(\[].*)?", re.IGNORECASE)
    if not (matches := [index for index, name in enumerate(table.headings) if expression.fullmatch(name)]):
        raise UserError(
            f"no column of {table.path} is called like {pattern!r}; write * for the cell's number"
        )
    return matches
