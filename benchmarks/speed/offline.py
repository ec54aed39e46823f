"""Scoring files, and the cost of each way in."""

import sys
import time

import numpy as np

from benchmarks.speed import rig
from edge import Detector
from firmware_bridge.recordings import RecordingWriter
from firmware_bridge.signals import WRIST, Block
from tests.harness import EDGEFUSE

HOUR = 25 * 3600


def _recording(folder, samples, hours):
    rows, path = round(hours * HOUR), folder / f"{hours}.csv"
    with RecordingWriter(path, WRIST) as writer:
        writer.write(Block(np.resize(samples, (rows, 6)), np.arange(rows) / 25))
    return path


def score(folder, seconds):
    """Real exercise, repeated to the length. Times include start-up."""
    samples = rig.exercise()
    files = {hours: _recording(folder, samples, hours) for hours in (2.4, 24)}
    script = rig.cost(rig.baseline("onnxruntime", folder.parent, files[24]))
    table = [["the onnxruntime script", 24, script, 1.0]]
    for options, hours in (([], 2.4), ([], 24), (["--windows"], 24)):
        took = rig.cost([*EDGEFUSE, "score", "wrist-fall", files[hours], *options])
        table.append(
            [" ".join(["`edgefuse score`", *options]), hours, took, script / took if hours == 24 else ""]
        )
    rig.show(["scoring a file", "hours", "CPU s", "times the script's throughput"], *table)


def calls(folder, seconds):
    samples, table = rig.exercise()[:HOUR], []
    for size in (1, 12, 1000, HOUR):
        detector, began = Detector("wrist-fall"), time.process_time()
        for start in range(0, HOUR, size):
            detector.push(samples[start : start + size])
        table.append([f"`Detector.push`, an hour in blocks of {size}", 1000 * (time.process_time() - began)])
    table.append(["`python -c pass`", 1000 * rig.cost([sys.executable, "-c", "pass"])])
    table.append(["`edgefuse --help`", 1000 * rig.cost([*EDGEFUSE, "--help"])])
    table.append(["`edgefuse inspect`", 1000 * rig.cost([*EDGEFUSE, "inspect", "wrist-fall"])])
    rig.show(["call", "CPU ms"], *table)
