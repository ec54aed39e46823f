"""Which of a table's columns hold each channel, and in what units."""

import re
from typing import NamedTuple

from firmware_bridge.conventions.cells import MAX_CELLS, PER_CELL
from firmware_bridge.conventions.names import Heading, bare, stated_unit, understand
from firmware_bridge.conventions.units import (
    MORE,
    SKIP,
    Scale,
    charging_positive,
    find_sensor,
    groups_of,
    resolve_scales,
    unit_of,
    unit_scale,
)
from firmware_bridge.errors import UserError, unknown
from firmware_bridge.recordings.headings import Found, guess_columns
from firmware_bridge.recordings.layout import Layout
from firmware_bridge.recordings.table import TextTable
from firmware_bridge.signals import Signal


class Columns(NamedTuple):
    clock: list[int]  # none, the time's, or a date's and a time's
    channels: dict[str, int]
    numbered: dict[str, dict[int, int]]  # for `cells` and `temps`: each number's column, in order
    scales: dict[str, Scale]  # where a unit is known
    rate: float | None
    time_format: str | None


def find_columns(table: TextTable, signal: Signal, layout: Layout) -> Columns:
    """What the user says comes first, then what the headings say, then what the file's maker documents."""
    sensor = find_sensor(layout.preset, signal)
    if layout.in_order:
        found = _in_order(layout.in_order, table, signal)
    elif not table.headings and sensor.columns and not layout.columns:
        found = _in_order(sensor.columns, table, signal)
    else:
        documented = {name: text for name, text in table.usual.by_heading.items() if name in signal.channels}
        mapping = documented | layout.by_heading
        found = _by_name(mapping, table, signal)
        found += guess_columns(table, signal, mapping, dict(found))
    usual = {name: scale for name, scale in table.usual.scales.items() if name in _names(signal)}
    scales = resolve_scales(layout.scales, signal)
    scales = (
        resolve_scales(usual, signal)
        | resolve_scales(sensor.scales, signal)
        | _stated_scales([each for each in found if each[1].channel not in scales], table, signal)
        | scales
    )
    charging = layout.charging or (table.usual.charging if "current" in signal.channels else None)
    numbered = {
        family: dict(sorted((h.number, index) for index, h in found if h.channel == family))
        for family in PER_CELL
        if family not in signal.channels
    }
    for family, members in numbered.items():
        if len(members) > MAX_CELLS:
            raise UserError(
                f"{table.path} has over {MAX_CELLS} {family}; choose fewer with --columns {family}=PATTERN"
            )
    return Columns(
        [index for index, heading in found if heading.channel == "t"],
        {heading.channel: index for index, heading in found if heading.channel in signal.channels},
        {family: members for family, members in numbered.items() if members},
        charging_positive(scales, signal, charging),
        layout.rate or sensor.rate or table.usual.rate,
        layout.time_format,
    )


def find_heading(table: TextTable, name: str) -> int:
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


def _names(signal: Signal) -> list[str]:
    return ["t", *signal.channels, *groups_of(signal)]


def _stated_scales(found: Found, table: TextTable, signal: Signal) -> dict[str, Scale]:
    scales = {}
    for index, (channel, unit, _) in found:
        if not unit or not (expected := unit_of(signal, channel)):
            continue
        if scale := unit_scale(unit, expected):
            scales[channel] = scale
        elif channel != "t" or all(re.fullmatch(r"[\d.]+", cell) for cell in table.column(index)[:3]):
            group = next((name for name, members in groups_of(signal).items() if channel in members), channel)
            raise UserError(
                f"{table.path} has {channel} in an unknown unit, {unit!r}; "
                f"give --scales {group}=FACTOR, with the factor that makes it {expected}"
            )
    return scales


def _in_order(names: tuple[str, ...], table: TextTable, signal: Signal) -> Found:
    listed = names[:-1] if names[-1] == MORE else names
    if len(listed) > table.width or (len(listed) < table.width and names[-1] != MORE):
        raise UserError(
            f"{table.path} has {table.width} columns, not {len(listed)}; "
            f"list them all in --columns, with {SKIP} for one to skip"
        )
    found: dict[tuple[str, int], tuple[int, Heading]] = {}
    for index, name in enumerate(listed):
        if name != SKIP:
            if not (heading := understand(name, signal, numbered=True)):
                raise unknown("channel in --columns", name, ("t", *signal.channels, SKIP))
            if (heading.channel, heading.number) in found:
                raise UserError(f"--columns names {heading.channel} twice; name each channel once")
            found[heading.channel, heading.number] = index, heading
    return list(found.values())


def _by_name(mapping: dict[str, str], table: TextTable, signal: Signal) -> Found:
    families = [family for family in PER_CELL if family in groups_of(signal)]
    found: Found = []
    for channel, name in mapping.items():
        if channel not in (known := ("t", *signal.channels, *families)):
            raise unknown("channel in --columns", channel, known)
        if name == SKIP:
            continue
        numbers = _numbered(table, name) if channel in families else {find_heading(table, name): 0}
        for index, number in numbers.items():
            unit = stated_unit(table.headings[index], unit_of(signal, channel)) if table.headings else None
            found.append((index, Heading(channel, unit, number)))
    return found


def _numbered(table: TextTable, pattern: str) -> dict[int, int]:
    """By column, the number in each heading that is like the pattern. If any repeat, they count from 1."""
    expression = re.compile(
        re.escape(pattern).replace(r"\*", r"(\d{1,6})") + r"\s*(?:[(\[].*)?", re.IGNORECASE
    )
    numbers = {
        index: int(found.groups()[-1]) if found.groups() else 1
        for index, name in enumerate(table.headings)
        if (found := expression.fullmatch(name))
    }
    if not numbers:
        raise UserError(
            f"no column of {table.path} is called like {pattern!r}; write * for the cell's number"
        )
    if len(set(numbers.values())) < len(numbers):
        return {index: number for number, index in enumerate(numbers, 1)}
    return numbers
