"""What the plans for signals with a fixed rate share: cutting windows, and copying recordings."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edge.core.card import Card, Level, Policy
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Block, Floats
from training.datasets.labels import labels_of
from training.datasets.recording import NORMAL, Recording
from training.graph import Front
from training.pipeline.monitoring import cut
from training.pipeline.plan import Plan
from training.pipeline.recipe import WindowRecipe
from training.pipeline.task import Task
from training.pipeline.windows import Windows, join

_SAMPLED_RECORDINGS, _SAMPLED_WINDOWS = 40, 2000  # that give the features their scale
_MOST_CLASSES = 100
_CLIP_COPIES = 100  # a few marked clips have to hold their own among thousands of varied recordings
_PLAIN_CLIP_COPIES = 10
_CLIP_TAIL = 1.5  # seconds: enough that a slower copy still holds the wait after its peak
_LEAST_HOLDOFF = 2.5  # hops; with less, each of a slow signal's windows would raise its own alert


class WindowPlan(Plan):
    recipe: WindowRecipe
    vary: Callable[[Recording, np.random.Generator], Recording] | None = None  # as from another device

    def __init__(self, task: Task, recipe: WindowRecipe, recordings: Sequence[Recording]) -> None:
        super().__init__(task, recipe, recordings)
        self.card = self._draft_card(recordings, **self.shape(recordings))
        self.samples = {"windows": self._sample(recordings)}
        self.build_graph(self.samples["windows"])
        self._features = Front(self.front, self.samples["windows"])

    @abstractmethod
    def shape(self, recordings: Sequence[Recording]) -> dict[str, Any]:
        """The card's `rate`, `window` and `hop`, and any other field that says how windows are cut."""

    @abstractmethod
    def build_graph(self, windows: Floats) -> None:
        """Set `front`, and `back` if there is one, given some usual windows."""

    def view_of(self, kind: str) -> str:
        return "series" if kind in ("cnn", "gru") else "statistics"

    def windows(self, recordings: Sequence[Recording]) -> Windows:
        cuts = (cut(self.task, self.card, each, number) for number, each in enumerate(recordings))
        return self.with_views(join(cuts))

    def with_views(self, windows: Windows) -> Windows:
        return windows.adding(self._features(windows["windows"])) if len(windows) else windows

    def examples(
        self, recordings: Sequence[Recording], windows: Windows, random: np.random.Generator
    ) -> Iterator[Windows]:
        yield windows
        for number, recording in enumerate(recordings):
            for copy in self._copies(recording, random):
                made = cut(self.task, self.card, copy, number, strict=False)
                made = self.keep_of_copy(recording, made, random)
                t = np.interp(made.t, (copy.start, copy.end), (recording.start, recording.end))
                yield self.with_views(replace(made, t=t))

    def keep_of_copy(self, recording: Recording, windows: Windows, random: np.random.Generator) -> Windows:
        """Which of a copy's windows are learned from."""
        return windows

    def _copies(self, recording: Recording, random: np.random.Generator) -> Iterator[Recording]:
        card, augment = self.card, self.recipe.augment
        if recording.clip:
            more = _CLIP_TAIL if card.gate else card.window / card.rate
            count = _CLIP_COPIES if self.vary else _PLAIN_CLIP_COPIES
            lasts = np.geomspace(card.hop / card.rate / 2, more, count)
            copies = [_prolonged(recording, more, last, random) for last in lasts]
        else:
            count = augment.event_copies if card.policy and recording.spans else augment.copies
            copies = [recording] * count
        return (self.vary(each, random) if self.vary else each for each in copies)

    def _draft_card(self, recordings: Sequence[Recording], **shape: Any) -> Card:
        alarm, goal, policy = self.recipe.alarm, self.task.goal, None
        if goal.kind is None:
            classes = _classes(recordings)
        else:
            classes = (NORMAL, alarm.kind or goal.kind)
            policy = Policy(
                kind=classes[1],
                severity=alarm.severity,
                levels={name: Level(0.5) for name in alarm.budgets},
                default=alarm.default,
                confirm=alarm.confirm,
                holdoff=max(alarm.holdoff, _LEAST_HOLDOFF * shape["hop"] / shape["rate"]),
            )
        return self.new_card(classes=classes, policy=policy, **shape)

    def _sample(self, recordings: Sequence[Recording]) -> Floats:
        """Windows from all over the data, of the classes that are learned."""
        usable = [each for each in recordings if self.task.learns_events or NORMAL in labels_of(each)]
        step, samples = len(usable) // _SAMPLED_RECORDINGS + 1, []
        for first in range(step):
            for recording in usable[first::step]:
                windows = cut(self.task, self.card, recording.piece_at(recording.start), 0)
                windows = windows if self.task.learns_events else windows.take(windows.y == 0)
                stride = len(windows) * len(usable) // (step * _SAMPLED_WINDOWS) + 1
                samples.append(windows["windows"][::stride].copy())
            if sum(map(len, samples)) > 1:
                return np.concatenate(samples)
        seconds = self.card.first_window / self.card.rate
        raise UserError(
            f"the recordings hold no window to learn from; give ones over {seconds:g} s with motion"
        )


def _classes(recordings: Sequence[Recording]) -> tuple[str, ...]:
    labels = tuple(sorted({label for each in recordings for label in labels_of(each)}))
    if len(labels) < 2:
        raise UserError(
            f"every recording is labelled {labels[0]!r}; add a folder per class, a label column or a "
            "labels.csv of intervals, or use --normal-only"
        )
    if len(labels) > _MOST_CLASSES:
        raise UserError(
            f"there are {len(labels)} labels, over the limit of {_MOST_CLASSES}; check --label-column"
        )
    return labels


def _prolonged(clip: Recording, seconds: float, last: float, random: np.random.Generator) -> Recording:
    """A clip ends where its alert fired. This one starts a little later, and runs on for `seconds`.

    What set the alert off may have only just begun, so the `last` seconds go on, mirrored back and forth.
    """
    step = clip.period or 1.0
    ending = clip.samples[-max(round(last / step), 2) :]
    sequel = np.pad(ending, ((0, round(seconds / step)), (0, 0)), "reflect")[len(ending) :]
    samples = np.vstack([clip.samples, sequel])
    block = Block(samples, clip.start + step * np.arange(len(samples)))
    return clip.with_block(block.rows(slice(random.integers(clip.rows // 8 + 1), None)))
