"""Every table by the name that a plugin, a recipe or a stored file calls it."""

from collections.abc import Callable
from typing import Any

from captionlab.errors import UserError
from captionlab.tables import LAYOUTS, SUBJECTS, TASKS, TOKENIZERS, Table

TABLE_NAMES = (
    *("guidance", "mask", "sampler", "loss", "order", "schedule"),
    *("judge", "network", "tokenizer", "task", "layout", "subject"),
)


def register(table: str, name: str, function: Callable[..., Any], **traits: Any) -> None:
    """Add an entry to one of the tables, such as "sampler" or "guidance"."""
    table_named(table).add(name, function, **traits)


def table_named(name: str) -> Table[Any]:
    """One of `TABLE_NAMES`. Only that table is imported, since some need torch."""
    match name:
        case "guidance":
            from captionlab.models.guidance import RULES

            return RULES
        case "mask":
            from captionlab.models.masks import MASKS

            return MASKS
        case "sampler":
            from captionlab.models.diffusion.samplers import SAMPLERS

            return SAMPLERS
        case "loss":
            from captionlab.models.diffusion.loss import LOSSES

            return LOSSES
        case "order":
            from captionlab.models.diffusion.orders import ORDERS

            return ORDERS
        case "schedule":
            from captionlab.models.diffusion.schedules import SCHEDULES

            return SCHEDULES
        case "judge":
            from captionlab.evaluation.judges import JUDGES

            return JUDGES
        case "network":
            from captionlab.models.captioner import NETWORKS

            return NETWORKS
        case "tokenizer":
            return TOKENIZERS
        case "task":
            return TASKS
        case "layout":
            return LAYOUTS
        case "subject":
            return SUBJECTS
    raise UserError(f"The tables are {', '.join(TABLE_NAMES)}; there is no {name!r:.60}.")
