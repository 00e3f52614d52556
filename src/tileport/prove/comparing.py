"""Shows that a lane of the port is equal to a lane of the original.

Data is matched by structure, and integers by the solver. What loops carry is equal by induction on the iteration.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from tileport.prove import floats
from tileport.prove.findings import Place
from tileport.prove.simplifying import Context, Simplifier, is_indexing
from tileport.prove.solver import Solver
from tileport.prove.terms import FALSE, TRUE, Term, all_of, equals, negated, substitute
from tileport.prove.trace import Index, Node, Trace, fresh_lanes, node_of

_MOST_CANDIDATES = 4  # for a node's partner
_MOST_HYPOTHESES = 8  # about one pair of carried values
_DEEPEST_FOLD = 6


@dataclass
class Doubt:
    """Something that could not be shown: that `goal` holds wherever the context does."""

    reason: str
    context: Context
    goal: Term
    original: Place | None = None
    port: Place | None = None

    @property
    def cause(self) -> tuple[str, Place | None, Place | None]:
        return self.reason, self.original, self.port


@dataclass(frozen=True)
class _Hypothesis:
    """Two carried values are equal in every iteration, at this index, where the conditions hold. None is any lane."""

    index: tuple[Term | None, ...]
    conditions: tuple[Term, ...]


class Comparer(Simplifier):
    def __init__(self, original: Trace, port: Trace, solver: Solver, epochs: dict[Term, Term]) -> None:
        super().__init__(original, solver, epochs)
        self.port = port
        self.doubt: Doubt | None = None  # the last
        self._refuted: set[object] = set()
        self._under_way: set[tuple[Node, Node]] = set()

    def equal(self, a: Term, b: Term, context: Context) -> bool:
        """The original's, then the port's."""
        if a is b or any(self.known.get((a, b, weaker)) is True for weaker in context.and_weaker()):
            return True
        if (key := (a, b, context)) not in self.known:
            self.known[key] = (a.sort == b.sort and self._compare(a, b, context)) or self.doubt
        elif isinstance(doubt := self.known[key], Doubt):
            self.doubt = doubt
        return self.known[key] is True

    def _compare(self, a: Term, b: Term, context: Context) -> bool:
        is_plain = a.sort != "data" and is_indexing(a) and is_indexing(b) and "node" not in a.heads
        if a.kind == b.kind == "memory" and a.data == b.data:
            return self._same_load(a, b, context)
        if "ite" in (a.op, b.op) and (not is_plain or any(_is_load(term) for term in (a, b))):
            return self._by_cases(a, b, context)
        if a.kind == b.kind == "node" and self._same_lane(a, b, context):
            return True
        if a.op == b.op == "apply" and a.data == b.data and a.kind not in ("node", "epoch"):
            if all(self.equal(x, y, context) for x, y in zip(a.args, b.args, strict=True)):
                return True
            if a.sort == "data":
                return self._same_constant(a, b, context)
        if a.sort != "data":
            return self._same_number(a, b, context)
        if a.kind == b.kind == "node" and node_of(a)[0].head == node_of(b)[0].head:
            return False
        if self._same_constant(a, b, context) or self.holds(FALSE, context):
            return True
        is_fill = "memory" in (a.kind, b.kind) and "float" in (a.kind, b.kind)
        reason = "one kernel loads a lane that the other fills" if is_fill else "the kernels compute it differently"
        return self._doubted(reason, context, FALSE, a, b)

    def _doubted(self, reason: str, context: Context, goal: Term, a: Term, b: Term) -> bool:
        self.doubt = Doubt(reason, context, goal, _place(a, self.original), _place(b, self.port))
        return False

    def _same_load(self, a: Term, b: Term, context: Context) -> bool:
        if self.epoch(a.args[0]) is not self.epoch(b.args[0]):
            reason = "the loads are on different sides of a write or a barrier"
            return self.holds(FALSE, context) or self._doubted(reason, context, FALSE, a, b)
        x, y = self.simplified(a, context).args[1], self.simplified(b, context).args[1]
        return self.equal(x, y, context) or self._doubted(
            "the loads' addresses may differ", context, equals(x, y), a, b
        )

    def _by_cases(self, a: Term, b: Term, context: Context) -> bool:
        tests = [self.decided(term.args[0], context) if term.op == "ite" else None for term in (a, b)]
        if any(test is not None and test.op == "truth" for test in tests):
            x, y = (_arm(term, test) for term, test in zip((a, b), tests, strict=True))
            return self.equal(x, y, context)
        first, second = tests
        if first is not None and second is not None and self._same_test(first, second, context):
            cases = zip((first, negated(first)), a.args[1:], b.args[1:], strict=True)
            return all(
                (not is_indexing(test) and self.equal(x, y, context)) or self.equal(x, y, context.adding(test))
                for test, x, y in cases
            )
        if first is not None:
            return all(
                self.equal(x, b, context.adding(t)) for t, x in zip((first, negated(first)), a.args[1:], strict=True)
            )
        assert second is not None
        return all(
            self.equal(a, y, context.adding(t)) for t, y in zip((second, negated(second)), b.args[1:], strict=True)
        )

    def _same_test(self, a: Term, b: Term, context: Context) -> bool:
        if is_indexing(a) and is_indexing(b) and "node" not in a.heads:
            return self.holds(equals(a, b), context, tries_hard=False)
        return self.equal(a, b, context)

    def _same_constant(self, a: Term, b: Term, context: Context) -> bool:
        x = self._folded(a, context, _DEEPEST_FOLD)
        return x is not None and x is self._folded(b, context, _DEEPEST_FOLD)

    def _folded(self, term: Term, context: Context, depth: int) -> Term | None:
        """Its value, if the context makes it a constant."""
        if term.kind == "float" or term.constant is not None:
            return term
        if term.op == "ite" and (test := self.decided(term.args[0], context)).op == "truth":
            return self._folded(_arm(term, test), context, depth)
        if not depth or not term.kind.startswith(("arith.", "tt.fp_to_fp", "bitcast")):
            return None
        args = []
        for arg in term.args:
            if (value := self._folded(arg, context, depth - 1)) is None:
                return None
            args.append(value)
        return floats.operate(*term.data, *args)

    def _same_number(self, a: Term, b: Term, context: Context) -> bool:
        x, y = self.simplified(a, context), self.simplified(b, context)
        if x is y:
            return True
        if (x is not a or y is not b) and x.op == y.op == "apply" and x.data == y.data:
            return self.equal(x, y, context)
        if not (x.op == y.op == "apply"):
            y = self._aligned(x, y, context)
        if self.holds(equals(x, y), context) or self._same_constant(x, y, context):
            return True
        return self._doubted("two integers may differ", context, equals(x, y), a, b)

    def _aligned(self, a: Term, b: Term, context: Context) -> Term:
        """The port's term, with the original's lanes for those that are equal to them here, if not everywhere."""
        ours, theirs = list(dict.fromkeys(_opaque(b))), list(dict.fromkeys(_opaque(a)))
        replacements = {}
        for one in (one for one in ours if one not in theirs):
            alike = [other for other in theirs if other not in ours and _head(other) == _head(one)]
            for other in alike[:_MOST_CANDIDATES]:
                if self.equal(other, one, context):
                    replacements[one] = other
                    theirs.remove(other)
                    break
        return substitute(b, replacements) if replacements else b

    def partner(self, node: Node, context: Context) -> Node | None:
        def alike(trace: Trace) -> list[Node]:
            return [one for one in trace.nodes if (one.head, one.shape) == (node.head, node.shape)]

        ours, theirs = alike(self.port), alike(self.original)
        if node not in ours:
            return None
        position = min(ours.index(node), len(theirs) - 1)
        nearest = sorted(theirs, key=lambda one: abs(theirs.index(one) - position))[:_MOST_CANDIDATES]
        return next((one for one in nearest if self._equal_in_all_lanes(one, node, context)), None)

    def _equal_in_all_lanes(self, a: Node, b: Node, context: Context) -> bool:
        if (a.head, a.shape, a.element) != (b.head, b.shape, b.element) or (a, b) in self._refuted:
            return False
        guard = all_of([a.guard, b.guard])
        if a.loop:
            anywhere = (None,) * len(a.shape)
            return self._by_induction(a.carried or a, b.carried or b, _Hypothesis(anywhere, ()), context)
        if (a, b) not in self.known:
            if (a, b) in self._under_way:
                return False
            self._under_way.add((a, b))
            inside, index = self.assuming(self.everywhere, guard), fresh_lanes(a.shape)
            is_equal = self._same_operands(a, index, b, index, inside)
            self._under_way.remove((a, b))
            if not is_equal:
                self._refuted.add((a, b))
                return False
            self.known[a, b] = True
        return self.holds(guard, context, tries_hard=False)

    def _same_lane(self, a: Term, b: Term, context: Context) -> bool:
        (first, i), (second, j) = node_of(a), node_of(b)
        if first.head != second.head or a is not first.at(i) or b is not second.at(j):
            return False

        def at_one_index() -> bool:
            return first.shape == second.shape and all(self.equal(x, y, context) for x, y in zip(i, j, strict=True))

        if (first is second or self._equal_in_all_lanes(first, second, context)) and at_one_index():
            return True
        if not first.loop:
            return self._same_operands(first, i, second, j, context)
        doubt = self.doubt
        if first.element != second.element or not at_one_index():
            return False
        self.doubt = doubt
        return self._carried_here(first.carried or first, second.carried or second, i, context)

    def _same_operands(self, a: Node, i: Index, b: Node, j: Index, context: Context) -> bool:
        inner = fresh_lanes(a.bound, *context.conditions, *i, *j)
        return all(self.equal(x, y, context) for x, y in zip(a.operands(i, inner), b.operands(j, inner), strict=True))

    def _carried_here(self, a: Node, b: Node, index: Index, context: Context) -> bool:
        """In the lanes that the context speaks of. The others may hold what no store will keep."""
        for hypothesis in self.known.get(("hypotheses", a, b), ()):
            if (a, b, hypothesis) in self.known and self._applies(hypothesis, index, context):
                return self._by_induction(a, b, hypothesis, context)
        assert a.loop
        path = a.loop.path

        def is_fixed(term: Term) -> bool:
            return not any(s.kind == "iteration" and s.data[1][: len(path)] == path for s in term.symbols)

        lanes = _lanes(*(i for i in index if is_fixed(i)))
        conditions = tuple(one for one in context.conditions if is_fixed(one) and _lanes(one) <= lanes)
        fixed = tuple(i if is_fixed(i) and _lanes(i) & _lanes(*conditions) else None for i in index)
        hypothesis = _Hypothesis(fixed, conditions)
        earlier = self.known.setdefault(("hypotheses", a, b), [])
        if len(earlier) >= _MOST_HYPOTHESES:
            return False
        earlier.append(hypothesis)
        return self._by_induction(a, b, hypothesis, context)

    def _applies(self, hypothesis: _Hypothesis, index: Index, context: Context) -> bool:
        is_there = all(fixed is None or fixed is i for fixed, i in zip(hypothesis.index, index, strict=True))
        return is_there and self.holds(all_of(hypothesis.conditions), context, tries_hard=False)

    def _by_induction(self, a: Node, b: Node, hypothesis: _Hypothesis, context: Context) -> bool:
        """That the two loops run in step is an obligation of its own."""
        if not (a.loop and b.loop and a.first and b.first and a.next and b.next):
            return False
        key, guard = (a, b, hypothesis), all_of([a.guard, b.guard])
        if key in self._refuted or not self.holds(guard, context, tries_hard=False):
            return False
        if key in self.known:
            return True
        outside = self.assuming(self.everywhere, guard).adding(*hypothesis.conditions)
        fixed = [i for i in hypothesis.index if i is not None]
        lanes = fresh_lanes(a.shape, *outside.conditions, *fixed)
        index = tuple(lane if i is None else i for i, lane in zip(hypothesis.index, lanes, strict=True))
        self.known[key] = True
        if self.equal(a.first.at(index), b.first.at(index), outside):
            inside = self.assuming(outside, a.loop.is_reached, a.loop.continues, b.loop.continues)
            if self.equal(a.next.at(index), b.next.at(index), inside):
                return True
        while self.known.popitem()[0] is not key:
            pass
        self._refuted.add(key)
        return False


def _arm(term: Term, test: Term | None) -> Term:
    return term.args[1] if test is TRUE else term.args[2] if test is FALSE else term


def _is_load(term: Term) -> bool:
    return term.op == "ite" and term.args[1].kind == "memory"


def _lanes(*terms: Term) -> set[Term]:
    return {one for term in terms for one in term.symbols if one.kind == "lane"}


def _head(term: Term) -> object:
    return node_of(term)[0].head if term.kind == "node" else term.data


def _opaque(term: Term) -> Iterator[Term]:
    """The outermost applications in it that the solver cannot see into."""
    seen, waiting = set[Term](), [term]
    while waiting:
        if (one := waiting.pop()) not in seen:
            seen.add(one)
            if one.op == "apply" and one.kind != "memory" and (one.kind == "node" or not is_indexing(one)):
                yield one
            else:
                waiting += one.args


def _place(term: Term, trace: Trace) -> Place | None:
    return node_of(term)[0].place if term.kind == "node" else trace.places.get(term)
