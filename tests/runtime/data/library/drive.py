import sys

import torch
from kernels_lib import ops

for name in sys.argv[1:]:
    getattr(ops, name)[lambda meta: (32 // meta["BLOCK"],)](torch.randn(20).bfloat16(), torch.empty(32), 20, BLOCK=16)
