"""Whether `conversion-notes.md` still describes the port. Prose cannot be checked, but the names in it can."""

import ast
import os
import re
from collections.abc import Iterator

from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.notes import NOTES_FILE, SECTION_TITLE, find_section
from tileport.diagnostics.rules import lint
from tileport.lint.contract.claims import Claim, pairs
from tileport.lint.hooks import describers, functions_named, launch_hooks
from tileport.lint.support import support_name
from tileport.port.conversion import SOURCE_FILES
from tileport.source.files import Location, read_bytes
from tileport.source.kernels import calls
from tileport.source.modules import Function

_ALIGNED_TEST = re.compile(r"(.+) \* (\S+)\.dtype\.itemsize % 16 == 0")
_ALIGNED = re.compile(r"- (`.*`): `([^`]+)` elements are a multiple of 16 bytes")
_BLOCK = re.compile(r"- (`.*`): `([^`]+)` elements are at least 16 bytes")
_UNCHANGED = re.compile(r"signature[^.]*\bunchanged|no signature change|same signature", re.IGNORECASE)
_LIBRARY_WORD = re.compile(r"(sm_|gfx|tl_|atomic_|make_|cache_|eviction_|padding_|boundary_|block_shape|num_|set_).*")
_Line = tuple[Location, str]


def stale_notes(claim: Claim, kernels: list[Function], originals: list[Function]) -> Iterator[Diagnostic]:
    assert claim.folder is not None
    path = str(claim.folder / NOTES_FILE)
    in_header = claim.locate(claim.header.get("notes", (1, ""))[0])
    if not os.path.isfile(path):
        yield Diagnostic(lint.STALE_NOTES, in_header, f"{path} is not there")
        return
    data = read_bytes(path)
    section = find_section(path, data)
    texts = [line.decode("utf-8-sig", errors="replace") for line in data.splitlines()]
    lines = [(Location(path, n + 1, 1, len(texts[n]) + 1, texts[n]), texts[n]) for n in section or ()]
    if not any(text.strip() for _, text in lines[1:]):
        problem = "no section" if section is None else "nothing under"
        yield Diagnostic(lint.STALE_NOTES, in_header, f"{path} has {problem} `## {SECTION_TITLE}`")
        return
    for check in (_unknown_names, _signature, _requirements):
        yield from (Diagnostic(lint.STALE_NOTES, *fault) for fault in check(claim, kernels, originals, lines))


def _unknown_names(claim: Claim, _: list[Function], originals: list[Function], lines: list[_Line]) -> Iterator[_Line]:
    if not originals:
        return
    source = os.path.basename(originals[0].module.source.path)
    words = set(re.findall(r"\w+", claim.module.source.text + "\n" + originals[0].module.source.text))
    words |= _words_beside(claim)
    for place, text in lines:
        # A plain word in backticks may be anything. One with an underscore is a name from the code.
        for name in dict.fromkeys(re.findall(r"`(\w*_\w*)`", text)):
            if name not in words and not _LIBRARY_WORD.fullmatch(name):
                yield place, f"`{name}` is in neither the port nor its original"
        named = [name for name in SOURCE_FILES if name in text]
        if re.match(r"\W*Source\b", text) and named and source not in named:
            yield place, f"it names {named[0]} as the source, and the port's header names {source}"


def _words_beside(claim: Claim) -> set[str]:
    """Notes may speak of the wrapper too."""
    wrapper = claim.module.project.find(claim.module.source.path, 1, ["wrapper"])
    return set(re.findall(r"\w+", wrapper.source.text)) if wrapper else set()


def _signature(_: Claim, kernels: list[Function], originals: list[Function], lines: list[_Line]) -> Iterator[_Line]:
    words = set(re.findall(r"\w+", " ".join(text for _, text in lines)))
    for kernel, original in pairs(kernels, originals):
        old = {parameter.arg for parameter in original.parameters} | _filled_in(kernel)
        for name in (parameter.arg for parameter in kernel.parameters if parameter.arg not in old):
            denial = next((place for place, text in lines if _UNCHANGED.search(text) and len(kernels) == 1), None)
            if name not in words or denial is not None:
                said = "say that the signature is unchanged" if denial else "do not mention it"
                yield denial or lines[0][0], f"`{kernel.name}` has the new parameter `{name}`, and the notes {said}"


def _filled_in(kernel: Function) -> set[str]:
    """The parameters that a `--host` port sets itself, and that its caller never sees."""
    tables = (
        node for describer in describers(kernel) for node in ast.walk(describer.node) if isinstance(node, ast.Dict)
    )
    return {str(key.value) for table in tables for key in table.keys if isinstance(key, ast.Constant)}


def _requirements(_: Claim, kernels: list[Function], __: list[Function], lines: list[_Line]) -> Iterator[_Line]:
    """Where the notes list what the launch check tests, the two must agree on alignment."""
    heading = next((place for place, text in lines if "checked before each launch" in text), None)
    if heading is None:
        return
    checked = {found for kernel in kernels for hook, _ in launch_hooks(kernel) for found in _aligned_by(hook)}
    listed = {
        (count, tensor): place
        for place, text in lines
        for tensors, count in _ALIGNED.findall(text)
        for tensor in re.findall(r"`([^`]+)`", tensors)
    }
    spelled = {(_spelling(count), tensor) for count, tensor in listed}
    for (count, tensor), place in listed.items():
        if (_spelling(count), tensor) not in checked:
            yield place, f"the launch check does not test `{count}` against `{tensor}`"
    # One call tests a tensor's blocks with its strides.
    spelled |= {
        (_spelling(count), name)
        for _, text in lines
        for names, count in _BLOCK.findall(text)
        for name in re.findall(r"`([^`]+)`", names)
    }
    for count, tensor in sorted(checked - spelled):
        yield heading, f"the launch check also requires `{count}` elements of `{tensor}` to be a multiple of 16 bytes"


def _aligned_by(hook: Function) -> Iterator[tuple[str, str]]:
    for call in calls(hook.node):
        names = {support_name(found) for found in functions_named(hook.module, call.func)}
        if "_require" in names and call.args and (test := _ALIGNED_TEST.fullmatch(ast.unparse(call.args[0]))):
            yield _spelling(test[1]), test[2]
        is_check = "_check_aligned" in names
        names_tensor = len(call.args) == 3 and not isinstance(call.args[1], ast.Constant)
        if is_check and names_tensor and isinstance(table := call.args[2], ast.Dict):
            yield from ((ast.unparse(count), ast.unparse(call.args[1])) for count in table.values)


def _spelling(code: str) -> str:
    try:
        return ast.unparse(ast.parse(code, mode="eval"))
    except (SyntaxError, ValueError):
        return code
