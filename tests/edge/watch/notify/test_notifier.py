import json
import shlex
import sqlite3
import subprocess
import threading
import time
from contextlib import closing
from hashlib import sha256
from uuid import uuid4

import pytest

from edge.watch.messages import subscriptions
from edge.watch.notify import alarms, queue, recipients
from edge.watch.notify.notifier import BROKER_GRACE, Notifier
from edge.watch.secrets import read_secrets, write_secrets
from edge.watch.viewer import Viewer
from firmware_bridge.transports.mqtt import Broker, Connection
from tests.edge.watch.parts import (
    ALERT,
    HEALTH,
    HISTORY,
    OUTCOME,
    STATE,
    STATUS,
    Phone,
    Watch,
    alarmed,
    alert,
    record,
)
from tests.harness import edgefuse, need, wait_until


class Driven(Notifier):
    """The real notifier and its viewer, on a clock that the test moves."""

    def __init__(self, broker, phones, second, folder):
        leaves = subscriptions("status", "health", "state", "history", "outcome")
        self.viewer = Viewer(Connection(Broker(url=broker.url), subscriptions=leaves).__enter__())
        told = recipients.open_recipients(each.url for each in phones)
        told += recipients.open_recipients((each.url for each in second), second=True)
        super().__init__(Broker(url=broker.url), self.viewer.fleet, told, folder, 300, 10)
        self.now = time.monotonic()

    def __exit__(self, *_):
        self.viewer.connection.__exit__()
        super().__exit__()

    def until(self, condition, pace=0.0):
        def stepped():
            self.now += pace
            self.step(self.viewer.receive(self.now), self.now)
            return condition()

        wait_until(stepped)

    def after(self, seconds, client):
        """Take in all that has been published, let time pass, and send all that is then due."""
        marker = str(uuid4())
        client.publish("edgefuse/marker/s/outcome", record(alert(marker)))
        client.publish("edgefuse/marker/s/alert", alert(marker, test=True))
        self.until(lambda: ("marker", "s", marker) in self.viewer.fleet.alerts.past)
        self.until(lambda: self.queues[0].status(f"alert/marker/s/{marker}") == "sent")
        self.now += seconds
        self.until(lambda: not any(queue.waiting for queue in self.queues))


def titles(phone):
    return [title for title in phone.titles if "marker" not in title]


def last_text(phone):
    return [message["message"] for message in phone.got if "marker" not in message["title"]][-1]


@pytest.fixture
def start(broker, tmp_path, caplog):
    caplog.set_level("INFO", "edgefuse")

    def started(*phones, second=()):
        caplog.clear()
        notifier = Driven(broker, phones, second, tmp_path / "state").__enter__()
        notifier.until(lambda: "alerts go to" in caplog.text and not notifier.viewer.fleet.problem)
        running.append(notifier)
        return notifier

    running = []
    yield started
    running[-1].__exit__()


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_no_alert_is_lost_to_a_kill_an_absence_or_a_failing_service(
    broker, client, phone, tmp_path, protocol
):
    (tmp_path / "urls").write_text(f"# my phone\n{phone.url}\n")
    options = ["--notify-file", tmp_path / "urls", "--state-dir", tmp_path / "state", "--protocol", protocol]
    watch = Watch(broker.url, *options, ready="alerts go to")
    phone.answer = lambda message: 503
    with watch:
        client.publish(ALERT, alert("a", reason="while the service failed"))
        wait_until(lambda: "will keep trying" in watch.log)
    log = watch.log
    client.publish(ALERT, alert("a", reason="a redelivery"))
    client.publish(ALERT, alert("b", reason="while the notifier was dead"))
    phone.answer = lambda message: 200
    with watch:
        wait_until(lambda: len(phone.got) == 2)
    reasons = [message["message"].splitlines()[0] for message in phone.got]
    assert reasons == ["While the service failed", "While the notifier was dead"]
    assert (phone.got[0]["title"], phone.got[0]["type"]) == ("Fall: home/wrist", "failure")
    written = log + watch.log + (tmp_path / "state/edgefuse.db").read_text("latin-1")
    assert "hunter2" not in written
    assert "s3cret" not in written


def test_an_alert_that_was_handed_over_but_not_yet_saved_comes_again(start, client, phone):
    first = start(phone)
    client.publish(ALERT, alert())
    wait_until(lambda: first.connection.backlog)
    first.__exit__()
    assert not phone.tried
    start(phone).until(lambda: phone.got)


