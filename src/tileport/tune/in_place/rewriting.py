"""Writes a design and its settings over a kernel, in the text of its module."""

import ast
import functools
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tileport.codegen.vocabulary import unique
from tileport.descriptors.plan.mixtures import tensors_of
from tileport.descriptors.plan.model import Options
from tileport.port.driver import Port, port_kernel
from tileport.port.library_support import MODULE as SWITCH_MODULE
from tileport.port.library_support import LibrarySupport
from tileport.port.policy import Accesses, Placement, Policy
from tileport.port.switching import Switched
from tileport.source.edits import Splice, spliced
from tileport.source.kernels import jit_functions, qualified_name
from tileport.source.layout import LINE_WIDTH
from tileport.source.modules import Function
from tileport.support import support_templates
from tileport.tune.in_place.decorators import Decorators
from tileport.tune.in_place.grids import Doubt, Grid, site_grids
from tileport.tune.in_place.search import TILE_LOOPS
from tileport.tune.in_place.tile_loop import with_tile_loop
from tileport.tune.layouts import Contiguous, corrected_strides
from tileport.tune.space import Design

MODULE = "_tuning"
OWN_SWITCH = "its switch"  # stands for the tensors of a kernel that `migrate --to both` has given one
_REMEMBERED = 256  # kinds of launch, of which a server may make any number


@dataclass(frozen=True)
class Edit:
    """All that is written for one kernel."""

    chip: str
    design: Design
    grid: Grid | None = None
    cases: tuple[tuple[Mapping[str, Any], Mapping[str, Any]], ...] = ()  # what a launch has, and what it then gets
    cutting: frozenset[str] = frozenset()  # the blocks that a program's number steps by
    regridded: frozenset[str] = frozenset()  # those of them that a case changes
    has_sites: bool = False  # whose grids were read
    contiguous: Contiguous = ()


@dataclass(frozen=True)
class Rewritten:
    """A kernel's edit, made in a copy of its module. Those of several kernels are merged, so each stays as verified."""

    original: Function
    new: Function
    at_sites: list[Splice]  # in the original's text

    def forms(self, design: Design) -> dict[str, Placement]:
        """Where the host cannot describe a tensor, it has device descriptors whatever was asked for."""
        switch = Decorators(self.new).switch
        layouts = (
            node for word in (switch.keywords if switch else ()) if word.arg == "host" for node in ast.walk(word)
        )
        hosted = {getattr(key, "value", "") for node in layouts if isinstance(node, ast.Dict) for key in node.keys}
        on_device = [name for name in design.tensors(Placement.HOST) if name not in hosted]
        return dict(design.moving(dict.fromkeys(on_device, Placement.DEVICE)).placements)

    def imports(self, support: str) -> dict[str, str]:
        return LibrarySupport(self.new.module, support).imported()


def rewritten(original: Function, edit: Edit) -> Rewritten:
    """Raises Doubt."""
    kernel, at_sites = original, []
    for site in site_grids(original, edit.cutting) if edit.regridded and edit.has_sites else []:
        if not all(block in site.grid.names and site.can_follow(block) for block in edit.regridded):
            raise Doubt("a launch site's grid would not follow its blocks")
        at_sites += site.following(edit.regridded)
    if edit.design.has_descriptors:
        kernel = _with_switch(kernel, edit.design.placements, edit.chip, edit.contiguous)
    if edit.design.has_descriptors and not Decorators(kernel).is_remembered:
        kernel, (decorator,) = _importing(kernel, "remembered")
        switch = Decorators(kernel).switch
        assert switch is not None
        kernel = _decorated(kernel, switch, [f"@{decorator}(launches={_REMEMBERED})"])
    if edit.design.tile_loop:
        assert edit.grid is not None
        kernel, (flag, decorator) = _importing(kernel, "PERSISTENT", "persistent")
        kernel = _in(kernel, with_tile_loop(kernel, edit.grid, flag, flattens=edit.design.tile_loop == TILE_LOOPS[1]))
        kernel = _decorated(kernel, Decorators(kernel).innermost, _persistent(kernel, decorator, edit.grid))
    if edit.cases:
        kernel, (decorator,) = _importing(kernel, "tuned")
        kernel = _decorated(kernel, Decorators(kernel).below_tuned, _tuned(kernel, decorator, edit))
    return Rewritten(original, kernel, at_sites)


