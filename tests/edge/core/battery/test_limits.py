import numpy as np
import pytest

from tests.edge.core.battery.parts import COLUMN, Watched, kinds, resting

BREACHES = [
    ("lfp", "cell_max", 3.9, "overvoltage"),
    ("nmc", "cell_max", 4.4, "overvoltage"),
    ("nmc", "cell_min", 2.3, "undervoltage"),
    ("lfp", "cell_min", 0.3, "undervoltage"),
    ("nmc", "temp_max", 65, "overheat"),
    ("lfp", "temp_max", 110, "runaway"),
]


@pytest.mark.parametrize(("chemistry", "channel", "value", "kind"), BREACHES)
def test_a_breach_is_one_critical_alert_at_its_second_reading_though_learning_and_muted(
    chemistry, channel, value, kind
):
    samples, t = resting(200, chemistry=chemistry)
    samples[20:, COLUMN[channel]] = value
    pack = Watched(chemistry)
    pack.monitor.muted = True
    (alert,) = pack.feed(samples, t)
    assert (alert.kind, alert.severity, alert.t, alert.score) == (kind, "critical", t[21], None)
    assert f"{value:g}" in alert.reason
    assert alert.clip.samples[-1, COLUMN[channel]] == value
    assert pack.restarted().feed(samples[20:], t[20:]) == []


@pytest.mark.parametrize(("chemistry", "channel", "value", "kind"), BREACHES)
@pytest.mark.parametrize("echo", [0, 0.01])
def test_one_wild_reading_is_no_alert_even_when_delivered_twice(chemistry, channel, value, kind, echo):
    samples, t = resting(60, period=1, chemistry=chemistry)
    samples[20, COLUMN[channel]] = value
    assert (
        Watched(chemistry).feed(np.insert(samples, 21, samples[20], 0), np.insert(t, 21, t[20] + echo)) == []
    )


@pytest.mark.parametrize("code", [np.nan, np.inf, -np.inf, 0, -40, 255, 215, 65535, 1e300])
@pytest.mark.parametrize("channel", COLUMN)
def test_no_reading_codes_are_no_alert(channel, code):
    samples, t = resting(120, current=20)
    samples[20:80, COLUMN[channel]] = code
    assert Watched().feed(samples, t) == []


@pytest.mark.parametrize(("chemistry", "high", "low"), [("lfp", 3.70, 3.45), ("nmc", 4.29, 4.26)])
def test_a_full_healthy_pack_is_inside_the_limits(chemistry, high, low):
    assert Watched(chemistry).feed(*resting(300, soc=100, current=5, cell_max=high, cell_min=low)) == []


def test_missing_readings_neither_confirm_nor_cancel_a_breach():
    readings = [26, 26, 70, np.nan, np.nan, 70]
    (alert,) = Watched().feed(*resting(6, temp_max=readings))
    assert alert.t == 50


def test_a_runaway_that_kills_the_bms_at_once_is_reported():
    samples, t = resting(12)
    samples[9, 4:6] = 1.9, 109
    samples[10:] = 0, 800, 0, 0, 0, -40, -40
    (alert,) = Watched().feed(samples, t)
    assert (alert.kind, alert.t) == ("runaway", t[10])
    assert "109 C" in alert.reason
    assert "1.900 V" in alert.reason


@pytest.mark.parametrize("period", [1, 10, 30])
def test_fast_heating_is_a_runaway_before_the_temperature_limit(period):
    seconds = np.arange(0, 600, period)
    hot = (26 + np.maximum(seconds - 120, 0) / 6).round()
    (alert,) = Watched().feed(*resting(len(hot), period, temp_max=hot))
    assert alert.kind == "runaway"
    assert alert.t <= 180


@pytest.mark.parametrize(("current", "expected"), [(160, []), (0, [("runaway", "critical")])])
def test_a_hard_charge_explains_six_degrees_a_minute(current, expected):
    hot = (2 * (30 + np.minimum(np.arange(300), 120) / 10)).round() / 2
    assert (
        kinds(Watched().feed(*resting(300, 1, temp_max=hot, temp_min=hot - 2, current=current))) == expected
    )


def test_flickering_and_waking_probes_are_not_heating():
    hot = np.r_[0, 0, 0, 31, 32, 31, 32, 5, 32, 33, np.resize([32, 33], 290)]
    assert Watched().feed(*resting(300, 1, temp_max=hot)) == []


def test_a_graver_event_and_a_later_one_are_not_hidden():
    hot = np.repeat([55, 61, 59, 61, 95, 30, 61], 40)
    alerts = Watched().feed(*resting(len(hot), temp_max=hot))
    assert [alert.kind for alert in alerts] == ["overheat", "runaway", "overheat"]


@pytest.mark.parametrize(
    ("current", "expected"),
    [(20, [("cold_charge", "warning")]), (-20, []), (np.resize([30, 30, 30, -40], 100), [])],
)
def test_only_a_lasting_charge_below_freezing_warns(current, expected):
    assert kinds(Watched().feed(*resting(100, current=current, temp_max=-2, temp_min=-5))) == expected


def test_a_pack_that_was_never_cool_may_be_in_fahrenheit():
    (alert,) = Watched().feed(*resting(10, temp_max=78, temp_min=75))
    assert "Fahrenheit" in alert.reason
