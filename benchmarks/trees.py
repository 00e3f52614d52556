"""Several copies of one library in one process."""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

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
