import numpy as np
import pytest

from training.ensemble.learners.base import thin
from training.ensemble.learners.kernels import KernelMachine, SupportVectors

X = np.random.default_rng(0).normal(size=(1200, 20))
Y = X[:, 0] * X[:, 1] > 0  # the other 18 features are noise


def test_learning_the_metric_sees_past_noise_features():
    blind, learned = (KernelMachine(rounds=n).fit(X[:500], Y[:500]).score(X[500:], Y[500:]) for n in (0, 2))
    assert blind < 0.75
    assert learned > 0.9


@pytest.mark.parametrize("learner", [KernelMachine(max_centres=100), SupportVectors(max_rows=100)])
def test_the_stored_points_are_capped(learner):
    assert len(learner.fit(X, Y).module_[-2].duals) <= 100


def test_uneven_weights_do_not_give_a_constant_column_a_spread():
    rows, weight = np.column_stack([X[:99, 0], np.full(99, 0.1)]), np.linspace(0.3, 7, 99)
    assert SupportVectors().fit(rows, Y[:99], weight).module_[0][0].scale[0, 1] == 1


def test_thinning_keeps_the_rare_class_whole():
    y = np.repeat([0, 1, 2], [500, 200, 10])
    assert np.bincount(y[thin(y, 110, 0)]).tolist() == [50, 50, 10]


@pytest.mark.parametrize("mixing", [0, 0.7])
@pytest.mark.parametrize(
    "rows", [np.zeros((40, 3)), X[:40, :3] * [1e-30, 1, 1e30]], ids=["constant", "extreme"]
)
def test_degenerate_features_give_finite_probabilities(rows, mixing):
    assert np.isfinite(KernelMachine(mixing=mixing).fit(rows, Y[:40]).predict_proba(X[:, :3])).all()
