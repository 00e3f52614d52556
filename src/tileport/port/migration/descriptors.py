"""The first half of `--to descriptors`: the accesses that can, move to descriptors. Block pointers serve the rest."""

import ast
import builtins
from dataclasses import dataclass

from tileport.analysis.statements import trace_kernel
from tileport.codegen.dead_code import remove_dead_code
from tileport.codegen.standalone import global_reads
from tileport.codegen.workspace import Vocabulary, Workspace
from tileport.descriptors.emit.hosted import HostParameters, added_parameters
from tileport.descriptors.emit.launch_check import describe, requirements_of
from tileport.descriptors.emit.module import before_launch
from tileport.descriptors.lower.kernel import apply_plan
from tileport.descriptors.plan.mixtures import tensors_of
from tileport.descriptors.plan.model import KernelPlan, Options
from tileport.diagnostics.messages import Diagnostic, Refusal, as_refusal
from tileport.diagnostics.rules import migration, unsupported
from tileport.ir.trace import Evaluated, Trace
from tileport.pointers.rewriting import Rewrite
from tileport.port.migration.choosing import Fallbacks, is_block_pointer, plan_mixture
from tileport.port.migration.results import FileResult, KernelResult
from tileport.port.migration.texts import function_splice, spliced
from tileport.source.edits import Splice
from tileport.source.files import Location, SourceFile
from tileport.source.kernels import calls, find_kernels
from tileport.source.modules import Function, Module
from tileport.support import support_code


@dataclass(frozen=True)
class _Port:
    plan: KernelPlan
    text: str  # from its `def`
    hosted: HostParameters


def with_descriptors(
    module: Module, rewrite: Rewrite, result: FileResult, called: frozenset[str], host: bool
) -> SourceFile:
    """`rewrite` says which functions could be moved to pointers. The reasons and requirements go into `result`."""
    source = module.source
    functions = [function for function in rewrite.texts if function.module is module]
    if not functions:
        return source
    vocabulary = Vocabulary(functions)
    launched = [kernel for kernel in find_kernels(module) if kernel.name not in called]
    reports = {kernel.location.line: kernel for kernel in result.kernels}
    splices: list[Splice] = []
    for function in functions:
        report, accesses = reports[function.node.lineno], rewrite.accesses[function]
        support = dict(vocabulary.support)
        try:
            _require_plain_kernel(function, launched)
            port = _port(function, Options(host=host), vocabulary, report, accesses)
            own = _splices(function, port, vocabulary) if port else []
        except Exception as error:  # pointers are always right
            refusal, own = as_refusal(error), []
            report.fallbacks = [Diagnostic(refusal.rule, place, refusal.message) for place in accesses]
            report.descriptor_accesses, report.requires = 0, []
        splices += own
        vocabulary.support = vocabulary.support if own else support
    if splices:
        splices.sort()
        start, end, text = splices[0]
        splices[0] = start, end, _preamble(module, vocabulary) + text
    return SourceFile(source.path, spliced(source.text, splices), source.encoding, source.newline)


def _require_plain_kernel(function: Function, launched: list[Function]) -> None:
    if function not in launched:
        raise Refusal(migration.IN_A_HELPER, f"`{function.name}` may be called by another kernel")
    if function.node not in function.module.source.tree.body:
        raise Refusal(unsupported.NOT_STANDALONE, "its launch check needs a kernel at the top level of its file")


def _port(
    function: Function, options: Options, vocabulary: Vocabulary, report: KernelResult, accesses: list[Location]
) -> _Port | None:
    trace, port = trace_kernel(function), None
    fallbacks: Fallbacks = {}
    support = dict(vocabulary.support)
    while port is None and (plan := plan_mixture(trace, fallbacks, options)).accesses:
        try:
            port = _rewritten(plan, vocabulary)
        except Refusal as refusal:  # try again without the access at fault
            blamed = [variant.access for variant in plan.accesses if variant.access.location == refusal.location]
            if not blamed:
                raise
            fallbacks[blamed[0]] = Diagnostic(refusal.rule, blamed[0].location, refusal.message)
            vocabulary.support = dict(support)
    moved = {variant.access.location for variant in port.plan.accesses} if port else set()
    reasons = {diagnostic.location: diagnostic for diagnostic in fallbacks.values()}
    unseen = "the analysis does not reach it, or does not know its tile"
    report.fallbacks = [
        reasons.get(place) or Diagnostic(unsupported.UNKNOWN_ADDRESS, place, unseen)
        for place in accesses
        if place not in moved
    ]
    report.descriptor_accesses = len(moved)
    report.requires = describe(requirements_of(port.plan)) if port else []
    return port


