import gzip
import re
import tracemalloc
from datetime import UTC, datetime

import click
import numpy as np
import openpyxl
import pytest

from firmware_bridge.errors import UserError
from firmware_bridge.recordings import (
    Layout,
    layout_options,
    read_blocks,
    read_labelled,
    read_recording,
    recognise,
)
from firmware_bridge.signals import BATTERY, WRIST, Signal
from firmware_bridge.simulated.wristband import simulate

SAMPLES, T = simulate([("walking", 2)])
HEADER = "t,ax,ay,az,gx,gy,gz\n"
PACK_HEADER = "t,voltage,current,soc,cell_max,cell_min,temp_max,temp_min\n"
PACK = [52.1, -3.5, 80, 3.301, 3.295, 21, 20]
START = datetime(2024, 3, 13, 23, 59, tzinfo=UTC).timestamp()


def body(t=T, samples=SAMPLES):
    return "".join(
        f"{at}," + ",".join(map(str, row)) + "\n" for at, row in zip(t, samples.tolist(), strict=True)
    )


def pack(stamps, row=PACK):
    return PACK_HEADER + body(stamps, np.tile(row, (len(stamps), 1)))


def dates(pattern, count=6):
    return [datetime.fromtimestamp(START + 30 * n, UTC).strftime(pattern) for n in range(count)]


