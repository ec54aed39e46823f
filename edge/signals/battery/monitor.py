"""The monitor for a battery pack.

Each row is filtered by the reader and held to the hard limits. Every few minutes the reader completes a
window, and the model compares its spreads with the pack's baseline. Where single cells come, they are
compared too, and the model then scores the most suspect one with the next window.
"""

from typing import NamedTuple

import numpy as np
from msgspec import msgpack
from msgspec.structs import replace

from edge.core.engine import Engine, Verdict
from edge.core.events import Reading
from edge.core.model import Model
from edge.core.monitor import Monitor
from edge.signals.battery import kinds
from edge.signals.battery.alerts import PackAlert, Standing
from edge.signals.battery.cells.cases import CellFinding
from edge.signals.battery.cells.judge import FEW_ROWS, CellJudge, comparable
from edge.signals.battery.chemistry import CHEMISTRIES, NO_CHEMISTRY
from edge.signals.battery.layout import LAYOUT, Context, Evidence, Extras, state_for
from edge.signals.battery.limits import Limits
from edge.signals.battery.reader import PackReader
from edge.signals.battery.readings import SOC
from edge.signals.battery.recent import RecentRows
from edge.signals.battery.saved import SavedPack, decode, refusal
from edge.signals.battery.settings import BatterySettings, OwnLimits
from edge.signals.battery.spreads import CELLS, PackFinding, SpreadCases
from edge.signals.battery.windows import PackWindow
from firmware_bridge.errors import UserError
from firmware_bridge.signals import BATTERY, Block, Floats, Numbered

_NO_CELLS = "without each cell's voltage, the data cannot tell which one it is or why"
_NO_FULL_CHARGE = "the pack has not been full for over a week, so a slow leak in a cell cannot be seen"


class _Pending(NamedTuple):
    """What was known when the window that the engine has was cut."""

    context: Context
    rows: list[bytes]
    breaches: set[str]
    cell: CellFinding | None  # the one that is scored in the window's place


