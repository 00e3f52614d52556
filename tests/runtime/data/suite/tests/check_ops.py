import pytest
import torch

import cudalib

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize(("size", "negate"), [(4_000_000, False), (40, False), (40, True)])
def test_scale(size, negate, request):
    if size > 1000 and not request.config.getoption("--huge"):
        pytest.skip()
    x = torch.randn(size, device="cuda", requires_grad=True)
    cudalib.Scale.apply(x, negate).sum().backward()
    assert x.grad.cpu().unique().tolist() == [-2 if negate else 2]


def test_shift_of_a_huge_tensor(request):
    if not request.config.getoption("--huge"):
        pytest.skip()
    cudalib.shift(torch.randn(4_000_001).cuda())
