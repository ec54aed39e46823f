"""Whether a wristband's samples can be believed, judged from a summary of each two seconds.

A finding becomes the fault when it holds three times running, and the fault clears when two summaries in a
row show nothing. A stream that is wildly out of scale from its very start is at fault at once. A
gyroscope whose readings do not change while the wrist moves is stuck, and stays so until they change again.
One that misses a turn which gravity shows is at fault at once, and until it first shows a real turn.
"""

from collections.abc import Callable

import numpy as np

from edge.core.events import Fault
from edge.core.windows import median_row
from edge.signals.wrist.impacts import degrees_between
from edge.signals.wrist.summaries import SUMMARY_SECONDS, Summary
from firmware_bridge.signals import Floats

_TO_FAULT, _TO_CLEAR = 3, 2  # summaries in a row
_UNCHANGED = 1e-5  # from lowest to highest, which leaves room only for rounding
_FROZEN_ALONE = 60.0  # seconds; three coarse axes can rest unchanged for a while, where six never do
_MOTIONLESS = 0.06  # g from lowest to highest: above a cheap sensor's noise
_MOVED, _LIVELY = 0.3, 0.8  # g from lowest to highest, which no wrist does without some, and much, turning
_JUMPING = 2.0  # g from lowest to highest; a jumper is weightless for most of the time
_FAINT_TURN, _REAL_TURN = 12.0, 40.0  # deg/s from lowest to highest; radians stay under the first
_WIDEST_TURN = 4200.0  # no gyroscope reads over 2,000 deg/s either way
_CALM_GRAVITY, _ANY_GRAVITY = (0.75, 1.3), (0.4, 4.5)  # g that a calm wrist, and any wrist, may read
_CALM = 0.2  # of gravity, from lowest to highest
_CLEAR_SWING, _LEAST_SEEN = 30.0, 0.2  # degrees of a turn, and the share that a working gyroscope shows
_RESET = "power-cycle the band and check its wiring"

_FROZEN = Fault("stuck", f"the sensor is stuck: its readings do not change; {_RESET}", blinding=True)
_STUCK_ACCELEROMETER = Fault(
    "stuck", f"the accelerometer is stuck while the gyroscope moves; {_RESET}", blinding=True
)
STUCK_GYROSCOPE = Fault("stuck", f"the gyroscope is stuck while the accelerometer moves; {_RESET}")
_TOO_LITTLE = Fault(
    "wrong_scale", "the gyroscope reads far too little for this motion; if it gives rad/s, set its scale"
)
_TOO_MUCH = Fault(
    "wrong_scale",
    "the gyroscope reads over 2,000 deg/s; if it gives raw counts, set its scale",
    blinding=True,
)


