"""By whichever path a reading comes, a worse one never gives a milder result."""

import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firmware_bridge.conventions.cells import CODES, POSSIBLE
from firmware_bridge.gateways import Gateway, MqttSettings
from firmware_bridge.recording_writer import RecordingWriter
from firmware_bridge.recordings import read_blocks
from firmware_bridge.signals import BATTERY, Block
from tests.edge.signals.battery.parts import Watched, calm, single

OK, FAULT, WARNING, CRITICAL = range(4)
RESTING = {"nmc": 3.77, "lfp": 3.3, "lto": 2.3, "sodium-ion": 3.2}
ROWS, FROM = 36, 12
# The family of each way to go wrong, and its readings by how far they are from rest to the worst possible.
WAYS = {"low": ("cells", -1.99), "high": ("cells", 9.99), "hot": ("temps", 1399.0)}


def messages(block, form):
    """Each row's time, topics and payloads."""
    for row, (t, samples) in enumerate(zip(block.t.tolist(), block.samples.tolist(), strict=True)):
        values = dict(zip(BATTERY.channels, samples, strict=True))
        if block.cells:  # a gateway that lists each cell need not send the extremes
            values = dict(list(values.items())[:3])
            values |= {"cells": block.cells.values[row].tolist(), "temps": block.temps.values[row].tolist()}
        if form == "json":
            yield t, [("bms", json.dumps(values))]
        else:
            yield t, [(f"bms/{name}", json.dumps(value)) for name, value in values.items()]


def over_mqtt(form):
    def path(block, _):
        assembler = Gateway(MqttSettings(topic="bms", format=form), BATTERY, 0.1).assembler()
        for t, burst in messages(block, form):
            yield from (assembler.feed(topic, payload.encode(), t) for topic, payload in burst)
            yield assembler.flush(t + 0.9)

    return path


def through_a_file(block, folder):
    with RecordingWriter(folder / "pack.csv", BATTERY) as writer:
        writer.write(block)
    return read_blocks(folder / "pack.csv", BATTERY)


PATHS = {
    "python": lambda block, _: [block],
    "file": through_a_file,
    "json": over_mqtt("json"),
    "topics": over_mqtt("values"),
}


def result(path, folder, chemistry, family, reading, every_cell, period):
    cells, probes = calm(ROWS, RESTING[chemistry], count=8)
    {"cells": cells, "temps": probes}[family][FROM:, 1] = reading
    samples, t, *singles = single(cells, probes, period)
    pack = Watched(chemistry)
    blocks = PATHS[path](Block(samples, t, *(singles if every_cell else ())), folder)
    severities = {alert.severity for block in blocks if block for alert in pack.watch(block)}
    if severities:
        return CRITICAL if "critical" in severities else WARNING
    return FAULT if pack.monitor.status.fault else OK


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("way", WAYS)
@settings(max_examples=8)
@given(
    chemistry=st.sampled_from(list(RESTING)),
    every_cell=st.booleans(),
    period=st.sampled_from([2.0, 30.0, 600.0]),
    shares=st.lists(st.floats(0, 1), min_size=4, max_size=4),
)
def test_a_worse_reading_never_gives_a_milder_result(
    tmp_path_factory, path, way, chemistry, every_cell, period, shares
):
    (family, worst), folder = WAYS[way], tmp_path_factory.mktemp("pack")
    rest = RESTING[chemistry] if family == "cells" else 24.0
    ladder = (rest + (worst - rest) * np.array([0, *np.power(shares, 3), 1])).round(3).tolist()
    ladder = sorted({*ladder, *([0.0] if way == "low" else [])} - CODES[family], key=lambda x: abs(x - rest))
    results = [result(path, folder, chemistry, family, each, every_cell, period) for each in ladder]
    assert (results[0], results[-1]) == (OK, CRITICAL), ladder
    assert all(milder <= worse for milder, worse in pairwise(results)), (ladder, results)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("every_cell", [True, False])
@pytest.mark.parametrize("family", CODES)
def test_a_code_or_an_impossible_reading_is_never_ok(tmp_path, path, family, every_cell):
    for reading in (max(CODES[family]), 255.0, POSSIBLE[family][1] + 1, 1e6):
        assert result(path, tmp_path, "nmc", family, reading, every_cell, 30.0) != OK, reading
