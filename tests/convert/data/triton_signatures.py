"""Print the installed Triton's minor version, and the parameters of its functions and of its tensors' methods."""

import inspect
import json

import triton
import triton.language as tl


def parameters(function):
    found = inspect.signature(getattr(function, "fn", function)).parameters.values()
    public = (p for p in found if not p.name.startswith("_") and p.kind is not p.VAR_KEYWORD)
    return ["*" * (p.kind is p.VAR_POSITIONAL) + p.name for p in public]


def described(namespace):
    # Types that kernels are annotated with or handed, and what only the compiler calls.
    left_out = {"PropagateNan", "const", "constexpr_type", "str_to_ty", "tensor", "tuple_type"}
    left_out |= {"tensor_descriptor", "tensor_descriptor_type"}
    public = {name: value for name, value in vars(namespace).items() if not name.startswith("_") and callable(value)}
    return {name: parameters(value) for name, value in public.items() if name not in left_out}


print(json.dumps([int(triton.__version__.split(".")[1]), described(tl), described(tl.tensor)]))
