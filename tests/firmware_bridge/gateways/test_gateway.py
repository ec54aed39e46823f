from importlib.resources import files

import pytest

from firmware_bridge.errors import UserError
from firmware_bridge.gateways import Gateway, MqttSettings
from firmware_bridge.signals import BATTERY, WRIST

SUPPRESS = b'{"keepalive-options":["suppress-republish"]}'


def gateway(topic, format="json", signal=BATTERY, **settings):
    return Gateway(MqttSettings(topic=topic, format=format, **settings), signal, 0.1)


@pytest.mark.parametrize(
    ("wanted", "format", "topic", "key"),
    [
        ("bms/a.b", "json", "bms/a.b", ""),
        ("bms/a.b", "json", "bms/axb", None),
        ("bms/+/+", "json", "bms/a/b", "a/b"),
        ("bms/#", "json", "bms/a/b", "a/b"),
        ("#", "json", "bms/a", "bms/a"),
        ("bms/+/#", "values", "bms/a/soc", "a"),
        ("bms/+", "values", "bms/a/power", None),
        ("host", "battery-emulator", "host/info", ""),
        ("host/info_2", "battery-emulator", "host/info_2", ""),
        ("ovms/+/+/metric/#", "ovms", "ovms/me/car/metric/v/b/soc", "me/car"),
        ("house/shed", "batmon-ha", "house/shed/cell_voltages/delta", None),
    ],
)
def test_which_topics_are_a_streams(wanted, format, topic, key):
    assert gateway(wanted, format).match(topic) == key


def test_victron_is_kept_alive_and_now_and_then_refreshed():
    victron = gateway("N/c0de/battery/+", "victron")
    sent = [(now, *message) for now in range(631) for message in victron.keepalives(now, fresh=now == 615)]
    assert {topic for _, topic, _ in sent} == {"R/c0de/keepalive"}
    assert [now for now, _, payload in sent if payload == b""] == [0, 600, 615]
    assert [now for now, _, payload in sent if payload == SUPPRESS] == list(range(30, 600, 30))


def test_a_wildcard_finds_victron_portals_by_their_serial_up_to_a_cap():
    victron = gateway("N/+/battery/+", "victron")
    assert "N/+/system/0/Serial" in victron.filters
    assert victron.keepalives(0, fresh=True) == []
    assert victron.match("N/c0de/system/0/Serial") is None
    assert victron.keepalives(1, fresh=False) == [("R/c0de/keepalive", b"")]
    for portal in range(999):
        victron.match(f"N/{portal}/system/0/Serial")
    assert len(victron.keepalives(2, fresh=True)) == 256


def test_a_victron_shunt_is_no_stream_unless_it_is_named():
    victron = gateway("N/c0de/battery/+", "victron")
    victron.keepalives(0, fresh=True)
    assert victron.match("N/c0de/battery/279/Soc") is victron.match("N/c0de/battery/512/Soc") is None
    assert victron.match("N/c0de/battery/512/System/MaxCellVoltage") == "512"
    assert victron.keepalives(1, fresh=False) == [("R/c0de/keepalive", b"")]
    assert [victron.match(f"N/c0de/battery/{device}/Soc") for device in (279, 512)] == [None, "512"]
    assert gateway("N/c0de/battery/279", "victron").match("N/c0de/battery/279/Soc") == ""


def test_a_preset_may_be_the_users_own_file(tmp_path):
    (tmp_path / "mine.toml").write_text('shape = "values"\nunder = "bms"\n[mapping]\nsoc = "charge"')
    assert gateway("shed", str(tmp_path / "mine.toml")).filters == ["shed/bms/charge"]


@pytest.mark.parametrize(
    ("sound", "wrong"),
    [('"N/{}"', '"N/{id}"'), ('"N/{}"', '"N"'), ('"N/{}"', '"(N/{}"'), ('"R/{}/', '"R/+/')],
)
def test_a_wrong_keepalive_in_a_preset_is_an_error_at_the_start(tmp_path, sound, wrong):
    shipped = files("firmware_bridge.gateways").joinpath("presets/victron.toml").read_text()
    (tmp_path / "mine.toml").write_text(shipped.replace(sound, wrong))
    with pytest.raises(UserError, match=r"keepalive|names no device"):
        gateway("N/c0de/battery/1", str(tmp_path / "mine.toml"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"format": "victorn"}, "did you mean 'victron'"),
        ({"format": "victron"}, "begin it with N/ID/"),
        ({"format": "ovms", "signal": WRIST}, "which wrist data lacks"),
        ({"topic": "a/#/b"}, "not a topic"),
        ({"topic": "a+"}, "not a topic"),
        ({"mapping": {"volts": "v"}}, "did you mean 'voltage'"),
        ({"mapping": {"cell_max": "c*"}}, "map it to cells"),
        ({"format": "values", "mapping": {"cells": "c/+"}}, r"write \*"),
        ({"signal": WRIST, "hold": 5}, "remove hold"),
        ({"hold": 0}, "not possible"),
        ({"signal": WRIST, "charging": "negative"}, "batteries only"),
    ],
)
def test_wrong_settings_say_what_to_do(settings, message):
    with pytest.raises(UserError, match=message):
        gateway(**{"topic": "bms"} | settings)
