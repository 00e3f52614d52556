"""The kernels that ship with tileport. They need torch and Triton."""

from tileport.ops import sglang as sglang
from tileport.ops import vllm as vllm
from tileport.ops._conv1d.update import causal_conv1d_update

__all__ = ["causal_conv1d_update"]
