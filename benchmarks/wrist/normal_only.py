"""One-class models that never see a fall, on WEDA's falls, beside an isolation forest.

python -m benchmarks.wrist.normal_only
"""

from msgspec import structs
from sklearn.metrics import roc_auc_score

from benchmarks.wrist.common import TASK, WEDA, read, row
from training.pipeline.fitting import Training
from training.pipeline.recipe import MemberRecipe, load_recipe
from training.pipeline.report.summary import headline
from training.pipeline.windows import UNCLEAR
from training.tasks import task_for


def main() -> None:
    recordings, recipe = read(WEDA), load_recipe("normal-only")
    row(["members", "window AUC", "normal", "sensitive"])
    for members in (recipe.members, (MemberRecipe(kind="isolation"),)):
        chosen = structs.replace(recipe, members=members)
        trial = Training(task_for(TASK.goal._replace(normal_only=True)), chosen, recordings).validate()
        clear = trial.windows.take(trial.windows.y != UNCLEAR)
        auc = roc_auc_score(clear.y, clear["scores"][:, 1])
        results = (headline(trial.result(level)) for level in ("normal", "sensitive"))
        row([", ".join(trial.card.members), f"{auc:.3f}", *results])


if __name__ == "__main__":
    main()
