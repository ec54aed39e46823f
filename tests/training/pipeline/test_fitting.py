from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from edge.core.model import Model
from tests.training.samples import PUMP, pump, recording
from training.datasets.recording import Span
from training.ensemble.folds import fit_members
from training.ensemble.fusion import WEIGHTINGS
from training.ensemble.registry import MEMBERS, SAMPLERS
from training.pipeline.fitting import Training
from training.pipeline.recipe import MemberRecipe, load_recipe
from training.pipeline.task import Goal
from training.tasks import task_for

KNOCKS = (15, 40, 65)
PUMPS = [
    recording(pump(seed, 80, knocks=KNOCKS), [Span(at, at + 3, "knock") for at in KNOCKS], f"pump{seed}")
    for seed in range(3)
]
TWO = [MemberRecipe(kind="logistic"), MemberRecipe(kind="bayes")]


def fitted(members, recordings=PUMPS, **changes):
    recipe = structs.replace(load_recipe("general"), name="pump", members=tuple(members), **changes)
    return Training(task_for(Goal(PUMP, frozenset(["knock"]), "knock")), recipe, recordings)


def test_a_groups_labels_have_no_say_in_its_own_scores():
    wrong = replace(PUMPS[0], spans=tuple(Span(at + 12, at + 15, "knock") for at in KNOCKS))
    true, false = (
        fitted(TWO, [each, *PUMPS[1:]], calibrate=False).held_out_scores("mean") for each in (PUMPS[0], wrong)
    )
    own = true.recording == 0
    assert np.array_equal(true["scores"][own], false["scores"][own])
    assert not np.allclose(true["scores"][~own], false["scores"][~own])


def test_a_groups_scores_have_no_say_in_its_own_threshold(monkeypatch):
    training, swept = fitted(TWO), []
    choose = training.plan.levels
    monkeypatch.setattr(training.plan, "levels", lambda sweep: swept.append(sweep) or choose(sweep))
    before = [training.fusion_and_levels(fold)[1]["normal"].threshold for fold in range(3)]
    assert [set(sweep.windows.recording) for sweep in swept] == [{1, 2}, {0, 2}, {0, 1}]
    assert [sweep.hours[fold] for fold, sweep in enumerate(swept)] == [0, 0, 0]

    own = training.scored.recording == 0
    training.scored["raw"][own] = np.random.default_rng(0).dirichlet([1, 1], (own.sum(), 2))
    after = [training.fusion_and_levels(fold)[1]["normal"].threshold for fold in range(3)]
    assert [old == new for old, new in zip(before, after, strict=True)] == [True, False, False]


def test_the_folds_model_files_give_the_scores_that_thresholds_were_chosen_on(tmp_path):
    training = fitted([MemberRecipe(kind="logistic"), MemberRecipe(kind="forest")])
    trial = training.validate(tmp_path)
    assert trial.windows["scores"] == pytest.approx(training.held_out_scores("auto")["scores"], abs=1e-4)
    assert Model(tmp_path / "fold-1.onnx").card.policy.levels == training.fusion_and_levels(0)[1]
    assert {"auto", *trial.other_fusions} == set(WEIGHTINGS)


def test_members_learn_from_a_bounded_sample_that_keeps_the_events(monkeypatch):
    seen = []
    monkeypatch.setattr(
        "training.pipeline.fitting.fit_members",
        lambda *given: seen.append(given[2]) or fit_members(*given),
    )
    training = fitted(TWO, most_rows=100)
    assert len(seen[-1]) == 100 < len(training.scored)
    assert (seen[-1] == 1).sum() == (training.scored.y == 1).sum()


def test_each_data_set_with_events_is_a_fold_and_other_people_are_shared_out():
    sets = [replace(each, source=each.group) for each in PUMPS[:2]]
    quiet = [recording(pump(9 + number, 30), group=f"quiet{number}", source="quiet") for number in range(2)]
    folds = fitted(TWO, [*sets, *quiet], split="source").folds.parts
    assert [[part.recording.group for part in fold] for fold in folds] == [
        ["pump0", "quiet0"],
        ["pump1", "quiet1"],
    ]


def test_every_member_and_sampler_can_be_chosen(tmp_path):
    members = [
        MemberRecipe(kind=kind, sampling=SAMPLERS[index % 3], settings={"epochs": 3} if index < 3 else {})
        for index, kind in enumerate(dict.fromkeys(["network", "cnn", "gru", *MEMBERS]))
    ]
    trial = fitted(members, PUMPS[:2], costs={"knock": 2}).validate(tmp_path)
    assert trial.matchings[trial.level].found.all()
    assert len(trial.card.members) == len(MEMBERS) + 2
