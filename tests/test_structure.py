"""What `docs/architecture.md` promises of the source, beyond the layers that import-linter holds."""

import ast
import re
import tomllib
from collections import Counter
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
SOURCES = [path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py")]
# What a library of ours needs for the part of it that we use, and does not require itself.
BEHIND_OTHERS = {"onnx": "torch's export", "python-multipart": "starlette's forms"}


def test_no_imports_run_in_a_circle():
    """Not even those within functions."""
    graph = grimp.build_graph("multimodal_avm", cache_dir=None)
    order = TopologicalSorter({module: graph.find_modules_directly_imported_by(module) for module in graph.modules})
    assert set(order.static_order()) == graph.modules


def test_no_two_classes_share_a_name():
    names = Counter(node.name for text in SOURCES for node in ast.walk(ast.parse(text)) if type(node) is ast.ClassDef)
    assert [name for name, count in names.items() if count > 1] == []


def test_every_dependency_is_imported():
    imported = {name for text in SOURCES for name in re.findall(r"^\s*(?:from|import) (\w+)", text, re.MULTILINE)}
    provided = packages_distributions()
    used = {canonicalize_name(library) for name in imported for library in provided.get(name, ())}
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {canonicalize_name(Requirement(line).name) for line in declared} - used == set(BEHIND_OTHERS)


def test_the_architecture_page_names_only_what_there_is():
    named = re.findall(r"`([A-Z]\w+(?:\.\w+)?)`", (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8"))
    source = "\n".join(SOURCES)
    assert len(named) > 20
    assert [name for name in named if not all(re.search(rf"\b{part}\b", source) for part in name.split("."))] == []
