"""Faults in a battery pack, which is compared with its own baseline."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from edge.core.card import Card
from edge.signals.battery.chemistry import CHEMISTRIES
from edge.signals.battery.layout import LAYOUT, Context, Evidence, Extras
from edge.signals.battery.readings import CELL_MAX, CELL_MIN, DAY, TEMP_MAX, TEMP_MIN
from edge.signals.battery.spreads import SpreadCases
from firmware_bridge.errors import UserError
from firmware_bridge.signals import BATTERY
from training.datasets.recording import Recording, Span
from training.pipeline.recipe import Recipe
from training.pipeline.report.parts import Chart, Line, Section
from training.pipeline.task import Goal, Period, Task
from training.pipeline.trial import Trial
from training.pipeline.windows import Arrays, Indices, Windows
from training.tasks.battery.packs import Pack, believed, recorded_packs, simulated_packs, worsened
from training.tasks.battery.report import side_by_side

_TRIAL = 120, 1_000_003  # simulated packs to evaluate on, and a seed that training is unlikely to have used
_MOST_POINTS = 1500  # in a chart
_OF_CELL = Extras._fields.index("of_cell") - len(Extras._fields)  # its place from the end of the state


class BatteryRecipe(Recipe, frozen=True, kw_only=True):
    simulated_packs: Annotated[int, Meta(ge=8, le=5000)] = 640
    tested_packs: Annotated[int, Meta(ge=8)] = 200  # of those, how many go through the monitor as well
    worsened_copies: Annotated[int, Meta(ge=0, le=60)] = 6  # of each healthy recorded pack


class BatteryTask(Task):
    recipe = "battery"
    recipe_type = BatteryRecipe
    plans: ClassVar = {"baseline": "training.tasks.battery.plan:BatteryPlan"}
    takes = ("--chemistry", "simulated")
    periods: ClassVar = {"": Period(24 * 365.25, "a year")}

    @staticmethod
    def suits(goal: Goal) -> bool:
        return goal.signal == BATTERY

    def useless_keys(self, recipe: Recipe) -> Iterator[tuple[str, str]]:
        yield from super().useless_keys(recipe)
        if "simulated" not in self.goal.options:
            for key in ("simulated_packs", "tested_packs"):
                yield key, "unless the word `simulated` is among the data"

    def prepare(self, recordings: Sequence[Recording], recipe: Recipe | None = None) -> list[Recording]:
        packs = recorded_packs(recordings, self.goal.options.get("--chemistry"))
        simulated = "simulated" in self.goal.options
        if not isinstance(recipe, BatteryRecipe):
            return [*packs, *(simulated_packs(*_TRIAL) if simulated else ())]
        faulty = [pack.name for pack in packs if pack.spans]
        if self.goal.normal_only and faulty:
            raise UserError(f"{faulty[0]} is labelled as faulty; leave it out, or drop --normal-only")
        if not (self.goal.normal_only or faulty or simulated):
            raise UserError(
                "no fault is labelled; add a `label` column or a `fault` folder, or give --normal-only"
            )
        packs = [replace(pack, unlabelled=()) for pack in packs]  # what is given to learn from is healthy
        copies = worsened([pack for pack in packs if not pack.spans], recipe.worsened_copies, recipe.seed)
        return [*packs, *copies, *simulated_packs(recipe.simulated_packs if simulated else 0, recipe.seed)]

    def settings(self, recording: Recording) -> dict[str, Any]:
        assert isinstance(recording, Pack)
        return {"chemistry": recording.chemistry}

    def reach(self, card: Card, recording: Recording, span: Span) -> tuple[float, float]:
        """A made-up fault's beginning is known. A real one begins unnoticed, so no warning is too early."""
        earlier = [each.end for each in recording.spans if each.end < span.start]
        return span.start if span.impact else max(earlier, default=recording.start), span.end + DAY

    def notes(self, card: Card, arrays: Arrays) -> Arrays:
        state = arrays["state"]
        of_cell = state[:, [_OF_CELL]]
        return {
            "evidence": arrays["evidence"],
            "context": state[:, : len(Context._fields)].copy(),
            "of_cell": of_cell if card.state and card.state.layout == LAYOUT else np.zeros_like(of_cell),
        }

    def alerts(self, card: Card, recording: Recording, windows: Windows, threshold: float) -> Indices:
        """The monitor asks about a cell only when it is due to be told, so its first high score alerts."""
        spreads = SpreadCases(CHEMISTRIES[self.settings(recording)["chemistry"]])
        high, of_cell = windows["scores"][:, 1] >= threshold, windows["of_cell"][:, 0] > 0
        fired, high = np.flatnonzero(high & of_cell)[:1].tolist(), (high & ~of_cell).tolist()
        for place in range(max(np.flatnonzero(high), default=-1) + 1):
            if not (high[place] or spreads.cases):  # such a window can neither open a case nor close one
                continue
            notable, *flags = windows["context"][place].tolist()
            evidence = [Evidence(*each) for each in windows["evidence"][place].tolist()]
            context = Context(notable, *map(bool, flags))
            for finding in spreads.review(evidence, context, 0.0, high[place], set()):
                spreads.open(finding)
                fired.append(place)
        return np.unique(np.array(fired, np.int64))

    def chart(self, card: Card, recording: Recording, moment: float) -> Chart:
        """The spreads over the pack's whole life."""
        samples, t = recording.load().rows(slice(None, None, recording.rows // _MOST_POINTS + 1))
        rows, days = believed(samples, self.settings(recording)["chemistry"]), (t - moment) / DAY
        lines = [
            Line("cell spread, 10 mV", days, 100 * (rows[:, CELL_MAX] - rows[:, CELL_MIN])),
            Line("temperature spread, C", days, rows[:, TEMP_MAX] - rows[:, TEMP_MIN]),
        ]
        return Chart("", "days from that moment", "", lines, marks=[0.0])

    def sections(self, trial: Trial) -> Iterable[Section]:
        return side_by_side(trial)
