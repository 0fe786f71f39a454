"""The core knows no subject, and its modules import one another in no circle."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import captionlab

PACKAGE = Path(captionlab.__file__).parent
CORE = ("data", "vision", "models", "train", "evaluation")
BIRD_WORDS = re.compile(
    r"bird|beak|plumage|feather|locator|species|(?<![a-z])(?:cub|wings?|crown|belly)(?![a-z])", re.I
)
# These read stored configs and recipes that say `birds`.
READERS = {"data/migrations.py", "train/recipe.py"}


def test_only_the_readers_of_stored_files_name_birds():
    files = [path for package in CORE for path in (PACKAGE / package).rglob("*.py")]
    naming = {
        path.relative_to(PACKAGE).as_posix()
        for path in (*files, PACKAGE / "subject.py", PACKAGE / "tables.py")
        if BIRD_WORDS.search(path.read_text("utf-8"))
    }
    assert naming == READERS


def test_no_import_goes_in_a_circle():
    """The contracts in pyproject.toml order the packages. This orders the modules inside them.

    An import for an annotation never runs. Algorithm 2 names `Run` so, which uses its equations.
    """
    graph = grimp.build_graph("captionlab", cache_dir=None, exclude_type_checking_imports=True)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100
