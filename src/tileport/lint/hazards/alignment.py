"""Strides, bases, inner offsets and the ends of stored rows must be multiples of 16 bytes."""

import math
from collections.abc import Iterator

from tileport.analysis.descriptors import DescriptorAccess
from tileport.analysis.host.facts import Facts
from tileport.analysis.host.launches import tuned_values
from tileport.analysis.host.multiples import known_factor
from tileport.analysis.integers import depends_on_memory
from tileport.backends.tma import ALIGNMENT
from tileport.descriptors.plan.model import Options
from tileport.descriptors.plan.obligations import Obligations
from tileport.diagnostics.messages import Diagnostic, Refusal
from tileport.diagnostics.rules import Rule, lint
from tileport.ir.atoms import Atom, Guards, Lane, Param, atoms, deep_atoms, is_op, on_host
from tileport.ir.base_pointer import find_base
from tileport.ir.operators import Ops
from tileport.ir.poly import ZERO, Poly
from tileport.ir.requirements import Element, Need, Requirement
from tileport.lint.hazards.blending import kept_load
from tileport.lint.hazards.kernel import Kernel, locate_offset, without_casts
from tileport.source.files import Location

Needs = list[Requirement] | None


def misaligned(kernel: Kernel) -> Iterator[Diagnostic]:
    reported: set[tuple[object, Poly]] = set()
    for access in kernel.accesses:
        for rule, place, subject, value, needs in _obligations(kernel, access):
            missing = [need.value for need in needs or [] if need.need is Need.ALIGNED]
            # One assertion mends a row's stride and its end alike, so each is asked for once.
            fresh = [part for part in dict.fromkeys(missing) if (_identity(access), part) not in reported]
            reported.update((_identity(access), part) for part in fresh)
            if needs is None or fresh:
                yield Diagnostic(rule, place, _reason(kernel, access, subject, value, fresh))
        yield from _unknown_tail(kernel, access)


def _identity(access: DescriptorAccess) -> object:
    descriptor = access.descriptor
    return descriptor.call.node if descriptor.call else descriptor.handle


def _obligations(kernel: Kernel, access: DescriptorAccess) -> Iterator[tuple[Rule, Location, str, Poly, Needs]]:
    descriptor, proof = access.descriptor, _Proof(kernel, access)
    for axis, stride in enumerate(descriptor.strides[:-1]):
        yield lint.UNALIGNED_STRIDE, descriptor.locate(2, axis), "the stride", stride.poly, proof.needs(stride.poly)
    if descriptor.aligns_last_axis:
        return
    if descriptor.base is not None:
        offset = descriptor.base.poly - kernel.pointer(descriptor).poly
        needs = proof.unensured_of_address(descriptor.base.poly)
        yield lint.UNALIGNED_START, descriptor.locate(0), "the base's offset", offset or descriptor.base.poly, needs
    if access.offsets:
        offset = access.offsets[-1].poly
        needs = proof.needs(offset, by_tiles=True)
        yield lint.UNALIGNED_START, locate_offset(access, -1), "the inner offset", offset, needs
    if access.writes and descriptor.shape and not access.exact_tail:
        extent, place = descriptor.shape[-1].poly, access.access.location
        if is_op(extent.symbol, Ops.ROUND_UP):  # it reaches past the row on purpose, for a store that blends
            extent = ZERO if kept_load(kernel, access) else extent.symbol.operands[0]
        if not _never_reached(kernel, extent):
            yield lint.SPILLED_TAIL, place, "the last extent", extent, proof.needs(extent)


def _never_reached(kernel: Kernel, extent: Poly) -> bool:
    return (kernel.always.translate(extent).constant or 0) == 2**31 - 1


def _unknown_tail(kernel: Kernel, access: DescriptorAccess) -> Iterator[Diagnostic]:
    """Triton checks the strides of a descriptor that is made on the host, but one with a single axis has none."""
    descriptor = access.descriptor
    if (
        descriptor.call is not None
        or descriptor.shape
        or not access.writes
        or len(access.offsets) != 1
        or access.exact_tail
    ):
        return
    size = kernel.element_size(descriptor.handle)

    def is_whole(facts: Facts) -> bool:
        made = facts.translate(descriptor.handle.poly).symbol
        stated = facts.multiples(access.access.guards)
        return is_op(made, Ops.DESCRIPTOR) and _suffices(*known_factor(made.operands[1], stated), size)

    if not kernel.is_ensured(is_whole, access.access.guards):
        name = kernel.show(descriptor.handle.poly, access)
        message = f"`{name}` has one axis, and nothing ensures that its length is a multiple of 16 bytes"
        yield Diagnostic(lint.SPILLED_TAIL, access.access.location, message)


def _reason(kernel: Kernel, access: DescriptorAccess, subject: str, value: Poly, missing: list[Poly]) -> str:
    shown = kernel.show(value, access)
    if value.constant is not None:
        size = kernel.element_size(kernel.pointer(access.descriptor))
        amount = f"{value.constant * size} bytes" if size else f"{value.constant} elements"
        return f"{subject} is {amount}, which is not a multiple of 16 bytes" + " for every type" * (size is None)
    if missing:
        names = [f"`{kernel.show(part, access)}`" for part in missing]
        own = f"{subject} {names[0]}" if missing == [value] else f"{' and '.join(names)}, in {subject} `{shown}`,"
        verb = "is a multiple" if len(names) == 1 else "are multiples"
        return f"no assertion or launch check ensures that {own} {verb} of 16 bytes"
    source = "comes from memory, and " if depends_on_memory(value) else ""
    return f"{subject} `{shown}` {source}cannot be shown to be a multiple of 16 bytes"


