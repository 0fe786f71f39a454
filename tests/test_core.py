"""The modules import one another in no circle."""

from graphlib import TopologicalSorter

import grimp


def test_no_import_goes_in_a_circle():
    """The contracts in pyproject.toml order the packages. This orders the modules inside them.

    An import for an annotation never runs. Algorithm 2 names `Run` so, which uses its equations.
    """
    graph = grimp.build_graph("captionlab", cache_dir=None, exclude_type_checking_imports=True)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100
