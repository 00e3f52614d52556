"""Runs in a worker: compiles a call of the elements form or the runs form as the one access that it stands for.

These loop over their lanes as the addresses dictate, which no proof follows. `tests/pasted` tests them instead, so only
today's text counts. Any other copy is compiled like any helper.
"""

import ast
import builtins
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import triton
import triton.language as tl

from tileport.prove.accesses import CARRIED_BY
from tileport.support import parameters, support_templates

# A name that is taken gets a number.
_FORM = re.compile(r"_*(?P<name>_(?P<operation>load|gather|store|atomic_[a-z]+)_(elements|runs))[_\d]*")
_PACKAGES = {"tl": tl, "triton": triton}


def call_as_access(
    call: Callable[..., Any], generator: Any, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], *rest: Any
) -> Any:
    """Around Triton's `call_JitFunction`."""
    form = _FORM.fullmatch(function.__name__)
    if not form or form["name"] not in support_templates() or not is_copy(function, form["name"]):
        return call(generator, function, args, kwargs, *rest)
    semantic, builder, operation = generator.semantic, generator.builder, form["operation"].replace("gather", "load")
    # The real call must still compile.
    point, location, aside = builder.get_insertion_point(), builder.get_loc(), builder.create_block()
    builder.set_insertion_point_to_start(aside)
    call(generator, function, args, kwargs, *rest)
    aside.erase()
    builder.restore_insertion_point(point)
    builder.set_loc(location)

    bound = function.signature.bind(*args, **kwargs)
    bound.apply_defaults()
    given = {name: semantic.to_tensor(value) for name, value in bound.arguments.items()}
    if not _is_plain(operation, given["ptrs"], given["mask"]):
        return call(generator, function, args, kwargs, *rest)
    ptrs, given["mask"] = semantic.broadcast_impl_value(given.pop("ptrs"), given["mask"])
    element = ptrs.dtype.element_ty
    # A cast of its own bears the mark. Descriptors take bools as bytes, in every Triton.
    moved = ptrs.type.with_element_ty(tl.pointer_type(tl.int8 if element == tl.int1 else element))
    marked = tl.tensor(builder.create_bitcast(ptrs.handle, moved.to_ir(builder)), moved)
    marked.handle.set_attr(CARRIED_BY, builder.get_string_attr(form["name"]))
    if operation == "load":
        return semantic.cast(tl.load(marked, **given, _semantic=semantic), element)
    getattr(tl, operation)(marked, given["value"], mask=given["mask"], _semantic=semantic)
    return None


def _is_plain(operation: str, ptrs: Any, mask: Any) -> bool:
    """Whether the function does what the access does, for these types."""
    element = ptrs.dtype.element_ty
    if operation in ("atomic_min", "atomic_max") and element.is_floating():
        return False
    if operation in ("atomic_and", "atomic_or", "atomic_xor") and element == tl.int64:  # it crashes the card
        return False
    return bool(ptrs.type.is_block() and mask.dtype == tl.int1)


def is_copy(function: Any, name: str) -> bool:
    """Whether it is the support function of this name, with all that it calls. Docstrings and names may differ."""
    if not isinstance(function, triton.JITFunction) or function.noinline:
        return False
    copy, template = _bare(function.parse()), _bare(ast.parse(support_templates()[name]))
    stored = (node.id for node in ast.walk(template) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    own, scope, meanings = {*stored, *parameters(name)}, function.get_capture_scope(), set[tuple[str, str]]()
    for ours, theirs in zip(ast.walk(copy), ast.walk(template), strict=False):
        if isinstance(ours, ast.Name) and isinstance(theirs, ast.Name) and ours.id not in own:
            meanings.add((ours.id, theirs.id))
            ours.id = theirs.id

    def means(ours: str, theirs: str) -> bool:
        if theirs in _PACKAGES:
            return scope.get(ours) is _PACKAGES[theirs]
        if theirs in support_templates():
            return is_copy(scope.get(ours), theirs)
        return ours == theirs and scope.get(ours, getattr(builtins, ours, None)) is getattr(builtins, ours, None)

    return ast.dump(copy) == ast.dump(template) and all(means(*pair) for pair in meanings)


def _bare(module: Any) -> ast.AST:
    (function,) = module.body
    body = function.body[ast.get_docstring(function) is not None :]
    return ast.Module([function.args, *body], [])
