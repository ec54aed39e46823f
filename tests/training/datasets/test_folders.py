import pytest

from firmware_bridge.errors import UserError
from firmware_bridge.recordings import Layout
from tests.training.samples import PUMP
from training.datasets.collection import read_all, signal_of
from training.datasets.folders import Labelling
from training.datasets.labels import find_events, keep_events, labels_of, tidy
from training.datasets.paths import list_recordings

PLAIN = "t,x\n" + "".join(f"{second},{second % 3}\n" for second in range(10))


def read(folder, files, given=(".",), **labelling):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    arguments, paths = (Layout(), Labelling(**labelling)), [folder / name for name in given]
    signal, _ = signal_of(paths, *arguments)
    assert signal.channels == ("x",)
    return tidy(read_all(paths, signal, *arguments), "event")


@pytest.mark.parametrize(
    ("path", "label", "group"),
    [
        ("Falls/S01_trial2.csv", "fall", "s01"),
        ("ADL/anna/monday.csv", "normal", "anna"),
        ("anna/no_fall/monday.csv", "normal", "anna"),
        ("subject_7/walk/1.csv", "walk", "subject7"),
        ("walk/anna/1.csv", "walk", "anna"),
        ("anomaly-free/anna/1.csv", "normal", "anna"),
        ("Healthy_2.csv", "normal", "Healthy_2.csv"),
        ("walk/steps10.csv", "walk", "steps10.csv"),
    ],
)
def test_a_path_gives_the_label_and_the_group(tmp_path, path, label, group):
    (recording,) = read(tmp_path, {path: PLAIN, "README.txt": "About", "walk/._1.csv": "\0"})
    assert (labels_of(recording), recording.group.split("/")[-1]) == ({label}, group)


@pytest.mark.parametrize(
    "given", [["."], ["leak", "normal"], ["normal/bob", "leak"], ["leak/anna/1.csv", "normal/bob/1.csv"]]
)
def test_the_class_folder_is_found_wherever_the_arguments_begin(tmp_path, given):
    expected = frozenset() if given in (["."], ["leak", "normal"]) else frozenset(["leak"])
    found = read(tmp_path, {"leak/anna/1.csv": PLAIN, "normal/bob/1.csv": PLAIN}, given, expected=expected)
    assert {each.group: labels_of(each) for each in found} == {"anna": {"leak"}, "bob": {"normal"}}


@pytest.mark.parametrize("name", ["pump.csv", "healthy.csv", "fault-free/pump.csv"])
@pytest.mark.parametrize("apart", [False, True])
def test_one_healthy_file_beside_folders_of_faults(tmp_path, name, apart):
    files = {name: PLAIN, "leak/1.csv": PLAIN, "rattle/1.csv": PLAIN}
    found = read(tmp_path, files, [name, "leak", "rattle"] if apart else ["."])
    assert find_events(found, None, several=True) == {"leak", "rattle"}
    assert [each.name for each in found if not each.spans] == [str(tmp_path / name)]


def test_without_events_a_folder_is_a_person(tmp_path):
    found = read(tmp_path, dict.fromkeys(["anna/1.csv", "anna/2.csv", "bob/1.csv"], PLAIN))
    assert [each.group for each in keep_events(found, (), PUMP)] == ["anna", "anna", "bob"]


def test_a_table_of_labels_further_down_is_not_passed_over(tmp_path):
    with pytest.raises(UserError, match="as an argument of its own"):
        read(tmp_path, {"day/a.csv": PLAIN, "day/labels.csv": "file,start,end,label\na,1,2,knock"})


def test_an_apps_folder_is_one_recording(tmp_path):
    files = dict.fromkeys(["a/Accelerometer.csv", "a/Gravity.csv", "a/Metadata.csv", "b.csv", "c.zip"], PLAIN)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "loop").symlink_to(tmp_path)
    assert list_recordings(tmp_path) == [tmp_path / "a", tmp_path / "b.csv"]


def test_annotations_and_ignored_columns_are_no_channels(tmp_path):
    rows = "".join(f"{second},1.5,0,0,{second},4\n" for second in range(10))
    read(tmp_path, {"log.csv": "t,x,anomaly,Change Point,trial_id,y\n" + rows}, ignore=("Y",))
    vouched = Layout(columns={"Change Point": "Change Point"})
    signal, left_out = signal_of([tmp_path], vouched, Labelling())
    assert (signal.channels, left_out) == (("x", "Change Point", "y"), ["trial_id"])
    with pytest.raises(UserError, match="did you mean 'trial_id'"):
        read(tmp_path, {}, ignore=("y", "trail_id"))


