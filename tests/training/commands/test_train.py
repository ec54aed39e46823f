import json
import re
import shutil

import numpy as np
import onnx
import pytest

from edge import Detector
from edge.core.model import Model
from firmware_bridge.errors import UserError
from firmware_bridge.signals import WRIST, Block, join_blocks
from firmware_bridge.simulated.wristband import simulate
from tests.toys import worn
from tests.training.samples import (
    DAY,
    FALL,
    PUMP,
    QUICK,
    figures,
    knocking_pumps,
    pump,
    run,
    save,
    wristbands,
)


@pytest.fixture
def train(tmp_path):
    def trained(*arguments, recipe=QUICK, name="model"):
        (tmp_path / "recipe.toml").write_text(recipe)
        out = tmp_path / f"{name}.onnx"
        trained.said = run("train", *arguments, "--out", out, "--recipe", tmp_path / "recipe.toml")
        return out

    return trained


def test_a_folder_of_falls_gives_a_model_that_finds_a_new_persons_fall(tmp_path, train):
    recipe = """
    folds = 2
    members = [
        {kind = "cnn", settings = {max_steps = 30, mixup = 0.4}},
        {kind = "boosting", settings = {max_iter = 10}},
    ]
    augment = {event_copies = 6, copies = 6}
    """
    data = wristbands(tmp_path / "data")
    model = train(data, recipe=recipe)
    assert "fall in 8, normal in 8. 4 groups: s0, s1, s2" in train.said
    (alert,) = Detector(model).push(*simulate(DAY + FALL, seed=99))
    assert (alert.kind, [vote.name for vote in alert.members]) == ("fall", ["cnn", "boosting"])
    assert 2 < alert.t - (18 + 5 + 1.2) < 4
    assert train(data, recipe=recipe).read_bytes() == model.read_bytes()
    page = model.with_suffix(".html").read_text()
    for title in ("Found against false alarms", "Each person", "Members against fusion", "calibration"):
        assert title in page


def test_the_seed_decides_the_model(tmp_path, train):
    data, recipe = knocking_pumps(tmp_path / "data"), 'folds = 2\nmembers = ["extra-trees"]'
    first, again, other = (train(data, "--seed", seed, recipe=recipe).read_bytes() for seed in (1, 1, 2))
    assert first == again != other


def test_held_out_people_change_nothing_and_can_be_measured_alone(tmp_path, train):
    data = knocking_pumps(tmp_path / "data", 5)
    model = train(data, "--hold-out", "machine4", "--keep-folds", tmp_path / "folds")
    before = onnx.load(model).graph, Model(model).card
    (result,) = figures(model, data, "--held-out", report=tmp_path / "report.html")
    assert (result["events"], result["found"], result["false_alarms"]) == (3, 3, 0)
    assert Model(tmp_path / "folds/fold-1.onnx").card.validation["groups held out"] == 3
    save(data / "machine4.csv", PUMP, pump(77, hum=3))
    train(data, "--hold-out", "machine4")
    assert (onnx.load(model).graph, Model(model).card) == before


def test_activities_give_a_model_that_reports_its_class(tmp_path, train):
    for seed, (label, hum) in enumerate([("slow", 0.5), ("brisk", 1.5), ("fast", 3)] * 2):
        save(tmp_path / "data" / f"person{seed // 3}" / label / "run.csv", PUMP, pump(seed, 40, hum))
    recipe = """
    members = [{kind = "gru", settings = {max_steps = 20}}, {kind = "c45", sampling = "smote"}, "logistic"]
    """
    model = train(tmp_path / "data", recipe=recipe)
    assert Model(model).card.members == ("gru", "c45-smote", "logistic")
    assert [reading.label for reading in Detector(model).push(*pump(9, 20, 3))] == ["fast"]
    assert figures(model, tmp_path / "data", report=tmp_path / "report.html")[0]["macro_f1"] > 0.95

    for label in ("fast", "crawl"):
        save(tmp_path / "other" / label / "anna/run.csv", PUMP, pump(30, 40, 3))
    (result,) = figures(model, *(tmp_path / "other").iterdir(), report=tmp_path / "report.html")
    assert result["accuracy"] == 0.5
    assert [(row["label"], row["said"]) for row in result["mistakes"]] == [("crawl", "fast")]
    assert "does not know crawl" in result["warnings"][0]


