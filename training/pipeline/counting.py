"""The one rule by which alerts are counted.

Each event has a reach, which its task gives. An alert within that reach finds it, and further ones there
count for nothing. An alert in an unlabelled stretch is neither right nor wrong. Any other alert, of any kind,
is a false alarm. Normal time is the rest of the time in which a recording ran and could be judged.

Recordings are laid end to end on one line, so that all of them are counted at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge.core.card import Card
from firmware_bridge.signals import Floats
from training.datasets.recording import Recording, Span
from training.pipeline.task import Task
from training.pipeline.windows import Indices, Mask, Windows

_MARGIN = 60.0  # seconds around each recording on the line, in which its last alerts may come

type Interval = tuple[int, float, float]  # a recording's number, and a start and an end on its clock


class Matching(NamedTuple):
    """Which alerts found which events."""

    delays: Floats  # for each event, the seconds to its first alert; NaN if it was missed
    finders: Indices  # and that alert's place
    false: Mask  # for each alert
    unlabelled: Mask
    counts: Floats  # for each recording, the fields of `Figures`

    @property
    def found(self) -> Mask:
        return ~np.isnan(self.delays)


class Timeline:
    def __init__(
        self,
        task: Task,
        card: Card,
        recordings: Sequence[Recording],
        learning: Floats | float = 0.0,
        blind: Floats | float = 0.0,
    ) -> None:
        """For each recording, `learning` is in seconds, and `blind` is the share that was not judged."""
        self.task, self.card, self.recordings = task, card, recordings
        self.kinds = np.array([task.kind_of(each) for each in recordings])
        starts, ends, seconds = np.array([(each.start, each.end, each.seconds) for each in recordings]).T
        self._earliest, self._latest = starts - _MARGIN, ends + _MARGIN
        self._offsets = np.cumsum(self._latest - self._earliest + 1) - self._latest

        self.events: list[tuple[int, Span]] = [
            (number, span) for number, each in enumerate(recordings) for span in sorted(each.spans)
        ]
        self._owners = np.array([number for number, _ in self.events], np.int64)
        self.moments = np.array(
            [span.start if span.impact is None else span.impact for _, span in self.events]
        )
        self._reaches = self._placed(
            [(number, *task.reach(card, recordings[number], span)) for number, span in self.events]
        )
        unlabelled = [
            (number, *stretch) for number, each in enumerate(recordings) for stretch in each.unlabelled
        ]
        self._in_events = _Union(self._reaches)
        self._not_normal = _Union(np.vstack([self._reaches, self._placed(unlabelled)]))
        everyone = np.arange(len(recordings))
        taken = self._not_normal.length(self._place(everyone, starts + learning), self._place(everyone, ends))
        self.hours: Floats = (seconds * (1 - blind) - learning - taken).clip(0) / 3600

    def is_normal(self, recording: Indices, t: Floats) -> Mask:
        return ~self._not_normal.holds(self._place(recording, t))

    def match(self, alarms: Sequence[Interval]) -> Matching:
        """Each alarm runs from its alert for as long as its scores stayed high. They come in order."""
        raised_in = np.array([number for number, _, _ in alarms], np.int64)
        at, until = self._placed(alarms).T
        finders = np.searchsorted(at, self._reaches[:, 0])
        first = np.append(at, np.inf)[finders]
        found = first <= self._reaches[:, 1]
        delays = np.where(found, first - self._place(self._owners, self.moments), np.nan)
        false = ~self._not_normal.holds(at)
        unlabelled = ~false & ~self._in_events.holds(at)

        until = np.maximum.accumulate(until)
        since = np.maximum(at, np.append(0.0, until[:-1]))  # so that alarms which overlap count once
        in_alarm = (until - since - self._not_normal.length(since, until)).clip(0) / 3600

        def total(owners: Indices, values: Floats | Mask | None = None) -> Floats:
            return np.bincount(owners, values, len(self.recordings)).astype(float)

        counts = [
            total(self._owners),
            total(self._owners, found),
            total(raised_in, false),
            self.hours,
            np.minimum(total(raised_in, in_alarm), self.hours),
            total(raised_in, unlabelled),
        ]
        return Matching(delays, finders, false, unlabelled, np.column_stack(counts))

    def event_scores(self, windows: Windows) -> Floats:
        """The highest score within each event's reach."""
        at, scores = self._place(windows.recording, windows.t), windows["scores"][:, 1]
        starts = np.searchsorted(at, self._reaches[:, 0])
        stops = np.searchsorted(at, self._reaches[:, 1], "right")
        return np.array([scores[slice(*rows)].max(initial=0.0) for rows in zip(starts, stops, strict=True)])

    def _place(self, recording: Indices, t: Floats) -> Floats:
        places: Floats = self._offsets[recording] + t.clip(self._earliest[recording], self._latest[recording])
        return places

    def _placed(self, intervals: Sequence[Interval]) -> Floats:
        numbers, starts, ends = np.array(intervals, float).reshape(-1, 3).T
        return np.column_stack([self._place(numbers.astype(int), t) for t in (starts, ends)])


def hours_an_alarm(card: Card) -> float:
    """A budget allows each false alarm a minute, or three windows, so that one endless alarm breaks it."""
    return max(60.0, 3 * card.window / card.rate) / 3600


def alarm_ends(card: Card, windows: Windows, threshold: float, alerts: Floats) -> Floats:
    """When each of a recording's alarms ended: a hop after the last high score before a holdoff's pause."""
    assert card.policy
    high = windows.t[windows["scores"][:, 1] >= threshold]
    lasts = high[np.diff(high, append=np.inf) > card.policy.holdoff]
    ends = np.append(lasts, np.nan)[np.searchsorted(lasts, alerts)] + card.hop / card.rate
    return np.where(np.isin(alerts, high), ends, alerts)  # an alert that no score raised takes no time


class _Union:
    """The time that any of some stretches cover."""

    def __init__(self, stretches: Floats) -> None:
        before_all = [-2.0, -1.0]  # so that some stretch has begun at every place on the line
        starts, ends = np.vstack([before_all, stretches[stretches[:, 0].argsort()]]).T
        self._ends = np.maximum.accumulate(ends)
        self._starts = np.maximum(starts, np.append(-np.inf, self._ends[:-1]))
        self._totals = np.cumsum(self._ends - self._starts)

    def holds(self, at: Floats) -> Mask:
        held: Mask = at <= self._ends[self._last_begun(at)]
        return held

    def length(self, since: Floats, until: Floats) -> Floats:
        return self._before(until) - self._before(since)

    def _before(self, at: Floats) -> Floats:
        last = self._last_begun(at)
        covered: Floats = self._totals[last] - (self._ends[last] - at).clip(0)
        return covered

    def _last_begun(self, at: Floats) -> Indices:
        return np.searchsorted(self._starts, at, "right") - 1
