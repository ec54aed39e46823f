"""The notifications that wait for one recipient.

One is sent at a time, on a thread, so that a slow service holds up nobody else. It leaves the queue only when
the service has taken it. After a failure the queue pauses, for twice as long each time.

When a fleet loses its network, every stream has a notice. Sent one by one, they would bury an alarm, and use
up what the service allows. So only a few go in a minute, and a crowd of them goes as one summary.
"""

import logging
import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from threading import Thread
from typing import Literal

import msgspec
from msgspec import Struct

from edge.service.store import Store
from edge.text import printable
from edge.watch.notify.recipients import Recipient

CAPACITY = 1000  # notifications waiting; past it, the least grave, then oldest, is dropped
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 30.0  # seconds between attempts
_TRIES = 4  # that a notification gets before the others have their turn
MINOR_A_MINUTE = 5  # more than a household has, and well under ntfy's default limit of 12
_SUMMARY_LINES, _SUMMARY_WIDTH = 10, 120  # which keeps it within ntfy's and Telegram's 4 kB, in any script

log = logging.getLogger("edgefuse")

type Tone = Literal["success", "info", "warning", "failure"]  # Apprise's names
_GRAVITY: dict[Tone, int] = {"success": 0, "info": 0, "warning": 1, "failure": 2}


class Notification(Struct, frozen=True):
    subject: str  # while a notification waits, another with its subject adds nothing
    title: str
    body: str
    tone: Tone
    minor: bool = False  # it is about a sensor or a node, and may go in a summary


class NotificationQueue:
    def __init__(self, recipient: Recipient, store: Store, wake: Callable[[], None]) -> None:
        self.recipient = recipient
        self.waiting: dict[str, Notification] = {}
        self._store, self._wake = store, wake
        self._sending: list[Notification] = []  # one, or all that a summary stands for
        self._sent: bool | None = None  # set by the thread, when it has an answer
        self._pause = 0.0  # after the last attempt, if it failed
        self._refusals: Counter[str] = Counter()  # by subject
        self._delivered: dict[str, None] = {}  # the latest subjects, for the page
        self._minor_sent = deque(
            [-math.inf] * MINOR_A_MINUTE, maxlen=MINOR_A_MINUTE
        )  # when the last ones went
        self._due = 0.0
        self._overflow_logged = False

    @property
    def is_failing(self) -> bool:
        return self._pause > 0

    def status(self, subject: str) -> Literal["failing", "sending", "sent"] | None:
        if subject in self._delivered:
            return "sent"
        if subject in self.waiting:
            return "failing" if self.is_failing or self._refusals[subject] else "sending"
        return None

    def add(self, notification: Notification) -> None:
        if notification.subject in self.waiting:
            return
        self.waiting[notification.subject] = notification
        self._store.add("outbox", self._store_key(notification), msgspec.json.encode(notification))
        self._due = 0.0  # a new message is worth an attempt now
        if len(self.waiting) > CAPACITY:
            self._remove(min(self.waiting.values(), key=lambda each: (not each.minor, _GRAVITY[each.tone])))
            if not self._overflow_logged:
                log.error(
                    "%s has %d messages waiting; dropping the least grave", self.recipient.name, CAPACITY
                )
            self._overflow_logged = True

    def collect(self, now: float) -> None:
        """Take the result of the attempt in progress, if it has ended."""
        if self._sent is None:
            return
        if self._sent:
            log.info("sent to %s: %s", self.recipient.name, _as_one(self._sending).title)
            for notification in self._sending:
                self._delivered[notification.subject] = None
                if len(self._delivered) > CAPACITY:
                    del self._delivered[next(iter(self._delivered))]
                self._remove(notification)
            if self._sending[0].minor:
                self._minor_sent.append(now)
            self._pause, self._overflow_logged = 0.0, False
        else:
            if not self.is_failing:
                log.warning("cannot send to %s, and will keep trying; try `apprise -vv`", self.recipient.name)
            self._pause = min(max(2 * self._pause, FIRST_PAUSE), LONGEST_PAUSE)
            self._due = now + self._pause
            self._refusals.update(each.subject for each in self._sending if each.subject in self.waiting)
        self._sending, self._sent = [], None

    def dispatch(self, now: float) -> None:
        if self._sending or now < self._due:
            return
        minor_allowed = now >= self._minor_sent[0] + 60
        ready = [each for each in self.waiting.values() if minor_allowed or not each.minor]
        if ready:
            first = min(ready, key=self._turn)
            minors = [each for each in ready if each.minor]
            self._sending = minors if first.minor and len(minors) > MINOR_A_MINUTE else [first]
            Thread(target=self._send, args=(_as_one(self._sending),), daemon=True).start()

    def _turn(self, notification: Notification) -> tuple[int, bool, bool]:
        """Critical first, then oldest. They take turns, so that one which is always refused blocks none."""
        turns_used = self._refusals[notification.subject] // _TRIES
        return turns_used, notification.tone != "failure", notification.minor

    def _send(self, notification: Notification) -> None:
        sent = False
        try:
            sent = self.recipient.send(notification.title, notification.body, notification.tone)
        finally:
            self._sent = sent
            self._wake()

    def _remove(self, notification: Notification) -> None:
        self.waiting.pop(notification.subject, None)
        del self._refusals[notification.subject]
        self._store.delete("outbox", self._store_key(notification))

    def _store_key(self, notification: Notification) -> str:
        return f"{self.recipient.key}/{notification.subject}"


def _as_one(notifications: list[Notification]) -> Notification:
    """A summary has a line for each kind of title, such as "Not being watched (40): Room 1, Room 2…"."""
    if len(notifications) == 1:
        return notifications[0]
    names = defaultdict(list)
    for notification in notifications:
        what, _, name = notification.title.partition(": ")
        names[what].append(name)
    lines = [
        f"{what} ({len(each)}): {', '.join(each)}" if any(each) else what for what, each in names.items()
    ]
    if len(lines) > _SUMMARY_LINES:
        lines[_SUMMARY_LINES:] = [f"And {len(lines) - _SUMMARY_LINES} more."]
    body = "\n".join(printable(line, _SUMMARY_WIDTH) for line in lines)
    tone = max((each.tone for each in notifications), key=_GRAVITY.__getitem__)
    return Notification("", f"{len(notifications)} notices from edgefuse", body, tone)
