"""A whole model on sets that it never saw: unless named, those that no choice of design has learned from.

python -m benchmarks.wrist.untouched MODEL [SET ...]
"""

import sys

import numpy as np

from benchmarks.wrist.common import DATA, TASK, read, row
from benchmarks.wrist.sensors import without_gyroscope
from edge.core.model import Model
from training.pipeline.report.summary import headline
from training.pipeline.trial import try_model

UNTOUCHED = ("up-fall", "swimming", "verisilicon")


def main(name: str, *sets: str) -> None:
    model, recordings = Model(name), [each.loaded() for each in read(*map(DATA.joinpath, sets or UNTOUCHED))]
    ways = {"with a gyroscope": [each for each in recordings if np.isfinite(each.samples).all()]}
    if model.card.optional:
        ways["without"] = [without_gyroscope(each) for each in recordings]
    for way, given in ways.items():
        trial = try_model(TASK, model, given)
        for level in trial.alarms:
            sources = trial.result(level).by("source").items()
            row([way, level, *(f"{source}: {headline(result)}" for source, result in sources)])


if __name__ == "__main__":
    main(*sys.argv[1:])
