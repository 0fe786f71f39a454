"""What a run records of the plugins that it used."""

import hashlib
from typing import Any

from captionlab.registry import table_named
from captionlab.tables import PLUGINS
from captionlab.train.recipe import Recipe

# The recipe key that names an entry of each table.
KEYS = {
    "kind": ("network", "task"),
    "data.subject": ("subject",),
    "model.loss": ("loss",),
    "model.schedule": ("schedule",),
    **{f"sampling.{key}": (key,) for key in ("sampler", "guidance", "mask", "order", "schedule")},
}


def plugins_of(recipe: Recipe) -> dict[str, Any]:
    """The files that were loaded, and the entries that the recipe names and that do not ship."""
    values = recipe.flat()
    named = [(table, values.get(key)) for key, tables in KEYS.items() for table in tables]
    named += [("mask", name) for name in recipe.masking.masks]
    added = (pair for pair in named if pair[1] in table_named(pair[0]).added())
    return {
        "files": [
            {"path": str(path), "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
            for path in PLUGINS
        ],
        "entries": [{"table": table, "name": name} for table, name in dict.fromkeys(added)],
    }
