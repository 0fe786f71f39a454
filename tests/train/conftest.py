"""Drawn shapes, and a run on them that other runs are compared with. No test changes either."""

import pytest

from tests.made_up import make_dataset
from tests.quick_runs import quick


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("shapes"))


@pytest.fixture(scope="session")
def unbroken(shapes, tmp_path_factory):
    return quick(shapes, tmp_path_factory.mktemp("unbroken"))
