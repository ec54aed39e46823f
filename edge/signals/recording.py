"""Runs a recording through the device's own monitor. Every figure about a recording comes from here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from edge.core.events import Event, Fault
from edge.core.monitor import Monitor
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Block

_FEWEST_ROWS, _MOST_ROWS = 100, 16_384  # pushed at a time


class CannotJudge(UserError):
    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.text)
        self.fault = fault

    def __reduce__(self) -> tuple[type, tuple[Fault]]:
        """It is pickled on its way back from a worker process."""
        return CannotJudge, (self.fault,)


@dataclass
class RowCount:
    pushed: int = 0
    blind: int = 0  # those that came under a blinding fault


def run_recording(monitor: Monitor, blocks: Iterable[Block], rows: RowCount | None = None) -> Iterator[Event]:
    """The events, as they come. After the last, CannotJudge if most rows came under a blinding fault."""
    most = _MOST_ROWS if monitor.model.card.reads.fixed_rate else _FEWEST_ROWS
    rows, blinding = rows or RowCount(), None
    for block in blocks:
        start = 0
        while start < len(block.samples):
            # The fault is read after each piece, so a piece is only ever a small share of the whole.
            piece = block.rows(slice(start, start + min(max(rows.pushed // 8, _FEWEST_ROWS), most)))
            monitor.push(piece)
            start += len(piece.samples)
            rows.pushed += len(piece.samples)
            if (fault := monitor.status.fault) and fault.blinding:
                blinding = fault
                rows.blind += len(piece.samples)
        yield from (event for _, event in monitor.engine.drain())
    monitor.finish()
    yield from (event for _, event in monitor.engine.drain())
    if blinding and rows.blind > rows.pushed / 2:
        raise CannotJudge(blinding)