def _rewritten(plan: KernelPlan, vocabulary: Vocabulary) -> _Port:
    trace, function = plan.trace, plan.trace.kernel.function
    queries = trace.type_queries
    workspace = Workspace(trace, vocabulary)
    trace.unreachable, trace.type_queries = [], _queries_of_moved_pointers(trace, plan)
    try:
        hosted = apply_plan(workspace, plan)
    finally:
        trace.type_queries = queries
    if set(workspace.frames) != {trace.kernel}:
        raise Refusal(migration.IN_A_HELPER, "its descriptor needs a value from inside a helper")
    editor = workspace.edits(trace.kernel).editor
    if hosted:
        editor.replace_span(*added_parameters(function.module.source, function.node, hosted.declarations()))
    text = editor.render(function.node)
    # Whatever is not Triton's own may have an effect.
    effectful = {
        getattr(call.func, "attr", getattr(call.func, "id", ""))
        for call in calls(function.node)
        if any(isinstance(meaning, Function) for meaning in function.module.resolve_node(call.func))
    }
    return _Port(plan, remove_dead_code(text, function.node, effectful).text, hosted)


def _queries_of_moved_pointers(trace: Trace, plan: KernelPlan) -> list[Evaluated]:
    moved = [tensors_of(trace, variant.access.arguments["pointer"]) for variant in plan.accesses]
    return [
        query
        for query in trace.type_queries
        if query.point.frame is trace.kernel
        and is_block_pointer(query.value)
        and tensors_of(trace, query.value) in moved
    ]


def _splices(function: Function, port: _Port, vocabulary: Vocabulary) -> list[Splice]:
    source, node = function.module.source, function.node
    assert function.jit_decorator is not None
    name = function.name.lstrip("_").removesuffix("_kernel")
    call, host_functions = before_launch(port.plan, port.hosted, name, vocabulary)
    _require_builtins(function.module, [*host_functions, *support_code(vocabulary)])
    decorator, above = f"@{call}\n", "".join(f"{text}\n\n\n" for text in host_functions)
    top, jit = _start_of_definition(source, node), _line_of_decorator(source, function.jit_decorator)
    top, jit = source.line_starts[top - 1], source.line_starts[jit - 1]
    inserted = [(top, top, above + decorator)] if top == jit else [(top, top, above), (jit, jit, decorator)]
    return [*inserted, function_splice(function, port.text)]


def _require_builtins(module: Module, new_code: list[str]) -> None:
    for name in sorted(global_reads("\n".join(new_code)) & vars(builtins).keys()):
        if name in module.bindings or module.resolve([name]):
            raise Refusal(unsupported.NOT_STANDALONE, f"its module redefines `{name}`, which the launch check needs")


def _line_of_decorator(source: SourceFile, decorator: ast.expr) -> int:
    return next(line for line in range(decorator.lineno, 0, -1) if source.lines[line - 1].startswith("@"))


def _start_of_definition(source: SourceFile, node: ast.FunctionDef) -> int:
    """With its decorators and the comments that lead up to it."""
    line, position = _line_of_decorator(source, node.decorator_list[0]), source.tree.body.index(node)
    floor = source.tree.body[position - 1].end_lineno or 0 if position else line
    while line - 1 > floor and source.lines[line - 2].startswith("#"):
        line -= 1
    return line


def _preamble(module: Module, vocabulary: Vocabulary) -> str:
    aliases = ((vocabulary.triton, "triton"), (vocabulary.tl, "triton.language"))
    imports = [
        f"import {package}" + f" as {alias}" * (alias != package)
        for alias, package in aliases
        if alias not in module.bindings
    ]
    return "".join(f"{part}\n\n\n" for part in ["\n".join(imports), *support_code(vocabulary)] if part)
