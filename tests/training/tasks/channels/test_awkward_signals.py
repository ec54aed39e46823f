"""Training ends in a model, or is refused before any member is fitted, however awkward the channels are."""

import numpy as np
import pytest
import torch

from edge import Detector
from edge.core.events import Reading
from firmware_bridge.errors import UserError
from tests.training.samples import run
from training.pipeline import fitting
from training.tasks.channels.features import ChannelFeatures

CHANNELS = {
    "constant": lambda random, rows: np.full(rows, 32.0),
    "zero": lambda random, rows: np.zeros(rows),
    "coarse": lambda random, rows: 0.327927 * np.round(random.normal(0, 0.5, rows)) + 0.054711,
    "rare blips": lambda random, rows: 230 + (random.random(rows) < 0.01),
    "switched": lambda random, rows: np.cumsum(random.random(rows) < 0.02) % 2,
    "counter": lambda random, rows: 1e9 + np.cumsum(random.integers(1, 4, rows)),
    "tiny": lambda random, rows: random.normal(0, 1e-9, rows),
    "huge": lambda random, rows: random.normal(0, 1e12, rows),
    "wild": lambda random, rows: random.standard_cauchy(rows),
    "held": lambda random, rows: np.repeat(random.normal(size=rows), 20)[:rows],
    "alternating": lambda random, rows: np.arange(rows) % 2 * 0.1,
}
RECIPE = """
folds = 2
members = [
    {kind = "boosting", settings = {max_iter = 20, min_samples_leaf = 2}},
    {kind = "forest", settings = {n_estimators = 10}},
    "network",
    "logistic",
]
"""


def awkward(random, rows, names):
    return np.column_stack([CHANNELS[name](random, rows) for name in names])


@pytest.mark.parametrize("seed", range(10))
def test_an_awkward_signal_gives_a_model_or_an_early_refusal(tmp_path, monkeypatch, seed):
    random, normal_only = np.random.default_rng(seed), seed % 2
    names = random.choice(list(CHANNELS), random.integers(1, 6), replace=False)
    rows, rate = random.choice([60, 400, 900]), random.choice([0.1, 1, 50])
    header = ",".join(["t", *(f"sensor{number}" for number in range(len(names))), "label"])
    for machine in range(random.integers(1, 4)):
        samples, faulty = awkward(random, rows, names), np.arange(rows) * 8 // rows % 4 == 2
        samples[faulty, 0] += 1
        table = np.column_stack([np.arange(rows) / rate, samples, faulty])
        np.savetxt(tmp_path / f"machine{machine}.csv", table, "%.12g", ",", header=header, comments="")
    (tmp_path / "recipe.toml").write_text("folds = 2" if normal_only else RECIPE)
    began, fit_members = [], fitting.fit_members
    monkeypatch.setattr(fitting, "fit_members", lambda *given: began.append(True) or fit_members(*given))

    options = ["--recipe", tmp_path / "recipe.toml", *["--normal-only"] * normal_only]
    try:
        run("train", *sorted(tmp_path.glob("*.csv")), "--out", tmp_path / "model.onnx", *options)
    except UserError:
        if began:
            raise
    else:
        events = Detector(tmp_path / "model.onnx", every_window=True).push(samples, table[:, 0])
        scores = [each.score for each in events if isinstance(each, Reading)]
        assert scores
        assert np.isfinite(scores).all()


def test_a_windows_statistics_are_the_same_to_the_last_bit_in_any_batch():
    windows = awkward(np.random.default_rng(0), 32 * 200, CHANNELS).reshape(200, 32, -1).astype(np.float32)
    features = ChannelFeatures(windows, vectors=False)
    together = features(torch.tensor(windows))["statistics"]
    alone = torch.cat([features(torch.tensor(window[None]))["statistics"] for window in windows])
    assert torch.equal(together, alone)
