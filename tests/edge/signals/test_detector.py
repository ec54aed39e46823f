import doctest
from pathlib import Path

import numpy as np
import pytest

from edge import Detector
from edge.core.card import Gate, Level, Policy
from edge.core.engine import BATCH, Engine
from edge.core.model import Model
from edge.signals.profiles import open_monitor
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Block, Signal
from tests.toys import spike_model, worn


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return Model(spike_model(tmp_path_factory.mktemp("model") / "spike.onnx"))


def times(events):
    return [event.t for event in events]


def test_one_alert_for_each_event_with_the_members_votes(model):
    first, second = Detector(model).push(worn(30, spikes=[5, 6, 20]))
    assert (first.kind, first.t, second.t) == ("fall", 5.16, 20.36)
    probabilities = 1 / (1 + np.exp([-1, -2]))
    assert [vote.probability for vote in first.members] == pytest.approx(probabilities)
    assert [vote.weight for vote in first.members] == [0.5, 0.5]
    assert first.score == pytest.approx(probabilities.mean())
    assert first.reason.startswith("impact of 2.7 g")


def test_times_are_the_streams_own(model):
    samples = worn(10, spikes=[5], rate=100)
    assert times(Detector(model).push(samples, t=1000 + np.arange(1000) / 100)) == [1005.16]
    assert times(Detector(model, rate=100).push(samples)) == [5.16]
    assert times(Detector(model, rate=100).push(samples, t=1000)) == [1005.16]


def test_an_alerts_clip_raises_the_same_alert_again(model):
    (alert,) = Detector(model).push(worn(30, spikes=[20]))
    assert Detector(model).push(*alert.clip) == [alert]


def test_no_window_spans_a_gap(model):
    t = np.r_[np.arange(100), np.arange(500, 600)] / 25
    readings = Detector(model, every_window=True).push(worn(8), t)
    assert [t for t in times(readings) if t > 4] == pytest.approx(21.96 + 0.4 * np.arange(6))


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_a_row_that_is_no_reading_is_bridged(model, value):
    samples = worn(10, spikes=[5])
    samples[60, 0] = value
    assert times(Detector(model).push(samples, np.arange(250) / 25)) == [5.16]


def test_sensitivity_picks_a_threshold(model):
    assert not Detector(model, sensitivity="strict").push(worn(10, spikes=[5]))
    with pytest.raises(UserError, match="did you mean 'strict'"):
        Detector(model, sensitivity="stric")


def test_confirmation_needs_windows_in_a_row(tmp_path):
    policy = Policy(kind="fall", levels={"normal": Level(0.5)}, confirm=3)
    path = spike_model(tmp_path / "m.onnx", window=10, policy=policy)
    assert times(Detector(path).push(worn(20, spikes=[2.1, 2.5, 3.3, 10.1, 10.5, 10.9]))) == [11.16]


def test_a_model_without_a_policy_reports_changes_of_class(tmp_path):
    events = Detector(spike_model(tmp_path / "m.onnx", policy=None)).push(worn(12, spikes=[5]))
    assert [(event.t, event.label) for event in events] == [
        (1.96, "normal"),
        (5.16, "fall"),
        (7.16, "normal"),
    ]


def test_any_named_channels_get_a_reason(tmp_path):
    pump = Signal("custom", ("pressure", "flow"), ("bar", ""))
    (alert,) = Detector(spike_model(tmp_path / "m.onnx", signal=pump)).push(worn(10, spikes=[5])[:, :2])
    assert alert.reason.startswith("pressure reached 2.5 bar")


@pytest.mark.parametrize(("samples", "t"), [(np.zeros((5, 5)), None), (np.zeros((5, 6)), [0, 1])])
def test_input_of_the_wrong_shape_is_named(model, samples, t):
    with pytest.raises(UserError, match="rows"):
        Detector(model).push(samples, t)


def test_a_gate_says_when_waking_is_needed(tmp_path):
    detector = Detector(spike_model(tmp_path / "m.onnx", gate=Gate(start=10, stop=20, floor=1.5)))
    samples = worn(10, spikes=[4.9])
    detector.push(samples[:100])
    assert detector.monitor.seconds_until_due() == 1.6
    assert not detector.push(samples[100:145])
    assert detector.monitor.seconds_until_due() == pytest.approx(15 / 25)
    assert times(detector.push(samples[145:160])) == [6.36]


def test_streams_share_calls_and_keep_their_own_alerts(model, monkeypatch):
    engine, sizes, run = Engine(), [], model.run
    monkeypatch.setattr(model, "run", lambda inputs: sizes.append(len(inputs["windows"])) or run(inputs))
    monitors = [open_monitor(engine, model) for _ in range(40)]
    for index, monitor in enumerate(monitors):
        monitor.push(Block(worn(2, spikes=[1] if index % 13 == 0 else [])))
    assert [monitors.index(monitor) for monitor, _ in engine.drain()] == [0, 13, 26, 39]
    assert sizes == [BATCH, 8]


def test_a_swap_keeps_the_samples_and_the_event_in_progress(model, tmp_path):
    detector, samples = Detector(model), worn(20, spikes=[5, 12])
    samples[300:302, 0] = 1.8  # only the new model minds this one
    assert times(detector.push(samples[:135])) == [5.16]
    detector.monitor.swap(Model(spike_model(tmp_path / "m.onnx", limit=1.5, window=75, name="new")))
    assert [(alert.t, alert.model) for alert in detector.push(samples[135:])] == [(12.36, "new")]
    with pytest.raises(UserError, match="restart"):
        detector.monitor.swap(Model(spike_model(tmp_path / "m.onnx", rate=50.0)))


def test_the_manuals_example_runs():
    outcome = doctest.testfile(str(Path(__file__).parents[3] / "docs/architecture.md"), module_relative=False)
    assert (outcome.failed, outcome.attempted > 0) == (0, True)
