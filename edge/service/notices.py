"""When a stream's two notices begin and end. This reads no clock and does no I/O.

- `blind` is due once faults have lasted for the grace period. Each second without a fault takes only one
  second off that count, so a link that keeps dropping is reported too. It ends once the stream works again.
- `band_battery` is due from LOW_BATTERY down, and ends from CHARGED up.
- Each is raised once, however long its cause lasts, and is raised again only after it has ended.
- One that is due while notices must `wait`, as during a mute, is raised afterwards if its cause still lasts.
"""

from edge.service.topics import BAND_BATTERY, BLIND

# Percent. A fifth lasts a streaming band for some hours, and readings wander by less than the gap.
LOW_BATTERY, CHARGED = 20, 30


class Notices:
    __slots__ = ("_blind_for", "_grace", "battery_low", "raised")

    def __init__(self, grace: float) -> None:
        self.raised: set[str] = set()  # kinds
        self.battery_low = False
        self._grace, self._blind_for = grace, 0.0

    def tick(
        self, elapsed: float, *, working: bool | None, battery: int | None, wait: bool
    ) -> tuple[list[str], list[str]]:
        """The kinds to raise now, and those that have ended. None stands for what is not known yet."""
        if working is False:
            self._blind_for = min(self._blind_for + elapsed, self._grace)
        else:
            self._blind_for = 0.0 if BLIND in self.raised else max(self._blind_for - elapsed, 0.0)
        if battery is not None:
            was_low = self.battery_low or BAND_BATTERY in self.raised
            self.battery_low = battery < CHARGED if was_low else battery <= LOW_BATTERY
        if not (self.raised or self.battery_low or self._blind_for):
            return [], []
        due = {BLIND: self._blind_for == self._grace, BAND_BATTERY: self.battery_low}
        over = {BLIND: working, BAND_BATTERY: battery is not None and not self.battery_low}
        begun = [kind for kind in due if due[kind] and kind not in self.raised and not wait]
        ended = [kind for kind in self.raised if over[kind]]
        self.raised = self.raised.union(begun).difference(ended)
        return begun, ended
