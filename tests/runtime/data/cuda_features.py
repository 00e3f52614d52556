"""Each function uses CUDA as suites do. Prints those that fail, with the reason."""
import copy
import io
import json
import threading
import traceback

import numpy as np
import pytest
import torch
import torch.utils.checkpoint
import triton
import triton.language as tl

CUDA = torch.device("cuda", 0)


def devices_follow_the_data():
    for device in ("cuda", "cuda:0", 0, torch.device("cuda"), torch.device(0)):
        assert torch.ones(2, device=device).device == torch.ones(2).to(device, torch.half).device == CUDA
    x, host = torch.ones(4, device="cuda"), torch.ones(4)
    assert x.is_cuda and x.get_device() == 0 and not x.is_cpu and host.is_cpu and not host.is_cuda
    on_gpu = [x[1:], x * torch.tensor(2.0), x.new_zeros(1), torch.cat([x, x]), x.max(0)[1], host.type_as(x), host.to(x)]
    on_host = [x.cpu(), x.to("cpu"), host + 1, torch.zeros_like(x, device="cpu"), torch.from_numpy(np.ones(2))]
    assert all(t.is_cuda for t in [*on_gpu, copy.deepcopy(x)]) and not any(t.is_cuda for t in on_host)
    assert torch.empty(2, device="meta").is_meta and not x.to("meta").is_cuda
    assert torch.ones(2, pin_memory=True).pin_memory().cuda(non_blocking=True).is_cuda
    torch.testing.assert_close(x, host.cuda())
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        host.to("cuda:1")


def a_move_copies():
    host = torch.zeros(2)
    x = host.cuda()
    back = x.cpu()
    x += 1
    assert host.tolist() == back.tolist() == [0, 0] and x.cuda() is x and x.to("cuda") is x


def a_default_device():
    with torch.device("cuda"):
        assert torch.ones(1).is_cuda and not torch.ones(1, device="cpu").is_cuda
    torch.set_default_device("cuda")
    assert torch.nn.Linear(2, 2).weight.is_cuda
    assert torch.ones(1, device="cuda").is_cuda and torch.ones(1).cpu().cuda().is_cuda
    torch.set_default_device(None)
    assert not torch.ones(1).is_cuda


def training():
    model = torch.nn.Sequential(torch.nn.Linear(4, 4).cuda(), torch.nn.Dropout(), torch.nn.Linear(4, 1).to("cuda"))
    optimiser = torch.optim.Adam(model.parameters())
    torch.utils.checkpoint.checkpoint(model, torch.ones(2, 4).cuda(), use_reentrant=False).sum().backward()
    optimiser.step()
    assert all(p.is_cuda and p.grad.is_cuda for p in model.parameters())
    assert torch.compile(lambda x: x + 1)(torch.ones(1).cuda()).is_cuda
    torch.save(torch.ones(2), file := io.BytesIO())
    assert torch.load(io.BytesIO(file.getvalue()), map_location="cuda").is_cuda


def generators():
    generator = torch.Generator(device="cuda")
    first, second = (torch.rand(3, device="cuda", generator=generator.manual_seed(1)) for _ in range(2))
    assert first.equal(second) and isinstance(generator, torch.Generator)
    torch.cuda.manual_seed_all(1)
    with torch.random.fork_rng():
        torch.rand(3, device="cuda")
    assert torch.rand(3, device="cuda").equal(first)


def autocast():
    class Widened(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
        def forward(ctx, x):
            return x + 1

    x = torch.ones(2, 2, device="cuda")
    with torch.autocast("cuda"):
        assert (x @ x).dtype == torch.half and torch.is_autocast_enabled() and Widened.apply(x @ x).dtype == torch.float
    with torch.autocast(x.device.type, dtype=torch.bfloat16):
        assert (x @ x).dtype == torch.get_autocast_dtype("cuda") == torch.bfloat16
    assert (x @ x).dtype == torch.float
    with torch.autocast("cpu"):
        assert torch.get_autocast_dtype("cpu") == torch.bfloat16


def streams_and_queries():
    start, end, stream = torch.cuda.Event(enable_timing=True), torch.cuda.Event(), torch.cuda.Stream()
    start.record()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream), torch.cuda.device("cuda:0"), torch.accelerator.device_index(0):
        torch.ones(1).cuda().record_stream(stream)
    end.record()
    torch.cuda.synchronize()
    assert start.elapsed_time(end) > 0 and torch.cuda.device_count() == 1 and torch.cuda.is_bf16_supported()
    assert torch.cuda.get_device_capability() == (9, 0) and torch.accelerator.current_accelerator().type == "cuda"
    assert triton.runtime.driver.active.get_current_target().backend == "cuda" and torch.version.cuda
    assert triton.runtime.driver.active.get_active_torch_device() == CUDA


def attention_with_a_cuda_backend():
    x = torch.ones(1, 1, 4, 8, device="cuda")
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.EFFICIENT_ATTENTION):
        assert torch.nn.functional.scaled_dot_product_attention(x, x, x).is_cuda


def threads_and_custom_operators():
    @torch.library.custom_op("features::mark", mutates_args=(), device_types="cuda")
    def mark(x: torch.Tensor) -> torch.Tensor:
        return torch.full((1,), x.is_cuda + 1, device="cuda")

    mark.register_kernel("cpu", lambda x: torch.zeros(1))
    results = []
    thread = threading.Thread(target=lambda: results.extend(mark(torch.ones(1, device=d)) for d in ("cuda", "cpu")))
    thread.start()
    thread.join()
    assert [result.item() for result in results] == [2, 0]


@triton.jit
def _fill(x, VALUE: tl.constexpr):
    tl.store(x, VALUE)


def a_launcher_that_keeps_compiled_kernels():
    x = torch.zeros(1, device="cuda")
    assert isinstance(_fill, triton.runtime.JITFunction) and [p.is_constexpr for p in _fill.params] == [False, True]
    compiled = _fill[(1,)](x, VALUE=1, num_warps=2)
    compiled[(1, 1, 1)](x, 2)
    assert x.item() == 2 and compiled.metadata.num_warps == 2


def a_kernel_in_place_of_an_operator_of_torch():
    def neg(x):
        _fill[(1,)](y := torch.empty_like(x), 7)
        return y

    library = torch.library.Library("aten", "IMPL")
    library.impl("neg", neg, "CUDA")
    assert [(-torch.ones(1, device=device)).item() for device in ("cuda", "cpu")] == [7, -1]
    library._destroy()
    assert (-torch.ones(1, device="cuda")).item() == -1


def what_has_no_stand_in_says_so():
    with pytest.raises(NotImplementedError, match="--as-cuda cannot stand in for torch.cuda.cudart"):
        torch.cuda.cudart()


failures = {}
for name, use in list(globals().items()):
    if getattr(use, "__module__", None) == "__main__" and name[0] != "_":
        try:
            use()
        except Exception:
            failures[name] = traceback.format_exc()
print(json.dumps(failures))
