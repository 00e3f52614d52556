"""Gets a kernel's IR from Triton's front end, with no argument specialised. It runs in a worker."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import triton
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler.code_generator import CodeGenerator
from triton.compiler.compiler import ASTSource, make_backend
from triton.language.semantic import TritonSemantic
from triton.runtime.errors import OutOfResources

from tileport.backends.chips import ARCHITECTURES, compiler_target
from tileport.prove.carried import call_as_access
from tileport.prove.operations import UNSIGNED
from tileport.runtime.no_gpu import AbsentDriver
from tileport.runtime.patching import patch, wrap


def ir_of(kernel: Any, types: Mapping[str, str], constants: Mapping[str, Any], arch: str) -> str:
    """Before any pass, so that no rewrite applies to one kernel and not to the other."""
    with _as_if_on(arch) as target, ExitStack() as undo:
        for name in ("add", "sub", "mul"):
            patch(undo, TritonSemantic, name, _marking_unsigned(getattr(TritonSemantic, name)))
        wrap(undo, CodeGenerator, "call_JitFunction", call_as_access)
        backend, context = make_backend(target), ir.context()
        options = backend.parse_options({"sanitize_overflow": False, "debug": False})
        ir.load_dialects(context)
        backend.load_dialects(context)
        source = ASTSource(kernel, dict(types), dict(constants))
        codegen = backend.get_codegen_implementation(options)
        module = source.make_ir(target, options, codegen, backend.get_module_map(), context)
        # MLIR prints a module that does not verify in its generic form, which Triton offers no other way to ask for.
        builder = ir.builder(context)
        empty = builder.get_or_insert_function(module, "unfinished", builder.get_function_ty([], []), "private", False)
        module.push_back(empty)
        empty.add_entry_block()
        return str(module)


def compile_fully(
    kernel: Any, types: Mapping[str, str], constants: Mapping[str, Any], options: Mapping[str, Any], arch: str
) -> None:
    aligned = {(at,): [["tt.divisibility", 16]] for at, one in enumerate(types.values()) if one.startswith("*")}
    with _as_if_on(arch) as target:
        compiled = triton.compile(ASTSource(kernel, dict(types), dict(constants), aligned), target, dict(options))
    if compiled.metadata.shared > (limit := ARCHITECTURES[arch].shared_bytes):
        raise OutOfResources(compiled.metadata.shared, limit, "shared memory")


@contextlib.contextmanager
def _as_if_on(arch: str) -> Iterator[Any]:
    target = GPUTarget(*compiler_target(arch))
    with ExitStack() as undo:
        patch(undo, triton.runtime.driver, "_active", AbsentDriver(target))
        yield target


def _marking_unsigned(operation: Any) -> Any:
    @functools.wraps(operation)
    def marked(semantic: Any, *args: Any, **kwargs: Any) -> Any:
        result = operation(semantic, *args, **kwargs)
        if result.dtype.is_int_unsigned():
            result.handle.set_attr(UNSIGNED, semantic.builder.get_unit_attr())
        return result

    return marked
