"""A simulated kiln at 1 Hz, learned from seven minutes in which it was still warming up."""

import numpy as np
import pytest

from edge import Detector
from edge.core.model import Model
from firmware_bridge.signals import Block, Signal
from tests.training.samples import run, save

KILN = Signal("custom", ("draught", "burner", "wall"), ("", "", ""))
LEARNED, FAULT = 420, 700


def kiln():
    random, t = np.random.default_rng(3), np.arange(900.0)
    draught = 12 + random.normal(0, 0.3, len(t))
    burner = np.round(5 + random.normal(0, 0.6, len(t)))
    wall = 300 + 0.01 * t + random.normal(0, 0.05, len(t))
    return np.column_stack([draught, burner, wall]), t


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kiln")
    data = save(folder / "kiln.csv", KILN, Block(*kiln()).rows(slice(LEARNED)))
    run("train", data, "--normal-only", "--out", folder / "kiln.onnx")
    return Model(folder / "kiln.onnx")


def test_each_sensitivity_has_a_threshold_of_its_own(model):
    levels = model.card.policy.levels
    assert levels["strict"].threshold > levels["normal"].threshold + 0.02
    assert levels["normal"].threshold > levels["sensitive"].threshold + 0.02


def test_a_threshold_that_is_extrapolated_keeps_its_floor(model, tmp_path):
    (recipe := tmp_path / "recipe.toml").write_text('members = ["level"]\nalarm.floors = { normal = 0.95 }')
    data, out = model.path.with_suffix(".csv"), tmp_path / "floored.onnx"
    run("train", data, "--normal-only", "--recipe", recipe, "--out", out)
    assert Model(out).card.policy.levels["normal"].threshold >= 0.95


def test_warming_on_is_no_fault(model):
    assert Detector(model).push(*kiln()) == []


@pytest.mark.parametrize(
    ("channel", "changed"),
    [
        pytest.param(0, lambda values: values - 0.8, id="a small step"),
        pytest.param(0, lambda values: 12 + 4 * (values - 12), id="more noise"),
        pytest.param(0, lambda values: 12, id="a stuck sensor"),
        pytest.param(1, lambda values: values + 2, id="a step in a coarse channel"),
        pytest.param(2, lambda values: values + 3, id="a step in a drifting channel"),
    ],
)
def test_a_fault_in_one_channel_is_found_within_a_window(model, channel, changed):
    samples, t = kiln()
    samples[FAULT:, channel] = changed(samples[FAULT:, channel])
    first = Detector(model).push(samples, t)[0]
    assert FAULT <= first.t <= FAULT + model.card.window
