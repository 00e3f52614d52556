"""A kernel's grid in terms of its own parameters, as its launch sites compute it."""

import ast
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tileport.codegen.vocabulary import unique
from tileport.source.edits import Splice
from tileport.source.launches import LaunchSite, launches_elsewhere, possible_launches
from tileport.source.modules import Function
from tileport.source.nodes import called_name, child_blocks, dotted_parts

_MOST_NAMES_FOLLOWED = 4


class Doubt(Exception):
    """Why a kernel's blocks or its grid stay as they are."""


class UnreadGrid(Doubt):
    """The launch sites do not show how the grid is made."""


@dataclass(frozen=True)
class Factor:
    """`cdiv(size, block)`. A string is a parameter. The size is None if only the host knows it."""

    size: str | int | None
    block: str | int = 1

    def count(self, arguments: Mapping[str, Any]) -> int:
        size, block = (arguments.get(part) if isinstance(part, str) else part for part in (self.size, self.block))
        if not (isinstance(size, int) and isinstance(block, int) and block > 0):
            raise Doubt(f"its grid depends on `{self.size}`, which is no integer")
        return -(-size // block)

    def spelt(self, cdiv: str) -> str:
        return str(self.size) if self.block == 1 else f"{cdiv}({self.size}, {self.block})"


@dataclass(frozen=True)
class Grid:
    axes: tuple[tuple[Factor, ...], ...]  # each is a product

    @property
    def factors(self) -> list[Factor]:
        return [factor for axis in self.axes for factor in axis]

    @property
    def names(self) -> set[str]:
        return {part for factor in self.factors for part in (factor.size, factor.block) if isinstance(part, str)}

    def function(self, kernel: Function, axes: Collection[int]) -> str:
        """For a decorator: the size of these axes, and None for the others. `triton.cdiv` is slow on the host."""

        def spelt(factor: Factor, is_alone: bool) -> str:
            count = f"({factor.size} - 1) // {factor.block} + 1"
            if factor.size is None:  # `tuned` then asks the launch's own function for the size
                return f'"{factor.block}"'
            return str(factor.size) if factor.block == 1 else count if is_alone else f"({count})"

        known = Grid(tuple(axis if at in axes else () for at, axis in enumerate(self.axes)))
        products = (" * ".join(spelt(factor, len(axis) == 1) for factor in axis) or "1" for axis in known.axes)
        sizes = ", ".join(product if at in axes else "None" for at, product in enumerate(products))
        counted = (tuple(factor for factor in known.factors if factor.size is not None),)
        names = [parameter.arg for parameter in kernel.parameters]
        read = "".join(f"{name}, " for name in names if name in Grid(counted).names)
        return f"lambda {read}**{unique('_', {*names})}: [{sizes}]"

    def resized(self, grid: Sequence[int], old: Mapping[str, Any], new: Mapping[str, Any]) -> tuple[int, ...]:
        """The grid of a launch, had it other arguments. Raises Doubt if the launch does not have this kind of grid."""
        sizes = []
        for axis, size in zip((*self.axes, (), (), ()), grid, strict=False):
            known = [factor for factor in axis if factor.size is not None]
            before = math.prod(factor.count(old) for factor in known)
            if not before or size % before or (len(known) == len(axis) and size != before):
                raise Doubt("a recorded launch has a grid that none of its launch sites computes")
            if len(axis) == 1 and not known and isinstance(block := axis[0].block, str):
                sizes.append(-(-size * old[block] // new[block]))  # for the most that the size can be
            else:
                sizes.append(size // before * math.prod(factor.count(new) for factor in known))
        return tuple(sizes)


@dataclass
class SiteGrid:
    """One launch site's. `blocks` are the parameters that cut its work into programs."""

    site: LaunchSite
    blocks: Collection[str]
    read: set[str] = field(default_factory=set)  # from the argument of a grid function
    tangled: set[str] = field(default_factory=set)  # those that it uses in any other way than `cdiv(size, block)`
    stale: dict[str, list[ast.expr]] = field(default_factory=dict)  # where it reads a block from the host's variable

    def __post_init__(self) -> None:
        self._meta: str | None = None
        self._definition = definition = self.site.grid
        value: ast.AST | None = self._value(definition.id) if isinstance(definition, ast.Name) else definition
        match value:
            case (
                ast.Lambda(ast.arguments(args=[meta]), body)
                | ast.FunctionDef(args=ast.arguments(args=[meta]), body=[ast.Return(body)], decorator_list=[])
            ):
                self._meta, value = meta.arg, body
        if not isinstance(value, ast.Tuple | ast.List) or any(isinstance(axis, ast.Starred) for axis in value.elts):
            raise UnreadGrid(f"the grid at {self.site.location} is not written out")
        self._tuple = value
        axes = [tuple(one for one in self._factors(axis, 0) if one != Factor(1)) for axis in value.elts]
        while axes and not axes[-1]:
            axes.pop()
        self.grid = Grid(tuple(axes))

    def can_follow(self, block: str) -> bool:
        """Whether the grid follows the block that the kernel gets, or `following` can make it."""
        if block in self.tangled or block not in self.stale:
            return block not in self.tangled
        if self.site.module is not self.site.kernel.module:
            return False
        if self._meta is None and not self._reads_the_same_later():
            return False
        name = getattr(self._definition, "id", None)
        uses = (node for node in ast.walk(self.site.scopes[0]) if isinstance(node, ast.Name) and node.id == name)
        return name is None or (self.site.owner is not None and sum(isinstance(x.ctx, ast.Load) for x in uses) == 1)

    def following(self, blocks: Collection[str]) -> list[Splice]:
        """Edits after which the grid has the same value, and reads these blocks from the launch's arguments."""
        source, stale = self.site.module.source, [(b, node) for b in blocks for node in self.stale.get(b, ())]
        meta = self._meta or unique("meta", {getattr(node, "id", "") for node in ast.walk(self._tuple)})
        splices = [(*source.span(node), f'{meta}["{block}"]') for block, node in stale]
        if not splices or self._meta is not None:
            return splices
        (start, end), text = source.span(self._tuple), source.segment(self._tuple)
        if isinstance(self._definition, ast.Name):  # linters object to a lambda with a name
            name, owner = self._definition.id, self.site.owner
            statement = next(one for one in self.site.definitions(name) if getattr(one, "value", None) is self._tuple)
            indent, rest = source.line_prefix(statement), source.text[end : source.line_end(statement)]
            if owner and indent.isspace() and statement.lineno == self._tuple.lineno and not set(rest) & {";", ")"}:
                head = f"def {name}({meta}):\n{indent}{source.indent_unit(owner)}return "
                line, last = statement.lineno, statement.end_lineno or 0
                above, below = source.lines[line - 2].strip(), source.lines[last].strip()
                gap = "\n" * bool(above and above[0] != "#" and above[-1] != ":")
                after = source.line_end(statement)
                return [
                    (source.line_starts[line - 1], start, gap + indent + head),
                    *splices,
                    (after, after, "\n" * bool(below)),
                ]
        is_bare = ast.dump(ast.parse(f"f({text})")).count("Tuple") < ast.dump(self._tuple).count("Tuple")
        return [(start, start, f"lambda {meta}: " + "(" * is_bare), *splices, (end, end, ")" * is_bare)]

    def _reads_the_same_later(self) -> bool:
        """As a function, the grid would read its values at the launch."""
        call, nodes = self.site.call, list(ast.walk(self._tuple))
        if not isinstance(self._definition, ast.Name):
            return True
        statements = [node for node in ast.walk(self.site.scopes[0]) if isinstance(node, ast.stmt)]
        for block in (block for statement in statements for block in child_blocks(statement)):
            own = [at for at, one in enumerate(block) if getattr(one, "value", None) in (self._tuple, call)]
            if len(own) == 2:  # in one block, so no loop runs one of them without the other
                callees = {
                    x for one in nodes if isinstance(one, ast.Call) and _rounded_up(one) for x in (one, one.func)
                }
                is_plain = all(
                    one in callees for one in nodes if isinstance(one, ast.Call | ast.Attribute | ast.Subscript)
                )
                between = (x for one in block[own[0] + 1 : own[1]] for x in ast.walk(one))
                is_quiet = not any(
                    isinstance(one, ast.Call) or isinstance(getattr(one, "ctx", None), ast.Del) for one in between
                )
                return own[1] == own[0] + 1 or (is_plain and is_quiet and all(map(self._is_steady, nodes)))
        return False

    def _factors(self, node: ast.expr, depth: int) -> Iterator[Factor]:
        """`depth` counts the variables that led here."""
        if (whole := self._parameter(node)) is not None:
            self.tangled |= {whole} if isinstance(whole, str) else set()
            yield Factor(whole)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            yield from (*self._factors(node.left, depth), *self._factors(node.right, depth))
        elif (parts := _rounded_up(node)) and (block := self._parameter(parts[1])) is not None:
            size = self._parameter(parts[0])
            self._tangle(parts[0])
            if isinstance(block, str) and self._from_meta(parts[1]) is None:
                self.stale.setdefault(block, []).extend(parts[1:])
                self.tangled |= {block} if depth else set()
            yield Factor(size, block)
        elif isinstance(node, ast.Name) and depth < _MOST_NAMES_FOLLOWED and (value := self._value(node.id)):
            yield from self._factors(value, depth + 1) if isinstance(value, ast.expr) else [Factor(None)]
        else:
            self._tangle(node)
            yield Factor(None)

    def _tangle(self, root: ast.expr) -> None:
        nodes = [node for node in ast.walk(root) if isinstance(node, ast.expr)]
        if sum(getattr(node, "id", "") == self._meta for node in nodes) > sum(bool(self._from_meta(x)) for x in nodes):
            raise UnreadGrid(f"the grid at {self.site.location} passes its argument on")
        self.tangled |= {name for name in map(self._parameter, nodes) if isinstance(name, str)}

    def _from_meta(self, node: ast.expr) -> str | None:
        match node:
            case ast.Subscript(ast.Name(owner), ast.Constant(str(name))) if owner == self._meta:
                self.read.add(name)
                return name
        return None

    def _parameter(self, node: ast.expr) -> str | int | None:
        """The parameter that gets this value, or the literal that it is."""
        if isinstance(node, ast.Constant):
            return node.value if type(node.value) is int else None
        if name := self._from_meta(node):
            return name
        if not all(map(self._is_steady, ast.walk(node))):
            return None
        same = [name for name, argument in self.site.arguments.items() if ast.dump(argument) == ast.dump(node)]
        starred = [ast.dump(keyword.value) for keyword in self.site.call.keywords if keyword.arg is None]
        match node:
            case ast.Subscript(config, ast.Constant(str(name))) if ast.dump(config) in starred:
                same += [name] * any(parameter.arg == name for parameter in self.site.kernel.parameters)
        cutting = [name for name in same if name in self.blocks]
        return next(iter(cutting or same), None) if len(cutting) < 2 else None

    def _is_steady(self, node: ast.AST) -> bool:
        """A name has the same value here as at the launch."""
        if not isinstance(node, ast.Name):
            return True
        return not any(node.lineno <= one.lineno <= self.site.call.lineno for one in self.site.definitions(node.id))

    def _value(self, name: str) -> ast.expr | ast.FunctionDef | None:
        """What the name holds at the launch, if a statement on the way there says so."""
        call, definitions = self.site.call, self.site.definitions(name)
        last = max((one for one in definitions if one.lineno < call.lineno), key=lambda x: x.lineno, default=None)
        statements = (node for node in ast.walk(self.site.scopes[0]) if isinstance(node, ast.stmt))
        owners = [node for node in statements if node.lineno <= call.lineno <= (node.end_lineno or 0)]
        inner = (block for node in owners for block in child_blocks(node))
        blocks = [self.site.scopes[0].body, *inner]
        is_on_the_way = any(last in block and any(one in owners for one in block) for block in blocks)
        if not is_on_the_way or (definitions[1:] and any(isinstance(node, ast.For | ast.While) for node in owners)):
            return None
        match last:
            case ast.Assign([ast.Name()], value):
                return value
        return last if isinstance(last, ast.FunctionDef) else None


def _rounded_up(node: ast.expr) -> list[ast.expr] | None:
    """Of `cdiv(size, block)` or `(size + block - 1) // block`: the size, then each mention of the block."""
    match node:
        case ast.Call(args=[size, block], keywords=[]) if called_name(node) == "cdiv":
            return [size, block]
        case ast.BinOp(ast.BinOp(ast.BinOp(size, ast.Add(), again), ast.Sub(), ast.Constant(1)), ast.FloorDiv(), block):
            return [size, block, again] if ast.dump(again) == ast.dump(block) else None
    return None


def site_grids(kernel: Function, blocks: Collection[str] = ()) -> list[SiteGrid]:
    """Of every launch in the library, which all have one kind of grid. Raises Doubt."""
    sites = [*possible_launches(kernel), *launches_elsewhere(kernel)]
    lambdas = (node for site in sites for node in ast.walk(site.scopes[0]) if isinstance(node, ast.Lambda))
    deferred = {site.call for site in sites}.intersection(node for one in lambdas for node in ast.walk(one))
    for site in sites:
        statements = (node for node in ast.walk(site.scopes[0]) if isinstance(node, ast.Expr))
        if site.is_wrapped or not (site.call in deferred or any(one.value is site.call for one in statements)):
            raise Doubt(f"the launch at {site.location} is wrapped, or keeps the compiled kernel")
    for method in (node for node in ast.walk(kernel.module.source.tree) if isinstance(node, ast.Attribute)):
        if method.attr in ("run", "warmup") and (dotted_parts(method.value) or [""])[-1] == kernel.launch_name:
            raise Doubt(f"line {method.lineno} may keep the compiled kernel")
    if deferred:  # as for a benchmark
        raise UnreadGrid("it is launched in a lambda, where its names may hold other values")
    named = {site.name for site in sites}
    for node in ast.walk(kernel.module.source.tree):
        is_use = isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load) and node not in named
        if is_use and kernel.launch_name in (getattr(node, "id", ""), getattr(node, "attr", "")):
            raise UnreadGrid(f"line {getattr(node, 'lineno', 0)} uses it otherwise than as `kernel[grid](...)`")
    grids = [SiteGrid(site, blocks) for site in sites]
    if len({one.grid for one in grids}) != 1:
        raise UnreadGrid("its launch sites compute different grids" if grids else "no launch site of it was found")
    return grids
