"""Decides when a suspect cell is told, and makes its alert.

A cell is first told once its excess is large enough and has lasted long enough, which is longer the less is
known of the cause. It is told again when its cause becomes known, when it has doubled, and when it becomes
grave. Its case closes after two weeks without a sign of it.

The model may notice a wide spread before that. If a suspect makes the spread, the suspect is told at once.
Otherwise the comparison gets three hours to find one, unless the spread is critical, and then the alert names
the cell that is furthest out.
"""

from datetime import UTC, datetime
from math import inf
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from edge.signals.battery.alerts import PackAlert, Standing, Trend
from edge.signals.battery.cells.causes import Diagnosis, diagnose, diagnose_spread
from edge.signals.battery.cells.comparison import CHARGE, DAYS, OFFSET, OHMS, CellComparison, Suspect
from edge.signals.battery.kinds import CAPACITY, CELL_SPREAD, RESISTANCE, SELF_DISCHARGE, SENSE_WIRE
from edge.signals.battery.readings import DAY
from firmware_bridge.signals import Floats

# The separate days on which a cell must have been suspect. Sun on one side, or a missed balancing, sets a
# healthy cell apart for a day or two.
_DAYS = {SENSE_WIRE: 1, RESISTANCE: 1, SELF_DISCHARGE: 1, CAPACITY: 2, None: 3}
_SETTLING = 3600.0  # seconds for which it must have been suspect in any case
_LEAST_SIZE = 0.65  # of the notable one; the healthy cells of the public cars reach 0.36
_WORSE = 1.2  # times its earlier size, from which a cell is said to be getting worse
_RETELL_AFTER = 3 * DAY
_SHOWN_FOR, _CLOSE_AFTER = 7 * DAY, 14 * DAY  # without a sign of it
_MOST_SUSPECTS = 8  # that are looked into at a time
_SPREAD_WAITS, _WAITS_AGAIN_AFTER = 3 * 3600.0, 2 * DAY  # for the comparison to explain it


class CellCase(Struct):
    """A cell that has been told. Times are the pack's age."""

    size: float
    grave: bool
    cause: str | None
    told: float
    seen: float


class CellFinding(NamedTuple):
    suspect: Suspect
    diagnosis: Diagnosis


