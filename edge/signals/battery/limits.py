"""Hard limits, on every sample.

One odd reading proves nothing, so a breach has to be confirmed in one of three ways:
- The next reading of that input is past the limit too, however much later it comes.
- A heat limit and a voltage limit are passed together.
- An input that used to report often falls silent. Only this way needs a clock.
A breach is told once, and is open until the readings have been well inside the limit for a while.
"""

from functools import cache
from math import inf, nan
from typing import NamedTuple

from edge.core.card import Severity
from edge.signals.battery import kinds
from edge.signals.battery.alerts import PackAlert
from edge.signals.battery.channels import LONGEST_STEP
from edge.signals.battery.chemistry import HOTTEST, Chemistry
from edge.signals.battery.reader import PackReader
from edge.signals.battery.readings import CELL_MAX, CELL_MIN, CURRENT, DAY, TEMP_MAX, TEMP_MIN, Sample
from edge.signals.battery.settings import OwnLimits
from edge.signals.battery.sudden import LOOK_BACKS, RISE, Heating, ShortCheck, open_wire_advice

_BURNING = 90.0  # degrees C; past this, an overheated cell is running away
_COOLER = 10.0  # degrees under the limit for heat, at which either kind of breach is over
_COLD_SECONDS = 90.0  # braking charges a cold pack for moments
# Seconds of readings well inside a limit, after which a new breach is a new event. An owner's limit may be
# passed at the top of every day's charge, which is worth only one alert.
_CALM, _OWN_CALM = 300.0, DAY
_MOST_NAMED = 8  # cells in one alert


class _Limit(NamedTuple):
    kind: str
    channel: int
    side: int  # 1 for an upper limit, and -1 for a lower one
    value: float
    margin: float  # how far inside it a reading is calm
    whose: str = "the limit"
    severity: Severity = "critical"
    calm: float = _CALM


@cache
def _table(chemistry: Chemistry, own: OwnLimits) -> dict[str, _Limit]:
    """The limits by the names under which their breaches are saved, the gravest first."""
    cells = f"the {chemistry.label} limit"
    limits = {kinds.RUNAWAY: _Limit(kinds.RUNAWAY, TEMP_MAX, 1, _BURNING, _BURNING - HOTTEST + _COOLER)}
    warnings = {}
    for limit, value in (
        (_Limit(kinds.OVERHEAT, TEMP_MAX, 1, HOTTEST, _COOLER), own.temp_max),
        (_Limit(kinds.OVERVOLTAGE, CELL_MAX, 1, chemistry.highest, 0.1, cells), own.cell_max),
        (_Limit(kinds.UNDERVOLTAGE, CELL_MIN, -1, chemistry.lowest, 0.3, cells), own.cell_min),
    ):
        limits[limit.kind] = limit
        if value is not None and limit.side * value >= limit.side * limit.value:
            limits[limit.kind] = limit._replace(value=value, whose="your limit")
        elif value is not None:
            warnings[f"own_{limit.kind}"] = _Limit(*limit[:3], value, 0.0, "your limit", "warning", _OWN_CALM)
    coldest = chemistry.coldest_charge if own.charge_temp_min is None else own.charge_temp_min
    warnings[kinds.COLD_CHARGE] = _Limit(kinds.COLD_CHARGE, TEMP_MIN, -1, coldest, 2, severity="warning")
    # A short and an open wire are found by other rules, and are over when the cells are together again.
    limits[kinds.INTERNAL_SHORT] = _Limit(kinds.INTERNAL_SHORT, CELL_MIN, -1, -inf, 0)
    warnings[kinds.SENSE_WIRE] = _Limit(
        kinds.SENSE_WIRE, CELL_MIN, -1, -inf, 0, severity="warning", calm=_OWN_CALM
    )
    return limits | warnings


def _went_blank(limit: _Limit, past: Sample, now: Sample) -> bool:
    """Whether the cell or probe that was past a limit has no reading now, so that a milder one stands in."""
    before, after = (each.probes if limit.channel == TEMP_MAX else each.cells for each in (past, now))
    inputs = zip(before, after, strict=False)
    return any(then == past.row[limit.channel] and reading is nan for then, reading in inputs)


