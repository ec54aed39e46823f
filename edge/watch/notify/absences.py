"""Nodes that are offline, and a broker that is away.

Each is reported once, when it has stayed away for a grace period, so that a restart wakes nobody. It is
reported again when it is back. What has been reported is kept on disk, so that restarting the notifier
repeats nothing.
"""

from collections.abc import Callable
from uuid import uuid4

import msgspec

from edge.service.store import Store
from edge.service.topics import timestamp
from edge.watch.fleet import MAX_NODES
from edge.watch.notify.queue import Notification
from edge.watch.wording import local_time

BROKER = ""  # its name among the absent, which no node can have


class Absences:
    def __init__(self, store: Store, post: Callable[[Notification], None]) -> None:
        self._store, self._post = store, post
        self._waiting: dict[str, tuple[float, str]] = {}  # not yet reported: when it will be, and the text
        self._reported: set[str] = set()

    def resume(self) -> None:
        self._reported.update(msgspec.json.decode(self._store.get("alarms", "reported") or b"[]"))

    def on_gone(self, name: str, due: float, text: str) -> None:
        if name not in self._reported and len(self._waiting) + len(self._reported) < MAX_NODES:
            self._waiting.setdefault(name, (due, f"{text}\nNoticed at {_wall_time()}."))

    def on_back(self, name: str) -> None:
        if name in self._reported:
            title = "The broker is back" if name == BROKER else f"{name} is back online"
            self._post(Notification(uuid4().hex, title, f"Since {_wall_time()}.", "success", minor=True))
        self.forget(name)

    def forget(self, name: str) -> None:
        self._waiting.pop(name, None)
        if name in self._reported:
            self._reported.remove(name)
            self._save()

    def tick(self, now: float) -> None:
        names = [name for name, (due, _) in self._waiting.items() if now >= due]
        for name in names:
            title = "edgefuse has lost its broker" if name == BROKER else f"{name} is offline"
            text = self._waiting.pop(name)[1]
            self._post(Notification(uuid4().hex, title, text, "warning", minor=name != BROKER))
        if names:
            self._reported.update(names)
            self._save()

    def _save(self) -> None:
        self._store.put("alarms", "reported", msgspec.json.encode(sorted(self._reported)))


def _wall_time() -> str:
    return local_time(timestamp(), dated=True)
