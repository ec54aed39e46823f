"""Packs that send each cell, from the simulator of home packs. Every fault is in cell 7."""

import re
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import pytest

from edge.core.model import Model
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Block, Numbered
from firmware_bridge.simulated.pack_storage import CellFault, simulate_storage
from tests.edge.signals.battery.parts import DAY, Watched, calm, kinds, single

ONSET = 7


@cache
def life(cause=None, size=0.0, days=10, chemistry="lfp", **options):
    fault = CellFault(cause, size, ONSET) if cause else None
    return simulate_storage(11, chemistry, days=days, fault=fault, **{"period": 300} | options)


@pytest.mark.parametrize(
    ("cause", "size", "within", "options", "cells", "words"),
    [
        ("self_discharge", 0.2, 7, {}, (7,), r"cell 7 is losing (about 0\.[1-3]|at least 0\.\d+) A more"),
        ("self_discharge", 0.2, 14, {"balancer": 2}, (7,), r"cell 7 is losing about 0\.[1-3] A more"),
        ("resistance", 0.0005, 3, {}, (7,), "mOhm more resistance than the others; check its busbar"),
        ("sense_wire", 0.04, 1, {}, (7, 8), "check the sense wire between them"),
        ("sense_wire", 0.04, 1, {"use": "float"}, (7, 8), "check the sense wire between them"),
    ],
)
def test_a_fault_is_told_in_time_with_its_cell_and_cause(cause, size, within, options, cells, words):
    alerts = Watched("lfp").watch(life(cause, size, ONSET + within, **options))
    assert alerts[0].t > ONSET * DAY
    assert {(alert.cells, alert.severity) for alert in alerts} == {(cells, "warning")}
    assert {alert.cause for alert in alerts} - {None} == {cause}
    first = next(alert for alert in alerts if alert.cause)
    assert re.search(words, first.reason)
    assert first.score >= first.threshold
    assert first.standing.suspect in cells
    assert len(first.standing.offsets_mv) == first.clip.cells.values.shape[1] == 16


@pytest.mark.parametrize("chemistry", ["nmc", "lto", "sodium-ion"])
def test_a_leak_on_a_sloping_curve_is_told_again_as_it_worsens_until_it_is_critical(chemistry):
    alerts = Watched(chemistry).watch(life("self_discharge", 0.4, 16, chemistry, period=600))
    assert {alert.cells for alert in alerts} == {(7,)}
    assert (alerts[0].severity, alerts[-1].severity) == ("warning", "critical")
    assert alerts[-1].cause == "self_discharge"
    assert len(alerts) <= 5
    trend = alerts[-1].standing.trend
    assert (trend.unit, trend.days[-1]) == ("mV", 0)
    assert trend.values[-1] > trend.values[0] + 50


def test_a_cell_that_has_always_lagged_a_little_is_no_leak():
    """This pack's first charge barely reaches the knee, where cell 10's lag looks smaller than it is."""
    assert Watched("lfp").watch(simulate_storage(6_000_005, days=19, period=300)) == []


def test_lost_capacity_is_told_from_a_leak():
    alerts = Watched("nmc").watch(life("capacity", 0.25, 14, "nmc", use="tariff"))
    assert {alert.cells for alert in alerts} == {(7,)}
    assert {alert.cause for alert in alerts} - {None} == {"capacity"}


@pytest.mark.parametrize(
    "options",
    [
        {"balancer": 2},
        {"balancer": 0.06, "use": "tariff", "resolution": 0.01},
        {"winter": True, "days": 24},
        {"use": "float", "days": 21},
    ],
    ids=str,
)
def test_a_healthy_pack_raises_nothing_and_is_learned_in_about_eight_days(options):
    block, pack = life(period=600, **options), Watched("lfp")
    assert pack.watch(block.rows(block.t < 9 * DAY)) == []
    assert pack.monitor.status.learning is None
    assert pack.watch(block.rows(block.t >= 9 * DAY)) == []
    assert pack.monitor.status.fault is None


@pytest.mark.parametrize(
    ("options", "words"),
    [({"use": "float"}, "a leak that a balancer makes up"), ({"winter": True}, "taken for a heating pad")],
)
def test_what_cannot_be_judged_is_said(options, words):
    pack = Watched("lfp")
    pack.watch(life(period=900, days=19, **options))
    assert words in " ".join(pack.monitor.status.notes)


def test_a_flat_pack_that_is_never_full_says_that_it_cannot_see_a_leak():
    pack = Watched("lfp")
    pack.feed(*single(*calm(900, 3.3), period=900))
    assert "has not been full" in " ".join(pack.monitor.status.notes)


