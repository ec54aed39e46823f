"""What labels mean: which are normal, which one is the event, and when a fall's impact came."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from firmware_bridge.conventions.motion import is_motion
from firmware_bridge.errors import unknown
from firmware_bridge.signals import Signal
from training.datasets.recording import BY_FOLDER, FALL, NORMAL, Recording, Span

BINARY = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}
FAULTS = ("fault", "faults", "faulty")
_EVENTS = "(fall|fault|failure|defect|event|error|anomaly|anomalie)s?"
_NORMAL = (
    "|ok|none|null|negatives?|background|adls?"
    "|(normal|healthy)([ _-]?(data|runs?|logs?|operation))?"
    f"|(no|non|not|without)[ _-]?{_EVENTS}|{_EVENTS}[ _-]?free"
)
_STRAY = " \t\r\n\0\u200b\ufeff.!'\""  # or a fall would silently be some other activity
_CLIP_END = 5.0  # seconds: what raised a clip's alert lies at its end


def canonical(label: str) -> str:
    """One spelling for each label: `Falls.` is `fall`, `ADL` is `normal`, and `1.0` is `1`."""
    label = unicodedata.normalize("NFKC", label).casefold().strip(_STRAY)
    label = re.sub(r"^(\d+)[.,]0+$", r"\1", label)
    if re.fullmatch(_NORMAL, label):
        return NORMAL
    return FALL if label == "falls" else label


def meanings(labels: Iterable[str], yes: str) -> dict[str, str]:
    """Each label's canonical name. Where all labels are 0 or 1, 0 is normal and 1 is called `yes`."""
    names = {label: canonical(label) for label in labels}
    if not set(names.values()) <= {*BINARY, NORMAL, FALL}:
        return names
    binary = {word: yes if is_yes else NORMAL for word, is_yes in BINARY.items()}
    return {label: binary.get(name, name) for label, name in names.items()}


def tidy(recordings: Sequence[Recording], yes: str) -> list[Recording]:
    """Canonical labels, with no span for what is normal."""
    names: dict[str, str] = {}
    for by_folder in (True, False):  # a column of 0 and 1 means the same, whatever folders stand beside it
        alike = [each for each in recordings if (each.labelled_by == BY_FOLDER) == by_folder]
        names |= meanings((span.label for each in alike for span in each.spans), yes)
    tidied = []
    for each in recordings:
        spans = (span._replace(label=names[span.label]) for span in each.spans)
        tidied.append(replace(each, spans=tuple(span for span in spans if span.label != NORMAL)))
    return tidied


def labels_of(recording: Recording) -> set[str]:
    """Its spans' labels, and NORMAL if they leave more than a tenth of it uncovered."""
    length = recording.end - recording.start
    step = length / max(recording.rows - 1, 1)
    covered = sum(span.end - span.start + step for span in recording.spans)
    labels = {span.label for span in recording.spans}
    return labels if labels and covered >= 0.9 * length else labels | {NORMAL}


def find_events(recordings: Sequence[Recording], wanted: str | None, *, several: bool = False) -> set[str]:
    labels = {label for each in recordings for label in labels_of(each)}
    # A folder may be named for a machine or a day. Any other label stands out from normal data.
    said = {span.label for each in recordings for span in each.spans if each.labelled_by != BY_FOLDER}
    if several and not wanted and NORMAL not in labels:
        return said | (labels & {FALL, *FAULTS})
    return events_among(labels, wanted, several=several)


def events_among(labels: set[str], wanted: str | None = None, *, several: bool = False) -> set[str]:
    """The labels that should raise an alert: the one asked for, or falls, or what there is beside normal."""
    if wanted:
        if canonical(wanted) not in labels - {NORMAL}:
            raise unknown("event label", wanted, sorted(labels - {NORMAL}) or ["(none: all is normal)"])
        return {canonical(wanted)}
    if FALL in labels:
        return {FALL}
    return labels - {NORMAL} if NORMAL in labels and (several or len(labels) == 2) else set()


def keep_events(recordings: Sequence[Recording], labels: Collection[str], signal: Signal) -> list[Recording]:
    """The recordings with every other label counted as normal, and each fall's impact found."""
    kept = []
    for each in recordings:
        spans = tuple(span for span in each.spans if span.label in labels)
        others = "" if spans else ", ".join(sorted({span.label for span in each.spans}))
        each = replace(each, spans=spans, activity=each.activity or others)
        # Where no folder is an event's, a folder is more likely a person's, whose files belong together.
        in_subfolder = each.labelled_by == BY_FOLDER and others not in ("", canonical(each.source))
        if not labels and in_subfolder and each.group == each.name:
            each = replace(each, group=others)
        kept.append(_with_impacts(each) if spans and is_motion(signal) and FALL in labels else each)
    return kept


def _with_impacts(recording: Recording) -> Recording:
    spans, hardest = list(recording.spans), [-1.0] * len(recording.spans)
    for samples, t in recording.blocks():
        for place, span in enumerate(spans):
            start = max(span.start, span.end - _CLIP_END) if recording.clip else span.start
            inside = (t >= start) & (t <= span.end)
            force = np.linalg.norm(samples[inside, :3], axis=1)
            if span.label == FALL and force.max(initial=-1.0) > hardest[place]:
                hardest[place] = force.max()
                spans[place] = span._replace(start=start, impact=float(t[inside][force.argmax()]))
    return replace(recording, spans=tuple(spans))


def by_activity(recordings: Sequence[Recording]) -> list[Recording]:
    """For a model of classes: a public recording's class is its activity."""
    return [
        replace(each, spans=(Span(each.start, each.end, canonical(each.activity)),))
        if each.activity
        else each
        for each in recordings
    ]
