"""Says why a pack's inputs cannot be judged: one has stopped, or has a wrong unit, or two are swapped."""

from collections.abc import Sequence
from math import isnan, nan

from edge.core.events import Fault
from edge.signals.battery import readings
from edge.signals.battery.readings import CELL_MAX, CELL_MIN, CURRENT, SOC, TEMP_MAX, TEMP_MIN, Sample
from edge.signals.battery.windows import SPARSEST
from firmware_bridge.signals import BATTERY

LONGEST_STEP = 30.0  # seconds that one row can stand for, so that parking never counts as missing data
_PATIENCE = 120.0  # seconds without a reading that are a fault, until the BMS is seen to skip more
_ODD_ROWS = 5  # rows that show a wrong unit, before it is blamed
_SWAPPED_ROWS, _UNTIMELY_ROWS = 20, 50  # the same for a swapped pair, and for a wrong clock
_WORKING = 2.0  # amperes; with less, a vehicle may be parked
_PAIRS = ((CELL_MAX, CELL_MIN), (TEMP_MAX, TEMP_MIN))


class Dropouts:
    """Notices inputs that used to report and have stopped. It waits longer on a BMS that often skips."""

    def __init__(self, numbers: tuple[int, ...] = (), needed: tuple[int, ...] = ()) -> None:
        self.numbers = numbers  # of the values that `push` is given
        self.alive = set(needed)
        self.stopped: list[int] = []
        self._missing: dict[int, float] = {}  # for how many seconds
        self.patience = _PATIENCE  # seconds without a reading, after which an input has stopped

    def push(self, step: float, values: Sequence[float]) -> None:
        if len(values) == len(self.alive) and not self._missing and nan not in values:
            return
        read = {number for number, value in zip(self.numbers, values, strict=False) if value is not nan}
        for number in read.intersection(self._missing):
            self.patience = min(max(self.patience, 3 * self._missing[number]), SPARSEST)
        self.alive |= read
        step = min(max(step, 1.0), LONGEST_STEP)
        self._missing = {number: self._missing.get(number, 0.0) + step for number in self.alive - read}
        self.stopped = sorted(number for number, seconds in self._missing.items() if seconds >= self.patience)


class ChannelCheck:
    def __init__(self) -> None:
        self.channels = Dropouts(tuple(range(CURRENT, TEMP_MIN + 1)), (CELL_MAX, CELL_MIN))
        self.cells, self.probes = Dropouts(), Dropouts()
        self._odd: dict[int, tuple[int, str]] = {}  # how many in a row had a wrong unit, and the advice
        self._swapped = dict.fromkeys(_PAIRS, 0)
        self._untimely = 0  # rows in a row whose times let no window fill

    def forget_inputs(self) -> None:
        self.cells, self.probes = Dropouts(self.cells.numbers), Dropouts(self.probes.numbers)

    def push(self, step: float, raw: Sequence[float], sample: Sample) -> None:
        row = sample.row
        # A parked vehicle may report seldom, but a working one must not.
        untimely = not step or (step > readings.SLOWEST and abs(row[CURRENT]) > _WORKING)
        self._untimely = self._untimely + 1 if untimely else 0
        self.channels.push(step, row[CURRENT:])
        self.cells.push(step, sample.cells)
        self.probes.push(step, sample.probes)
        if self._odd or nan in row:
            self._check_units(raw, row)
        for (upper, lower), rows in self._swapped.items():
            if row[upper] < row[lower]:
                self._swapped[upper, lower] += 1
            elif rows and (row[upper] > row[lower] or rows < _SWAPPED_ROWS):
                self._swapped[upper, lower] = 0

    def _check_units(self, raw: Sequence[float], row: readings.Row) -> None:
        for channel in self.channels.numbers:
            if row[channel] is not nan:
                self._odd.pop(channel, None)
                continue
            if channel in (CURRENT, SOC) and not isnan(raw[channel]):  # a pack may lack these, but it is sent
                self.channels.alive.add(channel)
            if advice := readings.wrong_unit(channel, raw[channel]):
                count, advice = self._odd.get(channel, (0, advice))
                self._odd[channel] = (count + 1, advice)

    @property
    def fault(self) -> Fault | None:
        names, channels = BATTERY.channels, self.channels
        if self._untimely >= _UNTIMELY_ROWS:
            text = "rows are 0 s or over 15 minutes apart; send them more often, with t in seconds"
            return Fault("clock", text, blinding=True)
        for channel, (count, advice) in self._odd.items():
            if count >= _ODD_ROWS and (channel in channels.stopped or channel not in channels.alive):
                return Fault("units", advice, blinding=True)
        for (upper, lower), rows in self._swapped.items():
            if rows >= _SWAPPED_ROWS:
                text = f"{names[upper]} stays below {names[lower]}; swap them in the mapping"
                return Fault("swapped", text, blinding=True)
        if channels.stopped:
            what = ", ".join(names[channel] for channel in channels.stopped)
            text = f"no usable reading of {what}; check the BMS, its gateway and the mapping"
            return Fault("no_reading", text)
        for noun, stopped in (("cell", self.cells.stopped), ("probe", self.probes.stopped)):
            if stopped:
                others = f" and {len(stopped) - 1} more" if len(stopped) > 1 else ""
                return Fault(
                    "input_stopped",
                    f"no usable reading of {noun} {stopped[0]}{others}, which used to report; "
                    "check the pack and its wires, and send `relearn` if it was taken out on purpose",
                )
        return None