def test_alerts_go_out_when_the_disk_cannot_be_written(start, client, phone, tmp_path):
    (tmp_path / "state").touch()  # a file, where the folder should be
    notifier = start(phone)
    for number in range(25):  # more than the broker hands over without an answer
        client.publish(ALERT, alert(str(number)))
    notifier.until(lambda: len(phone.got) == 25)


def test_a_hanging_url_does_not_hold_up_another(start, client, phone):
    release = threading.Event()
    with Phone(lambda message: release.wait(30) and 200) as slow:
        notifier = start(slow, phone)
        for name in "ab":
            client.publish(ALERT, alert(name))
        notifier.until(lambda: len(phone.got) == 2)
        assert not slow.got
        release.set()
        notifier.until(lambda: len(slow.got) == 2)


def test_an_open_alarm_in_a_retained_state_is_told_once(start, client, phone):
    client.publish(STATE, alarmed(alert()), retain=True)
    notifier = start(phone)
    notifier.until(lambda: phone.got)
    client.publish(ALERT, alert())
    client.publish(STATE, alarmed(alert()) | {"score": 0.1})
    client.publish(ALERT, alert("b", kind="heat"))
    notifier.until(lambda: len(phone.got) > 1)
    assert phone.titles == ["Fall: home/wrist", "Heat: home/wrist"]


def test_a_failing_recipient_does_not_repeat_the_message_to_others_in_its_url(start, client, phone):
    phone.url = f"ntfy://127.0.0.1:{phone.server_port}/ann/gone?to=bob,cy"
    phone.answer = lambda message: 403 if message["topic"] == "gone" else 200
    notifier = start(phone)
    client.publish(ALERT, alert())
    notifier.until(lambda: len(phone.got) >= 3 and len(phone.tried) >= 9, pace=5)
    assert sorted(message["topic"] for message in phone.got) == ["ann", "bob", "cy"]


def test_a_slow_server_is_waited_for_longer_each_time_until_it_answers(start, client, phone, monkeypatch):
    monkeypatch.setattr(recipients, "FIRST_TIMEOUT", 0.2)
    phone.answer = lambda message: time.sleep(0.5) or 200
    notifier = start(phone)
    client.publish(ALERT, alert())
    notifier.until(lambda: phone.got and not notifier.queues[0].waiting, pace=5)
    assert 2 <= len(phone.tried) <= 5


def test_a_message_that_is_always_refused_does_not_hold_up_the_next(start, client, phone):
    phone.answer = lambda message: 400 if "Odd" in message["title"] else 200
    notifier = start(phone)
    client.publish(ALERT, alert("a", kind="odd"))
    client.publish(ALERT, alert("b"))
    notifier.until(lambda: phone.got, pace=5)
    assert phone.titles == ["Fall: home/wrist"]


def test_what_waits_is_capped_holds_one_copy_of_an_alarm_and_follows_a_corrected_url(
    start, client, phone, monkeypatch
):
    monkeypatch.setattr(queue, "CAPACITY", 2)
    with Phone(lambda message: 401) as mistyped:
        notifier = start(mistyped)
        for each in (
            alert(),
            alert(repeat=1),
            alert("b", kind="test", severity="info"),
            alert("c", kind="heat"),
        ):
            client.publish(ALERT, each)
        notifier.until(lambda: "alert/home/wrist/c" in notifier.queues[0].waiting)
        notifier.__exit__()
    notifier = start(phone)
    notifier.until(lambda: not notifier.queues[0].waiting)
    assert phone.titles == ["Fall: home/wrist", "Heat: home/wrist"]
    client.publish(ALERT, alert(repeat=2))
    notifier.until(lambda: "Reminder 2" in phone.got[-1]["message"])


def test_a_node_is_reported_once_if_it_stays_offline_and_again_when_it_is_back(start, client, phone):
    notifier = start(phone)
    client.publish("edgefuse/restarted/status", "offline")
    client.publish("edgefuse/restarted/status", "online")
    client.publish(STATE, {"state": "ok", "display_name": "Mum"})
    client.publish(STATUS, "offline", retain=True)
    for _ in range(2):
        notifier.after(11, client)
    assert last_text(phone).startswith("Nothing is watching Mum.")
    notifier.__exit__()
    (notifier := start(phone)).after(11, client)
    client.publish(STATUS, "online")
    notifier.after(11, client)
    assert titles(phone) == ["home is offline", "home is back online"]


