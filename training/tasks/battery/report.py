"""A section of the report: each pack's cells side by side, and how the suspect one has changed."""

from collections.abc import Iterator

import numpy as np

from edge.signals.battery.alerts import PackAlert, Standing
from training.pipeline.report.parts import Chart, Line, Section
from training.pipeline.trial import Trial

_MOST_RECORDINGS = 8


def side_by_side(trial: Trial) -> Iterator[Section]:
    latest = {at: (each.detail, "at the end") for at, each in enumerate(trial.statuses) if each.detail}
    for number, _, _, alert in trial.alarms[trial.level]:
        if isinstance(alert, PackAlert) and alert.standing:
            latest[number] = alert.standing, "at its last alert"
    suspects_first = sorted(latest, key=lambda number: latest[number][0].suspect is None)
    charts = [
        chart
        for number in suspects_first[:_MOST_RECORDINGS]
        for chart in _charts(trial.recordings[number].name, *latest[number])
    ]
    if charts:
        note = (
            f"As {trial.name} saw them. Up to {_MOST_RECORDINGS} packs are shown, those with a suspect first."
        )
        yield Section("Cells side by side", note, charts=charts)


def _charts(name: str, standing: Standing, when: str) -> Iterator[Chart]:
    numbers, offsets = np.array(standing.numbers), np.array(standing.offsets_mv, float)
    suspect, called = numbers == standing.suspect, f"cell {standing.suspect}"
    bars = [Line("cells", numbers[~suspect], offsets[~suspect], "bars")]
    if suspect.any():
        bars.append(Line(called, numbers[suspect], offsets[suspect], "bars"))
    yield Chart(f"{name}, {when}", "cell", "mV from the median", bars)
    if trend := standing.trend:
        line = Line(called, trend.days, trend.values, "main")
        yield Chart(f"{name}: {called}, {trend.label}", "days before", trend.unit, [line])