@pytest.fixture
def read(tmp_path):
    def read(text, signal=WRIST, **layout):
        (tmp_path / "a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_recording(tmp_path / "a.csv", signal, Layout(**layout))

    return read


CLEAN = HEADER + body()
SI = SAMPLES * np.repeat([9.80665, np.pi / 180], 3)
SAVED = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": '"'
    + CLEAN.replace(",", '"|"').replace(".", ",").replace("|", ",").replace("\n", '"\n"')[:-1],
    "tabs": CLEAN.replace(",", "\t"),
    "spaces under a comment": "# " + CLEAN.replace(",", "  "),
    "title, empty rows and a total": "Walk 3,,\nRate,25\n\n"
    + CLEAN.replace("\n", "\n,,,,,,\n\n")
    + "Total,1,2,3,4,5,6",
    "header again": HEADER + body(T[:9], SAMPLES[:9]) + HEADER + "# paused\n" + body(T[9:], SAMPLES[9:]),
    "trailing commas": HEADER + body().replace("\n", ",\n"),
    "other spelling and order": "Timestamp, Gyro_X, gyroY, GYR Z, AccelX, acc_y, aZ\n"
    + body(T, np.roll(SAMPLES, 3, 1)),
    "units in headers": "Time (ms),ax [m/s²],ay (m/s^2),az_mps2,gx (rad/s),gy rad/s,gz (rad/s)\n"
    + body(T * 1e3, SI),
    "a row of units": HEADER + "s,m/s2,m/s2,m/s2,rad/s,rad/s,rad/s\n" + body(T, SI),
    "windows degrees": ("t,ax,ay,az,gx (°/s),gy (°/s),gz (°/s)\n" + body()).encode("cp1252"),
    "bare milliseconds": HEADER + body((T * 1e3).round()),
    "bare nanoseconds": HEADER + body((T * 1e9).round()),
    "notes with line breaks": HEADER.replace("\n", ",note\n") + body().replace("\n", ',"a, b\nc"\n'),
    "a last line cut short": CLEAN + "2.0,0.1,0.",
    "a minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, text):
    samples, t = read(text)
    np.testing.assert_allclose(samples, SAMPLES, atol=1e-9)
    np.testing.assert_allclose(t, T, atol=1e-9)


@pytest.mark.parametrize(
    ("stamps", "layout"),
    [
        (dates("%Y-%m-%d %H:%M:%S"), {}),
        (dates("%Y-%m-%dT%H:%M:%S.000Z"), {}),
        (dates("%d.%m.%Y %H:%M:%S"), {}),
        (dates("%m/%d/%Y %I:%M:%S %p"), {}),
        ([date.removesuffix(" 00:00:00") for date in dates("%d/%m/%Y %H:%M:%S")], {}),
        (dates("%d-%b-%Y %H:%M:%S"), {}),
        (dates("%Y%m%d%H%M%S"), {"time_format": "YYYYMMDDhhmmss"}),
        ((START + 30 * np.arange(6)) * 1000, {}),
        ((START + 30 * np.arange(6)) / 86_400 + 25_569, {"scales": {"t": "excel"}}),
    ],
)
def test_dates_are_unix_time(read, stamps, layout):
    np.testing.assert_allclose(read(pack(stamps), BATTERY, **layout).t - START, 30 * np.arange(6), atol=1e-4)


def test_a_date_column_beside_a_time_column(read):
    text = pack(dates("%Y-%m-%d,%H:%M:%S")).replace("t,", "Date,Time,", 1)
    assert (read(text, BATTERY).t - START).tolist() == [0, 30, 60, 90, 120, 150]


@pytest.mark.parametrize(
    ("stamps", "layout"),
    [(["23:59:30", "00:00:00"], {}), ([1231235930, 101000000], {"time_format": "MDDhhmmss"})],
)
def test_times_without_a_day_or_a_year_roll_over(read, stamps, layout):
    assert np.diff(read(pack(stamps), BATTERY, **layout).t) == [30]


def test_the_gaps_of_a_parked_vehicle_do_not_make_its_times_look_slow(read):
    stamps = [day * 86_400 + 30 * row for day in range(6) for row in range(40)]
    assert read(pack(stamps), BATTERY).t.tolist() == stamps


def test_a_vehicle_log_through_a_mapping(read):
    text = "when,U,I,SOC,hi,lo,Thi (°F),Tlo,,\n"
    text += "7,52.1,3.5,80,3301,3295,69.8,20,1,2\n37,52.1,,80,65535,3295,69.8,20,1,2\n"
    names = {"t": "when", "voltage": "u", "current": "I", "cell_max": "hi", "cell_min": "6"}
    names |= {"temp_max": "Thi", "temp_min": "Tlo"}
    samples, t = read(text, BATTERY, columns=names, charging="negative")
    np.testing.assert_equal(samples, [PACK, [52.1, np.nan, 80, 65.535, 3.295, 21, 20]])
    assert t.tolist() == [7, 37]


def test_highest_and_lowest_from_a_column_a_cell(read):
    text = "t,voltage,current,soc,V1,V2,V3,V4\n0,52.1,-3.5,80,3.3,3.295,3.301,0\n"
    samples, _ = read(text, BATTERY, columns={"cells": "V*", "temps": "-"})
    np.testing.assert_equal(samples, [[*PACK[:5], np.nan, np.nan]])


@pytest.mark.parametrize(("delimiter", "spelt"), [(";", "1.052,5"), (",", '"1,052.5"'), (";", "1 052,5")])
def test_thousands_separators(read, delimiter, spelt):
    text = pack([0, 30]).replace(",", delimiter).replace(".", "," if delimiter == ";" else ".")
    assert read(text.replace("52.1", spelt).replace("52,1", spelt), BATTERY).samples[0, 0] == 1052.5


def test_a_file_without_header_or_times(read):
    raw = np.column_stack((SAMPLES[:, 3:] * 16.4, SAMPLES[:, :3] * 4096, T))
    samples, t = read(body(raw[:, 0], raw[:, 1:]), preset="verisilicon")
    np.testing.assert_allclose(samples, SAMPLES)
    np.testing.assert_allclose(t, T)


def test_a_row_with_a_hole_leaves_a_gap(read):
    holed = SAMPLES.copy()
    holed[5, 2] = np.nan
    np.testing.assert_allclose(read(HEADER + body(T, holed).replace("nan", "")).t, np.delete(T, 5))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        (body(), "no header"),
        (CLEAN.replace("gz", "mz"), "no column for gz"),
        (CLEAN.replace("t,", "n,", 1), "give --rate"),
        (CLEAN.replace("ax,", "ax (LSB),"), "unknown unit, 'LSB'"),
        (CLEAN.replace("ax,", "acc_x,").replace("ay,", "accel_x,"), "both 'acc_x' and 'accel_x'"),
        (CLEAN + "2,1,1,x,1,1,1\n", "line 52, column 4: cannot read 'x'"),
        (HEADER + body().replace(".", ","), "14 values under 7 headings"),
        (CLEAN + "2,1,1,1,1,1,1,1\n3,1,1,1,1,1\n", "line 52: 8 values"),
        (HEADER + body(T[::-1]), "oldest first"),
        (HEADER + body(range(50)), "--rate HZ if they count"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN + "1" * 600_000, "a line of over"),
        (pack(["01/02/2024 10:00:00", "01/02/2024 10:00:30"]), "day from the month"),
        (pack([int(date) for date in dates("%m%d%H%M%S", 30)]), "MDDhhmmss"),
        (pack([0, 5000, 10_000]), "t=ms"),
        (pack([45_000.1, 45_000.1003]), "t=excel"),
        (pack([45_000 + n / 96 for n in range(9)]), "t=excel"),
        (PACK_HEADER + '0,"1,052",1,80,3,3,21,20\n', "decimal or a thousands comma"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text, BATTERY if "voltage" in str(text) else WRIST)


@pytest.mark.parametrize("seconds", [1, 60, 600])
def test_a_slow_signal_in_a_spreadsheets_days_is_not_taken_for_a_fast_one(read, seconds):
    pump, flow = Signal("pump", ("flow",), ("",)), np.ones((50, 1))
    days = "t,flow\n" + body((45_000.4 + seconds * np.arange(50) / 86_400).round(10), flow)
    with pytest.raises(UserError, match="t=excel"):
        read(days, pump)
    with pytest.raises(UserError, match="t=excel"):  # every tenth row is lost
        read("".join(line for n, line in enumerate(days.splitlines(True), 1) if n % 10), pump)
    np.testing.assert_allclose(np.diff(read(days, pump, scales={"t": "excel"}).t), seconds, atol=1e-3)
    for rate in (25, 100, 200, 1000, 3200):
        assert read("t,flow\n" + body(45_000 + np.arange(50) / rate, flow), pump).t[0] == 45_000


def test_compressed_files_and_workbooks(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(packed := gzip.compress(CLEAN.encode()))
    assert read_recording(tmp_path / "a.csv.gz", WRIST).samples.tolist() == SAMPLES.tolist()
    book = openpyxl.Workbook()
    book.active.append(["Notes on the log"])
    for row in [
        PACK_HEADER.strip().split(","),
        *([datetime(2024, 3, 13, 23, 59, n), *PACK] for n in range(6)),
    ]:
        (book["log"] if "log" in book else book.create_sheet("log")).append(row)
    book.save(tmp_path / "a.xlsx")
    samples, t = read_recording(tmp_path / "a.xlsx", BATTERY)
    assert (samples.tolist(), (t - START).tolist()) == ([PACK] * 6, list(range(6)))
    for name, message in [("a.csv.gz", "cannot unpack"), ("a.xlsx", "sound workbook")]:
        (tmp_path / name).write_bytes(packed[:200])
        with pytest.raises(UserError, match=message):
            read_recording(tmp_path / name, WRIST)


def test_labels_stay_with_their_rows(tmp_path):
    rows = "".join(f"{n},{n if n != 3 else ''},5,{'on' if n > 4 else 'off'},07\n" for n in range(8))
    (path := tmp_path / "a.csv").write_text("Time,flow,head (m),Label,person\n" + rows)
    assert recognise(path).channels == ("flow", "head (m)", "person")
    pump = Signal("pump", ("head (m)", "flow"), ("", ""))
    ((block, texts),) = read_labelled(path, pump, ["label", "person"])
    assert block.samples[:, 1].tolist() == block.t.tolist() == [0, 1, 2, 4, 5, 6, 7]
    assert texts["label"].tolist() == ["off"] * 4 + ["on"] * 3
    assert set(texts["person"]) == {"07"}


@pytest.mark.parametrize("names", [["ax"], ["1"], ["label", "8"]])
def test_a_column_of_labels_is_read_as_nothing_else(tmp_path, names):
    (path := tmp_path / "a.csv").write_text(HEADER.replace("\n", ",label\n") + body().replace("\n", ",a\n"))
    with pytest.raises(UserError, match="something else too"):
        list(read_labelled(path, WRIST, names))


def test_a_log_of_messages_has_no_column_of_labels(tmp_path):
    (path := tmp_path / "a.jsonl").write_text('{"t": 0, "ax": 0, "ay": 0, "az": 1, "label": "a"}')
    with pytest.raises(UserError, match="has no columns"):
        list(read_labelled(path, WRIST, ["label"]))


@pytest.mark.parametrize(
    ("text", "name"), [(CLEAN, "wrist"), (pack([0, 1]), "battery"), ("t,flow\n0,1\n", "custom")], ids="wbc"
)
def test_a_signal_is_recognised_by_its_columns(tmp_path, text, name):
    (tmp_path / "a.csv").write_text(text)
    assert recognise(tmp_path / "a.csv").name == name


def test_memory_does_not_grow_with_length(tmp_path):
    def peak(rows):
        (tmp_path / "a.csv").write_text(
            HEADER + "".join(f"{n / 25},0.01,0.02,0.98,1.5,2.5,3.5\n" for n in range(rows))
        )
        tracemalloc.start()
        assert sum(len(block.t) for block in read_blocks(tmp_path / "a.csv", WRIST)) == rows
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(160_000) < 1.2 * peak(50_000)


@pytest.mark.parametrize(
    ("cell", "probe"),
    [
        ("c{}", "p{}"),
        ("V_{}", "T_{}"),
        ("Cell {} (V)", "Temp {} (°C)"),
        ("cell_voltage_0{}", "temperature_sensor_{}"),
    ],
)
def test_plain_headings_of_cells_and_probes_need_no_option(read, cell, probe):
    headings = ["t", *map(cell.format, (8, 7, 9)), *map(probe.format, (1, 2, 3))]
    block = read(",".join(headings) + "\n0,3.3,3.4,0,26,25,0\n5,3.3,0,0,360,25,0\n", BATTERY)
    np.testing.assert_equal(block.samples[:, 2:], [[np.nan, 3.4, 3.3, 26, 25], [np.nan, 3.3, 0, 360, 25]])
    np.testing.assert_equal(block.cells, ((7, 8, 9), [[3.4, 3.3, np.nan], [0, 3.3, np.nan]]))
    assert block.temps.numbers == (1, 2, 3)


def test_numbered_columns_of_something_else_are_not_taken_for_cells(read):
    block = read(pack([0, 900], [*PACK, 230, 231, 1500]).replace("temp_min", "temp_min,V1,V2,P1"), BATTERY)
    assert (block.cells, block.temps, block.t[1]) == (None, None, 900)


@pytest.mark.parametrize(
    ("text", "fill"),
    [
        (body(), {}),
        (body(T, np.column_stack((SAMPLES, T))), {}),
        (CLEAN.replace("t,", "n,", 1), {"HZ": "25"}),
        (HEADER + body(range(50)), {"HZ": "25"}),
        (CLEAN.replace("ax,ay,az", "ax (LSB),ay (LSB),az (LSB)"), {"FACTOR": "1"}),
        (
            CLEAN.replace("ax,ay,az", "p,q,r"),
            {"ax=HEADING": "ax=p", "ay=HEADING": "ay=q", "az=HEADING": "az=r"},
        ),
        (
            HEADER.replace("\n", ",accel_x\n").replace("ax", "acc_x")
            + body(T, np.column_stack((SAMPLES, T))),
            {},
        ),
        (HEADER + body([f"01/02/2024 10:00:{at:05.2f} AM" for at in T]), {}),
    ],
    ids=range(8),
)
def test_an_errors_advice_works_when_followed(tmp_path, text, fill):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UserError) as caught:
        read_recording(tmp_path / "a.csv", WRIST)
    advice = str(caught.value)
    for placeholder, value in fill.items():
        advice = advice.replace(placeholder, value)
    option, value = re.findall(r"(--[\w-]+) (\S*[^\s,])", advice)[
        -1 if "count" in advice or "header" in advice else 0
    ]
    blocks = []
    command = click.command("read")(
        layout_options(lambda layout: blocks.append(read_recording(tmp_path / "a.csv", WRIST, layout)))
    )
    command([option, value], standalone_mode=False)
    np.testing.assert_allclose(blocks[0].samples, SAMPLES)
    np.testing.assert_allclose(blocks[0].t - blocks[0].t[0], T, atol=1e-5)
