"""Who is told of an alert, and when.

The first list is told at once. The exception is a wearer who is being asked: then it is told when the device
says that the asking is over. Failing that, it is told as soon as the device is known to be down, or
else shortly after the wearer's time has run out. An alarm that is still open `escalate_after` seconds later
goes to the second list. Reminders, follow-ups and the outcome go to everyone who has been told. A test goes
to both lists, so that the second is tried before it is needed.

After a restart, a list that has fallen due meanwhile waits a moment more, because the broker may be holding
an answer that came during the stop.
"""

from collections.abc import Callable
from time import time

import msgspec
from msgspec import Struct

from edge.service.store import Store
from edge.service.topics import AlertMessage, Record
from edge.watch.fleet import FleetState
from edge.watch.messages import SeenAlerts
from edge.watch.notify.queue import Notification, Tone
from edge.watch.notify.recipients import FIRST, SECOND
from edge.watch.wording import alert_news, alert_title, is_answered, local_time, outcome_text, sentence

ASKING_MARGIN = 10.0  # seconds past the wearer's time that the device has to say how it ended
LONGEST_ASKING = 600.0  # whatever a message claims
CATCH_UP = 5.0  # seconds after a restart in which to connect, and to hear what the broker has queued
MAX_FOLLOWED = 20_000

_TONES: dict[str, Tone] = {"critical": "failure", "warning": "warning", "info": "info"}


def subject_of(alert: AlertMessage) -> str:
    return f"alert/{alert.node}/{alert.stream}/{alert.id}"


class FollowedAlarm(Struct):
    alert: AlertMessage
    told: list[int] = []  # FIRST and SECOND
    next_step: float | None = None  # when the next list is due, on the wall clock, to resume after a restart


