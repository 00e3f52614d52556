"""Rewrites a term under some conditions, until the port's reads as the original's does.

A `wrap` goes where its operand is shown to fit, and a choice where its condition is decided.
"""

import itertools
from collections.abc import Hashable, Iterator
from typing import Any

from tileport.prove.solver import Solver
from tileport.prove.terms import (
    FALSE,
    TRUE,
    Term,
    all_of,
    apply,
    at_least,
    between,
    congruent,
    conjuncts,
    div,
    equals,
    fits,
    implies,
    ite,
    mod,
    negated,
    number,
    subterms,
    with_args,
    wrap,
)
from tileport.prove.trace import Fact, Node, Trace, memory, node_of

_REWRITTEN = frozenset(("wrap", "ite", "rem", "quot", "epoch", "node"))
# A term with any other head depends on floats, or on bits, of which the solver can decide nothing.
_INDEXING = _REWRITTEN | {"number", "symbol", "div", "mod", "floor", "and", "not", "ge", "eq", "truth"}
_INDEXING |= {"memory", "reached", "trips", "attains"}
_MOST_NESTED = 2  # reductions, each of the one before
_PACKS = (2, 4)  # elements in a word


class Context:
    """Conditions that are taken to hold. Equal lists of them are one object."""

    def __init__(self, parent: "Context | None" = None, condition: Term = TRUE) -> None:
        self.parent = parent
        self.conditions: tuple[Term, ...] = (*parent.conditions, condition) if parent else ()
        self.members = frozenset(self.conditions)
        self._children: dict[Term, Context] = {}

    def adding(self, *conditions: Term) -> "Context":
        context = self
        for condition in conjuncts(all_of(conditions)):
            if condition not in context.members:
                if condition not in context._children:
                    context._children[condition] = Context(context, condition)
                context = context._children[condition]
        return context

    def and_weaker(self) -> Iterator["Context"]:
        context: Context | None = self
        while context is not None:
            yield context
            context = context.parent


def is_indexing(term: Term) -> bool:
    return term.heads <= _INDEXING


def attained_at(extreme: Term) -> Term:
    """A lane that has the least or the greatest value."""
    node = node_of(extreme)[0]
    return mod(apply(("attains", node), "i32", *extreme.args), node.bound[0])


