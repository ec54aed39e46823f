"""The one measure by which a stream earns `ok`: the share of its recent time that was really judged.

Time counts for less as it recedes, and "recent" is about a minute. The stream is at fault when over 12% of
that time had no samples, and until the share is under 10% again. It is on probation, and so at fault, for
15 s after a gap that may have hidden an event. It is also at fault while its samples come too slowly to show
what the model looks for. All counts are in the model's rows.
"""

import math

from edge.core.events import Fault

# With one-second blocks, a link that loses 5% is then seldom at fault, and one that loses
# 30% nearly always.
MOST_LOST, RECOVERED = 0.12, 0.10
_WORST = 0.13  # the share is held to this, so that a link which has mended is trusted within 16 s
_MEMORY, _FEWEST_ROWS = 60.0, 600  # seconds, or rows if that is longer
_PROBATION = 0.25  # of the memory
_YOUNG = 0.25  # of the memory: a new stream's losses are shared over at least this much
USELESS = 0.36  # of the model's rate: 9 Hz of 25. At 10 Hz most blows still show, and at 8 Hz half do.
_RATE_EVIDENCE = 8  # samples


class Coverage:
    def __init__(self, rate: float, slowest: float = 0.0) -> None:
        """`rate` is the model's, and `slowest` the least that a source may have."""
        self.fault: Fault | None = None
        self._rate, self._slowest = rate, slowest
        self._memory = max(_MEMORY * rate, _FEWEST_ROWS)
        self._rows = self._lost = self._samples = self._holes = 0.0
        self._debt = 0.0  # the lost rows, held to the worst share
        self._probation = 0.0  # rows that are left of it
        self._relapsed = False  # whether it began during another

    def add(self, rows: float, lost: float = 0.0, samples: int = 0, holes: int = 0) -> None:
        """`rows` passed, and `lost` of them lay in `holes`. The source gave `samples` meanwhile."""
        kept = math.exp(-rows / self._memory)
        weight = (1 - kept) * self._memory / rows
        self._rows = self._rows * kept + rows * weight
        self._lost = self._lost * kept + lost * weight
        self._samples = self._samples * kept + samples * weight
        self._holes = self._holes * kept + holes * weight
        self._debt = self._debt * kept + lost * weight
        self._probation -= rows - lost
        self._review()

    def distrust(self) -> None:
        """A gap may have hidden an event."""
        self._relapsed, self._probation = self._probation > 0, _PROBATION * self._memory
        self._review()

    def _review(self) -> None:
        recent = max(self._rows, _YOUNG * self._memory)
        self._debt = min(max(self._debt, 0.0), _WORST * recent)
        fault = None
        if self._samples >= _RATE_EVIDENCE and (rate := self._source_rate()) < self._slowest:
            fault = Fault(
                "too_slow",
                f"the sensor is too slow: it gives {rate:.2g} samples a second, and the model needs "
                f"{math.ceil(self._slowest):g} or more; raise its rate, or check the unit of its times",
                blinding=rate < USELESS * self._rate,
            )
        elif self._probation > 0 or self._debt > (RECOVERED if self.fault else MOST_LOST) * recent:
            fault = Fault(
                "gaps",
                "too many samples are missing to trust this stream; improve the link, "
                "and check the samples' times and `rate`",
                # One long gap spoils nothing that follows it.
                blinding=self._relapsed or self._lost > RECOVERED * recent,
            )
        # The text stays as first found, so that a wobbling figure in it is not a new fault each time.
        if not (fault and self.fault and fault.code == self.fault.code == "too_slow"):
            self.fault = fault

    def _source_rate(self) -> float:
        """Between the holes, unless most samples follow one: then they are only the sensor's own pace."""
        if self._holes > self._samples / 2:
            return self._rate * self._samples / self._rows
        return self._rate * self._samples / max(self._rows - self._lost, 1.0)