def merged(kernels: Sequence[Rewritten]) -> str:
    """The text of their module."""
    splices = [splice for one in kernels for splice in one.at_sites]
    for one in kernels:
        start, end = _extent(one.new)
        splices.append((*_extent(one.original), one.new.module.source.text[start:end]))
    module = kernels[0].original.module
    module = module.with_text(spliced(module.source.text, splices))
    for support in (MODULE, SWITCH_MODULE):  # a new import goes above its like
        # Two kernels may know one name by two aliases, so each is given as it is to be written.
        pairs = (pair for one in kernels for pair in one.imports(support).items())
        if names := [name if name == here else f"{name} as {here}" for name, here in pairs]:
            imports = LibrarySupport(module, support).importing({name: name for name in names})
            module = module.with_text(spliced(module.source.text, imports))
    return module.source.text


def recorded_layouts(kernel: Function, chip: str, arguments: Mapping[str, Any]) -> Contiguous:
    return () if Decorators(kernel).switch else corrected_strides(_ported(kernel, {}, chip, ())[0].plan, arguments)


def switchable_tensors(kernel: Function, chip: str, contiguous: Contiguous) -> tuple[list[str], set[str]]:
    """Those that `migrate --to both` would give descriptors, and the ones among them that are stored to."""
    if Decorators(kernel).switch:
        return [OWN_SWITCH], set()
    port, _ = _ported(kernel, {}, chip, contiguous)
    if port.refusals or port.plan is None:
        return [], set()
    accesses, trace = [one.access for one in port.plan.accesses], port.plan.trace
    behind = [(one, str(name)) for one in accesses for name in tensors_of(trace, one.arguments["pointer"]) or ()]
    chosen = {name for _, name in behind}
    return [name for name in port.tensors if name in chosen], {name for access, name in behind if access.writes}


def pointer_arm(kernel: Function) -> Function:
    """For the analysis alone, which cannot read descriptors: the kernel with its switch off."""
    flag = LibrarySupport(kernel.module).imported().get("USE_DESCRIPTORS")

    class Off(ast.NodeTransformer):
        def visit_If(self, node: ast.If) -> Any:
            self.generic_visit(node)
            return (node.orelse or ast.copy_location(ast.Pass(), node)) if ast.unparse(node.test) == flag else node

    copy = _in(kernel, kernel.module.source.text)
    Off().visit(copy.node)
    return copy


def standalone(kernel: Rewritten, remark: object = "") -> str:
    """A module with only this kernel, among the globals of its own. A copy of all of that would register its
    operators twice. Triton compiles a kernel anew at another line, so the `remark` comes last.
    """
    source, (start, end) = kernel.new.module.source, _extent(kernel.new)
    futures = (one for one in source.tree.body if isinstance(one, ast.ImportFrom) and one.module == "__future__")
    lines = [
        *map(ast.unparse, futures),
        "from tileport.harness.loading import load_kernel",
        f"_own = load_kernel({source.real_path!a}, {qualified_name(kernel.original)!a}).function.fn.__globals__",
        "globals().update({name: value for name, value in _own.items() if not name.startswith('__')})",
    ]
    for support, ours in ((SWITCH_MODULE, "switch"), (MODULE, "tuning")):
        names = (item for item in kernel.imports(support).items() if item[0] not in support_templates())
        lines.append("; ".join(f"from tileport.support.{ours} import {name} as {here}" for name, here in names))
    lines += ["if True:"] * bool(source.line_prefix(kernel.new.node))
    return "\n".join([*lines, source.text[start:end], f"# {remark!a}", ""])


def _extent(kernel: Function) -> tuple[int, int]:
    source = kernel.module.source
    return source.line_starts[source.decorator_line(kernel.node.decorator_list[0]) - 1], source.line_end(kernel.node)


def _in(kernel: Function, text: str) -> Function:
    """The same kernel in another text of its file."""
    old, new = (
        [one for one in jit_functions(module) if one.name == kernel.name]
        for module in (kernel.module, kernel.module.with_text(text))
    )
    return new[old.index(kernel)]


def _spliced(kernel: Function, splices: Sequence[Splice]) -> Function:
    return _in(kernel, spliced(kernel.module.source.text, splices))


