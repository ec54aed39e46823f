"""Finds a channel that gives the labels away, whatever its heading is.

A model that reads one looks perfect in its report, and is useless on a live stream, which has no such column.
"""

import shlex
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import binary_dilation
from sklearn.metrics import normalized_mutual_info_score

from firmware_bridge.errors import UserError
from firmware_bridge.recordings import Layout
from firmware_bridge.signals import KNOWN_SIGNALS, Floats, Signal
from training.datasets.labels import labels_of
from training.datasets.recording import NORMAL, Recording

_MOST_RECORDINGS, _MOST_ROWS = 20, 20_000  # that are looked at: of each label, and of each recording
_SAME_AS_LABELS = 0.95  # the normalised mutual information from which a column is the labels again
_EDGE_ROWS = 2  # how far outside an event the mark of its start or end may lie
_BY_CHANCE = 1e-3  # the greatest chance that all of a column's marks fall in events by accident


def refuse_leaks(recordings: Sequence[Recording], signal: Signal, layout: Layout) -> None:
    """A channel that `--columns` names is one that the user vouches for."""
    labels = sorted({label for each in recordings for label in labels_of(each)} - {NORMAL})
    if signal in KNOWN_SIGNALS or not labels:
        return
    chosen: dict[Recording, None] = {}
    for label in (NORMAL, *labels):
        own = [each for each in recordings if label in labels_of(each)]
        chosen |= dict.fromkeys(own[:: len(own) // _MOST_RECORDINGS + 1])
    samples, y = map(np.concatenate, zip(*(_rows(each, labels) for each in chosen), strict=True))
    for name, values in zip(signal.channels, samples.T, strict=True):
        if name not in layout.columns and _gives_away(values, y, len(labels)):
            raise UserError(
                f"the column {name!r} follows the labels so closely that it looks like one; leave it out "
                f"with --ignore {shlex.quote(name)}, or if a sensor reads it, "
                f"give --columns {shlex.quote(f'{name}={name}')}"
            )


def _rows(recording: Recording, labels: Sequence[str]) -> tuple[Floats, Floats]:
    """Rows from around its first label, and each one's label as a number from 1, or 0 for normal."""
    moment = recording.spans[0].start if recording.spans else recording.start
    block = recording.piece_at(moment).load()
    first = max(int(np.argmax(np.asarray(block.t) >= moment)) - _MOST_ROWS // 2, 0)
    samples, t = block.rows(slice(first, first + _MOST_ROWS))
    y = np.zeros(len(t))
    for span in recording.spans:
        y[(t >= span.start) & (t <= span.end)] = labels.index(span.label) + 1
    return samples, y


def _gives_away(values: Floats, y: Floats, labels: int) -> bool:
    """Whether a few whole numbers repeat the labels, or leave their usual value only at events."""
    distinct, counts = np.unique(values, return_counts=True)
    if not 1 < len(distinct) <= labels + 1 or (distinct % 1).any():
        return False
    marks, events = values != distinct[counts.argmax()], binary_dilation(y > 0, iterations=_EDGE_ROWS)
    times = np.count_nonzero(np.diff(marks, prepend=False) & marks)
    if not (marks & ~events).any() and events.mean() ** times < _BY_CHANCE:
        return True
    return bool(normalized_mutual_info_score(y, values) >= _SAME_AS_LABELS)
