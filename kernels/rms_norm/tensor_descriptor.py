# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers
#
# Tensor-descriptor conversion of rms_norm_kernel.
# Original: kernels/rms_norm/original.py
# Changes summarized in kernels/rms_norm/conversion-notes.md.

import triton
import triton.language as tl


def _before_launch(check, describe=lambda **_arguments: {}):
    """Check each launch of a kernel, and give it the descriptors that the host builds."""

    def attach(kernel):
        kernel.port_launcher = _Launcher(kernel, check, describe)
        kernel.run = kernel.port_launcher.run
        return _OutsideTorchCompile(kernel)

    return attach


class _Launcher:
    """A launch like an earlier one needs no check, and goes straight to what was compiled. No tensor is kept."""

    def __init__(self, kernel, check, describe):
        import inspect

        self.kernel, self.check, self.describe = kernel, check, describe
        self.known = {}
        self.earlier_run = vars(kernel).get("run")  # it may choose launch options
        self.names, parameters = kernel.arg_names, inspect.signature(kernel.fn).parameters.values()
        self.defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        read = {*inspect.signature(check).parameters, *inspect.signature(describe).parameters}
        self.unread = {p.name for p in getattr(kernel, "params", ()) if not p.is_constexpr and p.name not in read}
        source = inspect.getsource(check) + inspect.getsource(describe)
        methods = {"storage_offset": "storage_offset", "span": "element_size"}
        self.asks = [method for helper, method in methods.items() if f"_{helper}" in source]  # of each tensor

    def run(self, *args, grid, warmup, **kwargs):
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

    def run_anew(self, args, kwargs, grid, warmup, key):
        given = self.prepare(args, kwargs)
        added = self.describe(**self.defaults | given)
        run = self.earlier_run or type(self.kernel).run.__get__(self.kernel)
        kwargs_of_port = kwargs | self.bind(added, given) | {"grid": grid, "warmup": warmup}
        compiled = run(*args, **kwargs_of_port) if warmup else _run_through_triton(run, args, kwargs_of_port)
        # Other back ends specialise a kernel on more than the key holds.
        if compiled is not None and not warmup and compiled.metadata.target.backend == "cuda":
            self.remember(key or self.key(args, kwargs, given.values()), compiled, [*given], added)
        return compiled

    def prepare(self, args, kwargs):
        given = dict(zip(self.names, args, strict=False), **kwargs)
        self.check(**self.defaults | given)
        _supply_allocator()
        return given

    def bind(self, added, given):
        return {name: value(given[value.name]) if callable(value) else value for name, value in added.items()}

    def remember(self, key, compiled, given, added):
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

    def key(self, args, keywords, values):
        """All that a check, a descriptor's layout or the compiler can depend on."""
        knobs, device, unread = triton.knobs, triton.runtime.driver.active.get_current_device(), self.unread
        kinds = [
            value if value is None or (type(value) is int and name not in unread) else self.kind(value, name in unread)
            for name, value in zip([*self.names[: len(args)], *keywords], values, strict=True)
        ]
        return device, knobs.runtime.debug, knobs.compilation.instrumentation_mode, *keywords, *kinds

    def kind(self, value, is_unread=False):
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


class _OutsideTorchCompile(triton.runtime.Heuristics):
    """Inductor would skip the check, and does not see every descriptor write. So a launch breaks the graph."""

    def __init__(self, kernel):
        import functools

        import torch

        def break_graph(_arguments):  # torch.compile runs the heuristics under an autotuner by itself
            if torch.compiler.is_compiling():
                torch._dynamo.graph_break()

        # The name shows in the error that `wrap_triton` ends in.
        super().__init__(kernel, kernel.arg_names, {"launch this port from a torch.library.custom_op": break_graph})
        self.compiler, self.partial = torch.compiler, functools.partial

    def __getitem__(self, grid):
        return self.partial(self.run if self.compiler.is_compiling() else self.fn.run, grid=grid, warmup=False)

    def run(self, *args, **kwargs):
        if self.compiler.is_compiling():
            return self.compiler.disable(lambda: self.fn.run(*args, **kwargs))()
        return self.fn.run(*args, **kwargs)

    def __getattr__(self, name):
        return getattr(object.__getattribute__(self, "fn"), name)


def _supply_allocator():
    """The allocator is set for each thread, so a backward pass does not see the main thread's."""
    allocation = triton.runtime._allocation
    if isinstance(allocation._allocator.get(), allocation.NullAllocator):
        triton.set_allocator(_allocate_scratch)


def _allocate_scratch(size, alignment, stream):
    import torch

    return torch.empty(size, dtype=torch.int8, device=torch.accelerator.current_accelerator())


def _run_through_triton(run, args, kwargs):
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
        cause = error
        while cause.__cause__:
            cause = cause.__cause__
        reason = getattr(cause, "error_message", None) or cause
        raise _CannotRun(f"this port to tensor descriptors does not compile for this launch: {reason}") from error
    finally:
        allocator.reset(token)


