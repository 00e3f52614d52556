import torch
from kernels_lib import ops

for kernel in (ops.scale, ops.shift):
    kernel[lambda meta: (32 // meta["BLOCK"],)](torch.randn(20).bfloat16(), torch.empty(32), 20, BLOCK=16)
with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
    ops.in_a_graph[(1,)](torch.ones(4).cuda())
graph.replay()
