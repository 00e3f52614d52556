"""Descriptors on the chips that a kernel's `on` names, if its launch fits. `tileport migrate` wrote this file."""

import ast
import contextvars
import functools
import inspect
import os
import sys
from typing import Any

try:
    import triton
    import triton.language as tl
except ImportError:
    tl = USE_DESCRIPTORS = coordinate = null_pointer = None
else:
    USE_DESCRIPTORS = tl.constexpr(False)  # true in the copy of a kernel that `with_descriptors` makes

    @triton.jit
    def coordinate(index):  # a block that starts beyond int32 stays out of range
        return tl.minimum(tl.maximum(tl.cast(index, tl.int64), 2**20 - 2**31), 2**31 - 2**20).to(tl.int32)

    @triton.jit
    def null_pointer(desc):  # for the unused addresses of a tensor that came as a descriptor
        return tl.cast(0, tl.int64).to(tl.pointer_type(desc.dtype))


make_tensor_descriptor = getattr(tl, "make_tensor_descriptor", None)  # an old Triton looks names up in dead code too
_UNTESTABLE = (ArithmeticError, AttributeError, LookupError, NameError, RuntimeError, TypeError, ValueError)


def aligned(tensor: Any, *counts: int) -> bool:
    """Whether each tensor starts on a 16-byte boundary, and each count of its elements is a multiple of 16 bytes."""
    if isinstance(tensor, list):
        return all(aligned(one, *counts) for one in tensor)
    size, stored = tensor.dtype.itemsize, getattr(tensor, "base", tensor).untyped_storage().nbytes()
    fits = all(count >= 0 and count * size % 16 == 0 for count in counts) and sizes(stored // size)
    return fits and tensor.data_ptr() % 16 == 0 and str(tensor.dtype) != "torch.bool"


def sizes(*values: Any) -> bool:  # whether a descriptor's int32 holds each
    return all(isinstance(value, int) and 0 <= value < 2**31 - 2**21 for value in values)


class with_descriptors:  # `needs` lists what a launch must meet; `host`, the tensors that go in as descriptors
    def __init__(self, on: Any, needs: Any, host: Any = None) -> None:
        self.needs, self.on, self.host, self.told, self.failure = needs, set(on), host, set(), ""

    def __call__(self, kernel: Any) -> Any:
        if hasattr(kernel, "run"):  # torch.compile looks past `run`, and so takes pointers
            self.kernel, self.names, self.is_compiled = kernel, kernel.arg_names, hasattr(kernel, "src")
            self.defaults = {name: one.default for name, one in inspect.signature(kernel.fn).parameters.items()}
            self.caught: Any = Exception if self.is_compiled else ()  # an interpreter may fail after it has stored
            kernel.switch, kernel.run = self, type("Run", (), {"__call__": property(self.choose)})()
        return kernel

    def choose(self, _: Any) -> Any:  # what a launch calls: a wrapper would copy its arguments, even when off
        is_off = not (os.environ.get("TILEPORT_DESCRIPTORS") or self.is_on)
        return functools.partial(type(self.kernel).run, self.kernel) if is_off else self.run

    def run(self, *args: Any, **kwargs: Any) -> Any:
        """TILEPORT_DESCRIPTORS is 0 for never, 1 for every chip, and `log` or `1,log` to print which arm runs."""
        setting, why, failure = os.environ.get("TILEPORT_DESCRIPTORS", ""), "the switch is off", ""
        if (is_on := "1" in setting or ("0" not in setting and self.is_on)) or setting == "log":
            named = {**self.defaults, **{self.names[at]: one for at, one in enumerate(args)}, **kwargs}
            why = self.unmet(named) or ("" if is_on else why)
        try:
            result = why or contextvars.copy_context().run(self._launch, args, kwargs, named)
        except self.caught as error:
            why = f"its descriptor arm fails: {error!r}"
            failure = "" if isinstance(error, triton.OutOfResources) else why  # which would compile at each launch
        if why:
            result, self.failure = type(self.kernel).run(self.kernel, *args, **kwargs), self.failure or failure
        if "log" in setting and why not in self.told:
            self.told.add(why)
            print(f"{self.kernel.fn.__qualname__}:", f"pointers ({why})" if why else "descriptors", file=sys.stderr)
        return result

    def unmet(self, named: Any) -> str:
        if not make_tensor_descriptor or [*map(int, triton.__version__.split(".")[:2])] < [3, 6]:
            return "Triton is older than 3.6"
        try:
            met = [*map(bool, self.needs(**named))]
            return self.failure if all(met) else f"it needs {self._listed[met.index(False)]}"
        except (*_UNTESTABLE, OSError, SyntaxError) as error:  # the source may have changed
            return f"its needs cannot be tested: {error!r}"

    def described(self, named: Any) -> Any:
        from triton.tools.tensor_descriptor import TensorDescriptor

        if (cuda := sys.modules["torch"].cuda).is_initialized():
            cuda.set_device(cuda.current_device())  # encoding needs a context, and a new thread has none
        for name, (shape, *layout) in (entry for entry in self.host(**named).items() if entry[1]):
            yield name, TensorDescriptor(named[name], [min(max(size, 1), 2**31 - 1) for size in shape], *layout)

    @functools.cached_property
    def copy(self) -> Any:
        new, make = {id(USE_DESCRIPTORS): tl.constexpr(True)}, make_tensor_descriptor
        if make and not self.is_compiled:  # the interpreter replaces what is in `tl`
            new[id(make)] = functools.wraps(make)(lambda *args, **kwargs: tl.make_tensor_descriptor(*args, **kwargs))
        fn, kept = self.kernel.fn, ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "launch_metadata")
        scope = {name: new.get(id(value), value) for name, value in fn.__globals__.items()}
        fn = functools.wraps(fn)(type(fn)(fn.__code__, scope, None, fn.__defaults__, fn.__closure__))
        return type(self.kernel)(fn, **{name: getattr(self.kernel, name, None) for name in kept})

    @functools.cached_property
    def is_on(self) -> bool:
        chip = self.is_compiled and triton.runtime.driver.active.get_current_target()
        return bool(chip and self.on & {chip.backend, str(chip.arch), f"sm_{chip.arch}"})

    @functools.cached_property
    def _listed(self) -> Any:
        nodes: Any = ast.walk(ast.parse("".join(inspect.findsource(self.needs)[0])))
        own = [node for node in nodes if type(node) is ast.Lambda and node.lineno == self.needs.__code__.co_firstlineno]
        return [*map(ast.unparse, own[0].body.elts)]  # type: ignore[attr-defined]

    def _launch(self, args: Any, kwargs: Any, named: Any) -> Any:
        triton.set_allocator(_allocate)  # in a copy of the context, so the caller's stays
        for hook in self.kernel.pre_run_hooks:
            hook(*args, **{key: kwargs[key] for key in kwargs.keys() - {"grid", "warmup"}})
        given = {**named, **dict(self.described(named) if self.host else ())}
        given["grid"] = kwargs["grid"](named) if callable(kwargs["grid"]) else kwargs["grid"]
        compiled = self.copy.run(*map(given.get, self.names[: len(args)]), **{key: given[key] for key in kwargs})
        options = {key: kwargs[key] for key in kwargs.keys() - {*self.defaults, "grid", "warmup"}}
        return compiled and _Compiled(compiled, functools.partial(self.run, warmup=False, **options))


class _Compiled:  # launchers keep what a launch returns, and start it again; those launches must be tested too
    def __init__(self, compiled: Any, launch: Any) -> None:
        self.compiled, self.launch, self.run = compiled, launch, lambda *raw: self[raw[:3]](*raw[9:], stream=raw[3])

    def __getattr__(self, name: str) -> Any:
        return getattr(self.compiled, name)

    def __getitem__(self, grid: Any) -> Any:
        return functools.partial(self.start, grid)

    def start(self, grid: Any, *args: Any, stream: Any = None) -> None:
        device = sys.modules["torch"].get_device_module()
        with device.stream(None if stream is None else device.get_stream_from_external(stream)):
            self.launch(*args, grid=grid)


def _allocate(size: int, alignment: int, stream: Any) -> Any:
    if size > 2**31:  # Triton 3.6 and 3.7 index it by an int32
        raise triton.OutOfResources(size, 2**31, "scratch memory")
    return sys.modules["torch"].empty(size, dtype=bool, device=triton.runtime.driver.active.get_active_torch_device())
