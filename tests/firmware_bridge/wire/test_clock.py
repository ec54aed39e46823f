import numpy as np
import pytest

from firmware_bridge.wire.clock import Clock


def times(stamps, tick=1e-3):
    rows = np.column_stack((stamps, stamps)).astype(float)
    _, t, dropped = Clock(tick, 25).place(rows)
    return np.round(t - t[0], 6).tolist(), dropped


@pytest.mark.parametrize(("bits", "tick"), [(16, 1e-3), (32, 1e-3), (32, 1e-6)])
def test_a_counter_wraps_without_a_gap(bits, tick):
    stamps = (np.arange(-2, 2) * round(0.04 / tick)) % (1 << bits)
    assert times(stamps, tick) == ([0, 0.04, 0.08, 0.12], 0)


def test_a_signed_counter_wraps_too():
    assert times([2**31 - 30, -(2**31) + 10]) == ([0, 0.04], 0)


def test_a_restart_is_a_gap_forward():
    t, _ = times([9000, 9040, 500, 540, 580])
    assert np.diff(t) == pytest.approx([0.04, 1, 0.04, 0.04], abs=0.003)


def test_a_real_gap_is_kept():
    assert times([0, 40, 7040, 7080]) == ([0, 0.04, 7.04, 7.08], 0)


@pytest.mark.parametrize("damaged", [908, 90_800])
def test_one_damaged_stamp_costs_only_its_row(damaged):
    assert times([9000, 9040, damaged, 9120]) == ([0, 0.04, 0.12], 1)
