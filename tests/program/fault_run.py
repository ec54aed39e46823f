"""A seeded run of faults against real processes: `python -m tests.program.fault_run [FAULTS] [SEED]`.

Before each fault a fall is sent, so that faults land on alerts in every stage of their delivery. Faults
overlap. The one pair that is kept apart is a kill while the disk is full: memory is then the only copy.
"""

import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.harness import Client, Mosquitto, wait_until
from tests.node import Cable, Node
from tests.toys import spike_model, worn

FAULTS = ("broker killed", "broker frozen", "service killed", "port unplugged", "garbage", "disk full")


class Outcome(NamedTuple):
    faults: Counter
    raised: int
    lost: set
    repeated: int
    in_order: bool


def fault_run(folder, faults, seed):
    chance = random.Random(seed)
    kinds = [FAULTS[index % len(FAULTS)] for index in range(faults)]
    chance.shuffle(kinds)
    with Mosquitto(folder) as broker, Cable(folder / "tty") as cable:
        stream = {"name": "wrist", "model": spike_model(folder / "m.onnx"), "serial": {"port": cable.path}}
        run = _Run(broker, cable, Node(folder, broker.url, [stream]), chance)
        with run.node:
            cable.wait_for_reader(run.node)
            for kind in kinds:
                run.strike(kind)
            heard = run.finish()
    raised = run.raised()
    firsts = [alert_id for alert_id in dict.fromkeys(heard) if alert_id in raised]
    return Outcome(
        Counter(kinds), len(raised), set(raised) - set(heard), len(heard) - len(set(heard)), firsts == raised
    )


class _Run:
    def __init__(self, broker, cable, node, chance):
        self.broker, self.cable, self.node, self.chance = broker, cable, node, chance
        self.heard = []
        self.client = Client(broker.url).__enter__()
        self.broker_down = self.disk_full = False

    def raised(self):
        return re.findall(r"fall alert (\w+)", self.node.log)

    def strike(self, kind):
        if kind == "service killed":
            self.free_disk()
        before = len(self.raised())
        self.cable.send(worn(8, spikes=[5], seed=before))
        wait_until(lambda: len(self.raised()) > before, what="the fall to be found")
        self.cable.send(worn(8, spikes=[5]))  # and one that races the fault
        time.sleep(self.chance.uniform(0, 0.004))  # not a wait: it spreads faults over the stages of delivery
        if kind.startswith("broker"):
            self.stop_broker(frozen=kind == "broker frozen")
        elif kind == "service killed":
            self.node.stop()
            self.cable.wait_for_reader(self.node.start())
        elif kind == "port unplugged":
            self.cable.unplug()
            self.cable.plug().wait_for_reader(self.node)
        elif kind == "garbage":
            self.cable.write(self.chance.randbytes(self.chance.randrange(20_000)) + b"\n")
        else:
            self.node.fill_disk()
            self.disk_full = True
        if self.chance.random() < 0.5:
            self.start_broker()
        if self.chance.random() < 0.5:
            self.free_disk()

    def free_disk(self):
        if self.disk_full:
            self.node.fill_disk(False)
            log = lambda text: self.node.log.count(text)  # noqa: E731
            wait_until(lambda: log("ERROR cannot write") == log("can be written again"), what="the disk")
            self.disk_full = False

    def stop_broker(self, frozen):
        """Mosquitto passes a message on before acknowledging it, so a subscriber sees all it accepted."""
        if self.broker_down:
            return
        if frozen:
            self.broker.process.send_signal(signal.SIGSTOP)
            before = len(self.raised())
            self.cable.send(worn(8, spikes=[5]))
            wait_until(lambda: len(self.raised()) > before, what="a fall for the frozen broker")
        self.broker.kill()
        wait_until(lambda: not self.client.connection.connected, what="the subscriber to be cut off")
        self.collect()
        self.client.__exit__()
        self.broker_down = True

    def start_broker(self):
        if self.broker_down:
            # The service is held until the subscriber is back, or the broker would accept alerts for nobody.
            self.node.process.send_signal(signal.SIGSTOP)
            self.client = Client(self.broker.start().url).__enter__()
            self.node.process.send_signal(signal.SIGCONT)
            self.broker_down = False

    def collect(self):
        self.heard += [alert["id"] for alert in self.client.json("/alert") if "repeat" not in alert]
        self.client._messages.clear()
        return self.heard

    def finish(self):
        self.start_broker()
        self.free_disk()
        self.node.stop(signal.SIGTERM)
        self.node.start()
        with suppress(AssertionError):  # the outcome names what was lost
            wait_until(lambda: set(self.raised()) <= set(self.collect()), timeout=20)
        self.client.__exit__()
        return self.heard


if __name__ == "__main__":
    count, seed = [*map(int, sys.argv[1:]), *(240, 0)[len(sys.argv) - 1 :]]
    with tempfile.TemporaryDirectory() as scratch:
        result = fault_run(Path(scratch), count, seed)
    print(result)
    sys.exit(bool(result.lost) or not result.in_order)
