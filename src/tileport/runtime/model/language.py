"""What rewritten kernels call: `triton.language`, with the meaning that the compiler gives it."""

import ast
import builtins
import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import triton.language as tl
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import interpreter

from tileport.runtime.model import libdevice, reductions
from tileport.runtime.model.faults import current_place
from tileport.runtime.model.pipelines import Pipeline
from tileport.runtime.model.rewriting import rewrite
from tileport.runtime.model.semantic import Semantic
from tileport.runtime.patching import patch

SEMANTIC = Semantic(interpreter.interpreter_builder)


@functools.lru_cache(maxsize=4096)
def executable(function: Callable[..., Any]) -> Callable[..., Any]:
    return rewrite(function, sys.modules[__name__])


def plain(value: Any) -> Any:
    return value.value if type(value) is tl.constexpr else value


def boxed(value: Any) -> Any:
    """Compile-time values are held unwrapped, but a kernel may ask for their `.value`."""
    return value if hasattr(value, "value") else tl.constexpr(value)


def assigned(value: Any) -> Any:
    """A number becomes a run-time value when it is assigned."""
    value = plain(value)
    return SEMANTIC.to_tensor(value) if isinstance(value, (int, float)) else value


def unpacked(values: Any, count: int) -> Any:
    """The compiler ignores values beyond the last target."""
    return [assigned(value) for value in values][:count]


def truth(value: Any) -> bool:
    value = plain(getattr(value, "condition", value))  # `tl.condition` wraps that of a loop
    if not isinstance(value, tl.tensor):
        return bool(value)
    if value.handle.data.size != 1:
        raise reductions.BranchOnBlock("a condition must be a scalar")
    SEMANTIC.builder.pipeline.is_certain = False
    return bool(value.handle.data.item())


def negated(value: Any) -> Any:
    return SEMANTIC.not_(SEMANTIC.cast(value, tl.int1)) if isinstance(value, tl.tensor) else not value


def _logical(join: Callable[[Any, Any], Any], decisive: bool, *operands: Callable[[], Any]) -> Any:
    """Only a compile-time operand cuts the evaluation short. Run-time ones are joined lane by lane."""
    tensors = []
    for operand in operands:
        value = operand()
        if isinstance(value, tl.tensor):
            tensors.append(value)
        elif bool(value) is decisive:
            return value
    return functools.reduce(join, tensors) if tensors else value


both = functools.partial(_logical, SEMANTIC.logical_and, False)
either = functools.partial(_logical, SEMANTIC.logical_or, True)


def _bounds(arg1: Any, arg2: Any = None, step: Any = None, *_hints: Any, **_named_hints: Any) -> list[Any]:
    start, stop = (0, arg1) if arg2 is None else (arg1, arg2)
    return [start, stop, 1 if step is None else step]


def _loop(*arguments: Any, **named: Any) -> Iterator[Any]:
    bounds = [SEMANTIC.to_tensor(bound) for bound in _bounds(*arguments, **named)]
    dtype = functools.reduce(SEMANTIC.integer_promote_impl, (bound.dtype for bound in bounds))
    SEMANTIC.builder.pipeline.is_certain = False
    pipeline = SEMANTIC.builder.pipeline = Pipeline.of(plain(named.get("num_stages", (*arguments[3:], None)[0])))
    for index in range(*bounds):
        pipeline.begin_pass()
        yield SEMANTIC.scalar_constant(index, dtype)
    pipeline.is_certain = False


def _static_assert(cond: Any, msg: Any = "") -> None:
    if isinstance(plain(cond), tl.tensor):
        msg = f"{plain(msg)} (the condition is not known at compile time)".strip()
    elif cond:
        return
    raise CompileTimeAssertionFailure(None, ast.Pass(), f"{current_place()}: {plain(msg)}")


def _extreme(of_numbers: Callable[..., Any], of_tensors: Callable[..., Any], *values: Any) -> Any:
    if not any(isinstance(value, tl.tensor) for value in values):
        return of_numbers(*map(plain, values))
    return functools.reduce(functools.partial(of_tensors, _semantic=SEMANTIC), values)


_REPLACEMENTS: dict[Any, Callable[..., Any]] = {
    builtins.range: _loop,
    builtins.min: functools.partial(_extreme, min, tl.minimum),
    builtins.max: functools.partial(_extreme, max, tl.maximum),
    builtins.float: lambda value: float(plain(value)),
    tl.range: _loop,
    tl.static_range: lambda *arguments, **named: range(*_bounds(*arguments, **named)),
    tl.static_assert: _static_assert,
    tl.static_print: lambda *values, **options: None,
    tl.reduce: reductions.reduce,
    tl.associative_scan: reductions.associative_scan,
    **dict.fromkeys((tl.multiple_of, tl.max_contiguous, tl.max_constancy), lambda input, values: input),
}


def callee(function: Any) -> Any:
    """Look at the function itself, not at its name, so that `gather = tl.gather` works."""
    function = plain(function)
    if isinstance(function, interpreter.InterpretedFunction):
        return executable(function.fn)
    if function in _REPLACEMENTS:
        return _REPLACEMENTS[function]
    module = getattr(function, "__module__", None) or ""
    if module.startswith("triton.") and module.endswith(".libdevice"):
        return libdevice.implement(function.__name__)
    return functools.partial(function, _semantic=SEMANTIC) if tl.core.is_builtin(function) else function


def _with_semantic(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, _semantic: Any = None, **named: Any) -> Any:
        return method(*arguments, _semantic=SEMANTIC, **named)

    return call


def install_language(undo: ExitStack) -> None:
    for name, member in list(vars(tl.tensor).items()):
        if tl.core.is_builtin(member):
            patch(undo, tl.tensor, name, _with_semantic(member))
    patch(undo, tl.tensor, "__index__", lambda tensor: int(tensor.handle.data.item()))
    patch(undo, tl.tensor, "__str__", lambda tensor: str(tensor.handle.data))
    patch(undo, tl.tensor, "T", property(lambda tensor: SEMANTIC.permute(tensor, (1, 0))))
    patch(undo, tl.dtype, "to_ir", lambda dtype, builder: dtype)  # the IR's own integer types have no sign
    for owner in (tl.core, tl.tensor):
        patch(undo, owner, "reduce", reductions.reduce)
        patch(undo, owner, "associative_scan", reductions.associative_scan)
    patch(undo, interpreter.InterpretedFunction, "__call__", lambda self, *a, **k: executable(self.fn)(*a, **k))
