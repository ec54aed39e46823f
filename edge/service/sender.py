"""What all streams share to send their alerts: the ids, the outbox, the history and the clips.

An alert, its record and its alarm all wait in the store until `deliver`. That commits them as one
transaction, and only then lets the outbox publish.
"""

import logging
import os
from bisect import bisect
from collections import deque
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import msgspec

from edge.core.events import Alert
from edge.service.clips import NO_CLIP, ClipFolder, clip_message
from edge.service.config import Config
from edge.service.history import History
from edge.service.outbox import Outbox
from edge.service.store import Store
from edge.service.topics import LARGEST_PAYLOAD, AlertMessage, Record, node_topic, stream_topic, timestamp
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Block, Signal
from firmware_bridge.transports.mqtt import Connection

_UNSENT_CLIPS = 16  # through an outage, the newest are kept for subscribers; all are on disk
_TIMESYNC = Path("/run/systemd/timesync")

log = logging.getLogger("edgefuse")


class _NewAlert(NamedTuple):
    message: AlertMessage
    signal: Signal
    clip: Block | None
    held: bool


class _UnsentClip(NamedTuple):
    stream: str
    payload: bytes
    retain: bool  # while its alarm is open, for a page that is opened after the alert


class AlertSender:
    def __init__(self, config: Config, store: Store) -> None:
        self.config, self.store = config, store
        self.outbox, self.history = Outbox(store), History(store)
        self.clips = ClipFolder(config.state_path / "clips", config.clips.keep)
        self.raised = 0
        self.boot = os.urandom(4).hex()  # with `sequence`, this orders alerts when the clock is wrong
        self._topic = partial(stream_topic, config.node)
        self._new: list[_NewAlert] = []
        self._unsent: deque[_UnsentClip] = deque(maxlen=_UNSENT_CLIPS)
        self._withdrawn: set[str] = set()  # streams whose retained clip is to be cleared

    def compose(
        self, stream: str, display_name: str | None, alert: Alert, signal: Signal, held: bool
    ) -> AlertMessage:
        """The next `deliver` logs it and saves its clip, which it publishes unless the alert is `held`."""
        self.raised += 1
        message = AlertMessage(
            id=os.urandom(12).hex(),
            node=self.config.node,
            stream=stream,
            display_name=display_name,
            time=timestamp(),
            boot=self.boot,
            sequence=self.raised,
            clock_synced=(_TIMESYNC / "synchronized").exists() if _TIMESYNC.exists() else None,
            **alert.fields(),
        )
        self._new.append(_NewAlert(message, signal, alert.clip, held))
        return message

    def post(self, alert: AlertMessage) -> None:
        key = f"{alert.id}/{alert.repeat}"
        self.outbox.add(self._topic(alert.stream, "alert"), key, msgspec.json.encode(alert))

    def conclude(self, record: Record) -> None:
        """Record what became of an alert that was published, and tell those who heard of it."""
        self.history.write(record)
        key = f"{record.alert.id}/outcome-{os.urandom(4).hex()}"
        self.outbox.add(self._topic(record.alert.stream, "outcome"), key, self._encode(record))

    def deliver(self, connection: Connection, now: float) -> None:
        """Put new alerts on disk, then send them, and only then spend time on their clips."""
        self.store.commit()
        self.outbox.send(connection, now)
        for alert, signal, clip, held in self._new:
            what = f"{alert.kind} held by the mute," if held else f"{alert.kind} alert"
            log.warning("%s: %s %s: %s", alert.stream, what, alert.id, alert.reason)
            if clip:
                self.clips.save(alert.stream, alert.id, signal, clip)
                if self.config.clips.publish and not held:
                    self._queue_clip(alert.stream, clip_message(alert.id, signal, clip), retain=True)
        self._new.clear()
        if connection.connected:
            for stream, payload, retain in self._unsent:
                connection.publish(self._topic(stream, "clip"), payload, retain=retain)
            for stream in self._withdrawn:
                connection.publish(self._topic(stream, "clip"), b"", retain=True)
            self._unsent.clear()
            self._withdrawn.clear()

    def withdraw_clip(self, stream: str) -> None:
        self._withdrawn.add(stream)

    def send_old_clip(self, stream: str, alert_id: str, signal: Signal, *, retain: bool = False) -> None:
        from firmware_bridge.recordings import read_recording  # a megabyte that few services ever need

        if not self.config.clips.publish:
            raise UserError("the device's config keeps its clips from being published")
        if (path := self.clips.find(stream, alert_id)) is None:
            raise UserError(NO_CLIP)
        try:
            clip = read_recording(path, signal)
        except OSError as error:
            raise UserError(f"the clip cannot be read ({error.strerror})") from None
        self._queue_clip(stream, clip_message(alert_id, signal, clip), retain=retain)

    def send_history(self, connection: Connection) -> None:
        """Publish as many of the newest records as fit in a message."""
        records = [self._encode(record) for record in self.history.recent()]
        fitting = bisect(list(accumulate(map(len, records))), LARGEST_PAYLOAD)
        payload = msgspec.json.encode({"records": list(map(msgspec.Raw, records[:fitting]))})
        ticket = connection.publish(node_topic(self.config.node, "history"), payload, retain=True)
        self.history.changed = ticket is None

    def _queue_clip(self, stream: str, payload: bytes, *, retain: bool) -> None:
        self._unsent.append(_UnsentClip(stream, payload, retain))
        if retain:
            self._withdrawn.discard(stream)

    def _encode(self, record: Record) -> bytes:
        clip = self.config.clips.publish and bool(self.clips.find(record.alert.stream, record.alert.id))
        return msgspec.json.encode(msgspec.structs.replace(record, clip=clip))
