"""Turns the model's evidence on a pack's two spreads, of cell voltages and of temperatures, into findings.

Each spread has one case at most. It opens when the score is high and that spread is wider than usual, or
when a spread with no baseline yet stays too wide to learn. An open case is told again only if it has doubled
and is grave. It closes after five charges that show nothing of it.
"""

from typing import NamedTuple

from msgspec import Struct

from edge.core.card import Severity
from edge.signals.battery import kinds
from edge.signals.battery.chemistry import GROSS_DEGREES, NOTABLE_DEGREES, Chemistry
from edge.signals.battery.layout import Context, Evidence

CELLS, TEMPERATURES = range(2)  # the subjects
_GRAVE, _GRAVE_IMBALANCE = 4.0, 3.0  # times the notable excess, and times the gross spread
_SHOWING = 0.35  # of the notable excess; under it, a fault is not showing
_SECOND = 0.65  # of the notable excess, that a spread must keep up when the score may be the other's doing
_CLEAN_CHARGES = 5
_GROSS_WINDOWS = 3  # in a row


class SpreadCase(Struct):
    """A fault that has been reported."""

    grave: bool
    size: float  # its excess then
    clean: int = 0  # charges since it last showed


class PackFinding(NamedTuple):
    subject: int
    kind: str
    severity: Severity
    reason: str
    size: float
    scored: bool = False  # whether the model's score is behind it


class _Subject(NamedTuple):
    kind: str
    limits: tuple[str, ...]  # breaches that say the same, and more urgently
    what: str
    unit: str
    scale: float
    notable: float
    gross: float

    def say(self, value: float) -> str:
        return f"{max(value, 0) * self.scale:.0f} {self.unit}"


class SpreadCases:
    def __init__(self, chemistry: Chemistry) -> None:
        self.cases: dict[int, SpreadCase] = {}
        volts, degrees = (chemistry.notable, chemistry.gross), (NOTABLE_DEGREES, GROSS_DEGREES)
        self._subjects = (
            _Subject(kinds.CELL_SPREAD, kinds.CELL_LIMITS, "cell voltages", "mV", 1e3, *volts),
            _Subject(kinds.TEMPERATURE_SPREAD, (kinds.OVERHEAT,), "temperatures", "C", 1, *degrees),
        )
        self._gross = [0, 0]  # windows in a row with a gross spread
        self._uncounted = [False, False]  # whether the present charge has yet to be counted as clean

    def review(
        self, evidence: list[Evidence], context: Context, soc: float | None, high: bool, breaches: set[str]
    ) -> list[PackFinding]:
        """What a window shows that has not been reported. `high`: its score is over the threshold."""
        leading = max(range(2), key=lambda subject: (evidence[subject].judged, evidence[subject].lasting))
        where = "while charging" if context.charging else "while not charging"
        if soc is not None:
            where += f" at {soc:.0f}%"
        found = []
        for index, (subject, each) in enumerate(zip(self._subjects, evidence, strict=True)):
            if usable := (context.between_knees, context.thermal)[index]:
                self._gross[index] = self._gross[index] + 1 if each.spread >= subject.gross else 0
            self._age(index, each, context)
            if breaches.intersection(subject.limits):
                continue
            seen = f"{subject.what} are {subject.say(each.spread)} apart {where}"
            excess = each.spread - each.expected
            alone = index == leading and not self.cases
            showing = each.judged and excess > _SHOWING * subject.notable
            if high and showing and (alone or each.lasting >= _SECOND):
                kind, size = subject.kind, excess
                grave = excess >= _GRAVE * subject.notable and each.lasting >= 1
                usual = subject.say(each.expected)
                reason = f"{seen}: {subject.say(excess)} more than this pack's usual {usual}"
            elif usable and self._gross[index] >= _GROSS_WINDOWS and not each.judged:
                kind, size, grave = (
                    kinds.IMBALANCE,
                    each.spread,
                    each.spread >= _GRAVE_IMBALANCE * subject.gross,
                )
                reason = f"{seen}: over {subject.say(subject.gross)} is too wide to learn as normal"
            else:
                continue
            case = self.cases.get(index)
            if case is None or (grave and not case.grave and size >= 2 * case.size):
                severity: Severity = "critical" if grave else "warning"
                found.append(PackFinding(index, kind, severity, reason, size, kind != kinds.IMBALANCE))
        return found

    def review_probe(self, number: int, degrees: float, breaches: set[str]) -> list[PackFinding]:
        """The same for one probe that has warmed against the others."""
        if case := self.cases.get(TEMPERATURES):
            case.clean = 0
        if case or kinds.OVERHEAT in breaches:
            return []
        what = f"probe {number} is {degrees:.0f} C warmer than it used to be beside the others"
        return [
            PackFinding(TEMPERATURES, kinds.TEMPERATURE_SPREAD, "warning", f"{what}; look for why", degrees)
        ]

    def open(self, finding: PackFinding) -> None:
        self.cases[finding.subject] = SpreadCase(finding.severity == "critical", finding.size)

    def _age(self, index: int, evidence: Evidence, context: Context) -> None:
        """Close a case once enough judged charges have shown nothing of it."""
        self._uncounted[index] |= context.charging and context.fresh
        if (case := self.cases.get(index)) is None:
            return
        if self._gross[index] or (evidence.judged and evidence.lasting >= _SHOWING):
            case.clean = 0
        elif evidence.judged and context.charging and self._uncounted[index]:
            self._uncounted[index] = False
            case.clean += 1
            if case.clean > _CLEAN_CHARGES:
                del self.cases[index]
