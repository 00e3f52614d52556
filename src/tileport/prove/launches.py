"""The launches that a proof covers, as symbols. What is required of one argument goes into its symbol."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tileport.prove.accesses import Held
from tileport.prove.findings import Unmodelled
from tileport.prove.integers import narrowed, truth
from tileport.prove.signatures import Form, HostDescriptor, Numbers, Parameter
from tileport.prove.terms import (
    FALSE,
    TRUE,
    Term,
    all_of,
    apply,
    at_least,
    conjuncts,
    divides,
    fits,
    maximum,
    minimum,
    number,
    product,
    shown,
    substitute,
    subterms,
    symbol,
)
from tileport.prove.trace import CHUNK, Layout, Storage, Trace, address_of, fresh_lanes, scalar
from tileport.prove.ttir import Module, bits_of, is_integer

_DIVISIONS = ("div", "mod", "quot", "rem")


@dataclass
class Launches:
    parameters: Sequence[Parameter]
    conditions: list[Term] = field(default_factory=list)  # that no symbol's range or unit expresses
    _changes: list[Mapping[Term, Term]] = field(default_factory=list)

    def of(self, term: Term) -> Term:
        """A term of the parameters' own symbols, in these launches."""
        for change in self._changes:
            term = substitute(term, change) if not term.symbols.isdisjoint(change) else term
        return term

    @property
    def are_none(self) -> bool:
        return FALSE in self.conditions

    @property
    def storages(self) -> dict[str, Storage]:
        tensors = (one for one in self.parameters if one.kind == "tensor")
        return {one.name: Storage(one.name, self.of(one.term), one.size, one.words == "bool") for one in tensors}

    def breaks(self, launch: Numbers, rule: Term) -> bool:
        """A rule that one of the user's own launches breaks must not be assumed."""
        given = (one for one in self.parameters if one.kind in ("integer", "tensor") and one.name in launch)
        values = {address_of(one.name) if one.size else one.term: number(launch[one.name]) for one in given}
        return substitute(rule, values) is FALSE

    def require(self, conditions: Sequence[Term]) -> None:
        self.conditions += [self.of(condition) for condition in conditions]
        while True:
            self.conditions = list(dict.fromkeys(part for one in self.conditions for part in _parts(one)))
            change = next(filter(None, map(_as_change, self.conditions)), None)
            if change is None:
                return
            self._changes.append(change)
            self.conditions = [substitute(condition, change) for condition in self.conditions]

    def arguments(self, form: Form, module: Module) -> list[Held]:
        types, held = [value.type for value in module.kernel.regions[0][0].arguments], list[Held]()
        for argument in form.arguments:
            made = types[len(held)]
            if isinstance(argument, HostDescriptor):
                extents = tuple(scalar("i32", self.of(extent)) for extent in argument.extents)
                strides = tuple(scalar("i64", self.of(stride)) for stride in argument.strides)
                base, pads = scalar("i64", self.of(argument.base)), scalar("i1", truth(argument.pads_with_nan))
                held += [Layout(made, base, extents, strides, (), pads), *extents, *strides]
            elif made.is_pointer:
                held.append(scalar(made.element, self.of(argument)))
            elif argument.sort == "int" and (is_integer(made.element) or made.element == "i1"):
                held.append(scalar(made.element, narrowed(self.of(argument), bits_of(made.element))))
            else:
                held.append(scalar(made.element, apply(("passed",), made.element, self.of(argument))))
        if len(held) != len(types):
            raise Unmodelled("the kernel's arguments are not those of its IR")
        return held


