import json
import random
from math import nan

import numpy as np
import pytest
from paho.mqtt.client import topic_matches_sub

from firmware_bridge.gateways import Gateway, MqttSettings
from firmware_bridge.gateways.settings import formats
from firmware_bridge.signals import BATTERY
from firmware_bridge.transports.mqtt.subscriptions import Subscriptions
from tests.firmware_bridge.gateways.shapes import SHAPES

ROW = [52.8, 9.5, 61, 3.31, 3.29, 21, 19.5]
WHOLE = dict(zip(BATTERY.channels, ROW, strict=True))
each_format = pytest.mark.parametrize("name", SHAPES)


class Pack:
    """One stream, fed as the service would feed it."""

    def __init__(self, format="values", topic="bms", **settings):
        self.gateway = Gateway(MqttSettings(topic=topic, format=format, **settings), BATTERY, 0.1)
        self.assembler = self.gateway.assembler()
        self.filters = Subscriptions([(wanted, 0) for wanted in self.gateway.filters], ()).widest
        self.last = None  # the newest block

    def send(self, now, messages):
        """The rows, each led by its time, that a burst of messages and the quiet after it give."""
        blocks = []
        for topic, payload in messages:
            subscribed = sum(topic_matches_sub(wanted, topic) for wanted in self.filters)
            assert subscribed <= 1
            if subscribed and self.gateway.match(topic) is not None:
                blocks.append(self.assembler.feed(topic, payload.encode("latin-1"), now))
        blocks.append(self.assembler.flush(now + 0.5))
        self.last = next(filter(None, reversed(blocks)), self.last)
        return [
            row for block in blocks if block for row in np.column_stack((block.t, block.samples)).tolist()
        ]

    def values(self, now, **values):
        """The one row, by channel."""
        (row,) = self.send(now, [(f"bms/{name}", str(value)) for name, value in values.items()])
        return {
            name: None if np.isnan(value) else value
            for name, value in zip(BATTERY.channels, row[1:], strict=True)
        }

    def numbered(self, family):
        numbers, values = getattr(self.last, family)
        return {n: None if np.isnan(value) else value for n, value in zip(numbers, values[-1], strict=True)}

    def json(self, now, **values):
        return self.send(now, [("bms", json.dumps(values))])


@each_format
def test_each_cycle_of_a_gateway_is_one_row(name):
    topic, shape = SHAPES[name]
    pack = Pack(name, topic)
    assert pack.gateway.match(shape(ROW)[0][0]) == "shed"
    for cycle in range(5):
        row = [value + cycle for value in ROW[:3]] + [round(value + 0.02 * cycle, 3) for value in ROW[3:]]
        assert pack.send(5 * cycle, shape(row)) == [[5 * cycle, *row]]
    assert pack.assembler.bad == 0


@each_format
def test_messages_that_come_twice_make_no_second_row(name):
    topic, shape = SHAPES[name]
    pack = Pack(name, topic)
    assert pack.send(0, [message for message in shape(ROW) for _ in range(2)]) == [[0, *ROW]]
    assert pack.send(5, shape(ROW) * 2) == [[5, *ROW]]


@each_format
def test_no_payload_breaks_a_stream(name):
    topic, shape = SHAPES[name]
    pack, dice = Pack(name, topic), random.Random(0)
    junk = [
        "",
        "nan",
        "[",
        "{}",
        '"',
        "null",
        "true",
        "[[1]]",
        '{"value":[]}',
        "9" * 400,
        "1e999",
        "\xff",
        ",",
        "[" * 9999,
    ]
    for now in range(300):
        messages = []
        for where, payload in shape(ROW):
            at = dice.randrange(len(payload))
            swapped = payload.replace(str(dice.choice(ROW)), dice.choice(junk))
            messages.append((where, dice.choice([payload, payload[:at], swapped, dice.choice(junk)])))
        assert all(len(row) == 8 for row in pack.send(now, messages))
    assert pack.assembler.bad
    assert pack.send(9000, shape(ROW)) == [[9000, *ROW]]


def test_an_unchanged_value_stands_until_it_expires():
    pack = Pack(hold=600)
    pack.values(0, **WHOLE)
    assert pack.values(599, current=8) == WHOLE | {"current": 8}
    assert pack.values(601, current=7) == dict.fromkeys(WHOLE) | {"current": 7}


