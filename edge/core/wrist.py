"""The monitor for a wristband: it doubts the sensor, explains falls, and hears a band that dies in one."""

import numpy as np

from edge.core.band import SPAN, BandHealth, degrees_between
from edge.core.engine import Engine
from edge.core.events import Alert
from edge.core.model import Model
from edge.core.monitor import Tuning
from edge.core.steady import SteadyMonitor
from edge.core.windows import middle
from firmware_bridge.signals import Floats

HARD_IMPACT = 3.0  # g; within reach of a sensor that clips at 4
_LAST_MOMENTS = 3.0  # seconds before a loss of signal in which an impact counts, at the least
_STILL = 0.15  # g away from gravity


class WristMonitor(SteadyMonitor):
    def __init__(
        self, engine: Engine, model: Model, tuning: Tuning, *, rate: float | None, every_window: bool = False
    ) -> None:
        super().__init__(engine, model, tuning, rate=rate, every_window=every_window)
        self._health = BandHealth(tuning.unworn_after)
        self._looked_at = 0  # the run's row count at the last look

    def _window_due(self) -> None:
        rate, count = self.model.card.rate, self._windower.count
        if count - self._looked_at >= 0.9 * SPAN * rate:
            rows = self._windower.ring.last(min(round(SPAN * rate), count))
            self._health.look(rows, (count - self._looked_at) / rate)
            self._looked_at = count
            self.fault, self.misled = self._health.fault or (None, False)
        if self.misled and not self.every_window:
            self.score = None
        else:
            super()._window_due()

    def _end_run(self) -> None:
        if self._windower.count and self.trigger and not (self.muted or self.misled):
            self.engine.settle()
            if not self.trigger.ongoing(self.t):
                self._report_last_impact()
        self._looked_at = 0
        super()._end_run()

    def _report_last_impact(self) -> None:
        """The model needs the seconds after an impact. Without them, a hard and lone one is an alert."""
        card = self.model.card
        history = self._windower.history[-self._windower.count :]
        g = np.linalg.norm(history[:, :3], axis=1)
        unjudged = card.window - card.gate.stop + card.hop - self._windower.until_due if card.gate else 0
        start = max(len(g) - max(unjudged, round(_LAST_MOMENTS * card.rate)), 0)
        at = start + int(g[start:].argmax())
        # Jumping and running strike as hard, but in second after second.
        like_it = np.flatnonzero(g[: max(at - round(card.rate), 0)] > 0.7 * g[at])
        in_scale = middle(g) < HARD_IMPACT
        if g[at] >= HARD_IMPACT and in_scale and len(set(like_it // card.rate)) < 3:
            after = (len(g) - 1 - at) / card.rate
            reason = f"impact of {g[at]:.1f} g, then the signal was lost {after:.1f} s later"
            clip = self._clip(self.t, history.copy())
            self.raise_alert(Alert(kind="impact", severity="critical", t=self.t, reason=reason, clip=clip))

    def _reason(self, history: Floats) -> str:
        card = self.model.card
        window = history[-card.window :]
        g = np.linalg.norm(window[:, :3], axis=1)
        start = card.gate.start if card.gate else 0
        at, second = start + int(g[start:].argmax()), max(round(card.rate), 1)
        reason = f"impact of {g[at]:.1f} g"
        if (lightest := g[max(at - second, 0) : at + 1].min()) < 0.6:
            reason += f" after a drop to {lightest:.1f} g"
        before, after = window[: max(at - second, 1), :3].mean(axis=0), window[-second:, :3].mean(axis=0)
        if (turn := degrees_between(before, after)) > 30:
            reason += f", the wrist turned by {turn:.0f} degrees"
        moving = np.flatnonzero(np.abs(g[at:] - 1) > _STILL)
        still = (len(g) - at - 1 - (moving[-1] if len(moving) else 0)) / card.rate
        return f"{reason}, then still for {still:.1f} s" if still >= 0.5 else f"{reason}, then more movement"
