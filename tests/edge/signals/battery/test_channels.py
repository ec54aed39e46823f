import numpy as np
import pytest

from firmware_bridge.signals import Block
from tests.edge.signals.battery.parts import COLUMN, Watched, calm, charges, kinds, resting, single


@pytest.mark.parametrize(
    ("channels", "factor", "words"),
    [
        (["cell_max", "cell_min"], 1000, "millivolts"),
        (["cell_max", "cell_min"], 0.1, "cell_max reads"),
        (["soc"], 0.01, "fraction"),
        (["soc"], 10, "soc reads"),
        (["current"], 1000, "current reads 50000"),
        (["current"], 0.001, "no current flows"),
        (["current"], -1, "sign"),
        (["temp_max", "temp_min"], 10, "temp_max reads 270"),
    ],
)
def test_a_wrong_unit_is_a_fault_that_says_so_and_clears(channels, factor, words):
    samples, t = charges(2)
    samples[:, [COLUMN[name] for name in channels]] *= factor
    pack = Watched()
    assert pack.feed(samples, t) == []
    assert words in pack.monitor.status.fault.text
    assert pack.monitor.status.fault.blinding
    assert pack.feed(*charges(1, first_day=2)) == []
    assert pack.monitor.status.fault is None


@pytest.mark.parametrize("pair", [[3, 4], [5, 6]])
def test_swapped_columns_are_a_fault(pair):
    samples, t = charges(1)
    samples[:, pair] = samples[:, pair[::-1]]
    pack = Watched()
    pack.feed(samples, t)
    assert "swap" in pack.monitor.status.fault.text


def test_a_wrong_sign_is_not_learned():
    samples, t = charges(4)
    samples[:, COLUMN["soc"]] = 110 - samples[:, COLUMN["soc"]]  # a discharge that passes for a charge
    pack = Watched()
    pack.feed(samples, t)
    assert "sign" in pack.monitor.status.fault.text
    assert pack.monitor.status.learning == 0
    assert not pack.monitor._state.any()


def test_a_gauge_that_corrects_itself_at_rest_is_no_wrong_sign():
    pack = Watched()
    pack.feed(*charges(1))
    samples, t = resting(200, current=-0.6, soc=np.linspace(60, 70, 200).round())
    pack.feed(samples, t + 4000)
    assert pack.monitor.status.fault is None


def test_lfp_cells_under_the_nmc_setting_are_a_fault():
    pack = Watched("nmc")
    pack.feed(*charges(1, chemistry="lfp"))
    assert '"lfp"' in pack.monitor.status.fault.text


def test_frozen_cell_readings_are_a_fault():
    samples, t = charges(1)
    samples[:, 3:5] = 3.81, 3.8
    pack = Watched()
    pack.feed(samples, t)
    assert "stay the same" in pack.monitor.status.fault.text


@pytest.mark.parametrize("channel", ["current", "soc", "cell_max", "cell_min"])
@pytest.mark.parametrize("start", [0, 30])
def test_a_needed_channel_with_nothing_usable_is_a_fault(channel, start):
    samples, t = resting(100)
    samples[start:, COLUMN[channel]] = 65535
    pack = Watched()
    pack.feed(samples, t)
    assert f"no usable reading of {channel};" in pack.monitor.status.fault.text
    assert not pack.monitor.status.fault.blinding


def test_probes_that_stop_are_a_fault():
    samples, t = resting(100)
    samples[30:, 5:] = np.nan
    pack = Watched()
    pack.feed(samples, t)
    assert "temp_max, temp_min" in pack.monitor.status.fault.text


@pytest.mark.parametrize("absent", [[0], [5, 6]])
def test_a_pack_without_its_total_voltage_or_probes_is_judged(absent):
    samples, t = charges(9, volts=[0] * 6 + [0.03] * 3)
    samples[:, absent] = np.nan
    pack = Watched()
    assert kinds(pack.feed(samples, t)) == [("cell_spread", "warning")]
    assert pack.monitor.status.fault is None


def test_sparse_good_readings_are_judged():
    samples, t = charges(9, volts=[0] * 6 + [0.03] * 3, period=10)
    rng = np.random.default_rng(0)
    samples[rng.random(len(t)) < 0.85, 3:5] = 65535
    for channel in (1, 2, 5, 6):
        samples[rng.random(len(t)) < 0.5, channel] = np.nan
    pack = Watched()
    assert kinds(pack.feed(samples, t)) == [("cell_spread", "warning")]
    assert pack.monitor.status.fault is None


@pytest.mark.parametrize("factor", [1000, 0])
def test_times_that_let_no_window_fill_are_a_fault(factor):
    samples, t = charges(1)
    pack = Watched()
    pack.feed(samples, t * factor)
    assert "t in seconds" in pack.monitor.status.fault.text
    pack.feed(*charges(1, first_day=100))
    assert pack.monitor.status.fault is None


def test_a_pack_whose_rows_fill_no_window_is_a_fault():
    pack = Watched()
    pack.feed(*resting(130, period=3600))
    assert "too few rows" in pack.monitor.status.fault.text


@pytest.mark.parametrize("restart", [False, True])
def test_single_cells_that_all_stop_are_a_fault_until_relearn(restart):
    samples, t, cells, temps = single(*calm(120))
    pack, block = Watched(), Block(samples, t, cells, temps)
    pack.watch(block.rows(slice(40)))
    pack = pack.restarted() if restart else pack
    pack.feed(samples[40:80], t[40:80])
    assert "cell 1 and 15 more" in pack.monitor.status.fault.text
    pack.monitor.relearn()
    pack.feed(samples[80:], t[80:])
    assert pack.monitor.status.fault is None
