# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers
#
# Tensor-descriptor conversion of token_ranks_kernel.
# Original: kernels/token_ranks/original.py
# Changes summarized in kernels/token_ranks/conversion-notes.md.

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


_UNBOUNDED = tl.constexpr(2**31 - 1)  # the extent of an axis that the kernel does not bound
_FAR = tl.constexpr(2**31 - 2**20)  # the last coordinate at which any block still ends within int32


@triton.jit
def _widen(value):
    """Any integer as int64, with room to add a few of them."""
    number = value  # the assignment turns a constant into a tensor
    if number.dtype == tl.uint64:
        number = tl.minimum(number, 2**61)
    return tl.minimum(tl.maximum(number.to(tl.int64), -(2**61)), 2**61)


@triton.jit
def _coordinate(index):
    """As int32. A block that starts beyond that stays out of range."""
    return tl.minimum(tl.maximum(_widen(index), -_FAR), _FAR).to(tl.int32)


@triton.jit
def _extent(count):
    return tl.minimum(tl.maximum(_widen(count), 0), _UNBOUNDED).to(tl.int32)


@triton.jit
def _columns_left(width, column):
    return _coordinate(_widen(width) - _widen(column))


@triton.jit
def _as_bytes(ptr):
    """Descriptors do not take bool."""
    if ptr.dtype.element_ty == tl.int1:
        bytes_ptr = ptr.to(tl.pointer_type(tl.int8))
    else:
        bytes_ptr = ptr
    return bytes_ptr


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
    for bit in tl.static_range(int(LANES).bit_length() - 1):
        even, odd = block.reshape(block.shape[:-1] + [block.shape[-1] // 2, 2]).split()
        block = tl.where(lane >> bit & 1 != 0, odd, even)
    return block.reshape(block.shape[:-1])


@triton.constexpr_function
def _has_descriptor_atomics():
    """Triton's interpreter lacks them. It runs one program at a time, so a load and a store will do there."""
    if not triton.knobs.runtime.interpret:
        return True
    from triton.runtime.interpreter import interpreter_builder

    return hasattr(interpreter_builder, "create_descriptor_reduce")


@triton.jit
def _make_word_descriptor(base, shape, strides, block_shape):
    """The same memory as integers of at least 32 bits, which bitwise atomics need."""
    WIDTH: tl.constexpr = max(base.dtype.element_ty.primitive_bitwidth, 8)
    PACK: tl.constexpr = max(32 // WIDTH, 1)
    return tl.make_tensor_descriptor(
        base.to(tl.pointer_type(tl.core.get_int_dtype(max(WIDTH, 32), False))),
        [_extent(size) for size in shape[:-1] + [(_widen(shape[-1]) + PACK - 1) // PACK]],
        [stride // PACK for stride in strides[:-1]] + [1],
        block_shape[:-1] + [block_shape[-1] // PACK],
    )


@triton.jit
def _packed(desc, bits, WIDTH: tl.constexpr):
    """Elements of WIDTH bits as the words of a descriptor."""
    PACK: tl.constexpr = max(32 // WIDTH, 1)
    if PACK > 1:
        bits <<= (tl.arange(0, bits.shape[-1]) % PACK * WIDTH).to(desc.dtype)
        bits = tl.reduce_or(bits.reshape(bits.numel // PACK, PACK), axis=1).reshape(desc.block_shape)
    return bits


@triton.jit
def _store_bits(desc, offsets, value, mask):
    """Store some lanes only, by two atomics that commute. Other programs may be writing the other lanes."""
    WIDTH: tl.constexpr = value.dtype.primitive_bitwidth
    bits = value.to(tl.core.get_int_dtype(WIDTH, False), bitcast=True).to(desc.dtype)
    position = offsets[:-1] + [offsets[-1] // max(32 // WIDTH, 1)]
    kept = _packed(desc, tl.where(mask, bits, 2**WIDTH - 1), WIDTH)
    if not _has_descriptor_atomics():
        desc.store(position, desc.load(position) & kept | _packed(desc, tl.where(mask, bits, 0), WIDTH))
    elif WIDTH < 32:
        desc.atomic_and(position, kept)
        desc.atomic_or(position, _packed(desc, tl.where(mask, bits, 0), WIDTH))
    else:  # of several values stored to one element, this leaves one whole
        desc.atomic_min(position, kept)
        desc.atomic_max(position, tl.where(mask, bits, 0))


@triton.jit
def _store_lanes(desc, base, offsets, value, width, mask=True):
    """Some lanes of a block of the tensor at `base`, through a descriptor of its words."""
    mine = mask & (tl.arange(0, value.shape[-1]) < _columns_left(width, offsets[-1]))
    _store_bits(desc, offsets, value.to(_as_bytes(base).dtype.element_ty), mine)


@triton.jit
def _store_masked(base, shape, strides, offsets, value, mask=True):
    _store_lanes(_make_word_descriptor(base, shape, strides, value.shape), base, offsets, value, shape[-1], mask)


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


def _check_token_ranks_launch(logits_ptr, logits_stride, vocab_size, BLOCK, **_others):
    _require(not isinstance(vocab_size, float), f"{vocab_size=} must be an integer")
    _require(logits_stride >= 0, f"{logits_stride=} must be at least 0")
    _require(vocab_size < 2**31, f"{vocab_size=} must be below 2**31")
    _require(logits_ptr.data_ptr() % 16 == 0, "logits_ptr must start on a 16-byte boundary")
    _require(str(logits_ptr.dtype) != "torch.bool", "logits_ptr cannot be bool")
    _require(
        logits_stride * logits_ptr.dtype.itemsize % 16 == 0,
        f"{logits_stride=} must be a multiple of 16 bytes of logits_ptr",
    )
    _require_block(
        BLOCK * logits_ptr.dtype.itemsize >= 16, f"{BLOCK=} must cover at least 16 bytes of logits_ptr"
    )


@_before_launch(_check_token_ranks_launch)
@triton.jit
def _token_ranks_kernel_td(logits_ptr, token_ids_ptr, ranks_ptr, logits_stride, vocab_size, BLOCK: tl.constexpr):
    """Count the logits of each row that are above the chosen token's."""
    row = tl.program_id(0)
    row_ptr = logits_ptr + row * logits_stride
    chosen = _load_scalar(row_ptr + _load_scalar(token_ids_ptr + row))

    rank = 0
    logits_desc = tl.make_tensor_descriptor(
        logits_ptr, shape=[tl.num_programs(0), vocab_size], strides=[logits_stride, 1], block_shape=[1, BLOCK]
    )

    for start in range(0, vocab_size, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        logits = tl.where(
            cols < vocab_size,
            logits_desc.load([row, start]).reshape(BLOCK),
            tl.cast(-float("inf"), logits_desc.dtype),
        )
        rank += tl.sum((logits > chosen).to(tl.int32))
    _store_scalar(ranks_ptr + row, rank)


# tileport: source=ece23d152ad86fa4
# tileport: format=2 sha256=98f0267d7b6865e187a16f45c378a994
