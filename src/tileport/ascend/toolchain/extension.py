"""Make `triton.language.extra.cann.extension` importable where Triton does not have it."""

import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import triton.language as tl

NAME = "triton.language.extra.cann.extension"
OPERATIONS = ("insert_slice", "extract_slice", "get_element")


def provide_extension() -> bool:
    """Whether the module can now be imported. triton-ascend 3.2.0 has its operations, under `tl`."""
    try:
        importlib.import_module(NAME)
    except ImportError:
        if not hasattr(tl, "insert_slice"):
            return False
        install_extension({name: getattr(tl, name) for name in OPERATIONS})
    return True


def install_extension(operations: dict[str, Callable[..., Any]]) -> None:
    package, module = ModuleType(NAME.rpartition(".")[0]), ModuleType(NAME)
    vars(module).update(operations)
    vars(package).update(extension=module, __path__=[])
    tl.extra.cann = sys.modules[package.__name__] = package
    sys.modules[NAME] = module
