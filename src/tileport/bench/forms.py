"""The ports that a session writes for itself, as files that workers can import."""

import hashlib
import threading
from dataclasses import replace
from pathlib import Path

from tileport.bench.runs import Form
from tileport.descriptors.emit.module import port_name
from tileport.descriptors.plan.model import Options
from tileport.port.driver import port_kernel, short_name
from tileport.port.policy import Placement, Policy
from tileport.source.kernels import calls
from tileport.source.modules import TL, Function

analysing = threading.Lock()  # a project's modules fill their caches as they are read
_writing = threading.Lock()


def as_form(kernel: Function, text: str, folder: Path) -> Form:
    """Equal texts are one form, and so are compiled once."""
    data = text.encode()
    file = folder / f"port_{hashlib.sha256(data).hexdigest()[:16]}.py"
    with _writing:
        if not file.exists():
            file.write_bytes(data)
    return Form(str(file), port_name(short_name(kernel)))


def standard_forms(kernel: Function, options: Options, folder: Path) -> dict[str, Form | str]:
    """What `convert` and `migrate` would write, by name. In place of a form that is refused stands the reason."""
    forms: dict[str, Form | str] = {}
    with analysing:
        ports = {
            name: port_kernel(kernel, Policy(replace(options, host=name == "host"))) for name in ("device", "host")
        }
        if has_block_pointers(kernel) and ports["device"].trace is None:
            forms["pointers"] = str(ports["device"].error)
        elif has_block_pointers(kernel):
            everything = dict.fromkeys(ports["device"].tensors, Placement.POINTER)
            ports["pointers"] = port_kernel(kernel, Policy(options, everything))
    for name, port in ports.items():
        refusal_lines = (f"{found.location}: {found.rule.code} {found.message}" for found in port.refusals)
        forms[name] = next(refusal_lines, None) or as_form(kernel, port.text, folder)
    return forms


def has_block_pointers(kernel: Function, seen: frozenset[Function] = frozenset()) -> bool:
    for call in calls(kernel.node):
        helpers = [meaning for meaning in kernel.module.resolve_node(call.func) if isinstance(meaning, Function)]
        if kernel.module.external_name(call.func) == f"{TL}make_block_ptr" or any(
            has_block_pointers(helper, seen | {kernel}) for helper in helpers if helper not in seen
        ):
            return True
    return False
