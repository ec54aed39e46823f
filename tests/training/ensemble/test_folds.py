import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from firmware_bridge.errors import UserError
from training.ensemble.folds import fit_out_of_fold, make_folds
from training.ensemble.member import Member
from training.ensemble.registry import make_member


def test_groups_are_held_out_whole_and_once():
    groups = np.array(list("abc")).repeat(10)
    splits = make_folds(np.arange(30) % 2, groups, folds=5)
    assert sorted(np.concatenate([held for _, held in splits])) == list(range(30))
    assert all(set(groups[train]).isdisjoint(groups[held]) for train, held in splits)


def test_a_class_in_one_group_cannot_be_held_out():
    with pytest.raises(UserError, match="only one group"):
        make_folds(np.array([0, 0, 0, 0, 1, 1]), [1, 1, 2, 2, 3, 3])


@pytest.mark.parametrize("seed", range(8))
def test_no_fold_trains_without_a_class(seed):
    random = np.random.default_rng(seed)
    groups = random.integers(12, size=200)
    y = (np.isin(groups, [0, 1]) & (random.random(200) < 0.3)).astype(int)
    assert all(y[train].any() for train, _ in make_folds(y, groups, folds=2, seed=seed))


def test_synthetic_rows_never_reach_the_held_out_fold():
    random = np.random.default_rng(0)
    rows, y = random.normal(size=(600, 8)), (random.random(600) < 0.15).astype(int)
    member = Member("knn", make_member("knn", sampling="smote"))
    (fitted,), unseen = fit_out_of_fold([member], {"features": rows}, y)
    assert roc_auc_score(y, fitted.probabilities(rows)[:, 1]) > 0.9  # it memorises the noise
    assert roc_auc_score(y, unseen[:, 0, 1]) < 0.6
