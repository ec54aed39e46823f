"""The parity suite: every member under every fusion rule, against onnxruntime."""

from functools import cache

import numpy as np
import onnx
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from edge import Detector
from edge.core.model import Model
from firmware_bridge.errors import UserError
from training import FuncBaggingClassifier, export
from training.ensemble.fusion import WEIGHTINGS
from training.ensemble.registry import DEFAULT_MEMBERS, MEMBERS, SAMPLERS, make_member

SMALL = {"forest": {"n_estimators": 5}, "extra-trees": {"n_estimators": 5}, "network": {"epochs": 5}}
SMALL |= {"boosting": {"max_iter": 8}, "periodic-network": {"epochs": 5}}


@cache
def table(classes=2):
    """Rows to train on, to fuse on and to test on, with features of unlike scales."""
    shares = [0.75] if classes == 2 else None
    rows, y = make_classification(450, 5, n_informative=3, n_classes=classes, weights=shares, random_state=1)
    rows = (rows * [1, 1000, 0.001, 1, 5] + [0, 0, 0, 50, 0]).astype(np.float32)
    return [(rows[start::3], y[start::3]) for start in range(3)]


@cache
def every_member(classes):
    return {kind: make_member(kind, **SMALL.get(kind, {})).fit(*table(classes)[0]) for kind in MEMBERS}


def run(path, rows):
    return Model(path).run({"windows": rows[:, None]})


def assert_parity(model, path, rows):
    outputs = run(export(model, path), rows)
    for name, expected in zip(("scores", "probabilities", "weights"), model.explain(rows), strict=True):
        np.testing.assert_allclose(outputs[name], expected, atol=1e-3, err_msg=name)
    np.testing.assert_allclose(run(path, rows[7:8])["scores"], outputs["scores"][7:8], atol=1e-5)


@pytest.mark.parametrize(("classes", "calibrate"), [(2, True), (2, False), (3, True)])
@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_every_member_under_every_rule(weighting, classes, calibrate, tmp_path):
    model = FuncBaggingClassifier(every_member(classes), weighting=weighting, calibrate=calibrate, folds=2)
    assert_parity(model.fit(*table(classes)[1]), tmp_path / "model.onnx", table(classes)[2][0])


def test_the_fifteen_sampled_members(tmp_path):
    model = FuncBaggingClassifier(["c45", "bayes", "svm", "ripper", "logistic"], sampling=SAMPLERS, folds=2)
    assert_parity(model.fit(*table()[0]), tmp_path / "model.onnx", table()[2][0])
    assert len(set(Model(tmp_path / "model.onnx").card.members)) == 15


def test_members_from_scikit_learn_itself(tmp_path):
    svm = make_pipeline(StandardScaler(), CalibratedClassifierCV(SVC(), ensemble=False, cv=2))
    rows, y = table()[0]
    model = FuncBaggingClassifier(
        [svm, make_pipeline(StandardScaler(), KNeighborsClassifier())], folds=2
    ).fit(rows, np.where(y, "worn", "normal"))
    assert_parity(model, tmp_path / "model.onnx", table()[2][0])


@pytest.mark.parametrize("classes", [2, 3])
def test_every_shape_of_tree(classes, tmp_path):
    members = [
        GradientBoostingClassifier(n_estimators=3),
        AdaBoostClassifier(n_estimators=3),
        BaggingClassifier(n_estimators=3),
        DecisionTreeClassifier(max_depth=3),
        make_member("forest", n_estimators=6, min_impurity_decrease=0.07),  # some are a single leaf
        make_member("c45", min_samples_leaf=100),
    ]
    model = FuncBaggingClassifier(members, weighting="mean", calibrate=False).fit(*table(classes)[0])
    assert_parity(model, tmp_path / "model.onnx", table(classes)[2][0])


@pytest.mark.parametrize("offset", [0, 1e6])
def test_boosting_whose_splits_lie_on_or_next_to_values(offset, tmp_path):
    rows, y = load_breast_cancer(return_X_y=True)
    rows, plain = rows[:, :4] + offset, HistGradientBoostingClassifier(max_iter=10)
    members = [make_member("boosting", max_iter=10), plain, clone(plain).fit(rows, y)]
    members += [] if offset else [make_pipeline(StandardScaler(), plain)]
    model = FuncBaggingClassifier(members, weighting="mean", calibrate=False).fit(rows, y)
    assert_parity(model, tmp_path / "model.onnx", rows.astype(np.float32))


def test_neighbours_that_tie_are_chosen_alike(tmp_path):
    random = np.random.default_rng(0)
    rows, y = random.integers(4, size=(400, 3)).astype(np.float32), random.integers(2, size=400)
    model = FuncBaggingClassifier("knn", weighting="mean", calibrate=False).fit(rows[:200], y[:200])
    assert_parity(model, tmp_path / "model.onnx", rows[200:])


def test_a_pipeline_exports_with_its_transformers(tmp_path):
    steps = [SimpleImputer(), StandardScaler(), PCA(3), FuncBaggingClassifier(["c45", "logistic"], folds=2)]
    pipeline, rows = make_pipeline(*steps).fit(*table()[0]), table()[2][0].copy()
    rows[::5, 1] = np.nan
    scores = run(export(pipeline, tmp_path / "model.onnx"), rows)["scores"]
    np.testing.assert_allclose(scores, pipeline.predict_proba(rows), atol=1e-4)


