"""Notices a stream that alarms without end. While one event lasts no other is told, so that is a fault.

Time in alarm counts up, and other time counts down. The fault begins when the count reaches its limit, and
ends when it has fallen to half of that.
"""

from edge.core.card import Card
from edge.core.events import Fault

# Seconds, or lengths of a window if that is longer. The faults staged on SKAB's pump all end sooner.
_LONGEST_ALARM, _FEWEST_WINDOWS = 900.0, 10
DRIFTED = Fault(
    "drifted",
    "it alarms without end, so nothing new would be told; if all is well, the signal has moved away from "
    "what the model learned, so train it again with recent normal recordings",
)


class Drift:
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
