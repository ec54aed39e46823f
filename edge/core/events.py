"""What the core reports. Times are the stream's own, in seconds."""

from typing import Any, NamedTuple

from msgspec import Struct, structs

from edge.core.card import Severity
from firmware_bridge.signals import Block


class Fault(NamedTuple):
    """Why a stream cannot be judged."""

    code: str  # what programs compare, such as "no_data" or "wrong_scale"
    text: str  # what people read: the cause, then the next step
    blinding: bool = False  # whether the samples that do come say next to nothing, as in the wrong units


class Vote(Struct, frozen=True):
    name: str
    probability: float
    weight: float


class Alert(Struct, frozen=True, kw_only=True, eq=False):
    """Something that a person should hear of. Without a model behind it, it has no score and no members."""

    kind: str
    severity: Severity
    t: float
    reason: str
    score: float | None = None
    threshold: float | None = None
    model: str | None = None
    members: tuple[Vote, ...] = ()
    clip: Block | None = None  # the samples that led up to it

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Alert) and self.fields() == other.fields()

    def __repr__(self) -> str:
        return f"Alert({', '.join(f'{key}={value!r}' for key, value in self.fields().items())})"

    def fields(self) -> dict[str, Any]:
        """The alert as it is printed and published, which leaves out the clip."""
        fields = structs.asdict(self)
        del fields["clip"]
        if not self.members:
            del fields["members"]
        return fields


class Reading(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One window's verdict. A model of several classes reports one, with a label, when its class changes."""

    t: float
    label: str | None = None
    score: float
    members: tuple[Vote, ...]

    def fields(self) -> dict[str, Any]:
        return {key: value for key, value in structs.asdict(self).items() if value is not None}


class Held(Struct, frozen=True):
    """A mute is holding this alert back. It is raised when the mute ends, unless it is `Dropped` first."""

    alert: Alert


class Dropped(Struct, frozen=True):
    """A held alert will not be raised, because what came after it shows that all is well."""

    alert: Alert


class FollowUp(Struct, frozen=True):
    """News of what happened after an alert. It never closes the alarm."""

    t: float
    kind: str  # the alert's
    about: float  # the alert's `t`
    code: str
    text: str


class Faulted(Struct, frozen=True):
    """A fault has begun. The monitor's status says whether it lasts."""

    t: float
    fault: Fault


Event = Alert | Reading | Held | Dropped | FollowUp | Faulted