def test_a_retained_online_without_a_heartbeat_is_offline(start, client, phone):
    client.publish(STATUS, "online", retain=True)
    client.publish(HEALTH, {"period": 15}, retain=True)
    notifier = start(phone)
    for seconds in (31, 11):
        notifier.after(seconds, client)
    assert titles(phone) == ["home is offline"]
    notifier.__exit__()
    (notifier := start(phone)).after(1, client)
    assert titles(phone) == ["home is offline"]
    client.publish(HEALTH, {"period": 15})
    notifier.after(1, client)
    assert titles(phone) == ["home is offline", "home is back online"]


def test_an_unanswered_alarm_goes_to_the_second_list_and_all_who_were_told_hear_the_answer(
    start, client, phone
):
    early, late = alert("early", kind="heat"), alert("late", display_name="Mum")
    with Phone() as neighbour:
        notifier = start(phone, second=[neighbour])
        client.publish(ALERT, early)
        client.publish(OUTCOME, record(early))
        client.publish(ALERT, late)
        client.publish(ALERT, alert("notice", kind="band_battery", severity="warning", score=None))
        notifier.after(290, client)
        assert not titles(neighbour)
        notifier.__exit__()
        (notifier := start(phone, second=[neighbour])).after(301, client)
        assert last_text(neighbour).startswith("The people who were told first have not answered.")
        client.publish(
            ALERT, late | {"repeat": 1, "update": "follow_up", "follow_up": "has not moved for 60 s"}
        )
        notifier.after(1, client)
        assert last_text(neighbour).startswith("Mum has not moved for 60 s.")
        client.publish(HISTORY, {"records": [record(late)]})  # as when a broker has lost the outcome
        notifier.after(999, client)
    assert titles(neighbour) == ["Fall: Mum", "Fall: Mum", "Answered. Fall: Mum"]
    assert (
        titles(phone).count("Answered. Heat: home/wrist") == titles(phone).count("Answered. Fall: Mum") == 1
    )
    assert last_text(phone).startswith("Acknowledged by Ann at 2027-01-02")


@pytest.mark.parametrize(
    ("ending", "told"),
    [
        ("cancelled", None),
        ("no_answer", "The wearer was asked, and did not answer."),
        ("unreachable", "The wearer could not be asked"),
        ("offline", "was being asked, and no answer has been heard"),
        ("silence", "was being asked, and no answer has been heard"),
    ],
)
def test_phones_wait_while_the_wearer_is_asked(start, client, phone, ending, told):
    asking = alert(wearer="asking", ask_seconds=30)
    notifier = start(phone)
    client.publish(ALERT, asking)
    client.publish(STATE, alarmed(asking))
    notifier.after(2, client)
    assert not titles(phone)
    if ending == "cancelled":
        client.publish(OUTCOME, record(asking, "cancelled"))
    elif ending == "offline":
        client.publish(STATUS, "offline")
    elif ending != "silence":
        client.publish(ALERT, alert(wearer=ending, update="wearer", repeat=1))
    notifier.after(0, client)
    assert bool(titles(phone)) == (ending not in ("cancelled", "silence"))
    notifier.after(39, client)
    falls = [each["message"] for each in phone.got if each["title"] == "Fall: home/wrist"]
    assert [told in text for text in falls] == ([True] if told else [])


@pytest.mark.parametrize("answered", [True, False])
@pytest.mark.parametrize("wearer", ["asking", None])
def test_a_list_that_fell_due_during_a_stop_is_told_only_if_the_alarm_is_still_open(
    start, client, phone, monkeypatch, wearer, answered
):
    fall = alert(wearer=wearer, ask_seconds=30)
    with Phone() as neighbour:
        notifier = start(phone, second=[neighbour])
        client.publish(ALERT, fall)
        notifier.after(1, client)
        notifier.__exit__()
        if answered:
            client.publish(OUTCOME, record(fall, "cancelled" if wearer else "acknowledged"))
        monkeypatch.setattr(alarms, "time", lambda: time.time() + 600)
        start(phone, second=[neighbour]).after(6, client)
    assert titles(phone if wearer else neighbour) == ([] if answered else ["Fall: home/wrist"])


