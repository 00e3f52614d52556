"""Prints the kernels of compiling.py that Triton refuses."""

import compiling
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton._C.libtriton import ir

target = GPUTarget("cuda", 100, 32)
backend = make_backend(target)
options = backend.parse_options({})
for name, kernel in vars(compiling).items():
    if isinstance(kernel, triton.JITFunction):
        constants = {} if kernel.do_not_specialize else {"n": 1}
        source = ASTSource(kernel, {"x": "*fp32", "n": "constexpr" if constants else "i32"}, constants)
        context = ir.context()
        ir.load_dialects(context)
        backend.load_dialects(context)
        try:
            source.make_ir(target, options, backend.get_codegen_implementation(options), backend.get_module_map(), context)
        except triton.CompilationError:
            print(name)
