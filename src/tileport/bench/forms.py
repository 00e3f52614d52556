"""The forms that bench writes for itself: what `convert` and `migrate` would."""

from dataclasses import replace
from pathlib import Path

from tileport.descriptors.plan.model import Options
from tileport.harness.jobs import FormFile
from tileport.harness.timing.forms import analysing, as_form, has_block_pointers
from tileport.port.driver import port_kernel
from tileport.port.policy import Placement, Policy
from tileport.source.modules import Function


def standard_forms(kernel: Function, options: Options, folder: Path) -> dict[str, FormFile | str]:
    """By name. In place of a form that is refused stands the reason."""
    forms: dict[str, FormFile | str] = {}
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
