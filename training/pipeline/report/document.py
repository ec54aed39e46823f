"""Which sections the report has, for one model or for several side by side, and in what order."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from pathlib import Path

from edge.text import counted
from training.pipeline.report import charts, tables
from training.pipeline.report.budgets import advice, verdict
from training.pipeline.report.changes import changes
from training.pipeline.report.outcomes import (
    FALSE_ALARM,
    FOUND,
    FURTHER,
    MISS,
    UNLABELLED,
    WRONG_CLASS,
    outcomes,
)
from training.pipeline.report.page import write_page
from training.pipeline.report.parts import Section, Table
from training.pipeline.report.summary import headline, marked_name, warnings
from training.pipeline.report.words import some
from training.pipeline.trial import Trial

_MOST_GROUPS = 200


def write_report(
    path: Path, trials: Sequence[Trial], understood: Sequence[str], method: str, held_out: Sequence[str]
) -> None:
    """`method` says how the trials were made, and `held_out` which groups had no part in training."""
    summary = [" ".join(understood)]
    for trial in trials:
        summary.append(" ".join([f"{marked_name(trial)}: {headline(trial.result())}.", *verdict(trial)]))
    facts = {
        "Date": date.today().isoformat(),
        "Measured": method,
        "Held out": some(held_out, _MOST_GROUPS) or "no group here was named in --hold-out",
        "Recipe": "; ".join(_lines(trials, _recipe_in_short)),
    }
    sections = list(_alert_sections(trials) if trials[-1].card.policy else _class_sections(trials))
    if len(trials[-1].windows):
        sections.append(charts.weights_and_calibration(trials[-1]))
    if recipes := [tables.recipe(each.name, each.provenance) for each in trials if each.provenance]:
        note = "With the same recordings, this makes the same model again."
        sections.append(Section("Recipe", note, recipes))
    title = " against ".join(trial.name for trial in trials)
    cautions = [line for trial in trials for line in warnings(trial)]
    write_page(path, title, summary, sections, facts=facts, warnings=cautions)


def _alert_sections(trials: Sequence[Trial]) -> Iterator[Section]:
    newest, has_events = trials[-1], bool(trials[-1].timeline.events)
    note = "\n".join([*_lines(trials, advice), "Brackets hold 95% intervals."])
    yield Section("Which sensitivity", note, _tables(trials, tables.levels))
    for old in trials[:-1]:
        heading, rows = changes(old, newest)
        listed = [Table(("change", "recording", "when"), rows)] if rows else []
        yield Section("What changed", f"{heading}.", listed)
    if has_events:
        yield Section("Each kind of event", "Worst first.", _tables(trials, tables.kinds_of_event))
    note = "Every event without an alert, and the highest score that it had."
    yield from _listing(trials, "Misses", note, MISS)
    yield from _listing(trials, "False alarms", "Every alert in normal time.", FALSE_ALARM)
    note = "Nothing says whether these are right or wrong."
    yield from _listing(trials, "Alerts in unlabelled data", note, UNLABELLED)
    if not newest.card.reads.fixed_rate:  # such faults are few and slow, so it matters when each was told
        note = "The first alert of each kind that a fault raised."
        yield from _listing(trials, "Faults found", note, FOUND, FURTHER)
    yield from newest.task.sections(newest)
    for title, key in (("Each data set", "source"), ("Each person or machine", "group")):
        if len(set(newest.each(key))) > 1:
            yield Section(title, f"At the level {newest.level}.", _tables(trials, tables.alerts_by, key))
    if has_events and all(len(trial.windows) for trial in trials):
        yield charts.trade_off(trials)
        note = (
            f"Events that {newest.name} finds at equal false alarms. To make them equal, each threshold is "
            "set on these same recordings, so use this table to compare and the first one to quote."
        )
        yield Section("Members against fusion", note, [tables.found_by_members(newest)])


def _class_sections(trials: Sequence[Trial]) -> Iterator[Section]:
    note = "Windows of each true class (rows), by the class reported (columns). Shades are shares of a row."
    yield Section("Classes", note, _tables(trials, tables.confusion))
    if pairs := [table for table in _tables(trials, tables.most_confused) if table.rows]:
        yield Section("Most confused", "The mistakes that took up the most time.", pairs)
    yield from _listing(trials, "Mistakes", "Every run of windows with a wrong class.", WRONG_CLASS)
    yield Section("Each person or machine", "Worst first.", _tables(trials, tables.accuracy_by_group))
    yield Section("Members against fusion", f"For {trials[-1].name}.", [tables.f1_of_members(trials[-1])])


def _listing(trials: Sequence[Trial], title: str, note: str, *kinds: str) -> Iterator[Section]:
    """A table for each model that has outcomes of these kinds, and charts for the last of those models."""
    rows = {trial: [row for row in outcomes(trial) if row.outcome in kinds] for trial in trials}
    if listed := [trial for trial in trials if rows[trial]]:
        last = listed[-1]
        note += f" The charts show up to {charts.MOST_MISTAKES}, for {last.name}."
        listings = [tables.listing(marked_name(trial), rows[trial]) for trial in listed]
        yield Section(title, note, listings, charts.worst_mistakes(last, rows[last]))


def _tables(trials: Sequence[Trial], make: Callable[..., Table], *arguments: str) -> list[Table]:
    """One for each model, under its name."""
    return [make(trial, *arguments)._replace(caption=marked_name(trial)) for trial in trials]


def _lines(trials: Sequence[Trial], tell: Callable[[Trial], list[str]]) -> list[str]:
    """Where there are several models, each line begins with the name of its own."""
    return [f"{each.name}: {line}" if len(trials) > 1 else line for each in trials for line in tell(each)]


def _recipe_in_short(trial: Trial) -> list[str]:
    card = trial.card
    members = f"{counted(len(card.members), 'member')} ({', '.join(card.members)})"
    return [f"{members}, {card.fusion} fusion, windows of {card.window / card.rate:.3g} s"]
