import pytest

from firmware_bridge.errors import UserError
from firmware_bridge.signals import BATTERY
from training.ensemble.fusion import WEIGHTINGS
from training.pipeline.recipe import load_recipe
from training.pipeline.task import Goal
from training.tasks import task_for


def load(tmp_path, text):
    (tmp_path / "recipe.toml").write_text(text)
    return load_recipe("wrist-fall", tmp_path / "recipe.toml")


@pytest.mark.parametrize("fusion", WEIGHTINGS)
def test_a_file_changes_only_what_it_names(tmp_path, fusion):
    recipe, usual = load(tmp_path, f'fusion = "{fusion}"\n[alarm]\nconfirm = 2'), load_recipe("wrist-fall")
    assert (recipe.fusion, recipe.alarm.confirm) == (fusion, 2)
    assert (recipe.members, recipe.alarm.budgets) == (usual.members, usual.alarm.budgets)


def test_a_file_that_only_switches_to_channels_gets_members_that_suit_them(tmp_path):
    assert load(tmp_path, 'features = "channels"').members == load_recipe("general").members
    assert [each.kind for each in load(tmp_path, 'features = "channels"\nmembers = ["knn"]').members] == [
        "knn"
    ]


def test_a_file_may_have_levels_of_its_own(tmp_path):
    recipe = load(tmp_path, "[alarm]\nbudgets = {quiet = 0.05, normal = 0.2}\nfloors = {quiet = 0.9}")
    assert list(recipe.alarm.budgets) == ["quiet", "normal"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fussion = 'mean'", "did you mean 'fusion'"),
        ("[alarm]\nbudget = 1", "did you mean 'budgets'"),
        ("[alarm]\nbudgets = {quiet = 1}", "unknown default sensitivity"),
        ("[alarm]\nfloors = {stict = 0.9}", "did you mean 'strict'"),
        ("[alarm]\nbudgets_for.'daily life' = {norml = 1}", "did you mean 'normal'"),
        ("folds = 1", "folds: expected"),
        ("members = []", "members: expected"),
        ("alarm = 3", "alarm: expected"),
        ("folds = ", "is not valid TOML"),
    ],
)
def test_a_slip_is_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize("key", ["simulated_packs", "tested_packs"])
def test_a_number_of_simulated_packs_needs_them_among_the_data(tmp_path, key):
    def load_for(options):
        task = task_for(Goal(BATTERY, normal_only=True, options=options))
        return load_recipe(task.recipe, tmp_path / "recipe.toml", task.recipe_type, task.useless_keys)

    (tmp_path / "recipe.toml").write_text(f"{key} = 16\ncalibrate = false")
    assert getattr(load_for({"simulated": True}), key) == 16
    with pytest.raises(UserError, match=f"{key} does nothing"):
        load_for({})
