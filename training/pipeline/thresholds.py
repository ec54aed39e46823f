"""Tries thresholds on windows that are already scored, through the device's own alert logic."""

from collections.abc import Mapping
from functools import cached_property
from itertools import repeat

import numpy as np
from scipy.special import expit, logit

from firmware_bridge.signals import Floats
from training.pipeline.counting import Interval, Timeline, alarm_ends, hours_an_alarm
from training.pipeline.figures import Figures
from training.pipeline.windows import Mask, Windows

_EDGE = 1e-7  # keeps a logit finite
_MARGIN = 0.02  # in log-odds, where no event's score shows how much room there is
_SECOND = 1 / 3600  # in hours; so little time in alarm counts as none


class Sweep:
    """`windows` are in order and have `scores`. `share` is how much of each recording they stand for."""

    def __init__(self, timeline: Timeline, windows: Windows, share: Floats | float = 1.0) -> None:
        self.timeline, self.windows, self.hours = timeline, windows, timeline.hours * share
        self.share, self.scores = share, windows["scores"][:, 1]
        self.normal = timeline.is_normal(windows.recording, windows.t)
        self._bounds = np.searchsorted(windows.recording, np.arange(len(timeline.recordings) + 1))
        self._highest = np.zeros(len(timeline.recordings))  # of each recording's scores in normal time
        np.maximum.at(self._highest, windows.recording[self.normal], self.scores[self.normal])
        self._counts: dict[float, Floats] = {}

    @cached_property
    def event_scores(self) -> Floats:
        return self.timeline.event_scores(self.windows)

    def for_budgets(self, budgets: Mapping[str, float], *, use_events: bool = True) -> float:
        """A threshold that meets the budget for each kind of data. One with none of its own takes the usual.

        A threshold that lets k false alarms through here lets about k + 1 through elsewhere, so it allows one
        fewer. It then moves halfway up to the next event's score, which leaves a margin both ways.
        """
        kinds = np.where(np.isin(self.timeline.kinds, list(budgets)), self.timeline.kinds, "")
        refused = 0.0
        for kind in np.unique(kinds):
            periods = self.hours[kinds == kind].sum() / self.timeline.task.periods[kind].hours
            refused = max(refused, self.loosest(max(int(budgets[kind] * periods) - 1, 0), kinds == kind))
        above = self.event_scores[self.event_scores > refused] if use_events else np.empty(0)
        low = logit(np.clip(refused, _EDGE, 1 - _EDGE))
        high = logit(np.clip(above.min(), _EDGE, 1 - _EDGE)) if len(above) else low + _MARGIN
        return float(expit((low + high) / 2)) + _EDGE / 10

    def loosest(self, allowed: int, among: Mask) -> float:
        """The score above which some recordings raise at most so many false alarms, and only brief ones."""
        counted = self.normal & among[self.windows.recording] & (self.scores > 0)
        candidates = np.append(np.unique(self.scores[counted])[::-1].astype(float), 0.0)
        hours_allowed = allowed * hours_an_alarm(self.timeline.card) + _SECOND

        def too_many(rank: int) -> bool:
            if rank >= len(candidates) - 1:
                return True
            figures = self.costs(float(candidates[rank]), among)
            return figures.false_alarms > allowed or figures.hours_in_alarm > hours_allowed

        # From the top and in growing steps, since low thresholds are slow to try.
        low, high = -1, 0
        while not too_many(high):
            low, high = high, high + 1 + high // 2
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if too_many(middle) else (middle, high)
        return float(candidates[high])

    def costs(self, threshold: float, among: Mask | slice = slice(None)) -> Figures:
        """The false alarms and the time in alarm. Recordings that can have neither are passed over."""
        if threshold not in self._counts:
            task, card = self.timeline.task, self.timeline.card
            alarms: list[Interval] = []
            for number in np.flatnonzero(self._highest >= threshold).tolist():
                own = self.windows.take(slice(*self._bounds[number : number + 2]))
                t = own.t[task.alerts(card, self.timeline.recordings[number], own, threshold)]
                alarms += zip(repeat(number), t.tolist(), alarm_ends(card, own, threshold, t).tolist())
            self._counts[threshold] = self.timeline.match(alarms).counts
        return Figures.of(self._counts[threshold][among])
