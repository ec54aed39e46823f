"""Scoring files, and the cost of each way in."""

import os
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil

from benchmarks.speed import rig
from edge import Detector
from firmware_bridge.recording_writer import RecordingWriter
from firmware_bridge.recordings import read_recording
from firmware_bridge.resample import Resampler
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
    _score_shifts(folder)


def _score_shifts(folder):
    """The nurses' files as they are. The script needs 25 Hz and six axes, and is given a tenth of them so."""
    nurses = rig.data_folder() / "nurses"
    files = sorted(nurses.glob("*/*/ACC.csv"))
    hours = [(path.read_bytes().count(b"\n") - 2) / 32 / 3600 for path in files]
    runs = (run for path in files[::10] for run in Resampler(25).push(*read_recording(path, WRIST)))
    samples = np.nan_to_num(np.concatenate([run.samples for run in runs])).round(4)
    given = len(samples) / HOUR
    script = rig.cost(rig.baseline("onnxruntime", folder.parent, _recording(folder, samples, given)))
    table = [["the onnxruntime script", given, 1, script, "", 1.0, ""]]
    for command, arguments, total, cores in (
        ("score", files[::10], sum(hours[::10]), 1),
        ("score", files, sum(hours), 1),
        ("score", files, sum(hours), len(os.sched_getaffinity(0))),
        ("evaluate", [nurses, "--report", folder / "report.html"], sum(hours), 1),
    ):
        cpu, wall, peak = _watch([*EDGEFUSE, command, "wrist-fall", *arguments], cores)
        gain = script / given * total / (cpu if cores == 1 else wall)
        table.append([f"`edgefuse {command}`", total, cores, cpu, wall, gain, peak])
    header = ["hours", "cores", "CPU s", "wall s", "times the script's throughput", "peak MB a process"]
    rig.show(["scoring the nurses' shifts", *header], *table)


def _watch(command, cores):
    """A command's CPU seconds and wall seconds, and the most megabytes that any of its processes held."""
    began, seen = time.monotonic(), {}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen(command, env=os.environ | {"LOKY_MAX_CPU_COUNT": str(cores)}, **quiet) as top:
        while top.poll() is None:
            with suppress(psutil.NoSuchProcess, OSError):
                for process in (top, *top.children()):
                    peak = max(seen.get(process.pid, (0, 0))[1], rig.resident_mb(process))
                    seen[process.pid] = (rig.cpu_seconds(process), peak)
            time.sleep(0.02)
    if top.returncode:
        raise subprocess.CalledProcessError(top.returncode, command[:5])
    cpu, peaks = zip(*seen.values(), strict=True)
    return sum(cpu), time.monotonic() - began, max(peaks)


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
