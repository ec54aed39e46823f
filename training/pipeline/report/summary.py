"""The data and the result in a few sentences, for the terminal, the page and the model's own card."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from edge.text import counted
from training.datasets.labels import labels_of
from training.datasets.recording import BY_NOTHING, NORMAL, Recording
from training.pipeline.provenance import public_sources
from training.pipeline.report.budgets import check_budgets
from training.pipeline.report.outcomes import events
from training.pipeline.report.words import duration, lapse, of_kind, some
from training.pipeline.task import Task
from training.pipeline.trial import Result, Trial

_MOST_LABELS, _MOST_CHANNELS = 20, 40
_UNLABELLED = "unlabelled"
_LEAST_SHARE = 0.001  # of normal time in alarm, that is worth a mention


def describe_data(
    task: Task, given: Sequence[Recording], prepared: Sequence[Recording], left_out: Sequence[str] = ()
) -> list[str]:
    """What was made of the data. It is said before any figure, so that a wrong guess is seen at once.

    `given` are the recordings as they were read, and `left_out` the columns that are no channels.
    """
    labels = Counter(label for each in prepared for label in _labels(each))
    shown = some([f"{label} in {count}" for label, count in sorted(labels.items())], _MOST_LABELS)
    groups = list(dict.fromkeys(each.group for each in prepared if not each.clip))
    clips = sum(each.clip for each in prepared)
    size = counted(len(prepared), "recording") + (f" ({counted(clips, 'marked clip')})" if clips else "")
    hours = duration(sum(each.seconds for each in prepared) / 3600)
    channels = f"Channels: {some(task.goal.signal.channels, _MOST_CHANNELS)}."
    if left_out:
        channels += f" Left out, as a label or a counter: {some(left_out, _MOST_CHANNELS)}."
    return [
        f"{size}, {hours} in all: {shown}. {counted(len(groups), 'group')}: {some(groups)}.",
        " ".join(_meanings(task, given, prepared, set(labels))),
        channels,
    ]


def _meanings(
    task: Task, given: Sequence[Recording], prepared: Sequence[Recording], labels: set[str]
) -> Iterator[str]:
    labelled = [each for each in prepared if _UNLABELLED not in _labels(each)]
    if ways := sorted({each.labelled_by for each in labelled} - {BY_NOTHING}):
        yield f"Labels come from {' and '.join(ways)}."
    if loose := [each.name for each in labelled if each.labelled_by == BY_NOTHING]:
        yield f"Taken as normal, for want of a label: {some(loose)}."
    if task.goal.kind is None:
        return
    events = sorted(labels - {NORMAL, _UNLABELLED})
    yield f"Events: {some(events, _MOST_LABELS)}." if events else "No event is labelled."
    others = {label for each in given for label in labels_of(each)} - labels - task.goal.events - {NORMAL}
    if _UNLABELLED in labels:
        yield "Unlabelled data is not taken as healthy; a folder named 'normal' or 'fault' labels it."
    elif others:
        hint = "; --event names one that is not" if "--event" in task.takes else ""
        yield f"Counted as normal: {some(sorted(others), _MOST_LABELS)}{hint}."


def _labels(recording: Recording) -> set[str]:
    whole = (recording.start, recording.end) in recording.unlabelled
    return {_UNLABELLED} if whole and not recording.spans else labels_of(recording)


def marked_name(trial: Trial) -> str:
    return f"{trial.name} (trained on this data)" if trial.trained_on.any() else trial.name


def headline(result: Result) -> str:
    if not result.trial.card.policy:
        confusion, _, macro_f1, accuracy = result.class_figures
        return f"macro F1 {macro_f1:.3f}, {accuracy:.1%} of {confusion.sum():,} windows right"
    figures = result.figures
    found = [f"found {figures.found} of {figures.events} ({figures.recall:.1%})"] if figures.events else []
    without_a_rate = "no normal time in which to count false alarms"
    if figures.false_alarms:
        without_a_rate = counted(figures.false_alarms, "false alarm")
    return ", ".join([*found, *unlabelled_alerts(result), *(false_alarms(result) or [without_a_rate])])


def false_alarms(result: Result) -> list[str]:
    """A phrase for each kind of data, since each has its own rate."""
    phrases = []
    for kind, own in result.by_kind().items():
        figures, period = own.figures, result.trial.task.periods[kind]
        rate = f"{(figures.rate or 0) * period.hours:.2f} {period.words}"
        time = of_kind(duration(figures.hours), kind)
        phrases.append(f"{counted(figures.false_alarms, 'false alarm')} in {time} ({rate})")
        if (figures.share_in_alarm or 0) >= _LEAST_SHARE:
            phrases.append(f"in alarm for {figures.share_in_alarm:.1%} of normal time")
    return phrases


def unlabelled_alerts(result: Result) -> list[str]:
    count = result.figures.unlabelled_alerts
    return [f"{counted(count, 'alert')} in unlabelled data"] if count else []


def facts(trial: Trial, *, private: bool = False) -> dict[str, Any]:
    """Names for strings and one-level tables, as `inspect` prints them. If `private`, they name no folder."""
    result = trial.result()
    told: dict[str, Any] = {"result": headline(result)}
    if not trial.card.policy:
        scores = result.class_figures.f1.round(3).tolist()
        return told | {"F1 by class": dict(zip(trial.card.classes, scores, strict=False))}
    low, high = result.intervals()[0]
    ranges = [f"{low:.1%} to {high:.1%} found"] if trial.timeline.events else []
    for check in check_budgets(result):
        fewest, most = check.interval
        ranges.append(of_kind(f"{fewest:.2f} to {most:.2f} false alarms {check.period.words}", check.kind))
    if ranges:
        told["95% intervals"] = ", ".join(ranges)
    if delays := [row.delay for row in events(trial) if row.delay is not None]:
        told["alert delay"] = f"{lapse(np.median(delays))} as a rule, {lapse(max(delays))} at most"
    sources = result.split(np.array(public_sources(trial.recordings))) if private else result.by("source")
    if len(sources) > 1:
        told["by data set"] = {name: headline(each) for name, each in sources.items()}
    return told


def warnings(trial: Trial) -> Iterator[str]:
    """Whatever would make the figures seem to say more than they do."""
    recordings = trial.recordings
    if trial.trained_on.any():
        groups = trial.each("group")
        others = trial.result().among(~np.isin(groups, groups[trial.trained_on]))
        rest = f"On the other groups: {headline(others)}." if others.chosen.any() else "Test on others."
        count = f"{trial.trained_on.sum()} of {counted(len(recordings), 'recording')} here"
        yield f"{trial.name} was trained on {count}, so its figures flatter it. {rest}"
    elif not trial.provenance:
        yield f"{trial.name} does not record its training data or budgets, so neither was checked."
    unknown = set().union(*map(labels_of, recordings)) - set(trial.card.classes)
    if unknown and not trial.card.policy:
        yield f"{trial.name} does not know {some(sorted(unknown))}; every such window counts as wrong."
    statuses = [(each.name, status) for each, status in zip(recordings, trial.statuses, strict=True)]
    if unjudged := [name for name, status in statuses if not status.judged]:
        count = counted(len(unjudged), "recording")
        yield f"{count} ended before {trial.name} could judge anything: {some(unjudged)}."
    if faults := [f"In {name}: {status.fault}" for name, status in statuses if status.fault]:
        count, rule = counted(len(faults), "recording"), "Events there still count, and the time does not"
        yield f"{trial.name} could not judge part of {count}. {rule}. {faults[0]}."
