from pathlib import Path

import numpy as np
import pytest

from edge import Detector
from edge.core.model import Model
from firmware_bridge.errors import UserError
from firmware_bridge.recordings import Layout
from firmware_bridge.signals import BATTERY
from firmware_bridge.simulated.pack import PackFault, simulate
from tests.edge.signals.battery.parts import DAY, charges, kinds, resting
from tests.training.samples import figures, run
from training.datasets.collection import read_all
from training.datasets.folders import Labelling
from training.datasets.labels import tidy
from training.tasks.battery.packs import recorded_packs, simulated_packs

pytestmark = pytest.mark.timeout(600)


def save(path, samples, t, label=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    names, columns = ["t", *BATTERY.channels], [t, samples]
    if label is not None:
        names, columns = [*names, "Label"], [*columns, label]
    np.savetxt(path, np.column_stack(columns), "%.10g", ",", header=",".join(names), comments="")


def trained(
    folder,
    *arguments,
    recipe='members = ["boosting", "logistic"]\nfusion = "tan"\nworsened_copies = 2\nfolds = 3',
):
    (folder / "recipe.toml").write_text(recipe)
    run(
        "train",
        *arguments,
        "--out",
        folder / "own.onnx",
        "--recipe",
        folder / "recipe.toml",
        "--chemistry",
        "nmc",
    )
    return Model(folder / "own.onnx")


def test_healthy_recordings_alone_give_a_model_with_the_baseline_and_the_limits(tmp_path):
    save(tmp_path / "data/garage.csv", *simulate(2, charges=14, logged=3000).block)
    model = trained(tmp_path, tmp_path / "data", "--normal-only")
    assert "says nothing of other" in model.card.validation["method"]
    detector = Detector(model, chemistry="nmc")
    assert detector.push(*charges(8, volts=0.05)) == []
    assert kinds(detector.push(*charges(3, volts=0.09, first_day=8))) == [("cell_spread", "warning")]
    samples, t = resting(3, cell_max=4.5)
    assert kinds(detector.push(samples, t + 12 * DAY)) == [("overvoltage", "critical")]
    assert "Members against fusion" in (tmp_path / "own.html").read_text()


def test_labelled_recordings_train_a_model_that_evaluate_compares(tmp_path):
    data = tmp_path / "data"
    for seed in range(3):
        life = simulate(seed, charges=12, fault=PackFault("cooling", 8) if seed else None, logged=3000)
        save(data / f"pack{seed}.csv", *life.block, label=life.extra[:, 1] > 0)
    save(data / "short.csv", *charges(2))
    model = trained(tmp_path, data)
    for result in figures(model.path, "battery", data, "--chemistry", "nmc", report=tmp_path / "both.html"):
        assert (result["events"], result["found"], result["false_alarms"]) == (2, 2, 0)


def test_the_seed_decides_the_simulated_packs():
    first, again, other = (simulated_packs(2, seed)[1].samples for seed in (0, 0, 1))
    assert np.array_equal(first, again, equal_nan=True)
    assert not np.array_equal(first, other, equal_nan=True)


@pytest.mark.parametrize("healthy", ["normal", ""])
def test_folders_give_labels_and_join_one_packs_files(tmp_path, healthy):
    save(tmp_path / healthy / "garage/b.csv", *charges(1))
    save(tmp_path / healthy / "garage/a.csv", *charges(1, first_day=1))
    save(tmp_path / healthy / "shed.csv", *charges(1))
    save(tmp_path / "fault/van.csv", *charges(1))
    recordings = tidy(read_all([tmp_path], BATTERY, Layout(), Labelling()), "fault")
    packs = recorded_packs(recordings, "nmc")
    van, garage, shed = (next(p for p in packs if Path(p.name).stem == n) for n in ("van", "garage", "shed"))
    assert van.harm.all()
    assert not garage.harm.any()
    assert len(garage.harm) == 2 * len(shed.harm)
    assert np.all(np.diff(garage.t) > 0)


@pytest.mark.parametrize(
    ("sign", "options", "words"),
    [
        (1, [], "--normal-only"),
        (1, ["--normal-only"], "first four charges"),
        (-1, ["--normal-only"], "sign is wrong"),
        (1, ["--classes"], "--classes does not apply"),
    ],
)
def test_what_cannot_be_learned_from_is_refused(tmp_path, sign, options, words):
    samples, t = charges(2)
    samples[:, 1] *= sign
    save(tmp_path / "pack.csv", samples, t)
    with pytest.raises(UserError, match=words):
        trained(tmp_path, tmp_path / "pack.csv", *options)


def test_a_key_that_a_battery_has_no_use_for_is_refused(tmp_path):
    with pytest.raises(UserError, match="unknown key 'window'"):
        trained(tmp_path, "simulated", "--signal", "battery", recipe="window = 3")
