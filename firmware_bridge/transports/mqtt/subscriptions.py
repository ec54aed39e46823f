"""The filters that a connection subscribes to after each login, and the broker's answers.

A broker sends a message once for each filter that it matches, so a filter that lies within another is left
out. One that keeps the retain flag is different, because no other filter can stand in for it. If it overlaps
another, it is tagged with an MQTT 5 subscription identifier, and the copies that lack the tag are dropped.
"""

from collections.abc import Collection, Iterable
from itertools import batched, zip_longest
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.matcher import MQTTMatcher
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions


class Subscriptions:
    def __init__(self, filters: Iterable[tuple[str, int]], keep_retain_flag: Collection[str]) -> None:
        self.unanswered: dict[int | None, tuple[str, ...]] = {}  # the filters in each request, by its number
        self.refused: list[str] = []
        self.tagged: list[str] = []
        self._qos, self._keep_retain_flag = dict(filters), keep_retain_flag
        self._matcher: Any = MQTTMatcher()  # type: ignore[no-untyped-call]
        for topic in self._qos:
            self._matcher[topic] = topic
        self.widest = [topic for topic in self._qos if not self._within_another(topic)]
        self._overlapped = [
            topic
            for topic in keep_retain_flag
            if any(other != topic and _overlap(topic, other) for other in self._qos)
        ]

    def request(self, client: paho.Client, packet_size: int, identifiers: bool) -> None:
        """Subscribe to them all, in packets of no more than that many bytes."""
        self.unanswered, self.refused = {}, []
        self.tagged = self._overlapped if identifiers and client.protocol == paho.MQTTv5 else []
        tag = Properties(PacketTypes.SUBSCRIBE)  # type: ignore[no-untyped-call]
        tag.SubscriptionIdentifier = 1
        untagged = [topic for topic in self.widest if topic not in self.tagged]
        for topics, properties in ((self.tagged, tag), (untagged, None)):
            longest = max((len(topic.encode()) for topic in topics), default=0)
            for batch in batched(topics, max(packet_size // (2 * longest + 8), 1), strict=False):
                wanted = [(topic, self._options(client, topic)) for topic in batch]
                _, number = client.subscribe(wanted, properties=properties)
                self.unanswered[number] = batch

    def needs_tag(self, topic: str) -> bool:
        return any(_overlap(tagged, topic) for tagged in self.tagged)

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


def _overlap(first: str, second: str) -> bool:
    """Whether some topic matches both filters. A topic is a filter too."""
    for levels in zip_longest(first.split("/"), second.split("/")):
        if "#" in levels:
            return True
        if None in levels or (levels[0] != levels[1] and "+" not in levels):
            return False
    return True