def test_a_long_file_reads_the_same_in_pieces(tmp_path, monkeypatch):
    rows = "".join(f"{n},{n * n % 97},{int(n % 25_000 > 9_000)},{n // 70_000}\n" for n in range(100_000))
    whole = read(tmp_path, {"log.csv": "t,x,fall,person\n" + rows})
    monkeypatch.setattr("training.datasets.recording.PIECE_ROWS", 20_000)
    for one, cut in zip(whole, read(tmp_path, {}), strict=True):
        assert (one.spans, one.rows, one.seconds) == (cut.spans, cut.rows, cut.seconds)
        assert len(list(cut.pieces())) > 1
        assert (one.samples == cut.samples).all()
    assert [span[:2] for span in whole[0].spans] == [(9001, 24_999), (34_001, 49_999), (59_001, 69_999)]


@pytest.mark.parametrize(
    ("table", "spans"),
    [
        ("file,start,end,label\ntotal,1,2,knock\n", [(), ((1, 2, "knock", None),)]),
        ("label,file,start,end\nTotal,a,1,2\nTotal,,1,2\n", [((1, 2, "total", None),), ()]),
        ("start,end,label,file\n1,2,knock,a\nTotal,1,,\n", [((1, 2, "knock", None),), ()]),
    ],
)
def test_total_can_be_a_name_as_well_as_a_sum(tmp_path, table, spans):
    found = read(tmp_path, {"a.csv": PLAIN, "total.csv": PLAIN, "labels.csv": table})
    assert [each.spans for each in found] == spans


def test_intervals_in_a_spreadsheets_days_are_not_taken_for_seconds(tmp_path):
    day = "t,x\n" + "".join(f"2024-03-13T{hour:02}:00,{hour}\n" for hour in range(24))
    (found,) = read(tmp_path, {"a.csv": day, "labels.csv": "start,end,label\n45000,46000,knock"})
    assert found.spans[0].start == found.start + 45_000
    with pytest.raises(UserError, match="spreadsheet's day"):
        read(tmp_path, {"labels.csv": "start,end,label\n45364.25,45364.5,knock"})


def test_a_pattern_finds_the_group(tmp_path):
    (recording,) = read(tmp_path, {"walk/anna-1.csv": PLAIN}, group_pattern=r"(\w+)-\d+\.csv")
    assert recording.group == "anna"
    with pytest.raises(UserError, match="does not match"):
        read(tmp_path, {}, group_pattern="bob")


def test_columns_give_labels_and_groups(tmp_path):
    rows = "".join(f"{second},1.5,{int(second in (2, 3))},{7 + second // 5}\n" for second in range(10))
    first, second = read(tmp_path, {"log.csv": "t,x,Is Fall,Subject ID\n" + rows})
    assert (first.group, first.spans, len(first.t)) == ("7", ((2, 3, "fall", None),), 5)
    assert (second.group, second.spans) == ("8", ())


def test_numbered_classes_are_not_yes_and_no(tmp_path):
    rows = "".join(f"{second},1.5,{second // 3}\n" for second in range(9))
    recordings = read(tmp_path, {"log.csv": "t,x,label\n" + rows})
    assert (labels_of(recordings[0]), find_events(recordings, None)) == ({"0", "1", "2"}, set())


@pytest.mark.parametrize(
    "table",
    [
        "file,start,end,label\nday/a.csv,2.5,4,Knock\n",
        "\ufeffKnocks heard\r\n\r\nFile name;Start (s);End (s);Label\r\nday\\a;2,5;4,0;knock\r\n;;;\r\n",
        "file,start,end,label\n,s,s,\nday/a.csv,2.5,4,\uff2bnock.\0\nTotal,2.5,4,\n",
        'label\tend\tstart\tfile\n"knock"\t1970-01-01T00:00:04Z\t1970-01-01 00:00:02.5\tA.CSV\n',
    ],
)
def test_intervals_as_people_save_them(tmp_path, table):
    a, b = read(tmp_path, {"day/a.csv": PLAIN, "day/b.csv": PLAIN, "labels.csv": table})
    assert (a.spans, b.spans) == (((2.5, 4, "knock", None),), ())


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("c.csv,1,2,knock", "not among the recordings"),
        ("day/a.csv,1000,2000,knock", "lies outside"),
        ("a.csv,1,2,knock", "could mean"),
        ("day/a.csv,3,2,knock", "ends before"),
        ("day/a.csv,1,5,2,5,knock", "do not match"),
        ('day/a.csv,"1,200","1,300",knock', "may mark thousands"),
        ("day/a.csv,1,2,", "has no label"),
        ("day/a.csv,nan,2,knock", "cannot read its times"),
        ("day/a.csv,soon,2,knock", "line 2: cannot read"),
    ],
)
def test_an_interval_that_labels_nothing_is_refused(tmp_path, row, message):
    with pytest.raises(UserError, match=message):
        read(
            tmp_path, {"day/a.csv": PLAIN, "night/a.csv": PLAIN, "labels.csv": f"file,start,end,label\n{row}"}
        )
