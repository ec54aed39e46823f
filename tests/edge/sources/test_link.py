"""The links' state machines, with the time passed in."""

import numpy as np
import pytest

from edge.core.events import Fault
from edge.sources.band import Band
from edge.sources.link import FixedRateLink, IntermittentLink, Tally
from firmware_bridge.signals import Block
from firmware_bridge.wire.decoder import BandStatus

GONE = Fault("unplugged", "it has gone")


class Counter:
    interruptions = 0

    def push(self, block):
        pass

    def interrupt(self):
        self.interruptions += 1


class Device:
    """Speaks and is checked once a second. Each method returns every second's fault code."""

    def __init__(self, kind, setting):
        self.link = kind(Counter(), setting, 0.0)
        self.now, self.tally = 0.0, Tally()

    def send(self, seconds, rows=25, bad=0, clock=None):
        codes = []
        for _ in range(seconds):
            self.now += 1
            if rows:
                t = clock and clock * (self.now + np.arange(rows) / rows)
                self.link.take(Block(np.zeros((rows, 6)), t), self.now)
            if rows or bad:
                self.tally = Tally(self.tally.good + rows, self.tally.bad + bad, self.now, f"{self.now}")
            self.link.check(self.tally, self.now)
            codes.append(self.link.fault and self.link.fault.code)
        return codes

    def wait(self, seconds):
        return self.send(seconds, rows=0)


@pytest.fixture
def band():
    return Device(FixedRateLink, 25)


@pytest.fixture
def pack():
    return Device(IntermittentLink, 600)


def test_silence_is_a_fault_after_three_seconds_and_ends_the_signal_once(band):
    assert band.send(10) == [None] * 10
    assert band.wait(6) == [None] * 3 + ["no_data"] * 3
    assert (band.link.silent, band.link.sink.interruptions) == (True, 0)
    band.wait(60)
    assert band.link.sink.interruptions == 1
    assert band.send(10) == [None] * 10


def test_a_device_that_never_speaks_is_at_fault(band):
    assert band.wait(4)[-1] == "no_data"
    assert not band.link.started


@pytest.mark.parametrize(
    ("sending", "code"),
    [
        ({"rows": 50}, "wrong_rate"),
        ({"rows": 15}, "wrong_rate"),
        ({"clock": 1000}, "wrong_clock"),
        ({"clock": 0.5}, "wrong_clock"),
        ({"bad": 40}, "unreadable"),
        ({"rows": 0, "bad": 5}, "unreadable"),
    ],
)
def test_each_trouble_has_its_code_and_keeps_its_first_text(band, sending, code):
    assert band.send(8, **sending)[-1] == code
    first = band.link.fault
    band.send(10, **sending)
    assert band.link.fault == first


@pytest.mark.parametrize("seed", range(20))
def test_blocks_of_seconds_that_come_late_by_turns_are_no_wrong_clock(seed):
    """As from a Polar, where a row is whole only once both sensors have filled the frame that holds it."""
    link, sent = FixedRateLink(Counter(), 52, 0.0), 0
    frame_ends = np.random.default_rng(seed).uniform(1.2, 2.8, (2, 100)).cumsum(axis=1)
    for now in np.sort(frame_ends, axis=None)[:150]:
        whole = int(52 * np.where(frame_ends <= now, frame_ends, 0).max(axis=1).min())
        if whole > sent:
            link.take(Block(np.zeros((whole - sent, 6)), np.arange(sent, whole) / 52), now, as_sent=False)
            link.check(Tally(sent := whole, 0, now), now)
            assert link.fault is None


def test_a_band_that_keeps_its_samples_may_begin_by_catching_up(band):
    band.link.pace.expect_backlog()
    assert band.send(12, clock=4) == [None] * 12
    assert band.send(20, clock=4)[-1] == "wrong_clock"


def test_a_band_that_says_it_is_behind_is_at_fault_while_it_sends(band):
    band.link.band = Band(print)
    for behind, code in ((True, "behind"), (False, None), (True, "behind")):
        band.link.band.hear(BandStatus(0, 0, 0, behind=behind))
        assert band.send(5, clock=1) == [code] * 5
    assert band.wait(5)[-1] == "no_data"


def test_one_odd_period_is_only_a_doubt(band):
    band.send(4)
    assert band.send(3, rows=50) == [None] * 3
    assert band.link.pace.doubtful
    assert band.send(6) == [None] * 6
    assert not band.link.pace.doubtful


def test_a_lost_link_interrupts_at_once_and_mends_with_the_next_sample(band):
    band.send(5)
    band.link.lose(GONE)
    assert (band.link.fault, band.link.sink.interruptions) == (GONE, 1)
    assert band.wait(1) == ["unplugged"]
    assert band.send(1) == [None]


@pytest.mark.parametrize("kind", [FixedRateLink, IntermittentLink])
def test_a_cause_that_the_source_knows_outweighs_silence(kind):
    link = kind(Counter(), 25, 0.0)
    link.check(Tally(), 1000, GONE)
    assert link.fault == GONE
    link.check(Tally(), 1001)
    assert link.silent


def test_a_pack_turns_idle_and_is_at_fault_only_past_its_time_out(pack):
    pack.send(1, rows=1)
    assert (set(pack.wait(120)), pack.link.idle) == ({None}, False)
    assert (set(pack.wait(480)), pack.link.idle, pack.link.sink.interruptions) == ({None}, True, 1)
    assert pack.wait(1) == ["no_data"]
    assert (pack.send(1, rows=1), pack.link.idle) == ([None], False)


@pytest.mark.parametrize(("known", "code"), [(False, "no_data"), (True, None)])
def test_a_pack_that_was_never_heard_gets_no_time_out(pack, known, code):
    pack.link.known = known
    assert pack.wait(121)[-1] == code


def test_a_pack_that_turns_to_garbage_is_never_merely_idle(pack):
    pack.send(1, rows=1)
    assert pack.send(122, rows=0, bad=1)[-1] == "unreadable"
