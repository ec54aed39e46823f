"""Where a fixed-rate stream's blocks wait to be read: each row with a time of its own, and in order."""

from collections.abc import Callable

import numpy as np

from edge.core.card import Card
from firmware_bridge.reorder import Reorderer
from firmware_bridge.row_timer import RowTimer
from firmware_bridge.signals import Block, Floats, join_blocks

LARGEST = 1e12  # no sensor reads more; squares of it still fit a float32
_MOST_BLOCKS = 64
_FEWEST_SHARING = 5  # rows; fewer may be a burst from a device that stamps each row


class Backlog:
    def __init__(self, card: Card, rate: float | None, too_late: Callable[[Floats], None]) -> None:
        self.timed = False  # whether the newest block had times
        self.lacks_optional = False  # whether the last row taken had none of the signal's optional channels
        self.reorderer = Reorderer(card.rate, too_late)
        self._rate = rate or card.rate
        self._timer = RowTimer(self._rate, stated=bool(rate), hold=card.first_window - 1)
        self._required = np.array([name not in card.reads.optional for name in card.channels])
        self._blocks: list[Block] = []
        self._counted = 0  # the rows without times among them
        self._whole_seconds = False

    @property
    def full(self) -> bool:
        return len(self._blocks) >= _MOST_BLOCKS

    def seconds_after(self, t: float) -> float:
        """How far the waiting rows reach beyond the last one that was read, whose time is `t`."""
        newest = self._blocks[-1].t if self._blocks else None
        return self._counted / self._rate if newest is None else newest.item(-1) - t

    def add(self, block: Block) -> None:
        """The rows are copied, since the caller may fill its arrays again."""
        self.timed = block.t is not None
        if block.t is None:
            self._counted += len(block.samples)
            self._blocks.append(Block(block.samples.copy()))
        else:
            self._blocks += self.reorderer.push(self._spread(Block(block.samples.copy(), block.t.copy())))

    def stop_waiting(self) -> None:
        self._blocks += self.reorderer.flush()

    def take(self) -> tuple[Block, int] | None:
        """The rows that can be used, with zeros for optional channels, and how many others there were."""
        if not self._blocks:
            return None
        block, self._blocks, self._counted, self.lacks_optional = join_blocks(self._blocks), [], 0, False
        if np.vdot(block.samples, block.samples) < LARGEST**2:  # NaN fails this too
            return block, 0
        readings = np.abs(block.samples) <= LARGEST
        self.lacks_optional = bool((readings[-1] == self._required).all() and not self._required.all())
        block = Block(np.where(readings, block.samples, 0.0), block.t)
        if (readings >= self._required).all():
            return block, 0
        whole = np.logical_and.reduce(readings >= self._required, axis=1)
        return block.rows(whole), len(whole) - int(whole.sum())

    def _spread(self, block: Block) -> Block:
        """Rows that share their block's stamp, or one in whole seconds, get times of their own."""
        samples, t = block
        before, self._whole_seconds = self._whole_seconds, t.item(-1) % 1 == 0
        if len(t) >= _FEWEST_SHARING and t.item(0) == t.item(-1):
            return self._timer.place(samples, t.item(0))
        if not self._whole_seconds or (t % 1).any():
            return block
        shared = before if len(t) == 1 else 0 in np.diff(t)
        if not shared:
            return block
        starts = np.flatnonzero(np.diff(t, prepend=np.nan))
        return join_blocks(
            map(self._timer.place, np.split(samples, starts[1:]), t[starts].tolist(), strict=True)
        )
