import sqlite3
from contextlib import closing
from types import SimpleNamespace

import msgspec

from edge.core.events import Alert
from edge.service.alarms import CAPACITY, Alarms
from edge.service.store import FILE
from edge.service.topics import AlertMessage
from firmware_bridge.transports.mqtt import Published


def alert(id, severity="critical", kind="fall", **more):
    return AlertMessage(id=id, stream="wrist", kind=kind, severity=severity, **more)


def opened(sender, *alerts):
    alarms = Alarms("wrist", sender)
    for each in alerts:
        alarms.add(each, 0)
    return alarms


def delivered(sender):
    """The alerts that wait in the outbox, as a broker would take them."""
    alerts = []

    def publish(topic, payload, **_):
        if topic.endswith("/alert"):
            alerts.append(msgspec.json.decode(payload, type=AlertMessage))
        return 1

    while len(sender.outbox):
        sender.deliver(SimpleNamespace(connected=True, publish=publish), 0)
        sender.outbox.answered(Published(1, None), 0)
    return alerts


def reminders(alarms, sender, now):
    delivered(sender)
    alarms.remind(now)
    return delivered(sender)


def ids(alerts):
    return [each.id for each in alerts]


def test_alarms_are_ranked_by_gravity_and_then_by_age(sender):
    assert ids(opened(sender, alert("a"), alert("b", "warning"), alert("c")).open) == ["b", "a", "c"]


def test_each_severity_is_repeated_at_its_own_period_until_it_is_closed(sender):
    alarms = opened(sender, alert("a"), alert("b", "warning"))

    def repeats(now):
        return [(each.id, each.repeat) for each in reminders(alarms, sender, now)]

    assert [repeats(now) for now in (299, 300, 599, 600)] == [[], [("a", 1)], [], [("a", 2)]]
    alarms.close(["a", "never heard of"], "acknowledged")
    assert repeats(3600) == [("b", 1)]


def test_one_alarm_too_many_pushes_out_the_least_grave(sender):
    more = [alert(str(n)) for n in range(CAPACITY - 1)]
    alarms = opened(sender, alert("old"), alert("mild", "warning"), *more)
    assert ids(alarms.open) == ["old", *map(str, range(CAPACITY - 1))]


def test_blind_is_repeated_but_is_no_alarm_unless_a_model_raised_it(sender):
    alarms = opened(sender, alert("a", "warning", "blind"), alert("b", "warning", "blind", score=0.9))
    repeated = reminders(alarms, sender, 3600)
    assert (ids(alarms.notices), ids(alarms.open), ids(repeated)) == (["a"], ["b"], ["a", "b"])


def test_an_alert_its_alarm_and_its_record_reach_the_disk_together_before_it_is_published(sender, tmp_path):
    def rows_on_disk():
        with closing(sqlite3.connect(tmp_path / FILE)) as db:
            tables = ("outbox", "alarms", "history")
            return [db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables]

    opened(sender, alert("a"))
    seen = [rows_on_disk()]
    sender.deliver(SimpleNamespace(connected=True, publish=lambda *_, **__: seen.append(rows_on_disk())), 0)
    assert seen == [[0, 0, 0], [1, 1, 1]]


def test_every_field_of_every_signals_alert_is_published():
    for kind in (Alert, *Alert.__subclasses__()):
        assert set(kind.__struct_fields__) - {"clip"} <= set(AlertMessage.__struct_fields__)
