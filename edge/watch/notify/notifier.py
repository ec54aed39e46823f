"""Alerts, their outcomes, and nodes that go offline, to phones.

The notifier has a persistent session of its own for alerts and outcomes. Each is in one of two places until
it is delivered: the broker keeps it until we acknowledge it, and we acknowledge it only once it is on disk. A
crash between sending and forgetting repeats a message; none loses it. What is retained (open alarms, the
history and whether a node runs) comes from the viewer, and covers for a broker that has lost its queue.
"""

import logging
import socket
from collections.abc import Container, Iterable, Sequence
from hashlib import sha256
from pathlib import Path
from time import monotonic
from typing import Self

import msgspec

from edge.service.store import Store
from edge.service.topics import AlertMessage, Record, StreamState
from edge.watch import messages
from edge.watch.alerts import alarms_in
from edge.watch.concerns import unwatched_text
from edge.watch.fleet import FleetState
from edge.watch.messages import NodeStatus, Update
from edge.watch.notify.absences import BROKER, Absences
from edge.watch.notify.alarms import FollowedAlarms, subject_of
from edge.watch.notify.queue import Notification, NotificationQueue
from edge.watch.notify.recipients import FIRST, SECOND, Recipient, list_of
from firmware_bridge.transports.mqtt import Broker, Connection, Disconnected, Message, Subscribed

BROKER_GRACE = 60.0  # seconds without the broker before saying so

log = logging.getLogger("edgefuse")


class Notifier:
    def __init__(
        self,
        broker: Broker,
        fleet: FleetState,
        recipients: Sequence[Recipient],
        folder: Path,
        escalate_after: float,
        offline_after: float,
    ) -> None:
        self._fleet, self._offline_after = fleet, offline_after
        session = sha256(f"{socket.gethostname()}{folder.resolve()}".encode(errors="replace")).hexdigest()
        self.connection = Connection(
            broker,
            client_id=f"edgefuse-notify-{session[:7]}",  # 23 characters, which every broker must accept
            subscriptions=messages.subscriptions("alert", "outcome"),
            persistent=True,
            manual_ack=True,
        )
        self._store = store = Store(folder)
        self.queues = [NotificationQueue(recipient, store, self.connection.wake) for recipient in recipients]
        has_second_list = any(list_of(recipient.key) == SECOND for recipient in recipients)
        self._alarms = FollowedAlarms(store, fleet, self._post, escalate_after if has_second_list else None)
        self._absences = Absences(store, self._post)
        store.restore(self._resume)

    def __enter__(self) -> Self:
        self.connection.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        for queue in self.queues:
            queue.collect(0.0)
        self._store.close()
        self.connection.__exit__()

    def step(self, changes: Iterable[Update], now: float) -> None:
        """Call with the viewer's changes, when either connection is readable, and every second or so."""
        notices = self.connection.poll()
        for notice in notices:
            match notice:
                case Message() if update := messages.parse(notice.topic, notice.payload):
                    # The broker may still hold the first release's subscription to `status` in this session.
                    if update.stream:
                        self._on_update(update, now)
                case Disconnected(reason) | Subscribed(str(reason)):
                    self._absences.on_gone(BROKER, now + BROKER_GRACE, f"No alert can reach you: {reason}.")
                case Subscribed():
                    log.info("alerts go to %s", ", ".join(queue.recipient.name for queue in self.queues))
                    self._absences.on_back(BROKER)
        for change in changes:
            self._on_update(change, now)
        self._alarms.tick(now)
        self._absences.tick(now)
        for queue in self.queues:
            queue.collect(now)
        self._store.commit()
        # Even if the disk has failed: a broker that is not answered soon stops handing over alerts.
        for notice in notices:
            if isinstance(notice, Message):
                self.connection.ack(notice)
        for queue in self.queues:
            queue.dispatch(now)

    def failing(self) -> list[str]:
        """The recipients for whom the last attempt failed."""
        return [queue.recipient.name for queue in self.queues if queue.is_failing]

    def delivery(self, alert: AlertMessage) -> dict[str, list[str]]:
        """The recipients whose service has taken an alert, and those for whom it waits or fails."""
        found: dict[str, list[str]] = {}
        for queue in self.queues:
            if status := queue.status(subject_of(alert)):
                found.setdefault(status, []).append(queue.recipient.name)
        return found

    def _on_update(self, update: Update, now: float) -> None:
        match update.content:
            case AlertMessage() as alert:
                self._alarms.on_alert(alert, now)
            case StreamState() as state:
                for alarm in alarms_in(state):
                    self._alarms.on_alert(alarm, now)
            case Record() as record:
                self._alarms.on_record(record)
            case NodeStatus(online=True):
                self._absences.on_back(update.node)
            case NodeStatus():
                text = f"{unwatched_text(self._fleet, update.node)}."
                self._absences.on_gone(update.node, now + self._offline_after, text)
            case None if not update.stream:
                self._absences.forget(update.node)

    def _post(self, notification: Notification, lists: Container[int] = (FIRST,)) -> None:
        for queue in self.queues:
            if list_of(queue.recipient.key) in lists:
                queue.add(notification)

    def _resume(self) -> None:
        """Take up what was waiting. What waited for a URL that is now gone goes to its whole list."""
        self._alarms.resume(monotonic())
        self._absences.resume()
        for key, value in self._store.items("outbox"):
            owner = key.partition("/")[0]
            own = [queue for queue in self.queues if queue.recipient.key == owner]
            if not own:
                self._store.delete("outbox", key)
            # The first release kept one queue for all the recipients of a URL.
            same_url = [queue for queue in self.queues if queue.recipient.key.startswith(f"{owner}.")]
            same_list = [queue for queue in self.queues if list_of(queue.recipient.key) == list_of(owner)]
            for queue in own or same_url or same_list or self.queues:
                queue.add(msgspec.json.decode(value, type=Notification))