def test_values_expire_sooner_once_a_gateway_is_seen_to_repeat_them():
    changes, repeats = Pack(), Pack()
    for pack, soc in ((changes, 62), (repeats, 61)):
        pack.values(0, **WHOLE)
        pack.values(5, soc=soc)
    assert changes.values(200, current=8)["temp_max"] == 21
    assert repeats.values(200, current=8)["temp_max"] is None


@pytest.mark.parametrize("nothing", ["nan", "None", "", '{"value": null}', "unavailable"])
def test_no_reading_ends_a_held_value(nothing):
    pack = Pack()
    pack.values(0, **WHOLE)
    assert pack.values(5, soc=nothing) == WHOLE | {"soc": None}


def test_a_glitch_is_in_one_row_only():
    pack = Pack(on_change=False)
    pack.values(0, **WHOLE)
    assert pack.values(5, temp_max=85)["temp_max"] == 85
    assert [pack.values(now, current=now)["temp_max"] for now in (6, 50)] == [None, None]
    assert pack.values(55, temp_max=21)["temp_max"] == pack.values(56, current=1)["temp_max"] == 21


def test_a_jump_that_an_on_change_gateway_lets_stand_is_real():
    pack = Pack(on_change=True)
    pack.values(0, **WHOLE)
    pack.values(5, cell_max=3.9)
    assert pack.values(10, current=1)["cell_max"] is None
    assert pack.values(45, current=2) == WHOLE | {"current": 2, "cell_max": 3.9}


def test_a_load_step_between_two_cells_messages_makes_no_spread():
    pack = Pack()
    pack.values(0, **WHOLE)
    assert pack.values(5, cell_max=3.35)["cell_min"] is None
    assert pack.values(7, cell_min=3.33)["cell_max"] is None
    assert pack.values(10, cell_max=3.351) == WHOLE | {"cell_max": 3.351, "cell_min": 3.33}


def test_a_dead_lowest_cell_is_not_paired_with_a_creeping_highest():
    pack = Pack(on_change=False)
    pack.values(0, **WHOLE)
    lows = [pack.values(n, cell_max=3.31 + 0.003 * n)["cell_min"] for n in range(1, 6)]
    assert lows == [3.29, 3.29, None, None, None]


def test_cells_that_come_half_at_a_time_make_no_spread():
    pack = Pack()
    pack.values(0, **{"cells/1": 3.30, "cells/2": 3.31})
    row = pack.values(5, **{"cells/1": 3.40})
    assert (row["cell_max"], row["cell_min"]) == (3.40, None)


def test_a_key_that_battery_emulator_leaves_out_is_not_held():
    pack = Pack("battery-emulator", "shed")
    pack.send(0, SHAPES["battery-emulator"][1](ROW))
    np.testing.assert_equal(
        pack.send(5, [("shed/info", '{"SOC": 60}')]), [[5, nan, nan, 60, nan, nan, nan, nan]]
    )
    assert not pack.send(10, [("shed/info", '{"bms_status": "FAULT"}')])
    assert "has none of battery_voltage" in pack.assembler.problem


def test_mapping_scales_and_sign():
    mapping = {"t": "when", "voltage": "pack.u", "current": "pack.i", "cells": "pack.c*", "temps": "probes"}
    pack = Pack("json", mapping=mapping, scales={"cells": "mV", "voltage": 0.1}, charging="negative")
    message = {"u": 528, "i": "-9.5", "c1": 3290, "c2": 65535, "c3": 3310, "c4": 0}
    rows = pack.json(
        3, when="1970-01-02T01:00:00+01:00", pack=message, soc=61, probes=[21, -40, None, 255, 19.5]
    )
    assert rows == [[86_400, *ROW]]


def test_whole_numbers_are_readings_unless_they_count_the_cells():
    pack = Pack("json", mapping={"cells": ("a", "b"), "temps": "probe"}, scales={"cells": "mV"})
    assert pack.json(0, a=3290, b=3310, probe=21)[0][4:] == [3.31, 3.29, 21, 21]
    assert np.isnan(Pack("json").json(0, soc=61, cells=4)[0][4:]).all()


def test_json_within_a_topic_of_its_own():
    pack = Pack(mapping={"cells": "0/*:voltage", "temps": "0/*:exttemp", "soc": "shunt:soc"})
    messages = [(f"bms/0/{n}", json.dumps({"voltage": ROW[3 + n], "exttemp": ROW[5 + n]})) for n in (0, 1)]
    np.testing.assert_equal(
        pack.send(1, [*messages, ("bms/shunt", '{"soc": 61}')]), [[1, nan, nan, *ROW[2:]]]
    )


