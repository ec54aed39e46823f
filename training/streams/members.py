"""A recipe's members: the ensemble's own kinds, and convolutional networks that read the series itself."""

import math
from collections import Counter
from functools import partial
from typing import Any

from torch import Tensor, nn

from firmware_bridge.errors import UserError, unknown
from training.ensemble.member import Member
from training.ensemble.registry import MEMBERS, make_member
from training.streams.oneclass import ONE_CLASS
from training.streams.recipe import MemberRecipe, Recipe

_STEPS = 1200  # a network's training, unless the recipe says: fixed, so that its time does not grow with data
_MOST_EPOCHS = 60
_BATCH = 128


class _Peaks(nn.Module):
    """How strongly each pattern shows anywhere in the window, and on average."""

    def forward(self, series: Tensor) -> Tensor:
        return series.amax(2) + series.mean(2)


def convolutional(shape: tuple[int, ...], classes: int, *, widths: list[int], aligned: bool) -> nn.Module:
    """Each layer halves the length. Where windows are aligned on a peak, it matters when a pattern shows."""
    layers: list[nn.Module] = []
    channels, length = shape
    for width in widths:
        layers += [nn.Conv1d(channels, width, 5, 2, 2, bias=False), nn.BatchNorm1d(width), nn.ReLU()]
        channels, length = width, math.ceil(length / 2)
    summary, size = (nn.Flatten(), channels * length) if aligned else (_Peaks(), channels)
    return nn.Sequential(
        *layers, summary, nn.Dropout(0.2), nn.Linear(size, 32), nn.ReLU(), nn.Linear(32, classes)
    )


def make_members(recipe: Recipe, rows: int, *, normal_only: bool) -> list[Member]:
    """Unfitted members, for about so many training rows."""
    members, seen = [], Counter[str]()
    for wanted in recipe.members:
        name = wanted.name or wanted.kind + ("" if wanted.sampling == "original" else f"-{wanted.sampling}")
        seen[name] += 1
        seed = recipe.seed + len(members)
        estimator = _one_class(wanted, seed) if normal_only else _classifier(recipe, wanted, rows, seed)
        view = "series" if wanted.kind == "cnn" else "statistics"
        members.append(Member(name if seen[name] == 1 else f"{name}-{seen[name]}", estimator, view))
    return members


def _classifier(recipe: Recipe, wanted: MemberRecipe, rows: int, seed: int) -> Any:
    kind, settings = wanted.kind, dict(wanted.settings)
    if kind not in ("cnn", *MEMBERS):
        raise unknown("member", kind, ["cnn", *MEMBERS])
    if kind == "cnn":
        widths = settings.pop("widths", [16, 24, 32, 32])
        if not isinstance(widths, list) or not all(
            isinstance(each, int) and 0 < each <= 512 for each in widths
        ):
            raise UserError("a cnn's widths are wrong; give a list of whole numbers up to 512, one a layer")
        kind = "network"
        settings["build"] = partial(convolutional, widths=widths, aligned=recipe.features == "impact")
    if kind == "network":
        if not isinstance(steps := settings.pop("steps", _STEPS), int):
            raise UserError("a network's steps are wrong; give a whole number")
        settings.setdefault("epochs", min(max(round(steps * _BATCH / rows), 1), _MOST_EPOCHS))
    return make_member(kind, sampling=wanted.sampling, seed=seed, **settings)


def _one_class(wanted: MemberRecipe, seed: int) -> Any:
    if wanted.kind not in ONE_CLASS:
        raise unknown("member for --normal-only", wanted.kind, ONE_CLASS)
    if wanted.sampling != "original":
        raise UserError("sampling needs two classes; remove it from the recipe for --normal-only")
    learner = ONE_CLASS[wanted.kind](random_state=seed)
    for setting in wanted.settings.keys() - learner.get_params():
        raise unknown(f"{wanted.kind} setting", setting, learner.get_params())
    return learner.set_params(**wanted.settings)
