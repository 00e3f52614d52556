"""`python -m tileport.ascend.toolchain.worker`: lowers the kernel of each job with triton-ascend.

This runs in that compiler's own Python, which has no torch, and which a fault in the compiler may abort.
"""

import subprocess
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton._C.libtriton import ir
from triton.backends.ascend import compiler as ascend
from triton.backends.compiler import GPUTarget
from triton.compiler.compiler import ASTSource, make_backend

from tileport.ascend.toolchain.definitions import load_definition
from tileport.ascend.toolchain.extension import provide_extension
from tileport.harness.workers import Parent


def lower(request: dict[str, Any]) -> tuple[str, list[str]]:
    """The kernel as the planner takes it, and the names of its run-time parameters."""
    provide_extension()
    # A library's own door to Triton, such as vLLM's, would bring in the whole library.
    kernel = load_definition(Path(request["file"]), request["name"], {"triton": triton, "tl": tl}, request["text"])
    defaults = {parameter.name: parameter.default for parameter in kernel.params if parameter.has_default}
    given = request["signature"]
    constants = {name: value for name, value in {**defaults, **request["constants"]}.items() if name not in given}
    if unknown := [name for name in (*given, *constants) if name not in kernel.arg_names]:
        raise TypeError(f"{request['name']} has no parameter {', '.join(unknown)}")
    if missing := [name for name in kernel.arg_names if name not in given and name not in constants]:
        raise TypeError(f"{request['name']} needs a type or a value for {', '.join(missing)}")
    signature = {name: given[name] for name in kernel.arg_names if name in given}

    target = GPUTarget("npu", request["chip"], 0)
    backend = make_backend(target)
    options = backend.parse_options({})
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    source = ASTSource(kernel, signature, constants)
    module = source.make_ir(options, backend.get_codegen_implementation(), backend.get_module_map(), context)
    metadata = {"target": target, **vars(options)}
    module = ascend.make_ttir(module, metadata, options)
    # 3.2.0 reads freed memory on some kernels, and so crashes on some runs of the same input.
    for tries_left in reversed(range(6)):
        try:
            linalg = ascend.ttir_to_linalg(module, metadata, options, named_ops=True)
            break
        except subprocess.CalledProcessError as error:
            if error.returncode > 0 or not tries_left:
                raise
    return ascend._parse_linalg_metadata(linalg, metadata)[0], list(signature)


def _answer(job: dict[str, Any]) -> dict[str, Any]:
    try:
        linalg, parameters = lower(job)
    except subprocess.CalledProcessError as error:
        return {"error": error.stderr.decode(errors="replace")}
    except Exception as error:
        # An error in a helper is the cause of one in its caller.
        cause: BaseException = error
        while cause.__cause__ and hasattr(cause.__cause__, "node"):
            cause = cause.__cause__
        return {"error": f"{type(cause).__name__}: {cause}"}
    return {"linalg": linalg, "parameters": parameters}


if __name__ == "__main__":
    parent = Parent()
    parent.send({})
    for job in parent.jobs():
        parent.send(_answer(job))
