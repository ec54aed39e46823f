"""Which topics a stream reads, and what each key or topic is for."""

import re
from typing import Any, NamedTuple

from firmware_bridge.conventions.cells import PER_CELL
from firmware_bridge.errors import UserError
from firmware_bridge.gateways.payloads import ABSENT, Unusable, find, parse_json, parse_value
from firmware_bridge.gateways.source import Format


class Value(NamedTuple):
    target: str  # a channel, "t", "cells" or "temps"
    name: str  # its key or topic, which tells one cell from another
    value: Any


class Routes:
    def __init__(self, topic: str, form: Format) -> None:
        self._json = form.shape == "json"
        self._names = form.names()
        levels = _levels(topic, form)
        self.base = "/".join(levels)
        self.wildcard = "+" in levels or "#" in levels
        pattern = "/".join("([^/]*)" if level == "+" else re.escape(level) for level in levels)
        for name, target in self._names:
            if "*" in name and target not in PER_CELL:
                raise UserError(
                    f"{name!r} stands for many values, but {target} is one; map it to cells or temps"
                )
        if self._json:
            self.filters = [self.base]
            self._topic = re.compile(re.sub(r"(^|/)\\#$", r"(?:\1(.*))?", pattern))
            self._plain = [(name, target) for name, target in self._names if "*" not in name]
            self._numbered = [
                (name.rpartition(".")[0], re.compile(_numbered(name.rpartition(".")[2])), target)
                for name, target in self._names
                if "*" in name
            ]
            return
        leaves = [name.partition(":")[0] for name, _ in self._names]
        if wrong := [leaf for leaf in leaves if not leaf or re.search(r"[+#\0]", leaf)]:
            raise UserError(f"cannot read the topic {wrong[0]!r} in the mapping; write * for a cell's number")
        self._topic = re.compile(f"{pattern}/({'|'.join(map(_numbered, leaves))})")
        self._leaves = [
            (re.compile(_numbered(leaf)), name.partition(":")[2], target)
            for leaf, (name, target) in zip(leaves, self._names, strict=True)
        ]
        wide = list(dict.fromkeys(re.sub(r"[^/]*\*[^/]*", "+", leaf) for leaf in leaves))
        # A broker may send a message once for each filter that it matches, so none may cover another.
        self.filters = [
            f"{self.base}/{leaf}"
            for leaf in wide
            if not any(_covers(other, leaf) for other in wide if other != leaf)
        ]

    def match(self, topic: str) -> str | None:
        if not (found := self._topic.fullmatch(topic)):
            return None
        return "/".join(found.groups("") if self._json else found.groups("")[:-1])

    def values(self, topic: str, payload: bytes) -> list[Value]:
        """What a message holds for the stream. It holds something, or it is Unusable."""
        values = self._in_json(payload) if self._json else self._on_topic(topic, payload)
        if not values or (len(values) == 1 and values[0].target == "t"):
            wanted = ", ".join([name for name, target in self._names if target != "t"][:7])
            raise Unusable(
                f"a message has none of {wanted}; check the gateway, and the stream's format and mapping"
            )
        return values

    def _in_json(self, payload: bytes) -> list[Value]:
        if not isinstance(document := parse_json(payload), dict):
            raise Unusable('a message is not a JSON object; for a topic a value, set format = "values"')
        values = [
            Value(target, name, value)
            for name, target in self._plain
            if (value := find(document, name)) is not ABSENT
            and (name != "cells" or type(value) is not int)  # "cells": 16 is a count
        ]
        for parent, key, target in self._numbered:
            if isinstance(holder := find(document, parent) if parent else document, dict):
                values += [
                    Value(target, f"{parent}.{name}", holder[name]) for name in holder if key.fullmatch(name)
                ]
        return values

    def _on_topic(self, topic: str, payload: bytes) -> list[Value]:
        leaf = found.groups()[-1] if (found := self._topic.fullmatch(topic)) else ""
        return [
            Value(target, leaf + key, value)
            for pattern, key, target in self._leaves
            if pattern.fullmatch(leaf) and (value := parse_value(payload, key)) is not ABSENT
        ]


def _levels(topic: str, form: Format) -> list[str]:
    """The topic's levels. For values, they are the part that comes before each value's own."""
    if form.shape == "values":
        topic = topic.removesuffix("/#").removesuffix("/")
    levels = topic.split("/")
    wrong = any(len(level) > 1 and re.search("[+#]", level) for level in levels) or "#" in levels[:-1]
    if (
        wrong
        or not 0 < len(topic) < 1000
        or not topic.isprintable()
        or (topic == "#" and form.shape == "values")
    ):
        raise UserError(
            f"{topic[:80]!r} is not a topic to read; + stands for one whole level, and # for the rest"
        )
    if form.under and not re.fullmatch(rf"{form.under}(_\d)?|#", levels[-1]):
        levels.append(form.under)
    return levels


def _numbered(name: str) -> str:
    return re.escape(name).replace(r"\*", r"[0-9]{1,4}")


def _covers(wide: str, narrow: str) -> bool:
    return bool(re.fullmatch(re.escape(wide).replace(r"\+", "[^/]*"), narrow))