class CellCases:
    def __init__(self, comparison: CellComparison, cases: dict[int, CellCase]) -> None:
        self.open = cases
        self._pack = comparison
        self._findings: list[CellFinding] = []  # of the last review, the worst first
        self._untaken: list[CellFinding] = []  # those that `take_due` has not come to
        self._waiting_since = -inf

    def review(self, suspects: list[Suspect], capacity: float) -> None:
        pack, self._findings = self._pack, []
        for suspect in suspects:
            if case := self.open.get(pack.numbers[suspect.at]):
                case.seen = pack.age
            if len(self._findings) < _MOST_SUSPECTS:
                diagnosis = diagnose(pack, suspect, capacity, case.cause if case else None)
                self._findings.append(CellFinding(suspect, diagnosis))
        self._untaken = list(self._findings)
        self.open = {cell: case for cell, case in self.open.items() if pack.age - case.seen <= _CLOSE_AFTER}

    def take_due(self) -> CellFinding | None:
        """The worst finding of the last review that is due to be told, and that has not been taken yet."""
        while self._untaken:
            if self._is_due(finding := self._untaken.pop(0)):
                return finding
        return None

    def _is_due(self, finding: CellFinding, *, at_once: bool = False) -> bool:
        suspect, diagnosis = finding
        case = self.open.get(self._pack.numbers[suspect.at])
        lasting = suspect.days >= _DAYS[diagnosis.cause] and suspect.seconds >= _SETTLING
        sure = at_once or (lasting and min(suspect.excess) >= _LEAST_SIZE)
        if case is None:
            return sure or diagnosis.grave
        explained = sure and diagnosis.cause is not None and case.cause is None
        doubled = min(suspect.excess) >= 2 * case.size and self._pack.age - case.told >= _RETELL_AFTER
        return explained or doubled or (diagnosis.grave and not case.grave)

    def tell(self, finding: CellFinding, t: float) -> PackAlert:
        (at, excess, seconds, _), (cells, cause, what, advice, grave) = finding
        pack = self._pack
        if case := self.open.get(pack.numbers[at]):
            grave, worse = grave or case.grave, min(excess) >= _WORSE * case.size
        else:
            worse = cause == SELF_DISCHARGE and excess[0] > _WORSE * excess[-1]
        self.open[pack.numbers[at]] = CellCase(max(excess), grave, cause, pack.age, pack.age)
        return PackAlert(
            kind=SENSE_WIRE if cause == SENSE_WIRE else CELL_SPREAD,
            severity="critical" if grave else "warning",
            t=t,
            reason=f"{what}{_since(t, seconds)}{', and getting worse' if worse else ''}; {advice}",
            cells=cells,
            cause=cause,
            standing=_standing(pack, at, cause),
        )

    def furthest(self, volts: Floats) -> Diagnosis:
        """The cell that makes the spread in these rows. One that is suspect already counts double."""
        known = [cell in self.open or bool(self.finding_of(cell)) for cell in self._pack.numbers]
        return diagnose_spread(self._pack, volts, np.where(known, 2, 1))

    def finding_of(self, cell: int) -> CellFinding | None:
        return next((each for each in self._findings if cell in each.diagnosis.cells), None)

    def tell_suspect(self, finding: CellFinding, spread: PackAlert) -> PackAlert | None:
        """The alert, if one is due, for a wide spread that a suspect makes."""
        suspect, diagnosis = finding
        if spread.severity == "critical" and diagnosis.cause != SENSE_WIRE:
            finding = CellFinding(suspect, diagnosis._replace(grave=True))
        return self.tell(finding, spread.t) if self._is_due(finding, at_once=True) else None

    def tell_furthest(
        self, furthest: Diagnosis, spread: PackAlert, excess: float, age: float
    ) -> PackAlert | None:
        """The same for a spread, `excess` volts too wide, that no suspect makes."""
        pack, (cells, cause, what, advice, _) = self._pack, furthest
        if spread.severity != "critical":
            if age - self._waiting_since > _WAITS_AGAIN_AFTER:
                self._waiting_since = age
            if cells[0] in self.open or age - self._waiting_since < _SPREAD_WAITS:
                return None
        if cause == SENSE_WIRE:
            alert = replace(spread, kind=cause, severity="warning", reason=f"{what}; {advice}")
        else:
            alert = replace(spread, reason=f"{spread.reason}; {what}, and {advice}")
        size = excess / pack.chemistry.notable
        for cell in cells:
            self.open[cell] = CellCase(size, alert.severity == "critical", cause, pack.age, pack.age)
        return replace(alert, cells=cells, cause=cause, standing=self.standing())

    def standing(self) -> Standing | None:
        """The cells side by side. Only one that has been told is shown as the suspect."""
        pack = self._pack
        showing = [cell for cell, case in self.open.items() if pack.age - case.seen < _SHOWN_FOR]
        if not showing:
            return _standing(pack, None, None)
        worst = max(showing, key=lambda cell: self.open[cell].size)
        return _standing(pack, pack.numbers.index(worst), self.open[worst].cause)


def _standing(pack: CellComparison, at: int | None, cause: str | None) -> Standing | None:
    """Each cell's latest offset, and the trend of the measure that shows what is wrong with cell `at`."""
    fresh = max((*pack.rest.zones, pack.rest.floating), key=lambda track: track.seen.max(initial=0))
    if not fresh.count.any():
        return None
    latest = np.where(fresh.count > 0, 1e3 * fresh.latest.astype(float), np.nan).round(1).tolist()
    offsets = tuple(None if np.isnan(value) else value for value in latest)
    if at is None:
        return Standing(pack.numbers, offsets)
    measure, scale, unit, label = OFFSET, -1e3, "mV", "below the other cells at rest"
    if cause == RESISTANCE:
        measure, scale, unit, label = OHMS, 1e3, "mOhm", "more resistance than the other cells"
    elif cause == SELF_DISCHARGE and pack.top.loss[at]:
        measure, scale, unit = CHARGE, -1, "%"
        label = "of its charge behind the other cells when they are full"
    elif np.nansum(pack.history[OFFSET, -3:, at]) > 0 and not pack.chemistry.has_plateau:
        scale, label = 1e3, "above the other cells at rest"
    values = scale * pack.history[measure, :, at].astype(float)
    days = np.flatnonzero(np.isfinite(values))
    trend = Trend(tuple((days - DAYS + 1).tolist()), tuple(values[days].round(2).tolist()), unit, label)
    return Standing(pack.numbers, offsets, pack.numbers[at], trend if len(days) else None)


def is_date(t: float) -> bool:
    """Whether a stream's time can be taken as Unix time."""
    return 1e9 < t < 4e9


def _since(t: float, seconds: float) -> str:
    if seconds < DAY:
        return ""
    if is_date(t):
        began = datetime.fromtimestamp(t - seconds, UTC)
        return f", since {began.day} {began:%B}"
    return f", for {seconds / DAY:.0f} days" if seconds >= 1.5 * DAY else ", for a day"