class BandHealth:
    def __init__(self, unworn_after: float) -> None:
        self.fault: Fault | None = None
        self._unworn_after = unworn_after
        self._motionless = self._frozen = 0.0  # seconds
        self._suspect = self._clean = self._unturned = 0  # summaries in a row
        self._trusted = False  # whether any summary has looked right
        self._turned = False  # whether the gyroscope has ever shown a real turn
        self._coarse = False  # whether an axis at rest can read the same for seconds, as at 64 counts a g

    @property
    def misread(self) -> bool:
        """Whether scores would mislead. A stuck sensor is still scored, as a fall may bring it to life."""
        return self.fault is not None and self.fault.blinding and self.fault.code == "wrong_scale"

    @property
    def gyroscope_stuck(self) -> bool:
        return self._unturned >= _TO_FAULT

    def take(self, summary: Summary, rows: Callable[[], Floats], has_gyroscope: bool) -> None:
        """`rows` gives the summary's samples, which are seldom needed."""
        gravity, shake, least_shake, turn, _ = summary
        turning = turn > _UNCHANGED
        self._motionless = self._motionless + SUMMARY_SECONDS if shake < _MOTIONLESS else 0.0
        self._frozen = self._frozen + SUMMARY_SECONDS if shake < _UNCHANGED and not turning else 0.0
        if turning:
            self._unturned = 0
        elif shake > _MOVED:
            self._unturned += 1
        self._coarse |= least_shake < _UNCHANGED < shake < _MOTIONLESS
        self._turned |= turn > _REAL_TURN

        finding = None
        low, high = _CALM_GRAVITY if shake < _CALM * gravity else _ANY_GRAVITY
        in_scale = (low < gravity or shake > _JUMPING) and gravity < high
        if self._frozen and not (in_scale and self._may_be_resting(has_gyroscope)):
            finding = _FROZEN
        elif not in_scale:
            text = f"gravity reads {gravity:.3g} g, not about 1 g; {_scale_hint(rows(), gravity)}"
            finding = Fault("wrong_scale", text, blinding=True)
        elif turning:
            finding = self._doubt_gyroscope(shake, turn, rows)
        if finding is None and self._motionless >= self._unworn_after:
            minutes = self._unworn_after / 60
            finding = Fault("unworn", f"the band has lain unworn for over {minutes:g} min; put it back on")
        self._update_fault(finding, gravity)

    def _may_be_resting(self, has_gyroscope: bool) -> bool:
        return self._coarse or (self._frozen < _FROZEN_ALONE and (self.gyroscope_stuck or not has_gyroscope))

    def _doubt_gyroscope(self, shake: float, turn: float, rows: Callable[[], Floats]) -> Fault | None:
        if shake < _UNCHANGED and turn > _REAL_TURN:
            return _STUCK_ACCELEROMETER
        if turn > _WIDEST_TURN:
            return _TOO_MUCH
        if not self._turned and (self.fault is _TOO_LITTLE or (shake > _MOVED and _turns_unseen(rows()))):
            self._suspect = _TO_FAULT
            return _TOO_LITTLE
        return _TOO_LITTLE if shake > _LIVELY and turn < _FAINT_TURN else None

    def _update_fault(self, finding: Fault | None, gravity: float) -> None:
        if finding is None:
            self._trusted, self._suspect, self._clean = True, 0, self._clean + 1
            if self._clean >= _TO_CLEAR:
                self.fault = None
            return
        self._suspect, self._clean = self._suspect + 1, 0
        wild = finding.blinding and not self._trusted and not _ANY_GRAVITY[0] < gravity < _ANY_GRAVITY[1]
        # The text stays as first found, so that a wobbling figure in it is not a new fault each time.
        known = self.fault and self.fault._replace(text=finding.text) == finding
        if not known and (wild or self._suspect >= _TO_FAULT):
            self.fault = finding


def _turns_unseen(rows: Floats) -> bool:
    """Whether gravity swung round much further than the gyroscope can account for."""
    edge = max(len(rows) // 5, 1)
    swing = degrees_between(rows[:edge, :3].mean(axis=0), rows[-edge:, :3].mean(axis=0))
    seen = float(np.linalg.norm(rows[:, 3:], axis=1).mean()) * SUMMARY_SECONDS
    return swing > _CLEAR_SWING and seen < _LEAST_SEEN * swing


def _scale_hint(rows: Floats, gravity: float) -> str:
    """Gravity is steady, and reads about 1 in g, about 10 in m/s2, and 64 or more in raw counts."""
    gyroscope = np.linalg.norm(rows[:, 3:], axis=1)
    steadier = gyroscope.std() * gravity < np.linalg.norm(rows[:, :3], axis=1).std() * median_row(gyroscope)
    if steadier and 0.7 < median_row(gyroscope) < 1.6:
        return "the gyroscope may come first, so check the column order and the scale"
    if 7 < gravity < 25:
        return "the values look like m/s2, so set the preset `si` or the scales, and check the column order"
    if gravity > 25:
        return "the values look like raw counts, so set the scale, and check the column order"
    return "check the scale and the column order, and that gravity has not been subtracted"
