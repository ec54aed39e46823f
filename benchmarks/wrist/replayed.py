"""People whom a model never saw, replayed over pseudo-terminals into the service, and heard by mosquitto_sub.

python -m benchmarks.wrist.replayed FOLDS/fold-1.onnx    # from `edgefuse train --keep-folds`
"""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.speed.rig import at_25_hz
from benchmarks.wrist.common import FALLALLD, WEDA, WISDM, read
from edge.core.model import Model
from firmware_bridge.signals import WRIST, Block
from tests.harness import EDGEFUSE, Mosquitto, need, wait_until
from tests.node import Node
from tests.training.samples import save
from training.pipeline.task import EARLY, LATE

PORTS = 50  # for one run of the service


def replayed(model, files, folder):
    """What a subscriber hears, as (file, kind, t, score). Each file is a stream of its own."""
    folder.mkdir()
    streams = [
        {"name": file.stem, "model": model, "grace": 3600, "serial": {"port": folder / file.stem}}
        for file in files
    ]

    def play(file):
        command = [*EDGEFUSE, "replay", file, "--speed", "0", "--link", folder / file.stem]
        subprocess.run(command, check=True, capture_output=True)

    with Mosquitto(folder) as broker, (folder / "heard").open("w") as heard:
        topics = ["-t", "edgefuse/+/+/alert", "-t", "edgefuse/+/status"]
        subscriber = subprocess.Popen([need("mosquitto_sub"), "-L", f"{broker.url}/x", *topics], stdout=heard)
        with Node(folder, broker.url, streams, reminders={"critical": 3600}) as node:
            wait_until(lambda: "online" in (folder / "heard").read_text())
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(play, files))
            node.process.terminate()
            wait_until(lambda: "offline" in (folder / "heard").read_text())
        subscriber.terminate()
    alerts = [json.loads(line) for line in (folder / "heard").read_text().splitlines() if line[0] == "{"]
    return [(int(each["stream"]), each["kind"], each["t"], each["score"]) for each in alerts]


def main(model, folder):
    held = Model(model).card.validation["held out"].split(", ")
    recordings = [each for each in read(WEDA, FALLALLD, WISDM) if each.group in held]
    files, seconds = [], 0.0
    for number, samples in enumerate(map(at_25_hz, recordings)):
        files.append(save(folder / f"{number}.csv", WRIST, Block(samples, np.arange(len(samples)) / 25)))
        seconds += len(samples) / 25 * (not recordings[number].spans)
    lines = subprocess.run([*EDGEFUSE, "score", model, *files], capture_output=True).stdout.splitlines()
    printed = [(int(Path(a["file"]).stem), a["kind"], a["t"], a["score"]) for a in map(json.loads, lines)]
    heard = sorted(
        alert
        for at in range(0, len(files), PORTS)
        for alert in replayed(model, files[at : at + PORTS], folder / f"run{at}")
    )

    falls = [alert for alert in heard if alert[1] == "fall"]
    assert [alert[:3] for alert in falls] == [alert[:3] for alert in printed]
    gap = max(abs(one[3] - other[3]) for one, other in zip(falls, printed, strict=True))
    print(f"{len(held)} people, {len(files)} recordings: the {len(falls)} falls heard are those of `score`")
    print(f"Scores differ by {gap:.1e} at most")
    print("Raised as a replay ended:", [recordings[alert[0]].name for alert in heard if alert[1] != "fall"])
    found = {
        number
        for number, _, t, _ in falls
        for span in recordings[number].spans
        if -EARLY <= t + recordings[number].t[0] - span.impact <= LATE
    }
    events = sum(len(each.spans) for each in recordings)
    alarms, hours = len(falls) - len(found), seconds / 3600
    print(f"found {len(found)} of {events} ({len(found) / events:.1%})")
    print(f"{alarms} false alarms in {hours:.1f} h ({alarms / hours:.2f} an hour)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(scratch))
