"""Small descriptor kernels, each aimed at one rule of the hardware. They run on the card and under the model.

A probe takes a device and returns tensors. `FAULTS` names those that the card crashes on or gets wrong, with the fault
that the model must raise; such a probe asserts the result that the kernel's author meant. `SOUND` names the others:
there the card and the model must give the same bytes.
"""
import contextvars

import torch
import triton
import triton.language as tl

FAULTS, SOUND = {}, {}


def faults(kind):
    def register(probe):
        FAULTS[probe.__name__] = (probe, kind)
        return probe
    return register


def sound(probe):
    SOUND[probe.__name__] = probe
    return probe


def set_allocator(device):
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device=device))


@triton.jit(do_not_specialize=["skip", "rows", "cols", "stride", "row", "col"])
def access(memory, block_ptr, skip, rows, cols, stride, row, col, OP: tl.constexpr):
    desc = tl.make_tensor_descriptor(memory + skip, [rows, cols], [stride, 1], [4, 16])
    cells = block_ptr + tl.arange(0, 4)[:, None] * 16 + tl.arange(0, 16)[None, :]
    if OP == "load":
        tl.store(cells, desc.load([row, col]))
    elif OP == "store":
        desc.store([row, col], tl.load(cells))
    elif OP == "add":
        desc.atomic_add([row, col], tl.load(cells))
    elif OP == "xor":
        desc.atomic_xor([row, col], tl.load(cells))
    elif OP == "max":
        desc.atomic_max([row, col], tl.load(cells))
    elif rows > 0:
        tl.store(cells, desc.load([row, col]))


def run_access(device, op, *, dtype=torch.int32, skip=256, rows=4, cols=16, stride=32, row=0, col=0):
    memory = (torch.arange(1024) % 199).to(device, dtype)
    block = (torch.arange(64) * 3 + 7).to(device, dtype)
    access[(1,)](memory, block, skip, rows, cols, stride, row, col, op)
    return [memory, block]


def _sound_access(name, op, **options):
    SOUND[name] = lambda device: run_access(device, op, **options)


def _crashing_access(name, kind, op, **options):
    FAULTS[name] = (lambda device: run_access(device, op, **options), kind)


_sound_access("load_clips_exactly", "load", cols=5, rows=3)
_sound_access("store_spills", "store", cols=5, rows=3)
_sound_access("store_spills_fp16", "store", cols=9, dtype=torch.float16)
_sound_access("store_spills_int8", "store", cols=3, dtype=torch.int8)
_sound_access("atomic_add_spills", "add", cols=5, dtype=torch.float32)
_sound_access("atomic_add_bf16", "add", cols=11, dtype=torch.bfloat16)
_sound_access("atomic_xor_spills", "xor", cols=6)
_sound_access("atomic_max", "max", cols=8)
_sound_access("store_past_the_end_is_dropped", "store", cols=5, col=8)
_sound_access("store_past_the_last_row_is_dropped", "store", rows=1, row=1)
_sound_access("store_far_past_the_end_is_dropped", "store", col=2**31 - 16)
_sound_access("load_at_negative_offsets_is_padded", "load", row=-2, col=-4)
_sound_access("load_with_stride_zero", "load", stride=0)
_sound_access("load_of_overlapping_rows", "load", stride=4)
_sound_access("load_with_huge_extents", "load", rows=2**31 - 1, cols=2**31 - 1, row=2, col=4)
_sound_access("store_with_huge_extents", "store", rows=2**31 - 1, cols=2**31 - 1, row=2, col=4)
_sound_access("xor_with_huge_extents", "xor", rows=2**31 - 1, cols=2**31 - 1, row=2, col=4)
_sound_access("unused_empty_descriptor", "guarded", rows=0)
_sound_access("unused_misaligned_descriptor", "guarded", rows=-3, skip=1, stride=5)
_crashing_access("misaligned_base", "misaligned-base", "load", skip=257)
_crashing_access("misaligned_offset", "misaligned-offset", "load", col=1)
_crashing_access("misaligned_offset_out_of_range", "misaligned-offset", "load", col=17)
_crashing_access("misaligned_store_offset", "misaligned-offset", "store", col=2)
_crashing_access("load_through_empty_extent", "empty-extent", "load", rows=0)
_crashing_access("store_through_negative_extent", "empty-extent", "store", cols=-4)
_crashing_access("store_at_negative_row", "negative-store-offset", "store", row=-1)
_crashing_access("store_wholly_before_the_start", "negative-store-offset", "store", col=-16)
_crashing_access("atomic_at_negative_row", "negative-store-offset", "add", row=-1)
_crashing_access("load_out_of_range_from_a_wild_base", "out-of-bounds", "load", skip=-(2**34), row=8)
_crashing_access("xor_on_int64", "unsupported-atomic", "xor", dtype=torch.int64)
_sound_access("store_out_of_range_from_a_wild_base", "store", skip=-(2**34), row=8)
_crashing_access("negative_stride", "negative-stride", "load", stride=-32)


@faults("misaligned-stride")
def misaligned_stride(device):
    memory, block = run_access(device, "load", stride=18)
    assert torch.equal(block.view(4, 16), memory[256:].as_strided((4, 16), (18, 1)))


@faults("int32-range")
def extent_beyond_int32(device):
    memory, block = run_access(device, "load", cols=2**32 + 4)
    assert torch.equal(block.view(4, 16), memory[256:].as_strided((4, 16), (32, 1)))


@faults("out-of-bounds")
def store_beyond_the_storage(device):
    memory, block = torch.zeros(2**20, dtype=torch.int32, device=device), torch.ones(64, dtype=torch.int32, device=device)
    access[(1,)](memory, block, 0, 4, 16, 2**34, 0, 0, "store")


