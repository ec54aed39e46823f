"""What the wearer does after a fall, second by second.

A doubtful fall is confirmed if the wrist is still for all but 3 of the next 27 seconds. Each has its own
wait, and any alert ends them all. After an alert, the wearer is reported once as not moving, when all but 3
of the last 60 seconds were still. They are reported as moving about when 15 of the last 20 were lively, and
that is the last news. Seconds whose samples were lost are left out of every count, so a poor link only
makes the waits longer.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from edge.core.events import Alert, FollowUp
from edge.signals.wrist.summaries import movements
from firmware_bridge.signals import Floats

# These three keep about 7% of daily life's doubtful windows, and four in five acted falls.
STILL = 0.05  # g of movement in a second
DOUBT_SECONDS = 27  # from the window's end, which makes about 30 from the impact
_MOST_MOVING = 3  # seconds of movement that may come among the still ones

_UNMOVED_SECONDS = 60
_LIVELY = 0.1  # g of movement in a second; a slow walk gives more
_LIVELY_SECONDS, _OUT_OF = 15, 20  # longer than it takes to roll over or sit up


def stays_still(rows: Floats, rate: float) -> bool:
    """Whether the rows that follow a doubtful window confirm it, for the search for its threshold."""
    second = round(rate)
    still = movements(rows[: DOUBT_SECONDS * second], second) <= STILL
    return len(still) == DOUBT_SECONDS and int(still.sum()) >= DOUBT_SECONDS - _MOST_MOVING


@dataclass
class _Doubt:
    alert: Alert
    seconds: int = 0
    moving: int = 0  # how many of those seconds had movement


class Aftermath:
    def __init__(self) -> None:
        self._doubts: list[_Doubt] = []
        self._followed: tuple[str, float] | None = None  # the newest alert's kind and time
        self._recent: deque[float] = deque(maxlen=_UNMOVED_SECONDS)  # movements since that alert
        self._told_unmoved = False

    @property
    def active(self) -> bool:
        return bool(self._doubts or self._followed)

    def doubt(self, alert: Alert) -> None:
        self._doubts.append(_Doubt(alert))

    def follow(self, alert: Alert) -> None:
        self._doubts.clear()
        self._recent.clear()
        self._followed, self._told_unmoved = (alert.kind, alert.t), False

    def start_over(self) -> None:
        """So much time is missing that nothing can be said to have lasted through it."""
        self._doubts.clear()
        self._recent.clear()

    def second(self, t: float, movement: float) -> Iterator[Alert | FollowUp]:
        """Take the movement in the second that ends at `t`."""
        if self._followed and t > self._followed[1]:
            self._recent.append(movement)
            yield from self._follow_up(t, *self._followed)
        for doubt in self._doubts:
            if t > doubt.alert.t:
                doubt.seconds += 1
                doubt.moving += movement > STILL
        self._doubts = [doubt for doubt in self._doubts if doubt.moving <= _MOST_MOVING]
        if self._doubts and self._doubts[0].seconds >= DOUBT_SECONDS:
            alert = max((doubt.alert for doubt in self._doubts), key=lambda alert: alert.score or 0.0)
            yield replace(alert, t=t, reason=f"{alert.reason}; the wrist has hardly moved in the 30 s since")

    def _follow_up(self, t: float, kind: str, about: float) -> Iterator[FollowUp]:
        recent = list(self._recent)
        if sum(each > _LIVELY for each in recent[-_OUT_OF:]) >= _LIVELY_SECONDS:
            self._followed = None
            yield FollowUp(t, kind, about, "moving", "is moving about again")
        elif not self._told_unmoved and len(recent) == _UNMOVED_SECONDS:
            self._told_unmoved = sum(each <= STILL for each in recent) >= _UNMOVED_SECONDS - _MOST_MOVING
            if self._told_unmoved:
                yield FollowUp(t, kind, about, "still", f"has not moved for {_UNMOVED_SECONDS} s")
