"""What an alert about a pack adds to any other: which cells it is about, and how they compare."""

from typing import Any

from msgspec import Struct

from edge.core.events import Alert


class Trend(Struct, frozen=True):
    days: tuple[int, ...]  # 0 is today, and -1 yesterday
    values: tuple[float, ...]
    unit: str
    label: str


class Standing(Struct, frozen=True):
    """A pack's cells side by side, and how the suspect one has changed."""

    numbers: tuple[int, ...]
    offsets_mv: tuple[float | None, ...]  # from the median
    suspect: int | None = None
    trend: Trend | None = None


class PackAlert(Alert, frozen=True, kw_only=True, eq=False):
    cells: tuple[int, ...] = ()  # the numbers of those that it is about
    cause: str | None = None  # what is wrong with them, where the data can tell
    standing: Standing | None = None

    def fields(self) -> dict[str, Any]:
        fields = super().fields()
        if not self.cells:
            del fields["cells"], fields["cause"]
        if not self.standing:
            del fields["standing"]
        return fields