@faults("no-allocator")
def no_allocator(device):
    contextvars.Context().run(run_access, device, "load")


@triton.jit
def write_then_access(memory, out, WRITE: tl.constexpr, THEN: tl.constexpr, N: tl.constexpr, CACHED: tl.constexpr):
    start = tl.program_id(0) * N
    desc = tl.make_tensor_descriptor(memory + start, [N], [1], [N])
    cells = start + tl.arange(0, N)
    if CACHED:
        tl.store(out + cells, tl.load(memory + cells))
        tl.debug_barrier()
    if WRITE == "descriptor":
        desc.store([0], cells + 1)
    elif WRITE == "xor":
        desc.atomic_xor([0], cells + 1)
    else:
        tl.store(memory + cells, cells + 1)
    tl.debug_barrier()
    if THEN == "pointer load":
        tl.store(out + cells, tl.load(memory + cells))
    elif THEN == "descriptor load":
        tl.store(out + cells, desc.load([0]))
    else:
        if THEN == "pointer store":
            tl.store(memory + cells, -cells)
        else:
            desc.store([0], -cells)
        tl.store(out + cells, cells + 1)


def run_write_then_access(device, write, then):
    """With and without a pointer load beforehand, which leaves the old values in the multiprocessor's cache."""
    size, wrong = 2**13 if device == "cpu" else 2**22, {}
    cells = torch.arange(size, dtype=torch.int32, device=device)
    for block, cached in ((4096, False), (256, True)):
        memory, out = torch.zeros(2, size, dtype=torch.int32, device=device)
        write_then_access[(size // block,)](memory, out, write, then, block, cached)
        wrong[block, cached] = int(((out != cells + 1) | (memory != (-cells if "store" in then else cells + 1))).sum())
    assert not any(wrong.values()), f"wrong elements of {size}: {wrong}"
    return [memory[:1024], out[:1024]]


@faults("mixed-access")
def descriptor_store_then_pointer_load(device):
    return run_write_then_access(device, "descriptor", "pointer load")


for _write, _then in [
    ("descriptor", "descriptor load"),
    ("descriptor", "descriptor store"),
    ("descriptor", "pointer store"),
    ("xor", "descriptor load"),
    ("pointer", "descriptor load"),
    ("pointer", "descriptor store"),
]:
    SOUND[f"{_write}_write_then_{_then.replace(' ', '_')}"] = lambda device, w=_write, t=_then: run_write_then_access(device, w, t)


@triton.jit
def scalar_store(out, n, HOW: tl.constexpr, SHARERS: tl.constexpr):
    index = tl.program_id(0) // SHARERS
    desc = tl.make_tensor_descriptor(out, [(n + 3) // 4 * 4], [1], [4])
    mine = tl.arange(0, 4) == index % 4
    old = desc.load([index // 4 * 4])
    if HOW == "xor":
        desc.atomic_xor([index // 4 * 4], tl.where(mine, old ^ (index + 1), 0))
    else:
        desc.store([index // 4 * 4], tl.where(mine, index + 1, old))


def run_scalar_store(device, how, sharers=1):
    n = 1023 if device != "cpu" else 7
    out = torch.full((n,), -7, dtype=torch.int32, device=device)
    scalar_store[(n * sharers,)](out, n, how, sharers)
    assert out.tolist() == list(range(1, n + 1))
    return [out[:7]]


@sound
def scalar_stores_by_xor(device):
    return run_scalar_store(device, "xor")


@faults("race")
def scalar_stores_by_blending_a_shared_window(device):
    return run_scalar_store(device, "blend")


@faults("race")
def one_value_stored_twice_by_xor(device):
    return run_scalar_store(device, "xor", sharers=2)


@triton.jit
def double_in_place(x, n):
    index = tl.program_id(0)
    start, mine = index // 4 * 4, tl.arange(0, 4) == index % 4
    window = tl.make_tensor_descriptor(x, [index + 1], [1], [4]).load([start])
    value = tl.sum(tl.where(mine, window, 0))
    words = tl.make_tensor_descriptor(x, [n], [1], [4])
    words.atomic_xor([start], tl.where(mine, value ^ (2 * value), 0))


@sound
def scalar_loads_from_windows_that_others_write(device):
    x = torch.arange(10, dtype=torch.int32, device=device)
    double_in_place[(10,)](x, 10)
    return [x]


@triton.jit
def nan_padding(x, out):
    block = tl.make_tensor_descriptor(x, [5], [1], [8], padding_option="nan").load([0])
    tl.store(out + tl.arange(0, 8), tl.where(block != block, -1.0, block))


@sound
def padding_with_nan(device):
    x, out = torch.arange(16, device=device).bfloat16().view(2, 8)
    nan_padding[(1,)](x, out)
    return [out]


@triton.jit
def narrow(x, out, N: tl.constexpr):
    lanes = tl.arange(0, N)
    value = tl.load(x + lanes).to(out.dtype.element_ty)
    if out.dtype.element_ty == tl.bfloat16:
        value = tl.maximum(value * value, value).to(tl.bfloat16)
    tl.store(out + lanes, value)


def _rounding(dtype):
    def probe(device):
        x = (torch.randn(256, generator=torch.Generator().manual_seed(0)) * 300).to(device)
        out = torch.zeros(256, device=device).to(dtype)
        narrow[(1,)](x, out, 256)
        return [out]
    return probe


for _dtype in (torch.bfloat16, torch.float16, torch.float8_e4m3fn, torch.float8_e5m2, torch.int32):
    SOUND[f"rounding_to_{str(_dtype).removeprefix('torch.')}"] = _rounding(_dtype)
