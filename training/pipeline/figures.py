"""Counts as the figures that people quote, with their intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score

from firmware_bridge.signals import Floats
from training.pipeline.windows import UNCLEAR, Indices, Windows

_RESAMPLES = 2000
_NO_TIME = 1e-6  # hours, under which a rate means nothing


class Figures(NamedTuple):
    events: int
    found: int
    false_alarms: int
    hours: float  # of normal time
    hours_in_alarm: float = 0.0  # of those
    unlabelled_alerts: int = 0

    @staticmethod
    def of(counts: Floats) -> Figures:
        """The sum of some recordings' counts."""
        events, found, false_alarms, hours, in_alarm, unlabelled = counts.sum(0).tolist()
        return Figures(int(events), int(found), int(false_alarms), hours, in_alarm, int(unlabelled))

    @property
    def recall(self) -> float | None:
        return self.found / self.events if self.events else None

    @property
    def rate(self) -> float | None:
        """False alarms an hour."""
        return self.false_alarms / self.hours if self.hours > _NO_TIME else None

    @property
    def share_in_alarm(self) -> float | None:
        return self.hours_in_alarm / self.hours if self.hours > _NO_TIME else None

    @property
    def f1(self) -> float | None:
        return 2 * self.found / (self.events + self.found + self.false_alarms) if self.events else None


class ClassFigures(NamedTuple):
    confusion: Indices  # true classes (rows) against reported ones; the last row is any other label
    f1: Floats  # of each row
    macro_f1: float  # the mean over the rows that occur
    accuracy: float

    @staticmethod
    def of(windows: Windows) -> ClassFigures:
        """Windows that straddle two classes are left out."""
        clear, rows = windows.y != UNCLEAR, np.arange(windows["scores"].shape[1] + 1)
        y, said = windows.y[clear], windows["scores"][clear].argmax(1)
        if not len(y):
            return ClassFigures(np.zeros((len(rows), len(rows) - 1), int), np.zeros(len(rows)), 0.0, 0.0)
        f1 = f1_score(y, said, labels=rows, average=None, zero_division=0)
        counts = confusion_matrix(y, said, labels=rows)[:, :-1]
        return ClassFigures(counts, f1, float(f1[np.unique(y)].mean()), accuracy_score(y, said))


def intervals(groups: Sequence[Figures]) -> tuple[Floats, Floats]:
    """95% intervals for recall and false alarms an hour.

    People differ more than one person's falls do, so groups are resampled. With few groups or no errors that
    gives too narrow an interval, so it is never narrower than the exact binomial or Poisson one.
    """
    counts = np.array(groups)
    draws = np.random.default_rng(0).multinomial(len(counts), [1 / len(counts)] * len(counts), _RESAMPLES)
    events, found, alarms, hours, *_ = (draws @ counts).T
    total = Figures.of(counts)
    exact_recall = stats.binomtest(total.found, total.events).proportion_ci() if total.events else (0, 1)
    poisson = np.nan_to_num(stats.gamma.ppf([0.025, 0.975], [total.false_alarms, total.false_alarms + 1]))
    return _widest(found, events, exact_recall), _widest(alarms, hours, poisson / max(total.hours, _NO_TIME))


def _widest(counts: Floats, totals: Floats, exact: Sequence[float]) -> Floats:
    ratios = counts[totals > 0] / totals[totals > 0]
    low, high = np.percentile(ratios, [2.5, 97.5]) if len(ratios) else exact
    return np.array([min(low, exact[0]), max(high, exact[1])])