def _ported(
    kernel: Function, placements: Mapping[str, Placement], chip: str, contiguous: Contiguous
) -> tuple[Port, Switched]:
    output = Switched(kernel.module, [kernel], [chip])
    options = Options(switched=True, contiguous=contiguous)
    policy = Policy(options, placements, Accesses.PLAIN_TILES, falls_back=True, output=output)
    return port_kernel(kernel, policy), output


@functools.lru_cache(maxsize=32)  # one port serves with and without a loop, and again for the finished text
def _with_switch(
    kernel: Function, placements: tuple[tuple[str, Placement], ...], chip: str, contiguous: Contiguous
) -> Function:
    if (decorators := Decorators(kernel)).switch:
        if decorators.chips is None or not decorators.chips.elts:
            raise Doubt("the chips of its switch are not written out")
        end = kernel.module.source.span(decorators.chips.elts[-1])[1]
        return _spliced(kernel, [(end, end, f', "{chip}"')])
    left = dict.fromkeys((parameter.arg for parameter in kernel.parameters), Placement.POINTER)
    port, output = _ported(kernel, left | dict(placements), chip, contiguous)
    if not port.text:
        reasons = (*port.refusals, *port.fallbacks.values())
        raise Doubt(next((f"{one.rule.code} {one.message}" for one in reasons), "no access of it takes a descriptor"))
    return _in(kernel, output.text())


def _importing(kernel: Function, *names: str) -> tuple[Function, list[str]]:
    """And what the module calls them."""
    support, module = LibrarySupport(kernel.module, MODULE), kernel.module
    used = {getattr(node, "id", None) or getattr(node, "arg", "") for node in ast.walk(module.source.tree)}
    taken = {*map(str, used), *module.bindings, *(name for name in names if module.resolve([name]))}
    known = {name: unique(name, taken) for name in names} | support.imported()
    return _spliced(kernel, support.importing(known)), [known[name] for name in names]


def _decorated(kernel: Function, below: ast.expr, lines: Sequence[str]) -> Function:
    source = kernel.module.source
    at, indent = source.line_starts[source.decorator_line(below) - 1], source.line_prefix(kernel.node)
    return _spliced(kernel, [(at, at, "".join(f"{indent}{line}\n" for line in lines))])


def _persistent(kernel: Function, decorator: str, grid: Grid) -> list[str]:
    unit = kernel.module.source.indent_unit(kernel.node)
    return _ending_with(f"@{decorator}(grid=", grid.function(kernel, range(3)), unit)


def _ending_with(opening: str, function: str, unit: str) -> list[str]:
    head, _, sizes = function.partition("[")
    whole = f"{opening}{function})"
    return [whole] if len(whole) <= LINE_WIDTH - 4 else [f"{opening}{head}[", unit + sizes[:-1], "])"]


def _tuned(kernel: Function, decorator: str, edit: Edit) -> list[str]:
    unit = kernel.module.source.indent_unit(kernel.node)
    lines = [f'@{decorator}(on="{edit.chip}", cases=[']
    for when, setting in edit.cases:
        lines += [*_dictionary(when, f"{unit}(", ","), *_dictionary(setting, f"{unit} ", "),")]
    if not edit.regridded:
        return [*lines, "])"]
    assert edit.grid is not None
    own = ((at, axis) for at, axis in enumerate(edit.grid.axes) if edit.regridded & {one.block for one in axis})
    function = edit.grid.function(kernel, [at for at, _ in own])
    return [*lines, *_ending_with("], grid=", function, unit)]


def _dictionary(values: Mapping[str, Any], before: str, after: str) -> list[str]:
    def spelt(value: Any) -> str:
        if value is ...:
            return "..."
        return json.dumps(value) if isinstance(value, str) and value.isascii() else ascii(value)

    lines, indent = [before + "{"], re.sub(r"\S", " ", before) + " "
    for item in (f"{spelt(name)}: {spelt(value)}," for name, value in values.items()):
        if len(f"{lines[-1]} {item}}}{after}".expandtabs(4)) > LINE_WIDTH - 4:
            lines.append(indent + item)
        else:
            lines[-1] += " " * (not lines[-1].endswith("{")) + item
    return [*lines[:-1], lines[-1].removesuffix(",") + "}" + after]
