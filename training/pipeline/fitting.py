"""Trains a model, and measures it on people whom its members, calibration and thresholds never saw.

Each fold's members score that fold's people. A fold's fusion and thresholds are then fitted on the other
folds' scores alone. Its model is exported like any other, and its people are run through the real monitor.
The final model learns from everyone, and takes its fusion and thresholds from all folds.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import batched, compress, product
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
from msgspec import structs

from edge.core.card import Level
from edge.core.model import Model
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Floats
from training.console import progress
from training.datasets.fingerprints import pack
from training.datasets.recording import Recording
from training.ensemble.folds import fit_members
from training.ensemble.fusion import Fusion
from training.ensemble.member import Member
from training.graph import write_model
from training.jobs import run_jobs
from training.pipeline.counting import Timeline
from training.pipeline.examples import FOLD, FoldBatch, gather_examples, score_batch
from training.pipeline.folds import Folds, Part, ways_to_fold
from training.pipeline.plan import make_plan
from training.pipeline.provenance import Provenance, describe_origin, earlier_folds
from training.pipeline.recipe import Recipe
from training.pipeline.report.summary import facts
from training.pipeline.task import Task
from training.pipeline.thresholds import Sweep
from training.pipeline.trial import Trial, run_trial
from training.pipeline.windows import Windows, join

_LEAST_ROWS = 3  # of each class, to train on
_MOST_FUSED = 10_000  # rows of each class: far more than a few parameters need


class Training:
    """Making one trains the members. `without` is the fold that a model leaves out, or None for the final."""

    def __init__(
        self,
        task: Task,
        recipe: Recipe,
        recordings: Sequence[Recording],
        credits: tuple[str, ...] = (),
        held_out: Sequence[Recording] = (),
    ) -> None:
        self.task, self.recipe, self._credits, self._held_out = task, recipe, credits, held_out
        self.plan = plan = make_plan(task, recipe, recordings)
        self.card = structs.replace(plan.card, members=tuple(each.name for each in plan.members))
        self._learned = self.card.classes if task.learns_events else self.card.classes[:1]
        # Recordings that are tested come first, so that they have the same numbers in the trial.
        self.recordings = sorted(recordings, key=lambda each: (each.clip, not plan.tests(each)))

        self.folds, examples, batches = self._choose_folds()
        self._members = self._fit_members(examples)
        del examples  # scoring needs the memory
        jobs = [(plan, self._members[batch.fold], batch) for batch in batches]
        # What each member said of each window out of fold is its `raw`.
        self.scored = join(run_jobs(score_batch, jobs, "Scoring out of fold")).in_order()

    def validate(self, keep_in: Path | None = None) -> Trial:
        """Write each fold's model, which may be kept in a folder, and run that fold's people through it."""
        tested = [each for each in self.recordings if not each.clip and self.plan.tests(each)]
        for path in earlier_folds(keep_in) if keep_in else ():  # or they would pass for this run's
            path.unlink()
        with TemporaryDirectory() as scratch:
            shares = []
            for fold, parts in enumerate(progress(self.folds.parts, "Exporting folds")):
                path = Path(keep_in or scratch, f"fold-{fold + 1}.onnx")
                self.write(path, without=fold)
                shares.append((Model(path), [part for part in parts if part.number < len(tested)]))
            trial = run_trial(self.task, shares, tested)
        trial.provenance = self._provenance(None)
        others = [name for name in self.plan.weightings if name != self.recipe.fusion]
        for name in progress(others, "Comparing fusion rules") if len(self.card.members) > 1 else ():
            scores = self.held_out_scores(name)
            trial.other_fusions[name] = scores.take(scores.recording < len(tested))
        return trial

    def write(self, path: Path, trial: Trial | None = None, without: int | None = None) -> None:
        """Export a model. The final one's card holds what the trial found."""
        fusion, levels = self.fusion_and_levels(without)
        validation = describe_origin(*self._split(without))
        if trial:
            validation |= {"method": str(self.folds)} | facts(trial, private=True)
            for name, level in levels.items():
                own = trial.result(name).figures
                levels[name] = structs.replace(level, found=own.recall, false_alarms_per_hour=own.rate)
        policy = self.card.policy and structs.replace(self.card.policy, levels=levels)
        write_model(
            path,
            structs.replace(
                self.card, policy=policy, fusion=fusion.name, validation=validation, credits=self._credits
            ),
            front=self.plan.front,
            members=self._members[without],
            fusion=fusion,
            examples=self.plan.samples,
            back=self.plan.back,
            properties=self._provenance(without).properties(),
        )

    def fusion_and_levels(self, without: int | None) -> tuple[Fusion, dict[str, Level]]:
        fusion = self._fusion(without, self.recipe.fusion)
        if not self.card.policy:
            return fusion, {}
        windows = self._fused(self.scored.take(self.scored[FOLD] != without), fusion)
        return fusion, self.plan.levels(Sweep(self._timeline, windows, self._shares(without)))

    def held_out_scores(self, weighting: str) -> Windows:
        """Every window's scores under some fusion rule, which was fitted without that window's fold."""
        return join(
            self._fused(self.scored.take(self.scored[FOLD] == fold), self._fusion(int(fold), weighting))
            for fold in np.unique(self.scored[FOLD])
        ).in_order()

    def _choose_folds(self) -> tuple[Folds, Windows, list[FoldBatch]]:
        """The strictest way to fold that leaves enough of each class to learn from, and its examples."""
        clips = [Part(number, each) for number, each in enumerate(self.recordings) if each.clip]
        alerts, learns_events = self.card.policy is not None, self.task.learns_events
        for folds in ways_to_fold(self.recipe, self.recordings, learns_events=learns_events, alerts=alerts):
            examples, batches = gather_examples(self.plan, folds, clips)
            lacking = [
                name
                for fold, (label, name) in product(range(len(folds.parts)), enumerate(self._learned))
                if np.count_nonzero((examples.y == label) & (examples[FOLD] != fold)) < _LEAST_ROWS
            ]
            if not lacking:
                return folds, examples, batches
        raise UserError(
            f"too few windows of {lacking[0]!r} to train on some and test on others; {self.plan.if_too_few}"
        )

    def _fit_members(self, examples: Windows) -> dict[int | None, Sequence[Member]]:
        members, models = self.plan.members, [*range(len(self.folds.parts)), None]
        rows = [np.flatnonzero(examples[FOLD] != without) for without in models]
        costs = np.array([self.recipe.costs.get(label, 1.0) for label in self.card.classes])
        weights = costs[examples.y] if self.recipe.costs else None
        fitted = fit_members(members, examples.arrays, examples.y, rows, weights)
        shown = progress(fitted, "Training members", len(models) * len(members))
        return dict(zip(models, batched(shown, len(members), strict=True), strict=True))

    def _fusion(self, without: int | None, weighting: str) -> Fusion:
        """A common class is thinned, and the rows that are left weigh as much as all of it."""
        scored, rows, weights = self.scored, [], []
        for label, name in enumerate(self._learned):
            own = np.flatnonzero((scored.y == label) & (scored[FOLD] != without))
            step = len(own) // _MOST_FUSED + 1
            rows.append(own[::step])
            weights.append(np.full(len(rows[-1]), step * self.recipe.costs.get(name, 1.0)))
        chosen = np.concatenate(rows)
        return self.plan.fusion(scored["raw"][chosen], scored.y[chosen], np.concatenate(weights), weighting)

    def _fused(self, windows: Windows, fusion: Fusion) -> Windows:
        scores = fusion.predict(windows["raw"])[0]
        for gate in self.plan.gates:
            scores[:, 1:] *= windows[gate]
        return windows.adding({"scores": scores})

    def _provenance(self, without: int | None) -> Provenance:
        learned, unseen = self._split(without)
        normal_hours = {}
        if self.card.policy:
            hours, kinds = self._timeline.hours * self._shares(without), self._timeline.kinds
            normal_hours = {kind: float(hours[kinds == kind].sum()) for kind in np.unique(kinds).tolist()}
        return Provenance(
            recipe=msgspec.to_builtins(self.recipe),
            normal_hours=normal_hours,
            learned=pack([each.fingerprints for each in learned]),
            held_out=pack([each.fingerprints for each in unseen]),
        )

    def _split(self, without: int | None) -> tuple[list[Recording], list[Recording]]:
        """The recordings that a model learns from, and those that it never sees."""
        learns = (self._shares(without) > 0) | [each.clip for each in self.recordings]
        return list(compress(self.recordings, learns)), [*self._held_out, *compress(self.recordings, ~learns)]

    def _shares(self, without: int | None) -> Floats:
        """How much of each recording a model learns from."""
        shares = np.zeros(len(self.recordings))
        for fold, parts in enumerate(self.folds.parts):
            for part in parts if fold != without else ():
                shares[part.number] += part.share
        return shares

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self.task, self.card, self.recordings)