class Simplifier:
    def __init__(self, original: Trace, solver: Solver, epochs: dict[Term, Term]) -> None:
        self.original, self.solver, self.everywhere = original, solver, Context()
        self._epochs, self._own_nodes = epochs, set(original.nodes)
        # What is in here may rest on a hypothesis. It keeps its order, so all since some point can be taken back.
        self.known: dict[Hashable, Any] = {}
        self._in_range: dict[Term, list[Term]] = {}
        self._facts_read = 0

    def partner(self, node: Node, context: Context) -> Node | None:
        """A node of the original that is equal in every lane."""
        raise NotImplementedError

    def assuming(self, context: Context, *conditions: Term) -> Context:
        for condition in conditions:
            for part in conjuncts(condition):
                context = context.adding(self.simplified(part, context))
        return context

    def holds(self, goal: Term, context: Context, *, tries_hard: bool = True) -> bool:
        return all(self._follows(self.simplified(part, context), context, tries_hard) for part in conjuncts(goal))

    def lemmas(self, terms: list[Term]) -> list[Term]:
        """A least or greatest lane bounds each lane, and is one of them."""
        lanes = sorted({one for term in terms for one in term.symbols if one.kind == "lane"}, key=lambda one: one.id)
        words = [(lane, pack) for lane in lanes for pack in _PACKS]
        lanes += [a * (b.high + 1) + b for a, b in itertools.permutations(lanes, 2)]  # of a matrix that is flattened
        found, seen = list[Term](), set[Term]()
        for _ in range(_MOST_NESTED):
            inside = subterms(term for term in (*terms, *found) if "node" in term.heads)
            for term in [one for one in inside if one.kind == "node" and one not in seen]:
                seen.add(term)
                if (node := node_of(term)[0]).extreme and node not in self._own_nodes:
                    attained = attained_at(term)
                    points = [attained, number(0), *(lane for lane in lanes if lane.high == node.bound[0] - 1)]
                    packed = ((word, pack) for word, pack in words if (word.high + 1) * pack == node.bound[0])
                    points += [word * pack + k for word, pack in packed for k in range(pack)]
                    found += [self._lemma(term, point, is_attained=point is attained) for point in points]
        return found

    def _lemma(self, extreme: Term, point: Term, *, is_attained: bool) -> Term:
        if (key := ("lemma", extreme, point)) not in self.known:
            node, index = node_of(extreme)
            if extreme is not node.at(index):  # of another iteration
                return TRUE
            for access in self.original.accesses:  # so that their facts speak of this lane
                for axis in (axis for axis, size in enumerate(access.shape) if size == node.bound[0]):
                    access.lane(tuple(point if n == axis else number(0) for n in range(len(access.shape))))
            context = self.assuming(self.everywhere, node.guard)
            lane = self.simplified(node.operands(index, (point,))[0], context)
            bound = at_least(extreme, lane) if node.extreme == "max" else at_least(lane, extreme)
            self.known[key] = implies(all_of(context.conditions), equals(extreme, lane) if is_attained else bound)
        lemma: Term = self.known[key]
        return lemma

    def _follows(self, goal: Term, context: Context, tries_hard: bool) -> bool:
        if all(part in context.members for part in conjuncts(goal)):
            return True
        if any(("follows", goal, weaker) in self.known for weaker in context.and_weaker()):
            return True
        conditions = list(context.conditions)
        if tries_hard:
            conditions += self.lemmas([*conditions, goal])
        if not self.solver.implies(conditions, goal, tries_hard=tries_hard):
            return False
        self.known["follows", goal, context] = True
        return True

    def decided(self, condition: Term, context: Context) -> Term:
        condition = self.simplified(condition, context)
        if condition.op == "truth" or condition in context.members or negated(condition) in context.members:
            return FALSE if condition is FALSE or negated(condition) in context.members else TRUE
        if not is_indexing(condition):
            return condition
        if self._follows(condition, context, False):
            return TRUE
        return FALSE if self._follows(negated(condition), context, False) else condition

    def simplified(self, term: Term, context: Context) -> Term:
        if term.heads.isdisjoint(_REWRITTEN):
            return term
        if (key := (term, context)) not in self.known:
            self.known[key] = self._rewritten(term, context)
        result: Term = self.known[key]
        return result

    def epoch(self, epoch: Term) -> Term:
        while epoch in self._epochs:
            epoch = self._epochs[epoch]
        return epoch

    def _rewritten(self, term: Term, context: Context) -> Term:
        if term.op == "ite":
            return self._chosen(term, context)
        if term.kind == "epoch":
            return self.epoch(term)
        args = [self.simplified(arg, context) for arg in term.args]
        if term.op == "wrap":
            return self._unwrapped(term, args[0], context)
        if term.op in ("rem", "quot") and is_indexing(term) and self._follows(between(0, *args), context, False):
            return args[0] if term.op == "rem" else number(0)
        if term.kind == "memory":
            return memory(args[0], term.data[1], without_remainders(args[1]))
        if term.kind == "node" and (node := node_of(term)[0]) not in self._own_nodes:
            is_now = tuple(args[: len(node.iterations)]) == node.iterations
            if is_now and (partner := self.partner(node, context)):
                return partner.at(tuple(args[len(node.iterations) :]))
        return with_args(term, args)

    def _chosen(self, term: Term, context: Context) -> Term:
        condition, a, b = self.decided(term.args[0], context), *term.args[1:]
        # One loaded index must become the very term that the original has, or no product of it would match.
        is_scalar = a.kind == "memory" and a.sort == "int" and all(one.kind != "lane" for one in term.symbols)
        if is_scalar and a not in self.original.places and condition is not FALSE:
            condition = TRUE if self._follows(condition, context, True) else condition
        if condition.op == "truth":
            return self.simplified(a if condition is TRUE else b, context)
        # Only an address is worth a context of its own: one for each choice would take exponential time.
        inside = self.assuming(context, condition) if a.kind == "memory" else context
        return ite(condition, self.simplified(a, inside), self.simplified(b, context))

    def _unwrapped(self, term: Term, value: Term, context: Context) -> Term:
        bits, result = term.data, wrap(value, term.data)
        if result.op != "wrap" or result.args[0] is not value or not is_indexing(value):
            return result
        if term in self.original.wraps:
            self.original.wraps.add(result)
        is_new = result not in self.original.wraps  # only then is a hard search likely to succeed
        for candidate in dict.fromkeys((value, congruent(value, 2**bits))):
            claim = fits(candidate, bits)
            if self._is_stated(claim, context) or self._follows(claim, context, is_new and claim not in self._in_range):
                return candidate
        return result

    def _is_stated(self, claim: Term, context: Context) -> bool:
        facts: list[Fact] = list(self.original.facts)[self._facts_read :]
        self._facts_read += len(facts)
        for fact in (fact for fact in facts if not fact.allowance):
            self._in_range.setdefault(fact.claim, []).append(fact.guard)
        return any(context.members.issuperset(conjuncts(guard)) for guard in self._in_range.get(claim, ()))


def without_remainders(value: Term) -> Term:
    """An address that was taken apart, into 16 bytes and a lane of them, in one piece again."""

    def expanded(term: Term, in_products: bool) -> Term:
        if term.op not in ("number", "div", "mod") or "mod" not in term.heads:
            return term
        factors = {atom for m in term.polynomial if len(m) > 1 and not in_products for atom in m}
        args = [arg if arg in factors else expanded(arg, in_products) for arg in term.args]
        return args[0] - div(args[0], term.data) * term.data if term.op == "mod" else with_args(term, args)

    def pieces(term: Term) -> int:
        return sum(one.op in ("div", "mod") for one in subterms([term]))

    def products(term: Term) -> int:
        """One that grows would no longer be the original's."""
        return sum(len(monomial) > 1 for monomial in term.polynomial)

    if "mod" not in value.heads:
        return value
    return min(min(value, expanded(value, False), key=pieces), expanded(value, True), key=products)
