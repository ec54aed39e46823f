import msgspec
import numpy as np
import onnx
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from edge.core.card import PROBE_KEY, Card, Probe, State
from edge.core.model import Model
from firmware_bridge.errors import UserError
from training.ensemble.folds import fit_out_of_fold
from training.ensemble.fusion import fit_fusion
from training.ensemble.member import Member
from training.ensemble.registry import make_member
from training.graph import run_front, write_model

WINDOWS = np.random.default_rng(0).normal(size=(120, 10, 2)).astype(np.float32)
EXAMPLES = {"windows": WINDOWS, "state": np.zeros((120, 2), np.float32)}
Y = (WINDOWS[:, :, 0].mean(1) > 0).astype(int)
CARD = Card(
    name="test",
    signal="custom",
    channels=("a", "b"),
    units=("", ""),
    rate=10,
    window=10,
    hop=5,
    classes=("low", "high"),
    members=("boosting", "network"),
    fusion="auto",
    state=State(2, "mean"),
)


class Features(torch.nn.Module):
    def forward(self, windows, state):
        return {"features": windows.mean(1) - state, "series": windows.transpose(1, 2), "state": state}


class AcrossRows(Features):
    def forward(self, windows, state):
        return super().forward(windows - windows.mean(0), state)


class Adapt(torch.nn.Module):
    def forward(self, views, scores):
        return {"next_state": views["state"] + 0.1 * views["features"] * scores[:, :1]}


class Unfaithful(LogisticRegression):
    def for_export(self):
        return LogisticRegression().fit(WINDOWS.mean(1), 1 - Y)


class UnknownToSkl2onnx(LogisticRegression):
    pass


class Unwritten(LogisticRegression):
    def for_export(self):
        raise NotImplementedError


def train():
    members = [
        Member("boosting", make_member("boosting", max_iter=10)),
        Member("network", make_member("network", epochs=3), "series"),
    ]
    members, unseen = fit_out_of_fold(members, run_front(Features(), **EXAMPLES), Y, folds=2)
    return {"front": Features(), "members": members, "fusion": fit_fusion(unseen, Y), "back": Adapt()}


@pytest.fixture(scope="module")
def parts():
    return train()


@pytest.fixture(scope="module")
def path(parts, tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model") / "model.onnx", CARD, examples=EXAMPLES, **parts)


def test_the_device_loads_it_and_carries_the_state(path):
    model = Model(path)
    outputs = model.run(EXAMPLES)
    assert model.card == CARD
    assert (outputs["scores"].argmax(1) == Y).mean() > 0.95
    np.testing.assert_allclose(
        outputs["next_state"], 0.1 * WINDOWS.mean(1) * outputs["scores"][:, :1], atol=1e-6
    )


def test_the_same_seed_gives_the_same_bytes(path, tmp_path):
    assert (
        write_model(tmp_path / "again.onnx", CARD, examples=EXAMPLES, **train()).read_bytes()
        == path.read_bytes()
    )


def test_the_file_is_valid_pinned_and_names_no_source(path):
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    assert model.ir_version == 10
    assert {each.domain: each.version for each in model.opset_import} == {"": 20, "ai.onnx.ml": 5}
    assert not any(word in path.read_bytes() for word in (b".py", b"site-packages", b"training", b"torch"))


def test_the_probe_holds_no_example(path):
    notes = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    probe = msgspec.json.decode(notes[PROBE_KEY], type=Probe)
    assert not np.isin(probe.inputs["windows"].array, WINDOWS).any()
    assert np.ptp(probe.outputs["scores"].array[:, 1]) > 0.5


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Unfaithful(), "other probabilities as a graph"),
        (UnknownToSkl2onnx(), "no ONNX form"),
        (Unwritten(), "no ONNX form"),
    ],
)
def test_a_member_that_does_not_export_truly_leaves_the_old_file(parts, tmp_path, estimator, message):
    (old := tmp_path / "model.onnx").write_bytes(b"old")
    members = [Member("odd", estimator.fit(WINDOWS.mean(1), Y)), parts["members"][1]]
    with pytest.raises(UserError, match=f"'odd'.*{message}"):
        write_model(old, CARD, examples=EXAMPLES, **parts | {"members": members})
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_a_front_that_mixes_rows_is_refused(parts, tmp_path):
    with pytest.raises(UserError, match="depend on its batch"):
        write_model(tmp_path / "model.onnx", CARD, examples=EXAMPLES, **parts | {"front": AcrossRows()})


def test_an_unwritable_path_is_explained(parts, path):
    with pytest.raises(UserError, match="cannot write"):
        write_model(path / "inside.onnx", CARD, examples=EXAMPLES, **parts)
