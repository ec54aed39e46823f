"""Which topics a stream reads, and what each key or topic is for."""

import re
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any

from firmware_bridge.conventions.cells import PER_CELL
from firmware_bridge.errors import UserError
from firmware_bridge.gateways import payloads
from firmware_bridge.gateways.payloads import ABSENT, Unusable, find
from firmware_bridge.gateways.settings import Format, listed
from firmware_bridge.signals import Signal

_BANK = 100  # in a name with two numbers, the first counts in hundreds
_LONGEST_LEAF = 200
_SINGLE = ("t", *PER_CELL["cells"], *PER_CELL["temps"])

# What a value is: its target (a channel, "t", "cells" or "temps"), the place of its name among that target's
# names, and which cell it is.
type Key = tuple[str, int, int]
type Values = dict[Key, Any]


class Routes(ABC):
    filters: list[str]

    def __init__(self, topic: str, form: Format, signal: Signal) -> None:
        self._signal, self._form = signal, form
        self._levels = _levels(topic, form)
        self.base = "/".join(self._levels)
        self.wildcard = "+" in self._levels or "#" in self._levels
        self._pattern = "/".join("([^/]*)" if level == "+" else re.escape(level) for level in self._levels)
        self._names: list[tuple[str, Key]] = []  # each key or topic of the mapping
        for target in form.mapping:
            names = listed(form.mapping[target])
            if any("*" in name for name in names) and target in _SINGLE:
                raise UserError(
                    f"a name with * is many values, but {target} is one; map it to cells or temps"
                )
            for place, name in enumerate(names):
                cell = _fixed_number(name, place) if len(names) > 1 else 1
                self._names.append((name, (target, place, cell)))
        self._stamps = [key for _, key in self._names if key[0] == "t"]

    @abstractmethod
    def match(self, topic: str) -> str | None:
        """The text that the wildcards matched, or None if the topic holds no samples."""

    def targets(self, topic: str) -> set[str]:
        """What a message on a matching topic may hold."""
        return {key[0] for _, key in self._names}

    def values(self, topic: str, payload: bytes) -> tuple[Any, Values]:
        """A message's time, or None, and its other values. It has some, or it is Unusable."""
        values = self._find(topic, payload)
        stamps = [values.pop(key) for key in self._stamps if key in values]
        if not values:
            wanted = ", ".join([name for name, key in self._names if key[0] != "t"][:7])
            raise Unusable(f"a message has none of {wanted}; check the stream's format and mapping")
        return stamps[0] if stamps else None, values

    @abstractmethod
    def _find(self, topic: str, payload: bytes) -> Values: ...


class KeyRoutes(Routes):
    """Every value comes on one topic: under a key of an object, or in a column of rows."""

    def __init__(self, topic: str, form: Format, signal: Signal, scaled: set[str]) -> None:
        """`scaled` holds the targets for which the stream has a scale."""
        super().__init__(topic, form, signal)
        self.filters, self._scaled = [self.base], scaled
        # A final # matches the rest of a topic, which may be nothing.
        self._topic = re.compile(re.sub(r"(^|/)\\#$", r"(?:\1(.*))?", self._pattern))
        self._single = [(name, key) for name, key in self._names if "*" not in name]
        self._numbered = [
            (name.rpartition(".")[0], _numbered(name.rpartition(".")[2]), key)
            for name, key in self._names
            if "*" in name
        ]

    def match(self, topic: str) -> str | None:
        return "/".join(found.groups("")) if (found := self._topic.fullmatch(topic)) else None

    def _find(self, topic: str, payload: bytes) -> Values:
        document = payloads.parse_message(payload)
        if isinstance(document, dict):
            return self._in_object(document)
        kinds = set(map(type, document)) if isinstance(document, list) else set()
        if kinds == {dict}:
            rows = list(map(self._in_object, document))
            return {key: [row.get(key) for row in rows] for key in sorted(set().union(*rows))}
        if kinds == {list} or (kinds and kinds.isdisjoint({dict, list, bool})):
            lines = document if kinds == {list} else [document]
            columns = payloads.by_name(lines, self._signal, self._form.columns)
            return self._in_object(payloads.with_plain_names(columns, self._signal, self._scaled))
        raise Unusable('a message is not a JSON object, or rows; for a topic a value, set format = "values"')

    def _in_object(self, document: dict[str, Any]) -> Values:
        """Only where no key is spelt as the mapping has it are they read like a file's headings."""
        if type(document.get("cells")) is int:  # it is a count
            del document["cells"]
        values = self._under_keys(document)
        if any(key[0] != "t" for key in values):
            return values
        return self._under_keys(payloads.with_plain_names(document, self._signal, self._scaled))

    def _under_keys(self, document: dict[str, Any]) -> Values:
        values = {
            key: value
            for name, key in self._single
            if (value := find(document, name) if "." in name else document.get(name, ABSENT)) is not ABSENT
        }
        for parent, pattern, (target, place, _) in self._numbered:
            if isinstance(holder := find(document, parent) if parent else document, dict):
                matches = filter(None, map(pattern.fullmatch, holder))
                values |= {(target, place, _number(found)): holder[found[0]] for found in matches}
        return values


