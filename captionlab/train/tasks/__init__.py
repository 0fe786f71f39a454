"""One module for each kind of thing that can be trained."""

from captionlab.data.migrations import with_named_styles
from captionlab.errors import UserError
from captionlab.models.captioner import NETWORKS, network_class
from captionlab.models.network import LEARNT
from captionlab.models.settings import Settings
from captionlab.tables import TASKS
from captionlab.train.recipe import Recipe
from captionlab.train.task import Task
from captionlab.train.tasks.captioner import CaptionerTask


def task_class(kind: str) -> type[Task]:
    """Look a recipe's kind up in `NETWORKS` and `TASKS`."""
    if kind in NETWORKS:
        return CaptionerTask
    if kind not in TASKS:
        raise UserError(
            f"A recipe's kind is one of {', '.join([*NETWORKS, *TASKS])}, not {kind!r}. "
            "If a plugin adds it, load that with --plugin FILE."
        )
    return TASKS.subclass(kind, Task)


def resolve(recipe: Recipe) -> Recipe:
    """Check the tables that depend on the kind, and write out their defaults."""
    if recipe.kind not in NETWORKS:
        config = task_class(recipe.kind).Config.parse(recipe.model, "model.")
        return recipe.replace(model=config.model_dump(mode="json"))
    Settings.parse(recipe.sampling, "sampling.")
    config = network_class(recipe.kind).Config.parse(with_named_styles(recipe.model), "model.")
    # A model that starts from another takes its shape from there.
    learnt = set(LEARNT - recipe.model.keys())
    model = config.model_dump(mode="json", exclude=learnt, exclude_unset=bool(recipe.init))
    return recipe.replace(model=model)
