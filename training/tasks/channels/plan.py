"""Windows of about four seconds, and features that suit any channels."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.signals import WRIST, Floats
from training.datasets.recording import Recording
from training.ensemble.registry import MEMBERS
from training.pipeline.networks import series_networks
from training.pipeline.window_plan import WindowPlan
from training.tasks.channels.features import ChannelFeatures
from training.tasks.falls.augment import by_another_wearer
from training.tasks.falls.features import RATE as WRIST_RATE

_USUAL_WINDOW = 4.0  # seconds
_USUAL_ROWS = (32, 512)
_FEWEST_ROWS = 8
_MOST_ROWS, _MOST_VALUES, _FASTEST = 8192, 65_536, 10_000  # a card's limits
_MOST_OF_A_RECORDING = 0.75  # the share of a typical one that a window may take up


class ChannelPlan(WindowPlan):
    kinds: ClassVar[Mapping[str, Any]] = MEMBERS | series_networks(aligned=False)

    def shape(self, recordings: Sequence[Recording]) -> dict[str, Any]:
        recipe, signal = self.recipe, self.task.goal.signal
        if not (timed := [each for each in recordings if each.period > 0]):
            raise UserError("the recordings are too short to learn from; give longer ones")
        own_rate = min(float(f"{1 / np.median([each.period for each in timed]):.4g}"), _FASTEST)
        rate = recipe.rate or (WRIST_RATE if signal == WRIST else own_rate)
        most = min(_MOST_ROWS, _MOST_VALUES // len(signal.channels))
        if recipe.window:
            window = round(recipe.window * rate)
        else:
            typical = np.median([each.end - each.start for each in timed]) * rate
            usual = np.clip(_USUAL_WINDOW * rate, *_USUAL_ROWS)
            window = int(max(min(usual, _MOST_OF_A_RECORDING * typical, most), _FEWEST_ROWS))
        hop = round(recipe.hop * rate) if recipe.hop else window // 4
        if not _FEWEST_ROWS <= window <= most or not 1 <= hop <= _MOST_ROWS:
            raise UserError(
                f"at {rate:g} Hz the window has {window} rows and the hop {hop}; "
                f"set them in the recipe to give {_FEWEST_ROWS} to {most} rows, and at least 1"
            )
        return {"rate": rate, "window": window, "hop": hop}

    def build_graph(self, windows: Floats) -> None:
        wrist, augment = self.task.goal.signal == WRIST, self.recipe.augment
        if augment.copies or augment.event_copies:
            if not wrist:
                raise UserError(
                    "augmenting imitates other wristbands; remove it from the recipe for this signal"
                )
            self.vary = by_another_wearer
        self.front = ChannelFeatures(windows, vectors=wrist)
