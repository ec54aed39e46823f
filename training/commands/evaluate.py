from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

from edge.core.card import Card
from edge.core.model import Model, shipped
from firmware_bridge.conventions.names import bare
from firmware_bridge.errors import UserError, unknown
from training.commands.options import Data, check_output, data_options
from training.console import say, say_facts, say_json
from training.datasets.collection import matching
from training.datasets.labels import find_events, labels_of
from training.datasets.recording import FALL, Recording
from training.datasets.saving import save_all
from training.pipeline.provenance import learned_and_held_out
from training.pipeline.report.as_json import json_fields
from training.pipeline.report.budgets import verdict
from training.pipeline.report.changes import changes
from training.pipeline.report.document import write_report
from training.pipeline.report.outcomes import UNLABELLED, outcomes
from training.pipeline.report.summary import describe_data, facts, marked_name, warnings
from training.pipeline.task import Goal
from training.pipeline.trial import Trial, try_model
from training.tasks import task_for

_MOST_ROWS = 40  # of a list in the terminal; the report has them all


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="MODEL... DATA...")
@click.option("--report", type=Path, default="evaluation.html", show_default=True, metavar="FILE")
@click.option(
    "--only", multiple=True, metavar="GROUPS", help="Measure on just these people: 'anna,weda/U1*'."
)
@click.option("--held-out", is_flag=True, help="Measure on just the people left out of the models' training.")
@click.option("--sensitivity", metavar="LEVEL", help="One of the levels that `edgefuse inspect` shows.")
@click.option(
    "--save-recordings", type=Path, metavar="FOLDER", help="Write the data as plain CSV, with labels."
)
@click.option("--jobs", type=click.IntRange(1, 256), help="How many cores to use; all, unless given.")
@data_options
def command(
    data: Data,
    report: Path,
    only: tuple[str, ...],
    held_out: bool,
    sensitivity: str | None,
    save_recordings: Path | None,
    as_json: bool,
) -> None:
    """Measure each MODEL on the labelled recordings in DATA, and write a report.

    A MODEL is an .onnx file or a shipped model's name; DATA is as for `edgefuse train`. Given two models, it
    lists the events that changed from the first to the second.
    """
    models = _models(list(map(str, data.paths)), sensitivity)
    names = _names(data.paths[: len(models)])
    card, data = models[0].card, data._replace(paths=list(map(Path, data.paths[len(models) :])))
    check_output(report, ".html")
    given = data.read(card.reads, card.classes)
    task = task_for(_goal(card, data, given))
    recordings = task.prepare(given)
    groups = matching(recordings, only) if only else {each.group for each in recordings}
    unseen = _held_out(models, [each for each in recordings if each.group in groups])
    if held_out and not unseen:
        raise UserError(
            "none of these recordings was held out; train with --hold-out, or leave out --held-out"
        )
    recordings = [each for each in recordings if each.group in (unseen if held_out else groups)]
    if not card.policy and not any(labels_of(each) & set(card.classes) for each in recordings):
        raise UserError(f"no recording has one of the model's labels; label them {', '.join(card.classes)}")
    understood = describe_data(task, given, recordings)
    say(*understood, aside=as_json)
    if save_recordings:
        save_all(recordings, card.reads, save_recordings)

    trials = [try_model(task, model, recordings) for model in models]
    for trial, name in zip(trials, names, strict=True):
        trial.name, trial.level = name, sensitivity or trial.level
    write_report(report, trials, understood, "by running each recording through the monitor", sorted(unseen))
    if as_json:
        for trial in trials:
            say_json(json_fields(trial) | {"understood": understood})
        return
    for trial in trials:
        _say_result(trial)
    for old in trials[:-1] if card.policy else ():
        heading, rows = changes(old, trials[-1])
        say(heading, *(f"  {what}  {where}, {when}" for what, where, when in rows[:_MOST_ROWS]))
    say(f"Wrote {report}")


def _say_result(trial: Trial) -> None:
    say(marked_name(trial))
    say_facts(facts(trial))
    unlabelled = [row for row in outcomes(trial) if row.outcome == UNLABELLED][:_MOST_ROWS]
    say(*(f"  {row.recording}, {row.when}: {row.said} ({row.severity})" for row in unlabelled))
    say(*verdict(trial), *warnings(trial))


def _names(typed: Sequence[object]) -> list[str]:
    """The shortest that tell the models apart."""
    for names in ([Path(str(each)).stem for each in typed], list(map(str, typed))):
        if len(set(names)) == len(names):
            return names
    return [f"{each} ({place})" for place, each in enumerate(typed, 1)]


def _models(arguments: Sequence[str], sensitivity: str | None) -> list[Model]:
    """The arguments begin with one or more models. The last is data, even if a shipped model has its name."""
    models = [Model(arguments[0])]
    for place, name in enumerate(arguments[1:], 2):
        if not (name.lower().endswith(".onnx") or (name in shipped() and place < len(arguments))):
            break
        models.append(Model(name))
    if len(models) == len(arguments):
        raise UserError("there is no data to measure on; give recordings or a folder after the models")
    if len({(model.card.reads, model.card.policy is None) for model in models}) > 1:
        raise UserError(
            "these models read different signals or give different answers; evaluate them one by one"
        )
    for model in models:
        if model.card.signal == "table":
            raise UserError(
                f"{model.path} reads single rows, not a signal; give one made by `edgefuse train`"
            )
        if sensitivity and not model.card.policy:
            raise UserError(f"{model.path} raises no alerts; leave out --sensitivity")
        if sensitivity and model.card.policy and sensitivity not in model.card.policy.levels:
            raise unknown("sensitivity", sensitivity, model.card.policy.levels)
    return models


def _goal(card: Card, data: Data, recordings: Sequence[Recording]) -> Goal:
    if not card.policy:
        if data.event:
            raise UserError("a model of classes raises no alerts; leave out --event")
        return Goal(card.reads, options=data.options(card.reads))
    kind = card.policy.kind
    labels = sorted({label for each in recordings for label in labels_of(each)})
    wanted = data.event or next((label for label in labels if bare(label) == bare(kind)), None)
    events = find_events(recordings, wanted, several=kind == "anomaly")
    if not wanted and kind == FALL:  # `walking` beside `normal` is no fall
        events = set()
    return Goal(card.reads, frozenset(events), kind, options=data.options(card.reads))


def _held_out(models: Sequence[Model], recordings: Sequence[Recording]) -> set[str]:
    """The groups that some model held out: if possible, only those that none of the others learned from."""
    groups = np.array([each.group for each in recordings])
    by_some_model = np.any([learned_and_held_out(model, recordings) for model in models], axis=0)
    learned, kept = (set(groups[mask].tolist()) for mask in by_some_model)
    return kept - learned or kept
