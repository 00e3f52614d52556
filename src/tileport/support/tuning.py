"""Settings that were faster, for the chip and the launches that were measured. `tileport tune` wrote this file."""

import contextvars
import copy
import functools
import math
import operator
import os
import sys
import types
from typing import Any

try:
    import triton
    import triton.language as tl
except ImportError:
    PERSISTENT = None
else:
    PERSISTENT = tl.constexpr(False)  # true in the copy of a kernel that `persistent` makes

_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")
_PLAIN = {int, float, bool, str, type(None)}


class tuned:
    """Each case has the constants and dtypes of a launch, and what that launch gets. Any other launch stays as it is.

    Above an autotuner, a case joins its configs. `...` is an argument that the launch leaves out. `grid` is what new
    blocks need: only a launch whose grid is a function, and comes to that, gets them. An axis of it may be None, for
    any size, or the name of a block, for a size that only the launch knows and that is cut into those blocks.
    """

    def __init__(self, on: str, cases: Any, grid: Any = None) -> None:
        self.on, self.cases, self.grid = on, cases, grid

    def __call__(self, kernel: Any) -> Any:
        if hasattr(kernel, "run"):
            self.kernel, self.untuned, kernel.run, kernel.tuned = kernel, kernel.run, self.run, self
            self.configs = [*getattr(kernel, "configs", ())]
            self.places = [(name, kernel.arg_names.index(name)) for name in self.cases[0][0]]
            self.launchers = {tuple(when.values()): self._launcher(when) for when, _ in self.cases}
        return kernel

    def run(self, *args: Any, **kwargs: Any) -> Any:
        """TILEPORT_DESCRIPTORS is 0 for never, and 1 for every chip."""
        is_compiling = "torch" in sys.modules and sys.modules["torch"].compiler.is_compiling()
        if is_compiling or kwargs.get("warmup"):  # either may start the compiled kernel with a grid of its own
            return self.untuned(*args, **kwargs)
        if self.configs and [*self.kernel.configs] != self.configs:  # somebody has chosen among them
            return self.untuned(*args, **kwargs)
        setting = os.environ.get("TILEPORT_DESCRIPTORS", "")
        values: Any = [args[place] if place < len(args) else kwargs.get(name, ...) for name, place in self.places]
        launch = self.launchers.get(tuple([str(one.dtype) if hasattr(one, "dtype") else one for one in values]))
        if launch and ("1" in setting or ("0" not in setting and self.is_on)):
            try:
                return launch(args, kwargs)
            except triton.OutOfResources:  # raised before a program starts. Other strides may take more shared memory
                pass
        return self.untuned(*args, **kwargs)

    @functools.cached_property
    def is_on(self) -> bool:
        if os.environ.get("TRITON_INTERPRET") == "1" or [*map(int, triton.__version__.split(".")[:2])] < [3, 6]:
            return False
        return self.on == f"sm_{triton.runtime.driver.active.get_current_target().arch}"

    def _launcher(self, when: Any) -> Any:
        winners, names = [setting for other, setting in self.cases if other == when], self.kernel.arg_names
        replaced = {name: when[name] for setting in winners for name in setting if name in when}
        first = min(map(names.index, replaced), default=len(names))
        run = self._joined(winners, replaced) if hasattr(self.kernel, "configs") else None

        def launch(args: Any, kwargs: Any) -> Any:
            for setting in winners if self.grid else ():
                if not self._follows(dict(zip(names, args, strict=False), **{**kwargs, **setting})):
                    return self.untuned(*args, **kwargs)
            named = dict(zip(names[first:], args[first:], strict=False), **kwargs) if args[first:] else kwargs
            if run is None:
                return self.untuned(*args[:first], **{**named, **winners[0]})
            return run(*args[:first], **{name: value for name, value in named.items() if name not in replaced})

        return launch

    def _follows(self, named: Any) -> bool:
        try:
            given = [*named["grid"](named), 1, 1]
            for axis, size in enumerate(self.grid(**named)):
                if isinstance(size, str):  # with blocks of 1, the axis is the size itself
                    whole = [*named["grid"]({**named, size: 1}), 1, 1][axis]
                    size = (whole - 1) // named[size] + 1 if whole > 1 else -1
                if size is not None and size != given[axis]:
                    return False
        except (ArithmeticError, AssertionError, LookupError, TypeError, ValueError):  # as when it is no function
            return False
        return True

    def _joined(self, winners: Any, replaced: Any) -> Any:
        """The `run` of a second autotuner, which chooses among the winners and the kernel's own configs."""
        tuner, own = copy.copy(self.kernel), [*map(copy.copy, self.kernel.configs)]
        for config in own:
            config.kwargs = {**config.kwargs, **replaced}
        new = [
            triton.Config(
                {**replaced, **{name: value for name, value in setting.items() if name not in _OPTIONS}},
                **{name: value for name, value in setting.items() if name in _OPTIONS},
            )
            for setting in winners
        ]
        # One config is never timed, so its kernel need not survive being run again and again.
        tuner.configs, tuner.cache = new + own if len(own) > 1 else new[:1], {}

        def run(*args: Any, **kwargs: Any) -> Any:
            compiled = type(tuner).run(tuner, *args, **kwargs)
            self.kernel.best_config = tuner.best_config
            return compiled

        return run


