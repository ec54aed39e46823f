"""Each sensitivity level's result beside its budget, and what that means for someone who has to choose."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from edge.text import counted
from training.pipeline.counting import hours_an_alarm
from training.pipeline.figures import Figures
from training.pipeline.report.words import duration, of_kind
from training.pipeline.task import Period
from training.pipeline.trial import Result, Trial


class BudgetCheck(NamedTuple):
    """One level's false alarms in one kind of data. The interval and the budget are in that kind's period."""

    kind: str
    period: Period
    figures: Figures
    interval: tuple[float, float]  # 95%
    budget: float | None  # unknown for a model from an earlier release
    verdict: str


def check_budgets(result: Result) -> Iterator[BudgetCheck]:
    trial, budgets = result.trial, result.trial.budgets(result.level)
    for kind, own in result.by_kind().items():
        figures, period = own.figures, trial.task.periods[kind]
        fewest, most = (own.intervals()[1] * period.hours).tolist()
        if not budgets:
            yield BudgetCheck(kind, period, figures, (fewest, most), None, "")
            continue
        budget = budgets.get(kind, budgets[""] * period.hours / trial.task.periods[""].hours)
        allowed = budget * figures.hours / period.hours
        if figures.hours_in_alarm > max(allowed, figures.false_alarms, 1) * hours_an_alarm(trial.card):
            judged = "stays in alarm too long for its budget"
        elif figures.false_alarms > allowed:
            judged = "breaks its budget"
        elif own.trained_on:
            judged = "cannot show on its training data that it keeps its budget"
        elif most > budget:
            judged = "has too little data to show that it keeps its budget"
        else:
            judged = "keeps its budget"
        yield BudgetCheck(kind, period, figures, (fewest, most), budget, judged)


def verdict(trial: Trial) -> list[str]:
    """Whether the level that is quoted is good enough, in a sentence, if its budget is known."""
    if not trial.card.policy:
        return []
    level = trial.level
    parts = [
        of_kind(f"{each.verdict} of {each.budget:g} false alarms {each.period.words}", each.kind)
        for each in check_budgets(trial.result())
        if each.budget
    ]
    called = f"The default level, {level}," if level == trial.card.policy.default else f"The level {level}"
    return [f"{called} {', and '.join(parts)}."] if parts else []


def advice(trial: Trial) -> list[str]:
    """What the other levels would change, and why any are alike."""
    if not trial.card.policy:
        return []
    levels, default = trial.card.policy.levels, trial.card.policy.default
    figures = {level: trial.result(level).figures for level in levels}
    loosest_first = sorted(levels, key=lambda name: (levels[name].threshold, -trial.budgets(name).get("", 0)))
    lines = []
    for level in loosest_first:
        found = figures[level].found - figures[default].found
        false = figures[level].false_alarms - figures[default].false_alarms
        if found or false:
            events = f"finds {_more(found, 'event')} and " if figures[level].events else ""
            lines.append(f"Against {default}, {level} {events}raises {_more(false, 'false alarm')}.")
    for _, same in groupby(loosest_first, lambda level: figures[level]._replace(hours_in_alarm=0)):
        if len(alike := list(same)) > 1:
            names = f"{', '.join(alike[:-1])} and {alike[-1]}"
            lines.append(f"The levels {names} give the same result: {_why_alike(trial, alike)}.")
    return lines


def _more(count: int, noun: str) -> str:
    return counted(abs(count), f"{'more' if count > 0 else 'fewer'} {noun}") if count else f"as many {noun}s"


def _why_alike(trial: Trial, alike: Sequence[str]) -> str:
    assert trial.card.policy
    if len({trial.card.policy.levels[level].threshold for level in alike}) > 1:
        return "their thresholds differ, but nothing that counts here scored between them"
    budgets = trial.budgets(alike[-2])
    for kind, hours in trial.provenance.normal_hours.items() if trial.provenance else ():
        # The search for a threshold allows one false alarm fewer than the budget does.
        if kind in budgets and hours < (needed := 2 * trial.task.periods[kind].hours / budgets[kind]):
            return (
                f"they share a threshold, since their budgets allow no false alarm in {duration(hours)} of "
                f"{kind or 'normal data'}; train on {duration(needed)} or more to tell them apart"
            )
    return "they share a threshold, since any lower one broke their budgets in training"
