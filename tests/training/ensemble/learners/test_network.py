import numpy as np
import torch
from torch import nn

from training.ensemble.learners.network import TorchClassifier


def convolutional(shape, classes):
    layers = [nn.Conv1d(shape[0], 8, 3), nn.ReLU(), nn.AdaptiveMaxPool1d(1), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(8, classes))


def test_it_learns_from_windows_repeatably_and_leaves_torchs_seed_alone():
    random = np.random.default_rng(0)
    windows, y = random.normal(500, 100, (300, 2, 20)), np.arange(300) % 2
    windows[np.arange(300), 1, random.integers(2, 18, 300)] += 800 * y
    state = torch.get_rng_state()
    first, second = (
        TorchClassifier(convolutional, learning_rate=0.05).fit(windows[:200], y[:200]) for _ in "ab"
    )
    assert first.score(windows[200:], y[200:]) > 0.95
    np.testing.assert_array_equal(first.predict_proba(windows), second.predict_proba(windows))
    assert torch.equal(state, torch.get_rng_state())
