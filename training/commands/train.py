import re
from pathlib import Path

import click
from msgspec import structs

from firmware_bridge.errors import UserError
from firmware_bridge.signals import BATTERY, WRIST, Signal
from training.commands.options import Data, check_folder, check_output, data_options
from training.console import say, say_facts, say_json
from training.datasets.collection import credits_of, matching, signal_of
from training.datasets.labels import find_events
from training.datasets.leaks import refuse_leaks
from training.datasets.recording import Recording
from training.pipeline.provenance import earlier_folds
from training.pipeline.recipe import LONGEST_KIND, load_recipe
from training.pipeline.report.as_json import json_fields
from training.pipeline.report.budgets import advice, verdict
from training.pipeline.report.document import write_report
from training.pipeline.report.summary import describe_data, facts, headline, warnings
from training.pipeline.task import Goal
from training.tasks import task_for

_SIGNALS = {signal.name: signal for signal in (WRIST, BATTERY)}


@click.command()
@click.argument("paths", nargs=-1, required=True, type=Path, metavar="DATA...")
@click.option("--out", required=True, type=Path, metavar="MODEL", help="The .onnx file to write.")
@click.option("--recipe", metavar="FILE", help="A TOML file of features, members, fusion and budgets.")
@click.option("--report", type=Path, metavar="FILE", help="The HTML report; beside the model unless given.")
@click.option("--normal-only", is_flag=True, help="Learn from normal data alone; events only test it.")
@click.option(
    "--classes", is_flag=True, help="Report the current class, even if the labels look like events."
)
@click.option("--hold-out", multiple=True, metavar="GROUPS", help="Leave these people out: 'anna,weda/U1*'.")
@click.option("--keep-folds", type=Path, metavar="FOLDER", help="Also write each fold's model there.")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), help="The same seed gives the same model.")
@click.option("--jobs", type=click.IntRange(1, 256), default=1, help="How many cores to use.")
@click.option("--signal", type=click.Choice(_SIGNALS), help="If the headings do not tell.")
@data_options
def command(
    data: Data,
    out: Path,
    recipe: str | None,
    report: Path | None,
    normal_only: bool,
    classes: bool,
    hold_out: tuple[str, ...],
    keep_folds: Path | None,
    seed: int | None,
    signal: str | None,
    as_json: bool,
) -> None:
    """Train a model on DATA, measure it on people it never saw, and write it with a report.

    DATA are recordings, folders of them, folders of marked clips, or public wrist data sets. Labels come
    from a folder per class, a label column, or a labels.csv of intervals. Falls, or one label beside
    `normal`, make a model that raises alerts; other labels make one that reports its current class.
    """
    report = report or out.with_name(f"{out.stem}.html")
    check_output(out, ".onnx")
    check_output(report, ".html")
    if keep_folds:
        check_folder(keep_folds)
        earlier_folds(keep_folds)  # refuses another file in a fold's place now, rather than after the work
    if classes and (data.event or normal_only):
        raise UserError("--classes makes a model without alerts; leave out --event and --normal-only")
    reads, left_out = (_SIGNALS[signal], []) if signal else signal_of(data.paths, data.layout, data.labelling)
    given = data.read(reads)
    task = task_for(_goal(data, reads, given, normal_only=normal_only, classes=classes))
    chosen = load_recipe(task.recipe, recipe, task.recipe_type, task.useless_keys)
    chosen = structs.replace(chosen, name=chosen.name or out.stem, seed=chosen.seed if seed is None else seed)
    prepared = task.prepare(given, chosen)
    unseen = matching(prepared, hold_out)
    if not (recordings := [each for each in prepared if each.group not in unseen]):
        raise UserError("--hold-out leaves nobody to train on; name fewer groups")
    understood = describe_data(task, given, recordings, left_out)
    say(*understood, aside=as_json)
    refuse_leaks(recordings, reads, data.layout)

    # Imported late, so that --help and a mistyped path need not wait for torch.
    from training.pipeline.fitting import Training

    held_out = [each for each in prepared if each.group in unseen]
    training = Training(task, chosen, recordings, credits_of(data.paths), held_out)
    trial = training.validate(keep_folds)
    training.write(out, trial)

    write_report(report, [trial], understood, f"by cross-validation in {training.folds}", sorted(unseen))
    if as_json:
        say_json(json_fields(trial) | {"understood": understood, "method": str(training.folds)})
        return
    say(f"Cross-validation in {training.folds}:")
    levels = {name: headline(trial.result(name)) for name in trial.alarms}
    say_facts(facts(trial) | ({"by sensitivity": levels} if levels else {}))
    say(*verdict(trial), *advice(trial), *warnings(trial))
    say(f"Wrote {out} ({out.stat().st_size / 1000:,.0f} kB) and {report}")


def _goal(
    data: Data, signal: Signal, recordings: list[Recording], *, normal_only: bool, classes: bool
) -> Goal:
    if classes:
        return Goal(signal, options=data.options(signal) | {"--classes": True})
    events = find_events(recordings, data.event, several=normal_only)
    if not (events or normal_only):
        return Goal(signal, options=data.options(signal))
    kind = re.sub(r"[^\w-]", "_", min(events, default="anomaly"))[:LONGEST_KIND]
    return Goal(signal, frozenset(events), kind, normal_only, data.options(signal))
