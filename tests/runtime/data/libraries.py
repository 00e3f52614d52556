"""Ops of fla-core and Liger, forward and backward under the model, against plain torch. Prints the largest errors."""
import json
import sys

import torch
import torch.nn.functional as F

from benchmarks.corpus import fetch
from tileport.runtime.model import hardware_model

sys.path[:0] = [str(fetch("fla-core")), str(fetch("liger_kernel"))]


def error(op, reference, *inputs):
    results = []
    for function in (op, reference):
        leaves = [tensor.clone().requires_grad_() for tensor in inputs]
        output = function(*leaves)
        kept = output.detach().clone()
        output.square().sum().backward()
        results.append([kept, *(leaf.grad for leaf in leaves)])
    return max(float((a.float() - b.float()).abs().max() / b.float().abs().max()) for a, b in zip(*results))


def gated_attention(q, k, v, g):
    state, outputs = 0, []
    for t in range(q.shape[1]):
        state = state * g[:, t, :, :, None].exp() + k[:, t, :, :, None] * v[:, t, :, None, :]
        outputs.append((q[:, t, :, :, None] * state).sum(2) / 4)
    return torch.stack(outputs, 1)


with hardware_model():
    from fla.ops.gla import fused_recurrent_gla
    from fla.ops.simple_gla import chunk_simple_gla
    from liger_kernel.ops.geglu import LigerGELUMulFunction
    from liger_kernel.ops.rms_norm import LigerRMSNormFunction

    torch.manual_seed(0)
    q, k, v, g = torch.randn(4, 1, 21, 2, 16)
    g, (x, y) = F.logsigmoid(g), torch.randn(2, 5, 100)
    print(json.dumps({
        "fused_recurrent_gla": error(lambda *a: fused_recurrent_gla(*a)[0], gated_attention, q, k, v, g),
        "chunk_simple_gla": error(
            lambda *a: chunk_simple_gla(*a)[0], lambda q, k, v, g: gated_attention(q, k, v, g[..., None]), q, k, v, g[..., 0]
        ),
        "geglu": error(LigerGELUMulFunction.apply, lambda a, b: F.gelu(a, approximate="tanh") * b, x, y),
        "rms_norm": error(lambda a, w: LigerRMSNormFunction.apply(a, w, 1e-6), lambda a, w: F.rms_norm(a, [100], w, 1e-6), x, y[0]),
    }))