class persistent:
    """A launch with `programs_per_sm` starts so many programs for each multiprocessor, which share out the tiles.

    `grid` is what the kernel's loop covers. A launch with any other grid runs one program for each tile, as before.
    """

    def __init__(self, grid: Any) -> None:
        self.grid, self.sizes = grid, grid.__code__.co_varnames[: grid.__code__.co_argcount]

    def __call__(self, kernel: Any) -> Any:
        if hasattr(kernel, "run"):  # torch.compile looks past `run`, and so keeps the grid
            self.kernel, self.tile_by_tile, kernel.run = kernel, kernel.run, self.run
        return kernel

    def run(self, *args: Any, grid: Any, programs_per_sm: int = 0, **kwargs: Any) -> Any:
        if programs_per_sm and grid is None:  # a warm-up
            return self.looping.run(*args, grid=grid, **kwargs)
        if programs_per_sm:
            named, given = _bound(self.kernel, self.defaults, args, kwargs, grid)
            fits = all(type(named[name]) is int and 0 < named[name] < 2**30 for name in self.sizes)
            if fits and given == (*self.grid(**named), 1, 1)[:3] and math.prod(given) < 2**30:
                programs = min(math.prod(given), programs_per_sm * self.multiprocessors)
                return self.looping.run(*args, grid=(programs,), **kwargs)
        return self.tile_by_tile(*args, grid=grid, **kwargs)

    @functools.cached_property
    def defaults(self) -> Any:
        return dict(zip(self.kernel.arg_names[::-1], (self.kernel.fn.__defaults__ or ())[::-1], strict=False))

    @functools.cached_property
    def multiprocessors(self) -> Any:
        if os.environ.get("TRITON_INTERPRET") == "1":
            return 3  # few enough for a small test to loop
        driver = triton.runtime.driver.active
        return driver.utils.get_device_properties(driver.get_current_device())["multiprocessor_count"]

    @functools.cached_property
    def looping(self) -> Any:
        kernel, kept = self.kernel, ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "launch_metadata")
        scope = {name: tl.constexpr(True) if one is PERSISTENT else one for name, one in kernel.fn.__globals__.items()}
        fn = types.FunctionType(kernel.fn.__code__, scope, None, kernel.fn.__defaults__, kernel.fn.__closure__)
        looping = type(kernel)(functools.wraps(kernel.fn)(fn), **{name: getattr(kernel, name, None) for name in kept})
        looping.pre_run_hooks = kernel.pre_run_hooks
        switch = getattr(kernel, "switch", None)
        looping = type(switch)(switch.on, switch.needs, switch.host)(looping) if switch else looping
        return remembered(kernel.remembered.launches)(looping) if hasattr(kernel, "remembered") else looping


class remembered:
    """Starts the descriptor arm at once for a launch like one that the switch has passed, which saves most CPU time.

    Launches are alike if they differ only in their tensors' contents and in 16-byte steps of their addresses.
    """

    def __init__(self, launches: int) -> None:
        self.launches = launches
        self.known: Any = {}

    def __call__(self, kernel: Any) -> Any:
        if hasattr(kernel, "switch") and kernel.switch.is_compiled:
            self.kernel, self.tested, kernel.run, kernel.remembered = kernel, kernel.run, self.run, self
        return kernel

    def run(self, *args: Any, grid: Any, **kwargs: Any) -> Any:
        switch, setting = self.kernel.switch, os.environ.get("TILEPORT_DESCRIPTORS", "")
        if "0" in setting or not (setting or switch.is_on) or kwargs.get("warmup") or self.kernel.pre_run_hooks:
            return self.tested(*args, grid=grid, **kwargs)
        (named, grid), torch = _bound(self.kernel, switch.defaults, args, kwargs, grid), sys.modules["torch"]
        likeness = [(one, type(one)) if type(one) in _PLAIN else _likeness(one, torch) for one in named.values()]
        device = triton.runtime.driver.active.get_current_device()
        key = (setting, device, grid, len(args), *kwargs, *likeness)
        result, knobs, layouts = self.known.get(key) or (None, None, None)
        if result is None or knobs != _knobs():
            result = self.tested(*args, grid=grid, **kwargs)
            if hasattr(result, "compiled") and None not in likeness:
                if len(keys := [*self.known]) >= self.launches:
                    self.known.pop(keys[hash(key) % len(keys)], None)  # not the oldest, which a cycle needs next
                self.known[key] = result, _knobs(), None if switch.host else []
            return result
        if layouts is None:  # only now, since many launches never come again
            layouts = [(name, type(one), {**vars(one), "base": None}) for name, one in switch.described(named)]
            self.known[key] = result, knobs, layouts
        for name, kind, layout in layouts:
            tensor, named[name] = named[name], kind.__new__(kind)  # its constructor would only test it again
            vars(named[name]).update(layout, base=tensor)
        if layouts and torch.cuda.is_initialized():
            torch.cuda.set_device(device)  # encoding needs a context, and a new thread has none
        context = contextvars.copy_context()
        context.run(triton.set_allocator, _allocate)
        context.run(result.compiled[grid], *map(named.get, self.kernel.arg_names))
        return result


def _bound(kernel: Any, defaults: Any, args: Any, kwargs: Any, grid: Any) -> Any:
    """A launch's arguments by name, and its grid on three axes."""
    named = {**defaults, **dict(zip(kernel.arg_names, args, strict=False)), **kwargs}
    return named, (*map(operator.index, grid(named) if callable(grid) else grid), 1, 1)[:3]


def _knobs() -> Any:
    """Those for which Triton compiles a kernel again."""
    return triton.knobs.runtime.debug, triton.knobs.compilation.instrumentation_mode


def _likeness(value: Any, torch: Any) -> Any:
    """All that a switch or Triton asks of an argument. None where that is not known."""
    if type(value) in (torch.Tensor, torch.nn.Parameter):
        return value.dtype, value.shape, value.stride(), value.data_ptr() % 16, value.untyped_storage().nbytes()
    return value.name if type(value) is tl.dtype else None


def _allocate(size: int, alignment: int, stream: Any) -> Any:
    return sys.modules["torch"].empty(size, dtype=bool, device=triton.runtime.driver.active.get_active_torch_device())
