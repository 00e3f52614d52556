"""The contract for a port's file: no pointers, a header, a name, a docstring, and an original that has not moved on."""

import ast
import os
import re
from collections.abc import Iterator
from pathlib import Path

from tileport.descriptors.emit.module import port_name
from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.notes import NOTES_FILE, one_line
from tileport.diagnostics.rules import lint
from tileport.errors import InputError
from tileport.lint.contract.claims import Claim, claim_of, pairs
from tileport.lint.contract.notes import stale_notes
from tileport.lint.subject import Subject
from tileport.lint.tracing import entry_points, uses_descriptors
from tileport.port.conversion import SOURCE_FILES
from tileport.port.driver import short_name
from tileport.port.provenance import source_digest
from tileport.source.kernels import find_kernels, jit_functions, qualified_name, with_helpers
from tileport.source.modules import TL, Function, Module
from tileport.source.operations import POINTER_API

_SPDX = re.compile(r"#\s*SPDX-(License-Identifier|FileCopyrightText):.*")


def lint_contract(subject: Subject) -> Iterator[Diagnostic]:
    module = subject.module
    claim = claim_of(module)
    if not claim.is_conversion and "_td" not in module.source.text:
        return
    entries = entry_points(module)
    kernels = [kernel for kernel in find_kernels(module) if kernel in entries]
    for kernel in [] if claim.keeps_pointers else kernels:
        if claim.is_conversion or kernel.name.endswith("_kernel_td") or _is_td(kernel):
            yield from _pointer_accesses(kernel)
    if not claim.is_conversion or not kernels:
        return
    original = _open_original(claim)
    originals = _originals(claim, original)
    yield from _header(claim, original)
    yield from _names(kernels, _allowed_names(claim, original, originals))
    if claim.folder is not None:  # elsewhere there are no notes, so the details belong in the docstring
        ports = [kernel for kernel in kernels if kernel.name.endswith("_td")] or kernels
        yield from (finding for kernel in ports for finding in _docstring(kernel))
    yield from _imports(module)
    yield from _staleness(claim, kernels, originals)
    if claim.folder is not None and ("notes" in claim.header or not claim.is_generated):
        yield from stale_notes(claim, kernels, originals)


def _is_td(kernel: Function) -> bool:
    """A bare `_td` may mean anything, so it counts only with a descriptor in the kernel."""
    return kernel.name.endswith("_td") and uses_descriptors(kernel)


def _pointer_accesses(kernel: Function) -> Iterator[Diagnostic]:
    for function in with_helpers(kernel):
        for call in function.calls:
            name = function.module.external_name(call.func) or ""
            if name.startswith(TL) and name.removeprefix(TL) in POINTER_API:
                message = f"`{kernel.name}` claims to be a conversion, and calls `tl.{name.removeprefix(TL)}`"
                yield Diagnostic(lint.POINTER_LEFT, function.module.source.locate(call), message)


def _open_original(claim: Claim) -> Module | None:
    path = claim.original_path()
    try:
        original = claim.module.project.open(path) if path else None
        return original if original is None or original.source.tree else None
    except InputError as error:
        raise InputError(f"{error} (it is the original of {claim.module.source.path})") from error


def _originals(claim: Claim, original: Module | None) -> list[Function]:
    if original is None:
        return []
    by_name = _by_name(original)
    return [by_name[name] for name in claim.functions if name in by_name] if claim.functions else find_kernels(original)


def _by_name(original: Module) -> dict[str, Function]:
    return {
        name: function for function in jit_functions(original) for name in (function.name, qualified_name(function))
    }


