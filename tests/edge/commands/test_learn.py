from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner

from edge.commands.learn import command
from edge.service.store import Store
from firmware_bridge.errors import UserError
from firmware_bridge.recording_writer import RecordingWriter
from firmware_bridge.signals import BATTERY, Block
from firmware_bridge.simulated.pack_storage import CellFault, simulate_storage
from tests.edge.signals.battery.parts import DAY, Watched, charges
from tests.node import write_config

MAY = 1_777_593_600  # the first of that month, in 2026
STREAMS = [
    {"name": "shed", "model": "battery", "chemistry": "lfp", "mqtt": {"topic": "shed"}},
    {"name": "van", "model": "battery", "chemistry": "nmc", "mqtt": {"topic": "vans/+"}},
    {"name": "gran", "model": "wrist-fall", "mqtt": {"topic": "gran"}},
]


def save(path, block):
    path.parent.mkdir(exist_ok=True)
    with RecordingWriter(path, BATTERY) as writer:
        writer.write(block)
    return path


def learn(folder, stream, *paths):
    config = write_config(folder, "mqtt://127.0.0.1:1", STREAMS)
    return CliRunner().invoke(command, [str(config), stream, *map(str, paths)], catch_exceptions=False)


def kept(folder, table, key=None):
    with closing(Store(folder / "state")) as store:
        return store.get(table, key) if key else store.items(table)


def test_daily_files_in_any_order_give_a_baseline_and_a_report_but_no_alarm(tmp_path):
    life = simulate_storage(1, days=15, fault=CellFault("resistance", 0.001, 7), period=300)
    life = Block(life.samples, life.t + MAY, life.cells, life.temps)
    day = (life.t - MAY) / DAY
    for number, name in enumerate("kjihgfedcba"):  # each overlaps the next by half a day
        save(tmp_path / f"logs/{name}.csv", life.rows((day >= number) & (day < number + 1.5)))
    result = learn(tmp_path, "shed", tmp_path / "logs")
    assert result.exit_code == 0
    (finding,) = [line for line in result.output.splitlines() if "warning" in line]
    assert finding.startswith(("2026-05-08", "2026-05-09", "2026-05-10"))
    assert "cell 7 has about" in finding
    assert "100% learned" in result.output
    assert kept(tmp_path, "alarms") == kept(tmp_path, "outbox") == []

    pack = Watched("lfp")
    pack.monitor.restore(kept(tmp_path, "baselines", "shed"))
    assert pack.monitor.status.learning is None
    (alert,) = pack.watch(life.rows(day >= 12))
    assert (alert.cells, alert.cause) == ((7,), "resistance")


def test_files_without_dates_follow_each_other_and_an_empty_one_is_left_out(tmp_path):
    paths = [save(tmp_path / f"logs/{number}.csv", Block(*charges(3))) for number in range(2)]
    (tmp_path / "logs/empty.csv").write_text("t,cell_max,cell_min\n")
    result = learn(tmp_path, "van-7", tmp_path / "logs")
    assert result.exit_code == 1
    assert "left out" in result.stderr
    assert "100% learned" in result.stdout

    before = kept(tmp_path, "baselines", "van-7")
    with pytest.raises(UserError, match="already learned more"):
        learn(tmp_path, "van-7", paths[0])
    assert kept(tmp_path, "baselines", "van-7") == before


@pytest.mark.parametrize(
    ("stream", "sign", "words"),
    [
        ("shedd", 1, "did you mean 'shed'"),
        ("van", 1, "stands for many packs"),
        ("gran", 1, "only a battery"),
        ("van-1", -1, "sign is wrong"),
    ],
)
def test_what_cannot_be_learned_saves_nothing(tmp_path, stream, sign, words):
    samples, t = charges(6)
    path = save(tmp_path / "log.csv", Block(samples * np.array([1, sign, 1, 1, 1, 1, 1]), t))
    with pytest.raises(UserError, match=words):
        learn(tmp_path, stream, path)
    assert kept(tmp_path, "baselines") == []


def test_it_does_not_write_under_a_running_service(tmp_path):
    path = save(tmp_path / "log.csv", Block(*charges(1)))
    with closing(Store(tmp_path / "state")), pytest.raises(UserError, match="stop it"):
        learn(tmp_path, "van-1", path)


def test_a_file_that_is_damaged_far_in_is_read_up_to_there(tmp_path):
    path = save(tmp_path / "log.csv", Block(*charges(60, period=5)))
    with path.open("a") as file:
        file.write("9999999,60,oops,50,3.7,3.7,20,20\n" * 2)
    result = learn(tmp_path, "van-1", path)
    assert result.exit_code == 1
    assert "left out the rest" in result.stderr
    assert "100% learned" in result.stdout
