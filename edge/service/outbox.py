"""Alerts and their outcomes on their way to the broker: at least once, and in order for each stream.

A message is committed before it is sent, is handed to the connection once, and leaves only when the broker
accepts it. A stream has one message in flight, so a refusal holds up that stream alone. An outcome never
holds up an alert: it is dropped if the broker refuses it, or if the outbox is half full.
Notices and reminders can wait, so none is added while the outbox is `busy`: when a whole fleet goes blind at
once, they neither delay an alarm nor push it out.
"""

import logging
import re
from collections import Counter, deque
from typing import NamedTuple

from edge.core.events import Fault
from edge.service.store import Store
from firmware_bridge.transports.mqtt import Connection, Published

CAPACITY = 4096  # at the cap, the stream with the most messages waiting loses its oldest
_BUSY = 100  # streams with a message waiting; a nearby broker takes that many in under 50 ms
_RETRY = 5.0  # seconds after a refusal

log = logging.getLogger("edgefuse")


class _Waiting(NamedTuple):
    key: str
    topic: str
    payload: bytes

    @property
    def is_alert(self) -> bool:
        return self.topic.endswith("/alert")


class Outbox:
    def __init__(self, store: Store) -> None:
        self.delivered = self.dropped = self.refused = 0
        self.refusals: dict[str, Fault] = {}  # by stream, until one of its alerts is accepted
        self._store = store
        self._queues: dict[str, deque[_Waiting]] = {}  # by stream
        self._in_flight: dict[int, str] = {}
        self._not_before: dict[str, float] = {}
        self._size = 0
        store.restore(self._restore)

    def __len__(self) -> int:
        return self._size

    @property
    def busy(self) -> bool:
        return len(self._queues) - len(self.refusals) >= _BUSY

    def holds(self, stream: str) -> bool:
        return stream in self._queues

    def add(self, topic: str, key: str, payload: bytes) -> None:
        """Queue a message under a key that nothing else has. Commit the store before the next `send`."""
        message = _Waiting(key, topic, payload)
        if self._size >= CAPACITY // 2 and not message.is_alert:
            return
        if self._size >= CAPACITY:
            self._make_room()
        self._store.add("outbox", key, topic.encode() + b" " + payload)
        self._queue(message)

    def send(self, connection: Connection, now: float) -> None:
        if not connection.connected or len(self._in_flight) == len(self._queues):
            return
        for stream in self._queues.keys() - self._in_flight.values():
            if now >= self._not_before.get(stream, 0.0):
                _, topic, payload = self._queues[stream][0]
                if (ticket := connection.publish(topic, payload, qos=1)) is None:
                    return
                self._in_flight[ticket] = stream

    def answered(self, answer: Published, now: float) -> None:
        if (stream := self._in_flight.pop(answer.ticket, None)) is None:
            return
        message = self._queues[stream][0]
        if answer.refusal and stream not in self.refusals:
            log.error("%s: %s", message.topic, answer.refusal)
        if answer.refusal and message.is_alert:
            self.refused += 1
            self.refusals[stream] = Fault("delivery", f"alerts are not being delivered: {answer.refusal}")
            self._not_before[stream] = now + _RETRY
            return
        if message.is_alert:
            self.delivered += 1
        self.refusals.pop(stream, None)
        self._not_before.pop(stream, None)
        self._remove(stream, 0)

    def _restore(self) -> None:
        for key, record in self._store.items("outbox"):
            topic, _, payload = record.partition(b" ")
            if re.fullmatch(rb"[\w-]+(/[\w-]+){3}", topic):
                self._queue(_Waiting(key, topic.decode(), payload))
            else:  # it was damaged before it had a checksum
                self._store.delete("outbox", key)
                self._store.report_loss()

    def _queue(self, message: _Waiting) -> None:
        self._queues.setdefault(message.topic.split("/")[-2], deque()).append(message)
        self._size += 1

    def _remove(self, stream: str, position: int) -> None:
        queue = self._queues[stream]
        self._store.delete("outbox", queue[position].key)
        del queue[position]
        self._size -= 1
        if not queue:
            del self._queues[stream]

    def _make_room(self) -> None:
        in_flight = Counter(self._in_flight.values())  # a queue's first message, which must stay
        stream = max(self._queues, key=lambda stream: len(self._queues[stream]) - in_flight[stream])
        if not self.dropped:
            log.error("the outbox is full, at %d alerts; the oldest are being dropped", CAPACITY)
        self.dropped += 1
        self._remove(stream, in_flight[stream])
