"""The finished text of the kernel, and of a copy of each helper that had to change."""

import ast
import re
import textwrap
from dataclasses import dataclass

from tileport.codegen.autotune_keys import KeyEdits, mend_keys
from tileport.codegen.dead_arms import without_dead_arms
from tileport.codegen.dead_code import Cleaned, parse_function, remove_dead_code
from tileport.codegen.nested_tests import without_nested_tests
from tileport.codegen.printer import Printer
from tileport.codegen.workspace import Workspace
from tileport.descriptors.lower.kernel import LoweredKernel
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import migration, unsupported
from tileport.ir.terms import Call, Name, Source
from tileport.ir.trace import Frame
from tileport.ir.values import BlockPtr
from tileport.source.edits import Editor
from tileport.source.kernels import call_touches_memory, calls, touches_memory
from tileport.source.layout import GENERATED
from tileport.source.modules import Function, Module
from tileport.source.nodes import called_name
from tileport.source.signatures import appended_parameters


@dataclass(frozen=True)
class Rewritten:
    """A function at module level, whose global names mean what they do in `module`."""

    module: Module
    text: str


def finish_helpers(workspace: Workspace, copies: dict[tuple[Module, str], str]) -> list[Rewritten]:
    """Rewrite each call to use a copy. `copies` holds the names of those made so far, by their text."""
    made = []
    with_accesses = {frame for access in workspace.trace.accesses for frame in access.point.frame.callers()}
    for frame in sorted(workspace.trace.helpers, key=lambda frame: frame.body.points[-1].clock):  # callees first
        is_edited = frame in workspace.functions and (
            frame in workspace.frames_with_effects or touches_memory(frame.function)
        )
        if frame not in with_accesses and not is_edited:
            continue
        cleaned = _cleaned(workspace, frame, frame.function.jit_decorator)
        used = _used_parameters(workspace, frame, cleaned)
        text = _with_signature(workspace, frame, cleaned, used)
        key = frame.function.module, text
        if key not in copies:
            copies[key] = workspace.vocabulary.fresh_global(f"{frame.function.name}_td")
            made.append(Rewritten(frame.function.module, _renamed(text, cleaned.function, copies[key])))
        _redirect_call(workspace, frame, copies[key], used)
    return made


def finish_kernel(kernel: LoweredKernel, name: str) -> Rewritten:
    workspace, frame = kernel.workspace, kernel.workspace.trace.kernel
    function = frame.function
    cleaned = _cleaned(workspace, frame, None)
    source, node = parse_function(_renamed(cleaned.text, cleaned.function, name))
    editor = Editor(source, node)
    mend_keys(Function(function.module, node), keys := KeyEdits(), source)
    for splice in keys.splices:
        editor.replace_span(*splice)
    _add_parameters(editor, kernel)
    _set_docstring(editor, node, function)
    return Rewritten(function.module, editor.render())


def with_decorator(kernel: Rewritten, original: Function, decorator: str) -> Rewritten:
    """Directly above `triton.jit`."""
    source, node = parse_function(kernel.text)
    assert original.jit_decorator is not None
    jit = node.decorator_list[original.decorators.index(original.jit_decorator)]
    at = source.text.rindex("@", 0, source.span(jit)[0])
    return Rewritten(kernel.module, f"{source.text[:at]}@{decorator}\n{source.text[at:]}")


def finish_in_place(kernel: LoweredKernel) -> str:
    """The kernel from its `def`, under its own name. Its helpers stay as they are."""
    frame, function = kernel.workspace.trace.kernel, kernel.workspace.trace.kernel.function
    if not set(kernel.workspace.functions) <= {frame}:
        raise Refusal(migration.IN_A_HELPER, "its descriptor needs a value from inside a helper")
    editor = kernel.workspace.printed(frame)
    _add_parameters(editor, kernel)
    # Whatever is not Triton's own may have an effect.
    effectful = {called_name(call) for call in function.calls if function.module.functions_named(call.func)}
    effectful |= {name for name, _ in kernel.workspace.trace.effects}
    return remove_dead_code(editor.render(function.node), function.node, effectful).text


def _add_parameters(editor: Editor, kernel: LoweredKernel) -> None:
    vocabulary = kernel.workspace.vocabulary
    declarations = [
        f"{one.name}{f': {vocabulary.tl}.constexpr = ' if one.is_constexpr else '='}{Printer().text(one.default)}"
        for one in kernel.parameters
    ]
    if declarations:
        editor.replace_span(*appended_parameters(editor.source, editor.function, declarations))


