"""What a kernel does with each of its parameters, which is all there is to go on when no launch gives their types."""

import ast
import functools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

import triton

_DESCRIPTOR_LOADS = ("load", "gather", "load_tensor_descriptor")
_MAKERS = ("make_tensor_descriptor", "make_block_ptr")
_KEEP_AN_ADDRESS = (*_MAKERS, "advance", "multiple_of", "max_contiguous", "max_constancy", "cast", "broadcast_to")


@dataclass
class Use:
    pointer: bool = False
    points_to_indices: bool = False  # what is loaded through it ends up in an address
    index: bool = False
    unit_stride: bool = False
    condition: bool = False
    dtype: bool = False
    text: str = ""  # a string that it is compared with
    descriptor_rank: int = 0
    gathers: bool = False

    def include(self, other: "Use") -> None:
        for item in fields(self):
            setattr(self, item.name, getattr(self, item.name) or getattr(other, item.name))


@dataclass
class Summary:
    uses: dict[str, Use]
    returns_loads_of: set[str] = field(default_factory=set)
    returns_address_of: set[str] = field(default_factory=set)


@functools.cache
def summarise(function: Any) -> Summary:
    return _Reader(function).read()


class _Reader:
    """Reads a function without regard to the order of its statements: a name stands for all that it is assigned."""

    def __init__(self, function: Any) -> None:
        self._function, self._tree = function, function.parse().body[0]
        self._uses = {name: Use() for name in function.arg_names}
        self._nodes = [node for statement in self._tree.body for node in ast.walk(statement)]
        self._assigned: dict[str, list[ast.expr]] = defaultdict(list)
        for node in self._nodes:
            if isinstance(node, ast.Assign):
                for target in node.targets:
                    self._assign(target, node.value)
            elif isinstance(node, ast.AnnAssign) and node.value:
                self._assign(node.target, node.value)
            elif isinstance(node, ast.AugAssign):
                self._assign(node.target, ast.BinOp(node.target, node.op, node.value))
        products = (n for n in self._nodes if isinstance(n, ast.BinOp) and not isinstance(n.op, (ast.Add, ast.Sub)))
        self._numbers = {side.id for n in products for side in (n.left, n.right) if isinstance(side, ast.Name)}

    def read(self) -> Summary:
        summary = Summary(self._uses)
        for node in self._nodes:
            if isinstance(node, ast.Call):
                self._read_call(node)
            elif isinstance(node, (ast.If, ast.IfExp)):
                self._read_condition(node.test)
            elif isinstance(node, ast.Compare) and isinstance(other := node.comparators[0], ast.Constant):
                if isinstance(other.value, str):
                    self._mark(node.left, Use(text=other.value))
            elif isinstance(node, ast.Return) and node.value:
                summary.returns_loads_of |= self._flows(node.value, set())[1]
                summary.returns_address_of |= self._bases(node.value, frozenset())
        return summary

    def _assign(self, target: ast.expr, value: ast.expr) -> None:
        if isinstance(target, ast.Name):
            self._assigned[target.id].append(value)
        elif isinstance(target, ast.Tuple):
            paired = isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts)
            for at, item in enumerate(target.elts):
                self._assign(item, value.elts[at] if paired and isinstance(value, ast.Tuple) else value)

    def _read_condition(self, test: ast.expr) -> None:
        if isinstance(test, (ast.BoolOp, ast.UnaryOp)):
            for part in test.values if isinstance(test, ast.BoolOp) else [test.operand]:
                self._read_condition(part)
        else:
            self._mark(test, Use(condition=True))

    def _read_call(self, call: ast.Call) -> None:
        name, receiver, args = self._dissect(call)
        keywords = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        if helper := self._helper(call):
            for parameter, value in _passed(helper, call):
                self._mark(value, summarise(helper).uses[parameter])
        elif name in _MAKERS:
            given = {**dict(zip(("base", "shape", "strides", "offsets"), args, strict=False)), **keywords}
            for key, value in given.items():
                self._mark(value, Use(pointer=key == "base", index=True))
            if name == _MAKERS[0] and (strides := self._items(given.get("strides"))):
                self._mark(strides[-1], Use(unit_stride=True))
        elif name in ("load", "store", "gather", "scatter") or name.startswith("atomic_"):
            if receiver is not None:
                self._read_descriptor_access(name, receiver, [*args, *keywords.values()])
            elif name != "gather" and (address := args[0] if args else keywords.get("pointer")):
                self._mark(address, Use(pointer=True, index=True))
        elif name in ("range", "static_range", "advance"):
            for value in args:
                self._mark(value, Use(index=True))
        elif name == "static_assert" and args:
            for test in (node for node in ast.walk(args[0]) if isinstance(node, ast.Compare)):
                if isinstance(test.ops[0], ast.Eq) and ast.unparse(test.comparators[0]) == "1":
                    self._mark(test.left, Use(unit_stride=True))
        dtypes = {"to": args[:1], "cast": args[-1:], "zeros": args[1:2], "full": args[2:3]}.get(name, [])
        for value in filter(None, [*dtypes, keywords.get("dtype"), keywords.get("out_dtype")]):
            self._mark(value, Use(dtype=True))

    def _read_descriptor_access(self, name: str, descriptor: ast.expr, args: list[ast.expr]) -> None:
        gathers = name in ("gather", "scatter")
        offsets = args[-2:] if gathers else args[:1]
        for value in offsets:
            self._mark(value, Use(index=True))
        rank = len(self._items(offsets[0])) if offsets and not gathers else 0
        self._mark(descriptor, Use(descriptor_rank=rank or 2, gathers=gathers))

    def _mark(self, value: ast.expr, use: Use) -> None:
        for name in self._aliases(value, frozenset()):
            self._uses[name].include(use)
        for name in self._bases(value, frozenset()) if use.pointer or use.points_to_indices else ():
            self._uses[name].include(Use(pointer=use.pointer, points_to_indices=use.points_to_indices))
        if use.index:
            parameters, loaded = self._flows(value, set())
            for name in parameters:
                self._uses[name].index = True
            for name in loaded:
                self._uses[name].points_to_indices = True

    def _aliases(self, value: ast.expr, seen: frozenset[str]) -> set[str]:
        """The parameters that a value may simply be."""
        if isinstance(value, ast.IfExp):
            return self._aliases(value.body, seen) | self._aliases(value.orelse, seen)
        if not isinstance(value, ast.Name) or value.id in seen:
            return set()
        others = (self._aliases(item, seen | {value.id}) for item in self._assigned[value.id])
        return ({value.id} & self._uses.keys()).union(*others)

    def _bases(self, value: ast.expr, seen: frozenset[str]) -> set[str]:
        """The parameters that an address, or a descriptor, may start from."""
        parts: list[ast.expr] = []
        if isinstance(value, ast.Name) and value.id not in seen and value.id not in self._numbers:
            others = (self._bases(item, seen | {value.id}) for item in self._assigned[value.id])
            return ({value.id} & self._uses.keys()).union(*others)
        if isinstance(value, ast.BinOp) and isinstance(value.op, (ast.Add, ast.Sub)):
            left = self._bases(value.left, seen)
            if isinstance(value.op, ast.Sub) or (isinstance(value.left, ast.Name) and value.left.id in seen):
                return left
            right = self._bases(value.right, seen)
            return right if not left or (any(map(is_named_pointer, right)) > any(map(is_named_pointer, left))) else left
        if isinstance(value, ast.Subscript):
            parts = [value.value]
        elif isinstance(value, ast.IfExp):
            parts = [value.body, value.orelse]
        elif isinstance(value, ast.Call):
            name, receiver, args = self._dissect(value)
            if helper := self._helper(value):
                parts = [item for key, item in _passed(helper, value) if key in summarise(helper).returns_address_of]
            elif name in ("to", *_KEEP_AN_ADDRESS):
                parts = [receiver] if receiver else args[:1] or [k.value for k in value.keywords if k.arg == "base"]
            elif name == "where":
                parts = args[1:]
        return set().union(*(self._bases(part, seen) for part in parts))

    def _flows(self, value: ast.AST, seen: set[str]) -> tuple[set[str], set[str]]:
        """The parameters that a value is computed from, and those through which its ingredients are loaded."""
        parameters: set[str] = set()
        loaded: set[str] = set()
        parts = list(ast.iter_child_nodes(value))
        if isinstance(value, (ast.Compare, ast.Attribute)):
            parts = []
        elif isinstance(value, ast.Name) and value.id not in seen:
            seen.add(value.id)
            parameters, parts = {value.id} & self._uses.keys(), list(self._assigned[value.id])
        elif isinstance(value, ast.Call):
            name, receiver, args = self._dissect(value)
            sources: list[ast.expr] = []
            if helper := self._helper(value):
                sources = [item for key, item in _passed(helper, value) if key in summarise(helper).returns_loads_of]
            elif name in _DESCRIPTOR_LOADS and (receiver or name != "gather"):
                sources, parts = [receiver] if receiver else args[:1], []
            elif name in ("argmax", "argmin"):
                parts = []
            elif receiver:
                parts.append(receiver)
            loaded = set().union(*(self._bases(source, frozenset()) for source in sources))
        for part in parts:
            more, more_loaded = self._flows(part, seen)
            parameters, loaded = parameters | more, loaded | more_loaded
        return parameters, loaded

    def _items(self, value: ast.expr | None) -> list[ast.expr]:
        if isinstance(value, ast.Name):
            value = next(iter(self._assigned[value.id]), None)
        return value.elts if isinstance(value, (ast.List, ast.Tuple)) else []

    def _dissect(self, call: ast.Call) -> tuple[str, ast.expr | None, list[ast.expr]]:
        """The name of what is called, the value whose method it is, and the other arguments."""
        target = self._resolve(call.func)
        if target is None and isinstance(call.func, ast.Attribute):
            return call.func.attr, call.func.value, call.args
        name = getattr(target, "__name__", None) or ast.unparse(call.func)
        if name in ("load_tensor_descriptor", "store_tensor_descriptor") and call.args:
            return name.partition("_")[0], call.args[0], call.args[1:]
        return name, None, call.args

    def _helper(self, call: ast.Call) -> Any:
        target = self._resolve(call.func)
        is_jitted = isinstance(target, triton.JITFunction) and target is not self._function
        return target if is_jitted and not target.fn.__module__.startswith("triton.") else None

    def _resolve(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Name) and node.id not in self._uses and not self._assigned[node.id]:
            return self._function.fn.__globals__.get(node.id)
        if isinstance(node, ast.Attribute) and (owner := self._resolve(node.value)) is not None:
            return getattr(owner, node.attr, None)
        return None


def is_named_pointer(name: str) -> bool:
    return "ptr" in name.lower() or "pointer" in name.lower()


def _passed(helper: Any, call: ast.Call) -> Iterator[tuple[str, ast.expr]]:
    yield from zip(helper.arg_names, call.args, strict=False)
    yield from ((item.arg, item.value) for item in call.keywords if item.arg and item.arg in helper.arg_names)
