"""What kind of number a launch gives a size: a literal, a model's width, a count of heads, any length at all.

This is a guess, from the launch site, the kernel and names. It chooses between right ports and words warnings.
"""

import ast
import enum
import functools
import itertools
import re
from collections.abc import Iterable, Mapping

from tileport.analysis.host.facts import canonical
from tileport.analysis.host.launches import Launch, tuned_values
from tileport.analysis.operators import apply
from tileport.ir.atoms import Atom, Op, Param, is_op
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly, Symbol
from tileport.source.modules import Function, Module


@functools.total_ordering
class Size(enum.Enum):
    """A product is the last of its factors."""

    COUNT = enum.auto()  # of heads, groups or choices: small, and often odd
    LENGTH = enum.auto()  # of a sequence or a batch: anything
    VOCABULARY = enum.auto()  # large, and sometimes odd
    UNKNOWN = enum.auto()
    WIDTH = enum.auto()  # of a head, a hidden state or a block, which models keep round

    def __lt__(self, other: "Size") -> bool:
        return self.value < other.value


Value = int | Size
ROUND = 8  # this many elements fill 16 bytes in every type but the narrowest
_SMALLEST_BLOCK = 32  # a smaller divisor packs values into words
_MAX_VALUES = 16
_NAMES = {
    Size.COUNT: re.compile(
        r"^(n|num)_?(\w+_)?(heads?|groups?|splits?|steps|tiles|chunks)$|^n_?[qk]?h$|heads_per|queries_per|^hc$"
        r"|^(num_)?top_?k(_num)?$|^(conv|kernel)_(width|size)$|^state_len$|num_spec",
        re.IGNORECASE,
    ),
    Size.LENGTH: re.compile(
        r"(?i:^(max_|total_)?([qk]v?_)?seq_?len(gth)?(_[qk]v?)?$|^(n|num|total)_(tokens|reqs|seqs)$|^batch_size$)"
        r"|^[TW]$"
    ),
    Size.VOCABULARY: re.compile(r"^(n_)?vocab(_size)?$|^(n|num)_classes$", re.IGNORECASE),
}


def size_named(name: str) -> Size:
    return next((size for size, pattern in _NAMES.items() if pattern.search(name)), Size.UNKNOWN)


class Sizes:
    def __init__(self, kernel: Function, launch: Launch | None, used_as: Mapping[Atom, Size]) -> None:
        """`used_as` is what the kernel itself shows of its arguments."""
        self._kernel, self._launch, self._used_as = kernel, launch, used_as
        self._values_of = functools.cache(self._argument)

    def values(self, poly: Poly) -> list[Value]:
        """Those that a polynomial of the kernel's arguments may have."""
        return self._of(canonical(poly), is_hosts=False)

    def of_host(self, poly: Poly) -> list[Value]:
        return self._of(poly, is_hosts=True)

    def _of(self, poly: Poly, is_hosts: bool) -> list[Value]:
        terms = []
        for monomial, coefficient in poly.terms.items():
            factors: list[list[Value]] = [[coefficient], *(self._atom(atom, is_hosts) for atom in monomial)]
            terms.append(_few(functools.reduce(_product, choice) for choice in itertools.product(*factors)))
        return _few(functools.reduce(_sum, choice) for choice in itertools.product(*terms)) if terms else [0]

    def _atom(self, atom: Symbol, is_hosts: bool) -> list[Value]:
        found: list[Value] = [Size.UNKNOWN]
        if isinstance(atom, Op):
            found = self._operation(atom, is_hosts)
        elif isinstance(atom, Param) and not is_hosts:
            found = self._values_of(atom)
        if found != [Size.UNKNOWN] or not isinstance(atom, Atom):
            return found
        if is_hosts:
            return [min(map(size_named, self._launch.names.get(atom.poly, [""]) if self._launch else [""]))]
        return [self._used_as.get(atom, size_named(atom))]

    def _argument(self, parameter: Param) -> list[Value]:
        given = (self._launch.facts.arguments or {}).get(parameter.name) if self._launch else None
        if given is not None:
            values = self.of_host(canonical(given))
            is_picked = parameter.const and values == [Size.UNKNOWN]  # by a function of the module, perhaps
            return _few([*_assigned(self._kernel.module, parameter.name), *values]) if is_picked else values
        tuned = tuned_values(self._kernel, parameter.name)
        return _few(Size.UNKNOWN if value is None else value for value in tuned or [None])

    def _operation(self, atom: Op, is_hosts: bool) -> list[Value]:
        if is_op(atom, Ops.ROWS):  # the other sizes of a tensor, of which there may be none
            return [Size.COUNT]
        if is_op(atom, Ops.SELECT):
            return _few(value for side in atom.operands[1:] for value in self._of(side, is_hosts))
        if is_op(atom, Ops.NEXT_POWER_OF_2):
            values = self._of(atom.operands[0], is_hosts)
            rounded = (v if isinstance(v, Size) else 1 << max(v - 1, 0).bit_length() for v in values)
            return [Size.WIDTH if value is Size.VOCABULARY else value for value in rounded]
        if not is_op(atom, Ops.MIN, Ops.MAX, Ops.DIV):
            return [Size.UNKNOWN]
        pairs = itertools.product(*(self._of(operand, is_hosts) for operand in atom.operands))
        return _few(_combined(atom.name, a, b) for a, b in pairs)


@functools.lru_cache(maxsize=32)
def _assigned(module: Module, name: str) -> list[int]:
    """The numbers that variables of this name are set to, as in `BLOCK, num_warps = 4, 8`."""
    pairs: list[tuple[ast.expr, ast.expr]] = []
    for node in (node for node in ast.walk(module.source.tree) if isinstance(node, ast.Assign)):
        target, value = node.targets[0], node.value
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            pairs += zip(target.elts, value.elts, strict=False)
        else:
            pairs.append((target, value))
    named = (value for target, value in pairs if isinstance(target, ast.Name) and target.id == name)
    return [value.value for value in named if isinstance(value, ast.Constant) and isinstance(value.value, int)]


def _few(values: Iterable[Value]) -> list[Value]:
    return list(dict.fromkeys(itertools.islice(values, _MAX_VALUES**2)))[:_MAX_VALUES]


def _product(a: Value, b: Value) -> Value:
    if isinstance(a, int) and isinstance(b, int):
        return a * b
    return max(value if isinstance(value, Size) else Size.COUNT if value % ROUND else Size.WIDTH for value in (a, b))


def _sum(a: Value, b: Value) -> Value:
    if isinstance(a, int) and isinstance(b, int):
        return a + b
    return min(value if isinstance(value, Size) else Size.LENGTH if value % ROUND else Size.WIDTH for value in (a, b))


def _combined(name: Ops, a: Value, b: Value) -> Value:
    if not isinstance(a, Size) and not isinstance(b, Size):
        exact = apply(name, Poly.of(a), Poly.of(b)).constant
        return Size.UNKNOWN if exact is None else exact
    sizes = [value if isinstance(value, Size) else Size.WIDTH if value >= ROUND else Size.COUNT for value in (a, b)]
    if name is Ops.DIV and (b is Size.WIDTH or (isinstance(b, int) and b >= _SMALLEST_BLOCK)):
        return Size.COUNT  # of the blocks
    if name is Ops.DIV:
        return sizes[0] if sizes[0] in (Size.COUNT, Size.LENGTH) else Size.UNKNOWN
    if name is Ops.MAX:
        return Size.WIDTH if Size.WIDTH in sizes else Size.UNKNOWN if Size.UNKNOWN in sizes else max(sizes)
    return min(sizes)
