"""The alerts of every node, and what became of each, in capped memory.

- An alert is open from when it is first heard of.
- It becomes past when a record gives its outcome. An outcome is only ever the device's own word.
- It also becomes past when its stream's state no longer lists it. Its record then still says "open", which is
  shown as "Closed; the device has not said how", and it opens again if a later state lists it.
- An outcome is never undone by a late copy of the alert, except that one which a mute held opens when it is
  raised.
"""

import heapq
from typing import get_args

from edge.core.card import Severity
from edge.service.topics import HELP, AlertMessage, Record, StreamState, timestamp

MAX_PAST = 1000
MAX_OPEN_STREAMS = 10_000
MAX_OPEN_EACH = 64  # a device keeps far fewer open, so only a faulty publisher reaches this

_SEVERITIES = get_args(Severity)

type StreamKey = tuple[str, str]  # node, stream
type AlertKey = tuple[str, str, str]  # node, stream, id


def key_of(alert: AlertMessage) -> AlertKey:
    return alert.node, alert.stream, alert.id


def alarms_in(state: StreamState) -> list[AlertMessage]:
    return [state.alarm, *state.other_alarms] if state.alarm else []


class AlertLog:
    def __init__(self) -> None:
        self.open: dict[StreamKey, dict[str, Record]] = {}
        self.past: dict[AlertKey, Record] = {}
        self._forgotten_until = {False: "", True: ""}  # the newest time that was dropped, by `_is_minor`

    def gravest_open(self) -> list[Record]:
        """Every open alert, the gravest first, and then the one that has waited longest."""
        return sorted((record for records in self.open.values() for record in records.values()), key=_urgency)

    def newest_past(self) -> list[Record]:
        return sorted(self.past.values(), key=time_of, reverse=True)

    def on_alert(self, alert: AlertMessage) -> None:
        record = self._find(alert)
        if record is None:
            alert.time = alert.time or timestamp()
            self._place(Record(alert=alert, outcome="sent" if alert.test else "open"))
            return
        _merge(record, alert)
        if record.outcome == "held":
            record.outcome = "open"
            self._place(record)

    def on_record(self, record: Record) -> bool:
        """Returns whether it told of a new outcome."""
        known = self._find(record.alert)
        if known is None:
            was_forgotten = "" < time_of(record) <= self._forgotten_until[_is_minor(record)]
            if record.outcome != "open" and was_forgotten:
                return False
            self._place(record)
            return record.outcome != "open"
        known.clip = record.clip
        if record.outcome == "open":  # the history lags, so it reopens nothing
            self.on_alert(record.alert)
            return False
        _merge(known, record.alert)
        record.alert = known.alert
        self._place(record)
        return record != known

    def on_state(self, key: StreamKey, state: StreamState | None) -> None:
        """None stands for a stream that has been removed."""
        alarms = alarms_in(state) if state else []
        listed = {alarm.id for alarm in alarms}.union(state.open_ids if state else ())
        for alarm in alarms:
            self.on_alert(alarm)
        for alert_id in listed:
            if (record := self.past.get((*key, alert_id))) and record.outcome == "open":
                self._place(record)
        for record in list(self.open.get(key, {}).values()):
            if record.alert.id not in listed:
                self._close(record)

    def _find(self, alert: AlertMessage) -> Record | None:
        return self.open.get((alert.node, alert.stream), {}).get(alert.id) or self.past.get(key_of(alert))

    def _place(self, record: Record) -> None:
        """Put a record among the open or the past ones, as its outcome says."""
        alert = record.alert
        if record.outcome != "open":
            self._close(record)
            return
        self.past.pop(key_of(alert), None)
        records = self.open.setdefault((alert.node, alert.stream), {})
        records[alert.id] = record
        if len(records) > MAX_OPEN_EACH:
            self._close(max(records.values(), key=_urgency))
        if len(self.open) > MAX_OPEN_STREAMS:
            for newest in list(records.values()):
                self._close(newest)

    def _close(self, record: Record) -> None:
        alert = record.alert
        if records := self.open.get((alert.node, alert.stream)):
            records.pop(alert.id, None)
            if not records:
                del self.open[alert.node, alert.stream]
        self.past[key_of(alert)] = record
        if len(self.past) > MAX_PAST:
            self._forget_oldest()

    def _forget_oldest(self) -> None:
        """Many at a time, so that a flood does not search the list for each alert.

        If most are minor, those go, so that one outage of a fleet cannot push out its alarms.
        """
        minor = 2 * sum(map(_is_minor, self.past.values())) > len(self.past)
        candidates = (record for record in self.past.values() if _is_minor(record) == minor)
        for old in heapq.nsmallest(MAX_PAST // 5, candidates, time_of):
            del self.past[key_of(old.alert)]
            self._forgotten_until[minor] = time_of(old)


def _merge(record: Record, alert: AlertMessage) -> None:
    """Take a later copy of an alert. A copy in a state may leave out the evidence, so that is kept."""
    older, newer = (record.alert, alert) if alert.repeat >= record.alert.repeat else (alert, record.alert)
    newer.members, newer.standing = newer.members or older.members, newer.standing or older.standing
    newer.time = newer.time or older.time
    record.alert = newer


def time_of(record: Record) -> str:
    return record.alert.time or ""


def _is_minor(record: Record) -> bool:
    return record.alert.is_notice or record.alert.test


def _urgency(record: Record) -> tuple[int, bool, bool, bool, str]:
    """A call for help is certain, and a wearer who is being asked may yet answer."""
    alert = record.alert
    gravity = _SEVERITIES.index(alert.severity)
    return -gravity, alert.kind != HELP, alert.is_notice, alert.wearer == "asking", time_of(record)
