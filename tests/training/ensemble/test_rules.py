import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from firmware_bridge.errors import UserError
from training import fuse
from training.ensemble import rules
from training.ensemble.fusion import UNTRAINED

PAPER = {
    "tan": lambda x: np.abs(np.tan((x - 0.5) * np.pi)),
    "sec": lambda x: 1 / np.cos((x - 0.5) * np.pi),
    "fractional": lambda x: 1 / (x * (1 - x)),
    "mean": np.ones_like,
}


@pytest.mark.parametrize("name", PAPER)
def test_curves_are_the_papers_equations(name):
    p = np.random.default_rng(0).uniform(0.001, 0.999, (500, 3))
    weights = PAPER[name](p)
    np.testing.assert_allclose(fuse(p, name), (weights * p).sum(1) / weights.sum(1), atol=1e-6)


@pytest.mark.parametrize("name", UNTRAINED)
def test_certain_members_that_disagree_cancel(name):
    assert fuse([[0, 1], [0, 0], [1, 1], [0.5, 0.5]], name) == pytest.approx([0.5, 0, 1, 0.5])


@pytest.mark.parametrize("name", ["tan", "sec", "fractional"])
def test_a_certain_member_is_heavy_but_can_be_outweighed(name):
    assert 0 < fuse([[0, 0.9]], name)[0] < 0.01
    assert fuse([[0, 0.9999, 0.9999]], name)[0] == pytest.approx(2 / 3, abs=1e-3)


def test_under_tan_a_member_at_one_half_has_no_say():
    assert fuse([[0.5, 0.6]], "tan") == pytest.approx([0.6])


def test_voting_counts_heads_and_splits_ties():
    assert fuse([[0.51, 0.51, 0.0], [0.5, 0.9, 0.9]], "vote") == pytest.approx([2 / 3, 5 / 6])


@given(arrays(np.float32, (4, 3), elements=st.floats(0, 1, width=32)), st.sampled_from(list(PAPER)))
def test_float32_stays_among_the_members_and_close_to_float64(p, name):
    scores, weights = rules.Curve(name)(torch.tensor(np.stack([1 - p, p], -1)))
    assert weights.sum(1).numpy() == pytest.approx(1, abs=1e-6)
    assert (p.min(1) - 1e-6 <= scores[:, 1].numpy()).all()
    assert (scores[:, 1].numpy() <= p.max(1) + 1e-6).all()
    np.testing.assert_allclose(scores[:, 1], fuse(p, name), atol=1e-3)


def test_with_more_classes_a_member_with_no_idea_weighs_least():
    p = [[[1 / 3, 1 / 3, 1 / 3], [0.1, 0.1, 0.8]]]
    np.testing.assert_allclose(fuse(p, "tan"), [[0.1, 0.1, 0.8]], atol=1e-6)
    assert fuse(p, "mean")[0, 2] < fuse(p, "fractional")[0, 2] < 0.8


@pytest.mark.parametrize("blend", [-1e6, 0, 1e6])
def test_learned_weights_cannot_sum_to_zero(blend):
    rule = rules.Learned(seed=0).requires_grad_(False)
    rule.blend.fill_(blend)
    scores, weights = rule(torch.tensor([[[1.0, 0], [0, 1]], [[0.3, 0.7], [0.7, 0.3]]]))
    assert scores.isfinite().all()
    assert (weights > 0).all()
    assert weights.sum(1).tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("probabilities", "name", "message"),
    [
        ([[0.2, np.nan]], "mean", "NaN"),
        ([[0.2, 1.5]], "mean", "outside 0 to 1"),
        ([0.2, 0.5], "mean", "rows by members"),
        ([[0.2, 0.5]], "fractonal", "did you mean 'fractional'"),
        ([[0.2, 0.5]], "learned", "has to be fitted"),
    ],
)
def test_bad_input_is_explained(probabilities, name, message):
    with pytest.raises(UserError, match=message):
        fuse(probabilities, name)


def test_a_forests_rounding_error_is_forgiven():
    assert fuse([[-1.2e-7, 0]], "sec") == pytest.approx([0])
