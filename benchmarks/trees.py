"""Several copies of one library, in one process or each in its own."""

import contextlib
import importlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import IO

_ROOT = Path(__file__).resolve().parents[1]
_modules: dict[Path, dict[str, ModuleType]] = {}


@contextlib.contextmanager
def importing_from(tree: Path, package: str) -> Iterator[None]:
    """Let `import PACKAGE` mean the one in this folder."""
    sys.path.insert(0, str(tree))
    sys.modules.update(_modules.get(tree, {}))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(tree))
        _modules[tree] = {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] == package}


def run_in(tree: Path, *words: object, stdout: IO[str] | None = None) -> float:
    """Python, with this tree's libraries. Returns the seconds that it took."""
    paths = os.pathsep.join(filter(None, [str(tree), str(_ROOT), os.environ.get("PYTHONPATH")]))
    command, start = [sys.executable, *map(str, words)], time.monotonic()
    subprocess.run(command, env={**os.environ, "PYTHONPATH": paths}, cwd=tree, stdout=stdout, check=True)
    return time.monotonic() - start
