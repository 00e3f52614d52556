import functools
import os

import pytest

# The tests run side by side in several processes, each on small tensors.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Many of them start a Python, and without cached bytecode torch takes three times as long to import.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("PYTHONPYCACHEPREFIX", os.path.abspath(f"{__file__}/../../.envs/bytecode"))


@functools.cache
def _has_tma_gpu():
    import torch

    return torch.cuda.is_available() and torch.cuda.get_device_capability()[0] >= 9


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not _has_tma_gpu():
        pytest.skip("needs an NVIDIA GPU with TMA")