class Limits:
    def __init__(self, chemistry: Chemistry, own: OwnLimits, reader: PackReader) -> None:
        self.open: dict[str, float] = {}  # the breaches that were told, and for how long each has been calm
        self.passed: set[str] = set()  # those of them that the newest readings still show
        self._chemistry, self._reader = chemistry, reader
        self._limits = limits = _table(chemistry, own)
        # A row that is inside these four is inside every limit.
        self._nearest = [
            side * min(side * each.value for each in limits.values() if each.channel == channel)
            for channel, side in ((CELL_MAX, 1), (CELL_MIN, -1), (TEMP_MAX, 1), (TEMP_MIN, -1))
        ]
        self.past: dict[str, Sample] = {}  # limits whose last reading was past them, and that sample
        self._blank = 0.0  # seconds for which one of those has had no reading
        self._heating, self._shorts = Heating(), [ShortCheck(chemistry, seconds) for seconds in LOOK_BACKS]
        self._named: tuple[int, ...] = ()  # the cells of the last breach
        self._drop = 0.0  # volts that a shorted cell lost
        self._cold: float | None = None  # seconds for which it has been charging while too cold

    @property
    def kinds_passed(self) -> tuple[str, ...]:
        if not self.passed:
            return ()
        return tuple({limit.kind: None for name, limit in self._limits.items() if name in self.passed})

    def forget_singles(self) -> None:
        """The cells or probes have been renumbered, so earlier rows no longer line up with new ones."""
        self._shorts = [ShortCheck(self._chemistry, seconds) for seconds in LOOK_BACKS]
        self.past = {name: Sample(sample.row, [], []) for name, sample in self.past.items()}

    def resume(self, told: list[str], passed: list[str]) -> None:
        self.open = {name: 0.0 for name in told if name in self._limits}
        self.passed = self.open.keys() & passed

    def push(self, sample: Sample) -> PackAlert | None:
        """Take the sample that the reader has just read."""
        reader, heating = self._reader, self._heating
        _, current, _, high, low, hot, cold = sample.row
        drop, capacity = None, reader.gauge.rough_capacity
        if reader.step > 0:
            heating.push(reader.step, hot, current / capacity)
            for check in self._shorts:
                drop = check.push(reader.clock, sample, capacity, reader.after_gap) or drop
        highest, lowest, hottest, coldest = self._nearest
        outside = high >= highest or low <= lowest or hot >= hottest or cold < coldest
        if not (outside or drop or self.open or self.past or heating.rise >= RISE or reader.wire):
            self._cold = None if cold is not nan else self._cold
            return None
        step = min(reader.step, LONGEST_STEP) if reader.step > 0 else 1.0  # a clock may stand still
        confirmed = self._confirm(step, sample)
        if hot is not nan and heating.runs_away:
            confirmed[kinds.RUNAWAY] = sample
        if drop:
            confirmed[kinds.INTERNAL_SHORT], self._drop = sample, drop
        if reader.wire:
            confirmed[kinds.SENSE_WIRE] = sample
        self._calm_down(max(step, reader.pace), sample)
        return self._tell(confirmed)

    def fall_silent(self, unusual: bool) -> PackAlert | None:
        """The pack has stopped reporting. Unless that is `unusual`, its last reading is only flagged."""
        self.passed.update(self.past)
        return self._tell(self.past) if unusual else None

    def _confirm(self, step: float, sample: Sample) -> dict[str, Sample]:
        """The limits that are passed beyond doubt, each with the sample that shows it."""
        confirmed, blank, row = {}, False, sample.row
        for name, limit in self._limits.items():
            if row[limit.channel] is nan:
                blank |= name in self.past
            elif name == kinds.COLD_CHARGE:
                if self._charges_cold(step, sample, limit.value):
                    confirmed[name] = sample
            elif limit.side * row[limit.channel] >= limit.side * limit.value:
                if name in self.past:
                    confirmed[name] = sample
                self.past[name] = sample
            elif name in self.past and _went_blank(limit, self.past[name], sample):
                blank = True
            elif limit.value > -inf:
                self.past.pop(name, None)
                self.passed.discard(name)
        self._blank = self._blank + step if blank else 0.0
        together = kinds.OVERHEAT in self.past and not self.past.keys().isdisjoint(kinds.VOLTAGE_LIMITS)
        stopped = self._blank >= self._reader.check.channels.patience
        return confirmed | self.past if together or stopped else confirmed

    def _charges_cold(self, step: float, sample: Sample, coldest: float) -> bool:
        row, gauge = sample.row, self._reader.gauge
        if row[TEMP_MIN] >= coldest or row[CURRENT] <= gauge.trickle or gauge.disputed:
            self._cold = None
            self.passed.discard(kinds.COLD_CHARGE)
        elif row[CURRENT] is not nan:
            self._cold = 0.0 if self._cold is None else self._cold + step
            return self._cold >= _COLD_SECONDS
        return False

    def _calm_down(self, step: float, sample: Sample) -> None:
        row = sample.row
        lasting = {
            kinds.RUNAWAY: self._heating.rise >= RISE / 2,
            kinds.INTERNAL_SHORT: not row[CELL_MAX] - row[CELL_MIN] < self._chemistry.gross / 2,
            kinds.SENSE_WIRE: self._reader.wire is not None,
        }
        for name in list(self.open):
            limit = self._limits[name]
            if lasting.get(name) or limit.side * (row[limit.channel] - limit.value) >= -limit.margin:
                self.open[name] = 0.0
            elif row[limit.channel] is not nan:
                self.open[name] += step
                self.passed.discard(name)
                if self.open[name] >= limit.calm:
                    del self.open[name]

    def _tell(self, confirmed: dict[str, Sample]) -> PackAlert | None:
        self.passed.update(confirmed)
        new = [name for name in self._limits if name in confirmed and name not in self.open]
        within_runaway = kinds.RUNAWAY in self.open
        self.open |= dict.fromkeys(new, 0.0)
        unnamed = self._reader.cells and not self._named
        if (
            within_runaway
        ):  # a burning pack breaks every limit in turn, and all that is left to tell is where it began
            new = [name for name in new if name == kinds.INTERNAL_SHORT and unnamed]
        if not new:
            return None
        first, sample = self._limits[new[0]], confirmed[new[0]]
        gravest: dict[int, str] = {}  # for each input
        for name in new:
            gravest.setdefault(self._limits[name].channel, name)
        reason = "; ".join(self._reason(self._limits[name], confirmed[name]) for name in gravest.values())
        cause = kinds.SENSE_WIRE if first.kind == kinds.SENSE_WIRE else None
        self._named = cells = self._cells(first, sample)
        t = self._reader.t
        return PackAlert(
            kind=first.kind, severity=first.severity, t=t, reason=reason, cells=cells, cause=cause
        )

    def _cells(self, limit: _Limit, sample: Sample) -> tuple[int, ...]:
        cells = [pair for pair in zip(sample.cells, self._reader.cells, strict=False) if pair[0] is not nan]
        if limit.kind == kinds.SENSE_WIRE:
            return self._reader.wire or ()
        if limit.kind in kinds.VOLTAGE_LIMITS:
            past = sorted((-limit.side * volts, number) for volts, number in cells)
            return tuple(number for volts, number in past[:_MOST_NAMED] if volts <= -limit.side * limit.value)
        # Heat is put down to a cell only if that one has fallen away from the rest.
        cells.sort()
        fallen = cells and cells[len(cells) // 2][0] - cells[0][0] >= self._chemistry.notable
        return (cells[0][1],) if fallen and limit.kind != kinds.COLD_CHARGE else ()

    def _reason(self, limit: _Limit, sample: Sample) -> str:
        reader, heating, row = self._reader, self._heating, sample.row
        reading = row[limit.channel]
        if limit.kind == kinds.SENSE_WIRE:
            return open_wire_advice(reader.wire or ())
        if limit.kind == kinds.COLD_CHARGE:
            cold = "freezing" if limit.value == 0 else f"{limit.value:g} C"
            return f"charging at {row[CURRENT]:.3g} A with a cell at {reading:.3g} C, below {cold}"
        if limit.channel != TEMP_MAX:
            cell = "the highest cell" if limit.side > 0 else "the lowest cell"
            if reading in sample.cells:
                cell = f"cell {reader.cells[sample.cells.index(reading)]}"
            if limit.kind == kinds.INTERNAL_SHORT:
                return (
                    f"{cell} suddenly fell by {1e3 * self._drop:.0f} mV at rest, as a cell does that shorts "
                    "inside; stop using the pack, and keep clear of it"
                )
            return f"{cell} is at {reading:.3f} V ({limit.whose} is {limit.value:.2f} V)"
        probe = "the hottest cell"
        if reading in sample.probes:
            probe = f"probe {reader.probes[sample.probes.index(reading)]}"
        if limit.kind == kinds.RUNAWAY and heating.rise and reading - heating.start >= RISE:
            return f"{probe} went from {heating.start:.0f} to {reading:.0f} C in {heating.seconds:.0f} s"
        limit = self._limits[kinds.OVERHEAT] if limit.kind == kinds.RUNAWAY else limit
        reason = f"{probe} is at {reading:.0f} C ({limit.whose} is {limit.value:.0f} C)"
        if row[TEMP_MIN] >= HOTTEST and not heating.was_cool:
            reason += "; no probe has read less, so if they report Fahrenheit, give them that scale"
        return reason