def test_a_fleets_notices_come_as_a_summary_and_hold_up_no_alarm(start, client, phone):
    notifier = start(phone)
    client.publish(STATE, {"state": "fault", "device": "band"})
    notifier.until(lambda: notifier.viewer.fleet.streams)
    for number in range(60):
        blind = {"kind": "blind", "severity": "warning", "score": None, "fault_code": "unplugged"}
        client.publish(ALERT, alert(str(number), display_name=f"Room {number}", reason="no port", **blind))
        notifier.until(lambda: len(phone.got) >= min(number + 1, queue.MINOR_A_MINUTE))  # noqa: B023
    client.publish(ALERT, alert("cell", kind="cell_spread", severity="warning"))
    notifier.until(lambda: "Cell spread: home/wrist" in phone.titles)
    notifier.after(60, client)
    assert phone.got[0]["message"].startswith("Room 0's band has been unplugged.\nNo port")
    assert titles(phone)[5:] == ["Cell spread: home/wrist", "55 notices from edgefuse"]
    assert last_text(phone).startswith("Not being watched (55): Room 5, Room 6, ")


def test_the_first_releases_queue_is_delivered(start, phone, tmp_path):
    phone.url = f"ntfy://127.0.0.1:{phone.server_port}/ann/bob"
    letter = {"subject": "alert/home/wrist/a1", "title": "Fall: home/wrist", "body": "hit", "tone": "failure"}
    key = f"{sha256(phone.url.encode()).hexdigest()[:16]}/{letter['subject']}"
    (tmp_path / "state").mkdir()
    with closing(sqlite3.connect(tmp_path / "state/edgefuse.db")) as db, db:
        for table in ("outbox", "alarms", "streams", "baselines"):
            db.execute(f"CREATE TABLE {table} (key TEXT PRIMARY KEY, value BLOB)")
        db.execute("PRAGMA user_version = 1")
        db.execute("INSERT INTO outbox VALUES (?, ?)", (key, json.dumps(letter).encode()))
        db.execute("INSERT INTO alarms VALUES ('reported', ?), ('seen', ?)", (b'["shed"]', b'["0123"]'))
    notifier = start(phone)
    notifier.until(lambda: not any(queue.waiting for queue in notifier.queues))
    assert sorted((each["topic"], each["message"]) for each in phone.got) == [("ann", "hit"), ("bob", "hit")]


def test_a_lost_broker_is_reported_and_so_is_a_node_that_it_forgot(start, broker, client, phone):
    client.publish(STATUS, "online", retain=True)
    notifier = start(phone)
    client.publish(ALERT, alert())
    notifier.until(lambda: phone.got)
    broker.kill()
    notifier.until(lambda: len(phone.got) == 2, pace=BROKER_GRACE)
    broker.start()
    notifier.until(lambda: len(phone.got) == 3)
    notifier.until(lambda: len(phone.got) == 4, pace=5)
    assert phone.titles[1:] == ["edgefuse has lost its broker", "The broker is back", "home is offline"]


def test_a_bad_url_is_one_line_that_does_not_repeat_it(broker, tmp_path):
    done = edgefuse("watch", broker.url, "--notify", "ntfyy://hunter2", "--state-dir", tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "hunter2" not in done.stderr


def test_the_unit_is_valid_holds_no_secret_and_its_command_delivers(broker, client, phone, tmp_path):
    unit = edgefuse(
        "watch",
        broker.url,
        "--notify",
        phone.url,
        "--escalate",
        phone.url + "2",
        "--state-dir",
        tmp_path / "state",
        "--print",
    ).stdout
    assert "hunter2" not in unit
    assert "LoadCredential=notify_file:/etc/edgefuse/notify-urls" in unit

    write_secrets(tmp_path / "notify_file", [phone.url])
    write_secrets(tmp_path / "escalate_file", [phone.url + "2"])
    assert (tmp_path / "notify_file").stat().st_mode & 0o077 == 0
    assert read_secrets(tmp_path / "notify_file", "none") == [phone.url]
    command = shlex.split(next(line for line in unit.splitlines() if line.startswith("ExecStart=")))
    arguments = command[command.index("watch") + 1 :]
    with Watch(*arguments, ready="alerts go to", CREDENTIALS_DIRECTORY=str(tmp_path)):
        client.publish(ALERT, alert(kind="test", test=True))
        wait_until(lambda: phone.titles == ["Test alert: home/wrist"] * 2)

    (path := tmp_path / "edgefuse-watch.service").write_text(unit)
    verdict = subprocess.run([need("systemd-analyze"), "verify", path], capture_output=True, text=True)
    assert verdict.returncode == 0, verdict.stderr
