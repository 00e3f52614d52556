"""Port Triton kernels to tensor descriptors, and verify the ports."""

from typing import TYPE_CHECKING

from tileport.errors import InputError

if TYPE_CHECKING:
    from tileport.api import Diagnostic, Kernel, Migration, Refused, check, convert, migrate, scan

__all__ = ["Diagnostic", "InputError", "Kernel", "Migration", "Refused", "check", "convert", "migrate", "scan"]
__version__ = "0.1.0"

if not TYPE_CHECKING:

    def __getattr__(name):
        """The compiler is imported on first use, since every run of pytest imports this package for its plugin."""
        if name not in __all__:
            raise AttributeError(f"module 'tileport' has no attribute {name!r}")
        from tileport import api

        return getattr(api, name)

    def __dir__():
        return sorted({*globals(), *__all__})
