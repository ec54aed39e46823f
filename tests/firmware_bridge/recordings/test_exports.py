import json
from datetime import UTC, datetime
from math import nan

import numpy as np
import pytest

from firmware_bridge.errors import UserError
from firmware_bridge.recordings import Layout, read_recording, recognise
from firmware_bridge.signals import BATTERY, WRIST

START = datetime(2026, 5, 28, 10, tzinfo=UTC).timestamp()


@pytest.fixture
def read(tmp_path):
    def read(name, text, signal, **layout):
        (tmp_path / name).write_text(text)
        assert recognise(tmp_path / name) == signal
        return read_recording(tmp_path / name, signal, Layout(**layout))

    return read


@pytest.mark.parametrize(("comma", "start"), [(",", "1600000000.000000"), (";", "2020-09-13 12:26:40")])
def test_empatica(read, comma, start):
    text = f"{start}, {start}, {start}\n32.000000, 32.000000, 32.000000\n"
    samples, t = read("ACC.csv", f"Session 3\n\n{text}\n-64,0,16\n0,64,0\n".replace(",", comma), WRIST)
    np.testing.assert_equal(samples, [[-1, 0, 0.25, nan, nan, nan], [0, 1, 0, nan, nan, nan]])
    assert t.tolist() == [1.6e9, 1.6e9 + 1 / 32]


def test_edge_impulse(read):
    sensors = [{"name": f"acc{axis}", "units": "m/s2"} for axis in "XYZ"]
    payload = {"interval_ms": 16, "sensors": sensors, "values": [[0.0, 0.0, 9.80665]] * 40_000}
    samples, t = read("a.json", json.dumps({"protected": {"ver": "v1"}, "payload": payload}), WRIST)
    assert (samples[-1, :3].tolist(), t[-1]) == ([0, 0, 1], pytest.approx(39_999 * 0.016))
    with pytest.raises(UserError, match="not Edge Impulse's"):
        read("a.json", '[{"ax": 1}]', WRIST)


@pytest.mark.parametrize("second", ["2026-5-28 10:0:0", "2026-05-28 10:00:00"])
def test_witmotion(read, second):
    text = "time\tDeviceName\tAccX(g)\tAccY(g)\tAccZ(g)\tAsX(°/s)\tAsY(°/s)\tAsZ(°/s)\n"
    text += "".join(f"{second}:{ms}\tWT901BLE68\t0\t0\t1\t4\t5\t6\n" for ms in (0, 50, 100))
    samples, t = read("a.txt", text, WRIST)
    assert samples[0].tolist() == [0, 0, 1, 4, 5, 6]
    np.testing.assert_allclose(t - START, [0, 0.05, 0.1], atol=1e-6)


def test_a_log_of_messages(read):
    message = {"t": [0, 0.04], "ax": [0, 0], "ay": [0, 0], "az": [1, 1]}
    lines = [json.dumps(message), "", json.dumps(message | {"t": [0.08, 0.12]})]
    assert read("a.jsonl", "\n".join(lines), WRIST).t.tolist() == [0, 0.04, 0.08, 0.12]
    with pytest.raises(UserError, match="give --rate"):
        read("a.jsonl", '{"ax": 0, "ay": 0, "az": 1}', WRIST)
    assert read("a.jsonl", '{"t": 5, "soc": 9, "cells": [3.1, 3.2]}', BATTERY).cells.numbers == (1, 2)
    with pytest.raises(UserError, match="line 2: a message is not JSON"):
        read("a.jsonl", lines[0] + "\n{", WRIST)


def test_a_bad_line_among_good_messages_is_named(read, caplog):
    lines = [json.dumps({"t": row / 25, "ax": 0, "ay": 0, "az": 1}) for row in range(9)]
    lines[4] = lines[4][:10]
    assert len(read("a.jsonl", "\n".join(lines), WRIST).t) == 8
    assert "line 5: a message is not JSON" in caplog.text


def history(series):
    rows = [
        f"sensor.{name},{value},2026-05-28T10:00:{second}Z"
        for name, values in series.items()
        for second, value in values.items()
    ]
    return "\n".join(["entity_id,state,last_changed", "binary_sensor.door,on,2026-05-28T10:00:00Z", *rows])


JK = {
    "jk_total_voltage": {"00.1": 53.1, "30.1": 53.2},
    "jk_current": {"00.2": -5, "45.0": "unavailable"},
    "jk_balancing_current": {"00.2": 2},
    "jk_state_of_charge": {"00.3": 57},
    "jk_cell_voltage_1": {"00.3": 3.3, "30.3": 0},
    "jk_cell_voltage_2": {"00.3": 3.31},
    "jk_temperature_sensor_1": {"00.4": 20},
    "jk_temperature_sensor_5": {"00.4": 95},
    "grid_voltage": {"00.5": 230, "10.0": 231, "30.2": 232},
}


