"""The ports that a session writes for itself, as files that workers can import."""

import hashlib
import threading
from dataclasses import replace
from pathlib import Path

from tileport.bench.runs import Form
from tileport.descriptors.emit.module import port_name
from tileport.descriptors.plan.model import Options
from tileport.diagnostics.messages import Refusal
from tileport.port.attempt import attempt_port, short_name
from tileport.port.mixing import Placement, attempt_mixture, tensor_names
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
        attempts = {host: attempt_port(kernel, replace(options, host=host == "host")) for host in ("device", "host")}
        if has_block_pointers(kernel):
            try:
                everything = dict.fromkeys(tensor_names(kernel), Placement.POINTER)
                attempts["pointers"] = attempt_mixture(kernel, everything, options)
            except Refusal as refusal:
                forms["pointers"] = str(refusal)
    for name, attempt in attempts.items():
        refusal_lines = (f"{found.location}: {found.rule.code} {found.message}" for found in attempt.refusals)
        forms[name] = next(refusal_lines, None) or as_form(kernel, attempt.text, folder)
    return forms


def has_block_pointers(kernel: Function, seen: frozenset[Function] = frozenset()) -> bool:
    for call in calls(kernel.node):
        helpers = [meaning for meaning in kernel.module.resolve_node(call.func) if isinstance(meaning, Function)]
        if kernel.module.external_name(call.func) == f"{TL}make_block_ptr" or any(
            has_block_pointers(helper, seen | {kernel}) for helper in helpers if helper not in seen
        ):
            return True
    return False
