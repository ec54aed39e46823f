import numpy as np
import pytest

from firmware_bridge.signals import Numbered
from tests.edge.signals.battery.parts import Watched, calm, kinds, single

RESTING = {"nmc": 3.77, "lfp": 3.3, "lto": 2.3, "sodium-ion": 3.2}


@pytest.mark.parametrize("chemistry", RESTING)
@pytest.mark.parametrize("period", [1, 30, 900])
@pytest.mark.parametrize("every_cell", [True, False])
def test_a_sudden_drop_at_rest_is_a_short_at_its_second_reading(chemistry, period, every_cell):
    cells, probes = calm(30, RESTING[chemistry])
    cells[20:, 6] -= 0.4
    samples, t, *singles = single(cells, probes, period, current=np.resize([-1, -5, -3], 30))
    (alert,) = Watched(chemistry).feed(samples, t, *(singles if every_cell else ()))
    assert (alert.kind, alert.severity, alert.t) == ("internal_short", "critical", t[21])
    assert alert.cells == ((7,) if every_cell else ())


@pytest.mark.parametrize(
    ("drops", "current"),
    [
        ([0.4] + [0] * 9, 0),  # one wild reading
        ([0.12] * 10, np.repeat([0, -9], [20, 10])),  # a loose joint meets a small load
        ([0.4] * 10, np.repeat([0, -80], [20, 10])),  # and a large one
        (0.02 * np.arange(1, 11), -9),  # a weak cell empties
    ],
)
def test_what_a_glitch_or_the_load_explains_is_no_short(drops, current):
    cells, probes = calm(30, 3.25)
    cells[20:, 6] -= drops
    alerts = Watched("lfp").feed(*single(cells, probes, 30, current))
    assert "internal_short" not in [alert.kind for alert in alerts]


def test_a_drop_that_takes_minutes_is_a_short_too():
    cells, probes = calm(200)
    cells[:, 6] -= np.clip((np.arange(200) - 100) / 60, 0, 1) * 0.2
    (alert,) = Watched().feed(*single(cells, probes, 5))
    assert (alert.kind, alert.cells) == ("internal_short", (7,))


def test_a_cell_that_relaxes_from_the_top_of_a_charge_is_no_short():
    cells, probes = calm(30, 3.38)
    cells[:20, 6] = 3.62
    assert Watched("lfp").feed(*single(cells, probes, 60)) == []


@pytest.mark.parametrize("pair", [(3.7, 2.9), (4.6, 2.0), (0.0, 6.6), (5.0, 0.0)])
def test_an_open_sense_wire_is_told_as_that_and_is_a_fault(pair):
    cells, probes = calm(60, 3.3)
    cells[20:, 6:8] = pair
    pack = Watched("lfp")
    (alert,) = pack.feed(*single(cells, probes, voltage=52.8))
    assert (alert.kind, alert.cells, alert.cause) == ("sense_wire", (7, 8), "sense_wire")
    assert pack.monitor.status.fault.code == "sense_wire"


def test_an_open_wire_hides_no_other_breach():
    cells, probes = calm(60, 3.3)
    cells[20:, 6:8] = 4.6, 2.0
    cells[40:, 2] = 3.9
    alerts = Watched("lfp").feed(*single(cells, probes))
    assert kinds(alerts) == [("sense_wire", "warning"), ("overvoltage", "critical")]
    assert alerts[1].cells == (3,)


@pytest.mark.parametrize("heard_first", [(1, 2), (8, 9, 10, 11, 12, 13, 14, 15, 16)])
def test_a_low_cell_that_is_heard_after_the_others_has_not_fallen(heard_first):
    cells, probes = calm(10)
    cells[:, 6] -= 0.2
    early = cells[:2, np.array(heard_first) - 1]
    samples, t, _, temps = single(early, probes[:2])
    pack = Watched()
    pack.feed(samples, t - 20, Numbered(heard_first, early), temps)
    assert pack.feed(*single(cells, probes)) == []
