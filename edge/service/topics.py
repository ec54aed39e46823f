"""The topics under `edgefuse/<node>/`, and the payloads that subscribers rely on."""

from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct

ROOT = "edgefuse"
ONLINE, OFFLINE = b"online", b"offline"

Leaf = Literal["alert", "clip", "state", "command"]
Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}\Z")]  # safe as a topic level and a path


def node_topic(node: str, leaf: Literal["status", "health"]) -> str:
    return f"{ROOT}/{node}/{leaf}"


def stream_topic(node: str, stream: str, leaf: Leaf) -> str:
    return f"{ROOT}/{node}/{stream}/{leaf}"


def reserved(topic: str) -> bool:
    """Whether a topic is one of ours, and so is never telemetry, however wide a stream's wildcard."""
    return topic.startswith(f"{ROOT}/") and topic.rpartition("/")[2] in (*get_args(Leaf), "status", "health")


class StreamState(Struct, kw_only=True):
    """Retained on `<stream>/state`. Fields are independent, and null when they do not apply."""

    state: Literal["alarm", "fault", "idle", "learning", "ok"]
    alarm: dict[str, Any] | None = None  # the gravest, then newest, alert that nobody has acknowledged
    open_alarms: int = 0
    open_ids: list[str] = []  # what can be acknowledged: the alarms, and a `blind` alert
    fault: str | None = None
    learning: float | None = None  # progress from 0 to 1
    muted_until: str | None = None
    score: float | None = None  # the highest since the last state message
    threshold: float | None = None
    label: str | None = None  # the current class, from a model of several
    model: str = ""
    signal: str = ""


class Clip(Struct, kw_only=True):
    """On `<stream>/clip`, after the alert with the same id: the samples that led up to it."""

    id: str
    channels: list[str]
    units: list[str]
    t: list[float]
    samples: list[list[float | None]]  # rows by channels


class Command(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Sent to `<stream>/command`."""

    command: Literal["acknowledge", "mute", "unmute", "mark", "test", "relearn"]
    id: Annotated[str, Meta(max_length=64)] | None = None  # acknowledge (all, without it) and mark
    seconds: Annotated[float, Meta(gt=0, le=86_400)] = 3600.0  # mute
    real: bool | None = None  # mark: whether the alert was true
