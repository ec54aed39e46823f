"""Says why a suspect cell stands out, by how its measures differ, and what its owner should do.

- A sense wire moves two neighbours oppositely, and leaves their sum.
- Resistance follows the current.
- Lost capacity makes a cell swing further than the others: it is low as they empty, or high as they fill.
- Self-discharge leaves it behind at the top as well, or further behind each day.
A cell that is merely low, and stays so, may leak, be less charged or be misread. That has no cause yet.
"""

from typing import NamedTuple

import numpy as np

from edge.signals.battery.cells.comparison import CHARGE, CellComparison, Suspect
from edge.signals.battery.cells.measures import EMPTIEST, ZONE, ZONES, cancel_out
from edge.signals.battery.cells.tracks import SUSPECT, Track, median, usual_offsets
from edge.signals.battery.kinds import CAPACITY, RESISTANCE, SELF_DISCHARGE, SENSE_WIRE
from edge.signals.battery.readings import DAY
from firmware_bridge.signals import Floats

_GRAVE = 3.0  # notable sizes below the others at rest
_LEVEL_WHEN_FULL = 0.4  # of its worst offset, or of a percent of charge at the top
_LEAST_SWING = 0.7  # of a high cell's lead, that it must lose as the pack empties
_WIRE_SHIFT = 0.008  # volts
_FULL_ZONES = 2  # the zones from 75% up
_SAME_TIME = 2.5 * DAY  # within which two zones' offsets can be compared
_FEWEST_DAYS, _MOST_DAYS = 4, 14  # that show growth, and that are looked at
_LEAST_GROWTH, _LEAST_SHARE = 0.7, 0.3  # percent of charge, and the share of the whole deficit
_STEADY = 0.7  # the share of days on which a steadily growing deficit grew
_TEST_CAPACITY = "it holds less charge, so have its capacity tested"
_CANNOT_TELL = "the data cannot tell whether it {}, or is misread; have it checked"


class Diagnosis(NamedTuple):
    cells: tuple[int, ...]
    cause: str | None
    finding: str
    advice: str
    grave: bool = False


class _Swing(NamedTuple):
    """The percent of charge by which a cell is ahead of the others, at two states of the pack."""

    emptier: float
    fuller: float
    depths: float  # the ratio of the charge that the pack lacks at the two

    @property
    def follows_depth(self) -> bool:
        """Lost capacity would leave the two in the ratio of the depths, and a leak would leave them equal."""
        return bool(self.fuller > self.emptier * self.depths**0.5)


def diagnose(pack: CellComparison, suspect: Suspect, capacity: float, told: str | None) -> Diagnosis:
    """`capacity` is in ampere-hours, or 0 if it is not known. `told` is the cause that was last reported."""
    at, age = suspect.at, pack.age
    cells, cell = (pack.numbers[at],), f"cell {pack.numbers[at]}"

    def excess(track: Track) -> float:
        return float(track.lasting(age)[at])

    worst = max((*pack.rest.zones, pack.rest.floating), key=excess)
    if excess(pack.resistance.track) >= max(excess(worst), excess(pack.top.track) / 4, SUSPECT):
        extra = 1e3 * pack.resistance.track.value[at]
        finding = f"{cell} has about {extra:.2g} mOhm more resistance than the others"
        return Diagnosis(cells, RESISTANCE, finding, "check its busbar and terminals for a loose joint")
    if wire := _sense_wire(pack, at, worst if excess(worst) >= SUSPECT else pack.rest.floating):
        return wire

    zones = {zone: track for zone, track in enumerate(pack.rest.zones) if track.fresh(age)[at]}
    offsets = [float(track.value[at]) for track in zones.values()]
    above, below = max(offsets, default=0.0), -min(offsets, default=0.0)
    swing, mv = _swing(pack, at, zones), f"{1e3 * below:.0f}"
    if above > below and not pack.chemistry.has_plateau:
        if told == CAPACITY or (swing and swing.fuller - swing.emptier > _LEAST_SWING * abs(swing.fuller)):
            finding = f"{cell} fills sooner than the others, and rests up to {1e3 * above:.0f} mV above them"
            return Diagnosis(cells, CAPACITY, finding, _TEST_CAPACITY)
        advice = _CANNOT_TELL.format("holds less charge, is only more charged")
        return Diagnosis(cells, None, f"{cell} rests {1e3 * above:.0f} mV above the others", advice)

    grave = below >= _GRAVE * pack.chemistry.notable
    # One late arrival at the top is enough to explain a cell that is suspect already.
    lags = excess(pack.top.track) >= SUSPECT or pack.top.track.excess(age)[0, at] >= 1
    level_when_full = _level_when_full(pack, at, zones, below, age - suspect.seconds)
    if level_when_full is None:
        level_when_full = told == CAPACITY and not lags
    if excess(worst) >= SUSPECT and level_when_full:
        finding = f"{cell} is level with the others when full, but up to {mv} mV lower as they empty"
        return Diagnosis(cells, CAPACITY, finding, _TEST_CAPACITY)
    daily = float(pack.top.loss[at]) if lags else 0.0
    if not (pack.chemistry.has_plateau or (swing and swing.follows_depth)):
        daily = _growth(pack, at, suspect.days)
    if lags or daily or told == SELF_DISCHARGE:
        amount = f"{daily / 100 * capacity / 24:.1g} A" if capacity else f"{daily:.1g}% of its charge a day"
        amount = f"{'at least' if lags and pack.top.loss_may_be_more[at] else 'about'} {amount} more"
        finding = f"{cell} is losing {amount if daily else 'charge faster'} than the others"
        if excess(worst) >= 1:
            finding += f" and rests up to {mv} mV below them"
        return Diagnosis(cells, SELF_DISCHARGE, finding, "have it checked", grave)
    advice = _CANNOT_TELL.format("leaks, is only less charged")
    return Diagnosis(cells, None, f"{cell} rests {mv} mV below the others", advice, grave)


