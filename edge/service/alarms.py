"""A stream's unanswered alerts. Each change to them is published, recorded and stored from here.

- An alert opens an alarm, which stays open and is repeated until someone answers it.
- A notice, such as `blind`, is repeated too, but it is not an alarm, and it also ends when its cause does.
- Each later message about one of them has the next `repeat`, and puts off its next reminder.
- While the wearer is being asked about an alarm, other news of it waits until the question has ended.
- Past CAPACITY alarms, the least grave, then oldest, is closed.
"""

from collections.abc import Collection
from contextlib import suppress
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from edge.core.card import Severity
from edge.service.clips import FALSE_ALARM
from edge.service.sender import AlertSender
from edge.service.store import LOSS
from edge.service.topics import AlertMessage, Outcome, Record, Update, timestamp
from edge.service.wearer import Questions, Unanswered
from firmware_bridge.errors import UserError

CAPACITY = 8


class Alarms:
    __slots__ = ("_due", "_name", "_sender", "_store", "alerts", "questions", "revision")

    def __init__(self, name: str, sender: AlertSender) -> None:
        self.alerts: dict[str, AlertMessage] = {}  # alarms and notices by id, oldest first
        self.questions = Questions()
        self.revision = 0  # counts the changes to `alerts`
        self._due: dict[str, float] = {}  # when each is to be repeated
        self._name, self._sender, self._store = name, sender, sender.store

    @property
    def open(self) -> list[AlertMessage]:
        """The alarms, gravest and then newest last."""
        alarms = [alert for alert in self.alerts.values() if not alert.is_notice]
        return sorted(alarms, key=lambda alert: get_args(Severity).index(alert.severity))

    @property
    def notices(self) -> list[AlertMessage]:
        return [alert for alert in self.alerts.values() if alert.is_notice]

    def restore(self, now: float) -> None:
        """Take up what was open in the last run. What was raised before the disk could be read stays too."""
        stored = self._store.load("alarms", self._name, list[AlertMessage]) or []
        newer, self.alerts = list(self.alerts.values()), {}
        for alert in (*stored, *newer):
            self._keep(alert, now)
            if not self._sender.history.find(self._name, alert.id):  # the first release kept no history
                self._sender.history.write(Record(alert, "open"))
        self._make_room()
        for alert in stored:
            if alert.wearer == "asking" and alert.id in self.alerts:  # its question is forgotten
                self.end_question(alert.id, "unreachable", now)
        if newer:
            self._save()

    def add(self, alert: AlertMessage, now: float) -> None:
        self._keep(alert, now)
        self._sender.post(alert)
        self._sender.history.write(Record(alert, "open"))
        self._make_room()
        self._save()

    def remind(self, now: float) -> None:
        # While the stream's alerts cannot be delivered, repeats of them would only fill the outbox.
        if self._sender.outbox.holds(self._name) or self._sender.outbox.busy:
            return
        for alert in list(self.alerts.values()):
            if now >= self._due[alert.id]:
                self._repeat(alert, "reminder", now)
                self._save()

    def amend(self, alert_id: str, update: Update, now: float, **changes: Any) -> None:
        alert = self.alerts[alert_id] = replace(self.alerts[alert_id], **changes)
        if alert.wearer != "asking":
            self._repeat(alert, update, now)
        self._sender.history.write(Record(self.alerts[alert_id], "open"))
        self._save()

    def end_question(self, alert_id: str, why: Unanswered, now: float) -> None:
        self.amend(alert_id, "wearer", now, wearer=why, ask_seconds=None)

    def close(
        self, ids: Collection[str], outcome: Outcome, by: str | None = None, real: bool | None = None
    ) -> bool:
        """Says whether any of them was open."""
        closed = [alert for alert in self.alerts.values() if alert.id in ids]
        for alert in closed:
            del self.alerts[alert.id], self._due[alert.id]
            self.questions.withdraw(alert.id)
            self._sender.conclude(Record(alert, outcome, answered_by=by, answered_at=timestamp(), real=real))
            if outcome == "acknowledged" and alert.fault_code == LOSS.code:
                self._store.accept_loss()
        if closed:
            self._save()
            if not self.open:
                self._sender.withdraw_clip(self._name)
        return bool(closed)

    def cancel(self, question: int) -> None:
        """The wearer has answered "I am fine"."""
        ids = self.questions.answer(question)
        for alert_id in ids:
            with suppress(UserError):  # the alarm closes, with or without a clip
                self._sender.clips.mark(self._name, alert_id, FALSE_ALARM)
        self.close(ids, "cancelled", "the wearer")

    def acknowledge_all(self, by: str | None) -> None:
        self.close(self.alerts, "acknowledged", by)
        self._store.accept_loss()

    def acknowledge(self, ids: list[str], by: str | None) -> None:
        if self.close(ids, "acknowledged", by):
            return
        record = self._sender.history.find(self._name, ids[0])
        if record is None:
            raise UserError("this stream has no such alert")
        if record.answered_by:
            raise UserError(f"it was already {record.outcome} by {record.answered_by}")
        raise UserError(f"it is not open, but {record.outcome.replace('_', ' ')}")

    def mark(self, alert_id: str, label: str, real: bool, by: str | None) -> None:
        """File an alert's clip under `label`, and close the alert if it is open."""
        try:
            self._sender.clips.mark(self._name, alert_id, label)
        except UserError as error:
            if self.close([alert_id], "acknowledged", by):
                raise UserError(f"the alert is acknowledged, but not marked: {error}") from None
            raise
        was_open = self.close([alert_id], "marked", by, real)
        if not was_open and (record := self._sender.history.find(self._name, alert_id)):
            outcome = "marked" if record.outcome == "acknowledged" else record.outcome
            self._sender.conclude(replace(record, outcome=outcome, real=real, marked_by=by))

    def _repeat(self, alert: AlertMessage, update: Update, now: float) -> None:
        alert = replace(alert, repeat=alert.repeat + 1, update=update)
        self._keep(alert, now)
        self._sender.post(alert)

    def _keep(self, alert: AlertMessage, now: float) -> None:
        reminders = self._sender.config.reminders
        self.alerts[alert.id] = alert
        self._due[alert.id] = now + (
            reminders.critical if alert.severity == "critical" else reminders.warning
        )

    def _make_room(self) -> None:
        self.close([alarm.id for alarm in self.open[:-CAPACITY]], "pushed_out")

    def _save(self) -> None:
        self.revision += 1
        if self.alerts:
            self._store.put("alarms", self._name, msgspec.json.encode(list(self.alerts.values())))
        else:
            self._store.delete("alarms", self._name)