def _suffices(factor: int, is_stated: bool, size: int | None) -> bool:
    """Of unknown elements, 8 are taken to do. Whoever asserts a multiple of 4 is taken to know that they are words."""
    return factor * (size or (4 if is_stated else 2)) % ALIGNMENT == 0


class _Proof(Obligations):
    """What `convert` would require of a launch, less what is ensured already."""

    def __init__(self, kernel: Kernel, access: DescriptorAccess) -> None:
        descriptor = access.descriptor
        self.kernel, self.trace, self.guards = kernel, kernel.trace, access.access.guards
        self.base, self.options = kernel.pointer(descriptor), Options(assume_aligned=kernel.claim.assumes_aligned)
        # Triton refuses a block of less than 16 bytes, and its size is a power of two.
        self.block = descriptor.block[-1].poly if descriptor.block and not descriptor.aligns_last_axis else None
        # A row that is asserted to hold whole blocks may name the block of any descriptor.
        others = [] if kernel.always.is_complete else kernel.trace.descriptors
        self._blocks = [made.block[-1].poly for made in others if made.block and not made.aligns_last_axis]
        self.assumptions = []
        self._by_tiles = False
        self._is_passed_in = descriptor.call is None

    def needs(self, count: Poly, by_tiles: bool = False) -> Needs:
        self._by_tiles = by_tiles and not self.kernel.always.is_complete
        return self.needs_of_multiple(count, self.base, self.guards, frozenset())

    def unensured_of_address(self, address: Poly) -> Needs:
        self._by_tiles = not self.kernel.always.is_complete
        return self.needs_of_address(address, self.guards, frozenset())

    def needs_of_address(self, address: Poly, guards: Guards, seen: frozenset[Atom]) -> Needs:
        if find_base(address, self.trace.arithmetic) is None:
            return []  # a pointer that was loaded: like an argument, it is taken to be aligned
        return super().needs_of_address(address, guards, seen)

    def needs_of_multiple(self, count: Poly, base: Atom, guards: Guards, seen: frozenset[Atom]) -> Needs:
        # A promise may have been made about the value before its cast, or after it.
        if self._is_ensured(count, base, guards) or self._is_ensured(count := without_casts(count), base, guards):
            return []
        rest = Poly.total(
            device * term
            for device, host in count.collect(lambda atom: not on_host(Poly.of(atom))).items()
            if not self._is_ensured(device * host, base, guards)
            for term in host.summands()
            if not self._is_ensured(device * term, base, guards)
        )
        return super().needs_of_multiple(rest, base, guards, seen)

    def _is_ensured(self, count: Poly, base: Atom, guards: Guards) -> bool:
        if all(any(map(self._is_whole, atoms(term))) for term in count.summands()):
            return True
        return all(
            self._is_ensured_for(count, element, base, where) for where, element in self.element_sources(base, guards)
        )

    def _is_ensured_for(self, count: Poly, element: Element, base: Atom, guards: Guards) -> bool:
        tensor = Poly.of(element)
        size = element if isinstance(element, int) else self.kernel.element_size(element)
        if size is None and base == self.base and self.block and (self.block.constant or 8) < 8:
            size = ALIGNMENT // (self.block.constant or 1)
        tuned = [self._tuned_factor(term) for term in count.summands()]
        if size is None and self.kernel.always.is_complete:
            size = 1  # a generated check states whatever depends on the type

        def test(facts: Facts) -> bool:
            return _suffices(*facts.factor(count, tensor, self._blocks, guards), size)

        return _suffices(math.gcd(*tuned), False, size) or self.kernel.is_ensured(test, guards)

    def _tuned_factor(self, term: Poly) -> int:
        factor = math.gcd(*term.terms.values())
        for atom in atoms(term):
            values = tuned_values(self.kernel.function, atom.name) if isinstance(atom, Param) and atom.const else []
            factor *= math.gcd(*(value or 1 for value in values)) or 1
        return factor

    def _is_whole(self, atom: Atom) -> bool:
        """Whether any multiple of it is aligned."""
        if is_op(atom, Ops.ROUND_UP):
            return True
        # An offset that is wrong fails loudly, and tile sizes are powers of two that are seldom small.
        if not self._by_tiles or not atom.const or any(size % 4 for size in self.kernel.values(atom.poly, self.guards)):
            return False
        return self._is_passed_in or atom in self._tile_sizes()

    def _tile_sizes(self) -> set[Atom]:
        sizes = [size.poly for descriptor in self.kernel.trace.descriptors for size in descriptor.block]
        pointers = [access.arguments["pointer"] for access in self.trace.accesses]
        lanes = (atom for pointer in pointers for atom in deep_atoms(getattr(pointer, "poly", ZERO)))
        sizes += [lane.size for lane in lanes if isinstance(lane, Lane)]
        return {atom for size in sizes for atom in deep_atoms(size)}

    def element_sources(
        self, base: Atom, guards: Guards, seen: frozenset[Atom] = frozenset()
    ) -> list[tuple[Guards, Element]]:
        try:
            return super().element_sources(base, guards, seen) or ([] if seen else [(guards, base)])
        except Refusal:
            return [(guards, base)]
