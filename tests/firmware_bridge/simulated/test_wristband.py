import numpy as np
import pytest

from edge import Detector
from firmware_bridge.simulated.wristband import IMPACT, SCENES, simulate

DAY = [("standing", 3), ("walking", 6), ("clapping", 5), ("standing", 3), ("sitting", 6), ("walking", 5)]


def test_a_seed_gives_one_signal():
    first, again, other = (simulate(DAY, rate=50, seed=seed).samples for seed in (1, 1, 2))
    assert first.shape == (28 * 50, 6)
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("scene", SCENES)
def test_the_gyroscope_accounts_for_where_gravity_goes(scene):
    samples = simulate([("standing", 2), (scene, 4), ("lying", 4)], rate=200).samples
    gravity = samples[300:340, :3].mean(axis=0)
    for turn in np.radians(samples[320:, 3:]) / 200:
        step = np.cross(gravity, turn)
        gravity = gravity + step + np.cross(step, turn) / 2
    np.testing.assert_allclose(gravity, samples[-20:, :3].mean(axis=0), atol=0.05)
    assert np.linalg.norm(gravity) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("seed", range(8))
def test_the_shipped_model_finds_the_fall_and_nothing_else(seed):
    (alert,) = Detector("wrist-fall").push(*simulate([*DAY, ("fall", 4), ("lying", 6)], seed=seed))
    assert 0 < alert.t - (28 + IMPACT) < 5
