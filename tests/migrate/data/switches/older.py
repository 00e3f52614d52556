"""Takes each kernel through the front end of Triton 3.2, which Triton-Ascend has."""

import triton
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler.compiler import ASTSource, make_backend

triton.autotune = lambda *_args, **_kwargs: lambda kernel: kernel  # which would ask for a chip

from mylib import ops

backend = make_backend(GPUTarget("npu", "Ascend910B1", 0))
for kernel, tensors in ((ops.matmul_kernel, 3), (ops.Scores.kernel, 4)):
    signature = {name: "*fp32" if at < tensors else "i32" for at, name in enumerate(kernel.arg_names[:-1])}
    ir.load_dialects(context := ir.context())
    source = ASTSource(kernel, signature, {"B": 16})
    module = source.make_ir(backend.parse_options({}), backend.get_codegen_implementation(), {}, context)
    assert source.hash() and "tt.dot" in str(module)
    print(kernel.switch.unmet({}))
