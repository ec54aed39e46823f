"""From a recording's labelled spans to each window's class."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from edge.core.card import Card
from firmware_bridge.signals import Floats
from training.datasets.labels import labels_of
from training.datasets.recording import NORMAL, Recording, Span
from training.pipeline.windows import UNCLEAR, Arrays, Indices

_SAME_IMPACT = 1.2  # seconds between two peaks of one fall
_AROUND_IMPACT = (-2.5, 4.0)  # seconds in which other peaks are the stumble before, or the getting up
_PURE = 0.9  # the share of a window that an activity has to fill


def peak_ages(card: Card, windows: Floats) -> Floats:
    """The seconds from the peak that passed the gate to each window's end."""
    assert card.gate
    near = windows[:, card.gate.start : card.gate.stop, :3]
    ages: Floats = (card.window - 1 - card.gate.start - (near * near).sum(2).argmax(1)) / card.rate
    return ages


def held_seconds(card: Card, windows: Floats) -> Floats:
    """For how long each window ends in repeats of one row."""
    held, seconds = (windows[:, -2] == windows[:, -1]).all(1), np.zeros(len(windows))
    repeats = (windows[held, -2::-1] == windows[held, -1:]).all(2)
    seconds[held] = repeats.cumprod(1).sum(1) / card.rate
    return seconds


def label_windows(card: Card, recording: Recording, t: Floats, notes: Arrays) -> Indices:
    """Each window's place in `card.classes`, or UNCLEAR."""
    if card.gate:
        # The device judges a run's last peaks by repeating its last row, and gives those windows its time.
        overhang = np.where(t > recording.end - 2 / card.rate, notes["held"], 0.0)
        return _by_peak(recording.spans, t + overhang - notes["peak_age"])
    if recording.clip and recording.spans:  # only the window that alerted is known to hold the event
        return np.where(np.abs(t - recording.spans[-1].end) < card.hop / card.rate, 1, UNCLEAR)
    return _by_overlap(card, recording, t)


def _by_peak(spans: Sequence[Span], peaks: Floats) -> Indices:
    event, near = np.zeros((2, len(peaks)), bool)
    for span in spans:
        inside = (peaks >= span.start) & (peaks <= span.end)
        if span.impact is None:
            event |= inside
        else:
            since = peaks - span.impact
            event |= np.abs(since) < _SAME_IMPACT
            near |= inside | ((since > _AROUND_IMPACT[0]) & (since < _AROUND_IMPACT[1]))
    return np.where(event, 1, np.where(near, UNCLEAR, 0))


def _by_overlap(card: Card, recording: Recording, ends: Floats) -> Indices:
    """A label that a model of classes does not know takes the place after its last class."""
    length = (card.window - 1) / card.rate
    places = defaultdict(lambda: len(card.classes), {label: at for at, label in enumerate(card.classes)})
    y = np.full(len(ends), places[NORMAL] if NORMAL in {*card.classes, *labels_of(recording)} else UNCLEAR)
    touched, claimed = np.zeros((2, len(ends)), bool)
    for span in recording.spans:
        overlap = np.minimum(ends, span.end) - np.maximum(ends - length, span.start)
        # An event needs only to be well in view; an activity has to fill the window.
        enough = 0.5 * min(length, span.end - span.start) if card.policy else _PURE * length
        y[overlap >= enough] = 1 if card.policy else places[span.label]
        touched |= overlap > 0
        claimed |= overlap >= enough
    y[touched & ~claimed] = UNCLEAR
    return y
