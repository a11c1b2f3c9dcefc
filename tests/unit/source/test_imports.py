"""What import-linter's contracts cannot say."""

import graphlib

import grimp


def test_no_modules_import_each_other():
    """Imports inside functions, and those for types alone, count too."""
    graph = grimp.build_graph("migrator", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len([*graphlib.TopologicalSorter(imports).static_order()]) == len(graph.modules) > 300
