"""Watches Triton compile a kernel: which descriptor operations it meets, and the code of each stage.

Line information cannot tell operations apart. Several share a line, columns differ between Triton versions, and the
optimiser merges places. So each operation is given a column of its own, far past any real one, which its instructions
carry to the assembly.
"""

import ast
import linecache
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import triton.language as tl
from triton import JITFunction, knobs
from triton.backends import backends
from triton.compiler.code_generator import CodeGenerator

from tileport.explain.results import MAKE, Operation
from tileport.runtime.patching import wrap
from tileport.source.files import Location

_FIRST_MARK = 20_000  # LLVM keeps 16 bits of a column
_FUNCTIONS = {MAKE: MAKE, "load_tensor_descriptor": "load", "store_tensor_descriptor": "store"}


class Watcher:
    def __init__(self) -> None:
        self.operations: dict[int, Operation] = {}  # by mark
        self.stages: dict[str, str] = {}
        self.metadata: dict[str, Any] = {}
        # Where the front end gave up, innermost first.
        self.failed_site: Location | None = None
        self.failed_operation: Operation | None = None
        self._marks: dict[tuple[Location, str, str], int] = {}
        self._callers: dict[Any, list[Location]] = defaultdict(list)

    def install(self, undo: ExitStack) -> None:
        # An empty cache makes the front end run, and keeps the marked code out of the user's own cache.
        undo.enter_context(knobs.cache.scope())
        undo.enter_context(knobs.compilation.scope())
        knobs.cache.dir = undo.enter_context(tempfile.TemporaryDirectory(prefix="tileport-"))
        knobs.cache.remote_manager_class = knobs.cache.manager_class = None
        knobs.compilation.disable_line_info = False
        wrap(undo, CodeGenerator, "call_Function", self._call)
        wrap(undo, CodeGenerator, "visit", self._visit)
        for backend in backends.values():
            wrap(undo, backend.compiler, "add_stages", self._add_stages)

    def _call(self, call: Callable[..., Any], generator: Any, node: ast.Call, fn: Any, args: Any, kws: Any) -> Any:
        owner, kind = getattr(fn, "__self__", None), getattr(fn, "__name__", "")
        if isinstance(fn, JITFunction) and (site := _site(generator, node)) not in self._callers[fn.fn]:
            self._callers[fn.fn].append(site)
        if not isinstance(owner, tl.core.tensor_descriptor_base):
            if kind not in _FUNCTIONS or fn is not getattr(tl, kind):
                return call(generator, node, fn, args, kws)
            owner, kind = args[0] if args else kws.get("desc"), _FUNCTIONS[kind]
        site = _site(generator, node)
        block = _made_block(args, kws) if kind == MAKE else _block(owner)
        mark = self._marks.setdefault((site, kind, block), _FIRST_MARK + len(self._marks))
        operation = self.operations.setdefault(mark, Operation(site, kind, block))
        operation.callers = self._callers[generator.jit_fn.fn]  # shared, since later calls generate no code
        generator.builder.set_loc(site.path, site.line, mark)
        try:
            return call(generator, node, fn, args, kws)
        except Exception:
            self.failed_operation = operation
            raise

    def _visit(self, visit: Callable[..., Any], generator: Any, node: ast.AST | None) -> Any:
        try:
            return visit(generator, node)
        except Exception:
            is_users = not generator.jit_fn.fn.__module__.startswith("triton.")
            if self.failed_site is None and is_users and isinstance(node, (ast.expr, ast.stmt)):
                self.failed_site = _site(generator, node)
            raise

    def _add_stages(self, add: Callable[..., None], backend: Any, stages: dict[str, Any], *args: Any) -> None:
        def keeping(name: str, stage: Callable[..., Any]) -> Callable[..., Any]:
            def run(module: Any, metadata: dict[str, Any]) -> Any:
                self.metadata = metadata
                result = stage(module, metadata)
                if name in ("ttir", "ttgir", "ptx", "amdgcn"):
                    self.stages[name] = str(result)
                return result

            return run

        add(backend, stages, *args)
        stages.update({name: keeping(name, stage) for name, stage in stages.items()})


def _site(generator: Any, node: ast.expr | ast.stmt) -> Location:
    line = generator.begin_line + node.lineno
    # Triton parses a function without its indentation.
    parsed = generator.jit_fn.src.split("\n")[node.lineno - 1]
    text = linecache.getline(generator.file_name, line).rstrip()
    before = text.encode()[: node.col_offset + max(len(text) - len(parsed.rstrip()), 0)]
    return Location(generator.file_name, line, len(before.decode(errors="ignore")) + 1, text=text)


def _block(descriptor: Any) -> str:
    block_type = getattr(descriptor, "block_type", None)
    return f"{block_type.element_ty}{list(block_type.shape)}" if block_type else ""


def _made_block(args: list[Any], kws: dict[str, Any]) -> str:
    given = {**dict(zip(("base", "shape", "strides", "block_shape"), args, strict=False)), **kws}
    try:
        return f"{given['base'].dtype.element_ty}{[int(getattr(n, 'value', n)) for n in given['block_shape']]}"
    except (KeyError, AttributeError, TypeError, ValueError):
        return ""  # Triton is about to say what is wrong with the call
