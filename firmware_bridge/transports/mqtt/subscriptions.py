"""The filters that a connection subscribes to after each login, and the broker's answers."""

from collections.abc import Container, Iterable
from itertools import batched
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.matcher import MQTTMatcher
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions


class Subscriptions:
    def __init__(self, filters: Iterable[tuple[str, int]], keep_retain_flag: Container[str]) -> None:
        self.unanswered: dict[int | None, tuple[str, ...]] = {}  # the filters in each request, by its number
        self.refused: list[str] = []
        self._qos, self._keep_retain_flag = dict(filters), keep_retain_flag
        self._matcher: Any = MQTTMatcher()  # type: ignore[no-untyped-call]
        for topic in self._qos:
            self._matcher[topic] = topic
        # A broker sends a message once for each filter that it matches, so none may lie within another.
        self.widest = [topic for topic in self._qos if not self._within_another(topic)]

    def request(self, client: paho.Client, packet_size: int) -> None:
        """Subscribe to them all, in packets of no more than that many bytes."""
        longest = max((len(topic.encode()) for topic in self.widest), default=0)
        self.unanswered, self.refused = {}, []
        for batch in batched(self.widest, max(packet_size // (2 * longest + 8), 1), strict=False):
            _, number = client.subscribe([(topic, self._options(client, topic)) for topic in batch])
            self.unanswered[number] = batch

    def take_answer(self, number: int, codes: list[ReasonCode]) -> None:
        answers = zip(self.unanswered.pop(number, ()), codes, strict=False)
        self.refused += [topic for topic, code in answers if code.is_failure]

    def at_qos_1(self, topic: str) -> bool:
        return any(self._qos[found] for found in self._matcher.iter_match(topic))

    def _within_another(self, topic: str) -> bool:
        others = [found for found in self._matcher.iter_match(topic) if found != topic]
        if topic.endswith("#"):  # the matcher lets a + match it, but only a # that comes as early covers it
            return any(found.endswith("#") and found.count("/") <= topic.count("/") for found in others)
        return bool(others)

    def _options(self, client: paho.Client, topic: str) -> Any:
        if client.protocol != paho.MQTTv5:
            return self._qos[topic]
        return SubscribeOptions(self._qos[topic], retainAsPublished=topic in self._keep_retain_flag)
