"""Hands a stream's samples on, and judges how they arrive. Times are monotonic seconds."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

from edge.service.config import StreamConfig
from firmware_bridge.signals import Block, Floats, Signal

GAP = 2.0  # seconds of silence that no window may span, when samples are timed by their count
NO_DATA = 3.0  # seconds of silence that are a fault
PACK_QUIET = 120.0  # seconds of silence after which a pack is idle: four of the slowest gateway's periods
_SPELL = 3.0  # seconds over which rates are measured
_RATE_TOLERANCE = 0.15
_SLOWEST = 0.7  # of the model's rate


class Sink(Protocol):
    """Where samples go: a monitor, or a recorder."""

    t: float

    def push(self, samples: Floats, t: Floats | None = None) -> None: ...

    def interrupt(self) -> None: ...

    def seconds_until_due(self) -> float: ...


class Tally(NamedTuple):
    """What a source has made of its input so far."""

    good: int
    bad: int
    heard: float | None  # when anything last came, usable or not
    problem: str  # the likely cause of bad input, and the next step


class Intake(ABC):
    def __init__(self, config: StreamConfig, sink: Sink, now: float) -> None:
        self.sink = sink
        self.fault: str | None = None
        self.idle = False
        self.started = False  # whether a sample has come
        self.last_sample = now
        self.tally = Tally(0, 0, None, "")
        self._config = config
        source = config.serial.port if config.serial else config.mqtt and config.mqtt.topic
        remedy = (
            "the device's battery and cable"
            if config.serial
            else "the device, the topic and the broker's ACL"
        )
        self._no_data = f"no data from {source}; check {remedy}"

    @property
    def silent(self) -> bool:
        return self.fault == self._no_data

    @abstractmethod
    def take(self, block: Block, now: float) -> None: ...

    @abstractmethod
    def check(self, tally: Tally, now: float) -> None:
        """Bring `fault` and `idle` up to date. Called about once a second."""

    def lose(self, reason: str) -> None:
        """The source itself is known to be gone."""
        self.fault, self.idle = reason, False

    def _blame_input(self, symptom: str) -> None:
        """The cause stays as first found, so that each bad message is not a new fault."""
        if not (self.fault or "").startswith(symptom):
            self.fault = f"{symptom}; {self.tally.problem}"


class SteadyIntake(Intake):
    def __init__(self, config: StreamConfig, sink: Sink, model_rate: float, now: float) -> None:
        super().__init__(config, sink, now)
        self.rate = config.source.rate or model_rate
        self._model_rate = model_rate
        self._flowing = self._timed = False
        self._patience = max(GAP, 3 / self.rate)
        self._rows = 0
        self._spell = (now, 0, 0.0)  # when it began, and the rows and the stream's time by then
        self._counted = (now, 0, 0)
        self._pace_suspect = False
        self._pace_fault: str | None = None
        self._mostly_bad = False
        self._chatter = 0  # checks since the last sample at which something else had come

    def take(self, block: Block, now: float) -> None:
        seconds = len(block.samples) / self.rate
        self._timed = block.t is not None
        if not self._timed and now - self.last_sample - seconds > self._patience:
            self._stop()
        # Rows with times show their own gaps, so a stalled network gets longer to catch up.
        self._patience = max(
            GAP + 2 * self._timed, 3 / self.rate, min(3 * seconds, 30.0) * bool(self._config.mqtt)
        )
        self.sink.push(*block)
        self._rows += len(block.samples)
        self.last_sample, self.started, self._chatter = now, True, 0
        if not self._flowing:
            self._flowing, self._spell = True, (now, self._rows, self.sink.t)
            self.fault = None
        elif now - self._spell[0] >= _SPELL:
            self._measure_pace(now)

    def check(self, tally: Tally, now: float) -> None:
        if tally.heard != self.tally.heard and tally.good == self.tally.good:
            self._chatter += 1
        self.tally = tally
        since, good, bad = self._counted
        if now - since >= _SPELL:
            good, bad, self._counted = tally.good - good, tally.bad - bad, (now, tally.good, tally.bad)
            self._mostly_bad = bad > max(good, 4)
        silence = now - self.last_sample
        if silence > self._patience:
            self._stop()
        if silence > max(self._patience, NO_DATA):
            if self._chatter > 1 and tally.heard and now - tally.heard < NO_DATA:
                self._blame_input("input comes, but none of it is a sample")
            else:
                self.fault = self._no_data
        elif self._flowing and self._mostly_bad:
            self._blame_input("most input is unreadable")
        elif self._flowing:
            self.fault = self._pace_fault

    def lose(self, reason: str) -> None:
        self._stop()
        super().lose(reason)

    def _stop(self) -> None:
        if self._flowing:
            self._flowing = self._pace_suspect = False
            self._pace_fault = None
            self.sink.interrupt()

    def _measure_pace(self, now: float) -> None:
        since, rows, t = self._spell
        self._spell = (now, self._rows, self.sink.t)
        rate, pace = (self._rows - rows) / (now - since), (self.sink.t - t) / (now - since)
        finding = None
        if not self._timed:
            if abs(rate / self.rate - 1) > _RATE_TOLERANCE:
                finding = (
                    f"the rate is {rate:.0f} samples a second, not {self.rate:g}; set `rate` to the device's"
                )
        elif rate < _SLOWEST * self._model_rate:
            finding = (
                f"the rate is {rate:.0f} samples a second, and the model needs {self._model_rate:g}; raise it"
            )
        elif abs(pace - 1) > _RATE_TOLERANCE:
            finding = f"the samples' times run at {pace:.3g} times the real rate; check their unit"
        # One odd spell is a hiccup. The text stays as first found, so that it is one fault and not many.
        self._pace_fault = (self._pace_fault or finding) if finding and self._pace_suspect else None
        self._pace_suspect = finding is not None


class PackIntake(Intake):
    """A pack may be silent for long while it is parked, so silence is `idle` until the stream's time-out."""

    def __init__(self, config: StreamConfig, sink: Sink, now: float) -> None:
        super().__init__(config, sink, now)
        self.idle = True
        self.known = False  # whether this pack was heard before a restart
        self._quiet = min(PACK_QUIET, config.idle_timeout)
        self._garbled: tuple[float, int] | None = None  # since when, and the bad count before

    def take(self, block: Block, now: float) -> None:
        self.sink.push(*block)
        self.last_sample, self.started, self.known = now, True, True
        self.fault, self.idle, self._garbled = None, False, None

    def check(self, tally: Tally, now: float) -> None:
        if self._garbled is None and tally.bad > self.tally.bad and tally.good == self.tally.good:
            self._garbled = (now, self.tally.bad)
        self.tally = tally
        silence = now - self.last_sample
        patience = self._quiet if self.started else NO_DATA
        talking = tally.heard is not None and now - tally.heard < self._quiet
        if (
            talking
            and self._garbled
            and now - self._garbled[0] > patience
            and tally.bad > self._garbled[1] + 2
        ):
            self._blame_input("messages come, but none is usable")
        elif silence > (self._config.idle_timeout if self.known else self._quiet):
            self.fault = self._no_data
        else:
            self.fault = None
        self.idle = silence > self._quiet or not self.started


def open_intake(config: StreamConfig, sink: Sink, signal: Signal, model_rate: float, now: float) -> Intake:
    return SteadyIntake(config, sink, model_rate, now) if signal.steady else PackIntake(config, sink, now)
