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


def _rounded_up(layout):
    """With rows of a whole number of 16 bytes."""
    shape = layout.fields["shape"]
    shape[-1] = min(shape[-1], 2**31 - 16)
    shape[-1] += -shape[-1] % (16 // layout.size)
    return layout


def _has_tail(tensor, width):
    return int(width) * tensor.dtype.itemsize % 16 != 0


@triton.jit
def _store_exact(desc, offsets, value, width, MAY_HAVE_TAIL: tl.constexpr = True):
    """A store runs on to the next 16-byte boundary. Where the row ends before that, write back what is there."""
    BLOCK: tl.constexpr = value.shape[-1]
    block = value.to(desc.dtype)
    if MAY_HAVE_TAIL and width % (128 // desc.dtype.primitive_bitwidth) != 0 and offsets[-1] + BLOCK > width:
        desc.store(offsets, tl.where(offsets[-1] + tl.arange(0, BLOCK) < width, block, desc.load(offsets)))
    else:
        desc.store(offsets, block)


def _check_square_launch(x, y, M, N, ld, B, **_others):
    _check_integers({"M": M, "N": N}, below=2**31)
    _check_integers({"ld": ld}, at_least=0)
    _check_base("x", x)
    _check_aligned("x", x, {"ld": ld})
    _check_blocks("x", x, {"B": B}, 16)
    _check_base("y", y)
    _check_aligned("y", y, {"ld": ld})
    _check_blocks("y", y, {"B": B}, 16)


def _describe_square_launch(x, y, M, N, ld, B, **_others):
    return {
        "x_desc": _Layout("x", x, [M, N], [ld, 1], [B, B]),
        "y_desc": _rounded_up(_Layout("y", y, [M, N], [ld, 1], [B, B])),
        "Y_HAS_TAIL": _has_tail(y, N),
    }


@_before_launch(_check_square_launch, _describe_square_launch)
@triton.jit
def square(x, y, M, N, ld, B: tl.constexpr, x_desc=None, y_desc=None, Y_HAS_TAIL: tl.constexpr = None):
    if M <= 0 or N <= 0:
        return  # nothing to write, and a descriptor cannot be empty
    rows = tl.program_id(0) * B
    tile = x_desc.load([rows, 0])
    _store_exact(y_desc, [rows, 0], tile * tile, N, Y_HAS_TAIL)
