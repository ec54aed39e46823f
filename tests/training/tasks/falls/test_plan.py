from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from edge import Detector
from edge.core.model import Model
from firmware_bridge.errors import UserError
from firmware_bridge.signals import WRIST, Block
from firmware_bridge.simulated.wristband import IMPACT, simulate
from tests.training.samples import DAY, FALL, recording, run, wristbands
from training.datasets.recording import Span
from training.datasets.wrist import DAILY_LIFE
from training.pipeline.counting import Timeline
from training.pipeline.plan import make_plan
from training.pipeline.recipe import MemberRecipe, load_recipe
from training.pipeline.task import Goal
from training.pipeline.thresholds import Sweep
from training.pipeline.windows import Windows
from training.tasks.falls import FallTask

TASK, RECIPE = FallTask(Goal(WRIST, frozenset(["fall"]), "fall")), load_recipe("wrist-fall")
SPAN = Span(0, 13, "fall", 5 + IMPACT)
NETWORKS = """
folds = 2
members = [
    {kind = "impact", name = "narrow", settings = {max_steps = 50, mixup = 0.2, before = 2}},
    {kind = "impact", name = "wide", settings = {max_steps = 50, gyroscope = true}},
]
augment = {event_copies = 3, copies = 1, splices = 0.1, simulated = 0.2}
"""


@pytest.fixture(scope="module")
def plan():
    return make_plan(TASK, RECIPE, [recording(simulate(FALL), [SPAN])])


@pytest.mark.parametrize("seconds_after", [0.5, 1.5, 6])
def test_a_fall_is_learned_however_soon_its_recording_ends(plan, seconds_after):
    block = simulate(FALL)
    windows = plan.windows([recording(block.rows(block.t < SPAN.impact + seconds_after), [SPAN])])
    hardest = np.linalg.norm(windows["impact"][:, :3, plan.card.gate.start], axis=1).argmax()
    assert windows.y[hardest] == 1


@pytest.mark.parametrize(("afterwards", "still"), [("lying", True), ("walking", False)])
def test_a_window_notes_whether_the_wrist_then_stays_still(plan, afterwards, still):
    windows = plan.windows([recording(simulate([*FALL, (afterwards, 40)]), [SPAN])])
    assert set(windows["still"][windows.y == 1]) == {still}


@pytest.mark.parametrize("share_still", [0, 0.1, 0.9])
def test_doubts_and_first_alerts_share_one_budget_for_daily_life(plan, share_still):
    random, days, count = np.random.default_rng(0), 20, 20_000
    life = recording(Block(np.zeros((2, 6)), np.array([0.0, days * 86_400])), activity=DAILY_LIFE)
    life = replace(life, seconds=life.end)
    score, still = random.random(count), random.random(count) < share_still
    arrays = {"scores": np.column_stack([1 - score, score]), "still": still}
    windows = Windows(np.zeros(count, int), np.linspace(0, life.end, count), np.zeros(count, int), arrays)
    for name, level in plan.levels(Sweep(Timeline(TASK, plan.card, [life]), windows)).items():
        budget, doubtful = days * RECIPE.alarm.of(name)[DAILY_LIFE], level.doubtful or level.threshold
        assert 0.5 * budget < ((score >= level.threshold) | ((score >= doubtful) & still)).sum() <= budget
        assert (score >= doubtful).sum() <= 6 * budget
        assert level.doubtful or share_still == 0.9


def test_some_member_has_to_work_without_a_gyroscope():
    recipe = structs.replace(RECIPE, members=(MemberRecipe(kind="impact", settings={"gyroscope": True}),))
    with pytest.raises(UserError, match="every member needs a gyroscope"):
        make_plan(TASK, recipe, [recording(simulate(FALL), [SPAN])])


@pytest.mark.parametrize("without", ["S[01]_*", "*"])
def test_it_learns_from_bands_with_and_without_a_gyroscope(tmp_path, without):
    data, out = wristbands(tmp_path / "data"), tmp_path / "model.onnx"
    for path in data.glob(f"*/{without}.csv"):
        path.write_text("\n".join(",".join(line.split(",")[:4]) for line in path.read_text().splitlines()))
    (tmp_path / "recipe.toml").write_text(NETWORKS)
    run("train", data, "--out", out, "--recipe", tmp_path / "recipe.toml")
    samples, t = simulate(DAY + FALL, seed=99)
    for axes, heard in ((6, without != "*"), (3, False)):
        (alert,) = Detector(Model(out)).push(np.where(np.arange(6) < axes, samples, np.nan), t)
        assert [vote.weight > 0 for vote in alert.members] == [True, heard]