class TopicRoutes(Routes):
    """Each value comes on a topic of its own, whose end is the value's leaf."""

    def __init__(self, topic: str, form: Format, signal: Signal) -> None:
        super().__init__(topic, form, signal)
        leaves = [name.partition(":")[0] for name, _ in self._names]
        if wrong := [leaf for leaf in leaves if not leaf or re.search(r"[+#\0]", leaf)]:
            raise UserError(f"cannot read the topic {wrong[0]!r} in the mapping; write * for a cell's number")
        self._topic = re.compile(f"{self._pattern}/(.+)")
        self._leaves = list(map(_numbered, leaves))
        self._node_prefix = form.node_prefix and len(self._levels) > 1
        self._paths_of = lru_cache(maxsize=2048)(self._look_up)
        if self._node_prefix:
            leaves = [re.sub(r"^[^/]*", "*", leaf) for leaf in leaves]
        wide = dict.fromkeys(re.sub(r"[^/]*\*[^/]*", "+", leaf) for leaf in leaves)  # a + for a level with *
        self.filters = [f"{self.base}/{leaf}" for leaf in wide]

    def match(self, topic: str) -> str | None:
        found = self._topic.fullmatch(topic)
        return "/".join(found.groups()[:-1]) if found and self._paths_on(topic) else None

    def targets(self, topic: str) -> set[str]:
        return {key[0] for key in self._paths_on(topic)}

    def _find(self, topic: str, payload: bytes) -> Values:
        return {
            key: value
            for key, path in self._paths_on(topic).items()
            if (value := payloads.parse_value(payload, path)) is not ABSENT
        }

    def _paths_on(self, topic: str) -> dict[Key, str]:
        """What a topic carries, and where in a JSON payload each value is."""
        *levels, leaf = topic.split("/", len(self._levels))
        if self._node_prefix:
            leaf = leaf.removeprefix(f"{levels[-2]}_")
        return self._paths_of(leaf) if len(leaf) < _LONGEST_LEAF else {}

    def _look_up(self, leaf: str) -> dict[Key, str]:
        return {
            (target, place, _number(found) if found.groups() else cell): name.partition(":")[2]
            for pattern, (name, (target, place, cell)) in zip(self._leaves, self._names, strict=True)
            if (found := pattern.fullmatch(leaf))
        }


def _levels(topic: str, form: Format) -> list[str]:
    """The topic's levels. For values, they are the part that comes before each value's own."""
    if form.shape == "values":
        topic = topic.removesuffix("/#").removesuffix("/")
    levels = topic.split("/")
    within_level = any(len(level) > 1 and re.search("[+#]", level) for level in levels)
    not_last = "#" in levels[:-1] or (topic == "#" and form.shape == "values")
    if within_level or not_last or not 0 < len(topic) < 1000 or not topic.isprintable():
        remedy = "+ stands for one whole level, and # for the rest"
        raise UserError(f"{topic[:80]!r} is not a topic to read; {remedy}")
    if form.under and not re.fullmatch(rf"{re.escape(form.under)}(_\d)?|#", levels[-1]):
        levels.append(form.under)
    return levels


def _numbered(name: str) -> re.Pattern[str]:
    return re.compile(re.escape(name).replace(r"\*", r"([0-9]{1,4})"))


def _number(found: re.Match[str]) -> int:
    return sum(int(digits) * _BANK**place for place, digits in enumerate(reversed(found.groups())))


def _fixed_number(name: str, place: int) -> int:
    """A cell that is listed by name has the last number in that name, or else its place in the list."""
    return int(digits[-1]) if (digits := re.findall(r"[0-9]{1,4}", name)) else place + 1
