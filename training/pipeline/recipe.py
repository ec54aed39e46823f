"""A recipe: everything that decides what model `edgefuse train` makes from given recordings."""

from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from edge.core.card import Severity
from firmware_bridge.errors import UserError, unknown
from firmware_bridge.settings import convert_settings, read_toml

BUILT_IN = Path(__file__).parent.parent / "recipes"
LONGEST_KIND = 40  # characters in the name of an alert

Positive = Annotated[float, Meta(gt=0, le=1e9)]
Count = Annotated[int, Meta(ge=0, le=200)]


class MemberRecipe(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    kind: str
    name: str = ""
    view: str = ""  # which of the features it reads, if not the usual ones for its kind
    sampling: str = "original"
    settings: dict[str, Any] = {}


class Augment(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How many copies of each wrist recording to make, as if from another device and person."""

    event_copies: Count = 0
    copies: Count = 0
    splices: Annotated[float, Meta(ge=0, le=1)] = 0.0  # as a share of the normal windows
    simulated: Annotated[float, Meta(ge=0, le=1)] = 0.0  # falls, and dropped bands, as a share of the falls


class Levels(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The sensitivity levels, as budgets of false alarms in the task's own period."""

    budgets: Annotated[dict[str, Positive], Meta(min_length=1)]
    budgets_for: dict[str, dict[str, Positive]] = {}  # other budgets, for a kind of data
    floors: dict[str, Annotated[float, Meta(ge=0, lt=1)]] = {}  # the least threshold of a level
    default: str = "normal"

    def __post_init__(self) -> None:
        if self.default not in self.budgets:
            raise unknown("default sensitivity", self.default, self.budgets)

    def of(self, level: str) -> dict[str, float]:
        """A level's budget for each kind of data."""
        others = {kind: budgets[level] for kind, budgets in self.budgets_for.items() if level in budgets}
        return {"": self.budgets[level]} | others


class Alarm(Levels, frozen=True, kw_only=True):
    kind: Annotated[str, Meta(pattern=r"^[\w-]*$", max_length=LONGEST_KIND)] = ""  # or the event's label
    severity: Severity = "critical"
    confirm: Annotated[int, Meta(ge=1, le=100)] = 1
    holdoff: Positive = 10.0


class Recipe(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str = ""
    description: str = ""
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    folds: Annotated[int, Meta(ge=2, le=50)] = 5
    split: Literal["group", "source"] = "group"  # what is never divided between folds
    most_rows: Annotated[int, Meta(ge=100)] = 100_000  # that members learn from
    features: str
    members: Annotated[tuple[MemberRecipe, ...], Meta(min_length=1, max_length=32)]
    fusion: str = "auto"
    calibrate: bool = True
    costs: dict[str, Positive] = {}  # what a mistake on each class weighs
    alarm: Levels


class WindowRecipe(Recipe, frozen=True, kw_only=True):
    """For a signal that comes at a fixed rate."""

    rate: Annotated[float, Meta(gt=0, le=10_000)] | None = None
    window: Positive | None = None  # seconds
    hop: Positive | None = None
    augment: Augment = Augment()
    alarm: Alarm


def load_recipe(
    base: str,
    changes: str | Path | None = None,
    shape: type[Recipe] = WindowRecipe,
    useless_keys: Callable[[Recipe], Iterable[tuple[str, str]]] = lambda _: (),
) -> Recipe:
    """A built-in recipe, with the keys of a file over it. `changes` may name another built-in one.

    The file may hold none of the `useless_keys`, though it may inherit them.
    """
    if changes in [path.stem for path in BUILT_IN.glob("*.toml")]:
        base, changes = str(changes), None
    settings = read_toml(BUILT_IN / f"{base}.toml")
    given = read_toml(Path(changes)) if changes else {}
    if settings["features"] == "impact" and given.get("features") == "channels":
        settings["members"] = read_toml(BUILT_IN / "general.toml")["members"]  # its own read only impacts
    for key, value in given.items():
        both_tables = isinstance(value, dict) and isinstance(settings.get(key), dict)
        settings[key] = settings[key] | value if both_tables else value
    members = settings["members"] if isinstance(settings["members"], list) else []
    settings["members"] = [{"kind": each} if isinstance(each, str) else each for each in members]
    recipe = convert_settings(settings, shape, changes)
    given_keys = {*given, *(f"augment.{key}" for key in given.get("augment", ()))}
    for key, when in useless_keys(recipe):
        if key in given_keys:
            raise UserError(f"{changes}: {key} does nothing {when}; remove it")
    # Only the file's own tables are checked, since it may replace the levels that the built-in ones name.
    alarm = given.get("alarm", {})
    for level in chain(alarm.get("floors", ()), *alarm.get("budgets_for", {}).values()):
        if level not in recipe.alarm.budgets:
            raise unknown("sensitivity in the recipe", level, recipe.alarm.budgets)
    return recipe
