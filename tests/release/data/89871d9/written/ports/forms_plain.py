# Tensor-descriptor conversion of scalar, column, rows, neighbours, two_strides.
# Original: forms.py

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

        self.kernel, self.check, self.describe, self.known = kernel, check, describe, {}
        self.earlier_run = vars(kernel).get("run")  # it may choose launch options
        self.names, parameters = kernel.arg_names, inspect.signature(kernel.fn).parameters.values()
        self.defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        read = {*inspect.signature(check).parameters, *inspect.signature(describe).parameters}
        self.unread = {p.name for p in getattr(kernel, "params", ()) if not p.is_constexpr and p.name not in read}

    def run(self, *args, grid, warmup, **kwargs):
        values = [*args, *kwargs.values()]
        before, after = triton.knobs.runtime.launch_enter_hook, triton.knobs.runtime.launch_exit_hook
        is_watched = self.kernel.pre_run_hooks or getattr(before, "calls", before) or getattr(after, "calls", after)
        key = self.key(args, kwargs, values) if self.known and not warmup and not is_watched else None
        known = self.known.get(key)
        if known is None:
            return self.run_anew(args, kwargs, grid, warmup, key)
        compiled, launch, defaults, in_order, added = known
        values = [*in_order(values + defaults)]
        x, y, z, *_ = *(grid(dict(zip(self.names, values, strict=False))) if callable(grid) else grid), 1, 1
        for value, position in added:
            values += [value] if position is None else value.again(values[position])
        if compiled.metadata.global_scratch_size:
            _supply_allocator()
        stream = triton.runtime.driver.active.get_current_stream(key[0])
        launch(x, y, z, stream, compiled.function, compiled.packed_metadata, None, None, None, *values)
        return compiled

    def run_anew(self, args, kwargs, grid, warmup, key):
        given = self.prepare(args, kwargs)
        added = self.describe(**self.defaults | given)
        run = self.earlier_run or type(self.kernel).run.__get__(self.kernel)
        compiled = run(*args, grid=grid, warmup=warmup, **kwargs | self.bind(added, given))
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
            return value.dtype, value.data_ptr() % 16, value.shape, value.stride()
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


class _BlockTooSmall(ValueError, triton.OutOfResources):
    """Being an OutOfResources, it makes an autotuner skip the config."""

    def __init__(self, message):
        self.args = (message,)

    def __str__(self):
        return self.args[0]


def _check_integers(values, at_least=None, below=None, equal_to=None):
    for label, value in values.items():
        if isinstance(value, float):
            raise ValueError(f"{label} must be an integer, not {value}")
        if value is None:
            continue
        if equal_to is not None and value != equal_to:
            raise ValueError(f"{label} must be {equal_to} for tensor descriptors, not {value}")
        if at_least is not None and value < at_least:
            raise ValueError(f"{label} must be at least {at_least} for tensor descriptors, not {value}")
        if below is not None and value >= below:
            raise ValueError(f"{label} must be below {below} for tensor descriptors, not {value}")


def _check_base(name, tensor, may_be_bool=False):
    if tensor is not None and tensor.data_ptr() % 16:
        raise ValueError(f"{name} must start on a 16-byte boundary for tensor descriptors")
    if tensor is not None and not may_be_bool and str(tensor.dtype) == "torch.bool":
        raise ValueError(f"{name} cannot be bool for tensor descriptors; pass {name}.view(torch.int8)")


def _element_size(tensor):
    return tensor if isinstance(tensor, int) else tensor.dtype.itemsize


def _check_aligned(name, tensor, counts):
    """The card does not check strides: it silently reads and writes the wrong elements."""
    for label, count in counts.items():
        if tensor is not None and count is not None and count * _element_size(tensor) % 16:
            size = count * _element_size(tensor)
            raise ValueError(f"{label} = {count} is {size} bytes of {name}; tensor descriptors need a multiple of 16")


def _check_blocks(name, tensor, blocks, least):
    for label, block in blocks.items():
        if tensor is not None and block * _element_size(tensor) < least:
            raise _BlockTooSmall(f"{label} = {block} must cover at least {least} bytes of {name}")


def _check_span(name, tensor, strides):
    """Descriptor coordinates are int32."""
    if tensor is not None:
        span = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
        for label, stride in strides.items():
            if stride and span // stride >= 2**31 - 1:
                raise ValueError(f"{name} is too large for tensor descriptors: over 2**31 steps of {label} elements")


def _check_size(name, tensor):
    if tensor is not None:
        lanes = 16 // tensor.dtype.itemsize
        _check_span(name, tensor, {lanes: lanes})


