"""The text of a kernel and of its helpers' module, and the files that Triton and tileport read them from."""

import ast
import functools
import importlib.util
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

KERNEL, HELPERS = "fuzz_kernel", "fuzz_helpers"
SUPPORT = "_descriptors"


@dataclass(frozen=True)
class Program:
    text: str
    helpers: str = ""
    support: str = ""  # the module that `migrate` adds

    @property
    def modules(self) -> dict[str, str]:
        return {name: text for name, text in ((SUPPORT, self.support), (HELPERS, self.helpers)) if text}

    def save(self, folder: Path | None = None) -> Path:
        """The kernel's file. A worker's temporary folders go when it does."""
        folder = folder or Path(tempfile.mkdtemp())
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in self.modules.items():
            (folder / f"{name}.py").write_text(text, encoding="utf-8")
        (folder / "kernel.py").write_text(self.text, encoding="utf-8")
        return folder / "kernel.py"

    @staticmethod
    def read(folder: Path) -> "Program":
        helpers = folder / f"{HELPERS}.py"
        return Program(
            (folder / "kernel.py").read_text(encoding="utf-8"),
            helpers.read_text(encoding="utf-8") if helpers.exists() else "",
        )


@functools.lru_cache(maxsize=4)
def given_parameters(program: Program) -> list[str]:
    """Those that a launch passes: the kernel's, less the keys of its configs and heuristics."""
    kernel = next(node for node in ast.parse(program.text).body if getattr(node, "name", "") == KERNEL)
    tables = [node for decorator in kernel.decorator_list for node in ast.walk(decorator) if isinstance(node, ast.Dict)]
    supplied = {key.value for table in tables for key in table.keys}
    return [parameter.arg for parameter in kernel.args.args if parameter.arg not in supplied]


@functools.lru_cache(maxsize=4)
def kernel_of(program: Program) -> Any:
    path = program.save()
    for name in program.modules:
        sys.modules[name] = _imported(path.with_name(f"{name}.py"))
    module = _imported(path)
    return getattr(module, f"_{KERNEL}_td", None) or getattr(module, KERNEL)


def _imported(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
