"""Finding the `@triton.jit` functions of a module, and telling kernels from helpers."""

import ast
import re
from collections.abc import Iterator, Sequence

from tileport.source.modules import TL, External, Function, Module, child_blocks, global_statements

ATOMICS = frozenset(f"atomic_{kind}" for kind in ("add", "and", "cas", "max", "min", "or", "xchg", "xor"))
MEMORY_OPERATIONS = ATOMICS | {"load", "store"}
POINTER_API = MEMORY_OPERATIONS | {"make_block_ptr", "advance"}


def jit_functions(module: Module) -> list[Function]:
    """Every `@triton.jit` function, however deeply it is nested, in the order of the file."""
    if "jit" not in module.source.text:
        return []
    functions = (Function(module, node) for node in _definitions(module.source.tree.body) if node.decorator_list)
    return [function for function in functions if function.jit_decorator is not None]


def find_kernels(module: Module) -> list[Function]:
    """The functions that are launched and touch memory. A helper is ported as part of each kernel that calls it."""
    functions = jit_functions(module)
    called = {
        call.func.id for function in functions for call in calls(function.node) if isinstance(call.func, ast.Name)
    }

    def is_launched(function: Function) -> bool:
        if any(isinstance(node, ast.Return) and node.value for node in global_statements(function.node.body)):
            return False
        return function.name not in called or bool(re.search(rf"\b{function.name}\[", module.source.text))

    return [function for function in functions if is_launched(function) and touches_memory(function)]


def calls(node: ast.AST) -> Iterator[ast.Call]:
    """The calls in a function's body, or anywhere in another node."""
    for root in node.body if isinstance(node, ast.FunctionDef) else [node]:
        yield from (inner for inner in ast.walk(root) if isinstance(inner, ast.Call))


def touches_memory(function: Function, seen: frozenset[Function] = frozenset()) -> bool:
    if function in seen:
        return False
    return any(call_touches_memory(function.module, call, seen | {function}) for call in calls(function.node))


def call_touches_memory(module: Module, call: ast.Call, seen: frozenset[Function] = frozenset()) -> bool:
    """Whether a call loads, stores or handles a block pointer, itself or in a helper. Descriptor methods count."""
    meanings = module.resolve_node(call.func)
    if not meanings:
        return isinstance(call.func, ast.Attribute) and call.func.attr in POINTER_API | {"gather", "scatter"}
    return any(
        (isinstance(meaning, External) and meaning.name.removeprefix(TL) in POINTER_API)
        or (isinstance(meaning, Function) and touches_memory(meaning, seen))
        for meaning in meanings
    )


def _definitions(block: Sequence[ast.stmt]) -> Iterator[ast.FunctionDef]:
    for statement in block:
        if isinstance(statement, ast.FunctionDef):
            yield statement
        for child in child_blocks(statement):
            yield from _definitions(child)