def _scratch_for_any_grid(allocate, size, alignment, stream):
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


class _CannotRun(ValueError, triton.OutOfResources):
    """Being an OutOfResources, it makes an autotuner skip the config."""

    __init__, __str__, __reduce__ = Exception.__init__, Exception.__str__, Exception.__reduce__


class _BlockTooSmall(_CannotRun):
    """The last axis of a descriptor's block takes at least 16 bytes."""


def _require(condition, message):
    if not condition:
        raise ValueError(f"{message} for tensor descriptors")


def _require_block(condition, message):
    if not condition:
        raise _BlockTooSmall(f"{message} for tensor descriptors")


@triton.jit
def _round_up(count, ptr):
    """An extent of a whole number of 16 bytes."""
    LANES: tl.constexpr = 128 // max(ptr.dtype.element_ty.primitive_bitwidth, 8)
    return (tl.minimum(count, 2**31 - 16) + (LANES - 1)) // LANES * LANES


@triton.jit
def _store_exact(desc, offsets, value, width, MAY_HAVE_TAIL: tl.constexpr = True):
    """A store runs on to the next 16-byte boundary. Where the row ends before that, write back what is there."""
    BLOCK: tl.constexpr = value.shape[-1]
    block, left = value.to(desc.dtype), width - offsets[-1]
    if MAY_HAVE_TAIL and width % (128 // desc.dtype.primitive_bitwidth) != 0 and left < BLOCK:
        block = tl.where(tl.arange(0, BLOCK) < left, block, desc.load(offsets))
    desc.store(offsets, block)  # with a store in each branch, Triton would hold two blocks in shared memory


def _check_rms_norm_launch(x_ptr, weight_ptr, out_ptr, x_stride, out_stride, n_cols, BLOCK, **_others):
    _require(not isinstance(n_cols, float), f"{n_cols=} must be an integer")
    _require(x_stride >= 0, f"{x_stride=} must be at least 0")
    _require(out_stride >= 0, f"{out_stride=} must be at least 0")
    _require(n_cols < 2**31, f"{n_cols=} must be below 2**31")
    _require(x_ptr.data_ptr() % 16 == 0, "x_ptr must start on a 16-byte boundary")
    _require(str(x_ptr.dtype) != "torch.bool", "x_ptr cannot be bool")
    _require(
        x_stride * x_ptr.dtype.itemsize % 16 == 0, f"{x_stride=} must be a multiple of 16 bytes of x_ptr"
    )
    _require_block(BLOCK * x_ptr.dtype.itemsize >= 16, f"{BLOCK=} must cover at least 16 bytes of x_ptr")
    _require(weight_ptr.data_ptr() % 16 == 0, "weight_ptr must start on a 16-byte boundary")
    _require(str(weight_ptr.dtype) != "torch.bool", "weight_ptr cannot be bool")
    _require_block(
        BLOCK * weight_ptr.dtype.itemsize >= 16, f"{BLOCK=} must cover at least 16 bytes of weight_ptr"
    )
    _require(out_ptr.data_ptr() % 16 == 0, "out_ptr must start on a 16-byte boundary")
    _require(str(out_ptr.dtype) != "torch.bool", "out_ptr cannot be bool")
    _require(
        out_stride * out_ptr.dtype.itemsize % 16 == 0,
        f"{out_stride=} must be a multiple of 16 bytes of out_ptr",
    )
    _require_block(BLOCK * out_ptr.dtype.itemsize >= 16, f"{BLOCK=} must cover at least 16 bytes of out_ptr")


@_before_launch(_check_rms_norm_launch)
@triton.jit
def _rms_norm_kernel_td(x_ptr, weight_ptr, out_ptr, x_stride, out_stride, n_cols, eps, BLOCK: tl.constexpr):
    """Scale each row by the reciprocal of its root mean square, then by a weight."""
    if n_cols <= 0:
        return  # nothing to write, and a descriptor cannot be empty
    row = tl.program_id(0)
    x_desc = tl.make_tensor_descriptor(
        x_ptr, shape=[tl.num_programs(0), n_cols], strides=[x_stride, 1], block_shape=[1, BLOCK]
    )
    weight_desc = tl.make_tensor_descriptor(weight_ptr, shape=[n_cols], strides=[1], block_shape=[BLOCK])
    out_desc = tl.make_tensor_descriptor(
        out_ptr,
        shape=[tl.num_programs(0), _round_up(n_cols, out_ptr)],
        strides=[out_stride, 1],
        block_shape=[1, BLOCK],
    )

    x = x_desc.load([row, 0]).reshape(BLOCK).to(tl.float32)
    weight = weight_desc.load([0])

    # The statistics are in fp32 whatever the input's type.
    rstd = tl.rsqrt(tl.sum(x * x, axis=0) / n_cols + eps)
    _store_exact(out_desc, [row, 0], (x * rstd * weight).reshape(1, BLOCK), n_cols)


# tileport: source=dbaf86be12824fb7
# tileport: format=2 sha256=a3f195132d025f207f2b416c347f6131
