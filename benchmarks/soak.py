"""Days of real exercise and falls, played fast to the service: `python -m benchmarks.soak [DAYS]`."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil

from benchmarks.speed import rig
from tests.harness import Mosquitto
from tests.node import Cable, Node
from tests.toys import lines


def soak(folder, days):
    exercise, falls = rig.exercise(), rig.falls()
    # Four hours, with a fall in each ten minutes.
    parts = [part for index in range(24) for part in (exercise[index * 15_000 :][:15_000], falls[index * 7])]
    spell, table = lines(np.concatenate(parts)[: 4 * 25 * 3600]), []
    with (
        Mosquitto(folder) as broker,
        Cable(folder / "tty") as cable,
        Node(folder, broker.url, [rig.wrist("wrist", cable)]) as node,
    ):
        cable.wait_for_reader(node)
        process = psutil.Process(node.process.pid)
        for day in range(1, days + 1):
            for _ in range(6):
                cable.write(spell)
            if day in (1, 2, 10, 20, days):
                files = min(process.num_fds() for _ in rig.paced(10, 100))  # not a clip that is being written
                # The kernel may drop the pages of libraries, which would hide growth in the total.
                memory = process.memory_info()
                megabytes = [f"{size / 1e6:.2f}" for size in (memory.rss, memory.rss - memory.shared)]
                table.append([day, *megabytes, files, process.num_threads(), node.log.count("fall alert")])
    rig.show(["day", "resident MB", "of it private", "open files", "threads", "alerts so far"], *table)


with tempfile.TemporaryDirectory() as scratch:
    soak(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 30)
