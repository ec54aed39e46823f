"""From raw samples to believed ones, and to the windows that a model may see.

It keeps a clock that never runs back. A row that repeats the last one is dropped. A late row is believed, but
joins no window. A step that is long for this pack's pace is a gap, which no window spans.
"""

from math import inf

from edge.core.card import Card
from edge.core.events import Fault
from edge.signals.battery import readings
from edge.signals.battery.channels import LONGEST_STEP, ChannelCheck
from edge.signals.battery.chemistry import Chemistry
from edge.signals.battery.gauge import Gauge
from edge.signals.battery.readings import CELL_MAX, CELL_MIN, CURRENT, DAY, GAP, SLOWEST, TEMP_MAX, Sample
from edge.signals.battery.sudden import SATURATED, open_wire, open_wire_advice
from edge.signals.battery.windows import MISSED_ROWS, PackWindow, Slots, WindowCutter

_LATEST = 600.0  # seconds; rows that keep coming from further back mean that the clock was reset
_MOST_LATE = 40  # of them; fewer may be a block that was delivered again
_REPEAT_WITHIN = 0.5  # seconds within which the same values are one message delivered twice
_MOST_REPEATS = 3  # with the very same time; more mean that the clock stands still
_LARGEST_TIME = 1e15
_LONGEST_GAP = 30 * DAY  # that a pack ages by; a longer one may be a clock that was set
_DAYS_TO_LEARN = 8  # on which a pack reports, if it is never seen to charge
_WIRE_MEMORY = 10  # rows; a wire that shows twice within them is open
_UNJUDGED_ROWS = 120  # rows that fill no window, with those under 30 s apart counted as parts of one
_UNJUDGED = Fault(
    "gaps",
    "too few rows are whole to judge the pack; send one at least every 15 minutes, with t in seconds",
    blinding=True,
)


