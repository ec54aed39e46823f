"""Which of a table's columns hold each channel, and in what units.

What the user says comes first, then what the headings say, then what the file's maker documents.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Container
from typing import NamedTuple

from firmware_bridge.conventions.cells import MAX_CELLS, PER_CELL, is_usual
from firmware_bridge.conventions.names import bare, parse_heading, stated_unit
from firmware_bridge.conventions.times import UNIX_TIME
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
from firmware_bridge.recordings.layout import Layout
from firmware_bridge.recordings.table import TextTable
from firmware_bridge.signals import Signal

_WITHOUT_GRAVITY = re.compile("lin|user")
_UNNUMBERED_PROBE = re.compile(r"temp\D*$", re.IGNORECASE)
# ESPHome's JK-BMS component is known by these names. Its fifth sensor is on the MOSFETs, which run hot.
_JK, _JK_MOSFET = re.compile("jk|totalvoltage"), "temperaturesensor5"


class Columns(NamedTuple):
    """How to read one table as one signal. Columns are known by their place, from 0."""

    table: TextTable
    signal: Signal
    clock: list[int]  # none, the time's, or a date's and a time's
    channels: dict[str, int]
    numbered: dict[str, dict[int, int]]  # for `cells` and `temps`: each number's column, in order
    scales: dict[str, Scale]  # where a unit is known
    rate: float | None
    time_format: str | None


class _Column(NamedTuple):
    place: int
    heading: str
    channel: str  # or "t", "cells" or "temps"
    unit: str | None  # as it is spelt
    number: int  # of a cell or a probe


def find_columns(table: TextTable, signal: Signal, layout: Layout) -> Columns:
    sensor, maker = find_sensor(layout.preset, signal), table.documented
    if layout.in_order:
        found = _in_order(layout.in_order, table, signal)
    elif not table.headings and sensor.columns and not layout.columns:
        found = _in_order(sensor.columns, table, signal)
    else:
        mapping = {name: text for name, text in maker.by_heading.items() if name in signal.channels}
        mapping |= layout.by_heading
        found = _by_name(mapping, table, signal)
        found += _by_heading(table, signal, mapping, {column.place for column in found})
    names = ("t", *signal.channels, *groups_of(signal))
    given = resolve_scales(layout.scales, signal)
    scales = (
        resolve_scales({name: scale for name, scale in maker.scales.items() if name in names}, signal)
        | resolve_scales(sensor.scales, signal)
        | _stated_scales([column for column in found if column.channel not in given], table, signal)
        | given
    )
    charging = layout.charging or (maker.charging if "current" in signal.channels else None)
    numbered = {}
    for family in PER_CELL:
        members = dict(sorted((column.number, column.place) for column in found if column.channel == family))
        if len(members) > MAX_CELLS:
            raise UserError(
                f"{table.path} has over {MAX_CELLS} {family}; choose fewer with --columns {family}=PATTERN"
            )
        if members and not signal.fixed_rate:
            numbered[family] = members
    return Columns(
        table,
        signal,
        clock=[column.place for column in found if column.channel == "t"],
        channels={column.channel: column.place for column in found if column.channel in signal.channels},
        numbered=numbered,
        scales=charging_positive(scales, signal, charging),
        rate=layout.rate or sensor.rate or maker.rate,
        time_format=layout.time_format,
    )


def find_heading(table: TextTable, name: str) -> int:
    """The column with that heading, whatever its case, punctuation and unit, or with that number."""
    for spelt in (str, bare, lambda heading: bare(re.split(r"[(\[]", heading)[0])):
        matches = [place for place, heading in enumerate(table.headings) if spelt(heading) == spelt(name)]
        if len(matches) > 1:
            raise UserError(
                f"{table.path} has {len(matches)} columns called {name!r}; give the column's number"
            )
        if matches:
            return matches[0]
    if name.isdecimal() and 0 < int(name) <= table.width:
        return int(name) - 1
    raise unknown(f"column of {table.path}", name, list(filter(None, table.headings))[:40] or ["1", "2", "3"])


def named_channels(table: TextTable, signal: Signal) -> set[str]:
    return {column.channel for column in _candidates(table, signal, ())}


def _stated_scales(found: list[_Column], table: TextTable, signal: Signal) -> dict[str, Scale]:
    """The brackets over a column of dates may hold anything, such as their zone."""
    scales = {}
    for place, _, channel, unit, _ in found:
        if not unit or not (expected := unit_of(signal, channel)):
            continue
        if scale := unit_scale(unit, expected):
            scales[channel] = scale
        elif channel != "t" or all(re.fullmatch(r"[\d.]+", cell) for cell in table.column(place)[:3]):
            group = next((name for name, members in groups_of(signal).items() if channel in members), channel)
            raise UserError(
                f"{table.path} has {channel} in an unknown unit, {unit!r}; "
                f"give --scales {group}=FACTOR, with the factor that makes it {expected}"
            )
    return scales


def _in_order(names: tuple[str, ...], table: TextTable, signal: Signal) -> list[_Column]:
    """The columns as a list names them, as in `t,ax,ay,az`."""
    listed = names[:-1] if names[-1] == MORE else names
    if len(listed) > table.width or (len(listed) < table.width and names[-1] != MORE):
        raise UserError(
            f"{table.path} has {table.width} columns, not {len(listed)}; "
            f"list them all in --columns, with {SKIP} for one to skip"
        )
    found: dict[tuple[str, int], _Column] = {}
    for place, name in enumerate(listed):
        if name != SKIP:
            if not (meaning := parse_heading(name, signal, numbered=True)):
                raise unknown("channel in --columns", name, ("t", *signal.channels, SKIP))
            if (meaning.channel, meaning.number) in found:
                raise UserError(f"--columns names {meaning.channel} twice; name each channel once")
            found[meaning.channel, meaning.number] = _Column(place, name, *meaning)
    return list(found.values())


def _by_name(mapping: dict[str, str], table: TextTable, signal: Signal) -> list[_Column]:
    """The columns as a mapping names them, as in `soc=SOC_real`."""
    families = [family for family in PER_CELL if family in groups_of(signal)]
    found = []
    for channel, name in mapping.items():
        if channel not in (known := ("t", *signal.channels, *families)):
            raise unknown("channel in --columns", channel, known)
        if name == SKIP:
            continue
        numbers = _numbers_like(name, table) if channel in families else {find_heading(table, name): 0}
        for place, number in numbers.items():
            heading = table.headings[place] if table.headings else ""
            unit = stated_unit(heading, unit_of(signal, channel))
            found.append(_Column(place, heading, channel, unit, number))
    return found


def _numbers_like(pattern: str, table: TextTable) -> dict[int, int]:
    """By column, the number in each heading that is like the pattern. If any repeat, they count from 1."""
    expression = re.escape(pattern).replace(r"\*", r"(\d{1,6})") + r"\s*(?:[(\[].*)?"
    numbers = {
        place: int(found.groups()[-1]) if found.groups() else 1
        for place, heading in enumerate(table.headings)
        if (found := re.fullmatch(expression, heading, re.IGNORECASE))
    }
    if not numbers:
        raise UserError(
            f"no column of {table.path} is called like {pattern!r}; write * for the cell's number"
        )
    if len(set(numbers.values())) < len(numbers):
        return {place: number for number, place in enumerate(numbers, 1)}
    return numbers


def _by_heading(
    table: TextTable, signal: Signal, given: Container[str], taken: Container[int]
) -> list[_Column]:
    """The columns for all but the `given` channels, among all but the `taken` columns."""
    rivals = defaultdict(list)
    for column in _candidates(table, signal, taken):
        if column.channel not in given and column.place not in taken:
            rivals[column.channel].append(column)
    cells, probes = (rivals.pop(family, []) for family in PER_CELL)
    chosen = [_choose_clock(each, table) if name == "t" else _choose(each) for name, each in rivals.items()]
    if doubtful := [each for each in chosen if len(each) > 1 and not _is_date_and_time(each)]:
        first, second = doubtful[0][:2]
        example = ",".join(f"{column.channel}={column.place + 1}" for column, *_ in doubtful)
        raise UserError(
            f"in {table.path}, both {first.heading!r} and {second.heading!r} could be {first.channel}; "
            f"choose, as in --columns {example}"
        )
    if "temp_max" in rivals:  # then a temperature with no number could be the air's
        probes = [probe for probe in probes if not _UNNUMBERED_PROBE.search(probe.heading)]
    chosen += [_choose_series(columns, table, signal) for columns in (cells, probes) if columns]
    return [column for columns in chosen for column in columns]


def _candidates(table: TextTable, signal: Signal, taken: Container[int]) -> list[_Column]:
    """Where headings say little as they stand, they may begin with a device's name, as in `jk_bms_current`.

    The device is the one that the user has taken a column of, or else the one with the most channels.
    """
    is_jk = _JK.search(bare("".join(table.headings)))
    found, others = [], []
    for place, heading in enumerate(table.headings):
        if is_jk and _JK_MOSFET in bare(heading):
            continue
        if meaning := parse_heading(heading, signal, numbered=True):
            found.append(_Column(place, heading, *meaning))
        else:
            others.append((place, heading))
    if sum(column.channel != "t" for column in found) > 2 or len(signal.channels) < 2:
        return found
    devices = defaultdict(list)
    for place, heading in others:
        for gap in re.finditer(r"[ _./:-]+", heading[:200]):
            meaning = parse_heading(heading[gap.end() :], signal, numbered=True)
            if meaning and meaning.channel != "t":
                devices[heading[: gap.start()]].append(_Column(place, heading, *meaning))
    worth = {
        device: (any(each.place in taken for each in columns), len({each.channel for each in columns}))
        for device, columns in devices.items()
        if len(columns) > 2
    }
    best = max(worth.values(), default=None)
    return found + [column for device in worth if worth[device] == best for column in devices[device]]


def _choose(rivals: list[_Column]) -> list[_Column]:
    """Acceleration with gravity comes before acceleration without, and a channel's own name before others."""
    rivals = [each for each in rivals if not _WITHOUT_GRAVITY.search(bare(each.heading))] or rivals
    return [each for each in rivals if bare(each.heading) == bare(each.channel)] or rivals


