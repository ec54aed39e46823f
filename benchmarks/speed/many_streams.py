"""Many streams over MQTT, in real time, into one process."""

import json

from benchmarks.speed import rig
from firmware_bridge.signals import BATTERY, WRIST
from firmware_bridge.transports.mqtt import Broker, Connected, Connection
from tests.harness import Client, Mosquitto
from tests.node import Node

HEADER = ["CPU, % of a core", "us a message", "resident MB", "kB a further stream", "scored, %", "in fault"]


def wristbands(folder, seconds):
    """Each sends 12 samples of real exercise at a time."""
    samples = rig.exercise()
    blocks = samples[: len(samples) // 12 * 12].reshape(-1, 12, 6)
    payloads = [
        json.dumps(dict(zip(WRIST.channels, block.T.tolist(), strict=True))).encode() for block in blocks
    ]

    def payload(stream, turn):
        return payloads[(37 * stream + turn) % len(payloads)]

    _climb(folder, "wristbands", (1, 10, 100, 1000), {"model": "wrist-fall"}, payload, 0.48, seconds)


def packs(folder, seconds):
    """Each sends one reading of a simulated charge every 5 s. Its `t` steps by 30 s, so that windows fill."""

    def payload(stream, turn):
        cell = 3.7 + turn / 2000
        values = (
            round(96 * cell, 1),
            20.0,
            round(40 + turn / 10, 1),
            round(cell + 0.01, 3),
            round(cell, 3),
            27,
            25,
        )
        return json.dumps({"t": 30 * turn, **dict(zip(BATTERY.channels, values, strict=True))}).encode()

    stream = {"model": "battery", "chemistry": "nmc"}
    _climb(folder, "packs", (1, 5000), stream, payload, 5, max(seconds, 60))


def _climb(folder, title, counts, stream, payload, period, seconds):
    table = []
    for count in counts:
        (place := folder / str(count)).mkdir()
        config = stream | {"name": "s", "max_streams": count, "mqtt": {"topic": "in/+"}}
        load, megabytes, scored, faulty = _measure(place, config, count, payload, period, seconds)
        further = 1000 * (megabytes - table[0][3]) / (count - 1) if table else ""
        table.append(
            [count, 100 * load, round(1e6 * load * period / count), megabytes, further, scored, faulty]
        )
    rig.show([title, *HEADER], *table)


def _measure(folder, config, count, payload, period, seconds):
    warm_up, turns = round(max(15 / period, 3)), round(seconds / period)
    with (
        Mosquitto(folder) as broker,
        Client(broker.url, ["edgefuse/+/health"]) as client,
        Node(folder, broker.url, [config]) as node,
        Connection(Broker(url=broker.url, protocol="3.1.1")) as devices,
    ):
        client.wait("health")
        devices.wait_for(lambda notice: isinstance(notice, Connected))
        for step in rig.paced((warm_up + turns) * count, count / period):
            turn, stream = divmod(step, count)
            if step == warm_up * count:
                before = rig.cpu_seconds(node.process)
            devices.publish(f"in/{stream}", payload(stream, turn))
            if step % 1000 == 0:
                devices.poll()
        load, megabytes = (
            (rig.cpu_seconds(node.process) - before) / (turns * period),
            rig.resident_mb(node.process),
        )
        health = node.health(client)
    return (
        load,
        megabytes,
        100 * health["good_input"] / (count * (warm_up + turns)),
        health["streams_in_fault"],
    )