class FollowedAlarms:
    def __init__(
        self,
        store: Store,
        fleet: FleetState,
        post: Callable[[Notification, list[int]], None],
        escalate_after: float | None,
    ) -> None:
        self._store, self._fleet, self._post, self._escalate_after = store, fleet, post, escalate_after
        self._alarms: dict[str, FollowedAlarm] = {}  # by subject
        self._due: dict[str, float] = {}  # when each alarm's next list is to be told, if it has one
        self._seen = SeenAlerts()
        self._seen_changed = False

    def resume(self, now: float) -> None:
        for key, value in self._store.items("alarms"):
            if key == "seen":
                self._seen = SeenAlerts([*msgspec.json.decode(value), *self._seen.digests])
            elif key.startswith("alert/") and key not in self._alarms:
                alarm = self._alarms[key] = msgspec.json.decode(value, type=FollowedAlarm)
                if alarm.next_step is not None:
                    left = min(alarm.next_step - time(), self._wait(alarm) or 0.0)
                    self._due[key] = now + max(left, CATCH_UP)

    def on_alert(self, alert: AlertMessage, now: float) -> None:
        subject = subject_of(alert)
        alarm = self._alarms.get(subject)
        if not self._seen.first_time(alert) or (alarm and alert.repeat <= alarm.alert.repeat):
            return
        self._seen_changed = True
        if alert.test:
            self._post(self._notification(alert), [FIRST, SECOND])
            return
        if alarm is None:
            if len(self._alarms) >= MAX_FOLLOWED:
                self._forget(next(iter(self._alarms)))
            alarm = self._alarms[subject] = FollowedAlarm(alert)
            self._schedule(alarm, now)
        alarm.alert = alert
        if alarm.told:
            self._post(self._notification(alert), alarm.told)
        elif alert.wearer != "asking":
            self._tell_next_list(alarm, now)
        self._save(alarm, now)

    def on_record(self, record: Record) -> None:
        subject = subject_of(record.alert)
        if record.outcome in ("open", "held") or subject not in self._alarms:
            return
        self._post(_outcome_notification(record), self._alarms[subject].told)
        self._forget(subject)

    def tick(self, now: float) -> None:
        for subject, due in list(self._due.items()):
            alarm = self._alarms[subject]
            asking_cut_short = not alarm.told and self._fleet.is_down(alarm.alert.node)
            if now < due and not asking_cut_short:
                continue
            if alarm.told and not self._needs_second_list(alarm.alert):
                del self._due[subject]
            else:
                self._tell_next_list(alarm, now)
            self._save(alarm, now)
        if self._seen_changed:
            self._seen_changed = False
            self._store.put("alarms", "seen", msgspec.json.encode(list(self._seen.digests)))

    def _tell_next_list(self, alarm: FollowedAlarm, now: float) -> None:
        audience = SECOND if alarm.told else FIRST
        self._post(self._notification(alarm.alert, escalated=audience == SECOND), [audience])
        alarm.told.append(audience)
        self._schedule(alarm, now)

    def _wait(self, alarm: FollowedAlarm) -> float | None:
        """Seconds until the next list is told, or None if there is no other."""
        if not alarm.told:
            return min(alarm.alert.ask_seconds or 0.0, LONGEST_ASKING) + ASKING_MARGIN
        return None if SECOND in alarm.told or alarm.alert.is_notice else self._escalate_after

    def _schedule(self, alarm: FollowedAlarm, now: float) -> None:
        subject, wait = subject_of(alarm.alert), self._wait(alarm)
        if wait is None:
            self._due.pop(subject, None)
        else:
            self._due[subject] = now + wait

    def _needs_second_list(self, alert: AlertMessage) -> bool:
        """A broker may have lost the outcome, so the state is asked. In doubt, the answer is yes."""
        if self._escalate_after is None:
            return False
        stream = self._fleet.streams.get((alert.node, alert.stream))
        if stream is None or self._fleet.problem or self._fleet.is_down(alert.node):
            return True
        return alert.id in stream.state.open_ids or stream.state.fault_code == "state_lost"

    def _save(self, alarm: FollowedAlarm, now: float) -> None:
        subject = subject_of(alarm.alert)
        alarm.next_step = time() + (self._due[subject] - now) if subject in self._due else None
        self._store.put("alarms", subject, msgspec.json.encode(alarm))

    def _forget(self, subject: str) -> None:
        del self._alarms[subject]
        self._due.pop(subject, None)
        self._store.delete("alarms", subject)

    def _notification(self, alert: AlertMessage, *, escalated: bool = False) -> Notification:
        """A locked phone shows only the first lines, so the news comes before the reason."""
        news = alert_news(alert, self._fleet.device_of(alert), live=False)
        lines = [*news, sentence(alert.reason), _raised_at(alert)]
        if escalated:
            lines.insert(0, "The people who were told first have not answered.")
        elif alert.repeat and alert.update in (None, "reminder"):
            lines.append(f"Reminder {alert.repeat}: nobody has acknowledged it.")
        # A reminder adds nothing to a message that is still waiting, but news does.
        subject = f"{subject_of(alert)}/{alert.repeat}" if alert.update == "follow_up" else subject_of(alert)
        title, body = alert_title(alert), "\n".join(filter(None, lines))
        return Notification(subject, title, body or title, _TONES[alert.severity], minor=alert.is_notice)


def _raised_at(alert: AlertMessage) -> str:
    return f"Raised at {local_time(alert.time, dated=True)}." if alert.time else ""


def _outcome_notification(record: Record) -> Notification:
    alert, is_over = record.alert, record.outcome == "cleared" or is_answered(record)
    word = "Over" if is_over else "Not answered"
    if is_answered(record):
        word = "Answered"
    when = f" at {local_time(record.answered_at, dated=True)}" if record.answered_at else ""
    return Notification(
        f"{subject_of(alert)}/outcome",
        f"{word}. {alert_title(alert)}",
        f"{outcome_text(record)}{when}.\n{_raised_at(alert)}".strip(),
        "success" if is_over else "warning",
        minor=alert.is_notice,
    )