def test_home_assistant_history(read):
    block = read("history.csv", history(JK), BATTERY)
    assert (block.t - START).round(1).tolist() == [0.1, 30.1, 45]
    np.testing.assert_equal(
        block.samples,
        [
            [53.1, -5, 57, 3.31, 3.3, 20, 20],
            [53.2, -5, 57, 3.31, 0, 20, 20],
            [53.2, nan, 57, 3.31, 0, 20, 20],
        ],
    )
    assert block.cells.numbers == (1, 2)


def test_an_empty_history_says_so(read):
    with pytest.raises(UserError, match="export a period that has readings"):
        read("history.csv", "entity_id,state,last_changed\n", BATTERY)


def test_of_two_packs_in_one_history_the_user_chooses(read):
    both = history(JK | {name.replace("jk", "jk2"): {"00.1": 3.5} for name in JK if "jk" in name})
    with pytest.raises(UserError, match="could be"):
        read("history.csv", both, BATTERY)
    block = read("history.csv", both, BATTERY, columns={"soc": "sensor.jk2_state_of_charge"})
    assert block.samples[0].tolist() == [3.5] * 7


def test_a_history_by_the_hour_with_batmons_names(read):
    names = {"soc_total_voltage": 6.6, "soc_current": -5, "soc_soc_percent": 57, "temperatures_1": 20}
    names |= {"cell_voltages_1": 3.3, "cell_voltages_2": 3.4, "mosfet_status_temperature": 95}
    rows = [f"sensor.shed_{name},{names[name]},2026-05-28T1{hour}:00:00Z" for name in names for hour in "012"]
    samples, t = read("history.csv", "\n".join(["entity_id,state,last_changed", *rows]), BATTERY)
    assert samples.tolist() == [[6.6, -5, 57, 3.4, 3.3, 20, 20]] * 3
    assert (t - START).tolist() == [0, 3600, 7200]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("name,time,entity_id,value", "V,1779962400000000000,bms_{},{}"),
        ("_time,_measurement,_field,topic,_value", "2026-05-28T10:00:00Z,mqtt,value,bms/sensor/{}/state,{}"),
    ],
)
def test_other_ways_into_influxdb(read, header, row):
    values = [6.6, -5, 57, 3.4, 3.3, 21, 20]
    samples, t = read(
        "a.csv", "\n".join([header, *map(row.format, BATTERY.channels, values, strict=True)]), BATTERY
    )
    assert (samples.tolist(), t.tolist()) == ([values], [START])


def test_influxdb(read):
    text = "#group,false,false,false,false,true,true\n,result,table,_time,_value,_field,_measurement\n"
    for table, (field, value) in enumerate({"voltage": 6.6, "current": -5, "soc": 57}.items()):
        text += f",,{table},2026-05-28T10:00:00Z,{value},{field},bms\n"
    text += "\n#group,false\n,result,table,_time,_value,_field,_measurement,cell\n"
    text += "".join(
        f",,{n},2026-05-28T1{hour}:00:00Z,3.{n},voltage,bms,{n}\n" for n in (3, 4) for hour in "01"
    )
    block = read("query.csv", text, BATTERY, scales={"t": "s"})
    np.testing.assert_equal(block.samples[:, :5], [[6.6, -5, 57, 3.4, 3.3], [nan, nan, nan, 3.4, 3.3]])
    assert block.cells.numbers == (3, 4)


def test_vrm_newest_first_in_local_time(read):
    text = (
        "timestamp,Solar Charger [279],Solar Charger [279],Battery Monitor [512],,,,\n"
        "Europe/Oslo (+02:00),Voltage,Current,Voltage,Current,State of charge,"
        "Minimum cell voltage,Battery temperature\n"
        ",V,A,V,A,%,V,C\n"
        "2026-05-28 12:15:00,99,9,52.5,-4,54,3.28,21\n"
        "2026-05-28 12:00:00,99,9,52.6,-5,55,3.29,20\n"
    )
    samples, t = read("log.csv", text, BATTERY)
    np.testing.assert_equal(samples[0], [52.6, -5, 55, nan, 3.29, 20, 20])
    assert (t - START).tolist() == [0, 900]


def test_leafspy_with_an_extra_field(read):
    text = "Date/Time,SOC,Pack Volts,Pack Amps,Max CP mV,Min CP mV,Pack T1 F,Pack T1 C,CP1,CP2,epoch time\n"
    text += "01/02/2020 8:00:00,700000,380.1,12.5,3965,3950,68,20,3950,3965,1577952000\n"
    text += "01/02/2020 8:00:10,700000,380.1,12.5,3965,3950,68,20,3950,3965,1577952010,7\n"
    text = text.replace("3950,3965,1577952010", "-3950,3965,1577952010")  # a cell that is being balanced
    text += "Total,1400000,760.2,25,7930,7900,136,40,7900,7930,3155904010\n"
    block = read("Log.csv", text, BATTERY)
    assert block.samples.tolist() == [[380.1, -12.5, 70, 3.965, 3.95, 20, 20]] * 2
    assert block.cells.values.tolist() == [[3.95, 3.965]] * 2
