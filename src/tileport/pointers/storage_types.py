"""The element type as a block pointer has it. A file that asks for it gets one small function, above its kernels."""

from tileport.ir import terms
from tileport.ir.operators import Ops
from tileport.ir.terms import Term
from tileport.pointers.support_functions import SupportFunction
from tileport.source.modules import Function

_NAME = "_storage_ty"
_BODY = "return tl.int8 if element_ty == tl.int1 else element_ty"
_DEFINITION = f'''\
@getattr(triton, "constexpr_function", lambda function: function)
def {_NAME}(element_ty):
\t"""A bool tensor is read and written as int8."""
\t{_BODY}
'''
STORAGE_TYPE = SupportFunction(_NAME, _DEFINITION)


def element_type(pointer: Term) -> Term:
    return terms.attribute(pointer, "dtype", "element_ty")


def storage_type(pointer: Term, function: Function) -> Term:
    plain = element_type(pointer)
    if STORAGE_TYPE.can_be_called_by(function):
        return terms.call(terms.Name(_NAME), plain)
    return terms.select(terms.Apply((plain, terms.Builtin("int1")), Ops.EQ), terms.Builtin("int8"), plain)