def test_a_detector_alerts_on_the_rows_that_predict_picks(tmp_path):
    model, rows = FuncBaggingClassifier(["svm", "bayes"], costs={1: 5}).fit(*table()[0]), table()[2][0]
    detector = Detector(export(model, tmp_path / "model.onnx", channels=list("abcde")))
    assert detector.model.card.channels == tuple("abcde")
    assert [alert.t for row in rows for alert in detector.push(row)] == np.flatnonzero(
        model.predict(rows)
    ).tolist()


@pytest.mark.parametrize(
    ("usual", "rare", "event"),
    [
        ("normal", "leaking", None),
        ("Healthy", "worn", None),
        ("walk", "fall", None),
        ("no", "yes", None),
        (False, True, None),
        (0.0, 1.0, None),
        (1, -1, -1),
        (1, 0, 0),
        ("sound", "cracked", "cracked"),
    ],
)
def test_the_event_raises_the_alert_wherever_its_name_sorts(usual, rare, event, tmp_path):
    (rows, y), new = table()[0], table()[2][0]
    model = FuncBaggingClassifier("bayes", costs={rare: 5}).fit(rows, np.where(y, rare, usual))
    detector = Detector(export(model, tmp_path / "model.onnx", event=event))
    assert detector.model.card.classes == (str(usual), str(rare))
    assert [alert.t for alert in detector.push(new)] == np.flatnonzero(model.predict(new) == rare).tolist()


@pytest.mark.parametrize("labels", [("sound", "cracked"), (1, -1), (1, 2), ("ok", "normal")])
def test_export_asks_for_the_event_when_the_labels_do_not_tell(labels, tmp_path):
    rows, y = table()[0]
    model = FuncBaggingClassifier("bayes").fit(rows, np.where(y, *labels))
    with pytest.raises(UserError, match=f"do not say which class is the event.*event={labels[1]!r}"):
        export(model, tmp_path / "model.onnx")
    with pytest.raises(UserError, match="'other' is not a class"):
        export(model, tmp_path / "model.onnx", event="other")


def test_with_more_classes_a_detector_names_the_cheapest(tmp_path):
    model, rows = FuncBaggingClassifier("bayes", costs={2: 9}).fit(*table(3)[0]), table(3)[2][0]
    readings = Detector(export(model, tmp_path / "model.onnx"), every_window=True).push(rows)
    assert [int(reading.label) for reading in readings] == model.predict(rows).tolist()


def holds_a_row(path, rows):
    """Whether a matrix in the file holds a row, as it is or standardised, softened and scaled by column."""
    scaled = StandardScaler().fit_transform(rows)
    arrays = [onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer]
    scales = [1, *(each for each in arrays if each.shape in [(1,), rows.shape[1:]])]
    stored = [side for each in arrays if each.ndim == 2 for side in (each, each.T)]
    points = np.vstack(
        [side * factor for side in stored if side.shape[1] == rows.shape[1] for factor in (1, -0.5)]
    )
    forms = [form * scale for form in (rows, scaled, 2 * np.arcsinh(scaled / 2)) for scale in scales]
    return any(cdist(points, form).min() < 0.01 * np.median(pdist(form)) for form in forms)


@pytest.mark.parametrize(("members", "leaks"), [("svm", True), ("knn", True), (DEFAULT_MEMBERS, False)])
def test_the_default_model_file_holds_no_training_row(members, leaks, tmp_path):
    rows, y = make_classification(200, 9, n_informative=6, n_redundant=0, weights=[0.9], random_state=0)
    model = FuncBaggingClassifier(members, weighting="mean", calibrate=False).fit(rows, y)
    assert holds_a_row(export(model, tmp_path / "model.onnx"), rows) == leaks


def test_feature_names_become_channels(tmp_path):
    frame = pytest.importorskip("pandas").DataFrame(table()[0][0], columns=list("vwxyz"))
    model = FuncBaggingClassifier("bayes").fit(frame, table()[0][1])
    assert Model(export(model, tmp_path / "model.onnx")).card.channels == tuple("vwxyz")


def test_what_cannot_be_exported_is_explained(tmp_path):
    with pytest.raises(NotFittedError):
        export(FuncBaggingClassifier(), tmp_path / "model.onnx")
    with pytest.raises(UserError, match="make it a member"):
        export(every_member(2)["forest"], tmp_path / "model.onnx")
    with pytest.raises(UserError, match="its own name"):
        export(FuncBaggingClassifier("bayes").fit(*table()[0]), tmp_path / "model.onnx", channels=["a"])


@pytest.mark.parametrize("part", [0, slice(0)])
def test_examples_that_are_no_table_are_explained(part, tmp_path):
    rows, y = table()[0]
    with pytest.raises(UserError, match="not a table of rows"):
        export(FuncBaggingClassifier("bayes").fit(rows, y), tmp_path / "model.onnx", examples=rows[part])
