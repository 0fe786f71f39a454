"""Every table by the name that a plugin, a recipe or a stored file calls it."""

from collections.abc import Callable
from typing import Any

from captionlab.errors import UserError
from captionlab.tables import LAYOUTS, SUBJECTS, TASKS, TOKENIZERS, Table


def register(table: str, name: str, function: Callable[..., Any], **traits: Any) -> None:
    """Add an entry to one of the tables, such as "sampler" or "guidance"."""
    table_named(table).add(name, function, **traits)


def table_named(name: str) -> Table[Any]:
    tables = all_tables()
    if name not in tables:
        raise UserError(f"The tables are {', '.join(tables)}; there is no {name!r:.60}.")
    return tables[name]


def all_tables() -> dict[str, Table[Any]]:
    """They are imported here, since some need torch and `import captionlab` should not wait."""
    from captionlab.evaluation.judges import JUDGES
    from captionlab.models.captioner import NETWORKS
    from captionlab.models.diffusion.loss import LOSSES
    from captionlab.models.diffusion.orders import ORDERS
    from captionlab.models.diffusion.samplers import SAMPLERS
    from captionlab.models.diffusion.schedules import SCHEDULES
    from captionlab.models.guidance import RULES
    from captionlab.models.masks import MASKS

    return {
        "guidance": RULES,
        "mask": MASKS,
        "sampler": SAMPLERS,
        "loss": LOSSES,
        "order": ORDERS,
        "schedule": SCHEDULES,
        "judge": JUDGES,
        "network": NETWORKS,
        "tokenizer": TOKENIZERS,
        "task": TASKS,
        "layout": LAYOUTS,
        "subject": SUBJECTS,
    }
