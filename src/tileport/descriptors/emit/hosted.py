"""Descriptors that the host builds: the kernel's parameters for them, and the function that lays them out."""

import ast
import functools
import json
from dataclasses import dataclass, field

from tileport.codegen.code import Binding, Code, call, conditional, infix, listed
from tileport.codegen.host_printer import Printer
from tileport.codegen.workspace import Vocabulary, Workspace
from tileport.descriptors.emit.launch_check import host_function
from tileport.descriptors.lower.pruning import pruning_guards
from tileport.descriptors.plan.model import AccessPlan, Form
from tileport.ir.atoms import Guards, is_const, on_host
from tileport.ir.poly import Poly
from tileport.source.edits import Splice
from tileport.source.files import Located, SourceFile
from tileport.source.layout import LINE_WIDTH

_HOST = Printer()


@dataclass
class _Parameter:
    name: str
    tensor: str
    value: Code  # on the host
    is_flag: bool
    compiled_under: list[Guards] = field(default_factory=list)
    may_be_unused: bool = False  # by a whole launch, though it is compiled


class HostParameters:
    """They follow the original's parameters, and each launch fills them in."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._parameters: dict[str, _Parameter] = {}  # by the text of the value

    def __bool__(self) -> bool:
        return bool(self._parameters)

    def descriptor(self, plan: AccessPlan, wanted: str) -> str:
        return self._add(plan, wanted, _layout(plan, self._workspace.vocabulary), is_flag=False)

    def has_tail(self, plan: AccessPlan, wanted: str) -> str:
        """A constexpr that is false where the rows end on a 16-byte boundary."""
        assert plan.dimensions[-1].extent is not None
        width, tensor = _HOST.poly(plan.dimensions[-1].extent), plan.tile.base
        return self._add(plan, wanted, call(self._workspace.vocabulary.use("_has_tail"), tensor, width), is_flag=True)

    def declarations(self) -> list[str]:
        flag = f": {self._workspace.vocabulary.tl}.constexpr = None"
        return [parameter.name + (flag if parameter.is_flag else "=None") for parameter in self._parameters.values()]

    def describer(self, name: str) -> str:
        """The text of the host function that gives their values."""
        entries = [f'        "{p.name}": {self._guarded(p)},' for p in self._parameters.values()]
        return host_function(self._workspace.trace, name, ["    return {", *entries, "    }"])

    def _add(self, plan: AccessPlan, wanted: str, value: Code, is_flag: bool) -> str:
        trace = self._workspace.trace
        if value.text not in self._parameters:
            name = self._workspace.fresh(trace.kernel, wanted)
            self._parameters[value.text] = _Parameter(name, plan.tile.base, value, is_flag)
        parameter, pruning = self._parameters[value.text], pruning_guards(trace, plan.tile.variant)
        parameter.compiled_under.append(pruning)
        others = (guard.condition for guard in plan.tile.variant.guards if guard not in pruning)
        parameter.may_be_unused |= any(on_host(condition) or is_const(condition) for condition in others)
        return parameter.name

    def _guarded(self, parameter: _Parameter) -> Code:
        """Code that Triton compiles needs a descriptor, even if it never runs and so was not checked."""
        value, tests = parameter.value, [test for test in [_any_of(parameter.compiled_under)] if test is not None]
        if parameter.may_be_unused:
            value = value if parameter.is_flag else call(self._workspace.vocabulary.use("_perhaps_unused"), value)
            tests.append(Code(f"{parameter.tensor} is not None", Binding.COMPARISON))
        tests = list(dict.fromkeys(tests))
        return (
            conditional(functools.reduce(lambda a, b: infix(a, "and", b), tests), value, Code("None"))
            if tests
            else value
        )


def added_parameters(source: SourceFile, function: ast.FunctionDef, declarations: list[str]) -> Splice:
    """After the last parameter: each on a line of its own if that ends its line."""
    arguments = function.args
    parts: list[Located] = [*arguments.args, *arguments.defaults, *arguments.kwonlyargs]
    parts += filter(None, arguments.kw_defaults)
    end = max(source.span(part)[1] for part in parts)
    line_start, line_end = source.text.rfind("\n", 0, end) + 1, source.text.index("\n", end)
    line, rest = source.text[line_start:line_end], source.text[end:line_end]
    indent = line[: len(line) - len(line.lstrip())]
    if rest.partition("#")[0].strip() == ",":
        return line_end, line_end, "".join(f"\n{indent}{declaration}," for declaration in declarations)
    if line.lstrip().startswith("def "):
        indent = " " * (line.index("(") + 1)
    text, width = "", end - line_start
    for declaration in declarations:
        fits = width + len(declaration) + 4 <= LINE_WIDTH
        text += f", {declaration}" if fits else f",\n{indent}{declaration}"
        width = (width + 2 if fits else len(indent)) + len(declaration)
    return end, end, text


def _layout(plan: AccessPlan, vocabulary: Vocabulary) -> Code:
    def sizes(polys: list[Poly | None]) -> str:
        return listed(vocabulary.use("_UNBOUNDED") if poly is None else _HOST.poly(poly) for poly in polys)

    dimensions, tensor = plan.dimensions, plan.tile.base
    arguments = [json.dumps(tensor, ensure_ascii=False), tensor]
    if dimensions:
        shape, strides, block = zip(*((d.extent, d.stride, d.block) for d in dimensions), strict=True)
        arguments += [sizes(list(shape)), sizes(list(strides)), sizes(list(block))]
    if plan.form is Form.SCALAR and not plan.access.writes:
        layout = call(vocabulary.use("_scalar_layout"), *arguments)
    elif plan.form in (Form.SCALAR, Form.COLUMN):
        layout = call(vocabulary.use("_window_layout"), *arguments)
    else:
        layout = call(vocabulary.use("_Layout"), *arguments, *['padding="nan"'] * plan.tile.pads_with_nan)
    if plan.stores_bits:
        return call(vocabulary.use("_in_words"), layout)
    return call(vocabulary.use("_rounded_up"), layout) if plan.blends else layout


def _any_of(cases: list[Guards]) -> Code | None:
    """None if one of them always holds."""
    cases = list(dict.fromkeys(cases))
    # What is used both with and without a condition is used whatever it is.
    for case in cases:
        for guard in case if len(cases) < 64 else ():
            flipped = {other.negated() if other == guard else other for other in case}
            merged = tuple(other for other in case if other != guard)
            if merged not in cases and any(set(other) == flipped for other in cases):
                cases.append(merged)
    cases = [case for case in cases if not any(set(other) < set(case) for other in cases)]
    return None if () in cases else functools.reduce(lambda a, b: infix(a, "or", b), map(_HOST.guards, cases))