def diagnose_spread(pack: CellComparison, volts: Floats, weights: Floats) -> Diagnosis:
    """The cell that is furthest out in these rows, or a sense wire beside it."""
    offsets = usual_offsets(volts)
    at = int(np.nanargmax(np.abs(offsets) * weights))
    cell = pack.numbers[at]
    unexplained = Diagnosis((cell,), None, f"cell {cell} is the furthest out", "the data cannot tell why")
    return _wire_beside(pack.numbers, at, offsets, pack.chemistry.notable / 2) or unexplained


def _sense_wire(pack: CellComparison, at: int, track: Track) -> Diagnosis | None:
    wire = _wire_beside(pack.numbers, at, track.change(track.latest), _WIRE_SHIFT)
    if wire or track is pack.rest.floating:
        return wire
    # On a sloping curve, two neighbours can be apart by charge alone.
    least = _WIRE_SHIFT if pack.chemistry.has_plateau else pack.chemistry.notable
    return _wire_beside(pack.numbers, at, track.latest, least)


def _wire_beside(numbers: tuple[int, ...], at: int, volts: Floats, least: float) -> Diagnosis | None:
    """Whether a neighbour of cell `at` is as far off in the other direction, and by more than `least`."""
    for other in (at - 1, at + 1):
        if not 0 <= other < len(volts):
            continue
        low, high = (at, other) if volts[at] < 0 else (other, at)
        if cancel_out(volts[low], volts[high]) and volts[high] > least:
            shift = f"{1e3 * volts[high]:.0f} mV"
            finding = f"cell {numbers[high]} reads {shift} high and cell {numbers[low]} as much low"
            advice = "their sum is right, so check the sense wire between them"
            return Diagnosis(numbers[min(at, other) : max(at, other) + 1], SENSE_WIRE, finding, advice)
    return None


def _level_when_full(
    pack: CellComparison, at: int, zones: dict[int, Track], below: float, since: float
) -> bool | None:
    """Whether the cell is level with the others at a full pack. None if that has not been seen lately."""
    if pack.chemistry.has_plateau:
        top = pack.top
        arrives = top.track.excess(pack.age)[0, at] < 1
        stays = top.left[at] - top.track.usual[at] > -_LEVEL_WHEN_FULL
        return bool(arrives and stays) if top.track.seen[at] > since else None
    if max(zones, default=0) < ZONES - _FULL_ZONES:
        return None
    fullest, lowest = zones[max(zones)], min(zones.values(), key=lambda track: track.value[at])
    if -fullest.latest[at] >= _LEVEL_WHEN_FULL * below:
        return False
    # A leak only grows, so the full pack must have been seen after the cell was at its lowest.
    return True if fullest.seen[at] > lowest.seen[at] else None


def _swing(pack: CellComparison, at: int, zones: dict[int, Track]) -> _Swing | None:
    """From the emptiest and the fullest zone that were seen lately, if those are far enough apart."""
    recent = [zone for zone, track in zones.items() if track.seen[at] > pack.age - _SAME_TIME]
    if not recent or recent[-1] - recent[0] < 2:
        return None
    chemistry, ends = pack.chemistry, (recent[0], recent[-1])
    socs = EMPTIEST + ZONE * (np.array(ends) + 0.5)
    emptier, fuller = chemistry.charge(chemistry.volts(socs) + [zones[end].value[at] for end in ends]) - socs
    return _Swing(emptier, fuller, (100 - socs[1]) / (100 - socs[0]))


def _growth(pack: CellComparison, at: int, suspect_days: int) -> float:
    """The percent of charge a day by which the cell has steadily fallen further behind, or 0."""
    deficits = -pack.history[CHARGE, :, at].astype(float)
    days = np.flatnonzero(np.isfinite(deficits))[-min(max(suspect_days, 1), _MOST_DAYS) :]
    if len(days) < _FEWEST_DAYS:
        return 0.0
    half = len(days) // 2
    early, late = deficits[days[:half]], deficits[days[-half:]]
    grown = float(median(late) - median(early))
    steady = (np.diff(deficits[days]) > 0).mean() > _STEADY or late.min() > early.max()
    if not steady or grown < max(_LEAST_GROWTH, _LEAST_SHARE * float(median(early))):
        return 0.0
    return grown / float(days[-half:].mean() - days[:half].mean())
