"""The CUDA kernels through the real compiler, which needs no card."""

import re

import pytest
import torch
import triton
from triton.backends.compiler import GPUTarget

from tests.ops.conv1d_cases import Case, random_cases
from tests.ops.conv1d_planning import call_of, kernel_arguments, planned_by
from tests.ops.engine_cases import UPDATES, EngineCase
from tileport.ops._conv1d import cuda_plan
from tileport.runtime.no_gpu import AbsentDriver


@pytest.fixture
def use_card(monkeypatch):
    def use(capability=(9, 0)):
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
        driver = AbsentDriver(GPUTarget("cuda", 10 * capability[0] + capability[1], 32))
        driver.get_current_device = lambda: capability  # Triton remembers a target for each device
        monkeypatch.setattr(triton.runtime.driver, "_active", driver)

    return use


def compiled_ptx(launch, named):
    return launch.kernel.warmup(**named, **launch.options, grid=(launch.programs,)).asm["ptx"]


@pytest.fixture
def ptx_of(use_card):
    def compile_case(arguments, capability=(9, 0)):
        use_card(capability)
        call = call_of(arguments)
        launch = cuda_plan.plan(call)
        return compiled_ptx(launch, kernel_arguments(launch, call, arguments))

    return compile_case


def accesses(ptx):
    return re.findall(r"\b(?:ld|st)\.global\.([\w.]+)", ptx)


@pytest.mark.parametrize(("layout", "shared"), [("channels", set()), ("columns", {"v4.b32"})])
def test_decoding_moves_sixteen_bytes_at_a_time_and_stores_the_state_last(ptx_of, layout, shared):
    arguments = Case(dim=2048, dtype=torch.bfloat16, state_layout=layout, indices=None).arguments()
    # As in Mamba-2, x is a slice of a projection whose rows are no multiple of 16 elements.
    arguments["x"] = torch.ones(3, 3352, dtype=torch.bfloat16)[:, 1024:3072]
    ptx = ptx_of(arguments)
    assert set(accesses(ptx)) == {"v4.b32"}
    assert set(re.findall(r"\bst\.shared(?:::cta)?\.([\w.]+)", ptx)) == shared  # which lets a warp store whole sectors
    assert not re.search(r"shfl|\.local", ptx)
    assert ptx.rindex("ex2.") < ptx.index("st.global")


def test_a_new_batch_size_needs_no_new_kernel(ptx_of):
    few, many = (ptx_of(Case(dim=7, indices=tuple(range(batch))).arguments()) for batch in (3, 16))
    assert few is many


def test_launches_overlap_only_where_the_card_can(ptx_of):
    arguments = Case(dim=7).arguments()
    assert "griddepcontrol.wait" in ptx_of(arguments, (9, 0))
    assert "griddepcontrol" not in ptx_of(arguments, (8, 0))


@pytest.mark.parametrize("case", random_cases(seed=2, count=8), ids=str)
def test_options_in_combination_compile(ptx_of, case):
    assert accesses(ptx_of(case.arguments()))


@pytest.mark.parametrize(
    "case",
    [
        EngineCase("vllm", batch=64, dim=4096, tokens=2, speculative=True, packed=True, pdl=True),
        EngineCase("sglang", batch=64, dim=4096, tokens=2, width=3, tree=True, windows="transposed"),
    ],
    ids=str,
)
def test_drop_ins_move_sixteen_bytes_at_a_time(use_card, case):
    use_card()
    found = []
    with planned_by(cuda_plan.plan, lambda *launched: found.append(compiled_ptx(*launched))):
        UPDATES[case.engine](**case.arguments())
    (ptx,) = found
    assert set(accesses(ptx)) == {"v4.b32", "b32"}  # the scalars are indices
    assert not re.search(r"\.shared\.|shfl|\.local", ptx)
    assert bool(accesses(ptx.partition("griddepcontrol.wait")[0])) == case.pdl
