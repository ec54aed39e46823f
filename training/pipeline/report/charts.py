"""The report's charts."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit
from scipy.stats import binned_statistic
from sklearn.calibration import calibration_curve

from training.pipeline.report.outcomes import MISS, OutcomeRow
from training.pipeline.report.parts import Chart, Line, Section
from training.pipeline.report.summary import marked_name
from training.pipeline.report.words import of_kind
from training.pipeline.thresholds import Sweep
from training.pipeline.trial import Trial
from training.pipeline.windows import UNCLEAR

MOST_MISTAKES = 6
_STEPS, _FEWEST, _MOST = 14, 20, 500  # a curve's points, and the false alarms at which it may end
_EDGE = 1e-6  # scores nearer to 0 or 1 are drawn here
_MOST_MEMBERS = 6
_LOG_ODDS = np.arange(-10.5, 11, 1.5)  # the edges of the weight curve's steps


def worst_mistakes(trial: Trial, rows: Sequence[OutcomeRow]) -> list[Chart]:
    """The misses that scored lowest, or the other rows that scored highest, one for each recording."""
    worst: dict[int, OutcomeRow] = {}
    for row in sorted(rows, key=lambda row: (row.score or 0) if row.outcome == MISS else -(row.score or 1)):
        worst.setdefault(row.number, row)
    charts = []
    for row in list(worst.values())[:MOST_MISTAKES]:
        chart = trial.task.chart(trial.card, trial.recordings[row.number], row.t)
        charts.append(chart._replace(title=f"{row.recording}, {row.when}"))
    return charts


def trade_off(trials: Sequence[Trial]) -> Section:
    """What other thresholds would give. They are set on these same recordings, so they only serve to compare.

    Two models that find everything lie on one line in the first chart, so the others show the scores.
    """
    sweeps = {marked_name(trial): Sweep(trial.timeline, trial.windows) for trial in trials}
    timeline, charts = trials[-1].timeline, []
    in_use = [trial.card.policy.levels[trial.level].threshold for trial in trials if trial.card.policy]
    for kind in np.unique(timeline.kinds[timeline.hours > 0]).tolist():
        among, period = timeline.kinds == kind, timeline.task.periods[kind]
        periods = timeline.hours[among].sum() / period.hours
        allowed = np.unique([0, *np.geomspace(1, np.clip(10 * periods, _FEWEST, _MOST), _STEPS).astype(int)])
        found, raised = [], []
        for name, sweep in sweeps.items():
            thresholds = np.array([sweep.loosest(count, among) for count in allowed.tolist()])
            recall = (sweep.event_scores > thresholds[:, None]).mean(1)
            found.append(Line(name, allowed / periods, recall, "main"))
            raised.append(Line(name, thresholds.clip(_EDGE, 1 - _EDGE), allowed / periods, "main"))
        rate = of_kind(f"false alarms {period.words}", kind)
        charts.append(Chart("Found against false alarms", rate, "events found", found, "symlog", shares=True))
        title = "False alarms at each threshold"
        charts.append(Chart(title, "threshold", rate, raised, "logit", marks=in_use))
    lines = []
    for name, sweep in sweeps.items():
        scores = np.sort(sweep.event_scores).clip(_EDGE, 1 - _EDGE)
        shares = np.linspace(1, 0, len(scores) + 1).repeat(2)[:-1]
        lines.append(Line(name, [_EDGE, *scores.repeat(2)], shares, "main"))
    title = "Found at each threshold"
    charts.append(Chart(title, "threshold", "events found", lines, "logit", shares=True, marks=in_use))
    note = (
        "Against false alarms, higher and further left is better. Against the threshold, the better model "
        "has more room between where false alarms end and where events begin to be lost. Dotted lines mark "
        "the thresholds in use. Only scores count here, not the alerts that fixed rules add."
    )
    return Section("Found against false alarms", note, charts=charts)


def weights_and_calibration(trial: Trial) -> Section:
    windows, binary = trial.windows, len(trial.card.classes) == 2
    said = windows["probabilities"][:, :, 1] if binary else windows["probabilities"].max(2)
    curves = []
    for place, name in enumerate(trial.card.members[:_MOST_MEMBERS]):
        odds = logit(said[:, place].clip(1e-4, 1 - 1e-4))
        x, y = binned_statistic(odds, [odds, windows["weights"][:, place]], bins=_LOG_ODDS).statistic
        curves.append(Line(name, expit(x[np.isfinite(x)]), y[np.isfinite(x)]))
    x_label, y_label = "the member's probability", "its mean weight"
    charts = [Chart("Weight curve", x_label, y_label, curves, "logit", shares=True)]

    labelled = np.array([not each.unlabelled for each in trial.recordings])[windows.recording]
    clear = windows.take(labelled & (windows.y != UNCLEAR))
    if len(np.unique(clear.y)) > 1:
        scores = clear["scores"].clip(0, 1)
        claimed = scores[:, 1] if binary else scores.max(1)
        true = clear.y == (1 if binary else scores.argmax(1))
        shares, means = calibration_curve(true, claimed, pos_label=True, n_bins=7)
        lines = [Line("perfect", [0, 1], [0, 1], "guide"), Line(trial.name, means, shares, "points")]
        truth = f"share that were {trial.card.classes[1] if binary else 'right'}"
        charts.append(Chart("Calibration", "fused score", truth, lines, shares=True))
    note = (
        f"For {trial.name}: how much say a member gets as it grows sure, and whether a score of 0.8 is right "
        "eight times in ten."
    )
    return Section("Weights and calibration", note, charts=charts)
