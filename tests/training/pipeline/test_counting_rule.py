import numpy as np
import pytest

from edge.core.card import Card, Gate, Level, Policy
from firmware_bridge.signals import Block
from tests.training.samples import PUMP, recording
from training.datasets.recording import Span
from training.pipeline.counting import Timeline
from training.pipeline.figures import Figures, intervals
from training.pipeline.task import HOUR, Goal, Period
from training.pipeline.thresholds import Sweep
from training.pipeline.windows import Windows
from training.tasks.channels import ChannelTask

CARD = Card(
    name="toy",
    signal="custom",
    channels=("x",),
    units=("",),
    rate=1,
    window=4,
    hop=1,
    classes=("normal", "fall"),
    members=(),
    fusion="mean",
    policy=Policy(kind="fall", levels={"normal": Level(0.5)}),
    gate=Gate(start=0, stop=1, floor=0),
)
T = np.arange(3601.0)
AN_HOUR = Block(np.zeros((len(T), 1)), T)
PEOPLE = [
    recording(AN_HOUR, [Span(0, 300, "fall", 100), Span(499, 502, "fall", 500)]),
    recording(AN_HOUR, group="b", unlabelled=((3000, 3600),)),
]


class TwoKinds(ChannelTask):
    periods = {"": HOUR, "b": Period(24, "a day")}  # noqa: RUF012

    def kind_of(self, recording):
        return "b" if recording.group == "b" else ""


TIMELINE = Timeline(TwoKinds(Goal(PUMP)), CARD, PEOPLE)


def tally(*alarms):
    return TIMELINE.match(alarms)


def sweep(first, second=(), share=1.0):
    scores = np.zeros((2, len(T), 2))
    for row, highs in enumerate((first, second)):
        for at, score in dict(highs).items():
            scores[row, at, 1] = score
    numbers = np.repeat([0, 1], len(T))
    return Sweep(TIMELINE, Windows(numbers, np.tile(T, 2), numbers, {"scores": scores.reshape(-1, 2)}), share)


def test_an_alert_finds_an_event_only_near_its_impact_however_loose_the_label():
    counted = tally((0, 6, 6), (0, 103, 103), (0, 105, 105), (0, 507, 507), (1, 10, 10), (1, 3100, 3100))
    assert counted.delays == pytest.approx([3, np.nan], nan_ok=True)
    assert counted.counts == pytest.approx(np.array([[2, 1, 2, 1 - 14 / 3600, 0, 0], [0, 0, 1, 5 / 6, 0, 1]]))
    assert Figures.of(counted.counts).f1 == pytest.approx(2 / 6)


def test_an_alarm_that_outlasts_its_event_is_normal_time_in_alarm():
    assert tally((0, 101, 1000), (0, 900, 950)).counts[0, 4] * 3600 == pytest.approx(1000 - 106 - 7)


def test_the_threshold_keeps_each_budget():
    first = {103: 0.99, 503: 0.65, 1000: 0.8, 2000: 0.7, 3000: 0.6}
    assert 0.6 < sweep(first).for_budgets({"": 1.7}) < 0.65
    assert 0.8 < sweep(first).for_budgets({"": 0.1}) < 0.99
    assert 0.9 < sweep(first, {50: 0.9}).for_budgets({"": 0.1}, use_events=False) < 0.91
    assert 0.6 < sweep(first, {50: 0.9}).for_budgets({"": 3.1, "b": 60}) < 0.65
    assert 0.9 < sweep(first, {50: 0.9}).for_budgets({"": 3.1, "b": 2}) < 0.99


def test_one_endless_alarm_breaks_a_budget_that_allows_several():
    endless = dict.fromkeys(range(100, 2900), 0.8)
    assert sweep({}, endless).costs(0.8).false_alarms == 1
    assert sweep({}, endless).for_budgets({"": 3}) > 0.8


def test_no_errors_is_not_certainty():
    (low, high), (fewest, most) = intervals([Figures(2, 2, 0, 1.0), Figures(0, 0, 0, 1.0)])
    assert (low, high, fewest, most) == pytest.approx((0.158, 1, 0, 3.689 / 2), abs=1e-3)