def test_millivolts_are_recognised_as_in_a_file_and_other_wrong_units_are_passed_on():
    pack = Pack()
    assert pack.values(0, cells="3290,3310")["cell_max"] == 3.31
    assert pack.values(5, cells="300,3310")["cell_min"] == 0.3
    assert Pack().values(0, cells="329,331")["cell_max"] == 331


@pytest.mark.parametrize("bad", [2.0, 0.3, 0.0, -0.5])
@pytest.mark.parametrize("cell", [1, 3])
def test_a_cell_that_dies_is_the_lowest(cell, bad):
    cells = {"cells/1": 3.3, "cells/2": 3.3, "cells/3": 3.3, "cells/4": 0}
    pack = Pack()
    assert pack.values(0, **cells)["cell_min"] == 3.3
    assert pack.values(5, **cells | {f"cells/{cell}": bad})["cell_min"] == bad
    assert pack.numbered("cells") == {1: 3.3, 2: 3.3, 3: 3.3, 4: None} | {cell: bad}


def test_a_cell_that_was_dead_before_the_start_is_no_unused_input():
    assert Pack().values(0, cells="3.3,0,3.3,0")["cell_min"] == 0


def test_a_burning_probe_is_the_hottest_and_a_live_probes_code_is_passed_on():
    pack = Pack()
    assert pack.values(0, temps="26,25,0,-40")["temp_min"] == 25
    assert pack.values(5, temps="360,25,0,-40")["temp_max"] == 360
    assert pack.values(10, temps="255,0,0,-40")["temp_min"] == 0
    assert pack.numbered("temps") == {1: 255, 2: 0, 3: None, 4: None}


def test_one_unreadable_value_costs_no_other_its_place():
    pack = Pack("json")
    assert pack.json(7, t="soon", **WHOLE | {"temp_max": 120})[0][::6] == [7, 120]
    pack = Pack("json")
    assert pack.json(9, voltage=52, current=1, soc=9, cells=[3.3, "ERR", 0.4], temps=[20])[0][5] == 0.4
    assert "cells is not a number" in pack.assembler.problem


@pytest.mark.parametrize(
    ("mapping", "message", "numbers"),
    [
        ("cells", {"cells": [3.1, 3.2]}, (1, 2)),
        ("cells", {"cells": {"c9": 3.2, "c0": 3.1, "mean": 3.15}}, (0, 9)),
        ("v*", {"v12": 3.2, "v07": 3.1}, (7, 12)),
        (("low", "high"), {"low": 3.1, "high": 3.2}, (1, 2)),
        (("left", "right"), {"left": [3.1], "right": [3.2]}, (1, 1001)),
    ],
)
def test_cells_keep_the_numbers_that_their_owner_sees(mapping, message, numbers):
    pack = Pack("json", mapping={"cells": mapping})
    pack.json(0, **message)
    assert pack.numbered("cells") == dict(zip(numbers, (3.1, 3.2), strict=True))


@pytest.mark.parametrize("cells", [[[3.1, 3.2], [3.3, 3.4]], {"1": [3.1, 3.3], "2": [3.2, 3.4]}])
def test_a_block_of_rows_carries_its_cells(cells):
    pack = Pack("json")
    assert [row[4:6] for row in pack.json(0, t=[0, 5], soc=[60, 61], cells=cells)] == [[3.2, 3.1], [3.4, 3.3]]
    assert pack.last.cells.values.tolist() == [[3.1, 3.2], [3.3, 3.4]]


def test_lines_of_a_recording_carry_their_cells():
    pack = Pack("csv")
    rows = pack.send(0, [("bms", "t,soc,cell_7,cell_8,temp_1\n0,60,3.1,3.2,20\n5,61,3.3,3.4,21")])
    assert [row[3:] for row in rows] == [[60, 3.2, 3.1, 20, 20], [61, 3.4, 3.3, 21, 21]]
    assert pack.numbered("cells") == {7: 3.3, 8: 3.4}


def test_every_battery_preset_is_tested():
    assert set(formats()) - set(SHAPES) == {"csv", "sensor-logger"}


