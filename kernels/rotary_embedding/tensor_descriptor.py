# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers
#
# Tensor-descriptor conversion of rotary_embedding_kernel.
# Original: kernels/rotary_embedding/original.py
# Changes summarized in kernels/rotary_embedding/conversion-notes.md.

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
def _as_bytes(ptr):
    """Descriptors do not take bool."""
    if ptr.dtype.element_ty == tl.int1:
        bytes_ptr = ptr.to(tl.pointer_type(tl.int8))
    else:
        bytes_ptr = ptr
    return bytes_ptr


@triton.jit
def _align(ptr):
    """The 16-byte boundary at or before a pointer, and the number of elements between the two."""
    base = _as_bytes(ptr)
    lane = (base.to(tl.int64) & 15).to(tl.int32) // (base.dtype.element_ty.primitive_bitwidth // 8)
    return base - lane, lane


@triton.jit
def _pick(block, lane):
    """One lane of the last axis. Not by a reduction, whose result would change layout through shared memory."""
    LANES: tl.constexpr = block.shape[-1]
    for bit in tl.static_range(int(LANES).bit_length() - 1):
        even, odd = block.reshape(block.shape[:-1] + [block.shape[-1] // 2, 2]).split()
        block = tl.where(lane >> bit & 1 != 0, odd, even)
    return block.reshape(block.shape[:-1])


@triton.jit
def _load_scalar(ptr, mask=True, other=0.0):
    """One element, out of the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    value = tl.cast(other, base.dtype.element_ty)
    # `lane >= 0` always holds. The branch lets Triton pipeline a loop around this descriptor.
    if mask and lane >= 0:
        desc = tl.make_tensor_descriptor(base, [lane + 1], [1], [LANES])
        value = _pick(desc.load([0]), lane)
    return value.to(ptr.dtype.element_ty)


def _check_rotary_embedding_launch(
    x_ptr, positions_ptr, cos_ptr, sin_ptr, token_stride, head_stride, n_heads, HALF, BLOCK_D, **_others
):
    _require(not isinstance(HALF, float), f"{HALF=} must be an integer")
    _require(not isinstance(n_heads, float), f"{n_heads=} must be an integer")
    _require(HALF >= 1, f"{HALF=} must be at least 1")
    _require(head_stride >= 0, f"{head_stride=} must be at least 0")
    _require(HALF < 2**31, f"{HALF=} must be below 2**31")
    _require(n_heads < 2**31, f"{n_heads=} must be below 2**31")
    _require(cos_ptr.data_ptr() % 16 == 0, "cos_ptr must start on a 16-byte boundary")
    _require(str(cos_ptr.dtype) != "torch.bool", "cos_ptr cannot be bool")
    _require(HALF * cos_ptr.dtype.itemsize % 16 == 0, f"{HALF=} must be a multiple of 16 bytes of cos_ptr")
    _require_block(
        BLOCK_D * cos_ptr.dtype.itemsize >= 16, f"{BLOCK_D=} must cover at least 16 bytes of cos_ptr"
    )
    _require(
        positions_ptr.dtype.itemsize >= 4 or "int" not in str(positions_ptr.dtype),
        "positions_ptr must hold at least 32 bits",
    )
    _require(sin_ptr.data_ptr() % 16 == 0, "sin_ptr must start on a 16-byte boundary")
    _require(str(sin_ptr.dtype) != "torch.bool", "sin_ptr cannot be bool")
    _require(HALF * sin_ptr.dtype.itemsize % 16 == 0, f"{HALF=} must be a multiple of 16 bytes of sin_ptr")
    _require_block(
        BLOCK_D * sin_ptr.dtype.itemsize >= 16, f"{BLOCK_D=} must cover at least 16 bytes of sin_ptr"
    )
    _require(x_ptr.data_ptr() % 16 == 0, "x_ptr must start on a 16-byte boundary")
    _require(str(x_ptr.dtype) != "torch.bool", "x_ptr cannot be bool")
    _require(
        head_stride * x_ptr.dtype.itemsize % 16 == 0,
        f"{head_stride=} must be a multiple of 16 bytes of x_ptr",
    )
    _require(
        token_stride * x_ptr.dtype.itemsize % 16 == 0,
        f"{token_stride=} must be a multiple of 16 bytes of x_ptr",
    )
    _require(HALF * x_ptr.dtype.itemsize % 16 == 0, f"{HALF=} must be a multiple of 16 bytes of x_ptr")
    _require_block(BLOCK_D * x_ptr.dtype.itemsize >= 16, f"{BLOCK_D=} must cover at least 16 bytes of x_ptr")


@_before_launch(_check_rotary_embedding_launch)
@triton.jit
def _rotary_embedding_kernel_td(
    x_ptr,
    positions_ptr,
    cos_ptr,
    sin_ptr,
    token_stride,
    head_stride,
    n_heads,
    HALF: tl.constexpr,
    BLOCK_H: tl.constexpr,
    BLOCK_D: tl.constexpr,
):
    """Rotate the two halves of each head of one token, in place."""
    if n_heads <= 0:
        return  # nothing to write, and a descriptor cannot be empty
    token = tl.program_id(0)
    position = _load_scalar(positions_ptr + token)
    cos_desc = tl.make_tensor_descriptor(
        cos_ptr + position * HALF, shape=[HALF], strides=[1], block_shape=[BLOCK_D]
    )
    sin_desc = tl.make_tensor_descriptor(
        sin_ptr + position * HALF, shape=[HALF], strides=[1], block_shape=[BLOCK_D]
    )
    x_desc = tl.make_tensor_descriptor(
        x_ptr + token * token_stride,
        shape=[n_heads, HALF],
        strides=[head_stride, 1],
        block_shape=[BLOCK_H, BLOCK_D],
    )
    x_desc_2 = tl.make_tensor_descriptor(
        x_ptr + token * token_stride + HALF,
        shape=[n_heads, HALF],
        strides=[head_stride, 1],
        block_shape=[BLOCK_H, BLOCK_D],
    )

    cos = cos_desc.load([0])[None, :]
    sin = sin_desc.load([0])[None, :]

    first = x_desc.load([0, 0])
    second = x_desc_2.load([0, 0])
    x_desc.store([0, 0], first * cos - second * sin)
    x_desc_2.store([0, 0], second * cos + first * sin)


# tileport: source=188ac1afd7f4037b
# tileport: format=2 sha256=c6bb03029f67271dd10718fd348f5d4b
