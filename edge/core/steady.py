"""The monitor for any signal that comes at a fixed rate."""

import numpy as np

from edge.core.engine import Engine, Verdict
from edge.core.events import Alert, Reading
from edge.core.model import Model
from edge.core.monitor import Monitor, Tuning
from edge.core.windows import Windower, middle, passes
from firmware_bridge.resample import Resampler
from firmware_bridge.signals import Block, Floats

LARGEST = 1e12  # no sensor reads more; squares of it still fit a float32
LONGEST_NAP = 1.6  # seconds; short of the two that would look like a lost signal


class SteadyMonitor(Monitor):
    def __init__(
        self, engine: Engine, model: Model, tuning: Tuning, *, rate: float | None, every_window: bool = False
    ) -> None:
        super().__init__(engine, model, tuning, every_window=every_window)
        self._resampler = Resampler(model.card.rate, rate)
        self._windower = Windower(model.card)
        self._origin = 0.0

    def push(self, samples: Floats, t: Floats | None = None) -> None:
        if not np.abs(samples).max(initial=0.0) <= LARGEST:  # NaN fails this too
            whole = (np.abs(samples) <= LARGEST).all(axis=1)
            samples, t = samples[whole], None if t is None else t[whole]
        for run in self._resampler.push(samples, t):
            if not run.offset:
                self._end_run()
                self._origin = run.origin
            for count in self._windower.push(run.samples):
                self.t = self._time_of(count)
                self._window_due()
            self.t = self._time_of(self._windower.count)

    def interrupt(self) -> None:
        self._resampler.restart()
        self._end_run()

    def swap(self, model: Model) -> None:
        super().swap(model)
        self._windower.reshape(model.card)

    def seconds_until_due(self) -> float:
        card, windower = self.model.card, self._windower
        rows = windower.until_due if windower.count else 1
        # The gate looks at rows that are already here, so windows that it will refuse need no waking for.
        while rows < min(card.window, LONGEST_NAP * card.rate):
            if passes(card.gate, windower.ring.last(card.window - rows)):
                break
            rows += card.hop
        return min(rows / card.rate, LONGEST_NAP)

    def judge(self, verdict: Verdict) -> None:
        card, scores = self.model.card, verdict.output("scores")
        if self.trigger is None:
            best = verdict.output("costs").argmin() if "costs" in verdict.outputs else scores.argmax()
            self._classify(verdict, int(best))
            return
        self.score = float(scores[-1])
        if self.every_window:
            self.engine.emit(self, Reading(t=verdict.t, score=self.score, members=verdict.votes()))
        elif not self.muted and self.trigger.fires(verdict.t, self.score):
            assert card.policy
            alert = Alert(
                kind=card.policy.kind,
                severity=card.policy.severity,
                t=verdict.t,
                reason=self._reason(verdict.history),
                score=self.score,
                threshold=self.trigger.threshold,
                model=card.name,
                members=verdict.votes(),
                clip=self._clip(verdict.t, verdict.history),
            )
            self.engine.emit(self, alert)

    def _classify(self, verdict: Verdict, best: int) -> None:
        label, self.score = self.model.card.classes[best], float(verdict.output("scores")[best])
        if self.every_window or label != self.label or self.model.card.signal == "table":
            self.engine.emit(
                self, Reading(t=verdict.t, label=label, score=self.score, members=verdict.votes(best))
            )
        self.label = label

    def _window_due(self) -> None:
        if self.every_window or passes(self.model.card.gate, self._windower.window):
            self.engine.submit(self, self.t, self._windower.history)
        else:
            self.score = 0.0

    def _end_run(self) -> None:
        self._windower.restart()

    def _time_of(self, count: int) -> float:
        return round(self._origin + (count - 1) / self.model.card.rate, 6)

    def _clip(self, t: float, history: Floats) -> Block:
        return Block(history, t - np.arange(len(history))[::-1] / self.model.card.rate)

    def _reason(self, history: Floats) -> str:
        """Name the channel that strayed furthest, measured against its own spread."""
        card = self.model.card
        usual = middle(history)
        offsets = np.abs(history - usual)
        recent = offsets[-card.window :]
        channel = int((recent.max(axis=0) / (offsets.mean(axis=0) + 1e-9)).argmax())
        extreme = history[-card.window :][recent[:, channel].argmax(), channel]
        value = f"{extreme:.4g} {card.units[channel]}".strip()
        return f"{card.channels[channel]} reached {value}, against a recent median of {usual[channel]:.4g}"
