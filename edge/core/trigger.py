"""Turns a run of scores into one alert for each event. The threshold search drives this same code.

An event begins when enough windows in a row are at or over the threshold, and it ends when none has been for
the policy's hold-off. No other event is told while one lasts, so an event without end is a fault.
"""

import math

from edge.core.card import Card, Policy
from edge.core.events import Fault
from firmware_bridge.errors import unknown

# Of the threshold. With 5% of blocks lost, nearly every event that a gap hid still scored more, and a stream
# of daily life was at fault for about 1% of its time.
_NEAR_MISS = 0.03
# Seconds, or lengths of a window if that is longer. The faults staged on SKAB's pump all end sooner.
_LONGEST_ALARM, _FEWEST_WINDOWS = 900.0, 10
DRIFTED = Fault(
    "drifted",
    "it alarms without end, so nothing new would be told; if all is well, the signal has moved away from "
    "what the model learned, so train it again with recent normal recordings",
)


class Trigger:
    def __init__(
        self, policy: Policy, threshold: float, hop_seconds: float, doubtful: float | None = None
    ) -> None:
        self.threshold, self.doubtful = threshold, doubtful
        self._policy = policy
        self._adjacent = 1.5 * hop_seconds
        self._streak = 0
        self._last_high = self._last_confirmed = -math.inf

    def fires(self, t: float, score: float) -> bool:
        """Whether the window at `t` starts a new event. Windows never shown count as under the threshold."""
        if score < self.threshold:
            return False
        self._streak = self._streak + 1 if 0 < t - self._last_high <= self._adjacent else 1
        self._last_high = t
        if self._streak < self._policy.confirm:
            return False
        new = not self.ongoing(t)
        self._last_confirmed = t
        return new

    def nearly_fires(self, t: float, score: float) -> bool:
        return score > _NEAR_MISS * self.threshold and not self.ongoing(t)

    def doubts(self, t: float, score: float | None) -> bool:
        """Whether a window outside any event scored enough for what follows it to decide."""
        if self.doubtful is None or score is None:
            return False
        return self.doubtful <= score < self.threshold and not self.ongoing(t)

    def ongoing(self, t: float) -> bool:
        """Whether an event that has already fired is still in progress at `t`."""
        return 0 <= t - self._last_confirmed <= self._policy.holdoff

    def continue_from(self, other: Trigger) -> None:
        self._streak, self._last_high = other._streak, other._last_high
        self._last_confirmed = other._last_confirmed


class Drift:
    """Time in alarm counts up, and other time down. The fault begins at the limit, and ends at half."""

    def __init__(self) -> None:
        self.fault: Fault | None = None
        self._rows = 0.0

    def changes(self, card: Card, in_alarm: bool) -> bool:
        """Count one more window, and say whether the fault began or ended with it."""
        limit, before = max(_LONGEST_ALARM * card.rate, _FEWEST_WINDOWS * card.window), self.fault
        self._rows = min(self._rows + card.hop, limit) if in_alarm else max(self._rows - card.hop, 0)
        if self._rows == limit:
            self.fault = DRIFTED
        elif self._rows <= limit / 2:
            self.fault = None
        return self.fault is not before


def make_trigger(card: Card, sensitivity: str | None = None) -> Trigger | None:
    if card.policy is None:
        return None
    level = sensitivity or card.policy.default
    if level not in card.policy.levels:
        raise unknown("sensitivity", level, card.policy.levels)
    chosen = card.policy.levels[level]
    return Trigger(card.policy, chosen.threshold, card.hop / card.rate, chosen.doubtful)
