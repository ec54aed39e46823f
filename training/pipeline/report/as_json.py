"""A trial as the line that `--json` prints. docs/training.md lists the keys."""

from typing import Any

from training.pipeline.figures import Figures
from training.pipeline.report.budgets import check_budgets
from training.pipeline.report.outcomes import MISTAKES, outcomes
from training.pipeline.report.summary import warnings
from training.pipeline.trial import Result, Trial


def json_fields(trial: Trial) -> dict[str, Any]:
    result, rows = trial.result(), outcomes(trial)
    told = {"model": trial.name, **_figures(result)}
    if trial.card.policy:
        told["level"] = trial.level
        told["levels"] = {name: _level(trial.result(name)) for name in trial.alarms}
        told["alerts"] = len(trial.alarms[trial.level])
        told["other_outcomes"] = [row for row in rows if row.outcome not in MISTAKES]
    else:
        told |= {"classes": trial.card.classes, "confusion": result.class_figures.confusion.tolist()}
    return told | {
        "groups": {name: _figures(each) for name, each in result.by("group").items()},
        "mistakes": [row for row in rows if row.outcome in MISTAKES],
        "warnings": list(warnings(trial)),
    }


def _figures(result: Result) -> dict[str, Any]:
    learned = result.trained_on
    can_tell = learned or result.trial.provenance
    marks = {"trained_on": learned > 0 if can_tell else None, "recordings_trained_on": learned}
    if result.trial.card.policy:
        return _counts(result.figures) | marks
    classes = result.class_figures
    return {"macro_f1": classes.macro_f1, "accuracy": classes.accuracy} | marks


def _level(result: Result) -> dict[str, Any]:
    budgets = [
        {
            "data": each.kind or "normal",
            "period_hours": each.period.hours,
            "budget": each.budget,
            "false_alarms": each.figures.false_alarms,
            "hours": each.figures.hours,
            "interval": each.interval,
            "verdict": each.verdict,
        }
        for each in check_budgets(result)
    ]
    return _counts(result.figures) | {"budgets": budgets}


def _counts(figures: Figures) -> dict[str, Any]:
    return figures._asdict() | {
        "recall": figures.recall,
        "false_alarms_per_hour": figures.rate,
        "share_in_alarm": figures.share_in_alarm,
        "f1": figures.f1,
    }
