"""The two passes over the samples, in memory that does not grow with the hours of data.

The first gathers the rows that members learn from, and the second has the members score every window.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from firmware_bridge.errors import unknown
from training.ensemble.member import Member
from training.ensemble.threads import one_thread
from training.jobs import run_jobs
from training.pipeline.folds import Folds, Part, in_batches, in_memory, renumbered, within
from training.pipeline.plan import Plan
from training.pipeline.windows import UNCLEAR, Windows, join

FOLD = "/fold"  # the array that gives each row's fold
_ALWAYS_TRAINS = -1  # the fold of marked clips, which are no fair sample of anything and so never test
_RANK = "/rank"  # a random number for each row; the lowest ones are kept
_SPARE_BYTES = 400e6  # for windows that would otherwise be cut twice
_SURPLUS = 1.25  # times as many rows as are wanted may pile up before they are thinned


class FoldBatch(NamedTuple):
    fold: int
    parts: Sequence[Part]
    windows: Windows | None = None  # if there was room to keep them from the first pass

    def marking(self, windows: Windows) -> Windows:
        return windows.adding({FOLD: np.full(len(windows), float(self.fold))})


def gather_examples(plan: Plan, folds: Folds, clips: Sequence[Part]) -> tuple[Windows, list[FoldBatch]]:
    """The examples, and the batches that are to be scored."""
    by_fold = [*enumerate(folds.parts), (_ALWAYS_TRAINS, clips)]
    batches = [FoldBatch(fold, batch) for fold, parts in by_fold for batch in in_batches(parts)]
    jobs = [(plan, batch, place, _SPARE_BYTES / len(batches)) for place, batch in enumerate(batches)]
    to_score = []

    def tables() -> Iterator[Windows]:
        for (examples, own), batch in zip(run_jobs(_gather, jobs, "Making examples"), batches, strict=True):
            if batch.fold != _ALWAYS_TRAINS:
                to_score.append(batch._replace(windows=own))
            yield examples

    return _most_wanted(tables(), plan.recipe.most_rows), to_score


def score_batch(plan: Plan, members: Sequence[Member], batch: FoldBatch) -> Windows:
    """What members say of every window of a batch, as `raw`, with what thresholds need besides."""

    def scored(windows: Windows) -> Windows:
        with one_thread():
            raw = np.stack([member.probabilities(windows[member.view]) for member in members], axis=1)
        return batch.marking(windows.only([*plan.gates, *plan.notes]).adding({"raw": raw}))

    cut_again = (
        renumbered(some, within(some, plan.windows([part.recording for part in some])))
        for some in in_memory(batch.parts)
    )
    return join(map(scored, filter(len, cut_again if batch.windows is None else [batch.windows])))


def _gather(plan: Plan, batch: FoldBatch, place: int, spare_bytes: float) -> tuple[Windows, Windows | None]:
    """A batch's examples, and its own windows if they fit in `spare_bytes`, to save cutting them again."""
    random, length = np.random.default_rng((plan.recipe.seed, place)), plan.card.window / plan.card.rate
    views = {member.view for member in plan.members}
    kept: list[Windows] = []

    def ranked() -> Iterator[Windows]:
        nonlocal spare_bytes
        for some in in_memory(batch.parts):
            recordings = [part.recording for part in some]
            if not len(own := plan.windows(recordings)):
                continue
            if unusable := sorted(views - own.arrays.keys()):
                raise unknown("view", unusable[0], own.arrays)
            spare_bytes -= sum(values.nbytes for values in own.arrays.values())
            if spare_bytes >= 0:
                kept.append(renumbered(some, within(some, own)))
            for made in filter(len, plan.examples(recordings, within(some, own, length), random)):
                made = within(some, made, length)  # a window that reaches into another fold would leak it
                made = made.take(made.y != UNCLEAR if plan.task.learns_events else made.y == 0)
                yield made.only(views).adding({_RANK: random.random(len(made)) / plan.worth(made)})

    examples = batch.marking(_most_wanted(ranked(), plan.recipe.most_rows))
    return examples, join(kept) if spare_bytes >= 0 else None


def _most_wanted(tables: Iterable[Windows], most: int) -> Windows:
    """At most so many of the rows, holding few more than that at any time."""
    kept: list[Windows] = []
    for table in tables:
        kept.append(table)
        if sum(map(len, kept)) > _SURPLUS * most:
            _thin(kept, most)
    _thin(kept, most)
    return join(kept)


def _thin(tables: list[Windows], most: int) -> None:
    if sum(map(len, tables)) > most:
        limit = np.partition(np.concatenate([each[_RANK] for each in tables if len(each)]), most)[most]
        for place, each in enumerate(tables):
            tables[place] = each.take(each[_RANK] < limit) if len(each) else each
