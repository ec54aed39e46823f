import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.text import printable
from edge.watch.messages import MAX_ITEMS, MAX_TEXT, SeenAlerts
from edge.watch.wording import local_time
from tests.edge.watch.parts import ALERT, NASTY, STATE, STATUS, alarmed, alert, update

CLIP = "edgefuse/home/wrist/clip"


@pytest.mark.parametrize(
    ("topic", "payload"),
    [
        (ALERT, b"\xff\xfe"),
        (ALERT, b'{"id": "a", "kind": "\xff"}'),
        (ALERT, b'{"id": "a", "kind": "\\ud800"}'),
        (ALERT, b'{"id": "a", "kind": "k", "score": 1e999}'),
        (ALERT, b'{"id": "a", "kind": "k", "x": ' + b"[" * 100_000),
        (ALERT, b""),
        (ALERT, []),
        (ALERT, alert(score="high")),
        (STATE, {"state": "splendid"}),
        (STATE, {"state": "alarm", "alarm": {"id": 1}}),
        (STATUS, b"maybe"),
        (CLIP, {"id": "a", "channels": ["x"], "units": ["g"], "t": [0, 1], "samples": [[1], [1, 2]]}),
        (CLIP, {"id": "a", "channels": [], "units": [], "t": [], "samples": []}),
        ("edgefuse", b"online"),
        ("edgefuse//status", b"online"),
        ("edgefuse/a\u202eb/status", b"online"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_malformed_message_is_no_news(topic, payload):
    assert update(topic, payload) is None


def test_an_alert_from_no_model_is_read():
    read = update(ALERT, {"id": "b", "kind": "blind", "score": None, "model": None, "later": "field"})
    assert (read.node, read.stream, read.content.kind, read.content.members) == ("home", "wrist", "blind", ())


def test_text_is_cleaned_and_capped_in_an_alert_and_in_a_state():
    bad = alert(kind=NASTY, reason=NASTY * 100, members=[{"name": NASTY}] * 999)
    state = update(STATE, alarmed(bad) | {"fault": NASTY}).content
    for read in (update(ALERT, bad).content, state.alarm):
        assert (read.kind + read.reason + read.members[0].name + state.fault).isprintable()
        assert (len(read.reason), len(read.members)) == (MAX_TEXT, MAX_ITEMS)


@given(st.text(st.characters(max_codepoint=0xFF)))
def test_no_control_code_survives(text):
    assert not any(ord(char) < 32 or 127 <= ord(char) < 160 for char in printable(text))


def test_ordinary_text_is_left_alone():
    text = "chute d\u00e9tect\u00e9e\u00a0: 45 °C, 転倒, سقوط"
    assert printable(text) == text


@pytest.mark.parametrize("stamp", ["soon", "0001-01-01T00:00:00+14:00"])
def test_a_time_that_cannot_be_read_is_shown_as_it_came(stamp):
    assert local_time(stamp) == stamp


def test_a_redelivery_is_seen_but_a_reminder_or_another_stream_is_new():
    seen, first, reminder = (
        SeenAlerts(),
        update(ALERT, alert()).content,
        update(ALERT, alert(repeat=1)).content,
    )
    asked = [first, first, reminder, reminder, update("edgefuse/home/other/alert", alert()).content]
    assert [seen.first_time(each) for each in asked] == [True, False, True, False, True]
    for number in range(SeenAlerts.CAPACITY):
        seen.first_time(update(ALERT, alert(str(number))).content)
    assert len(seen.digests) == SeenAlerts.CAPACITY
