"""Port Triton kernels to tensor descriptors, and verify the ports."""

from tileport.api import Diagnostic, Kernel, Migration, Refused, check, convert, migrate, scan
from tileport.errors import InputError

__all__ = ["Diagnostic", "InputError", "Kernel", "Migration", "Refused", "check", "convert", "migrate", "scan"]
__version__ = "0.1.0"
