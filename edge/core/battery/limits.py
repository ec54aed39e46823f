"""Hard limits, on every sample. One odd reading proves nothing, so each needs a second to confirm it."""

from math import exp, nan
from typing import NamedTuple

from edge.core.battery import kinds
from edge.core.battery.chemistry import Chemistry
from edge.core.battery.health import LONGEST_STEP, Sense
from edge.core.battery.readings import CELL_MAX, CELL_MIN, CURRENT, TEMP_MAX, TEMP_MIN, Row
from edge.core.card import Severity

HOTTEST = 60.0  # degrees C
BURNING = 90.0  # past this, an overheated cell is running away
# Degrees a minute that use can explain: at rest, more for each C of current squared, and at most.
IDLE_HEATING, LOAD_HEATING, MOST_HEATING = 2.0, 3.0, 10.0
RISE = 5.0  # degrees gained beyond that rate
_LARGEST_STEP = 3.0  # of the rise, from one reading; so a glitch, or the return from one, is never enough
FREEZING = 0.0
_COLD_SECONDS = 90.0  # braking charges a cold pack for moments
CALM = 300.0  # seconds of readings well inside a limit, after which a new breach is a new event
_CONFIRM_WITHIN = 1800.0  # seconds; a parked vehicle may report every ten minutes
_USUAL_CAPACITY = 100.0  # ampere-hours, until the pack's own is gauged


class Breach(NamedTuple):
    kind: str
    severity: Severity
    reason: str


class _Heating:
    """Sums what the hottest probe gains faster than the load explains. Healthy ones reach 6 C a minute."""

    def __init__(self) -> None:
        self.rise = 0.0
        self.latest = self.start = nan  # the last temperature, and the one at which the rise began
        self.seconds = 0.0  # since it began
        self._unread = 0.0  # seconds since the last temperature
        self._load = 0.0
        self.was_cool = False

    def push(self, step: float, hot: float, c_rate: float) -> None:
        self._load *= exp(-step / 120)  # probes lag
        if c_rate * c_rate > self._load:
            self._load = c_rate * c_rate
        self._unread += step
        if hot is nan or hot == 0.0:  # many probes read 0 while they start
            return
        if self.rise or hot > self.latest:
            if not self.rise:
                self.start, self.seconds = self.latest, 0.0
            self.seconds += self._unread
            allowed = min(IDLE_HEATING + LOAD_HEATING * self._load, MOST_HEATING) / 60
            gain = min(hot - self.latest - allowed * self._unread, _LARGEST_STEP)
            self.rise = min(max(self.rise + gain, 0.0), 2 * RISE)
        self.latest, self._unread = hot, 0.0
        self.was_cool |= hot < HOTTEST