def test_normal_only_learns_nothing_from_events(tmp_path, train):
    for seed in range(3):
        save(tmp_path / "healthy" / f"machine{seed}.csv", PUMP, pump(seed, 400))
    model = train(tmp_path / "healthy", "--normal-only", recipe="folds = 2")
    assert Model(model).card.members == ("level", "noise", "trend", "mixture", "autoencoder")
    alerts = Detector(model).push(*pump(50, 60, knocks=[30]))
    assert [(alert.kind, 30 < alert.t < 34) for alert in alerts] == [("anomaly", True)]

    save(tmp_path / "knock" / "machine0.csv", PUMP, pump(9, 9, knocks=[0, 3, 6]))
    tested = train(
        tmp_path / "healthy", tmp_path / "knock", "--normal-only", recipe="folds = 2", name="tested"
    )
    assert "found 1 of 1" in train.said
    assert Detector(tested).push(*pump(50, 60, knocks=[30]))[0].score == pytest.approx(
        alerts[0].score, abs=1e-4
    )


def test_a_marked_false_alarm_goes_away_and_evaluate_says_so(tmp_path, train):
    data, recipe = knocking_pumps(tmp_path / "data"), 'folds = 2\nmembers = ["forest"]'
    old = train(data, recipe=recipe, name="old")
    alerts = Detector(old).push(*pump(20, 100, surges=[20, 50, 80]))
    assert len(alerts) == 3
    for number, alert in enumerate(alerts):
        save(tmp_path / f"clips/pump/normal/{number}.csv", PUMP, alert.clip)
    save(tmp_path / "clips/pump/unmarked/9.csv", PUMP, pump(5, 10, knocks=[5]))
    new = train(data, tmp_path / "clips", recipe=recipe, name="new")
    assert "(3 marked clips)" in train.said

    later = knocking_pumps(tmp_path / "later", 1)
    save(later / "machine9.csv", PUMP, pump(21, surges=[40]))
    said = run("evaluate", old, new, later, "--report", tmp_path / "report.html")
    assert "From old to new: 1 changed\n  false alarm gone" in said
    assert said.count("found 3 of 3") == 2


def test_one_machine_is_split_by_time_and_says_so(tmp_path, train):
    samples, t = pump(0, 400, knocks=range(20, 400, 50))
    rows = np.column_stack([t, samples, (t % 50 >= 20) & (t % 50 < 23)])
    np.savetxt(tmp_path / "log.csv", rows, "%.3f", ",", header="t,flow,shake,label", comments="")
    card = json.loads(run("inspect", train(tmp_path / "log.csv", "--event", "knock"), "--json"))
    assert (card["channels"], card["policy"]["kind"]) == (["flow", "shake"], "knock")
    assert "says nothing of other people" in card["validation"]["method"]
    assert "found 8 of 8" in card["validation"]["result"]


def test_one_machines_long_fault_counts_once_and_misses_have_the_files_own_time(tmp_path, train):
    samples, t = pump(0, 600, knocks=[*range(60, 90, 3), *range(270, 330, 3), *range(420, 450, 3)])
    labels = sum((t >= start) & (t < end) for start, end in ((60, 90), (270, 330), (420, 450), (550, 553)))
    rows = np.column_stack([t, samples, labels])
    np.savetxt(tmp_path / "log.csv", rows, "%.3f", ",", header="t,flow,shake,label", comments="")
    train(tmp_path / "log.csv", "--json")
    result = json.loads(train.said)
    assert (result["events"], result["found"]) == (4, 3)
    assert [row["seconds_in"] for row in result["mistakes"] if row["outcome"] == "miss"] == [550]