def own_rules(port: Trace) -> dict[Term, str]:
    """What the descriptors of a port with no launch check need of its arguments alone, with each in words.

    What the port tests for itself is not assumed, or its other arm would never be looked at.
    """
    tests = list(subterms(access.guard for access in port.accesses))
    divided = {one for test in tests if test.op == "mod" and test.data <= CHUNK for one in test.symbols}
    compared = {test.symbols for test in tests if test.op == "ge"}
    rules: dict[Term, str] = {}
    for access in port.accesses:
        if descriptor := access.descriptor:
            strides = [_exactly(stride.at()) for stride in descriptor.strides[:-1]]
            for value in (_exactly(descriptor.base.at()), *(stride * access.size for stride in strides)):
                rules |= {rule: words for rule, words in _alignments(value) if rule.symbols.isdisjoint(divided)}
            signs = (stride for stride in strides if stride.symbols not in compared)
            rules |= {at_least(stride, 0): f"`{shown(stride)}` is not negative" for stride in signs}
            offsets = access.offsets(fresh_lanes(access.shape))
            for extent, offset in zip((extent.at() for extent in descriptor.extents), offsets, strict=True):
                given = sorted((one for one in extent.symbols if one.kind == "argument"), key=shown)
                names = ", ".join(f"`{shown(one)}`" for one in given)
                rules[_sizes_fit(extent)] = f"an extent made of {names} fits int32 at each step"
                # An empty axis that the grid covers launches nothing.
                if any(one.kind == "program" for one in offset.symbols):
                    for size in (one for one in given if one not in tests):
                        if substitute(extent, {size: number(0)}).constant == 0:
                            rules[at_least(size, 1)] = f"`{shown(size)}` is positive"
    return {rule: words for rule, words in rules.items() if rule.op != "truth" and _is_of_arguments(rule)}


def _alignments(count: Term) -> Iterator[tuple[Term, str]]:
    """That each part of a count of bytes is a multiple of 16."""
    for monomial, coefficient in count.polynomial.items():
        given = product(atom for atom in monomial if atom.kind in ("argument", "address"))
        words = f"`{shown(given)}` is a multiple of {CHUNK // math.gcd(CHUNK, coefficient)}"
        words = f"`{given.data[1]}` starts on a 16-byte boundary" if given.kind == "address" else words
        yield divides(CHUNK, given * coefficient), words


def _sizes_fit(extent: Term) -> Term:
    """What is multiplied, divided or narrowed is a size. A plain sum is left out: `last + 1` may have no limit."""
    inside = list(subterms([extent]))
    divided = set(subterms(one for one in inside if one.op in _DIVISIONS))

    def is_plain_sum(value: Term) -> bool:
        parts = value.polynomial
        is_plain = all(len(m) == abs(c) == 1 for m, c in parts.items() if m) and value.heads.isdisjoint(_DIVISIONS)
        return is_plain and len(parts) > 1

    wraps = (one for one in inside if one.op == "wrap" and (one in divided or not is_plain_sum(one.args[0])))
    return all_of(fits(one.args[0], one.data) for one in wraps)


def _is_of_arguments(term: Term) -> bool:
    is_given = all(one.kind in ("argument", "address", "programs") for one in term.symbols)
    return is_given and all(one.op != "apply" for one in subterms([term]))


def _exactly(term: Term) -> Term:
    """Without the wraps at its top."""
    atoms = term.args if term.op == "number" else (term,)
    wraps = {atom: atom.args[0] for atom in atoms if atom.op == "wrap"}
    return _exactly(substitute(term, wraps)) if wraps else term


def _parts(condition: Term) -> Iterator[Term]:
    """A bound on the least or the greatest of several values is one on each."""
    for part in conjuncts(condition):
        value = part.args[0] if part.op == "ge" else TRUE
        for monomial, coefficient in value.polynomial.items() if value.sort == "int" else ():
            atom, extreme = monomial[0] if len(monomial) == 1 else TRUE, minimum if coefficient > 0 else maximum
            if atom.op == "ite" and atom is extreme(*atom.args[1:]):
                rest = value - atom * coefficient
                yield from _parts(all_of(at_least(rest + arm * coefficient, 0) for arm in atom.args[1:]))
                break
        else:
            yield part


def _as_change(condition: Term) -> dict[Term, Term] | None:
    if condition.op not in ("ge", "eq") or len(condition.symbols) != 1:
        return None
    (one,), value = condition.symbols, condition.args[0]
    kind, name, low, high = one.data
    if kind not in ("argument", "address"):
        return None
    if condition.op == "eq" and value.op == "mod" and list(value.args[0].polynomial) == [(one,)]:
        unit = value.data // math.gcd(value.data, value.args[0].polynomial[one,])
        return (
            {one: symbol(kind, name, -(-low // unit), high // unit) * unit} if -(-low // unit) <= high // unit else None
        )
    factor, offset = value.polynomial.get((one,), 0), value.polynomial.get((), 0)
    if abs(factor) != 1 or value is not one * factor + offset:
        return None
    if condition.op == "eq":
        return {one: number(-offset * factor)}
    return {one: symbol(kind, name, *((-offset, high) if factor > 0 else (low, offset)))}