def _check_dtype(name, tensor, allowed):
    if tensor is not None and str(tensor.dtype).removeprefix("torch.") not in allowed.split():
        raise ValueError(f"{name} must be one of {allowed} for tensor descriptors, not {tensor.dtype}")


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
def _elements_in_16_bytes(ptr):
    return tl.cast(128 // max(ptr.dtype.element_ty.primitive_bitwidth, 8), tl.int32)


@triton.jit
def _round_up(count, ptr):
    """To a whole number of 16 bytes."""
    LANES: tl.constexpr = 128 // max(ptr.dtype.element_ty.primitive_bitwidth, 8)
    return (count + LANES - 1) // LANES * LANES


@triton.jit
def _broadcast(value, shape):
    tensor = value  # the assignment turns a constant into a tensor
    return tl.broadcast(tensor, tl.zeros(shape, tl.int1))[0]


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
    for bit in tl.static_range(LANES.bit_length() - 1):
        even, odd = block.reshape(block.shape[:-1] + [block.shape[-1] // 2, 2]).split()
        block = tl.where(lane >> bit & 1 != 0, odd, even)
    return block.reshape(block.shape[:-1])


@triton.jit
def _load_small(desc, offsets):
    """Triton misaligns a block of under 128 bytes if it pipelines the load. A barrier stops the pipelining."""
    block = desc.load(offsets)
    if block.numel * block.dtype.primitive_bitwidth < 1024:
        tl.debug_barrier()
    return block


@triton.constexpr_function
def _has_async_stores():
    return not triton.knobs.runtime.interpret and tl.target_info.cuda_capability_geq(9)


@triton.jit
def _finish_stores():
    """A barrier that also waits for this program's descriptor stores, which are asynchronous."""
    if _has_async_stores():
        tl.inline_asm_elementwise(
            "cp.async.bulk.wait_group 0; mov.u32 $0, 0;", "=r", [], dtype=tl.int32, is_pure=False, pack=1
        )
    tl.debug_barrier()


@triton.jit
def _store_exact(desc, offsets, value, width, MAY_HAVE_TAIL: tl.constexpr = True):
    """A store runs on to the next 16-byte boundary. Where the row ends before that, write back what is there."""
    BLOCK: tl.constexpr = value.shape[-1]
    block = value.to(desc.dtype)
    if MAY_HAVE_TAIL and width % (128 // desc.dtype.primitive_bitwidth) != 0 and offsets[-1] + BLOCK > width:
        desc.store(offsets, tl.where(offsets[-1] + tl.arange(0, BLOCK) < width, block, desc.load(offsets)))
    else:
        desc.store(offsets, block)


@triton.jit
def _make_word_descriptor(base, shape, strides, block_shape):
    """The same memory as integers of at least 32 bits, which bitwise atomics need."""
    WIDTH: tl.constexpr = base.dtype.element_ty.primitive_bitwidth
    PACK: tl.constexpr = max(32 // WIDTH, 1)
    return tl.make_tensor_descriptor(
        base.to(tl.pointer_type(tl.core.get_int_dtype(max(WIDTH, 32), False))),
        shape[:-1] + [_round_up(tl.minimum(shape[-1], 2**31 - 16), base) // PACK],
        [stride // PACK for stride in strides[:-1]] + [1],
        block_shape[:-1] + [block_shape[-1] // PACK],
    )


@triton.jit
def _store_bits(desc, offsets, value, mask):
    """Store some lanes only, by clearing and setting their bits. Other programs may be writing the others."""
    WIDTH: tl.constexpr = value.dtype.primitive_bitwidth
    PACK: tl.constexpr = max(32 // WIDTH, 1)
    shifts = (tl.arange(0, value.shape[-1]) % PACK * WIDTH).to(desc.dtype)
    bits = value.to(tl.core.get_int_dtype(WIDTH, False), bitcast=True).to(desc.dtype)
    ones = tl.where(mask, bits, 0) << shifts
    zeros = tl.where(mask, bits ^ (2**WIDTH - 1), 0) << shifts
    if PACK > 1:
        ones = tl.reduce_or(ones.reshape(value.numel // PACK, PACK), axis=1).reshape(desc.block_shape)
        zeros = tl.reduce_or(zeros.reshape(value.numel // PACK, PACK), axis=1).reshape(desc.block_shape)
    desc.atomic_and(offsets[:-1] + [offsets[-1] // PACK], ~zeros)
    desc.atomic_or(offsets[:-1] + [offsets[-1] // PACK], ones)


@triton.jit
def _store_lanes(desc, base, offsets, value, width, mask=True):
    """Some lanes of a block of the tensor at `base`, through a descriptor of its words."""
    mine = mask & (offsets[-1] + tl.arange(0, value.shape[-1]) < width)
    _store_bits(desc, offsets, value.to(_as_bytes(base).dtype.element_ty), mine)


@triton.jit
def _store_masked(base, shape, strides, offsets, value, mask=True):
    _store_lanes(_make_word_descriptor(base, shape, strides, value.shape), base, offsets, value, shape[-1], mask)


@triton.jit
def _store_clipped(desc, base, offsets, value, MAY_HAVE_TAIL: tl.constexpr = True):
    """A store runs on to the next 16-byte boundary. Where the row ends before that, change only its own bits."""
    width = desc.shape[-1]
    if MAY_HAVE_TAIL and width % (128 // desc.dtype.primitive_bitwidth) != 0 and offsets[-1] + value.shape[-1] > width:
        _store_masked(base, desc.shape, desc.strides, offsets, value)
    else:
        desc.store(offsets, value.to(desc.dtype))


@triton.jit
def _zero_like(value):
    """For floats it is -0.0, the only number whose addition changes nothing."""
    zero = tl.zeros_like(value)
    if value.dtype.is_floating():
        zero = (zero.to(tl.float32) * -1.0).to(value.dtype)
    return zero


@triton.jit
def _extreme_like(value, HIGHEST: tl.constexpr):
    if value.dtype.is_floating():
        extreme = tl.full([], float("inf") if HIGHEST else float("-inf"), tl.float32).to(value.dtype)
    else:
        extreme = tl.full([], value.dtype.get_int_max_value() if HIGHEST else value.dtype.get_int_min_value(), value.dtype)
    return extreme


@triton.jit
def _atomic_add(desc, offsets, operand, mask=True):
    """An atomic runs on to the next 16-byte boundary, so the lanes past the row get a value that changes nothing."""
    value = operand.to(desc.dtype)
    mine = mask & (offsets[-1] + tl.arange(0, value.shape[-1]) < desc.shape[-1])
    desc.atomic_add(offsets, tl.where(mine, value, _zero_like(value)))


@triton.jit
def _atomic_min(desc, offsets, operand, mask=True):
    """An atomic runs on to the next 16-byte boundary, so the lanes past the row get a value that changes nothing."""
    value = operand.to(desc.dtype)
    mine = mask & (offsets[-1] + tl.arange(0, value.shape[-1]) < desc.shape[-1])
    desc.atomic_min(offsets, tl.where(mine, value, _extreme_like(value, True)))


@triton.jit
def _atomic_max(desc, offsets, operand, mask=True):
    """An atomic runs on to the next 16-byte boundary, so the lanes past the row get a value that changes nothing."""
    value = operand.to(desc.dtype)
    mine = mask & (offsets[-1] + tl.arange(0, value.shape[-1]) < desc.shape[-1])
    desc.atomic_max(offsets, tl.where(mine, value, _extreme_like(value, False)))


@triton.jit
def _atomic_and(desc, offsets, operand, mask=True):
    """An atomic runs on to the next 16-byte boundary, so the lanes past the row get a value that changes nothing."""
    value = operand.to(desc.dtype)
    mine = mask & (offsets[-1] + tl.arange(0, value.shape[-1]) < desc.shape[-1])
    desc.atomic_and(offsets, tl.where(mine, value, ~tl.zeros_like(value)))


@triton.jit
def _atomic_or(desc, offsets, operand, mask=True):
    """An atomic runs on to the next 16-byte boundary, so the lanes past the row get a value that changes nothing."""
    value = operand.to(desc.dtype)
    mine = mask & (offsets[-1] + tl.arange(0, value.shape[-1]) < desc.shape[-1])
    desc.atomic_or(offsets, tl.where(mine, value, 0))


@triton.jit
def _atomic_xor(desc, offsets, operand, mask=True):
    """An atomic runs on to the next 16-byte boundary, so the lanes past the row get a value that changes nothing."""
    value = operand.to(desc.dtype)
    mine = mask & (offsets[-1] + tl.arange(0, value.shape[-1]) < desc.shape[-1])
    desc.atomic_xor(offsets, tl.where(mine, value, 0))


@triton.jit
def _atomic_add_masked(base, shape, strides, offsets, value, mask=True):
    _atomic_add(tl.make_tensor_descriptor(base, shape, strides[:-1] + [1], value.shape), offsets, value, mask)


@triton.jit
def _atomic_min_masked(base, shape, strides, offsets, value, mask=True):
    _atomic_min(tl.make_tensor_descriptor(base, shape, strides[:-1] + [1], value.shape), offsets, value, mask)


@triton.jit
def _atomic_max_masked(base, shape, strides, offsets, value, mask=True):
    _atomic_max(tl.make_tensor_descriptor(base, shape, strides[:-1] + [1], value.shape), offsets, value, mask)


@triton.jit
def _atomic_and_masked(base, shape, strides, offsets, value, mask=True):
    _atomic_and(tl.make_tensor_descriptor(base, shape, strides[:-1] + [1], value.shape), offsets, value, mask)


@triton.jit
def _atomic_or_masked(base, shape, strides, offsets, value, mask=True):
    _atomic_or(tl.make_tensor_descriptor(base, shape, strides[:-1] + [1], value.shape), offsets, value, mask)


@triton.jit
def _atomic_xor_masked(base, shape, strides, offsets, value, mask=True):
    _atomic_xor(tl.make_tensor_descriptor(base, shape, strides[:-1] + [1], value.shape), offsets, value, mask)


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
def _store_scalar(ptr, value, mask=True):
    """One element, in the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    if mask:
        _store_masked(base, [lane + 1], [1], [0], _broadcast(value, [LANES]), tl.arange(0, LANES) == lane)


@triton.jit
def _atomic_add_scalar(ptr, value, mask=True):
    """One element, in the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    if mask:
        _atomic_add_masked(base, [lane + 1], [1], [0], _broadcast(value, [LANES]), tl.arange(0, LANES) == lane)


@triton.jit
def _atomic_min_scalar(ptr, value, mask=True):
    """One element, in the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    if mask:
        _atomic_min_masked(base, [lane + 1], [1], [0], _broadcast(value, [LANES]), tl.arange(0, LANES) == lane)


@triton.jit
def _atomic_max_scalar(ptr, value, mask=True):
    """One element, in the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    if mask:
        _atomic_max_masked(base, [lane + 1], [1], [0], _broadcast(value, [LANES]), tl.arange(0, LANES) == lane)


@triton.jit
def _atomic_and_scalar(ptr, value, mask=True):
    """One element, in the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    if mask:
        _atomic_and_masked(base, [lane + 1], [1], [0], _broadcast(value, [LANES]), tl.arange(0, LANES) == lane)


@triton.jit
def _atomic_or_scalar(ptr, value, mask=True):
    """One element, in the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    if mask:
        _atomic_or_masked(base, [lane + 1], [1], [0], _broadcast(value, [LANES]), tl.arange(0, LANES) == lane)


@triton.jit
def _atomic_xor_scalar(ptr, value, mask=True):
    """One element, in the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    if mask:
        _atomic_xor_masked(base, [lane + 1], [1], [0], _broadcast(value, [LANES]), tl.arange(0, LANES) == lane)


@triton.jit
def _make_column_descriptor(ptr, shape, strides, block_shape):
    """For elements that are not next to each other: one more axis, of the aligned 16 bytes around each."""
    tl.static_assert(ptr.dtype.element_ty != tl.int1, "tensor descriptors cannot load bool; pass it as int8")
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    return tl.make_tensor_descriptor(base, shape + [lane + 1], strides + [1], block_shape + [LANES])


@triton.jit
def _load_column(desc, offsets):
    return _pick(_load_small(desc, offsets + [tl.cast(0, tl.int32)]), desc.shape[-1] - 1)


@triton.jit
def _store_column(ptr, shape, strides, offsets, value, mask=True):
    """Elements that are not next to each other, each in the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    mine = tl.expand_dims(_broadcast(mask, value.shape), -1) & (tl.arange(0, LANES) == lane)
    windows = _broadcast(tl.expand_dims(value, -1), mine.shape)
    one, zero = 1, 0  # as tensors: a constant added to a list cannot be passed on
    _store_masked(base, shape + [lane + 1], strides + [one], offsets + [zero], windows, mine)


@triton.jit
def _atomic_add_column(ptr, shape, strides, offsets, value, mask=True):
    """Elements that are not next to each other, each in the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    mine = tl.expand_dims(_broadcast(mask, value.shape), -1) & (tl.arange(0, LANES) == lane)
    windows = _broadcast(tl.expand_dims(value, -1), mine.shape)
    one, zero = 1, 0  # as tensors: a constant added to a list cannot be passed on
    _atomic_add_masked(base, shape + [lane + 1], strides + [one], offsets + [zero], windows, mine)


@triton.jit
def _atomic_min_column(ptr, shape, strides, offsets, value, mask=True):
    """Elements that are not next to each other, each in the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    mine = tl.expand_dims(_broadcast(mask, value.shape), -1) & (tl.arange(0, LANES) == lane)
    windows = _broadcast(tl.expand_dims(value, -1), mine.shape)
    one, zero = 1, 0  # as tensors: a constant added to a list cannot be passed on
    _atomic_min_masked(base, shape + [lane + 1], strides + [one], offsets + [zero], windows, mine)


@triton.jit
def _atomic_max_column(ptr, shape, strides, offsets, value, mask=True):
    """Elements that are not next to each other, each in the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    mine = tl.expand_dims(_broadcast(mask, value.shape), -1) & (tl.arange(0, LANES) == lane)
    windows = _broadcast(tl.expand_dims(value, -1), mine.shape)
    one, zero = 1, 0  # as tensors: a constant added to a list cannot be passed on
    _atomic_max_masked(base, shape + [lane + 1], strides + [one], offsets + [zero], windows, mine)


@triton.jit
def _atomic_and_column(ptr, shape, strides, offsets, value, mask=True):
    """Elements that are not next to each other, each in the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    mine = tl.expand_dims(_broadcast(mask, value.shape), -1) & (tl.arange(0, LANES) == lane)
    windows = _broadcast(tl.expand_dims(value, -1), mine.shape)
    one, zero = 1, 0  # as tensors: a constant added to a list cannot be passed on
    _atomic_and_masked(base, shape + [lane + 1], strides + [one], offsets + [zero], windows, mine)


@triton.jit
def _atomic_or_column(ptr, shape, strides, offsets, value, mask=True):
    """Elements that are not next to each other, each in the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    mine = tl.expand_dims(_broadcast(mask, value.shape), -1) & (tl.arange(0, LANES) == lane)
    windows = _broadcast(tl.expand_dims(value, -1), mine.shape)
    one, zero = 1, 0  # as tensors: a constant added to a list cannot be passed on
    _atomic_or_masked(base, shape + [lane + 1], strides + [one], offsets + [zero], windows, mine)


@triton.jit
def _atomic_xor_column(ptr, shape, strides, offsets, value, mask=True):
    """Elements that are not next to each other, each in the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    mine = tl.expand_dims(_broadcast(mask, value.shape), -1) & (tl.arange(0, LANES) == lane)
    windows = _broadcast(tl.expand_dims(value, -1), mine.shape)
    one, zero = 1, 0  # as tensors: a constant added to a list cannot be passed on
    _atomic_xor_masked(base, shape + [lane + 1], strides + [one], offsets + [zero], windows, mine)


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
    """Which 16 bytes of the tensor at `base` hold an element, and its lane in them."""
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


@triton.jit
def _item_of(vector, i):
    """Not by a reduction, which Triton gets wrong along axes that a reshape has merged."""
    return tl.gather(vector, tl.full([1], i, tl.int32), 0).reshape([])


@triton.jit
def _row_of(block, i):
    return tl.gather(block, tl.full([1, block.shape[1]], i, tl.int32), 0)


@triton.jit
def _gather_rows(desc, rows, column):
    """`desc.gather`, one row at a time, for where it does not compile."""
    block = tl.full([rows.shape[0], desc.block_shape[1]], 0, desc.dtype)
    for i in range(rows.shape[0]):
        row = _item_of(rows, i)
        if row != _UNBOUNDED:  # a load out of range reads at the base, which may be no valid address
            block = tl.where(tl.arange(0, rows.shape[0])[:, None] == i, desc.load([row, column]), block)
    return block


@triton.jit
def _scatter_rows(desc, rows, column, value):
    """`desc.scatter`, one row at a time, for where it does not compile."""
    block = value.to(desc.dtype)
    for i in range(rows.shape[0]):
        desc.store([_item_of(rows, i), column], _row_of(block, i))


@triton.jit
def _scatter_rows_exact(desc, rows, column, value, width):
    block = value.to(desc.dtype)
    for i in range(rows.shape[0]):
        row = _item_of(rows, i)
        if row != _UNBOUNDED:
            _store_exact(desc, [row, column], _row_of(block, i), width)


@triton.jit
def _store_rows(base, stride, width, rows, column, value):
    """Rows picked by indices, one at a time."""
    block = value.to(base.dtype.element_ty)
    for i in range(rows.shape[0]):
        row = _item_of(rows, i)
        if row != _UNBOUNDED:
            _store_masked(base + row.to(tl.int64) * stride, [width], [1], [column], _row_of(block, i).reshape(block.shape[1]))


@triton.jit
def _atomic_add_rows(base, stride, width, rows, column, value):
    """Rows picked by indices, one at a time."""
    block = value.to(base.dtype.element_ty)
    for i in range(rows.shape[0]):
        row = _item_of(rows, i)
        if row != _UNBOUNDED:
            _atomic_add_masked(base + row.to(tl.int64) * stride, [width], [1], [column], _row_of(block, i).reshape(block.shape[1]))


@triton.jit
def _atomic_min_rows(base, stride, width, rows, column, value):
    """Rows picked by indices, one at a time."""
    block = value.to(base.dtype.element_ty)
    for i in range(rows.shape[0]):
        row = _item_of(rows, i)
        if row != _UNBOUNDED:
            _atomic_min_masked(base + row.to(tl.int64) * stride, [width], [1], [column], _row_of(block, i).reshape(block.shape[1]))


@triton.jit
def _atomic_max_rows(base, stride, width, rows, column, value):
    """Rows picked by indices, one at a time."""
    block = value.to(base.dtype.element_ty)
    for i in range(rows.shape[0]):
        row = _item_of(rows, i)
        if row != _UNBOUNDED:
            _atomic_max_masked(base + row.to(tl.int64) * stride, [width], [1], [column], _row_of(block, i).reshape(block.shape[1]))


@triton.jit
def _atomic_and_rows(base, stride, width, rows, column, value):
    """Rows picked by indices, one at a time."""
    block = value.to(base.dtype.element_ty)
    for i in range(rows.shape[0]):
        row = _item_of(rows, i)
        if row != _UNBOUNDED:
            _atomic_and_masked(base + row.to(tl.int64) * stride, [width], [1], [column], _row_of(block, i).reshape(block.shape[1]))


@triton.jit
def _atomic_or_rows(base, stride, width, rows, column, value):
    """Rows picked by indices, one at a time."""
    block = value.to(base.dtype.element_ty)
    for i in range(rows.shape[0]):
        row = _item_of(rows, i)
        if row != _UNBOUNDED:
            _atomic_or_masked(base + row.to(tl.int64) * stride, [width], [1], [column], _row_of(block, i).reshape(block.shape[1]))


@triton.jit
def _atomic_xor_rows(base, stride, width, rows, column, value):
    """Rows picked by indices, one at a time."""
    block = value.to(base.dtype.element_ty)
    for i in range(rows.shape[0]):
        row = _item_of(rows, i)
        if row != _UNBOUNDED:
            _atomic_xor_masked(base + row.to(tl.int64) * stride, [width], [1], [column], _row_of(block, i).reshape(block.shape[1]))


def _check_scalar_launch(b, c, d, e, f, g, **_others):
    _check_dtype("b", b, "int32 uint32 uint64 float32 float16 bfloat16")
    _check_dtype("c", c, "int32 uint32 int64 uint64 float16 bfloat16")
    _check_dtype("d", d, "int32 uint32 int64 uint64 float16 bfloat16")
    _check_dtype("e", e, "int32 uint32 uint64")
    _check_dtype("f", f, "int32 uint32 uint64")
    _check_dtype("g", g, "int32 uint32 uint64")


@_before_launch(_check_scalar_launch)
@triton.jit
def _scalar_kernel_td(x, a, b, c, d, e, f, g, n):
    """Tensor-descriptor conversion of scalar."""
    at = tl.program_id(0)
    v = _load_scalar(x + at, at < n)
    _store_scalar(a + at, v, at < n)
    _atomic_add_scalar(b + at, v, at < n)
    _atomic_min_scalar(c + at, v, at < n)
    _atomic_max_scalar(d + at, v, at < n)
    _atomic_and_scalar(e + at, v, at < n)
    _atomic_or_scalar(f + at, v, at < n)
    _atomic_xor_scalar(g + at, v, at < n)


def _check_column_launch(b, c, d, e, f, g, n, **_others):
    _check_integers({"n": n}, below=2**31)
    _check_dtype("b", b, "int32 uint32 uint64 float32 float16 bfloat16")
    _check_dtype("c", c, "int32 uint32 int64 uint64 float16 bfloat16")
    _check_dtype("d", d, "int32 uint32 int64 uint64 float16 bfloat16")
    _check_dtype("e", e, "int32 uint32 uint64")
    _check_dtype("f", f, "int32 uint32 uint64")
    _check_dtype("g", g, "int32 uint32 uint64")


@_before_launch(_check_column_launch)
@triton.jit
def _column_kernel_td(x, a, b, c, d, e, f, g, n, B: tl.constexpr):
    """Tensor-descriptor conversion of column."""
    if n <= 0:
        return  # nothing to write, and a descriptor cannot be empty
    x_desc = _make_column_descriptor(x + tl.program_id(0), shape=[n], strides=[64], block_shape=[B])

    v = _load_column(x_desc, [0])
    _store_column(a + tl.program_id(0), [n], [64], [0], v)
    _atomic_add_column(b + tl.program_id(0), [n], [64], [0], v)
    _atomic_min_column(c + tl.program_id(0), [n], [64], [0], v)
    _atomic_max_column(d + tl.program_id(0), [n], [64], [0], v)
    _atomic_and_column(e + tl.program_id(0), [n], [64], [0], v)
    _atomic_or_column(f + tl.program_id(0), [n], [64], [0], v)
    _atomic_xor_column(g + tl.program_id(0), [n], [64], [0], v)


def _check_rows_launch(x, a, b, c, d, e, f, g, ids, n, ld, B, **_others):
    _check_integers({"n": n}, below=2**31)
    _check_integers({"ld": ld}, at_least=0)
    _check_base("ids", ids)
    _check_blocks("ids", ids, {"B": B}, 16)
    _check_base("x", x)
    _check_aligned("x", x, {"ld": ld})
    _check_span("x", x, {"ld": ld})
    _check_blocks("x", x, {"B": B}, 16)
    _check_base("a", a)
    _check_aligned("a", a, {"ld": ld})
    _check_span("a", a, {"ld": ld})
    _check_blocks("a", a, {"B": B}, 16)
    _check_base("b", b)
    _check_aligned("b", b, {"ld": ld})
    _check_span("b", b, {"ld": ld})
    _check_blocks("b", b, {"B": B}, 16)
    _check_dtype("b", b, "int32 uint32 uint64 float32 float16 bfloat16")
    _check_base("c", c)
    _check_aligned("c", c, {"ld": ld})
    _check_span("c", c, {"ld": ld})
    _check_blocks("c", c, {"B": B}, 16)
    _check_dtype("c", c, "int32 uint32 int64 uint64 float16 bfloat16")
    _check_base("d", d)
    _check_aligned("d", d, {"ld": ld})
    _check_span("d", d, {"ld": ld})
    _check_blocks("d", d, {"B": B}, 16)
    _check_dtype("d", d, "int32 uint32 int64 uint64 float16 bfloat16")
    _check_base("e", e)
    _check_aligned("e", e, {"ld": ld})
    _check_span("e", e, {"ld": ld})
    _check_blocks("e", e, {"B": B}, 16)
    _check_dtype("e", e, "int32 uint32 uint64")
    _check_base("f", f)
    _check_aligned("f", f, {"ld": ld})
    _check_span("f", f, {"ld": ld})
    _check_blocks("f", f, {"B": B}, 16)
    _check_dtype("f", f, "int32 uint32 uint64")
    _check_base("g", g)
    _check_aligned("g", g, {"ld": ld})
    _check_span("g", g, {"ld": ld})
    _check_blocks("g", g, {"B": B}, 16)
    _check_dtype("g", g, "int32 uint32 uint64")


@_before_launch(_check_rows_launch)
@triton.jit
def _rows_kernel_td(x, a, b, c, d, e, f, g, ids, n, ld, B: tl.constexpr):
    """Tensor-descriptor conversion of rows."""
    if n <= 0:
        return  # nothing to write, and a descriptor cannot be empty
    ids_desc = tl.make_tensor_descriptor(ids, shape=[B], strides=[1], block_shape=[B])
    x_desc = tl.make_tensor_descriptor(x, shape=[_UNBOUNDED, n], strides=[ld, 1], block_shape=[1, B])
    a_desc = tl.make_tensor_descriptor(
        a, shape=[_UNBOUNDED, _round_up(n, a)], strides=[ld, 1], block_shape=[1, B]
    )

    ids_value = ids_desc.load([0])
    v = _gather_rows(x_desc, tl.cast(ids_value, tl.int32), 0)
    _scatter_rows_exact(a_desc, tl.cast(ids_value, tl.int32), 0, v, n)
    _atomic_add_rows(b, ld, n, tl.cast(ids_value, tl.int32), 0, v)
    _atomic_min_rows(c, ld, n, tl.cast(ids_value, tl.int32), 0, v)
    _atomic_max_rows(d, ld, n, tl.cast(ids_value, tl.int32), 0, v)
    _atomic_and_rows(e, ld, n, tl.cast(ids_value, tl.int32), 0, v)
    _atomic_or_rows(f, ld, n, tl.cast(ids_value, tl.int32), 0, v)
    _atomic_xor_rows(g, ld, n, tl.cast(ids_value, tl.int32), 0, v)


def _check_neighbours_launch(x, y, z, w, steps, ids, n, count, ld, B, **_others):
    _check_integers({"n": n}, at_least=1, below=2**31)
    _check_integers({"ld": ld}, at_least=0)
    _check_size("steps", steps)
    _check_blocks("w", w, {"B": B}, 16)
    _check_base("x", x)
    _check_aligned("x", x, {"ld": ld})
    _check_blocks("x", x, {"B": B}, 16)
    _check_base("ids", ids)
    _check_blocks("ids", ids, {"B": B}, 16)
    _check_base("y", y)
    _check_aligned("y", y, {"ld": ld})
    _check_span("y", y, {"ld": ld})
    _check_blocks("y", y, {"B": B}, 16)
    _check_base("z", z)
    _check_aligned("z", z, {"ld": ld})
    _check_span("z", z, {"ld": ld})
    _check_blocks("z", z, {"B": B}, 16)
    if count > 1:
        _check_base("w", w)
        _check_aligned("w", w, {"ld": ld})


@_before_launch(_check_neighbours_launch)
@triton.jit
def _neighbours_kernel_td(x, y, z, w, steps, ids, n, count, ld, B: tl.constexpr):
    """Other programs write next to the end of each row."""
    steps_desc = _make_scalar_descriptor(steps, "load")
    x_desc = tl.make_tensor_descriptor(x, shape=[tl.num_programs(0), n], strides=[ld, 1], block_shape=[1, B])
    ids_desc = tl.make_tensor_descriptor(ids, shape=[B], strides=[1], block_shape=[B])
    z_desc = tl.make_tensor_descriptor(z, shape=[_UNBOUNDED, B], strides=[ld, 1], block_shape=[1, B])

    i, part = tl.arange(0, B), tl.program_id(0)
    v = tl.zeros([B], tl.float32)
    for step in range(count):
        v += _load_scalar_in(steps_desc, steps, steps + step)
    if count > 1:
        w_desc = tl.make_tensor_descriptor(w, shape=[B, B], strides=[ld, 1], block_shape=[B, B])
        v += w_desc.load([0, 0]).sum(0)
    _store_clipped(x_desc, x, [part, 0], v.reshape(1, B))
    _finish_stores()
    _store_scalar(x + part * ld + n, 0.0)
    ids_value = ids_desc.load([0])
    _store_rows(y, ld, n, tl.cast(ids_value, tl.int32), 0, _broadcast(v[None, :], [B, B]))
    _finish_stores()
    _store_scalar(y + part * ld + n, 0.0)
    _scatter_rows(z_desc, tl.cast(ids_value, tl.int32), 0, _broadcast(v[None, :], [B, B]))


def _check_two_strides_launch(x, y, ids, m, n, B, **_others):
    _check_integers({"m": m, "n": n, "16 // x.dtype.itemsize": 16 // x.dtype.itemsize}, at_least=0)
    _check_base("ids", ids)
    _check_blocks("ids", ids, {"B": B}, 16)
    _check_base("x", x)
    _check_size("x", x)
    _check_aligned("x", x, {"m": m, "n": n})
    _check_blocks("x", x, {"B": B}, 16)
    _check_base("y", y)
    _check_blocks("y", y, {"B": B}, 16)


@_before_launch(_check_two_strides_launch)
@triton.jit
def _two_strides_kernel_td(x, y, ids, m, n, B: tl.constexpr):
    """Tensor-descriptor conversion of two_strides."""
    ids_desc = tl.make_tensor_descriptor(ids, shape=[_UNBOUNDED], strides=[1], block_shape=[B])
    x_desc = tl.make_tensor_descriptor(
        x, shape=[_UNBOUNDED, B], strides=[_elements_in_16_bytes(x), 1], block_shape=[1, B]
    )
    y_desc = tl.make_tensor_descriptor(y, shape=[B, B], strides=[B, 1], block_shape=[B, B])

    ids_value = ids_desc.load([0]).reshape(B, 1)
    ids_value_2 = ids_desc.load([B]).reshape(B, 1)
    y_desc.store(
        [0, 0],
        _gather_rows(
            x_desc,
            tl.cast(
                (
                    tl.cast(tl.reshape(ids_value, [B]), tl.int64) * m + tl.cast(
                        tl.reshape(ids_value_2, [B]), tl.int64
                    ) * n
                ) // _elements_in_16_bytes(x),
                tl.int32,
            ),
            0,
        ),
    )


# tileport: source=5ca07f047e57f2fa arch=sm_90
# tileport: format=1 sha256=80b796947fab2e35527031307b15e9fc
