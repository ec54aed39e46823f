"""RIPPER, from Cohen's "Fast Effective Rule Induction" (1995), for numeric features.

Classes take turns, rarest first. Each gets rules that are grown on two thirds of the rows and pruned on the
rest, for as long as they shorten the description of the data. Then every rule meets two rivals, twice.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import xlogy
from torch import Tensor, nn

from firmware_bridge.signals import Floats
from training.ensemble.learners.base import Learner, float32
from training.ensemble.member import Indices

Mask = NDArray[np.bool_]
_MOST_EXTRA_BITS = 64  # over the shortest description so far, at which the search stops


class Clause(NamedTuple):
    feature: int
    threshold: float
    above: bool  # otherwise at or under


Rule = tuple[Clause, ...]


@dataclass(eq=False, repr=False, kw_only=True)
class RipperClassifier(Learner):
    """After fitting, `rules_` lists (conditions, class) in the order that they are tried."""

    optimisations: int = 2
    min_cover: float = 2
    random_state: int | None = 0

    def _learn(self, rows: Floats, y: Indices, weight: Floats) -> nn.Module:
        random = np.random.default_rng(self.random_state)
        order = np.bincount(y, weight).argsort(kind="stable").tolist()
        left = np.ones(len(y), bool)
        rules: list[tuple[Rule, int]] = []
        counts = []
        for label in order[:-1]:
            if not (y[left] == label).any():
                continue
            search = _Search(rows[left], y[left] == label, weight[left], self.min_cover, random)
            for rule in search.run(self.optimisations):
                caught = left & _covers(rule, rows)
                rules.append((rule, label))
                counts.append(np.bincount(y[caught], weight[caught], len(self.classes_)))
                left &= ~caught
        rules.append(((), order[-1]))
        counts.append(np.bincount(y[left], weight[left], len(self.classes_)))
        self.rules_ = [(rule, self.classes_[label]) for rule, label in rules]
        table = np.array(counts, np.float64)
        table[np.arange(len(rules)), [label for _, label in rules]] += 1e-9  # for a rule that no row reached
        return _RuleList([rule for rule, _ in rules], table / table.sum(axis=1, keepdims=True))


class _RuleList(nn.Module):
    """Gives the class shares of the first rule that a row meets."""

    def __init__(self, rules: list[Rule], probabilities: Floats) -> None:
        super().__init__()
        longest, always = max(1, *map(len, rules)), Clause(0, math.inf, False)
        table = torch.tensor([[*rule, *[always] * (longest - len(rule))] for rule in rules])
        self.features, self.thresholds, self.above = table[..., 0].long(), table[..., 1], table[..., 2].bool()
        self.probabilities = float32(probabilities)

    def forward(self, rows: Tensor) -> Tensor:
        failed = (rows[:, self.features] > self.thresholds) ^ self.above
        return self.probabilities[failed.float().amax(-1).argmin(-1)]


def _covers(rule: Rule, rows: Floats) -> Mask:
    covered = np.ones(len(rows), bool)
    for feature, threshold, above in rule:
        covered &= (rows[:, feature] > threshold) == above
    return covered


def _subset_bits(total: float, chosen: float, chance: float) -> float:
    """The cost of naming `chosen` things out of `total` to someone who expects that `chance` of each."""
    chance = min(max(chance, 1e-12), 1 - 1e-12)
    return float(-xlogy(chosen, chance) - xlogy(total - chosen, 1 - chance)) / math.log(2)


class _Search:
    """Finds the rules for one class against the classes that are left."""

    def __init__(
        self, rows: Floats, positive: Mask, weight: Floats, min_cover: float, random: np.random.Generator
    ) -> None:
        self.rows, self.min_cover, self.random = np.asfortranarray(rows), min_cover, random
        self.positive, self.weight = positive, weight
        self.good, self.bad = weight * positive, weight * ~positive
        self.order = rows.T.argsort(axis=1, kind="stable")  # sorted once; subsets keep the order
        self.possible = 2 * sum(len(np.unique(column)) for column in rows.T)
        self._covered: dict[Rule, Mask] = {}

    def run(self, optimisations: int) -> list[Rule]:
        rules = self._extend([])
        for _ in range(optimisations):
            for position in range(len(rules)):
                rules = self._improve(rules, position)
            rules = self._drop_costly(self._extend(rules))
        return rules

    def _extend(self, rules: list[Rule]) -> list[Rule]:
        """Add rules for the positives that these leave."""
        shortest = self._bits(rules)
        while self.positive[left := ~self._cover(rules)].any():
            grow, prune = self._split(left)
            rule = self._prune(self._grow((), grow), prune, whole=False)
            caught = left & self._cover([rule])
            bits = self._bits([*rules, rule])
            mostly_wrong = self.bad[caught].sum() >= self.good[caught].sum()
            if not rule or mostly_wrong or bits > shortest + _MOST_EXTRA_BITS:
                break
            rules, shortest = [*rules, rule], min(shortest, bits)
        return rules

    def _improve(self, rules: list[Rule], position: int) -> list[Rule]:
        """Keep a rule, or a revision of it, or a replacement: whichever describes the data best."""
        before, old, after = rules[:position], rules[position], rules[position + 1 :]
        grow, prune = self._split(~self._cover(before))
        prune &= ~self._cover(after)
        rivals = [self._prune(self._grow(start, grow), prune, whole=True) for start in (old, ())]
        options = [[*before, rule, *after] for rule in (old, *rivals) if rule]
        return min(options, key=lambda option: self._bits(self._drop_costly(option, position)))

    def _drop_costly(self, rules: list[Rule], start: int = 0) -> list[Rule]:
        """Drop each rule from `start` on that costs more bits than it saves, the last first."""
        bits = self._bits(rules)
        for position in reversed(range(start, len(rules))):
            fewer = rules[:position] + rules[position + 1 :]
            if (fewer_bits := self._bits(fewer)) <= bits:
                rules, bits = fewer, fewer_bits
        return rules

    def _grow(self, rule: Rule, usable: Mask) -> Rule:
        """Add the condition with the most FOIL information gain, until no negative is covered."""
        covered, order = usable & _covers(rule, self.rows), self.order
        while self.bad[covered].any() and covered.sum() > 1:
            order = order[covered[order]].reshape(len(order), -1)
            values = np.take_along_axis(self.rows.T, order, axis=1)
            feature, cut = np.nonzero(values[:, :-1] < values[:, 1:])
            good, every = self.good[order].cumsum(axis=1), self.weight[order].cumsum(axis=1)
            # Each cut gives two conditions: first those at or under it, and then those above it.
            hits = np.concatenate([good[feature, cut], good[0, -1] - good[feature, cut]])
            reach = np.concatenate([every[feature, cut], every[0, -1] - every[feature, cut]])
            gain = hits * np.log2((hits + 1) / (reach + 1) * (every[0, -1] + 1) / (good[0, -1] + 1))
            if gain.max(initial=0) <= 1e-9 or hits[gain.argmax()] < self.min_cover:
                break
            above, index = divmod(int(gain.argmax()), len(cut))
            low, high = values[feature[index], cut[index] : cut[index] + 2]
            middle = low / 2 + high / 2
            rule += (Clause(int(feature[index]), float(middle if middle < high else low), bool(above)),)
            covered &= _covers(rule[-1:], self.rows)
        return rule

    def _prune(self, rule: Rule, usable: Mask, *, whole: bool) -> Rule:
        """The rule's best beginning: by its precision or, for the `whole` set, by the errors it saves."""
        covered, worth = usable.copy(), []
        for length in range(len(rule) + 1):
            covered &= _covers(rule[max(length - 1, 0) : length], self.rows)
            good, bad = self.good[covered].sum(), self.bad[covered].sum()
            worth.append(good - bad if whole else (good + 1) / (good + bad + 2))
        return rule[: np.argmax(worth)]

    def _split(self, usable: Mask) -> tuple[Mask, Mask]:
        prune = np.zeros_like(usable)
        for side in (self.positive, ~self.positive):
            prune[self.random.permutation(np.flatnonzero(usable & side))[2::3]] = True
        return usable & ~prune, prune

    def _cover(self, rules: list[Rule]) -> Mask:
        covered = np.zeros(len(self.rows), bool)
        for rule in rules:
            if rule not in self._covered:
                self._covered[rule] = _covers(rule, self.rows)
            covered |= self._covered[rule]
        return covered

    def _bits(self, rules: list[Rule]) -> float:
        """The description length: the rules, at half price as conditions are redundant, and their errors."""
        theory = 0.0
        for size in map(len, rules):
            length = math.log2(size) + 2 * math.log2(max(math.log2(size), 1)) if size else 0
            theory += (length + _subset_bits(self.possible, size, size / self.possible)) / 2
        covered = self._cover(rules)
        total, positives = float(self.weight.sum()), float(self.good.sum())
        inside, false_alarms = float(self.weight @ covered), float(self.bad @ covered)
        outside, misses = total - inside, max(positives - (inside - false_alarms), 0)
        errors, share = false_alarms + misses, positives / total
        # Quinlan's coding: the larger side's errors are expected from the total, the smaller's are spelt out.
        expected = (share * errors, misses) if inside > outside else (false_alarms, (1 - share) * errors)
        sides = zip((inside, outside), (false_alarms, misses), expected, strict=True)
        return theory + sum(
            _subset_bits(size, wrong, due / size) for size, wrong, due in sides if size > 1e-9
        )
