"""A battery's latest readings, and the rules by which they make a row.

Values come in rounds. A row holds the round's fresh values, and older ones unless:
- they have expired;
- they jumped when they came and nothing has agreed with them since, as repeating a glitch would confirm it;
- another cell's value has moved since, as the two would make a spread that never was.
From a gateway that sends only changes, silence counts as agreement, once it has had time to send another.
"""

from math import inf, isnan, nan

import numpy as np

from firmware_bridge.conventions.cells import DIGITS, FAMILY, MAX_CELLS, PER_CELL, PackInputs, possible
from firmware_bridge.gateways.routes import Key
from firmware_bridge.gateways.settings import DISCHARGE, Format
from firmware_bridge.signals import BATTERY, Block, Numbered

HOLD = 100.0  # seconds: three of the longest periods of a gateway that repeats its values
HOLD_ON_CHANGE = 900.0
# In volts and degrees. A jump is more than a healthy pack shows between two rounds at steady load, and a move
# is a little more than a BMS's noise.
_JUMP = {"cells": 0.05, "temps": 3.0, "": inf}
_MOVE = {"cells": 0.008, "temps": 1.5}
_NEXT_NAME = 1000  # added to the numbers under each further name, where two names use the same numbers
_CURRENT = BATTERY.channels.index("current")

type Readings = dict[Key, float]


class _Input:
    """One key's or topic's value, and what is known of it."""

    __slots__ = ("anchor", "at", "doubted", "family", "key", "trusted", "value")

    def __init__(self, key: Key, value: float, at: float) -> None:
        self.key, self.family = key, FAMILY.get(key[0], "")
        self.value, self.at = value, at
        self.trusted = value  # the last value that was no jump
        self.anchor = value  # where it stood when it last moved
        self.doubted: float | None = None  # since when it may not be repeated

    def update(self, value: float, at: float) -> bool:
        """Returns whether it has moved. A jump is doubted unless it agrees with the value before it."""
        jump = _JUMP[self.family]
        if abs(value - self.trusted) > jump and not abs(value - self.value) <= jump:
            self.doubted = at
        else:
            self.doubted = None
            if not isnan(value):
                self.trusted = value
        self.value, self.at = value, at
        family = self.family
        if not family or abs(value - self.anchor) <= _MOVE[family] or not possible(value, family):
            return False
        self.anchor = value
        return True


class LatestReadings:
    def __init__(self, form: Format, pack: PackInputs) -> None:
        self._form, self._pack = form, pack
        self._on_change = form.on_change is not False
        self._inputs: dict[Key, _Input] = {}
        self._by_target: dict[str, list[_Input]] = {}  # best first, or in the order of the cells' numbers
        self._numbers: dict[str, tuple[int, ...]] = {}  # of the cells, and of the probes
        self._fresh: set[Key] = set()  # what has come in this round
        self._moved: set[str] = set()  # the families in which a value has moved in this round
        self._first_round = True

    def repeats(self, readings: Readings, since: float) -> bool:
        """Whether each of these values has come already, at `since` or later."""
        for key, value in readings.items():
            held = self._inputs.get(key)
            if not held or held.at < since:
                return False
            if held.value != value and not (isnan(held.value) and isnan(value)):
                return False
        return True

    def has_fresh(self, readings: Readings) -> bool:
        """Whether any of these inputs has a fresh value already."""
        return not self._fresh.isdisjoint(readings)

    def complete(self) -> bool:
        """Whether every input known from earlier rounds is fresh, so that nothing is left to wait for."""
        return not self._first_round and len(self._fresh) == len(self._inputs)

    def put(self, readings: Readings, at: float) -> None:
        widened = set()
        for key, value in readings.items():
            if held := self._inputs.get(key):
                if value == held.value and self._form.on_change is None:
                    self._on_change = False
                if held.update(value, at):
                    self._moved.add(held.family)
            elif len(inputs := self._by_target.setdefault(key[0], [])) < MAX_CELLS:
                held = self._inputs[key] = _Input(key, value, at)
                inputs.append(held)
                widened.add(key[0])
            if held:
                self._fresh.add(held.key)
        for target in widened:
            self._arrange(target)

    def row(self, at: float) -> Block | None:
        """End the round. None if it brought nothing that a row shows."""
        all_fresh = len(self._fresh) == len(self._inputs)
        if not all_fresh:
            self._age(at)
        chosen = [self._best(channel) for channel in BATTERY.channels]
        samples = [held.value if held else nan for held in chosen]
        if discharge := self._best(DISCHARGE):
            samples[_CURRENT] = round(samples[_CURRENT] - discharge.value, DIGITS)
        families = {
            family: Numbered(numbers, np.array([[held.value for held in self._by_target[family]]]))
            for family, numbers in self._numbers.items()
        }
        block = self._pack.complete(Block(np.array([samples]), np.array([at]), **families))
        shows_news = all_fresh or self._withhold(block, chosen, at)
        self._fresh, self._moved, self._first_round = set(), set(), False
        return block if shows_news else None

    def _arrange(self, target: str) -> None:
        """Put a target's inputs in order, and give each cell or probe a number that no other has."""
        inputs = self._by_target[target]
        inputs.sort(key=lambda held: held.key)
        if target in PER_CELL:
            numbers = {held.key[2] for held in inputs}
            step = max(_NEXT_NAME, 10 ** len(str(max(numbers)))) if len(numbers) < len(inputs) else 0
            by_number = {held.key[1] * step + held.key[2]: held for held in inputs}
            self._numbers[target] = tuple(sorted(by_number))
            inputs[:] = map(by_number.__getitem__, self._numbers[target])

    def _best(self, target: str) -> _Input | None:
        """The first of a channel's names that has a reading; or else its last, which has none."""
        held = None
        for held in self._by_target.get(target, ()):
            if not isnan(held.value):
                break
        return held

    def _age(self, at: float) -> None:
        """Expire the values that are too old, and doubt those in a family where another has moved."""
        hold = -inf if self._form.whole else self._form.hold or (HOLD_ON_CHANGE if self._on_change else HOLD)
        for key, held in self._inputs.items():
            if key in self._fresh:
                continue
            if at - held.at > hold:
                held.value, held.doubted = nan, None
            elif held.family in self._moved and held.doubted is None:
                held.doubted = at

    def _withhold(self, block: Block, chosen: list[_Input | None], at: float) -> bool:
        """Blank the doubted values, and any extreme that rests on one. Returns whether anything is fresh."""
        row = block.samples[0]
        row[[bool(held and self._doubts(held, at)) for held in chosen]] = nan
        shown = [held for held in (*chosen, self._best(DISCHARGE)) if held]
        for family in self._numbers:
            values = getattr(block, family).values[0]
            values[[self._doubts(held, at) for held in self._by_target[family]]] = nan
            shown += self._by_target[family]
            for column in map(BATTERY.channels.index, PER_CELL[family]):
                stated = chosen[column]
                if (not stated or isnan(stated.value)) and row[column] not in values:
                    row[column] = nan
        return any(held.key in self._fresh for held in shown)

    def _doubts(self, held: _Input, at: float) -> bool:
        if held.doubted is None or held.key in self._fresh:
            return False
        return not (self._on_change and at - held.doubted >= self._form.settle)
