"""One wristband on a live pseudo-terminal: CPU, memory, the delay of an alert, and start-up."""

import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np

from benchmarks.speed import rig
from edge import Detector
from tests.harness import Client, Mosquitto, need
from tests.node import Cable, Node
from tests.toys import lines

WARM_UP = 250  # rows
BANDS = 24  # at once, for enough alerts to have a 99th percentile


def live(folder, seconds):
    """The two baselines and edgefuse, all at once, each on its own port with the same real exercise."""
    rows = lines(rig.exercise()[: WARM_UP + 25 * seconds]).splitlines(keepends=True)
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(folder))
        cables = {
            name: stack.enter_context(Cable(folder / name)) for name in ("sklearn", "onnxruntime", "edgefuse")
        }
        node = stack.enter_context(Node(folder, broker.url, [rig.wrist("wrist", cables["edgefuse"])]))
        processes = {}
        for name in ("sklearn", "onnxruntime"):
            command = rig.baseline(name, folder.parent, cables[name].path)
            processes[name] = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            stack.callback(processes[name].kill)
        processes["edgefuse"] = node.process
        for name, process in processes.items():
            cables[name].wait_for_reader(process)
        for step in rig.paced(3 * len(rows), 75):  # in turn, so that none wakes into another's work
            if step == 3 * WARM_UP:
                before = {name: rig.cpu_seconds(process) for name, process in processes.items()}
            list(cables.values())[step % 3].write(rows[step // 3])
        load = {
            name: 100 * (rig.cpu_seconds(each) - before[name]) / seconds for name, each in processes.items()
        }
        table = [
            [name, load[name], load[name] / load["edgefuse"], rig.resident_mb(processes[name])]
            for name in load
        ]
        node.wait_for_log("no data")
        before = rig.cpu_seconds(node.process)
        time.sleep(10)
        table.append(["edgefuse, silent port", 10 * (rig.cpu_seconds(node.process) - before), "", ""])
    rig.show(["live", "CPU, % of a core", "times edgefuse's", "resident MB"], *table)


def reloads(folder, seconds):
    """Resident memory over TLS, with the model swapped again and again while it scores."""
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
    command = [need("openssl"), *request.split(), "-keyout", "key", "-out", "cert"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    samples, table = rig.exercise(), []
    with (
        Mosquitto(folder, f"allow_anonymous true\ncertfile {folder}/cert\nkeyfile {folder}/key") as broker,
        Cable(folder / "tty") as cable,
        Node(folder, f"mqtts{broker.url[4:]}", [rig.wrist("wrist", cable)], mqtt={"ca_file": "cert"}) as node,
    ):
        cable.wait_for_reader(node)
        node.wait_for_log("connected")
        for count in range(101):
            cable.send(samples[count * 1000 : (count + 1) * 1000])
            if count in (0, 1, 10, 100):
                table.append([count, rig.resident_mb(node.process)])
            node.process.send_signal(signal.SIGHUP)
            node.wait_for_log("models reloaded", count + 1)
    rig.show(["reloads, with TLS", "resident MB"], *table)


def delay(folder, seconds):
    """From writing the sample that completes a window to the alert at a subscriber, at 25 Hz in real time."""
    detector, scenes = Detector("wrist-fall"), []
    for fall in rig.falls():
        if alerts := Detector(detector.model).push(fall):
            scene = fall[: round(alerts[0].t * 25) + 13]
            scenes.append(np.pad(scene, ((0, max(300 - len(scene), 150)), (0, 0)), "edge"))  # or alerts merge
    played = [np.concatenate(scenes[band::BANDS] * 8)[: 25 * 2 * seconds] for band in range(BANDS)]
    written = np.zeros((BANDS, len(played[0])))
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(folder))
        client = stack.enter_context(Client(broker.url, ["edgefuse/+/+/alert"]))
        cables = [stack.enter_context(Cable(folder / f"tty{band}")) for band in range(BANDS)]
        streams = [rig.wrist(str(band), cable) for band, cable in enumerate(cables)]
        node = stack.enter_context(Node(folder, broker.url, streams))
        for cable in cables:
            cable.wait_for_reader(node)
        for step in rig.paced(written.size, BANDS * 25):
            row, band = divmod(step, BANDS)
            written[band, row] = time.monotonic()
            cables[band].send(played[band][row : row + 1])
        heard = zip(client.messages(), client.json(""), strict=False)
        delays = [
            message.arrived - written[int(alert["stream"]), round(alert["t"] * 25)]
            for message, alert in heard
        ]
    percentiles = (1000 * np.percentile(delays, [50, 99, 100])).tolist()
    rig.show(
        [f"alerts from {BANDS} bands", "median ms", "99th percentile ms", "worst ms"],
        [len(delays), *percentiles],
    )


def start_up(folder, seconds):
    bare, ready = [], []
    with Mosquitto(folder) as broker, Cable(folder / "tty") as cable:
        for _ in range(9):
            began = time.monotonic()
            subprocess.run([sys.executable, "-c", "import onnxruntime"], check=True)
            bare.append(time.monotonic() - began)
            began = time.monotonic()
            with Node(folder, broker.url, [rig.wrist("wrist", cable)]):
                ready.append(time.monotonic() - began)
    bare, ready = float(np.median(bare)), float(np.median(ready))
    rig.show(["`import onnxruntime`, s", "service ready, s", "ratio"], [bare, ready, ready / bare])
