"""One table as blocks: a signal's channels in its units, NaN for those that it lacks, then any texts."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from firmware_bridge.conventions.cells import DIGITS, FAMILY, PER_CELL, CellUnits, PackInputs
from firmware_bridge.conventions.units import GROUPS, MORE, SKIP, Scale
from firmware_bridge.errors import UserError
from firmware_bridge.recordings.columns import Columns, find_heading
from firmware_bridge.recordings.dejitter import dejittered
from firmware_bridge.recordings.stamps import timed_rows
from firmware_bridge.recordings.table import Reader, TextTable
from firmware_bridge.signals import Block, Floats, Numbered, Signal

Texts = dict[str, dict[str, int]]  # for each text column, the number that stands for each of its values
_FEWEST = 3  # of a pack's channels. With fewer, and no cells, the headings have not been understood.


def read_steady(table: TextTable, columns: Columns, signal: Signal, texts: Texts) -> Iterator[Block]:
    """The times are evened. The table may lack all of the optional channels, but not just some."""
    lacking = [name for name in signal.channels if name not in columns.channels]
    if missing := [name for name in lacking if name not in _absent_sensors(signal, lacking)]:
        raise _no_column(table, missing, signal)
    present = [name for name in signal.channels if name not in lacking]
    labels = _label_readers(table, texts)
    width = len(signal.channels) + len(labels)
    places = [*map(signal.channels.index, present), *range(len(signal.channels), width)]
    scales = [columns.scales.get(name, Scale()) for name in present]
    blocks = timed_rows(
        table, columns, [*(columns.channels[name] for name in present), *labels], labels, signal
    )
    for rows, t in dejittered(blocks) if columns.clock else blocks:
        samples = np.full((len(rows), width), np.nan)
        for place, values in zip(places, rows.T, strict=True):
            samples[:, place] = values
        for place, (factor, offset) in zip(places, scales, strict=False):
            if factor != 1 or offset:
                samples[:, place] = samples[:, place] * factor + offset
        yield Block(samples, t)


def whole_rows(blocks: Iterable[Block], channels: int) -> Iterator[Block]:
    """A row that lacks a value for one of the first `channels` becomes a gap."""
    for block in blocks:
        finite = np.isfinite(block.samples[:, :channels])
        if finite.all():
            yield block
        elif (whole := np.asarray(finite.all(axis=1))).any():
            yield block.rows(whole)


def read_pack(table: TextTable, columns: Columns, signal: Signal, texts: Texts) -> Iterator[Block]:
    has_cells = "cells" in columns.numbered or "cells" in map(FAMILY.get, columns.channels)
    if len(columns.channels) < _FEWEST and not has_cells:
        raise _no_column(table, [name for name in signal.channels if name not in columns.channels], signal)
    labels = _label_readers(table, texts)
    groups = {name: [index] for name, index in columns.channels.items()}
    groups |= {family: list(members.values()) for family, members in columns.numbered.items()}
    wanted = [index for indices in (*groups.values(), labels) for index in indices]
    bounds = np.cumsum([len(indices) for indices in groups.values()])
    scales, units, inputs = dict(columns.scales), CellUnits(), PackInputs()
    for family, (highest, _) in PER_CELL.items():
        if highest in scales and highest not in groups:  # the scale of a derived channel is its cells'
            scales.setdefault(family, scales[highest])

    def scaled(name: str, values: Floats) -> Floats:
        if name not in scales and FAMILY.get(name) == "cells":
            scale = Scale(units.factor(name, values.flat))
        else:
            scale = scales.get(name, Scale())
        return values.copy() if scale == Scale() else (values * scale.factor + scale.offset).round(DIGITS)

    for rows, t in timed_rows(table, columns, wanted, labels, signal):
        *parts, label_values = np.split(rows, bounds, axis=1)
        values = {name: scaled(name, part) for name, part in zip(groups, parts, strict=True)}
        absent = np.full((len(rows), 1), np.nan)
        samples = np.hstack([*(values.get(name, absent) for name in signal.channels), label_values])
        numbered = {
            name: Numbered(tuple(members), values[name]) for name, members in columns.numbered.items()
        }
        yield inputs.complete(Block(samples, t, **numbered))


def _absent_sensors(signal: Signal, lacking: Sequence[str]) -> list[str]:
    """The channels of each optional sensor that has no column at all."""
    absent = (group for group in GROUPS.values() if set(group) <= set(signal.optional) & set(lacking))
    return [name for group in absent for name in group]


def _no_column(table: TextTable, missing: Sequence[str], signal: Signal) -> UserError:
    if table.headings:
        present = [repr(name[:60]) for name in table.headings if name]
        listed = ", ".join([*present[:12], "..."] if len(present) > 12 else present)
        return UserError(
            f"{table.path} has no column for {', '.join(missing)} (it has {listed}); "
            f"say which is which, as in --columns {','.join(f'{name}=HEADING' for name in missing)}"
        )
    for channels in ([name for name in signal.channels if name not in GROUPS["gravity"]], missing):
        for names in (["t", *channels], [*channels]):
            if len(names) <= table.width:
                example = ",".join(names if len(names) == table.width else [*names, MORE])
                return UserError(
                    f"{table.path} has no header; name its {table.width} columns in order, "
                    f"with {SKIP} for one to skip, as in --columns {example}"
                )
    return UserError(f"{table.path} has too few columns for {', '.join(missing)}; is it the right file?")


def _label_readers(table: TextTable, texts: Texts) -> dict[int, Reader]:
    return {find_heading(table, name): _numbering(values) for name, values in texts.items()}


def _numbering(values: dict[str, int]) -> Reader:
    return lambda cell: values.setdefault(cell.strip(), len(values))
