"""One-class members over the usual features, with thresholds that allow for little data."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from edge.core.card import Level
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Floats
from training.datasets.recording import Recording
from training.ensemble.fusion import Fusion
from training.ensemble.rules import CURVES
from training.pipeline.recipe import WindowRecipe
from training.pipeline.task import Task
from training.pipeline.thresholds import Sweep
from training.pipeline.window_plan import WindowPlan
from training.pipeline.windows import Indices
from training.tasks.channels.plan import ChannelPlan
from training.tasks.falls.plan import ImpactPlan
from training.tasks.normal_only.channel_members import LevelShift, NoiseChange, TrendChange
from training.tasks.normal_only.surprise import (
    fit_scales,
    gaussian_surprise,
    held_out_share,
    score_of,
    surprise_of,
)
from training.tasks.normal_only.window_members import Autoencoder, Isolation, Mixture

_CHANNEL_MEMBERS = {"level": LevelShift, "noise": NoiseChange, "trend": TrendChange}
_WINDOW_MEMBERS = {"autoencoder": Autoencoder, "isolation": Isolation, "mixture": Mixture}
_ENOUGH_ALARMS = 5  # A budget that allows fewer than this in the data cannot be measured there.
# A channel has about this many chances to pass a threshold in one window's time: three traits, as it slides.
_CHANCES = 30
# With a few minutes of data, a fold's members miss drift that the final ones will have seen. On SKAB's valve
# runs and on simulated signals, that raised the highest held-out surprise by up to about this many spreads.
_FOLD_EXCESS = 2.0


class _OneClassPlan(WindowPlan):
    kinds: ClassVar[Mapping[str, Any]] = _CHANNEL_MEMBERS | _WINDOW_MEMBERS
    weightings = ("auto", *CURVES)

    def __init__(self, task: Task, recipe: WindowRecipe, recordings: Sequence[Recording]) -> None:
        if any(member.sampling != "original" for member in recipe.members):
            raise UserError("sampling needs two classes; remove it from the recipe for --normal-only")
        super().__init__(task, recipe, recordings)

    def view_of(self, kind: str) -> str:
        return "series" if kind in _CHANNEL_MEMBERS else "statistics"

    def fusion(self, probabilities: Floats, y: Indices, weight: Floats, weighting: str) -> Fusion:
        return fit_scales(probabilities, float(weight.sum()) * self.card.hop / self.card.window, weighting)

    def levels(self, sweep: Sweep) -> dict[str, Level]:
        """Where the data is too short to measure a budget, its threshold is extrapolated.

        It is at least what Gaussian channels would need, and as far above the looser level's as theirs.
        """
        levels, budgets, floors = super().levels(sweep), self.recipe.alarm.budgets, self.recipe.alarm.floors
        if self.recipe.fusion != "auto":  # The other rules' scores are not in spreads.
            return levels
        hours, windows_an_hour = float(sweep.hours.sum()), 3600 * self.card.rate / self.card.window
        chances_an_hour = _CHANCES * len(self.card.channels) * windows_an_hour
        fold_excess = _FOLD_EXCESS * (1 - held_out_share(hours * windows_an_hour))
        excess = 0.0  # of the measured thresholds over the Gaussian ones
        for name in sorted(budgets, key=budgets.__getitem__, reverse=True):
            gaussian = gaussian_surprise(budgets[name] / chances_an_hour)
            measured = float(surprise_of(levels[name].threshold)) - gaussian
            if budgets[name] * hours >= _ENOUGH_ALARMS:
                excess = measured
            else:
                excess = max(excess, measured - fold_excess)
                levels[name] = Level(max(score_of(gaussian + excess), floors.get(name, 0.0)))
        return levels


class UnusualChannelPlan(_OneClassPlan, ChannelPlan):
    def shape(self, recordings: Sequence[Recording]) -> dict[str, Any]:
        """A slow signal is cheap to score, so it is scored every second, or on every row."""
        shape = super().shape(recordings)
        if not self.recipe.hop:
            shape["hop"] = min(shape["hop"], max(round(shape["rate"]), 1))
        return shape


class UnusualImpactPlan(_OneClassPlan, ImpactPlan):
    pass
