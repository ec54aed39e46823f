"""A recording with its labels: what every reader returns, and what training and evaluation take."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from firmware_bridge.conventions.rates import sample_period
from firmware_bridge.signals import Block, Floats, join_blocks
from training.datasets.fingerprints import Fingerprints, fingerprints_of

NORMAL = "normal"  # the label of whatever no span covers
FALL = "fall"
# Where labels come from, besides a column or a table of intervals.
BY_PUBLISHER, BY_SIMULATION = "its publisher", "simulation"
BY_FOLDER = "the path"  # such a label may be only the name of a person or a pack
BY_NOTHING = "nothing"  # a file that lies beside the folders of classes
PIECE_ROWS = 500_000  # about 30 MB; a longer recording is never held whole
_GAP = 5.0  # sample periods, or a second, beyond which a recording is not running


class Span(NamedTuple):
    """A labelled stretch, in the recording's own seconds."""

    start: float
    end: float
    label: str
    impact: float | None = None  # a fall's hardest moment


@dataclass(frozen=True, eq=False, kw_only=True)
class Recording:
    """It need not hold its samples, so that any number of hours can be listed."""

    name: str
    source: str  # the data set
    group: str  # the person or machine; a group is never split between training and testing
    spans: tuple[Span, ...] = ()
    unlabelled: tuple[tuple[float, float], ...] = ()  # stretches that are not known to be normal either
    labelled_by: str = BY_PUBLISHER
    activity: str = ""  # what was going on, for reports
    clip: bool = False  # an alert's clip, marked true or false by the person who got it

    content: Block | Callable[[], Iterable[Block]]
    fingerprints: Fingerprints
    rows: int
    start: float
    end: float
    period: float  # the usual time between rows
    seconds: float  # for how long it was running, which leaves out gaps

    @classmethod
    def of(cls, block: Block, **fields: Any) -> Self:
        return cls(**_describe(block), fingerprints=fingerprints_of(block.samples), **fields)

    def with_block(self, block: Block, **fields: Any) -> Self:
        return replace(self, **_describe(block), **fields)

    def followed_by(self, piece: Recording, read_both: Callable[[], Iterable[Block]]) -> Self:
        """Describes both together, and holds the samples of neither."""
        return replace(
            self,
            content=read_both,
            fingerprints=np.union1d(self.fingerprints, piece.fingerprints),
            rows=self.rows + piece.rows,
            start=min(self.start, piece.start),
            end=max(self.end, piece.end),
            seconds=self.seconds + piece.period + piece.seconds,
        )

    @property
    def is_long(self) -> bool:
        return self.rows > PIECE_ROWS

    def blocks(self) -> Iterable[Block]:
        return [self.content] if isinstance(self.content, Block) else self.content()

    def pieces(self) -> Iterator[Self]:
        """Loaded recordings, one after another. Most recordings are a single piece."""
        for block in in_pieces(self.blocks()):
            if len(block.samples) == self.rows:
                yield replace(self, content=block)
            else:
                piece = self.with_block(block)
                spans = (span for span in self.spans if span.start <= piece.end and span.end >= piece.start)
                yield replace(piece, spans=tuple(spans))

    def piece_at(self, moment: float) -> Self:
        return next(piece for piece in self.pieces() if piece.end >= min(moment, self.end))

    def load(self) -> Block:
        return join_blocks(self.blocks())

    def loaded(self) -> Self:
        return replace(self, content=self.load())

    @property
    def samples(self) -> Floats:
        return self.load().samples

    @property
    def t(self) -> Floats:
        t = self.load().t
        assert t is not None
        return t


def in_pieces(blocks: Iterable[Block]) -> Iterator[Block]:
    """The blocks, joined into ones of about PIECE_ROWS."""
    waiting: list[Block] = []
    for block in blocks:
        if waiting and sum(len(each.samples) for each in (*waiting, block)) > PIECE_ROWS:
            piece, waiting = join_blocks(waiting), []
            yield piece
        waiting.append(block)
    if waiting:
        yield join_blocks(waiting)


def _describe(block: Block) -> dict[str, Any]:
    _, t = block
    steps, period = np.diff(t), sample_period(t)
    running = steps[(steps > 0) & (steps <= max(_GAP * period, 1.0))]
    extent = {"start": float(t.min()), "end": float(t.max()), "seconds": float(running.sum())}
    return {"content": block, "rows": len(t), "period": period, **extent}
