"""Divides the recordings into folds, which test each other, and a fold into batches that fit in memory."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from firmware_bridge.errors import UserError
from training.datasets.labels import labels_of
from training.datasets.recording import NORMAL, Recording
from training.pipeline.recipe import Recipe
from training.pipeline.windows import Windows

_ROWS_A_BATCH, _RECORDINGS_A_BATCH = 1_500_000, 100  # these bound a job's memory
_CLEARANCE = (5.0, 10.0)  # seconds before and after a brief event in which no stretch ends
_UNSEEN = "that the members, calibration and thresholds never saw"
_SAME_PEOPLE = "which says nothing of other people or machines"


class Part(NamedTuple):
    """The stretch of a recording that counts, which is usually all of it. The monitor sees the rest too."""

    number: int  # the recording's place among all of them
    recording: Recording
    start: float = -math.inf
    end: float = math.inf

    @property
    def share(self) -> float:
        first, last = self.recording.start, self.recording.end
        return float(np.ptp(np.clip([self.start, self.end], first, last))) / max(last - first, 1e-9)


class Folds(NamedTuple):
    parts: list[list[Part]]  # each fold's
    tested_on: str  # in words

    def __str__(self) -> str:
        return f"{len(self.parts)} folds, on {self.tested_on}"


def ways_to_fold(
    recipe: Recipe, recordings: Sequence[Recording], *, learns_events: bool, alerts: bool
) -> Iterator[Folds]:
    """The strictest way first. Groups can stay whole only if each label that is learned occurs in two."""
    parts = [Part(number, each) for number, each in enumerate(recordings) if not each.clip]

    def can_split(key: str, least: int) -> bool:
        pairs = {(label, getattr(each, key)) for _, each, _, _ in parts for label in labels_of(each)}
        counts = Counter(label for label, _ in pairs if learns_events or label == NORMAL)
        return min(counts.values(), default=0) >= least

    if recipe.split == "source":
        if not can_split("source", 2):
            raise UserError('split = "source" needs each label in two data sets; add one, or remove it')
        yield Folds(_by_source(parts), f"data sets {_UNSEEN}")
        return
    if can_split("group", 2):
        yield Folds(_deal(parts, "group", recipe.folds), f"groups {_UNSEEN}")
    elif can_split("name", recipe.folds):
        yield Folds(
            _deal(parts, "name", recipe.folds), f"other recordings of the same groups, {_SAME_PEOPLE}"
        )
    stretches = [_in_stretches(part, recipe.folds, whole_spans=alerts) for part in parts]
    folds = [list(fold) for fold in zip(*stretches, strict=True)]
    yield Folds(folds, f"held-out stretches of the same recordings, {_SAME_PEOPLE}")


def _by_source(parts: Sequence[Part]) -> list[list[Part]]:
    """A data set with events is a fold. The people of the other sets are shared out among those."""
    sources = {part.recording.source for part in parts if part.recording.spans}
    folds = _deal([part for part in parts if part.recording.source in sources], "source", len(sources))
    others = _deal([part for part in parts if part.recording.source not in sources], "group", len(sources))
    return [fold + people for fold, people in zip_longest(folds, others, fillvalue=list[Part]())]


def _deal(parts: Sequence[Part], key: str, count: int) -> list[list[Part]]:
    """Parts with the same `key` stay together. Similar sets go to each fold in turn, so folds are alike."""
    together: dict[str, list[Part]] = defaultdict(list)
    for part in parts:
        together[getattr(part.recording, key)].append(part)

    def likeness(name: str) -> tuple[object, ...]:
        recordings = [part.recording for part in together[name]]
        labels = [span.label for each in recordings for span in each.spans]
        normal = any(NORMAL in labels_of(each) for each in recordings)
        return recordings[0].source, not normal, not labels, sorted(set(labels)), -len(labels), name

    order = sorted(together, key=likeness)
    return [
        [part for name in order[fold::count] for part in together[name]]
        for fold in range(min(count, len(order)))
    ]


def _in_stretches(part: Part, count: int, *, whole_spans: bool) -> list[Part]:
    recording, (before, after) = part.recording, _CLEARANCE
    cuts = np.linspace(recording.start, recording.end, count + 1)[1:-1]
    for span in recording.spans if whole_spans else ():
        if span.end - span.start < (recording.end - recording.start) / count:
            cuts[(cuts > span.start - before) & (cuts < span.end + after)] = span.end + after
    return [
        part._replace(start=start, end=end) for start, end in pairwise([-math.inf, *sorted(cuts), math.inf])
    ]


def in_batches(parts: Sequence[Part]) -> list[Sequence[Part]]:
    """Parts go to each batch in turn, so that each batch is a fair sample."""
    rows = sum(part.recording.rows for part in parts)
    count = min(math.ceil(max(rows / _ROWS_A_BATCH, len(parts) / _RECORDINGS_A_BATCH)), len(parts))
    return [parts[first::count] for first in range(count)]


def in_memory(parts: Sequence[Part]) -> Iterator[Sequence[Part]]:
    """The parts with their samples: the short ones together, then the long ones a piece at a time."""
    if short := [part for part in parts if not part.recording.is_long]:
        yield [part._replace(recording=part.recording.loaded()) for part in short]
    for part in parts:
        for piece in part.recording.pieces() if part.recording.is_long else ():
            if piece.start < part.end and piece.end >= part.start:
                yield [part._replace(recording=piece)]


def within(parts: Sequence[Part], windows: Windows, margin: float = 0.0) -> Windows:
    """The windows that end inside their part, at least `margin` seconds after its start."""
    starts, ends = np.array([(part.start, part.end) for part in parts])[windows.recording].T
    inside = (windows.t >= starts + margin) & (windows.t < ends)
    return windows if inside.all() else windows.take(inside)


def renumbered(parts: Sequence[Part], windows: Windows) -> Windows:
    """From places in a batch to places among all recordings."""
    return replace(windows, recording=np.array([part.number for part in parts])[windows.recording])
