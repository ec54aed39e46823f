"""Whether a node's service is running.

A broker that comes back from a power cut repeats a retained `online`, whether or not the service came back
too. So only a message that arrives live makes a node `online`, and until then it is `checking`. A node whose
heartbeat stops, or never comes, is `silent`. One whose status says so is `offline`. Ages are measured on this
machine's monotonic clock, because a node's own clock may be wrong.

When a node comes back, its streams' states are from before it went, until it has had time to judge them anew.
"""

from typing import Literal

from msgspec import Struct

from edge.service.topics import timestamp
from edge.watch.messages import Heartbeat

MISSED_BEATS = 3
CHECK_BEATS = 2  # a node that is only being checked has no record of good beats, and gets less patience
SETTLING = 10.0  # seconds, by when a service that has just started has judged each stream


class WatchedNode(Struct):
    name: str
    heard: float  # when it last proved that it runs, or when the check began
    presence: Literal["online", "checking", "silent", "offline"] = "checking"
    last_seen: str | None = None  # a wall-clock time, which is shown and decides nothing
    heartbeat: Heartbeat = Heartbeat()
    back_at: float | None = None  # when it came back, until SETTLING has passed

    @property
    def is_down(self) -> bool:
        return self.presence in ("silent", "offline")

    def on_status(self, online: bool, now: float, *, live: bool) -> None:
        if live:
            if online and self.is_down:
                self.back_at = now
            self.presence = "online" if online else "offline"
            self.heard, self.last_seen = now, timestamp()
        elif not online:
            self.presence = "offline"
        elif self.presence == "offline":
            self.presence, self.heard = "checking", now

    def on_heartbeat(self, heartbeat: Heartbeat, now: float, *, live: bool) -> None:
        self.heartbeat, self.last_seen = heartbeat, self.last_seen or heartbeat.time
        if live:
            self.on_status(True, now, live=True)

    def on_reconnect(self, now: float) -> None:
        """It may have died while the broker was away, and then nobody published its last will."""
        if not self.is_down:
            self.presence, self.heard = "checking", now

    def tick(self, now: float) -> None:
        if self.back_at is not None and now - self.back_at > SETTLING:
            self.back_at = None
        beats = MISSED_BEATS if self.presence == "online" else CHECK_BEATS
        if not self.is_down and now - self.heard > beats * self.heartbeat.period:
            self.presence = "silent"
