import numpy as np
import pytest

from firmware_bridge.signals import Numbered
from tests.edge.signals.battery.parts import COLUMN, Watched, calm, kinds, resting, single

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
    pack.monitor.mute(True)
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
    assert (alert.kind, alert.t) == ("runaway", t[9])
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


@pytest.mark.parametrize("clock", [1000, 1e6, 1e-3, 0, -1, np.nan, 1e18])
@pytest.mark.parametrize(
    ("channel", "value", "kind"), [("temp_max", 120, "runaway"), ("cell_max", 4.6, "overvoltage")]
)
def test_hard_limits_hold_with_any_clock(clock, channel, value, kind):
    samples, t = resting(30)
    samples[10:, COLUMN[channel]] = value
    assert kinds(Watched().feed(samples, t * clock)) == [(kind, "critical")]


def test_one_reading_past_a_heat_and_a_voltage_limit_needs_no_second():
    samples, t = resting(10)
    samples[-1, 4:6] = 1.995, 109
    assert kinds(Watched().feed(samples, t)) == [("runaway", "critical")]


@pytest.mark.parametrize(("period", "expected"), [(10, [("runaway", "critical")]), (600, [])])
def test_silence_confirms_the_last_reading_of_a_pack_that_reported_often(period, expected):
    pack = Watched()
    assert pack.feed(*resting(10, period, temp_max=[26] * 9 + [109])) == []
    pack.monitor.interrupt()
    assert kinds(pack.feed([], [])) == expected


def test_a_probe_that_dies_after_one_terrible_reading_confirms_it():
    (alert,) = Watched().feed(*resting(30, temp_max=[26] * 9 + [109] + [65535] * 20))
    assert "109 C" in alert.reason


@pytest.mark.parametrize("readings", [[76, 360, 360], [300, 300], [76, 255, 255], [1000, 1000]])
def test_no_temperature_is_too_high_to_believe(readings):
    cells, probes = calm(10 + len(readings))
    probes[10:, 0] = readings
    assert kinds(Watched().feed(*single(cells, probes)))[-1] == ("runaway", "critical")


@pytest.mark.parametrize("volts", [0.3, 0.05, 0.0, -0.4])
@pytest.mark.parametrize("total", [None, np.nan])
def test_a_dead_cell_is_critical(volts, total):
    cells, probes = calm(16)
    cells[10:, 6] = volts
    assert kinds(Watched().feed(*single(cells, probes, voltage=total))) == [("undervoltage", "critical")]


@pytest.mark.parametrize(
    ("family", "code"), [(0, 0), (0, 65.535), (0, np.nan), (1, 255), (1, -40), (1, 0), (1, np.nan)]
)
def test_an_input_that_stops_in_a_sound_pack_is_a_fault_until_it_is_back(family, code):
    inputs = calm(40)
    inputs[family][10:30, 1] = code
    samples, t, *singles = single(*inputs, voltage=60.3)
    pack = Watched()
    assert (
        pack.feed(samples[:30], t[:30], *(each._replace(values=each.values[:30]) for each in singles)) == []
    )
    assert f"{('cell', 'probe')[family]} 2, which used to report" in pack.monitor.status.fault.text
    assert (
        pack.feed(samples[30:], t[30:], *(each._replace(values=each.values[30:]) for each in singles)) == []
    )
    assert pack.monitor.status.fault is None


@pytest.mark.parametrize(
    ("chemistry", "rest", "channel", "inside", "past"),
    [
        ("lto", 2.3, "cell_max", 2.8, 3.0),
        ("lto", 1.6, "cell_min", 1.55, 1.35),
        ("sodium-ion", 3.9, "cell_max", 4.0, 4.2),
        ("sodium-ion", 1.6, "cell_min", 1.5, 1.25),
    ],
)
def test_lto_and_sodium_ion_have_limits_of_their_own(chemistry, rest, channel, inside, past):
    samples, t = resting(12, cell_max=rest, cell_min=rest, current=30)
    samples[:, COLUMN[channel]] = np.repeat([inside, past], 6)
    (alert,) = Watched(chemistry).feed(samples, t)
    assert (alert.severity, alert.t) == ("critical", t[7])


def test_an_owners_tighter_limit_warns_once_and_leaves_the_chemistrys():
    high = np.repeat([3.5, 3.7, 3.4, 3.7, 3.85], 40)
    pack = Watched("lfp", limits={"cell_max": 3.65})
    alerts = pack.feed(*resting(200, soc=100, cell_max=high, cell_min=3.4))
    assert kinds(alerts) == [("overvoltage", "warning"), ("overvoltage", "critical")]
    assert "your limit is 3.65 V" in alerts[0].reason


def test_an_owners_wider_limit_takes_the_chemistrys_place():
    pack = Watched(limits={"cell_max": 4.45, "charge_temp_min": -20})
    high = np.repeat([4.4, 4.5], 20)
    (alert,) = pack.feed(*resting(40, cell_max=high, cell_min=4.39, current=20, temp_max=-2, temp_min=-5))
    assert (alert.kind, alert.severity, alert.t) == ("overvoltage", "critical", 210)


def test_a_cool_probe_does_not_take_over_from_one_that_died_after_a_terrible_reading():
    cells, probes = calm(30)
    probes[9:, 0] = [109] + [np.nan] * 20
    (alert,) = Watched().feed(*single(cells, probes))
    assert (alert.severity, alert.reason[:19]) == ("critical", "probe 1 is at 109 C")


def test_a_bms_that_often_skips_readings_does_not_confirm_a_glitch_by_skipping():
    high = np.resize([3.78, 3.78, np.nan, np.nan, np.nan], 30)
    high[21:27] = [4.6] + [np.nan] * 4 + [3.78]
    assert Watched().feed(*resting(30, 30, cell_max=high)) == []


def test_a_reading_from_before_more_cells_were_heard_names_no_wrong_cell():
    pack = Watched()
    pack.feed(*resting(1, cell_max=4.6), Numbered((5, 6, 7), np.array([[3.77, 4.6, 3.77]])))
    samples, t = resting(1, cell_max=np.nan)
    pack.feed(samples, t + 10, Numbered((1, 2), np.full((1, 2), np.nan)))
    pack.monitor.interrupt()
    (alert,) = pack.feed([], [])
    assert (alert.kind, alert.cells) == ("overvoltage", ())
