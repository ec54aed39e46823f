import doctest
import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, recall_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from firmware_bridge.errors import UserError
from training import FuncBaggingClassifier
from training.ensemble import classifier, fusion
from training.ensemble.registry import make_member

ALL, LABELS = make_classification(1500, 6, n_informative=4, weights=[0.9], flip_y=0.02, random_state=0)
X, Y, X_NEW, Y_NEW = ALL[:500], LABELS[:500], ALL[500:], LABELS[500:]
QUICK = ["logistic", "bayes"]


@parametrize_with_checks([FuncBaggingClassifier(["logistic", "kernel"], folds=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_default_beats_a_plain_model_and_tells_true_odds():
    scores = FuncBaggingClassifier(folds=3).fit(X, Y).predict_proba(X_NEW)[:, 1]
    plain = LogisticRegression().fit(X, Y).predict_proba(X_NEW)[:, 1]
    assert average_precision_score(Y_NEW, scores) > average_precision_score(Y_NEW, plain) + 0.1
    assert scores.mean() == pytest.approx(Y_NEW.mean(), abs=0.03)


def test_calibration_undoes_the_prior_that_sampling_shifts():
    model = FuncBaggingClassifier(QUICK, sampling=["under", "smote"], weighting="mean").fit(X, Y)
    assert model.member_probabilities(X_NEW)[..., 1].mean() > 0.25
    assert model.predict_proba(X_NEW)[:, 1].mean() == pytest.approx(Y_NEW.mean(), abs=0.03)


@pytest.mark.parametrize(
    "emphasis", [{"class_weight": "balanced"}, {"costs": {1: 9}}, {"costs": [[0, 1], [9, 0]]}], ids=str
)
def test_weights_and_costs_find_more_of_the_rare_class(emphasis):
    plain, eager = (FuncBaggingClassifier(QUICK, **each).fit(X, Y).predict(X_NEW) for each in ({}, emphasis))
    assert recall_score(Y_NEW, eager) > recall_score(Y_NEW, plain) + 0.2


def test_fitted_members_are_used_as_they_are_even_by_a_clone():
    fitted = LogisticRegression().fit(X_NEW, Y_NEW)
    module = torch.nn.Sequential(torch.nn.Linear(6, 2), torch.nn.Dropout(), torch.nn.Softmax(-1))
    model = clone(FuncBaggingClassifier([("old", fitted), module, "bayes"])).fit(X, Y)
    said = model.member_probabilities(X)
    assert [member.name for member in model.members_] == ["old", "sequential", "bayes"]
    np.testing.assert_allclose(said[:, 0], fitted.predict_proba(X), atol=1e-6)
    np.testing.assert_allclose(said[:, 1], module.eval()(torch.tensor(X).float()).detach(), atol=1e-6)


def test_no_two_members_share_a_name():
    model = FuncBaggingClassifier(["bayes", ("bayes-2", "logistic"), "bayes"], folds=2).fit(X, Y)
    assert [member.name for member in model.members_] == ["bayes", "bayes-2", "bayes-3"]


def test_groups_stop_a_member_that_recognises_people():
    random = np.random.default_rng(0)
    people = np.arange(40).repeat(10)
    rows, y = random.normal(size=(40, 5))[people] + random.normal(0, 0.01, (400, 5)), people % 2
    fooled, wary = (FuncBaggingClassifier("knn").fit(rows, y, groups=each) for each in (None, people))
    assert fooled.predict_proba(rows).max() > 0.95
    assert wary.predict_proba(rows).max() < 0.85


def test_copied_rows_do_not_leak_between_folds():
    y = np.random.default_rng(0).integers(2, size=200)
    model = FuncBaggingClassifier(DecisionTreeClassifier()).fit(X[:200].repeat(3, axis=0), y.repeat(3))
    assert model.predict_proba(X_NEW).max() < 0.7


def test_a_table_of_a_few_common_rows_is_learned():
    rows = np.random.default_rng(0).integers(2, size=(200, 2))
    model = FuncBaggingClassifier("kernel").fit(rows, rows[:, 0] ^ rows[:, 1])
    assert model.predict([[0, 0], [0, 1], [1, 0], [1, 1]]).tolist() == [0, 1, 1, 0]


def test_a_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), FuncBaggingClassifier(QUICK, folds=2))
    grid = {"funcbaggingclassifier__weighting": ["vote", "sec"]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="average_precision").fit(X, Y)
    assert search.best_estimator_[-1].fusion_.name == "sec"


def test_grouped_cross_validation_routes_the_groups_inside():
    groups = np.arange(len(Y)) % 6
    with config_context(enable_metadata_routing=True):
        model = FuncBaggingClassifier(["svm", "bayes"]).set_fit_request(groups=True)
        scores = cross_val_score(model, X, Y, cv=GroupKFold(3), params={"groups": groups}, scoring="roc_auc")
        assert scores.min() > 0.6
        with pytest.raises(UserError, match="only one group"):
            cross_val_score(model, X, Y, cv=GroupKFold(2), params={"groups": groups % 2}, error_score="raise")


@pytest.mark.parametrize(
    ("settings", "rows", "y", "message"),
    [
        ({}, X, 0 * Y, "only one class"),
        ({}, X, np.arange(500) == 0, "too few examples"),
        ({}, np.where(X[3, 2] == X, np.nan, X), Y, "NaN or infinity in row 3, column 2"),
        ({"weighting": "secant"}, X, Y, "did you mean 'sec'"),
        ({"folds": 1}, X, Y, "2 or more"),
        ({"members": []}, X, Y, "no members"),
        ({"members": [SVC()]}, X, Y, "gives no probabilities"),
        ({"members": [torch.nn.Linear(6, 2)]}, X, Y, "softmax"),
        ({"members": [LogisticRegression().fit(X, Y + 1)]}, X, Y, "fitted on the classes"),
        ({"members": [make_member("network", batch_size=0)]}, X, Y, "cannot be trained"),
        ({"costs": {"1": 5}}, X, Y, "not a class"),
        ({"costs": [1, 2, 3]}, X, Y, "2 x 2"),
        ({"costs": [1, 0]}, X, Y, "higher cost"),
    ],
)
def test_bad_input_is_explained(settings, rows, y, message):
    with pytest.raises(UserError, match=message):
        FuncBaggingClassifier(**settings).fit(rows, y)


@pytest.mark.parametrize("module", [classifier, fusion])
def test_docstring_examples(module):
    result = doctest.testmod(module)
    assert result.attempted
    assert not result.failed


def test_importing_the_package_loads_no_heavy_library():
    code = (
        "import sys, benchmarks.papers.tables; sys.exit('torch' in sys.modules or 'sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
