import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from training.ensemble.fusion import WEIGHTINGS, fit_fusion

RANDOM = np.random.default_rng(0)
EVIDENCE = RANDOM.normal(-1, 2, 3000)  # the true log odds
Y = (RANDOM.random(3000) < expit(EVIDENCE)).astype(int)
NOISE = RANDOM.normal(size=3000)


def members(*logits):
    p = expit(np.column_stack(logits))
    return np.stack([1 - p, p], -1)


def test_calibration_undoes_overconfidence_and_a_shifted_prior():
    said = members(2 * EVIDENCE, EVIDENCE + 2)
    calibrated = fit_fusion(said, Y, weighting="mean").predict(said)[1]
    assert np.abs(calibrated[..., 1] - expit(EVIDENCE)[:, None]).mean(0).max() < 0.02


def test_auto_is_not_taken_over_by_a_confident_fool():
    said = members(EVIDENCE, 10 * NOISE)
    paper = fit_fusion(said, Y, weighting="fractional", calibrate=False).predict(said)[0]
    scores, _, weights = fit_fusion(said, Y).predict(said)
    assert roc_auc_score(Y, paper[:, 1]) < 0.7
    assert roc_auc_score(Y, scores[:, 1]) > roc_auc_score(Y, EVIDENCE) - 0.005
    assert weights[:, 0].mean() > 0.9


def test_the_learned_curve_rises_at_both_ends_when_confidence_is_earned():
    knows = NOISE > 0  # each member knows half of the rows, and is near 0.5 on the rest
    said = members(np.where(knows, EVIDENCE, 0.1 * NOISE), np.where(knows, 0.1 * NOISE, EVIDENCE))
    rule = fit_fusion(said, Y, weighting="learned", calibrate=False).rule
    low, middle, high = rule.curve(torch.tensor([0.1, 0.5, 0.9], dtype=torch.float64))
    assert min(low, high) > 3 * middle


def test_fixed_weights_stop_at_nine_to_one():
    said = members(EVIDENCE, NOISE)
    weights = fit_fusion(said, Y, weighting="fixed", calibrate=False).predict(said)[2]
    assert weights[0] == pytest.approx([0.9, 0.1])


def test_row_weights_move_the_prior():
    said = members(EVIDENCE)
    scores = fit_fusion(said, Y, sample_weight=np.where(Y, np.e, 1)).predict(said)[0]
    assert np.abs(scores[:, 1] - expit(EVIDENCE + 1)).mean() < 0.02


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_members_that_are_always_certain_give_proper_scores(weighting):
    said = members(np.where(Y, np.inf, -np.inf), np.where(NOISE > 0, np.inf, -np.inf))[:200]
    scores, _, weights = fit_fusion(said, Y[:200], weighting=weighting).predict(said)
    np.testing.assert_allclose([scores.sum(1), weights.sum(1)], 1)
    assert roc_auc_score(Y[:200], scores[:, 1]) > 0.99
