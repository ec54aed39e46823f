"""The report's tables: first those for a model that raises alerts, then those for a model of classes."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from edge.text import counted
from training.pipeline.figures import ClassFigures, Figures
from training.pipeline.provenance import Provenance
from training.pipeline.report.budgets import check_budgets
from training.pipeline.report.outcomes import FOUND, OutcomeRow, events, outcomes
from training.pipeline.report.parts import Table
from training.pipeline.report.summary import false_alarms, unlabelled_alerts
from training.pipeline.report.words import duration, lapse, of_kind
from training.pipeline.thresholds import Sweep
from training.pipeline.trial import Trial
from training.pipeline.windows import Windows

_USUAL_BUDGETS = (0.1, 0.5, 2.0)  # for a model that does not record its own
_MOST_PAIRS = 10
_LISTED: dict[str, Callable[[OutcomeRow], object]] = {
    "recording": lambda row: _marked(row.recording, row.trained_on),
    "when": lambda row: row.when,
    "label": lambda row: row.label,
    "reported": lambda row: f"{row.said} ({row.severity})" if row.severity else row.said,
    "score": lambda row: None if row.score is None else f"{row.score:.4g}",
    "delay": lambda row: None if row.delay is None else lapse(row.delay),
    "lasted": lambda row: row.lasted and lapse(row.lasted),
    "reason": lambda row: row.reason,
}


def levels(trial: Trial) -> Table:
    """A level has a row for each kind of data."""
    assert trial.card.policy
    rows = []
    for name, level in trial.card.policy.levels.items():
        result = trial.result(name)
        figures, (low, high) = result.figures, result.intervals()[0]
        found = f"{_found(figures)} [{low:.0%}, {high:.0%}]" if figures.events else "-"
        title = f"{name} (default)" if name == trial.card.policy.default else name
        first = (title, f"{level.threshold:.4g}", found, "-" if figures.f1 is None else f"{figures.f1:.3f}")
        costs = [
            (
                of_kind(f"{own.false_alarms} in {duration(own.hours)}", kind),
                f"{(own.rate or 0) * period.hours:.2f} {period.words} [{fewest:.2f}, {most:.2f}]",
                f"{own.share_in_alarm:.2%}" if trial.card.reads.fixed_rate else "-",
                f"{budget:g} {period.words}" if budget else "not recorded",
                judged,
            )
            for kind, period, own, (fewest, most), budget, judged in check_budgets(result)
        ]
        unjudged = f"has no normal time to judge its {counted(len(trial.alarms[name]), 'alert')} by"
        rows += [first + each for each in costs or [(str(figures.false_alarms), "-", "-", "-", unjudged)]]
    of_level = ("level", "threshold", "events found", "event F1")
    return Table((*of_level, "false alarms", "rate", "normal time in alarm", "budget", "verdict"), rows)


def kinds_of_event(trial: Trial) -> Table:
    sources = {trial.recordings[number].source for number, _ in trial.timeline.events}
    kinds: dict[str, list[OutcomeRow]] = defaultdict(list)
    for row in events(trial):
        source = trial.recordings[row.number].source
        kinds[f"{source}: {row.label}" if len(sources) > 1 else row.label].append(row)
    rows = []
    for kind, own in kinds.items():
        figures = Figures(len(own), sum(row.outcome == FOUND for row in own), 0, 0.0)
        delays = [row.delay for row in own if row.delay is not None]
        rows.append((figures.recall, kind, _found(figures), lapse(np.median(delays)) if delays else "-"))
    return Table(("kind", "found", "usual delay"), [row[1:] for row in sorted(rows)])


def alerts_by(trial: Trial, key: str) -> Table:
    rows = []
    for name, result in trial.result().by(key).items():
        costs = ", ".join(false_alarms(result) + unlabelled_alerts(result)) or result.figures.false_alarms
        rows.append((_marked(name, result.trained_on), _found(result.figures), costs))
    return Table((key, "events found", "false alarms"), rows)


def found_by_members(trial: Trial) -> Table:
    budgets = {f"at {rate:g} {trial.task.periods[''].words}": {"": rate} for rate in _USUAL_BUDGETS}
    if trial.provenance:
        budgets = {f"at the budget of {level}": trial.budgets(level) for level in trial.alarms}
    rows = []
    for name, windows in _compared(trial).items():
        sweep = Sweep(trial.timeline, windows)
        thresholds = [sweep.for_budgets(each, use_events=False) for each in budgets.values()]
        rows.append((name, *(f"{(sweep.event_scores >= each).mean():.1%}" for each in thresholds)))
    return Table(("", *budgets), rows)


def confusion(trial: Trial) -> Table:
    figures, classes = trial.result().class_figures, trial.card.classes
    labels, rows, shades = (*classes, "labels it does not know"), [], []
    for label, counts, f1 in zip(labels, figures.confusion, figures.f1, strict=True):
        if counts.any() or label in classes:
            rows.append((label, *counts.tolist(), f"{f1:.3f}" if counts.any() else "-"))
            shades.append((0, *(counts / max(counts.sum(), 1)).tolist(), 0))
    return Table(("", *classes, "F1"), rows, shades)


def most_confused(trial: Trial) -> Table:
    seconds: dict[tuple[str, str | None], list[float]] = defaultdict(list)
    for row in outcomes(trial):
        seconds[row.label, row.said].append(row.lasted or 0.0)
    longest = sorted(seconds, key=lambda pair: sum(seconds[pair]), reverse=True)[:_MOST_PAIRS]
    rows = [(*pair, lapse(sum(seconds[pair])), len(seconds[pair])) for pair in longest]
    return Table(("true class", "taken for", "in all", "times"), rows)


def accuracy_by_group(trial: Trial) -> Table:
    rows = []
    for group, result in trial.result().by("group").items():
        figures = result.class_figures
        if count := figures.confusion.sum():
            name = _marked(group, result.trained_on)
            rows.append((figures.accuracy, name, count, f"{figures.accuracy:.1%}"))
    return Table(("group", "windows", "right"), [row[1:] for row in sorted(rows)])


def f1_of_members(trial: Trial) -> Table:
    rows = [(name, f"{ClassFigures.of(each).macro_f1:.3f}") for name, each in _compared(trial).items()]
    return Table(("", "macro F1"), rows)


def listing(name: str, rows: Sequence[OutcomeRow]) -> Table:
    """It has only the columns that some row fills."""
    columns = {heading: [cell(row) or "" for row in rows] for heading, cell in _LISTED.items()}
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    return Table(list(columns), list(zip(*columns.values(), strict=True)), caption=f"{name}: {len(rows)}")


def recipe(name: str, provenance: Provenance) -> Table:
    given = {key: value for key, value in provenance.recipe.items() if value not in (None, "", {})}
    rows = [(key, json.dumps(value, ensure_ascii=False)) for key, value in given.items()]
    return Table(("key", "value"), rows, caption=name)


def _compared(trial: Trial) -> dict[str, Windows]:
    """The scores of the model, of each member alone, and of each other fusion rule."""
    scores = {f"{trial.card.fusion} fusion (the model)": trial.windows}
    for at, name in enumerate(trial.card.members):
        scores[f"{name} alone"] = trial.windows.adding({"scores": trial.windows["probabilities"][:, at]})
    return scores | {f"{name} fusion": windows for name, windows in trial.other_fusions.items()}


def _found(figures: Figures) -> str:
    return f"{figures.found} of {figures.events}, {figures.recall:.1%}" if figures.events else "-"


def _marked(name: str, trained_on: int) -> str:
    return f"{name} (trained on)" if trained_on else name
