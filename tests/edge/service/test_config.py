from contextlib import nullcontext

import pytest

from edge.service.config import ConfigError, load_config
from edge.sources import load_models
from firmware_bridge.errors import UserError

GOOD = """
node = "bedroom"
state_dir = "state"

[mqtt]
url = "mqtt://127.0.0.1:1883"

[[stream]]
name = "wrist"
model = "wrist-fall"
serial = { port = "/dev/ttyACM0", baud = 115200, format = "csv", rate = 25 }

[[stream]]
name = "pack"
model = "mine.onnx"
chemistry = "lfp"
mqtt = { topic = "bms/+/telemetry", format = "json" }
"""


def test_paths_start_from_the_configs_folder_and_windows_files_load(tmp_path):
    (tmp_path / "c.toml").write_text(GOOD, encoding="utf-8-sig", newline="\r\n")
    config = load_config(tmp_path / "c.toml")
    assert config.state_path == tmp_path / "state"
    assert [stream.model for stream in config.streams] == ["wrist-fall", str(tmp_path / "mine.onnx")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("state_dir", "statedir", "unknown key 'statedir'; did you mean 'state_dir'"),
        ("baud", "buad", "unknown stream.serial key 'buad'; did you mean 'baud'"),
        ("[[stream]]", "[[streams]]", "did you mean 'stream'"),
        ("115200", '"fast"', "stream[0].serial.baud: expected int"),
        ("115200", "0", "baud"),
        ('"bedroom"', '"bed/room"', "node: use up to 64 letters"),
        ('node = "bedroom"', "", "add the missing key node"),
        ('"lfp"', '"lead"', "lfp"),
        ('"lfp"', '"lfp"\ndisplay_names.shed = "Shed"', "write pack-shed"),
        ('"lfp"', '"lfp"\ngiven = []', "unknown stream key 'given'"),
        ('"pack"', '"wrist"', "two streams are named"),
        ('mqtt = { topic = "bms/+/telemetry", format = "json" }', "", "needs one source"),
        ("mqtt://127.0.0.1:1883", "127.0.0.1", "mqtt://HOST:PORT"),
        ("mqtt://", "mqtt://me:hunter2@", "password file"),
        ("[mqtt]", '[mqtt]\npassword = "hunter2"', "set password_file"),
        ("[mqtt]", "[mqtt", "line 5"),
        ("[mqtt]", "deep = " + "[" * 5000, "not valid TOML"),
        ("[mqtt]", "#" * 2_000_000, "1 MB at most"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_gets_one_line_that_names_it(tmp_path, old, new, message):
    (tmp_path / "c.toml").write_text(GOOD.replace(old, new))
    with pytest.raises(ConfigError) as caught:
        load_config(tmp_path / "c.toml")
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "line", ["max_streams = 5", "idle_timeout = 3600", 'display_names.wrist-a = "A"', 'chemistry = "lfp"']
)
def test_a_key_that_would_do_nothing_is_an_error(tmp_path, line):
    (tmp_path / "c.toml").write_text(GOOD.replace('name = "wrist"', f'name = "wrist"\n{line}'))
    with pytest.raises(UserError, match=rf"stream 'wrist': {line[:9]}\w* does nothing"):
        load_models(load_config(tmp_path / "c.toml").streams[:1])


@pytest.mark.parametrize(
    ("source", "possible"),
    [
        ('serial = { port = "/dev/ttyACM0", format = "frames" }', True),
        ('serial = { port = "/dev/ttyACM0", format = "csv" }', False),
        ('ble = { address = "F2:34:56:78:AB:CD", format = "banglejs" }', True),
        ('ble = { address = "F2:34:56:78:AB:CD", format = "polar" }', False),
        ('mqtt = { topic = "bands/+" }', True),
        ('mqtt = { topic = "band", format = "values" }', False),
    ],
)
def test_ask_wearer_is_an_error_where_no_answer_could_come(tmp_path, source, possible):
    stream = f'name = "wrist"\nmodel = "wrist-fall"\nask_wearer = 20\n{source}'
    (tmp_path / "c.toml").write_text(f'node = "home"\n[[stream]]\n{stream}')
    with nullcontext() if possible else pytest.raises(UserError, match="ask_wearer does nothing"):
        load_models(load_config(tmp_path / "c.toml").streams)
