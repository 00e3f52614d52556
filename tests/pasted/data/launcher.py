"""Launches of compiled ports: on a card, or through Triton's launcher to a driver that only records them."""
from unittest import mock

import torch
import torch.utils._triton
import triton
import triton.language as tl
from pasted import _checked, _require, _round_up, _store_clipped, _store_exact, _store_masked
from running import DEVICE, MODE, error_of, main
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia import driver as cuda

from tileport.runtime.no_gpu import AbsentDriver

ADDRESSES, OFFSETS = [], []  # of the tensors that the latest launch gave the driver


class Driver(AbsentDriver):
    launcher_cls = cuda.CudaLauncher

    def load_binary(self, *_arguments):
        return 1, 2, 32, 0, 1024

    def unload_module(self, _module):
        pass

    def build_signature_metadata(self, _signature):
        return b""

    def launch(self, *arguments):
        tensors = [argument for argument in arguments if hasattr(argument, "data_ptr")]
        ADDRESSES[:], OFFSETS[:] = [one.data_ptr() for one in tensors], [one.storage_offset() for one in tensors]


if MODE == "driver":
    triton.runtime.driver.set_active(driver := Driver(GPUTarget("cuda", 90, 32)))
    cuda.compile_module_from_src = lambda **_details: driver
    cuda.library_dirs = list
    torch.utils._triton.has_triton = lambda: True  # or torch.compile takes a kernel for any other object
    cuda.annotate_arguments = lambda _signature: None
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8))


def any_launch(**_others):
    pass




def test_torch_compile_never_takes_the_kernel_away_from_its_check():
    def copy(x, y, B: tl.constexpr):
        tl.store(y, tl.load(x))

    def check(y, **_):
        checked.append(len(y))
        _require(len(y) < 9, "y must be short")

    def backend(graph, _inputs):
        assert "triton_kernel" not in graph.code
        return graph

    x, port = torch.zeros(32, device=DEVICE), _checked(triton.jit(copy), check)
    tuned = triton.autotune([triton.Config({"B": 1})], key=[])(port)
    for launch in (lambda y: port[(1,)](x + 1, y, B=1), lambda y: tuned[(1,)](x + 1, y)):
        compiled, checked = torch.compile(launch, backend=backend), []
        compiled(x[:8]), compiled(x[:8])
        assert checked == [8, 8]
        assert str(error_of(lambda: compiled(x[:9]))) == "y must be short for tensor descriptors"
        torch.compiler.reset()
        error_of(lambda: torch.compile(launch, backend=backend, fullgraph=True)(x[:8]), torch._dynamo.exc.TorchDynamoException)


def test_an_older_triton_is_named():
    with mock.patch.object(triton, "__version__", "3.5.1"):
        port = _checked(add.fn, any_launch)
    assert "Triton must be 3.6 or later" in str(error_of(lambda: port[(1,)](None, None, None, 0)))


@lambda kernel: _checked(kernel, any_launch)
@triton.jit
def add(x, y, out, n):
    at = [tl.program_id(0) * 4]
    total = tl.make_tensor_descriptor(x, [n], [1], [4]).load(at) + tl.make_tensor_descriptor(y, [n], [1], [4]).load(at)
    tl.make_tensor_descriptor(out, [n], [1], [4]).store(at, total)


def check_a_huge_grid(buffers=None):
    """Each program has 384 bytes of scratch memory. Past 2 GiB, the port takes it with 2 GiB before it."""
    x = torch.arange(4 * 11_184_811 if MODE == "card" else 4, dtype=torch.int32, device=DEVICE)
    for programs in (8, 5_592_405, 5_592_406, 11_184_810):
        add[(programs,)](x, x, out := torch.zeros_like(x), len(x), num_warps=1)
        if MODE == "card":
            assert out[: 4 * programs].equal(2 * x[: 4 * programs])
            torch.cuda.empty_cache()  # other tests are running
        elif programs > 5_592_405:
            assert OFFSETS[0] == 2**31
        elif buffers:
            assert (len(buffers[-1]), ADDRESSES[0]) == (384 * programs, buffers[-1].data_ptr())
    assert "at most 4 GiB" in str(error_of(lambda: add[(11_184_811,)](x, x, out, len(x), num_warps=1)))


def test_a_huge_grid_with_the_ports_allocator():
    check_a_huge_grid()


def test_a_huge_grid_with_an_allocator_of_ones_own():
    def allocate(size, alignment, stream):
        buffers[:] = [torch.empty(size, dtype=torch.int8, device=DEVICE)]
        return buffers[0]

    buffers = [None]
    triton.set_allocator(allocate)
    check_a_huge_grid(buffers)
    assert triton.runtime._allocation._allocator.get() is allocate


@lambda kernel: _checked(kernel, any_launch)
@triton.jit
def subtract_max(x, out, n, BLOCK: tl.constexpr, FORM: tl.constexpr = "exact"):
    tl.static_assert(BLOCK != 8, "the author's own limit")
    zero = 0
    row = tl.make_tensor_descriptor(x, [n], [1], [BLOCK]).load([zero])
    if FORM == "exact":
        _store_exact(tl.make_tensor_descriptor(out, [_round_up(n, out)], [1], [BLOCK]), [zero], row - tl.max(row), n)
    elif FORM == "clipped":
        _store_clipped(tl.make_tensor_descriptor(out, [n], [1], [BLOCK]), out, [zero], row - tl.max(row))
    else:
        _store_masked(out, [n], [1], [zero], row - tl.max(row))


def test_a_store_holds_one_block_in_shared_memory():
    x = torch.rand(32768, device=DEVICE)
    for form in ("exact", "clipped", "masked"):
        compiled = subtract_max[(1,)](x, out := torch.full_like(x, 7), 30001, 32768, form, num_warps=32)
        assert compiled.metadata.shared < 1.1 * x.nbytes
        if MODE == "card":
            assert out[:30001].equal(x[:30001] - x[:30001].max()) and (out[30001:] == 7).all()


def test_a_port_that_cannot_run_says_why_and_an_autotuner_skips_it():
    x = torch.rand(16, dtype=torch.float64, device=DEVICE)

    def launch(block):
        return lambda: subtract_max[(1,)](x, x, 15, BLOCK=block, num_warps=32)

    for _ in range(2):  # Triton remembers the failure
        assert "shared memory for descriptors' blocks, Required: 2621" in str(error_of(launch(32768), triton.OutOfResources))
    assert "the author's own limit" in str(error_of(launch(8), triton.CompilationError))

    configs = [triton.Config({"BLOCK": block}, num_warps=32) for block in (32768, 8, 16)]
    tuned = triton.autotune(configs, key=[], do_bench=lambda call, quantiles: (call(), [1.0] * 3)[1])(subtract_max)
    tuned[(1,)](x, x, 15)
    assert tuned.best_config is configs[-1]


main(globals())