@pytest.mark.parametrize("marks", [(0, 30), (0, 1)], ids=["the label again", "its start"])
def test_a_channel_that_gives_the_labels_away_is_refused(tmp_path, train, marks):
    for number in range(4):
        samples, t = pump(number, knocks=(20, 70))
        since = (np.arange(len(t)) - 200) % 500
        columns = [t, samples, since < 30, (since >= marks[0]) & (since < marks[1]), t % 40 < 15]
        path = tmp_path / "data" / f"machine{number}.csv"
        path.parent.mkdir(exist_ok=True)
        np.savetxt(path, np.column_stack(columns), "%.3f", ",", header="t,a,b,label,c,valve", comments="")
    with pytest.raises(UserError, match=r"--ignore c, .* --columns c=c"):
        train(tmp_path / "data")
    assert Model(train(tmp_path / "data", "--ignore", "c")).card.channels == ("a", "b", "valve")
    assert "Channels: a, b, valve." in train.said
    assert "c" in Model(train(tmp_path / "data", "--columns", "c=c")).card.channels


def test_evaluate_knows_what_a_model_learned_from_though_the_file_names_nobody(tmp_path, train):
    data, report = knocking_pumps(tmp_path / "annas_pumps", 5), tmp_path / "report.html"
    first, second = train(data, "--hold-out", "machine4", name="a"), train(data, name="b")
    assert not re.search(b"anna|machine", first.read_bytes())

    copy = shutil.copytree(data, tmp_path / "copy")
    a, b = figures(first, second, copy, report=report)
    assert [each["trained_on"] for each in a["groups"].values()] == [True] * 4 + [False]
    assert (a["recordings_trained_on"], b["recordings_trained_on"]) == (4, 5)
    assert "b was trained on 5 of 5 recordings" in report.read_text()
    assert "machine0 (trained on)" in report.read_text()

    a, b = figures(first, second, copy, "--held-out", report=report)
    assert (list(a["groups"]), a["trained_on"], b["trained_on"]) == (["machine4"], False, True)

    for number in range(5):
        save(data / f"machine{number}.csv", PUMP, pump(50 + number, knocks=(20 + number, 55, 90)))
    (new,) = figures(first, data, report=report)
    assert (new["trained_on"], new["warnings"]) == (False, [])


def test_an_endless_alarm_breaks_the_budget_that_its_count_would_keep(tmp_path, train):
    model = train(knocking_pumps(tmp_path / "data"))
    assert "share a threshold, since their budgets allow no false alarm in 6.0 min" in train.said
    samples, t = pump(7, 3 * 3600)
    samples[:, 1] += 3 * np.sin(20 * t)
    said = run(
        "evaluate", model, save(tmp_path / "ok.csv", PUMP, Block(samples, t)), "--report", tmp_path / "a.html"
    )
    assert "1 false alarm in 3.0 h (0.33 an hour), in alarm for 100.0% of normal time" in said
    assert "stays in alarm too long for its budget of 0.5" in said


def test_long_files_with_and_without_a_gyroscope_are_never_held_whole(tmp_path, train, monkeypatch):
    data, held = wristbands(tmp_path / "data", 2), []
    for person, width in enumerate((3, 6)):
        rows = np.column_stack([np.arange(45_000) / 25, worn(1800, [30, 1700], seed=person)[:, :width]])
        header = ",".join(["t", *WRIST.channels[:width]])
        np.savetxt(data / f"ADL/S{person}_day.csv", rows, "%.3f", ",", header=header, comments="")

    def joined(blocks):
        held.append(len((block := join_blocks(blocks)).samples))
        return block

    monkeypatch.setattr("training.datasets.recording.PIECE_ROWS", 20_000)
    monkeypatch.setattr("training.datasets.recording.join_blocks", joined)
    model = train(data, recipe=QUICK + "augment = {event_copies = 2, copies = 1, simulated = 0}")
    (result,) = figures(model, data, "--jobs", 1, report=tmp_path / "report.html")
    assert result["hours"] == pytest.approx(1, abs=0.05)
    assert 10_000 < max(held) <= 20_000


