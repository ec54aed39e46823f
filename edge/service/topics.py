"""The topics under `edgefuse/<node>/`, and the payloads that subscribers rely on."""

from datetime import UTC, datetime
from time import time
from typing import Annotated, Any, Literal, get_args

from msgspec import UNSET, Meta, Struct, UnsetType, field

from edge.core.card import Severity
from edge.signals.battery.alerts import Standing

ROOT = "edgefuse"
ONLINE, OFFLINE = b"online", b"offline"
HEARTBEAT_PERIOD = 15  # seconds between `health` messages
LARGEST_PAYLOAD = 200_000  # bytes; within the 256 kB that our own viewers take
BLIND, BAND_BATTERY = "blind", "band_battery"  # the kinds of notice
HELP = "help"

NodeLeaf = Literal["status", "health", "history"]
Leaf = Literal["alert", "outcome", "clip", "state", "command", "reply"]
Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}\Z")]  # safe as a topic level and a path
Token = Annotated[str, Meta(max_length=64)]

Update = Literal["reminder", "follow_up", "wearer"]
Outcome = Literal[
    "open",
    "acknowledged",
    "marked",
    "cancelled",  # by the wearer
    "held",  # by a mute that has not ended
    "muted",  # held, and never raised, because the wearer moved about
    "pushed_out",  # by graver or newer alarms
    "stream_removed",
    "cleared",  # its cause ended
    "sent",  # a test, which nobody need answer
]

_OWN_LEAVES = {*get_args(NodeLeaf), *get_args(Leaf)}


def node_topic(node: str, leaf: NodeLeaf) -> str:
    return f"{ROOT}/{node}/{leaf}"


def stream_topic(node: str, stream: str, leaf: Leaf) -> str:
    return f"{ROOT}/{node}/{stream}/{leaf}"


def reserved(topic: str) -> bool:
    """Whether a topic is one of ours, and so is never telemetry, however wide a stream's wildcard."""
    return topic.startswith(f"{ROOT}/") and topic.rpartition("/")[2] in _OWN_LEAVES


def timestamp(offset: float = 0.0) -> str:
    """The wall clock, `offset` seconds from now, as payloads give it."""
    moment = datetime.fromtimestamp(time() + offset, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _written_as_null() -> Any:
    """A default of None that `omit_defaults` does not leave out of the JSON."""
    return field(default_factory=lambda: None)


class MemberVote(Struct):
    """A member's `Vote` as it is read back from JSON, which has null in place of NaN."""

    name: str
    probability: float | None = None
    weight: float | None = None


class AlertMessage(Struct, kw_only=True, omit_defaults=True):
    """On `<stream>/alert`, and in the state and the history. Fields that do not apply are left out."""

    id: str
    node: str = ""
    stream: str = ""
    display_name: str | None = None
    kind: str
    severity: Severity = field(default_factory=lambda: "warning")
    t: float | None = None
    time: str | None = None
    reason: str = ""
    score: float | None = _written_as_null()
    threshold: float | None = _written_as_null()
    model: str | None = _written_as_null()
    members: tuple[MemberVote, ...] = ()
    cells: tuple[int, ...] = ()
    cause: str | UnsetType | None = UNSET  # with `cells`; None where the data cannot tell
    standing: Standing | None = None  # a pack's cells side by side, and the suspect's trend
    fault_code: str | None = None  # of a `blind` alert
    boot: str | None = None
    sequence: int | None = None
    clock_synced: bool | None = _written_as_null()
    test: bool = False
    held_until: str | None = None  # when a mute let it through
    wearer: Literal["asking", "no_answer", "unreachable"] | None = None
    ask_seconds: float | None = None  # how long the wearer has to answer, while being asked
    follow_up: str | None = None  # the latest news of the wearer
    repeat: int = 0  # counts the later messages about the same alarm
    update: Update | None = None  # why a later message was sent

    @property
    def is_notice(self) -> bool:
        """Whether it tells of the sensor, and so ends with its cause. A user's model may name an event so."""
        return self.kind in (BLIND, BAND_BATTERY) and self.score is None


class Record(Struct):
    """An alert and what became of it. On `<stream>/outcome` when it is closed or marked."""

    alert: AlertMessage
    outcome: Outcome
    answered_by: str | None = None
    answered_at: str | None = None  # when the outcome came about
    real: bool | None = None  # how it was marked
    marked_by: str | None = None  # when it was marked after it had been closed
    clip: bool = False  # whether the device still has its clip


class RecentHistory(Struct):
    """Retained on `history`, newest first."""

    records: list[Record]


class StreamState(Struct, kw_only=True):
    """Retained on `<stream>/state`. Fields are independent, and null when they do not apply."""

    state: Literal["alarm", "fault", "idle", "learning", "ok"]
    display_name: str | None = None
    alarm: AlertMessage | None = None  # the gravest, then newest, alert that nobody has acknowledged
    other_alarms: list[AlertMessage] = []  # the rest of them, without their members and standing
    open_alarms: int = 0
    open_ids: list[str] = []  # what can be acknowledged: the alarms, and a `blind` or `band_battery` alert
    fault: str | None = None
    fault_code: str | None = None
    fault_since: str | None = None
    past_limit: tuple[str, ...] = ()  # the kinds of limit that the readings are past now
    notes: tuple[str, ...] = ()  # what is worth knowing, and is not a fault
    idle_since: str | None = None
    learning: float | None = None  # progress from 0 to 1
    muted_until: str | None = None
    muted_by: str | None = None
    held: int = 0  # alerts that the mute is holding
    band_battery: int | None = None  # percent
    band_battery_low: bool = False
    standing: Standing | None = None
    score: float | None = None  # the highest since the last state message
    threshold: float | None = None
    label: str | None = None  # the current class, from a model of several
    model: str = ""
    signal: str = ""
    device: str = "sensor"  # what people call the thing that sends the signal


class Clip(Struct, kw_only=True, omit_defaults=True):
    """On `<stream>/clip`, after the alert with the same id: the samples that led up to it."""

    id: str
    channels: list[str]
    units: list[str]
    t: list[float]
    samples: list[list[float | None]]  # rows by channels
    cell_numbers: tuple[int, ...] = ()
    cells: list[list[float | None]] = []  # rows by cells, in volts
    probe_numbers: tuple[int, ...] = ()
    probes: list[list[float | None]] = []  # rows by probes, in degrees Celsius


class Command(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Sent to `<stream>/command`."""

    command: Literal["acknowledge", "mute", "unmute", "mark", "test", "relearn", "clip", "ping"]
    id: Token | None = None  # acknowledge (all, without it or `ids`), mark and clip
    ids: list[Token] | None = None  # acknowledge exactly these
    seconds: Annotated[float, Meta(gt=0, le=86_400)] = 3600.0  # mute
    real: bool | None = None  # mark: whether the alert was true
    by: Annotated[str, Meta(max_length=100)] | None = None  # who sends it
    request: Token | None = None  # the sender's own name for this command, which the reply repeats


class Reply(Struct, kw_only=True):
    """On `<stream>/reply`, for each command."""

    command: str | None = None
    request: str | None = None
    id: str | None = None
    by: str | None = None
    done: bool
    reason: str | None = None  # why not
    time: str | None = None
