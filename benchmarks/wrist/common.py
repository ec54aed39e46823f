"""The public sets, the commands as a user runs them, and the folds that `train --keep-folds` wrote."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from edge.cli import edgefuse
from edge.core.model import Model
from firmware_bridge.recordings import Layout
from firmware_bridge.signals import WRIST
from training.datasets.collection import read_all
from training.datasets.folders import Labelling
from training.datasets.recording import FALL, Recording
from training.datasets.wrist import DAILY_LIFE
from training.pipeline.figures import Figures
from training.pipeline.folds import Part
from training.pipeline.task import Goal
from training.pipeline.trial import Result, Trial, run_trial
from training.tasks import task_for

DATA = Path(os.environ.get("EDGEFUSE_DATA", "data"))
WEDA, FALLALLD, WISDM = DATA / "weda-fall", DATA / "fallalld-wrist", DATA / "wisdm-watch"
WITH_FALLS = (WEDA, FALLALLD, DATA / "umafall", DATA / "bits2", DATA / "ozdemir")
SCRIPTED = (*WITH_FALLS, WISDM, DATA / "daily-sports", DATA / "hmp", DATA / "up-and-go")
NURSES = DATA / "nurses"
FALL_SOURCES = ("weda", "fallalld", "umafall", "bits2", "ozdemir")
COLUMNS = (*FALL_SOURCES, "mean", "scripted, an hour", "shifts, in 24 h")
TASK = task_for(Goal(WRIST, frozenset([FALL]), FALL))
LIGHT = Path(__file__).with_name("light.toml")


def read(*folders: Path) -> list[Recording]:
    return TASK.prepare(read_all(folders, WRIST, Layout(), Labelling()))


def run(*arguments: object) -> None:
    edgefuse(list(map(str, arguments)), standalone_mode=False)


def try_folds(folder: Path, recordings: Sequence[Recording]) -> Trial:
    """Each recording through the real monitor, with the model of the fold that left its person out."""
    shares = []
    for model in map(Model, sorted(folder.glob("fold-*.onnx"))):
        held = model.card.validation["held out"].split(", ")
        shares.append((model, [Part(at, each) for at, each in enumerate(recordings) if each.group in held]))
    return run_trial(TASK, shares, recordings)


def figures_by(result: Result, key: str) -> dict[str, Figures]:
    return {name: each.figures for name, each in result.by(key).items()}


def cells(trial: Trial, level: str = "normal") -> list[str]:
    """For COLUMNS. The mean gives each data set the same weight."""
    result = trial.result(level)
    sources = figures_by(result, "source")
    kinds = {kind: each.figures for kind, each in result.by_kind().items()}
    found = [sources[source].recall for source in FALL_SOURCES]
    shifts = f"{24 * kinds[DAILY_LIFE].rate:.2f}" if DAILY_LIFE in kinds else ""
    return [*(f"{share:.1%}" for share in (*found, np.mean(found))), f"{kinds[''].rate:.2f}", shifts]


def row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