def test_wrong_units_are_refused(tmp_path, train):
    data = wristbands(tmp_path / "data", 2)
    samples, t = simulate(DAY)
    save(data / "ADL/S0_si.csv", WRIST, Block(samples * [1000, 1000, 1000, 1, 1, 1], t))
    with pytest.raises(UserError, match=r"S0_si.csv: gravity reads"):
        train(data)


@pytest.mark.parametrize(
    ("arguments", "recipe", "message"),
    [
        (["--event", "knok"], "", "did you mean 'knock'"),
        (["--hold-out", "nobody"], "", "unknown group 'nobody'"),
        (["--hold-out", "*"], "", "leaves nobody"),
        (["--classes", "--normal-only"], "", "without alerts"),
        (["--report", "labels.csv"], "", "ends in .html"),
        (["--keep-folds", __file__], "", "cannot write in"),
        ([], 'members = ["forrest"]', "did you mean 'forest'"),
        ([], 'members = [{kind = "forest", settings = {n_estimators = -1}}]', "'forest' cannot be trained"),
        (["--chemistry", "lfp"], "", "--chemistry does not apply to custom data"),
        ([], "fusion = 'fractionl'", "did you mean 'fractional'"),
        ([], "split = 'source'", "two data sets"),
        ([], 'features = "impact"', "only events in wrist recordings"),
        ([], "window = 500", "no window"),
        ([], "costs = {knok = 2}", "did you mean 'knock'"),
    ],
)
def test_a_slip_gets_one_line(tmp_path, train, arguments, recipe, message):
    with pytest.raises(UserError, match=message):
        train(knocking_pumps(tmp_path / "data"), *arguments, recipe=recipe)
    assert not (tmp_path / "model.onnx").exists()


def test_kept_folds_take_the_place_of_an_earlier_runs_and_of_nothing_else(tmp_path, train):
    data, folds = knocking_pumps(tmp_path / "data"), tmp_path / "folds"
    model = train(data, "--keep-folds", folds, recipe=QUICK.replace("folds = 2", "folds = 3"))
    shutil.copy(folds / "fold-3.onnx", folds / "fold-3-best.onnx")
    train(data, "--keep-folds", folds)
    kept = {path.name: path.read_bytes() for path in folds.iterdir()}
    assert sorted(kept) == ["fold-1.onnx", "fold-2.onnx", "fold-3-best.onnx"]
    for name, content in (("fold-7.onnx", model.read_bytes()), ("fold-1.onnx", b"the user's own")):
        (folds / name).write_bytes(content)
        with pytest.raises(UserError, match=f"{name} is not a fold's model"):
            train(data, "--keep-folds", folds)
        assert {path.name: path.read_bytes() for path in folds.iterdir()} == kept | {name: content}
        (folds / name).unlink()


@pytest.mark.parametrize(
    ("arguments", "recipe", "key"),
    [
        ([], 'features = "channels"\naugment.splices = 0.1', "augment.splices"),
        ([], 'features = "channels"\naugment.simulated = 0.02', "augment.simulated"),
        (["--normal-only"], 'features = "impact"\naugment.simulated = 0.1', "augment.simulated"),
        (["--normal-only"], "calibrate = false", "calibrate"),
        (["--normal-only"], "costs = {anomaly = 5}", "costs"),
        (["--classes"], "alarm.confirm = 2", "alarm"),
        (["--classes"], "augment.event_copies = 2", "augment.event_copies"),
        ([], 'split = "source"\nfolds = 3', "folds"),
    ],
)
def test_a_recipe_key_that_would_do_nothing_is_an_error(tmp_path, train, arguments, recipe, key):
    members = "mixture" if "--normal-only" in arguments else "bayes"
    with pytest.raises(UserError, match=f"recipe.toml: {key} does nothing"):
        train(wristbands(tmp_path / "data", 2), *arguments, recipe=f'members = ["{members}"]\n{recipe}')


@pytest.mark.parametrize("more", ["", "augment = {splices = 0, simulated = 0}"])
def test_an_unused_key_that_is_inherited_or_turned_off_is_no_error(tmp_path, train, more):
    model = train(wristbands(tmp_path / "data", 2), recipe=f'{QUICK}features = "channels"\n{more}')
    assert Model(model).card.gate is None
