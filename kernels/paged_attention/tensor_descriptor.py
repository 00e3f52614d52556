# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers
#
# Tensor-descriptor conversion of paged_attention_kernel.
# Original: kernels/paged_attention/original.py
# Changes summarized in kernels/paged_attention/conversion-notes.md.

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


def _span(tensor):
    """The number of elements from its first to its last."""
    if tensor is None or 0 in tensor.shape:
        return 0
    span = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    base = getattr(tensor, "base", tensor)  # under `triton.reinterpret`
    return int(triton.cdiv(span * base.dtype.itemsize, tensor.dtype.itemsize))


def _storage_offset(tensor):
    """The number of elements that its storage holds before it."""
    base = getattr(tensor, "base", tensor)
    if not hasattr(base, "storage_offset"):  # None, or a warm-up's stand-in
        return 0
    return int(base.storage_offset() * base.dtype.itemsize // tensor.dtype.itemsize)


_UNBOUNDED = tl.constexpr(2**31 - 1)  # the extent of an axis that the kernel does not bound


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


@triton.jit
def _make_scalar_descriptor(ptr, USE: tl.constexpr):
    """For single elements anywhere in a tensor: one row for each aligned 16 bytes."""
    base = _align(ptr)[0]
    WORD: tl.constexpr = tl.core.get_int_dtype(max(base.dtype.element_ty.primitive_bitwidth, 32), False)
    start = base.to(tl.pointer_type(WORD)) if USE == "store" else base
    LANES: tl.constexpr = 128 // start.dtype.element_ty.primitive_bitwidth
    # Triton misaligns a block of under 128 bytes if it pipelines the load, so that one is padded.
    return tl.make_tensor_descriptor(start, [_UNBOUNDED, LANES], [LANES, 1], [1, 8 * LANES if USE == "load" else LANES])


@triton.jit
def _locate_in(base, ptr):
    """Which 16 bytes of the tensor at `base` hold an element, and its lane in them. The launch check bounds it."""
    window = (ptr.to(tl.int64) >> 4) - (base.to(tl.int64) >> 4)
    return window.to(tl.int32), _align(ptr)[1]


@triton.jit
def _load_scalar_in(desc, base, ptr, mask=True, other=0.0):
    """One element, out of the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    value = tl.cast(other, desc.dtype)
    if mask:
        value = _pick(desc.load([window, 0]), lane).reshape([])
    return value.to(ptr.dtype.element_ty)


def _check_paged_attention_launch(
    q_ptr,
    k_cache_ptr,
    v_cache_ptr,
    out_ptr,
    page_table_ptr,
    table_stride,
    page_stride,
    slot_stride,
    HEAD_DIM,
    **_others,
):
    _require(table_stride >= 0, f"{table_stride=} must be at least 0")
    _require(slot_stride >= 0, f"{slot_stride=} must be at least 0")
    _require(page_stride >= 0, f"{page_stride=} must be at least 0")
    _require(q_ptr.data_ptr() % 16 == 0, "q_ptr must start on a 16-byte boundary")
    _require(str(q_ptr.dtype) != "torch.bool", "q_ptr cannot be bool")
    _require_block(
        HEAD_DIM * q_ptr.dtype.itemsize >= 16, f"{HEAD_DIM=} must cover at least 16 bytes of q_ptr"
    )
    _require(
        _span(page_table_ptr) // (16 // page_table_ptr.dtype.itemsize) < 2**31 - 2**21,
        "page_table_ptr must be under 32 GiB",
    )
    _require(k_cache_ptr.data_ptr() % 16 == 0, "k_cache_ptr must start on a 16-byte boundary")
    _require(str(k_cache_ptr.dtype) != "torch.bool", "k_cache_ptr cannot be bool")
    _require(
        slot_stride * k_cache_ptr.dtype.itemsize % 16 == 0,
        f"{slot_stride=} must be a multiple of 16 bytes of k_cache_ptr",
    )
    _require(
        page_stride * k_cache_ptr.dtype.itemsize % 16 == 0,
        f"{page_stride=} must be a multiple of 16 bytes of k_cache_ptr",
    )
    _require_block(
        HEAD_DIM * k_cache_ptr.dtype.itemsize >= 16,
        f"{HEAD_DIM=} must cover at least 16 bytes of k_cache_ptr",
    )
    _require(
        not page_stride or (_storage_offset(k_cache_ptr) + _span(k_cache_ptr)) // page_stride < 2**31 - 2**21,
        f"k_cache_ptr must span under 2**31 steps of {page_stride=}",
    )
    _require(v_cache_ptr.data_ptr() % 16 == 0, "v_cache_ptr must start on a 16-byte boundary")
    _require(str(v_cache_ptr.dtype) != "torch.bool", "v_cache_ptr cannot be bool")
    _require(
        slot_stride * v_cache_ptr.dtype.itemsize % 16 == 0,
        f"{slot_stride=} must be a multiple of 16 bytes of v_cache_ptr",
    )
    _require(
        page_stride * v_cache_ptr.dtype.itemsize % 16 == 0,
        f"{page_stride=} must be a multiple of 16 bytes of v_cache_ptr",
    )
    _require_block(
        HEAD_DIM * v_cache_ptr.dtype.itemsize >= 16,
        f"{HEAD_DIM=} must cover at least 16 bytes of v_cache_ptr",
    )
    _require(
        not page_stride or (_storage_offset(v_cache_ptr) + _span(v_cache_ptr)) // page_stride < 2**31 - 2**21,
        f"v_cache_ptr must span under 2**31 steps of {page_stride=}",
    )
    _require(out_ptr.data_ptr() % 16 == 0, "out_ptr must start on a 16-byte boundary")
    _require(str(out_ptr.dtype) != "torch.bool", "out_ptr cannot be bool")
    _require_block(
        HEAD_DIM * out_ptr.dtype.itemsize >= 16, f"{HEAD_DIM=} must cover at least 16 bytes of out_ptr"
    )


def _describe_paged_attention_launch(k_cache_ptr, v_cache_ptr, **_others):
    return {
        "k_cache_before": _storage_offset(k_cache_ptr),
        "v_cache_before": _storage_offset(v_cache_ptr),
    }


@_before_launch(_check_paged_attention_launch, _describe_paged_attention_launch)
@triton.jit
def _paged_attention_kernel_td(
    q_ptr,
    k_cache_ptr,
    v_cache_ptr,
    out_ptr,
    page_table_ptr,
    lengths_ptr,
    scale,
    table_stride,
    page_stride,
    slot_stride,
    HEAD_DIM: tl.constexpr,
    PAGE_SIZE: tl.constexpr,
    k_cache_before=0,
    v_cache_before=0,
):
    """One new token attends to its sequence's cached pages."""
    seq, head = tl.program_id(0), tl.program_id(1)
    length = _load_scalar(lengths_ptr + seq)
    q_desc = tl.make_tensor_descriptor(
        q_ptr + (seq * tl.num_programs(1) + head) * HEAD_DIM,
        shape=[HEAD_DIM],
        strides=[1],
        block_shape=[HEAD_DIM],
    )
    page_table_desc = _make_scalar_descriptor(page_table_ptr, "load")
    out_desc = tl.make_tensor_descriptor(
        out_ptr + (seq * tl.num_programs(1) + head) * HEAD_DIM,
        shape=[HEAD_DIM],
        strides=[1],
        block_shape=[HEAD_DIM],
    )

    slots = tl.arange(0, PAGE_SIZE)
    q = q_desc.load([0]).to(tl.float32) * scale

    top, total = -float("inf"), 0.0
    acc = tl.zeros([HEAD_DIM], tl.float32)
    rows_before = (tl.cast(head * HEAD_DIM, tl.int64) + k_cache_before) // tl.maximum(page_stride, 1)
    rows_before_2 = (tl.cast(head * HEAD_DIM, tl.int64) + v_cache_before) // tl.maximum(page_stride, 1)
    k_cache_desc = tl.make_tensor_descriptor(
        k_cache_ptr + head * HEAD_DIM - rows_before * page_stride,
        shape=[_UNBOUNDED, PAGE_SIZE, HEAD_DIM],
        strides=[page_stride, slot_stride, 1],
        block_shape=[1, PAGE_SIZE, HEAD_DIM],
    )
    v_cache_desc = tl.make_tensor_descriptor(
        v_cache_ptr + head * HEAD_DIM - rows_before_2 * page_stride,
        shape=[_UNBOUNDED, PAGE_SIZE, HEAD_DIM],
        strides=[page_stride, slot_stride, 1],
        block_shape=[1, PAGE_SIZE, HEAD_DIM],
    )

    for index in range(tl.cdiv(length, PAGE_SIZE)):
        page = _load_scalar_in(page_table_desc, page_table_ptr, page_table_ptr + seq * table_stride + index)
        k = k_cache_desc.load([tl.cast(page + rows_before, tl.int32), 0, 0]).reshape(PAGE_SIZE, HEAD_DIM)
        v = v_cache_desc.load([tl.cast(page + rows_before_2, tl.int32), 0, 0]).reshape(PAGE_SIZE, HEAD_DIM)

        # The last page may be part full.
        filled = index * PAGE_SIZE + slots < length
        scores = tl.where(filled, tl.sum(k * q[None, :], axis=1), -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, axis=0))
        weights = tl.exp(scores - new_top)
        decay = tl.exp(top - new_top)
        total = total * decay + tl.sum(weights, axis=0)
        acc = acc * decay + tl.sum(tl.where(filled[:, None], weights[:, None] * v, 0.0), axis=0)
        top = new_top

    out_desc.store([0], acc / total)


# tileport: source=4b8c9e9b73b6a701
# tileport: format=2 sha256=995c0ee2d745895ab9e70bf1310cbb90
