"""What a kernel's source says about how it is launched."""

import ast
import functools

from tileport.analysis.descriptors import DescriptorTrace
from tileport.analysis.statements import trace_kernel
from tileport.analysis.usage import ingredients, reaches
from tileport.diagnostics.messages import Refusal
from tileport.harness.jobs import FormFile
from tileport.harness.kernels import function_of
from tileport.ir.atoms import Kind, Param, is_defined, is_op
from tileport.ir.operators import Ops
from tileport.ir.trace import Frame
from tileport.source.kernels import with_helpers


@functools.cache
def tile_sizes(form: FormFile) -> list[str]:
    """The parameters that scale a program's number, and so go into the grid. All, if the kernel cannot be read."""
    function = function_of(form)
    try:
        trace = trace_kernel(function, DescriptorTrace(Frame(function)))
    except Refusal:
        return [parameter.arg for parameter in function.parameters]
    polys = (poly for reach in reaches(trace) for poly in (reach.offset, *(index for index, _ in reach.limits)))
    terms = [ingredients([term]) for poly in dict.fromkeys(polys) for term in poly.summands()]
    # A chunk's number may come from a table that the program's number indexes.
    terms = [term for term in terms if any(is_op(atom, Ops.PROGRAM_ID) or is_defined(atom, Kind.LOAD) for atom in term)]
    return [atom.name for term in terms for atom in term if isinstance(atom, Param)]


@functools.cache
def passes_by_itself(form: FormFile, parameter: str, position: int) -> bool:
    """Whether the kernel's file launches it, and with this argument."""
    function = function_of(form)
    return any(
        len(call.args) > position or any(keyword.arg in (parameter, None) for keyword in call.keywords)
        for call in ast.walk(function.module.source.tree)
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Subscript)
        if ast.unparse(call.func.value).rpartition(".")[2] == function.node.name
    )


@functools.cache
def makes_descriptors(form: FormFile) -> bool:
    """Whether it or a helper makes one on the device, which takes an allocator."""
    calls = (call for function in with_helpers(function_of(form)) for call in function.calls)
    return any("make_tensor_descriptor" in ast.unparse(call.func) for call in calls)
