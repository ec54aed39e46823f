"""Windows around a wrist's impacts, the rows that are made up beside them, and the levels' thresholds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from edge.core.card import Level
from edge.signals.wrist.aftermath import stays_still
from firmware_bridge.errors import UserError
from firmware_bridge.signals import WRIST, Floats
from training.datasets.recording import Recording
from training.datasets.wrist import DAILY_LIFE
from training.ensemble.fusion import Fusion
from training.ensemble.registry import MEMBERS
from training.pipeline.monitoring import cut
from training.pipeline.networks import series_networks
from training.pipeline.thresholds import Sweep
from training.pipeline.window_plan import WindowPlan
from training.pipeline.windows import Indices, Windows, join
from training.tasks.falls.augment import by_another_wearer, on_another_sensor
from training.tasks.falls.features import GATE, HOP, RATE, WARMUP, WINDOW, GatedScores, ImpactFeatures
from training.tasks.falls.fusion import fit_bounded
from training.tasks.falls.network import ImpactNetwork
from training.tasks.falls.simulated import dropped_band, simulated_fall
from training.tasks.falls.splice import spliced

# The normal windows kept of each two minutes of a copy, so that long activities do not drown the rest.
_MOST_NORMAL, _MOST_BESIDE_AN_EVENT = 6.0, 0.5
_DOUBTS_SHARE = 0.25  # of a level's budget for daily life, which goes to the alerts that stillness confirms
# Other people lie still more often than the recorded ones. So even if every doubtful fall were confirmed,
# they may come to no more than this many times the budget.
_MOST_DOUBTS = 6


class ImpactPlan(WindowPlan):
    kinds: ClassVar[Mapping[str, Any]] = MEMBERS | series_networks(aligned=True) | {"impact": ImpactNetwork}
    gates = ("judged",)
    notes = ("still",)

    def shape(self, recordings: Sequence[Recording]) -> dict[str, Any]:
        if self.task.goal.signal != WRIST or self.task.goal.kind is None:
            raise UserError('impact features suit only events in wrist recordings; set features = "channels"')
        if self.recipe.rate or self.recipe.window or self.recipe.hop:
            raise UserError(
                'impact features fix the rate, window and hop; remove them, or set features = "channels"'
            )
        cutting = {"rate": RATE, "window": WINDOW, "hop": HOP, "warmup": WARMUP, "gate": GATE}
        return cutting | {"optional": WRIST.optional}

    def view_of(self, kind: str) -> str:
        return "impact" if kind == "impact" else super().view_of(kind)

    def build_graph(self, windows: Floats) -> None:
        if not any(self._narrow):
            raise UserError("every member needs a gyroscope; add one that does not")
        summaries = any(member.view != "impact" for member in self.members)
        self.front, self.back = ImpactFeatures(summaries=summaries), GatedScores()
        if self.recipe.augment.copies or self.recipe.augment.event_copies:
            # An impact network varies pace and strength itself, and twice over would blur falls into knocks.
            self.vary = by_another_wearer if summaries else on_another_sensor

    def windows(self, recordings: Sequence[Recording]) -> Windows:
        windows = super().windows(recordings)
        still = np.zeros(len(windows))
        for number, recording in enumerate(recordings):
            (samples, t), own = recording.load(), np.flatnonzero(windows.recording == number)
            rate = 1 / np.clip(recording.period, 1e-4, 1.0)
            still[own] = [stays_still(samples[row:], rate) for row in t.searchsorted(windows.t[own])]
        return windows.adding({"still": still})

    def examples(
        self, recordings: Sequence[Recording], windows: Windows, random: np.random.Generator
    ) -> Iterator[Windows]:
        normal_rows = 0
        for examples in super().examples(recordings, windows, random):
            normal_rows += int((examples.y == 0).sum())
            yield examples
        augment = self.recipe.augment
        normal, falls = (windows["windows"][windows.y == label] for label in (0, 1))
        if len(falls) and len(normal) and (count := int(augment.splices * normal_rows)):
            yield self._made_up(*spliced(self.card, normal, falls, count, random), windows, random)
        if count := int(augment.simulated * len(falls) * (1 + augment.event_copies)):
            made = [make(random) for make in (simulated_fall, dropped_band) * count]
            rows = join(
                cut(self.task, self.card, on_another_sensor(each, random), 0, strict=False) for each in made
            )
            yield self._made_up(rows["windows"], rows.y, windows, random)

    def _made_up(self, values: Floats, y: Indices, real: Windows, random: np.random.Generator) -> Windows:
        """Each takes the place of a real window, which decides its fold."""
        origins = real.only([]).take(random.integers(len(real), size=len(y)))
        return self.with_views(replace(origins, y=y, arrays={"windows": values}))

    def keep_of_copy(self, recording: Recording, windows: Windows, random: np.random.Generator) -> Windows:
        most = _MOST_BESIDE_AN_EVENT if recording.spans else _MOST_NORMAL
        most *= max(1.0, recording.seconds / 120)
        normal = windows.y == 0
        return windows.take((windows.y == 1) | (normal & (random.random(len(windows)) * normal.sum() < most)))

    def fusion(self, probabilities: Floats, y: Indices, weight: Floats, weighting: str) -> Fusion:
        fit = partial(super().fusion, weighting=weighting)
        return fit_bounded(self._narrow, probabilities, y, weight, fit)

    @property
    def _narrow(self) -> list[bool]:
        """Which members see no more than a 2 g accelerometer shows. Only the view `impact` holds more."""
        return [
            not wanted.settings.get("gyroscope") if wanted.kind == "impact" else member.view != "impact"
            for wanted, member in zip(self.recipe.members, self.members, strict=True)
        ]

    def levels(self, sweep: Sweep) -> dict[str, Level]:
        """A level has a second, lower threshold for doubtful falls, which alert if the wrist stays still.

        Only daily life can show how often that happens, so without any there is no such threshold.
        """
        if not sweep.hours[sweep.timeline.kinds == DAILY_LIFE].any():
            return super().levels(sweep)
        windows, alarm = sweep.windows, self.recipe.alarm
        confirmed = windows.adding({"scores": windows["scores"] * windows["still"][:, None]})
        later = Sweep(sweep.timeline, confirmed, sweep.share)
        levels = {}
        for name in alarm.budgets:
            budgets, floor = alarm.of(name), alarm.floors.get(name, 0.0)
            daily = budgets.setdefault(DAILY_LIFE, 24 * budgets[""])
            threshold = max(sweep.for_budgets(budgets | {DAILY_LIFE: daily * (1 - _DOUBTS_SHARE)}), floor)
            doubtful = max(
                later.for_budgets(budgets | {DAILY_LIFE: daily * _DOUBTS_SHARE}, use_events=False),
                sweep.for_budgets({kind: _MOST_DOUBTS * budget for kind, budget in budgets.items()}),
            )
            levels[name] = Level(threshold, doubtful=doubtful if doubtful < threshold else None)
        return levels