class BatteryMonitor(Monitor):
    # Past 30 attributes, Python gives each instance a dictionary of its own, of over a kilobyte.
    __slots__ = ("_cells", "_chemistry", "_limits", "_pending", "_reader", "_recent", "_spreads")

    def __init__(
        self, engine: Engine, model: Model, settings: BatterySettings, rate: float | None, every_window: bool
    ) -> None:
        if settings.chemistry is None:
            raise UserError(NO_CHEMISTRY)
        self._chemistry = chemistry = CHEMISTRIES[settings.chemistry]
        card = model.card
        if not (card.state and card.policy and card.reads == BATTERY):
            raise UserError(
                f"{model.path} keeps no baseline; make one with `edgefuse train --signal battery`"
            )
        super().__init__(engine, model, settings, rate, every_window)
        self._learning = 0.0
        self._reader = PackReader(card, chemistry)
        self._limits = Limits(chemistry, settings.limits or OwnLimits(), self._reader)
        self._spreads = SpreadCases(chemistry)
        self._recent = RecentRows()
        self._detail: Standing | None
        self._cells: CellJudge | None = None  # once single readings have come, now or before a restart
        self._pending: _Pending | None = None
        self._scored_cell = False  # whether the last window's score was a cell's

    @property
    def _layout(self) -> str:
        assert self.model.card.state
        return self.model.card.state.layout

    def push(self, block: Block) -> None:
        reader, limits, t = self._reader, self._limits, block.t
        if t is None:  # rows at the model's rate
            first = self._t + 1 / self.model.card.rate if self._ready else 0.0
            t = first + np.arange(len(block.samples)) / self.model.card.rate
        self._renumber(block)
        cells = _listed(block.cells, reader.cells, len(t))
        probes = _listed(block.temps, reader.probes, len(t))
        before = (len(limits.open), len(limits.passed))
        for time, raw, volts, degrees in zip(t.tolist(), block.samples.tolist(), cells, probes, strict=True):
            was_reversed = reader.gauge.reversed
            if (sample := reader.push(time, raw, volts, degrees)) is None:
                continue
            self._t, self._ready = reader.t, True
            breach = limits.push(sample)
            stamp = time if reader.step < 0 else self._t  # a late row keeps its own
            self._recent.add(stamp, reader.clock, reader.shown, important=bool(limits.past))
            if breach:
                self._raise_breach(breach)
            if reader.gauge.reversed and not (was_reversed or reader.gauge.confirmed):
                self._drop_baseline()
            if kinds.RUNAWAY in limits.open:
                continue
            if self._cells and (volts or degrees) and not reader.wire:
                self._compare_cells(self._cells)
            if reader.window:
                self._submit_window(reader.window)
        self._set_fault(reader.fault)
        self._past_limit = limits.kinds_passed
        self._unsaved |= before != (len(limits.open), len(limits.passed))

    def interrupt(self) -> None:
        """Silence confirms a last reading past a limit, unless the gateway is silent after every row."""
        if breach := self._limits.fall_silent(unusual=self._reader.often):
            self._raise_breach(breach)
        self._past_limit = self._limits.kinds_passed
        self._update_notes()

    def check_swap(self, model: Model) -> None:
        super().check_swap(model)
        old, new = self.model.card, model.card
        if (new.window, new.hop) != (old.window, old.hop) or not new.policy:
            raise UserError(f"{model.path} reads other windows; restart the service to use it")

    def _state_under(self, model: Model) -> Floats | None:
        wanted = model.card.state
        return state_for(wanted, self._layout, self._state.astype("<f4").tobytes()) if wanted else None

    def _renumber(self, block: Block) -> None:
        """A live stream's cells are heard one by one, so their numbers can grow."""
        reader = self._reader
        cells = _union(reader.cells, block.cells.numbers) if block.cells else reader.cells
        probes = _union(reader.probes, block.temps.numbers) if block.temps else reader.probes
        if cells == reader.cells and probes == reader.probes:
            return
        self._catch_up()
        saved = self._cells.save() if self._cells else None
        if saved and not (reader.cells or reader.probes):  # these are the first since a restart
            known = saved.cells.numbers
            if (0 in cells) != (0 in known) and not set(cells) <= set(known):  # counted from 0 and from 1
                saved = self._detail = None
                reader.check.forget_inputs()
            else:
                cells, probes = _union(cells, known), _union(probes, saved.probes.numbers)
        reader.renumber(cells, probes)
        self._recent.renumber(cells, probes)
        self._limits.forget_singles()
        self._cells = CellJudge(self._chemistry, cells, probes, saved)

    def _compare_cells(self, judge: CellJudge) -> None:
        reader = self._reader
        if not judge.gather(reader.age, self._recent.rows[-1]):
            return
        self._catch_up()
        block = self._recent.unpack(judge.rows)
        if (fault := reader.fault) and fault.blinding:
            block = Block(block.samples)  # the single readings are left out, so nothing is learned from them
        self._detail = judge.review(block, reader.gauge, reader.windows.heated) or self._detail

    def _update_notes(self) -> None:
        reader = self._reader
        self._notes = reader.notes
        if reader.cells and self._cells and self._cells.comparison.lacks_full_charge(reader.age):
            self._notes += (_NO_FULL_CHARGE,)

    def _submit_window(self, window: PackWindow) -> None:
        self._catch_up()  # the state is about to be written to
        # The window's own score is not seen while a cell is scored, so cells get every other one at most.
        cell = self._cells.cases.take_due() if self._cells and not self._scored_cell else None
        if not self._limits.open.keys().isdisjoint(kinds.CELL_LIMITS):
            cell = None
        self._scored_cell = cell is not None
        self._update_notes()
        self._state[: len(window.context)] = window.context
        if self._layout == LAYOUT:
            days, excess = (cell.suspect.days, cell.suspect.excess) if cell else (0, (0.0, 0.0, 0.0))
            extras = Extras(self._reader.progress, self._chemistry.gross, cell is not None, days, *excess)
            self._state[-len(extras) :] = extras
        self._pending = _Pending(window.context, list(self._recent.rows), set(self._limits.open), cell)
        self._submit(self._t, window.rows)

    def _judge(self, verdict: Verdict) -> None:
        assert self._pending
        assert self._trigger
        (context, rows, breaches, cell), self._pending = self._pending, None
        evidence = [Evidence(*each) for each in verdict.output("evidence").tolist()]
        progress, score = float(verdict.output("progress")[0]), float(verdict.output("scores")[-1])
        self._learning, self._unsaved = progress if progress < 1 else None, True
        of_cell = cell is not None and self._layout == LAYOUT
        if of_cell or any(each.judged for each in evidence):
            self._score = score
            if self._every_window:
                self._emit(Reading(t=verdict.t, score=score, members=verdict.votes()))
        high, threshold = score >= self._trigger.threshold, self._trigger.threshold
        found = []  # each alert, and whether the score is behind it
        if self._cells and cell and (high or not of_cell):  # a model of the first layout has no say
            found.append((self._cells.cases.tell(cell, verdict.t), of_cell))
        soc = float(verdict.history[-1, SOC]) if self._reader.gauge.has_soc else None
        findings = self._spreads.review(evidence, context, soc, high and not of_cell, breaches)
        if self._cells and self._cells.warm_probe and not findings:
            findings = self._spreads.review_probe(*self._cells.warm_probe, breaches)
        for finding in findings:
            if alert := self._explain(finding, verdict.t, rows):
                found.append((alert, finding.scored))
        for alert, scored in found:
            alert = replace(alert, clip=self._recent.clip(rows))
            if scored:
                name = self.model.card.name
                alert = replace(alert, score=score, threshold=threshold, model=name, members=verdict.votes())
            urgent = alert.kind == kinds.IMBALANCE or (bool(alert.cells) and alert.severity == "critical")
            self._raise(alert, key=(alert.kind, alert.cells), urgent=urgent)
            self._detail = alert.standing or self._detail

    def _explain(self, finding: PackFinding, t: float, rows: list[bytes]) -> PackAlert | None:
        """The alert for a finding. A wide spread is told as the cell that makes it, if that is known."""
        alert = PackAlert(kind=finding.kind, severity=finding.severity, t=t, reason=finding.reason)
        if finding.subject == CELLS:
            cells = self._recent.unpack(rows[-FEW_ROWS:]).cells
            if self._cells and cells and comparable(cells.values).any():
                cases = self._cells.cases
                furthest = cases.furthest(cells.values)
                if suspect := cases.finding_of(furthest.cells[0]):
                    return cases.tell_suspect(suspect, alert)
                if (named := cases.tell_furthest(furthest, alert, finding.size, self._reader.age)) is None:
                    return None
                alert = named
            else:
                alert = replace(alert, reason=f"{alert.reason}; {_NO_CELLS}")
        self._spreads.open(finding)
        return alert

    def _raise_breach(self, alert: PackAlert) -> None:
        standing = self._detail if alert.cells else None
        self._raise(replace(alert, clip=self._recent.clip(self._recent.rows), standing=standing), urgent=True)
        self._unsaved = True

    def _drop_baseline(self) -> None:
        """One that was begun under a wrong sign has charge and discharge mixed up."""
        self._catch_up()
        self._state[:], self._unsaved = 0, True
        self._start_learning()

    def _start_learning(self) -> None:
        reader = self._reader
        self._learning, self._detail, self._cells, reader.days = 0.0, None, None, 0.0
        if reader.cells or reader.probes:
            self._cells = CellJudge(self._chemistry, reader.cells, reader.probes, None)

    def _forget(self) -> None:
        self._start_learning()
        self._spreads, self._score, self._past_limit = SpreadCases(self._chemistry), None, ()
        self._held.clear()
        self._limits.resume([], [])
        self._reader.check.forget_inputs()

    def _dump(self) -> bytes:
        reader = self._reader
        saved = SavedPack(
            layout=self._layout,
            chemistry=self._chemistry.name,
            state=self._state.astype("<f4").tobytes(),
            learning=self._learning,
            sign_confirmed=reader.gauge.confirmed,
            capacity=reader.gauge.capacity,
            cases=self._spreads.cases,
            breaches=list(self._limits.open),
            passed=sorted(self._limits.passed),
            age=reader.age,
            t=reader.t if self._ready else None,
            days=reader.days,
            single=self._cells.save() if self._cells else None,
            alive=(reader.check.cells.alive, reader.check.probes.alive),
        )
        return msgpack.encode(saved)

    def _load(self, snapshot: bytes) -> None:
        assert self.model.card.state
        saved, reader = decode(snapshot, self._chemistry.name), self._reader
        if (state := state_for(self.model.card.state, saved.layout, saved.state)) is None:
            raise refusal("belongs to another kind of model")
        if not np.isfinite(state).all():
            raise refusal("is damaged")
        judge = None
        if single := saved.single:
            try:
                judge = CellJudge(self._chemistry, single.cells.numbers, single.probes.numbers, single)
                self._detail = judge.cases.standing()
            except ValueError, IndexError:
                raise refusal("is damaged") from None
        self._state[:], self._learning = state, saved.learning
        self._spreads.cases, self._cells = saved.cases, judge
        reader.resume(saved.age, saved.t, saved.days, saved.alive or (set(), set()))
        self._recent.renumber((), ())
        reader.gauge.confirmed, reader.gauge.capacity = saved.sign_confirmed, saved.capacity
        self._limits.resume(saved.breaches, saved.passed)
        self._past_limit = self._limits.kinds_passed


def _union(numbers: tuple[int, ...], others: tuple[int, ...]) -> tuple[int, ...]:
    return numbers if others == numbers else tuple(sorted({*numbers, *others}))


def _listed(given: Numbered | None, numbers: tuple[int, ...], rows: int) -> list[list[float]]:
    """Each row's readings, in the order of `numbers`."""
    if not numbers:
        return [[]] * rows
    if given and given.numbers == numbers:
        values = given.values
    else:
        values = np.full((rows, len(numbers)), np.nan)
        if given:
            values[:, np.searchsorted(numbers, given.numbers)] = given.values
    listed: list[list[float]] = values.tolist()
    return listed