class PackReader:
    def __init__(self, card: Card, chemistry: Chemistry) -> None:
        self.t = -inf  # the newest row's time
        self.clock = 0.0  # seconds since the first row
        self.age = 0.0  # seconds since the pack was first seen, across restarts
        self.days = 0.0  # on which it gave something to learn from
        self.step = 0.0  # how far the last row moved the clock; negative for a late one, which does not
        self.after_gap = False
        self.cells: tuple[int, ...] = ()  # the numbers of the single readings that `push` is given
        self.probes: tuple[int, ...] = ()
        self.shown = Sample((), [], [])  # the last sample, with an open wire's readings as they came
        self.wire: tuple[int, int] | None = None  # the cells on either side of an open sense wire
        self.window: PackWindow | None = None  # the one that the last row completed
        self.check, self.gauge = ChannelCheck(), Gauge(chemistry)
        self._chemistry, self._filter = chemistry, readings.ReadingFilter(chemistry)
        self._slots, self.windows = Slots(card), WindowCutter(card, chemistry)
        self._origin: float | None = None  # the time at which the clock read 0
        self._stopped_at: float | None = None  # the newest row's time before a restart
        self._steps = [0.0]  # the last five
        self._last_t = -inf  # of the last row, late or not
        self._counted = -inf  # the age at which a day was last counted
        self._between_knees = 0.0  # the clock when the cells last were
        self._repeats = self._late = self._wire_rows = 0
        self._unjudged = 0.0  # rows since the last window

    @property
    def _usual_step(self) -> float:
        return sorted(self._steps)[(len(self._steps) - 1) // 2]

    @property
    def pace(self) -> float:
        """The usual seconds between rows, or 0 if they are too far apart to have one."""
        return self._usual_step if self._usual_step <= SLOWEST else 0.0

    @property
    def often(self) -> bool:
        """Whether the pack reports so often that its silence says something."""
        return self._usual_step <= 2 * LONGEST_STEP

    @property
    def progress(self) -> float:
        return min(self.days / _DAYS_TO_LEARN, 1.0)

    @property
    def fault(self) -> Fault | None:
        wire = Fault("sense_wire", open_wire_advice(self.wire)) if self.wire else None
        unjudged = _UNJUDGED if self._unjudged >= _UNJUDGED_ROWS else None
        return self.gauge.fault or self.check.fault or wire or unjudged

    @property
    def notes(self) -> tuple[str, ...]:
        """What cannot be judged of this pack."""
        if self.t == -inf:
            return ()
        notes = []
        if not self.gauge.has_current:
            notes.append("no current is reported, so resistance and cold charging are not judged")
        if not self.gauge.has_soc:
            notes.append("no state of charge is reported, so it is guessed from the voltage")
        if TEMP_MAX not in self.check.channels.alive:
            notes.append("no temperature is reported, so heat is not watched")
        elif self.windows.heated:
            notes.append("the pack has been cold, so a warm probe under 40 C is taken for a heating pad")
        if self.clock - self._between_knees > 2 * DAY:
            lost = "a leak that a balancer makes up" if self.cells else "the spread of its cells"
            notes.append(f"the pack has stayed nearly full or empty for days, so {lost} cannot be judged")
        return tuple(notes)

    def renumber(self, cells: tuple[int, ...], probes: tuple[int, ...]) -> None:
        self.cells = self.check.cells.numbers = cells
        self.probes = self.check.probes.numbers = probes

    def resume(self, age: float, t: float | None, days: float, alive: tuple[set[int], set[int]]) -> None:
        """Go on from before a restart. The pack ages by the time since `t`, if its clock has run on."""
        self.age, self.days, self._counted, self._stopped_at = age, days, age, t
        self.check.cells.alive, self.check.probes.alive = alive
        self._filter.read_volts = self._filter.read_degrees = True
        self.renumber((), ())

    def push(self, t: float, raw: list[float], cells: list[float], probes: list[float]) -> Sample | None:
        """Take a sample. Returns its believable readings, or None if it repeats the one before."""
        self.window = None
        if not abs(t) < _LARGEST_TIME:  # the hard limits need no time
            t = self.t if self._origin is not None else 0.0
        wire = open_wire(cells, raw[TEMP_MAX])
        if wire is None:
            shown = sample = self._filter.believe(raw, cells, probes)
        else:
            sample, shown = self._around_wire(wire, raw, cells, probes)
        if self._is_repeat(t, shown):
            return None
        if wire is not None:
            if self._wire_rows:
                self.wire = (self.cells[wire], self.cells[wire + 1])
            self._wire_rows = _WIRE_MEMORY
        elif self._wire_rows > 1:
            self._wire_rows -= 1
        else:
            self.wire, self._wire_rows = None, 0
        if self._advance(t):
            self.check.push(self.step, raw, sample)
            if slot := self._slots.push(self.clock, sample.row):
                self._take_slot(slot)
        share = min(abs(self.step) / LONGEST_STEP, 1) if self.step else 1
        self._unjudged = 0.0 if self.window else self._unjudged + share
        return sample

    def _around_wire(
        self, wire: int, raw: list[float], cells: list[float], probes: list[float]
    ) -> tuple[Sample, Sample]:
        """The sum of the two cells is true, so each is judged as half of it, unless one is off the scale."""
        pair = cells[wire : wire + 2]
        each = sum(pair) / 2 if max(pair) < SATURATED else cells[wire - 1 if wire else 2]
        mended = [*cells[:wire], each, each, *cells[wire + 2 :]]
        raw = [*raw[:CELL_MAX], mended[wire], mended[wire], *raw[TEMP_MAX:]]
        row, volts, degrees = sample = self._filter.believe(raw, mended, probes)
        row = (*row[:CELL_MAX], max(pair), min(pair), *row[TEMP_MAX:])
        return sample, Sample(row, [*volts[:wire], *pair, *volts[wire + 2 :]], degrees)

    def _is_repeat(self, t: float, sample: Sample) -> bool:
        if abs(t - self._last_t) >= _REPEAT_WITHIN or sample != self.shown:
            self._repeats = 0
        elif self._repeats < (_MOST_REPEATS if t == self._last_t else 1):
            self._repeats += 1
            return True
        elif t != self._last_t:
            self._repeats = 0
        self._last_t, self.shown = t, sample
        return False

    def _take_slot(self, slot: readings.Row) -> None:
        gauge = self.gauge
        gauge.push(self.clock, slot)
        if gauge.fault or (gauge.disputed and abs(slot[CURRENT]) > gauge.trickle):
            self.windows.restart()
            return
        pace = self.pace if self.step > 2 * LONGEST_STEP else 0.0
        self.window = window = self.windows.push(self.clock, self._slots.index, slot, gauge.trickle, pace)
        if window is None:
            return
        if window.context.between_knees:
            self._between_knees = self.clock
        too_wide = window.context.between_knees and slot[CELL_MAX] - slot[CELL_MIN] >= self._chemistry.gross
        if self.age - self._counted >= 0.9 * DAY and not too_wide:  # a daily trip is not always on time
            if self._counted > -inf:  # the first day is not counted
                self.days += 1
            self._counted = self.age

    def _advance(self, t: float) -> bool:
        """Move the clock to `t`, unless the row is late."""
        self.after_gap = False
        if self._origin is None:
            self._origin = t
            if self._stopped_at is not None and self._stopped_at < t:
                self.age += min(t - self._stopped_at, _LONGEST_GAP)
        elif t < self.t:
            self._late = self._late + 1 if self.t - t > _LATEST else 0
            if self._late < _MOST_LATE:
                self.step = t - self.t
                return False
            self._origin, self.after_gap = t - self.clock, True
        clock = round(t - self._origin, 3)  # the same from any origin
        self.t, self.clock, self.step, self._late = t, clock, clock - self.clock, 0
        self.age += min(self.step, _LONGEST_GAP)
        if self.after_gap or (self.step > GAP and self.step > MISSED_ROWS * self.pace):
            self.after_gap = True
            self._slots.restart()
            self.windows.restart()
            self.gauge.restart()
        self._steps = [*self._steps[-4:], self.step]
        return True
