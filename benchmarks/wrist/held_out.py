"""The model card's main figures, from the folds that `edgefuse train --keep-folds` wrote.

python -m benchmarks.wrist.held_out FOLDS [CURVE.svg]
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.wrist.common import (
    COLUMNS,
    FALL_SOURCES,
    NURSES,
    SCRIPTED,
    cells,
    figures_by,
    read,
    row,
    try_folds,
)
from benchmarks.wrist.rule import rules
from benchmarks.wrist.sensors import lying_on, without_gyroscope
from training.datasets.recording import Recording
from training.datasets.wrist import DAILY_LIFE
from training.ensemble.fusion import fuse
from training.pipeline.thresholds import Sweep
from training.pipeline.trial import Trial
from training.pipeline.windows import Windows

RATES = (0.25, 0.5, 1, 2, 4, 8, 16, 32)  # false alarms in 24 h of shifts
# The publishers' codes for each kind of fall. Any other is from standing or walking.
KINDS = {
    "from a jog": ("A121", "A122", "A123", "A124", "A125", "A126"),
    "sitting down, or from a seat or a bed": (
        *(f"F0{code}" for code in range(5, 9)),
        *(f"A{code}" for code in (*range(115, 121), *range(127, 132))),
        "fall5_from_bed",
        "fall7_backward_seated",
    ),
    "onto the knees, or up again at once": ("903-front-knees", "905-front-quick-recovery"),
}
UPRIGHT = "from standing or walking"


def kind_of(recording: Recording) -> str:
    return next((kind for kind, codes in KINDS.items() if recording.activity in codes), UPRIGHT)


def curves(trial: Trial, windows: Windows) -> dict[str, list[float]]:
    """The share of falls found at each rate, by first alerts alone, with thresholds set on these shifts."""
    sweep, shifts = Sweep(trial.timeline, windows), trial.timeline.kinds == DAILY_LIFE
    days = sweep.hours[shifts].sum() / 24
    found = sweep.event_scores[:, None] > [sweep.loosest(int(rate * days), shifts) for rate in RATES]
    falls = [trial.recordings[number] for number, _ in trial.timeline.events]
    sources, kinds = np.array([(each.source, kind_of(each)) for each in falls]).T
    mean = np.mean([found[sources == source].mean(0) for source in FALL_SOURCES], 0)
    return {"mean": mean} | {kind: found[kinds == kind].mean(0) for kind in (UPRIGHT, *KINDS)}


def fusions(trial: Trial) -> dict[str, Windows]:
    """The narrow members alone, and together under the paper's rule and a plain mean."""
    windows, narrow = trial.windows, np.flatnonzero(trial.windows["weights"].max(0) > 0)
    judged = windows["scores"][:, 1:] > 0
    scores = {f"{trial.card.members[at]} alone": windows["probabilities"][:, at] for at in narrow}
    scores |= {rule: fuse(windows["probabilities"][:, narrow], rule) for rule in ("fractional", "mean")}
    return {name: windows.adding({"scores": each * judged}) for name, each in scores.items()}


def print_levels(name: str, trial: Trial) -> None:
    for level in trial.alarms:
        row([f"{name}, {level}", *cells(trial, level)])
    delays, sources = trial.matchings[trial.level].delays, figures_by(trial.result(), "source")
    found = delays[~np.isnan(delays)]
    print(f"Delay: median {np.median(found):.1f} s, {(found <= 4).mean():.1%} within 4 s")
    print("F1:", {source: round(sources[source].f1, 3) for source in FALL_SOURCES})
    people = figures_by(trial.result(), "group").items()
    print("Each nurse:", [round(24 * each.rate, 1) for group, each in people if group.startswith("nurses")])
    print("Each set, an hour:", {source: round(each.rate, 2) for source, each in sources.items()})


def print_lying(folds: Path, name: str, recordings: Sequence[Recording]) -> None:
    trial = try_folds(folds, list(filter(None, map(lying_on, recordings))))
    others = np.array([not each.spans for each in trial.recordings])
    for level in trial.alarms:
        result = trial.result(level)
        sources = figures_by(result.among(~others), "source").items()
        found = (f"{source} {each.found}/{each.events}" for source, each in sources)
        alarms = f"{result.among(others).figures.false_alarms} false alarms in {others.sum()} other trials"
        row([f"{name}, {level}", *found, f"{result.figures.recall:.1%}", alarms])


def draw(path: Path, lines: dict[str, dict[str, list[float]]]) -> None:
    figure = Figure((10, 4.6), layout="constrained")
    overall, by_kind = figure.subplots(1, 2, sharey=True)
    for name, curve in lines.items():
        overall.plot(RATES, 100 * curve["mean"], "o-", label=name)
    with_gyroscope, without, *_ = lines.values()
    for kind in (UPRIGHT, *KINDS):
        (line,) = by_kind.plot(RATES, 100 * with_gyroscope[kind], "o-", label=kind)
        by_kind.plot(RATES, 100 * without[kind], "--", color=line.get_color())
    overall.set(title="The mean of five unseen data sets", ylabel="falls found, %", ylim=(0, 100))
    by_kind.set(title="By kind of fall; dashed without a gyroscope")
    for axes in (overall, by_kind):
        axes.set(xscale="log", xlabel="false alarms in 24 h of shifts")
        axes.set_xticks(RATES, map(str, RATES))
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(path, metadata={"Date": None})


def main(folds: Path, picture: Path | None = None) -> None:
    scripts, shifts = [each.loaded() for each in read(*SCRIPTED)], read(NURSES)
    lines = {}
    row(["", *COLUMNS])
    for name, recordings in (
        ("with a gyroscope", scripts),
        ("without a gyroscope", [without_gyroscope(each) for each in scripts]),
    ):
        trial = try_folds(folds, recordings + shifts)
        print_levels(name, trial)
        print_lying(folds, f"staying down, {name}", recordings)
        lines[name] = curves(trial, trial.windows)
    others = {name: curves(trial, windows) for name, windows in fusions(trial).items()}
    if picture:
        settings = [curves(trial, windows)["mean"] for windows in rules(trial.card, trial.recordings)]
        lines["impact, posture and stillness"] = {"mean": np.max(settings, 0)}
        draw(picture, lines)
    row(["in 24 h", *RATES])
    for name, curve in (lines | others).items():
        for kind in curve if name in lines else ["mean"]:
            row([f"{name}: {kind}", *(f"{share:.1%}" for share in curve[kind])])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
