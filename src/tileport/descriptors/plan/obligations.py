"""What one access must prove or require: signs, 16-byte alignment and element types."""

from collections.abc import Iterable
from dataclasses import replace

from tileport.analysis.integers import all_of, integer_sources
from tileport.analysis.signs import Prover
from tileport.analysis.tiles import Tile, prover_for
from tileport.descriptors.plan.model import Options
from tileport.descriptors.plan.pruning import tested_at_run_time
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.ir.atoms import (
    Atom,
    Global,
    Guard,
    Guards,
    Kind,
    Op,
    Param,
    alternatives,
    atoms,
    is_const,
    is_defined,
    is_op,
    on_host,
    only_on_device,
    rewrite,
)
from tileport.ir.base_pointer import find_base
from tileport.ir.dtypes import INT1
from tileport.ir.operators import Ops
from tileport.ir.poly import ZERO, Poly
from tileport.ir.requirements import Element, Need, Requirement, implies
from tileport.ir.trace import Trace
from tileport.ir.values import leaves

Needs = list[Requirement] | None


def sign_requirements(prover: Prover) -> list[Requirement]:
    """What the prover's proofs took for granted."""
    return [Requirement(Need.AT_LEAST, value=atom.poly).under(guards) for guards, atom in prover.assumed]


class Obligations:
    """Gathers requirements for one attempt at a form. An attempt that fails is thrown away with them."""

    def __init__(self, trace: Trace, tile: Tile, options: Options) -> None:
        self.trace, self.options, self.base = trace, options, tile.base
        self.guards, self._at_run_time = tile.variant.guards, tested_at_run_time(tile.variant)
        self.prover: Prover = prover_for(tile.variant)
        self.block: Poly | None = None  # a contiguous block that is required to span 16 bytes
        self.assumptions: list[str] = []
        self._requirements: list[Requirement] = []

    @property
    def requirements(self) -> list[Requirement]:
        return list(dict.fromkeys([*self._requirements, *sign_requirements(self.prover)]))

    def require(self, need: Need, value: Poly, bound: Poly = ZERO) -> None:
        self._requirements.append(Requirement(need, value=value, bound=bound).under(self.guards))

    def require_of_elements(
        self, need: Need, value: Poly = ZERO, bound: Poly = ZERO, dtypes: Iterable[str] = ()
    ) -> None:
        self._requirements += self.of_elements(Requirement(need, value=value, bound=bound, dtypes=tuple(dtypes)))

    def of_elements(self, requirement: Requirement) -> list[Requirement]:
        """One for each tensor that the pointer may be."""
        is_static = requirement.need in (Need.BLOCK_BYTES, Need.DTYPE, Need.NOT_BOOL)
        takes_views = requirement.need in (Need.ALIGNED, Need.BLOCK_BYTES)  # of a size in bytes, after a cast
        return [
            _about(requirement, element).under(self._static(guards, element) if is_static else guards)
            for guards, element in self.element_sources(self.base, self.guards)
            if takes_views or isinstance(element, Atom)
        ]

    def _static(self, guards: Guards, element: Element | None = None) -> Guards:
        """For what the compiler needs. It compiles both arms of any other branch.

        But an argument of 1 is a constant to it, so a tensor behind a test of arguments may be None.
        """
        static = tuple(guard for guard in guards if is_const(guard.condition) and guard not in self._at_run_time)
        if isinstance(element, Param) and any(on_host(guard.condition) for guard in guards if guard not in static):
            return (*static, Guard(Op(Ops.IS_NONE, (element.poly,)).poly, False))
        return static

    def require_to_compile(self, need: Need, value: Poly, bound: Poly) -> None:
        self._requirements.append(Requirement(need, value=value, bound=bound).under(self._static(self.guards)))

    def require_if_given(self, requirements: Iterable[Requirement]) -> None:
        """Of arguments that only some branch may read, and that are None otherwise."""
        self._requirements += [requirement.under(self.guards).if_given() for requirement in requirements]

    def require_all(self, requirements: Iterable[Requirement]) -> None:
        for requirement in (requirement.under(self.guards) for requirement in requirements):
            self._requirements.append(requirement.if_given() if self._is_optional(requirement.element) else requirement)

    def _is_optional(self, tensor: Element | None) -> bool:
        """Whether only branches read it that this access is not in, so that it may be None."""
        if not isinstance(tensor, Param):
            return False
        readers = (
            access
            for access in self.trace.accesses
            if any(tensor in atoms(leaf.poly) for leaf in leaves(access.arguments["pointer"]))
        )
        is_left_out = [any(on_host(g.condition) and g not in self.guards for g in one.guards) for one in readers]
        return bool(is_left_out) and all(is_left_out)

    def align(self, count: Poly) -> bool:
        """Make sure that `count` elements are a multiple of 16 bytes, if a launch can be expected to meet that."""
        return self._keep(self.needs_of_multiple(count, self.base, self.guards, frozenset()))

    def align_address(self, address: Poly) -> bool:
        return self._keep(self.needs_of_address(address, self.guards, frozenset()))

    def is_aligned(self, count: Poly, earlier: Iterable[Requirement] = ()) -> bool:
        """Whether that follows from what is required already."""
        needs = self.needs_of_multiple(count, self.base, self.guards, frozenset())
        known = [requirement for requirement in (*self._requirements, *earlier) if requirement.need is Need.ALIGNED]
        return needs is not None and all(any(implies(old, new) for old in known) for new in needs)

    def needs_run_time_size(self, count: Poly) -> bool:
        """Whether aligning `count` would newly constrain a run-time argument."""
        needs = self.needs_of_multiple(count, self.base, self.guards, frozenset()) or []
        return any(
            not any(atom.const for atom in atoms(need.value)) and atoms(need.value) and not self.is_aligned(need.value)
            for need in needs
        )

    def _keep(self, needs: Needs) -> bool:
        self._requirements += needs or []
        return needs is not None

    def needs_of_address(self, address: Poly, guards: Guards, seen: frozenset[Atom]) -> Needs:
        base = find_base(address, self.trace.arithmetic)
        if base is None:
            return [] if address.symbol == "<None>" else self._unchecked()
        own: Needs = []
        if is_defined(base, Kind.POINTER_CAST):
            source = base.definition.operands[0]
            is_in_bytes = find_base(source, self.trace.arithmetic) in self.trace.taken_as_integers
            own = self._unchecked() if is_in_bytes else self.needs_of_address(source, guards, seen)
        elif not alternatives(base):
            own = [Requirement(Need.ALIGNED_BASE, element=base).under(guards)] if base.on_host else None
        elif base not in seen:
            own = all_of(
                self.needs_of_address(value, guards + more, seen | {base}) for more, value in alternatives(base)
            )
        return all_of([own, self.needs_of_multiple(address - base.poly, base, guards, seen)])

    def needs_of_multiple(self, count: Poly, base: Atom, guards: Guards, seen: frozenset[Atom]) -> Needs:
        count = rewrite(count, lambda atom: Poly.of(atom.literal) if _is_literal(atom) else None)  # type: ignore[attr-defined]
        return all_of(
            self._product(device, term, base, guards, seen)
            for device, host in count.collect(only_on_device).items()
            for term in _factors_to_check(device, host)
        )

    def _product(self, device: Poly, host: Poly, base: Atom, guards: Guards, seen: frozenset[Atom]) -> Needs:
        coefficient = host.common_factor(lambda _: False).constant or 0
        is_whole_blocks = self.block is not None and base == self.base and not (device * host).divmod(self.block)[1]
        if coefficient % 16 == 0 or is_whole_blocks:
            return []
        inner = [self._atom(atom, host, base, guards, seen) for atom in atoms(device * host)]
        if [] in inner:
            return []
        # A multiple of 8 is aligned for every type but the narrowest. Less is better served by a shifted window.
        if (host.constant is None or coefficient % 8 == 0) and not any(map(alternatives, atoms(host))):
            magnitude = -host if all(c < 0 for c in host.terms.values()) else host
            return [
                Requirement(Need.ALIGNED, element=element, value=magnitude).under(where)
                for where, element in self.element_sources(base, guards)
            ]
        found = next((needs for needs in inner if needs is not None), None)
        return self._unchecked() if found is None and device.constant is None else found

    def _atom(self, atom: Atom, factor: Poly, base: Atom, guards: Guards, seen: frozenset[Atom]) -> Needs:
        """What makes `atom * factor` aligned, from the way the atom was made."""
        if atom in seen:
            return []  # by induction over the passes of a loop
        if len(seen) > 8:
            return None
        if atom in atoms(factor):
            factor = factor.divmod(atom.poly)[0]
        parts = alternatives(atom)
        if is_defined(atom, Kind.ITERATION):
            start, _, step = atom.definition.operands
            parts = [((), start), ((), step)]
        elif is_op(atom, Ops.MIN, Ops.MAX, Ops.MOD, Ops.ADD, Ops.SUB) and not atom.on_host:
            parts = [((), operand) for operand in atom.operands]
        elif is_defined(atom, Kind.CAST) and atom.definition.dtype != INT1:  # which keeps the low bits of an integer
            sources = integer_sources(operand := atom.definition.operands[0])
            parts = [((), operand)] if sources is not None and all(source.const for source in sources) else []
        if not parts or (is_op(atom, Ops.MOD) and not atom.axes and factor.constant is None):
            return None
        return all_of(
            self.needs_of_multiple(value * factor, base, guards + more, seen | {atom}) for more, value in parts
        )

    def _unchecked(self) -> Needs:
        if not self.options.assume_aligned:
            return None
        self.assumptions.append("offsets and strides that are computed at run time are multiples of 16 bytes")
        return []

    def element_sources(
        self, base: Atom, guards: Guards, seen: frozenset[Atom] = frozenset()
    ) -> list[tuple[Guards, Element]]:
        """Where the host can learn the element type of a pointer."""
        sources = alternatives(base)
        if is_defined(base, Kind.POINTER_CAST):
            if base.definition.dtype is not None and base.definition.dtype.bits:
                return [(guards, max(base.definition.dtype.bits // 8, 1))]
            sources = [((), base.definition.element_of)] if base.definition.element_of else []
        if isinstance(base, Param) or is_op(base, Ops.ITEM):
            return [(guards, base)]
        if not sources:
            raise Refusal(
                unsupported.UNKNOWN_ADDRESS, "the element type of this pointer is not known before the launch"
            )
        inner = [(more, find_base(value, self.trace.arithmetic)) for more, value in sources]
        seen |= {base}
        return [
            found
            for more, atom in inner
            if atom is not None and atom not in seen
            for found in self.element_sources(atom, guards + more, seen)
        ]


def _about(requirement: Requirement, element: Element) -> Requirement:
    """The host asks the tensor for its type. A pointer that was moved would be a sum of tensors there."""
    if isinstance(element, Atom) and is_op(requirement.value.symbol, Ops.ELEMENTS_IN_16_BYTES):
        requirement = replace(requirement, value=Op(Ops.ELEMENTS_IN_16_BYTES, (element.poly,)).poly)
    return replace(requirement, element=element)


def _is_literal(atom: object) -> bool:
    return isinstance(atom, Global) and atom.literal is not None


def _factors_to_check(device: Poly, host: Poly) -> list[Poly]:
    """A stride such as `N + 1` is tested whole; a plain offset such as `N - 1` will not be aligned by luck."""
    return [host] if device.constant is None and () not in host.terms else list(host.summands())
