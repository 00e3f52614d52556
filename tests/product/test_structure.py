"""The imports flow one way, and only the packages that run kernels need torch or Triton."""

import ast
import functools
import re

from tests.support import ROOT
from tileport.diagnostics.rules import catalogue

PACKAGE = ROOT / "src" / "tileport"
HEAVY = {"torch", "triton", "numpy"}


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


def test_imports_flow_one_way():
    order = layers()
    assert sorted(order) == sorted({package for _, package, _ in modules()})
    upwards = [
        f"{file} imports {'.'.join(name)}"
        for file, package, tree in modules()
        for name in imports(tree)
        if name[0] == "tileport" and name[1:2] and name[1] in order[order.index(package) + 1 :]
    ]
    assert upwards == []


def test_only_runtime_and_ops_import_torch_or_triton():
    users = {package for _, package, tree in modules() if any(name[0] in HEAVY for name in imports(tree))}
    assert users == {"runtime", "ops"}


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