def _cleaned(workspace: Workspace, frame: Frame, first: ast.expr | None) -> Cleaned:
    function = frame.function
    text = _decorated(
        function, _dedented(workspace.printed(frame).render(first if first in function.node.decorator_list else None))
    )
    text = without_dead_arms(text) if workspace.trace.fixed or frame in workspace.with_dead_arms else text
    effectful = {
        name
        for helper in workspace.frames_with_effects
        for name in (helper.function.name, workspace.called_as.get(helper, ""))
    }
    effectful |= {name for name, _ in workspace.trace.effects}
    cleaned = remove_dead_code(text, function.node, effectful)
    if (text := without_nested_tests(cleaned.text, function.node)) != cleaned.text:
        cleaned = Cleaned(text, parse_function(text)[1], cleaned.live)
    new_names = {*workspace.vocabulary.support.values(), *workspace.called_as.values()}
    for call in () if workspace.keeps_pointers else calls(cleaned.function):
        is_ours = (
            isinstance(call.func, ast.Attribute)
            and call.func.attr != "advance"
            and not function.module.resolve_node(call.func)
        )
        if not is_ours and getattr(call.func, "id", "") not in new_names and call_touches_memory(function.module, call):
            same = [old for old in calls(function.node) if ast.dump(old.func) == ast.dump(call.func)]
            exact = [old for old in same if ast.dump(old) == ast.dump(call)]
            message = "this pointer is still needed once the accesses are rewritten"
            raise Refusal(
                unsupported.UNKNOWN_ADDRESS, message, frame.locate([*exact, *same][0] if same else function.node)
            )
    return cleaned


def _dedented(text: str) -> str:
    indent = text[: len(text) - len(text.lstrip(" \t\f"))]
    return "\n".join(line.removeprefix(indent) for line in text.split("\n"))


def _decorated(function: Function, text: str) -> str:
    """With the decorators that a call applied to the original, and no longer a method."""
    source, applied = function.module.source, function.wrapping.decorators if function.wrapping else []
    spelled = (
        ast.unparse(one) if isinstance(one, ast.Call) and one is function.jit_decorator else source.segment(one)
        for one in applied
    )
    return "".join(f"@{one}\n" for one in spelled) + re.sub(r"(?m)^@staticmethod\b.*\n", "", text)


def _renamed(text: str, node: ast.FunctionDef, name: str) -> str:
    *head, rest = text.split("\n", node.lineno - 1)
    return "\n".join([*head, re.sub(r"def\s+\w+", lambda _: f"def {name}", rest, count=1)])


def _set_docstring(editor: Editor, node: ast.FunctionDef, original: Function) -> None:
    """One line. What a longer one said is kept as a comment."""
    docstring, summary = ast.get_docstring(node), f'"""Tensor-descriptor conversion of {original.name}."""'
    if docstring is None:
        editor.insert_above(node.body[0], summary)
    elif node.body[0].lineno != node.body[0].end_lineno:
        printable = "".join(c if c.isprintable() or c == "\n" else " " for c in docstring)
        comment = textwrap.indent(printable, "# ", lambda _: True)
        editor.replace_statement(node.body[0], "\n".join([summary, *(line.rstrip() for line in comment.split("\n"))]))


def _arguments(frame: Frame) -> dict[str, ast.expr]:
    assert frame.call is not None
    by_position = zip((parameter.arg for parameter in frame.function.parameters), frame.call.args, strict=False)
    return dict(by_position) | {keyword.arg or "": keyword.value for keyword in frame.call.keywords}


def _used_parameters(workspace: Workspace, frame: Frame, cleaned: Cleaned) -> list[str]:
    """Those that are still read or whose argument has an effect, and those never read, bar block pointers."""
    assert frame.site is not None and frame.call is not None
    if any(isinstance(argument, ast.Starred) for argument in frame.call.args):
        return [parameter.arg for parameter in frame.function.parameters]
    acting = {name for name, node in _arguments(frame).items() if workspace.effects_in(frame.site, node)}
    read_before = {
        node.id for part in frame.function.node.body for node in ast.walk(part) if isinstance(node, ast.Name)
    }
    given = frame.body.points[0].names
    return [
        parameter.arg
        for parameter in frame.function.parameters
        if parameter.arg in cleaned.live | acting
        or (parameter.arg not in read_before and not isinstance(given.get(parameter.arg), BlockPtr))
    ]


def _with_signature(workspace: Workspace, frame: Frame, cleaned: Cleaned, used: list[str]) -> str:
    lowered = workspace.function(frame)
    lowered.parameters = {key: entry for key, entry in lowered.parameters.items() if entry[0] in cleaned.live}
    added = [name for name, _ in lowered.parameters.values()]
    if not added and len(used) == len(frame.function.parameters):
        return cleaned.text
    source, node = parse_function(cleaned.text)
    function = Function(frame.function.module, node)
    declared = [
        source.segment(parameter)
        + (f" = {source.segment(default)}" if (default := function.defaults.get(parameter.arg)) else "")
        for parameter in function.parameters
        if parameter.arg in used
    ]
    start, body = source.span(node)[0], source.span(node.body[0])[0]
    colon = max(match.end() for match in re.finditer(r"^[^#\n]*:", source.text[start:body], re.MULTILINE))
    editor = Editor(source, node)
    editor.replace_span(start, start + colon, f"{GENERATED}def {node.name}({', '.join([*added, *declared])}):")
    return editor.render()


def _redirect_call(workspace: Workspace, frame: Frame, name: str, used: list[str]) -> None:
    call, site = frame.call, frame.site
    assert call is not None and site is not None
    workspace.called_as[frame] = name
    added = [argument for _, argument in workspace.function(frame).parameters.values()]
    if not added and len(used) == len(frame.function.parameters):
        workspace.replace(site, call.func, Name(name))
        return
    kept = {parameter: node for parameter, node in _arguments(frame).items() if parameter in used}
    arguments = (Name(name), *added, *map(Source, kept.values()))
    workspace.replace(
        site, call, Call(arguments, tuple(keyword.arg for keyword in call.keywords if keyword.arg in kept))
    )
