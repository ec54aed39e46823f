"""Decides when a suspect cell is news.

It is first news once it is large enough and has been suspect for long enough, which is longer the less is
known of the cause. It is news again when its cause becomes known, when it has doubled, and when it becomes
grave. Its case closes after two weeks without a sign of it.
"""

from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from edge.signals.battery import kinds
from edge.signals.battery.alerts import PackAlert, Standing
from edge.signals.battery.cells.causes import (
    CAPACITY,
    RESISTANCE,
    SELF_DISCHARGE,
    Diagnosis,
    diagnose,
    standing,
)
from edge.signals.battery.cells.comparison import CellComparison, Suspect
from edge.signals.battery.cells.tracks import DAY

# The separate days on which a cell must have been suspect. Sun on one side, or a missed balancing, sets a
# healthy cell apart for a day or two.
_DAYS = {kinds.SENSE_WIRE: 1, RESISTANCE: 1, SELF_DISCHARGE: 1, CAPACITY: 2, None: 3}
_LEAST_SIZE = 0.65  # of the notable one; the healthy cells of the public cars reach 0.36
_SETTLING = 3600.0  # seconds, in any case
_RETELL_AFTER = 3 * DAY
_SHOWN_FOR, _CLOSE_AFTER = 7 * DAY, 14 * DAY  # without a sign of it
_MOST_SUSPECTS = 8  # that are looked into at a time


class CellCase(Struct):
    """A cell that has been reported. Times are the pack's age."""

    size: float
    grave: bool
    cause: str | None
    told: float
    seen: float


class CellNews(NamedTuple):
    suspect: Suspect
    diagnosis: Diagnosis


class CellCases:
    def __init__(self, comparison: CellComparison, cases: dict[int, CellCase]) -> None:
        self.comparison, self.cases = comparison, cases
        self.suspects: list[CellNews] = []  # at the last review, the worst first

    def review(self, suspects: list[Suspect], capacity: float) -> None:
        pack = self.comparison
        self.suspects = []
        for suspect in suspects:
            if case := self.cases.get(pack.numbers[suspect.at]):
                case.seen = pack.age
            if len(self.suspects) < _MOST_SUSPECTS:
                self.suspects.append(
                    CellNews(suspect, diagnose(pack, suspect, capacity, case.cause if case else None))
                )
        for number in [number for number, case in self.cases.items() if pack.age - case.seen > _CLOSE_AFTER]:
            del self.cases[number]

    def is_news(self, news: CellNews, *, wait: bool = True) -> bool:
        suspect, diagnosis = news
        case = self.cases.get(self.comparison.numbers[suspect.at])
        lasting = suspect.days >= _DAYS[diagnosis.cause] and suspect.seconds >= _SETTLING
        ripe = not wait or (lasting and min(suspect.excess) >= _LEAST_SIZE)
        if case is None:
            return ripe or diagnosis.grave
        explained = ripe and diagnosis.cause is not None and case.cause is None
        doubled = min(suspect.excess) >= 2 * case.size and self.comparison.age - case.told >= _RETELL_AFTER
        return explained or doubled or (diagnosis.grave and not case.grave)

    def report(self, news: CellNews, t: float) -> PackAlert:
        (at, excess, seconds, _), (cells, cause, finding, advice, grave) = news
        pack, size = self.comparison, min(excess)
        case = self.cases.get(pack.numbers[at])
        grave |= case is not None and case.grave
        worse = size >= 1.2 * case.size if case else cause == SELF_DISCHARGE and excess[0] > 1.2 * excess[-1]
        self.cases[pack.numbers[at]] = CellCase(max(excess), grave, cause, pack.age, pack.age)
        return PackAlert(
            kind=kinds.SENSE_WIRE if cause == kinds.SENSE_WIRE else kinds.CELL_SPREAD,
            severity="critical" if grave else "warning",
            t=t,
            reason=f"{finding}{_since(t, seconds)}{', and getting worse' if worse else ''}; {advice}",
            cells=cells,
            cause=cause,
            standing=standing(pack, at, cause),
        )

    def suspect(self, number: int) -> CellNews | None:
        return next((news for news in self.suspects if number in news.diagnosis.cells), None)

    def report_spread(self, news: CellNews, spread: PackAlert) -> PackAlert | None:
        """A wide spread that a suspect makes is told at once, as that suspect."""
        suspect, diagnosis = news
        grave = diagnosis.grave or (spread.severity == "critical" and diagnosis.cause != kinds.SENSE_WIRE)
        news = CellNews(suspect, diagnosis._replace(grave=grave))
        return self.report(news, spread.t) if self.is_news(news, wait=False) else None

    def report_furthest(self, furthest: Diagnosis, size: float, spread: PackAlert) -> PackAlert:
        """A wide spread that no suspect makes names the cell that is furthest out, or a sense wire."""
        age, (cells, cause, finding, advice, _) = self.comparison.age, furthest
        if cause == kinds.SENSE_WIRE:
            alert = replace(spread, kind=cause, severity="warning", reason=f"{finding}; {advice}")
        else:
            alert = replace(spread, reason=f"{spread.reason}; {finding}, and {advice}")
        for number in cells:
            self.cases[number] = CellCase(size, alert.severity == "critical", cause, age, age)
        return replace(alert, cells=cells, cause=cause, standing=self.standing())

    def standing(self) -> Standing | None:
        """The cells side by side. Only one that has been reported is shown as the suspect."""
        pack = self.comparison
        showing = [number for number, case in self.cases.items() if pack.age - case.seen < _SHOWN_FOR]
        if not showing:
            return standing(pack, None, None)
        worst = max(showing, key=lambda number: self.cases[number].size)
        return standing(pack, pack.numbers.index(worst), self.cases[worst].cause)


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
