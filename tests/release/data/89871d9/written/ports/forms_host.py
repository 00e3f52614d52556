# Tensor-descriptor conversion of tile, scalar, column, window, rows, elements, read_back, neighbours, two_strides.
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


_ENCODED = {}  # descriptors as the driver takes them, by layout and address


class _Layout:
    """All of a descriptor but its address, which each launch supplies."""

    def __init__(self, name, tensor, shape, strides, block_shape, padding="zero"):
        import torch
        import triton.tools.tensor_descriptor as descriptors

        self.name, self.size, self.kind, self.encode = name, tensor.dtype.itemsize, descriptors.TensorDescriptor, None
        self.dtype = torch.int8 if tensor.dtype == torch.bool else None  # if not the tensor's own
        self.shift = tensor.data_ptr() % 16 // self.size
        self.fields = {
            "shape": [max(int(extent), 1) for extent in shape],  # the kernel does not use an empty one
            "strides": [int(stride) for stride in strides],
            "block_shape": [int(size) for size in block_shape],
            "padding": padding,
        }

    def __call__(self, tensor):
        if self.shift:  # a descriptor starts on a 16-byte boundary
            tensor = tensor.as_strided([1], [1], tensor.storage_offset() - self.shift)
        descriptor = object.__new__(self.kind)  # its own checks are slow, and the launch check covers them
        descriptor.__dict__ = {**self.fields, "base": triton.reinterpret(tensor, self.dtype) if self.dtype else tensor}
        return descriptor

    def again(self, tensor):
        """Its arguments for `launcher`. An encoding depends on the address alone, so it cannot go stale."""
        if self.encode is None:
            return [self(tensor)]
        key = self, tensor.data_ptr()
        arguments = _ENCODED.get(key)
        if arguments is None:
            if len(_ENCODED) >= 8192:
                _ENCODED.clear()
            arguments = _ENCODED[key] = self.encode(self(tensor))
        return arguments

    @staticmethod
    def launcher(compiled, layouts):
        """Triton's own encodes each descriptor at each launch. That of Triton 3.6 for CUDA can do without."""
        import functools

        if not triton.__version__.startswith("3.6.") or type(compiled.run).__name__ != "CudaLauncher":
            return compiled.run
        wrapper = compiled.run.launch
        inner = dict(zip(wrapper.__code__.co_freevars, wrapper.__closure__, strict=True))
        formats = inner["tensordesc_meta"].cell_contents if "tensordesc_meta" in inner else [None]
        if not all(formats) or len(formats) != len(layouts):
            return compiled.run
        for layout, metadata in zip(layouts, formats, strict=True):
            layout.encode = functools.partial(wrapper.__globals__["make_tensordesc_arg"], metadata=metadata)
        launch = object.__new__(type(compiled.run))
        vars(launch).update(vars(compiled.run), launch=inner["launcher"].cell_contents)
        return launch


def _window_layout(name, tensor, shape=(), strides=(), block_shape=()):
    """For single elements: one more axis counts the tensor in 16 bytes, and another the lanes of those."""
    lanes = 16 // tensor.dtype.itemsize
    return _Layout(name, tensor, [_UNBOUNDED, *shape, lanes], [lanes, *strides, 1], [1, *block_shape, lanes])


def _scalar_layout(name, tensor):
    """For loads. The block is padded to 128 bytes, since Triton misaligns a smaller one if it pipelines the load."""
    layout = _window_layout(name, tensor)
    layout.fields["block_shape"][-1] *= 8
    return layout


