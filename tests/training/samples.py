"""Small simulated data sets, and the commands run in this process."""

import json

import numpy as np
from click.testing import CliRunner

from edge.cli import edgefuse
from firmware_bridge.recording_writer import RecordingWriter
from firmware_bridge.signals import WRIST, Block, Signal
from firmware_bridge.simulated.wristband import simulate
from training.datasets.recording import Recording

PUMP = Signal("custom", ("flow", "shake"), ("", ""))
QUICK = 'folds = 2\nmembers = ["logistic", "bayes"]\nfusion = "fractional"\n'
FALL = [("walking", 5), ("fall", 4), ("lying", 4)]
DAY = [("walking", 6), ("clapping", 5), ("sitting", 4), ("standing", 3)]


def run(*arguments):
    result = CliRunner().invoke(edgefuse, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def figures(*arguments, report):
    return [
        json.loads(line) for line in run("evaluate", *arguments, "--json", "--report", report).splitlines()
    ]


def save(path, signal, block):
    path.parent.mkdir(parents=True, exist_ok=True)
    with RecordingWriter(path, signal) as writer:
        writer.write(block)
    return path


def pump(seed, seconds=120, hum=1.0, knocks=(), surges=()):
    """A pump at 10 Hz. It knocks, or surges harmlessly, for 3 s at the given times."""
    t = np.arange(seconds * 10) / 10
    samples = np.random.default_rng(seed).normal(0, 0.2, (len(t), 2))
    samples[:, 0] += 50 + np.sin(2 * np.pi * hum * t)
    for channel, times in ((1, knocks), (0, surges)):
        for at in times:
            during = (t >= at) & (t < at + 3)
            samples[during, 1] += 3 * np.sin(20 * t[during])
            samples[during, 0] += 3 * (channel == 0)
    return Block(samples, t)


def knocking_pumps(folder, count=4):
    rows = ["file,start,end,label"]
    for number in range(count):
        knocks = (20 + number, 55, 90)
        save(folder / f"machine{number}.csv", PUMP, pump(number, knocks=knocks))
        rows += [f"machine{number}.csv,{at},{at + 3},knock" for at in knocks]
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


def wristbands(folder, people=4):
    for person in range(people):
        for trial in range(2):
            for label, scenes in (("Falls", FALL), ("ADL", DAY)):
                block = simulate(scenes, seed=10 * person + trial)
                save(folder / label / f"S{person}_trial{trial}.csv", WRIST, block)
    return folder


def recording(block, spans=(), group="a", **fields):
    fields = {"name": group, "source": "simulated"} | fields
    return Recording.of(block, group=group, spans=tuple(spans), **fields)
