"""Checks that current, charge and voltage tell one story, and gauges the pack's capacity from it.

Each time the state of charge has moved far enough, the charge that flowed meanwhile is a vote on the
current's sign. Two in a row confirm the sign, and three against it are a fault, until two agree again.
"""

from math import nan

from edge.core.events import Fault
from edge.signals.battery.chemistry import Chemistry
from edge.signals.battery.readings import CELL_MAX, CURRENT, GAP, IDLE, SLOWEST, SOC, TEMP_MAX, Row

_SLOTS_TO_BLAME = 20  # that show the wrong chemistry, or frozen cells
_AGREEING, _OPPOSING = 2, 3  # votes
_SMALLEST = 0.5  # ampere-hours in a pack
_VOTE = 1.5  # percent of charge; gauges that count in whole percents must move twice
_JUMP = 5.0  # percent from one slot to the next, which is a gauge correcting itself
_UNPOWERED = 20.0  # percent gained with no current to speak of
_SLOW_SLOTS = 6  # that a vote needs when they are minutes apart, as each current is then only a glimpse
_USUAL_CAPACITY = 100.0  # ampere-hours
_LEAST_SHARE = 0.3  # of the known capacity, that a vote must imply
_ONE_WAY = 0.7  # of the charge that flowed, for it to vote


class Gauge:
    def __init__(self, chemistry: Chemistry) -> None:
        self.reversed = False  # the current's sign contradicts the state of charge
        self.confirmed = False  # it has agreed with it
        self.votes = 0  # changes of charge in a row that agreed (positive) or did not (negative)
        self.capacity = 0.0  # ampere-hours, once known
        self.has_current = self.has_soc = False
        self._chemistry = chemistry
        self._anchor: float | None = None  # the state of charge from which the current is being summed
        self._previous = (0.0, 0.0)  # the last slot's clock and state of charge
        self._net = self._gross = 0.0  # ampere-hours since then, with their sign and without
        self._unpowered = 0.0  # percent gained with no current
        self._too_flat = self._unchanged = self._summed = 0  # slots
        self._frozen: Row | None = None  # the slot since which the cells have read the same
        self._stuck = False

    @property
    def rough_capacity(self) -> float:
        return self.capacity or _USUAL_CAPACITY

    @property
    def disputed(self) -> bool:
        """Whether the current's sign is in doubt. One odd vote does not undo a sign that was confirmed."""
        return self.votes < (-1 if self.confirmed else 0)

    @property
    def trickle(self) -> float:
        """The least current that counts as a charge."""
        return max(IDLE * self.capacity, 0.1) if self.capacity else 0.5

    @property
    def fault(self) -> Fault | None:
        if self.reversed:
            code = "current_sign"
            text = (
                "the state of charge moves against the current, so the current's sign is wrong; "
                "charging must be positive: reverse the sign in the mapping"
            )
        elif self._unpowered >= _UNPOWERED:
            code = "units"
            text = "the state of charge rises while no current flows; check the current's mapping and unit"
        elif self._too_flat >= _SLOTS_TO_BLAME:
            code = "chemistry"
            text = 'well-charged cells read under 3.5 V, as LFP cells do; set chemistry to "lfp"'
        elif self._stuck:
            code = "frozen"
            text = "the cell voltages stay the same while the charge changes; check the BMS and its gateway"
        else:
            return None
        return Fault(code, text, blinding=True)

    def restart(self) -> None:
        self._anchor = None

    def push(self, clock: float, slot: Row) -> None:
        self.has_current, self.has_soc = slot[CURRENT] is not nan, slot[SOC] is not nan
        if self.has_current and self.has_soc:
            self._follow_charge(clock, slot)
        if self._chemistry.name == "nmc":  # a half-full NMC cell is under 3.5 V only under a heavy load
            if slot[CELL_MAX] >= 3.7:
                self._too_flat = 0
            elif slot[SOC] >= 50 and slot[CELL_MAX] < 3.5 and not slot[CURRENT] < -10 * self.trickle:
                self._too_flat += 1
        if self._frozen is None or slot[CELL_MAX:TEMP_MAX] != self._frozen[CELL_MAX:TEMP_MAX]:
            self._frozen, self._unchanged, self._stuck = slot, 0, False
        else:
            self._unchanged += 1
            moved = abs(slot[SOC] - self._frozen[SOC])
            self._stuck |= self._unchanged >= _SLOTS_TO_BLAME and moved >= self._chemistry.flat

    def _follow_charge(self, clock: float, slot: Row) -> None:
        (then, before), soc = self._previous, slot[SOC]
        self._previous = (clock, soc)
        slow = clock - then > GAP
        jump = _JUMP + (clock - then) / 60 if slow else _JUMP
        if self._anchor is None or clock - then > SLOWEST or abs(soc - before) > jump:
            self._anchor, self._net, self._gross, self._summed = soc, 0.0, 0.0, 0
            return
        charge = slot[CURRENT] * (clock - then) / 3600
        self._net += charge
        self._gross += abs(charge)
        moved = soc - self._anchor
        self._summed += 1
        if abs(moved) < _VOTE or (slow and self._summed < _SLOW_SLOTS):
            return
        capacity = 100 * self._net / moved
        flowed = 100 * self._gross / abs(moved) > _SMALLEST
        self._unpowered = 0.0 if flowed else self._unpowered + max(moved, 0)
        # Mixed currents prove nothing, and nor does a gauge that corrects itself while little flows.
        one_way = abs(self._net) > _ONE_WAY * self._gross
        if one_way and abs(capacity) > max(_LEAST_SHARE * self.capacity, _SMALLEST):
            if capacity > 0:
                self.votes = max(self.votes, 0) + 1
                known = self.capacity or capacity
                self.capacity = 0.8 * known + 0.2 * min(capacity, 2 * known)
            else:
                self.votes = min(self.votes, 0) - 1
            self.confirmed |= self.votes >= _AGREEING
            self.reversed = self.votes <= -_OPPOSING or (self.reversed and self.votes < _AGREEING)
        self._anchor, self._net, self._gross, self._summed = soc, 0.0, 0.0, 0