def _choose_clock(rivals: list[_Column], table: TextTable) -> list[_Column]:
    """A `T` beside a time may be a temperature. Of several clocks, a Unix time leaves the least in doubt."""
    if len(rivals) == 1 or _is_date_and_time(rivals):
        return rivals
    rivals = [each for each in rivals if _could_be_times(table.first_numbers(each.place))] or rivals
    exact = [each for each in rivals if each.heading == "t"]
    unix = [each for each in rivals if max(table.first_numbers(each.place), default=0) > UNIX_TIME]
    return exact or unix[:1] or _choose(rivals)


def _is_date_and_time(columns: list[_Column]) -> bool:
    return [bare(column.heading) for column in columns] == ["date", "time"]


def _could_be_times(numbers: list[float]) -> bool:
    """Whether a column's first numbers mostly rise. A column of dates has none."""
    return len(numbers) < 2 or (numbers[0] < numbers[-1] and 2 * len(set(numbers)) > len(numbers))


def _choose_series(columns: list[_Column], table: TextTable, signal: Signal) -> list[_Column]:
    """Of the series of numbered headings, such as `T1 F` and `T1 C`, the longest that is plausible."""
    family = columns[0].channel
    series = defaultdict(list)
    for column in columns:
        series[re.sub("[0-9]+", "", column.heading.casefold())].append(column)

    def scale(column: _Column) -> Scale:
        return unit_scale(column.unit or "", unit_of(signal, family)) or Scale()

    def begins_usually(column: _Column) -> bool:
        factor, offset = scale(column)
        value = next(iter(table.first_numbers(column.place)), 0)
        in_millivolts = family == "cells" and is_usual(value / 1e3, family)
        return value != 0 and (is_usual(value * factor + offset, family) or in_millivolts)

    # `V1`, `T1` or `P1` may be anything. They are a pack's inputs only if one begins at a usual value.
    plausible = [
        each for name, each in series.items() if len(bare(name)) > 2 or any(map(begins_usually, each))
    ]
    chosen = max(plausible, key=lambda each: (len(each), scale(each[0]) == Scale()), default=[])
    for number, count in Counter(column.number for column in chosen).items():
        if count > 1:
            raise UserError(
                f"{table.path} has two columns for number {number} of the {family}; "
                f"remove one, or do without them with --columns {family}=-"
            )
    return chosen
