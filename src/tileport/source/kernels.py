"""Finding the `@triton.jit` functions of a module, and telling kernels from helpers."""

import ast
import re
import unicodedata
from collections.abc import Iterator, Sequence

from tileport.source.graphs import reachable
from tileport.source.modules import TL, External, Function, Module
from tileport.source.nodes import child_blocks, global_statements
from tileport.source.operations import DESCRIPTOR_METHODS, POINTER_API


def jit_functions(module: Module) -> list[Function]:
    """Every function that `triton.jit` decorates or is called on, however deeply nested, in the order of the file."""
    if "jit" not in module.source.text:
        return []
    functions = (Function(module, node) for node in _definitions(module.source.tree.body))
    return [function for function in functions if function.jit_decorator is not None]


def entry_functions(module: Module) -> list[Function]:
    """The `@triton.jit` functions that no other one of the module calls, or that are launched too."""
    functions = jit_functions(module)
    called = {call.func.id for function in functions for call in function.calls if isinstance(call.func, ast.Name)}
    has_helpers = any(function.launch_name in called for function in functions)
    text = unicodedata.normalize("NFKC", module.source.text) if has_helpers else ""  # as Python reads names
    launched = set(re.findall(r"\b(\w+)[ \t]*\[", text))
    return [one for one in functions if one.launch_name not in called or one.launch_name in launched]


def find_kernels(module: Module) -> list[Function]:
    """The functions that are launched and touch memory. A helper is ported as part of each kernel that calls it."""

    def returns_a_value(function: Function) -> bool:
        return any(isinstance(node, ast.Return) and node.value for node in global_statements(function.node.body))

    return [one for one in entry_functions(module) if not returns_a_value(one) and touches_memory(one)]


def qualified_name(function: Function) -> str:
    """With the class whose body defines it, if one does."""
    classes = (one for one in global_statements(function.module.source.tree.body) if isinstance(one, ast.ClassDef))
    return ".".join([*(one.name for one in classes if function.node in global_statements(one.body)), function.name])


def has_switch(kernel: Function) -> bool:
    """Whether `migrate --to both` has given it a second arm. A name that is taken gets a number."""
    callees = (decorator.func for decorator in kernel.decorators if isinstance(decorator, ast.Call))
    return any(re.fullmatch(r"with_descriptors(_\d+)?", ast.unparse(callee)) for callee in callees)


def calls(node: ast.AST) -> Iterator[ast.Call]:
    """The calls in a function's body, or anywhere in another node."""
    for root in node.body if isinstance(node, ast.FunctionDef) else [node]:
        yield from (inner for inner in ast.walk(root) if isinstance(inner, ast.Call))


def with_helpers(function: Function) -> list[Function]:
    """The function, and each one that it calls, however indirectly."""
    return reachable([function], lambda one: (x for call in one.calls for x in one.module.functions_named(call.func)))


def touches_memory(function: Function) -> bool:
    def does_itself(one: Function) -> bool:
        return any(_is_access(one.module, call) for call in one.calls)

    return does_itself(function) or any(map(does_itself, with_helpers(function)[1:]))


def call_touches_memory(module: Module, call: ast.Call) -> bool:
    """Whether a call loads, stores or handles a block pointer, itself or in a helper. Descriptor methods count."""
    return _is_access(module, call) or any(map(touches_memory, module.functions_named(call.func)))


def _is_access(module: Module, call: ast.Call) -> bool:
    meanings = module.resolve_node(call.func)
    if not meanings:
        return isinstance(call.func, ast.Attribute) and call.func.attr in (*POINTER_API, *DESCRIPTOR_METHODS)
    return any(isinstance(meaning, External) and meaning.name.removeprefix(TL) in POINTER_API for meaning in meanings)


def _definitions(block: Sequence[ast.stmt]) -> Iterator[ast.FunctionDef]:
    for statement in block:
        if isinstance(statement, ast.FunctionDef):
            yield statement
        for child in child_blocks(statement):
            yield from _definitions(child)
