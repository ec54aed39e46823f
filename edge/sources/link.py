"""A link hands one stream's samples on, and judges how they arrive. Times are monotonic seconds.

It judges only what needs the clock: silence, unreadable input, and the real rate. Gaps and slow sensors
show in the samples themselves, and are the monitor's. A source that knows its device to be gone says so
with `lose`, and that fault stands until it calls `check` again. A fault's text stays as it was first
found for as long as its code does, so that a wobbling figure in it is not a new fault each time.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

from edge.core.events import Fault
from edge.sources.band import Band
from edge.sources.pace import PERIOD, Pace
from firmware_bridge.signals import Block

NO_DATA = 3.0  # seconds of silence that are a fault
LOST = 6.5  # seconds of silence after which the signal is lost; Wi-Fi stalls for up to five, and catches up
QUIET = 120.0  # seconds of silence after which a pack is idle: four of the slowest gateway's periods
_LONGEST_BLOCK = 10.0  # seconds of silence that a device's large blocks may excuse
_FEW_BAD = 4  # in a period: a banner, or one damaged line
BEHIND = Fault(
    "behind", "the band is over 10 s behind with its samples, so an alert would be late; improve its link"
)


class Sink(Protocol):
    """Where samples go: a monitor, or a recorder."""

    def push(self, block: Block) -> None: ...

    def interrupt(self) -> None: ...

    def seconds_until_due(self) -> float: ...


class Tally(NamedTuple):
    """What a source has made of its input so far."""

    good: int = 0
    bad: int = 0
    heard: float | None = None  # when anything last came, usable or not
    if_bad: str = ""  # the likely cause of bad input, and the next step
    if_silent: str = ""  # the same for silence


class Link(ABC):
    pace: Pace | None = None  # of a stream with a fixed rate

    def __init__(self, sink: Sink, now: float) -> None:
        self.sink = sink
        self.fault: Fault | None = None
        self.idle = False
        self.started = False  # whether a sample has come
        self.known = False  # whether one came before a restart
        self.last_sample = now
        self.tally = Tally()
        self.band: Band | None = None  # set by a source that can talk to the device

    @property
    def silent(self) -> bool:
        return self.fault is not None and self.fault.code == "no_data"

    @abstractmethod
    def take(self, block: Block, now: float, *, as_sent: bool = True) -> None:
        """A block that is `as_sent` was cut by the device, and so tells how often the device speaks."""

    def check(self, tally: Tally, now: float, cause: Fault | None = None) -> None:
        """Called about once a second. A `cause` that the source knows of outweighs what the link finds."""
        found, self.tally = self._judge(tally, now), tally
        if cause:
            self.fault = cause
        else:
            self._show(found)

    def lose(self, fault: Fault) -> None:
        self._interrupt()
        self._show(fault)
        self.idle = False

    def set_wildcard_state(self, fault: Fault | None, idle: bool) -> None:
        """The state of a wildcard as a whole, which has no samples of its own."""
        self.fault, self.idle, self.started = fault, idle, True

    @abstractmethod
    def _judge(self, tally: Tally, now: float) -> Fault | None: ...

    def _show(self, fault: Fault | None) -> None:
        if not (fault and self.fault and fault.code == self.fault.code):
            self.fault = fault

    def _interrupt(self) -> None:
        self.sink.interrupt()


class FixedRateLink(Link):
    """A link is flowing from its first sample until it is lost, by long silence or by its source's word.

    Silence is a fault after three seconds, or after three of the device's own blocks. While it flows, so is
    input that is mostly unreadable, a band that says it is behind, and a wrong pace.
    """

    pace: Pace

    def __init__(self, sink: Sink, rate: float, now: float) -> None:
        super().__init__(sink, now)
        self._rate, self.pace = rate, Pace(rate)
        self._flowing = False
        self._usual_silence = 1 / rate  # between two blocks
        self._counted_since = (now, self.tally)
        self._mostly_bad = False
        self._checks_without_samples = 0  # since the last sample, counting those at which input had come

    def take(self, block: Block, now: float, *, as_sent: bool = True) -> None:
        if now - self.last_sample > self._patience(LOST):
            self._interrupt()
        seconds = self.pace.take(block, now)
        if as_sent:
            self._usual_silence = max(min(seconds, _LONGEST_BLOCK), 1 / self._rate)
        self.sink.push(block)
        self.last_sample, self.started, self._checks_without_samples = now, True, 0
        if not self._flowing:
            self._flowing, self.fault = True, None

    def _judge(self, tally: Tally, now: float) -> Fault | None:
        if tally.heard != self.tally.heard and tally.good == self.tally.good:
            self._checks_without_samples += 1
        since, before = self._counted_since
        if now - since >= PERIOD:
            self._counted_since = (now, tally)
            self._mostly_bad = tally.bad - before.bad > max(tally.good - before.good, _FEW_BAD)
        silence = now - self.last_sample
        if silence > self._patience(LOST):
            self._interrupt()
        # Rows with times show their own gaps, so they get a second longer.
        if silence > self._patience(NO_DATA + 1 if self.pace.timed else NO_DATA):
            if self._checks_without_samples > 1 and tally.heard and now - tally.heard < NO_DATA:
                return Fault("unreadable", f"input comes, but none of it is a sample; {tally.if_bad}")
            return Fault("no_data", tally.if_silent)
        if not self._flowing:
            return self.fault
        if self._mostly_bad:
            return Fault("unreadable", f"most input is unreadable; {tally.if_bad}")
        return BEHIND if self.band and self.band.behind else self.pace.fault

    def _patience(self, least: float) -> float:
        return max(least, 3 * self._usual_silence)

    def _interrupt(self) -> None:
        if self._flowing:
            self._flowing = False
            self.pace.expect_backlog()
            self.sink.interrupt()


class IntermittentLink(Link):
    """A parked pack may be silent for long, so silence is `idle`, and a fault only past the time-out.

    A pack that was never heard, before a restart or since, gets no such time-out. Messages of which
    none is usable are a fault once they have gone on for as long as it takes to turn idle.
    """

    def __init__(self, sink: Sink, idle_timeout: float, now: float) -> None:
        super().__init__(sink, now)
        self.idle = True
        self._timeout, self._quiet = idle_timeout, min(QUIET, idle_timeout)
        self._garbled: tuple[float, int] | None = None  # since when, and the bad count before

    def take(self, block: Block, now: float, *, as_sent: bool = True) -> None:
        self.sink.push(block)
        self.last_sample, self.started, self.known = now, True, True
        self.fault, self.idle, self._garbled = None, False, None

    def _judge(self, tally: Tally, now: float) -> Fault | None:
        if self._garbled is None and tally.bad > self.tally.bad and tally.good == self.tally.good:
            self._garbled = (now, self.tally.bad)
        silence = now - self.last_sample
        if silence > self._quiet and not self.idle:
            self._interrupt()
        self.idle = silence > self._quiet or not self.started
        if self._garbled and tally.heard is not None and now - tally.heard < self._quiet:
            since, bad_before = self._garbled
            if now - since > (self._quiet if self.started else NO_DATA) and tally.bad > bad_before + 2:
                return Fault("unreadable", f"messages come, but none is usable; {tally.if_bad}")
        if silence > (self._timeout if self.known else self._quiet):
            return Fault("no_data", tally.if_silent)
        return None
