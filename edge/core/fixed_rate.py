"""The monitor for any signal that comes at a fixed rate.

Rows are put in order, resampled, and cut into windows. An unbroken sequence of them is a run. A short gap is
filled, and the run goes on; a long one, or a restarted clock, ends it. A silence ends nothing by itself if
rows have times, since those will show whether any were lost.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from edge.core.backlog import Backlog
from edge.core.coverage import Coverage
from edge.core.engine import Engine, Verdict
from edge.core.events import Alert, Fault, Reading
from edge.core.model import Model
from edge.core.monitor import Monitor, Settings
from edge.core.trigger import Drift
from edge.core.windows import Stretch, Windower, median_row, powers, worth_scoring
from firmware_bridge.resample import LONGEST_BRIDGE, Resampler
from firmware_bridge.signals import Block, Floats

_LONGEST_UNREAD = 2.4  # seconds; a fault may show this much later, and three would look like a lost signal
_EARLY = 0.9  # of the time to spare; by then the gate can often refuse the next window, which saves a wake
_SHORTEST_GAP = 0.3  # seconds; where gaps are filled, a line over more than this would smear a blow
_GAPS_KEPT = 8
_TRUSTED_GAP = 2.5  # seconds; beside a longer gap, too many events are missed to go on saying `ok`


class FixedRateMonitor(Monitor):
    _slowest = 0.7  # of the model's rate: a slower source lacks the detail that the model learned from
    _longest_gap = 0.0  # seconds that a window may span, beyond the few rows that the resampler bridges

    def __init__(
        self, engine: Engine, model: Model, settings: Settings, rate: float | None, every_window: bool
    ) -> None:
        super().__init__(engine, model, settings, rate, every_window)
        card = model.card
        self._backlog = Backlog(card, rate, self._came_too_late)
        self._resampler = Resampler(card.rate, rate, _SHORTEST_GAP if self._longest_gap else LONGEST_BRIDGE)
        self._windower = Windower(card)
        self._coverage = Coverage(card.rate, self._slowest * card.rate)
        self._drift = Drift()
        self._spare = 0.0  # seconds from the last row read to the next window that the gate may let through
        self._origin = 0.0  # the time of the run's first row
        self._gap_ends: list[float] = []  # the times of the newest few
        self._ended_at: float | None = None  # the last row of the newest ending that was judged

    def push(self, block: Block) -> None:
        """Small blocks cost mostly by their number, so they are read together, once a window may be due."""
        backlog = self._backlog
        if not len(block.samples):
            return
        if backlog.timed != (block.t is not None):
            self._read()
        backlog.add(block)
        # One row early, since the newest sample may lie up to a row beyond the last that was resampled.
        patience = _EARLY * self._spare - 1.01 / self.model.card.rate
        if backlog.full or not 0 < backlog.seconds_after(self._t) < patience:
            self._read()

    def finish(self) -> None:
        self._backlog.stop_waiting()
        self._read()
        self._judge_ending()

    def interrupt(self) -> None:
        self.finish()
        self._signal_lost()
        if not self._backlog.timed:
            self._resampler.restart()
            self._restart()

    def swap(self, model: Model) -> None:
        self.check_swap(model)
        self._read()
        super().swap(model)
        self._windower.reshape(model.card)
        self._spare, self._drift = 0.0, Drift()

    def seconds_until_due(self) -> float:
        left = 0.0 if self._backlog.reorderer.waiting else self._spare - self._backlog.seconds_after(self._t)
        return max(left, 1 / self.model.card.rate)

    def _read(self) -> None:
        if not (taken := self._backlog.take()):
            return
        (samples, t), unusable = taken
        if unusable and (t is None or not len(t)):  # otherwise the times show what is missing
            self._coverage.add(unusable, lost=unusable)
        self._resample(samples, t)
        self._review(self._t)
        rate = self.model.card.rate
        if self._ready and not self._every_window:
            self._windower.skip_refused(_LONGEST_UNREAD * rate)
        self._spare = min(self._windower.until_due / rate, _LONGEST_UNREAD)

    def _came_too_late(self, samples: Floats) -> None:
        """Their time has been judged without them, which matters if they held a peak."""
        gate = self.model.card.gate
        if gate and (powers(samples[:, :3]) >= gate.floor**2).any():
            self._distrust()

    def _resample(self, samples: Floats, t: Floats | None) -> None:
        for run in self._resampler.push(samples, t):
            if not run.offset:
                if self._windower.count:
                    self._cross_gap(run.origin - self._t)
                self._origin = run.origin - self._windower.count / self.model.card.rate
            self._coverage.add(len(run.samples), run.lost, run.taken, run.holes)
            if self._coverage.fault:
                self._review(self._t)
            self._advance(self._windower.push(run.samples))

    def _cross_gap(self, seconds: float) -> None:
        """Fill a gap that windows may span. At a longer one, or a restarted clock, the run ends."""
        rows = round(seconds * self.model.card.rate) - 1
        if 0 < seconds <= self._longest_gap:
            self._coverage.add(rows, lost=rows, holes=1)
            self._gap_ends = [*self._gap_ends[-_GAPS_KEPT:], self._t + seconds]
            self._advance(self._windower.fill_gap(rows))
        else:
            self._judge_ending()
            if not self._coverage.fault:  # on a link that is known to be poor, a gap tells nothing
                self._signal_lost()
            self._restart()
        if not 0 < seconds <= min(self._longest_gap, _TRUSTED_GAP):
            self._distrust()

    def _advance(self, stretches: Iterable[Stretch]) -> None:
        for stretch in stretches:
            self._t = self._time_of(stretch.end)
            self._ready |= bool(stretch.due)
            if self._ready and self.model.card.gate and not self._every_window:
                self._score = 0.0  # until a window that passes it is judged
            self._take(stretch)

    def _take(self, stretch: Stretch) -> None:
        for count in self._worth_scoring(stretch):
            self._submit_window(stretch, count)

    def _worth_scoring(self, stretch: Stretch) -> Sequence[int]:
        if self._every_window or not stretch.due:
            return stretch.due
        return worth_scoring(self.model.card, stretch)

    def _submit_window(self, stretch: Stretch, count: int) -> None:
        history = stretch.before(count, self._windower.history_length(count))
        self._submit(min(self._time_of(count), self._t), history)

    def _judge_ending(self) -> None:
        """Give each peak that came its window, by repeating the last row. Format 1 never learned that."""
        card = self.model.card
        if not card.gate or card.format == 1 or self._every_window:
            return
        if self._windower.count and self._ended_at != self._t:
            self._ended_at = self._t
            ending = self._windower.held_ending(card.window - card.gate.start - 1)
            for count in worth_scoring(card, ending):
                self._submit_window(ending, count)

    def _distrust(self) -> None:
        self._coverage.distrust()
        self._review(self._t)

    def _restart(self) -> None:
        self._windower.restart()
        self._spare = 0.0

    def _review(self, t: float) -> None:
        """Bring the fault up to date, as of that time."""
        self._set_fault(self._sensor_fault() or self._coverage.fault or self._drift.fault, t)

    def _sensor_fault(self) -> Fault | None:
        """What a signal's own monitor finds wrong with the samples."""
        return None

    def _judge(self, verdict: Verdict) -> None:
        scores = verdict.output("scores")
        if self._trigger is None:
            best = verdict.output("costs").argmin() if "costs" in verdict.outputs else scores.argmax()
            self._classify(verdict, int(best))
            return
        self._score = float(scores[-1])
        if self._every_window:
            self._emit(Reading(t=verdict.t, score=self._score, members=verdict.votes()))
            return
        card, t = self.model.card, verdict.t
        if self._trigger.fires(t, self._score):
            self._raise(self._alert(verdict))
        elif self._trigger.nearly_fires(t, self._score) and self._beside_gap(t):
            self._distrust()  # with the lost rows, it might have been an alert
        # A gated model's events are moments, and a table's rows are not a stretch of time.
        if not card.gate and card.window > 1 and self._drift.changes(card, self._trigger.ongoing(t)):
            self._review(t)

    def _beside_gap(self, t: float) -> bool:
        start = t - self.model.card.window / self.model.card.rate
        return any(start < end < t + _TRUSTED_GAP for end in self._gap_ends)

    def _alert(self, verdict: Verdict) -> Alert:
        card, history = self.model.card, verdict.history
        if verdict.t == self._ended_at:  # the clip holds only rows that really came
            history = history[: np.flatnonzero(np.diff(history, axis=0).any(axis=1)).max(initial=-1) + 2]
        assert card.policy
        assert self._trigger
        return Alert(
            kind=card.policy.kind,
            severity=card.policy.severity,
            t=verdict.t,
            reason=self._reason(verdict),
            score=self._score,
            threshold=self._trigger.threshold,
            model=card.name,
            members=verdict.votes(),
            clip=self._clip(verdict.t, history),
        )

    def _classify(self, verdict: Verdict, best: int) -> None:
        label, self._score = self.model.card.classes[best], float(verdict.output("scores")[best])
        if self._every_window or label != self._label:
            self._emit(Reading(t=verdict.t, label=label, score=self._score, members=verdict.votes(best)))
        self._label = label

    def _signal_lost(self) -> None:
        """The samples have stopped, and the last of them may never be judged."""

    def _time_of(self, count: int) -> float:
        return round(self._origin + (count - 1) / self.model.card.rate, 6)

    def _clip(self, t: float, history: Floats) -> Block:
        return Block(history, t - np.arange(len(history))[::-1] / self.model.card.rate)

    def _reason(self, verdict: Verdict) -> str:
        """Name the channel that strayed furthest, measured against its own spread."""
        card, history = self.model.card, verdict.history
        usual = median_row(history)
        offsets = np.abs(history - usual)
        recent = offsets[-card.window :]
        channel = int((recent.max(axis=0) / (offsets.mean(axis=0) + 1e-9)).argmax())
        extreme = history[-card.window :][recent[:, channel].argmax(), channel]
        value = f"{extreme:.4g} {card.units[channel]}".strip()
        return f"{card.channels[channel]} reached {value}, against a recent median of {usual[channel]:.4g}"
