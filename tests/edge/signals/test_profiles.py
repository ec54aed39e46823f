"""What the service counts on from every signal's monitor."""

import numpy as np
import pytest

from edge.core.engine import Engine
from edge.core.events import Alert, Held, Reading
from edge.core.model import Model
from edge.signals.profiles import PROFILES, SETTING_KEYS, open_monitor, profile_of
from edge.signals.recording import run_recording
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Block, Signal
from firmware_bridge.simulated.pack import demo_life
from firmware_bridge.simulated.wristband import simulate
from tests.toys import spike_model, worn


@pytest.fixture(scope="module", params=PROFILES)
def example(request, tmp_path_factory):
    """A way to open the signal's monitor, and a recording in which its model finds something."""
    if request.param == "wrist":
        model, settings = Model("wrist-fall"), {}
        block = simulate([("walking", 6), ("fall", 4), ("lying", 6)])
    elif request.param == "battery":
        life = demo_life()
        model, settings, block = Model("battery"), {"chemistry": life.chemistry}, life.block
    else:
        signal, path = Signal(request.param, ("a", "b"), ("", "")), tmp_path_factory.mktemp("m") / "m.onnx"
        model, settings = Model(spike_model(path, signal=signal)), {}
        block = Block(worn(10, spikes=[5])[:, :2], np.arange(250) / 25)
    assert profile_of(model.card) is PROFILES[request.param]

    def opened(extra=None, **options):
        return open_monitor(Engine(), model, settings | (extra or {}), **options)

    return opened, block


def told(monitor, blocks, kind=Alert):
    return [event for event in run_recording(monitor, blocks) if isinstance(event, kind)]


def moments(alerts):
    return [(alert.kind, alert.t) for alert in alerts]


def test_it_is_not_ready_until_it_has_judged_something(example):
    opened, block = example
    monitor = opened()
    monitor.push(block.rows(slice(0)))
    monitor.interrupt()
    assert (monitor.status.ready, monitor.engine.drain()) == (False, [])
    told(monitor, [block])
    assert monitor.status.ready
    assert monitor.take_peak() >= monitor.status.threshold
    assert monitor.take_peak() == 0


def test_its_alerts_are_of_declared_kinds_however_the_input_is_cut(example):
    opened, block = example
    monitor = opened()
    alerts = told(monitor, [block])
    assert alerts
    card = monitor.model.card
    assert {alert.kind for alert in alerts} <= {card.policy.kind, *profile_of(card).kinds}
    pieces = (block.rows(slice(start, start + 7)) for start in range(0, len(block.t), 7))
    assert moments(told(opened(), pieces)) == moments(alerts)


def test_a_mute_loses_nothing(example):
    opened, block = example
    monitor = opened()
    monitor.mute(True)
    events = list(run_recording(monitor, [block]))
    held = [event.alert for event in events if isinstance(event, Held)]
    urgent = [event for event in events if isinstance(event, Alert)]
    assert sorted(moments(held + urgent)) == sorted(moments(told(opened(), [block])))
    monitor.mute(False)
    assert held[-1] in [event for _, event in monitor.engine.drain()]


def test_every_window_gives_readings_and_no_alerts(example):
    opened, block = example
    events = told(opened(every_window=True), [block], Alert | Reading)
    assert {type(event) for event in events} == {Reading}


def test_a_snapshot_carries_what_was_learned(example):
    opened, block = example
    first, second = opened(), opened()
    told(first, [block])
    second.restore(first.snapshot())
    assert not first.status.unsaved
    assert second.status.learning == first.status.learning
    first.relearn()
    assert first.status.learning == opened().status.learning


def test_another_signals_key_is_an_error(example):
    opened, _ = example
    own = profile_of(opened().model.card).settings.__struct_fields__
    for key in SETTING_KEYS.keys() - own:
        with pytest.raises(UserError, match=f"{key} does nothing"):
            opened({key: 1})
    with pytest.raises(UserError, match="did you mean 'sensitivity'"):
        opened({"sensitivty": "normal"})
