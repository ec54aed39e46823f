import subprocess

import pytest
import serial
from click.testing import CliRunner

from edge.commands.replay import command
from firmware_bridge.errors import UserError
from firmware_bridge.replay import Pty
from tests.harness import EDGEFUSE, Client, free_port


@pytest.fixture
def band(tmp_path):
    (tmp_path / "band.csv").write_text("t,ax,ay,az,gx,gy,gz\n5,0,0,1,2,3,4\n5.02,0,0,1,2,3,0.123456789012\n")
    return str(tmp_path / "band.csv")


def replay(*arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False)


def test_it_prints_a_new_ptys_path_and_ends_once_that_is_read(band):
    with subprocess.Popen([*EDGEFUSE, "replay", band], stdout=-1, stderr=-1, text=True) as player:
        with serial.Serial(player.stdout.readline().strip(), timeout=30) as port:
            lines = (line.strip() for line in iter(port.readline, b"") if line.strip())
            assert [next(lines), next(lines)] == [
                b"0.0,0.0,1.0,2.0,3.0,4.0",
                b"0.0,0.0,1.0,2.0,3.0,0.123456789012",
            ]
        assert player.wait(30) == 0
        assert "rate = 50" in player.stderr.read()


def test_it_plays_to_an_existing_port(band):
    with Pty() as pty:
        assert replay(band, "--port", pty.path, "--timed").exit_code == 0
        with open(pty._device, "rb", closefd=False) as far_end:
            assert [far_end.readline(), far_end.readline()] == [b"\n", b"5.0,0.0,0.0,1.0,2.0,3.0,4.0\n"]


def test_it_publishes_a_battery_log(tmp_path, broker):
    (tmp_path / "car.csv").write_text(
        "t,voltage,amps,soc,cell_max,cell_min,temp_max,temp_min\n7,350,-9,50,3.7,,21,20\n"
    )
    with Client(broker.url, ["bms/car"]) as client:
        options = ["--columns", "current=amps", "--charging", "negative"]
        replay(str(tmp_path / "car.csv"), "--mqtt", broker.url, "--topic", "bms/car", *options)
        assert list(client.wait("bms/car").values()) == [7, 350, 9, 50, 3.7, None, 21, 20]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--speed", "-1"], "not possible"),
        (["--mqtt", "mqtt://127.0.0.1"], "go together"),
        (["--mqtt", "mqtt://127.0.0.1", "--topic", "a/+"], "without"),
        (["--format", "json"], "for --mqtt"),
        (["--port", "/no/such/port"], "cannot open"),
    ],
)
def test_mistakes_are_named(band, arguments, message):
    with pytest.raises(UserError, match=message):
        replay(band, *arguments)


def test_a_broker_that_is_down_is_named(band):
    with pytest.raises(UserError, match="cannot reach"):
        replay(band, "--mqtt", f"mqtt://127.0.0.1:{free_port()}", "--topic", "a")
