"""What a connection reports, and the queue in which that waits for its owner.

Notices leave in the order in which they came, with one exception. A topic that already has its share
waiting is flooding: its further messages wait in a lane of their own, are served after everyone else's,
and are the first to be dropped. So a flood costs only the topic that causes it.
"""

from collections import deque
from collections.abc import Callable, Iterable
from threading import Lock
from typing import NamedTuple

CAPACITY = 4 << 20  # bytes that may wait in the common queue, and again in all the lanes together
LATE = 2.0  # seconds of waiting that count as overload
_SHARE = 64 << 10  # bytes; a band's whole 30 s buffer is less
_OVERHEAD = 256  # bytes that a waiting message takes beside its payload and topic


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    arrived: float  # on the monotonic clock
    receipt: int = 0  # what `ack` sends, for a QoS 1 message on a connection with manual acknowledgement


class Connected(NamedTuple):
    pass


class Disconnected(NamedTuple):
    reason: str  # the cause and the next step


class Subscribed(NamedTuple):
    refusal: str | None


class Published(NamedTuple):
    """The broker's answer to a QoS 1 publish."""

    ticket: int
    refusal: str | None


Notice = Message | Connected | Disconnected | Subscribed | Published


class Pressure(NamedTuple):
    heard_until: float  # what came after this still waits, and so is not silence
    overloaded: bool  # more comes than the owner can take, and no one topic is to blame
    flooding: set[str]  # the topics whose own messages were dropped or are late


class _Usage:
    """The bytes that waiting messages take, by topic and in all."""

    def __init__(self) -> None:
        self.by_topic: dict[str, int] = {}
        self.total = 0

    def count(self, message: Message, sign: int) -> None:
        """`sign` is 1 for a message that comes, and -1 for one that leaves."""
        change = sign * (len(message.payload) + len(message.topic) + _OVERHEAD)
        self.total += change
        if size := self.by_topic.pop(message.topic, 0) + change:
            self.by_topic[message.topic] = size


class Inbox:
    """One thread puts notices in, and another takes them out."""

    def __init__(self, reserved: Callable[[str], bool]) -> None:
        """Topics that are `reserved`, such as commands, are still taken in when the queue is full."""
        self.dropped = 0
        self.capacity = CAPACITY  # of the common queue
        self._reserved = reserved
        self._lock = Lock()
        self._queue: deque[Notice] = deque()
        self._lanes: dict[str, deque[Message]] = {}
        self._in_queue, self._in_lanes = _Usage(), _Usage()
        self._shed: set[str] = set()  # the topics whose lanes have dropped a message since `pressure`
        self._overflowed = False

    def __len__(self) -> int:
        with self._lock:
            return len(self._queue) + sum(map(len, self._lanes.values()))

    def put(self, notices: Iterable[Notice]) -> None:
        with self._lock:
            for notice in notices:
                if not isinstance(notice, Message) or notice.receipt:  # these are few in number
                    self._queue.append(notice)
                elif notice.topic in self._lanes or self._in_queue.by_topic.get(notice.topic, 0) > _SHARE:
                    self._put_in_lane(notice)
                else:
                    self._put_in_queue(notice)

    def take(self, most: int | None = None) -> list[Notice]:
        """Everything, or up to `most` notices from the common queue and a share from the lanes."""
        with self._lock:
            count = min(most, len(self._queue)) if most else len(self._queue)
            notices = [self._queue.popleft() for _ in range(count)]
            for notice in notices:
                if isinstance(notice, Message) and not notice.receipt:
                    self._in_queue.count(notice, -1)
            enough = self._in_lanes.total - _SHARE if most else 0
            while self._lanes and not self._queue and self._in_lanes.total > enough:
                notices.append(self._take_from_next_lane())
            return notices

    def pressure(self, now: float) -> Pressure:
        """How the inbox has coped since the last call."""
        with self._lock:
            arrivals = (notice.arrived for notice in self._queue if isinstance(notice, Message))
            heard_until = next(arrivals, now)
            overloaded = self._overflowed or now - heard_until > LATE
            late = {topic for topic, lane in self._lanes.items() if now - lane[0].arrived > LATE}
            flooding = self._shed | late
            self._shed, self._overflowed = set(), False
            return Pressure(heard_until, overloaded, flooding)

    def _put_in_queue(self, message: Message) -> None:
        size = self._in_queue.total
        if size > 2 * self.capacity or (size > self.capacity and not self._reserved(message.topic)):
            self.dropped += 1
            self._overflowed = True
            return
        self._queue.append(message)
        self._in_queue.count(message, 1)

    def _put_in_lane(self, message: Message) -> None:
        fair_size = CAPACITY // (len(self._lanes) or 1)
        if self._in_lanes.by_topic.get(message.topic, 0) > fair_size or self._in_lanes.total > 2 * CAPACITY:
            self.dropped += 1
            if len(self._shed) < CAPACITY // _OVERHEAD:  # it has a cap, in case nobody calls `pressure`
                self._shed.add(message.topic)
            return
        self._lanes.setdefault(message.topic, deque()).append(message)
        self._in_lanes.count(message, 1)

    def _take_from_next_lane(self) -> Message:
        topic = next(iter(self._lanes))
        lane = self._lanes.pop(topic)
        message = lane.popleft()
        if lane:
            self._lanes[topic] = lane  # it goes to the back
        self._in_lanes.count(message, -1)
        return message
