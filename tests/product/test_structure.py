"""The imports flow one way, with no circle, and only the packages that run kernels need torch or Triton."""

import ast
import functools
import graphlib
import re

import pytest

from tests.support import ROOT
from tileport.diagnostics.rules import catalogue

PACKAGE = ROOT / "src" / "tileport"
HEAVY = {"torch", "triton", "numpy"}
COMMANDS = {"intrinsics", "verify", "prove", "bench", "tune", "explain", "lint"}


def layers():
    """The manual's table of packages is the rule: each may import only those above it."""
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    return re.findall(r"^\| `(\w+)` \|", page.partition("\n## ")[0], re.MULTILINE)


@functools.cache
def modules():
    """Each file, with its package and its syntax tree."""
    files = (file for file in PACKAGE.rglob("*.py") if file not in (PACKAGE / "__init__.py", PACKAGE / "__main__.py"))
    return [
        (name := file.relative_to(PACKAGE), name.parts[0].removesuffix(".py"), ast.parse(file.read_bytes()))
        for file in files
    ]


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@functools.cache
def import_graph():
    """The modules that each module imports, be it inside a function or only for type checking."""
    trees = {".".join(file.with_suffix("").parts).removesuffix(".__init__"): tree for file, _, tree in modules()}

    def module_of(name):
        return next((found for end in range(len(name), 1, -1) if (found := ".".join(name[1:end])) in trees), None)

    return {
        module: {module_of(name) for name in imports(tree) if name[0] == "tileport"} - {module, None}
        for module, tree in trees.items()
    }


def imports_between_packages(is_wrong):
    edges = ((module, other) for module, others in import_graph().items() for other in others)
    packages = ((edge, *(name.partition(".")[0] for name in edge)) for edge in edges)
    return sorted(
        " imports ".join(edge) for edge, ours, theirs in packages if ours != theirs and is_wrong(ours, theirs)
    )


def test_imports_flow_one_way():
    order = layers()
    assert sorted(order) == sorted({package for _, package, _ in modules()})
    assert imports_between_packages(lambda ours, theirs: order.index(theirs) > order.index(ours)) == []


def test_no_command_imports_another():
    assert imports_between_packages(lambda ours, theirs: {ours, theirs} <= COMMANDS) == []


def test_no_modules_import_one_another_in_a_circle():
    try:
        graphlib.TopologicalSorter(import_graph()).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_only_what_runs_kernels_or_is_run_as_one_imports_torch_or_triton():
    users = {package for _, package, tree in modules() if any(name[0] in HEAVY for name in imports(tree))}
    assert users <= {"support", "runtime", "harness", "prove", "explain", "ascend", "ops"}


def test_no_package_reaches_for_what_another_keeps_private():
    def is_private(name):
        return name.startswith("_") and not name.endswith("__")

    def private_methods(definition):
        return {node.name for node in definition.body if isinstance(node, ast.FunctionDef) and is_private(node.name)}

    classes = {
        (*file.with_suffix("").parts, node.name): node
        for file, _, tree in modules()
        for node in tree.body
        if isinstance(node, ast.ClassDef)
    }
    breaches = []
    for file, package, tree in modules():
        foreign = [tuple(name[1:]) for name in imports(tree) if name[0] == "tileport" and name[1:2] != [package]]
        breaches += [f"{file} imports {'.'.join(name)}" for name in foreign if any(map(is_private, name))]
        bases = {name[-1]: classes[name] for name in foreign if name in classes}
        for node in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
            for base in (bases[base.id] for base in node.bases if getattr(base, "id", None) in bases):
                breaches += [f"{file} overrides {name}" for name in private_methods(node) & private_methods(base)]
    assert breaches == []


def test_each_rule_is_in_the_catalogue_under_a_code_of_its_own():
    calls = [(file, node) for file, _, tree in modules() for node in ast.walk(tree) if isinstance(node, ast.Call)]
    rules = [(file, call) for file, call in calls if getattr(call.func, "id", None) == "Rule"]
    assert {file.parent.as_posix() for file, _ in rules} == {"diagnostics/rules"}
    assert sorted(call.args[0].value for _, call in rules) == list(catalogue())