def _header(claim: Claim, original: Module | None) -> Iterator[Diagnostic]:
    def fault(part: str, message: str) -> Diagnostic:
        return Diagnostic(lint.HEADER, claim.locate(claim.header.get(part, (1, ""))[0]), message)

    wanted = {"functions": "# Tensor-descriptor conversion of <function>.", "original": "# Original: <file>"}
    if claim.folder is not None and not claim.is_generated:  # --out writes no notes
        wanted["notes"] = f"# Changes summarized in <folder>/{NOTES_FILE}."
    if missing := [f"`{line}`" for part, line in wanted.items() if part not in claim.header]:
        yield fault("", f"the comments at the top lack {' and '.join(missing)}")
    if claim.folder is not None and "notes" in claim.header:
        folder = one_line(Path(os.path.abspath(claim.folder)).name)
        for part in (part for part in ("original", "notes") if part in claim.header):
            named = Path(claim.header[part][1])
            if named.parent.name not in ("", folder) or (part == "notes" and named.name != NOTES_FILE):
                yield fault(part, f"it names `{named}`, and this is the port in `{folder}`")
    if original is None:
        if claim.folder is not None and "original" in claim.header and "notes" in claim.header:
            yield fault("original", f"`{claim.header['original'][1]}` is not there")
        return
    defined = _by_name(original)
    for name in (name for name in claim.functions if name not in defined):
        message = f"{original.source.path} has no kernel `{name}`"
        yield Diagnostic(lint.STALE_PORT, claim.locate(claim.header["functions"][0]), message)
    ours = {line.strip() for line in claim.module.source.lines[:200]}
    for line in (line.strip() for line in original.source.lines[:200] if _SPDX.fullmatch(line)):
        if line not in ours:
            yield fault("", f"the original's line `{line}` is missing")


def _allowed_names(claim: Claim, original: Module | None, originals: list[Function]) -> list[str]:
    """Empty where the original cannot say, so that only the form of a name can be checked."""
    if original is None or not originals or len(originals) < len(claim.functions):
        return []
    path = Path(os.path.abspath(original.source.path))
    if path.name in SOURCE_FILES and len(find_kernels(original)) == 1:
        return [port_name(path.parent.name)]
    return [port_name(short_name(function)) for function in originals]


def _names(kernels: list[Function], allowed: list[str]) -> Iterator[Diagnostic]:
    for kernel in kernels:
        if kernel.name not in allowed and (allowed or not re.fullmatch(r"_\w*_kernel_td", kernel.name)):
            wanted = allowed[0] if len(kernels) == 1 and allowed else "_<name>_kernel_td"
            message = f"`{kernel.name}` should be `{wanted}`"
            yield Diagnostic(lint.PORT_NAME, kernel.module.source.locate(kernel.node), message)


def _docstring(kernel: Function) -> Iterator[Diagnostic]:
    lines = (ast.get_docstring(kernel.node) or "").strip().splitlines()
    is_wrapped_sentence = all(line.strip() and not line.rstrip().endswith((".", ":")) for line in lines[:-1])
    is_one_line = kernel.node.body[0].lineno == kernel.node.body[0].end_lineno
    if not lines or not (is_one_line or (is_wrapped_sentence and len(lines) <= 2)):
        message = f"`{kernel.name}` has {f'a docstring of {len(lines)} lines' if lines else 'no docstring'}"
        yield Diagnostic(lint.DOCSTRING, kernel.module.source.locate(kernel.node), message)


def _imports(module: Module) -> Iterator[Diagnostic]:
    for node in ast.walk(module.source.tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = (
                [a.name for a in node.names] if isinstance(node, ast.Import) else [node.module or ""] * (not node.level)
            )
            if any(name.partition(".")[0] == "tileport" for name in names):
                yield Diagnostic(lint.NOT_STANDALONE, module.source.locate(node), "the port then needs tileport to run")


def _staleness(claim: Claim, kernels: list[Function], originals: list[Function]) -> Iterator[Diagnostic]:
    if not originals or len(originals) < len(claim.functions):
        return
    path = originals[0].module.source.path
    if claim.provenance is not None and (digest := source_digest(originals)) != claim.provenance.digest:
        message = f"{path} has changed since it was ported; its digest is now {digest}"
        yield Diagnostic(lint.STALE_PORT, claim.locate(claim.provenance.line), message)
        return
    for kernel, original in pairs(kernels, originals):
        ours, theirs = ([parameter.arg for parameter in function.parameters] for function in (kernel, original))
        # A new parameter is allowed, as a last resort that the notes explain.
        if [name for name in ours if name in theirs] != theirs:
            lost = ", ".join(f"`{name}`" for name in theirs if name not in ours)
            problem = f"takes {lost}, and the port does not" if lost else "takes its arguments in another order"
            message = f"`{original.name}` in {path} {problem}"
            yield Diagnostic(lint.STALE_PORT, kernel.module.source.locate(kernel.node), message)
        for name, default in kernel.defaults.items():
            before = original.defaults.get(name)
            if isinstance(default, ast.Constant) and isinstance(before, ast.Constant) and default.value != before.value:
                message = f"in {path}, the default of `{name}` is {before.value!r}"
                yield Diagnostic(lint.STALE_PORT, kernel.module.source.locate(default), message)
