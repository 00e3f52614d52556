"""The element type as a block pointer has it. A file that asks for it gets one small function, above its kernels."""

import ast
from collections.abc import Sequence

from tileport.ir import terms
from tileport.ir.operators import Ops
from tileport.ir.terms import Term
from tileport.source.edits import Splice
from tileport.source.modules import External, Function

_NAME = "_storage_ty"
_BODY = "return tl.int8 if element_ty == tl.int1 else element_ty"
_DEFINITION = f'''\
@getattr(triton, "constexpr_function", lambda function: function)
def {_NAME}(element_ty):
\t"""A bool tensor is read and written as int8."""
\t{_BODY}
'''


def element_type(pointer: Term) -> Term:
    return terms.attribute(pointer, "dtype", "element_ty")


def storage_type(pointer: Term, function: Function) -> Term:
    plain = element_type(pointer)
    if _can_call_it(function):
        return terms.call(terms.Name(_NAME), plain)
    return terms.select(terms.Apply((plain, terms.Builtin("int1")), Ops.EQ), terms.Builtin("int8"), plain)


def definition_for(rewritten: Sequence[tuple[Function, str]]) -> list[Splice]:
    """Given the new texts of one module's functions. Nothing if none calls it, or an earlier run has defined it."""
    callers = [function for function, text in rewritten if _NAME in text and _NAME not in function.module.source.text]
    if not callers:
        return []
    first = min(callers, key=lambda function: function.node.lineno)
    source = first.module.source
    start = source.start_of_definition(first.node)
    return [(start, start, _DEFINITION.replace("\t", source.indent_unit(first.node)) + "\n\n")]


def _can_call_it(function: Function) -> bool:
    """It needs the real Triton when the file is imported: not a library's stand-in, nor one under `if` or `try`."""
    module, body = function.module, function.module.source.tree.body
    if function.node not in body or module.resolve(["tl"]) != (External("triton.language"),):
        return False
    if _NAME in module.source.text:
        return [module.source.segment(one).endswith(_BODY) for one in module.bindings.get(_NAME, [])] == [True]
    imports = [one for one in body[: body.index(function.node)] if isinstance(one, ast.Import)]
    return module.resolve(["triton"]) == (External("triton"),) and module.bindings["triton"][0] in imports
