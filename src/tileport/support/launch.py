"""Host code that runs a port's check, and gives it descriptors and scratch memory, at each launch."""

from collections.abc import Callable, Iterable
from typing import Any

import triton

from tileport.support.checks import _CannotRun

Named = dict[str, Any]
Values = tuple[Any, ...]
Check = Callable[..., None]
Describer = Callable[..., Named]


def _before_launch(check: Check, describe: Describer = lambda **_arguments: {}) -> Callable[[Any], Any]:
    """Check each launch of a kernel, and give it the descriptors that the host builds."""

    def attach(kernel: Any) -> Any:
        kernel.port_launcher = _Launcher(kernel, check, describe)
        kernel.run = kernel.port_launcher.run
        return _OutsideTorchCompile(kernel)

    return attach


class _Launcher:
    """A launch like an earlier one needs no check, and goes straight to what was compiled. No tensor is kept."""

    def __init__(self, kernel: Any, check: Check, describe: Describer) -> None:
        import inspect

        self.kernel, self.check, self.describe = kernel, check, describe
        self.known: dict[Values, Values] = {}
        self.earlier_run = vars(kernel).get("run")  # it may choose launch options
        self.names, parameters = kernel.arg_names, inspect.signature(kernel.fn).parameters.values()
        self.defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        read = {*inspect.signature(check).parameters, *inspect.signature(describe).parameters}
        self.unread = {p.name for p in getattr(kernel, "params", ()) if not p.is_constexpr and p.name not in read}
        source = inspect.getsource(check) + inspect.getsource(describe)
        methods = {"storage_offset": "storage_offset", "span": "element_size"}
        self.asks = [method for helper, method in methods.items() if f"_{helper}" in source]  # of each tensor

    def run(self, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        values = [*args, *kwargs.values()]
        before, after = triton.knobs.runtime.launch_enter_hook, triton.knobs.runtime.launch_exit_hook
        is_watched = self.kernel.pre_run_hooks or getattr(before, "calls", before) or getattr(after, "calls", after)
        key = self.key(args, kwargs, values) if self.known and not warmup and not is_watched else ()
        known = self.known.get(key)
        if known is None:
            return self.run_anew(args, kwargs, grid, warmup, key)
        compiled, launch, defaults, in_order, added = known
        values = [*in_order(values + defaults)]
        x, y, z = (*(grid(dict(zip(self.names, values, strict=False))) if callable(grid) else grid), 1, 1)[:3]
        for value, position in added:
            values += [value] if position is None else value.again(values[position])
        if scratch := compiled.metadata.global_scratch_size:
            if x * y * z * compiled.metadata.num_ctas * scratch > 2**31:
                return self.run_anew(args, kwargs, grid, warmup, key)
            _supply_allocator()
        stream = triton.runtime.driver.active.get_current_stream(key[0])
        launch(x, y, z, stream, compiled.function, compiled.packed_metadata, None, None, None, *values)
        return compiled

    def run_anew(self, args: Values, kwargs: Named, grid: Any, warmup: bool, key: Values) -> Any:
        given = self.prepare(args, kwargs)
        added = self.describe(**self.defaults | given)
        run = self.earlier_run or type(self.kernel).run.__get__(self.kernel)
        kwargs_of_port = kwargs | self.bind(added, given) | {"grid": grid, "warmup": warmup}
        compiled = run(*args, **kwargs_of_port) if warmup else _run_through_triton(run, args, kwargs_of_port)
        # Other back ends specialise a kernel on more than the key holds.
        if compiled is not None and not warmup and compiled.metadata.target.backend == "cuda":
            self.remember(key or self.key(args, kwargs, given.values()), compiled, [*given], added)
        return compiled

    def prepare(self, args: Values, kwargs: Named) -> Named:
        given = dict(zip(self.names, args, strict=False), **kwargs)
        self.check(**self.defaults | given)
        _supply_allocator()
        return given

    def bind(self, added: Named, given: Named) -> Named:
        return {name: value(given[value.name]) if callable(value) else value for name, value in added.items()}

    def remember(self, key: Values, compiled: Any, given: list[str], added: Named) -> None:
        import operator

        names = [name for name in self.names if name not in added]
        if [*names, *added] != self.names:  # someone has moved a parameter
            return
        order = [*map([*given, *self.defaults].index, names)]
        in_order = operator.itemgetter(*order) if len(order) > 1 else lambda values: [values[order[0]]]
        layouts = [value for value in added.values() if callable(value)]
        launch = layouts[0].launcher(compiled, layouts) if layouts else compiled.run
        last = [(value, names.index(value.name) if callable(value) else None) for value in added.values()]
        self.known = self.known if len(self.known) < 4096 else {}
        self.known[key] = compiled, launch, [*self.defaults.values()], in_order, last

    def key(self, args: Values, keywords: Named, values: Iterable[Any]) -> Values:
        """All that a check, a descriptor's layout or the compiler can depend on."""
        knobs, device, unread = triton.knobs, triton.runtime.driver.active.get_current_device(), self.unread
        kinds = [
            value if value is None or (type(value) is int and name not in unread) else self.kind(value, name in unread)
            for name, value in zip([*self.names[: len(args)], *keywords], values, strict=True)
        ]
        return device, knobs.runtime.debug, knobs.compilation.instrumentation_mode, *keywords, *kinds

    def kind(self, value: Any, is_unread: bool = False) -> object:
        if hasattr(value, "data_ptr"):
            answers = self.asks and [getattr(getattr(value, "base", value), method)() for method in self.asks]
            return value.dtype, value.data_ptr() % 16, value.shape, value.stride(), *answers
        if is_unread and type(value) is int:  # a seed, say: only what Triton specialises on
            return value == 1, value % 16 == 0, -(2**31) <= value < 2**31, -(2**63) <= value < 2**63
        if is_unread and type(value) is float:
            return float
        if isinstance(value, tuple):
            return type(value), *map(self.kind, value)
        return (type(value), value) if value.__hash__ else object()


class _OutsideTorchCompile(triton.runtime.Heuristics):  # type: ignore[misc]
    """Inductor would skip the check, and does not see every descriptor write. So a launch breaks the graph."""

    def __init__(self, kernel: Any) -> None:
        import functools

        import torch

        def break_graph(_arguments: Named) -> None:  # torch.compile runs the heuristics under an autotuner by itself
            if torch.compiler.is_compiling():
                torch._dynamo.graph_break()

        # The name shows in the error that `wrap_triton` ends in.
        super().__init__(kernel, kernel.arg_names, {"launch this port from a torch.library.custom_op": break_graph})
        self.compiler, self.partial = torch.compiler, functools.partial

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        return self.partial(self.run if self.compiler.is_compiling() else self.fn.run, grid=grid, warmup=False)

    def run(self, *args: Any, **kwargs: Any) -> Any:
        if self.compiler.is_compiling():
            return self.compiler.disable(lambda: self.fn.run(*args, **kwargs))()  # type: ignore[no-untyped-call]
        return self.fn.run(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "fn"), name)


