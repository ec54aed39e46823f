"""A stream's mute, and the alerts that it holds. Both outlive a restart.

- A held alert is recorded in the history at once, but it is not published.
- It stays held until its stream takes it, to raise it, or until it is dropped.
- Past CAPACITY held alerts, the oldest is dropped.
"""

from time import time

import msgspec
from msgspec import Struct

from edge.service.alarms import CAPACITY
from edge.service.sender import AlertSender
from edge.service.topics import AlertMessage, Outcome, Record, timestamp


class _SavedMute(Struct):
    began: float  # on the wall clock, the only one that outlives a restart
    seconds: float
    by: str | None
    held: list[AlertMessage]


class Mute:
    __slots__ = ("_began", "_name", "_seconds", "_sender", "by", "ends_at", "held", "until")

    def __init__(self, name: str, sender: AlertSender) -> None:
        self.until: str | None = None  # None while the stream is not muted
        self.by: str | None = None
        self.ends_at = 0.0  # on the monotonic clock
        self.held: list[AlertMessage] = []  # oldest first
        self._name, self._sender = name, sender
        self._began = self._seconds = 0.0

    def restore(self, now: float) -> None:
        if saved := self._sender.store.load("mutes", self._name, _SavedMute):
            self.held = saved.held + self.held
            left = saved.began + saved.seconds - time()
            # A clock that has gone backwards cannot say how much is left, so the mute ends.
            if 0 < left <= saved.seconds and not self.until:
                self.start(left, saved.by, now)

    def start(self, seconds: float, by: str | None, now: float) -> None:
        self.until, self.by, self.ends_at = timestamp(seconds), by, now + seconds
        self._began, self._seconds = time(), seconds
        self._save()

    def end(self) -> None:
        self.until, self.by, self._seconds = None, None, 0.0
        self._save()

    def hold(self, alert: AlertMessage) -> None:
        self.held.append(alert)
        self._sender.history.write(Record(alert, "held"))
        self._save()
        for oldest in self.held[:-CAPACITY]:
            self.drop(oldest, "pushed_out")

    def follow_up(self, alert: AlertMessage, news: str) -> None:
        alert.follow_up = news
        self._sender.history.write(Record(alert, "held"))
        self._save()

    def take(self, alert: AlertMessage) -> None:
        self.held.remove(alert)
        self._save()

    def drop(self, alert: AlertMessage, outcome: Outcome) -> None:
        """It was never published, so only the history hears of this."""
        self.take(alert)
        self._sender.history.write(Record(alert, outcome, answered_at=timestamp()))

    def _save(self) -> None:
        if self.until or self.held:
            saved = _SavedMute(self._began, self._seconds, self.by, self.held)
            self._sender.store.put("mutes", self._name, msgspec.json.encode(saved))
        else:
            self._sender.store.delete("mutes", self._name)