class Limits:
    def __init__(self, chemistry: Chemistry) -> None:
        self.open: dict[str, float] = {}  # reported kinds, and for how long each has been calm
        self.changed = False
        self._chemistry = chemistry
        self._suspect: set[str] = set()  # kinds whose last reading was past the limit
        self._previous: Row = ()
        self._heating = _Heating()
        self._cold = (0.0, 0)

    @property
    def alerted(self) -> bool:
        """Whether the last sample was past a limit."""
        return bool(self._suspect)

    def push(self, step: float, row: Row, sense: Sense) -> Breach | None:
        """Take a sample, `step` seconds after the last."""
        chemistry = self._chemistry
        _, current, _, high, low, hot, cold = row
        if step >= 0:
            self._heating.push(step, hot, current / (sense.capacity or _USUAL_CAPACITY))
        if self._suspect:
            if step > _CONFIRM_WITHIN:
                self._suspect.clear()
            elif self._last_words(row):
                _, _, _, high, low, hot, cold = row = self._previous
        self._previous = row
        if not (self.open or self._suspect or self._cold[1]) and not (
            high >= chemistry.highest or low <= chemistry.lowest or hot >= HOTTEST
            or self._heating.rise >= RISE or cold < FREEZING
        ):  # fmt: skip
            return None
        step = min(max(step, 0.0), LONGEST_STEP)
        found = {
            kinds.RUNAWAY: self._confirm(kinds.RUNAWAY, hot, hot >= BURNING)
            or (hot is not nan and self._heating.rise >= RISE),
            kinds.OVERHEAT: self._confirm(kinds.OVERHEAT, hot, hot >= HOTTEST),
            kinds.OVERVOLTAGE: self._confirm(kinds.OVERVOLTAGE, high, high >= chemistry.highest),
            kinds.UNDERVOLTAGE: self._confirm(kinds.UNDERVOLTAGE, low, low <= chemistry.lowest),
            kinds.COLD_CHARGE: self._charges_cold(step, row, sense),
        }
        self._settle(step, row)
        new = [kind for kind, breached in found.items() if breached and kind not in self.open]
        if not new:
            return None
        within_runaway = kinds.RUNAWAY in self.open
        self.open |= dict.fromkeys(new, 0.0)
        self.changed = True
        if within_runaway:  # nothing is graver, and a burning pack breaks every limit in turn
            return None
        told = [kind for kind in new if kind != kinds.OVERHEAT or kinds.RUNAWAY not in new]
        reason = "; ".join(self._reason(kind, row) for kind in told)
        return Breach(new[0], "warning" if new[0] == kinds.COLD_CHARGE else "critical", reason)

    def _last_words(self, row: Row) -> bool:
        """Whether a BMS went blank right after a sample that was past both a heat and a voltage limit."""
        both = kinds.OVERHEAT in self._suspect and self._suspect.intersection(kinds.VOLTAGE_LIMITS)
        return bool(both) and row.count(nan) == len(row)

    def _confirm(self, kind: str, reading: float, past: bool) -> bool:
        confirmed = past and kind in self._suspect
        if past:
            self._suspect.add(kind)
        elif reading is not nan:
            self._suspect.discard(kind)
        return confirmed

    def _charges_cold(self, step: float, row: Row, sense: Sense) -> bool:
        seconds, rows = self._cold
        if row[TEMP_MIN] >= FREEZING or row[CURRENT] <= sense.trickle or sense.votes < 0:
            self._cold = (0.0, 0)
        elif row[TEMP_MIN] is not nan and row[CURRENT] is not nan:
            self._cold = (seconds + step * bool(rows), rows + 1)
            return self._cold[0] >= _COLD_SECONDS
        return False

    def _settle(self, step: float, row: Row) -> None:
        chemistry = self._chemistry
        cool = HOTTEST - 10 - row[TEMP_MAX]
        margins = {
            kinds.RUNAWAY: cool if self._heating.rise < RISE / 2 else -1.0,
            kinds.OVERHEAT: cool,
            kinds.OVERVOLTAGE: chemistry.highest - 0.1 - row[CELL_MAX],
            kinds.UNDERVOLTAGE: row[CELL_MIN] - chemistry.lowest - 0.3,
            kinds.COLD_CHARGE: row[TEMP_MIN] - FREEZING - 2,
        }
        for kind in list(self.open):
            if margins[kind] <= 0:
                self.open[kind] = 0.0
            elif margins[kind] > 0:  # no reading is neither
                self.open[kind] += step
                if self.open[kind] >= CALM:
                    del self.open[kind]
                    self.changed = True

    def _reason(self, kind: str, row: Row) -> str:
        chemistry, heating = self._chemistry, self._heating
        limit = f"the {chemistry.name.upper()} limit is"
        if kind == kinds.OVERVOLTAGE:
            return f"the highest cell is at {row[CELL_MAX]:.3f} V ({limit} {chemistry.highest:.2f} V)"
        if kind == kinds.UNDERVOLTAGE:
            return f"the lowest cell is at {row[CELL_MIN]:.3f} V ({limit} {chemistry.lowest:.2f} V)"
        if kind == kinds.COLD_CHARGE:
            return f"charging at {row[CURRENT]:.3g} A with a cell at {row[TEMP_MIN]:.3g} C, below freezing"
        start, hot = heating.start, row[TEMP_MAX]
        if kind == kinds.RUNAWAY and heating.rise and hot - start >= RISE:
            return f"the hottest cell went from {start:.0f} to {hot:.0f} C in {heating.seconds:.0f} s"
        reason = f"the hottest cell is at {hot:.0f} C (the limit is {HOTTEST:.0f} C)"
        if row[TEMP_MIN] >= HOTTEST and not heating.was_cool:
            reason += "; no probe has read less, so if they report Fahrenheit, give them that scale"
        return reason
