"""Each event, alert and wrong class of a trial, as one row that says where, when and what."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec import Struct

from training.datasets.recording import BY_FOLDER, NORMAL
from training.pipeline.trial import RaisedAlarm, Trial
from training.pipeline.windows import UNCLEAR

FOUND, MISS, FALSE_ALARM, WRONG_CLASS = "found", "miss", "false alarm", "wrong class"
UNLABELLED = "alert in unlabelled data"
FURTHER = "further alert"  # within an event's reach, and of a kind or severity not yet seen in that recording
MISTAKES = (MISS, FALSE_ALARM, WRONG_CLASS)
_DATES = (1e8, 1e10)  # times between these are seconds since 1970


class OutcomeRow(Struct, frozen=True, kw_only=True, omit_defaults=True):
    outcome: str
    recording: str
    number: int  # the recording's place in the trial
    group: str
    trained_on: bool
    t: float  # of the alert, or of an event that had none, on the recording's own clock
    seconds_in: float
    date: str | None = None  # if that clock gives one
    label: str  # the kind of event, or what else was going on
    said: str | None = None  # the alert's kind, or the class that was reported
    severity: str | None = None
    score: float | None = None
    delay: float | None = None  # seconds from the event, if its label gives a time; under 0 for a warning
    lasted: float | None = None  # seconds
    reason: str | None = None

    @property
    def when(self) -> str:
        return f"{self.date[:19].replace('T', ' ')} UTC" if self.date else f"{self.seconds_in:,.1f} s in"


def outcomes(trial: Trial) -> list[OutcomeRow]:
    """At the level that is quoted, in order of recording and time."""
    rows = [*events(trial), *_other_alerts(trial)] if trial.card.policy else _wrong_classes(trial)
    return sorted(rows, key=lambda row: (row.number, row.t))


def events(trial: Trial) -> Iterator[OutcomeRow]:
    timeline, matching, raised = trial.timeline, trial.matchings[trial.level], trial.alarms[trial.level]
    best = timeline.event_scores(trial.windows).tolist()
    for at, (number, span) in enumerate(timeline.events):
        recording = trial.recordings[number]
        label = recording.activity or span.label
        if not matching.found[at]:
            yield _outcome(trial, MISS, number, timeline.moments[at], label=label, score=best[at])
            continue
        timed = span.impact is not None or recording.labelled_by != BY_FOLDER
        delay = round(float(matching.delays[at]), 3) if timed else None
        yield _of_alert(trial, FOUND, raised[matching.finders[at]], label=label, delay=delay)


def _other_alerts(trial: Trial) -> Iterator[OutcomeRow]:
    matching, seen = trial.matchings[trial.level], set()
    finders = set(matching.finders[matching.found].tolist())
    for at, each in enumerate(trial.alarms[trial.level]):
        recording = trial.recordings[each.recording]
        kind = (each.recording, each.alert.kind, each.alert.severity)
        if matching.false[at]:
            label = NORMAL if recording.spans else recording.activity or NORMAL
            yield _of_alert(trial, FALSE_ALARM, each, label=label)
        elif matching.unlabelled[at]:
            yield _of_alert(trial, UNLABELLED, each, label="")
        elif at not in finders and kind not in seen:
            yield _of_alert(trial, FURTHER, each, label=recording.activity)
        seen.add(kind)


def _wrong_classes(trial: Trial) -> list[OutcomeRow]:
    """A row for each run of windows with the same mistake."""
    windows, card, rows = trial.windows, trial.card, []
    said = windows["scores"].argmax(1)
    changes = np.diff([windows.recording, windows.y, said], prepend=-2, append=-2).any(0)
    for first, stop in pairwise(np.flatnonzero(changes).tolist()):
        if windows.y[first] in (UNCLEAR, said[first]):
            continue
        number, t, length = int(windows.recording[first]), windows.t[first], card.window / card.rate
        spans = [span for span in trial.recordings[number].spans if span.start <= t - length / 2 <= span.end]
        fields = {
            "label": spans[0].label if spans else NORMAL,
            "said": card.classes[said[first]],
            "score": float(windows["scores"][first:stop].max()),
            "lasted": (stop - first) * card.hop / card.rate,
        }
        rows.append(_outcome(trial, WRONG_CLASS, number, t, **fields))
    return rows


def _of_alert(trial: Trial, outcome: str, raised: RaisedAlarm, **fields: Any) -> OutcomeRow:
    number, t, until, alert = raised
    fields |= {"said": alert.kind, "severity": alert.severity, "score": alert.score, "reason": alert.reason}
    lasted = round(until - t, 3) if trial.card.reads.fixed_rate else None
    return _outcome(trial, outcome, number, t, lasted=lasted, **fields)


def _outcome(trial: Trial, outcome: str, number: int, t: float, **fields: Any) -> OutcomeRow:
    recording, dated = trial.recordings[number], _DATES[0] < t < _DATES[1]
    return OutcomeRow(
        outcome=outcome,
        recording=recording.name,
        number=number,
        group=recording.group,
        trained_on=bool(trial.trained_on[number]),
        t=float(t),
        seconds_in=round(float(t) - recording.start, 3),
        date=datetime.fromtimestamp(t, UTC).isoformat(timespec="seconds") if dated else None,
        **fields,
    )
