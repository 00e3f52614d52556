import pytest
import torch

import cudalib

HUGE = 100_000_000  # programs, which would take the interpreter many hours
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize(("surplus", "negate"), [(HUGE, False), (0, False), (0, True)])
def test_scale(surplus, negate, request):
    if surplus and not request.config.getoption("--huge"):
        pytest.skip()
    x = torch.randn(40, device="cuda", requires_grad=True)
    cudalib.Scale.apply(x, negate, surplus).sum().backward()
    assert x.grad.cpu().unique().tolist() == [-2 if negate else 2]


def test_shift_on_a_huge_grid(request):
    if not request.config.getoption("--huge"):
        pytest.skip()
    cudalib.shift(torch.randn(41).cuda(), HUGE)
