import numpy as np
import pytest

from tests.edge.signals.battery.parts import DAY, Watched, charges, kinds


def learned(chemistry="nmc"):
    pack = Watched(chemistry)
    assert pack.feed(*charges(5, chemistry=chemistry, first_day=-5)) == []
    assert pack.monitor.status.learning is None
    return pack


@pytest.mark.parametrize(
    ("chemistry", "extra", "kind", "words"),
    [
        ("nmc", {"volts": 0.025}, "cell_spread", "mV more than this pack's usual 15 mV"),
        ("lfp", {"volts": 0.040}, "cell_spread", "mV more than this pack's usual 15 mV"),
        ("nmc", {"degrees": 6}, "temperature_spread", "6 C more than this pack's usual 2 C"),
    ],
)
def test_a_lasting_fault_is_one_alert_within_three_charges(chemistry, extra, kind, words):
    pack = learned(chemistry)
    (alert,) = pack.feed(*charges(12, chemistry=chemistry, **extra))
    assert (alert.kind, alert.severity) == (kind, "warning")
    assert alert.t < 3 * DAY
    assert words in alert.reason
    assert alert.score >= alert.threshold
    assert sum(vote.weight for vote in alert.members) == pytest.approx(1, abs=1e-4)
    assert alert.clip.t[-1] == alert.t
    assert pack.restarted().feed(*charges(4, chemistry=chemistry, **extra)) == []


def test_a_wide_but_steady_pack_and_one_odd_charge_are_no_fault():
    assert Watched().feed(*charges(12, volts=[0.07] * 8 + [0.09] + [0.07] * 3, degrees=5)) == []


def test_a_fault_that_takes_months_is_not_learned():
    (alert,) = learned().feed(*charges(100, volts=np.linspace(0, 0.025, 100), minutes=20))
    assert alert.kind == "cell_spread"


def test_a_fault_is_not_learned_through_conditions_that_are_new():
    samples, t = charges(22, volts=np.linspace(0, 0.027, 22))
    samples[:, 1] *= 1 + t // DAY % 2 * t / DAY / 8  # every other charge is faster than any before
    assert kinds(learned().feed(samples, t)) == [("cell_spread", "warning")]


def test_a_second_fault_and_a_graver_one_are_told():
    alerts = learned().feed(
        *charges(12, volts=np.repeat([0.03, 0.03, 0.15], 4), degrees=np.repeat([0, 7, 7], 4))
    )
    assert kinds(alerts) == [
        ("cell_spread", "warning"),
        ("temperature_spread", "warning"),
        ("cell_spread", "critical"),
    ]


@pytest.mark.parametrize(("pause", "count"), [(2, 1), (8, 2)])
def test_a_fault_is_a_new_event_only_after_many_clean_charges(pause, count):
    volts = [0.03] * 3 + [0] * pause + [0.03] * 3
    assert len(learned().feed(*charges(len(volts), volts=volts))) == count


@pytest.mark.parametrize(("chemistry", "volts"), [("nmc", 0.15), ("lfp", 0.11)])
def test_a_pack_that_starts_out_of_balance_gets_a_warning_and_no_baseline(chemistry, volts):
    pack = Watched(chemistry)
    (alert,) = pack.feed(*charges(8, volts=volts, chemistry=chemistry))
    assert (alert.kind, alert.severity, alert.score) == ("imbalance", "warning", None)
    assert alert.t < 900
    assert pack.monitor.status.learning == 0


def test_a_mute_holds_an_alert_until_it_ends():
    pack = learned()
    pack.monitor.mute(True)
    assert pack.feed(*charges(4, volts=0.03)) == []
    samples, t = charges(1, volts=0.03, first_day=4)
    pack.monitor.mute(False)
    assert kinds(pack.feed(samples[:1], t[:1])) == [("cell_spread", "warning")]
    assert pack.feed(samples[1:], t[1:]) == []


def test_relearning_takes_the_pack_as_it_now_is():
    pack = learned()
    assert pack.feed(*charges(3, volts=0.03))
    pack.monitor.relearn()
    assert (pack.monitor.status.learning, pack.monitor.status.unsaved) == (0, True)
    assert pack.feed(*charges(6, volts=0.03, first_day=3)) == []
    assert kinds(pack.feed(*charges(3, volts=0.06, first_day=9))) == [("cell_spread", "warning")]


@pytest.mark.parametrize("gauge_error", [0, -12, -25])
def test_the_top_of_an_lfp_charge_is_no_fault_wherever_the_gauge_puts_it(gauge_error):
    samples, t = charges(6, chemistry="lfp", minutes=120)
    minutes = t % DAY / 60
    samples[:, 2] = (70 + gauge_error + minutes / 4).round()
    samples[:, 3] += 0.03 + 0.2 * np.clip((minutes - 70) / 30, 0, 1) ** 2  # then it is held there
    samples[:, 4] += 0.03
    assert learned("lfp").feed(samples, t) == []


@pytest.mark.parametrize("volts", [0.06, 0.1, 0.3])
def test_a_large_step_is_one_alert_in_its_first_charge(volts):
    (alert,) = learned().feed(*charges(6, volts=volts))
    assert alert.t < DAY
