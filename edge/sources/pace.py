"""Whether a stream's own time keeps pace with the clock. Times are monotonic seconds.

The pace is measured over periods of a few seconds. One odd period is a doubt, and a second that is odd in
the same way is a fault. Timed rows must by then also have strayed further than large blocks can explain.
A stream that has fallen behind may catch up at any speed.
"""

from edge.core.coverage import Coverage
from edge.core.events import Fault
from firmware_bridge.resample import LONGEST_REWIND
from firmware_bridge.signals import Block

PERIOD = 3.0  # seconds
_TOLERANCE = 0.15  # far more than any clock's error, and less than the step between two usual rates
_JITTER = 2.9  # seconds; a Polar fills each frame before it sends it, which takes a calm wrist over two
_LONGEST_BACKLOG = 60.0  # seconds that a device may fall behind


class Pace:
    def __init__(self, rate: float) -> None:
        self.timed = False  # whether the newest rows had times
        self._rate = rate
        self._sent = 0.0  # the stream's own seconds: by its newest stamp, or else by its count of rows
        self._period_began: tuple[float, float] | None = None  # when, and `_sent` by then
        self._backlog = 0.0  # seconds by which the stream has fallen behind the clock
        self._strayed = 0.0  # seconds gained, or lost if negative, over the odd periods in a row
        self._wrong: Fault | None = None
        self._uncounted = Coverage(rate)  # lost rows without times show only against the clock

    @property
    def fault(self) -> Fault | None:
        return self._wrong or self._uncounted.fault

    @property
    def doubtful(self) -> bool:
        return self._strayed != 0 and not self._wrong

    def take(self, block: Block, now: float) -> float:
        """Returns the seconds that the block spans."""
        self.timed = block.t is not None
        if block.t is None:
            seconds = len(block.samples) / self._rate
            self._sent += seconds
        else:
            newest = block.t.item(-1)
            seconds = newest - block.t.item(0)
            if not 0 < self._sent - newest < LONGEST_REWIND:  # otherwise it is a late block
                self._sent = newest
        if self._period_began:
            began, sent_before = self._period_began
            if now - began < PERIOD:
                return seconds
            self._measure(now - began, self._sent - sent_before)
        self._period_began = (now, self._sent)
        return seconds

    def expect_backlog(self) -> None:
        """Start afresh with the next block, from a device that may have kept its samples until then."""
        self._period_began, self._backlog, self._strayed, self._wrong = None, _LONGEST_BACKLOG, 0.0, None

    def _measure(self, elapsed: float, sent: float) -> None:
        behind = self._backlog + elapsed - sent
        self._backlog = min(max(behind, 0.0), _LONGEST_BACKLOG)
        if not self.timed:
            self._uncounted.add(elapsed * self._rate, lost=(elapsed - sent) * self._rate)
        strayed = 0.0
        if elapsed - sent > _TOLERANCE * elapsed:
            strayed = sent - elapsed
        elif -behind > _TOLERANCE * elapsed:
            strayed = -behind
        again = strayed * self._strayed > 0
        self._strayed = self._strayed + strayed if again else strayed
        wrong = again and (abs(self._strayed) > _JITTER or not self.timed)
        self._wrong = self._blame(sent / elapsed) if wrong else None

    def _blame(self, pace: float) -> Fault:
        if self.timed:
            text = f"the samples' times run at {pace:.3g} times the real rate; check their unit, and `rate`"
            return Fault("wrong_clock", text)
        return Fault(
            "wrong_rate",
            f"the rate is {pace * self._rate:.0f} samples a second, not {self._rate:g}; "
            "set `rate` to the device's, or improve a link that loses samples",
        )
