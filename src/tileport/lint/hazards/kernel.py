"""A traced descriptor kernel, together with what its module says about its arguments."""

import ast
import re
from collections.abc import Callable, Iterator
from functools import cached_property

from tileport.analysis.descriptors import Descriptor, DescriptorAccess
from tileport.analysis.host.facts import Facts, constant_of, triton_name
from tileport.analysis.host.launches import facts_of_each_launch, tuned_values
from tileport.codegen.host_terms import HostTerms, python
from tileport.codegen.printer import Printer
from tileport.diagnostics.notes import one_line
from tileport.ir.atoms import Atom, Defined, Guards, Kind, Op, Param, is_defined, is_op, lone, rewrite
from tileport.ir.base_pointer import find_base, origins
from tileport.ir.dtypes import INT32, INT64
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly, Symbol
from tileport.ir.terms import Name, Source, Term
from tileport.ir.values import Num, implied
from tileport.lint.contract.claims import claim_of
from tileport.lint.hooks import facts_of_every_launch
from tileport.lint.subject import Subject
from tileport.lint.tracing import LintTrace
from tileport.source.files import Location
from tileport.source.graphs import reachable


class Kernel:
    def __init__(self, subject: Subject, trace: LintTrace) -> None:
        self.subject, self.trace, self.function = subject, trace, trace.kernel.function
        self.claim = claim_of(subject.module)

    @cached_property
    def always(self) -> Facts:
        return facts_of_every_launch(self.trace)

    @cached_property
    def launches(self) -> list[Facts]:
        return facts_of_each_launch(self.function)

    @cached_property
    def accesses(self) -> list[DescriptorAccess]:
        return [one for one in self.trace.descriptor_accesses if not _is_dead(one.access.guards)]

    def is_ensured(self, test: Callable[[Facts], bool], guards: Guards) -> bool:
        """Before every launch by the kernel itself, or else at each launch in its module."""
        if _is_dead(guards) or test(self.always):
            return True
        reaching = [launch for launch in self.launches if not launch.excludes(guards)] or self.launches
        return bool(reaching) and all(map(test, reaching))

    def values(self, size: Poly, guards: Guards) -> list[int]:
        """Those that a compile-time size is known to take."""
        found = [self.always.translate(size).constant]
        if found == [None]:
            found = [launch.translate(size).constant for launch in self.launches if not launch.excludes(guards)]
            if (parameter := lone(size, Param)) is not None:
                found += tuned_values(self.function, parameter.name)
                default = self.function.defaults.get(parameter.name)
                found = found or [constant_of(self.function.module, default)]
        return [value for value in dict.fromkeys(found) if isinstance(value, int)]

    def pointer(self, descriptor: Descriptor) -> Atom:
        base = find_base(descriptor.base.poly, self.trace.arithmetic) if descriptor.base else None
        return base or descriptor.handle

    def tensors(self, pointer: Atom) -> list[Atom]:
        return origins(pointer, self.trace.arithmetic)

    def dtype(self, pointer: Atom) -> str | None:
        """Where a cast, an annotation or every launch shows it."""
        if is_defined(pointer, Kind.POINTER_CAST):
            return pointer.definition.dtype.name if pointer.definition.dtype else None
        if isinstance(pointer, Param) and (match := re.search(r"pointer_type\(\w+\.(\w+)\)", pointer.annotation)):
            return match.group(1)
        dtypes = {dtype for launch in self.launches for dtype in _dtypes(launch, pointer) or [""]}
        return dtypes.pop() or None if len(dtypes) == 1 else None

    def element_size(self, pointer: Atom) -> int | None:
        return _size_of(self.dtype(pointer))

    def smallest_element(self, pointer: Atom) -> int | None:
        """Of the types that some launch shows."""
        sizes = (_size_of(dtype) for launch in self.launches for dtype in _dtypes(launch, pointer))
        return self.element_size(pointer) or min(filter(None, sizes), default=None)

    def show(self, value: Poly, access: DescriptorAccess) -> str:
        """In the user's own names, for a message."""
        return one_line(Printer().text(_Names(access).poly(value)))


def _is_dead(guards: Guards) -> bool:
    """No launch takes a path such as `if B:` and then `if A and not B:`, so no launch check speaks of it."""
    simple = set(implied(*guards))
    return any(guard.negated() in simple for guard in simple)


def _size_of(dtype: str | None) -> int | None:
    bits = re.search(r"\d+", dtype or "")
    return max(int(bits.group()) // 8, 1) if bits else None


def _dtypes(launch: Facts, pointer: Atom) -> list[str]:
    """The one that its tensor was made with, or those that the host's assertions allow."""
    if made := launch.dtype_of(pointer.poly):
        return [made]

    def equal_to(value: Poly) -> Iterator[Poly]:
        if is_op(value.symbol, Ops.DTYPE) and is_op(like := value.symbol.operands[0].symbol, Ops.LIKE, Ops.CONTIGUOUS):
            yield Op(Ops.DTYPE, like.operands[:1]).poly
        for test in tests:
            if is_op(test, Ops.EQ) and value in test.operands:
                yield from test.operands

    def choices(test: Symbol | None) -> list[Symbol | None]:
        return [one for side in test.operands for one in choices(side.symbol)] if is_op(test, Ops.OR) else [test]

    tests = [
        one for where, guard in launch.known if guard.holds and not where for one in choices(guard.condition.symbol)
    ]
    same = reachable([Op(Ops.DTYPE, (launch.translate(pointer.poly),)).poly], equal_to)
    names = (named.name for value in same if (named := lone(value, Param)) and named.name.startswith("torch."))
    return [triton_name(name.removeprefix("torch.")) for name in names]


def without_casts(value: Poly) -> Poly:
    """A cast of a loaded index to int32 or int64 is kept apart by the analysis, but changes no sign and no factor."""

    def operand(atom: Symbol) -> Poly | None:
        is_index = is_defined(atom, Kind.CAST) and atom.definition.dtype in (INT32, INT64) and not atom.axes
        return without_casts(atom.definition.operands[0]) if is_index and isinstance(atom, Defined) else None

    return rewrite(value, operand)


def locate_offset(access: DescriptorAccess, axis: int) -> Location:
    """One offset of an access, where they are written out."""
    node = access.access.node
    lists = [item for item in (*node.args, *(k.value for k in node.keywords)) if isinstance(item, ast.List | ast.Tuple)]
    is_plain = len(lists) == 1 and len(lists[0].elts) == len(access.offsets)
    return access.access.point.frame.locate(lists[0].elts[axis] if is_plain else node)


class _Names(HostTerms):
    def __init__(self, access: DescriptorAccess) -> None:
        points = [*access.access.point.ancestors(), *filter(None, [access.descriptor.point])]
        self._held = {
            value.poly: name for point in points[::-1] for name, value in point.names.items() if isinstance(value, Num)
        }

    def poly(self, poly: Poly) -> Term:
        return Name(self._held[poly]) if poly in self._held and len(poly.terms) > 1 else super().poly(poly)

    def atom(self, atom: Atom) -> Term:
        if isinstance(atom, Defined | Op) and atom.poly in self._held:
            return Name(self._held[atom.poly])
        if isinstance(atom, Defined) and atom.definition.node is not None:
            return Source(atom.definition.node)
        if (
            isinstance(atom, Op)
            and str(atom.name).isidentifier()
            and atom.name not in (Ops.SELECT, Ops.ITEM, Ops.NOT, Ops.AND, Ops.OR)
        ):
            return python(str(atom.name), *map(self.poly, atom.operands))
        return super().atom(atom) if atom.on_host or isinstance(atom, Op) else Name("...")
