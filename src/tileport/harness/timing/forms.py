"""The ports that a session writes for itself, as files that workers can import."""

import hashlib
import threading
from pathlib import Path

from tileport.descriptors.emit.module import port_name
from tileport.harness.jobs import FormFile
from tileport.port.driver import short_name
from tileport.source.kernels import with_helpers
from tileport.source.modules import TL, Function

analysing = threading.Lock()  # a project's modules fill their caches as they are read
_writing = threading.Lock()


def as_form(kernel: Function, text: str, folder: Path) -> FormFile:
    """Equal texts are one form, and so are compiled once."""
    data = text.encode()
    file = folder / f"port_{hashlib.sha256(data).hexdigest()[:16]}.py"
    with _writing:
        if not file.exists():
            file.write_bytes(data)
    return FormFile(str(file), port_name(short_name(kernel)))


def has_block_pointers(kernel: Function) -> bool:
    names = (function.module.external_name(call.func) for function in with_helpers(kernel) for call in function.calls)
    return f"{TL}make_block_ptr" in names
