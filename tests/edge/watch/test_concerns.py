import pytest

from edge.watch.concerns import CONDITIONS, assess_streams, banner
from tests.edge.watch.parts import (
    ALERT,
    HEALTH,
    OUTCOME,
    STATE,
    STATUS,
    alarmed,
    alert,
    fleet_told,
    record,
    update,
)

LIVE = (HEALTH, {"period": 15, "streams": 1})


def mum(**fields):
    return STATE, {"state": "ok", "display_name": "Mum", "device": "band"} | fields


def said(*messages, failing=()):
    fleet = fleet_told(*messages)
    return [
        (CONDITIONS[each.condition].colour, each.text)
        for each in banner(fleet, assess_streams(fleet), failing)
    ]


def test_the_banner_is_green_when_everything_is_watched_and_well():
    assert said(LIVE, mum(notes=["working without a gyroscope"])) == [("good", "All quiet")]


@pytest.mark.parametrize(
    ("messages", "colour", "text"),
    [
        ([], "none", "Waiting for a device"),
        ([(STATUS, b"online", True), (*LIVE, True), mum()], "none", "Checking that home is running"),
        ([LIVE, mum(), (STATUS, b"")], "none", "Checking that home is running"),
        ([(HEALTH, {"streams": 3}), mum()], "none", "Waiting to hear from 2 more of the streams"),
        ([LIVE, mum(), (STATUS, b"offline")], "warn", "home has been offline"),
        (
            [LIVE, mum(state="fault", fault="hot", fault_code="past_limit", past_limit=["overheat"])],
            "bad",
            "Mum is still past a limit: overheat",
        ),
        (
            [LIVE, mum(state="fault", fault="no port", fault_code="unplugged")],
            "warn",
            "Mum's band has been unplugged",
        ),
        (
            [LIVE, mum(state="fault", fault="odd", fault_code="new_code")],
            "warn",
            "Mum has not been properly watched",
        ),
        ([LIVE, mum(state="fault")], "warn", "Mum has not been properly watched"),
        ([LIVE, mum(muted_until="later")], "warn", "Mum is muted"),
        ([LIVE, mum(muted_until="later", held=1)], "warn", "Mum is muted, with 1 alert held back,"),
        ([LIVE, mum(band_battery_low=True)], "warn", "Mum's band needs charging"),
        (
            [LIVE, mum(standing={"numbers": [0, 1], "offsets_mv": [-40, 0], "suspect": 0})],
            "warn",
            "Cell 0 of Mum still looks faulty",
        ),
        ([LIVE, mum(state="idle")], "none", "Mum's band has been silent"),
        ([LIVE, mum(state="learning", learning=0.5)], "busy", "Mum is still learning what is normal (50%)"),
        ([LIVE, mum(state="learning")], "busy", "Mum is still learning what is normal"),
        ([LIVE, mum(state="alarm")], "bad", "Mum has an alarm"),
        ([LIVE, mum(), (ALERT, alert(kind="help"))], "bad", "Call for help: home/wrist"),
        (
            [LIVE, mum(), (ALERT, alert(kind="blind", severity="warning", score=None))],
            "warn",
            "Not being watched: home/wrist",
        ),
    ],
)
def test_otherwise_it_says_what_is_amiss(messages, colour, text):
    assert said(*messages)[0] == (colour, text)


@pytest.mark.parametrize("ending", ["a new state", "time"])
def test_a_node_that_has_just_come_back_is_not_quiet_on_the_strength_of_its_old_state(ending):
    fleet = fleet_told(LIVE, mum(), (STATUS, b"offline"))
    fleet.apply(update(STATUS, b"online"), 100)
    assert banner(fleet, assess_streams(fleet))[0].text == "Mum is being checked"
    fleet.tick(111) if ending == "time" else fleet.apply(update(*mum()), 101)
    assert banner(fleet, assess_streams(fleet))[0].text == "All quiet"


@pytest.mark.parametrize(
    "messages",
    [
        [mum(**alarmed(alert())), (OUTCOME, record(alert()))],  # and the next state has not come
        [mum(state="fault", fault="hot", fault_code="past_limit")],  # which does not say what limit
    ],
)
def test_it_is_not_all_quiet_while_a_streams_own_state_says_otherwise(messages):
    assert [colour for colour, _ in said(LIVE, *messages)] in (["none"], ["warn"])


def test_without_the_broker_it_is_not_all_quiet():
    fleet = fleet_told(LIVE, mum())
    fleet.problem = "lost the broker"
    assert not banner(fleet, assess_streams(fleet))


def test_a_failing_phone_is_not_all_quiet():
    assert said(LIVE, mum(), failing=["URL 1"]) == [("warn", "Notifications are not reaching URL 1")]


def test_the_gravest_leads_and_hides_nothing_else():
    warning = ("edgefuse/home/a/state", alarmed(alert(kind="cell_fault", severity="warning")))
    runaway = ("edgefuse/home/z/state", alarmed(alert(kind="runaway")) | {"muted_until": "later"})
    assert said(LIVE, warning, runaway, mum(muted_until="later")) == [
        ("bad", "Runaway: home/z, and 1 more alarm"),
        ("warn", "home/z is muted"),
        ("warn", "Mum is muted"),
    ]


def test_more_than_a_few_streams_with_one_condition_are_counted():
    faults = [(f"edgefuse/home/s{number}/state", {"state": "fault"}) for number in range(4)]
    assert said(LIVE, *faults) == [("warn", "4 streams have a fault")]