def _supply_allocator() -> None:
    """The allocator is set for each thread, so a backward pass does not see the main thread's."""
    allocation = triton.runtime._allocation
    if isinstance(allocation._allocator.get(), allocation.NullAllocator):
        triton.set_allocator(_allocate_scratch)


def _allocate_scratch(size: int, alignment: int, stream: int | None) -> Any:
    import torch

    return torch.empty(size, dtype=torch.int8, device=torch.accelerator.current_accelerator())


def _run_through_triton(run: Callable[..., Any], args: Values, kwargs: Named) -> Any:
    """With scratch memory that every program finds, and with errors that say what the port needs."""
    import functools

    allocator = triton.runtime._allocation._allocator
    token = allocator.set(functools.partial(_scratch_for_any_grid, allocator.get()))
    try:
        return run(*args, **kwargs)
    except triton.OutOfResources as error:
        if getattr(error, "name", None) != "shared memory":
            raise
        raise _CannotRun(
            f"this port needs {error.required} bytes of shared memory, and the GPU has {error.limit}. Tensor "
            "descriptors move each block through it, and pointers do not: use smaller blocks, or fewer stages"
        ) from error
    except (triton.CompilationError, triton.runtime.errors.PTXASError, RuntimeError) as error:
        is_compilers = isinstance(error, triton.TritonError) or "PassManager" in str(error)
        if not is_compilers or isinstance(error, triton.compiler.errors.CompileTimeAssertionFailure):
            raise
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        reason = getattr(cause, "error_message", None) or cause
        raise _CannotRun(f"this port to tensor descriptors does not compile for this launch: {reason}") from error
    finally:
        allocator.reset(token)


def _scratch_for_any_grid(allocate: Callable[..., Any], size: int, alignment: int, stream: int | None) -> Any:
    """Triton 3.6 and 3.7 find a program's scratch memory by an int32, which wraps to 2 GiB before the pointer."""
    import types

    if size <= 2**31 or not triton.__version__.startswith(("3.6.", "3.7.")):
        return allocate(size, alignment, stream)
    if size > 2**32:
        raise ValueError(
            f"this grid's tensor descriptors take {size} bytes, and Triton {triton.__version__} reaches 4 GiB: "
            "launch fewer programs, or convert with --host"
        )
    buffer = allocate(2**31 + size, alignment, stream)
    return types.SimpleNamespace(data_ptr=lambda: buffer.data_ptr() + 2**31)