def _rounded_up(layout):
    """With rows of a whole number of 16 bytes."""
    shape = layout.fields["shape"]
    shape[-1] = min(shape[-1], 2**31 - 16)
    shape[-1] += -shape[-1] % (16 // layout.size)
    return layout


def _in_words(layout):
    """The same memory as integers of at least 32 bits, which bitwise atomics need."""
    import torch

    fields, pack = _rounded_up(layout).fields, max(4 // layout.size, 1)
    layout.dtype, layout.size = torch.uint64 if layout.size == 8 else torch.uint32, layout.size * pack
    fields["shape"][-1] //= pack
    fields["block_shape"][-1] //= pack
    fields["strides"][:-1] = [stride // pack for stride in fields["strides"][:-1]]
    return layout


def _perhaps_unused(layout):
    """The launch check has passed. So a layout that Triton or the driver would reject is not used by this launch."""
    fields = layout.fields
    outer, block = fields["strides"][:-1], fields["block_shape"]
    if any(size < 1 or size & (size - 1) for size in block) or block[-1] * layout.size < 16:
        return None
    if any(stride < 0 or stride * layout.size % 16 for stride in outer) or max(fields["shape"]) >= 2**31:
        fields.update(shape=[1] * len(fields["shape"]), strides=[16] * len(outer) + [1])
    return layout


def _has_tail(tensor, width):
    return int(width) * tensor.dtype.itemsize % 16 != 0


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
def _locate_window(ptr, width, offset, STEP: tl.constexpr, BLOCK: tl.constexpr):
    """For a block's live columns: an aligned base, where the first lies in it and in the block, and their count."""
    first = tl.maximum(offset, 0)
    count = tl.maximum(tl.minimum(width - first, offset - first + BLOCK), 0).to(tl.int32)
    base, lane = _align(ptr + first.to(tl.int64) * STEP)
    return base, lane, (first - offset).to(tl.int32), count


@triton.jit
def _load_window(ptr, shape, strides, offsets, block_shape, mask=True):
    """A block whose last axis is unaligned, short or interleaved: load an aligned span, and shift it into place."""
    STEP: tl.constexpr = strides[-1]
    base, lane, skipped, count = _locate_window(ptr, shape[-1], offsets[-1], STEP, block_shape[-1])
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    SPAN: tl.constexpr = 2 * max(block_shape[-1] * triton.next_power_of_2(STEP), LANES)
    span = tl.full(block_shape[:-1] + [SPAN], 0, base.dtype.element_ty)
    if mask and count > 0 and lane >= 0:  # `lane` keeps it a run-time branch, which Triton's pipeliner needs
        width = lane + (count - 1) * STEP + 1
        desc = tl.make_tensor_descriptor(base, shape[:-1] + [width], strides[:-1] + [1], block_shape[:-1] + [SPAN])
        span = desc.load(offsets[:-1] + [0])
    columns = tl.arange(0, block_shape[-1]) - skipped
    # The span's last lane is past the extent, so it holds zero.
    sources = tl.where((columns >= 0) & (columns < count), lane + columns * STEP, SPAN - 1)
    return tl.gather(span, _broadcast(sources, block_shape), len(block_shape) - 1).to(ptr.dtype.element_ty)


@triton.jit
def _store_window(ptr, shape, strides, offsets, value, mask=True):
    """A block whose last axis is unaligned, short or interleaved: shift it into an aligned span."""
    STEP: tl.constexpr = strides[-1]
    base, lane, skipped, count = _locate_window(ptr, shape[-1], offsets[-1], STEP, value.shape[-1])
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    SPAN: tl.constexpr = 2 * max(value.shape[-1] * triton.next_power_of_2(STEP), LANES)
    distance = tl.arange(0, SPAN) - lane
    mine = (distance >= 0) & (distance % STEP == 0) & (distance < count * STEP)
    sources = tl.where(mine, distance // STEP + skipped, tl.full(value.shape[:-1] + [SPAN], 0, tl.int32))
    # Flat, because Triton fails to compile a gather that widens the rows of a small block.
    sources = sources.reshape(sources.numel) + tl.arange(0, sources.numel) // SPAN * value.shape[-1]
    values = value.to(base.dtype.element_ty).reshape(value.numel)
    flags = _broadcast(mask, value.shape).to(tl.int8).reshape(value.numel)
    span = tl.gather(values, sources, 0).reshape(value.shape[:-1] + [SPAN])
    live = tl.gather(flags, sources, 0).reshape(span.shape) != 0
    if count > 0:
        width, zero = lane + (count - 1) * STEP + 1, 0
        _store_masked(base, shape[:-1] + [width], strides, offsets[:-1] + [zero], span, mine & live)


@triton.jit
def _atomic_add_window(ptr, shape, strides, offsets, value, mask=True):
    """A block whose last axis is unaligned, short or interleaved: shift it into an aligned span."""
    STEP: tl.constexpr = strides[-1]
    base, lane, skipped, count = _locate_window(ptr, shape[-1], offsets[-1], STEP, value.shape[-1])
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    SPAN: tl.constexpr = 2 * max(value.shape[-1] * triton.next_power_of_2(STEP), LANES)
    distance = tl.arange(0, SPAN) - lane
    mine = (distance >= 0) & (distance % STEP == 0) & (distance < count * STEP)
    sources = tl.where(mine, distance // STEP + skipped, tl.full(value.shape[:-1] + [SPAN], 0, tl.int32))
    # Flat, because Triton fails to compile a gather that widens the rows of a small block.
    sources = sources.reshape(sources.numel) + tl.arange(0, sources.numel) // SPAN * value.shape[-1]
    values = value.to(base.dtype.element_ty).reshape(value.numel)
    flags = _broadcast(mask, value.shape).to(tl.int8).reshape(value.numel)
    span = tl.gather(values, sources, 0).reshape(value.shape[:-1] + [SPAN])
    live = tl.gather(flags, sources, 0).reshape(span.shape) != 0
    if count > 0:
        width, zero = lane + (count - 1) * STEP + 1, 0
        _atomic_add_masked(base, shape[:-1] + [width], strides, offsets[:-1] + [zero], span, mine & live)


@triton.jit
def _atomic_min_window(ptr, shape, strides, offsets, value, mask=True):
    """A block whose last axis is unaligned, short or interleaved: shift it into an aligned span."""
    STEP: tl.constexpr = strides[-1]
    base, lane, skipped, count = _locate_window(ptr, shape[-1], offsets[-1], STEP, value.shape[-1])
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    SPAN: tl.constexpr = 2 * max(value.shape[-1] * triton.next_power_of_2(STEP), LANES)
    distance = tl.arange(0, SPAN) - lane
    mine = (distance >= 0) & (distance % STEP == 0) & (distance < count * STEP)
    sources = tl.where(mine, distance // STEP + skipped, tl.full(value.shape[:-1] + [SPAN], 0, tl.int32))
    # Flat, because Triton fails to compile a gather that widens the rows of a small block.
    sources = sources.reshape(sources.numel) + tl.arange(0, sources.numel) // SPAN * value.shape[-1]
    values = value.to(base.dtype.element_ty).reshape(value.numel)
    flags = _broadcast(mask, value.shape).to(tl.int8).reshape(value.numel)
    span = tl.gather(values, sources, 0).reshape(value.shape[:-1] + [SPAN])
    live = tl.gather(flags, sources, 0).reshape(span.shape) != 0
    if count > 0:
        width, zero = lane + (count - 1) * STEP + 1, 0
        _atomic_min_masked(base, shape[:-1] + [width], strides, offsets[:-1] + [zero], span, mine & live)


@triton.jit
def _atomic_max_window(ptr, shape, strides, offsets, value, mask=True):
    """A block whose last axis is unaligned, short or interleaved: shift it into an aligned span."""
    STEP: tl.constexpr = strides[-1]
    base, lane, skipped, count = _locate_window(ptr, shape[-1], offsets[-1], STEP, value.shape[-1])
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    SPAN: tl.constexpr = 2 * max(value.shape[-1] * triton.next_power_of_2(STEP), LANES)
    distance = tl.arange(0, SPAN) - lane
    mine = (distance >= 0) & (distance % STEP == 0) & (distance < count * STEP)
    sources = tl.where(mine, distance // STEP + skipped, tl.full(value.shape[:-1] + [SPAN], 0, tl.int32))
    # Flat, because Triton fails to compile a gather that widens the rows of a small block.
    sources = sources.reshape(sources.numel) + tl.arange(0, sources.numel) // SPAN * value.shape[-1]
    values = value.to(base.dtype.element_ty).reshape(value.numel)
    flags = _broadcast(mask, value.shape).to(tl.int8).reshape(value.numel)
    span = tl.gather(values, sources, 0).reshape(value.shape[:-1] + [SPAN])
    live = tl.gather(flags, sources, 0).reshape(span.shape) != 0
    if count > 0:
        width, zero = lane + (count - 1) * STEP + 1, 0
        _atomic_max_masked(base, shape[:-1] + [width], strides, offsets[:-1] + [zero], span, mine & live)


@triton.jit
def _atomic_and_window(ptr, shape, strides, offsets, value, mask=True):
    """A block whose last axis is unaligned, short or interleaved: shift it into an aligned span."""
    STEP: tl.constexpr = strides[-1]
    base, lane, skipped, count = _locate_window(ptr, shape[-1], offsets[-1], STEP, value.shape[-1])
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    SPAN: tl.constexpr = 2 * max(value.shape[-1] * triton.next_power_of_2(STEP), LANES)
    distance = tl.arange(0, SPAN) - lane
    mine = (distance >= 0) & (distance % STEP == 0) & (distance < count * STEP)
    sources = tl.where(mine, distance // STEP + skipped, tl.full(value.shape[:-1] + [SPAN], 0, tl.int32))
    # Flat, because Triton fails to compile a gather that widens the rows of a small block.
    sources = sources.reshape(sources.numel) + tl.arange(0, sources.numel) // SPAN * value.shape[-1]
    values = value.to(base.dtype.element_ty).reshape(value.numel)
    flags = _broadcast(mask, value.shape).to(tl.int8).reshape(value.numel)
    span = tl.gather(values, sources, 0).reshape(value.shape[:-1] + [SPAN])
    live = tl.gather(flags, sources, 0).reshape(span.shape) != 0
    if count > 0:
        width, zero = lane + (count - 1) * STEP + 1, 0
        _atomic_and_masked(base, shape[:-1] + [width], strides, offsets[:-1] + [zero], span, mine & live)


@triton.jit
def _atomic_or_window(ptr, shape, strides, offsets, value, mask=True):
    """A block whose last axis is unaligned, short or interleaved: shift it into an aligned span."""
    STEP: tl.constexpr = strides[-1]
    base, lane, skipped, count = _locate_window(ptr, shape[-1], offsets[-1], STEP, value.shape[-1])
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    SPAN: tl.constexpr = 2 * max(value.shape[-1] * triton.next_power_of_2(STEP), LANES)
    distance = tl.arange(0, SPAN) - lane
    mine = (distance >= 0) & (distance % STEP == 0) & (distance < count * STEP)
    sources = tl.where(mine, distance // STEP + skipped, tl.full(value.shape[:-1] + [SPAN], 0, tl.int32))
    # Flat, because Triton fails to compile a gather that widens the rows of a small block.
    sources = sources.reshape(sources.numel) + tl.arange(0, sources.numel) // SPAN * value.shape[-1]
    values = value.to(base.dtype.element_ty).reshape(value.numel)
    flags = _broadcast(mask, value.shape).to(tl.int8).reshape(value.numel)
    span = tl.gather(values, sources, 0).reshape(value.shape[:-1] + [SPAN])
    live = tl.gather(flags, sources, 0).reshape(span.shape) != 0
    if count > 0:
        width, zero = lane + (count - 1) * STEP + 1, 0
        _atomic_or_masked(base, shape[:-1] + [width], strides, offsets[:-1] + [zero], span, mine & live)


@triton.jit
def _atomic_xor_window(ptr, shape, strides, offsets, value, mask=True):
    """A block whose last axis is unaligned, short or interleaved: shift it into an aligned span."""
    STEP: tl.constexpr = strides[-1]
    base, lane, skipped, count = _locate_window(ptr, shape[-1], offsets[-1], STEP, value.shape[-1])
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    SPAN: tl.constexpr = 2 * max(value.shape[-1] * triton.next_power_of_2(STEP), LANES)
    distance = tl.arange(0, SPAN) - lane
    mine = (distance >= 0) & (distance % STEP == 0) & (distance < count * STEP)
    sources = tl.where(mine, distance // STEP + skipped, tl.full(value.shape[:-1] + [SPAN], 0, tl.int32))
    # Flat, because Triton fails to compile a gather that widens the rows of a small block.
    sources = sources.reshape(sources.numel) + tl.arange(0, sources.numel) // SPAN * value.shape[-1]
    values = value.to(base.dtype.element_ty).reshape(value.numel)
    flags = _broadcast(mask, value.shape).to(tl.int8).reshape(value.numel)
    span = tl.gather(values, sources, 0).reshape(value.shape[:-1] + [SPAN])
    live = tl.gather(flags, sources, 0).reshape(span.shape) != 0
    if count > 0:
        width, zero = lane + (count - 1) * STEP + 1, 0
        _atomic_xor_masked(base, shape[:-1] + [width], strides, offsets[:-1] + [zero], span, mine & live)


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
def _store_scalar_in(desc, base, ptr, value, mask=True):
    """One element, in the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    DTYPE: tl.constexpr = tl.int8 if ptr.dtype.element_ty == tl.int1 else ptr.dtype.element_ty
    LANES: tl.constexpr = 128 // DTYPE.primitive_bitwidth
    zero = 0  # as a tensor: a constant in a list cannot be passed on
    if mask:
        _store_bits(desc, [window, zero], _broadcast(value, [1, LANES]).to(DTYPE), tl.arange(0, LANES) == lane)


@triton.jit
def _atomic_add_scalar_in(desc, base, ptr, value, mask=True):
    """One element, in the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    DTYPE: tl.constexpr = tl.int8 if ptr.dtype.element_ty == tl.int1 else ptr.dtype.element_ty
    LANES: tl.constexpr = 128 // DTYPE.primitive_bitwidth
    zero = 0  # as a tensor: a constant in a list cannot be passed on
    if mask:
        _atomic_add(desc, [window, zero], _broadcast(value, [1, LANES]).to(DTYPE), tl.arange(0, LANES) == lane)


@triton.jit
def _atomic_min_scalar_in(desc, base, ptr, value, mask=True):
    """One element, in the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    DTYPE: tl.constexpr = tl.int8 if ptr.dtype.element_ty == tl.int1 else ptr.dtype.element_ty
    LANES: tl.constexpr = 128 // DTYPE.primitive_bitwidth
    zero = 0  # as a tensor: a constant in a list cannot be passed on
    if mask:
        _atomic_min(desc, [window, zero], _broadcast(value, [1, LANES]).to(DTYPE), tl.arange(0, LANES) == lane)


@triton.jit
def _atomic_max_scalar_in(desc, base, ptr, value, mask=True):
    """One element, in the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    DTYPE: tl.constexpr = tl.int8 if ptr.dtype.element_ty == tl.int1 else ptr.dtype.element_ty
    LANES: tl.constexpr = 128 // DTYPE.primitive_bitwidth
    zero = 0  # as a tensor: a constant in a list cannot be passed on
    if mask:
        _atomic_max(desc, [window, zero], _broadcast(value, [1, LANES]).to(DTYPE), tl.arange(0, LANES) == lane)


@triton.jit
def _atomic_and_scalar_in(desc, base, ptr, value, mask=True):
    """One element, in the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    DTYPE: tl.constexpr = tl.int8 if ptr.dtype.element_ty == tl.int1 else ptr.dtype.element_ty
    LANES: tl.constexpr = 128 // DTYPE.primitive_bitwidth
    zero = 0  # as a tensor: a constant in a list cannot be passed on
    if mask:
        _atomic_and(desc, [window, zero], _broadcast(value, [1, LANES]).to(DTYPE), tl.arange(0, LANES) == lane)


@triton.jit
def _atomic_or_scalar_in(desc, base, ptr, value, mask=True):
    """One element, in the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    DTYPE: tl.constexpr = tl.int8 if ptr.dtype.element_ty == tl.int1 else ptr.dtype.element_ty
    LANES: tl.constexpr = 128 // DTYPE.primitive_bitwidth
    zero = 0  # as a tensor: a constant in a list cannot be passed on
    if mask:
        _atomic_or(desc, [window, zero], _broadcast(value, [1, LANES]).to(DTYPE), tl.arange(0, LANES) == lane)


@triton.jit
def _atomic_xor_scalar_in(desc, base, ptr, value, mask=True):
    """One element, in the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    DTYPE: tl.constexpr = tl.int8 if ptr.dtype.element_ty == tl.int1 else ptr.dtype.element_ty
    LANES: tl.constexpr = 128 // DTYPE.primitive_bitwidth
    zero = 0  # as a tensor: a constant in a list cannot be passed on
    if mask:
        _atomic_xor(desc, [window, zero], _broadcast(value, [1, LANES]).to(DTYPE), tl.arange(0, LANES) == lane)


@triton.jit
def _load_column_in(desc, base, ptr, offsets):
    """Elements that are not next to each other, each out of the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    block = _pick(_load_small(desc, [tl.cast(offset, tl.int32) for offset in [window] + offsets + [0]]), lane)
    return block.reshape(block.shape[1:])


@triton.jit
def _store_column_in(desc, base, ptr, offsets, value, mask=True):
    """Elements that are not next to each other, each in the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    DTYPE: tl.constexpr = tl.int8 if ptr.dtype.element_ty == tl.int1 else ptr.dtype.element_ty
    mine = tl.expand_dims(_broadcast(mask, value.shape), -1) & (tl.arange(0, 128 // DTYPE.primitive_bitwidth) == lane)
    block = _broadcast(tl.expand_dims(value, -1), mine.shape).to(DTYPE)
    position = [tl.cast(offset, tl.int32) for offset in [window] + offsets + [0]]
    _store_bits(desc, position, tl.expand_dims(block, 0), tl.expand_dims(mine, 0))


@triton.jit
def _atomic_add_column_in(desc, base, ptr, offsets, value, mask=True):
    """Elements that are not next to each other, each in the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    DTYPE: tl.constexpr = tl.int8 if ptr.dtype.element_ty == tl.int1 else ptr.dtype.element_ty
    mine = tl.expand_dims(_broadcast(mask, value.shape), -1) & (tl.arange(0, 128 // DTYPE.primitive_bitwidth) == lane)
    block = _broadcast(tl.expand_dims(value, -1), mine.shape).to(DTYPE)
    position = [tl.cast(offset, tl.int32) for offset in [window] + offsets + [0]]
    _atomic_add(desc, position, tl.expand_dims(block, 0), tl.expand_dims(mine, 0))


@triton.jit
def _atomic_min_column_in(desc, base, ptr, offsets, value, mask=True):
    """Elements that are not next to each other, each in the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    DTYPE: tl.constexpr = tl.int8 if ptr.dtype.element_ty == tl.int1 else ptr.dtype.element_ty
    mine = tl.expand_dims(_broadcast(mask, value.shape), -1) & (tl.arange(0, 128 // DTYPE.primitive_bitwidth) == lane)
    block = _broadcast(tl.expand_dims(value, -1), mine.shape).to(DTYPE)
    position = [tl.cast(offset, tl.int32) for offset in [window] + offsets + [0]]
    _atomic_min(desc, position, tl.expand_dims(block, 0), tl.expand_dims(mine, 0))


@triton.jit
def _atomic_max_column_in(desc, base, ptr, offsets, value, mask=True):
    """Elements that are not next to each other, each in the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    DTYPE: tl.constexpr = tl.int8 if ptr.dtype.element_ty == tl.int1 else ptr.dtype.element_ty
    mine = tl.expand_dims(_broadcast(mask, value.shape), -1) & (tl.arange(0, 128 // DTYPE.primitive_bitwidth) == lane)
    block = _broadcast(tl.expand_dims(value, -1), mine.shape).to(DTYPE)
    position = [tl.cast(offset, tl.int32) for offset in [window] + offsets + [0]]
    _atomic_max(desc, position, tl.expand_dims(block, 0), tl.expand_dims(mine, 0))


@triton.jit
def _atomic_and_column_in(desc, base, ptr, offsets, value, mask=True):
    """Elements that are not next to each other, each in the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    DTYPE: tl.constexpr = tl.int8 if ptr.dtype.element_ty == tl.int1 else ptr.dtype.element_ty
    mine = tl.expand_dims(_broadcast(mask, value.shape), -1) & (tl.arange(0, 128 // DTYPE.primitive_bitwidth) == lane)
    block = _broadcast(tl.expand_dims(value, -1), mine.shape).to(DTYPE)
    position = [tl.cast(offset, tl.int32) for offset in [window] + offsets + [0]]
    _atomic_and(desc, position, tl.expand_dims(block, 0), tl.expand_dims(mine, 0))


@triton.jit
def _atomic_or_column_in(desc, base, ptr, offsets, value, mask=True):
    """Elements that are not next to each other, each in the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    DTYPE: tl.constexpr = tl.int8 if ptr.dtype.element_ty == tl.int1 else ptr.dtype.element_ty
    mine = tl.expand_dims(_broadcast(mask, value.shape), -1) & (tl.arange(0, 128 // DTYPE.primitive_bitwidth) == lane)
    block = _broadcast(tl.expand_dims(value, -1), mine.shape).to(DTYPE)
    position = [tl.cast(offset, tl.int32) for offset in [window] + offsets + [0]]
    _atomic_or(desc, position, tl.expand_dims(block, 0), tl.expand_dims(mine, 0))


@triton.jit
def _atomic_xor_column_in(desc, base, ptr, offsets, value, mask=True):
    """Elements that are not next to each other, each in the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    DTYPE: tl.constexpr = tl.int8 if ptr.dtype.element_ty == tl.int1 else ptr.dtype.element_ty
    mine = tl.expand_dims(_broadcast(mask, value.shape), -1) & (tl.arange(0, 128 // DTYPE.primitive_bitwidth) == lane)
    block = _broadcast(tl.expand_dims(value, -1), mine.shape).to(DTYPE)
    position = [tl.cast(offset, tl.int32) for offset in [window] + offsets + [0]]
    _atomic_xor(desc, position, tl.expand_dims(block, 0), tl.expand_dims(mine, 0))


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
def _scatter_exact(desc, rows, column, value, width):
    """A store runs on to the next 16-byte boundary. Where the rows end before that, write back what is there."""
    BLOCK: tl.constexpr = value.shape[-1]
    block = value.to(desc.dtype)
    if width % (128 // desc.dtype.primitive_bitwidth) != 0 and column + BLOCK > width:
        block = tl.where(column + tl.arange(0, BLOCK) < width, block, desc.gather(rows, column))
    desc.scatter(block, rows, column)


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


@triton.jit
def _locate_elements(ptrs, mask):
    """An aligned base before every live element; for each element its 16-byte window, and its lane in that."""
    DTYPE: tl.constexpr = tl.int8 if ptrs.dtype.element_ty == tl.int1 else ptrs.dtype.element_ty
    addresses, live = tl.broadcast(ptrs.to(tl.int64), _broadcast(mask, [1]))
    first = tl.min(tl.where(live, addresses, tl.max(addresses))) & -16
    windows = tl.where(live, (addresses - first) >> 4, _UNBOUNDED).to(tl.int32)
    lanes = (addresses & 15).to(tl.int32) // (DTYPE.primitive_bitwidth // 8)
    return first.to(tl.pointer_type(DTYPE)), windows, lanes


@triton.jit
def _load_elements(ptrs, mask=True, other=0.0):
    """Unrelated elements, each out of the aligned 16 bytes around it."""
    base, windows, lanes = _locate_elements(ptrs, mask)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    values = tl.full([windows.numel], 0, base.dtype.element_ty)
    if tl.min(windows) != _UNBOUNDED:
        desc = tl.make_tensor_descriptor(base, [_UNBOUNDED, LANES], [LANES, 1], [1, LANES])
        values = _pick(_gather_rows(desc, windows.reshape(windows.numel), 0), lanes.reshape(windows.numel, 1))
    return tl.where(mask, values.reshape(windows.shape), tl.cast(other, values.dtype)).to(ptrs.dtype.element_ty)


@triton.jit
def _gather_elements(ptrs, mask=True, other=0.0):
    """The same as one gather, which takes at least 8 rows of 32 bytes."""
    base, windows, lanes = _locate_elements(ptrs, mask)
    if windows.numel < 8:
        result = _load_elements(ptrs, mask, other)
    else:
        LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
        values = tl.full([windows.numel], 0, base.dtype.element_ty)
        if tl.min(windows) != _UNBOUNDED:
            desc = tl.make_tensor_descriptor(base, [_UNBOUNDED, LANES], [LANES, 1], [1, 2 * LANES])
            values = _pick(desc.gather(windows.reshape(windows.numel), 0), lanes.reshape(windows.numel, 1))
        result = tl.where(mask, values.reshape(windows.shape), tl.cast(other, values.dtype)).to(ptrs.dtype.element_ty)
    return result


@triton.jit
def _store_elements(ptrs, value, mask=True):
    """Unrelated elements, one at a time."""
    addresses = ptrs.to(tl.int64).reshape(ptrs.numel)
    values = _broadcast(value, ptrs.shape).to(_as_bytes(ptrs).dtype.element_ty).reshape(ptrs.numel)
    live = _broadcast(mask, ptrs.shape).to(tl.int8).reshape(ptrs.numel)
    for i in range(ptrs.numel):
        _store_scalar(_item_of(addresses, i).to(ptrs.dtype), _item_of(values, i), _item_of(live, i) != 0)


@triton.jit
def _atomic_add_elements(ptrs, value, mask=True):
    """Unrelated elements, one at a time."""
    addresses = ptrs.to(tl.int64).reshape(ptrs.numel)
    values = _broadcast(value, ptrs.shape).to(_as_bytes(ptrs).dtype.element_ty).reshape(ptrs.numel)
    live = _broadcast(mask, ptrs.shape).to(tl.int8).reshape(ptrs.numel)
    for i in range(ptrs.numel):
        _atomic_add_scalar(_item_of(addresses, i).to(ptrs.dtype), _item_of(values, i), _item_of(live, i) != 0)


@triton.jit
def _atomic_min_elements(ptrs, value, mask=True):
    """Unrelated elements, one at a time."""
    addresses = ptrs.to(tl.int64).reshape(ptrs.numel)
    values = _broadcast(value, ptrs.shape).to(_as_bytes(ptrs).dtype.element_ty).reshape(ptrs.numel)
    live = _broadcast(mask, ptrs.shape).to(tl.int8).reshape(ptrs.numel)
    for i in range(ptrs.numel):
        _atomic_min_scalar(_item_of(addresses, i).to(ptrs.dtype), _item_of(values, i), _item_of(live, i) != 0)


@triton.jit
def _atomic_max_elements(ptrs, value, mask=True):
    """Unrelated elements, one at a time."""
    addresses = ptrs.to(tl.int64).reshape(ptrs.numel)
    values = _broadcast(value, ptrs.shape).to(_as_bytes(ptrs).dtype.element_ty).reshape(ptrs.numel)
    live = _broadcast(mask, ptrs.shape).to(tl.int8).reshape(ptrs.numel)
    for i in range(ptrs.numel):
        _atomic_max_scalar(_item_of(addresses, i).to(ptrs.dtype), _item_of(values, i), _item_of(live, i) != 0)


@triton.jit
def _atomic_and_elements(ptrs, value, mask=True):
    """Unrelated elements, one at a time."""
    addresses = ptrs.to(tl.int64).reshape(ptrs.numel)
    values = _broadcast(value, ptrs.shape).to(_as_bytes(ptrs).dtype.element_ty).reshape(ptrs.numel)
    live = _broadcast(mask, ptrs.shape).to(tl.int8).reshape(ptrs.numel)
    for i in range(ptrs.numel):
        _atomic_and_scalar(_item_of(addresses, i).to(ptrs.dtype), _item_of(values, i), _item_of(live, i) != 0)


@triton.jit
def _atomic_or_elements(ptrs, value, mask=True):
    """Unrelated elements, one at a time."""
    addresses = ptrs.to(tl.int64).reshape(ptrs.numel)
    values = _broadcast(value, ptrs.shape).to(_as_bytes(ptrs).dtype.element_ty).reshape(ptrs.numel)
    live = _broadcast(mask, ptrs.shape).to(tl.int8).reshape(ptrs.numel)
    for i in range(ptrs.numel):
        _atomic_or_scalar(_item_of(addresses, i).to(ptrs.dtype), _item_of(values, i), _item_of(live, i) != 0)


@triton.jit
def _atomic_xor_elements(ptrs, value, mask=True):
    """Unrelated elements, one at a time."""
    addresses = ptrs.to(tl.int64).reshape(ptrs.numel)
    values = _broadcast(value, ptrs.shape).to(_as_bytes(ptrs).dtype.element_ty).reshape(ptrs.numel)
    live = _broadcast(mask, ptrs.shape).to(tl.int8).reshape(ptrs.numel)
    for i in range(ptrs.numel):
        _atomic_xor_scalar(_item_of(addresses, i).to(ptrs.dtype), _item_of(values, i), _item_of(live, i) != 0)


def _check_tile_launch(x, a, b, c, d, e, f, g, n, B, **_others):
    _check_integers({"n": n}, below=2**31)
    _check_base("x", x)
    _check_blocks("x", x, {"B": B}, 16)
    _check_base("a", a)
    _check_blocks("a", a, {"B": B}, 16)
    _check_base("b", b)
    _check_blocks("b", b, {"B": B}, 16)
    _check_dtype("b", b, "int32 uint32 uint64 float32 float16 bfloat16")
    _check_base("c", c)
    _check_blocks("c", c, {"B": B}, 16)
    _check_dtype("c", c, "int32 uint32 int64 uint64 float16 bfloat16")
    _check_base("d", d)
    _check_blocks("d", d, {"B": B}, 16)
    _check_dtype("d", d, "int32 uint32 int64 uint64 float16 bfloat16")
    _check_base("e", e)
    _check_blocks("e", e, {"B": B}, 16)
    _check_dtype("e", e, "int32 uint32 uint64")
    _check_base("f", f)
    _check_blocks("f", f, {"B": B}, 16)
    _check_dtype("f", f, "int32 uint32 uint64")
    _check_base("g", g)
    _check_blocks("g", g, {"B": B}, 16)
    _check_dtype("g", g, "int32 uint32 uint64")


def _describe_tile_launch(x, a, b, c, d, e, f, g, n, B, **_others):
    return {
        "x_desc": _Layout("x", x, [n], [1], [B]),
        "a_desc": _rounded_up(_Layout("a", a, [n], [1], [B])),
        "A_HAS_TAIL": _has_tail(a, n),
        "b_desc": _Layout("b", b, [n], [1], [B]),
        "c_desc": _Layout("c", c, [n], [1], [B]),
        "d_desc": _Layout("d", d, [n], [1], [B]),
        "e_desc": _Layout("e", e, [n], [1], [B]),
        "f_desc": _Layout("f", f, [n], [1], [B]),
        "g_desc": _Layout("g", g, [n], [1], [B]),
    }


@_before_launch(_check_tile_launch, _describe_tile_launch)
@triton.jit
def _tile_kernel_td(x, a, b, c, d, e, f, g, n, B: tl.constexpr, x_desc=None, a_desc=None,
                    A_HAS_TAIL: tl.constexpr = None, b_desc=None, c_desc=None, d_desc=None, e_desc=None,
                    f_desc=None, g_desc=None):
    """Tensor-descriptor conversion of tile."""
    if n <= 0:
        return  # nothing to write, and a descriptor cannot be empty
    v = x_desc.load([tl.program_id(0) * B])
    _store_exact(a_desc, [tl.program_id(0) * B], v, n, A_HAS_TAIL)
    _atomic_add(b_desc, [tl.program_id(0) * B], v)
    _atomic_min(c_desc, [tl.program_id(0) * B], v)
    _atomic_max(d_desc, [tl.program_id(0) * B], v)
    _atomic_and(e_desc, [tl.program_id(0) * B], v)
    _atomic_or(f_desc, [tl.program_id(0) * B], v)
    _atomic_xor(g_desc, [tl.program_id(0) * B], v)


def _check_scalar_launch(x, a, b, c, d, e, f, g, **_others):
    _check_size("x", x)
    _check_size("a", a)
    _check_size("b", b)
    _check_dtype("b", b, "int32 uint32 uint64 float32 float16 bfloat16")
    _check_size("c", c)
    _check_dtype("c", c, "int32 uint32 int64 uint64 float16 bfloat16")
    _check_size("d", d)
    _check_dtype("d", d, "int32 uint32 int64 uint64 float16 bfloat16")
    _check_size("e", e)
    _check_dtype("e", e, "int32 uint32 uint64")
    _check_size("f", f)
    _check_dtype("f", f, "int32 uint32 uint64")
    _check_size("g", g)
    _check_dtype("g", g, "int32 uint32 uint64")


def _describe_scalar_launch(x, a, b, c, d, e, f, g, **_others):
    return {
        "x_desc": _scalar_layout("x", x),
        "a_bits_desc": _in_words(_window_layout("a", a)),
        "b_desc": _window_layout("b", b),
        "c_desc": _window_layout("c", c),
        "d_desc": _window_layout("d", d),
        "e_desc": _window_layout("e", e),
        "f_desc": _window_layout("f", f),
        "g_desc": _window_layout("g", g),
    }


@_before_launch(_check_scalar_launch, _describe_scalar_launch)
@triton.jit
def _scalar_kernel_td(x, a, b, c, d, e, f, g, n, x_desc=None, a_bits_desc=None, b_desc=None, c_desc=None,
                      d_desc=None, e_desc=None, f_desc=None, g_desc=None):
    """Tensor-descriptor conversion of scalar."""
    at = tl.program_id(0)
    v = _load_scalar_in(x_desc, x, x + at, at < n)
    _store_scalar_in(a_bits_desc, a, a + at, v, at < n)
    _atomic_add_scalar_in(b_desc, b, b + at, v, at < n)
    _atomic_min_scalar_in(c_desc, c, c + at, v, at < n)
    _atomic_max_scalar_in(d_desc, d, d + at, v, at < n)
    _atomic_and_scalar_in(e_desc, e, e + at, v, at < n)
    _atomic_or_scalar_in(f_desc, f, f + at, v, at < n)
    _atomic_xor_scalar_in(g_desc, g, g + at, v, at < n)


def _check_column_launch(x, a, b, c, d, e, f, g, n, **_others):
    _check_integers({"n": n}, below=2**31)
    _check_size("x", x)
    _check_size("a", a)
    _check_size("b", b)
    _check_dtype("b", b, "int32 uint32 uint64 float32 float16 bfloat16")
    _check_size("c", c)
    _check_dtype("c", c, "int32 uint32 int64 uint64 float16 bfloat16")
    _check_size("d", d)
    _check_dtype("d", d, "int32 uint32 int64 uint64 float16 bfloat16")
    _check_size("e", e)
    _check_dtype("e", e, "int32 uint32 uint64")
    _check_size("f", f)
    _check_dtype("f", f, "int32 uint32 uint64")
    _check_size("g", g)
    _check_dtype("g", g, "int32 uint32 uint64")


def _describe_column_launch(x, a, b, c, d, e, f, g, n, B, **_others):
    return {
        "x_desc": _window_layout("x", x, [n], [64], [B]),
        "a_bits_desc": _in_words(_window_layout("a", a, [n], [64], [B])),
        "b_desc": _window_layout("b", b, [n], [64], [B]),
        "c_desc": _window_layout("c", c, [n], [64], [B]),
        "d_desc": _window_layout("d", d, [n], [64], [B]),
        "e_desc": _window_layout("e", e, [n], [64], [B]),
        "f_desc": _window_layout("f", f, [n], [64], [B]),
        "g_desc": _window_layout("g", g, [n], [64], [B]),
    }


@_before_launch(_check_column_launch, _describe_column_launch)
@triton.jit
def _column_kernel_td(x, a, b, c, d, e, f, g, n, B: tl.constexpr, x_desc=None, a_bits_desc=None, b_desc=None,
                      c_desc=None, d_desc=None, e_desc=None, f_desc=None, g_desc=None):
    """Tensor-descriptor conversion of column."""
    if n <= 0:
        return  # nothing to write, and a descriptor cannot be empty
    v = _load_column_in(x_desc, x, x + tl.program_id(0), [0])
    _store_column_in(a_bits_desc, a, a + tl.program_id(0), [0], v)
    _atomic_add_column_in(b_desc, b, b + tl.program_id(0), [0], v)
    _atomic_min_column_in(c_desc, c, c + tl.program_id(0), [0], v)
    _atomic_max_column_in(d_desc, d, d + tl.program_id(0), [0], v)
    _atomic_and_column_in(e_desc, e, e + tl.program_id(0), [0], v)
    _atomic_or_column_in(f_desc, f, f + tl.program_id(0), [0], v)
    _atomic_xor_column_in(g_desc, g, g + tl.program_id(0), [0], v)


def _check_window_launch(b, c, d, e, f, g, n, **_others):
    _check_integers({"n": n})
    _check_dtype("b", b, "int32 uint32 uint64 float32 float16 bfloat16")
    _check_dtype("c", c, "int32 uint32 int64 uint64 float16 bfloat16")
    _check_dtype("d", d, "int32 uint32 int64 uint64 float16 bfloat16")
    _check_dtype("e", e, "int32 uint32 uint64")
    _check_dtype("f", f, "int32 uint32 uint64")
    _check_dtype("g", g, "int32 uint32 uint64")


@_before_launch(_check_window_launch)
@triton.jit
def _window_kernel_td(x, a, b, c, d, e, f, g, n, B: tl.constexpr):
    """Tensor-descriptor conversion of window."""
    v = _load_window(x + 1, [n], [2], [0], [B])
    _store_window(a + 1, [n], [2], [0], v)
    _atomic_add_window(b + 1, [n], [2], [0], v)
    _atomic_min_window(c + 1, [n], [2], [0], v)
    _atomic_max_window(d + 1, [n], [2], [0], v)
    _atomic_and_window(e + 1, [n], [2], [0], v)
    _atomic_or_window(f + 1, [n], [2], [0], v)
    _atomic_xor_window(g + 1, [n], [2], [0], v)


def _check_rows_launch(x, a, b, c, d, e, f, g, ids, n, ld, B, **_others):
    _check_integers({"B": B}, at_least=8)
    _check_integers({"n": n}, below=2**31)
    _check_integers({"ld": ld}, at_least=0)
    _check_base("ids", ids)
    _check_blocks("ids", ids, {"B": B}, 16)
    _check_base("x", x)
    _check_aligned("x", x, {"ld": ld})
    _check_span("x", x, {"ld": ld})
    _check_blocks("x", x, {"B": B}, 32)
    _check_base("a", a)
    _check_aligned("a", a, {"ld": ld})
    _check_span("a", a, {"ld": ld})
    _check_blocks("a", a, {"B": B}, 32)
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


def _describe_rows_launch(x, a, ids, n, ld, B, **_others):
    return {
        "ids_desc": _Layout("ids", ids, [B], [1], [B]),
        "x_desc": _Layout("x", x, [_UNBOUNDED, n], [ld, 1], [1, B]),
        "a_desc": _rounded_up(_Layout("a", a, [_UNBOUNDED, n], [ld, 1], [1, B])),
    }


@_before_launch(_check_rows_launch, _describe_rows_launch)
@triton.jit
def _rows_kernel_td(x, a, b, c, d, e, f, g, ids, n, ld, B: tl.constexpr, ids_desc=None, x_desc=None,
                    a_desc=None):
    """Tensor-descriptor conversion of rows."""
    if n <= 0:
        return  # nothing to write, and a descriptor cannot be empty
    ids_value = ids_desc.load([0])
    v = x_desc.gather(tl.cast(ids_value, tl.int32), 0)
    _scatter_exact(a_desc, tl.cast(ids_value, tl.int32), 0, v, n)
    _atomic_add_rows(b, ld, n, tl.cast(ids_value, tl.int32), 0, v)
    _atomic_min_rows(c, ld, n, tl.cast(ids_value, tl.int32), 0, v)
    _atomic_max_rows(d, ld, n, tl.cast(ids_value, tl.int32), 0, v)
    _atomic_and_rows(e, ld, n, tl.cast(ids_value, tl.int32), 0, v)
    _atomic_or_rows(f, ld, n, tl.cast(ids_value, tl.int32), 0, v)
    _atomic_xor_rows(g, ld, n, tl.cast(ids_value, tl.int32), 0, v)


def _check_elements_launch(x, a, b, c, d, e, f, g, ids, B, **_others):
    _check_base("ids", ids)
    _check_blocks("ids", ids, {"B": B}, 16)
    _check_span("x", x, {"2": 2})
    _check_span("a", a, {"2": 2})
    _check_span("b", b, {"2": 2})
    _check_dtype("b", b, "int32 uint32 uint64 float32 float16 bfloat16")
    _check_span("c", c, {"2": 2})
    _check_dtype("c", c, "int32 uint32 int64 uint64 float16 bfloat16")
    _check_span("d", d, {"2": 2})
    _check_dtype("d", d, "int32 uint32 int64 uint64 float16 bfloat16")
    _check_span("e", e, {"2": 2})
    _check_dtype("e", e, "int32 uint32 uint64")
    _check_span("f", f, {"2": 2})
    _check_dtype("f", f, "int32 uint32 uint64")
    _check_span("g", g, {"2": 2})
    _check_dtype("g", g, "int32 uint32 uint64")


def _describe_elements_launch(ids, B, **_others):
    return {
        "ids_desc": _Layout("ids", ids, [B], [1], [B]),
    }


@_before_launch(_check_elements_launch, _describe_elements_launch)
@triton.jit
def _elements_kernel_td(x, a, b, c, d, e, f, g, ids, B: tl.constexpr, ids_desc=None):
    """Tensor-descriptor conversion of elements."""
    at = ids_desc.load([0])
    v = _gather_elements(x + at)
    _store_elements(a + at, v)
    _atomic_add_elements(b + at, v)
    _atomic_min_elements(c + at, v)
    _atomic_max_elements(d + at, v)
    _atomic_and_elements(e + at, v)
    _atomic_or_elements(f + at, v)
    _atomic_xor_elements(g + at, v)


def _check_read_back_launch(x, y, n, B, **_others):
    _check_integers({"n": n}, at_least=1, below=2**31)
    _check_base("x", x)
    _check_blocks("x", x, {"B": B}, 16)
    _check_base("y", y)
    _check_blocks("y", y, {"B": B}, 16)


def _describe_read_back_launch(x, y, n, B, **_others):
    return {
        "x_desc": _Layout("x", x, [n], [1], [B]),
        "x_bits_desc": _in_words(_Layout("x", x, [n], [1], [B])),
        "x_desc_2": _Layout("x", x, [B], [1], [B]),
        "y_desc": _Layout("y", y, [B], [1], [B]),
    }


@_before_launch(_check_read_back_launch, _describe_read_back_launch)
@triton.jit
def _read_back_kernel_td(x, y, n, limit, B: tl.constexpr, x_desc=None, x_bits_desc=None, x_desc_2=None,
                         y_desc=None):
    """Tensor-descriptor conversion of read_back."""
    i = tl.arange(0, B)
    v = x_desc.load([0])
    _store_lanes(x_bits_desc, x, [0], v + 1, n, (i < n) & (v > limit))
    _finish_stores()
    y_desc.store([0], x_desc_2.load([0]))


def _check_neighbours_launch(x, y, z, w, steps, ids, n, count, ld, B, **_others):
    _check_integers({"n": n}, at_least=1, below=2**31)
    _check_integers({"ld": ld}, at_least=0)
    _check_integers({"B": B}, at_least=8)
    _check_size("steps", steps)
    _check_blocks("w", w, {"B": B}, 16)
    _check_base("x", x)
    _check_size("x", x)
    _check_aligned("x", x, {"ld": ld})
    _check_blocks("x", x, {"B": B}, 16)
    _check_base("ids", ids)
    _check_blocks("ids", ids, {"B": B}, 16)
    _check_base("y", y)
    _check_size("y", y)
    _check_aligned("y", y, {"ld": ld})
    _check_span("y", y, {"ld": ld})
    _check_blocks("y", y, {"B": B}, 32)
    _check_base("z", z)
    _check_aligned("z", z, {"ld": ld})
    _check_span("z", z, {"ld": ld})
    _check_blocks("z", z, {"B": B}, 32)
    if count > 1:
        _check_base("w", w)
        _check_aligned("w", w, {"ld": ld})


def _describe_neighbours_launch(x, y, z, w, steps, ids, n, ld, B, **_others):
    return {
        "steps_desc": _scalar_layout("steps", steps),
        "w_desc": _perhaps_unused(_Layout("w", w, [B, B], [ld, 1], [B, B])) if w is not None else None,
        "x_desc": _Layout("x", x, [_UNBOUNDED, n], [ld, 1], [1, B]),
        "X_HAS_TAIL": _has_tail(x, n),
        "x_bits_desc": _in_words(_window_layout("x", x)),
        "ids_desc": _Layout("ids", ids, [B], [1], [B]),
        "y_bits_desc": _in_words(_window_layout("y", y)),
        "z_desc": _Layout("z", z, [_UNBOUNDED, B], [ld, 1], [1, B]),
    }


@_before_launch(_check_neighbours_launch, _describe_neighbours_launch)
@triton.jit
def _neighbours_kernel_td(x, y, z, w, steps, ids, n, count, ld, B: tl.constexpr, steps_desc=None,
                          w_desc=None, x_desc=None, X_HAS_TAIL: tl.constexpr = None, x_bits_desc=None,
                          ids_desc=None, y_bits_desc=None, z_desc=None):
    """Other programs write next to the end of each row."""
    i, part = tl.arange(0, B), tl.program_id(0)
    v = tl.zeros([B], tl.float32)
    for step in range(count):
        v += _load_scalar_in(steps_desc, steps, steps + step)
    if count > 1:
        v += w_desc.load([0, 0]).sum(0)
    _store_clipped(x_desc, x, [part, 0], v.reshape(1, B), X_HAS_TAIL)
    _finish_stores()
    _store_scalar_in(x_bits_desc, x, x + part * ld + n, 0.0)
    ids_value = ids_desc.load([0])
    _store_rows(y, ld, n, tl.cast(ids_value, tl.int32), 0, _broadcast(v[None, :], [B, B]))
    _finish_stores()
    _store_scalar_in(y_bits_desc, y, y + part * ld + n, 0.0)
    z_desc.scatter(tl.cast(_broadcast(v[None, :], [B, B]), z_desc.dtype), tl.cast(ids_value, tl.int32), 0)


def _check_two_strides_launch(x, y, ids, m, n, B, **_others):
    _check_integers({"B": B}, at_least=8)
    _check_integers({"m": m, "n": n, "16 // x.dtype.itemsize": 16 // x.dtype.itemsize}, at_least=0)
    _check_base("ids", ids)
    _check_blocks("ids", ids, {"B": B}, 16)
    _check_base("x", x)
    _check_size("x", x)
    _check_aligned("x", x, {"m": m, "n": n})
    _check_blocks("x", x, {"B": B}, 32)
    _check_base("y", y)
    _check_blocks("y", y, {"B": B}, 16)


def _describe_two_strides_launch(x, y, ids, B, **_others):
    return {
        "ids_desc": _Layout("ids", ids, [_UNBOUNDED], [1], [B]),
        "x_desc": _Layout("x", x, [_UNBOUNDED, B], [16 // x.dtype.itemsize, 1], [1, B]),
        "y_desc": _Layout("y", y, [B, B], [B, 1], [B, B]),
    }


@_before_launch(_check_two_strides_launch, _describe_two_strides_launch)
@triton.jit
def _two_strides_kernel_td(x, y, ids, m, n, B: tl.constexpr, ids_desc=None, x_desc=None, y_desc=None):
    """Tensor-descriptor conversion of two_strides."""
    ids_value = ids_desc.load([0]).reshape(B, 1)
    ids_value_2 = ids_desc.load([B]).reshape(B, 1)
    y_desc.store(
        [0, 0],
        x_desc.gather(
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


# tileport: source=003357737005039c host
# tileport: format=1 sha256=392ac02dc670534b9c7902fecca9395e
