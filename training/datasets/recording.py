"""A recording with its labels: what every reader returns, and what training and evaluation take."""

from dataclasses import dataclass
from typing import NamedTuple

from firmware_bridge.signals import Floats

NORMAL = "normal"  # the label of whatever no span covers


class Span(NamedTuple):
    """A labelled stretch, in the recording's own seconds."""

    start: float
    end: float
    label: str
    impact: float | None = None  # a fall's hardest moment


@dataclass(frozen=True, eq=False, kw_only=True)
class Recording:
    name: str
    source: str  # the data set
    group: str  # the person or machine; a group is never split between training and testing
    samples: Floats
    t: Floats
    spans: tuple[Span, ...] = ()
    activity: str = ""  # what the publisher calls it, for reports
    clip: bool = False  # an alert's clip, marked true or false by the person who got it
