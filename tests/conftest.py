import os
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # Two test processes run at once.
DATA = Path(os.environ.get("CAPTIONLAB_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")


def pytest_collection_modifyitems(items):
    """The browser's files are the longest. Started first, they leave neither process idle."""
    items.sort(key=lambda item: item.path.parent.name != "ui")


def data_folder(name):
    if not (DATA / name).is_dir():
        pytest.skip(f"needs the {name} dataset: set CAPTIONLAB_TEST_DATA to its parent folder")
    return DATA / name


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's feature cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAPTIONLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def own_tables():
    """What a test registers is gone after it."""
    from captionlab import registry, tables
    from captionlab.evaluation.metrics import names

    with ExitStack() as stack:
        entries = [table.entries for table in registry.all_tables().values()]
        for mapping in (*entries, names.METRICS, names.JUDGE_METRICS, names.JUDGE_LABELS):
            stack.enter_context(mock.patch.dict(mapping))
        stack.callback(tables.PLUGINS.clear)
        yield


@pytest.fixture(scope="session")
def birds():
    return data_folder("birds")


@pytest.fixture(scope="session")
def birds_whole():
    return data_folder("birds-whole")


@pytest.fixture(scope="session")
def clipscore_example():
    return data_folder("clipscore-example")


@pytest.fixture(scope="session")
def clipscore_photos():
    """The example's two photos as Pillow 8.4 decodes them, saved as PNG."""
    return data_folder("clipscore-2021")
