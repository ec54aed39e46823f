import pytest

from firmware_bridge.errors import UserError
from training.ensemble.registry import make_member


def test_settings_and_the_seed_reach_the_learner():
    learner = make_member("mlp", sampling="under", seed=7, max_iter=3).estimator[-1]
    assert (learner.random_state, learner.max_iter) == (7, 3)


@pytest.mark.parametrize(
    ("kind", "settings", "nearest"),
    [
        ("forrest", {}, "forest"),
        ("knn", {"sampling": "smot"}, "smote"),
        ("knn", {"neighbors": 3}, "n_neighbors"),
    ],
)
def test_a_misspelling_names_the_nearest(kind, settings, nearest):
    with pytest.raises(UserError, match=f"did you mean '{nearest}'"):
        make_member(kind, **settings)