@pytest.mark.parametrize("count", [4, 16, 512])
def test_a_cell_that_is_low_from_the_first_day_is_named_without_a_cause(count):
    cells, probes = calm(400, count=count)
    cells[:, 2] -= 0.03
    (alert,) = Watched().feed(*single(cells, probes, period=900))
    assert (alert.cells, alert.cause, alert.severity) == ((3,), None, "warning")
    assert "the data cannot tell" in alert.reason


@pytest.mark.parametrize(
    ("chemistry", "volts", "soc", "count", "shift"),
    [("lfp", 3.3, 60, 4, 0.04), ("lfp", 3.42, 100, 4, 0.04), ("nmc", 3.77, 60, 16, 0.1)],
)
def test_a_sense_wire_is_one_warning_among_few_cells_or_when_large(chemistry, volts, soc, count, shift):
    cells, probes = calm(1000, volts, count)
    cells[950:, 1:3] += shift, -shift
    samples, *rest = single(cells, probes, period=900)
    samples[:, 2] = soc
    (alert,) = Watched(chemistry).feed(samples, *rest)
    assert (alert.kind, alert.severity, alert.cells) == ("sense_wire", "warning", (2, 3))


@pytest.mark.parametrize("lacking", [[2], [1], [1, 2]])
def test_a_very_low_cell_is_critical_without_a_state_of_charge_or_a_current(lacking):
    cells, probes = calm(120, 3.29)
    cells[:, 6] -= 0.35
    samples, *rest = single(cells, probes, period=30)
    samples[:, lacking] = np.nan
    pack = Watched("lfp")
    (alert,) = pack.feed(samples, *rest)
    assert (alert.severity, alert.cells) == ("critical", (7,))
    assert pack.monitor.status.fault is None
    assert len(pack.monitor.status.notes) == len(lacking)


def test_cells_keep_their_own_numbers_and_may_be_heard_one_by_one():
    cells, probes = calm(400)
    cells[:, 6] -= 0.04
    samples, t, _, temps = single(cells, probes, period=900)
    block, pack = Block(samples, t, Numbered(tuple(range(100, 116)), cells), temps), Watched()
    pack.feed(samples[:2], t[:2], Numbered((100, 101, 102), cells[:2, :3]))
    assert [alert.cells for alert in pack.watch(block.rows(slice(2, None)))] == [(106,)]


def test_restarts_neither_lose_a_fault_nor_tell_it_twice():
    block, pack, alerts = life("resistance", 0.001, 12), Watched("lfp"), []
    for day in range(12):
        alerts += pack.watch(block.rows(block.t // DAY == day))
        pack = pack.restarted()
    assert [(alert.cells, alert.cause) for alert in alerts] == [((7,), "resistance")]
    assert pack.monitor.status.detail.suspect == 7


def test_a_saved_case_of_a_cell_that_the_pack_lacks_is_damage():
    pack = Watched()
    pack.feed(*single(*calm(40), period=900))
    fields = msgspec.msgpack.decode(pack.monitor.snapshot())
    fields["single"]["cases"] = {99: {"size": 1, "grave": False, "cause": None, "told": 0, "seen": 0}}
    with pytest.raises(UserError, match="damaged"):
        Watched().monitor.restore(msgspec.msgpack.encode(fields))


def test_a_model_of_the_first_release_names_the_cell_too():
    released = Model(Path(__file__).parents[3] / "released/battery.onnx")
    (alert,) = Watched("lfp", model=released).watch(life("sense_wire", 0.04, ONSET + 1))
    assert (alert.cells, alert.cause) == ((7, 8), "sense_wire")


def test_a_probe_that_was_the_coolest_and_warms_is_told():
    cells, _ = calm(500)
    probes = np.tile([20.0, 24, 25, 27], (500, 1))
    probes[250:, 0] = 27
    (alert,) = Watched().feed(*single(cells, probes, period=900))
    assert kinds([alert]) == [("temperature_spread", "warning")]
    assert "probe 1 is" in alert.reason


@pytest.mark.parametrize(("before", "after"), [(1, 0), (0, 1)])
def test_cells_that_are_counted_differently_after_a_restart_are_learned_afresh(before, after):
    cells, probes = calm(200)
    cells[:, 8] += 0.012
    samples, t, _, temps = single(cells, probes, period=900)
    old, new = (Block(samples, t, Numbered(tuple(range(n, n + 16)), cells), temps) for n in (before, after))
    pack = Watched()
    pack.watch(old.rows(slice(100)))
    pack = pack.restarted()
    assert pack.watch(new.rows(slice(100, None))) == []
    assert pack.monitor.status.fault is None
    assert pack.monitor.status.detail.numbers == new.cells.numbers