@pytest.mark.parametrize("mapping", [{}, {"current": ("current_charge/value", "current_discharge/value")}])
def test_a_current_in_two_unsigned_parts(mapping):
    topic, shape = SHAPES["mpp-solar"]
    assert Pack("mpp-solar", topic, mapping=mapping).send(0, shape([52.8, -25, *ROW[2:]]))[0][2] == -25


def test_the_cells_of_several_banks_keep_apart():
    topic, shape = SHAPES["diybms"]
    pack = Pack("diybms", topic)
    pack.send(0, shape(ROW))
    assert pack.numbered("cells") == {0: 3.29, 1: 3.3, 100: 3.31, 101: 3.29}


def test_older_jk_names():
    pack = Pack("esphome-jk", "+")
    older = [
        (topic.replace("sensor/", "sensor/shed_").replace("state_of_charge", "capacity_remaining"), payload)
        for topic, payload in SHAPES["esphome-jk"][1](ROW)
        if "capacity_remaining" not in topic
    ]
    assert pack.send(0, [*older, ("shed/sensor/shed_balancing_current/state", "2")]) == [[0, *ROW]]


def test_wican_repeats_no_stale_glitch_and_unwraps_its_current():
    pack = Pack("wican", "bms")
    sound = {"HV_V": 370, "HV_A": 6528.6, "SOC": 61, "HV_T_MAX": 21}
    assert pack.json(0, **sound)[0][2] == -25
    assert [len(pack.json(now, **sound | {"HV_T_MAX": 99})) for now in (5, 10, 15)] == [1, 0, 0]
    assert len(pack.json(20, **sound | {"HV_T_MAX": 99, "HV_A": 3})) == 1


def test_an_older_ovms_need_never_repeat_a_value():
    topic, shape = SHAPES["ovms"]
    pack = Pack("ovms", topic)
    pack.send(0, shape(ROW))
    for now in range(600, 7200, 600):
        assert pack.send(now, [("ovms/me/shed/metric/v/b/soc", str(now / 100))])[0][4:] == ROW[3:]


def test_times_in_messages():
    pack = Pack("json")
    assert pack.json(0, t=1.7e12, **WHOLE) == [[1.7e9, *ROW]]
    np.testing.assert_equal(
        pack.json(0, t=1.7e9 - 10, soc=3), [[1.7e9 - 10, nan, nan, 3, *[nan] * 4]]
    )  # late
    assert pack.json(2, current=1) == [[1.7e9 + 2, ROW[0], 1, *ROW[2:]]]
    assert pack.json(3, t=5, **WHOLE) == [[5, *ROW]]  # a clock that was set
    arrays = {name: [value] * 2 for name, value in WHOLE.items()}
    assert pack.json(4, t=[6, 9], **arrays) == [[6, *ROW], [9, *ROW]]
    assert pack.json(5, t=20, **arrays) == [[20, *ROW], [30, *ROW]]


def test_pythons_nan_is_no_reading():
    np.testing.assert_equal(Pack("json").json(0, **WHOLE | {"soc": nan}), [[0, *ROW[:2], nan, *ROW[3:]]])


def test_cells_past_the_cap_are_not_kept():
    pack = Pack()
    assert pack.values(0, **{f"cells/{n}": 3.3 if n < 512 else 4 for n in range(600)})["cell_max"] == 3.3
    assert not pack.send(5, [("bms/cells", "3.3," * 600)])
    assert "over 512 cells" in pack.assembler.problem


@pytest.mark.parametrize(
    ("settings", "current"),
    [({}, 9.5), ({"charging": "negative"}, -9.5), ({"scales": {"current": 0.01}}, 95)],
)
@pytest.mark.parametrize(
    "payload",
    [
        "pack_voltage,current_mA,Cell 1 (mV),Temp 1 (F),Temp 2 (F)\n53,9500,3300,77,nan",
        '{"pack_voltage": 53, "current_mA": 9500, "Cell 1 (mV)": 3300, "Temp 1 (F)": 77, "Temp 2 (F)": null}',
    ],
)
def test_a_unit_in_a_header_or_a_key_is_applied_unless_the_stream_has_a_scale(payload, settings, current):
    (row,) = Pack("json", **settings).send(0, [("bms", payload)])
    np.testing.assert_equal(row[1:], [53, current, np.nan, 3.3, 3.3, 25, 25])


def test_a_dead_cell_in_the_first_message_takes_its_unit_from_the_highest():
    (row,) = Pack("json").json(0, cell_min=500, cell_max=3300)
    assert row[4:6] == [3.3, 0.5]
