"""Some gateways publish only while they are asked to. This says when to ask each device."""

import math
import re

from firmware_bridge.errors import UserError
from firmware_bridge.gateways.settings import Keepalive

MAX_DEVICES = 256  # found through a wildcard; past it, the one that has been silent longest is forgotten
_NEVER_ASKED = (-math.inf, -math.inf)


class KeepaliveSchedule:
    def __init__(self, keepalive: Keepalive, topic: str) -> None:
        self._keepalive = keepalive
        self._device = re.compile("(.*?)" + re.escape(keepalive.device).replace(r"\{\}", "([^/]+)") + "/")
        if not (found := self._device.match(topic)):
            start = keepalive.device.replace("{}", "ID")
            raise UserError(f"the topic {topic!r} names no device; begin it with {start}/")
        self._prefix, device = found.groups()
        if "+" in self._prefix:
            raise UserError(f"the topic {topic!r} has a wildcard before the device; give that part in full")
        self._wildcard = device == "+"
        self.filters = [self._prefix + keepalive.announcement.replace("{}", "+")] if self._wildcard else []
        # For each device, when it was last asked to go on, and to send everything.
        self._asked = {} if self._wildcard else {device: _NEVER_ASKED}

    def hear(self, topic: str) -> None:
        if self._wildcard and (found := self._device.match(topic)) and len(found[2]) <= 64:
            self._asked[found[2]] = self._asked.pop(found[2], _NEVER_ASKED)  # it goes to the back
            if len(self._asked) > MAX_DEVICES:
                del self._asked[next(iter(self._asked))]

    def ask_for_everything(self, topic: str) -> None:
        """Have the next keepalive to this topic's device go at once, and ask for every value."""
        if (found := self._device.match(topic)) and found[2] in self._asked:
            self._asked[found[2]] = _NEVER_ASKED

    def due(self, now: float, fresh: bool) -> list[tuple[str, bytes]]:
        keepalive, messages = self._keepalive, []
        for device, (asked, refreshed) in self._asked.items():
            if fresh or now - asked >= keepalive.every:
                refresh = fresh or now - refreshed >= keepalive.refresh_every
                self._asked[device] = now, now if refresh else refreshed
                payload = b"" if refresh else keepalive.payload.encode()
                messages.append((self._prefix + keepalive.topic.replace("{}", device), payload))
        return messages
