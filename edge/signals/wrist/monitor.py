"""The monitor for a wristband: it checks the sensor, follows up a fall, and reports a signal lost in one.

It sums up each two seconds of samples. The summary goes to the band's health at once, since a band in the
wrong units must not be scored. It goes to the aftermath only after the verdicts on all earlier windows.
"""

import math
from collections import deque
from functools import partial
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from edge.core.coverage import USELESS
from edge.core.engine import Engine, Verdict
from edge.core.events import Alert, Dropped, Fault
from edge.core.fixed_rate import FixedRateMonitor
from edge.core.model import Model
from edge.core.monitor import Settings
from edge.core.windows import Stretch
from edge.signals.wrist import impacts
from edge.signals.wrist.aftermath import Aftermath
from edge.signals.wrist.health import STUCK_GYROSCOPE, BandHealth
from edge.signals.wrist.summaries import SUMMARY_SECONDS, summarise
from firmware_bridge.errors import UserError
from firmware_bridge.signals import WRIST

LONGEST_GAP = 5.0  # seconds; after a longer one the signal counts as lost
_LAST_MOMENTS = 3.0  # seconds before a loss of signal in which an impact counts, at the least
_MOST_ROWS = 500  # in a gap or a summary, since the windower may keep few more
_MOST_SUMMARIES_WAITING = 512
_WITHOUT_GYROSCOPE = "working without a gyroscope"
_WITH_STUCK_GYROSCOPE = f"{_WITHOUT_GYROSCOPE}, as the band's own is stuck"
_NEEDS_GYROSCOPE = Fault(
    "no_gyroscope",
    "this band has no gyroscope, and the model needs one; use the model wrist-fall",
    blinding=True,
)


class WristSettings(Settings, frozen=True, kw_only=True):
    # Seconds that a band may lie motionless. A deep sleeper can keep a wrist still for over an hour.
    unworn_after: Annotated[float, Meta(gt=0)] = 7200.0


class WristMonitor(FixedRateMonitor):
    _slowest = USELESS  # a slower band still finds most falls, and many that can be bought are slow

    def __init__(
        self, engine: Engine, model: Model, settings: WristSettings, rate: float | None, every_window: bool
    ) -> None:
        self._longest_gap = min(LONGEST_GAP, _MOST_ROWS / model.card.rate) if model.card.policy else 0.0
        super().__init__(engine, model, settings, rate, every_window)
        if model.card.reads != WRIST:
            raise UserError(f"{model.path} is for a wrist, but does not read {', '.join(WRIST.channels)}")
        self._second = min(max(round(model.card.rate), 2), _MOST_ROWS // SUMMARY_SECONDS)  # rows
        self._health = BandHealth(settings.unworn_after)
        self._aftermath = Aftermath()
        self._summarised = 0  # the run's row count at the end of the last summary
        self._movements: deque[tuple[float, list[float]]] = deque()  # by when their last second ended
        self._lost_at: float | None = None  # when the signal was last lost

    def _take(self, stretch: Stretch) -> None:
        windows = deque(self._worth_scoring(stretch))
        length = SUMMARY_SECONDS * self._second
        if stretch.filled:
            self._summarised = stretch.end
        elif ends := range(self._summarised + length, stretch.end + 1, length):
            self._summarised, has_gyroscope = ends[-1], not self._backlog.lacks_optional
            summaries = summarise(stretch.before(ends[-1], len(ends) * length), self._second)
            for end, summary in zip(ends, summaries, strict=True):
                if windows and windows[0] < end:
                    self._score_until(end, windows, stretch)
                fault = self._health.fault
                self._health.take(summary, partial(stretch.before, end, length), has_gyroscope)
                if self._health.fault is not fault:
                    self._review(self._time_of(end))
                self._movements.append((self._time_of(end), summary.movements))
        self._score_until(math.inf, windows, stretch)
        if len(self._movements) > _MOST_SUMMARIES_WAITING or not self._unjudged:
            self._catch_up()
            self._follow_until(math.inf)

    def _score_until(self, end: float, windows: deque[int], stretch: Stretch) -> None:
        while windows and windows[0] < end:
            count = windows.popleft()
            if self._every_window or not self._health.misread:
                self._submit_window(stretch, count)
        if self._health.misread and not self._every_window:
            self._score = None

    def _sensor_fault(self) -> Fault | None:
        absent, stuck = self._backlog.lacks_optional, self._health.gyroscope_stuck
        self._notes = ()
        if absent or stuck:
            if not self.model.card.optional:
                return self._health.fault or (_NEEDS_GYROSCOPE if absent else STUCK_GYROSCOPE)
            self._notes = (_WITHOUT_GYROSCOPE if absent else _WITH_STUCK_GYROSCOPE,)
        return self._health.fault

    def _judge(self, verdict: Verdict) -> None:
        self._follow_until(verdict.t)
        super()._judge(verdict)
        if self._trigger and self._trigger.doubts(verdict.t, self._score) and not self._every_window:
            self._aftermath.doubt(replace(self._alert(verdict), threshold=self._trigger.doubtful))
        if not self._unjudged:
            self._follow_until(math.inf)

    def _raise(self, alert: Alert, *, key: object = None, urgent: bool = False) -> None:
        super()._raise(alert)
        self._aftermath.follow(alert)

    def _follow_until(self, until: float) -> None:
        while self._movements and self._movements[0][0] <= until:
            end, movements = self._movements.popleft()
            if self._aftermath.active:
                for ago, movement in zip(reversed(range(len(movements))), movements, strict=True):
                    self._pass_second(end - ago, movement)

    def _pass_second(self, t: float, movement: float) -> None:
        for event in self._aftermath.second(t, movement):
            if isinstance(event, Alert):
                self._raise(event)
                continue
            self._emit(event)
            while self._held and event.code == "moving":
                self._emit(Dropped(self._held.popitem()[1]))

    def _restart(self) -> None:
        super()._restart()
        self._catch_up()
        self._aftermath.start_over()
        self._summarised = 0

    def _judge_ending(self) -> None:
        if not self._health.misread:
            super()._judge_ending()

    def _signal_lost(self) -> None:
        """The model needs the seconds after an impact. Without them, a hard and lone one is an alert."""
        card, windower = self.model.card, self._windower
        self._catch_up()
        before, self._lost_at = self._lost_at, self._t
        if not (windower.count and self._trigger) or self._health.misread or before == self._t:
            return
        rows = windower.last(min(windower.history_length(windower.count), windower.count))
        unjudged = card.window - card.gate.stop + (-windower.until_due) % card.hop if card.gate else 0
        reason = impacts.describe_last(rows, max(unjudged, round(_LAST_MOMENTS * card.rate)), card.rate)
        if reason and not self._trigger.ongoing(self._t):
            clip = self._clip(self._t, rows.copy())
            self._raise(Alert(kind="impact", severity="critical", t=self._t, reason=reason, clip=clip))

    def _reason(self, verdict: Verdict) -> str:
        card = self.model.card
        window, start = verdict.history[-card.window :], card.gate.start if card.gate else 0
        return impacts.describe(window, start, card.rate, cut_short=verdict.t == self._ended_at)
