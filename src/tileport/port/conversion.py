"""`convert`: from a kernel folder or a plain file to the files that hold its port."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tileport.analysis.constexprs import fixable_parameters
from tileport.descriptors.emit.module import port_name
from tileport.descriptors.plan.model import KernelPlan, Options
from tileport.diagnostics.messages import Diagnostic, refusal_of
from tileport.diagnostics.notes import NOTES_FILE, with_section
from tileport.errors import InputError
from tileport.port.constexprs import require_constexprs
from tileport.port.contiguous import check_contiguous, choices_of
from tileport.port.driver import Port, port_kernel
from tileport.port.new_module import NewModule
from tileport.port.policy import Policy
from tileport.port.provenance import provenance_line
from tileport.port.stamp import header, is_untouched, stamped
from tileport.port.summary import summarise
from tileport.port.support_file import module_name, support_file
from tileport.source.files import read_bytes
from tileport.source.indentation import indented_like
from tileport.source.kernels import find_kernels, jit_functions, qualified_name
from tileport.source.modules import Function, Module, Project

PORT_FILE = "tensor_descriptor.py"
SOURCE_FILES = ("original.py", "block_ptr.py")


@dataclass
class Conversion:
    ports: list[Port]
    refusals: list[Diagnostic]
    text: str = ""
    data: bytes = b""  # the port as a file, with the line endings of its source
    support: tuple[str, ...] = ()  # the support functions that it calls
    files: dict[Path, bytes] = field(default_factory=dict)  # nothing is written yet
    has_file: bool = False  # whether the port is among them


def convert(
    source: str, kernels: Sequence[str], out: str | None, options: Options, force: bool, support: str | None = None
) -> Conversion:
    path = _source_file(source)
    folder = _kernel_folder(path)
    destination = Path(out) if out is not None else folder / PORT_FILE if folder else None
    has_notes = folder is not None and out is None
    if support is not None and options.bare:
        raise InputError("--bare and --support exclude each other: a bare port imports only Triton")
    if support is not None and destination is not None and Path(support).resolve() == destination.resolve():
        raise InputError(f"--support: {support} is where the port goes; give another file")
    support_module = "" if support is None else module_name(Path(support), destination)
    conversion = ported_text(path, kernels, options, destination, has_notes, support_module)
    if conversion.refusals:
        return conversion
    if destination is not None:
        check_replaceable(destination, path, force)
        conversion.files[destination], conversion.has_file = conversion.data, True
    if folder is not None and has_notes:
        notes = folder / NOTES_FILE
        old = read_bytes(str(notes)) if notes.exists() else None
        summary = summarise(conversion.ports, _shown(path, has_notes))
        conversion.files[notes] = with_section(str(notes), old, folder.resolve().name, summary)
    if support is not None:
        conversion.files[Path(support)] = support_file(
            Path(support), conversion.support, conversion.ports[0].kernel, force
        )
    return conversion


def ported_text(
    source: str,
    kernels: Sequence[str],
    options: Options,
    destination: Path | None = None,
    has_notes: bool = False,
    support_module: str = "",
) -> Conversion:
    """The port alone. Its imports suit `destination`, or without that any place."""
    path = _source_file(source)
    module, folder = Project().open(path), _kernel_folder(path)
    everything = kernels_of(module)
    output = NewModule(
        stays_in_folder=destination is not None and destination.parent.resolve() == Path(path).parent.resolve(),
        support_module=support_module,
        keeps_guards=True,
    )
    name = folder.resolve().name if folder and len(everything) == 1 else None
    chosen = chosen_kernels(module, everything, kernels)
    require_constexprs(options.fixed, [fixable_parameters(kernel) for kernel in chosen])
    ports = [port_kernel(kernel, Policy(options, output=output), name) for kernel in chosen]
    check_contiguous(options, [choices_of(port.kernel, port.trace) for port in ports])
    conversion = Conversion(ports, [refusal for port in ports for refusal in port.refusals])
    if conversion.refusals:
        return conversion
    plans = _plans_by_name(ports)
    try:
        written = ports[0] if len(ports) == 1 else output.write_together(plans)
    except Exception as error:
        conversion.refusals.append(refusal_of(chosen[0], error))
        return conversion
    top = header(module.source, [qualified_name(kernel) for kernel in chosen], _shown(path, has_notes), has_notes)
    conversion.text = stamped(top + indented_like(module, written.text), provenance_line(chosen, options))
    conversion.support = written.support
    conversion.data = conversion.text.replace("\n", module.source.newline).encode()
    return conversion


def _kernel_folder(path: str) -> Path | None:
    return Path(path).parent if os.path.basename(path) in SOURCE_FILES else None


def _shown(path: str, has_notes: bool) -> str:
    """A kernel folder is named from its parent, so that the files do not depend on where the command ran."""
    return Path(*Path(os.path.abspath(path)).parts[-3:]).as_posix() if has_notes else path


def _source_file(source: str) -> str:
    if not os.path.exists(source):
        raise InputError(f"{source}: no such file or folder")
    if not os.path.isdir(source):
        return source
    for name in SOURCE_FILES:
        if os.path.lexists(path := os.path.join(source, name)):
            return path
    raise InputError(
        f"{source}: a kernel folder holds {' or '.join(SOURCE_FILES)}; name a file to convert any other, "
        "or `scan` or `migrate` a library"
    )


def kernels_of(module: Module) -> list[Function]:
    module.source.tree  # noqa: B018  (reports a syntax error, even in a file with no kernel)
    kernels = find_kernels(module)
    if not kernels:
        raise InputError(f"{module.source.path}: no @triton.jit kernel that loads or stores")
    return kernels


def chosen_kernels(module: Module, kernels: list[Function], wanted: Sequence[str]) -> list[Function]:
    names = [qualified_name(kernel) for kernel in kernels]
    known = [{name, kernel.name, kernel.launch_name} for name, kernel in zip(names, kernels, strict=True)]
    for name in wanted:
        if not any(name in own for own in known):
            is_helper = any(function.name == name for function in jit_functions(module))
            problem = (
                f"{name} is a helper, which is ported with its callers" if is_helper else f"no kernel is named {name}"
            )
            raise InputError(f"{module.source.path}: {problem}; the kernels are {', '.join(dict.fromkeys(names))}")
    return [kernel for kernel, own in zip(kernels, known, strict=True) if own & {*wanted} or not wanted]


def _plans_by_name(ports: Sequence[Port]) -> list[tuple[str, KernelPlan]]:
    names = [port_name(port.name) for port in ports]
    for port, name in zip(ports, names, strict=True):
        if names.count(name) > 1:
            raise InputError(f"{port.kernel.location}: two kernels would both become {name}; choose one with --kernel")
    return [(port.name, port.plan) for port in ports if port.plan is not None]


def check_replaceable(destination: Path, source: str, force: bool) -> None:
    if not destination.exists():
        return
    if destination.samefile(source):
        raise InputError(f"{destination} is the source itself; give --out another file")
    if not force and not is_untouched(read_bytes(str(destination))):
        raise InputError(f"{destination} was not written by tileport, or has been edited since; --force replaces it")
