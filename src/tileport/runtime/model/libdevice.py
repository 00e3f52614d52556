"""libdevice, which the interpreter lacks. Results are rounded from float64, so they may differ from the card's."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.runtime import interpreter

from tileport.runtime.model.bounds import follow
from tileport.runtime.model.formats import Array, handle_of, values_of


def _special(name: str) -> Callable[[Array], Array]:
    return lambda x: getattr(torch.special, name)(torch.from_numpy(x.copy())).numpy()


def _round_away(x: Array) -> Any:
    return np.trunc(x + np.copysign(0.5, x))


_SAME_IN_NUMPY = (
    "abs floor ceil trunc rint sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh hypot "
    "copysign fmod add isnan isinf signbit"
)
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _SAME_IN_NUMPY.split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{name: _special(name) for name in ("erf", "erfc", "erfcx", "erfinv")},
    "lgamma": _special("gammaln"),
    "normcdf": _special("ndtr"),
    "normcdfinv": _special("ndtri"),
    "cyl_bessel_i0": _special("i0"),
    "cyl_bessel_i1": _special("i1"),
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "divide": np.divide,
    "pow": np.power,
    "rcp": np.reciprocal,
    "nearbyint": np.rint,
    "llrint": np.rint,
    "float2int": np.rint,
    "round": _round_away,
    "llround": _round_away,
    "finitef": np.isfinite,
    "isfinited": np.isfinite,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "exp10": lambda x: 10.0**x,
    "fma": lambda x, y, z: x * y + z,
    "fdim": lambda x, y: np.maximum(x - y, 0),
    "ldexp": lambda x, exponent: x * 2.0**exponent,
    "saturatef": lambda x: np.clip(x, 0, 1),
    "sinpi": lambda x: np.sin(math.pi * x),
    "cospi": lambda x: np.cos(math.pi * x),
    "popc": np.vectorize(lambda x: int(x).bit_count()),
    "ffs": np.vectorize(lambda x: (int(x) & -int(x)).bit_length()),
}
_RESULT_TYPES = {
    **dict.fromkeys(("isnan", "isinf", "finitef", "isfinited"), tl.int1),
    **dict.fromkeys(("signbit", "popc", "ffs", "float2int"), tl.int32),
    **dict.fromkeys(("llrint", "llround"), tl.int64),
}


def implement(name: str) -> Callable[..., Any]:
    plain = re.sub(r"^fast_(\w+)f$|^(\w+)_rn$", r"\1\2", name)
    if plain not in _FUNCTIONS:
        raise NotImplementedError(f"the model does not implement libdevice.{name}")

    def compute(*handles: Any) -> Any:
        operands = list(map(values_of, handles))
        if plain in ("popc", "ffs"):
            operands = [operands[0].view(f"u{operands[0].itemsize}")]
        elif handles[0].dtype.is_floating():
            operands = [operand.astype(np.float64) for operand in operands]
        return handle_of(_FUNCTIONS[plain](*operands), _RESULT_TYPES.get(plain, handles[0].dtype))

    def call(*arguments: Any) -> Any:
        tensors = [interpreter.interpreter_semantic.to_tensor(argument) for argument in arguments]
        result = follow(compute, *(tensor.handle for tensor in tensors))
        is_block = any(tensor.type.is_block() for tensor in tensors)
        return tl.tensor(result, tl.block_type(result.dtype, list(result.data.shape)) if is_block else result.dtype)

    return call
