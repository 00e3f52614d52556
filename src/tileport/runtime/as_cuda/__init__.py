"""`--as-cuda`: torch acts as if it had one H100, whose memory is the CPU's. It lasts as long as the process."""

import os

import torch

from tileport.runtime.as_cuda import library, queries, tensors

__all__ = ["install", "is_installed", "launch_obstacle"]

launch_obstacle = queries.launch_obstacle


def install() -> None:
    if torch.cuda.is_available():
        return
    os.environ["TORCHDYNAMO_DISABLE"] = "1"  # compiled code would call the driver, and its launches are not recorded
    queries.install()
    library.install()
    tensors.install()


def is_installed() -> bool:
    return hasattr(torch.cuda, queries.MARK)
