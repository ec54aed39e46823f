"""A battery model's windows come from the real monitor, which runs the front alone to learn a baseline."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from edge.core.card import Level, Policy
from edge.signals.battery.layout import Context
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Floats
from training.datasets.recording import NORMAL, Recording
from training.ensemble.registry import MEMBERS
from training.graph import Front
from training.pipeline.monitoring import StandIn, blank_verdicts, run_model
from training.pipeline.plan import Plan
from training.pipeline.task import Task
from training.pipeline.windows import UNCLEAR, Arrays, Windows, join
from training.tasks.battery import BatteryRecipe
from training.tasks.battery.front import EXCESSES, FEATURES, REST_SLACK, WINDOW, BatteryBack, BatteryFront
from training.tasks.battery.packs import FAULTY, SOUND, Pack

_SLOT = 30.0  # seconds that one row of a window stands for
_RISING = [int(name in (*EXCESSES, "days")) for name in FEATURES]  # more excess is never better
_SETTINGS: dict[str, dict[str, Any]] = {
    "boosting": {"max_iter": 60, "max_leaf_nodes": 12, "min_samples_leaf": 80, "monotonic_cst": _RISING},
    "extra-trees": {"n_estimators": 24, "max_leaf_nodes": 48, "min_samples_leaf": 40, "max_features": 0.5},
    "mlp": {"hidden_layer_sizes": (16,), "max_iter": 25, "batch_size": 256, "alpha": 0.01},
}
_KINDS = {kind: partial(MEMBERS[kind], **settings) for kind, settings in _SETTINGS.items()}
# The plain table's rule. It sees only how far the last few windows have all been above their usual spread.
_KINDS["table"] = partial(MEMBERS["logistic"])
_LASTING, _NOW = FEATURES.index("lasting"), FEATURES.index("now")
_CHARGING = Context._fields.index("charging")
_SHOWING, _PLAIN = 0.25, 1.2  # excesses from which a fault begins to show, and from which it is obvious
_DOUBTFUL_WORTH = 3.0  # plain windows, which are many and teach little
_SAMPLES, _SAMPLE_EVERY = 128, 7  # inputs for the export's checks


class BatteryPlan(Plan):
    recipe: BatteryRecipe
    kinds = MEMBERS | _KINDS
    gates = ("judged",)
    notes = ("evidence", "context", "of_cell")
    if_too_few = (
        "a pack is judged only after its first four charges, so give longer recordings, "
        "with the files of one pack in a subfolder of their own"
    )

    def __init__(self, task: Task, recipe: BatteryRecipe, recordings: Sequence[Recording]) -> None:
        super().__init__(task, recipe, recordings)
        self.front = front = BatteryFront()
        self.back = BatteryBack()
        levels = {name: Level(0.5) for name in recipe.alarm.budgets}
        policy = Policy(kind="fault", severity="warning", levels=levels, default=recipe.alarm.default)
        self.card = self.new_card(
            rate=1 / _SLOT,
            window=WINDOW,
            hop=WINDOW,
            classes=(NORMAL, "fault"),
            policy=policy,
            state=front.state,
        )
        blank = np.zeros((2, WINDOW, len(self.card.channels))), np.zeros((2, front.state.size))
        self._features = Front(front, *blank)
        self.samples = self._sample_inputs(recordings)

    def _front_alone(self, inputs: Arrays) -> Arrays:
        """The front's views, with scores of 0."""
        return self._features(**inputs) | blank_verdicts(self.card, len(inputs["windows"]))

    def _sample_inputs(self, recordings: Sequence[Recording]) -> Arrays:
        kept: list[Arrays] = []
        calls = count()

        def keep_some(inputs: Arrays) -> Arrays:
            if next(calls) % _SAMPLE_EVERY == 0 and len(kept) < _SAMPLES:
                kept.append({name: values.copy() for name, values in inputs.items()})
            return self._front_alone(inputs)

        for recording in recordings:
            if len(kept) < _SAMPLES:
                run_model(self.task, StandIn(self.card, keep_some), recording, None)
        if len(kept) < 2:
            raise UserError(f"too little to learn from; {self.if_too_few}")
        return {name: np.concatenate([each[name] for each in kept]) for name in kept[0]}

    def view_of(self, kind: str) -> str:
        return "table" if kind == "table" else "features"

    def windows(self, recordings: Sequence[Recording]) -> Windows:
        return join(
            self._life(pack, number) for number, pack in enumerate(recordings) if isinstance(pack, Pack)
        )

    def worth(self, examples: Windows) -> Floats:
        lasting = examples["features"][:, _LASTING]
        doubtful = np.where(examples.y == 1, lasting < _PLAIN, lasting > _SHOWING)
        return np.where(doubtful, _DOUBTFUL_WORTH, 1.0)

    def tests(self, recording: Recording) -> bool:
        return isinstance(recording, Pack) and recording.number < self.recipe.tested_packs

    def _life(self, pack: Pack, number: int) -> Windows:
        model = StandIn(self.card, self._front_alone)
        windows = run_model(self.task, model, pack, None, keep=["features", "table", "judged"]).windows
        if not len(windows):
            return windows
        middle = (np.searchsorted(pack.t, windows.t) - WINDOW // 2).clip(0, pack.rows - 1)
        harm = pack.harm[middle] / np.where(windows["context"][:, _CHARGING], 1.0, REST_SLACK)
        # A window that shows nothing of its pack's fault would teach only noise.
        faulty = (harm >= FAULTY) & (windows["features"][:, [_LASTING, _NOW]].max(1) > _SHOWING)
        # A fault that has shown before is no example of health where it happens not to show.
        sound = np.maximum.accumulate(harm) < SOUND
        of_cell, begun = windows["of_cell"][:, 0] > 0, np.maximum.accumulate(harm) > 0
        unjudged = windows["judged"][:, 0] == 0
        y = np.select([of_cell, unjudged, faulty, sound], [begun.astype(int), UNCLEAR, 1, 0], UNCLEAR)
        return replace(windows, recording=np.full(len(y), number), y=y)
