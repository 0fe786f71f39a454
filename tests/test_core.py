"""The core works without birds, and the modules import one another in no circle."""

import json
import pkgutil
import sys
from graphlib import TopologicalSorter

import grimp
import pytest

import captionlab
from captionlab.cli import main
from captionlab.subjects import birds
from captionlab.tables import LAYOUTS, SUBJECTS, TASKS
from tests.made_up import make_dataset

SHORT = "train.steps=4 train.batch_size=4 train.warmup=1 data.min_count=1 model.width=16"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("shapes"), photos=12)


@pytest.fixture
def no_birds(own_tables, monkeypatch):
    """As if their package were deleted: it registers nothing, and any import of it fails."""
    del SUBJECTS.entries["birds"], SUBJECTS.entries["drawn-birds"], TASKS.entries["locator"]
    del LAYOUTS.entries["cub"], LAYOUTS.entries["drawn-birds"]
    inside = pkgutil.walk_packages(birds.__path__, f"{birds.__name__}.")
    for name in [birds.__name__, *(module.name for module in inside)]:
        monkeypatch.setitem(sys.modules, name, None)


@pytest.mark.parametrize("kind", ["diffusion", "autoregressive", "captionant"])
def test_the_core_trains_scores_and_captions_without_birds(kind, no_birds, data, tmp_path, capsys):
    run, recipe = tmp_path / "run", tmp_path / "recipe.toml"
    recipe.write_text(f'kind = "{kind}"\nsampling = {{steps = 4}}')
    assert (
        main(["train", str(recipe), f"--data={data}", f"--out={run}", "--set", *SHORT.split()]) == 0
    )
    capsys.readouterr()
    assert (
        main(
            ["evaluate", f"--data={data}", f"--model={run}", "--no-java", "--judge=none", "--json"]
        )
        == 0
    )
    scores = json.loads(capsys.readouterr().out)
    assert "bleu1" in scores and "facts" not in scores
    assert captionlab.load(run).caption(data / "shape-0.jpg", samples=2)


def test_no_import_goes_in_a_circle():
    """The contracts in pyproject.toml order the packages. This orders the modules inside them.

    An import for an annotation never runs. Algorithm 2 names `Run` so, which uses its equations.
    """
    graph = grimp.build_graph("captionlab", cache_dir=None, exclude_type_checking_imports=True)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100
